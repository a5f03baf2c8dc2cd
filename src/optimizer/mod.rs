//! Searches for a whole layout: which pods to move where, so that nodes become empty and Pending pods fit.
//!
//! It knows nothing of Kubernetes objects. The planner states a [`LayoutProblem`] in numbers, and has the scheduler's model
//! check each move of the result. `layout` keeps one assignment of pods to nodes and its value up to date, `packing`
//! finds nodes for displaced pods, `search` chooses the goals, and `order` turns the result into a sequence of moves.
//!
//! The search is seeded, and bounded by a count of steps, so equal problems give equal layouts.

mod groups;
mod layout;
mod order;
mod packing;
mod problem;
mod search;

pub use order::MoveSequence;
pub use problem::{Constraints, Group, LayoutProblem, Node, Objective, Pod, PodIndex, Rule, Solution};
pub use search::{Fleet, Search, SearchObstacle, Veto, choose_fleet};
