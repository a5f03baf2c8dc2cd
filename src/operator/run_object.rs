//! Connects the engine to a run's API object: loads and writes its status, and reports Events and metrics.

use chrono::Utc;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{Api, api::DynamicObject};
use serde_json::{Value, json};

use super::{
    Leader,
    decision::RunContext,
    entries::RunEntry,
    objects::{APPLY_CRDS, ResourceType, StoredStatus, UNDECODABLE_RUN, Undecodable, decode_status, lacks_fields},
    run_watch::RunWatch,
};
use crate::{
    api::{Eviction, GoalOutcome, Phase, RunStatus, Trigger},
    engine::{CallError, Directives, Interrupted, RunOwner, Severity, call, persist},
    executor::{RunEvent, RunIdentity},
    report::{self, Caps},
};

/// Only a run's first warnings get an Event. Its status lists them all.
const MAX_WARNING_EVENTS: usize = 10;
const SUPERSEDED: &str = "Superseded";

pub struct RunObject {
    pub watch: RunWatch,
    trigger: Trigger,
    api: Api<DynamicObject>,
    /// Absent once the run is deleted.
    stored: Option<StoredStatus>,
    /// The phase in the stored status.
    phase: Phase,
    generation: Option<i64>,
    warnings: usize,
    /// The reasons and notes of Events about outcomes that are not stored yet. After a crash the run would find those
    /// outcomes again, so an Event that was sent sooner would be repeated.
    deferred_warnings: Vec<(String, String)>,
}

pub enum Loaded {
    Gone,
    Status(Box<RunStatus>),
    /// Nothing may be written then, or what this release cannot read would be lost.
    Undecodable {
        fault: Undecodable,
        is_finished: bool,
    },
}

impl RunObject {
    pub fn new(leader: Leader, run: &RunEntry) -> Self {
        Self {
            api: ResourceType::Run.api(&leader.operator.client, &run.meta.key),
            watch: RunWatch {
                leader,
                key: run.meta.key.clone(),
                uid: run.meta.uid.clone(),
                policy: run.policy_key(),
                since: Utc::now(),
                exists: false,
                plan_id: None,
                loaded_executor: None,
            },
            trigger: run.trigger,
            stored: None,
            phase: run.summary.phase,
            generation: run.meta.generation,
            warnings: 0,
            deferred_warnings: Vec::new(),
        }
    }

    pub fn identity(&self) -> RunIdentity {
        let tenant = self.watch.key.namespace.clone();
        let of_policy = self
            .watch
            .policy
            .as_ref()
            .map(|policy| format!(" of policy {}", policy.name));
        RunIdentity {
            id: self.watch.uid.as_str().into(),
            title: format!(
                "{} {}{}",
                ResourceType::Run.kind(&self.watch.key),
                self.watch.key.name,
                of_policy.unwrap_or_default()
            ),
            namespaces: self.watch.leader.operator.options.namespaces_for(tenant.as_deref()),
            tenant,
            policy_name: self.watch.policy.as_ref().map(|policy| policy.name.clone()),
            caps: Caps::STORED,
        }
    }

    /// Reads the status from the API server, since the watch may lag behind a former leader's last write.
    pub async fn load(&mut self) -> Result<Loaded, Interrupted> {
        self.deferred_warnings.clear();
        let fetched = persist(|| self.fetch()).await.map_err(Interrupted::Status)?;
        (self.watch.exists, self.stored) = (fetched.is_some(), fetched);
        let Some(stored) = &self.stored else {
            return Ok(Loaded::Gone);
        };
        let (status, faults) = decode_status::<RunStatus>(&stored.json);
        (self.phase, self.watch.plan_id) = (status.phase, status.plan_id.clone());
        self.watch.loaded_executor.clone_from(&status.executor);
        Ok(match faults.into_iter().next() {
            None => Loaded::Status(Box::new(status)),
            Some(fault) => Loaded::Undecodable {
                fault,
                is_finished: status.phase.is_finished(),
            },
        })
    }

    /// Logs that the run is left alone, and says so in an Event on it.
    pub fn announce_undecodable(&self, fault: &Undecodable) {
        tracing::warn!("leaving the run alone: {fault}");
        let regarding = ResourceType::Run.reference(&self.watch.key, &self.watch.uid);
        let note = format!("the run is left alone, since {}", fault.advice());
        (self.watch.leader.operator.events).publish(&regarding, Severity::Warning, UNDECODABLE_RUN, &note);
    }

