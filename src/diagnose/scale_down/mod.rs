//! What keeps a node autoscaler from removing a node, by each autoscaler's rules at its default settings.

mod budget;
mod cluster_autoscaler;
mod karpenter;

use std::{cmp::Reverse, sync::Arc};

use serde::Serialize;

pub use cluster_autoscaler::{DEFAULT_THRESHOLD, Utilization};

use super::words::kubectl;
use crate::{
    cluster::{NodeState, Pod, Sym},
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
    pub cluster_autoscaler: Verdict,
    pub karpenter: Verdict,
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
    NodeExplanation {
        node: state.node.name.clone(),
        pods: state.pods.len(),
        draining: state.node.is_draining(),
        managed_by_karpenter: state.node.is_managed_by_karpenter(),
        cluster_autoscaler: cluster_autoscaler::evaluate(request, &state.node, &utilization, &pods, &unplaceable),
        karpenter: karpenter::evaluate(request, &state.node, &pods, &unplaceable),
        utilization,
    }
}

/// Whether the pod goes with its node, and so needs no other node.
fn belongs_to_node(pod: &Pod) -> bool {
    pod.is_static()
        || pod.is_daemon()
        || pod
            .annotations
            .daemon_set_pod
            .as_ref()
            .is_some_and(|value| value == "true")
}

/// Removes the node and places its pods elsewhere, the largest first. Gives those that do not fit, with the reason.
fn unplaceable<'p>(request: &Request<'_>, state: &NodeState, pods: &[&'p Arc<Pod>]) -> Vec<(&'p Arc<Pod>, String)> {
    let mut rest = request.cluster.clone();
    rest.remove(crate::cluster::Kind::Node, &Sym::default(), &state.node.name);
    let mut leaving: Vec<&Arc<Pod>> = pods.iter().copied().filter(|pod| !belongs_to_node(pod)).collect();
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
