//! What the planner decides.

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, Utc};

use super::{Baseline, Goal, Refusal};
use crate::{
    api::{GoalStatus, HoldingPod, Method, NewNode, NodeChange, Problem, Resilience, Saving, StrategyReport},
    cluster::{Cluster, Load, NodeState, Pod, Resource, Sym, Workload},
};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// In the order in which they were planned; each assumes those before it.
    pub moves: Vec<PlannedMove>,
    /// The planned goals in order, and then the skipped ones.
    pub goals: Vec<GoalStatus>,
    /// Set if the policy has consolidate.
    pub saving: Option<Saving>,
    pub resilience: Option<Resilience>,
    /// The nodes to launch before any move is made.
    pub new_nodes: Vec<NewNode>,
    /// The candidates that are not evicted, each once, sorted by namespace and name.
    pub skips: Vec<Skip>,
    /// One for each entry of the policy. `planned` counts the moves of `History::evictions` too.
    pub strategies: Vec<StrategyReport>,
    /// Why some of the entries cannot work.
    pub problems: Vec<Problem>,
    /// The nodes that are being retired.
    pub drained: DrainedNodes,
    /// When another run could get further, because a cooldown or a back-off has ended.
    pub retry_after: Option<DateTime<Utc>>,
    /// The nodes that must carry the steering taint while the moves are made.
    pub steer: Vec<Sym>,
    /// Every node, by name, with its requests now and after the moves.
    pub nodes: Vec<NodeChange>,
    /// To be handed to the later plans and checks of the same run.
    pub baseline: Baseline,
}

impl Plan {
    /// For the namespaced kinds, whose users must not learn how other namespaces use the nodes.
    pub fn forget_nodes(&mut self) {
        self.nodes.clear();
        self.drained.clear();
    }
}

/// One eviction.
#[derive(Clone, Debug)]
pub struct PlannedMove {
    pub pod: Arc<Pod>,
    pub workload: Option<Workload>,
    /// The index of the strategy entry that selected the pod.
    pub entry: usize,
    /// The violation that the move fixes or reduces.
    pub why: String,
    /// The goal in `Plan::goals` that it serves.
    pub goal: Option<Goal>,
    pub method: Method,
    /// Why the pod is evicted first, although its entry prefers a surge.
    pub why_not_surge: Option<String>,
    /// Whether the workload has no Ready pod until the replacement is Ready.
    pub causes_downtime: bool,
    /// Whether the pod serves a Service and has no `preStop` hook.
    pub lacks_pre_stop: bool,
    /// Whether the replacement is nominated to `assumed`.
    pub is_nominated: bool,
    /// The likeliest nodes for the replacement, best first; at most three.
    pub predicted: Vec<Sym>,
    /// The node on which later moves assume that the replacement runs.
    pub assumed: Option<Sym>,
    /// Whether the move is wasted if the replacement returns to the same node.
    pub must_leave: bool,
    /// Set if the pod's node is about to end: the last moment at which an eviction leaves the pod its grace period.
    pub deadline: Option<DateTime<Utc>>,
}

/// By node, the pods that are left on it after the plan's moves, each with why it stays.
pub type DrainedNodes = BTreeMap<Sym, Vec<(Arc<Pod>, HoldingPod)>>;

/// A candidate that is not evicted.
#[derive(Clone, Debug)]
pub struct Skip {
    pub pod: Arc<Pod>,
    /// The index of the strategy entry that selected it.
    pub entry: usize,
    pub refusal: Refusal,
}

/// Each node's requests as whole percentages of allocatable, without those of terminating pods.
pub fn utilisation(cluster: &Cluster) -> Vec<(Sym, BTreeMap<String, u32>)> {
    cluster
        .nodes()
        .iter()
        .map(|state| (state.node.name.clone(), percentages(state, &state.load)))
        .collect()
}

pub(super) fn percentages(state: &NodeState, load: &Load) -> BTreeMap<String, u32> {
    let percent = |resource: Resource| {
        let used = load
            .requests
            .get(&resource)
            .saturating_sub(state.stopping.get(&resource));
        let share = used
            .saturating_mul(100)
            .checked_div(state.node.allocatable.get(&resource))
            .unwrap_or(0);
        (resource.to_string(), share.clamp(0, i32::MAX.into()) as u32)
    };
    [Resource::Cpu, Resource::Memory, Resource::Pods].map(percent).into()
}
