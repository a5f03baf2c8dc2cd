//! What one seed stands for: the workloads, the runs, and what goes wrong.

use std::sync::Arc;

use chrono::TimeDelta;
use rand::{Rng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
use strum::VariantArray;

use super::drain::DrainSetup;
use crate::{
    api::{GoalKind, INSTANCE_TYPE_LABEL, LabelOperator, LabelRequirement, Policy, Steering, Surge},
    executor::RunIdentity,
    report::Caps,
};

pub const NODES: [&str; 3] = ["n1", "n2", "n3"];
/// Those that an autoscaler may launch.
pub const SPARE_NODES: [&str; 4] = ["n4", "n5", "n6", "n7"];
/// A rate that no scenario reaches, so that what is left of it shows how many evictions were counted.
pub const LARGE_RATE: u32 = 1000;

#[derive(Clone, Debug)]
pub struct Scenario {
    /// Whether `n1`, where all pods start, is tainted. If not, the runs remove duplicates.
    pub is_node_retiring: bool,
    /// If set, the pods start on all nodes, and the runs consolidate them or make room for a Pending pod.
    pub goal: Option<GoalKind>,
    /// If set, the runs may also replace nodes.
    pub launch: Option<Launch>,
    /// How long a deleted pod takes to stop.
    pub grace_period: TimeDelta,
    pub workloads: Vec<WorkloadSetup>,
    /// The runs of a drain are added as they are created.
    pub runs: Vec<RunSetup>,
    /// If set, `n1` is cordoned, and someone asks to evict its pods.
    pub drain: Option<DrainSetup>,
    pub faults: Faults,
    /// Each with its time after the start.
    pub incidents: Vec<(TimeDelta, Incident)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct WorkloadSetup {
    /// If not, it is a bare ReplicaSet, which cannot surge.
    pub is_deployment: bool,
    pub replicas: usize,
    pub budget: Option<Budget>,
    pub new_pods: NewPods,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    MaxUnavailable(usize),
    /// A `minAvailable` that only a surge satisfies.
    AllReplicas,
}

/// What becomes of a workload's new pods.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum NewPods {
    #[default]
    TurnReady,
    /// The first fails, and its successor turns Ready.
    FailOnce,
    /// Their kubelet refuses each.
    AlwaysFail,
    NeverTurnReady,
    /// They crash a moment after each time that they turn Ready.
    CrashSoon,
    /// They crash once, after they have been stable.
    CrashLate,
    /// Admission makes them larger than any node.
    AreOversized,
    /// As under a full quota.
    NeverAppear,
    FindNoNode,
    /// The scheduler ignores the prediction, and the nomination.
    LandAnywhere,
}

/// What becomes of a request for a node.
#[derive(Clone, Copy, Debug, PartialEq, strum::VariantArray)]
pub enum Launch {
    ComesSoon,
    ComesLate,
    ComesTooLate,
    NeverComes,
    IsDearer,
    /// Admission refuses the placeholder.
    IsRefused,
}

impl Launch {
    pub fn delay(self) -> Option<TimeDelta> {
        match self {
            Self::ComesSoon | Self::IsDearer => Some(TimeDelta::seconds(2)),
            Self::ComesLate => Some(TimeDelta::seconds(14)),
            Self::ComesTooLate => Some(TimeDelta::minutes(3)),
            Self::NeverComes | Self::IsRefused => None,
        }
    }

    pub fn is_as_planned(self) -> bool {
        matches!(self, Self::ComesSoon | Self::ComesLate)
    }
}

#[derive(Clone, Debug)]
pub struct RunSetup {
    pub identity: RunIdentity,
    pub policy: Arc<Policy>,
    /// Whether it carries out a plan that was made, and approved, at the start.
    pub is_approved: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    /// The process dies at this one of the points where it can.
    pub crash_after: Option<usize>,
    /// Whether no process follows the first that dies, and someone runs `reseat undo`.
    pub is_crash_final: bool,
    /// The probability that the process dies after an effect.
    pub crash: f64,
    /// The probability that an API call fails, before or after it took effect, or that its answer is lost.
    pub failed_call: f64,
    /// How far the cache may lag behind the cluster.
    pub cache_lag: TimeDelta,
}

#[derive(Clone, Copy, Debug)]
pub enum Incident {
    Disturb {
        workload: usize,
        disturbance: Disturbance,
    },
    Pause(TimeDelta),
    /// The watches are known to be broken.
    StaleCache(TimeDelta),
    Cancel {
        run: usize,
    },
    /// From now on, every plan and check panics.
    PlannerBreaks,
    /// The operator gets SIGTERM, and another takes over.
    Shutdown,
    EditPolicies {
        edit: PolicyEdit,
        /// If set, the edit waits until a run has asked for this, and the answer is then slow.
        during: Option<Outstanding>,
    },
    /// Someone runs `reseat undo` beside the operator.
    UndoCommand,
}

#[derive(Clone, Copy, Debug)]
pub enum PolicyEdit {
    /// It changes no plan.
    Harmless,
    /// `scope.podSelector` leaves this workload out.
    NarrowScope {
        workload: usize,
    },
    ProtectPodsWithoutPdb,
}

/// What a run may be waiting for when its policy is edited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
pub enum Outstanding {
    Plan,
    Check,
    StatusWrite,
    WebhookProbe,
    Release,
}

/// What someone other than reseat does to a workload.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disturbance {
    Scale(isize),
    DeletePod,
    RollOut,
    Pause,
    Delete,
    /// An admission webhook refuses its evictions from now on.
    Veto,
    /// Its pods get an annotation that forbids eviction.
    OptOut,
}

