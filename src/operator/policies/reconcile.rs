//! One reconciliation of one policy.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde_json::json;

use super::{
    RequestFailed,
    health::{Readiness, StrategyProblems, WEBHOOK_PENDING},
    node_changes::NodeBursts,
};
use crate::{
    api::{Mode, PolicyStatus},
    engine::{Missing, Severity},
    executor::PolicyBackOff,
    operator::{
        Leader, PauseState,
        entries::{PolicyEntry, RunEntry, ValidSpec},
        objects::{ResourceType, decode_status},
    },
    report::{Reason, RunState, set_condition, set_degraded},
};

/// Every policy is reconciled this often even without a change, in case the clock was set.
const RESYNC_INTERVAL: TimeDelta = TimeDelta::minutes(1);
/// Changes that come closer together than this share one write of the status.
const WRITE_INTERVAL: TimeDelta = TimeDelta::milliseconds(200);

/// What the leader knows about a policy that the watches do not show yet.
#[derive(Default)]
pub struct PolicyState {
    pub uid: String,
    /// The last run that was created here, and when.
    pub created: Option<(String, DateTime<Utc>)>,
    /// Whether the watch has shown that run.
    pub created_run_seen: bool,
    /// Why the last run could not be created, and when to try again.
    pub failure: Option<(String, DateTime<Utc>)>,
    /// What the policy needs and the installation lacks.
    pub missing: Missing,
    pub strategy_problems: Option<StrategyProblems>,
    /// The resource version of the policy whose status was last replaced, and when.
    written: Option<(String, DateTime<Utc>)>,
}

/// What became of a new status.
enum Written {
    Unchanged,
    Changed,
    /// Another reconciliation will write it.
    Later,
}

pub struct Reconciliation<'a> {
    pub leader: &'a Leader,
    pub policy: &'a PolicyEntry,
    /// All runs that refer to the policy, including those created by hand.
    pub runs: Vec<Arc<RunEntry>>,
    pub state: PolicyState,
    pub bursts: &'a NodeBursts,
    pub now: DateTime<Utc>,
    /// When to reconcile again if nothing changes.
    pub requeue_at: DateTime<Utc>,
}

impl PolicyState {
    pub fn new(policy: &PolicyEntry) -> Self {
        Self {
            uid: policy.meta.uid.clone(),
            ..Self::default()
        }
    }
}

impl<'a> Reconciliation<'a> {
    pub fn new(
        leader: &'a Leader,
        policy: &'a PolicyEntry,
        runs: Vec<Arc<RunEntry>>,
        state: PolicyState,
        bursts: &'a NodeBursts,
    ) -> Self {
        let now = Utc::now();
        Self {
            leader,
            policy,
            runs,
            state,
            bursts,
            now,
            requeue_at: now + RESYNC_INTERVAL,
        }
    }

    pub(super) async fn run(&mut self) -> Result<(), RequestFailed> {
        let (policy, operator) = (self.policy, &self.leader.operator);
        if policy.meta.deleting {
            return Ok(());
        }
        // A field that does not decode is worked out anew, and the others, such as the history, are kept.
        let (stored, faults) = decode_status::<PolicyStatus>(&policy.status.json);
        let mut status = stored.clone();
        status.observed_generation = policy.meta.generation;
        status.last_run = self.last_run(status.last_run.take());
        status.next_run_time = None;

        let valid = match operator.options.why_excluded(policy.meta.key.namespace.as_deref()) {
            Some(message) => Err(("NamespaceNotServed", message)),
            None => policy.valid.clone().map_err(|cause| ("InvalidSpec", cause)),
        };
        if valid.is_err() || stored.observed_generation != status.observed_generation {
            status.problems.clear();
        }
        let readiness = match &valid {
            Ok(valid) => {
                self.count_finished_runs(valid, &mut status.history);
                self.observe_bill(valid, &mut status.history).await;
                self.trigger_if_ready(valid, &mut status).await
            }
            Err((reason, message)) => (false, (*reason).to_owned(), message.clone()),
        };
        let (ready, reason, message) = &readiness;
        set_condition(&mut status.conditions, "Ready", *ready, reason, message, self.now);
        set_degraded(&mut status.conditions, &status.problems, self.now);
        // For kstatus: only an edit can help.
        match valid {
            Ok(_) => status.conditions.retain(|condition| condition.type_ != "Stalled"),
            Err(_) => set_condition(&mut status.conditions, "Stalled", true, reason, message, self.now),
        }

        match operator.pause_state() {
            PauseState::On(message) => {
                set_condition(&mut status.conditions, "Paused", true, "Paused", &message, self.now)
            }
            PauseState::Off => status.conditions.retain(|condition| condition.type_ != "Paused"),
            _ => {}
        }

        status.state = Some(self.state_in_one_word(&status, &readiness));

        let written = if status == stored {
            Written::Unchanged
        } else {
            self.write(&status).await?
        };
        for fault in faults.iter().filter(|_| matches!(written, Written::Changed)) {
            tracing::warn!(policy = %policy.meta.key, "replaced a field of the policy's status: {fault}");
        }
        match (written, valid) {
            (Written::Changed, _)
                if !ready && reason != WEBHOOK_PENDING && ready_condition(&status) != ready_condition(&stored) =>
            {
                let regarding = ResourceType::Policy.reference(&policy.meta.key, &policy.meta.uid);
                operator.events.publish(&regarding, Severity::Warning, reason, message);
            }
            // Prune only once the status is up to date, so that no run is deleted before it is counted.
            (Written::Unchanged, Ok(valid)) => self.prune(valid.spec.history_limit).await?,
            _ => {}
        }
        Ok(())
    }

