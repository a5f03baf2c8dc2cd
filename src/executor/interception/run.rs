//! The run of one drain. It makes no plan and has no breaker: it moves the pods that it is asked for, and ends when no
//! more are.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

use super::{EvictionRequests, RequestGroup, moves, run_requests::RunRequests, status, tracked::TrackedRequest};
use crate::{
    api::{AdmitReason, Limits, Policy, Rollback, RollbackReason, RunStatus},
    cluster::{Cluster, Pod},
    executor::{
        Directive, Effect, Exit, Input, Observation, Requester, RunEvent, RunIdentity, SharedState, Step,
        mover::{Allowed, Cancellation, Move, MoveSpec, Mover, Restrictions},
        status_writes::StatusWrites,
    },
    plan::Interceptor,
    report::{Reason, RunState},
};

/// How long a run with nothing to do waits for more. Some tools drain a node in several rounds.
const QUIET_PERIOD: TimeDelta = TimeDelta::seconds(10);
/// How long a run that was stopped, or a process that is exiting, waits for its surges to be undone.
const STOP_TIMEOUT: TimeDelta = TimeDelta::seconds(10);
const LEAVE_TIMEOUT: TimeDelta = TimeDelta::seconds(3);

pub struct InterceptionRun {
    identity: RunIdentity,
    requester: Arc<Requester>,
    requests: RunRequests,
    /// The policy as it last was when it intercepted. None if it has not done so since the run was resumed.
    interceptor: Option<Arc<Interceptor>>,
    limits: Arc<Limits>,
    stage: Stage,
    /// The status as it was last written.
    status: RunStatus,
    writes: StatusWrites,
    busy_at: DateTime<Utc>,
}

enum Stage {
    Working,
    Stopping {
        state: RunState,
        since: DateTime<Utc>,
    },
    Leaving {
        since: DateTime<Utc>,
        has_successor: bool,
    },
    /// The final status is being stored, and the run takes no more requests.
    Ending(RunState),
    Exited,
}

impl InterceptionRun {
    /// `status` is empty for a new run. The mover has the run's moves when this returns.
    pub fn resume(
        identity: RunIdentity,
        group: RequestGroup,
        policy: &Arc<Policy>,
        mut status: RunStatus,
        shared: &mut SharedState,
        cluster: &Cluster,
        now: DateTime<Utc>,
    ) -> (Self, Vec<Effect>) {
        let (journal, rows) = (
            status.journal.take().unwrap_or_default(),
            std::mem::take(&mut status.evictions),
        );
        let stored = status.interception.take().unwrap_or_default().requests;
        // Whoever can write a run's status must not reach further by it than the run itself may.
        let stored = (stored.iter().map(TrackedRequest::stored))
            .filter(|tracked| identity.may_evict_in(&tracked.request.pod.namespace));
        let mut run = Self {
            requester: Arc::new(identity.requester()),
            requests: RunRequests::new(group, stored.collect()),
            identity,
            interceptor: None,
            limits: Arc::default(),
            stage: Stage::Working,
            status,
            writes: StatusWrites::default(),
            busy_at: now,
        };
        run.take_policy(policy);
        let observation = Observation {
            cluster: Ok(cluster),
            directive: Directive::Go(policy.clone()),
            awaiting_resumption: true,
            now,
        };
        let (mover, mut step) = shared.begin_step(&run.requester, &run.limits, &observation);
        for record in journal.moves {
            if let Some(tracked) = run.requests.find(&record.uid) {
                let row = rows.iter().rfind(|row| row.uid == record.uid);
                let spec = moves::as_requested(MoveSpec::stored(&record, row, cluster), &tracked.request);
                mover.restore(&mut step, cluster, spec, record);
            }
        }
        let effects = step.effects;
        (run, effects)
    }

    /// Tells the table what the run has decided, and takes its new requests. Call it before and after each step. It is
    /// apart from the step so that the webhook, which needs the table, never waits for one.
    pub fn exchange(&mut self, table: &mut EvictionRequests, now: DateTime<Utc>) {
        let takes_more = matches!(self.stage, Stage::Working | Stage::Stopping { .. });
        if self.requests.exchange(&self.identity.id, table, takes_more, now) {
            self.busy_at = now;
            self.writes.mark_changed();
        }
    }

