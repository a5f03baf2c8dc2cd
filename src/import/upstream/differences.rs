//! Where reseat's defaults make an imported policy behave differently from upstream. Each note names its strategies.

use chrono::TimeDelta;

use crate::api::{Policy, RestartState, Strategy, StrategyEntry, Triggers};

/// A note's field, the entries that it concerns, and what it says.
type Note = (&'static str, fn(&StrategyEntry) -> bool, &'static str);

const NOTES: [Note; 10] = [
    (
        "placement.check",
        moves,
        "a pod moves only if the scheduler is predicted to put its replacement where that helps",
    ),
    (
        "placement.schedulers",
        |entry| matches!(entry.strategy, Strategy::HighNodeUtilization(_)),
        "packing needs a scheduler that favours full nodes; list yours as MostAllocated if it does",
    ),
    (
        "protect.lastReadyReplica",
        |entry| moves(entry) && reaches_single_replicas(entry),
        "a workload's last Ready pod is not moved",
    ),
    (
        "protect.movableOwners, unsettledWorkloads",
        moves,
        "only pods of ReplicaSets, ReplicationControllers and StatefulSets move, and none during a rollout",
    ),
    (
        "placement.check",
        removes_ready_pods,
        "a Ready pod is removed only if its replacement has room",
    ),
    (
        "protect.lastReadyReplicaInCleanUp",
        |entry| removes_ready_pods(entry) && reaches_single_replicas(entry),
        "a workload's last Ready pod is not removed",
    ),
    (
        "protect.lastJobAttempt",
        removes_unfinished_job_pods,
        "a pod is not removed if that would fail its Job",
    ),
    (
        "protect.resizedPods",
        |entry| moves(entry) || removes_ready_pods(entry),
        "a pod that was resized in place is not evicted",
    ),
    (
        "protect.localStorage",
        |entry| entry.protect.local_storage.is_none(),
        "memory-backed emptyDir and a service mesh's scratch volumes no longer protect a pod",
    ),
    (
        "protect.doNotDisrupt, preferNoEviction",
        reaches_unfinished_pods,
        "the annotations with which a pod asks not to be disrupted prevent an eviction",
    ),
];

/// `policy` still has its protections on its entries.
pub fn of(policy: &Policy, triggers: &Triggers) -> Vec<String> {
    let mut notes = NOTES.to_vec();
    if policy.limits.total.is_none_or(|total| total > 1) {
        let takes_pods_down = |entry: &StrategyEntry| moves(entry) || removes_ready_pods(entry);
        notes.push((
            "limits.unavailablePerWorkload",
            takes_pods_down,
            "one pod of a workload is down at a time",
        ));
    }
    if may_run_within(triggers, policy.limits.workload_cooldown()) {
        notes.push((
            "limits.workloadCooldown",
            moves,
            "a workload is not moved again within 10m",
        ));
    }
    notes
        .into_iter()
        .filter_map(|note| line(note, &policy.strategies))
        .collect()
}

fn line((field, concerns, text): Note, entries: &[StrategyEntry]) -> Option<String> {
    let labels = |wanted: bool| -> Vec<&str> {
        entries
            .iter()
            .filter(|entry| concerns(entry) == wanted)
            .map(StrategyEntry::label)
            .collect()
    };
    match (labels(true), labels(false)) {
        (concerned, _) if concerned.is_empty() => None,
        (_, others) if others.is_empty() => Some(format!("{field}: {text}")),
        (concerned, others) if concerned.len() > others.len() => {
            Some(format!("{field}: {text} (except {})", others.join(", ")))
        }
        (concerned, _) => Some(format!("{field}: {text} (for {})", concerned.join(", "))),
    }
}

fn may_run_within(triggers: &Triggers, span: TimeDelta) -> bool {
    match (&triggers.interval, &triggers.schedule) {
        (Some(interval), _) => interval.get() < span,
        // A fixed minute, or a name such as @daily, means at most one run an hour.
        (None, Some(line)) => {
            let minute = line.split_whitespace().next().unwrap_or_default();
            let step = minute.strip_prefix("*/").and_then(|step| step.parse::<i64>().ok());
            !line.starts_with('@') && minute.parse::<u8>().is_err() && step.is_none_or(|step| step < span.num_minutes())
        }
        (None, None) => true,
    }
}

fn moves(entry: &StrategyEntry) -> bool {
    !entry.strategy.is_clean_up()
}

fn reaches_single_replicas(entry: &StrategyEntry) -> bool {
    entry.protect.min_replicas.is_none()
}

fn removes_ready_pods(entry: &StrategyEntry) -> bool {
    match &entry.strategy {
        Strategy::PodLifeTime(own) => own.states.is_empty() || own.states.iter().any(|state| state == "Running"),
        Strategy::RemovePodsHavingTooManyRestarts(own) => {
            own.states.is_empty() || own.states.contains(&RestartState::Running)
        }
        _ => false,
    }
}

fn reaches_unfinished_pods(entry: &StrategyEntry) -> bool {
    match &entry.strategy {
        Strategy::PodLifeTime(own) => {
            own.states.is_empty() || own.states.iter().any(|state| state != "Succeeded" && state != "Failed")
        }
        other => !matches!(other, Strategy::RemoveFailedPods(_)),
    }
}

fn removes_unfinished_job_pods(entry: &StrategyEntry) -> bool {
    let spares_jobs = matches!(&entry.strategy, Strategy::PodLifeTime(own) if !own.owner_kinds.admits("Job"));
    !moves(entry) && reaches_unfinished_pods(entry) && !spares_jobs
}
