//! What the operator's watches say of one run, and what follows from that for the run's next step.

use chrono::{DateTime, Utc};

use super::{Leader, PauseState, decision::RunContext, objects::ObjectKey};
use crate::{api::Executor, executor::Directive};

#[derive(Clone)]
pub struct RunWatch {
    pub leader: Leader,
    pub key: ObjectKey,
    pub uid: String,
    pub policy: Option<ObjectKey>,
    pub since: DateTime<Utc>,
    /// False once the API server has said that the run is deleted.
    pub exists: bool,
    /// As the stored status has it.
    pub plan_id: Option<String>,
    /// The executor in the status when it was last loaded.
    pub loaded_executor: Option<Executor>,
}

impl RunWatch {
    /// Fails with the cause if nothing may be decided now.
    pub fn context(&self) -> Result<RunContext, String> {
        if !self.leader.lease.is_held() {
            return Err("this operator may have lost its Lease".into());
        }
        let operator = &self.leader.operator;
        operator.resources.read(|resources| RunContext {
            run: (resources.runs.get(&self.key))
                .filter(|run| run.meta.uid == self.uid && self.exists)
                .cloned(),
            policy: self.policy.as_ref().and_then(|key| resources.policy(key)),
            excluded: operator.options.why_excluded(self.key.namespace.as_deref()),
            since: self.since,
        })
    }

    /// Whether another operator has started or taken over the run since it was loaded.
    pub fn has_new_executor(&self, context: &RunContext) -> bool {
        let executor = context.run.as_ref().and_then(|run| run.summary.executor.as_ref());
        executor.is_some_and(|found| *found != self.leader.executor && Some(found) != self.loaded_executor.as_ref())
    }

    pub fn directive(&self, now: DateTime<Utc>) -> Directive {
        let operator = &self.leader.operator;
        if operator.shutdown.is_cancelled() {
            let has_successor = operator.has_other_replicas();
            return Directive::Leave { has_successor };
        }
        match self.context() {
            Err(cause) => Directive::Wait(cause),
            // The next write of the status then ends this process's part in the run.
            Ok(context) if self.has_new_executor(&context) => Directive::Wait("another operator took over".into()),
            Ok(context) => match (context.directive(self.plan_id.as_deref(), now), operator.pause_state()) {
                (Directive::Go(_), PauseState::On(message)) => Directive::Pause(message),
                (go @ Directive::Go(_), pause) => pause.reason_to_wait().map_or(go, Directive::Wait),
                (directive, _) => directive,
            },
        }
    }
}
