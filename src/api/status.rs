//! What policies and runs report.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Drain, GoalStatus, Interception, Journal, Mode, NewNode, PolicyHistory, Problem, Resilience, RollbackReason,
    Saving, is_default,
};

/// The state of a policy and of its last run.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: Option<i64>,
    /// The policy's state in one word, for `kubectl get`: AwaitingApproval, Paused, Running, NodesHeld if the last run
    /// ended so, or the reason of the condition Degraded or Ready.
    pub state: Option<String>,
    /// The Ready condition says whether the policy can work, and what will start its runs. Degraded is present while
    /// the policy or some of its strategies cannot work, and gives the causes.
    /// Paused is present while the ConfigMap reseat-pause stops all moves.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// What keeps the policy, or some of its strategies, from working. The other strategies still run.
    pub problems: Vec<Problem>,
    /// The run that started last.
    pub last_run: Option<LastRun>,
    /// When a trigger last created a run.
    pub last_trigger_time: Option<Time>,
    /// When the schedule, the interval, or the end of a cooldown or a back-off starts the next run.
    pub next_run_time: Option<Time>,
    /// What the policy's runs have achieved. `reseat history` shows it.
    pub history: PolicyHistory,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LastRun {
    /// The run's name.
    pub name: String,
    /// The run's phase.
    pub phase: Phase,
    /// The run's `state`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: Option<String>,
    /// When the run started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start_time: Option<Time>,
    /// The run's counts of evicted and skipped pods.
    #[serde(default)]
    pub totals: Totals,
    /// The run's `retryAfter`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_after: Option<Time>,
}

/// What a run evicted, where the pods went, and why other pods were skipped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunStatus {
    /// The generation of the spec that this status describes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: Option<i64>,
    /// The run's phase. A run that skips pods still ends as Succeeded. Failed means that it could not do its job, and
    /// the Complete condition says why.
    #[serde(default)]
    pub phase: Phase,
    /// The run's state in one word, for `kubectl get`. It is the reason of the Complete condition, except that a run that
    /// came to its end by itself has NodesHeld if a node that it was to empty is still in use; else Outage if a workload
    /// went down in a drain; else MovesFailed if a move went wrong; else GoalsAbandoned; and else Done.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: Option<String>,
    /// What started the run.
    #[serde(default)]
    pub trigger: Trigger,
    /// The mode in effect: the policy's, unless the run's own spec is stricter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: Option<Mode>,
    /// An ID for the set of pods that the run plans to evict. Copy it to `spec.approvedPlan` to approve that plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan_id: Option<String>,
    /// When the run started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start_time: Option<Time>,
    /// When the run ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub completion_time: Option<Time>,
    /// PodsEvicted and PodsSkipped name the pods. While Complete is False it says what the run is waiting for; once
    /// True, how the run ended. Degraded is present if there are `problems`, and NodesDrained with `drain`. For GitOps tools, Reconciling is present until the run ends, and Stalled if it failed.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Counts of pods. They are exact even when a list in this status is truncated.
    #[serde(default)]
    pub totals: Totals,
    /// What keeps the policy, or some of its strategies, from working. A dry run also lists what a real one would lack.
    #[serde(default, skip_serializing_if = "is_default")]
    pub problems: Vec<Problem>,
    /// When the earliest cooldown, back-off, freeze or wait for a tenant's window ends for which this run skipped pods. A
    /// policy with triggers then runs again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_after: Option<Time>,
    /// Which of the nodes that are being retired are empty, and which pods block the others. Cluster kinds only.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drain: Option<Drain>,
    /// For a run of interceptEvictions: who asked to evict which pods, and what became of each request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub interception: Option<Interception>,
    /// The nodes to empty and the Pending pods to make room for: first the goals that have moves, in order, and then the
    /// skipped ones.
    #[serde(default, skip_serializing_if = "is_default")]
    pub goals: Vec<GoalStatus>,
    /// The nodes that consolidate empties, and what they cost. Cluster kinds only.
    #[serde(default, skip_serializing_if = "is_default")]
    pub saving: Option<Saving>,
    /// The nodes that consolidate launches in place of others. Cluster kinds only.
    #[serde(default, skip_serializing_if = "is_default")]
    pub new_nodes: Vec<NewNode>,
    /// In a plan or a dry run, how the moves change the spread of workloads over zones and nodes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resilience: Option<Resilience>,
    /// Every move, in order. A move is the eviction of one pod and the start of its replacement.
    #[serde(default, skip_serializing_if = "is_default")]
    pub evictions: Vec<Eviction>,
    /// The pods that a strategy selected but that were not evicted, grouped by reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skipped: Vec<SkipGroup>,
    /// What each strategy did, and why it stopped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strategies: Vec<StrategyReport>,
    /// The nodes that the run affects most, with their utilisation before and after. Cluster kinds only.
    #[serde(default, skip_serializing_if = "is_default")]
    pub nodes: Vec<NodeChange>,
    /// What the policy's `reports` found.
    #[serde(default, skip_serializing_if = "is_default")]
    pub findings: Vec<Finding>,
    /// The answer to `spec.query`, as JSON. It is for the command line of the same release.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answer: Option<String>,
    /// Which lists were truncated to keep this object small.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cuts: Vec<String>,
    /// Internal state, from which the operator resumes an unfinished run after a restart. Its format may change with
    /// any release; see docs/executor.md.
    #[serde(default, skip_serializing_if = "is_default")]
    pub journal: Option<Journal>,
    /// The operator process that executes the run, or that ended it. Other operators leave the run to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub executor: Option<Executor>,
}

