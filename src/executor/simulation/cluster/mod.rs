//! The truth: an API server, with what reseat and others can ask of it.

mod controllers;
mod objects;

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};

pub use self::objects::Change;
use super::scenario::{Budget, Disturbance, NODES, Scenario, WorkloadSetup};
use crate::{
    api::{GoalKind, SkipReason},
    cluster::Sym,
    executor::{EvictionAnswer, PatchFailure, PodAction, PodChange, Release, RunId},
    plan::Refusal,
};

const GRACE_PERIOD: TimeDelta = TimeDelta::seconds(2);

pub struct FakeCluster {
    now: DateTime<Utc>,
    is_node_retiring: bool,
    pub workloads: Vec<FakeWorkload>,
    /// Every pod that there ever was.
    pub pods: Vec<FakePod>,
    pub loner: Option<Loner>,
    pub steered: BTreeSet<String>,
    /// What the watches deliver, in order.
    pub changes: Vec<(DateTime<Utc>, Change)>,
}

/// A Pending pod whose anti-affinity needs a node without any workload's pods.
#[derive(Default)]
pub struct Loner {
    pub node: Option<&'static str>,
    nominated: Option<Sym>,
}

#[derive(Default)]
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

pub struct FakePod {
    pub name: String,
    pub uid: String,
    pub workload: usize,
    pub node: Option<&'static str>,
    pub state: PodState,
    /// The run whose request evicted it.
    pub evicted_by: Option<usize>,
    /// The run that released it, and until when that run claims it.
    pub released: Option<(RunId, DateTime<Utc>)>,
    pub is_surplus: bool,
    pub gated_since: Option<DateTime<Utc>>,
    /// Counts its changes, as a resource version does.
    pub version: u64,
    nominated: Option<&'static str>,
    revision: usize,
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

impl FakeWorkload {
    pub fn has(&self, disturbance: Disturbance) -> bool {
        self.disturbances.contains(&disturbance)
    }
}

/// What reseat can ask for.
impl FakeCluster {
    pub fn evict(&mut self, uid: &str, run: usize) -> EvictionAnswer {
        let index = self.index_of(uid);
        let (pod, workload) = (&self.pods[index], self.pods[index].workload);
        if pod.state == PodState::Gone {
            return EvictionAnswer::Refused(Refusal::new(SkipReason::Changed, "not found"));
        }
        if self.workloads[workload].has(Disturbance::Veto) {
            return EvictionAnswer::Refused(Refusal::new(SkipReason::WebhookRefused, "denied"));
        }
        if pod.state == PodState::Ready && self.disruptions_allowed(workload) == Some(0) {
            return EvictionAnswer::Deferred(Refusal::new(SkipReason::DisruptionBudget, "no disruption is allowed"));
        }
        if pod.released.is_none() {
            self.lower_floor(workload);
        }
        self.pods[index].evicted_by = Some(run);
        self.terminate(index);
        EvictionAnswer::Evicted
    }

    /// As the engine's lookup has it: a pod that has gone counts as evicted.
    pub fn looks_evicted(&self, uid: &str) -> bool {
        self.pod(uid).state == PodState::Gone || self.pod(uid).evicted_by.is_some()
    }

    /// With the same checks of the live objects as the engine makes.
    pub fn apply(&mut self, PodChange { pod, action }: &PodChange) -> Result<(), PatchFailure> {
        if let (PodAction::Nominate(node), Some(loner)) = (action, &mut self.loner) {
            loner.nominated.clone_from(node);
            self.publish_loner();
            return Ok(());
        }
        let index = self.index_of(&pod.uid);
        let pod = &mut self.pods[index];
        if matches!(pod.state, PodState::Terminating | PodState::Gone) {
            return Ok(());
        }
        let refused = |message| Err(PatchFailure::Refused(Refusal::new(SkipReason::Changed, message)));
        let claimant = pod.released.as_ref().map(|(run, _)| run);
        match action {
            PodAction::Release(Release { run, .. }) if claimant.is_some_and(|other| other != run) => {
                return refused("released");
            }
            PodAction::ExtendClaim { run, .. } if claimant != Some(run) => {}
            PodAction::Release(Release { run, claimed_until, .. }) | PodAction::ExtendClaim { run, claimed_until } => {
                pod.released = Some((run.clone(), *claimed_until));
            }
            PodAction::GiveBack { replicas, surplus, .. } => {
                let set_replicas = self.workloads[pod.workload].revisions[pod.revision];
                if let Some(surplus) = surplus.as_ref().map(|surplus| self.index_of(&surplus.uid)) {
                    self.pods[surplus].is_surplus = true;
                    self.publish_pod(surplus);
                }
                if set_replicas != *replicas {
                    return refused("the ReplicaSet has changed");
                }
                self.pods[index].released = None;
            }
            PodAction::EvictReleased => self.terminate(index),
            PodAction::Nominate(_) => panic!("{} is nominated, though no room is made for it", pod.name),
            PodAction::RemoveMarks => pod.is_surplus = false,
            PodAction::LiftGate { nominate } => {
                let nominee = NODES
                    .into_iter()
                    .find(|node| nominate.as_ref().is_some_and(|chosen| chosen == node));
                pod.nominated = pod.nominated.or(nominee.filter(|_| pod.gated_since.is_some()));
                pod.gated_since = None;
            }
        }
        self.publish_pod(index);
        Ok(())
    }

    pub fn lift_all_gates(&mut self) {
        for index in 0..self.pods.len() {
            if self.pods[index].is_active() && self.pods[index].gated_since.take().is_some() {
                self.publish_pod(index);
            }
        }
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
            floor: setup.replicas,
            revisions: vec![setup.replicas],
            ..FakeWorkload::default()
        };
        let mut cluster = Self {
            now,
            is_node_retiring: scenario.is_node_retiring,
            workloads: scenario.workloads.iter().map(workload).collect(),
            pods: Vec::new(),
            loner: (scenario.goal == Some(GoalKind::MakeRoom)).then(Loner::default),
            steered: BTreeSet::new(),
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
                own.into_iter().for_each(|index| self.publish_pod(index));
            }
            Disturbance::RollOut | Disturbance::Pause | Disturbance::Veto => {}
        }
        self.publish_owners(workload);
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
            released: None,
            is_surplus: false,
            gated_since: None,
            version: 0,
            nominated: None,
            revision,
            created,
            due: self.now,
        });
        index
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
        let is_left = move |pod: &&FakePod| pod.is_surplus || pod.gated_since.is_some() || pod.released.is_some();
        let is_excused = move |pod: &FakePod| pod.gated_since.is_none() && is_needed(pod);
        (self.pods.iter().filter(is_left)).filter(move |pod| pod.is_active() && !is_excused(pod))
    }

    /// How many Ready pods the workload lacks.
    pub fn unavailable(&self, workload: usize) -> usize {
        self.workloads[workload]
            .setup
            .replicas
            .saturating_sub(self.ready(workload))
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