    /// Call it as often as `Run::step`.
    pub fn step(&mut self, shared: &mut SharedState, observation: Observation<'_>, input: Input) -> Vec<Effect> {
        if let Directive::Go(policy) = &observation.directive {
            self.take_policy(policy);
        }
        let (requester, limits) = (self.requester.clone(), self.limits.clone());
        let (mover, mut step) = shared.begin_step(&requester, &limits, &observation);
        let mut answer = None;
        match input {
            Input::Move(of_move) => answer = Some(of_move),
            Input::Stored(result) => {
                mover.end_journal_write(&requester.id, result.is_ok());
                if let Some(exit) = self.writes.end(result.is_ok(), step.now) {
                    self.stage = Stage::Exited;
                    step.effects.push(Effect::Exit(exit));
                }
            }
            Input::Tick | Input::Planner(_) | Input::Findings(_) => {}
        }
        if !matches!(self.stage, Stage::Exited) {
            mover.observe(&mut step, answer);
            self.advance(&mut step, mover, observation.directive);
        }
        step.effects
    }

    fn take_policy(&mut self, policy: &Arc<Policy>) {
        if self
            .interceptor
            .as_ref()
            .is_some_and(|known| Arc::ptr_eq(&known.policy, policy))
        {
            return;
        }
        let (Some(interceptor), Some((_, arguments))) = (
            Interceptor::new(self.requests.group.policy.clone(), policy),
            policy.interception(),
        ) else {
            return;
        };
        // The deadline ends a surge that is merely slow, since starting over would only be slower.
        let longer_than_any_surge = arguments.max_delay() + TimeDelta::minutes(2);
        let ready_timeout = (policy.limits.ready_timeout).or(Some(longer_than_any_surge.into()));
        self.limits = Arc::new(Limits {
            ready_timeout,
            ..policy.limits.clone()
        });
        self.interceptor = Some(Arc::new(interceptor));
    }

    fn advance(&mut self, step: &mut Step<'_>, mover: &mut Mover, directive: Directive) {
        let rows_before = self.requests.rows();
        let allowed = self.obey(step, mover, directive);
        if let Some(cluster) = mover.current_cluster(step) {
            let own_moves = moves::by_pod(mover, step);
            self.requests.note_endings(&own_moves, cluster);
            let interceptor = self.interceptor.as_ref().filter(|_| allowed == Allowed::Everything);
            let wanted = interceptor.map(|it| (it, self.requests.advance(&own_moves, it, cluster, step.now)));
            let deadlines = self.requests.deadlines(&own_moves);
            drop(own_moves);
            deadlines
                .into_iter()
                .for_each(|(id, deadline)| mover.set_deadline(id, deadline));
            if let Some((interceptor, wanted)) = wanted {
                moves::submit(step, mover, cluster, interceptor, wanted);
            }
            mover.cancel_surges(step, |surge| {
                let message = self.requests.find(surge.uid())?.reason_to_undo(cluster, step.now)?;
                Some(Rollback::new(RollbackReason::EvictionAdmitted, message))
            });
        }
        mover.cancel_queued(step, |queued| {
            (!self.requests.find(queued.uid()).is_some_and(TrackedRequest::is_held)).then_some(Cancellation::Withdraw)
        });
        mover.act(step, allowed);
        if allowed == Allowed::Everything {
            mover.start_all(step, &Restrictions::default());
        }
        if !mover.take_events(step).is_empty() || self.requests.rows() != rows_before {
            self.writes.mark_changed();
        }
        self.store_if_due(step, mover, allowed);
    }

    fn obey(&mut self, step: &mut Step<'_>, mover: &mut Mover, directive: Directive) -> Allowed {
        let is_working = matches!(self.stage, Stage::Working);
        let (since, mut allowed) = (step.now, Allowed::NoEviction);
        let stop = |state| Stage::Stopping { state, since };
        match directive {
            Directive::Leave { has_successor } if is_working || matches!(self.stage, Stage::Stopping { .. }) => {
                self.stage = Stage::Leaving { since, has_successor };
            }
            _ if !is_working => {}
            Directive::Stop(state) => self.stage = stop(state),
            Directive::Go(policy) if policy.interception().is_none() => {
                self.stage = stop(RunState::new(
                    Reason::PolicyChanged,
                    "the policy no longer has interceptEvictions",
                ));
            }
            Directive::Go(_) if self.interceptor.as_ref().is_some_and(|it| it.is_dry_run()) => {
                self.admit_all(step, mover, AdmitReason::DryRun, "the policy's mode is now DryRun");
            }
            Directive::Go(_) if step.cluster.is_ok() => allowed = Allowed::Everything,
            Directive::Pause(cause) => self.admit_all(step, mover, AdmitReason::Paused, &cause),
            Directive::Go(_) | Directive::Wait(_) | Directive::Leave { .. } => {}
        }
        match &self.stage {
            Stage::Stopping { state, .. } => {
                self.admit_all(step, mover, AdmitReason::RunStopped, &state.message.clone())
            }
            Stage::Leaving { has_successor, .. } => {
                let cause = Rollback::new(RollbackReason::OperatorStopped, "the operator was shut down");
                mover.cancel_surges(step, |_| (!has_successor).then(|| cause.clone()));
                allowed = Allowed::OnlyUndo;
            }
            _ => {}
        }
        allowed
    }

