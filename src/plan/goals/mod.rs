//! Plans goals: nodes to empty, and Pending pods to make room for.
//!
//! A strategy says which goals it wants. `in_order` tries them one by one, and `layout` has the optimiser choose among
//! them. Either way, `add` puts each goal's moves through the checks of any move and reserves its node, `replay` does
//! that again for the goals that a run has set out on, and `planned` keeps the results.

mod add;
mod in_order;
mod layout;
mod planned;
mod replay;
mod room;

use hashbrown::HashMap;

pub use self::{
    add::GoalPlanner,
    layout::{ChosenFleet, Place},
    planned::PlannedGoals,
    replay::recheck_goal_move,
};
use super::strategies::WantedGoals;

/// A goal whose moves fail a check leaves its room unused, so the search is repeated without it. It is also repeated
/// once replicas have moved: one search never lets a replica take the place that another has left in a zone.
const MAX_SEARCHES: usize = 3;

impl GoalPlanner<'_, '_> {
    pub fn take_turn(&mut self, is_first_turn: bool) {
        self.without_own_holds(|this| this.replay_and_search(is_first_turn));
    }

    /// A run keeps to the goals that it has set out on. The optimiser is slow, so it searches again only if one of
    /// them has failed, or none has moves left.
    fn replay_and_search(&mut self, is_first_turn: bool) {
        let (moves_before, is_directed) = (
            self.planner.sim.moves().len(),
            self.planner.strategies[self.id].strategy.is_directed(),
        );
        if is_first_turn && self.replay_open_goals() && is_directed && self.planner.sim.moves().len() > moves_before {
            self.goals.mark_as_kept(self.id);
        }
        if self.goals.is_kept(self.id) {
            return;
        }
        let (mut failed, mut is_follow_up) = (HashMap::new(), false);
        for _ in 0..MAX_SEARCHES {
            let strategy = self.planner.strategies[self.id].strategy.goals();
            let outcome = match strategy.map(|strategy| strategy.wanted_goals(&self.planner.sim)) {
                Some(WantedGoals::Layout(wanted)) => self.search_layout(wanted, &failed, is_follow_up),
                Some(WantedGoals::InOrder(nodes)) => return self.empty_in_order(nodes),
                None => return,
            };
            is_follow_up = outcome.failures.is_empty();
            if is_follow_up && !outcome.may_find_more {
                return;
            }
            failed.extend(outcome.failures);
        }
    }
}
