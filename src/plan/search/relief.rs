//! Brings over-used nodes down to their targets, with as few evictions as it can.

use super::{
    planner::{Planner, StrategyId},
    single_moves::ALL_PODS,
};
use crate::{
    api::SkipReason,
    cluster::Pod,
    plan::{
        Refusal,
        strategies::{ActiveStrategy, CandidateGroup, Relief},
    },
};

const TOO_SMALL: &str =
    "it adds little load, and its node would stay above the target even if every movable pod were evicted";

/// Whether pods that are not worth moving alone may be evicted.
#[derive(Clone, Copy, PartialEq)]
enum SmallPods {
    Evict,
    Refuse,
}

impl<'c> Planner<'c> {
    /// Finishes one node before it starts the next. The one whose first pod comes first in eviction order leads.
    /// Returns whether any was deferred to the next round.
    pub fn relieve_nodes(&mut self, id: StrategyId, by_node: Vec<CandidateGroup<'c>>, may_defer: bool) -> bool {
        let (deferred, now): (Vec<_>, Vec<_>) =
            (by_node.into_iter()).partition(|pods| may_defer && self.should_defer(id, pods));
        let sorted = now
            .into_iter()
            .map(|mut pods| (self.sort_group(id, &mut pods, ALL_PODS), pods));
        let mut ordered: Vec<_> = sorted.collect();
        ordered.sort_unstable_by_key(|(order, _)| *order);
        for (_, pods) in ordered {
            self.relieve_node(id, pods);
        }
        !deferred.is_empty()
    }

    fn relief(&self, id: StrategyId) -> Option<&dyn Relief<'c>> {
        self.strategies[id].strategy.pods()?.relief()
    }

    /// Whether a strategy with a more serious violation selects one of the node's pods, and only lacks a destination
    /// for it. It may find one in the next round, and that move would relieve the node too.
    fn should_defer(&self, id: StrategyId, pods: &CandidateGroup<'c>) -> bool {
        let rank = self.strategies[id].strategy.purpose().rank();
        let is_more_serious = |other: &&ActiveStrategy<'c>| other.strategy.purpose().rank() < rank;
        let mut more_serious = self.strategies.iter().filter(is_more_serious);
        more_serious.any(|other| pods.iter().any(|pod| self.lacks_destination(other, pod)))
    }

    fn lacks_destination(&self, active: &ActiveStrategy<'c>, pod: &Pod) -> bool {
        let reason = active.refusals.get(&pod.id).map(|(_, refusal)| refusal.reason);
        matches!(
            reason,
            Some(
                SkipReason::NoNodeFits
                    | SkipReason::WouldComeBack
                    | SkipReason::WouldNotHelp
                    | SkipReason::WouldReduceResilience
            )
        ) && active.is_candidate(&self.sim, pod)
    }

    /// Small pods are evicted only if the node then reaches its target, or would without a limit.
    fn relieve_node(&mut self, id: StrategyId, pods: CandidateGroup<'c>) {
        let node = pods.first().and_then(|pod| self.sim.scheduler.node_of(pod));
        let first_move = self.sim.moves().len();
        let evicted_small_pod = self.evict_candidates(id, pods.clone(), SmallPods::Evict);
        let active = &self.strategies[id];
        let is_at_limit = |pod: &Pod| self.sim.eviction_counts.check(active.entry, pod).is_err();
        if evicted_small_pod
            && self
                .relief(id)
                .zip(node)
                .is_some_and(|(relief, node)| relief.is_above_target(node))
            && !pods.iter().any(|pod| is_at_limit(pod))
        {
            self.roll_back(first_move);
            self.evict_candidates(id, pods, SmallPods::Refuse);
        }
    }

    /// Tries each pod once, if it is still a candidate. Returns whether a small one was evicted.
    fn evict_candidates(&mut self, id: StrategyId, mut pods: CandidateGroup<'c>, small_pods: SmallPods) -> bool {
        let mut evicted_small_pod = false;
        let mut to_rate = ALL_PODS;
        while self.sort_group(id, &mut pods, to_rate).is_some()
            && let Some(pod) = pods.pop()
        {
            let is_small = self
                .relief(id)
                .is_some_and(|relief| !relief.is_worth_moving_alone(&self.sim, pod));
            // A refusal changes no rating, so the order is still right after one.
            to_rate = 1;
            match self.judge(id).check_move(pod) {
                Err(refusal) => self.refuse(id, pod, refusal),
                Ok(_) if is_small && small_pods == SmallPods::Refuse => {
                    self.refuse(id, pod, Refusal::new(SkipReason::WouldNotHelp, TOO_SMALL));
                }
                Ok(destination) => {
                    self.add_move(id, pod, &destination);
                    evicted_small_pod |= is_small;
                    to_rate = ALL_PODS;
                }
            }
        }
        evicted_small_pod
    }
}
