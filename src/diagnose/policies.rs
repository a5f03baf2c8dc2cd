//! Explains one pod by several policies at once.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::pod::{PodExplanation, StrategyResult, explain_with};
use crate::{
    api::{Mode, Policy, Strategy},
    cluster::Pod,
    plan::{self, GoalPlanning, Request},
};

/// An installed policy that was asked about a pod.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PolicySummary {
    pub kind: String,
    /// As namespace/name for a namespaced policy, so no two are alike.
    pub name: String,
    pub mode: Mode,
    /// Whether the pod is in the scope of one of its strategies.
    pub covers: bool,
    /// What keeps its runs from evicting now, other than its mode.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub obstacles: Vec<String>,
}

/// Each policy that covers the pod comes with the request of its next run. `default` has the default policy. If that
/// is confined to some namespaces, the answer is for their users.
pub fn explain_pod_by_policies(
    default: &Request<'_>,
    policies: Vec<(PolicySummary, Option<Request<'_>>)>,
    pod: &Arc<Pod>,
) -> PodExplanation {
    let (mut strategies, mut covering, mut evicting) = (Vec::new(), Vec::new(), None);
    let is_for_tenant = default.namespaces.is_some();
    let goals = if is_for_tenant {
        GoalPlanning::LeaveOpen
    } else {
        GoalPlanning::WholePlan
    };
    for (summary, request) in &policies {
        let Some(request) = request else { continue };
        for assessment in plan::assess(request, pod, goals) {
            let result = StrategyResult {
                policy: Some(summary.name.clone()),
                ..assessment.into()
            };
            evicting = evicting.or(result.would_evict.then_some(request));
            strategies.push(result);
        }
        covering.push(request);
    }

    // One policy must say how the pod is placed. A Pending pod's remedies should not be narrowed by the scope of a
    // policy that would never make room for it, so of such a policy only the schedulers count.
    let makes_room = |request: &&Request<'_>| {
        let mut entries = request.policy.strategies.iter();
        entries.any(|entry| matches!(entry.strategy, Strategy::MakeRoom(_)))
    };
    let deciding = match pod.node {
        Some(_) => evicting.or(covering.first().copied()),
        None => covering.iter().copied().find(makes_room),
    };
    let mut fallback: Policy = default.policy.clone();
    if let Some(first) = covering.first() {
        fallback.placement.schedulers = first.policy.placement.schedulers.clone();
    }
    let request = match deciding {
        Some(request) => Request {
            usage: default.usage,
            ..*request
        },
        None => Request {
            policy: &fallback,
            ..*default
        },
    };
    let mut explanation = explain_with(&request, pod, strategies);
    explanation.policies = policies.iter().map(|(summary, _)| summary.clone()).collect();
    if is_for_tenant {
        // A cluster policy's name may tell of other teams, and so does the pod's place among its neighbours.
        (explanation.policies).retain(|policy| policy.covers || policy.name.contains('/'));
        explanation.memory_pressure = None;
    }
    explanation
}
