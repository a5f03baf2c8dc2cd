//! Has the optimiser choose among a strategy's goals.
//!
//! `problem`, `constraints` and `devices` state the cluster in the optimiser's numbers, and `obstacles` explains the goals
//! that the search did not reach. `what_if` searches again with a protection lifted, and `forgone` says what that saves.
//! `fleet` chooses nodes to launch.

mod constraints;
mod devices;
mod fleet;
mod forgone;
mod obstacles;
mod problem;
mod what_if;

use hashbrown::HashMap;

pub use self::fleet::{ChosenFleet, Place};
use self::{problem::StatedProblem, what_if::WhatIf};
use super::{add::GoalPlanner, planned::SkippedGoal};
use crate::{
    api::{GoalKind, GoalStatus, Money},
    cluster::NodeId,
    optimizer::{MoveSequence, Objective, PodIndex, Search, Solution},
    plan::{Refusal, simulation::Simulation, strategies::LayoutGoals},
};

#[derive(Default)]
pub struct SearchOutcome {
    /// By subject, the goals that were reached and then failed a check.
    pub failures: Vec<(String, Refusal)>,
    /// Whether another search may find more: a pod has left a domain in which a safeguard limits its kind, or has taken
    /// room that a later goal counted on.
    pub may_find_more: bool,
}

