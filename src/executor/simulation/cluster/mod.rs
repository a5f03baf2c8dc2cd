//! The truth: an API server, with what reseat and others can ask of it.

mod autoscaler;
mod controllers;
mod marks;
mod objects;
mod requests;

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

pub use self::objects::{Change, replica_set_name};
use self::{autoscaler::FakeAutoscaler, marks::Marks};
use super::scenario::{Budget, Disturbance, Launch, NODES, NewPods, Scenario, WorkloadSetup};
use crate::{api::GoalKind, executor::PodRef, testing::NAMESPACE};

pub const RETIRING_TAINT: &str = "retiring";

#[derive(Clone)]
pub struct FakeCluster {
    now: DateTime<Utc>,
    grace_period: TimeDelta,
    pub nodes: BTreeMap<&'static str, FakeNode>,
    pub workloads: Vec<FakeWorkload>,
    /// Every pod that there ever was.
    pub pods: Vec<FakePod>,
    pub loner: Option<Loner>,
    launch: Option<Launch>,
    pub autoscaler: FakeAutoscaler,
    /// What the watches deliver, in order.
    pub changes: Vec<(DateTime<Utc>, Change)>,
}

#[derive(Clone)]
pub struct FakeNode {
    /// Its `spec.taints`.
    taints: Value,
    is_cordoned: bool,
    node_type: &'static str,
    version: u64,
}

/// A Pending pod whose anti-affinity needs a node without any workload's pods.
#[derive(Clone, Default)]
pub struct Loner {
    pub node: Option<&'static str>,
    nominated: Option<&'static str>,
}

#[derive(Clone, Default)]
pub struct FakeWorkload {
    pub setup: WorkloadSetup,
    /// When someone other than reseat last changed its pods.
    pub disturbed_at: Option<DateTime<Utc>>,
    /// The fewest Ready pods that it may have, given what its owner did and how many pods were evicted first.
    pub floor: usize,
    /// The `replicas` of each of its ReplicaSets. A rollout adds a second.
    revisions: Vec<usize>,
    disturbances: Vec<Disturbance>,
    reconciled_at: DateTime<Utc>,
    /// The Ready pods and the replicas that its budget's status shows.
    budget_shows: Option<(usize, usize)>,
}

#[derive(Clone)]
pub struct FakePod {
    pub name: String,
    pub uid: String,
    pub workload: usize,
    pub node: Option<&'static str>,
    pub state: PodState,
    /// The run whose request evicted it.
    pub evicted_by: Option<usize>,
    pub marks: Marks,
    pub gated_since: Option<DateTime<Utc>>,
    /// Counts its changes, as a resource version does.
    pub version: u64,
    /// Which of its workload's ReplicaSets created it.
    pub revision: usize,
    pub was_gated: bool,
    /// False for the pods that ran before the scenario began.
    is_new: bool,
    restarts: u32,
    ready_at: Option<DateTime<Utc>>,
    nominated: Option<&'static str>,
    created: DateTime<Utc>,
    /// When a controller next acts on it.
    due: DateTime<Utc>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PodState {
    Pending,
    Unschedulable,
    Starting,
    Ready,
    /// Its container has exited, and is about to restart.
    Crashed,
    Failed,
    Terminating,
    Gone,
}

impl FakePod {
    pub fn is_active(&self) -> bool {
        !matches!(self.state, PodState::Failed | PodState::Terminating | PodState::Gone)
    }

    fn reference(&self) -> PodRef {
        PodRef {
            namespace: NAMESPACE.into(),
            name: self.name.clone(),
            uid: self.uid.clone(),
        }
    }
}

impl FakeNode {
    fn new(node_type: &'static str) -> Self {
        Self {
            taints: json!([]),
            is_cordoned: false,
            node_type,
            version: 0,
        }
    }

