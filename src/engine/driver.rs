//! Steps one run, and performs its effects. It decides nothing.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use futures::{
    FutureExt,
    future::{BoxFuture, OptionFuture},
};
use tokio::{
    sync::watch,
    task::{JoinSet, spawn_blocking},
    time::{sleep, timeout},
};
use tracing::Instrument;

use super::{
    Directives, Engine, Interrupted, MoveSource, Resuming, RunOwner, eviction, lock, planning::timed_plan, pod_changes,
    semaphore::Permit, stepped::SteppedRun,
};
use crate::{
    api::{Policy, RunStatus},
    executor::{Effect, Exit, Input, MoveAnswer, Observation, PlannerAnswer, RequesterId, RunEvent, RunIdentity},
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
    run: SteppedRun,
    directives: Directives,
    /// None while `store` has it.
    owner: Option<&'a mut O>,
    store: Option<BoxFuture<'a, (&'a mut O, Result<(), Interrupted>)>>,
    /// What the owner is told when it is back.
    unobserved: Vec<RunEvent>,
    reports: Option<BoxFuture<'a, Input>>,
    /// The other effects that are being performed. Dropping it cancels them.
    tasks: JoinSet<(Input, Option<Permit>)>,
    cluster_changes: watch::Receiver<u64>,
    next_to_start: watch::Receiver<Option<RequesterId>>,
    converged: watch::Receiver<()>,
}

impl Engine {
    /// Carries out a run that `clear_to_evict` has marked, or resumes it from its journal, and stores its last status.
    /// [`Engine::keep_converging`] must be running beside it.
    pub async fn execute<O: RunOwner>(
        &self,
        identity: &RunIdentity,
        policy: Arc<Policy>,
        source: MoveSource,
        owner: &mut O,
        status: RunStatus,
        resuming: Option<Resuming>,
    ) -> Result<(), Interrupted> {
        self.memory.load().await.map_err(Interrupted::Memory)?;
        let (run, mut effects) = {
            let mut shared = lock(&self.shared);
            source.resume(identity.clone(), policy, status, &mut shared, &self.cluster.snapshot()?)
        };
        let mut driver = Driver {
            engine: self,
            identity,
            run,
            directives: owner.directives(),
            owner: Some(owner),
            store: None,
            unobserved: Vec::new(),
            reports: None,
            tasks: JoinSet::new(),
            cluster_changes: self.cluster.changes(),
            next_to_start: self.next_to_start.subscribe(),
            converged: self.converged.subscribe(),
        };
        drop(resuming);

        effects.extend(driver.step(Input::Tick));
        let mut planner = None;
        loop {
            for effect in effects {
                match effect {
                    Effect::Exit(Exit::Finished) => return Ok(()),
                    Effect::Exit(Exit::Left) => return Err(Interrupted::Leaving),
                    effect => driver.perform(effect, &mut planner),
                }
            }
            // A permit that the step did not use goes back before the run waits.
            drop(planner);
            let input;
            (input, planner) = driver.next_input().await?;
            effects = driver.step(input);
        }
    }

    async fn store(&self, owner: &mut impl RunOwner, status: &RunStatus) -> Result<(), Interrupted> {
        // The memory goes first, since a move that the journal shows as finished is not noted again after a crash.
        self.memory.save().await;
        owner.record(status).await
    }

    async fn make_reports(&self, run: &RunIdentity, policy: Arc<Policy>) -> Input {
        let usage = self.usage.read(&policy, run.tenant.as_deref()).await;
        let findings = self.findings(run, policy, Arc::new(usage)).await;
        Input::Findings(findings.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot make the policy's reports");
            Vec::new()
        }))
    }
}

