//! A run object as the executor's host: where its orders come from, and where its status, Events and metrics go.

use chrono::{DateTime, Utc};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{Api, api::DynamicObject};
use serde_json::json;

use super::{
    Term,
    admission::Situation,
    catalog::{Contents, RunEntry},
    objects::{Key, Noun, StoredStatus},
};
use crate::{
    api::{Phase, RunStatus, Trigger},
    execute::{CallError, Directive, Interrupted, RunEvent, RunIdentity, RunOwner, Severity, call, persist},
    report::Caps,
};

/// So many of a run's troubles get an Event. Its status has them all.
const WARNINGS: usize = 10;

pub struct RunObject {
    term: Term,
    key: Key,
    uid: String,
    trigger: Trigger,
    policy: Option<Key>,
    since: DateTime<Utc>,
    api: Api<DynamicObject>,
    /// Absent once the run is deleted.
    stored: Option<StoredStatus>,
    /// Of the stored status.
    phase: Phase,
    plan_id: Option<String>,
    generation: Option<i64>,
    warnings: usize,
}

impl RunObject {
    pub fn new(term: Term, run: &RunEntry) -> Self {
        Self {
            api: Noun::Run.api(&term.operator.client, &run.id.key),
            term,
            key: run.id.key.clone(),
            uid: run.id.uid.clone(),
            trigger: run.trigger,
            policy: run.policy_key(),
            since: Utc::now(),
            stored: None,
            phase: run.summary.phase,
            plan_id: None,
            generation: run.id.generation,
            warnings: 0,
        }
    }

    pub fn assignment(&self) -> RunIdentity {
        let tenant = self.key.namespace.clone();
        RunIdentity {
            id: self.uid.as_str().into(),
            title: format!("{} {}", Noun::Run.kind(&self.key), self.key.name),
            namespaces: tenant
                .clone()
                .map(|own| vec![own])
                .or_else(|| self.term.operator.options.only_namespaces.clone()),
            tenant,
            policy_name: self.policy.as_ref().map_or(&self.uid, |policy| &policy.name).clone(),
            caps: Caps::STORED,
        }
    }

    /// Reads the status from the API server, since the watch may lag behind a former leader's last write. None if the
    /// run has gone.
    pub async fn load(&mut self) -> Result<Option<RunStatus>, Interrupted> {
        self.stored = persist(|| self.fetch()).await.map_err(Interrupted::Status)?;
        let status: Option<RunStatus> = self.stored.as_ref().map(StoredStatus::decode);
        if let Some(status) = &status {
            (self.phase, self.plan_id) = (status.phase, status.plan_id.clone());
        }
        Ok(status)
    }

    async fn fetch(&self) -> Result<Option<StoredStatus>, CallError> {
        let found = call(self.api.get_opt(&self.key.name)).await?;
        let same = found.filter(|object| object.metadata.uid.as_ref() == Some(&self.uid));
        Ok(same.map(|mut object| StoredStatus::take(&mut object)))
    }

    /// Fails with the cause if nothing may be decided now.
    pub fn situation(&self) -> Result<Situation, String> {
        if !self.term.fence.holds() {
            return Err("the lease is in doubt".into());
        }
        let operator = &self.term.operator;
        operator.catalog.read(|Contents { runs, policies, .. }| Situation {
            run: runs
                .get(&self.key)
                .filter(|run| run.id.uid == self.uid && self.stored.is_some())
                .cloned(),
            policy: self.policy.as_ref().and_then(|key| policies.get(key)).cloned(),
            excluded: operator.options.excludes(self.key.namespace.as_deref()),
            since: self.since,
        })
    }

    /// Gives what is stored afterwards. A conflict most often means that a user edited the spec.
    async fn write(&self, status: &serde_json::Value) -> Result<Option<StoredStatus>, CallError> {
        let Some(known) = &self.stored else { return Ok(None) };
        let replace = async |stored: &StoredStatus| {
            if !self.term.fence.holds() {
                return Err(CallError::Unanswered("the lease is in doubt".into()));
            }
            match stored.replace(&self.api, &self.key.name, status).await {
                Err(error) if error.code() == Some(404) => Ok(None),
                result => result.map(Some),
            }
        };
        match replace(known).await {
            Err(error) if error.is_passing() => {}
            result => return result,
        }
        persist(|| async {
            match self.fetch().await? {
                Some(fresh) => replace(&fresh).await,
                None => Ok(None),
            }
        })
        .await
    }

    fn announce(&self, status: &RunStatus) {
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
                    &format!("{reason}: {}", self.discreet(message)),
                );
            }
        }
        if status.phase.is_finished() {
            self.term.operator.metrics.count_run(status);
        }
    }

    /// On the run, and on its policy.
    fn publish(&self, severity: Severity, reason: &str, note: &str) {
        let operator = &self.term.operator;
        operator
            .events
            .publish(&Noun::Run.reference(&self.key, &self.uid), severity, reason, note);
        if let Some(policy) = self.policy_reference() {
            operator.events.publish(
                &policy,
                severity,
                &format!("Run{reason}"),
                &format!("run {}: {note}", self.key.name),
            );
        }
    }

    fn policy_reference(&self) -> Option<ObjectReference> {
        let policy = self.situation().ok()?.policy?;
        Some(Noun::Policy.reference(&policy.id.key, &policy.id.uid))
    }

    /// Events about cluster-scoped objects land in the namespace `default`, whose users must not learn of other
    /// namespaces' pods from them.
    fn discreet<'a>(&self, particulars: &'a str) -> &'a str {
        if self.key.namespace.is_some() {
            particulars
        } else {
            "the run's status has the particulars"
        }
    }

    fn warn(&mut self, reason: &str, particulars: &str) {
        self.warnings += 1;
        if self.warnings <= WARNINGS {
            self.publish(Severity::Warning, reason, self.discreet(particulars));
        }
    }
}

impl RunOwner for RunObject {
    fn directive(&self, now: DateTime<Utc>) -> Directive {
        if self.term.operator.leaving.is_cancelled() {
            return Directive::Leave;
        }
        self.situation().map_or_else(Directive::Hold, |situation| {
            situation.directive(self.plan_id.as_deref(), now)
        })
    }

    async fn record(&mut self, status: &RunStatus) -> Result<(), Interrupted> {
        if let Ok(Situation { run: Some(run), .. }) = self.situation() {
            self.generation = run.id.generation;
        }
        let mut json = json!(status);
        (json["observedGeneration"], json["trigger"]) = (json!(self.generation), json!(self.trigger));
        if self.stored.as_ref().is_some_and(|stored| stored.json != json) {
            let written = self.write(&json).await;
            self.stored = written.map_err(|error| {
                self.term.operator.metrics.count_error("write_run_status");
                Interrupted::Status(error)
            })?;
        }
        self.plan_id.clone_from(&status.plan_id);
        if std::mem::replace(&mut self.phase, status.phase) != status.phase {
            self.announce(status);
        }
        Ok(())
    }

    fn observe(&mut self, event: RunEvent<'_>) {
        event.log();
        self.term.operator.metrics.observe(event);
        match event {
            RunEvent::Finished {
                row,
                trouble: Some(trouble),
                ..
            } => self.warn(&row.outcome.to_string(), trouble),
            RunEvent::Refused { pod, message, .. } => self.warn("EvictionRefused", &format!("{pod}: {message}")),
            _ => {}
        }
    }
}
