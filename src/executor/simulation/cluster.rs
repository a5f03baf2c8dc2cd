//! The truth: an API server with a ReplicaSet controller, a scheduler, kubelets and PodDisruptionBudgets.

use std::collections::BTreeSet;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use rand::{Rng, rngs::StdRng, seq::IteratorRandom};
use serde_json::{Value, json};

use super::scenario::{NODES, NewPods, Scenario, WorkloadSetup};
use crate::{
    api::SkipReason,
    cluster::{Cluster, Kind, Object, STEERING_TAINT},
    executor::{EVICTION_CONDITION_REASON, EvictionAnswer},
    plan::Refusal,
    testing::{self, NAMESPACE},
};

const GRACE_PERIOD: TimeDelta = TimeDelta::seconds(2);

pub struct FakeCluster {
    now: DateTime<Utc>,
    is_node_retiring: bool,
    pub workloads: Vec<FakeWorkload>,
    /// Every pod that there ever was.
    pub pods: Vec<FakePod>,
    pub steered: BTreeSet<String>,
    /// What the watches deliver, in order.
    pub changes: Vec<(DateTime<Utc>, Change)>,
}

pub enum Change {
    Put(Object),
    RemovePod(String),
}

pub struct FakeWorkload {
    pub setup: WorkloadSetup,
    /// When someone other than reseat last changed its pods.
    pub disturbed_at: Option<DateTime<Utc>>,
    /// The Ready pods and the replicas that its budget's status shows.
    budget_shows: Option<(usize, usize)>,
}

pub struct FakePod {
    pub name: String,
    pub uid: String,
    pub workload: usize,
    pub node: Option<&'static str>,
    pub state: PodState,
    /// The run whose request evicted it.
    pub evicted_by: Option<usize>,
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
    Failed,
    Terminating,
    Gone,
}

impl FakePod {
    pub fn is_active(&self) -> bool {
        !matches!(self.state, PodState::Failed | PodState::Terminating | PodState::Gone)
    }
}

impl Change {
    pub fn apply_to(&self, cache: &mut Cluster) {
        match self {
            Self::Put(object) => cache.insert(object.clone()),
            Self::RemovePod(name) => cache.remove(Kind::Pod, &NAMESPACE.into(), name),
        }
    }
}

/// What reseat can ask for.
impl FakeCluster {
    pub fn evict(&mut self, uid: &str, run: usize) -> EvictionAnswer {
        let index = self.index_of(uid);
        let pod = &self.pods[index];
        if pod.state == PodState::Gone {
            return EvictionAnswer::Refused(Refusal::new(SkipReason::Changed, "not found"));
        }
        if pod.state == PodState::Ready && self.disruptions_allowed(pod.workload) == Some(0) {
            return EvictionAnswer::Deferred(Refusal::new(SkipReason::DisruptionBudget, "no disruption is allowed"));
        }
        self.pods[index].evicted_by = Some(run);
        self.terminate(index);
        EvictionAnswer::Evicted
    }

    /// As the engine's lookup has it: a pod that has gone counts as evicted.
    pub fn looks_evicted(&self, uid: &str) -> bool {
        self.pod(uid).state == PodState::Gone || self.pod(uid).evicted_by.is_some()
    }

    pub fn set_steered(&mut self, node: &str, is_steered: bool) {
        let changed = if is_steered {
            self.steered.insert(node.to_owned())
        } else {
            self.steered.remove(node)
        };
        if changed {
            self.publish_node(node);
        }
    }
}

/// What others do.
impl FakeCluster {
    pub fn new(scenario: &Scenario, now: DateTime<Utc>) -> Self {
        let workload = |setup: &WorkloadSetup| FakeWorkload {
            setup: *setup,
            disturbed_at: None,
            budget_shows: None,
        };
        let mut cluster = Self {
            now,
            is_node_retiring: scenario.is_node_retiring,
            workloads: scenario.workloads.iter().map(workload).collect(),
            pods: Vec::new(),
            steered: BTreeSet::new(),
            changes: Vec::new(),
        };
        NODES.iter().for_each(|node| cluster.publish_node(node));
        for (workload, setup) in scenario.workloads.iter().enumerate() {
            cluster.publish_replica_set(workload);
            for _ in 0..setup.replicas {
                cluster.create_pod(workload, Some(NODES[0]), now - TimeDelta::days(1));
            }
            cluster.update_budget(workload);
        }
        cluster
    }

