//! Starts each policy's runs when they are due, prunes the old ones, and keeps its status.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use futures::StreamExt;
use hashbrown::HashMap;
use kube::api::{DeleteParams, DynamicObject, PostParams, Preconditions};
use serde_json::json;
use tokio::{sync::watch, time::sleep};

use super::{
    Leader,
    cache::{PolicyEntry, RunEntry, TRIGGER_ANNOTATION, ValidSpec},
    node_changes,
    objects::{ObjectKey, ResourceType},
};
use crate::{
    api::{API_VERSION, LastRun, Mode, Phase, PolicyStatus, Trigger},
    execute::{CallError, Severity, call},
    report::{self, set_condition},
};

/// How many policies are reconciled at once.
const CONCURRENCY: usize = 8;
/// Changes that come closer together share a pass.
const BETWEEN_PASSES: Duration = Duration::from_millis(100);
/// Every policy is reconciled this often even without a change, in case the clock was set.
const RESYNC_INTERVAL: TimeDelta = TimeDelta::minutes(1);
const RETRY: TimeDelta = TimeDelta::seconds(10);
/// How long the watch gets to show a run that was just created.
const WATCH_LAG: TimeDelta = TimeDelta::seconds(30);

/// What the leader knows about a policy that the watches do not show yet.
#[derive(Default)]
struct PolicyState {
    /// How many bursts of node changes have been handled.
    bursts: u64,
    /// The last run that was created here, and when.
    created: Option<(String, DateTime<Utc>)>,
    /// Whether the watch has shown that run.
    created_run_seen: bool,
    /// Why the last run could not be created, and when to try again.
    failure: Option<(String, DateTime<Utc>)>,
    /// The version of the policy whose status has been replaced.
    written: Option<String>,
}

/// One reconciliation of one policy.
struct Reconciliation<'a> {
    leader: &'a Leader,
    policy: Arc<PolicyEntry>,
    /// All runs that refer to the policy, including those created by hand.
    runs: Vec<Arc<RunEntry>>,
    state: PolicyState,
    bursts: u64,
    now: DateTime<Utc>,
    /// When to reconcile again if nothing changes.
    requeue_at: DateTime<Utc>,
}

/// Never ends.
pub async fn reconcile(leader: &Leader) {
    let bursts = watch::Sender::new(0);
    let counting = node_changes::count_bursts(leader.operator.cluster.node_changes(), &bursts);
    let passes = async {
        let (mut changes, mut ended_bursts) = (leader.operator.resources.changes(), bursts.subscribe());
        let mut states = HashMap::new();
        loop {
            changes.mark_unchanged();
            let bursts = *ended_bursts.borrow_and_update();
            let requeue_at = pass(leader, &mut states, bursts).await;
            sleep(BETWEEN_PASSES).await;
            tokio::select! {
                _ = changes.changed() => {}
                _ = ended_bursts.changed() => {}
                () = sleep((requeue_at - Utc::now()).to_std().unwrap_or_default()) => {}
            }
        }
    };
    tokio::join!(counting, passes);
}

/// Reconciles every policy, and says when the next pass is needed.
async fn pass(leader: &Leader, states: &mut HashMap<String, PolicyState>, bursts: u64) -> DateTime<Utc> {
    let now = Utc::now();
    let mut requeue_at = now + RESYNC_INTERVAL;
    let reconciliations = leader.operator.resources.read(|resources| {
        let mut runs: HashMap<ObjectKey, Vec<Arc<RunEntry>>> = HashMap::new();
        for (policy, run) in resources.runs.values().filter_map(|run| Some((run.policy_key()?, run))) {
            runs.entry(policy).or_default().push(run.clone());
        }
        let mut known = std::mem::take(states);
        let reconciliation = |policy: &Arc<PolicyEntry>| Reconciliation {
            leader,
            policy: policy.clone(),
            runs: runs.remove(&policy.meta.key).unwrap_or_default(),
            state: known.remove(&policy.meta.uid).unwrap_or(PolicyState {
                bursts,
                ..PolicyState::default()
            }),
            bursts,
            now,
            requeue_at,
        };
        resources
            .policies
            .values()
            .filter(|policy| !policy.meta.deleting)
            .map(reconciliation)
            .collect::<Vec<_>>()
    });
    let mut reconciliations = futures::stream::iter(reconciliations.unwrap_or_default())
        .map(Reconciliation::run)
        .buffer_unordered(CONCURRENCY);
    while let Some(reconciliation) = reconciliations.next().await {
        requeue_at = requeue_at.min(reconciliation.requeue_at);
        states.insert(reconciliation.policy.meta.uid.clone(), reconciliation.state);
    }
    requeue_at
}

