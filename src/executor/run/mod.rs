//! One run, from when it may evict until it ends: it plans, submits the moves, watches the breaker, and keeps the status.
//!
//! Each step obeys the owner's directive, takes the answer to an earlier effect, notes what became of the moves and the
//! goals, and then decides what to ask for next. Planning and storing each have at most one request under way, and
//! neither waits for the other. An edited policy applies from the next step, and an answer that was asked for under the old
//! one is dropped.

mod breaker;
mod ending;
mod journal;
mod launching;
mod moving;
mod planning;
mod query;
mod resuming;
mod status;
mod summary;
mod usage;

use std::sync::Arc;

use chrono::{DateTime, Utc};

use self::{
    breaker::Breaker,
    ending::{Cleanup, Stop},
    planning::Planning,
    status::{Progress, StatusBuilder},
};
pub use self::{
    journal::clear_to_evict,
    query::{MoveCheck, PlanQuery, ReplacementCheck},
};
use super::{
    Directive, Effect, Input, MoveAnswer, Observation, Requester, RunEvent, RunIdentity, SharedState, Step,
    goal::{Goals, RunView},
    mover::{Allowed, Cancellation, Move, MoveEvent, MoveTable, Mover},
    status_writes::StatusWrites,
};
use crate::{
    api::{GoDuration, MoveResult, Policy, Rollback, RollbackReason, SkipReason},
    plan::{self, Refusal},
    report::{Reason, RunState},
};

pub struct Run {
    identity: RunIdentity,
    requester: Arc<Requester>,
    policy: Arc<Policy>,
    /// The digest of the policy under which the oldest surge that is not being undone began.
    surge_digest: String,
    evicting_since: DateTime<Utc>,
    /// Whether the run evicts only the pods of an approved plan.
    is_approved: bool,
    stage: Stage,
    planning: Planning,
    goals: Goals,
    status: StatusBuilder,
    writes: StatusWrites,
}

enum Stage {
    /// It plans, and starts moves.
    Moving,
    /// No move may start for now, for this reason: a pause, a stale cache or a lost Lease. Those in flight are followed.
    Waiting(String),
    /// No more moves start, and those in flight are followed.
    Stopping(Stop),
    /// The moves are over. It waits for its taints and the webhook to go, makes its reports, and stores its final status.
    CleaningUp(Cleanup),
    /// The process is stopping. The run undoes its surges, and stores its progress for the next process.
    Leaving {
        since: DateTime<Utc>,
    },
    Exited,
}

impl Run {
    /// Call it with the answer to each effect, and with [`Input::Tick`] whenever the cluster may have changed, at least
    /// a few times a second. Steps of different runs must not overlap.
    pub fn step(&mut self, shared: &mut SharedState, observation: Observation<'_>, input: Input) -> Vec<Effect> {
        let old_policy = self.take_policy(&observation.directive);
        let (requester, policy) = (self.requester.clone(), self.policy.clone());
        let (mover, mut step) = shared.begin_step(&requester, &policy.limits, &observation);
        if let Some(old_policy) = old_policy {
            self.policy_changed(&mut step, mover, &old_policy);
        }
        self.advance(&mut step, mover, observation.directive, input);
        step.effects
    }

    fn advance(&mut self, step: &mut Step<'_>, mover: &mut Mover, directive: Directive, input: Input) {
        let (mut of_move, mut of_planner) = (None, None);
        match input {
            Input::Tick => {}
            Input::Move(answer) => {
                if let MoveAnswer::PodChange { uid, .. } = &answer {
                    self.goals.pod_changed(uid, step.now);
                }
                of_move = Some(answer);
            }
            Input::Planner(answer) => of_planner = Some(answer),
            Input::Stored(result) => self.stored(step, mover, result.is_ok()),
            Input::Findings(findings) => self.take_findings(findings),
        }
        if matches!(self.stage, Stage::Exited) {
            return;
        }
        mover.observe(step, of_move);
        let pause = self.obey(step, directive);
        self.note_events(step, mover);
        self.observe_goals(step, mover);
        let checked = of_planner.and_then(|answer| self.take_planner_answer(step, mover, answer));
        self.note_refused_needs(step, mover.moves());
        self.follow_launches(step, mover, pause.as_deref());

        self.cancel_surges(step, mover, pause.as_deref());
        self.goals.align_moves(step, mover);
        mover.act(step, self.allowed());
        self.state_needs(step, mover);
        self.note_events(step, mover);

        match self.stage {
            Stage::Moving => self.keep_moving(step, mover, checked),
            Stage::Stopping(_) => self.clean_up_once_stopped(step, mover),
            Stage::CleaningUp(_) => self.clean_up(step, mover),
            Stage::Leaving { since } => self.store_and_leave(step, mover, since),
            Stage::Waiting(_) | Stage::Exited => {}
        }
        let is_at_work = !matches!(self.stage, Stage::CleaningUp(_) | Stage::Exited);
        if is_at_work && self.writes.is_due(mover.awaits_journal(&step.requester.id), step.now) {
            self.store_progress(step, mover, None);
        }
    }

