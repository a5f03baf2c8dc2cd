//! Explains one pod: where the scheduler would put it, and whether each strategy would evict it.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    PolicySummary, PredictedPlacement, Unschedulable, memory_pressure::MemoryPressure, pending::PendingAnalyzer,
    words::some_of,
};
use crate::{
    api::{Method, SkipReason},
    cluster::{Pod, Qos, Resource, Sym},
    plan::{self, Refusal, Request},
    report::NO_PRE_STOP,
    scheduler::IncomingPod,
};

#[serde_with::apply(Option => #[serde(skip_serializing_if = "Option::is_none")])]
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodExplanation {
    pub pod: String,
    pub phase: String,
    pub node: Option<Sym>,
    pub workload: Option<String>,
    pub qos: Qos,
    pub priority: i32,
    /// By resource, as kubectl prints them.
    pub requests: BTreeMap<String, String>,
    /// Other causes of delay, risks of an eviction, and what the model of the scheduler does not cover.
    pub notes: Vec<String>,
    /// Of the pod itself while it has no node, and of its replacement after that. Missing once it has ended.
    pub placement: Option<PredictedPlacement>,
    /// The same under a scheduler that reads the pod's namespace selectors as written. Set only if that differs.
    pub placement_as_written: Option<PredictedPlacement>,
    /// Set if the pod has no node and fits on none.
    pub unschedulable: Option<Unschedulable>,
    /// The installed policies that were asked. Empty if one policy was given, or if the default policy stands in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<PolicySummary>,
    /// One for each entry of the policy, or of each of `policies` that covers the pod.
    pub strategies: Vec<StrategyResult>,
    /// Set while the pod runs on a node.
    pub memory_pressure: Option<MemoryPressure>,
}

