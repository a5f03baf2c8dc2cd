//! Chooses which of the candidates that a strategy proposes to evict, and in which order.

use std::{cmp::Reverse, collections::BinaryHeap, sync::Arc};

use super::planner::{Planner, StrategyId};
use crate::{
    cluster::{Pod, Qos, Sym},
    plan::{checks::protect, strategies::CandidateGroup},
};

/// How many of a group's pods are rated again after each move. A zone can hold thousands of one workload's pods.
const RATED_AGAIN: usize = 32;
/// For `sort_group`.
pub const ALL_PODS: usize = usize::MAX;

/// The sort key of a candidate. The least is tried first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct EvictionOrder<'c> {
    /// The operator moves itself last.
    is_operator: bool,
    /// On a node that is about to end, whether the pod is its workload's only Ready one. Those go first, and then the others there.
    urgency: Reverse<Option<bool>>,
    priority: i32,
    qos: Qos,
    prefers_to_stay: bool,
    severity: Reverse<i64>,
    /// How many other strategies select the pod too, so that one move fixes several violations.
    also_selected: Reverse<usize>,
    suitability: Reverse<i64>,
    name: (&'c Sym, &'c str),
}

/// What to do with a move that would add a less serious violation.
#[derive(Clone, Copy, PartialEq)]
enum SideEffects {
    Postpone,
    Accept,
}

impl<'c> Planner<'c> {
    /// Moves that would add a less serious violation come last.
    pub fn plan_single_moves(&mut self, id: StrategyId, groups: Vec<CandidateGroup<'c>>) {
        let postponed = self.try_each_pod(id, groups, SideEffects::Postpone);
        self.try_each_pod(id, postponed, SideEffects::Accept);
    }

    /// Tries each pod once, in eviction order across all groups, if it is still a candidate. Returns the postponed pods.
    fn try_each_pod(
        &mut self,
        id: StrategyId,
        mut groups: Vec<CandidateGroup<'c>>,
        side_effects: SideEffects,
    ) -> Vec<CandidateGroup<'c>> {
        let mut postponed = vec![Vec::new(); groups.len()];
        // For each group: its next pod's order, its index, and the number of moves when that order was worked out.
        let mut queue = BinaryHeap::new();
        for (index, group) in groups.iter_mut().enumerate() {
            if let Some(order) = self.sort_group(id, group, ALL_PODS) {
                queue.push(Reverse((order, index, self.sim.moves().len())));
            }
        }
        while let Some(Reverse((_, index, moves_when_sorted))) = queue.pop() {
            let group = &mut groups[index];
            // After a move, the order may be out of date. Then the group is only sorted and queued again.
            if moves_when_sorted == self.sim.moves().len()
                && let Some(pod) = group.pop()
            {
                match self.judge(id).check_move(pod) {
                    Ok(to) if to.checked.has_side_effects && side_effects == SideEffects::Postpone => {
                        postponed[index].push(pod)
                    }
                    Ok(to) => self.add_move(id, pod, &to),
                    Err(refusal) => self.refuse(id, pod, refusal),
                }
            }
            let moves = self.sim.moves().len();
            let to_rate = if moves_when_sorted == moves { 1 } else { RATED_AGAIN };
            if let Some(order) = self.sort_group(id, group, to_rate) {
                queue.push(Reverse((order, index, moves)));
            }
        }
        postponed.retain(|group| !group.is_empty());
        postponed
    }

    /// Rates pods from the end of a group until it has `to_rate` candidates, and drops those that are none. Sorts these
    /// so that the next pod to try is last, and returns that pod's order.
    pub(super) fn sort_group(
        &self,
        id: StrategyId,
        group: &mut CandidateGroup<'c>,
        to_rate: usize,
    ) -> Option<EvictionOrder<'c>> {
        let from_the_end = std::iter::from_fn(|| group.pop());
        let candidates = from_the_end.filter_map(|pod| Some((self.eviction_order(id, pod)?, pod)));
        let mut rated: Vec<_> = candidates.take(to_rate).collect();
        rated.sort_unstable_by(|(a, _), (b, _)| b.cmp(a));
        group.extend(rated.iter().map(|(_, pod)| *pod));
        rated.last().map(|(order, _)| *order)
    }

    fn eviction_order(&self, id: StrategyId, pod: &'c Arc<Pod>) -> Option<EvictionOrder<'c>> {
        let candidate = self.strategies[id].candidate(&self.sim, pod)?;
        let others = self.strategies.iter().enumerate().filter(|(other, _)| *other != id);
        let also_selecting = others.filter(|(_, other)| other.would_gain_by_moving(&self.sim, pod));
        let projected = self.sim.projected;
        let is_urgent = projected.cluster.is_on_ending_node(pod, projected.request.now);
        Some(EvictionOrder {
            is_operator: pod.is_operator(),
            urgency: Reverse(is_urgent.then(|| protect::is_only_ready_pod(&self.sim, pod))),
            priority: pod.spec.priority,
            qos: pod.spec.qos,
            prefers_to_stay: pod.annotations.prefer_no_eviction.is_some(),
            severity: Reverse(candidate.severity),
            also_selected: Reverse(also_selecting.count()),
            suitability: Reverse(candidate.suitability),
            name: pod.order(),
        })
    }
}
