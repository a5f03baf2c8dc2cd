//! Says why the search did not reach a goal.

use std::{collections::BTreeMap, sync::Arc};

use hashbrown::HashSet;

use super::{forgone::forgone_savings, problem::StatedProblem, what_if::WhatIf};
use crate::{
    api::SkipReason,
    cluster::Pod,
    optimizer::{Objective, PodIndex, Search, SearchObstacle},
    plan::{Refusal, count, goals::planned::ForgoneSavings, strategies::MOVE_PRICE},
    scheduler::IncomingPod,
};

pub struct Explanation<'c> {
    /// For each goal that is not reached, by its place in `LayoutGoals::wanted`.
    pub obstacles: Vec<(usize, Refusal)>,
    /// The protected pods on the nodes that are wanted empty.
    pub blockers: Vec<(&'c Arc<Pod>, Refusal)>,
    pub costs: ForgoneSavings,
}

pub fn explain<'c>(what_if: &WhatIf<'_, 'c>, search: &mut Search<'_>, estimates_costs: bool) -> Explanation<'c> {
    let (stated, goals) = (what_if.stated, what_if.goals);
    let reached: HashSet<Objective> = what_if.found.goals.iter().copied().collect();
    let mut protected_on = BTreeMap::<usize, Vec<PodIndex>>::new();
    for index in (0..stated.pods.len()).filter(|index| stated.protections.contains_key(index)) {
        (stated.problem.pods[index].source.iter()).for_each(|node| protected_on.entry(*node).or_default().push(index));
    }
    let first_missed = stated.goals.iter().flatten().find(|goal| !reached.contains(*goal));
    let (mut causes, costs) = match first_missed {
        Some(Objective::Schedule(_)) => (what_if.causes_of_missed_pods(), ForgoneSavings::default()),
        Some(Objective::EmptyNode(_)) if estimates_costs => (Default::default(), forgone_savings(what_if)),
        _ => Default::default(),
    };

    let mut obstacles = Vec::new();
    for (place, goal) in stated.goals.iter().enumerate() {
        let obstacle = match *goal {
            Ok(goal) if reached.contains(&goal) => continue,
            Err(ref refusal) => refusal.clone(),
            Ok(Objective::EmptyNode(node)) if protected_on.contains_key(&node) => {
                stated.blocked_by(&protected_on[&node])
            }
            Ok(goal) => causes
                .remove(&goal)
                .unwrap_or_else(|| stated.describe(what_if, goal, goals.wanted[place].worth, search.obstacle(goal))),
        };
        obstacles.push((place, obstacle));
    }
    let on_wanted = (protected_on.iter()).filter(|(node, _)| stated.problem.nodes[**node].worth.is_some());
    let blockers = on_wanted.flat_map(|(_, pods)| pods);
    Explanation {
        obstacles,
        blockers: blockers
            .map(|pod| (stated.pods[*pod], stated.protections[pod].clone()))
            .collect(),
        costs,
    }
}

impl<'c> StatedProblem<'c> {
    fn blocked_by(&self, pods: &[PodIndex]) -> Refusal {
        let first = pods.first().copied().unwrap_or_default();
        let Refusal { reason, message, .. } = &self.protections[&first];
        let others = match pods.len() - 1 {
            0 => String::new(),
            others => format!("; so must {}", count(others, "other pod")),
        };
        Refusal::new(
            *reason,
            format!("{} must stay, since {message}{others}", self.pods[first].key()),
        )
    }

    fn describe(&self, what_if: &WhatIf<'_, 'c>, goal: Objective, worth: i64, obstacle: SearchObstacle) -> Refusal {
        use SkipReason::*;
        let planner = what_if.planner;
        if let SearchObstacle::NoNodeFor(index) = obstacle
            && let (pod, Some(method)) = (self.pods[index], self.methods.get(index))
            && let Some(cause) =
                planner
                    .judge(what_if.id)
                    .refusal_by_safeguards(pod, *method, &what_if.goals.destinations)
        {
            return Refusal::new(
                cause.reason,
                format!("{} would have to move, but {}", pod.key(), cause.message),
            );
        }
        let in_moves = |price: i64| format!("{:.1}", price as f64 / MOVE_PRICE as f64);
        let (reason, message) = match (goal, obstacle) {
            (_, SearchObstacle::Limit(limit)) => (LimitReached, self.limit_causes[limit].clone()),
            (_, SearchObstacle::ReceivesPods(pods)) => (
                NodeNotEmptied,
                format!("it takes {} from other nodes", count(pods, "pod")),
            ),
            (_, SearchObstacle::NotWorthMoves { price }) => {
                let (price, worth) = (in_moves(price), in_moves(worth));
                (
                    NotWorthMoves,
                    format!("its moves cost as much as {price} ordinary ones, and it is worth {worth}"),
                )
            }
            (Objective::EmptyNode(_), SearchObstacle::NoNodeFor(pod)) => (
                NoNodeFits,
                format!("no other node that stays in use can take {}", self.pods[pod].key()),
            ),
            (Objective::EmptyNode(_), _) => (
                NodeNotEmptied,
                "the search found no layout that empties it too".to_owned(),
            ),
            (Objective::Schedule(_), SearchObstacle::NoNodeFor(pod)) => (
                NoRoomMade,
                format!("{} is in its way, and fits on no other node", self.pods[pod].key()),
            ),
            (Objective::Schedule(pod), SearchObstacle::NoNodeToClear) => {
                let tally = planner
                    .sim
                    .scheduler
                    .failure_message(&IncomingPod::pending(self.pods[pod]));
                (
                    NoNodeFits,
                    format!("no node would fit it even without the pods that may move: {tally}"),
                )
            }
            (Objective::Schedule(_), _) => (
                NoRoomMade,
                "the search found no layout that has room for it too".to_owned(),
            ),
        };
        Refusal::new(reason, message)
    }
}
