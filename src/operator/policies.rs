//! Starts each policy's runs when they are due, prunes the old ones, and keeps its status.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use futures::StreamExt;
use hashbrown::HashMap;
use kube::api::{DeleteParams, DynamicObject, PostParams, Preconditions};
use serde_json::json;
use tokio::{sync::watch, time::sleep};

use super::{
    Term,
    catalog::{PolicyEntry, Rules, RunEntry, TRIGGER_ANNOTATION},
    node_changes,
    objects::{Key, Noun},
};
use crate::{
    api::{API_VERSION, LastRun, Mode, Phase, PolicyStatus, Trigger},
    execute::{CallError, Severity, call},
    report::{self, set_condition},
};

/// How many policies are dealt with at once.
const CONCURRENCY: usize = 8;
/// Changes that come closer together share a pass.
const BETWEEN_PASSES: Duration = Duration::from_millis(100);
/// Even without a change, in case the clock was set.
const LONGEST_SLEEP: TimeDelta = TimeDelta::minutes(1);
const RETRY: TimeDelta = TimeDelta::seconds(10);
/// How long the watch gets to show a run that was just created.
const WATCH_LAG: TimeDelta = TimeDelta::seconds(30);

/// What this term knows about a policy, and the watches do not show, or not yet.
#[derive(Default)]
struct Memo {
    /// The bursts of node changes that need no further run.
    bursts: u64,
    /// The last run that was created here, and when.
    created: Option<(String, DateTime<Utc>)>,
    /// Whether the watch has shown that run.
    shown: bool,
    /// Why the last run could not be created, and when to try again.
    failure: Option<(String, DateTime<Utc>)>,
    /// The version of the policy whose status has been replaced.
    written: Option<String>,
}

/// One look at one policy.
struct Visit<'a> {
    term: &'a Term,
    policy: Arc<PolicyEntry>,
    /// All that refer to it, created by hand or not.
    runs: Vec<Arc<RunEntry>>,
    memo: Memo,
    bursts: u64,
    now: DateTime<Utc>,
    /// When to look again if nothing changes.
    wake: DateTime<Utc>,
}

/// Never ends.
pub async fn reconcile(term: &Term) {
    let bursts = watch::Sender::new(0);
    let counting = node_changes::count_bursts(term.operator.live.node_changes(), &bursts);
    let passes = async {
        let (mut changes, mut ended_bursts) = (term.operator.catalog.changes(), bursts.subscribe());
        let mut memos = HashMap::new();
        loop {
            changes.mark_unchanged();
            let bursts = *ended_bursts.borrow_and_update();
            let wake = pass(term, &mut memos, bursts).await;
            sleep(BETWEEN_PASSES).await;
            tokio::select! {
                _ = changes.changed() => {}
                _ = ended_bursts.changed() => {}
                () = sleep((wake - Utc::now()).to_std().unwrap_or_default()) => {}
            }
        }
    };
    tokio::join!(counting, passes);
}

/// Visits every policy, and says when the next pass is needed.
async fn pass(term: &Term, memos: &mut HashMap<String, Memo>, bursts: u64) -> DateTime<Utc> {
    let now = Utc::now();
    let mut wake = now + LONGEST_SLEEP;
    let visits = term.operator.catalog.read(|contents| {
        let mut runs: HashMap<Key, Vec<Arc<RunEntry>>> = HashMap::new();
        for (policy, run) in contents.runs.values().filter_map(|run| Some((run.policy_key()?, run))) {
            runs.entry(policy).or_default().push(run.clone());
        }
        let mut known = std::mem::take(memos);
        let visit = |policy: &Arc<PolicyEntry>| Visit {
            term,
            policy: policy.clone(),
            runs: runs.remove(&policy.id.key).unwrap_or_default(),
            memo: known.remove(&policy.id.uid).unwrap_or(Memo {
                bursts,
                ..Memo::default()
            }),
            bursts,
            now,
            wake,
        };
        contents
            .policies
            .values()
            .filter(|policy| !policy.id.deleting)
            .map(visit)
            .collect::<Vec<_>>()
    });
    let mut visits = futures::stream::iter(visits.unwrap_or_default())
        .map(Visit::make)
        .buffer_unordered(CONCURRENCY);
    while let Some(visit) = visits.next().await {
        wake = wake.min(visit.wake);
        memos.insert(visit.policy.id.uid.clone(), visit.memo);
    }
    wake
}

