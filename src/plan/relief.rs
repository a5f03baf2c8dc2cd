//! Relieves over-used nodes, one at a time and with few evictions.

use super::{Refusal, concern::Spot, planner::Planner};
use crate::{api::SkipReason, cluster::Pod};

const TOO_SMALL: &str = "it frees little, and all the pods that can move would not bring its node within the target";

impl<'c> Planner<'c> {
    /// Each spot is a node. If `patient`, a node is left for later while a worse trouble may yet take a pod off it.
    /// Says whether any was.
    pub(super) fn relieve(&mut self, seeker: usize, spots: Vec<Spot<'c>>, patient: bool) -> bool {
        let all = spots.len();
        let due = spots
            .into_iter()
            .filter(|spot| !patient || !spot.iter().any(|pod| self.awaits_a_node(seeker, pod)));
        let mut due: Vec<_> = due
            .map(|mut spot| (self.sort(seeker, &mut spot, usize::MAX), spot))
            .collect();
        due.sort_unstable_by_key(|(turn, _)| *turn);
        let left_some = due.len() < all;
        due.into_iter().for_each(|(_, spot)| self.relieve_node(seeker, spot));
        left_some
    }

    /// Whether a concern of a higher rank wants the pod, and only lacks a destination for it.
    fn awaits_a_node(&self, seeker: usize, pod: &Pod) -> bool {
        let rank = self.seekers[seeker].concern.goal().rank();
        self.seekers
            .iter()
            .filter(|other| other.concern.goal().rank() < rank)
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
                    && other.want(&self.draft, pod).is_some()
            })
    }

    /// Small pods are evicted only if that gets the node within its target, or would but for a limit.
    fn relieve_node(&mut self, seeker: usize, spot: Spot<'c>) {
        let (kept, node) = (
            self.draft.moves().len(),
            spot.first().and_then(|pod| self.draft.scheduler.node_of(pod)),
        );
        let took_small = self.take(seeker, spot.clone(), true);
        let own = &self.seekers[seeker];
        let is_limited = || {
            spot.iter()
                .any(|pod| self.draft.spending.check(own.entry, pod).is_err())
        };
        let is_over = own
            .concern
            .overload()
            .zip(node)
            .is_some_and(|(overload, node)| overload.is_over(node));
        if took_small && is_over && !is_limited() {
            self.roll_back(kept);
            self.take(seeker, spot, false);
        }
    }

    /// Tries each pod once, for as long as it is wanted. Says whether a small one was taken.
    fn take(&mut self, seeker: usize, mut spot: Spot<'c>, small_too: bool) -> bool {
        let (mut took_small, mut window) = (false, usize::MAX);
        while self.sort(seeker, &mut spot, window).is_some()
            && let Some(pod) = spot.pop()
        {
            let own = &self.seekers[seeker];
            let is_small = own
                .concern
                .overload()
                .is_some_and(|overload| overload.is_small(&self.draft, pod));
            let verdict = self.judge(own, pod).and_then(|to| match is_small && !small_too {
                true => Err(Refusal::new(SkipReason::WouldNotHelp, TOO_SMALL)),
                false => Ok(to),
            });
            took_small |= is_small && verdict.is_ok();
            window = if verdict.is_ok() { usize::MAX } else { 1 };
            self.settle(seeker, pod, verdict);
        }
        took_small
    }
}