impl RunStatus {
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Executor {
    /// The process's name, as in the `holderIdentity` of its Lease.
    pub identity: String,
    /// The namespace of its Lease, `reseat`.
    pub lease_namespace: String,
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
    PendingPod,
    Retry,
    Eviction,
}

#[serde_with::apply(_ => #[serde(default)])]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    /// Moves that were made, were rolled back or are still planned.
    pub planned: u32,
    /// Pods that were evicted.
    pub evicted: u32,
    /// Pods that a strategy selected but that were not evicted.
    pub skipped: u32,
    /// Replacements that turned Ready on another node, and stayed so.
    pub moved: u32,
    /// Replacements that were scheduled back onto the node that the evicted pod had to leave.
    pub came_back: u32,
    /// Replacements that stayed Pending because no node could take them.
    pub stranded: u32,
    /// Surges that were undone, so that no pod was evicted.
    // Without a default in the schema, which the API server would add to the runs of earlier releases.
    #[schemars(skip_serializing_if = "is_default")]
    pub rolled_back: u32,
    /// Nodes that the run's moves left with only DaemonSet and static pods. Cluster kinds only.
    #[serde(skip_serializing_if = "is_default")]
    pub nodes_emptied: u32,
    /// Pending pods that makeRoom got scheduled.
    #[serde(skip_serializing_if = "is_default")]
    pub pods_given_room: u32,
    /// Intercepted evictions that were let through.
    #[serde(skip_serializing_if = "is_default")]
    pub admitted: u32,
    /// Workloads that those left without a Ready pod.
    #[serde(skip_serializing_if = "is_default")]
    pub outages: u32,
    /// Workloads that the intercepted evictions would have left without a Ready pod, and that kept one.
    #[serde(skip_serializing_if = "is_default")]
    pub outages_prevented: u32,
}

