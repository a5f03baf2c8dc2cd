//! Evicts the old pod, finds out whether that happened, and follows the replacement to the move's outcome. An eviction
//! cannot be undone.
//!
//! A request that got no answer is taken to be able to arrive for 15 more seconds, so the lookup waits that long.

use chrono::{DateTime, TimeDelta, Utc};

use super::{ClusterView, evacuate, surge};
use crate::{
    api::{Intent, IntentOwner, Outcome, SkipReason},
    cluster::{Owner, Pod, PodPhase},
    executor::{
        Effect, EvictionAnswer, Precondition, RunEvent, Step,
        mover::{
            Move, MoveEvent, MovePhase,
            replacement::is_newer_than_intent,
            stability::{self, Failure, Verdict},
        },
    },
    plan::Refusal,
};

/// The reason of the DisruptionTarget condition that the Eviction API puts on a pod.
pub const EVICTION_CONDITION_REASON: &str = "EvictionByEvictionAPI";
/// How long a request that got no answer is assumed able to reach the API server still.
pub const LATE_REQUEST_TIMEOUT: TimeDelta = TimeDelta::seconds(15);
/// How often one pod's eviction is sent. The pauses in between are 1, 2 and 4 seconds.
const MAX_ATTEMPTS: u32 = 4;
const LOOKUP_RETRY: TimeDelta = TimeDelta::seconds(2);

pub fn begin(moved: &mut Move, step: &mut Step<'_>) {
    let precondition = moved.spec.is_nominated.then_some(Precondition::Patchable);
    request(moved, step, precondition);
}

pub fn request(moved: &mut Move, step: &mut Step<'_>, precondition: Option<Precondition>) {
    moved.enter(MovePhase::Requested, step.now);
    step.effects.push(Effect::Evict {
        pod: moved.spec.old.id.clone(),
        precondition,
        grace_seconds: moved.spec.grace_seconds.or(step.limits.grace_period_seconds),
    });
}

/// Returns the refusal, unless the eviction was accepted. `has_used_budget` says whether the requester's other moves
/// may have used up a PodDisruptionBudget.
pub fn answered(
    moved: &mut Move,
    step: &mut Step<'_>,
    answer: EvictionAnswer,
    has_used_budget: bool,
) -> Option<Refusal> {
    use EvictionAnswer::*;
    let (now, pod) = (step.now, moved.spec.old.id.key());
    let refusal = match &answer {
        Evicted => {
            accept(moved, now);
            return None;
        }
        Evacuating => {
            evacuate::begin(moved, now);
            return None;
        }
        Refused(refusal) | Deferred(refusal) | Failed(refusal) | Lost(refusal) => refusal.clone(),
    };
    let attempts = &mut moved.attempts;
    attempts.not_before = now + TimeDelta::seconds(1 << attempts.failed_evictions.min(MAX_ATTEMPTS));
    // A budget refuses before the cache shows that it is used up. Pacing takes over from there.
    attempts.failed_evictions += u32::from(!(has_used_budget && refusal.reason == SkipReason::DisruptionBudget));
    if matches!(answer, Refused(_)) || attempts.failed_evictions >= MAX_ATTEMPTS {
        attempts.final_refusal = Some(refusal.clone());
    }
    match answer {
        Failed(_) => doubt(moved, now, now),
        Lost(_) => {
            doubt(moved, now + LATE_REQUEST_TIMEOUT, now);
            moved.note_doubt(format!("cannot tell whether {pod} was evicted: {}", refusal.message));
        }
        _ => not_evicted(moved, now),
    }
    step.report(RunEvent::Refused {
        pod,
        refusal: refusal.clone(),
    });
    Some(refusal)
}

pub fn accept(moved: &mut Move, now: DateTime<Utc>) {
    match moved.record().intent.evacuates {
        true => evacuate::begin(moved, now),
        false => moved.enter(MovePhase::Accepted, now),
    }
}

/// For when it is not known whether the pod was evicted.
pub fn doubt(moved: &mut Move, look_up_at: DateTime<Utc>, now: DateTime<Utc>) {
    moved.enter(MovePhase::Unconfirmed { look_up_at }, now);
}

pub fn look_up_if_due(moved: &mut Move, step: &mut Step<'_>) {
    if matches!(moved.phase(), MovePhase::Unconfirmed { look_up_at } if step.now >= *look_up_at) {
        moved.enter(MovePhase::LookingUp, step.now);
        step.effects.push(Effect::LookUp(moved.spec.old.id.clone()));
    }
}

pub fn looked_up(moved: &mut Move, evicted: Result<bool, String>, now: DateTime<Utc>) {
    match evicted {
        Ok(true) => accept(moved, now),
        Ok(false) => not_evicted(moved, now),
        Err(error) => {
            doubt(moved, now + LOOKUP_RETRY, now);
            moved.note_doubt(format!(
                "cannot tell whether {} was evicted: {error}",
                moved.spec.old.id.key()
            ));
        }
    }
}

fn not_evicted(moved: &mut Move, now: DateTime<Utc>) {
    if moved.spec.is_surge() {
        surge::resume_after_refusal(moved, now);
    } else if let Some(refusal) = moved.attempts.final_refusal.clone() {
        moved.give_up(refusal, now);
    } else {
        moved.enter(MovePhase::QUEUED, now);
        moved.events.push(MoveEvent::Requeued);
    }
}

