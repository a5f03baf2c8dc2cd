//! Creates a policy's next run when one of its triggers fires.

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use kube::{ResourceExt, api::PostParams};

use super::{RETRY, RequestFailed, reconcile::Reconciliation};
use crate::{
    api::{Mode, Phase, PolicyStatus, Trigger},
    engine::call,
    executor::PolicyBackOff,
    operator::{entries::ValidSpec, objects::ResourceType},
    report,
};

/// How long the watch gets to show a run that was just created.
const WATCH_LAG: TimeDelta = TimeDelta::seconds(30);

/// When the cooldown or the back-off ends that kept the last run from moving some pods.
fn retry_time(valid: &ValidSpec, back_off: Option<&PolicyBackOff>, status: &PolicyStatus) -> Option<DateTime<Utc>> {
    let last_run = status.last_run.as_ref().filter(|run| run.phase.is_finished())?;
    let of_policy = back_off
        .and_then(PolicyBackOff::retry_after)
        .filter(|_| last_run.phase == Phase::Failed);
    let time = of_policy.or(last_run.retry_after.as_ref().map(report::instant))?;
    (!valid.spec.triggers.is_empty()).then_some(time)
}

impl Reconciliation<'_> {
    /// Creates a run if one is due. A trigger that fires while a run is unfinished, outside the windows, or before
    /// the end of the back-off is deferred, and all deferred triggers together start one run.
    pub async fn trigger(&mut self, valid: &ValidSpec, back_off: Option<&PolicyBackOff>, status: &mut PolicyStatus) {
        let not_before = back_off.map(|back_off| back_off.until);
        if valid.spec.suspend || !valid.spec.triggers.node_changes {
            self.bursts
                .forget_until(&self.policy.meta.key, DateTime::<Utc>::MAX_UTC);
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
        let start = |due: DateTime<Utc>| {
            let due = due.max(not_before.unwrap_or(due));
            if valid.policy.mode == Mode::Enforce {
                valid.timing.opening(due)
            } else {
                Some(due)
            }
        };
        let mut due = valid.timing.due(self.policy.meta.created, last);
        let mut retry_at = retry_time(valid, back_off, status).filter(|time| Some(*time) > last);
        // A run is named after its second, so two cannot start in one.
        let next_second = last.map(|last| last + TimeDelta::seconds(1));
        let after_burst = (self.bursts.due(&self.policy.meta.key)).map(|end| end.max(next_second.unwrap_or(end)));
        if let Some(time) = after_burst.filter(|time| *time > self.now) {
            self.requeue_by(time);
        }
        let cause = match due {
            Some(due) if due <= self.now => Some((Trigger::Schedule, due)),
            _ if after_burst.is_some_and(|time| time <= self.now) => Some((Trigger::NodeChange, self.now)),
            _ if retry_at.is_some_and(|time| time <= self.now) => retry_at.map(|time| (Trigger::Retry, time)),
            _ => self
                .is_due_for_pending_pod(valid, last)
                .then_some((Trigger::PendingPod, self.now)),
        };
        if let Some((trigger, at)) = cause.filter(|_| !self.is_busy()) {
            let retry = self.state.failure.as_ref().map_or(self.now, |(_, retry)| *retry);
            match start(self.now.max(retry)) {
                Some(start) if start > self.now => self.requeue_by(start),
                Some(_) if self.create_run(trigger, at).await => {
                    status.last_trigger_time = Some(report::time(self.now));
                    retry_at = None;
                    due = valid
                        .timing
                        .due(self.policy.meta.created, Some(self.now.trunc_subsecs(0)));
                }
                _ => {}
            }
        }
        // A run that is overdue keeps its time, or the status would change at every reconciliation.
        let due = due.into_iter().chain(retry_at).min();
        let next = due.and_then(|due| start(due.max(self.now)).map(|start| if start > self.now { start } else { due }));
        status.next_run_time = next.map(report::time);
        if let Some(next) = next.filter(|next| *next > self.now) {
            self.requeue_by(next);
        }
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
        let run = self.policy.new_run(None, due, trigger);
        let name = run.name_any();
        match call(
            ResourceType::Run
                .api(&operator.client, &meta.key)
                .create(&PostParams::default(), &run),
        )
        .await
        {
            Err(error) if error.code() != Some(409) => {
                self.state.failure = Some((error.to_string().replace(&name, "(new)"), self.now + RETRY));
                self.requeue_by(self.now + RETRY);
                // The error is not returned, since the status still has to be written to show it.
                RequestFailed {
                    operation: "create_run",
                    source: error,
                }
                .report(self.leader, self.policy);
                false
            }
            _ => {
                tracing::info!(policy = %meta.key, run = name, %trigger, "created a run");
                self.state.created = Some((name, self.now.trunc_subsecs(0)));
                (self.state.created_run_seen, self.state.failure) = (false, None);
                self.bursts.forget_until(&meta.key, self.now);
                true
            }
        }
    }
}
