//! What a run may do now, by its own spec and its policy's. The stricter of the two always wins.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

use super::catalog::{PolicyEntry, Rules, RunEntry};
use crate::{
    api::{GoDuration, Mode, Policy, RunSpec, RunStatus},
    execute::Directive,
    report::{self, Reason, RunState},
    timing::clock,
};

/// GitOps tools apply objects in any order.
const POLICY_PATIENCE: TimeDelta = TimeDelta::minutes(1);

/// A run and its policy, as the watches have them.
pub struct Situation {
    /// Absent once it is deleted.
    pub run: Option<Arc<RunEntry>>,
    pub policy: Option<Arc<PolicyEntry>>,
    /// Why the run's namespace is not served, if so.
    pub excluded: Option<String>,
    /// When this process began to look after the run.
    pub since: DateTime<Utc>,
}

/// The next step of a run that is not evicting yet.
#[derive(Debug, PartialEq)]
pub enum Next {
    /// Wait or end, as the reason's phase says.
    Report(RunState),
    DryRun(Arc<Policy>),
    PublishPlan(Arc<Policy>),
    Evict {
        policy: Arc<Policy>,
        approved: bool,
    },
}

struct Governed<'a> {
    spec: &'a RunSpec,
    policy: &'a Arc<Policy>,
    /// An inline policy has no timing.
    rules: Option<&'a Rules>,
}

impl Situation {
    /// For a run that has this status so far.
    pub fn next(&self, status: &RunStatus, now: DateTime<Utc>) -> Next {
        let Governed { spec, policy, rules } = match self.govern(status.start_time.is_some(), now) {
            Ok(governed) => governed,
            Err(state) => return Next::Report(state),
        };
        let show_state = |reason, message: &str| Next::Report(RunState::new(reason, message));
        if rules.is_some_and(|rules| rules.spec.suspend) {
            return show_state(Reason::Suspended, "the policy is suspended");
        }
        match (&status.plan_id, spec.dry_run || policy.mode == Mode::DryRun) {
            (None, true) => return Next::DryRun(policy.clone()),
            (Some(_), true) => return show_state(Reason::PolicyChanged, "the policy's mode is now DryRun"),
            (None, false) if policy.mode == Mode::Approve || spec.approved_plan.is_some() => {
                return Next::PublishPlan(policy.clone());
            }
            (Some(id), false) if spec.approved_plan.as_ref() != Some(id) => {
                let published = status.start_time.as_ref().map_or(self.since, report::instant);
                return Next::Report(await_approval(id, spec, published, policy.limits.run_timeout(), now));
            }
            (_, false) => {}
        }
        match rules.and_then(|rules| rules.timing.closed(now)) {
            Some(closed) => show_state(Reason::WaitingForWindow, &closed),
            None => Next::Evict {
                policy: policy.clone(),
                approved: status.plan_id.is_some(),
            },
        }
    }

    /// For a run that is evicting, and keeps to the plan of this id if it has one.
    pub fn directive(&self, plan_id: Option<&str>, now: DateTime<Utc>) -> Directive {
        let Governed { spec, policy, rules } = match self.govern(true, now) {
            Ok(governed) => governed,
            Err(state) => return Directive::Stop(state),
        };
        let stop = |reason, message: &str| Directive::Stop(RunState::new(reason, message));
        if rules.is_some_and(|rules| rules.spec.suspend) {
            stop(Reason::PolicySuspended, "the policy was suspended")
        } else if policy.mode == Mode::DryRun || (policy.mode == Mode::Approve && plan_id.is_none()) {
            stop(
                Reason::PolicyChanged,
                &format!("the policy's mode is now {:?}", policy.mode),
            )
        } else if plan_id.is_some() && spec.approved_plan.as_deref() != plan_id {
            stop(Reason::NotApproved, "the approval was withdrawn")
        } else if rules.is_some_and(|rules| rules.timing.closed(now).is_some()) {
            stop(Reason::WindowClosed, "the policy's window closed")
        } else {
            Directive::Go(policy.clone())
        }
    }

    /// The policy in force, even if the run may not go on under it.
    pub fn policy(&self) -> Option<Arc<Policy>> {
        let inline = self.run.as_ref().and_then(|run| run.inline.clone());
        inline.or_else(|| Some(self.policy.as_ref()?.rules.as_ref().ok()?.policy.clone()))
    }

    fn govern(&self, started: bool, now: DateTime<Utc>) -> Result<Governed<'_>, RunState> {
        let run = self.run.as_ref().filter(|run| !run.id.deleting);
        let run = run.ok_or_else(|| RunState::new(Reason::Cancelled, "the run was deleted"))?;
        let spec = run
            .spec
            .as_ref()
            .map_err(|cause| RunState::new(Reason::InvalidSpec, cause))?;
        if spec.cancel {
            return Err(RunState::new(Reason::Cancelled, "cancelled through spec.cancel"));
        }
        if let Some(limit) = spec
            .not_after
            .as_ref()
            .map(report::instant)
            .filter(|limit| now > *limit)
        {
            return Err(RunState::new(
                Reason::Expired,
                format!("spec.notAfter passed at {}", clock(limit)),
            ));
        }
        if let Some(excluded) = &self.excluded {
            return Err(RunState::new(Reason::NamespaceNotServed, excluded));
        }
        if let Some(policy) = &run.inline {
            return Ok(Governed {
                spec,
                policy,
                rules: None,
            });
        }
        let name = spec.policy_ref.as_ref().map_or("", |reference| &reference.name);
        match self
            .policy
            .as_ref()
            .filter(|policy| !policy.id.deleting)
            .map(|policy| &policy.rules)
        {
            Some(Ok(rules)) => Ok(Governed {
                spec,
                policy: &rules.policy,
                rules: Some(rules),
            }),
            Some(Err(cause)) => Err(RunState::new(
                Reason::InvalidSpec,
                format!("policy {name} is not valid: {cause}"),
            )),
            None if started => Err(RunState::new(
                Reason::PolicyDeleted,
                format!("policy {name} was deleted"),
            )),
            None if now < self.since + POLICY_PATIENCE => Err(RunState::new(
                Reason::WaitingForPolicy,
                format!("waiting for policy {name}, which does not exist yet"),
            )),
            None => Err(RunState::new(
                Reason::PolicyNotFound,
                format!("policy {name} does not exist"),
            )),
        }
    }
}

fn await_approval(
    id: &str,
    spec: &RunSpec,
    published: DateTime<Utc>,
    limit: TimeDelta,
    now: DateTime<Utc>,
) -> RunState {
    if now >= published + limit {
        let message = format!(
            "plan {id} was not approved within limits.runTimeout of {}",
            GoDuration::from(limit)
        );
        return RunState::new(Reason::NotApproved, message);
    }
    let mismatch = spec
        .approved_plan
        .as_ref()
        .map(|other| format!("spec.approvedPlan is {other:?}, which is not this plan; "));
    let message = format!(
        "{}set spec.approvedPlan to {id} before {} to evict the listed pods",
        mismatch.unwrap_or_default(),
        clock(published + limit)
    );
    RunState::new(Reason::AwaitingApproval, message)
}

#[cfg(test)]
mod tests;
