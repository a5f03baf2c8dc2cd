//! Which nodes take ordinary pods. An idle control plane or a cordoned node says nothing about the load on the others.

use hashbrown::HashSet;

use crate::{
    cluster::{Closure, Node},
    plan::simulation::{Entry, Simulation},
    scheduler::NodeSet,
};

/// The nodes in scope that may take pods, and whose taints some pod in scope tolerates. System pods, which tolerate
/// most taints, do not count.
pub fn open_nodes<'c>(sim: &Simulation<'c>, entry: &'c Entry<'c>) -> NodeSet {
    let mut possible = sim.scheduler.no_nodes();
    possible.extend(entry.nodes.ones().filter(|id| {
        let node = sim.scheduler.nodes[*id];
        // An emptied node is still compared, so that the plan can say why no pod goes there.
        sim.closure_of(entry, *id)
            .is_none_or(|closure| closure == Closure::KeptEmpty)
            && !(node.is_control_plane() && node.has_hard_taint())
    }));
    let mut closed = sim.scheduler.nodes_where(Node::has_hard_taint);
    closed.intersect_with(&possible);
    if !closed.is_clear() {
        let mut seen = HashSet::new();
        let ordinary = (sim.pods_in_namespaces_of(entry))
            .filter(|pod| pod.keeps_node_in_use() && !pod.is_system_critical() && entry.covers(pod));
        for pod in ordinary.filter(|pod| seen.insert(&pod.spec.node_rules.tolerations)) {
            closed.intersect_with(&sim.scheduler.taint_effects(&pod.spec.node_rules).repelling);
        }
    }
    possible.difference_with(&closed);
    possible
}
