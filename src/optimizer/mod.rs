//! Searches for a whole layout: which pods to move where, so that nodes become empty and Pending pods fit.
//!
//! It knows nothing of Kubernetes objects. The planner states a [`LayoutProblem`] in numbers, and has the scheduler's model
//! check each move of the result. `layout` keeps one assignment of pods to nodes and its value up to date, `packing`
//! finds nodes for displaced pods, `search` chooses the goals, and `order` turns the result into a sequence of moves.
//!
//! The search is seeded, and bounded by a count of steps, so equal problems give equal layouts.
//!
//! A pod is a row of requests, a bitset of nodes, and the groups of pods that it must avoid or spread with. Goals are
//! first added greedily. If that gains anything, or a Pending pod is left, ruin-and-recreate under simulated annealing
//! follows, from up to three starts on a cluster of some hundred pods.
//!
//! The planner searches again without a goal that the model refuses. It also does so once replicas have moved: the
//! rules on gathering hold in any order of the moves, so one search never lets a replica take the place that another
//! has left.

mod groups;
mod layout;
mod order;
mod packing;
mod problem;
mod search;

pub use order::MoveSequence;
pub use problem::{Constraints, Group, LayoutProblem, Node, Objective, Pod, PodIndex, Rule, Solution};
pub use search::{Fleet, Search, SearchObstacle, Veto, choose_fleet};
