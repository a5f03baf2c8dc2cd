//! What a snapshot lacks, or contains but is ignored.

use std::{collections::BTreeSet, sync::Arc};

use super::Snapshot;
use crate::{
    cluster::{Kind, Pod, TenantValue},
    report::count,
};

impl Snapshot {
    /// Each continues a sentence, as in "FILE contains no pods".
    pub fn warnings(&self) -> Vec<String> {
        let cluster = &self.cluster;
        let lacks_node = |pod: &&Arc<Pod>| pod.node.as_ref().is_some_and(|name| cluster.node(name).is_none());
        let without_node = cluster.pods().filter(|pod| pod.is_active()).filter(lacks_node).count();
        let mut warnings = Vec::new();
        if cluster.nodes().is_empty() {
            warnings.push("contains no nodes".into());
        } else if without_node > 0 {
            warnings.push(format!(
                "has {} on nodes that it does not contain",
                count(without_node, "pod")
            ));
        }
        if cluster.pods().next().is_none() {
            warnings.push("contains no pods".into());
        }
        warnings.extend(self.missing_owners());
        warnings.extend(self.unreadable_annotations());
        // One of them may be a misspelt kind that matters.
        if !self.other_kinds.is_empty() {
            warnings.push(format!("contains kinds that are not read: {}", self.other_kinds()));
        }
        warnings
    }

    /// A single owner may just have been deleted, so only a kind of which the file has none counts.
    fn missing_owners(&self) -> Option<String> {
        let cluster = &self.cluster;
        let owners = cluster
            .pods()
            .filter(|pod| pod.is_active())
            .filter_map(|pod| match cluster.controller_of(pod) {
                Some(controller) => controller.parent.as_ref(),
                None => pod.controller(),
            });
        let kinds = BTreeSet::from_iter(owners.map(|owner| &owner.kind));
        let missing = kinds.into_iter().filter(|kind| !cluster.has_owners_of_kind(kind));
        let missing = missing.filter_map(|kind| {
            kind.parse::<Kind>()
                .ok()
                .filter(|kind| kind.is_owner() && cluster.unlisted(*kind).is_none())
        });
        let names = Vec::from_iter(missing.map(|kind| format!("{kind}s")));
        (!names.is_empty()).then(|| {
            format!(
                "lacks the pods' owners: it has no {}, so reseat cannot tell whether their pods could be surged. \
                 `reseat snapshot` writes all that a plan needs",
                names.join(" or ")
            )
        })
    }

    fn unreadable_annotations(&self) -> Option<String> {
        let mut described = Vec::new();
        for namespace in self.cluster.namespaces() {
            for object in self.cluster.tenant_settings_in(namespace) {
                let unreadable = (object.settings.iter()).filter(|own| matches!(own.value, TenantValue::Unreadable(_)));
                let (kind, name) = (object.kind, &object.name);
                described.extend(unreadable.map(|own| format!("{} on {kind}/{name} in {namespace}", own.key)));
            }
        }
        let (all, first) = (count(described.len(), "annotation"), described.iter().min()?);
        Some(format!("has {all} that cannot be read, such as {first}"))
    }
}
