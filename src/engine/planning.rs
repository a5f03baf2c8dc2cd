//! Plans that evict nothing, reports and explanations. All are worked out off the async threads.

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
    diagnose::{self, PodExplanation, PolicySummary},
    executor::{PlanQuery, RunEvent, RunIdentity},
    plan::{self, Plan},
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
        let permit = self.wait_for_turn_to_work(run).await;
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

    /// What each policy would do with the pod, for the users of its namespace. None if there is no such pod.
    pub async fn explain_pod(
        &self,
        run: &RunIdentity,
        (namespace, name): (&str, &str),
        policies: Vec<(PolicySummary, RunIdentity, Arc<Policy>)>,
    ) -> Result<Option<PodExplanation>, Interrupted> {
        self.memory.load().await.map_err(Interrupted::Memory)?;
        let usage = Arc::new(self.usage.optional_metrics(namespace).await);
        let permit = self.wait_for_turn_to_work(run).await;
        let (cluster, now) = (self.cluster.snapshot()?, Utc::now());
        let Some(pod) = cluster.pod(&namespace.into(), name).cloned() else {
            return Ok(None);
        };
        let query = |identity: &RunIdentity, policy| {
            PlanQuery::first(&mut lock(&self.shared), identity, policy, usage.clone(), &cluster, now)
        };
        let confined = RunIdentity {
            namespaces: Some(vec![namespace.to_owned()]),
            ..run.clone()
        };
        let default = query(&confined, Arc::default());
        let asked = (policies.into_iter()).map(|(summary, identity, policy)| (summary, query(&identity, policy)));
        let asked = Vec::from_iter(asked);
        let work = move || {
            let _permit = permit;
            let requests = asked.iter().map(|(summary, query)| {
                let request = Some(query.request()).filter(|request| plan::covers(request, &pod));
                let covers = request.is_some();
                (
                    PolicySummary {
                        covers,
                        ..summary.clone()
                    },
                    request,
                )
            });
            diagnose::explain_pod_by_policies(&default.request(), requests.collect(), &pod)
        };
        Ok(Some(spawn_blocking(work).await?))
    }

    /// For work that takes as much time or memory as a plan. Each namespace gets the same share of turns.
    pub async fn wait_for_turn_to_work(&self, run: &RunIdentity) -> impl Send + use<> {
        self.planners.acquire(run.fairness_key()).await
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
        let permit = self.wait_for_turn_to_work(run).await;
        let (cluster, namespaces, now) = (self.cluster.snapshot()?, run.namespaces.clone(), Utc::now());
        let work = move || {
            let _permit = permit;
            diagnose::findings(&cluster, &policy, namespaces.as_deref(), now, &usage)
        };
        Ok(spawn_blocking(work).await?)
    }
}
