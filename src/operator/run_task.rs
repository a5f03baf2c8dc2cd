//! The task that takes one run from Pending to its end.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use chrono::Utc;
use tokio::time::sleep;

use super::{
    Leader, PauseState,
    decision::{NextStep, RunContext, state_after},
    entries::RunEntry,
    lease::RETRY_PERIOD,
    query,
    queue::{MAX_WAITING_RUNS, QueueEntry, RunQueues},
    run_object::{Loaded, RunObject, is_superseded},
    takeover::OtherExecutor,
};
use crate::{
    api::{Mode, Phase, Policy, RunStatus},
    engine::{Interrupted, MoveSource, Resuming, RunOwner, lock},
    executor::{RequestGroup, RunIdentity, clear_to_evict},
    report::{self, Reason, RunState},
};

/// How often a waiting run checks whether it can go on. The check reads only caches.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
pub const FIRST_RETRY: Duration = Duration::from_secs(1);
/// The delays before an interrupted run is resumed.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(FIRST_RETRY)
    .with_max_delay(Duration::from_secs(30))
    .without_max_times();

pub struct RunTask {
    leader: Leader,
    object: RunObject,
    identity: RunIdentity,
    /// Set for a run of intercepted evictions.
    request_group: Option<RequestGroup>,
    queue_entry: QueueEntry,
    resuming: Option<Resuming>,
}

impl RunTask {
    pub fn new(leader: &Leader, queues: &RunQueues, run: &RunEntry) -> Self {
        let object = RunObject::new(leader.clone(), run);
        let resuming = (run.summary.phase == Phase::Running).then(|| leader.engine.expect_resumption());
        Self {
            leader: leader.clone(),
            identity: object.identity(),
            object,
            request_group: run.request_group(),
            queue_entry: queues.join(run),
            resuming,
        }
    }

    /// After an interruption it starts again from the stored status, just as a new process would.
    pub async fn run(mut self) {
        for delay in BACKOFF.build() {
            let error = match self.advance().await {
                Ok(()) | Err(Interrupted::Leaving) => return,
                Err(error) => error,
            };
            self.resuming = None;
            if is_superseded(&error) {
                tracing::warn!(%error, "stopped working on the run");
            } else {
                tracing::warn!(%error, "the run is interrupted");
                if let Err(error) = self.show_interruption(&error).await {
                    tracing::debug!(%error, "cannot show the interruption in the run's status");
                }
            }
            if self.sleep(delay).await.is_err() {
                return;
            }
        }
    }

    async fn show_interruption(&mut self, error: &Interrupted) -> Result<(), Interrupted> {
        let Loaded::Status(mut status) = self.object.load().await? else {
            return Ok(());
        };
        if status.phase.is_finished() || OtherExecutor::of(&status, &self.leader).is_some() {
            return Ok(());
        }
        let state = state_after(error, status.phase);
        self.show_state(&mut status, &state).await
    }

    /// Loads the status, but first waits for as long as another operator executes the run, or the status cannot be
    /// decoded. None if there is nothing more to do.
    async fn load_when_free(&mut self) -> Result<Option<RunStatus>, Interrupted> {
        let (mut gone, mut announced) = (None, None);
        loop {
            match self.object.load().await? {
                Loaded::Gone => return Ok(None),
                Loaded::Undecodable {
                    fault,
                    is_finished: true,
                } => {
                    tracing::warn!("leaving the finished run alone: {fault}");
                    return Ok(None);
                }
                Loaded::Undecodable { fault, .. } => {
                    if announced.as_ref() != Some(&fault) {
                        self.object.announce_undecodable(&fault);
                    }
                    announced = Some(fault);
                    self.wait_while_undecodable().await?;
                }
                Loaded::Status(status) => match OtherExecutor::of(&status, &self.leader) {
                    Some(mut other) if gone.as_ref() != Some(&other.executor) => {
                        self.wait_for_executor(&mut other).await?;
                        gone = Some(other.executor);
                    }
                    _ => return Ok(Some(*status)),
                },
            }
        }
    }

    /// The run keeps its place in its policy's queue meanwhile.
    async fn wait_while_undecodable(&mut self) -> Result<(), Interrupted> {
        loop {
            self.stand_aside().await?;
            let has_changed = |context: RunContext| context.run.is_none_or(|run| run.undecodable.is_none());
            if self.object.watch.context().is_ok_and(has_changed) {
                return Ok(());
            }
        }
    }