    fn admit_all(&mut self, step: &Step<'_>, mover: &mut Mover, reason: AdmitReason, message: &str) {
        self.requests.admit_all(reason, message);
        let undo_for = match reason {
            AdmitReason::Paused => RollbackReason::Paused,
            AdmitReason::DryRun => RollbackReason::PolicyChanged,
            _ => RollbackReason::RunStopped,
        };
        mover.cancel_surges(step, |_| Some(Rollback::new(undo_for, message)));
    }

    /// How the run ends, if it is time to.
    fn ending(&mut self, step: &Step<'_>, mover: &Mover) -> Option<RunState> {
        let is_moving = mover.moves().in_flight_of(&self.identity.id).next().is_some();
        if is_moving || self.requests.holds_any() {
            self.busy_at = step.now;
        }
        let is_node_drained = || {
            let (cluster, interceptor) = (step.cluster.ok()?, self.interceptor.as_ref()?);
            let state = cluster
                .nodes()
                .get(cluster.node_id(self.requests.group.node.as_ref()?)?)?;
            Some(!state.pods.iter().any(|pod: &Arc<Pod>| interceptor.covers(cluster, pod)))
        };
        let idle_for = step.now - self.busy_at;
        match &self.stage {
            Stage::Ending(state) => Some(state.clone()),
            Stage::Stopping { state, since } => {
                (!is_moving || step.now - *since >= STOP_TIMEOUT).then(|| state.clone())
            }
            Stage::Working if idle_for >= QUIET_PERIOD || (!idle_for.is_zero() && is_node_drained() == Some(true)) => {
                let is_dry_run = self.interceptor.as_ref().is_some_and(|it| it.is_dry_run());
                Some(RunState::new(
                    if is_dry_run { Reason::DryRun } else { Reason::Succeeded },
                    "",
                ))
            }
            _ => None,
        }
    }

    fn store_if_due(&mut self, step: &mut Step<'_>, mover: &mut Mover, allowed: Allowed) {
        let id = &step.requester.id;
        let ending = self.ending(step, mover).filter(|_| self.writes.may_write(step.now));
        let exit = match (&self.stage, &ending) {
            (Stage::Leaving { since, has_successor }, _) => {
                let is_being_undone = |moved: &Move| {
                    !has_successor && moved.spec.is_surge() && !moved.is_evicted() && step.now - *since < LEAVE_TIMEOUT
                };
                let must_wait =
                    (mover.moves().in_flight_of(id)).any(|moved| moved.is_asking() || is_being_undone(moved));
                (!must_wait && !self.writes.is_writing()).then_some(Exit::Left)
            }
            (_, Some(state)) => {
                self.stage = Stage::Ending(state.clone());
                mover.abandon(step);
                mover.take_events(step);
                Some(Exit::Finished)
            }
            _ => None,
        };
        for row in self.requests.take_unreported(ending.is_some()) {
            step.report(RunEvent::RequestEnded(row));
        }
        if exit.is_some() || self.writes.is_due(mover.awaits_journal(id), step.now) {
            let journal = mover.begin_journal_write(step, allowed);
            let (rows, moves) = (self.requests.rows(), mover.moves().started(id));
            self.status.mode = (self.interceptor.as_ref().map(|it| it.policy.mode)).or(self.status.mode);
            status::update(
                &mut self.status,
                &self.requests.group,
                rows,
                &moves,
                journal,
                ending,
                step.now,
            );
            self.writes.begin(step, self.status.clone(), exit);
        }
    }
}
