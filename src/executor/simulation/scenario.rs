//! What one seed stands for: the workloads, the runs, and what goes wrong.

use std::sync::Arc;

use chrono::TimeDelta;
use rand::{Rng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;

use crate::{api::Policy, executor::RunIdentity, report::Caps};

pub const NODES: [&str; 3] = ["n1", "n2", "n3"];
/// A rate that no scenario reaches, so that what is left of it shows how many evictions were counted.
pub const LARGE_RATE: u32 = 1000;

#[derive(Debug)]
pub struct Scenario {
    /// Whether `n1`, where all pods start, is tainted. If not, the runs remove duplicates.
    pub is_node_retiring: bool,
    pub workloads: Vec<WorkloadSetup>,
    pub runs: Vec<RunSetup>,
    pub faults: Faults,
    /// Each with its time after the start.
    pub incidents: Vec<(TimeDelta, Incident)>,
}

#[derive(Clone, Copy, Debug)]
pub struct WorkloadSetup {
    pub replicas: usize,
    /// The `maxUnavailable` of its PodDisruptionBudget.
    pub budget: Option<usize>,
    pub new_pods: NewPods,
}

/// What becomes of a workload's new pods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NewPods {
    TurnReady,
    /// The first fails, and its successor turns Ready.
    FailOnce,
    NeverTurnReady,
    /// As under a full quota.
    NeverAppear,
    FindNoNode,
    /// The scheduler ignores the prediction.
    LandAnywhere,
}

#[derive(Debug)]
pub struct RunSetup {
    pub identity: RunIdentity,
    pub policy: Arc<Policy>,
}

#[derive(Clone, Copy, Debug)]
pub struct Faults {
    /// The probability that the process dies after an effect.
    pub crash: f64,
    /// The probability that an API call fails, before or after it took effect, or that its answer is lost.
    pub failed_call: f64,
    /// How far the cache may lag behind the cluster.
    pub cache_lag: TimeDelta,
}

#[derive(Clone, Copy, Debug)]
pub enum Incident {
    Scale {
        workload: usize,
        by: isize,
    },
    /// Someone else deletes a pod.
    DeletePod {
        workload: usize,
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
}

fn one_of<T: Copy>(rng: &mut StdRng, options: &[T]) -> T {
    *options.choose(rng).expect("options")
}

impl Scenario {
    pub fn random(rng: &mut StdRng) -> Self {
        use NewPods::*;
        let (fates, workloads): (&[NewPods], usize) = match rng.random_range(0..8) {
            0 => (&[NeverTurnReady, NeverTurnReady, NeverAppear], 5),
            1..=3 => (
                &[
                    TurnReady,
                    TurnReady,
                    FailOnce,
                    NeverTurnReady,
                    NeverAppear,
                    FindNoNode,
                    LandAnywhere,
                ],
                3,
            ),
            _ => (&[TurnReady], rng.random_range(1..=3)),
        };
        let workload = |_| WorkloadSetup {
            replicas: rng.random_range(2..=if workloads > 2 { 3 } else { 5 }),
            budget: one_of(rng, &[None, None, Some(1), Some(2)]),
            new_pods: one_of(rng, fates),
        };
        let workloads: Vec<_> = (0..workloads).map(workload).collect();
        let (is_node_retiring, unavailable) = (rng.random_bool(0.6), rng.random_range(1..=2));
        let runs = 0..one_of(rng, &[1, 1, 2]);
        let runs: Vec<_> = runs
            .map(|run| RunSetup::random(rng, run, is_node_retiring, unavailable))
            .collect();
        let incidents = 0..one_of(rng, &[0, 0, 1, 3]);
        let incident = |_| {
            let after = TimeDelta::milliseconds(rng.random_range(0..12_000));
            (after, Incident::random(rng, workloads.len(), runs.len()))
        };
        Self {
            incidents: incidents.map(incident).collect(),
            faults: Faults {
                crash: one_of(rng, &[0.0, 0.01, 0.04]),
                failed_call: one_of(rng, &[0.0, 0.1, 0.3]),
                cache_lag: TimeDelta::milliseconds(one_of(rng, &[0, 500, 3000])),
            },
            is_node_retiring,
            workloads,
            runs,
        }
    }

    /// Whether someone other than reseat removes or adds pods.
    pub fn has_outside_changes(&self) -> bool {
        let mut incidents = self.incidents.iter();
        incidents.any(|(_, incident)| matches!(incident, Incident::Scale { .. } | Incident::DeletePod { .. }))
    }

    pub fn all_new_pods(&self, fates: &[NewPods]) -> bool {
        self.workloads.iter().all(|workload| fates.contains(&workload.new_pods))
    }
}

impl RunSetup {
    fn random(rng: &mut StdRng, number: usize, is_node_retiring: bool, unavailable: usize) -> Self {
        let strategy = if is_node_retiring {
            "removePodsViolatingNodeTaints"
        } else {
            "removeDuplicates"
        };
        let policy = json!({
            "strategies": [{strategy: {}}],
            "placement": {"steering": one_of(rng, &["None", "Taint"])},
            "limits": {
                "total": one_of(rng, &[None, None, Some(2), Some(4)]),
                "rate": {"evictions": one_of(rng, &[LARGE_RATE, LARGE_RATE, 3]), "per": "24h"},
                "inFlight": one_of(rng, &[1, 2, 10]),
                "unavailablePerWorkload": unavailable,
                "workloadCooldown": one_of(rng, &["0s", "0s", "10m"]),
                "readyTimeout": "10s",
                "runTimeout": "20m",
            },
        });
        Self {
            identity: RunIdentity {
                id: format!("run-{number}").into(),
                title: format!("run {number}"),
                tenant: None,
                namespaces: None,
                policy_name: Some(format!("policy-{number}")),
                caps: Caps::STORED,
            },
            policy: Arc::new(serde_json::from_value(policy).expect("a policy")),
        }
    }
}

impl Incident {
    fn random(rng: &mut StdRng, workloads: usize, runs: usize) -> Self {
        let (workload, length) = (
            rng.random_range(0..workloads),
            TimeDelta::seconds(rng.random_range(1..8)),
        );
        match rng.random_range(0..8) {
            0 => Self::Scale {
                workload,
                by: one_of(rng, &[-1, 1]),
            },
            1 => Self::DeletePod { workload },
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
