//! kube-scheduler's default profile: its filters, its scores, and what they predict.
//!
//! The planner, the executor and the diagnosis all ask this one model. A `Scheduler` borrows a cluster and lays what-if
//! moves over it. Its indexes are built when first needed, so asking about one pod stays cheap on a large cluster.

mod affinity;
mod cache;
mod census;
mod filter;
mod images;
mod node_rules;
mod predict;
mod rejection;
mod resources;
mod seating;
mod spread;
mod topology;
mod volumes;

#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use affinity::{Bond, Tie};
pub use cache::Cache;
pub use census::Member;
pub use predict::{Plugin, Ranking};
pub use rejection::{Blocked, Rejection};
pub use seating::Scheduler;
pub use spread::Domains;
pub use topology::Topology;

use self::affinity::Reading;
use crate::cluster::{Cluster, Pod, Shared, Spec, Sym};

/// A set of `NodeId`s.
pub type NodeSet = fixedbitset::FixedBitSet;

/// A pod that the scheduler is asked to place.
#[derive(Clone, Debug)]
pub struct IncomingPod<'p> {
    /// The pod itself, or the one that it replaces. Its labels, namespace and volumes are the arrival's.
    pub pod: &'p Arc<Pod>,
    pub spec: Shared<Spec>,
    /// Whether `pod` is still stopping on its node, where it holds its resources but no longer counts for spreading.
    pub lingers: bool,
    /// The node that the owner's template names.
    pub pinned_to: Option<Sym>,
    /// Whether the pod's ephemeral claims are yet to be made.
    is_replacement: bool,
    reading: Reading,
}

impl<'p> IncomingPod<'p> {
    /// A pod that has no node yet. Scheduling gates are not read.
    pub fn pending(pod: &'p Arc<Pod>) -> Self {
        Self {
            pod,
            spec: pod.spec.clone(),
            lingers: false,
            pinned_to: None,
            is_replacement: false,
            reading: Reading::Lax,
        }
    }

    /// The pod that would be created if this one were evicted.
    pub fn replacing(cluster: &Cluster, pod: &'p Arc<Pod>) -> Self {
        // These owners replace a pod as soon as it is terminating. Others wait until it is gone.
        let eager = pod
            .controller()
            .is_some_and(|owner| owner.kind == "ReplicaSet" || owner.kind == "ReplicationController");
        Self {
            pod,
            spec: cluster.replacement_spec(pod),
            lingers: eager && !pod.spec.stops_at_once && !pod.is_finished(),
            pinned_to: cluster.controller_of(pod).and_then(|owner| owner.pinned_to.clone()),
            is_replacement: true,
            reading: Reading::Lax,
        }
    }

    /// The same arrival once the old pod has stopped.
    pub fn after_old_pod(&self) -> Self {
        Self {
            lingers: false,
            ..self.clone()
        }
    }

    /// Whether a pod on some node is in the arrival's way, or by its side.
    fn meets(&self, other: &Pod) -> bool {
        self.lingers || other.id != self.pod.id
    }
}
