//! What keeps a node autoscaler from removing a node, by each autoscaler's rules at its default settings.

mod budget;
mod cluster_autoscaler;
mod karpenter;

use std::{cmp::Reverse, sync::Arc};

use serde::Serialize;

pub use cluster_autoscaler::{DEFAULT_THRESHOLD, Utilization};

use super::words::kubectl;
use crate::{
    cluster::{Cluster, Node, NodeState, Pod, RemovalObstacle, Sym, Taint, marks::DO_NOT_DISRUPT},
    plan::Request,
    scheduler::{IncomingPod, Scheduler},
};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeExplanation {
    pub node: Sym,
    pub pods: usize,
    pub utilization: Utilization,
    /// Whether an autoscaler is removing the node already.
    pub draining: bool,
    /// Whether the node has the label of one of Karpenter's pools. If so, only Karpenter's rules apply to it.
    pub managed_by_karpenter: bool,
    /// The autoscaler whose rules apply to the node.
    pub autoscaler: Autoscaler,
    /// Whether the cluster shows any sign of that autoscaler. Providers run the cluster autoscaler out of sight.
    pub autoscaler_found: bool,
    pub cluster_autoscaler: Verdict,
    pub karpenter: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
pub enum Autoscaler {
    #[strum(serialize = "cluster-autoscaler")]
    ClusterAutoscaler,
    Karpenter,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    pub blockers: Vec<Blocker>,
    /// What blocks only some releases.
    pub caveats: Vec<Blocker>,
    /// What may block it too, and does not show in the API objects that are read.
    pub not_visible: &'static [&'static str],
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Blocker {
    pub reason: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    pub message: String,
    pub fix: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// An object to apply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<serde_json::Value>,
}

impl Blocker {
    fn new(reason: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
            fix: fix.into(),
            ..Self::default()
        }
    }

    fn of(self, pod: &Pod) -> Self {
        Self {
            pod: Some(pod.key()),
            ..self
        }
    }

    fn node_annotation(reason: &'static str, node: &Sym, key: &str) -> Self {
        let blocker = Self::new(
            reason,
            format!("the node has the annotation {key}=true"),
            "remove the annotation",
        );
        Self {
            command: Some(kubectl(&["annotate", "node", node, &format!("{key}-")])),
            ..blocker
        }
    }
}

/// `threshold` is cluster-autoscaler's, as a percentage.
pub fn explain_node(request: &Request<'_>, state: &NodeState, threshold: f64) -> NodeExplanation {
    let mut pods: Vec<&Arc<Pod>> = state.pods.iter().filter(|pod| !pod.is_terminating()).collect();
    pods.sort_by_key(|pod| pod.order());
    let unplaceable = unplaceable(request, state, &pods);
    let utilization = Utilization::of(state, request.now, threshold);
    let (autoscaler, autoscaler_found) = autoscaler_of(request.cluster, &state.node);
    let mut explanation = NodeExplanation {
        autoscaler,
        autoscaler_found,
        node: state.node.name.clone(),
        pods: state.pods.len(),
        draining: state.node.is_draining(),
        managed_by_karpenter: state.node.is_managed_by_karpenter(),
        cluster_autoscaler: cluster_autoscaler::evaluate(request, &utilization, &pods, &unplaceable),
        karpenter: karpenter::evaluate(request, &state.node, &pods, &unplaceable),
        utilization,
    };
    for obstacle in request.cluster.removal_obstacles(state, request.now).into_iter().rev() {
        explanation.add(obstacle);
    }
    explanation
}

/// Also returns whether the cluster shows a sign of it.
fn autoscaler_of(cluster: &Cluster, node: &Node) -> (Autoscaler, bool) {
    let nodes = || cluster.nodes().iter().map(|state| &state.node);
    let has_cluster_autoscaler = || {
        cluster
            .pods()
            .any(|pod| pod.is_active() && pod.name.contains("cluster-autoscaler"))
            || nodes().any(|node| node.taints.iter().any(Taint::is_from_cluster_autoscaler))
    };
    match () {
        () if node.is_managed_by_karpenter() => (Autoscaler::Karpenter, true),
        () if has_cluster_autoscaler() => (Autoscaler::ClusterAutoscaler, true),
        () if nodes().any(|node| node.is_managed_by_karpenter()) => (Autoscaler::Karpenter, true),
        () => (Autoscaler::ClusterAutoscaler, false),
    }
}