    /// Whether one of its taints has this `key` or `effect`.
    pub fn has_taint(&self, field: &str, value: &str) -> bool {
        let mut taints = self.taints.as_array().into_iter().flatten();
        taints.any(|taint| taint[field] == value)
    }
}

impl FakeWorkload {
    pub fn has(&self, disturbance: Disturbance) -> bool {
        self.disturbances.contains(&disturbance)
    }
}

/// What others do.
impl FakeCluster {
    pub fn new(scenario: &Scenario, now: DateTime<Utc>) -> Self {
        let workload = |setup: &WorkloadSetup| FakeWorkload {
            setup: *setup,
            floor: setup.replicas,
            revisions: vec![setup.replicas],
            ..FakeWorkload::default()
        };
        let node = |name| {
            let is_retiring = scenario.is_node_retiring && name == NODES[0];
            let taint = is_retiring.then(|| json!({"key": RETIRING_TAINT, "effect": "NoSchedule"}));
            let taints = taint.into_iter().collect();
            let is_cordoned = is_retiring && scenario.drain.is_some();
            (
                name,
                FakeNode {
                    taints,
                    is_cordoned,
                    ..FakeNode::new("old")
                },
            )
        };
        let mut cluster = Self {
            now,
            grace_period: scenario.grace_period,
            nodes: NODES.map(node).into(),
            workloads: scenario.workloads.iter().map(workload).collect(),
            pods: Vec::new(),
            loner: (scenario.goal == Some(GoalKind::MakeRoom)).then(Loner::default),
            launch: scenario.launch,
            autoscaler: FakeAutoscaler::default(),
            changes: Vec::new(),
        };
        NODES.iter().for_each(|node| cluster.publish_node(node));
        for (workload, setup) in scenario.workloads.iter().enumerate() {
            cluster.publish_owners(workload);
            for _ in 0..setup.replicas {
                let index = cluster.add_pod(workload, 0, now - TimeDelta::days(1));
                let node = NODES[scenario.goal.map_or(0, |_| index % NODES.len())];
                (cluster.pods[index].node, cluster.pods[index].state) = (Some(node), PodState::Ready);
                cluster.publish_pod(index);
            }
            cluster.update_budget(workload);
        }
        cluster.publish_loner();
        cluster
    }

    pub fn disturb(&mut self, workload: usize, disturbance: Disturbance) {
        let disturbed = &mut self.workloads[workload];
        if disturbed.has(Disturbance::Delete) {
            return;
        }
        disturbed.disturbed_at = Some(self.now);
        disturbed.disturbances.push(disturbance);
        match disturbance {
            Disturbance::Scale(by) => {
                disturbed.setup.replicas = disturbed.setup.replicas.saturating_add_signed(by);
                disturbed.floor = disturbed.floor.saturating_add_signed(by.min(0));
            }
            Disturbance::DeletePod => {
                self.lower_floor(workload);
                let first = self
                    .pods
                    .iter()
                    .position(|pod| pod.workload == workload && pod.is_active());
                first.into_iter().for_each(|index| self.terminate(index));
            }
            Disturbance::RollOut if disturbed.setup.is_deployment => disturbed.revisions.resize(2, 0),
            Disturbance::Delete => disturbed.floor = 0,
            Disturbance::OptOut => {
                let own: Vec<_> = self.pods_of(workload).map(|pod| self.index_of(&pod.uid)).collect();
                for index in own {
                    self.pods[index].marks.opt_out();
                    self.publish_pod(index);
                }
            }
            Disturbance::RollOut | Disturbance::Pause | Disturbance::Veto => {}
        }
        self.publish_owners(workload);
    }

    /// An eviction that the webhook has admitted. False if the API server refuses it.
    pub fn evict_for_another(&mut self, uid: &str) -> bool {
        let (pod, workload) = (self.pod(uid), self.pod(uid).workload);
        let is_in_budget = pod.state != PodState::Ready || self.disruptions_allowed(workload) != Some(0);
        if !is_in_budget || self.workloads[workload].has(Disturbance::Veto) {
            return false;
        }
        self.workloads[workload].disturbed_at = Some(self.now);
        self.lower_floor(workload);
        self.terminate(self.index_of(uid));
        true
    }

    fn lower_floor(&mut self, workload: usize) {
        let floor = &mut self.workloads[workload].floor;
        *floor = floor.saturating_sub(1);
    }

