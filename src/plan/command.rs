//! What the planner hands to the executor: moves, grouped by the goal that they serve.

use std::sync::Arc;

use crate::{
    api::Method,
    cluster::{Pod, Sym, Workload},
};

/// The moves that serve one goal.
#[derive(Clone, Debug)]
pub struct Command {
    pub goal: Goal,
    /// Empty only if earlier commands reach the goal too. Each move assumes that those before it have been made.
    pub moves: Vec<Move>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Goal {
    /// Move or remove one pod.
    MovePod,
    /// Bring an over-used node down to its target. Each move helps, even if the others are not made.
    RelieveNode(Sym),
    /// Move every pod off a node, so that an autoscaler can remove it.
    EmptyNode(Sym),
    /// Move pods so that this Pending one, as namespace/name, fits.
    MakeRoom(String),
}

impl Goal {
    /// Whether the remaining moves are pointless once one of them is given up.
    pub fn is_all_or_nothing(&self) -> bool {
        matches!(self, Self::EmptyNode(_) | Self::MakeRoom(_))
    }
}

/// One eviction.
#[derive(Clone, Debug)]
pub struct Move {
    pub pod: Arc<Pod>,
    pub workload: Option<Workload>,
    /// The index of the strategy entry that selected the pod.
    pub entry: usize,
    /// The violation that the move fixes or reduces.
    pub why: String,
    /// The subject of the goal in `Plan::goals` that it serves.
    pub goal: Option<String>,
    pub method: Method,
    /// Why the pod is evicted first, although its entry prefers a surge.
    pub why_not_surge: Option<String>,
    /// Whether the workload has no Ready pod until the replacement is Ready.
    pub causes_downtime: bool,
    /// Whether the replacement is nominated to `assumed`.
    pub is_nominated: bool,
    /// The likeliest nodes for the replacement, best first; at most three.
    pub predicted: Vec<Sym>,
    /// The node on which later moves assume that the replacement runs.
    pub assumed: Option<Sym>,
    /// Whether the move is wasted if the replacement returns to the same node.
    pub must_leave: bool,
}