pub const DISTURBANCES: [Disturbance; 8] = {
    use Disturbance::*;
    [Scale(-1), Scale(1), DeletePod, RollOut, Pause, Delete, Veto, OptOut]
};

/// The ways in which no new pod ever serves.
pub const OUTAGES: [NewPods; 4] = {
    use NewPods::*;
    [NeverTurnReady, CrashSoon, AlwaysFail, NeverAppear]
};

fn one_of<T: Copy>(rng: &mut StdRng, options: &[T]) -> T {
    *options.choose(rng).expect("options")
}

impl Scenario {
    pub fn random(rng: &mut StdRng) -> Self {
        use NewPods::*;
        let (fates, workloads): (&[NewPods], usize) = match rng.random_range(0..8) {
            0 => (&OUTAGES, 5),
            1..=3 => (
                &[
                    TurnReady,
                    TurnReady,
                    TurnReady,
                    FailOnce,
                    AlwaysFail,
                    NeverTurnReady,
                    CrashSoon,
                    CrashLate,
                    AreOversized,
                    NeverAppear,
                    FindNoNode,
                    LandAnywhere,
                ],
                3,
            ),
            _ => (&[TurnReady], rng.random_range(1..=3)),
        };
        let surge = one_of(rng, &["Never", "Never", "WhenNeeded", "Always", "Always"]);
        let budgets = [
            Budget::MaxUnavailable(1),
            Budget::MaxUnavailable(2),
            Budget::AllReplicas,
        ];
        let (fewest_replicas, budgets) = if surge == "Never" {
            (2, &budgets[..2])
        } else {
            (1, &budgets[..])
        };
        let workload = |_| WorkloadSetup {
            is_deployment: rng.random_bool(0.9),
            replicas: rng.random_range(fewest_replicas..=if workloads > 2 { 3 } else { 5 }),
            budget: Some(one_of(rng, budgets)).filter(|_| rng.random_bool(0.5)),
            new_pods: one_of(rng, fates),
        };
        let workloads: Vec<_> = (0..workloads).map(workload).collect();
        let (is_node_retiring, unavailable) = (rng.random_bool(0.6), rng.random_range(1..=2));
        let runs = 0..one_of(rng, &[1, 1, 2]);
        let runs: Vec<_> = runs
            .map(|run| RunSetup::random(rng, run, is_node_retiring, unavailable, surge))
            .collect();
        let incidents = 0..one_of(rng, &[0, 0, 1, 3]);
        let incident = |_| {
            let after = TimeDelta::milliseconds(rng.random_range(0..12_000));
            (after, Incident::random(rng, workloads.len(), runs.len()))
        };
        Self {
            incidents: incidents.map(incident).collect(),
            faults: Faults {
                crash_after: None,
                is_crash_final: rng.random_bool(0.1),
                crash: one_of(rng, &[0.0, 0.01, 0.04]),
                failed_call: one_of(rng, &[0.0, 0.1, 0.3]),
                cache_lag: TimeDelta::milliseconds(one_of(rng, &[0, 500, 3000])),
            },
            is_node_retiring,
            goal: None,
            launch: None,
            drain: None,
            grace_period: TimeDelta::seconds(2),
            workloads,
            runs,
        }
    }

    /// Gives the runs the strategy that has goals of this kind.
    pub fn aim_at(&mut self, goal: GoalKind, rng: &mut StdRng) {
        (self.goal, self.is_node_retiring) = (Some(goal), false);
        if rng.random_bool(0.1) {
            self.grace_period = TimeDelta::seconds(170);
        }
        for run in &mut self.runs {
            let strategy = match goal {
                GoalKind::EmptyNode => json!({"consolidate": {"keepEmptyFor": one_of(rng, &["0s", "10m"])}}),
                GoalKind::MakeRoom => json!({"makeRoom": {}}),
            };
            let policy = Arc::make_mut(&mut run.policy);
            policy.strategies = vec![serde_json::from_value(strategy).expect("a strategy")];
            policy.placement.steering = Some(Steering::Nominate);
            policy.limits.ready_timeout = Some(TimeDelta::seconds(30).into());
        }
    }

