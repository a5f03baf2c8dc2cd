//! Everything that a plan depends on.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use hashbrown::HashMap;

use super::{Baseline, Refusal};
use crate::{
    api::{GoalStatus, NewNode, Policy},
    cluster::{Cluster, Demand, Pod, Sample, Shared, Sym, Usage, Workload},
};

/// The inputs of a plan. Equal requests give equal plans.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub cluster: &'a Cluster,
    pub policy: &'a Policy,
    /// If set, only pods of these namespaces are evicted or named: a namespaced policy's own, or a confined install's.
    pub namespaces: Option<&'a [String]>,
    pub now: DateTime<Utc>,
    /// The latest real usage. The planner corrects it for those of the run's moves that it does not show yet.
    pub usage: &'a Usage,
    pub history: &'a History,
    /// The most moves to plan, on top of those made, whatever the policy's limits allow.
    pub allowance: Allowance<'a>,
}

/// A cap on new moves that comes from outside the policy's per-run limits.
#[derive(Clone, Copy)]
pub struct Allowance<'a> {
    pub moves: usize,
    /// The message for the pods that are skipped because of it.
    pub cause: &'a str,
}

impl Allowance<'_> {
    pub const UNLIMITED: Self = Self {
        moves: usize::MAX,
        cause: "",
    };
}

/// What has happened that the cluster does not show. The default is that of a run that has not started.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// When the run started. Pods created later are left to the next run.
    pub started: Option<DateTime<Utc>>,
    /// The run's first plan's `baseline`.
    pub baseline: Option<Baseline>,
    /// This run's evictions so far, finished or not, and its surges in flight.
    pub evictions: Vec<PastEviction>,
    /// The unfinished moves of all runs, this one's too.
    pub in_flight: Vec<InFlightMove>,
    /// The nodes that carry a steering taint for this run alone.
    pub steered: Vec<Sym>,
    /// Workloads that placement strategies must leave alone, as in a cooldown.
    pub cooling_down: HashMap<Workload, Refusal>,
    /// Workloads that every strategy must leave alone, as after a replacement that never turned Ready.
    pub blocked: HashMap<Workload, Refusal>,
    /// Pods, by UID, that this run has given up on.
    pub refused: HashMap<Box<str>, Refusal>,
    /// The goals that this run has set out on, in order, with the ended ones.
    pub goals: Vec<RunGoal>,
    /// The nodes that other runs are emptying, or making room on.
    pub goal_nodes_of_others: Vec<Sym>,
    /// The nodes that a run has emptied lately, each with the time until which no balancing may fill it again.
    pub kept_empty: HashMap<Sym, DateTime<Utc>>,
    /// The nodes that must not be emptied again yet, if they have been refilled.
    pub nodes_backing_off: HashMap<Sym, Refusal>,
    /// The nodes that this run has asked for.
    pub new_nodes: Vec<NewNode>,
    /// By `launch_key`, the types and zones that must not be asked for again yet.
    pub launch_back_offs: HashMap<String, Refusal>,
}

pub fn launch_key(node_type: &str, zone: Option<&str>) -> String {
    format!("{node_type}/{}", zone.unwrap_or_default())
}

/// A goal that the run has set out on.
#[derive(Clone, Debug)]
pub struct RunGoal {
    pub status: GoalStatus,
    /// The moves that are still to be made, in order, each with its planned node.
    pub moves: Vec<(Arc<Pod>, Option<Sym>)>,
}

/// An eviction that this run has made.
#[derive(Clone, Debug)]
pub struct PastEviction {
    pub namespace: Sym,
    pub pod: Box<str>,
    pub workload: Option<Workload>,
    /// The label of the strategy entry that selected it.
    pub strategy: String,
    pub from: Option<Sym>,
    /// The replacement's node; until that is known, the node that the plan assumed.
    pub to: Option<Sym>,
    /// The replacement's name.
    pub replacement: Option<Box<str>>,
    pub evicted_at: DateTime<Utc>,
    /// When the move got its outcome. None while it is in flight.
    pub finished_at: Option<DateTime<Utc>>,
    /// The old pod's usage when it was evicted. None without pod metrics, or after a restart.
    pub measured: Option<Sample>,
    /// The old pod's requests. None after a restart, if the pod has gone.
    pub demand: Option<Shared<Demand>>,
}

/// A pod that was evicted or released, and whose replacement is not yet Ready. The planner takes the move as finished, since
/// disruption from reseat's own moves is a reason to wait and not to skip.
#[derive(Clone, Debug)]
pub struct InFlightMove {
    /// The evicted pod, as it was.
    pub pod: Arc<Pod>,
    /// The replacement's name, once it exists.
    pub replacement: Option<Box<str>>,
    /// Where room is reserved for the replacement until it is bound.
    pub assumed: Option<Sym>,
}
