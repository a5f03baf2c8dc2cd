//! Chooses which of the wanted pods to evict, and in which order.

use std::{cmp::Reverse, collections::BinaryHeap, sync::Arc};

use super::{Refusal, destination::Destination, planner::Planner, strategy::CandidateGroup};
use crate::cluster::{Pod, Qos, Sym};

/// One move can make room for another that was refused. Past this many rounds, the next plan picks up what is left.
const ROUNDS: usize = 3;
/// How many of a spot's pods are compared afresh for each move. A zone can hold thousands of one workload.
const WINDOW: usize = 32;

/// The order in which pods are tried, the least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct EvictionOrder<'c> {
    priority: i32,
    qos: Qos,
    prefers_to_stay: bool,
    severity: Reverse<i64>,
    /// How many other concerns want the pod too, so that one move mends several troubles.
    also_selected: Reverse<usize>,
    suitability: Reverse<i64>,
    name: (&'c Sym, &'c str),
}

#[derive(Clone, Copy, PartialEq)]
enum SideEffects {
    Postpone,
    Accept,
}

impl<'c> Planner<'c> {
    pub fn search(&mut self) {
        // Each survey holds until the next move.
        let mut found: Vec<_> = (0..self.strategies.len())
            .map(|active| Some((0, self.find_candidates(active))))
            .collect();
        let mut settled_at = vec![None; self.strategies.len()];
        for round in 0..ROUNDS {
            for active in 0..self.strategies.len() {
                let moves = self.sim.moves().len();
                if settled_at[active] == Some(moves) {
                    continue;
                }
                let fresh = found[active].take().filter(|(taken_at, _)| *taken_at == moves);
                let groups = fresh.map_or_else(|| self.find_candidates(active), |(_, groups)| groups);
                settled_at[active] = Some(moves);
                if self.strategies[active].strategy.packing().is_some() {
                    self.pack(active);
                } else if self.strategies[active].strategy.overload().is_some() {
                    let left_some = self.relieve(active, groups, round == 0);
                    settled_at[active].take_if(|_| left_some);
                } else {
                    let postponed = self.evict_from_groups(active, groups, SideEffects::Postpone);
                    self.evict_from_groups(active, postponed, SideEffects::Accept);
                }
            }
        }
    }

    fn find_candidates(&mut self, active: usize) -> Vec<CandidateGroup<'c>> {
        let groups = self.strategies[active].find_candidates(&self.sim);
        self.strategies[active].candidates = groups.iter().flatten().map(|pod| pod.id).collect();
        groups
    }

    /// Tries each pod once, for as long as it is wanted. Returns those that it postponed.
    fn evict_from_groups(
        &mut self,
        active: usize,
        mut groups: Vec<CandidateGroup<'c>>,
        side_effects: SideEffects,
    ) -> Vec<CandidateGroup<'c>> {
        let mut postponed = vec![Vec::new(); groups.len()];
        let mut queue = BinaryHeap::new();
        for (place, group) in groups.iter_mut().enumerate() {
            let order = self.sort_group(active, group, usize::MAX);
            queue.extend(order.map(|order| Reverse((order, place, self.sim.moves().len()))));
        }
        while let Some(Reverse((_, place, sorted_at))) = queue.pop() {
            let group = &mut groups[place];
            if sorted_at == self.sim.moves().len()
                && let Some(pod) = group.pop()
            {
                match self.check_move(&self.strategies[active], pod) {
                    Ok(to) if to.has_side_effects && side_effects == SideEffects::Postpone => {
                        postponed[place].push(pod)
                    }
                    verdict => self.record_verdict(active, pod, verdict),
                }
            }
            let moves = self.sim.moves().len();
            let order = self.sort_group(active, group, if sorted_at == moves { 1 } else { WINDOW });
            queue.extend(order.map(|order| Reverse((order, place, moves))));
        }
        postponed.retain(|group| !group.is_empty());
        postponed
    }

    pub(super) fn record_verdict(&mut self, active: usize, pod: &'c Arc<Pod>, verdict: Result<Destination, Refusal>) {
        match verdict {
            Ok(to) => self.commit(active, pod, &to),
            Err(refusal) => drop(self.strategies[active].refusals.insert(pod.id, (pod, refusal))),
        }
    }

    /// Sorts the last `window` wanted pods of a spot so that the next to try is last, and gives that one's turn.
    pub(super) fn sort_group(
        &self,
        active: usize,
        group: &mut CandidateGroup<'c>,
        window: usize,
    ) -> Option<EvictionOrder<'c>> {
        let wanted = std::iter::from_fn(|| group.pop()).filter_map(|pod| Some((self.order(active, pod)?, pod)));
        let mut ordered: Vec<_> = wanted.take(window).collect();
        ordered.sort_unstable_by(|(a, _), (b, _)| b.cmp(a));
        group.extend(ordered.iter().map(|(_, pod)| *pod));
        ordered.last().map(|(order, _)| *order)
    }

    fn order(&self, active: usize, pod: &'c Arc<Pod>) -> Option<EvictionOrder<'c>> {
        let candidate = self.strategies[active].candidate(&self.sim, pod)?;
        let others = self.strategies.iter().enumerate().filter(|(place, other)| {
            *place != active && other.candidates.contains(&pod.id) && other.strategy.candidate(&self.sim, pod).is_some()
        });
        Some(EvictionOrder {
            priority: pod.spec.priority,
            qos: pod.spec.qos,
            prefers_to_stay: pod.annotations.prefer_no_eviction.is_some(),
            severity: Reverse(candidate.severity),
            also_selected: Reverse(others.count()),
            suitability: Reverse(candidate.suitability),
            name: pod.order(),
        })
    }
}