impl<'a, O: RunOwner> Driver<'a, O> {
    fn step(&mut self, input: Input) -> Vec<Effect> {
        let directive = (self.directives)(Utc::now());
        self.run.exchange_requests(Utc::now());
        let mut shared = lock(&self.engine.shared);
        // Taken under the lock, so that the mover is never shown an older cluster than it has seen.
        self.cluster_changes.mark_unchanged();
        let cluster = self.engine.cluster.snapshot().map_err(|stale| stale.to_string());
        let now = Utc::now();
        let observation = Observation {
            cluster: cluster.as_ref().map_err(String::as_str),
            directive,
            awaiting_resumption: self.engine.is_awaiting_resumption(),
            now,
        };
        let effects = self.run.step(&mut shared, observation, input);
        self.engine.notify(&shared, now);
        drop(shared);
        self.run.exchange_requests(now);
        effects
    }

    /// Waits for the answer to an effect, for the run's turn, for the converging loop, or for a change in the cluster.
    async fn next_input(&mut self) -> Result<(Input, Option<Permit>), Interrupted> {
        let runs = u32::try_from(self.engine.next_to_start.receiver_count()).unwrap_or(u32::MAX);
        let change = async {
            sleep(PAUSE_PER_RUN.saturating_mul(runs).min(MAX_PAUSE)).await;
            tokio::select! {
                _ = timeout(TICK, self.cluster_changes.changed()) => {}
                _ = self.converged.changed() => {}
            }
        };
        let is_own_turn = |next: &Option<RequesterId>| next.as_ref() == Some(&self.identity.id);
        let (owner, result) = tokio::select! {
            biased;
            Some(stored) = OptionFuture::from(self.store.as_mut()) => stored,
            Some(findings) = OptionFuture::from(self.reports.as_mut()) => {
                self.reports = None;
                return Ok((findings, None));
            }
            Some(answer) = self.tasks.join_next() => return Ok(answer?),
            _ = self.next_to_start.wait_for(is_own_turn) => return Ok((Input::Tick, None)),
            () = change => return Ok((Input::Tick, None)),
        };
        Ok((Input::Stored(self.stored(owner, result)?), None))
    }

    /// An outage of the API server does not interrupt the run, since a run knows more than its status holds.
    fn stored(&mut self, owner: &'a mut O, result: Result<(), Interrupted>) -> Result<Result<(), String>, Interrupted> {
        self.unobserved.drain(..).for_each(|event| owner.observe(&event));
        (self.store, self.directives) = (None, owner.directives());
        self.owner = Some(owner);
        match result {
            Err(Interrupted::Status(error)) if error.is_transient() => {
                tracing::warn!(%error, "cannot store the run's status, so nothing is evicted");
                Ok(Err(error.to_string()))
            }
            result => result.map(Ok),
        }
    }