    pub fn scale(&mut self, workload: usize, by: isize) {
        let scaled = &mut self.workloads[workload];
        scaled.setup.replicas = scaled.setup.replicas.saturating_add_signed(by);
        scaled.disturbed_at = Some(self.now);
        self.publish_replica_set(workload);
    }

    pub fn delete_a_pod(&mut self, workload: usize) {
        self.workloads[workload].disturbed_at = Some(self.now);
        if let Some(index) = self
            .pods
            .iter()
            .position(|pod| pod.workload == workload && pod.is_active())
        {
            self.terminate(index);
        }
    }

    /// Lets the controllers, the scheduler and the kubelets act.
    pub fn advance(&mut self, now: DateTime<Utc>, rng: &mut StdRng) {
        self.now = now;
        for index in 0..self.pods.len() {
            if self.pods[index].due <= now {
                self.advance_pod(index, rng);
            }
        }
        for workload in 0..self.workloads.len() {
            // Controllers do not act at once.
            if rng.random_bool(0.7) {
                self.reconcile_replicas(workload);
                self.update_budget(workload);
            }
        }
    }

    fn reconcile_replicas(&mut self, workload: usize) {
        let WorkloadSetup { replicas, new_pods, .. } = self.workloads[workload].setup;
        let is_own = |pod: &FakePod| pod.workload == workload && pod.is_active();
        let active = self.pods.iter().filter(|pod| is_own(pod)).count();
        if active < replicas && new_pods != NewPods::NeverAppear {
            self.create_pod(workload, None, self.now.trunc_subsecs(0));
        } else if let Some(newest) = self.pods.iter().rposition(is_own).filter(|_| active > replicas) {
            self.workloads[workload].disturbed_at = Some(self.now);
            self.terminate(newest);
        }
    }

    fn advance_pod(&mut self, index: usize, rng: &mut StdRng) {
        let workload = self.pods[index].workload;
        let has_failed = || self.pods_of(workload).any(|pod| pod.state == PodState::Failed);
        let state = match (self.pods[index].state, self.workloads[workload].setup.new_pods) {
            (PodState::Pending, NewPods::FindNoNode) => PodState::Unschedulable,
            (PodState::Pending, _) => {
                self.pods[index].node = self.choose_node(workload, rng);
                PodState::Starting
            }
            (PodState::Starting, NewPods::NeverTurnReady) => return,
            (PodState::Starting, NewPods::FailOnce) if !has_failed() => PodState::Failed,
            (PodState::Starting, _) => PodState::Ready,
            (PodState::Terminating, _) => PodState::Gone,
            _ => return,
        };
        self.pods[index].state = state;
        self.pods[index].due = self.now + TimeDelta::milliseconds(rng.random_range(0..2500));
        self.publish_pod(index);
    }

    fn choose_node(&self, workload: usize, rng: &mut StdRng) -> Option<&'static str> {
        let feasible = NODES.into_iter().skip(usize::from(self.is_node_retiring));
        if self.workloads[workload].setup.new_pods == NewPods::LandAnywhere {
            return feasible.choose(rng);
        }
        feasible.min_by_key(|node| {
            let on_node = || self.pods.iter().filter(|pod| pod.is_active() && pod.node == Some(node));
            let siblings = on_node().filter(|pod| pod.workload == workload).count();
            (self.steered.contains(*node), siblings, on_node().count())
        })
    }

    /// A pod that is given a node is Ready.
    fn create_pod(&mut self, workload: usize, node: Option<&'static str>, created: DateTime<Utc>) {
        let index = self.pods.len();
        self.pods.push(FakePod {
            name: format!("app{workload}-{index}"),
            uid: format!("{index:08}"),
            workload,
            node,
            state: if node.is_some() {
                PodState::Ready
            } else {
                PodState::Pending
            },
            evicted_by: None,
            created,
            due: self.now,
        });
        self.publish_pod(index);
    }

    fn terminate(&mut self, index: usize) {
        (self.pods[index].state, self.pods[index].due) = (PodState::Terminating, self.now + GRACE_PERIOD);
        self.publish_pod(index);
    }
}

/// Reading.
impl FakeCluster {
    pub fn pod(&self, uid: &str) -> &FakePod {
        &self.pods[self.index_of(uid)]
    }

