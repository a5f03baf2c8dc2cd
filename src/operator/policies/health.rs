//! Whether a policy can work, and how its status says so.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

use super::reconcile::Reconciliation;
use crate::{
    api::{GoDuration, Mode, Phase, PolicyStatus, Problem, ProblemReason},
    engine::{Missing, PERMISSION_MAX_AGE, Reach},
    executor::PolicyBackOff,
    operator::{PauseState, entries::ValidSpec, objects::UNDECODABLE_RUN},
    plan::{self, Allowance, History, Interceptor, Request},
    report::{NODES_HELD, describe_problems},
};

/// Pods change far too often to reconcile on each change, so a policy is checked against the cluster at these intervals.
const CHECK_IF_WELL: TimeDelta = TimeDelta::seconds(50);
const CHECK_IF_NOT: TimeDelta = TimeDelta::seconds(10);
const CHECK_IF_CACHE_IS_STALE: TimeDelta = TimeDelta::seconds(1);

/// The reason of a policy that intercepts, in the moment before the API server is known to call the webhook.
pub const WEBHOOK_PENDING: &str = "WebhookPending";

/// The Ready condition's status, reason and message.
pub type Readiness = (bool, String, String);

/// The problems of a policy's strategies, as they were last found.
pub struct StrategyProblems {
    generation: Option<i64>,
    valid_until: DateTime<Utc>,
    problems: Vec<Problem>,
}

/// The problems that make a policy not Ready. One strategy that has nothing to work on does not, while another has.
fn decisive(problems: &[Problem], valid: &ValidSpec) -> Vec<Problem> {
    let affected: usize = problems.iter().map(|problem| problem.strategies.len()).sum();
    let is_decisive = |problem: &&Problem| match () {
        // A dry run needs nothing optional, so it is a way to see what turning the switch would bring.
        () if problem.strategies.is_empty() => valid.policy.mode != Mode::DryRun,
        () if problem.reason().is_some_and(|reason| reason.is_idleness()) => affected >= valid.policy.strategies.len(),
        () => true,
    };
    problems.iter().filter(is_decisive).cloned().collect()
}