impl Visit<'_> {
    async fn make(mut self) -> Self {
        if !self.term.fence.holds() {
            return self;
        }
        let stored: PolicyStatus = self.policy.status.decode();
        let mut status = stored.clone();
        status.observed_generation = self.policy.id.generation;
        status.last_run = self.last_run(status.last_run.take());
        status.next_run_time = None;

        let excluded = self
            .term
            .operator
            .options
            .excludes(self.policy.id.key.namespace.as_deref());
        let rules = excluded.map_or_else(
            || self.policy.rules.clone().map_err(|cause| ("InvalidSpec", cause)),
            |message| Err(("NamespaceNotServed", message)),
        );
        let (ready, reason, message) = match &rules {
            Ok(rules) => {
                self.trigger(rules, &mut status).await;
                self.readiness(rules)
            }
            Err((reason, message)) => (false, *reason, message.clone()),
        };
        set_condition(&mut status.conditions, "Ready", ready, reason, &message, self.now);
        // For kstatus: only an edit can help.
        match rules {
            Ok(_) => status.conditions.retain(|condition| condition.type_ != "Stalled"),
            Err(_) => set_condition(&mut status.conditions, "Stalled", true, reason, &message, self.now),
        }

        if status != stored {
            let news = !ready && status.conditions != stored.conditions;
            if self.write(&status).await && news {
                let regarding = Noun::Policy.reference(&self.policy.id.key, &self.policy.id.uid);
                self.term
                    .operator
                    .events
                    .publish(&regarding, Severity::Warning, reason, &message);
            }
        } else if let Ok(rules) = rules {
            // Only now, so that the status has taken in a run before it goes.
            self.prune(rules.spec.history_limit()).await;
        }
        self
    }

    fn last_run(&self, stored: Option<LastRun>) -> Option<LastRun> {
        let started = self.runs.iter().filter(|run| run.summary.start_time.is_some());
        let latest = started.max_by_key(|run| {
            (
                &run.summary.start_time,
                !run.summary.phase.is_finished(),
                run.id.created,
            )
        });
        let latest = latest.map(|run| LastRun {
            name: run.id.key.name.clone(),
            phase: run.summary.phase,
            start_time: run.summary.start_time.clone(),
            totals: run.summary.totals,
        });
        let deleted = stored.filter(|last| self.runs.iter().all(|run| run.id.key.name != last.name));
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

    fn readiness(&self, rules: &Rules) -> (bool, &'static str, String) {
        let triggers = &rules.spec.triggers;
        let zone = rules.spec.time_zone.as_deref().unwrap_or("UTC");
        let causes = [
            triggers
                .schedule
                .as_ref()
                .map(|line| format!("on the schedule {line:?} ({zone})")),
            triggers.interval.map(|interval| format!("every {interval}")),
            triggers.node_changes.then(|| "after nodes change".to_owned()),
        ];
        let causes: Vec<String> = causes.into_iter().flatten().collect();
        if rules.spec.suspend {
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
        } else if let Some((cause, _)) = &self.memo.failure {
            (false, "RunNotCreated", format!("cannot create a run: {cause}"))
        } else {
            (true, "Scheduled", format!("runs start {}", causes.join(" and ")))
        }
    }

    /// Creates a run if one is due. A trigger that fires while a run is unfinished, or outside the windows, is kept
    /// for later, and all that are kept give one run.
    async fn trigger(&mut self, rules: &Rules, status: &mut PolicyStatus) {
        if rules.spec.suspend || !rules.spec.triggers.node_changes {
            self.memo.bursts = self.bursts;
        }
        let own = self.own_runs().map(|run| run.id.created).max();
        let recorded = status.last_trigger_time.as_ref().map(report::instant);
        // The runs' own times come from another clock, and serve only if a crash kept the status from being written.
        let last = recorded.max(self.memo.created.as_ref().map(|(_, at)| *at)).or(own);
        status.last_trigger_time = last.map(report::time);
        if rules.spec.suspend {
            return;
        }
        // A plan can be made, and approved, at any time.
        let start = |due| {
            if rules.policy.mode == Mode::Enforce {
                rules.timing.opening(due)
            } else {
                Some(due)
            }
        };
        let mut due = rules.timing.due(self.policy.id.created, last);
        let cause = match due {
            Some(due) if due <= self.now => Some((Trigger::Schedule, due)),
            _ => (self.memo.bursts < self.bursts).then_some((Trigger::NodeChange, self.now)),
        };
        if let Some((trigger, at)) = cause.filter(|_| !self.is_busy()) {
            let retry = self.memo.failure.as_ref().map_or(self.now, |(_, retry)| *retry);
            match start(self.now.max(retry)) {
                Some(start) if start > self.now => self.wake_at(start),
                Some(_) if self.create_run(trigger, at).await => {
                    status.last_trigger_time = Some(report::time(self.now));
                    due = rules
                        .timing
                        .due(self.policy.id.created, Some(self.now.trunc_subsecs(0)));
                }
                _ => {}
            }
        }
        // A run that is overdue keeps its time, or the status would change on every pass.
        let next = due.and_then(|due| start(due.max(self.now)).map(|start| if start > self.now { start } else { due }));
        status.next_run_time = next.map(report::time);
        next.filter(|next| *next > self.now)
            .into_iter()
            .for_each(|next| self.wake_at(next));
    }

    fn is_busy(&mut self) -> bool {
        if let Some((name, at)) = self.memo.created.clone() {
            self.memo.shown |= self.runs.iter().any(|run| run.id.key.name == name);
            if !self.memo.shown && self.now < at + WATCH_LAG {
                self.wake_at(at + WATCH_LAG);
                return true;
            }
        }
        self.runs.iter().any(|run| !run.summary.phase.is_finished())
    }

    /// The run is named after the time it was due, so a successor that repeats this after a crash creates no second one.
    async fn create_run(&mut self, trigger: Trigger, due: DateTime<Utc>) -> bool {
        let (id, operator) = (&self.policy.id, &self.term.operator);
        let stem: String = id.key.name.chars().take(240).collect();
        // Long names that begin alike must not collide once they are cut.
        let stem = if stem.len() < id.key.name.len() {
            format!("{stem:.200}x{}", id.uid)
        } else {
            stem
        };
        let name = format!("{stem}-{}", due.timestamp());
        let owner = json!({
            "apiVersion": API_VERSION, "kind": Noun::Policy.kind(&id.key), "name": id.key.name, "uid": id.uid,
            "controller": true,
        });
        let mut run = DynamicObject::new(&name, &Noun::Run.resource(id.key.namespace.is_some()))
            .data(json!({"spec": {"policyRef": {"name": id.key.name}}}));
        run.metadata.owner_references = serde_json::from_value(json!([owner])).ok();
        run.metadata.annotations = Some([(TRIGGER_ANNOTATION.to_owned(), trigger.to_string())].into());

        match call(
            Noun::Run
                .api(&operator.client, &id.key)
                .create(&PostParams::default(), &run),
        )
        .await
        {
            Err(error) if error.code() != Some(409) => {
                self.complain("create_run", &error);
                self.memo.failure = Some((error.to_string().replace(&name, "(new)"), self.now + RETRY));
                false
            }
            _ => {
                tracing::info!(policy = %id.key, run = name, %trigger, "created a run");
                self.memo.created = Some((name, self.now.trunc_subsecs(0)));
                (self.memo.shown, self.memo.failure, self.memo.bursts) = (false, None, self.bursts);
                true
            }
        }
    }

    /// Runs that were created by hand, or from Git, are never the policy's to delete.
    fn own_runs(&self) -> impl Iterator<Item = &Arc<RunEntry>> {
        self.runs
            .iter()
            .filter(|run| run.owner.as_ref() == Some(&self.policy.id.uid))
    }

    async fn prune(&mut self, keep: usize) {
        let finished = self
            .own_runs()
            .filter(|run| run.summary.phase.is_finished() && !run.id.deleting);
        let mut finished: Vec<Arc<RunEntry>> = finished.cloned().collect();
        finished.sort_by_key(|run| std::cmp::Reverse(run.id.created));
        for run in finished.iter().skip(keep) {
            let preconditions = Some(Preconditions {
                uid: Some(run.id.uid.clone()),
                resource_version: None,
            });
            let params = DeleteParams {
                preconditions,
                ..DeleteParams::default()
            };
            let api = Noun::Run.api(&self.term.operator.client, &run.id.key);
            match call(api.delete(&run.id.key.name, &params)).await {
                Err(error) if !matches!(error.code(), Some(404 | 409)) => return self.complain("delete_run", &error),
                _ => {}
            }
        }
    }

    /// Whether it was written now.
    async fn write(&mut self, status: &PolicyStatus) -> bool {
        let policy = self.policy.clone();
        if self.memo.written.as_ref() == Some(&policy.status.version) {
            return false;
        }
        let api = Noun::Policy.api(&self.term.operator.client, &policy.id.key);
        match policy.status.replace(&api, &policy.id.key.name, &json!(status)).await {
            Ok(_) => self.memo.written = Some(policy.status.version.clone()),
            // The watch is about to bring the policy's new version, or its end.
            Err(error) if matches!(error.code(), Some(404 | 409)) => {}
            Err(error) => self.complain("write_policy_status", &error),
        }
        self.memo.written.as_ref() == Some(&policy.status.version)
    }

    fn complain(&mut self, operation: &'static str, error: &CallError) {
        tracing::warn!(policy = %self.policy.id.key, operation, %error, "a request failed, and will be made again");
        self.term.operator.metrics.count_error(operation);
        self.wake_at(self.now + RETRY);
    }

    fn wake_at(&mut self, time: DateTime<Utc>) {
        self.wake = self.wake.min(time);
    }
}