impl<'c> GoalPlanner<'_, 'c> {
    fn rule_out_goals(&self, goals: &mut LayoutGoals<'c>, failed: &HashMap<String, Refusal>) {
        for goal in &mut goals.wanted {
            let status = goal.target.status(&self.planner.sim, self.entry);
            let of_plan = || {
                self.obstacle_to(&status)
                    .or_else(|| failed.get(&status.subject).cloned())
            };
            goal.obstacle = goal.obstacle.take().or_else(of_plan);
        }
    }

    /// The first search of the entry that launches nodes has been made already, when those were chosen.
    fn find(&self, search: &mut Search<'_>, stated: &StatedProblem<'c>, goals: &LayoutGoals<'c>) -> Solution {
        let (sim, index) = (&self.planner.sim, self.entry.index);
        let new_nodes = &sim.projected.new_nodes;
        let chosen =
            (new_nodes.layout.as_ref()).filter(|_| new_nodes.entry == Some(index) && !self.goals.has_searched(index));
        let launched = Vec::from_iter(goals.empty_nodes.iter().filter(|own| own.is_new).map(|own| own.node));
        match chosen.and_then(|layout| fleet::solution_of(sim, stated, layout)) {
            Some(solution) => search.adopt(&solution),
            None if launched.is_empty() => search.run(),
            None => search.run_with_launched(&launched),
        }
    }

    /// Adds the goals that the search reaches, and notes the obstacles of the others. `failed` has the failures of
    /// earlier searches. A follow-up that reaches nothing leaves the obstacles as the search before it has noted them.
    pub(super) fn search_layout(
        &mut self,
        mut goals: LayoutGoals<'c>,
        failed: &HashMap<String, Refusal>,
        is_follow_up: bool,
    ) -> SearchOutcome {
        let (id, entry) = (self.id, self.entry);
        self.rule_out_goals(&mut goals, failed);
        let goals = &goals;
        let stated = StatedProblem::new(self.planner, id, goals, &entry.protect);
        // What a protection costs is advice for whoever tries a policy, so a run does not spend time on it. A later
        // search sees only the nodes that have received no pod, so the first knows best.
        let estimates_costs =
            self.planner.sim.projected.request.history.started.is_none() && !self.goals.has_searched(entry.index);
        let (found, explanation) = {
            let veto = stated.veto(self.planner, id, goals);
            let mut search = Search::new(&stated.problem, &veto);
            let found = self.find(&mut search, &stated, goals);
            if is_follow_up && found.goals.is_empty() {
                return SearchOutcome::default();
            }
            let what_if = WhatIf {
                planner: self.planner,
                id,
                goals,
                stated: &stated,
                veto: &veto,
                found: &found,
            };
            let explanation = obstacles::explain(&what_if, &mut search, estimates_costs);
            (found, explanation)
        };
        self.planner.strategies[id].refusals.clear();
        for (pod, refusal) in explanation.blockers {
            self.planner.refuse(id, pod, refusal);
        }
        let status_of = |sim: &Simulation<'c>, place: usize| GoalStatus {
            per_hour: goals.wanted[place].per_hour,
            ..goals.wanted[place].target.status(sim, entry)
        };
        let skipped = explanation.obstacles.into_iter();
        let mut skipped: Vec<SkippedGoal> = skipped
            .map(|(place, obstacle)| (status_of(&self.planner.sim, place), obstacle))
            .collect();

        let mut order = MoveSequence::new(&stated.problem, &found.assignments);
        let node_of = |order: &MoveSequence<'_>, goal: Objective| match goal {
            Objective::EmptyNode(node) => Some((GoalKind::EmptyNode, node)),
            Objective::Schedule(pod) => Some((GoalKind::MakeRoom, order.node_of(pod)?)),
        };
        // A move that needs another node must not take one that a later goal counts on.
        for (kind, node) in found.goals.iter().filter_map(|goal| node_of(&order, *goal)) {
            self.planner.sim.reserved.of_kind(kind).insert(node);
        }
        let (mut failures, mut has_strayed) = (Vec::new(), false);
        for goal in found.goals {
            let Some(((kind, node), place)) = node_of(&order, goal).zip(stated.place_of(goal)) else {
                continue;
            };
            let mut status = status_of(&self.planner.sim, place);
            status.node = (kind == GoalKind::MakeRoom).then(|| self.planner.sim.name_of(node).to_string());
            let moves = order.moves_for(goal);
            charge_for_empty_nodes(&self.planner.sim, goals, &moves, &mut status);
            let moves = Vec::from_iter(moves.into_iter().map(|(pod, to)| (stated.pods[pod], Some(to))));
            if let Err(failure) = self.add_goal(&status, goals.wanted[place].target, node, &moves) {
                let refusal = failure.into_refusal();
                order.take_back_last_goal();
                // Once a pod has gone to another node than the planned one, a failure says nothing about the goal.
                failures.extend((!has_strayed).then(|| (status.subject.clone(), refusal.clone())));
                skipped.push((status_of(&self.planner.sim, place), refusal));
            } else {
                let scheduler = &self.planner.sim.scheduler;
                has_strayed |= moves.iter().any(|(pod, to)| scheduler.node_of(pod) != *to);
            }
        }
        self.goals
            .set_search_result(entry.index, skipped, goals.is_cost_estimated, explanation.costs);
        let mut moves = found.assignments.iter();
        SearchOutcome {
            failures,
            may_find_more: has_strayed || moves.any(|(pod, to)| stated.problem.leaves_limited_domain(*pod, *to)),
        }
    }
}

/// An empty node would have been removed, so the first goal that puts a pod there saves that much less. A new node's cost
/// is listed apart.
fn charge_for_empty_nodes(
    sim: &Simulation<'_>,
    goals: &LayoutGoals<'_>,
    moves: &[(PodIndex, NodeId)],
    status: &mut GoalStatus,
) {
    let filled = (goals.empty_nodes.iter())
        .filter(|empty| !empty.is_new && moves.iter().any(|(_, to)| *to == empty.node) && !sim.is_in_use(empty.node));
    let (names, costs): (Vec<&str>, Vec<f64>) = filled
        .map(|empty| (sim.name_of(empty.node).as_str(), empty.per_hour.0))
        .unzip();
    if !names.is_empty() {
        status.per_hour = (status.per_hour).map(|own| Money::rounded(own.0 - costs.iter().sum::<f64>()));
        status.message = format!(
            "the saving is less the cost of {}, which was empty and gets pods",
            names.join(" and ")
        );
    }
}