    /// Waits a moment. This operator's other runs need not wait for a run that it is not going to resume.
    async fn stand_aside(&mut self) -> Result<(), Interrupted> {
        self.resuming = None;
        self.leader.engine.free_reservations(&self.identity);
        self.sleep(RETRY_PERIOD).await
    }

    /// Returns when the other executor has gone, or the run has ended.
    async fn wait_for_executor(&mut self, other: &mut OtherExecutor) -> Result<(), Interrupted> {
        let mut logged = None;
        loop {
            let context = self.object.watch.context().ok();
            let has_ended =
                |context: &RunContext| context.run.as_ref().is_none_or(|run| run.summary.phase.is_finished());
            if context.as_ref().is_some_and(has_ended) {
                return Ok(());
            }
            let policy = context.and_then(|context| context.policy()).unwrap_or_default();
            let Some(reason) = other.reason_to_wait(&policy).await else {
                return Ok(());
            };
            if logged.as_ref() != Some(&reason) {
                tracing::warn!("leaving the run alone: {reason}");
                logged = Some(reason);
            }
            self.stand_aside().await?;
        }
    }

    async fn advance(&mut self) -> Result<(), Interrupted> {
        let Some(mut status) = self.load_when_free().await? else {
            return Ok(());
        };
        if status.phase.is_finished() {
            // A finished run is never replayed. Only its observedGeneration follows an edit.
            return self.object.record(&status).await;
        }
        if status.phase == Phase::Running {
            return self.resume(status).await;
        }
        self.resuming = None;
        if self.request_group.is_some() {
            return self.start_interception(status).await;
        }
        // What the stored status says, and of which generation of the spec.
        let mut shown = None;
        while !status.phase.is_finished() {
            let Ok(context) = self.object.watch.context() else {
                self.sleep(POLL_INTERVAL).await?;
                continue;
            };
            if self.object.watch.has_new_executor(&context) {
                self.sleep(POLL_INTERVAL).await?;
                return Box::pin(self.advance()).await;
            }
            match self.wait_if_blocked(context.next(&status, Utc::now()), status.start_time.is_some()) {
                NextStep::Report(state) => {
                    if status.start_time.is_none() {
                        status.mode = context.mode();
                    }
                    let current = Some((state.clone(), status.mode, context.run.map(|run| run.meta.generation)));
                    if current == shown {
                        self.sleep(POLL_INTERVAL).await?;
                    } else {
                        self.show_state(&mut status, &state).await?;
                        shown = current;
                    }
                }
                NextStep::Answer(query) => {
                    let state = match query::answer(&self.leader, &self.identity, &query).await? {
                        Ok(answer) => {
                            status.answer = Some(answer);
                            RunState::new(Reason::Succeeded, "the answer is in status.answer")
                        }
                        Err(state) => state,
                    };
                    self.show_state(&mut status, &state).await?;
                }
                NextStep::DryRun(policy) => {
                    status = RunStatus {
                        journal: None,
                        mode: Some(Mode::DryRun),
                        ..self
                            .leader
                            .engine
                            .preview(&self.identity, policy, &mut self.object)
                            .await?
                    };
                    self.object.record(&status).await?;
                }
                NextStep::PublishPlan(policy) => {
                    status = self
                        .leader
                        .engine
                        .preview(&self.identity, policy, &mut self.object)
                        .await?;
                    status.mode = Some(Mode::Approve);
                    if status.evictions.is_empty() {
                        self.show_state(
                            &mut status,
                            &RunState::new(Reason::Succeeded, "there is nothing to approve"),
                        )
                        .await?;
                    } else {
                        (status.phase, status.completion_time, shown) = (Phase::Pending, None, None);
                    }
                }
                NextStep::Evict { policy, approved } => {
                    let missing = self.leader.engine.missing_for(&policy, (&self.identity).into()).await;
                    let missing = missing.map_err(Interrupted::Permissions)?;
                    status.mode = Some(if approved { Mode::Approve } else { Mode::Enforce });
                    status.problems = missing.problems;
                    if let Some(state) = missing.blocking {
                        return self.show_state(&mut status, &state).await;
                    }
                    clear_to_evict(&mut status, approved, Utc::now());
                    return self.execute(policy, status).await;
                }
            }
        }
        Ok(())
    }

