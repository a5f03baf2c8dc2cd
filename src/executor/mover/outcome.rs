//! What a finished move means: for the breaker, for later moves of its workload, and for the moves beside it.

use chrono::{DateTime, TimeDelta, Utc};

use super::{Move, MovePhase, stability::Failure};
use crate::{
    api::{GoDuration, IntentOwner, Limits, MoveResult, Outcome, SkipReason},
    cluster::{Budget, Cluster, OwnerKind, Pod},
    executor::{PodRef, Step},
    plan::Refusal,
};

/// After a move has finished, how long later moves wait for its old pod to stop, unless a goal counts on its room.
const OLD_POD_TIMEOUT: TimeDelta = TimeDelta::minutes(2);
/// The same for its PodDisruptionBudget to count the replacement.
const BUDGET_UPDATE_TIMEOUT: TimeDelta = TimeDelta::seconds(15);

/// Whether the scheduler did not do what was predicted.
pub(super) fn missed(finished: &Move) -> bool {
    matches!(finished.record().outcome, Some(Outcome::CameBack | Outcome::Stranded))
        && !finished.tracking.workload_changed
}

/// For a move that finishes now.
pub(super) fn has_failed(finished: &Move, now: DateTime<Utc>) -> bool {
    let record = finished.record();
    let was_never_replaced = record.intent.was_ready && finished.replacement().is_none();
    let is_missing = was_never_replaced || record.outcome == Some(Outcome::NotReplaced);
    record.outcome == Some(Outcome::NotReady) || (is_missing && record.rollback.is_none() && finished.is_overdue(now))
}

pub(super) fn result(finished: &Move) -> Option<MoveResult> {
    let (record, intent) = (finished.record(), &finished.record().intent);
    // A watched owner is known to owe a replacement, and so is one whose pods the policy moves. A Job may have ended.
    let owes_one =
        |owner: &IntentOwner| owner.replicas.is_some() || !(intent.clean_up || OwnerKind::of(&owner.kind).may_finish());
    let was_owed = intent.owner.as_ref().is_some_and(owes_one);
    match record.outcome.filter(|_| intent.was_ready)? {
        Outcome::Moved | Outcome::Removed if finished.replacement().is_some() => Some(MoveResult::Worked),
        Outcome::CameBack | Outcome::Stranded if missed(finished) => Some(MoveResult::Missed),
        Outcome::Stranded | Outcome::NotReady => Some(MoveResult::Failed),
        Outcome::NotReplaced if was_owed && record.has_failed => Some(MoveResult::Failed),
        // It harmed nobody, and a workload that cannot start must not stop the policy again at each retry.
        Outcome::RolledBack if finished.tracking.has_failed_before => None,
        Outcome::RolledBack if record.rollback.as_ref()?.reason.is_failure() => Some(MoveResult::RolledBack),
        _ => None,
    }
}

/// For a move that an earlier process has finished.
pub(super) fn restore(finished: &mut Move, cluster: &Cluster, now: DateTime<Utc>) {
    let (record, old) = (finished.record().clone(), &finished.spec.old);
    if record.rollback.is_some() {
        // Its replacement may still take up the room that a second attempt needs.
        finished.tracking.replacement =
            (record.replacement).and_then(|name| cluster.pod(&old.id.namespace, &name).cloned());
        finished.tracking.has_aftereffects = true;
    } else if record.outcome == Some(Outcome::NotReplaced) && old.pod.as_ref().is_some_and(|pod| pod.is_active()) {
        finished.note_evacuation();
    } else {
        finished.tracking.has_aftereffects = frees_room_for_a_goal(finished, cluster, now);
    }
    finished.enter(record.outcome.map_or(MovePhase::Abandoned, MovePhase::Finished), now);
}

/// Whether the move ended with the old pod still running, because its evacuation failed or took too long.
fn was_not_evacuated(finished: &Move) -> bool {
    finished.record().intent.evacuates && finished.record().outcome == Some(Outcome::NotReplaced)
}

pub(super) fn went_wrong(finished: &Move) -> bool {
    let record = finished.record();
    record.rollback.is_some() || record.has_failed || missed(finished) || was_not_evacuated(finished)
}

fn frees_room_for_a_goal(finished: &Move, cluster: &Cluster, now: DateTime<Utc>) -> bool {
    finished.spec.goal.is_some() && finished.is_old_pod_stopping(cluster, now)
}

