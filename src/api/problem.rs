//! Why a policy, or some of its strategies, cannot do what it says.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// Something that keeps a policy, or some of its strategies, from working.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// The reason, such as NoPodInScope. Later releases may add reasons.
    pub reason: String,
    /// The strategies that it concerns. Unset: the installation lacks something.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strategies: Vec<String>,
    /// The cause, and what to do about it.
    pub message: String,
}

impl Problem {
    pub fn new(reason: ProblemReason, message: impl Into<String>) -> Self {
        Self {
            reason: reason.to_string(),
            strategies: Vec::new(),
            message: message.into(),
        }
    }

    pub fn reason(&self) -> Option<ProblemReason> {
        self.reason.parse().ok()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter, strum::EnumMessage, strum::EnumString)]
pub enum ProblemReason {
    /// A threshold names something that cannot be a resource, such as `cpus`.
    UnknownResource,
    /// A list of owners names a kind that owns no pod, such as Deployment, whose pods belong to a ReplicaSet.
    UnknownOwnerKind,
    /// `includedTaints` has an entry that no taint can match, such as one with an effect.
    InvalidTaint,
    /// The parts of the scope contradict each other, or name something that cannot be a namespace.
    InvalidScope,
    /// An entry of `nodeTypes` has no price or no size, or has labels that contradict its pool, so it is not launched.
    InvalidNodeType,
    /// `protect.priorityThreshold` names a PriorityClass that does not exist, so every pod is protected.
    PriorityClassNotFound,
    /// The metrics API or Prometheus cannot be read.
    UsageUnavailable,
    /// The installation lacks the permissions for `placement.surge`.
    SurgeNotEnabled,
    /// The installation lacks the webhook or the permissions for `placement.steering: Nominate`.
    NominationNotEnabled,
    /// The installation lacks the webhook or the permissions for `interceptEvictions`.
    InterceptionNotEnabled,
    /// The installation lacks the permission to create and delete the placeholder pods of `consolidate.replace`.
    ReplaceNodesNotEnabled,
    /// The installation lacks the permission to taint nodes, for `placement.steering: Taint` or `keepEmptyFor`.
    SteeringFailed,
    /// The installation lacks the permission to evict in a namespace in scope.
    EvictionForbidden,
    /// The installation lacks the permission to list and watch the ConfigMap `reseat-pause`, so nothing is evicted.
    PauseSwitchForbidden,
    /// `scope.nodeSelector` matches no node.
    NoNodeInScope,
    /// `scope.namespaces` and `scope.namespaceSelector` match no namespace.
    NoNamespaceInScope,
    /// `scope.podSelector` matches none of the pods in the namespaces in scope.
    NoPodInScope,
    /// No node in scope offers a resource that a threshold names.
    ResourceNotOffered,
    /// No node in scope has the label that `topologyKey` names.
    NoTopologyLabel,
}

impl ProblemReason {
    /// Whether a strategy merely has nothing to work on, which may change as the cluster does.
    pub fn is_idleness(self) -> bool {
        use ProblemReason::*;
        matches!(
            self,
            NoNodeInScope | NoNamespaceInScope | NoPodInScope | ResourceNotOffered | NoTopologyLabel
        )
    }
}
