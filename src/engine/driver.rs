//! Steps one run, and performs its effects. It decides nothing.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use tokio::{
    sync::watch,
    task::{JoinSet, spawn_blocking},
    time::{sleep, timeout},
};
use tracing::Instrument;

use super::{
    Engine, Interrupted, Resuming, RunOwner, eviction, lock, planning::timed_plan, pod_changes, semaphore::Permit,
};
use crate::{
    api::{Policy, RunStatus},
    executor::{Effect, Exit, Input, Observation, Run, RunEvent, RunId, RunIdentity, SyncFailure},
    report,
};

/// A run is stepped this often even if the cluster does not change, since time and its directive do.
const TICK: Duration = Duration::from_millis(200);
/// The least pause between two ticks, for each run that is executing. So together they cost the same at any number.
const PAUSE_PER_RUN: Duration = Duration::from_millis(4);
const MAX_PAUSE: Duration = Duration::from_millis(400);

struct Driver<'a, O> {
    engine: &'a Engine,
    identity: &'a RunIdentity,
    owner: &'a mut O,
    /// The effects that are being performed. Dropping it cancels them.
    tasks: JoinSet<(Input, Option<Permit>)>,
    cluster_changes: watch::Receiver<u64>,
    next_to_start: watch::Receiver<Option<RunId>>,
}

impl Engine {
    /// Carries out a run that `clear_to_evict` has marked, or resumes it from its journal, and stores its last status.
    pub async fn execute<O: RunOwner>(
        &self,
        identity: &RunIdentity,
        policy: Arc<Policy>,
        owner: &mut O,
        status: RunStatus,
        resuming: Option<Resuming>,
    ) -> Result<(), Interrupted> {
        self.memory.load().await.map_err(Interrupted::Memory)?;
        let mut driver = Driver {
            engine: self,
            identity,
            owner,
            tasks: JoinSet::new(),
            cluster_changes: self.cluster.changes(),
            next_to_start: self.next_to_start.subscribe(),
        };
        let (mut run, mut effects) = {
            let mut shared = lock(&self.shared);
            let cluster = self.cluster.snapshot()?;
            Run::resume(identity.clone(), policy, status, &mut shared, &cluster, Utc::now())
        };
        drop(resuming);

        let (mut answer, mut planner) = (Some(Input::Tick), None);
        loop {
            for effect in effects {
                match effect {
                    Effect::Exit(Exit::Finished) => return Ok(()),
                    Effect::Exit(Exit::Left) => return Err(Interrupted::Leaving),
                    effect => answer = driver.perform(effect, &mut planner).await?.or(answer),
                }
            }
            // A permit that the step did not use goes back before the run waits.
            drop(planner);
            let input;
            (input, planner) = match answer.take() {
                Some(answer) => (answer, None),
                None => driver.next_input().await?,
            };
            effects = driver.step(&mut run, input);
        }
    }
}

