//! Decides what a run may do now, from its own spec and its policy's. The stricter of the two always wins.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

use super::entries::{PolicyEntry, RunEntry, ValidSpec};
use crate::{
    api::{GoDuration, Mode, Phase, Policy, Query, RunSpec, RunStatus, Trigger},
    engine::Interrupted,
    executor::Directive,
    report::{self, Reason, RunState},
    timing::format_time,
};

/// How long a run waits for its policy to be created, since GitOps tools apply objects in any order.
const MISSING_POLICY_TIMEOUT: TimeDelta = TimeDelta::minutes(1);

/// A run and its policy, as the watches have them.
pub struct RunContext {
    /// Absent once it is deleted.
    pub run: Option<Arc<RunEntry>>,
    pub policy: Option<Arc<PolicyEntry>>,
    /// Why the run's namespace is not served, if so.
    pub excluded: Option<String>,
    /// When this process first saw the run.
    pub since: DateTime<Utc>,
}

/// The next step of a run that is not evicting yet.
#[derive(Debug, PartialEq)]
pub enum NextStep {
    /// Wait or end, as the reason's phase says.
    Report(RunState),
    Answer(Query),
    DryRun(Arc<Policy>),
    PublishPlan(Arc<Policy>),
    Evict {
        policy: Arc<Policy>,
        approved: bool,
    },
}

/// A run's spec, together with the policy that applies to it.
struct EffectiveSpec<'a> {
    spec: &'a RunSpec,
    policy: &'a Arc<Policy>,
    /// An inline policy has no timing.
    valid: Option<&'a ValidSpec>,
}

impl RunContext {
    /// The next step of a run that has this status and is not evicting yet.
    pub fn next(&self, status: &RunStatus, now: DateTime<Utc>) -> NextStep {
        if let Ok((_, RunSpec { query: Some(query), .. })) = self.own_spec(now) {
            return NextStep::Answer(query.clone());
        }
        let EffectiveSpec { spec, policy, valid } = match self.effective_spec(status.start_time.is_some(), now) {
            Ok(effective) => effective,
            Err(state) => return NextStep::Report(state),
        };
        let show_state = |reason, message: &str| NextStep::Report(RunState::new(reason, message));
        if valid.is_some_and(|valid| valid.spec.suspend) {
            return show_state(Reason::Suspended, "the policy is suspended");
        }
        match (&status.plan_id, effective_mode(spec, policy) == Mode::DryRun) {
            (None, true) => return NextStep::DryRun(policy.clone()),
            (Some(_), true) => return show_state(Reason::PolicyChanged, "the policy's mode is now DryRun"),
            (None, false) if effective_mode(spec, policy) == Mode::Approve => {
                return NextStep::PublishPlan(policy.clone());
            }
            (Some(id), false) if spec.approved_plan.as_ref() != Some(id) => {
                let published = status.start_time.as_ref().map_or(self.since, report::instant);
                return NextStep::Report(await_approval(id, spec, published, policy.limits.run_timeout(), now));
            }
            (_, false) => {}
        }
        match valid.and_then(|valid| valid.timing.closed_reason(now)) {
            Some(closed) => show_state(Reason::WaitingForWindow, &closed),
            None => NextStep::Evict {
                policy: policy.clone(),
                approved: status.plan_id.is_some(),
            },
        }
    }