/// Whether the cache has yet to show the eviction of a move that is `Unconfirmed` or `Accepted`.
pub fn is_unseen(moved: &Move, view: &ClusterView<'_>) -> bool {
    let old = moved.spec.old.id.find_in(view.cluster);
    match moved.phase() {
        MovePhase::Requested | MovePhase::LookingUp => true,
        MovePhase::Unconfirmed { .. } => old.is_some_and(|pod| !is_being_evicted(pod)),
        MovePhase::Accepted => old.is_some_and(|pod| !pod.is_terminating()),
        _ => false,
    }
}

pub fn observe(moved: &mut Move, view: &ClusterView<'_>) {
    if is_unseen(moved, view) {
        return;
    }
    if !moved.is_shown_by_cache() {
        // The wait for a surge's replacement, or for an evacuation, is over.
        moved.tracking.waiting_since = None;
    }
    // A pod on a dead node, or with a finalizer, may outlast its grace period for ever.
    let old = moved.spec.old.id.find_in(view.cluster);
    if old.is_none_or(|pod| pod.deleted.map_or(pod.is_finished(), |deadline| view.now >= deadline)) {
        moved.tracking.waiting_since.get_or_insert(view.now);
    }
    let intent = &moved.record().intent;
    let needs_no_replacement = intent.clean_up && !intent.was_ready && !intent.must_leave;
    let phase = match intent.owner.clone().filter(|_| !needs_no_replacement) {
        Some(owner) => follow_replacement(moved, &owner, view),
        None if intent.clean_up => MovePhase::Finished(Outcome::Removed),
        None => MovePhase::Finished(Outcome::NotReplaced),
    };
    moved.enter(phase, view.now);
}

fn follow_replacement(moved: &mut Move, recorded: &IntentOwner, view: &ClusterView<'_>) -> MovePhase {
    let (owner, (siblings, of_other_revisions)) = (moved.owner(view.cluster), moved.workload_pods(view.cluster));
    let was_scaled = owner.map(|owner| owner.replicas as u32) != recorded.replicas;
    let is_rolling_out = (of_other_revisions.iter()).any(|pod| is_newer_than_intent(&moved.record().intent, pod));
    moved.tracking.workload_changed |= was_scaled || is_rolling_out;

    moved.find_replacement(view, &siblings);
    let has_to_start = moved.record().intent.was_ready;
    if has_to_start && let Err(failure) = stability::check_failed_pods(moved, &siblings) {
        return fail(moved, failure);
    }
    if let Some(replacement) = moved.replacement().cloned() {
        return phase_with(moved, &replacement, owner, view.now);
    }
    // For an owner that is not watched, such as a Job, only the timeout can tell that no replacement will come.
    let active = siblings.iter().filter(|pod| !pod.is_finished()).count();
    let is_not_needed = recorded.replicas.is_some() && owner.is_none_or(|owner| active >= owner.replicas);
    if is_not_needed {
        // No replacement is owed, so the move has not timed out, however long it took.
        moved.tracking.waiting_since = None;
    } else if !moved.is_overdue(view.now) {
        return MovePhase::AwaitingReplacement;
    }
    let intent = &moved.record().intent;
    let owes_ready_pod = !is_not_needed && intent.was_ready && recorded.replicas.is_some();
    MovePhase::Finished(match intent.clean_up && !owes_ready_pod {
        true => Outcome::Removed,
        false => Outcome::NotReplaced,
    })
}

fn fail(moved: &mut Move, failure: Failure) -> MovePhase {
    moved.tracking.failure = Some(failure);
    MovePhase::Finished(Outcome::NotReady)
}

fn phase_with(moved: &mut Move, replacement: &Pod, owner: Option<&Owner>, now: DateTime<Utc>) -> MovePhase {
    use MovePhase::{Finished, Scheduling, Starting};
    if replacement.node.is_none() {
        return match moved.is_overdue(now) {
            true => Finished(Outcome::Stranded),
            false => Scheduling,
        };
    }
    // A surge has waited for `minReadySeconds` before its eviction. And the owner may have raised it since the plan.
    let min_ready = (owner.filter(|_| !moved.spec.is_surge())).map_or(TimeDelta::zero(), |owner| {
        owner.min_ready.min(moved.tracking.timing.longest_wait)
    });
    let has_completed = replacement.health.phase == PodPhase::Succeeded && owner.is_none();
    let Intent {
        was_ready,
        must_leave,
        clean_up,
        ..
    } = moved.record().intent;
    if was_ready && !has_completed {
        match stability::judge(moved, replacement, min_ready, now) {
            Verdict::Stable => {}
            Verdict::Undecided => return Starting,
            Verdict::Failed(failure) => return fail(moved, failure),
        }
    }
    if moved.came_back(replacement) {
        Finished(Outcome::CameBack)
    } else if clean_up && !must_leave {
        Finished(Outcome::Removed)
    } else {
        Finished(Outcome::Moved)
    }
}

/// Whether the Eviction API, and not a plain deletion, made the pod terminate.
pub fn is_being_evicted(pod: &Pod) -> bool {
    let mut reasons = pod.conditions().filter_map(|(condition, _)| condition.reason.as_ref());
    pod.is_terminating() && reasons.any(|reason| reason == EVICTION_CONDITION_REASON)
}
