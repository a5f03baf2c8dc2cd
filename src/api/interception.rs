//! The strategy that turns other tools' evictions into moves, and what its runs report about each eviction.

use chrono::TimeDelta;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GoDuration, field_rule, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    field_rule("maxDelay", "!has(self.maxDelay) || duration(self.maxDelay) > duration('0s')", "must be longer than 0s"),
]))]
pub struct InterceptEvictions {
    /// The longest that one pod's eviction is held. It is admitted after that, and sooner if the pod's node has a
    /// deadline. For a namespaced policy, the operator's --max-tenant-delay is the limit. Default: 5m.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_delay: Option<GoDuration>,
}

impl InterceptEvictions {
    pub fn max_delay(&self) -> TimeDelta {
        self.max_delay.map_or(TimeDelta::minutes(5), GoDuration::get)
    }
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Interception {
    /// The node that is being drained. Unset: the run handles evictions from nodes that are not cordoned or being
    /// removed, such as those of a vertical pod autoscaler.
    pub node: Option<String>,
    /// The users who asked for the evictions, separated by commas. At most three are named.
    pub requested_by: String,
    /// One entry for each pod. The moves that they led to are in `evictions`.
    pub requests: Vec<EvictionRequest>,
}

/// One pod that someone asked to evict, however often.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EvictionRequest {
    /// The pod, as namespace/name.
    pub pod: String,
    /// The pod's UID.
    pub uid: String,
    /// The pod's workload, as Kind/name.
    pub workload: Option<String>,
    /// The user who asked first.
    pub requested_by: String,
    /// When that was.
    pub requested_at: Option<Time>,
    /// The time from which the eviction is admitted in any case.
    pub deadline: Option<Time>,
    /// The grace period that was asked for. reseat's own eviction keeps it.
    pub grace_period_seconds: Option<u32>,
    /// Held: the eviction is refused with 429 for now. Surged: reseat evicted the pod after its replacement was Ready.
    /// Paced: reseat evicted it once its workload could spare it. Admitted: the eviction was let through, for `reason`.
    /// Withdrawn: the pod went by other means, or its node's drain was called off.
    pub outcome: Option<RequestOutcome>,
    /// Why the eviction was admitted. Later releases may add reasons.
    #[schemars(with = "Option<String>")]
    pub reason: Option<AdmitReason>,
    /// What the eviction waits for, or why it has this outcome.
    pub message: String,
    /// Whether its workload would have had no Ready pod, had the evictions been admitted when they were asked for.
    pub last_replica: bool,
    /// Whether the eviction was admitted and left its workload without a Ready pod.
    pub downtime: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum RequestOutcome {
    Held,
    Surged,
    Paced,
    Admitted,
    Withdrawn,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumIter, strum::EnumMessage,
)]
pub enum AdmitReason {
    /// The pod is not Ready, so it serves nobody.
    NotReady,
    /// No ReplicaSet, ReplicationController or StatefulSet would replace the pod.
    NotReplicated,
    /// The pod is its workload's only replica, and no second one may run beside it.
    CannotSurge,
    /// The pod is not surged, and its workload's other pods are Ready, so it is that workload's turn to lose one.
    WorkloadCanSpare,
    /// A PodDisruptionBudget refuses the eviction, and no move by reseat would change that.
    DisruptionBudget,
    /// `maxDelay` is over, or the pod's node is about to end and the pod needs its grace period.
    DeadlineReached,
    /// The policy's mode is DryRun. The message says what would have been done.
    DryRun,
    /// reseat is paused.
    Paused,
    /// The policy was edited, and no longer covers the pod.
    OutOfScope,
    /// The API server, an admission webhook or the installation kept reseat from moving the pod.
    MoveRefused,
    /// The run was cancelled or could not be created, or its policy was suspended or deleted.
    RunStopped,
}

impl AdmitReason {
    /// Whether the eviction is also admitted when it is asked for again, as after a refusal by a PodDisruptionBudget.
    pub fn is_final(self) -> bool {
        matches!(self, Self::DeadlineReached | Self::MoveRefused | Self::RunStopped)
    }
}
