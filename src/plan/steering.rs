//! Chooses the nodes that carry the steering taint.
//!
//! The taints stand for the whole run and bear on every prediction, so the set and the plan depend on each other. It
//! starts as every node that might be relieved, and shrinks until the plan relieves all of it.

use hashbrown::HashMap;

use super::{
    Plan,
    planner::{ActiveStrategy, Planner},
    projected::ProjectedCluster,
    strategy::{Purpose, Rank},
};
use crate::{api::SkipReason, cluster::NodeId, scheduler::NodeSet};

/// After this many plans, a node may stay tainted in vain. That is harmless, since the plan allows for it.
const ATTEMPTS: usize = 6;

pub fn plan(projected: &ProjectedCluster<'_>) -> Plan {
    let mut planner = Planner::new(projected);
    let mut steered = planner.nodes_to_steer();
    let mut causes = HashMap::new();
    for attempt in 1.. {
        planner.steer(&steered);
        planner.search();
        let needed = planner.nodes_still_to_steer(&steered, attempt < ATTEMPTS);
        if needed == steered {
            break;
        }
        let skips = std::mem::replace(&mut planner, Planner::new(projected)).finish().skips;
        for skip in skips.into_iter().filter(|skip| projected.entries[skip.entry].steers) {
            causes.entry((skip.pod.id, skip.entry)).or_insert(skip.refusal);
        }
        steered = needed;
    }
    let steer = steered.ones().map(|node| planner.sim.name_of(node).clone()).collect();
    let mut plan = Plan {
        steer,
        ..planner.finish()
    };
    // Such a pod would come back only because its node was given up. What made the plan give it up is the real cause.
    for skip in plan
        .skips
        .iter_mut()
        .filter(|skip| skip.refusal.reason == SkipReason::WouldComeBack)
    {
        if let Some(cause) = causes.remove(&(skip.pod.id, skip.entry)) {
            skip.refusal = cause;
        }
    }
    plan
}

impl<'c> ActiveStrategy<'c> {
    /// A node that breaks a hard rule is closed to the replacement as it is.
    pub fn steers(&self) -> bool {
        self.entry.steers
            && !matches!(
                self.strategy.purpose(),
                Purpose::FixViolation(Rank::HardRule) | Purpose::Remove { to_other_node: false }
            )
    }
}

impl<'c> Planner<'c> {
    /// Supposes that this run's taints are on exactly these nodes. Those of other runs stay.
    pub(super) fn steer(&mut self, own: &NodeSet) {
        let projected = self.sim.projected;
        let mut all = self.sim.scheduler.nodes_where(|node| node.steered);
        projected
            .request
            .history
            .steered
            .iter()
            .filter_map(|name| projected.cluster.node_id(name))
            .for_each(|id| all.remove(id));
        all.union_with(own);
        self.sim.scheduler.steer(all);
    }

    pub(super) fn nodes_to_steer(&self) -> NodeSet {
        let mut nodes = self.sim.scheduler.no_nodes();
        for active in self.strategies.iter().filter(|active| active.steers()) {
            if let Some(packing) = active.strategy.packing() {
                nodes.extend(packing.spare_nodes(&self.sim, |node| self.blocker(active, node).is_none()));
            } else {
                let wanted = active.find_candidates(&self.sim).into_iter().flatten();
                let free = wanted.filter(|pod| self.check_evictable(active.entry, pod).is_ok());
                nodes.extend(free.filter_map(|pod| self.sim.scheduler.node_of(pod)));
            }
        }
        nodes
    }

    fn nodes_still_to_steer(&self, steered: &NodeSet, may_narrow: bool) -> NodeSet {
        let sim = &self.sim;
        let steering = || self.strategies.iter().filter(|active| active.steers());
        let mut needed = sim.scheduler.no_nodes();
        let moves = sim
            .moves()
            .iter()
            .filter(|step| steering().any(|active| active.entry.index == step.entry));
        needed.extend(moves.filter_map(|step| sim.route(&step.pod.node, &None).from));
        let relieves_any = !needed.is_clear();
        if !may_narrow {
            return if relieves_any { steered.clone() } else { needed };
        }
        for packing in steering().filter_map(|active| active.strategy.packing()) {
            // Room on the fuller half of the nodes that could not be emptied may be enough for the other half.
            let left: Vec<NodeId> = packing
                .sources(sim)
                .into_iter()
                .filter(|node| steered.contains(*node))
                .collect();
            needed.extend(left[..left.len() / 2].iter().copied());
            if relieves_any || !left.is_empty() {
                needed.extend(packing.empty_nodes());
            }
        }
        needed.intersect_with(steered);
        needed
    }
}
