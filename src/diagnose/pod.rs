//! All that can be said of one pod: where the scheduler would put it, and what each strategy makes of it.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;

use super::{Placement, Unschedulable, memory_pressure::MemoryPressure, pending::Examiner, words::some_of};
use crate::{
    api::SkipReason,
    cluster::{Pod, Qos, Resource, Sym},
    plan::{self, Refusal, Request},
    scheduler::IncomingPod,
};

#[serde_with::apply(Option => #[serde(skip_serializing_if = "Option::is_none")])]
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodExplanation {
    pub pod: String,
    pub phase: &'static str,
    pub node: Option<Sym>,
    pub workload: Option<String>,
    pub qos: Qos,
    pub priority: i32,
    /// By resource, as kubectl prints them.
    pub requests: BTreeMap<String, String>,
    /// What else holds the pod up, and what the model cannot judge.
    pub notes: Vec<String>,
    /// Of the pod itself while it has no node, and of its replacement after that. Missing once it has ended.
    pub placement: Option<Placement>,
    /// The same under a scheduler that reads the pod's namespace selectors as written. Set only if that differs.
    pub placement_as_written: Option<Placement>,
    /// Set if the pod has no node and fits on none.
    pub unschedulable: Option<Unschedulable>,
    /// One for each entry of the policy.
    pub strategies: Vec<StrategyView>,
    /// Set while the pod stands on a node.
    pub memory_pressure: Option<MemoryPressure>,
}

/// What one strategy entry makes of the pod, taken alone: a run's other moves and its limits may change the answer.
#[serde_with::apply(Option => #[serde(skip_serializing_if = "Option::is_none")])]
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StrategyView {
    pub name: String,
    pub wanted: bool,
    pub why: Option<String>,
    /// What would keep the pod from this entry, wanted or not.
    pub protection: Option<Hold>,
    pub would_evict: bool,
    /// Why a pod that is wanted would stay.
    pub skipped: Option<Hold>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Hold {
    pub reason: SkipReason,
    pub message: Arc<str>,
}

impl From<Refusal> for Hold {
    fn from(refusal: Refusal) -> Self {
        Self {
            reason: refusal.reason,
            message: refusal.message,
        }
    }
}

pub fn explain_pod(request: &Request<'_>, pod: &Arc<Pod>) -> PodExplanation {
    let (cluster, examiner) = (request.cluster, Examiner::new(request));
    let scoring = request
        .policy
        .placement
        .scoring_of(&pod.spec.scheduler)
        .unwrap_or_default();
    let arrival = if pod.node.is_none() {
        IncomingPod::pending(pod)
    } else {
        IncomingPod::replacing(cluster, pod)
    };
    let placement = (!pod.is_finished()).then(|| Placement::of(&examiner.scheduler, &arrival, scoring));
    let fits_nowhere = placement
        .as_ref()
        .is_some_and(|placement| placement.predicted.is_empty());
    let placement_as_written = placement.as_ref().and_then(|lax| {
        let other = Placement::of(&examiner.scheduler, &examiner.scheduler.as_written(&arrival)?, scoring);
        (other.predicted != lax.predicted || other.tally != lax.tally).then_some(other)
    });

    let mut notes = circumstances(pod);
    notes.extend(doubts(request, pod));
    notes.extend(placement_as_written.as_ref().map(other_reading));
    if fits_nowhere && arrival.old_pod_remains && !examiner.scheduler.feasible(&arrival.after_old_pod()).is_clear() {
        notes.push("A replacement would fit on this pod's node once this pod has stopped.".into());
    }
    let view = |assessment: plan::Assessment| StrategyView {
        name: assessment.strategy,
        wanted: assessment.wanted.is_some(),
        why: assessment.wanted,
        protection: assessment.protection.map(Hold::from),
        would_evict: matches!(assessment.verdict, Some(Ok(_))),
        skipped: assessment.verdict.and_then(Result::err).map(Hold::from),
    };
    let requests = pod
        .spec
        .demand
        .requests
        .iter()
        .filter(|(resource, _)| **resource != Resource::Pods);
    let home = examiner
        .scheduler
        .node_of(pod)
        .and_then(|node| cluster.nodes().get(node));
    PodExplanation {
        pod: pod.key(),
        phase: pod.health.phase.into(),
        node: pod.node.clone(),
        workload: cluster.workload_of(pod).map(|workload| workload.to_string()),
        qos: pod.spec.qos,
        priority: pod.spec.priority,
        requests: requests
            .map(|(resource, amount)| (resource.to_string(), resource.show(amount)))
            .collect(),
        notes,
        placement,
        placement_as_written,
        unschedulable: (fits_nowhere && pod.node.is_none()).then(|| examiner.examine(pod)),
        strategies: plan::assess(request, pod).into_iter().map(view).collect(),
        memory_pressure: home.map(|node| MemoryPressure::of(pod, node, request.usage)),
    }
}

fn other_reading(placement: &Placement) -> String {
    let answer = match &placement.tally {
        Some(tally) => format!("say: {tally}"),
        None => format!("choose among {}.", some_of(&placement.predicted)),
    };
    format!(
        "Its pod affinity has a namespaceSelector that only excludes, which Kubernetes 1.34.3 takes to cover every \
         namespace, as below. A scheduler that reads it as written would {answer}"
    )
}

/// What holds the pod up, other than the scheduler's filters.
fn circumstances(pod: &Pod) -> Vec<String> {
    let mut notes = Vec::new();
    if pod.is_terminating() {
        notes.push("It is being deleted.".to_owned());
    }
    if pod.spec.gated {
        notes.push("It has scheduling gates, so the scheduler will not look at it until they are removed.".to_owned());
    }
    match (&pod.node, &pod.nominated) {
        (None, Some(node)) => notes.push(format!("The scheduler is making room for it on {node}, by preemption.")),
        (Some(node), _) if pod.is_active() && !pod.is_ready() => {
            let states = pod
                .health
                .containers
                .iter()
                .filter_map(|container| container.reason.as_ref());
            let state = states
                .filter(|reason| **reason != "Completed")
                .map(|reason| format!(" ({reason})"))
                .next();
            let state = state.unwrap_or_default();
            notes.push(format!(
                "It has a node, {node}, but is not Ready{state}. Its Events will say more."
            ));
        }
        _ => {}
    }
    if pod.node.is_some() && pod.controller().is_none() {
        notes.push("It has no controller, so nothing would replace it.".to_owned());
    }
    notes
}

/// What bears on the pod's placement, and is outside the model.
pub(super) fn doubts(request: &Request<'_>, pod: &Pod) -> Vec<String> {
    let mut doubts = Vec::new();
    if request.policy.placement.scoring_of(&pod.spec.scheduler).is_none() {
        doubts.push(format!(
            "Its scheduler, {}, is not in placement.schedulers: it may not be running, or may have other rules.",
            pod.spec.scheduler
        ));
    }
    if pod.spec.has_resource_claims {
        doubts.push("It has resource claims, whose devices may rule out more nodes.".to_owned());
    }
    doubts
}