    pub fn evicted_by(&self, run: usize) -> impl Iterator<Item = &FakePod> {
        self.pods.iter().filter(move |pod| pod.evicted_by == Some(run))
    }

    /// How many Ready pods the workload lacks.
    pub fn unavailable(&self, workload: usize) -> usize {
        self.workloads[workload]
            .setup
            .replicas
            .saturating_sub(self.ready(workload))
    }

    fn index_of(&self, uid: &str) -> usize {
        uid.parse().expect("a UID of this cluster")
    }

    fn pods_of(&self, workload: usize) -> impl Iterator<Item = &FakePod> {
        self.pods.iter().filter(move |pod| pod.workload == workload)
    }

    fn ready(&self, workload: usize) -> usize {
        self.pods_of(workload)
            .filter(|pod| pod.state == PodState::Ready)
            .count()
    }

    fn disruptions_allowed(&self, workload: usize) -> Option<usize> {
        Some(
            self.workloads[workload]
                .setup
                .budget?
                .saturating_sub(self.unavailable(workload)),
        )
    }
}

/// The objects as the API server would serve them.
impl FakeCluster {
    fn publish(&mut self, object: Value) {
        self.changes.push((self.now, Change::Put(testing::decode(object))));
    }

    fn publish_node(&mut self, name: &str) {
        let retiring = (self.is_node_retiring && name == NODES[0]).then_some(("retiring", "NoSchedule"));
        let steering = self
            .steered
            .contains(name)
            .then_some((STEERING_TAINT, "PreferNoSchedule"));
        let taints = retiring.into_iter().chain(steering);
        let mut node = testing::node(name, 8000);
        node["spec"]["taints"] = taints
            .map(|(key, effect)| json!({"key": key, "effect": effect}))
            .collect();
        self.publish(node);
    }

    fn publish_replica_set(&mut self, workload: usize) {
        let mut set = testing::replica_set(&format!("app{workload}"), &[], 0, json!({})).remove(0);
        set["spec"]["replicas"] = json!(self.workloads[workload].setup.replicas);
        self.publish(set);
    }

    fn update_budget(&mut self, workload: usize) {
        let (ready, WorkloadSetup { replicas, budget, .. }) = (self.ready(workload), self.workloads[workload].setup);
        let Some(max_unavailable) = budget else { return };
        if self.workloads[workload].budget_shows.replace((ready, replicas)) == Some((ready, replicas)) {
            return;
        }
        let app = format!("app{workload}");
        self.publish(json!({
            "kind": "PodDisruptionBudget",
            "metadata": {"name": app, "namespace": NAMESPACE, "generation": 1},
            "spec": {"selector": {"matchLabels": {"app": app}}},
            "status": {
                "observedGeneration": 1,
                "disruptionsAllowed": self.disruptions_allowed(workload),
                "currentHealthy": ready,
                "desiredHealthy": replicas.saturating_sub(max_unavailable),
            },
        }));
    }

    fn publish_pod(&mut self, index: usize) {
        let pod = &self.pods[index];
        let condition =
            |kind: &str, status: &str, reason: &str| json!([{"type": kind, "status": status, "reason": reason}]);
        let (phase, conditions) = match pod.state {
            PodState::Gone => return self.changes.push((self.now, Change::RemovePod(pod.name.clone()))),
            PodState::Pending => ("Pending", json!([])),
            PodState::Unschedulable => ("Pending", condition("PodScheduled", "False", "Unschedulable")),
            PodState::Ready => ("Running", condition("Ready", "True", "")),
            PodState::Failed => ("Failed", json!([])),
            PodState::Terminating if pod.evicted_by.is_some() => (
                "Running",
                condition("DisruptionTarget", "True", EVICTION_CONDITION_REASON),
            ),
            PodState::Starting | PodState::Terminating => ("Running", condition("Ready", "False", "")),
        };
        let app = format!("app{}", pod.workload);
        let object = json!({
            "kind": "Pod",
            "metadata": {
                "name": pod.name, "namespace": NAMESPACE, "uid": pod.uid, "labels": {"app": app},
                "creationTimestamp": pod.created,
                "deletionTimestamp": (pod.state == PodState::Terminating).then_some(pod.due),
                "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": app, "controller": true}],
            },
            "spec": {"nodeName": pod.node, "containers": [{"name": "app", "image": app}]},
            "status": {"phase": phase, "conditions": conditions},
        });
        self.publish(object);
    }
}
