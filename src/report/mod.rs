//! Turns moves, skips and outcomes into a run's status. `reseat plan`, `reseat run` and the operator all report
//! through here, so they say the same things in the same words.

mod bill;
mod conditions;
mod drain;
mod goals;
mod history;
mod interception;
mod new_nodes;
mod past_moves;
mod problems;
mod size;
mod skips;

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

pub use bill::{BillObservation, observe_bill};
pub use conditions::{NODES_HELD, Reason, RunState, set_condition, set_evictions, set_state};
pub use drain::{set_drain, summarize_drain};
pub use goals::{describe_amount, describe_money, describe_saving, explain_goal, set_goals, summarize_goals};
pub use history::{FinishedRun, add_to_history, sum_of_days};
pub use interception::{describe_request, prevented_outage, set_interception};
pub use new_nodes::describe_new_node;
pub use past_moves::{PastMove, names_in, past_moves};
pub use problems::{describe_problem, describe_problems, set_degraded};
pub use size::{Caps, clip, fit};
pub use skips::{SkipEntry, set_skips};

pub use crate::plan::count;
use crate::{
    api::{Eviction, Method, NewNode, NodeChange, Outcome, Policy, RunStatus},
    plan::{Plan, PlannedMove},
};

/// What plans and `explain pod` say of such a pod.
pub const NO_PRE_STOP: &str = "It serves a Service and has no preStop hook, so connections may fail while it stops. \
                               A preStop sleep of a few seconds prevents that.";

/// The status of a run that plans and evicts nothing.
pub fn planned(policy: &Policy, plan: &Plan, caps: Caps, now: DateTime<Utc>) -> RunStatus {
    let evictions: Vec<Eviction> = plan.moves.iter().map(|step| eviction(policy, step)).collect();
    let mut status = RunStatus {
        plan_id: Some(plan_id(&evictions, &plan.new_nodes)),
        new_nodes: plan.new_nodes.clone(),
        start_time: Some(time(now)),
        strategies: plan.strategies.clone(),
        saving: plan.saving.clone(),
        resilience: plan.resilience.clone(),
        problems: plan.problems.clone(),
        retry_after: plan.retry_after.map(time),
        ..RunStatus::default()
    };
    set_evictions(&mut status, evictions);
    set_skips(
        &mut status,
        plan.skips.iter().map(|skip| SkipEntry::of(policy, skip)),
        caps,
    );
    set_nodes(&mut status, plan.nodes.clone(), caps);
    set_drain(&mut status, &plan.drained, caps);
    set_goals(&mut status, plan.goals.iter().cloned(), caps);
    let (moves, goals) = (
        count(plan.moves.len(), "move"),
        summarize_goals(plan.goals.iter(), plan.saving.as_ref()),
    );
    let downtime = describe_downtime(&status.evictions).map_or_else(String::new, |downtime| format!("; {downtime}"));
    let message = if policy.has_only_reports() {
        "the policy has only reports, whose results are in status.findings".to_owned()
    } else {
        format!("planned {moves}{goals}{downtime}; nothing was evicted")
    };
    set_state(&mut status, &RunState::new(Reason::DryRun, message), now);
    fit(&mut status, caps);
    status
}

/// Such as `2 moves would take a workload down`, if any would.
pub fn describe_downtime(rows: &[Eviction]) -> Option<String> {
    let moves = rows.iter().filter(|row| row.downtime).count();
    (moves > 0).then(|| format!("{} would take a workload down", count(moves, "move")))
}

/// A move's entry in the status, before the eviction.
pub fn eviction(policy: &Policy, step: &PlannedMove) -> Eviction {
    Eviction {
        pod: step.pod.key(),
        uid: step.pod.uid.to_string(),
        workload: step.workload.as_ref().map(ToString::to_string),
        strategy: label(policy, step.entry).to_owned(),
        why: step.why.clone(),
        goal: step.goal.as_ref().map(|goal| goal.subject().to_owned()),
        from: step.pod.node.as_ref().map(ToString::to_string),
        method: step.method,
        why_not_surge: step.why_not_surge.clone(),
        downtime: step.causes_downtime,
        stateful: step.pod.is_stateful(),
        time: None,
        no_pre_stop: step.lacks_pre_stop,
        nominated: step.is_nominated,
        predicted: step.predicted.iter().map(ToString::to_string).collect(),
        outcome: Outcome::Planned,
        to: None,
        replacement: None,
        rollback: None,
    }
}

/// What runs call the policy's strategy entry at this index.
pub fn label(policy: &Policy, entry: usize) -> &str {
    policy.strategies.get(entry).map_or("", |entry| entry.label())
}

/// Lists the nodes, by name. Past the cap it keeps those that changed most, and then the fullest.
pub fn set_nodes(status: &mut RunStatus, mut nodes: Vec<NodeChange>, caps: Caps) {
    let all = nodes.len();
    if all > caps.nodes {
        let shift = |node: &NodeChange| {
            let usage = node.usage.iter().map(|usage| (&usage.before, &usage.after));
            let by_resource = usage.chain([(&node.before, &node.after)]).flat_map(|(before, after)| {
                (after.iter()).map(|(name, after)| after.abs_diff(*before.get(name).unwrap_or(&0)))
            });
            by_resource.max()
        };
        let peak = |figures: &BTreeMap<String, u32>| figures.values().copied().max();
        nodes.sort_by_cached_key(|node| std::cmp::Reverse((shift(node), peak(&node.after))));
        nodes.truncate(caps.nodes);
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
    }
    let cut = (nodes.len() < all).then(|| format!("{} of {all} are listed", nodes.len()));
    size::state_cut(status, "nodes", cut);
    status.nodes = nodes;
}

/// A digest of which pods are to be evicted, in whichever order, which of them only after a surge, and which nodes
/// are to be launched.
fn plan_id(evictions: &[Eviction], new_nodes: &[NewNode]) -> String {
    let method = |row: &Eviction| if row.method == Method::Surge { "surge" } else { "" };
    let mut pods: Vec<[&str; 3]> = evictions
        .iter()
        .map(|row| [&*row.pod, &*row.uid, method(row)])
        .collect();
    pods.sort_unstable();
    let bytes = pods
        .iter()
        .flat_map(|[pod, uid, method]| [pod, "\0", uid, "\0", method])
        .chain(
            new_nodes
                .iter()
                .flat_map(|new| ["\0", &new.node_type, "\0", new.zone().unwrap_or_default()]),
        )
        .flat_map(str::bytes);
    let digest = digest(bytes);
    // The letter keeps YAML from reading an id such as 123e45 as a number.
    format!("p{:010x}", (digest ^ digest >> 40) & 0xff_ffff_ffff)
}

/// FNV-1a, which unlike the standard library's hash never changes between releases.
pub fn digest(bytes: impl Iterator<Item = u8>) -> u64 {
    bytes.fold(0xcbf2_9ce4_8422_2325, |digest, byte| {
        (digest ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

/// An instant as the API holds it, in whole seconds.
pub fn time(instant: DateTime<Utc>) -> Time {
    Time(jiff::Timestamp::from_second(instant.timestamp()).unwrap_or(jiff::Timestamp::MAX))
}

/// The reverse of [`time`].
pub fn instant(time: &Time) -> DateTime<Utc> {
    DateTime::from_timestamp(time.0.as_second(), 0).unwrap_or_default()
}

#[cfg(test)]
mod tests;