    /// Starts a run if one is due and may evict, and notes the policy's problems.
    async fn trigger_if_ready(&mut self, valid: &ValidSpec, status: &mut PolicyStatus) -> Readiness {
        let missing = self.missing_from_installation(valid).await;
        let is_blocking =
            |state: &RunState| valid.policy.mode != Mode::DryRun || state.reason == Reason::InterceptionNotEnabled;
        let blocking = missing.blocking.filter(is_blocking);
        let back_off = self.back_off(valid).await;
        if blocking.is_none() {
            self.trigger(valid, back_off.as_ref(), status).await;
        }
        let mut stored = std::mem::take(&mut status.problems);
        stored.retain(|problem| !problem.strategies.is_empty());
        let of_strategies = self.strategy_problems(valid).await.unwrap_or(stored);
        status.problems = missing.problems.into_iter().chain(of_strategies).collect();
        match blocking {
            Some(state) => (false, state.reason.to_string(), state.message),
            None => self.readiness(valid, back_off.as_ref(), &status.problems),
        }
    }

    /// A policy that evicts nothing anyway has no need to back off.
    async fn back_off(&mut self, valid: &ValidSpec) -> Option<PolicyBackOff> {
        if valid.spec.suspend || valid.policy.mode == Mode::DryRun {
            return None;
        }
        let key = &self.policy.meta.key;
        let back_off = self
            .leader
            .engine
            .policy_back_off(key.namespace.as_deref(), &key.name)
            .await?;
        if back_off.until > self.now {
            self.requeue_by(back_off.until);
        }
        Some(back_off)
    }

    async fn write(&mut self, status: &PolicyStatus) -> Result<Written, RequestFailed> {
        let (key, stored) = (&self.policy.meta.key, &self.policy.status);
        match self.state.written {
            // The watch has yet to show the last write.
            Some((ref version, _)) if *version == stored.version => return Ok(Written::Later),
            Some((_, at)) if (at..at + WRITE_INTERVAL).contains(&self.now) => {
                self.requeue_by(at + WRITE_INTERVAL);
                return Ok(Written::Later);
            }
            _ => {}
        }
        let api = ResourceType::Policy.api(&self.leader.operator.client, key);
        match stored.replace(&api, &key.name, &json!(status)).await {
            // CRDs that are older than the operator drop the fields that they lack, and no watch shows such a write.
            Ok(now_stored) if now_stored.version == stored.version => Ok(Written::Unchanged),
            Ok(_) => {
                self.state.written = Some((stored.version.clone(), self.now));
                Ok(Written::Changed)
            }
            // The watch is about to bring the policy's new version, or its deletion.
            Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(Written::Later),
            Err(source) => Err(RequestFailed {
                operation: "write_policy_status",
                source,
            }),
        }
    }

    pub fn requeue_by(&mut self, time: DateTime<Utc>) {
        self.requeue_at = self.requeue_at.min(time);
    }
}

fn ready_condition(status: &PolicyStatus) -> Option<&Condition> {
    status.conditions.iter().find(|condition| condition.type_ == "Ready")
}
