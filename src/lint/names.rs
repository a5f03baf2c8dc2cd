//! Names of resources, owners and taints that can match nothing.

use super::{Linter, Place};
use crate::{
    api::{METRIC_RESOURCE, ProblemReason, Strategy},
    names::nearest,
};

/// Any other resource has a domain, as in nvidia.com/gpu, or one of the prefixes below.
const STANDARD_RESOURCES: [&str; 4] = ["cpu", "memory", "pods", "ephemeral-storage"];
const RESOURCE_PREFIXES: [&str; 2] = ["hugepages-", "attachable-volumes-"];
/// The built-in kinds that own pods.
const POD_OWNERS: [&str; 5] = ["ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job"];
/// Kinds that run pods through another, which is the pods' owner.
const INDIRECT_OWNERS: [(&str, &str); 4] = [
    ("Deployment", "ReplicaSet"),
    ("Rollout", "ReplicaSet"),
    ("DeploymentConfig", "ReplicationController"),
    ("CronJob", "Job"),
];

fn can_be_resource(name: &str) -> bool {
    STANDARD_RESOURCES.contains(&name)
        || name == METRIC_RESOURCE
        || name.contains('/')
        || RESOURCE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The owner that a name was probably meant for, if it is not the kind of a pod's owner itself.
fn intended_owner(name: &str) -> Option<&'static str> {
    // Custom controllers may have any name, so only case and a plural are taken for a slip.
    let is_meant = |kind: &str| name.strip_suffix('s').unwrap_or(name).eq_ignore_ascii_case(kind);
    let owners = POD_OWNERS.map(|kind| (kind, kind)).into_iter().chain(INDIRECT_OWNERS);
    let mut meant = owners.filter(|(kind, owner)| is_meant(kind) && *owner != name);
    meant.next().map(|(_, owner)| owner)
}

impl Linter<'_> {
    pub(super) fn check_resources(&mut self) {
        let Some((field, percents)) = self.entry.strategy.percentages() else {
            return;
        };
        for name in percents.keys().filter(|name| !can_be_resource(name)) {
            let advice = match nearest(name, STANDARD_RESOURCES) {
                Some(resource) => format!("did you mean {resource}?"),
                None => {
                    "use cpu, memory, pods, ephemeral-storage, or a name with a domain such as nvidia.com/gpu".into()
                }
            };
            let message = format!("{field} names {name:?}, which is not a resource; {advice}");
            self.add(
                Place::Arguments,
                &[field, name],
                Some(ProblemReason::UnknownResource),
                message,
            );
        }
    }

    pub(super) fn check_owner_kinds(&mut self) {
        let (policy, entry) = (self.policy, self.entry);
        let problem = Some(ProblemReason::UnknownOwnerKind);
        let movable = [(Place::Entry, &entry.protect), (Place::Policy, &policy.protect)]
            .into_iter()
            .find_map(|(place, protect)| Some((place, protect.movable_owners.as_ref()?)));
        if let Some((place, kinds)) = movable.filter(|_| !entry.strategy.is_clean_up()) {
            self.check_kinds(place, &["protect", "movableOwners"], kinds, problem);
        }
        // An exclusion without effect leaves the strategy working, on more pods than its author meant.
        match &entry.strategy {
            Strategy::PodLifeTime(args) => {
                self.check_kinds(
                    Place::Arguments,
                    &["ownerKinds", "include"],
                    &args.owner_kinds.include,
                    problem,
                );
                self.check_kinds(
                    Place::Arguments,
                    &["ownerKinds", "exclude"],
                    &args.owner_kinds.exclude,
                    None,
                );
            }
            Strategy::RemoveDuplicates(args) => {
                self.check_kinds(
                    Place::Arguments,
                    &["excludeOwnerKinds"],
                    &args.exclude_owner_kinds,
                    None,
                );
            }
            Strategy::RemoveFailedPods(args) => {
                self.check_kinds(
                    Place::Arguments,
                    &["excludeOwnerKinds"],
                    &args.exclude_owner_kinds,
                    None,
                );
            }
            _ => {}
        }
    }

    fn check_kinds(&mut self, place: Place, keys: &[&str], kinds: &[String], problem: Option<ProblemReason>) {
        let is_listed = |owner: &str| kinds.iter().any(|kind| kind == owner || kind == "*");
        for kind in kinds {
            if let Some(owner) = intended_owner(kind).filter(|owner| !is_listed(owner)) {
                let field = keys.join(".");
                let message = format!("{field} lists {kind}, but those pods are owned by a {owner}; list {owner}");
                self.add(place, keys, problem, message);
            }
        }
    }

    pub(super) fn check_taints(&mut self) {
        let Strategy::RemovePodsViolatingNodeTaints(args) = &self.entry.strategy else {
            return;
        };
        for (field, taints, problem) in [
            (
                "includedTaints",
                &args.included_taints,
                Some(ProblemReason::InvalidTaint),
            ),
            ("excludedTaints", &args.excluded_taints, None),
        ] {
            for (taint, (without_effect, _)) in taints.iter().filter_map(|taint| Some((taint, taint.split_once(':')?)))
            {
                let message = format!("{field} lists {taint:?}, which matches no taint; write {without_effect:?}");
                self.add(Place::Arguments, &[field], problem, message);
            }
        }
    }
}