/// What one strategy entry would do with this pod alone: a run's other moves and its limits may change the answer.
#[serde_with::apply(Option => #[serde(skip_serializing_if = "Option::is_none")])]
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StrategyResult {
    /// The `name` of its policy in `policies`.
    pub policy: Option<String>,
    pub name: String,
    /// Whether the strategy selects the pod as a candidate for eviction.
    #[serde(rename = "wanted")]
    pub selected: bool,
    pub why: Option<String>,
    /// The protection that prevents its eviction by this entry, whether or not it is selected.
    pub protection: Option<SkipCause>,
    pub would_evict: bool,
    /// How it would be moved, if it would.
    pub method: Option<Method>,
    pub nominated_to: Option<Sym>,
    /// Why it would be evicted first, although the entry prefers a surge.
    pub why_not_surge: Option<String>,
    /// Why a selected pod would be skipped.
    pub skipped: Option<SkipCause>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct SkipCause {
    pub reason: SkipReason,
    pub message: String,
}

impl From<Refusal> for SkipCause {
    fn from(refusal: Refusal) -> Self {
        Self {
            reason: refusal.reason,
            message: refusal.message.to_string(),
        }
    }
}

impl From<plan::Assessment> for StrategyResult {
    fn from(assessment: plan::Assessment) -> Self {
        let (planned, refusal) = match assessment.verdict {
            Some(Ok(planned)) => (Some(planned), None),
            verdict => (None, verdict.and_then(Result::err)),
        };
        let nominated = planned.as_ref().filter(|planned| planned.is_nominated);
        Self {
            policy: None,
            name: assessment.strategy,
            selected: assessment.why_selected.is_some(),
            why: assessment.why_selected,
            protection: assessment.protection.map(SkipCause::from),
            would_evict: planned.is_some(),
            method: planned.as_ref().map(|planned| planned.method),
            nominated_to: nominated.and_then(|planned| planned.assumed.clone()),
            why_not_surge: planned.and_then(|planned| planned.why_not_surge),
            skipped: refusal.map(SkipCause::from),
        }
    }
}

pub fn explain_pod(request: &Request<'_>, pod: &Arc<Pod>) -> PodExplanation {
    explain_with(
        request,
        pod,
        plan::assess(request, pod, plan::GoalPlanning::WholePlan)
            .into_iter()
            .map(Into::into)
            .collect(),
    )
}

pub(super) fn explain_with(request: &Request<'_>, pod: &Arc<Pod>, strategies: Vec<StrategyResult>) -> PodExplanation {
    let (cluster, analyzer) = (request.cluster, PendingAnalyzer::new(request));
    let scoring = request
        .policy
        .placement
        .scoring_of(&pod.spec.scheduler)
        .unwrap_or_default();
    let quota_delay = pod.node.as_ref().and_then(|_| plan::quota_delay(request, pod));
    let arrival = if pod.node.is_none() {
        IncomingPod::pending(pod)
    } else if strategies.iter().find_map(|result| result.method) == Some(Method::Surge) {
        IncomingPod::beside(cluster, pod)
    } else if quota_delay.is_some() {
        IncomingPod::replacing(cluster, pod).after_old_pod()
    } else {
        IncomingPod::replacing(cluster, pod)
    };
    let placement = (!pod.is_finished()).then(|| PredictedPlacement::of(&analyzer.scheduler, &arrival, scoring));
    let fits_nowhere = placement
        .as_ref()
        .is_some_and(|placement| placement.predicted.is_empty());
    let placement_as_written = placement.as_ref().and_then(|lax| {
        let other = PredictedPlacement::of(&analyzer.scheduler, &analyzer.scheduler.as_written(&arrival)?, scoring);
        (other.predicted != lax.predicted || other.failure_message != lax.failure_message).then_some(other)
    });

    let mut notes = state_notes(pod);
    notes.extend(cluster.serves_without_pre_stop(pod).then(|| NO_PRE_STOP.to_owned()));
    notes.extend(quota_delay.map(|cause| format!("{cause}, so no replacement can be created while this pod runs.")));
    notes.extend(cluster.version().note().map(|note| note + "."));
    notes.extend(unmodelled_factors(&analyzer, pod));
    notes.extend(placement_as_written.as_ref().map(namespace_selector_note));
    if fits_nowhere && arrival.old_pod_remains() && !analyzer.scheduler.feasible(&arrival.after_old_pod()).is_clear() {
        notes.push("A replacement would fit on this pod's node once this pod has stopped.".into());
    }
    let requests = pod
        .spec
        .demand
        .requests
        .iter()
        .filter(|(resource, _)| **resource != Resource::Pods);
    let home = analyzer
        .scheduler
        .node_of(pod)
        .and_then(|node| cluster.nodes().get(node));
    PodExplanation {
        pod: pod.key(),
        phase: <&str>::from(pod.health.phase).to_owned(),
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
        unschedulable: (fits_nowhere && pod.node.is_none()).then(|| analyzer.analyze(pod)),
        policies: Vec::new(),
        strategies,
        memory_pressure: home.map(|node| MemoryPressure::of(pod, node, request.usage)),
    }
}

fn namespace_selector_note(placement: &PredictedPlacement) -> String {
    let answer = match &placement.failure_message {
        Some(failure_message) => format!("say: {failure_message}"),
        None => format!("choose among {}.", some_of(&placement.predicted)),
    };
    format!(
        "Its pod affinity has a namespaceSelector that only excludes, which Kubernetes 1.34.3 takes to cover every \
         namespace, as below. A scheduler that reads it as written would {answer}"
    )
}

/// What delays the pod, other than the scheduler's filters.
fn state_notes(pod: &Pod) -> Vec<String> {
    let mut notes = Vec::new();
    if pod.is_terminating() {
        notes.push("It is being deleted.".to_owned());
    }
    if !pod.spec.gates.is_empty() {
        notes.push("It has scheduling gates, so the scheduler will not look at it until they are removed.".to_owned());
    }
    if pod.is_released() {
        let note = "reseat took it out of its ReplicaSet for a surge. It is evicted once its replacement is Ready; if no \
                    run is at work, `reseat undo` gives it back.";
        notes.push(note.to_owned());
    }
    match (&pod.node, &pod.nominated) {
        (None, Some(node)) => notes.push(format!(
            "It is nominated to {node}, where the scheduler is binding it or making room by preemption, or where reseat is \
             moving it."
        )),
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

/// What affects the pod's placement, but is not simulated.
pub(super) fn unmodelled_factors(analyzer: &PendingAnalyzer<'_>, pod: &Arc<Pod>) -> Vec<String> {
    let (request, mut factors) = (&analyzer.request, Vec::new());
    if request.policy.placement.scoring_of(&pod.spec.scheduler).is_none() {
        factors.push(format!(
            "Its scheduler, {}, is not in placement.schedulers: it may not be running, or may have other rules.",
            pod.spec.scheduler
        ));
    }
    if let Some(object) = plan::unreadable_dependency(request.cluster, pod) {
        factors.push(format!("{}.", plan::describe_unreadable(request, object)));
    }
    let incoming = IncomingPod::next_for(request.cluster, pod);
    let checks = [
        plan::check_scheduling(request.cluster, pod),
        plan::check_devices(&analyzer.scheduler, &incoming),
    ];
    let gaps = checks.into_iter().filter_map(Result::err);
    factors.extend(gaps.map(|gap| format!("More nodes may be ruled out, since {}.", gap.message)));
    factors
}
