//! Stops a run, and ends it.

use chrono::{DateTime, TimeDelta, Utc};
use hashbrown::HashSet;

use super::{Activity, Run, Stage, Step, status::WritePurpose};
use crate::{
    api::{Outcome, Phase, SkipReason},
    executor::{
        Effect, Exit, RunEvent,
        moves::{ActiveMove, Undo},
    },
    plan::Refusal,
    report::{self, Reason, RunState, count},
};

/// How long a cancelled run still follows its moves.
const CANCEL_TIMEOUT: TimeDelta = TimeDelta::seconds(10);
/// How much longer a stopping run waits to learn whether a pod was evicted. It covers a request that hangs until its
/// time limit, the wait for a late arrival, and a lookup.
const CONFIRMATION_TIMEOUT: TimeDelta = TimeDelta::minutes(1);
/// How long a process that is stopping waits for its surges to be undone. It may have no successor.
const LEAVE_TIMEOUT: TimeDelta = TimeDelta::seconds(3);

pub struct Stop {
    pub state: RunState,
    /// Moves that have not finished by then are left as they are.
    abandon_at: DateTime<Utc>,
}

/// What a run does after its moves, in this order.
#[derive(Clone, Copy)]
pub enum Cleanup {
    LiftTaints,
    RemoveWebhook,
    /// A run that stops right after a restart or an edit has no plan, and only a plan can say which pods stay.
    Plan,
    MakeReports,
    StoreStatus,
}

impl Run {
    /// The first cause to stop is the one that is reported, but a cancellation always shortens the wait.
    pub(super) fn stop(&mut self, step: &mut Step<'_>, state: RunState) {
        let abandon_at = match state.reason.phase() {
            Phase::Cancelled => step.now + CANCEL_TIMEOUT,
            // Time for the old pods to stop, and as much again for the new ones to start.
            _ => step.now + self.settings.policy.limits.ready_timeout() * 2,
        };
        match &mut self.stage {
            Stage::Moving | Stage::Held(_) => {
                step.report(RunEvent::Stopping(state.clone()));
                self.enter(Stage::Stopping(Stop { state, abandon_at }));
            }
            Stage::Stopping(stop) => stop.abandon_at = stop.abandon_at.min(abandon_at),
            Stage::CleaningUp { .. } | Stage::Leaving { .. } | Stage::Exited => {}
        }
    }

    /// A run that is cleaning up is about to end anyway.
    pub(super) fn leave(&mut self, now: DateTime<Utc>) {
        if matches!(self.stage, Stage::Moving | Stage::Held(_) | Stage::Stopping(_)) {
            self.stage = Stage::Leaving { since: now };
        }
    }

    pub(super) fn store_and_leave(&mut self, step: &mut Step<'_>, since: DateTime<Utc>) {
        let is_being_undone =
            |active: &ActiveMove| active.is_surge() && !active.is_evicted() && step.now - since < LEAVE_TIMEOUT;
        if !self
            .own_moves(step)
            .any(|active| active.is_asking() || is_being_undone(active))
        {
            self.store_unfinished(step, &HashSet::new(), WritePurpose::Last(Exit::Left));
        }
    }

    /// Whether a stopping run has finished, undone or waited long enough for each of its moves.
    pub(super) fn has_stopped(&self, step: &Step<'_>) -> bool {
        let Stage::Stopping(stop) = &self.stage else {
            return false;
        };
        self.own_moves(step).all(|active| match active.phase.undo() {
            Undo::ConfirmRelease | Undo::ConfirmEviction => step.now >= stop.abandon_at + CONFIRMATION_TIMEOUT,
            Undo::GiveBack => step.now >= stop.abandon_at.max(active.since + CANCEL_TIMEOUT),
            Undo::FollowToEnd => step.now >= stop.abandon_at,
            Undo::Nothing => true,
        })
    }

    pub(super) fn begin_cleanup(&mut self, step: &mut Step<'_>) {
        for mut active in self.own_moves(step).cloned().collect::<Vec<_>>() {
            match active.phase.undo() {
                // A pod that may have been evicted is reported as evicted, so that no eviction goes unrecorded.
                Undo::ConfirmEviction => self.note_eviction(step, &active),
                Undo::ConfirmRelease => self.take_back(step, &active.old.id.uid),
                Undo::GiveBack => {
                    active.abandon_undo(step.cluster.ok(), step.now);
                    self.note_outcome(step, &active);
                }
                Undo::FollowToEnd | Undo::Nothing => {}
            }
        }
        step.shared.ledger.abandon_moves(&self.identity.id, step.now);

        let stop = match (&self.stage, step.cluster) {
            (Stage::Stopping(Stop { state, .. }), Err(cause)) if state.reason == Reason::TimedOut => Some(
                RunState::new(Reason::ClusterUnreadable, format!("{}: {cause}", state.message)),
            ),
            (Stage::Stopping(stop), _) => Some(stop.state.clone()),
            _ => None,
        };
        if let Some(stop) = &stop {
            self.skip_queued_moves(stop);
        }
        self.abandon_open_goals(step, stop.as_ref().map(|stop| &*stop.message));
        self.stage = Stage::CleaningUp {
            stop,
            next: Cleanup::LiftTaints,
        };
        self.clean_up(step);
    }

