//! Chooses the nodes that carry the steering taint.
//!
//! The taints stand for the whole run and bear on every prediction, so the set and the plan depend on each other. It
//! starts as every node that might be relieved, and shrinks until the plan relieves all of it.

use hashbrown::HashMap;

use super::{
    Plan,
    concern::{Goal, Rank},
    planner::{Planner, Seeker},
    view::ProjectedCluster,
};
use crate::{api::SkipReason, cluster::NodeId, scheduler::NodeSet};

/// After this many plans, a node may stay tainted in vain. That is harmless, since the plan allows for it.
const ATTEMPTS: usize = 6;

pub fn plan(view: &ProjectedCluster<'_>) -> Plan {
    let mut planner = Planner::new(view);
    let mut steered = planner.nodes_to_steer();
    let mut causes = HashMap::new();
    for attempt in 1.. {
        planner.steer(&steered);
        planner.search();
        let needed = planner.nodes_still_to_steer(&steered, attempt < ATTEMPTS);
        if needed == steered {
            break;
        }
        let skips = std::mem::replace(&mut planner, Planner::new(view)).finish().skips;
        for skip in skips.into_iter().filter(|skip| view.entries[skip.entry].steers) {
            causes.entry((skip.pod.id, skip.entry)).or_insert(skip.refusal);
        }
        steered = needed;
    }
    let steer = steered.ones().map(|node| planner.draft.name_of(node).clone()).collect();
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

impl<'c> Seeker<'c> {
    /// A node that breaks a hard rule is closed to the replacement as it is.
    pub fn steers(&self) -> bool {
        self.entry.steers
            && !matches!(
                self.concern.goal(),
                Goal::Obey(Rank::HardRule) | Goal::Remove { to_other_node: false }
            )
    }
}

impl<'c> Planner<'c> {
    /// Supposes that this run's taints are on exactly these nodes. Those of other runs stay.
    pub(super) fn steer(&mut self, own: &NodeSet) {
        let view = self.draft.view;
        let mut all = self.draft.scheduler.nodes_where(|node| node.steered);
        view.request
            .history
            .steered
            .iter()
            .filter_map(|name| view.cluster.node_id(name))
            .for_each(|id| all.remove(id));
        all.union_with(own);
        self.draft.scheduler.steer(all);
    }

    pub(super) fn nodes_to_steer(&self) -> NodeSet {
        let mut nodes = self.draft.scheduler.no_nodes();
        for seeker in self.seekers.iter().filter(|seeker| seeker.steers()) {
            if let Some(packing) = seeker.concern.packing() {
                nodes.extend(packing.spare_nodes(&self.draft, |node| self.blocker(seeker, node).is_none()));
            } else {
                let wanted = seeker.survey(&self.draft).into_iter().flatten();
                let free = wanted.filter(|pod| self.check_free(seeker.entry, pod).is_ok());
                nodes.extend(free.filter_map(|pod| self.draft.scheduler.node_of(pod)));
            }
        }
        nodes
    }

    fn nodes_still_to_steer(&self, steered: &NodeSet, may_narrow: bool) -> NodeSet {
        let draft = &self.draft;
        let steering = || self.seekers.iter().filter(|seeker| seeker.steers());
        let mut needed = draft.scheduler.no_nodes();
        let moves = draft
            .moves()
            .iter()
            .filter(|step| steering().any(|seeker| seeker.entry.index == step.entry));
        needed.extend(moves.filter_map(|step| draft.hop(&step.pod.node, &None).from));
        let relieves_any = !needed.is_clear();
        if !may_narrow {
            return if relieves_any { steered.clone() } else { needed };
        }
        for packing in steering().filter_map(|seeker| seeker.concern.packing()) {
            // Room on the fuller half of the nodes that could not be emptied may be enough for the other half.
            let left: Vec<NodeId> = packing
                .sources(draft)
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