    /// Has one run replace the nodes by cheaper ones.
    pub fn replace_nodes(&mut self, launch: Launch, rng: &mut StdRng) {
        self.runs.truncate(1);
        self.aim_at(GoalKind::EmptyNode, rng);
        let cost = |key: &str, value: &str, price: f64| json!({"matchLabels": {key: value}, "perHour": price});
        let fields = json!({
            "nodeCosts": [cost(INSTANCE_TYPE_LABEL, "dear", 2.0), cost("class", "new", 0.2), cost("class", "old", 1.0)],
            "nodeTypes": [{"labels": {"class": "new"}, "allocatable": {"cpu": 8, "memory": "16Gi"}}],
            "strategies": [{"consolidate": {"replace": {"maxNewNodes": 2, "launchTimeout": "25s"}}}],
        });
        let (fields, policy): (Policy, _) = (
            serde_json::from_value(fields).expect("a policy"),
            Arc::make_mut(&mut self.runs[0].policy),
        );
        (policy.node_costs, policy.node_types, policy.strategies) =
            (fields.node_costs, fields.node_types, fields.strategies);
        self.launch = Some(launch);
    }

    /// Adds an edit of the policies, at a time when moves are likely to be in flight.
    pub fn add_policy_edit(&mut self, rng: &mut StdRng) {
        let after = TimeDelta::milliseconds(rng.random_range(1000..6000));
        // An edit matters most to a released pod, and seldom finds one while another move is being checked.
        for run in self.runs.iter_mut().filter(|_| rng.random_bool(0.7)) {
            let policy = Arc::make_mut(&mut run.policy);
            (policy.placement.surge, policy.limits.in_flight) = (Some(Surge::Always), None);
        }
        self.incidents
            .push((after, Incident::random_edit(rng, self.workloads.len())));
    }

    /// Adds a drain whose evictions are intercepted, beside the runs or in their place.
    pub fn add_drain(&mut self, rng: &mut StdRng) {
        let unavailable = self.runs[0].policy.limits.unavailable_per_workload;
        if rng.random_bool(0.7) {
            self.runs.clear();
        }
        let policy = json!({
            "strategies": [{"interceptEvictions": {"maxDelay": one_of(rng, &["8s", "30s", "3m", "3m"])}}],
            "placement": {"steering": one_of(rng, &["None", "Nominate"])},
            "limits": {"stableFor": one_of(rng, &["0s", "3s"]), "unavailablePerWorkload": unavailable},
        });
        self.drain_with(policy, rng.random_bool(0.8));
    }

    pub fn drain_with(&mut self, policy: Value, asks_again: bool) {
        let policy = Arc::new(serde_json::from_value(policy).expect("a policy"));
        (self.drain, self.is_node_retiring) = (Some(DrainSetup { policy, asks_again }), true);
    }

    /// Whether the run's policy, as it is now, keeps it from the workload's pods.
    pub fn excludes(&self, run: usize, workload: usize) -> bool {
        let Some(RunSetup { policy, .. }) = self.runs.get(run) else {
            return false;
        };
        let Policy { scope, protect, .. } = &**policy;
        let mut left_out = (scope.pod_selector.match_expressions.iter()).flat_map(|requirement| &requirement.values);
        left_out.any(|app| *app == format!("app{workload}"))
            || (protect.pods_without_pdb == Some(true) && self.workloads[workload].budget.is_none())
    }

    /// Whether someone other than the operator changes pods or their owners.
    pub fn has_outside_changes(&self) -> bool {
        let mut incidents = self.incidents.iter();
        self.drain.is_some()
            || incidents.any(|(_, incident)| matches!(incident, Incident::Disturb { .. } | Incident::UndoCommand))
    }

    /// One run that moves a Deployment of two replicas by nominated surges, with no fault yet.
    pub fn of_surges(new_pods: NewPods, incidents: Vec<(TimeDelta, Incident)>) -> Self {
        let policy = json!({
            "strategies": [{"removeDuplicates": {}}],
            "placement": {"surge": "Always", "steering": "Nominate"},
            "limits": {"readyTimeout": "10s", "stableFor": "1s", "rate": {"evictions": LARGE_RATE, "per": "24h"}},
        });
        Self {
            is_node_retiring: false,
            goal: None,
            launch: None,
            drain: None,
            grace_period: TimeDelta::seconds(2),
            workloads: vec![WorkloadSetup {
                is_deployment: true,
                replicas: 2,
                budget: Some(Budget::AllReplicas),
                new_pods,
            }],
            runs: vec![RunSetup::new(0, policy)],
            faults: Faults {
                cache_lag: TimeDelta::milliseconds(500),
                ..Faults::default()
            },
            incidents,
        }
    }

