//! What a run reports about the nodes that are being retired.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// The tainted or cordoned nodes that removePodsViolatingNodeTaints moves pods off. A node is empty when only DaemonSet
/// and static pods are left.
#[serde_with::apply(Vec => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Drain {
    /// How many such nodes there are.
    pub nodes: u32,
    /// How many of them are empty. In a plan or a dry run, how many would be.
    pub empty: u32,
    /// The names of the empty nodes.
    pub empty_nodes: Vec<String>,
    /// The other nodes.
    pub held_nodes: Vec<HeldNode>,
}

/// A node that is not empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HeldNode {
    /// The node's name.
    pub name: String,
    /// How many pods keep it from being empty.
    pub pods: u32,
    /// Those pods. If there are fewer than `pods`, the list was truncated.
    #[serde(default)]
    pub held_by: Vec<HoldingPod>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HoldingPod {
    /// The pod, as namespace/name. Unset if it is outside the namespaces that the installation serves.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod: Option<String>,
    /// A skip reason, or ToleratesTaint, OutOfScope, NodeNotReady or RolledBack. Later releases may add reasons.
    pub reason: String,
    /// The details, in a sentence.
    pub message: String,
}
