//! Tries to empty nodes one after another, and leaves each replacement's node to the entry's `placement`.

use std::{cmp::Reverse, sync::Arc};

use super::{
    add::{GoalFailure, GoalPlanner, check_occupants_are_candidates},
    planned::ForgoneSavings,
};
use crate::{
    api::{GoalStatus, SkipReason},
    cluster::{NodeId, Pod},
    plan::{
        Refusal,
        checks::check_evictable,
        simulation::{Entry, Simulation},
        strategies::{Candidate, GoalTarget},
    },
};

impl<'c> GoalPlanner<'_, 'c> {
    pub(super) fn empty_in_order(&mut self, nodes: Vec<NodeId>) {
        let mut skipped = Vec::new();
        for node in nodes {
            let (sim, active) = (&self.planner.sim, &self.planner.strategies[self.id]);
            let pods = pods_to_move(sim, self.entry, node);
            // The node may have received pods for an earlier goal.
            if !pods.iter().any(|pod| active.is_candidate(sim, pod)) {
                continue;
            }
            let status = GoalTarget::Node(node).status(sim, self.entry);
            let Err(failure) = self.empty_node(&status, node, &pods) else {
                continue;
            };
            for pod in pods {
                let refusal = self.why_pod_stays(pod, &failure);
                self.planner.refuse(self.id, pod, refusal);
            }
            skipped.push((status, failure.into_refusal()));
        }
        self.goals
            .set_search_result(self.entry.index, skipped, None, ForgoneSavings::default());
    }

    fn empty_node(&mut self, status: &GoalStatus, node: NodeId, pods: &[&'c Arc<Pod>]) -> Result<(), GoalFailure<'c>> {
        self.obstacle_to(status).map_or(Ok(()), Err)?;
        // The cheap checks come first. A protected pod is also a more lasting cause than a lack of room.
        check_occupants_are_candidates(self.planner, self.id, node)?;
        for pod in pods {
            check_evictable(&self.planner.sim, self.entry, pod).map_err(GoalFailure::of_pod(pod))?;
        }
        let moves: Vec<_> = pods.iter().map(|pod| (*pod, None)).collect();
        self.add_goal(status, GoalTarget::Node(node), node, &moves)
    }

    /// The pod's own reason if it has one, and otherwise the goal's.
    fn why_pod_stays(&self, pod: &Pod, failure: &GoalFailure<'c>) -> Refusal {
        let Refusal { reason, message, .. } = &failure.refusal;
        match (check_evictable(&self.planner.sim, self.entry, pod), failure.pod) {
            (Err(own), _) => own,
            // A limit stops the goal as a whole, and not the pod that happened to reach it.
            (Ok(()), Some(other)) if other.id != pod.id && *reason != SkipReason::LimitReached => Refusal::new(
                SkipReason::NodeNotEmptied,
                format!("{} must stay on the node ({reason}: {message})", other.key()),
            ),
            (Ok(()), _) => failure.refusal.clone(),
        }
    }
}

/// The largest come first, since those are the hardest to place.
pub fn pods_to_move<'c>(sim: &Simulation<'c>, entry: &Entry<'_>, node: NodeId) -> Vec<&'c Arc<Pod>> {
    let mut pods = Vec::from_iter(sim.occupants(entry, node));
    pods.sort_unstable_by_key(|pod| (Reverse(Candidate::largest_first(pod).suitability), pod.order()));
    pods
}
