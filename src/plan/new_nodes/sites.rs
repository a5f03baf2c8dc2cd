//! The places in which a node can be launched: each a pool, a zone and a set of taints that some node in scope has.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use hashbrown::HashSet;

use crate::{
    cluster::{ARCH_LABEL, HOSTNAME_LABEL, NodeState, OS_LABEL, Pod, Sym, ZONE_LABEL, is_type_label},
    plan::{Request, simulation::Entry},
};

/// Those with the fewest nodes are left out beyond this.
const MAX_SITES: usize = 64;

pub struct Site<'c> {
    /// The node that a new one is like.
    pub model: &'c NodeState,
    pub nodes: Vec<&'c NodeState>,
}

pub fn sites<'c>(request: &Request<'c>, entry: &Entry<'_>) -> Vec<Site<'c>> {
    let cluster = request.cluster;
    let mut seen = HashSet::new();
    let pods = cluster.pods().filter(|pod| pod.keeps_node_in_use());
    let distinct = pods.filter(|pod| seen.insert(&pod.spec.node_rules));
    let tells_sites_apart = |key: &&Sym| !is_type_label(key) && *key != HOSTNAME_LABEL && *key != ARCH_LABEL;
    let selected = distinct.flat_map(|pod| selected_keys(pod)).filter(tells_sites_apart);
    let keys: BTreeSet<&str> = selected.map(|key| key.as_str()).chain([ZONE_LABEL, OS_LABEL]).collect();

    let mut by_key = BTreeMap::<_, Vec<&NodeState>>::new();
    for state in entry.nodes.ones().map(|node| &*cluster.nodes()[node]) {
        let node = &*state.node;
        let is_fixed = cluster.node_pool_of(node).is_some_and(|(_, pool)| pool.is_static);
        if !is_fixed && !node.is_control_plane() && node.closure().is_none() {
            let values = Vec::from_iter(keys.iter().map(|key| node.labels.named(key)));
            let taints = BTreeSet::from_iter(node.lasting_taints().map(ToString::to_string));
            let key = (node.pool(), node.is_spot(), values, taints);
            by_key.entry(key).or_default().push(state);
        }
    }
    let sites = by_key.into_values().filter_map(|nodes| {
        // A node that has just joined may still lack some DaemonSet's pod.
        let daemons = |state: &&NodeState| state.pods.iter().filter(|pod| pod.belongs_to_node()).count();
        let model = nodes.iter().copied().rev().max_by_key(daemons)?;
        Some(Site { model, nodes })
    });
    let mut sites = Vec::from_iter(sites);
    sites.sort_by_key(|site| Reverse(site.nodes.len()));
    sites.truncate(MAX_SITES);
    sites
}

/// The node labels that the pod requires or prefers.
pub fn selected_keys(pod: &Pod) -> impl Iterator<Item = &Sym> {
    let rules = &pod.spec.node_rules;
    rules.requirements().map(|requirement| &requirement.key)
}