    /// Makes this process the executor of a run that another one started. The rest of the status stays as it is.
    pub async fn take_over(&mut self) -> Result<(), Interrupted> {
        let Some(stored) = &self.stored else { return Ok(()) };
        let mut json = stored.json.clone();
        json["executor"] = json!(self.watch.leader.executor);
        // Old CRDs show here, before a write in this release's format has replaced the journal.
        self.store(&json, "executor").await
    }

    async fn fetch(&self) -> Result<Option<StoredStatus>, CallError> {
        let found = call(self.api.get_opt(&self.watch.key.name)).await?;
        let same = found.filter(|object| object.metadata.uid.as_ref() == Some(&self.watch.uid));
        Ok(same.map(|mut object| StoredStatus::take(&mut object)))
    }

    /// Writes the status if it differs from the stored one. Fails unless the field `required` was stored in full.
    async fn store(&mut self, status: &Value, required: &str) -> Result<(), Interrupted> {
        if self.stored.as_ref().is_none_or(|stored| stored.json == *status) {
            return Ok(());
        }
        let result = self.write(status).await.and_then(|stored| {
            (self.watch.exists, self.stored) = (stored.is_some(), stored);
            match &self.stored {
                Some(stored) if lacks_fields(&stored.json[required], &status[required]) => Err(CallError::lasting(
                    "FieldsDropped",
                    &format!(
                        "the API server dropped fields of status.{required} because the CRDs are older than the \
                         operator; apply the new CRDs with `{APPLY_CRDS}`"
                    ),
                )),
                _ => Ok(()),
            }
        });
        result.map_err(|error| {
            self.watch.leader.operator.metrics.count_error("write_run_status");
            Interrupted::Status(error)
        })
    }

    /// Returns the status as stored. It is written again after a conflict only if no one else has changed it, which is
    /// so when a user edited the spec, or when the reply to an earlier write was lost.
    async fn write(&self, status: &Value) -> Result<Option<StoredStatus>, CallError> {
        let Some(known) = &self.stored else { return Ok(None) };
        let replace = async |stored: &StoredStatus| {
            if !self.watch.leader.lease.is_held() {
                return Err(CallError::Unanswered("this operator may have lost its Lease".into()));
            }
            match stored.replace(&self.api, &self.watch.key.name, status).await {
                Err(error) if error.code() == Some(404) => Ok(None),
                result => result.map(Some),
            }
        };
        match replace(known).await {
            Err(error) if error.is_transient() => {}
            result => return result,
        }
        persist(|| async {
            match self.fetch().await? {
                Some(fresh) if fresh.json == *status => Ok(Some(fresh)),
                Some(fresh)
                    if fresh.json == known.json || fresh.json["executor"] == json!(self.watch.leader.executor) =>
                {
                    replace(&fresh).await
                }
                Some(_) => Err(CallError::lasting(
                    SUPERSEDED,
                    "another operator has written it in the meantime",
                )),
                None => Ok(None),
            }
        })
        .await
    }

    fn announce_phase(&self, status: &RunStatus) {
        let complete = status.conditions.iter().find(|condition| condition.type_ == "Complete");
        let message = complete.map_or("", |condition| &condition.message);
        let skipped = status.totals.skipped;
        tracing::info!(phase = %status.phase, evicted = status.totals.evicted, skipped, "{message}");
        match status.phase {
            Phase::Pending => {}
            Phase::Running => self.publish(
                Severity::Normal,
                "Started",
                &format!("started by trigger {}", self.trigger),
            ),
            Phase::AwaitingApproval => self.publish(Severity::Normal, "AwaitingApproval", message),
            Phase::Succeeded | Phase::Cancelled => {
                self.publish(
                    Severity::Normal,
                    &status.phase.to_string(),
                    &format!("{message}; {skipped} skipped"),
                );
            }
            Phase::Failed => {
                let reason = complete.map_or("", |condition| &condition.reason);
                self.publish(
                    Severity::Warning,
                    "Failed",
                    &format!("{reason}: {}", self.redact(message)),
                );
            }
        }
        if status.phase.is_finished() {
            self.watch.leader.operator.metrics.count_run(status);
        }
    }

