//! Gives each unfinished run a task, which takes it from Pending to its end.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use chrono::Utc;
use hashbrown::{HashMap, HashSet};
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};
use tracing::Instrument;

use super::{
    Leader,
    decision::NextStep,
    entries::RunEntry,
    queue::{QueueEntry, RunQueues},
    run_object::RunObject,
};
use crate::{
    api::{Phase, Policy, RunStatus},
    execute::{Interrupted, Resuming, RunIdentity, RunOwner, clear_to_evict},
    report::{self, Reason, RunState},
};

/// How often a waiting run checks whether it can go on. The check reads only caches.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const FIRST_RETRY: Duration = Duration::from_secs(1);
/// The delays before an interrupted run is resumed.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(FIRST_RETRY)
    .with_max_delay(Duration::from_secs(30))
    .without_max_times();
/// How long runs get to store their progress when the process stops.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

/// Ends when the process shuts down. Dropping it stops every run at once.
pub async fn supervise(leader: &Leader, startup: Resuming) {
    let (operator, queues, mut startup) = (&leader.operator, RunQueues::default(), Some(startup));
    let mut changes = operator.resources.run_changes();
    let mut tasks = JoinSet::new();
    let mut busy: HashMap<tokio::task::Id, String> = HashMap::new();
    // The generation for which each run last got a task, since the watch shows a task's work only a moment later.
    let mut started_for: HashMap<String, Option<i64>> = HashMap::new();
    loop {
        changes.mark_unchanged();
        let open = operator
            .resources
            .read(|resources| resources.runs.values().filter(|run| needs_work(run)).cloned().collect());
        if let Ok::<Vec<Arc<RunEntry>>, _>(open) = open {
            let uids: HashSet<&str> = open.iter().map(|run| &*run.meta.uid).collect();
            started_for.retain(|uid, _| uids.contains(&**uid));
            let running: HashSet<String> = busy.values().cloned().collect();
            let new = open.iter().filter(|run| !running.contains(&run.meta.uid));
            let new = new.filter(|run| {
                started_for.insert(run.meta.uid.clone(), run.meta.generation) != Some(run.meta.generation)
            });
            // All join their queues before any starts, so that a new run cannot pass one that is to be resumed.
            let new_tasks: Vec<_> = new.map(|run| (run, RunTask::new(leader, &queues, run))).collect();
            for (run, task) in new_tasks {
                let span = tracing::info_span!("run", name = %run.meta.key);
                busy.insert(tasks.spawn(task.run().instrument(span)).id(), run.meta.uid.clone());
            }
            drop(startup.take());
        }
        tokio::select! {
            () = operator.shutdown.cancelled() => break,
            _ = changes.changed() => sleep(Duration::from_millis(20)).await,
            Some(ended) = tasks.join_next_with_id() => match ended {
                Ok((id, ())) => _ = busy.remove(&id),
                Err(error) => {
                    tracing::error!(%error, "a run's task failed, and is started again");
                    busy.remove(&error.id()).and_then(|uid| started_for.remove(&uid));
                    sleep(FIRST_RETRY).await;
                }
            },
        }
    }
    let _ = timeout(SHUTDOWN_GRACE, async { while tasks.join_next().await.is_some() {} }).await;
    tasks.shutdown().await;
}

fn needs_work(run: &RunEntry) -> bool {
    !run.summary.phase.is_finished() || run.summary.observed_generation != run.meta.generation
}

struct RunTask {
    leader: Leader,
    object: RunObject,
    identity: RunIdentity,
    queue_entry: QueueEntry,
    resuming: Option<Resuming>,
}

impl RunTask {
    fn new(leader: &Leader, queues: &RunQueues, run: &RunEntry) -> Self {
        let object = RunObject::new(leader.clone(), run);
        let resuming = (run.summary.phase == Phase::Running).then(|| leader.engine.expect_resumption());
        Self {
            leader: leader.clone(),
            identity: object.identity(),
            object,
            queue_entry: queues.join(run),
            resuming,
        }
    }

