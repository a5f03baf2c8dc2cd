//! Where the replacements of intercepted evictions can go. Each answer takes the scheduler's model, so only a run asks.

use std::sync::Arc;

use chrono::{DateTime, Utc};

use crate::{
    api::{Method, Placement, Scoring},
    cluster::{Cluster, Node, NodeId, Pod, Sym},
    plan::simulation::Platforms,
    scheduler::{IncomingPod, Scheduler},
};

pub struct Placer<'c> {
    scheduler: Scheduler<'c>,
    platforms: Platforms<'c>,
    now: DateTime<Utc>,
}

impl<'c> Placer<'c> {
    pub fn new(cluster: &'c Cluster, now: DateTime<Utc>) -> Self {
        let (scheduler, platforms) = (Scheduler::new(cluster), Platforms::new(cluster));
        Self {
            scheduler,
            platforms,
            now,
        }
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
    pub fn nominee(&self, placement: &Placement, pod: &'c Arc<Pod>, method: Method) -> Option<Sym> {
        let scoring = placement.scoring_of(&pod.spec.scheduler)?;
        // An autoscaler plans with tight packing. Spreading the pods would fill the nodes that it could remove next.
        let packs = self.scheduler.cluster.node_of(pod).is_some_and(Node::is_draining);
        self.best_node(pod, method, if packs { Scoring::MostAllocated } else { scoring })
    }

    /// The pod must leave, so no node is ruled out. But one on which it is known to run, and that takes pods, comes first.
    /// It also prefers a node that is not about to be drained itself, so that the pod moves only once in an upgrade. That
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
        let is_closed = |node: &Node| node.closure().is_some() || node.is_about_to_end(self.now);
        let unproven = (scheduler.node_of(pod)).and_then(|source| self.platforms.unproven_for(pod, source));
        let others = (ranking.nodes.iter().copied().enumerate())
            .filter(|(_, node)| afterwards.contains(*node) && Some(*node) != scheduler.node_of(pod));
        let (_, best) = others.max_by_key(|&(place, id)| {
            let node = scheduler.nodes[id];
            (
                unproven.as_ref().is_none_or(|nodes| !nodes.contains(id)),
                !is_closed(node),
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::Policy,
        testing::{NAMESPACE, cluster, deployment, merged, node, now, pod},
    };

    #[test]
    fn an_autoscalers_evictions_are_packed_and_a_persons_are_spread() {
        let policy: Policy = serde_saphyr::from_str("strategies: [interceptEvictions: {}]").unwrap();
        let nominee = |spec| {
            let nodes = [
                merged(node("n1", 4000), json!({"spec": spec})),
                node("n2", 4000),
                node("n3", 4000),
            ];
            let pods = deployment("web", &["n1"], 100, json!({}))
                .into_iter()
                .chain([pod("big", "big", "n3", 3000)]);
            let cluster = cluster(nodes.into_iter().chain(pods));
            let web = cluster.pod(&NAMESPACE.into(), "web-0").unwrap();
            Placer::new(&cluster, now())
                .nominee(&policy.placement, web, Method::Surge)
                .unwrap()
        };
        assert_eq!(nominee(json!({"unschedulable": true})), "n2");
        assert_eq!(
            nominee(json!({"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]})),
            "n3"
        );
    }
}
