//! Answers a run's `spec.query`, for a user who may create runs but may not read the cluster or its policies.
//!
//! An answer names no object of another namespace.

use std::{cmp::Reverse, sync::Arc};

use serde_json::json;

use super::{
    Leader,
    entries::{PolicyEntry, RunEntry},
    objects::{ObjectKey, ResourceType, decode_status},
};
use crate::{
    api::{Query, RunStatus, UsageSource},
    diagnose::PolicySummary,
    engine::{Interrupted, call},
    executor::RunIdentity,
    report::{self, PastMove, Reason, RunState},
};

/// Each may hold most of a mebibyte.
const RUNS_READ: usize = 20;
const MOVES_LISTED: usize = 100;

/// The answer as JSON, or else how the run ends.
pub async fn answer(
    leader: &Leader,
    run: &RunIdentity,
    query: &Query,
) -> Result<Result<String, RunState>, Interrupted> {
    let written = query
        .explain_pod
        .as_deref()
        .or(query.moves_of.as_deref())
        .unwrap_or_default();
    let (namespace, name) = match (run.tenant.as_deref(), written.split_once('/')) {
        (Some(own), None) => (own, written),
        (own, Some((named, name))) if own.is_none_or(|own| own == named) => (named, name),
        _ => {
            let message = "spec.query must name an object of the run's namespace or, in a cluster run, namespace/name";
            return Ok(Err(RunState::new(Reason::InvalidSpec, message)));
        }
    };
    if query.explain_pod.is_none() {
        return Ok(Ok(json!(moves_of(leader, run, namespace, name).await?).to_string()));
    }
    let policies = leader.operator.resources.last_known_policies();
    let mut policies = Vec::from_iter(policies.iter().filter(|policy| {
        policy.meta.key.namespace.as_deref().is_none_or(|own| own == namespace) && !policy.meta.deleting
    }));
    policies.sort_by_key(|policy| &policy.meta.key);
    let asked = policies.into_iter().filter_map(|policy| {
        let identity = RunIdentity {
            tenant: policy.meta.key.namespace.clone(),
            namespaces: Some(vec![namespace.to_owned()]),
            policy_name: Some(policy.meta.key.name.clone()),
            ..run.clone()
        };
        Some((summarize(policy)?, identity, policy.valid.as_ref().ok()?.policy.clone()))
    });
    let explanation = leader
        .engine
        .explain_pod(run, (namespace, name), asked.collect())
        .await?;
    let missing = || RunState::new(Reason::PodNotFound, format!("there is no pod {namespace}/{name}"));
    Ok(explanation.map(|found| json!(found).to_string()).ok_or_else(missing))
}

/// Why a cluster policy is not Ready may name any pod, so only the reason is given.
fn summarize(policy: &PolicyEntry) -> Option<PolicySummary> {
    let (valid, key) = (policy.valid.as_ref().ok()?, &policy.meta.key);
    let mut conditions = policy.status.json["conditions"].as_array().into_iter().flatten();
    let not_ready = conditions.find(|condition| condition["type"] == "Ready" && condition["status"] == "False");
    let mut sources = (valid.policy.strategies.iter()).filter_map(|entry| entry.strategy.usage_source());
    let obstacles = [
        valid.spec.suspend.then(|| "it is suspended".to_owned()),
        not_ready.and_then(|condition| Some(format!("it is not Ready: {}", condition["reason"].as_str()?))),
        (sources.any(|own| own.source == UsageSource::Prometheus))
            .then(|| "it also goes by a Prometheus query, which is not run for this answer".to_owned()),
    ];
    Some(PolicySummary {
        kind: ResourceType::Policy.kind(key),
        name: key.to_string(),
        mode: valid.policy.mode,
        covers: false,
        obstacles: obstacles.into_iter().flatten().collect(),
    })
}

/// Those of cluster runs, since a tenant can read the others.
async fn moves_of(
    leader: &Leader,
    run: &RunIdentity,
    namespace: &str,
    name: &str,
) -> Result<Vec<PastMove>, Interrupted> {
    let (operator, mut moves) = (&leader.operator, Vec::new());
    let mut runs: Vec<Arc<RunEntry>> = (operator.resources)
        .read(|resources| {
            let runs = resources.runs.values();
            runs.filter(|run| run.may_have_moved(namespace, name))
                .cloned()
                .collect()
        })
        .unwrap_or_default();
    runs.sort_by_key(|run| Reverse(run.meta.created));
    let title = |resource: ResourceType, key: &ObjectKey| format!("{} {key}", resource.kind(key));
    let _turn = leader.engine.wait_for_turn_to_work(run).await;
    for entry in runs.iter().take(RUNS_READ) {
        let key = &entry.meta.key;
        let found = call(ResourceType::Run.api(&operator.client, key).get_opt(&key.name)).await;
        let Some(object) = found.map_err(Interrupted::PastRuns)? else {
            continue;
        };
        let (status, _) = decode_status::<RunStatus>(&object.data["status"]);
        let policy = entry.policy_key().map(|key| title(ResourceType::Policy, &key));
        let of_run = report::past_moves(status, title(ResourceType::Run, key), policy).filter(|past| {
            let rows = past.eviction.iter();
            let mut names =
                rows.flat_map(|row| report::names_in(&row.pod, row.replacement.as_deref(), row.workload.as_deref()));
            names.any(|found| found == (namespace, name))
        });
        moves.extend(of_run.map(PastMove::without_goal));
    }
    moves.sort_by_key(|past| Reverse(past.time));
    moves.truncate(MOVES_LISTED);
    Ok(moves)
}
