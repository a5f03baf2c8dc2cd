//! What a policy's runs have achieved, day by day.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Money, NodeTotals, is_default};

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyHistory {
    /// The totals of the last 35 days on which a run ended or the bill was followed, the oldest first.
    pub days: Vec<DayTotals>,
    /// For a policy with consolidate or highNodeUtilization, what the nodes in their scope cost. Cluster kinds only.
    pub bill: Option<Bill>,
    /// Internal state: the runs that are already counted in `days`, each as the first 8 characters of its UID.
    pub counted_runs: String,
    /// Internal state: `days` also includes every run that ended before this time.
    pub counted_before: Option<Time>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bill {
    /// The currency of all amounts. Unset if it is not known.
    pub currency: Option<String>,
    /// Whether some node's cost is estimated from its size.
    pub estimated: bool,
    /// The day on which the operator began to follow the bill.
    pub start_date: String,
    /// The nodes when the operator began to follow the bill.
    pub at_start: NodeTotals,
    /// The nodes now.
    pub current: NodeTotals,
    /// The fall in the hourly bill that comes from nodes which the policy emptied, and which have gone and not come back.
    pub saving_per_hour: Money,
    /// The nodes that have been emptied and not yet removed. They save nothing yet.
    pub emptied_nodes: Vec<EmptiedNode>,
    /// The time up to which `days` include the cost. It is at most an hour ago while the operator runs.
    pub observed_at: Option<Time>,
    /// Internal state: the hourly bill from which the fall is measured.
    pub without_policy: Money,
    /// Internal state: the most that may count as saved.
    pub removed_per_hour: Money,
    /// Internal state: the day on which `withoutPolicy` and `removedPerHour` were last brought into line with the bill.
    pub settled_on: String,
    /// Internal state: a digest of the policy's prices and node selectors.
    pub pricing: String,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EmptiedNode {
    /// The node's name.
    pub name: String,
    /// What removing it saves for an hour.
    pub per_hour: Option<Money>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DayBill {
    /// How many nodes there were at the end of the day.
    pub nodes: u32,
    /// What they cost for an hour.
    pub per_hour: Money,
    /// What the bill's `atStart` cost for an hour, at that day's prices.
    pub at_start_per_hour: Money,
    /// What all nodes cost during the day.
    pub cost: Money,
    /// What the policy saved during the day.
    pub saved: Money,
}

/// The results of the runs that ended on one day, and that day's bill.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DayTotals {
    /// The day in the policy's `timeZone`, such as 2026-03-01.
    #[serde(skip_serializing_if = "is_default")]
    pub date: String,
    /// Runs that ended, dry runs included.
    pub runs: u32,
    /// Runs that failed.
    pub failed_runs: u32,
    /// Pods that were evicted.
    pub moves: u32,
    /// Surges that were undone.
    pub undone: u32,
    /// Nodes that were emptied. Always 0 for a namespaced policy.
    pub nodes_emptied: u32,
    /// Emptied nodes that were removed. Cluster kinds only.
    #[serde(skip_serializing_if = "is_default")]
    pub nodes_removed: u32,
    /// The bill's `savingPerHour` at the end of the day. On a day without `bill`, it is 0, or an earlier release's sum for
    /// the emptied nodes.
    pub saving_per_hour: Money,
    /// What the nodes cost. Cluster kinds only.
    #[serde(skip_serializing_if = "is_default")]
    pub bill: Option<DayBill>,
    /// Workloads that intercepted evictions left without a Ready pod.
    #[serde(skip_serializing_if = "is_default")]
    pub outages: u32,
    /// Workloads that they would have left so, and that kept one.
    #[serde(skip_serializing_if = "is_default")]
    pub outages_prevented: u32,
    /// Pending pods that makeRoom got scheduled.
    pub pods_given_room: u32,
    /// The pods that a strategy selected in the day's last run, and that were not evicted.
    pub violations_left: u32,
}
