//! One reconciliation of one policy.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::{DeleteParams, Preconditions};
use serde_json::json;

use super::RequestFailed;
use crate::{
    api::{LastRun, Mode, Phase, PolicyStatus},
    engine::{PERMISSION_MAX_AGE, Severity, call},
    executor::PolicyBackOff,
    operator::{
        Leader, PauseState,
        entries::{PolicyEntry, RunEntry, ValidSpec},
        objects::ResourceType,
    },
    report::{RunState, set_condition},
};

/// Every policy is reconciled this often even without a change, in case the clock was set.
const RESYNC_INTERVAL: TimeDelta = TimeDelta::minutes(1);
/// Changes that come closer together than this share one write of the status.
const WRITE_INTERVAL: TimeDelta = TimeDelta::milliseconds(200);

/// What the leader knows about a policy that the watches do not show yet.
#[derive(Default)]
pub struct PolicyState {
    pub uid: String,
    /// How many bursts of node changes have been handled.
    pub bursts: u64,
    /// The last run that was created here, and when.
    pub created: Option<(String, DateTime<Utc>)>,
    /// Whether the watch has shown that run.
    pub created_run_seen: bool,
    /// Why the last run could not be created, and when to try again.
    pub failure: Option<(String, DateTime<Utc>)>,
    /// What the policy needs and the installation lacks.
    missing: Option<RunState>,
    /// The resource version of the policy whose status was last replaced, and when.
    written: Option<(String, DateTime<Utc>)>,
}

pub struct Reconciliation<'a> {
    pub leader: &'a Leader,
    pub policy: &'a PolicyEntry,
    /// All runs that refer to the policy, including those created by hand.
    pub runs: Vec<Arc<RunEntry>>,
    pub state: PolicyState,
    /// How many bursts of node changes have ended.
    pub bursts: u64,
    pub now: DateTime<Utc>,
    /// When to reconcile again if nothing changes.
    pub requeue_at: DateTime<Utc>,
}

impl PolicyState {
    /// Node changes from before the policy was first seen start no run.
    pub fn new(policy: &PolicyEntry, bursts: u64) -> Self {
        Self {
            uid: policy.meta.uid.clone(),
            bursts,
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
        bursts: u64,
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
        let stored: PolicyStatus = policy.status.decode();
        let mut status = stored.clone();
        status.observed_generation = policy.meta.generation;
        status.last_run = self.last_run(status.last_run.take());
        status.next_run_time = None;

        let valid = match operator.options.why_excluded(policy.meta.key.namespace.as_deref()) {
            Some(message) => Err(("NamespaceNotServed", message)),
            None => policy.valid.clone().map_err(|cause| ("InvalidSpec", cause)),
        };
        let (ready, reason, message) = match &valid {
            Ok(valid) => self.trigger_if_ready(valid, &mut status).await,
            Err((reason, message)) => (false, *reason, message.clone()),
        };
        set_condition(&mut status.conditions, "Ready", ready, reason, &message, self.now);
        // For kstatus: only an edit can help.
        match valid {
            Ok(_) => status.conditions.retain(|condition| condition.type_ != "Stalled"),
            Err(_) => set_condition(&mut status.conditions, "Stalled", true, reason, &message, self.now),
        }

        match operator.pause_state() {
            PauseState::On(message) => {
                set_condition(&mut status.conditions, "Paused", true, "Paused", &message, self.now)
            }
            PauseState::Off => status.conditions.retain(|condition| condition.type_ != "Paused"),
            _ => {}
        }

        if status != stored {
            let newly_failing = !ready && ready_condition(&status) != ready_condition(&stored);
            if self.write(&status).await? && newly_failing {
                let regarding = ResourceType::Policy.reference(&policy.meta.key, &policy.meta.uid);
                operator.events.publish(&regarding, Severity::Warning, reason, &message);
            }
        } else if let Ok(valid) = valid {
            // Prune only once the status is up to date, so that no run is deleted before `lastRun` shows it.
            self.prune(valid.spec.history_limit()).await?;
        }
        Ok(())
    }

    /// Returns the Ready condition's status, reason and message.
    async fn trigger_if_ready(&mut self, valid: &ValidSpec, status: &mut PolicyStatus) -> (bool, &'static str, String) {
        let missing = self.missing_from_installation(valid).await;
        // A dry run needs nothing optional, so it is a way to see what turning the switch would bring.
        if let Some(missing) = missing.as_ref().filter(|_| valid.policy.mode != Mode::DryRun) {
            return (false, missing.reason.into(), missing.message.clone());
        }
        let back_off = self.back_off(valid).await;
        let not_before = back_off.as_ref().map(|back_off| back_off.until);
        self.trigger(valid, not_before, status).await;
        let (ready, reason, message) = self.readiness_with(valid, back_off.as_ref());
        let caveat = missing.map(|missing| format!("; outside a dry run, {}", missing.message));
        (ready, reason, message + &caveat.unwrap_or_default())
    }

    /// If the API server does not answer, the last answer holds. A run asks again before it evicts.
    async fn missing_from_installation(&mut self, valid: &ValidSpec) -> Option<RunState> {
        let namespaces = (self.leader.operator.options).namespaces_for(self.policy.meta.key.namespace.as_deref());
        if let Ok(missing) = self
            .leader
            .engine
            .missing_for(&valid.policy, namespaces.as_deref())
            .await
        {
            self.state.missing = missing;
        }
        // No watch shows that a permission was granted.
        if self.state.missing.is_some() {
            self.requeue_by(self.now + PERMISSION_MAX_AGE * 2);
        }
        self.state.missing.clone()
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

    fn readiness_with(&self, valid: &ValidSpec, back_off: Option<&PolicyBackOff>) -> (bool, &'static str, String) {
        let (ready, reason, message) = self.readiness(valid);
        match back_off {
            Some(back_off) if back_off.until > self.now => (false, "BackingOff", back_off.message(self.now)),
            Some(back_off) => (ready, reason, format!("{message}; {}", back_off.message(self.now))),
            None => (ready, reason, message),
        }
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
            triggers
                .pending_pods
                .then(|| "when a pod stays unschedulable".to_owned()),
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

    /// Runs that were created by hand, or from Git, are never the policy's to delete.
    pub fn own_runs(&self) -> impl Iterator<Item = &Arc<RunEntry>> {
        self.runs
            .iter()
            .filter(|run| run.owner.as_ref() == Some(&self.policy.meta.uid))
    }

    async fn prune(&self, keep: usize) -> Result<(), RequestFailed> {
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
                Err(source) if !matches!(source.code(), Some(404 | 409)) => {
                    return Err(RequestFailed {
                        operation: "delete_run",
                        source,
                    });
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Returns whether this call wrote the status.
    async fn write(&mut self, status: &PolicyStatus) -> Result<bool, RequestFailed> {
        let (key, stored) = (&self.policy.meta.key, &self.policy.status);
        match self.state.written {
            // The watch has yet to show the last write.
            Some((ref version, _)) if *version == stored.version => return Ok(false),
            Some((_, at)) if (at..at + WRITE_INTERVAL).contains(&self.now) => {
                self.requeue_by(at + WRITE_INTERVAL);
                return Ok(false);
            }
            _ => {}
        }
        let api = ResourceType::Policy.api(&self.leader.operator.client, key);
        match stored.replace(&api, &key.name, &json!(status)).await {
            Ok(_) => {
                self.state.written = Some((stored.version.clone(), self.now));
                Ok(true)
            }
            // The watch is about to bring the policy's new version, or its deletion.
            Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(false),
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
