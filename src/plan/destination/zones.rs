//! Keeps load balancing from taking a zone's only replica away from a workload that asks to be spread over zones.
//!
//! The scheduler weighs that wish against load only when it places a pod. Nothing would bring the replica back.

use std::rc::Rc;

use crate::{
    cluster::{HOSTNAME_LABEL, NodeId, Pod, Sym},
    plan::simulation::Simulation,
    scheduler::Topology,
};

/// A topology in which the pod is its workload's only replica in its domain.
pub struct LoneReplica<'p> {
    key: &'p Sym,
    topology: Rc<Topology>,
    domain: usize,
    /// The domains of the other replicas.
    occupied: Vec<usize>,
}

impl<'p> LoneReplica<'p> {
    pub fn find(sim: &Simulation<'_>, pod: &'p Pod, source: NodeId) -> Vec<Self> {
        let cluster = &sim.projected.cluster;
        let in_topology = |key: &'p Sym| {
            let topology = sim.scheduler.topology(key);
            let domain = topology.domain_of(source)?;
            let others = (cluster.pods_of(&cluster.workload_of(pod)?)).filter(|other| other.id != pod.id);
            let nodes = others.filter_map(|other| sim.scheduler.node_of(other).filter(|_| other.is_ready()));
            let domains = nodes.filter_map(|node| topology.domain_of(node));
            let occupied = domains
                .map(|other| (other != domain).then_some(other))
                .collect::<Option<_>>()?;
            Some(Self {
                key,
                topology,
                domain,
                occupied,
            })
        };
        spreading_keys(pod).filter_map(in_topology).collect()
    }

    /// Whether the workload would cover one domain fewer if the pod moved to this node.
    pub fn is_lost_on(&self, node: NodeId) -> bool {
        let target = self.topology.domain_of(node);
        !self.occupied.is_empty() && target.is_none_or(|domain| self.occupied.contains(&domain))
    }

    /// It completes "the scheduler would choose n1, …".
    pub fn describe(&self) -> String {
        let (key, name) = (self.key, &self.topology.names[self.domain]);
        format!("which would leave {key}={name} without a replica of a workload that asks to be spread")
    }
}

/// The keys, wider than one node, over which the pod asks to be spread from its own kind.
fn spreading_keys(pod: &Pod) -> impl Iterator<Item = &Sym> {
    let constraints = pod.spec.spread.iter().filter(|constraint| {
        let selector = constraint.selector.as_ref();
        selector.is_some_and(|selector| selector.matches(&pod.labels))
    });
    let preferences = pod.spec.preferred_affinity.iter();
    let terms = preferences.filter(|(term, weight)| *weight < 0 && term.selects(&pod.labels));
    (constraints.map(|constraint| &constraint.topology_key))
        .chain(terms.map(|(term, _)| &term.topology_key))
        .filter(|key| **key != HOSTNAME_LABEL)
}
