//! What a run has achieved, for its final status.

use chrono::{DateTime, Utc};
use hashbrown::{HashMap, HashSet};

use super::status::Progress;
use crate::{
    api::{GoalKind, GoalOutcome, HoldingPod, LaunchOutcome, Outcome, RunStatus, SkipReason, Totals},
    cluster::{Cluster, NodeState, Pod, Sym},
    executor::mover::Move,
    plan::{DrainedNodes, holding_pod},
    report::{self, Reason, RunState, count},
};

/// For example `evicted 3 pods: 2 moved, 1 not Ready in time; rolled back 1 surge`.
pub fn describe(progress: &Progress<'_>) -> String {
    let fates = [
        (Some(Outcome::Moved), "moved"),
        (Some(Outcome::Removed), "removed"),
        (Some(Outcome::CameBack), "came back"),
        (Some(Outcome::Stranded), "found no node"),
        (Some(Outcome::NotReady), "not Ready"),
        (Some(Outcome::NotReplaced), "not replaced"),
        (None, "still in flight"),
    ];
    let parts = fates.iter().filter_map(|(outcome, fate)| {
        let pods = progress
            .evicted()
            .filter(|moved| moved.record().outcome == *outcome)
            .count();
        (pods > 0).then(|| format!("{pods} {fate}"))
    });
    let mut summary = match progress.evicted().count() {
        0 => "evicted no pod".to_owned(),
        pods => format!(
            "evicted {}: {}",
            count(pods, "pod"),
            parts.collect::<Vec<_>>().join(", ")
        ),
    };
    let rolled_back = progress
        .own_moves()
        .filter(|moved| moved.record().outcome == Some(Outcome::RolledBack));
    if let surges @ 1.. = rolled_back.count() {
        summary += &format!("; rolled back {}", count(surges, "surge"));
    }
    summary += &report::summarize_goals(progress.goals.pursued(), progress.goals.saving().as_ref());
    let mut abandoned = (progress.goals.launches.nodes().iter()).filter(|new| new.outcome == LaunchOutcome::Abandoned);
    if let Some(first) = abandoned.next() {
        summary += &format!(
            "; abandoned {} ({}: {})",
            count(1 + abandoned.count(), "new node"),
            first.name,
            first.message
        );
    }
    summary
}

/// A run that could evict none of the pods that it set out to has not done its job.
pub fn no_eviction_succeeded(progress: &Progress<'_>) -> Option<RunState> {
    use SkipReason::{ApiError, Forbidden, Throttled};
    let mut refusals = progress.given_up().into_values().map(|(_, refusal)| refusal);
    let cause = refusals.find(|refusal| matches!(refusal.reason, Forbidden | Throttled | ApiError))?;
    let message = format!("no eviction succeeded: {}", cause.message);
    (progress.evicted().next().is_none()).then(|| RunState::new(Reason::EvictionsFailed, message))
}

/// The last plan's counts include moves that a stop or an approval has kept from being made.
pub fn count_by_strategy(status: &mut RunStatus, progress: &Progress<'_>) {
    let names: Vec<String> = status.strategies.iter().map(|strategy| strategy.name.clone()).collect();
    for strategy in &mut status.strategies {
        let is_unambiguous = names.iter().filter(|name| **name == strategy.name).count() == 1;
        if is_unambiguous {
            strategy.planned = progress
                .evicted()
                .filter(|moved| moved.spec.strategy == strategy.name)
                .count() as u32;
        }
    }
}

/// Counts the nodes that the run has emptied, and the Pending pods that it got scheduled.
pub fn count_results(totals: &mut Totals, progress: &Progress<'_>, cluster: &Cluster) {
    let reached =
        |kind| (progress.goals.pursued()).filter(move |goal| (goal.kind, goal.outcome) == (kind, GoalOutcome::Reached));
    // A clean-up may remove a failed pod from a node that was empty already.
    let moves = progress
        .evicted()
        .filter(|moved| moved.record().outcome != Some(Outcome::Removed));
    let left = moves.filter_map(|moved| moved.spec.old.node.as_ref());
    let emptied = left.filter(|node| {
        progress.identity.tenant.is_none() && !state_of(cluster, node).is_some_and(NodeState::is_in_use)
    });
    let emptied: HashSet<&str> = (emptied.map(|node| node.as_str()))
        .chain(reached(GoalKind::EmptyNode).map(|goal| &*goal.subject))
        .collect();
    (totals.nodes_emptied, totals.pods_given_room) = (emptied.len() as u32, reached(GoalKind::MakeRoom).count() as u32);
}

/// The nodes that are being retired, with the pods that the cluster shows on them in place of those that were expected.
pub fn measure_drain(
    expected: &DrainedNodes,
    progress: &Progress<'_>,
    cluster: &Cluster,
    now: DateTime<Utc>,
) -> DrainedNodes {
    if expected.is_empty() {
        return DrainedNodes::new();
    }
    let skips: HashMap<&str, _> = progress
        .skips
        .iter()
        .map(|skip| (&*skip.pod.uid, &skip.refusal))
        .collect();
    let started: HashMap<&str, &Move> = (progress.moves.started(&progress.identity.id).into_iter())
        .map(|moved| (moved.uid(), moved))
        .collect();
    let (given_up, namespaces) = (progress.given_up(), progress.identity.namespaces.as_deref());
    let why_it_stays = |pod: &Pod, planned: Option<&HoldingPod>| {
        let because = |reason: &dyn ToString, message: &str| holding_pod(pod, namespaces, reason.to_string(), message);
        let rollback = started.get(&*pod.uid).map(|moved| &moved.record().rollback);
        match (given_up.get(&*pod.uid), rollback, planned, skips.get(&*pod.uid)) {
            _ if pod.is_terminating() => because(&"Terminating", "it is being deleted, and has not stopped yet"),
            (Some((_, refusal)), None | Some(None), ..) => because(&refusal.reason, &refusal.message),
            (_, Some(Some(cause)), ..) => because(&Outcome::RolledBack, &cause.message),
            (_, Some(None), ..) => because(&SkipReason::EvictionInProgress, "it was evicted, and still runs"),
            (.., Some(planned), _) => planned.clone(),
            (.., Some(refusal)) => because(&refusal.reason, &refusal.message),
            _ => because(&SkipReason::Changed, "it was not on the node when the run last planned"),
        }
    };
    let measured = expected.iter().map(|(name, planned)| {
        let state = state_of(cluster, name);
        let mut pods: Vec<_> = state
            .iter()
            .flat_map(|state| state.pods.iter())
            .filter(|pod| pod.keeps_node_in_use() || pod.is_leaving_node(now))
            .collect();
        pods.sort_unstable_by_key(|pod| pod.order());
        let explained = pods.into_iter().map(|pod| {
            let planned = planned
                .iter()
                .find(|(other, _)| other.uid == pod.uid)
                .map(|(_, why)| why);
            (pod.clone(), why_it_stays(pod, planned))
        });
        (name.clone(), explained.collect())
    });
    measured.collect()
}

fn state_of<'c>(cluster: &'c Cluster, node: &Sym) -> Option<&'c NodeState> {
    Some(cluster.nodes().get(cluster.node_id(node)?)?)
}
