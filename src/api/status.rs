//! What policies and runs report.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Journal, is_default};

/// The state of a policy and of its last run.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: Option<i64>,
    /// Ready says whether the policy is valid, and what will start its runs.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The run that started last.
    pub last_run: Option<LastRun>,
    /// When a trigger last created a run.
    pub last_trigger_time: Option<Time>,
    /// When the schedule or the interval starts the next run.
    pub next_run_time: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LastRun {
    /// The run's name.
    pub name: String,
    /// Its phase.
    pub phase: Phase,
    /// When it started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start_time: Option<Time>,
    /// Its totals.
    #[serde(default)]
    pub totals: Totals,
}

/// What a run evicted, where the pods went, and why the others stayed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunStatus {
    /// The generation of the spec that this status describes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: Option<i64>,
    /// Where the run stands. Skipping pods is a success; Failed means that the run could not do its job.
    #[serde(default)]
    pub phase: Phase,
    /// What started the run.
    #[serde(default)]
    pub trigger: Trigger,
    /// Identifies the planned pods. Copy it to `spec.approvedPlan` to approve them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan_id: Option<String>,
    /// When the run started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start_time: Option<Time>,
    /// When the run ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub completion_time: Option<Time>,
    /// PodsEvicted and PodsSkipped list the pods. Complete says what the run waits for or, once it is True, how the run
    /// ended. Reconciling is present until then, and Stalled if the run failed.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Exact counts, even where a list is cut.
    #[serde(default)]
    pub totals: Totals,
    /// Every move, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub evictions: Vec<Eviction>,
    /// The pods that a strategy wanted to evict and that stayed, grouped by reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skipped: Vec<SkipGroup>,
    /// What each strategy did, and why it stopped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strategies: Vec<StrategyReport>,
    /// The nodes that changed or matter most, with their utilisation before and after. Cluster kinds only.
    #[serde(default, skip_serializing_if = "is_default")]
    pub nodes: Vec<NodeChange>,
    /// What the policy's `reports` found.
    #[serde(default, skip_serializing_if = "is_default")]
    pub findings: Vec<Finding>,
    /// What was left out to keep this object small.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cuts: Vec<String>,
    /// The operator's notes, from which it resumes an unfinished run. Their form may change with any release.
    #[serde(default, skip_serializing_if = "is_default")]
    pub journal: Option<Journal>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum Phase {
    #[default]
    Pending,
    AwaitingApproval,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

impl Phase {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum Trigger {
    #[default]
    Manual,
    Schedule,
    NodeChange,
}

#[serde_with::apply(_ => #[serde(default)])]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    /// Moves that were made or are still to come.
    pub planned: u32,
    /// Pods that were evicted.
    pub evicted: u32,
    /// Pods that a strategy wanted to evict and that stayed.
    pub skipped: u32,
    /// Replacements that turned Ready on another node.
    pub moved: u32,
    /// Replacements that returned to the node that they were meant to leave.
    pub came_back: u32,
    /// Replacements that found no node.
    pub stranded: u32,
}

/// One move.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Eviction {
    /// The pod, as namespace/name.
    pub pod: String,
    /// The pod's UID, which tells it from a successor of the same name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uid: String,
    /// Its workload, as Kind/name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub workload: Option<String>,
    /// The strategy that wanted it.
    pub strategy: String,
    /// The trouble that the move mends.
    #[serde(default)]
    pub why: String,
    /// The node that it leaves.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from: Option<String>,
    /// Where the replacement is expected. At most three nodes are named.
    #[serde(default, skip_serializing_if = "is_default")]
    pub predicted: Vec<String>,
    /// Planned: not evicted. Evicting: under way, or so it was when the run was cancelled. Moved: the replacement is on
    /// another node, and Ready if the pod was. CameBack: it is on the same node. Stranded: it found no node. NotReady: it
    /// did not turn Ready in time. NotReplaced: none appeared. Removed: a clean-up strategy removed the pod.
    #[serde(default)]
    pub outcome: Outcome,
    /// The replacement's node.
    #[serde(default, skip_serializing_if = "is_default")]
    pub to: Option<String>,
    /// The replacement's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replacement: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum Outcome {
    #[default]
    Planned,
    Evicting,
    Moved,
    CameBack,
    Stranded,
    NotReady,
    NotReplaced,
    Removed,
}

/// The pods that stayed for one reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SkipGroup {
    /// The reason, such as NoNodeFits. Later releases may add reasons.
    pub reason: String,
    /// How many pods stayed for it.
    pub count: u32,
    /// Those pods. Where `count` is larger, the list is cut.
    #[serde(default)]
    pub pods: Vec<SkippedPod>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SkippedPod {
    /// The pod, as namespace/name.
    pub pod: String,
    /// The strategy that wanted it.
    pub strategy: String,
    /// The particulars.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StrategyReport {
    /// The entry's name, or else the strategy's.
    pub name: String,
    /// How many moves it planned.
    pub planned: u32,
    /// Why it stopped.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeChange {
    /// The node's name.
    pub name: String,
    /// Requests as whole percentages of allocatable, by resource, when the run started.
    pub before: BTreeMap<String, u32>,
    /// The same when it ended, or as planned.
    pub after: BTreeMap<String, u32>,
}

/// One thing that a report found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The report that found it.
    pub report: String,
    /// The pod, as namespace/name, or the node that it is about.
    pub subject: String,
    /// The kind of finding.
    pub reason: String,
    /// The particulars.
    pub message: String,
    /// What would mend it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fix: Option<String>,
}
