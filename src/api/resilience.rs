//! What a plan changes about how well workloads survive the loss of a node or a zone.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Resilience {
    /// The workloads that end up in fewer zones.
    pub fewer_zones: WorkloadList,
    /// The workloads that end up in more zones.
    pub more_zones: WorkloadList,
    /// The workloads that end up on fewer nodes.
    pub fewer_nodes: WorkloadList,
    /// The workloads that end up on more nodes.
    pub more_nodes: WorkloadList,
    /// The workloads that end up wholly on spot nodes, and were not.
    pub only_on_spot: WorkloadList,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorkloadList {
    /// How many there are.
    pub count: u32,
    /// The first five, as namespace/Kind/name.
    pub names: Vec<String>,
}

impl WorkloadList {
    pub fn add(&mut self, name: String) {
        self.count += 1;
        if self.names.len() < 5 {
            self.names.push(name);
        }
    }
}