/// Whether a finished move still affects later ones: a pod that it is rid of has not freed its resources, or its
/// PodDisruptionBudget has yet to count the replacement.
pub(super) fn has_aftereffects(finished: &Move, cluster: &Cluster, now: DateTime<Utc>) -> bool {
    let record = finished.record();
    let Some((outcome, at)) = record.outcome.zip(record.finished_at) else {
        return false;
    };
    let is_stopping =
        |pod: &PodRef| now - at < OLD_POD_TIMEOUT && pod.find_in(cluster).is_some_and(|pod| pod.is_terminating());
    if outcome == Outcome::RolledBack {
        return finished.replacement().is_some_and(|pod| is_stopping(&PodRef::of(pod)));
    }
    let is_replaced = record.intent.was_ready && !matches!(outcome, Outcome::Stranded | Outcome::NotReady);
    let pod = finished.replacement().or(finished.spec.old.pod.as_ref());
    // A budget that only a surge can satisfy never admits an eviction in between.
    let has_caught_up =
        |pod: &Pod, budget: &Budget| budget.admits(pod) || (finished.spec.is_surge() && budget.is_met());
    is_stopping(&finished.spec.old.id)
        || frees_room_for_a_goal(finished, cluster, now)
        || (is_replaced
            && now - at < BUDGET_UPDATE_TIMEOUT
            && pod.is_some_and(|pod| cluster.budgets_of(pod).any(|budget| !has_caught_up(pod, budget))))
}

/// Why the pod is listed as skipped. One that was not evacuated is still a candidate, and must not be evicted again.
pub fn skip_reason(moved: &Move, limits: &Limits) -> Option<Refusal> {
    match moved.phase() {
        MovePhase::Skipped(refusal) => Some(refusal.clone()),
        _ if was_not_evacuated(moved) => {
            let (pod, timeout) = (moved.spec.old.id.key(), GoDuration::from(limits.ready_timeout()));
            let message =
                format!("the evacuation of {pod} failed, or did not end within limits.readyTimeout of {timeout}");
            Some(Refusal::new(SkipReason::BackingOff, message))
        }
        _ => None,
    }
}

/// Why the requester must not move the pod again.
pub fn pod_refusal(moved: &Move, limits: &Limits) -> Option<Refusal> {
    skip_reason(moved, limits).or_else(|| {
        let cause = (moved.record().rollback.as_ref()).filter(|cause| !cause.reason.allows_retry())?;
        let message = format!("its surge was rolled back: {}", cause.message);
        Some(Refusal::new(SkipReason::BackingOff, message))
    })
}

/// Why the requester must take no further pod from the move's workload.
pub fn workload_refusal(moved: &Move, limits: &Limits) -> Option<Refusal> {
    let (record, workload) = (moved.record(), moved.spec.old.workload.as_ref()?);
    if !record.has_failed || was_not_evacuated(moved) {
        // These would meet the workload's other pods too.
        let is_general =
            |refusal: &Refusal| matches!(refusal.reason, SkipReason::Forbidden | SkipReason::OtherRunInProgress);
        return moved.attempts.final_refusal.clone().filter(is_general);
    }
    let (pod, timeout) = (moved.spec.old.id.key(), GoDuration::from(limits.ready_timeout()));
    let failure = match (&moved.tracking.failure, &record.replacement) {
        (Some(Failure { pod: name, fate }), _) => format!("{name}, the replacement of {pod}, {fate}"),
        // The details were lost with the process that saw them.
        (None, Some(name)) => format!("{name}, the replacement of {pod}, did not turn Ready or did not stay so"),
        (None, None) => format!("no replacement of {pod} appeared within limits.readyTimeout of {timeout}"),
    };
    let message = match moved.spec.is_requested {
        true => failure,
        false => format!("{failure}, so this run evicts no more pods of {workload}"),
    };
    Some(Refusal::new(SkipReason::BackingOff, message))
}

/// Notes the outcome in the workload's back-off. If the move went wrong, it returns the warning that says so.
pub(super) fn remember(step: &mut Step<'_>, finished: &Move) -> Option<String> {
    if let Some(refusal) = skip_reason(finished, step.limits) {
        return Some(refusal.message.to_string());
    }
    let (record, workload, now) = (finished.record(), finished.spec.old.workload.as_ref()?, step.now);
    let (pod, outcome) = (finished.spec.old.id.key(), record.outcome?);
    let replacement = record.replacement.as_deref().unwrap_or_default();
    let mut back_off = || {
        let length = step.memory.record_miss(workload, outcome, record.intent.clean_up, now);
        let by_whom = if finished.spec.is_requested {
            " by other policies"
        } else {
            ""
        };
        format!("; {workload} is left alone{by_whom} for {}", GoDuration::from(length))
    };
    if let Some(cause) = &record.rollback {
        let consequence = cause.reason.is_failure().then(back_off).unwrap_or_default();
        return Some(format!(
            "the surge of {pod} was rolled back: {}{consequence}",
            cause.message
        ));
    }
    if missed(finished) {
        let fate = match (outcome, &record.to) {
            (Outcome::CameBack, Some(node)) => format!("came back to {node}"),
            _ => "found no node".to_owned(),
        };
        return Some(format!("{replacement}, the replacement of {pod}, {fate}{}", back_off()));
    }
    match outcome {
        Outcome::Moved => step.memory.record_success(workload, now),
        Outcome::Removed if finished.spec.is_surge() => step.memory.record_success(workload, now),
        Outcome::NotReady => step.memory.record_unready(workload, replacement, now),
        _ => {}
    }
    let refusal = workload_refusal(finished, step.limits).filter(|_| record.has_failed);
    refusal.map(|refusal| refusal.message.to_string())
}
