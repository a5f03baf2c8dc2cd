//! Chooses which of the wanted pods to evict, and in which order.

use std::{cmp::Reverse, collections::BinaryHeap, sync::Arc};

use super::{Refusal, concern::Spot, destination::Destination, planner::Planner};
use crate::cluster::{Pod, Qos, Sym};

/// One move can make room for another that was refused. Past this many rounds, the next plan picks up what is left.
const ROUNDS: usize = 3;
/// How many of a spot's pods are compared afresh for each move. A zone can hold thousands of one workload.
const WINDOW: usize = 32;

/// The order in which pods are tried, the least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn<'c> {
    priority: i32,
    qos: Qos,
    prefers_to_stay: bool,
    pressure: Reverse<i64>,
    /// How many other concerns want the pod too, so that one move mends several troubles.
    also_wanted: Reverse<usize>,
    aptness: Reverse<i64>,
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
        let mut surveys: Vec<_> = (0..self.seekers.len())
            .map(|seeker| Some((0, self.survey(seeker))))
            .collect();
        let mut settled_at = vec![None; self.seekers.len()];
        for round in 0..ROUNDS {
            for seeker in 0..self.seekers.len() {
                let moves = self.draft.moves().len();
                if settled_at[seeker] == Some(moves) {
                    continue;
                }
                let fresh = surveys[seeker].take().filter(|(taken_at, _)| *taken_at == moves);
                let spots = fresh.map_or_else(|| self.survey(seeker), |(_, spots)| spots);
                settled_at[seeker] = Some(moves);
                if self.seekers[seeker].concern.packing().is_some() {
                    self.pack(seeker);
                } else if self.seekers[seeker].concern.overload().is_some() {
                    let left_some = self.relieve(seeker, spots, round == 0);
                    settled_at[seeker].take_if(|_| left_some);
                } else {
                    let postponed = self.work(seeker, spots, SideEffects::Postpone);
                    self.work(seeker, postponed, SideEffects::Accept);
                }
            }
        }
    }

    fn survey(&mut self, seeker: usize) -> Vec<Spot<'c>> {
        let spots = self.seekers[seeker].survey(&self.draft);
        self.seekers[seeker].suspects = spots.iter().flatten().map(|pod| pod.id).collect();
        spots
    }

    /// Tries each pod once, for as long as it is wanted. Returns those that it postponed.
    fn work(&mut self, seeker: usize, mut spots: Vec<Spot<'c>>, side_effects: SideEffects) -> Vec<Spot<'c>> {
        let mut postponed = vec![Vec::new(); spots.len()];
        let mut queue = BinaryHeap::new();
        for (place, spot) in spots.iter_mut().enumerate() {
            let turn = self.sort(seeker, spot, usize::MAX);
            queue.extend(turn.map(|turn| Reverse((turn, place, self.draft.moves().len()))));
        }
        while let Some(Reverse((_, place, sorted_at))) = queue.pop() {
            let spot = &mut spots[place];
            if sorted_at == self.draft.moves().len()
                && let Some(pod) = spot.pop()
            {
                match self.judge(&self.seekers[seeker], pod) {
                    Ok(to) if to.has_side_effects && side_effects == SideEffects::Postpone => {
                        postponed[place].push(pod)
                    }
                    verdict => self.settle(seeker, pod, verdict),
                }
            }
            let moves = self.draft.moves().len();
            let turn = self.sort(seeker, spot, if sorted_at == moves { 1 } else { WINDOW });
            queue.extend(turn.map(|turn| Reverse((turn, place, moves))));
        }
        postponed.retain(|spot| !spot.is_empty());
        postponed
    }

    pub(super) fn settle(&mut self, seeker: usize, pod: &'c Arc<Pod>, verdict: Result<Destination, Refusal>) {
        match verdict {
            Ok(to) => self.commit(seeker, pod, &to),
            Err(refusal) => drop(self.seekers[seeker].refusals.insert(pod.id, (pod, refusal))),
        }
    }

    /// Sorts the last `window` wanted pods of a spot so that the next to try is last, and gives that one's turn.
    pub(super) fn sort(&self, seeker: usize, spot: &mut Spot<'c>, window: usize) -> Option<Turn<'c>> {
        let wanted = std::iter::from_fn(|| spot.pop()).filter_map(|pod| Some((self.turn(seeker, pod)?, pod)));
        let mut turns: Vec<_> = wanted.take(window).collect();
        turns.sort_unstable_by(|(a, _), (b, _)| b.cmp(a));
        spot.extend(turns.iter().map(|(_, pod)| *pod));
        turns.last().map(|(turn, _)| *turn)
    }

    fn turn(&self, seeker: usize, pod: &'c Arc<Pod>) -> Option<Turn<'c>> {
        let want = self.seekers[seeker].want(&self.draft, pod)?;
        let others = self.seekers.iter().enumerate().filter(|(place, other)| {
            *place != seeker && other.suspects.contains(&pod.id) && other.concern.want(&self.draft, pod).is_some()
        });
        Some(Turn {
            priority: pod.spec.priority,
            qos: pod.spec.qos,
            prefers_to_stay: pod.annotations.prefer_no_eviction.is_some(),
            pressure: Reverse(want.pressure),
            also_wanted: Reverse(others.count()),
            aptness: Reverse(want.aptness),
            name: pod.order(),
        })
    }
}
