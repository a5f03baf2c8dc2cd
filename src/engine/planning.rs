//! Plans that evict nothing, and reports. Both are worked out off the async threads.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use tokio::task::spawn_blocking;

use super::{CallError, Engine, Interrupted, RunOwner, lock};
use crate::{
    api::{Finding, Journal, Policy, Problem, RunStatus},
    cluster::Usage,
    diagnose,
    executor::{PlanQuery, RunEvent, RunIdentity},
    plan::Plan,
    report,
};

pub fn timed_plan(query: &PlanQuery) -> (Plan, Duration) {
    let start = Instant::now();
    (query.plan(), start.elapsed())
}

impl Engine {
    /// Plans, and evicts nothing. The status is a finished dry run's, with the journal that an approval would need.
    pub async fn preview(
        &self,
        run: &RunIdentity,
        policy: Arc<Policy>,
        owner: &mut impl RunOwner,
    ) -> Result<RunStatus, Interrupted> {
        self.memory.load().await.map_err(Interrupted::Memory)?;
        let usage = Arc::new(self.usage.read(&policy, run.tenant.as_deref()).await);
        let started = Utc::now();
        let permit = self.planners.acquire(run.fairness_key()).await;
        let query = {
            let mut shared = lock(&self.shared);
            let cluster = self.cluster.snapshot()?;
            PlanQuery::first(&mut shared, run, policy.clone(), usage.clone(), &cluster, Utc::now())
        };
        let (mut plan, took) = spawn_blocking(move || {
            let _permit = permit;
            timed_plan(&query)
        })
        .await?;
        owner.observe(&RunEvent::Planned(took));
        if run.tenant.is_some() {
            plan.forget_nodes();
        }
        let lacked = self
            .lacked_by(&plan, &policy, run)
            .await
            .map_err(Interrupted::Permissions)?;
        plan.problems.splice(..0, lacked);
        let mut status = report::planned(&policy, &plan, run.caps, started);
        status.findings = self.findings(run, policy, usage).await?;
        status.journal = Some(Journal {
            steer: plan.steer.iter().map(ToString::to_string).collect(),
            ..Journal::default()
        });
        report::fit(&mut status, run.caps);
        Ok(status)
    }

    /// What the installation lacks to carry the plan out.
    async fn lacked_by(&self, plan: &Plan, policy: &Policy, run: &RunIdentity) -> Result<Vec<Problem>, CallError> {
        let mut problems = self.missing_for(policy, run.into()).await?.problems;
        if let Some(goal) = plan.goals.iter().find(|goal| goal.holds_node) {
            problems.extend(
                self.missing_for_taints(&format!("making room for {}", goal.subject))
                    .await?,
            );
        }
        Ok(problems)
    }

    /// What the policy's `reports` find.
    pub(super) async fn findings(
        &self,
        run: &RunIdentity,
        policy: Arc<Policy>,
        usage: Arc<Usage>,
    ) -> Result<Vec<Finding>, Interrupted> {
        if policy.reports.is_empty() {
            return Ok(Vec::new());
        }
        let permit = self.planners.acquire(run.fairness_key()).await;
        let (cluster, namespaces, now) = (self.cluster.snapshot()?, run.namespaces.clone(), Utc::now());
        let work = move || {
            let _permit = permit;
            diagnose::findings(&cluster, &policy, namespaces.as_deref(), now, &usage)
        };
        Ok(spawn_blocking(work).await?)
    }
}
