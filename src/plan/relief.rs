//! Relieves over-used nodes, one at a time and with few evictions.

use super::{Goal, Refusal, planner::Planner, strategy::CandidateGroup};
use crate::{api::SkipReason, cluster::Pod};

const TOO_SMALL: &str = "it frees little, and all the pods that can move would not bring its node within the target";

impl<'c> Planner<'c> {
    /// Each spot is a node. If `patient`, a node is left for later while a worse trouble may yet take a pod off it.
    /// Says whether any was.
    pub(super) fn relieve(&mut self, active: usize, groups: Vec<CandidateGroup<'c>>, patient: bool) -> bool {
        let all = groups.len();
        let due = groups
            .into_iter()
            .filter(|group| !patient || !group.iter().any(|pod| self.awaits_a_node(active, pod)));
        let mut due: Vec<_> = due
            .map(|mut group| (self.sort_group(active, &mut group, usize::MAX), group))
            .collect();
        due.sort_unstable_by_key(|(order, _)| *order);
        let left_some = due.len() < all;
        due.into_iter().for_each(|(_, group)| self.relieve_node(active, group));
        left_some
    }

    /// Whether a concern of a higher rank wants the pod, and only lacks a destination for it.
    fn awaits_a_node(&self, active: usize, pod: &Pod) -> bool {
        let rank = self.strategies[active].strategy.purpose().rank();
        self.strategies
            .iter()
            .filter(|other| other.strategy.purpose().rank() < rank)
            .any(|other| {
                let lacks_node = |refusal: &Refusal| {
                    matches!(
                        refusal.reason,
                        SkipReason::NoNodeFits | SkipReason::WouldComeBack | SkipReason::WouldNotHelp
                    )
                };
                other
                    .refusals
                    .get(&pod.id)
                    .is_some_and(|(_, refusal)| lacks_node(refusal))
                    && other.candidate(&self.sim, pod).is_some()
            })
    }

    /// Small pods are evicted only if that gets the node within its target, or would but for a limit.
    fn relieve_node(&mut self, active: usize, group: CandidateGroup<'c>) {
        let (kept, node) = (
            self.sim.moves().len(),
            group.first().and_then(|pod| self.sim.scheduler.node_of(pod)),
        );
        let took_small = self.evict_from_node(active, group.clone(), true);
        let own = &self.strategies[active];
        let is_limited = || {
            group
                .iter()
                .any(|pod| self.sim.eviction_counts.check(own.entry, pod).is_err())
        };
        let is_over = own
            .strategy
            .overload()
            .zip(node)
            .is_some_and(|(overload, node)| overload.is_over(node));
        if took_small && is_over && !is_limited() {
            self.roll_back(kept);
            self.evict_from_node(active, group, false);
        }
        if let Some(node) = node {
            self.sim
                .finish_command(Goal::RelieveNode(self.sim.name_of(node).clone()), kept);
        }
    }

    /// Tries each pod once, for as long as it is wanted. Says whether a small one was taken.
    fn evict_from_node(&mut self, active: usize, mut group: CandidateGroup<'c>, small_too: bool) -> bool {
        let (mut took_small, mut window) = (false, usize::MAX);
        while self.sort_group(active, &mut group, window).is_some()
            && let Some(pod) = group.pop()
        {
            let own = &self.strategies[active];
            let is_small = own
                .strategy
                .overload()
                .is_some_and(|overload| overload.is_small(&self.sim, pod));
            let verdict = self.check_move(own, pod).and_then(|to| match is_small && !small_too {
                true => Err(Refusal::new(SkipReason::WouldNotHelp, TOO_SMALL)),
                false => Ok(to),
            });
            took_small |= is_small && verdict.is_ok();
            window = if verdict.is_ok() { usize::MAX } else { 1 };
            self.record_verdict(active, pod, verdict);
        }
        took_small
    }
}
