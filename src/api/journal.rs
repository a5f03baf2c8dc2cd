//! What an unfinished run stores, so that another process can resume it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Method, Outcome, Rollback, is_default};

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    /// When the run was allowed to start evicting.
    pub evicting_since: Option<Time>,
    /// Whether the run evicts only the pods of an approved plan.
    pub approved: bool,
    /// A digest of the policy under which the surges in `moves` began. They are undone if the policy differs when the
    /// run is resumed.
    pub policy_digest: Option<String>,
    /// The nodes that carry the steering taint while the planned moves are made. Cluster kinds only.
    pub steer: Vec<String>,
    /// The moves that the run has started or may start next. No pod is evicted before it is listed here. This list is
    /// never shortened to save space.
    pub moves: Vec<MoveRecord>,
    /// What reseat 0.1.0 stored in place of `moves`. It is read when such a run is resumed, and never written.
    pub intents: Vec<Intent>,
}

/// One move, with all that is needed to resume it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MoveRecord {
    /// The pod, as namespace/name.
    pub pod: String,
    /// The pod's UID.
    pub uid: String,
    /// Its workload, as Kind/name.
    pub workload: Option<String>,
    /// The strategy that selected it.
    pub strategy: String,
    /// The subject of the goal that it serves.
    pub goal: Option<String>,
    /// The node that it leaves.
    pub from: Option<String>,
    /// EvictFirst (default) or Surge.
    pub method: Method,
    /// Whether the replacement is nominated to a node.
    pub nominated: bool,
    /// Approved (default): the pod is in the approved plan. Intended: it may have been released or evicted. Released:
    /// it was taken out of its ReplicaSet for a surge, and may have been evicted. Evicted: its replacement is being
    /// followed. Finished: the move has its outcome.
    pub phase: RecordedPhase,
    /// When the pod was evicted.
    pub evicted_at: Option<Time>,
    /// When a Finished move got its outcome.
    pub finished_at: Option<Time>,
    /// The outcome of a Finished move.
    pub outcome: Option<Outcome>,
    /// How a Finished move counts toward the slow start and the circuit breaker. Unset: it does not count.
    pub result: Option<MoveResult>,
    /// The replacement's name.
    pub replacement: Option<String>,
    /// The replacement's node.
    pub to: Option<String>,
    /// Why the surge is being undone, or was.
    pub rollback: Option<Rollback>,
    /// How to recognise and judge the replacement. Set until the move is Finished.
    pub intent: Option<Intent>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RecordedPhase {
    #[default]
    Approved,
    Intended,
    Released,
    Evicted,
    Finished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MoveResult {
    Worked,
    Missed,
    Failed,
    RolledBack,
}

/// What is needed to follow an eviction after the evicted pod has gone.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Intent {
    /// The pod's UID.
    pub uid: String,
    /// The controller that will replace the pod.
    pub owner: Option<IntentOwner>,
    /// Whether the pod was Ready.
    pub was_ready: bool,
    /// Whether the move has failed if the replacement is scheduled to the same node.
    pub must_leave: bool,
    /// Whether a clean-up strategy selected the pod.
    pub clean_up: bool,
    /// The node on which later moves assume the replacement to be, until it is scheduled.
    pub assumed: Option<String>,
    /// Whether the replacement is nominated to that node.
    pub nominates: bool,
    /// Whether the pod's controller answers the eviction by moving the pod itself, as KubeVirt migrates a virtual
    /// machine. The pod then runs until that has ended.
    pub evacuates: bool,
    /// For a surge: how many Ready pods the workload must have besides the old pod, before that is evicted.
    pub ready_before_surge: Option<u32>,
    /// When the workload's newest pod was created, before the eviction. The replacement is not older than this.
    pub created_since: Option<Time>,
    /// The workload's pods that were created in that same second, each as the first 8 characters of its UID. They
    /// existed before the eviction, so none of them is the replacement.
    pub others: Vec<String>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IntentOwner {
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// Its spec.replicas, if it is of a kind that reseat watches.
    pub replicas: Option<u32>,
}