    /// Takes over an edited policy at once, whatever is under way. Returns the old one if it differs.
    fn take_policy(&mut self, directive: &Directive) -> Option<Arc<Policy>> {
        let (Directive::Go(policy), Stage::Moving | Stage::Waiting(_)) = (directive, &self.stage) else {
            return None;
        };
        let old = std::mem::replace(&mut self.policy, policy.clone());
        (!Arc::ptr_eq(&old, policy) && old != *policy).then_some(old)
    }

    fn policy_changed(&mut self, step: &mut Step<'_>, mover: &mut Mover, old: &Policy) {
        step.report(RunEvent::PolicyChanged);
        self.writes.mark_changed();
        if journal::policy_digest(old) != journal::policy_digest(&self.policy) {
            mover.cancel_surges(step, |_| Some(policy_was_edited()));
            if self.goals.launches.is_under_way() {
                self.give_up_launches(step, mover, "the policy was edited");
            }
        }
        self.planning.start_over(self.is_approved);
        if self.is_approved {
            self.skip_moves_of_removed_entries(step, mover);
            mover.retry_postponed(step);
        } else {
            mover.replace_queue(step, Vec::new());
        }
    }

    fn skip_moves_of_removed_entries(&self, step: &Step<'_>, mover: &mut Mover) {
        mover.cancel_queued(step, |queued| {
            let strategy = &queued.spec.strategy;
            let refusal = || Refusal::new(SkipReason::Changed, format!("the policy no longer has {strategy}"));
            (self.policy.strategies.iter().all(|entry| entry.label() != strategy))
                .then(|| Cancellation::Drop(refusal()))
        });
    }

    /// Returns why reseat is paused, if it is.
    fn obey(&mut self, step: &mut Step<'_>, directive: Directive) -> Option<String> {
        let (mut wait, mut pause) = (step.cluster.err().map(str::to_owned), None);
        match directive {
            Directive::Go(_) => {}
            Directive::Wait(cause) => wait = Some(cause),
            Directive::Pause(cause) => (wait, pause) = (Some(cause.clone()), Some(cause)),
            Directive::Stop(state) => self.stop(step, state),
            Directive::Leave { .. } => self.leave(step.now),
        }
        let timeout = step.limits.run_timeout();
        if step.now >= self.evicting_since + timeout {
            let message = format!("stopped at limits.runTimeout of {}", GoDuration::from(timeout));
            self.stop(step, RunState::new(Reason::TimedOut, message));
        }
        match (&self.stage, wait) {
            (Stage::Waiting(known), Some(cause)) if *known == cause => {}
            (Stage::Moving | Stage::Waiting(_), Some(cause)) => self.enter(Stage::Waiting(cause)),
            (Stage::Waiting(_), None) => self.enter(Stage::Moving),
            _ => {}
        }
        pause
    }

    fn enter(&mut self, stage: Stage) {
        self.stage = stage;
        self.writes.mark_changed();
    }

    fn allowed(&self) -> Allowed {
        match self.stage {
            Stage::Moving => Allowed::Everything,
            Stage::Leaving { .. } => Allowed::OnlyUndo,
            _ => Allowed::NoEviction,
        }
    }

    fn cancel_surges(&self, step: &Step<'_>, mover: &mut Mover, pause: Option<&str>) {
        use RollbackReason::*;
        mover.cancel_surges(step, |surge| match (&self.stage, pause) {
            (Stage::Stopping(stop), _) => Some(Rollback::new(RunStopped, &*stop.state.message)),
            (Stage::Leaving { .. }, _) => Some(Rollback::new(OperatorStopped, "the operator was shut down")),
            (_, Some(pause)) => Some(Rollback::new(Paused, pause)),
            _ => {
                let cluster = step.cluster.ok()?;
                let old = surge.spec.old.id.find_in(cluster)?;
                let entry = (self.policy.strategies.iter()).find(|entry| entry.label() == surge.spec.strategy);
                let own = entry.map(|entry| entry.protect.over(&self.policy.protect));
                let protect = own.as_ref().unwrap_or(&self.policy.protect);
                let message = match plan::opt_out(protect, old, step.now) {
                    Some(annotation) => format!("the old pod is now annotated {annotation}"),
                    None => plan::check_tenants_time(cluster, protect, old, step.now)
                        .err()?
                        .message
                        .to_string(),
                };
                Some(Rollback::new(OptedOut, message))
            }
        });
    }

    fn observe_goals(&mut self, step: &mut Step<'_>, mover: &Mover) {
        if let Some(cluster) = mover.current_cluster(step) {
            let run = view(&self.policy, mover.moves());
            self.goals.observe(step, run, cluster, self.planning.has_plan());
        }
    }