impl<O: RunOwner> Driver<'_, O> {
    fn step(&mut self, run: &mut Run, input: Input) -> Vec<Effect> {
        let directive = self.owner.directive(Utc::now());
        let mut shared = lock(&self.engine.shared);
        // Taken under the lock, so that the ledger is never shown an older cluster than it has seen.
        self.cluster_changes.mark_unchanged();
        let cluster = self.engine.cluster.snapshot().map_err(|stale| stale.to_string());
        let now = Utc::now();
        let observation = Observation {
            cluster: cluster.as_ref().map_err(String::as_str),
            directive,
            awaiting_resumption: self.engine.is_awaiting_resumption(),
            now,
        };
        let effects = run.step(&mut shared, observation, input);
        let next = shared.next_to_start(now).cloned();
        self.engine
            .next_to_start
            .send_if_modified(|known| std::mem::replace(known, next) != *known);
        effects
    }

    /// Waits for the answer to an effect, for the run's turn, or for a change in the cluster.
    async fn next_input(&mut self) -> Result<(Input, Option<Permit>), Interrupted> {
        let runs = u32::try_from(self.engine.next_to_start.receiver_count()).unwrap_or(u32::MAX);
        let change = async {
            sleep(PAUSE_PER_RUN.saturating_mul(runs).min(MAX_PAUSE)).await;
            let _ = timeout(TICK, self.cluster_changes.changed()).await;
        };
        let is_own_turn = |next: &Option<RunId>| next.as_ref() == Some(&self.identity.id);
        tokio::select! {
            biased;
            Some(answer) = self.tasks.join_next() => return Ok(answer?),
            _ = self.next_to_start.wait_for(is_own_turn) => {}
            () = change => {}
        }
        Ok((Input::Tick, None))
    }

    /// Returns the answer to an effect that is waited for in place. The others answer through `tasks`.
    async fn perform(&mut self, effect: Effect, planner: &mut Option<Permit>) -> Result<Option<Input>, Interrupted> {
        let engine = self.engine;
        match effect {
            Effect::Store(status) => return self.store(*status).await.map(Some),
            Effect::MakeReports(policy) => return Ok(Some(self.make_reports(policy).await)),
            Effect::ReadUsage(policy) => {
                let (reader, tenant) = (engine.usage.clone(), self.identity.tenant.clone());
                self.spawn(async move { Input::Usage(Arc::new(reader.read(&policy, tenant.as_deref()).await)) });
            }
            Effect::WaitForPlanner => {
                let (planners, key) = (engine.planners.clone(), self.identity.fairness_key().to_owned());
                self.tasks
                    .spawn(async move { (Input::PlannerFree, Some(planners.acquire(&key).await)) });
            }
            Effect::Plan(query) => {
                let permit = planner.take();
                self.spawn_planner(move || {
                    let (_permit, (plan, took)) = (permit, timed_plan(&query));
                    Input::Planned {
                        plan: Box::new(plan),
                        took,
                    }
                });
            }
            Effect::Check(check) => self.spawn_planner(move || Input::Checked(check.check())),
            Effect::CheckLanding(check) => self.spawn_planner(move || Input::LandingChecked(check.check())),
            Effect::SyncWebhook => {
                let Some(webhook) = engine.webhook.clone() else {
                    let failure = SyncFailure::Refused("this process serves no webhook".into());
                    return Ok(Some(Input::WebhookSynced(Err(failure))));
                };
                self.spawn(async move { Input::WebhookSynced(webhook.sync().await) });
            }
            Effect::ChangePod(change) => {
                let client = engine.client.clone();
                self.spawn(async move {
                    let result = pod_changes::apply(&client, &change).await;
                    if let Err(failure) = &result {
                        let action: &str = (&change.action).into();
                        tracing::warn!(
                            pod = change.pod.key(),
                            action,
                            error = failure.message(),
                            "cannot change a pod"
                        );
                    }
                    Input::PodChanged {
                        uid: change.pod.uid,
                        result,
                    }
                });
            }
            Effect::SyncTaints(nodes) => {
                let steering = engine.steering.clone();
                self.spawn(async move {
                    Input::TaintsSynced(steering.sync(nodes).await.map_err(|error| {
                        tracing::warn!(%error, "cannot edit reseat's taints");
                        error.into_sync_failure()
                    }))
                });
            }
            Effect::Evict {
                pod,
                precondition,
                grace_seconds,
            } => {
                let client = engine.client.clone();
                self.spawn(async move {
                    let answer = eviction::evict(&client, &pod, precondition.as_ref(), grace_seconds).await;
                    Input::EvictionAnswered { uid: pod.uid, answer }
                });
            }
            Effect::LookUp(pod) => {
                let client = engine.client.clone();
                self.spawn(async move {
                    let evicted = eviction::was_evicted(&client, &pod)
                        .await
                        .map_err(|error| error.to_string());
                    Input::LookedUp { uid: pod.uid, evicted }
                });
            }
            Effect::Publish(event) => engine.events.publish_once(&event),
            Effect::Report(event) => {
                log(&event);
                self.owner.observe(&event);
            }
            Effect::Exit(_) => {}
        }
        Ok(None)
    }

    fn spawn(&mut self, answer: impl Future<Output = Input> + Send + 'static) {
        self.tasks.spawn(async move { (answer.await, None) }.in_current_span());
    }

    /// A panic would recur if the run were resumed, so the run is told of it and ends.
    fn spawn_planner(&mut self, work: impl FnOnce() -> Input + Send + 'static) {
        self.spawn(async {
            spawn_blocking(work)
                .await
                .unwrap_or_else(|error| Input::PlannerPanicked(error.to_string()))
        });
    }

    /// An outage of the API server is waited out in place, since a run knows more than its status holds.
    async fn store(&mut self, mut status: RunStatus) -> Result<Input, Interrupted> {
        report::fit(&mut status, self.identity.caps);
        // The memory goes first, since a move that the journal shows as finished is not noted again after a crash.
        self.engine.memory.save().await;
        match self.owner.record(&status).await {
            Err(Interrupted::Status(error)) if error.is_transient() => {
                tracing::warn!(%error, "cannot store the run's status, so nothing is evicted");
                Ok(Input::Stored(Err(error.to_string())))
            }
            result => result.map(|()| Input::Stored(Ok(()))),
        }
    }

    async fn make_reports(&self, policy: Arc<Policy>) -> Input {
        let usage = self.engine.usage.read(&policy, self.identity.tenant.as_deref()).await;
        let findings = self.engine.findings(self.identity, policy, Arc::new(usage)).await;
        Input::Findings(findings.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot make the policy's reports");
            Vec::new()
        }))
    }
}

impl<O> Drop for Driver<'_, O> {
    /// If the run did not get to remove its taints, the next sweep does.
    fn drop(&mut self) {
        lock(&self.engine.shared).detach(&self.identity.id, Utc::now());
    }
}

fn log(event: &RunEvent) {
    match event {
        RunEvent::Planned(took) => tracing::debug!(?took, "planned"),
        RunEvent::PolicyChanged => tracing::info!("the policy has changed; planning again"),
        RunEvent::CheckFailed { pod, refusal } => {
            tracing::debug!(pod, reason = %refusal.reason, "check failed: {}", refusal.message);
        }
        RunEvent::Released(row) => {
            let (from, strategy) = (&row.from, &row.strategy);
            tracing::info!(pod = row.pod, from, strategy, why = row.why, "released for a surge");
        }
        RunEvent::GateLifted(after) => tracing::debug!(?after, "lifted a scheduling gate"),
        RunEvent::Evicted(row) => {
            tracing::info!(
                pod = row.pod,
                from = row.from,
                strategy = row.strategy,
                why = row.why,
                "evicted"
            );
        }
        RunEvent::Refused { pod, refusal } => {
            tracing::warn!(pod, reason = %refusal.reason, answer = &*refusal.message, "not evicted");
        }
        RunEvent::Finished {
            row,
            warning: Some(warning),
            ..
        } => {
            tracing::warn!(pod = row.pod, outcome = %row.outcome, "{warning}");
        }
        RunEvent::Finished { row, .. } => {
            tracing::info!(pod = row.pod, outcome = %row.outcome, to = row.to, replacement = row.replacement, "done");
        }
        RunEvent::GoalEnded(goal) => tracing::info!(goal = goal.subject, "{}", report::explain_goal(goal)),
        RunEvent::Stopping(state) => tracing::info!(reason = %state.reason, "stopping: {}", state.message),
    }
}
