//! Gives each unfinished run a task, which takes it from Pending to its end.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use hashbrown::{HashMap, HashSet};
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};
use tracing::Instrument;

use super::{
    Term,
    admission::Next,
    catalog::RunEntry,
    line::{Lines, Place},
    run_object::RunObject,
};
use crate::{
    api::{Phase, Policy, RunStatus},
    execute::{Interrupted, Resuming, RunIdentity, RunOwner, clear_to_evict},
    report::{self, Reason, RunState},
};

/// How often a waiting run looks at what it waits for. Looking makes no request.
const POLL: Duration = Duration::from_millis(250);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(30);
/// How long runs get to store their progress when the process stops.
const GRACE: Duration = Duration::from_secs(5);

/// Ends when the process is leaving. Dropping it stops every run at once.
pub async fn supervise(term: &Term, surveying: Resuming) {
    let (operator, lines, mut surveying) = (&term.operator, Lines::default(), Some(surveying));
    let mut changes = operator.catalog.changes();
    let mut tasks = JoinSet::new();
    let mut busy: HashMap<tokio::task::Id, String> = HashMap::new();
    // The generation for which each run last got a task, since the watch shows a task's work only a moment later.
    let mut served: HashMap<String, Option<i64>> = HashMap::new();
    loop {
        changes.mark_unchanged();
        let open = operator
            .catalog
            .read(|contents| contents.runs.values().filter(|run| needs_work(run)).cloned().collect());
        if let Ok::<Vec<Arc<RunEntry>>, _>(open) = open {
            let uids: HashSet<&str> = open.iter().map(|run| &*run.id.uid).collect();
            served.retain(|uid, _| uids.contains(&**uid));
            let running: HashSet<String> = busy.values().cloned().collect();
            let new = open.iter().filter(|run| !running.contains(&run.id.uid));
            let new = new.filter(|run| served.insert(run.id.uid.clone(), run.id.generation) != Some(run.id.generation));
            // All take their places before any starts, so that a new run cannot pass one that is to be resumed.
            let drivers: Vec<_> = new.map(|run| (run, Driver::new(term, &lines, run))).collect();
            for (run, driver) in drivers {
                let span = tracing::info_span!("run", name = %run.id.key);
                busy.insert(tasks.spawn(driver.drive().instrument(span)).id(), run.id.uid.clone());
            }
            drop(surveying.take());
        }
        tokio::select! {
            () = operator.leaving.cancelled() => break,
            _ = changes.changed() => sleep(Duration::from_millis(20)).await,
            Some(ended) = tasks.join_next_with_id() => match ended {
                Ok((id, ())) => _ = busy.remove(&id),
                Err(error) => {
                    tracing::error!(%error, "a run's task failed, and is started again");
                    busy.remove(&error.id()).and_then(|uid| served.remove(&uid));
                    sleep(FIRST_RETRY).await;
                }
            },
        }
    }
    let _ = timeout(GRACE, async { while tasks.join_next().await.is_some() {} }).await;
    tasks.shutdown().await;
}

fn needs_work(run: &RunEntry) -> bool {
    !run.summary.phase.is_finished() || run.summary.observed_generation != run.id.generation
}

struct Driver {
    term: Term,
    object: RunObject,
    job: RunIdentity,
    place: Place,
    resuming: Option<Resuming>,
}

impl Driver {
    fn new(term: &Term, lines: &Lines, run: &RunEntry) -> Self {
        let object = RunObject::new(term.clone(), run);
        let resuming = (run.summary.phase == Phase::Running).then(|| term.engine.expect_resumption());
        Self {
            term: term.clone(),
            job: object.assignment(),
            object,
            place: lines.join(run),
            resuming,
        }
    }

    /// After an interruption it starts again from the stored status, just as a new process would.
    async fn drive(mut self) {
        let mut pause = FIRST_RETRY;
        loop {
            let error = match self.advance().await {
                Ok(()) | Err(Interrupted::Leaving) => return,
                Err(error) => error,
            };
            self.resuming = None;
            tracing::warn!(%error, "the run is interrupted, and will be resumed");
            if let Err(error) = self.explain(&error).await {
                tracing::debug!(%error, "cannot say so in its status");
            }
            if self
                .term
                .operator
                .leaving
                .run_until_cancelled(sleep(pause))
                .await
                .is_none()
            {
                return;
            }
            pause = LAST_RETRY.min(pause * 2);
        }
    }

    async fn explain(&mut self, error: &Interrupted) -> Result<(), Interrupted> {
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
            let Ok(situation) = self.object.situation() else {
                self.pause().await?;
                continue;
            };
            match self.when_free(situation.next(&status, Utc::now()), status.start_time.is_some()) {
                Next::Report(state) => {
                    let news = Some((state.clone(), situation.run.map(|run| run.id.generation)));
                    if news == shown {
                        self.pause().await?;
                    } else {
                        self.show_state(&mut status, &state).await?;
                        shown = news;
                    }
                }
                Next::DryRun(policy) => {
                    status = RunStatus {
                        journal: None,
                        ..self.term.engine.preview(&self.job, policy, &mut self.object).await?
                    };
                    self.object.record(&status).await?;
                }
                Next::PublishPlan(policy) => {
                    status = self.term.engine.preview(&self.job, policy, &mut self.object).await?;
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
                Next::Evict { policy, approved } => {
                    clear_to_evict(&mut status, approved, Utc::now());
                    return self.execute(policy, status).await;
                }
            }
        }
        Ok(())
    }

    /// Turns a step into a wait unless the run has its policy's turn and the cluster can be seen.
    fn when_free(&self, next: Next, started: bool) -> Next {
        let wait = |reason, message| Next::Report(RunState::new(reason, message));
        if matches!(next, Next::Report(_)) {
            if !started {
                self.place.step_aside();
            }
            next
        } else if let Err(ahead) = self.place.take_turn() {
            wait(
                Reason::WaitingForTurn,
                format!("waiting for run {ahead} of the same policy"),
            )
        } else if let Err(stale) = self.term.operator.live.snapshot() {
            wait(Reason::WaitingForCluster, stale.to_string())
        } else {
            next
        }
    }

    async fn resume(&mut self, status: RunStatus) -> Result<(), Interrupted> {
        tracing::info!("resuming");
        let policy = loop {
            match (self.object.situation(), self.term.operator.live.snapshot().is_ok()) {
                // Without its policy it will evict nothing more, but its moves are still to be recorded.
                (Ok(situation), true) => break situation.policy().unwrap_or_default(),
                _ => self.pause().await?,
            }
        };
        self.execute(policy, status).await
    }

    async fn execute(&mut self, policy: Arc<Policy>, status: RunStatus) -> Result<(), Interrupted> {
        self.term
            .engine
            .execute(&self.job, policy, &mut self.object, status, self.resuming.take())
            .await
    }

    async fn show_state(&mut self, status: &mut RunStatus, state: &RunState) -> Result<(), Interrupted> {
        report::set_state(status, state, Utc::now());
        self.object.record(status).await
    }

    async fn pause(&self) -> Result<(), Interrupted> {
        self.term
            .operator
            .leaving
            .run_until_cancelled(sleep(POLL))
            .await
            .ok_or(Interrupted::Leaving)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.term.engine.release_pods(&self.job);
    }
}