/// One move: the eviction of a pod, and what became of its replacement.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Eviction {
    /// The pod, as namespace/name.
    pub pod: String,
    /// The pod's UID, which distinguishes it from a replacement of the same name, as in a StatefulSet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uid: String,
    /// The pod's workload, as Kind/name, such as Deployment/web.
    #[serde(default, skip_serializing_if = "is_default")]
    pub workload: Option<String>,
    /// The strategy that selected the pod.
    pub strategy: String,
    /// Why the strategy selected the pod, such as the taint that it does not tolerate.
    #[serde(default)]
    pub why: String,
    /// The `subject` of the entry in `goals` that the move serves.
    #[serde(default, skip_serializing_if = "is_default")]
    pub goal: Option<String>,
    /// The node that the pod is evicted from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from: Option<String>,
    /// EvictFirst: the pod is evicted, and its owner then replaces it. Surge: the pod is evicted only after its
    /// replacement is stable. Unset in the runs of release 0.1.0, which always evicted first.
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub method: Method,
    /// Why the pod is evicted first, although `placement.surge` prefers a surge.
    #[serde(default, skip_serializing_if = "is_default")]
    pub why_not_surge: Option<String>,
    /// Whether the pod is its workload's only Ready one and is evicted first, so that the workload is down until the
    /// replacement is Ready.
    #[serde(default, skip_serializing_if = "is_default")]
    pub downtime: bool,
    /// Whether the pod belongs to a StatefulSet or uses a PersistentVolumeClaim, as a database's does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stateful: bool,
    /// Whether the pod serves a Service and has no preStop hook, so that connections may fail while it stops.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_pre_stop: bool,
    /// Whether the replacement is nominated to the one node in `predicted`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub nominated: bool,
    /// The nodes that the scheduler is predicted to choose from for the replacement. At most three are listed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub predicted: Vec<String>,
    /// Planned: not evicted. Surging: the pod still runs while its replacement starts. RolledBack: a surge was undone,
    /// and the pod was not evicted. Evicting: the move is in progress, or was when the run was cancelled. Moved: the
    /// replacement runs on another node, and is stable if the evicted pod was Ready; for an intercepted eviction, any node will do. CameBack: the replacement was
    /// scheduled onto the same node. Stranded: no node could take the replacement. NotReady: the replacement did not
    /// turn Ready in time, or crashed. NotReplaced: no replacement was created. Removed: a clean-up strategy such as
    /// podLifeTime evicted the pod, so any node will do for its replacement.
    #[serde(default)]
    pub outcome: Outcome,
    /// When the pod was evicted, or its surge was undone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub time: Option<Time>,
    /// The replacement's node.
    #[serde(default, skip_serializing_if = "is_default")]
    pub to: Option<String>,
    /// The replacement's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replacement: Option<String>,
    /// Why the surge was undone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollback: Option<Rollback>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum Method {
    #[default]
    EvictFirst,
    Surge,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rollback {
    /// The reason, such as NotReady. Later releases may add reasons.
    #[schemars(with = "String")]
    pub reason: RollbackReason,
    /// The details, in a sentence.
    pub message: String,
}

impl Rollback {
    pub fn new(reason: RollbackReason, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
        }
    }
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
    Surging,
    RolledBack,
}

impl Outcome {
    pub fn is_evicted(self) -> bool {
        !matches!(self, Self::Planned | Self::Surging | Self::RolledBack)
    }
}

/// The pods that were skipped for one reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SkipGroup {
    /// The reason, such as NoNodeFits. Later releases may add reasons.
    pub reason: String,
    /// How many pods were skipped for this reason.
    pub count: u32,
    /// The skipped pods. If there are fewer than `count`, the list was truncated.
    #[serde(default)]
    pub pods: Vec<SkippedPod>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SkippedPod {
    /// The pod, as namespace/name.
    pub pod: String,
    /// The node that the pod stays on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node: Option<String>,
    /// The strategy that selected the pod.
    pub strategy: String,
    /// The details, in a sentence.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StrategyReport {
    /// The `name` of the entry in the policy's `strategies`, or else the name of its strategy.
    pub name: String,
    /// How many moves the strategy planned.
    pub planned: u32,
    /// Why the strategy planned no further moves.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeChange {
    /// The node's name.
    pub name: String,
    /// Requests as whole percentages of allocatable, by resource, when the run started.
    pub before: BTreeMap<String, u32>,
    /// The same percentages when the run ended. In a plan, the predicted ones.
    pub after: BTreeMap<String, u32>,
    /// Its real usage, if the policy goes by that, as the run's first plan read and predicted it. A Prometheus query's
    /// value is listed as `query`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Option<Percentages>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Percentages {
    /// Whole percentages of allocatable, by resource, before the moves.
    pub before: BTreeMap<String, u32>,
    /// Whole percentages of allocatable, by resource, after the moves.
    pub after: BTreeMap<String, u32>,
}

/// One thing that a report found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The report that found it.
    pub report: String,
    /// What the finding is about: a pod, as namespace/name, or a node.
    pub subject: String,
    /// The kind of finding.
    pub reason: String,
    /// The details, in a sentence.
    pub message: String,
    /// A suggested fix.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fix: Option<String>,
}