    /// Publishes an Event on the run, and another on its policy.
    fn publish(&self, severity: Severity, reason: &str, note: &str) {
        let operator = &self.watch.leader.operator;
        operator.events.publish(
            &ResourceType::Run.reference(&self.watch.key, &self.watch.uid),
            severity,
            reason,
            note,
        );
        if let Some(policy) = self.policy_reference() {
            operator.events.publish(
                &policy,
                severity,
                &format!("Run{reason}"),
                &format!("run {}: {note}", self.watch.key.name),
            );
        }
    }

    fn policy_reference(&self) -> Option<ObjectReference> {
        let policy = self.watch.context().ok()?.policy?;
        Some(ResourceType::Policy.reference(&policy.meta.key, &policy.meta.uid))
    }

    /// Events about cluster-scoped objects land in the namespace `default`, whose users must not learn of other
    /// namespaces' pods from them.
    fn redact<'a>(&self, details: &'a str) -> &'a str {
        if self.watch.key.namespace.is_some() {
            details
        } else {
            "the run's status has the details"
        }
    }

    /// With `after_store`, the Event waits for the next write of the status, if there will be one.
    fn warn(&mut self, reason: &str, details: &str, after_store: bool) {
        self.warnings += 1;
        if self.warnings > MAX_WARNING_EVENTS {
            return;
        }
        let note = self.redact(details);
        if after_store && !self.phase.is_finished() {
            self.deferred_warnings.push((reason.to_owned(), note.to_owned()));
        } else {
            self.publish(Severity::Warning, reason, note);
        }
    }

    fn is_outcome_stored(&self, eviction: &Eviction) -> bool {
        let rows = self
            .stored
            .as_ref()
            .and_then(|stored| stored.json["evictions"].as_array());
        let mut rows = rows.into_iter().flatten();
        rows.any(|row| row["uid"] == eviction.uid && row["outcome"] == json!(eviction.outcome))
    }
}

/// Whether the run was interrupted because another operator wrote its status.
pub fn is_superseded(error: &Interrupted) -> bool {
    matches!(error, Interrupted::Status(CallError::Refused(status)) if status.reason == SUPERSEDED)
}

impl RunOwner for RunObject {
    fn directives(&self) -> Directives {
        let watch = self.watch.clone();
        Box::new(move |now| watch.directive(now))
    }

    async fn record(&mut self, status: &RunStatus) -> Result<(), Interrupted> {
        if let Ok(RunContext { run: Some(run), .. }) = self.watch.context() {
            self.generation = run.meta.generation;
        }
        let mut json = json!(status);
        (json["observedGeneration"], json["trigger"]) = (json!(self.generation), json!(self.trigger));
        // Whoever moves a run on to its next phase becomes its executor. A run that only waits needs none.
        let executor = if status.phase != self.phase && status.phase != Phase::Pending {
            Some(json!(self.watch.leader.executor))
        } else {
            (self.stored.as_ref()).and_then(|stored| stored.json.get("executor").cloned())
        };
        if let Some(executor) = executor {
            json["executor"] = executor;
        }
        self.store(&json, "journal").await?;
        for (reason, note) in std::mem::take(&mut self.deferred_warnings) {
            self.publish(Severity::Warning, &reason, &note);
        }
        self.watch.plan_id.clone_from(&status.plan_id);
        if std::mem::replace(&mut self.phase, status.phase) != status.phase {
            self.announce_phase(status);
        }
        Ok(())
    }

    fn observe(&mut self, event: &RunEvent) {
        self.watch.leader.operator.metrics.observe(event);
        match event {
            RunEvent::Finished {
                row,
                warning: Some(warning),
                ..
            }
            | RunEvent::ReplacementCrashed { row, warning } => {
                self.warn(&row.outcome.to_string(), warning, !self.is_outcome_stored(row))
            }
            RunEvent::GoalEnded(goal) if goal.outcome == GoalOutcome::Abandoned => {
                self.warn("GoalAbandoned", &report::explain_goal(goal), false);
            }
            RunEvent::RequestEnded(request) if request.downtime => {
                self.warn(
                    "WorkloadWentDown",
                    &format!("{}: {}", request.pod, report::describe_request(request)),
                    false,
                );
            }
            RunEvent::Refused { pod, refusal } => {
                self.warn("EvictionRefused", &format!("{pod}: {}", refusal.message), false);
            }
            _ => {}
        }
    }
}
