//! Prometheus metrics. No label's value comes from a tenant, so none names a tenant's object.

mod bills;

use std::sync::atomic::AtomicU64;

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};
use strum::{IntoEnumIterator, VariantNames};

use self::bills::BillMetrics;
use super::{Operator, PauseState};
use crate::{
    api::{
        AdmitReason, GoalKind, GoalOutcome, Method, Outcome, Phase, RequestOutcome, RollbackReason, RunStatus,
        SkipReason, Strategy,
    },
    engine::{Leftover, lock},
    executor::{ReviewAnswer, RunEvent},
    report,
};

type Labelled<M, const N: usize = 1> = Family<[(&'static str, String); N], M>;

const OUTCOMES: [Outcome; 6] = {
    use Outcome::*;
    [Moved, CameBack, Stranded, NotReady, NotReplaced, Removed]
};
const OPEN_PHASES: [Phase; 3] = [Phase::Pending, Phase::AwaitingApproval, Phase::Running];
const OPERATIONS: [&str; 9] = [
    "create_run",
    "delete_run",
    "write_run_status",
    "write_policy_status",
    "sweep_placeholders",
    "sweep_taints",
    "sweep_webhook",
    "sweep_pods",
    "write_eviction_webhook",
];

pub struct Metrics {
    registry: Registry,
    evictions: Labelled<Counter, 2>,
    refusals: Labelled<Counter>,
    skips: Labelled<Counter>,
    misses: Labelled<Counter>,
    surges: Counter,
    rollbacks: Labelled<Counter>,
    nominations: Labelled<Counter>,
    goals: Labelled<Counter, 2>,
    reviews: Labelled<Counter>,
    intercepted: Labelled<Counter, 2>,
    outages: Counter,
    outages_prevented: Counter,
    runs: Labelled<Counter>,
    errors: Labelled<Counter>,
    plan_seconds: Histogram,
    move_seconds: Histogram,
    run_seconds: Histogram,
    gate_seconds: Histogram,
    unclaimed_pods: Gauge,
    // These are set at each scrape.
    leader: Gauge,
    paused: Gauge,
    cache_current: Gauge,
    cache_age: Gauge<f64, AtomicU64>,
    in_flight: Gauge,
    held_pods: Labelled<Gauge>,
    held_evictions: Gauge,
    open_runs: Labelled<Gauge>,
    policies: Labelled<Gauge>,
    bills: BillMetrics,
}

fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn family<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    register(registry, name, help, M::default())
}

fn add(counters: &Labelled<Counter>, label: &'static str, value: impl ToString, amount: u64) {
    counters.get_or_create(&[(label, value.to_string())]).inc_by(amount);
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("reseat");
        let r = &mut registry;
        let seconds = |first, buckets| Histogram::new(exponential_buckets(first, 2.0, buckets));
        let version: Labelled<Gauge> = family(r, "build_info", "Always 1, with the version as a label");
        version
            .get_or_create(&[("version", env!("CARGO_PKG_VERSION").to_owned())])
            .set(1);
        let metrics = Self {
            evictions: family(r, "evictions", "Evicted pods, counted once the move has its outcome"),
            refusals: family(
                r,
                "eviction_refusals",
                "Evictions that the API server did not carry out, each attempt",
            ),
            skips: family(
                r,
                "skips",
                "Candidates for eviction that were skipped, counted at each run's end",
            ),
            misses: family(r, "prediction_misses", "Replacements that came back or found no node"),
            surges: family(
                r,
                "surges",
                "Pods that were evicted only after their replacement was Ready",
            ),
            rollbacks: family(r, "rollbacks", "Surges that were undone"),
            nominations: family(
                r,
                "nominations",
                "Nominated replacements, by whether they got the chosen node",
            ),
            goals: family(r, "goals", "Goals that were reached or abandoned"),
            reviews: family(
                r,
                "eviction_reviews",
                "Calls of the webhook on evictions, by its answer",
            ),
            intercepted: family(
                r,
                "intercepted_evictions",
                "Pods that others asked to evict, by what became of the request",
            ),
            outages: family(
                r,
                "drain_outages",
                "Workloads that an admitted eviction left without a Ready pod",
            ),
            outages_prevented: family(
                r,
                "drain_outages_prevented",
                "Workloads that kept a Ready pod because an eviction was held",
            ),
            held_evictions: family(r, "held_evictions", "Evictions that this replica is holding"),
            runs: family(r, "runs", "Runs that have ended"),
            errors: family(r, "api_errors", "The operator's own writes that failed"),
            plan_seconds: register(
                r,
                "plan_duration_seconds",
                "Time to compute one plan",
                seconds(0.005, 12),
            ),
            move_seconds: register(
                r,
                "move_duration_seconds",
                "Time from a move's start to its outcome",
                seconds(0.5, 12),
            ),
            run_seconds: register(
                r,
                "run_duration_seconds",
                "Time from a run's start to its end",
                seconds(1.0, 14),
            ),
            gate_seconds: register(
                r,
                "gate_duration_seconds",
                "Time for which a replacement had the scheduling gate",
                seconds(0.005, 12),
            ),
            unclaimed_pods: family(
                r,
                "unclaimed_released_pods",
                "Released pods whose lease has expired, at the last sweep",
            ),
            held_pods: family(
                r,
                "held_pods",
                "Pods that are released for a surge, or gated for a nomination",
            ),
            leader: family(r, "leader", "1 if this replica acts, 0 if it stands by"),
            paused: family(r, "paused", "1 while the ConfigMap reseat-pause stops all moves"),
            cache_current: family(
                r,
                "cache_current",
                "1 if every watch is current; nothing is evicted otherwise",
            ),
            cache_age: family(
                r,
                "cache_age_seconds",
                "Time since the pod watch last heard from the API server",
            ),
            in_flight: family(r, "moves_in_flight", "Moves that have started and have no outcome yet"),
            open_runs: family(r, "open_runs", "Runs that have not ended"),
            policies: family(r, "policies", "Policies, by their Ready condition"),
            bills: BillMetrics::new(r),
            registry,
        };
        metrics.start_at_zero();
        metrics
    }

    /// `increase()` misses the first count of a series that appears only with it.
    fn start_at_zero(&self) {
        for strategy in Strategy::VARIANTS {
            OUTCOMES
                .into_iter()
                .for_each(|outcome| self.count_evictions(strategy, outcome, 0));
        }
        SkipReason::iter().for_each(|reason| add(&self.skips, "reason", reason, 0));
        RollbackReason::iter().for_each(|reason| add(&self.rollbacks, "reason", reason, 0));
        for kind in [GoalKind::EmptyNode, GoalKind::MakeRoom] {
            [GoalOutcome::Reached, GoalOutcome::Abandoned]
                .into_iter()
                .for_each(|outcome| self.count_goals(kind, outcome, 0));
        }
        ReviewAnswer::VARIANTS
            .iter()
            .for_each(|answer| add(&self.reviews, "answer", answer, 0));
        AdmitReason::iter().for_each(|reason| self.count_intercepted(RequestOutcome::Admitted, Some(reason), 0));
        for outcome in [RequestOutcome::Surged, RequestOutcome::Paced, RequestOutcome::Withdrawn] {
            self.count_intercepted(outcome, None, 0);
        }
        ["Held", "Missed"]
            .iter()
            .for_each(|result| add(&self.nominations, "result", result, 0));
        let refusals = {
            use SkipReason::*;
            [
                DisruptionBudget,
                MultiplePdbs,
                Changed,
                Throttled,
                Forbidden,
                WebhookRefused,
                ApiError,
            ]
        };
        refusals
            .iter()
            .for_each(|reason| add(&self.refusals, "reason", reason, 0));
        [Outcome::CameBack, Outcome::Stranded]
            .iter()
            .for_each(|outcome| add(&self.misses, "outcome", outcome, 0));
        [Phase::Succeeded, Phase::Failed, Phase::Cancelled]
            .iter()
            .for_each(|phase| add(&self.runs, "phase", phase, 0));
        OPERATIONS
            .iter()
            .for_each(|operation| add(&self.errors, "operation", operation, 0));
    }

    fn count_goals(&self, kind: GoalKind, outcome: GoalOutcome, goals: u64) {
        let labels = [("kind", kind.to_string()), ("outcome", outcome.to_string())];
        self.goals.get_or_create(&labels).inc_by(goals);
    }

    fn count_intercepted(&self, outcome: RequestOutcome, reason: Option<AdmitReason>, pods: u64) {
        let reason = reason.map(|reason| reason.to_string()).unwrap_or_default();
        (self
            .intercepted
            .get_or_create(&[("outcome", outcome.to_string()), ("reason", reason)]))
        .inc_by(pods);
    }

    pub fn count_review(&self, answer: &ReviewAnswer) {
        add(&self.reviews, "answer", <&str>::from(answer), 1);
    }

    fn count_evictions(&self, strategy: &str, outcome: Outcome, amount: u64) {
        self.evictions
            .get_or_create(&[("strategy", strategy.to_owned()), ("outcome", outcome.to_string())])
            .inc_by(amount);
    }

    pub fn observe(&self, event: &RunEvent) {
        match event {
            RunEvent::Planned(took) => self.plan_seconds.observe(took.as_secs_f64()),
            RunEvent::GateLifted(after) => self.gate_seconds.observe(after.as_secs_f64()),
            RunEvent::Refused { refusal, .. } => add(&self.refusals, "reason", refusal.reason, 1),
            RunEvent::GoalEnded(goal) => self.count_goals(goal.kind, goal.outcome, 1),
            RunEvent::RequestEnded(request) => {
                request
                    .outcome
                    .inspect(|outcome| self.count_intercepted(*outcome, request.reason, 1));
                self.outages.inc_by(request.downtime.into());
                self.outages_prevented.inc_by(report::prevented_outage(request).into());
            }
            RunEvent::Finished {
                row,
                strategy,
                took,
                missed,
                nomination_held,
                ..
            } => {
                if let Some(held) = nomination_held {
                    add(&self.nominations, "result", if *held { "Held" } else { "Missed" }, 1);
                }
                if let Some(cause) = &row.rollback {
                    return add(&self.rollbacks, "reason", cause.reason, 1);
                }
                self.surges.inc_by((row.method == Method::Surge).into());
                self.count_evictions(strategy, row.outcome, 1);
                self.move_seconds.observe(took.as_secs_f64());
                if *missed {
                    add(&self.misses, "outcome", row.outcome, 1);
                }
            }
            _ => {}
        }
    }

    pub fn count_run(&self, status: &RunStatus) {
        add(&self.runs, "phase", status.phase, 1);
        status
            .skipped
            .iter()
            .for_each(|group| add(&self.skips, "reason", &group.reason, group.count.into()));
        if let Some((start, end)) = status.start_time.as_ref().zip(status.completion_time.as_ref()) {
            self.run_seconds
                .observe((report::instant(end) - report::instant(start)).as_seconds_f64());
        }
    }

    pub fn observe_sweep(&self, leftovers: &[Leftover]) {
        let released = leftovers.iter().filter(|leftover| leftover.pod.is_released());
        self.unclaimed_pods.set(released.count() as i64);
        if leftovers.iter().any(|leftover| leftover.failure.is_some()) {
            self.count_error("sweep_pods");
        }
    }

    pub fn count_error(&self, operation: &'static str) {
        add(&self.errors, "operation", operation, 1);
    }

    /// In the OpenMetrics text format.
    pub fn encode(&self, operator: &Operator) -> String {
        let engine = lock(&operator.engine).upgrade();
        self.leader.set(engine.is_some().into());
        if engine.is_none() {
            self.unclaimed_pods.set(0);
        }
        self.in_flight
            .set(engine.map_or(0, |engine| engine.moves_in_flight() as i64));
        self.cache_current.set(operator.check_watches().is_ok().into());
        self.held_evictions.set(operator.held_evictions() as i64);
        self.cache_age.set(operator.cluster.age().as_secs_f64());
        // While their watches are not up to date, the rest keep their last values.
        match operator.pause_state() {
            PauseState::On(_) => _ = self.paused.set(1),
            PauseState::Off => _ = self.paused.set(0),
            _ => {}
        }
        if let Ok(cluster) = operator.cluster.snapshot() {
            let marked = || cluster.marked_pods().filter(|pod| pod.is_active());
            let released = marked().filter(|pod| pod.is_released()).count();
            let gated = marked().filter(|pod| pod.awaits_nomination()).count();
            for (state, pods) in [("Released", released), ("Gated", gated)] {
                self.held_pods
                    .get_or_create(&[("state", state.to_owned())])
                    .set(pods as i64);
            }
        }
        let _ = operator.resources.read(|resources| {
            self.bills.set(resources.policies());
            for phase in OPEN_PHASES {
                let runs = resources.runs.values().filter(|run| run.summary.phase == phase);
                self.open_runs
                    .get_or_create(&[("phase", phase.to_string())])
                    .set(runs.count() as i64);
            }
            let failing = resources.policies().filter(|policy| {
                let mut conditions = policy.status.json["conditions"].as_array().into_iter().flatten();
                conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "False")
            });
            let failing = failing.count();
            for (ready, count) in [(true, resources.policies().count() - failing), (false, failing)] {
                self.policies
                    .get_or_create(&[("ready", ready.to_string())])
                    .set(count as i64);
            }
        });
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &self.registry);
        text
    }
}
