//! Where the replacements of intercepted evictions can go. Each answer takes the scheduler's model, so only a run asks.

use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::Interceptor;
use crate::{
    api::{Method, Scoring},
    cluster::{Cluster, Node, NodeId, Pod, Sym},
    scheduler::{IncomingPod, Scheduler},
};

pub struct Placer<'c> {
    scheduler: Scheduler<'c>,
    now: DateTime<Utc>,
}

impl<'c> Placer<'c> {
    pub fn new(cluster: &'c Cluster, now: DateTime<Utc>) -> Self {
        let scheduler = Scheduler::new(cluster);
        Self { scheduler, now }
    }

    /// Counts the pod's replacement on this node in later answers.
    pub fn assume(&mut self, pod: &'c Arc<Pod>, node: &Sym) {
        self.scheduler.relocate(pod, self.scheduler.cluster.node_id(node));
    }

    /// Whether `must_make_way` can be true of the pod. It needs no model of the scheduler.
    pub fn may_have_to_make_way(pod: &Pod) -> bool {
        !pod.spec.required_anti_affinity.is_empty() || pod.spec.spread.iter().any(|constraint| constraint.hard)
    }

    /// Whether the pod's own rules keep its replacement from every node until the pod has gone, as one replica in each
    /// zone does. No new node would change that, so a surge would only wait.
    pub fn must_make_way(&self, pod: &'c Arc<Pod>) -> bool {
        let incoming = self.incoming(pod, Method::Surge);
        let fits =
            |incoming: &IncomingPod<'_>, on: &dyn Fn(NodeId) -> bool| self.scheduler.feasible(incoming).ones().any(on);
        let own_node = self.scheduler.node_of(pod);
        Self::may_have_to_make_way(pod)
            && !fits(&incoming, &|_| true)
            && fits(&incoming.after_old_pod(), &|node| Some(node) != own_node)
    }

    /// Why no node can take the replacement, in the scheduler's words.
    pub fn failure_message(&self, pod: &'c Arc<Pod>, method: Method) -> String {
        self.scheduler.failure_message(&self.incoming(pod, method))
    }

    /// The node to nominate the replacement to. None if no other node fits, or if the pod's scheduler may not follow.
    pub fn nominee(&self, interceptor: &Interceptor, pod: &'c Arc<Pod>, method: Method) -> Option<Sym> {
        self.best_node(pod, method, interceptor.placement.scoring_of(&pod.spec.scheduler)?)
    }

    /// It prefers a node that is not about to be drained itself, so that the pod moves only once in an upgrade. That
    /// comes after keeping replicas apart, and after the pod's own preferences.
    pub fn best_node(&self, pod: &'c Arc<Pod>, method: Method, scoring: Scoring) -> Option<Sym> {
        let (scheduler, cluster) = (&self.scheduler, self.scheduler.cluster);
        let incoming = self.incoming(pod, method);
        // The scheduler counts both pods of a surge, and so may allow a node that breaks a rule once the old pod has gone.
        let (ranking, afterwards) = (
            scheduler.rank(&incoming, scoring),
            scheduler.feasible(&incoming.after_old_pod()),
        );
        let mut with_replica = scheduler.no_nodes();
        for workload in cluster.workload_of(pod).iter() {
            let replicas = cluster.pods_of(workload).filter(|other| other.is_active());
            with_replica.extend(replicas.filter_map(|other| scheduler.node_of(other)));
        }
        let is_going =
            |node: &Node| node.is_about_to_go() || node.is_closed_for_drain() || node.is_about_to_end(self.now);
        let others = (ranking.nodes.iter().copied().enumerate())
            .filter(|(_, node)| afterwards.contains(*node) && Some(*node) != scheduler.node_of(pod));
        let (_, best) = others.max_by_key(|&(place, id)| {
            let node = scheduler.nodes[id];
            (
                !is_going(node),
                !with_replica.contains(id),
                ranking.preference_at(place),
                node.kubelet_version,
                ranking.totals[place],
                std::cmp::Reverse(id),
            )
        })?;
        Some(scheduler.nodes[best].name.clone())
    }

    fn incoming(&self, pod: &'c Arc<Pod>, method: Method) -> IncomingPod<'c> {
        match method {
            Method::Surge => IncomingPod::beside(self.scheduler.cluster, pod),
            Method::EvictFirst => IncomingPod::replacing(self.scheduler.cluster, pod),
        }
    }
}
