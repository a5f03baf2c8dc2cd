//! kube-scheduler's default profile: its filters, its scores, and what they predict.
//!
//! The planner, the executor and the diagnosis all ask this one model. A `Scheduler` borrows a cluster and lays what-if
//! moves over it. Its indexes are built when first needed, so asking about one pod stays cheap on a large cluster.

mod affinity;
mod cache;
mod devices;
mod filter;
mod images;
mod matching;
mod node_rules;
mod nominees;
mod predict;
mod rejection;
mod resources;
mod slots;
mod spread;
mod state;
mod topology;
mod volumes;

#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use affinity::{MatchedTerm, TermKind};
pub use cache::Cache;
pub use devices::{DeviceObstacle, DeviceSet};
pub use matching::MatchedPod;
pub use predict::{Plugin, Ranking};
pub use rejection::{Blocked, Rejection};
pub use spread::Domains;
pub use state::Scheduler;
pub use topology::Topology;

use self::affinity::NamespaceMatching;
use crate::cluster::{Cluster, Labels, Pod, Rule, Shared, Spec, Sym, TOPOLOGY_LABELS};

/// A set of `NodeId`s.
pub type NodeSet = fixedbitset::FixedBitSet;

/// The state in which the scheduler finds the pod that an incoming pod replaces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OldPodState {
    Gone,
    /// It holds its resources and counts for affinity, but no longer counts for spreading.
    Terminating,
    /// As during a surge, or a live migration. It counts for everything.
    #[default]
    Running,
}

/// A pod that the scheduler is asked to place.
#[derive(Clone, Debug)]
pub struct IncomingPod<'p> {
    /// The pod itself, or the one that it replaces. Its namespace and volumes are used.
    pub pod: &'p Arc<Pod>,
    pub labels: Shared<Labels>,
    pub spec: Shared<Spec>,
    pub old_pod: OldPodState,
    /// The node that the owner's template names.
    pub pinned_to: Option<Sym>,
    /// Whether the pod's ephemeral volumes and generated claims are yet to be made.
    is_replacement: bool,
    namespace_matching: NamespaceMatching,
}

impl<'p> IncomingPod<'p> {
    /// A pod that has no node yet. Scheduling gates are not read.
    pub fn pending(pod: &'p Arc<Pod>) -> Self {
        Self {
            pod,
            labels: pod.labels.clone(),
            spec: pod.spec.clone(),
            old_pod: OldPodState::Gone,
            pinned_to: None,
            is_replacement: false,
            namespace_matching: NamespaceMatching::Lax,
        }
    }

    /// The pod that would be created if this one were evicted.
    pub fn replacing(cluster: &Cluster, pod: &'p Arc<Pod>) -> Self {
        let eager = pod
            .controller()
            .is_some_and(|owner| owner.owner_kind().replaces_pod_at_once());
        Self {
            pod,
            labels: labels_before_binding(cluster, pod),
            spec: cluster.replacement_spec(pod),
            old_pod: if pod.is_evacuated_on_request() && pod.is_ready() {
                OldPodState::Running
            } else if eager && pod.spec.grace_seconds > 0 && !pod.is_finished() {
                OldPodState::Terminating
            } else {
                OldPodState::Gone
            },
            pinned_to: cluster.controller_of(pod).and_then(|owner| owner.pinned_to.clone()),
            is_replacement: true,
            namespace_matching: NamespaceMatching::Lax,
        }
    }

    /// The pod itself while it has no node, and its replacement after that.
    pub fn next_for(cluster: &Cluster, pod: &'p Arc<Pod>) -> Self {
        match pod.node {
            Some(_) => Self::replacing(cluster, pod),
            None => Self::pending(pod),
        }
    }

    /// The pod that would be created to run beside this one, in a surge.
    pub fn beside(cluster: &Cluster, pod: &'p Arc<Pod>) -> Self {
        Self {
            old_pod: OldPodState::Running,
            ..Self::replacing(cluster, pod)
        }
    }

    pub fn old_pod_remains(&self) -> bool {
        self.old_pod != OldPodState::Gone
    }

    /// The same incoming pod once the old pod has gone.
    pub fn after_old_pod(&self) -> Self {
        Self {
            old_pod: OldPodState::Gone,
            ..self.clone()
        }
    }

    /// Whether the scheduler still sees this other pod when it places the incoming one.
    fn is_affected_by(&self, other: &Pod) -> bool {
        self.old_pod_remains() || other.id != self.pod.id
    }
}

/// The pod's labels without those that binding has copied from its node.
fn labels_before_binding(cluster: &Cluster, pod: &Pod) -> Shared<Labels> {
    let is_copied = |(key, value): &&(Sym, Sym)| {
        let of_node = || cluster.node(pod.node.as_ref()?).map(|node| node.labels.get(key));
        TOPOLOGY_LABELS.contains(&key.as_str()) && of_node().is_none_or(|own| own == Some(value))
    };
    if cluster.version().has(Rule::BindingCopiesTopologyLabels) && pod.labels.iter().any(|label| is_copied(&label)) {
        Shared::new(pod.labels.iter().filter(|label| !is_copied(label)).cloned().collect())
    } else {
        pod.labels.clone()
    }
}