    /// After an interruption it starts again from the stored status, just as a new process would.
    async fn run(mut self) {
        for delay in BACKOFF.build() {
            let error = match self.advance().await {
                Ok(()) | Err(Interrupted::Leaving) => return,
                Err(error) => error,
            };
            self.resuming = None;
            tracing::warn!(%error, "the run is interrupted, and will be resumed");
            if let Err(error) = self.show_interruption(&error).await {
                tracing::debug!(%error, "cannot show the interruption in the run's status");
            }
            if self
                .leader
                .operator
                .shutdown
                .run_until_cancelled(sleep(delay))
                .await
                .is_none()
            {
                return;
            }
        }
    }

    async fn show_interruption(&mut self, error: &Interrupted) -> Result<(), Interrupted> {
        let Some(mut status) = self.object.load().await?.filter(|status| !status.phase.is_finished()) else {
            return Ok(());
        };
        let reason = if status.phase == Phase::Running {
            Reason::Running
        } else {
            Reason::WaitingForCluster
        };
        self.show_state(&mut status, &RunState::new(reason, error.to_string()))
            .await
    }

    async fn advance(&mut self) -> Result<(), Interrupted> {
        let Some(mut status) = self.object.load().await? else {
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
        // What the stored status says, and of which generation of the spec.
        let mut shown = None;
        while !status.phase.is_finished() {
            let Ok(context) = self.object.context() else {
                self.sleep_briefly().await?;
                continue;
            };
            match self.wait_if_blocked(context.next(&status, Utc::now()), status.start_time.is_some()) {
                NextStep::Report(state) => {
                    let current = Some((state.clone(), context.run.map(|run| run.meta.generation)));
                    if current == shown {
                        self.sleep_briefly().await?;
                    } else {
                        self.show_state(&mut status, &state).await?;
                        shown = current;
                    }
                }
                NextStep::DryRun(policy) => {
                    status = RunStatus {
                        journal: None,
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
                    clear_to_evict(&mut status, approved, Utc::now());
                    return self.execute(policy, status).await;
                }
            }
        }
        Ok(())
    }

    /// Replaces the step with a wait unless it is this run's turn and the cluster cache is up to date.
    fn wait_if_blocked(&self, next: NextStep, started: bool) -> NextStep {
        let wait = |reason, message| NextStep::Report(RunState::new(reason, message));
        if matches!(next, NextStep::Report(_)) {
            if !started {
                self.queue_entry.leave();
            }
            next
        } else if let Err(ahead) = self.queue_entry.take_turn() {
            wait(
                Reason::WaitingForTurn,
                format!("waiting for run {ahead} of the same policy"),
            )
        } else if let Err(stale) = self.leader.operator.cluster.snapshot() {
            wait(Reason::WaitingForCluster, stale.to_string())
        } else {
            next
        }
    }

    async fn resume(&mut self, status: RunStatus) -> Result<(), Interrupted> {
        tracing::info!("resuming");
        let policy = loop {
            match (self.object.context(), self.leader.operator.cluster.snapshot().is_ok()) {
                // Without its policy it will evict nothing more, but its moves are still to be recorded.
                (Ok(context), true) => break context.policy().unwrap_or_default(),
                _ => self.sleep_briefly().await?,
            }
        };
        self.execute(policy, status).await
    }

    async fn execute(&mut self, policy: Arc<Policy>, status: RunStatus) -> Result<(), Interrupted> {
        self.leader
            .engine
            .execute(&self.identity, policy, &mut self.object, status, self.resuming.take())
            .await
    }

    async fn show_state(&mut self, status: &mut RunStatus, state: &RunState) -> Result<(), Interrupted> {
        report::set_state(status, state, Utc::now());
        self.object.record(status).await
    }

    async fn sleep_briefly(&self) -> Result<(), Interrupted> {
        self.leader
            .operator
            .shutdown
            .run_until_cancelled(sleep(POLL_INTERVAL))
            .await
            .ok_or(Interrupted::Leaving)
    }
}

impl Drop for RunTask {
    fn drop(&mut self) {
        self.leader.engine.release_pods(&self.identity);
    }
}