impl Reconciliation<'_> {
    /// If the API server does not answer, the last answer holds. A run asks again before it evicts.
    pub async fn missing_from_installation(&mut self, valid: &ValidSpec) -> Missing {
        let tenant = self.policy.meta.key.namespace.as_deref();
        let namespaces = self.leader.operator.options.namespaces_for(tenant);
        let reach = Reach {
            namespaces: namespaces.as_deref(),
            is_tenant: tenant.is_some(),
        };
        if let Ok(missing) = self.leader.engine.missing_for(&valid.policy, reach).await {
            self.state.missing = missing;
        }
        // No watch shows that a permission was granted.
        if !self.state.missing.problems.is_empty() {
            self.requeue_by(self.now + PERMISSION_MAX_AGE * 2);
        }
        let mut missing = self.state.missing.clone();
        if let PauseState::Forbidden(message) = self.leader.operator.pause_state()
            && !valid.policy.has_only_reports()
        {
            missing
                .problems
                .push(Problem::new(ProblemReason::PauseSwitchForbidden, message));
        }
        missing
    }

    /// None while the cache of the cluster is not up to date.
    pub async fn strategy_problems(&mut self, valid: &ValidSpec) -> Option<Vec<Problem>> {
        let generation = self.policy.meta.generation;
        let known = self.state.strategy_problems.take();
        let checked = match known.filter(|known| known.generation == generation && known.valid_until > self.now) {
            Some(known) => known,
            None => {
                let Some(problems) = self.check_strategies(valid).await else {
                    self.requeue_by(self.now + CHECK_IF_CACHE_IS_STALE);
                    return None;
                };
                StrategyProblems {
                    generation,
                    valid_until: self.now
                        + if problems.is_empty() {
                            CHECK_IF_WELL
                        } else {
                            CHECK_IF_NOT
                        },
                    problems,
                }
            }
        };
        self.requeue_by(checked.valid_until);
        Some(self.state.strategy_problems.insert(checked).problems.clone())
    }

    async fn check_strategies(&self, valid: &ValidSpec) -> Option<Vec<Problem>> {
        let (operator, tenant) = (&self.leader.operator, self.policy.meta.key.namespace.as_deref());
        operator.cluster.snapshot().ok()?;
        let usage = self.leader.engine.usage_failures(&valid.policy, tenant).await;
        Some(plan::problems(&Request {
            cluster: &operator.cluster.snapshot().ok()?,
            policy: &valid.policy,
            namespaces: operator.options.namespaces_for(tenant).as_deref(),
            now: self.now,
            usage: &usage,
            history: &History::default(),
            allowance: Allowance::UNLIMITED,
        }))
    }

    /// For a policy whose triggers are in force.
    pub fn readiness(&self, valid: &ValidSpec, back_off: Option<&PolicyBackOff>, problems: &[Problem]) -> Readiness {
        if let Some((run, fault)) = (self.runs.iter()).find_map(|run| Some((run, run.undecodable.as_ref()?))) {
            let message = format!("later runs wait for run {}, and {}", run.meta.key.name, fault.advice());
            return (false, UNDECODABLE_RUN.into(), message);
        }
        if let Some(back_off) = back_off.filter(|back_off| back_off.until > self.now) {
            return (false, "BackingOff".into(), back_off.message(self.now));
        }
        let (ready, reason, mut message) = self.readiness_of_triggers(valid);
        message.extend(back_off.map(|back_off| format!("; {}", back_off.message(self.now))));
        let decisive = decisive(problems, valid);
        if let Some(first) = decisive.first().filter(|_| ready && !valid.spec.suspend) {
            return (
                false,
                first.reason.clone(),
                format!("{}; {message}", describe_problems(&decisive)),
            );
        }
        for problem in problems {
            let is_only_for_real_runs = problem.strategies.is_empty() && valid.policy.mode == Mode::DryRun;
            let lead = if is_only_for_real_runs {
                "outside a dry run, "
            } else {
                ""
            };
            message += &format!("; {lead}{}", describe_problems(std::slice::from_ref(problem)));
        }
        (ready, reason.into(), message)
    }

    fn readiness_of_triggers(&self, valid: &ValidSpec) -> (bool, &'static str, String) {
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
        } else if let Some(interceptor) = &valid.interceptor {
            self.readiness_of_webhook(interceptor)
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

    fn readiness_of_webhook(&self, interceptor: &Arc<Interceptor>) -> (bool, &'static str, String) {
        let (operator, webhook) = (&self.leader.operator, self.leader.eviction_webhook.borrow());
        if operator.holds_no_evictions() {
            let cause = operator.pause_state().reason_to_wait().unwrap_or_default();
            return (false, "Paused", format!("no eviction is intercepted: {cause}"));
        }
        match (&webhook.failure, webhook.serves(interceptor)) {
            (Some(cause), _) => (false, "WebhookFailed", format!("no eviction is intercepted: {cause}")),
            (None, false) => (
                false,
                WEBHOOK_PENDING,
                "waiting for the API server to call the webhook".to_owned(),
            ),
            (None, true) if interceptor.is_dry_run() => (
                true,
                "Intercepting",
                "evictions are admitted, and recorded in runs".to_owned(),
            ),
            (None, true) => {
                let delay = GoDuration::from(interceptor.max_delay(&operator.interception_limits()));
                (
                    true,
                    "Intercepting",
                    format!("evictions wait for their replacements, for at most {delay}"),
                )
            }
        }
    }

    /// What the reader of `kubectl get` most needs to know.
    pub fn state_in_one_word(&self, status: &PolicyStatus, (ready, reason, _): &Readiness) -> String {
        let has_run = |phase| self.runs.iter().any(|run| run.summary.phase == phase);
        let is_paused = status.conditions.iter().any(|condition| condition.type_ == "Paused");
        let last_state = status.last_run.as_ref().and_then(|run| run.state.as_deref());
        match status.problems.first() {
            _ if has_run(Phase::AwaitingApproval) => Phase::AwaitingApproval.to_string(),
            _ if !ready || reason == "Suspended" => reason.clone(),
            _ if is_paused => "Paused".to_owned(),
            Some(problem) => problem.reason.clone(),
            None if has_run(Phase::Running) => Phase::Running.to_string(),
            None if last_state == Some(NODES_HELD) => NODES_HELD.to_owned(),
            None => reason.clone(),
        }
    }
}