    /// reseat promises nothing about a pod that stays Ready for `stableFor`, as its cache shows it, and crashes then.
    pub fn wait_out_early_crashes(&mut self) {
        if self.workloads.iter().any(|setup| setup.new_pods == NewPods::CrashSoon) {
            let of_drain = self.drain.iter_mut().map(|drain| &mut drain.policy);
            for policy in self.runs.iter_mut().map(|run| &mut run.policy).chain(of_drain) {
                Arc::make_mut(policy).limits.stable_for = Some(TimeDelta::seconds(8).into());
            }
        }
    }

    pub fn all_new_pods(&self, fates: &[NewPods]) -> bool {
        self.workloads.iter().all(|workload| fates.contains(&workload.new_pods))
    }
}

impl RunSetup {
    fn random(rng: &mut StdRng, number: usize, is_node_retiring: bool, unavailable: usize, surge: &str) -> Self {
        let strategy = if is_node_retiring {
            "removePodsViolatingNodeTaints"
        } else {
            "removeDuplicates"
        };
        let steering = one_of(rng, &["None", "Taint", "Nominate", "Nominate"]);
        // After a crash, a gate can hold a healthy replacement until the cache is current again.
        let ready_timeout = if steering == "Nominate" { "30s" } else { "10s" };
        let policy = json!({
            "strategies": [{strategy: {}}],
            "placement": {"steering": steering, "surge": surge},
            "limits": {
                "total": one_of(rng, &[None, None, Some(2), Some(4)]),
                "rate": {"evictions": one_of(rng, &[LARGE_RATE, LARGE_RATE, 3]), "per": "24h"},
                "inFlight": one_of(rng, &[1, 2, 10]),
                "unavailablePerWorkload": unavailable,
                "workloadCooldown": one_of(rng, &["0s", "0s", "10m"]),
                "readyTimeout": ready_timeout,
                "stableFor": one_of(rng, &["0s", "0s", "3s"]),
                "runTimeout": "20m",
            },
        });
        Self {
            is_approved: rng.random_bool(0.2),
            ..Self::new(number, policy)
        }
    }

    pub fn of_drain(number: usize, drain: &DrainSetup) -> Self {
        Self {
            policy: drain.policy.clone(),
            ..Self::new(number, json!({}))
        }
    }

    pub fn intercepts(&self) -> bool {
        self.policy.interception().is_some()
    }

    fn new(number: usize, policy: Value) -> Self {
        Self {
            identity: RunIdentity {
                id: format!("run-{number}").into(),
                title: format!("run {number}"),
                tenant: None,
                namespaces: None,
                policy_name: Some(format!("policy-{number}")),
                caps: Caps::STORED,
            },
            is_approved: false,
            policy: Arc::new(serde_json::from_value(policy).expect("a policy")),
        }
    }
}

impl PolicyEdit {
    pub fn apply_to(self, policy: &mut Policy) {
        match self {
            Self::Harmless => policy.protect.min_replicas = Some(1),
            Self::NarrowScope { workload } => policy.scope.pod_selector.match_expressions.push(LabelRequirement {
                key: "app".into(),
                operator: LabelOperator::NotIn,
                values: vec![format!("app{workload}")],
            }),
            Self::ProtectPodsWithoutPdb => policy.protect.pods_without_pdb = Some(true),
        }
    }
}

impl Incident {
    fn random_edit(rng: &mut StdRng, workloads: usize) -> Self {
        use PolicyEdit::*;
        let narrow = NarrowScope {
            workload: rng.random_range(0..workloads),
        };
        Self::EditPolicies {
            edit: one_of(rng, &[Harmless, narrow, narrow, ProtectPodsWithoutPdb]),
            during: Some(one_of(rng, Outstanding::VARIANTS)).filter(|_| rng.random_bool(0.8)),
        }
    }

    fn random(rng: &mut StdRng, workloads: usize, runs: usize) -> Self {
        let (workload, length) = (
            rng.random_range(0..workloads),
            TimeDelta::seconds(rng.random_range(1..8)),
        );
        match rng.random_range(0..13) {
            0 | 1 | 8..=10 => Self::Disturb {
                workload,
                disturbance: one_of(rng, &DISTURBANCES),
            },
            11 => Self::random_edit(rng, workloads),
            12 => Self::UndoCommand,
            2 => Self::Pause(length),
            3 => Self::StaleCache(length),
            4 => Self::Cancel {
                run: rng.random_range(0..runs),
            },
            5 => Self::PlannerBreaks,
            _ => Self::Shutdown,
        }
    }
}