    /// Draws the consequences of what has happened to the moves and the goals.
    fn note_events(&mut self, step: &mut Step<'_>, mover: &mut Mover) {
        let mut has_finished = false;
        for (id, event) in mover.take_events(step) {
            let Some(moved) = mover.moves().get(id) else { continue };
            self.planning.note(moved, &event);
            self.writes.mark_changed();
            let blocked_goal = blocked_goal(moved, &event);
            match event {
                MoveEvent::Evicted => self.count_toward_rate(step, mover.moves()),
                MoveEvent::Finished { .. } => {
                    has_finished = true;
                    if moved.record().result == Some(MoveResult::Worked) {
                        (step.memory).end_policy_back_off(&self.identity.policy_key(), &self.identity.id);
                    }
                }
                MoveEvent::ReplacementCrashed => has_finished = true,
                MoveEvent::ServerFailing(message) => self.stop(step, RunState::new(Reason::EvictionsFailed, message)),
                MoveEvent::GivenUp(_) if !self.is_approved && moved.spec.goal.is_some() => {
                    // The next plan looks for another way to the goal, or says why its pods stay.
                    let goal = moved.spec.goal.clone();
                    mover.cancel_queued(step, |queued| {
                        (queued.spec.goal == goal).then_some(Cancellation::Withdraw)
                    });
                }
                _ => {}
            }
            if let Some((goal, refusal)) = blocked_goal.filter(|_| self.is_approved) {
                (self.goals).give_up(
                    step,
                    view(&self.policy, mover.moves()),
                    &goal,
                    refusal.reason,
                    &refusal.message,
                );
            }
        }
        if has_finished {
            self.stop_if_breaker_trips(step, mover.moves());
        }
        if self.goals.take_change() {
            self.planning.note_progress();
            self.writes.mark_changed();
            mover.retry_postponed(step);
        }
    }

    /// Evictions are counted even without a `limits.rate`, since the policy may be given one later.
    fn count_toward_rate(&self, step: &mut Step<'_>, moves: &MoveTable) {
        if step.limits.rate.is_some() || self.identity.policy_name.is_some() {
            let mut times: Vec<_> = moves
                .of(&self.identity.id)
                .filter_map(|moved| moved.record().evicted_at)
                .collect();
            times.sort_unstable();
            (step.memory).count_evictions(&self.identity.policy_key(), &self.identity.id, &times, step.limits.rate);
        }
    }

    fn breaker(&self, step: &Step<'_>, moves: &MoveTable) -> Breaker {
        let records = moves.started(&self.identity.id).into_iter().map(Move::record);
        let results: Vec<_> = records
            .filter_map(|record| record.result.zip(record.finished_at))
            .collect();
        Breaker::new(
            &results,
            step.memory
                .policy_health(&self.identity.policy_key(), &self.identity.id),
        )
    }

    fn stop_if_breaker_trips(&mut self, step: &mut Step<'_>, moves: &MoveTable) {
        let of_ready_pods = moves
            .in_flight_of(&self.identity.id)
            .filter(|moved| moved.record().intent.was_ready);
        if let Some(state) = self.breaker(step, moves).tripped(of_ready_pods.count()) {
            self.back_off_policy(step, &state.message);
            self.stop(step, state);
        }
    }

    fn back_off_policy(&self, step: &mut Step<'_>, cause: &str) {
        if self.identity.policy_name.is_some() {
            (step.memory).back_off_policy(&self.identity.policy_key(), &self.identity.id, cause, step.now);
        }
    }

    fn progress<'a>(&'a self, moves: &'a MoveTable) -> Progress<'a> {
        Progress {
            identity: &self.identity,
            policy: &self.policy,
            moves,
            goals: &self.goals,
            skips: self.planning.skips(),
        }
    }
}

fn view<'a>(policy: &'a Policy, moves: &'a MoveTable) -> RunView<'a> {
    RunView { policy, moves }
}

fn policy_was_edited() -> Rollback {
    Rollback::new(RollbackReason::PolicyChanged, "the policy was edited")
}

/// The goal that cannot be reached with its present moves after this event, and why.
fn blocked_goal(moved: &Move, event: &MoveEvent) -> Option<(plan::Goal, Refusal)> {
    let (goal, pod) = (moved.spec.goal.as_ref()?, moved.spec.old.id.key());
    let refusal = match (event, &moved.record().rollback) {
        (MoveEvent::GivenUp(refusal), _) => {
            Refusal::new(refusal.reason, format!("{pod} cannot move: {}", refusal.message))
        }
        (MoveEvent::Finished { .. }, Some(cause)) if !cause.reason.allows_retry() => Refusal::new(
            SkipReason::BackingOff,
            format!("the surge of {pod} was rolled back: {}", cause.message),
        ),
        _ => return None,
    };
    Some((goal.clone(), refusal))
}
