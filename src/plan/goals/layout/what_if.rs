//! Further searches, from the layout that was found, with a protection lifted or a safeguard turned off.

use std::{cmp::Reverse, collections::BTreeMap};

use hashbrown::HashMap;

use super::problem::StatedProblem;
use crate::{
    api::SkipReason,
    optimizer::{Objective, PodIndex, Search, Solution, Veto},
    plan::{
        Refusal,
        safeguards::Safeguard,
        search::{Planner, StrategyId},
        strategies::LayoutGoals,
    },
};

/// Each protection takes searches of its own, so only those that keep most pods are tried.
const TRIED_PROTECTIONS: usize = 6;

pub struct WhatIf<'a, 'c> {
    pub planner: &'a Planner<'c>,
    pub id: StrategyId,
    pub goals: &'a LayoutGoals<'c>,
    pub stated: &'a StatedProblem<'c>,
    pub veto: &'a Veto<'a>,
    pub found: &'a Solution,
}

impl WhatIf<'_, '_> {
    /// The commonest first, each with its pods in order.
    pub fn protections(&self) -> Vec<(SkipReason, Vec<PodIndex>)> {
        let mut pods_by_reason = BTreeMap::<SkipReason, Vec<PodIndex>>::new();
        for pod in 0..self.stated.pods.len() {
            let protection = self.stated.protections.get(&pod);
            protection
                .iter()
                .for_each(|own| pods_by_reason.entry(own.reason).or_default().push(pod));
        }
        let mut commonest = Vec::from_iter(pods_by_reason);
        commonest.sort_by_key(|(_, pods)| Reverse(pods.len()));
        commonest.truncate(TRIED_PROTECTIONS);
        commonest
    }

    pub fn unprotecting(&self, start: &Solution, pods: &[PodIndex]) -> Solution {
        Search::new(&self.stated.problem, self.veto).improve(start, pods)
    }

    pub fn without(&self, start: &Solution, safeguard: Safeguard) -> Solution {
        let protect = safeguard.turned_off(self.planner.strategies[self.id].entry.protect.clone());
        let relaxed = StatedProblem::new(self.planner, self.id, self.goals, &protect);
        Search::new(&relaxed.problem, self.veto).improve(start, &[])
    }

    /// For each Pending pod that would get room but for one protection or safeguard, which that is.
    pub fn causes_of_missed_pods(&self) -> HashMap<Objective, Refusal> {
        let of_protections = self.protections().into_iter().map(|(reason, pods)| {
            let message = format!("room could be made only by moving pods that must stay ({reason})");
            (self.unprotecting(self.found, &pods), Refusal::new(reason, message))
        });
        let of_safeguards = self.stated.safeguards.iter().map(|safeguard| {
            let message = safeguard.with_way_out(&format!("no room can be made while keeping {}", safeguard.keeps()));
            (
                self.without(self.found, *safeguard),
                Refusal::new(SkipReason::WouldReduceResilience, message),
            )
        });
        let mut causes = HashMap::new();
        for (solution, cause) in of_protections.chain(of_safeguards) {
            for goal in solution.goals {
                causes.entry(goal).or_insert_with(|| cause.clone());
            }
        }
        causes
    }
}