impl NodeExplanation {
    pub fn verdict(&self) -> &Verdict {
        match self.autoscaler {
            Autoscaler::ClusterAutoscaler => &self.cluster_autoscaler,
            Autoscaler::Karpenter => &self.karpenter,
        }
    }

    /// Lists it first, for the autoscalers that it stops.
    fn add(&mut self, obstacle: RemovalObstacle<'_>) {
        use RemovalObstacle::*;
        let plain = |reason, fix| Blocker::new(reason, obstacle.to_string(), fix);
        let both = |blocker: Blocker| (Some(blocker.clone()), Some(blocker));
        let of_karpenter = |reason, message, fix| (None, Some(Blocker::new(reason, message, fix)));
        let (cluster_autoscaler, karpenter) = match obstacle {
            Virtual => both(plain("VirtualNode", "it costs only as much as its pods do")),
            ControlPlane => both(plain("ControlPlane", "remove it with the tool that created it")),
            ScaleDownDisabled => {
                let key = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
                let blocker = Blocker::node_annotation("ScaleDownDisabledAnnotation", &self.node, key);
                (Some(blocker), None)
            }
            DoNotDisrupt => (
                None,
                Some(Blocker::node_annotation("DoNotDisrupt", &self.node, DO_NOT_DISRUPT)),
            ),
            StaticPool(name) => of_karpenter(
                "StaticNodePool",
                format!("NodePool {name} has a fixed number of replicas"),
                "lower its replicas",
            ),
            PoolNeverConsolidates(name) => of_karpenter(
                "ConsolidationDisabled",
                format!("NodePool {name} has consolidateAfter: Never"),
                "set consolidateAfter to a duration",
            ),
            // Karpenter's verdict has these already, from the same rules for a node that is not empty.
            PodForbidsDisruption | PoolBudgetClosed => (None, None),
        };
        self.cluster_autoscaler.blockers.splice(..0, cluster_autoscaler);
        self.karpenter.blockers.splice(..0, karpenter);
    }
}

/// Removes the node and places its pods elsewhere, the largest first. Gives those that do not fit, with the reason.
fn unplaceable<'p>(request: &Request<'_>, state: &NodeState, pods: &[&'p Arc<Pod>]) -> Vec<(&'p Arc<Pod>, String)> {
    let mut rest = request.cluster.clone();
    rest.remove(crate::cluster::Kind::Node, &Sym::default(), &state.node.name);
    let mut leaving: Vec<&Arc<Pod>> = pods.iter().copied().filter(|pod| !pod.belongs_to_node()).collect();
    leaving.sort_by_key(|pod| {
        Reverse((
            pod.spec.priority,
            pod.allocated.requests.cpu(),
            pod.allocated.requests.memory(),
        ))
    });
    let (mut scheduler, mut left_over) = (Scheduler::new(&rest), Vec::new());
    for pod in leaving {
        let arrival = IncomingPod::replacing(&rest, pod).after_old_pod();
        let scoring = request
            .policy
            .placement
            .scoring_of(&pod.spec.scheduler)
            .unwrap_or_default();
        match scheduler.rank(&arrival, scoring).best_where(|_| true) {
            Some(node) => scheduler.relocate(pod, Some(node)),
            None => left_over.push((pod, scheduler.failure_message(&arrival))),
        }
    }
    left_over
}

fn no_place(pod: &Pod, failure_message: &str, fix: &str) -> Blocker {
    Blocker::new(
        "NoPlaceToMovePods",
        format!("fits on no other node: {failure_message}"),
        fix,
    )
    .of(pod)
}
