//! The Deployment and ReplicaSet controllers, the garbage collector, the scheduler and the kubelets.

use std::cmp::Reverse;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use rand::{Rng, rngs::StdRng, seq::IteratorRandom};

use super::{FakeCluster, FakePod, PodState, objects::replica_set_name};
use crate::{
    executor::{
        NewPod,
        simulation::scenario::{Disturbance, NewPods},
    },
    testing::NAMESPACE,
};

impl FakeCluster {
    /// `webhook` says whether a new pod gets the scheduling gate.
    pub fn advance(&mut self, now: DateTime<Utc>, rng: &mut StdRng, mut webhook: impl FnMut(&NewPod<'_>) -> bool) {
        self.now = now;
        for index in 0..self.pods.len() {
            if self.pods[index].due <= now {
                self.advance_pod(index, rng);
            }
        }
        self.schedule_loner(rng);
        self.autoscale();
        for workload in 0..self.workloads.len() {
            // Controllers do not act at once, nor together, but within a few seconds.
            let is_overdue = now - self.workloads[workload].reconciled_at > TimeDelta::seconds(2);
            if is_overdue || rng.random_bool(0.5) {
                self.update_budget(workload);
            }
            if !is_overdue && !rng.random_bool(0.7) {
                continue;
            }
            self.workloads[workload].reconciled_at = now;
            if self.workloads[workload].has(Disturbance::Delete) {
                let active = |pod: &FakePod| pod.workload == workload && pod.is_active();
                while let Some(index) = self.pods.iter().position(active) {
                    self.terminate(index);
                }
                continue;
            }
            self.scale_replica_sets(workload);
            for revision in 0..self.workloads[workload].revisions.len() {
                self.reconcile_replica_set(workload, revision, &mut webhook);
            }
        }
    }

    /// An attempt that fails clears the nomination.
    fn schedule_loner(&mut self, rng: &mut StdRng) {
        let free = self.schedulable_nodes().find(|node| !self.is_in_use(node));
        let Some(loner) = self.loner.as_mut().filter(|loner| loner.node.is_none()) else {
            return;
        };
        if rng.random_bool(0.3) && (loner.nominated.take().is_some() || free.is_some()) {
            loner.node = free;
            self.publish_loner();
        }
    }

    /// A rollout takes the old ReplicaSet's unready replicas away at once, which is the worst case for a released pod.
    fn scale_replica_sets(&mut self, workload: usize) {
        let ready = |revision| {
            self.members(workload, revision)
                .filter(|pod| pod.state == PodState::Ready)
                .count()
        };
        let replicas = self.workloads[workload].setup.replicas;
        let revisions = match self.workloads[workload].revisions[..] {
            [old, _] => vec![old.min(ready(0)).min(replicas.saturating_sub(ready(1))), replicas],
            _ => vec![replicas],
        };
        if std::mem::replace(&mut self.workloads[workload].revisions, revisions.clone()) != revisions {
            self.publish_owners(workload);
        }
    }

    fn reconcile_replica_set(
        &mut self,
        workload: usize,
        revision: usize,
        webhook: &mut impl FnMut(&NewPod<'_>) -> bool,
    ) {
        let (setup, replicas) = (
            self.workloads[workload].setup,
            self.workloads[workload].revisions[revision],
        );
        let active = self.members(workload, revision).count();
        if active < replicas && setup.new_pods != NewPods::NeverAppear {
            let is_gated = webhook(&NewPod {
                namespace: NAMESPACE,
                name: "",
                controller_uid: &replica_set_name(workload, revision),
            });
            let index = self.add_pod(workload, revision, self.now.trunc_subsecs(0));
            self.pods[index].gated_since = is_gated.then_some(self.now);
            self.pods[index].was_gated = is_gated;
            self.publish_pod(index);
        } else if active > replicas {
            let rank = |pod: &&FakePod| {
                (
                    pod.node.is_some(),
                    pod.state == PodState::Ready,
                    pod.marks.deletion_cost,
                    Reverse(pod.created),
                )
            };
            let worst = self.members(workload, revision).min_by_key(rank).expect("a pod");
            self.terminate(self.index_of(&worst.uid));
            self.workloads[workload].disturbed_at = Some(self.now);
        }
    }

    fn members(&self, workload: usize, revision: usize) -> impl Iterator<Item = &FakePod> {
        (self.pods_of(workload))
            .filter(move |pod| pod.revision == revision && pod.is_active() && !pod.marks.is_released)
    }

    fn advance_pod(&mut self, index: usize, rng: &mut StdRng) {
        let workload = self.pods[index].workload;
        let has_failed = || self.pods_of(workload).any(|pod| pod.state == PodState::Failed);
        let state = match (self.pods[index].state, self.workloads[workload].setup.new_pods) {
            (PodState::Pending, _) if self.pods[index].gated_since.is_some() => return,
            (PodState::Pending, NewPods::FindNoNode | NewPods::AreOversized) => PodState::Unschedulable,
            (PodState::Pending, _) => {
                self.pods[index].node = self.choose_node(&self.pods[index], rng);
                match self.pods[index].node {
                    Some(_) => PodState::Starting,
                    None => return,
                }
            }
            (PodState::Starting, NewPods::NeverTurnReady) => return,
            (PodState::Starting, NewPods::FailOnce) if !has_failed() => PodState::Failed,
            (PodState::Starting, NewPods::AlwaysFail) => PodState::Failed,
            (PodState::Starting, _) => PodState::Ready,
            (PodState::Ready, NewPods::CrashSoon) if self.pods[index].is_new => self.crash(workload),
            (PodState::Ready, NewPods::CrashLate) if self.is_due_to_crash_late(index) => self.crash(workload),
            (PodState::Crashed, _) => {
                self.pods[index].restarts += 1;
                PodState::Ready
            }
            (PodState::Terminating, _) => PodState::Gone,
            _ => return,
        };
        self.pods[index].state = state;
        self.pods[index].ready_at = (state == PodState::Ready).then_some(self.now);
        self.pods[index].due = self.now + TimeDelta::milliseconds(rng.random_range(0..2500));
        self.publish_pod(index);
    }

    fn is_due_to_crash_late(&self, index: usize) -> bool {
        let pod = &self.pods[index];
        pod.is_new && pod.restarts == 0 && self.now - pod.due > TimeDelta::seconds(10)
    }

    /// reseat answers for the loss of the pod only if it could have waited that out, and nobody else has relied on it.
    fn crash(&mut self, workload: usize) -> PodState {
        let own = &mut self.workloads[workload];
        if own.setup.new_pods == NewPods::CrashLate || !own.disturbances.is_empty() {
            own.disturbed_at = Some(self.now);
            self.lower_floor(workload);
        }
        PodState::Crashed
    }

    /// No pod tolerates a taint.
    fn schedulable_nodes(&self) -> impl Iterator<Item = &'static str> {
        (self.nodes.keys().copied()).filter(|node| !self.nodes[node].has_taint("effect", "NoSchedule"))
    }

    fn choose_node(&self, incoming: &FakePod, rng: &mut StdRng) -> Option<&'static str> {
        let feasible = self.schedulable_nodes();
        if self.workloads[incoming.workload].setup.new_pods == NewPods::LandAnywhere {
            return feasible.choose(rng);
        }
        let nominated = self.schedulable_nodes().find(|node| incoming.nominated == Some(node));
        nominated.or_else(|| {
            feasible.min_by_key(|node| {
                let on_node = || self.pods.iter().filter(|pod| pod.is_active() && pod.node == Some(node));
                let siblings = on_node().filter(|pod| pod.workload == incoming.workload).count();
                (
                    self.nodes[node].has_taint("effect", "PreferNoSchedule"),
                    siblings,
                    on_node().count(),
                )
            })
        })
    }
}
