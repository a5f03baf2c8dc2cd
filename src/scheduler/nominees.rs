//! Pods that are nominated to a node. When the scheduler filters that node, and only then, it counts those of equal or
//! higher priority as if they ran there.

use std::sync::Arc;

use super::{IncomingPod, Scheduler};
use crate::cluster::{Cluster, NodeId, Pod};

pub(super) struct Indexes<'c>(Vec<(NodeId, &'c Arc<Pod>)>);

impl<'c> Indexes<'c> {
    pub fn new(cluster: &'c Cluster) -> Self {
        let nominees =
            (cluster.unbound_pods()).filter_map(|pod| Some((cluster.node_id(pod.nominated.as_ref()?)?, pod)));
        Self(nominees.collect())
    }
}

impl<'c> Scheduler<'c> {
    /// The nominees that count for the incoming pod, each with its node.
    pub(super) fn nominees(&self, incoming: &IncomingPod<'_>) -> impl Iterator<Item = (NodeId, &'c Arc<Pod>)> {
        let (id, priority) = (incoming.pod.id, incoming.spec.priority);
        let counts = move |pod: &Pod| pod.id != id && pod.spec.priority >= priority && self.node_of(pod).is_none();
        self.nominees.0.iter().copied().filter(move |(_, pod)| counts(pod))
    }

    pub(super) fn nominees_on(&self, incoming: &IncomingPod<'_>, node: NodeId) -> impl Iterator<Item = &'c Arc<Pod>> {
        (self.nominees(incoming).filter(move |(own, _)| *own == node)).map(|(_, pod)| pod)
    }

    /// The node that the scheduler tries before all others, whoever nominated the pod.
    pub(super) fn own_nomination(&self, incoming: &IncomingPod<'_>) -> Option<NodeId> {
        let name = incoming.pod.nominated.as_ref().filter(|_| !incoming.is_replacement)?;
        self.cluster.node_id(name)
    }
}