    /// Replaces the step with a wait if the run may not take it yet, or with a failure if too many runs wait already.
    fn wait_if_blocked(&self, next: NextStep, started: bool) -> NextStep {
        let pause = self.leader.operator.pause_state();
        let waits_for_policy = match &next {
            NextStep::Report(state) => {
                if !started {
                    self.queue_entry.leave();
                }
                state.reason.phase() == Phase::Pending
            }
            // It would otherwise wait for the whole pause behind a run that is paused.
            NextStep::DryRun(_) if matches!(pause, PauseState::On(_) | PauseState::Forbidden(_)) => false,
            _ => !self.queue_entry.take_turn(),
        };
        // A run that waits only for the cluster or the pause does not count, since its owner can do nothing about that.
        if !self.queue_entry.set_waiting(waits_for_policy && !started) {
            let message =
                format!("a namespace may have at most {MAX_WAITING_RUNS} waiting runs; try again when some have ended");
            return NextStep::Report(RunState::new(Reason::TooManyRuns, message));
        }
        let wait = match next {
            NextStep::Report(_) => None,
            NextStep::Evict { .. } => self.reason_to_wait(&pause, waits_for_policy),
            NextStep::Answer(_) | NextStep::DryRun(_) | NextStep::PublishPlan(_) => {
                self.reason_to_wait(&PauseState::Off, waits_for_policy)
            }
        };
        wait.map_or(next, NextStep::Report)
    }

    fn reason_to_wait(&self, pause: &PauseState, is_behind_others: bool) -> Option<RunState> {
        if let PauseState::On(message) = pause {
            return Some(RunState::new(Reason::Paused, message));
        }
        if is_behind_others {
            // Naming the run ahead would rewrite every waiting run's status each time that one ends.
            let message = "waiting for the policy's earlier runs to end";
            return Some(RunState::new(Reason::WaitingForTurn, message));
        }
        let stale = self.leader.operator.cluster.snapshot().err();
        let cause = stale.map(|stale| stale.to_string()).or(pause.reason_to_wait())?;
        Some(RunState::new(Reason::WaitingForCluster, cause))
    }

    /// Anyone who can create runs can make one look like this. Without requests, it costs no more than one write.
    async fn start_interception(&mut self, mut status: RunStatus) -> Result<(), Interrupted> {
        let policy = self.wait_for_watches().await?;
        let untaken = lock(&self.leader.operator.interception.requests).untaken_groups();
        if self.request_group.as_ref().is_some_and(|group| untaken.contains(group)) {
            return self.execute(policy, status).await;
        }
        let state = RunState::new(Reason::Succeeded, "no eviction is waiting for this run");
        self.show_state(&mut status, &state).await
    }

    async fn resume(&mut self, status: RunStatus) -> Result<(), Interrupted> {
        tracing::info!("resuming");
        self.object.take_over().await?;
        let policy = self.wait_for_watches().await?;
        self.execute(policy, status).await
    }

    /// Returns the run's policy. Without one it will evict nothing more, but its moves are still to be recorded.
    async fn wait_for_watches(&mut self) -> Result<Arc<Policy>, Interrupted> {
        loop {
            match (
                self.object.watch.context(),
                self.leader.operator.cluster.snapshot().is_ok(),
            ) {
                (Ok(context), true) => return Ok(context.policy().unwrap_or_default()),
                _ => self.sleep(POLL_INTERVAL).await?,
            }
        }
    }

    async fn execute(&mut self, policy: Arc<Policy>, status: RunStatus) -> Result<(), Interrupted> {
        let Leader { engine, operator, .. } = &self.leader;
        let table = operator.interception.requests.clone();
        let source =
            (self.request_group.clone()).map_or(MoveSource::Plan, |group| MoveSource::Requests { table, group });
        (engine.execute(
            &self.identity,
            policy,
            source,
            &mut self.object,
            status,
            self.resuming.take(),
        ))
        .await
    }

    async fn show_state(&mut self, status: &mut RunStatus, state: &RunState) -> Result<(), Interrupted> {
        report::set_state(status, state, Utc::now());
        self.object.record(status).await
    }

    async fn sleep(&self, duration: Duration) -> Result<(), Interrupted> {
        self.leader
            .operator
            .shutdown
            .run_until_cancelled(sleep(duration))
            .await
            .ok_or(Interrupted::Leaving)
    }
}

impl Drop for RunTask {
    fn drop(&mut self) {
        self.leader.engine.free_reservations(&self.identity);
    }
}