impl Reconciliation<'_> {
    async fn run(mut self) -> Self {
        if !self.leader.lease.is_held() {
            return self;
        }
        let stored: PolicyStatus = self.policy.status.decode();
        let mut status = stored.clone();
        status.observed_generation = self.policy.meta.generation;
        status.last_run = self.last_run(status.last_run.take());
        status.next_run_time = None;

        let excluded = self
            .leader
            .operator
            .options
            .why_excluded(self.policy.meta.key.namespace.as_deref());
        let valid = excluded.map_or_else(
            || self.policy.valid.clone().map_err(|cause| ("InvalidSpec", cause)),
            |message| Err(("NamespaceNotServed", message)),
        );
        let (ready, reason, message) = match &valid {
            Ok(valid) => {
                self.trigger(valid, &mut status).await;
                self.readiness(valid)
            }
            Err((reason, message)) => (false, *reason, message.clone()),
        };
        set_condition(&mut status.conditions, "Ready", ready, reason, &message, self.now);
        // For kstatus: only an edit can help.
        match valid {
            Ok(_) => status.conditions.retain(|condition| condition.type_ != "Stalled"),
            Err(_) => set_condition(&mut status.conditions, "Stalled", true, reason, &message, self.now),
        }

        if status != stored {
            let newly_failing = !ready && status.conditions != stored.conditions;
            if self.write(&status).await && newly_failing {
                let regarding = ResourceType::Policy.reference(&self.policy.meta.key, &self.policy.meta.uid);
                self.leader
                    .operator
                    .events
                    .publish(&regarding, Severity::Warning, reason, &message);
            }
        } else if let Ok(valid) = valid {
            // Prune only once the status is up to date, so that no run is deleted before `lastRun` shows it.
            self.prune(valid.spec.history_limit()).await;
        }
        self
    }

    fn last_run(&self, stored: Option<LastRun>) -> Option<LastRun> {
        let started = self.runs.iter().filter(|run| run.summary.start_time.is_some());
        let latest = started.max_by_key(|run| {
            (
                &run.summary.start_time,
                !run.summary.phase.is_finished(),
                run.meta.created,
            )
        });
        let latest = latest.map(|run| LastRun {
            name: run.meta.key.name.clone(),
            phase: run.summary.phase,
            start_time: run.summary.start_time.clone(),
            totals: run.summary.totals,
        });
        let deleted = stored.filter(|last| self.runs.iter().all(|run| run.meta.key.name != last.name));
        let deleted = deleted.map(|last| LastRun {
            phase: if last.phase.is_finished() {
                last.phase
            } else {
                Phase::Cancelled
            },
            ..last
        });
        deleted
            .into_iter()
            .chain(latest)
            .max_by_key(|last| last.start_time.clone())
    }

    fn readiness(&self, valid: &ValidSpec) -> (bool, &'static str, String) {
        let triggers = &valid.spec.triggers;
        let zone = valid.spec.time_zone.as_deref().unwrap_or("UTC");
        let causes = [
            triggers
                .schedule
                .as_ref()
                .map(|line| format!("on the schedule {line:?} ({zone})")),
            triggers.interval.map(|interval| format!("every {interval}")),
            triggers.node_changes.then(|| "after nodes change".to_owned()),
        ];
        let causes: Vec<String> = causes.into_iter().flatten().collect();
        if valid.spec.suspend {
            (
                true,
                "Suspended",
                "the policy is suspended, so no run starts".to_owned(),
            )
        } else if causes.is_empty() {
            (
                true,
                "NoTriggers",
                "nothing starts a run; set spec.triggers, or create runs by hand".to_owned(),
            )
        } else if let Some((cause, _)) = &self.state.failure {
            (false, "RunNotCreated", format!("cannot create a run: {cause}"))
        } else {
            (true, "Scheduled", format!("runs start {}", causes.join(" and ")))
        }
    }

    /// Creates a run if one is due. A trigger that fires while a run is unfinished, or outside the windows, is
    /// deferred, and all deferred triggers together start one run.
    async fn trigger(&mut self, valid: &ValidSpec, status: &mut PolicyStatus) {
        if valid.spec.suspend || !valid.spec.triggers.node_changes {
            self.state.bursts = self.bursts;
        }
        let own = self.own_runs().map(|run| run.meta.created).max();
        let recorded = status.last_trigger_time.as_ref().map(report::instant);
        // The runs' own times come from another clock, and serve only if a crash kept the status from being written.
        let last = recorded.max(self.state.created.as_ref().map(|(_, at)| *at)).or(own);
        status.last_trigger_time = last.map(report::time);
        if valid.spec.suspend {
            return;
        }
        // A plan can be made, and approved, at any time.
        let start = |due| {
            if valid.policy.mode == Mode::Enforce {
                valid.timing.opening(due)
            } else {
                Some(due)
            }
        };
        let mut due = valid.timing.due(self.policy.meta.created, last);
        let cause = match due {
            Some(due) if due <= self.now => Some((Trigger::Schedule, due)),
            _ => (self.state.bursts < self.bursts).then_some((Trigger::NodeChange, self.now)),
        };
        if let Some((trigger, at)) = cause.filter(|_| !self.is_busy()) {
            let retry = self.state.failure.as_ref().map_or(self.now, |(_, retry)| *retry);
            match start(self.now.max(retry)) {
                Some(start) if start > self.now => self.requeue_by(start),
                Some(_) if self.create_run(trigger, at).await => {
                    status.last_trigger_time = Some(report::time(self.now));
                    due = valid
                        .timing
                        .due(self.policy.meta.created, Some(self.now.trunc_subsecs(0)));
                }
                _ => {}
            }
        }
        // A run that is overdue keeps its time, or the status would change on every pass.
        let next = due.and_then(|due| start(due.max(self.now)).map(|start| if start > self.now { start } else { due }));
        status.next_run_time = next.map(report::time);
        next.filter(|next| *next > self.now)
            .into_iter()
            .for_each(|next| self.requeue_by(next));
    }

    fn is_busy(&mut self) -> bool {
        if let Some((name, at)) = self.state.created.clone() {
            self.state.created_run_seen |= self.runs.iter().any(|run| run.meta.key.name == name);
            if !self.state.created_run_seen && self.now < at + WATCH_LAG {
                self.requeue_by(at + WATCH_LAG);
                return true;
            }
        }
        self.runs.iter().any(|run| !run.summary.phase.is_finished())
    }

    /// The run is named after the time it was due, so a successor that repeats this after a crash creates no second one.
    async fn create_run(&mut self, trigger: Trigger, due: DateTime<Utc>) -> bool {
        let (meta, operator) = (&self.policy.meta, &self.leader.operator);
        let stem: String = meta.key.name.chars().take(240).collect();
        // Long names that begin alike must not collide once they are cut.
        let stem = if stem.len() < meta.key.name.len() {
            format!("{stem:.200}x{}", meta.uid)
        } else {
            stem
        };
        let name = format!("{stem}-{}", due.timestamp());
        let owner = json!({
            "apiVersion": API_VERSION, "kind": ResourceType::Policy.kind(&meta.key), "name": meta.key.name, "uid": meta.uid,
            "controller": true,
        });
        let mut run = DynamicObject::new(&name, &ResourceType::Run.resource(meta.key.namespace.is_some()))
            .data(json!({"spec": {"policyRef": {"name": meta.key.name}}}));
        run.metadata.owner_references = serde_json::from_value(json!([owner])).ok();
        run.metadata.annotations = Some([(TRIGGER_ANNOTATION.to_owned(), trigger.to_string())].into());

        match call(
            ResourceType::Run
                .api(&operator.client, &meta.key)
                .create(&PostParams::default(), &run),
        )
        .await
        {
            Err(error) if error.code() != Some(409) => {
                self.report_failure("create_run", &error);
                self.state.failure = Some((error.to_string().replace(&name, "(new)"), self.now + RETRY));
                false
            }
            _ => {
                tracing::info!(policy = %meta.key, run = name, %trigger, "created a run");
                self.state.created = Some((name, self.now.trunc_subsecs(0)));
                (self.state.created_run_seen, self.state.failure, self.state.bursts) = (false, None, self.bursts);
                true
            }
        }
    }

    /// Runs that were created by hand, or from Git, are never the policy's to delete.
    fn own_runs(&self) -> impl Iterator<Item = &Arc<RunEntry>> {
        self.runs
            .iter()
            .filter(|run| run.owner.as_ref() == Some(&self.policy.meta.uid))
    }

    async fn prune(&mut self, keep: usize) {
        let finished = self
            .own_runs()
            .filter(|run| run.summary.phase.is_finished() && !run.meta.deleting);
        let mut finished: Vec<Arc<RunEntry>> = finished.cloned().collect();
        finished.sort_by_key(|run| std::cmp::Reverse(run.meta.created));
        for run in finished.iter().skip(keep) {
            let preconditions = Some(Preconditions {
                uid: Some(run.meta.uid.clone()),
                resource_version: None,
            });
            let params = DeleteParams {
                preconditions,
                ..DeleteParams::default()
            };
            let api = ResourceType::Run.api(&self.leader.operator.client, &run.meta.key);
            match call(api.delete(&run.meta.key.name, &params)).await {
                Err(error) if !matches!(error.code(), Some(404 | 409)) => {
                    return self.report_failure("delete_run", &error);
                }
                _ => {}
            }
        }
    }

    /// Returns whether this call wrote the status.
    async fn write(&mut self, status: &PolicyStatus) -> bool {
        let policy = self.policy.clone();
        if self.state.written.as_ref() == Some(&policy.status.version) {
            return false;
        }
        let api = ResourceType::Policy.api(&self.leader.operator.client, &policy.meta.key);
        match policy.status.replace(&api, &policy.meta.key.name, &json!(status)).await {
            Ok(_) => self.state.written = Some(policy.status.version.clone()),
            // The watch is about to bring the policy's new version, or its deletion.
            Err(error) if matches!(error.code(), Some(404 | 409)) => {}
            Err(error) => self.report_failure("write_policy_status", &error),
        }
        self.state.written.as_ref() == Some(&policy.status.version)
    }

    fn report_failure(&mut self, operation: &'static str, error: &CallError) {
        tracing::warn!(policy = %self.policy.meta.key, operation, %error, "a request failed, and will be retried");
        self.leader.operator.metrics.count_error(operation);
        self.requeue_by(self.now + RETRY);
    }

    fn requeue_by(&mut self, time: DateTime<Utc>) {
        self.requeue_at = self.requeue_at.min(time);
    }
}
