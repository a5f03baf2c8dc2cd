//! Sends the changes to pods that the run's moves need now: lifting gates, extending claims, undoing surges, and
//! nominating the Pending pods that room is made for.
//!
//! Each follows from a move's phase and the cache, so one that failed, or that a crash lost, is simply needed again.

use chrono::{DateTime, TimeDelta, Utc};
use hashbrown::HashMap;

use super::{Run, Stage, Step};
use crate::executor::{
    Effect, PatchFailure, PodAction, PodChange, RunEvent, UndoStep,
    moves::{ActiveMove, MovePhase},
};

/// How long other processes leave a released pod to its run, and so how soon they give it back after a crash.
pub const CLAIM_LENGTH: TimeDelta = TimeDelta::seconds(30);
const EXTEND_CLAIM_AFTER: TimeDelta = TimeDelta::seconds(10);
/// How long the cache gets to show a change before that is sent again.
const REPEAT_AFTER: TimeDelta = TimeDelta::seconds(1);

/// How long an undo waits for the journal to show its cause. It matters more than its record.
const JOURNAL_TIMEOUT: TimeDelta = TimeDelta::seconds(3);

/// The last change to each pod, by its UID.
#[derive(Default)]
pub struct SentChanges(HashMap<String, SentChange>);

struct SentChange {
    action: PodAction,
    /// The UID of the move's old pod. Empty for a Pending pod's nomination.
    of_move: String,
    answered_at: Option<DateTime<Utc>>,
}

impl SentChanges {
    pub fn is_unanswered(&self, uid: &str) -> bool {
        self.0.get(uid).is_some_and(|sent| sent.answered_at.is_none())
    }

    fn is_due(&self, change: &PodChange, now: DateTime<Utc>) -> bool {
        self.0.get(&change.pod.uid).is_none_or(|sent| {
            let pause = match change.action {
                PodAction::ExtendClaim { .. } => EXTEND_CLAIM_AFTER,
                _ if change.action == sent.action => REPEAT_AFTER,
                _ => TimeDelta::zero(),
            };
            sent.answered_at.is_some_and(|at| now - at >= pause)
        })
    }
}

impl Run {
    pub(super) fn change_pods(&mut self, step: &mut Step<'_>) {
        let needed = |active: &ActiveMove| {
            let changes = [active.gate_to_lift(), self.change_for_surge(step, active)];
            let of_move = active.old.id.uid.clone();
            changes
                .into_iter()
                .flatten()
                .map(move |change| (of_move.clone(), change))
        };
        let nominations = self
            .missing_nominations(step)
            .into_iter()
            .map(|change| (String::new(), change));
        for (of_move, change) in self
            .own_moves(step)
            .flat_map(needed)
            .chain(nominations)
            .collect::<Vec<_>>()
        {
            if self.sent_changes.is_due(&change, step.now) {
                self.send_change(step, of_move, change);
            }
        }
    }

    fn change_for_surge(&self, step: &Step<'_>, active: &ActiveMove) -> Option<PodChange> {
        let awaits_journal = self.status.lags_behind(active)
            && step.now - active.since < JOURNAL_TIMEOUT
            && !matches!(self.stage, Stage::Leaving { .. });
        match (&active.phase, step.cluster) {
            (MovePhase::Undoing(_), _) if awaits_journal => None,
            (MovePhase::Undoing(_), Ok(cluster)) => match active.undo_step(cluster) {
                UndoStep::Change(change) => Some(change),
                UndoStep::Wait(_) | UndoStep::Done => None,
            },
            (MovePhase::Surging(_), _) => Some(PodChange {
                pod: active.old.id.clone(),
                action: PodAction::ExtendClaim {
                    run: self.identity.id.clone(),
                    claimed_until: step.now + CLAIM_LENGTH,
                },
            }),
            _ => None,
        }
    }

    pub(super) fn send_change(&mut self, step: &mut Step<'_>, of_move: String, change: PodChange) {
        let sent = SentChange {
            action: change.action.clone(),
            of_move,
            answered_at: None,
        };
        self.sent_changes.0.insert(change.pod.uid.clone(), sent);
        step.effects.push(Effect::ChangePod(Box::new(change)));
    }

    pub(super) fn pod_changed(&mut self, step: &mut Step<'_>, uid: &str, result: Result<(), PatchFailure>) {
        let Some(sent) = self.sent_changes.0.get_mut(uid) else {
            return;
        };
        sent.answered_at = Some(step.now);
        match sent.action {
            PodAction::Release(_) => self.release_answered(step, uid, result),
            PodAction::LiftGate { .. } if result.is_ok() => {
                if let Some(since) = step.shared.ledger.gate_lifted(&sent.of_move) {
                    step.report(RunEvent::GateLifted((step.now - since).to_std().unwrap_or_default()));
                }
            }
            _ => {}
        }
    }
}