    /// Goes through the clean-up until a part of it has to wait for an answer.
    pub(super) fn clean_up(&mut self, step: &mut Step<'_>) {
        while let (Activity::Idle, Stage::CleaningUp { stop, next }) = (&self.activity, &self.stage) {
            let (stop, current) = (stop.clone(), *next);
            let next = match current {
                Cleanup::LiftTaints => {
                    self.lift_taints(step);
                    Cleanup::RemoveWebhook
                }
                Cleanup::RemoveWebhook => {
                    self.remove_webhook(step);
                    Cleanup::Plan
                }
                Cleanup::Plan if self.queue.is_unplanned() && step.cluster.is_ok() => return self.request_plan(step),
                Cleanup::Plan => Cleanup::MakeReports,
                Cleanup::MakeReports => {
                    let policy = self.settings.policy.clone();
                    if !policy.reports.is_empty() {
                        self.start_activity(step, Activity::MakingReports, Effect::MakeReports(policy));
                    }
                    Cleanup::StoreStatus
                }
                Cleanup::StoreStatus => return self.end(step, stop),
            };
            self.stage = Stage::CleaningUp { stop, next };
        }
    }

    fn end(&mut self, step: &mut Step<'_>, stop: Option<RunState>) {
        if step.now < self.status.next_write {
            return;
        }
        if let Some(stop) = &stop {
            // The plan that the clean-up asked for may have queued more.
            self.skip_queued_moves(stop);
            self.abandon_open_goals(step, Some(&stop.message));
        }
        let evictions_of = |name: &str| {
            self.started
                .evicted()
                .filter(|started| started.record.strategy == name)
                .count()
        };
        self.status.count_by_strategy(evictions_of);
        if let Ok(cluster) = step.cluster {
            self.status.measure_nodes(cluster, &self.identity);
            self.measure_drain(cluster);
            self.count_results(cluster);
        }
        // A timeout or a closed window does not make a success of a run whose replacements failed.
        let tripped = self
            .breaker(step)
            .tripped(0)
            .or_else(|| self.breaker(step).tripped_at_end());
        let tripped = tripped.filter(|_| stop.as_ref().is_none_or(|stop| stop.reason.phase() == Phase::Succeeded));
        if let Some(tripped) = &tripped {
            self.back_off_policy(step, &tripped.message);
        }
        self.warn_next_run_if_pods_stayed_down(step);
        let state = match tripped.or(stop).or_else(|| self.no_eviction_succeeded()) {
            Some(state) => RunState::new(state.reason, format!("{}; {}", state.message, self.summary())),
            None => RunState::new(Reason::Succeeded, self.summary()),
        };
        self.store_final(step, &state);
    }

    fn skip_queued_moves(&mut self, stop: &RunState) {
        for queued in std::mem::take(&mut self.queue.moves) {
            // A move that has begun has a row, which says why its pod stays.
            if self.started.get(queued.uid()).is_none() {
                self.skip_move(&queued.planned, Refusal::new(SkipReason::RunStopped, &*stop.message));
            }
        }
    }

    /// A run that could evict none of the pods that it set out to has not done its job.
    fn no_eviction_succeeded(&self) -> Option<RunState> {
        use SkipReason::{ApiError, Forbidden, Throttled};
        let mut refusals = self.given_up.pods.values().map(|pod| &pod.refusal);
        let cause = refusals.find(|refusal| matches!(refusal.reason, Forbidden | Throttled | ApiError))?;
        let message = format!("no eviction succeeded: {}", cause.message);
        self.started
            .evicted()
            .next()
            .is_none()
            .then(|| RunState::new(Reason::EvictionsFailed, message))
    }

    /// For example `evicted 3 pods: 2 moved, 1 not Ready in time; rolled back 1 surge`.
    fn summary(&self) -> String {
        let rollbacks = match self.started.iter().filter(|started| started.is_rolled_back()).count() {
            0 => String::new(),
            surges => format!("; rolled back {}", count(surges, "surge")),
        };
        self.summary_of_evictions()
            + &rollbacks
            + &report::summarize_goals(self.goals.pursued(), self.saving().as_ref())
    }

    fn summary_of_evictions(&self) -> String {
        let outcomes: Vec<Option<Outcome>> = self.started.evicted().map(|started| started.record.outcome).collect();
        if outcomes.is_empty() {
            return "evicted no pod".to_owned();
        }
        let fates = [
            (Some(Outcome::Moved), "moved"),
            (Some(Outcome::Removed), "removed"),
            (Some(Outcome::CameBack), "came back"),
            (Some(Outcome::Stranded), "found no node"),
            (Some(Outcome::NotReady), "not Ready in time"),
            (Some(Outcome::NotReplaced), "not replaced"),
            (None, "still in flight"),
        ];
        let parts = fates.iter().filter_map(|(outcome, fate)| {
            let pods = outcomes.iter().filter(|own| *own == outcome).count();
            (pods > 0).then(|| format!("{pods} {fate}"))
        });
        format!(
            "evicted {}: {}",
            count(outcomes.len(), "pod"),
            parts.collect::<Vec<_>>().join(", ")
        )
    }
}
