//! Explains one pod by several policies at once.

use std::sync::Arc;

use serde::Serialize;

use super::pod::{PodExplanation, StrategyResult, explain_with};
use crate::{
    api::{Mode, Policy, Strategy},
    cluster::Pod,
    plan::{self, Request},
};

/// An installed policy that was asked about a pod.
#[derive(Clone, Debug, Serialize)]
pub struct PolicySummary {
    pub kind: String,
    /// As namespace/name for a namespaced policy, so no two are alike.
    pub name: String,
    pub mode: Mode,
    /// Whether the pod is in the scope of one of its strategies.
    pub covers: bool,
    /// What keeps its runs from evicting now, other than its mode.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub obstacles: Vec<String>,
}

/// Each policy that covers the pod comes with the request of its next run. `default` has the default policy.
pub fn explain_pod_by_policies(
    default: &Request<'_>,
    policies: Vec<(PolicySummary, Option<Request<'_>>)>,
    pod: &Arc<Pod>,
) -> PodExplanation {
    let (mut strategies, mut covering, mut evicting) = (Vec::new(), Vec::new(), None);
    for (summary, request) in &policies {
        let Some(request) = request else { continue };
        for assessment in plan::assess(request, pod) {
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
    PodExplanation {
        policies: policies.iter().map(|(summary, _)| summary.clone()).collect(),
        ..explain_with(&request, pod, strategies)
    }
}
