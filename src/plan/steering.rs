//! Chooses the nodes that get the steering taint, which keeps replacements off the nodes that pods are leaving.
//!
//! The taints stay for the whole run and affect every prediction, so the set of nodes and the plan depend on each
//! other. The first attempt taints every node that might lose a pod. Each later one drops the nodes that lost none.

use hashbrown::HashMap;

use super::{Plan, active::ActiveStrategy, planner::Planner, projected::ProjectedCluster};
use crate::{api::SkipReason, cluster::Pod, scheduler::NodeSet};

/// After this many attempts, a node may stay tainted needlessly. That is harmless, since the plan allows for the taint.
const ATTEMPTS: usize = 6;

pub fn plan(projected: &ProjectedCluster<'_>) -> Plan {
    let mut planner = Planner::new(projected);
    let mut steered = planner.nodes_to_steer();
    let mut first_refusals = HashMap::new();
    for attempt in 1.. {
        planner.steer(&steered);
        planner.search();
        let needed = planner.nodes_still_to_steer(&steered, attempt >= ATTEMPTS);
        if needed == steered {
            break;
        }
        let discarded = std::mem::replace(&mut planner, Planner::new(projected)).finish();
        for skip in discarded.skips {
            if projected.entries[skip.entry].steers {
                first_refusals.entry((skip.pod.id, skip.entry)).or_insert(skip.refusal);
            }
        }
        steered = needed;
    }
    let steer = steered.ones().map(|node| planner.sim.name_of(node).clone()).collect();
    let mut plan = Plan {
        steer,
        ..planner.finish()
    };
    // A pod may come back only because its node lost the taint. The real cause is what stopped it while the node had it.
    for skip in &mut plan.skips {
        if skip.refusal.reason == SkipReason::WouldComeBack
            && let Some(cause) = first_refusals.remove(&(skip.pod.id, skip.entry))
        {
            skip.refusal = cause;
        }
    }
    plan
}

impl<'c> Planner<'c> {
    /// Simulates this run's taints on exactly these nodes. Those of other runs stay.
    pub(super) fn steer(&mut self, own: &NodeSet) {
        let projected = self.sim.projected;
        let mut all = self.sim.scheduler.nodes_where(|node| node.steered);
        let tainted_by_this_run = projected.request.history.steered.iter();
        for node in tainted_by_this_run.filter_map(|name| projected.cluster.node_id(name)) {
            all.remove(node);
        }
        all.union_with(own);
        self.sim.scheduler.steer(all);
    }

    /// The nodes to taint in the first attempt.
    pub(super) fn nodes_to_steer(&self) -> NodeSet {
        let mut nodes = self.sim.scheduler.no_nodes();
        for active in self.steering_strategies() {
            let is_evictable =
                |pod: &Pod| active.is_candidate(&self.sim, pod) && self.check_evictable(active.entry, pod).is_ok();
            nodes.extend(active.strategy.nodes_to_steer(&self.sim, &is_evictable));
        }
        nodes
    }

    /// Which of the tainted nodes need the taint, now that an attempt is finished.
    fn nodes_still_to_steer(&self, steered: &NodeSet, is_last_attempt: bool) -> NodeSet {
        let sim = &self.sim;
        let mut needed = sim.scheduler.no_nodes();
        for planned in sim.moves() {
            if self
                .steering_strategies()
                .any(|active| active.entry.index == planned.entry)
            {
                needed.extend(sim.original_node_of(&planned.pod));
            }
        }
        let any_moves = !needed.is_clear();
        if is_last_attempt {
            return if any_moves { steered.clone() } else { needed };
        }
        for active in self.steering_strategies() {
            needed.extend(active.strategy.nodes_to_keep_steering(sim, steered, any_moves));
        }
        needed.intersect_with(steered);
        needed
    }

    fn steering_strategies(&self) -> impl Iterator<Item = &ActiveStrategy<'c>> {
        self.strategies.iter().filter(|active| active.steers())
    }
}
