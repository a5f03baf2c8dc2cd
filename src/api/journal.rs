//! What an unfinished run stores, so that another process can resume it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    /// When the run was cleared to evict.
    pub evicting_since: Option<Time>,
    /// Whether the run keeps to an approved plan.
    pub approved: bool,
    /// The nodes that carry the steering taint while the planned moves are made. Cluster kinds only.
    pub steer: Vec<String>,
    /// The evictions that are under way or may be sent next. No pod is evicted before it is listed here.
    pub intents: Vec<Intent>,
}

/// What it takes to follow one eviction without the evicted pod at hand.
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
    /// Whether the move is wasted if the replacement returns to the same node.
    pub must_leave: bool,
    /// Whether a clean-up strategy wanted the pod.
    pub clean_up: bool,
    /// The node on which room is held for the replacement.
    pub assumed: Option<String>,
    /// The replacement is created in this second or later.
    pub created_since: Option<Time>,
    /// How the UIDs begin of pods that are that young, and yet are not the replacement.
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
    /// How many pods it wanted, if that is known.
    pub replicas: Option<u32>,
}