    /// Starts the effect. Its answer comes through `next_input`.
    fn perform(&mut self, effect: Effect, planner: &mut Option<Permit>) {
        let (engine, identity, client) = (self.engine, self.identity, || self.engine.client.clone());
        match effect {
            Effect::Store(mut status) => {
                report::fit(&mut status, identity.caps);
                // A run asks for one write at a time.
                if let Some(owner) = self.owner.take() {
                    let store = async move {
                        let result = engine.store(owner, &status).await;
                        (owner, result)
                    };
                    self.store = Some(store.boxed());
                }
            }
            Effect::MakeReports(policy) => self.reports = Some(engine.make_reports(identity, policy).boxed()),
            Effect::ReadUsage(policy) => {
                let (reader, tenant) = (engine.usage.clone(), identity.tenant.clone());
                self.spawn(async move {
                    Input::Planner(PlannerAnswer::Usage(Arc::new(
                        reader.read(&policy, tenant.as_deref()).await,
                    )))
                });
            }
            Effect::WaitForPlanner => {
                let (planners, key) = (engine.planners.clone(), identity.fairness_key().to_owned());
                (self.tasks)
                    .spawn(async move { (Input::Planner(PlannerAnswer::Free), Some(planners.acquire(&key).await)) });
            }
            Effect::Plan(query) => {
                let permit = planner.take();
                self.spawn_planner(move || {
                    let (_permit, (plan, took)) = (permit, timed_plan(&query));
                    let plan = Box::new(plan);
                    PlannerAnswer::Plan { plan, took }
                });
            }
            Effect::Check(check) => self.spawn_planner(move || PlannerAnswer::Check(check.check())),
            Effect::CheckReplacement(check) => self.spawn_planner(move || PlannerAnswer::Replacement(check.check())),
            Effect::ChangePod(change) => {
                let client = client();
                self.spawn(async move {
                    let result = pod_changes::apply(&client, &change).await;
                    if let Err(failure) = &result {
                        let (pod, action): (_, &str) = (change.pod.key(), (&change.action).into());
                        tracing::warn!(pod, action, error = failure.message(), "cannot change a pod");
                    }
                    let uid = change.pod.uid;
                    Input::Move(MoveAnswer::PodChange { uid, result })
                });
            }
            Effect::Evict {
                pod,
                precondition,
                grace_seconds,
            } => {
                let client = client();
                self.spawn(async move {
                    let answer = eviction::evict(&client, &pod, precondition.as_ref(), grace_seconds).await;
                    Input::Move(MoveAnswer::Eviction { uid: pod.uid, answer })
                });
            }
            Effect::LookUp(pod) => {
                let client = client();
                self.spawn(async move {
                    let evicted = eviction::was_evicted(&client, &pod)
                        .await
                        .map_err(|error| error.to_string());
                    Input::Move(MoveAnswer::LookUp { uid: pod.uid, evicted })
                });
            }
            Effect::Publish(event) => engine.events.publish_once(&event),
            Effect::Report(event) => {
                log(&event);
                match &mut self.owner {
                    Some(owner) => owner.observe(&event),
                    None => self.unobserved.push(*event),
                }
            }
            Effect::Exit(_) => {}
        }
    }

    fn spawn(&mut self, answer: impl Future<Output = Input> + Send + 'static) {
        self.tasks.spawn(async move { (answer.await, None) }.in_current_span());
    }

    /// A panic would recur if the run were resumed, so the run is told of it and ends.
    fn spawn_planner(&mut self, work: impl FnOnce() -> PlannerAnswer + Send + 'static) {
        let panicked = |error: tokio::task::JoinError| PlannerAnswer::Panicked(error.to_string());
        self.spawn(async move { Input::Planner(spawn_blocking(work).await.unwrap_or_else(panicked)) });
    }
}

impl<O> Drop for Driver<'_, O> {
    /// The converging loop then removes the taints and the webhook that the run still had.
    fn drop(&mut self) {
        if let Some(table) = self.run.request_table() {
            (self.engine.cluster).read(|cluster| lock(table).detach(&self.identity.id, cluster));
        }
        let (mut shared, now) = (lock(&self.engine.shared), Utc::now());
        shared.detach(&self.identity.id, now);
        self.engine.notify(&shared, now);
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
        }
        | RunEvent::ReplacementCrashed { row, warning } => {
            tracing::warn!(pod = row.pod, outcome = %row.outcome, "{warning}");
        }
        RunEvent::Finished { row, .. } => {
            tracing::info!(pod = row.pod, outcome = %row.outcome, to = row.to, replacement = row.replacement, "done");
        }
        RunEvent::GoalEnded(goal) => tracing::info!(goal = goal.subject, "{}", report::explain_goal(goal)),
        RunEvent::NewNode(new) => tracing::info!("{}", report::describe_new_node(new)),
        RunEvent::RequestEnded(request) => {
            let (pod, by) = (&request.pod, &request.requested_by);
            tracing::info!(pod, by, "intercepted eviction: {}", report::describe_request(request));
        }
        RunEvent::Stopping(state) => tracing::info!(reason = %state.reason, "stopping: {}", state.message),
    }
}