    /// The caller publishes it.
    fn add_pod(&mut self, workload: usize, revision: usize, created: DateTime<Utc>) -> usize {
        let index = self.pods.len();
        self.pods.push(FakePod {
            name: format!("app{workload}-{index}"),
            uid: format!("{index:08}"),
            workload,
            node: None,
            state: PodState::Pending,
            evicted_by: None,
            marks: Marks::of_new_pod(workload, revision),
            was_gated: false,
            is_new: created > self.now - TimeDelta::hours(1),
            restarts: 0,
            ready_at: None,
            gated_since: None,
            version: 0,
            nominated: None,
            revision,
            created,
            due: self.now,
        });
        if self.workloads[workload].has(Disturbance::OptOut) {
            self.pods[index].marks.opt_out();
        }
        index
    }

    fn terminate(&mut self, index: usize) {
        (self.pods[index].state, self.pods[index].due) = (PodState::Terminating, self.now + self.grace_period);
        self.publish_pod(index);
    }
}

/// Reading.
impl FakeCluster {
    pub fn pod(&self, uid: &str) -> &FakePod {
        &self.pods[self.index_of(uid)]
    }

    /// Terminating pods count, as they do for the scheduler.
    pub fn is_in_use(&self, node: &str) -> bool {
        let is_there = |pod: &FakePod| pod.is_active() || pod.state == PodState::Terminating;
        self.pods.iter().any(|pod| pod.node == Some(node) && is_there(pod))
    }

    pub fn evicted_by(&self, run: usize) -> impl Iterator<Item = &FakePod> {
        self.pods.iter().filter(move |pod| pod.evicted_by == Some(run))
    }

    /// The pods that still show a move, except those that a rollout needs.
    pub fn leftovers(&self) -> impl Iterator<Item = &FakePod> {
        let is_needed = |pod: &FakePod| {
            let workload = &self.workloads[pod.workload];
            workload.revisions.len() > 1 && self.ready(pod.workload) <= workload.setup.replicas
        };
        let is_left = move |pod: &&FakePod| pod.marks.is_changed || pod.gated_since.is_some();
        let is_excused = move |pod: &FakePod| pod.gated_since.is_none() && is_needed(pod);
        (self.pods.iter().filter(is_left)).filter(move |pod| pod.is_active() && !is_excused(pod))
    }

    pub fn has_taint(&self, key: &str) -> bool {
        self.nodes.values().any(|node| node.has_taint("key", key))
    }

    pub fn has_taint_on(&self, node: &str, key: &str) -> bool {
        self.nodes.get(node).is_none_or(|node| node.has_taint("key", key))
    }

    /// How many Ready pods the workload lacks. One that is about to crash does not count as Ready.
    pub fn unavailable(&self, workload: usize) -> usize {
        let WorkloadSetup { replicas, new_pods, .. } = self.workloads[workload].setup;
        let is_sound = |pod: &&FakePod| pod.state == PodState::Ready && !(pod.is_new && new_pods == NewPods::CrashSoon);
        replicas.saturating_sub(self.pods_of(workload).filter(is_sound).count())
    }

    pub fn pods_of(&self, workload: usize) -> impl Iterator<Item = &FakePod> {
        self.pods.iter().filter(move |pod| pod.workload == workload)
    }

    pub fn ready(&self, workload: usize) -> usize {
        self.pods_of(workload)
            .filter(|pod| pod.state == PodState::Ready)
            .count()
    }

    fn index_of(&self, uid: &str) -> usize {
        uid.parse().expect("a UID of this cluster")
    }

    fn desired_healthy(&self, workload: usize) -> Option<usize> {
        let WorkloadSetup { replicas, budget, .. } = self.workloads[workload].setup;
        Some(match budget? {
            Budget::MaxUnavailable(pods) => replicas.saturating_sub(pods),
            Budget::AllReplicas => replicas,
        })
    }

    fn disruptions_allowed(&self, workload: usize) -> Option<usize> {
        Some(self.ready(workload).saturating_sub(self.desired_healthy(workload)?))
    }
}
