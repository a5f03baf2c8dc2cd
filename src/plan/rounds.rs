//! Gives the strategies their turns, in the policy's order.

use super::{
    goals::{ChosenFleet, GoalPlanner, PlannedGoals},
    search::Planner,
};

/// One move can make room for another that was refused. After this many rounds, what is left waits for the next plan.
const ROUNDS: usize = 3;

pub fn take_turns(planner: &mut Planner<'_>) -> PlannedGoals {
    take_first_turns(planner, planner.strategies.len(), ROUNDS)
}

/// The nodes that the entry would launch in its first turn. None if room is being made for a Pending pod, since every
/// move of a run waits for its new nodes.
pub fn choose_fleet(planner: &mut Planner<'_>, entry: usize) -> Option<ChosenFleet> {
    let id = planner
        .strategies
        .iter()
        .position(|active| active.entry.index == entry)?;
    let mut goals = take_first_turns(planner, id, 1);
    if !planner.sim.reserved.making_room.is_clear() {
        return None;
    }
    GoalPlanner::new(planner, &mut goals, id).choose_fleet()
}

fn take_first_turns(planner: &mut Planner<'_>, strategies: usize, rounds: usize) -> PlannedGoals {
    let mut goals = PlannedGoals::default();
    // Every strategy proposes before any move is planned, because the eviction order reads the others' candidates.
    let proposals = planner.strategies.iter_mut().map(|active| active.propose(&planner.sim));
    let mut first_proposals: Vec<_> = proposals.map(Some).collect();
    // For each strategy, the number of moves that its last turn allowed for. Only a new move can give it more to do.
    let mut moves_at_last_turn = vec![None; planner.strategies.len()];
    for round in 0..rounds {
        for id in 0..strategies {
            let moves = planner.sim.moves().len();
            if moves_at_last_turn[id] == Some(moves) {
                continue;
            }
            moves_at_last_turn[id] = Some(moves);
            let Some(strategy) = planner.strategies[id].strategy.pods() else {
                GoalPlanner::new(planner, &mut goals, id).take_turn(round == 0);
                // The optimiser has allowed for its own moves.
                if planner.strategies[id].strategy.is_directed() {
                    moves_at_last_turn[id] = Some(planner.sim.moves().len());
                }
                continue;
            };
            let relieves_nodes = strategy.relief().is_some();
            let groups = match first_proposals[id].take() {
                Some(groups) if moves == 0 => groups,
                _ => planner.strategies[id].propose(&planner.sim),
            };
            if !relieves_nodes {
                planner.plan_single_moves(id, groups);
            } else if planner.relieve_nodes(id, groups, round == 0) {
                moves_at_last_turn[id] = None;
            }
        }
    }
    goals
}
