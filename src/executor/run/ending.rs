//! Stores a run's progress, stops the run, and ends it.

use chrono::{DateTime, TimeDelta, Utc};

use super::{Run, Stage, journal, summary, view};
use crate::{
    api::{Finding, Journal, MoveResult, Outcome, Phase, SkipReason},
    executor::{
        Effect, Exit, RunEvent, Step,
        mover::{Cancellation, Move, MoveTable, Mover, Undo},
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

pub struct Cleanup {
    /// Why the run stopped early, if it did.
    stop: Option<RunState>,
    reports: Reports,
}

#[derive(PartialEq)]
enum Reports {
    Due,
    Requested,
    Done,
}

/// Storing.
impl Run {
    /// With `exit`, the run exits once this is stored.
    pub(super) fn store_progress(&mut self, step: &mut Step<'_>, mover: &mut Mover, exit: Option<Exit>) {
        let records = mover.begin_journal_write(step, self.allowed());
        // Until the journal shows a surge's undo, the old digest is what tells a resumed run of the edit.
        if !mover.moves().of(&self.identity.id).any(Move::is_cancelled) {
            self.surge_digest = journal::policy_digest(&self.policy);
        }
        let state = RunState::new(Reason::Running, self.progress_message(mover.moves()));
        let mut status = self.status.build(&self.progress(mover.moves()), &state, step.now);
        let has_surges = self.policy.uses_surge() || mover.moves().of(&self.identity.id).any(Move::is_surging);
        status.journal = Some(Journal {
            evicting_since: Some(report::time(self.evicting_since)),
            approved: self.is_approved,
            policy_digest: has_surges.then(|| self.surge_digest.clone()),
            steer: self.planning.steer.iter().map(ToString::to_string).collect(),
            moves: records,
            intents: Vec::new(),
        });
        self.status.note_written(&status);
        self.goals.launches.begin_write();
        self.writes.begin(step, status, exit);
    }

    pub(super) fn stored(&mut self, step: &mut Step<'_>, mover: &mut Mover, is_stored: bool) {
        mover.end_journal_write(&self.identity.id, is_stored);
        if is_stored {
            self.goals.launches.note_stored();
        }
        if let Some(exit) = self.writes.end(is_stored, step.now) {
            self.stage = Stage::Exited;
            step.effects.push(Effect::Exit(exit));
        }
    }

    fn progress_message(&self, moves: &MoveTable) -> String {
        let (id, progress) = (&self.identity.id, self.progress(moves));
        let in_flight = moves
            .in_flight_of(id)
            .filter(|moved| moved.is_evicted() || moved.spec.is_surge())
            .count();
        let (evicted, to_come) = (progress.evicted().count(), progress.to_come().count());
        let counts = format!("{evicted} evicted, {in_flight} in flight, {to_come} to come");
        let message = match (&self.stage, self.planning.usage.outage()) {
            (Stage::Stopping(stop), _) => format!(
                "{}; waiting for {} to finish",
                stop.state.message,
                count(in_flight, "move")
            ),
            (Stage::Waiting(cause), _) => format!("{counts}; waiting: {cause}"),
            (_, Some(cause)) => format!("{counts}; waiting: usage cannot be read: {cause}"),
            (_, None) => Vec::from_iter([counts].into_iter().chain(self.goals.launches.describe_wait())).join("; "),
        };
        match moves.in_flight_of(id).find_map(Move::doubt) {
            Some(doubt) => format!("{message}; {doubt}"),
            None => message,
        }
    }
}

/// Stopping.
impl Run {
    /// The first cause to stop is the one that is reported, but a cancellation always shortens the wait.
    pub(super) fn stop(&mut self, step: &mut Step<'_>, state: RunState) {
        let abandon_at = match state.reason.phase() {
            Phase::Cancelled => step.now + CANCEL_TIMEOUT,
            // Time for the old pods to stop, and as much again for the new ones to start.
            _ => step.now + step.limits.ready_timeout() * 2,
        };
        match &mut self.stage {
            Stage::Moving | Stage::Waiting(_) => {
                step.report(RunEvent::Stopping(state.clone()));
                self.enter(Stage::Stopping(Stop { state, abandon_at }));
            }
            Stage::Stopping(stop) => stop.abandon_at = stop.abandon_at.min(abandon_at),
            Stage::CleaningUp(_) | Stage::Leaving { .. } | Stage::Exited => {}
        }
    }

    /// A run that is cleaning up is about to end anyway.
    pub(super) fn leave(&mut self, now: DateTime<Utc>) {
        if matches!(self.stage, Stage::Moving | Stage::Waiting(_) | Stage::Stopping(_)) {
            self.stage = Stage::Leaving { since: now };
        }
    }

    pub(super) fn store_and_leave(&mut self, step: &mut Step<'_>, mover: &mut Mover, since: DateTime<Utc>) {
        let is_being_undone =
            |moved: &Move| moved.spec.is_surge() && !moved.is_evicted() && step.now - since < LEAVE_TIMEOUT;
        let must_wait =
            (mover.moves().in_flight_of(&self.identity.id)).any(|moved| moved.is_asking() || is_being_undone(moved));
        if !must_wait && !self.writes.is_writing() {
            self.store_progress(step, mover, Some(Exit::Left));
        }
    }

    /// A stopping run first finishes, undoes or waits long enough for each of its moves.
    pub(super) fn clean_up_once_stopped(&mut self, step: &mut Step<'_>, mover: &mut Mover) {
        let Stage::Stopping(Stop { abandon_at, .. }) = self.stage else {
            return;
        };
        let deadline = |moved: &Move| match moved.phase().undo() {
            Undo::ConfirmRelease | Undo::ConfirmEviction => abandon_at + CONFIRMATION_TIMEOUT,
            Undo::GiveBack => abandon_at.max(moved.since() + CANCEL_TIMEOUT),
            Undo::FollowToEnd | Undo::Nothing => abandon_at,
        };
        if (mover.moves().in_flight_of(&self.identity.id)).all(|moved| step.now >= deadline(moved)) {
            self.begin_cleanup(step, mover);
        }
    }
}

/// Ending.
impl Run {
    pub(super) fn begin_cleanup(&mut self, step: &mut Step<'_>, mover: &mut Mover) {
        mover.abandon(step);
        self.note_events(step, mover);
        let stop = match (&self.stage, step.cluster) {
            (Stage::Stopping(Stop { state, .. }), Err(cause)) if state.reason == Reason::TimedOut => Some(
                RunState::new(Reason::ClusterUnreadable, format!("{}: {cause}", state.message)),
            ),
            (Stage::Stopping(stop), _) => Some(stop.state.clone()),
            _ => None,
        };
        self.give_up_the_rest(step, mover, stop.as_ref());
        let reports = if self.policy.reports.is_empty() {
            Reports::Done
        } else {
            Reports::Due
        };
        self.stage = Stage::CleaningUp(Cleanup { stop, reports });
        mover.act(step, self.allowed());
        self.state_needs(step, mover);
        self.clean_up(step, mover);
    }

    fn give_up_the_rest(&mut self, step: &mut Step<'_>, mover: &mut Mover, stop: Option<&RunState>) {
        if let Some(stop) = stop {
            let refusal = Refusal::new(SkipReason::RunStopped, &*stop.message);
            mover.cancel_queued(step, |_| Some(Cancellation::Skip(refusal.clone())));
        }
        self.observe_goals(step, mover);
        let cause = stop.map(|stop| &*stop.message);
        self.give_up_launches(step, mover, cause.unwrap_or("the run has ended"));
        if let Ok(cluster) = step.cluster {
            self.goals.launches.note_unused(step, cluster, stop.is_some());
        }
        self.goals.give_up_all(step, view(&self.policy, mover.moves()), cause);
    }

    /// Waits until the run's taints and webhook have gone, then makes the reports and stores the final status.
    pub(super) fn clean_up(&mut self, step: &mut Step<'_>, mover: &mut Mover) {
        let Stage::CleaningUp(cleanup) = &mut self.stage else {
            return;
        };
        if !step.desired.is_answered(&self.identity.id) || self.planning.is_busy() {
            return;
        }
        // A run that stops right after a restart or an edit has no plan, and only a plan can say which pods stay.
        if !self.planning.has_plan() && step.cluster.is_ok() {
            return self.planning.request_plan(step, &self.policy);
        }
        if cleanup.reports == Reports::Due {
            cleanup.reports = Reports::Requested;
            step.effects.push(Effect::MakeReports(self.policy.clone()));
        }
        if cleanup.reports == Reports::Done && self.writes.may_write(step.now) {
            let stop = cleanup.stop.clone();
            self.end(step, mover, stop);
        }
    }

    pub(super) fn take_findings(&mut self, findings: Vec<Finding>) {
        if let Stage::CleaningUp(cleanup) = &mut self.stage {
            cleanup.reports = Reports::Done;
            self.status.set_findings(findings);
        }
    }

    fn end(&mut self, step: &mut Step<'_>, mover: &mut Mover, stop: Option<RunState>) {
        // A plan that came during the clean-up may have added moves and goals.
        self.give_up_the_rest(step, mover, stop.as_ref());
        let moves = mover.moves();
        // A timeout or a closed window does not make a success of a run whose replacements failed.
        let breaker = self.breaker(step, moves);
        let tripped = breaker.tripped(0).or_else(|| breaker.tripped_at_end());
        let tripped = tripped.filter(|_| stop.as_ref().is_none_or(|stop| stop.reason.phase() == Phase::Succeeded));
        if let Some(tripped) = &tripped {
            self.back_off_policy(step, &tripped.message);
        }
        if !breaker.has_any_move_worked() {
            self.warn_next_run_if_a_pod_stayed_down(step, moves);
        }
        let progress = self.progress(moves);
        let summary = summary::describe(&progress);
        let state = match tripped.or(stop).or_else(|| summary::no_eviction_succeeded(&progress)) {
            Some(state) => RunState::new(state.reason, format!("{}; {summary}", state.message)),
            None => RunState::new(Reason::Succeeded, summary),
        };
        let status = self.status.build_final(&progress, step.cluster.ok(), &state, step.now);
        self.status.note_written(&status);
        self.writes.begin(step, status, Some(Exit::Finished));
    }

    /// A run of a single move cannot trip the breaker, but such runs must not take down one workload after another.
    fn warn_next_run_if_a_pod_stayed_down(&self, step: &mut Step<'_>, moves: &MoveTable) {
        let stayed_down = |moved: &&Move| {
            let (result, outcome) = (moved.record().result, moved.record().outcome);
            result == Some(MoveResult::Failed) || (result.is_some() && outcome == Some(Outcome::Stranded))
        };
        let failed = moves.started(&self.identity.id).into_iter().find(stayed_down);
        if let Some(failed) = failed.filter(|_| self.identity.policy_name.is_some()) {
            let cause = format!("no Ready pod replaced {}", failed.spec.old.id.key());
            (step.memory).start_next_run_with_one_move(
                &self.identity.policy_key(),
                &self.identity.id,
                &cause,
                step.now,
            );
        }
    }
}