    /// What a run that is evicting must do now. `plan_id` names its approved plan, if it has one.
    pub fn directive(&self, plan_id: Option<&str>, now: DateTime<Utc>) -> Directive {
        let EffectiveSpec { spec, policy, valid } = match self.effective_spec(true, now) {
            Ok(effective) => effective,
            Err(state) => return Directive::Stop(state),
        };
        let stop = |reason, message: &str| Directive::Stop(RunState::new(reason, message));
        if valid.is_some_and(|valid| valid.spec.suspend) {
            stop(Reason::PolicySuspended, "the policy was suspended")
        } else if self.run.as_ref().is_some_and(|run| run.trigger == Trigger::Eviction) {
            // It heeds the policy's mode by itself, since it also records the evictions of a dry run.
            Directive::Go(policy.clone())
        } else if policy.mode == Mode::DryRun || (policy.mode == Mode::Approve && plan_id.is_none()) {
            stop(
                Reason::PolicyChanged,
                &format!("the policy's mode is now {:?}", policy.mode),
            )
        } else if plan_id.is_some() && spec.approved_plan.as_deref() != plan_id {
            stop(Reason::NotApproved, "the approval was withdrawn")
        } else if valid.is_some_and(|valid| valid.timing.closed_reason(now).is_some()) {
            stop(Reason::WindowClosed, "the policy's window closed")
        } else {
            Directive::Go(policy.clone())
        }
    }

    /// The mode in which the run would start now. None while it has no valid policy.
    pub fn mode(&self) -> Option<Mode> {
        Some(effective_mode(self.run.as_ref()?.spec.as_ref().ok()?, &*self.policy()?))
    }

    /// The policy in force, even if the run may not go on under it.
    pub fn policy(&self) -> Option<Arc<Policy>> {
        let inline = self.run.as_ref().and_then(|run| run.inline.clone());
        inline.or_else(|| Some(self.policy.as_ref()?.valid.as_ref().ok()?.policy.clone()))
    }

    /// Fails with the run's end, if its own spec or its namespace ends it.
    fn own_spec(&self, now: DateTime<Utc>) -> Result<(&RunEntry, &RunSpec), RunState> {
        let run = self.run.as_ref().filter(|run| !run.meta.deleting);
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
                format!("spec.notAfter passed at {}", format_time(limit)),
            ));
        }
        if let Some(excluded) = &self.excluded {
            return Err(RunState::new(Reason::NamespaceNotServed, excluded));
        }
        Ok((run, spec))
    }

    fn effective_spec(&self, started: bool, now: DateTime<Utc>) -> Result<EffectiveSpec<'_>, RunState> {
        let (run, spec) = self.own_spec(now)?;
        if let Some(policy) = &run.inline {
            return Ok(EffectiveSpec {
                spec,
                policy,
                valid: None,
            });
        }
        let name = spec.policy_ref.as_ref().map_or("", |reference| &reference.name);
        match self
            .policy
            .as_ref()
            .filter(|policy| !policy.meta.deleting)
            .map(|policy| &policy.valid)
        {
            Some(Ok(valid)) => Ok(EffectiveSpec {
                spec,
                policy: &valid.policy,
                valid: Some(valid),
            }),
            Some(Err(cause)) => Err(RunState::new(
                Reason::InvalidSpec,
                format!("policy {name} is not valid: {cause}"),
            )),
            None if started => Err(RunState::new(
                Reason::PolicyDeleted,
                format!("policy {name} was deleted"),
            )),
            None if now < self.since + MISSING_POLICY_TIMEOUT => Err(RunState::new(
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

/// What a run in this phase shows after an interruption. Unless that ends it, it is resumed.
pub fn state_after(interruption: &Interrupted, phase: Phase) -> RunState {
    match interruption {
        // It has moves to follow. The executor itself ends a run whose planner panics.
        _ if phase == Phase::Running => RunState::new(Reason::Running, interruption.to_string()),
        // The panic would recur, and the policy's later runs would wait behind this one for ever.
        Interrupted::Planner(cause) if cause.is_panic() => RunState::planner_panicked(&cause.to_string()),
        _ => RunState::new(Reason::WaitingForCluster, interruption.to_string()),
    }
}

fn effective_mode(spec: &RunSpec, policy: &Policy) -> Mode {
    match policy.mode {
        // A policy with only reports evicts nothing, so it need not wait for a window or the end of a pause.
        _ if spec.dry_run || policy.has_only_reports() => Mode::DryRun,
        Mode::Enforce if spec.approved_plan.is_some() => Mode::Approve,
        mode => mode,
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
        format_time(published + limit)
    );
    RunState::new(Reason::AwaitingApproval, message)
}

#[cfg(test)]
mod tests;
