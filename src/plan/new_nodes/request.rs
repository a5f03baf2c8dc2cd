//! What a run's status says of a chosen node, and how a placeholder pod asks for it.

use std::collections::{BTreeMap, BTreeSet};

use super::{sites::selected_keys, templates::Template};
use crate::{
    api::{Money, NewNode, NodeRequest, Strategy},
    cluster::{NODE_POOL_LABEL, OS_LABEL, Pod, Resource, Selector, Sym, ZONE_LABEL, is_capacity_type_label},
    plan::{Request, safeguards::Safeguard, simulation::Entry},
};

/// The labels that repeat another, or say nothing of the node's kind.
const UNLISTED_PREFIXES: [&str; 4] = [
    "beta.kubernetes.io/",
    "failure-domain.beta.kubernetes.io/",
    "karpenter.sh/initialized",
    "karpenter.sh/registered",
];

/// `pods` are those that the plan moves there.
pub fn describe(request: &Request<'_>, entry: &Entry<'_>, name: &Sym, template: &Template, pods: &[&Pod]) -> NewNode {
    let labels =
        (template.node.labels.iter()).filter(|(key, _)| !UNLISTED_PREFIXES.iter().any(|own| key.starts_with(own)));
    let selector = node_selector(request, entry, template, pods);
    let taints = template.node.taints.iter().map(|taint| taint.key.to_string());
    NewNode {
        name: name.to_string(),
        node_type: template.type_name.clone(),
        labels: labels
            .map(|(key, value)| (key.to_string(), value.to_string()))
            .collect(),
        per_hour: Money::rounded(template.offer.per_hour),
        strategy: entry.label.to_owned(),
        placeholder: NodeRequest {
            millicores: millicores(request, template, &selector),
            node_selector: (selector.iter().map(|(key, value)| (key.to_string(), value.to_string()))).collect(),
            tolerates: Vec::from_iter(BTreeSet::from_iter(taints)),
        },
        ..NewNode::default()
    }
}

/// Only what the plan depends on. An autoscaler may not know that its new nodes would have some other label too.
fn node_selector(request: &Request<'_>, entry: &Entry<'_>, template: &Template, pods: &[&Pod]) -> BTreeMap<Sym, Sym> {
    let scopes = [&request.policy.scope, &request.policy.strategies[entry.index].scope];
    let of_scope = scopes.map(|scope| Selector::from(&scope.node_selector));
    let of_scope = of_scope.iter().flat_map(Selector::requirements).map(|own| &own.key);
    let selected = pods.iter().flat_map(|pod| selected_keys(pod)).chain(of_scope);
    let mut keys: BTreeSet<&str> = selected
        .map(|key| key.as_str())
        .chain([NODE_POOL_LABEL, OS_LABEL])
        .collect();
    if depends_on_zone(request, entry, pods) {
        keys.insert(ZONE_LABEL);
    }
    let labels =
        (template.node.labels.iter()).filter(|(key, _)| keys.contains(key.as_str()) || is_capacity_type_label(key));
    labels.cloned().chain(template.selector.clone()).collect()
}

fn depends_on_zone(request: &Request<'_>, entry: &Entry<'_>, pods: &[&Pod]) -> bool {
    let has_floor = matches!(entry.strategy, Strategy::Consolidate(args) if args.min_nodes_per_zone > 0);
    let has_replicas = |pod: &Pod| {
        let workload = request.cluster.workload_of(pod);
        workload.is_some_and(|workload| request.cluster.pods_of(&workload).nth(1).is_some())
    };
    let is_tied = |pod: &&Pod| {
        let spec = &pod.spec;
        let preferred = spec.preferred_affinity.iter().map(|(term, _)| term);
        let terms = spec
            .required_affinity
            .iter()
            .chain(&spec.required_anti_affinity)
            .chain(preferred);
        let mut keys = (terms.map(|term| &term.topology_key)).chain(spec.spread.iter().map(|own| &own.topology_key));
        pod.has_placed_volumes()
            || keys.any(|key| key == ZONE_LABEL)
            || (Safeguard::ReplicaSpread.is_on(&entry.protect) && has_replicas(pod))
    };
    has_floor || pods.iter().any(is_tied)
}

/// More than half of the node, so that no two placeholders share one, and more than any existing node has free. It asks
/// for no more than that, since the real node may be a little smaller than its type says.
fn millicores(request: &Request<'_>, template: &Template, selector: &BTreeMap<Sym, Sym>) -> i64 {
    let nodes = request.cluster.nodes().iter();
    let alike = nodes.filter(|state| state.node.labels.contains_all(selector));
    let free = alike.map(|state| state.node.allocatable.cpu().saturating_sub(state.load.requests.cpu()));
    let room = template.room(&Resource::Cpu);
    free.fold(room / 5 * 3, i64::max).saturating_add(1).min(room)
}
