//! The strategies that aim at a whole layout, and what a run reports about their goals.

use std::{borrow::Cow, collections::BTreeMap};

use chrono::TimeDelta;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};

use super::{
    FleetRow, GoDuration, NewNode, Percent, Percentages, PrometheusQuery, Replace, field_rule, is_default, rule,
};

const DEFAULT_MAX_UTILIZATION: [(&str, f64); 2] = [("cpu", 85.0), ("memory", 85.0)];
pub const HOURS_PER_MONTH: f64 = 730.0;

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [field_rule(
    "maxUtilization",
    "!has(self.maxUtilization) || self.maxUtilization.all(r, self.maxUtilization[r] >= 1.0)",
    "each value must be a percentage from 1 to 100, as in `cpu: 85`",
)]))]
pub struct Consolidate {
    /// No move raises a node's requests above these percentages of allocatable, each from 1 to 100. Default: 85 for cpu
    /// and for memory, and 100 for any other resource.
    #[schemars(extend("maxProperties" = 8))]
    pub max_utilization: BTreeMap<String, Percent>,
    /// No move raises a node's real usage above these percentages of allocatable, wherever figures exist.
    pub max_usage: MaxUsage,
    /// Prometheus queries for each workload's peak usage, so that a layout that is made at night survives the day.
    /// Unset: only the present usage counts.
    pub peak_usage: PeakUsage,
    /// How long an emptied node keeps a PreferNoSchedule taint, so that new pods go elsewhere until an autoscaler has
    /// removed it. This needs the optional permission to patch nodes. Default: 0s, which sets no taint.
    pub keep_empty_for: GoDuration,
    /// Leave at least this many nodes in use in each zone, counted among the nodes in scope. Default: 0.
    #[schemars(range(max = 1_000_000))]
    pub min_nodes_per_zone: u32,
    /// The most nodes to empty in one run. Unset: no limit.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_nodes: Option<u32>,
    /// Also replace nodes by cheaper ones, which an autoscaler launches for placeholder pods. This needs the optional
    /// permission to create those. Unset: nothing is launched.
    pub replace: Option<Replace>,
}

impl Consolidate {
    /// By resource name, with the defaults.
    pub fn max_utilization(&self) -> BTreeMap<&str, f64> {
        let stated = self.max_utilization.iter().map(|(name, most)| (name.as_str(), most.0));
        DEFAULT_MAX_UTILIZATION.into_iter().chain(stated).collect()
    }
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "(!has(self.cpu) || self.cpu >= 1.0) && (!has(self.memory) || self.memory >= 1.0)",
    "each value must be a percentage from 1 to 100, as in `cpu: 80`",
)]))]
pub struct MaxUsage {
    /// From 1 to 100. Default: 80.
    pub cpu: Option<Percent>,
    /// From 1 to 100. Default: 90.
    pub memory: Option<Percent>,
}

impl MaxUsage {
    /// For CPU and for memory, with the defaults.
    pub fn percents(self) -> [f64; 2] {
        [
            self.cpu.map_or(80.0, |cpu| cpu.0),
            self.memory.map_or(90.0, |memory| memory.0),
        ]
    }
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PeakUsage {
    /// The most cores that one pod of each workload has used.
    pub cpu: Option<PrometheusQuery>,
    /// The most bytes of memory that one pod of each workload has used.
    pub memory: Option<PrometheusQuery>,
}

impl PeakUsage {
    /// For CPU and for memory.
    pub fn queries(&self) -> [Option<&PrometheusQuery>; 2] {
        [self.cpu.as_ref(), self.memory.as_ref()]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MakeRoom {
    /// How long a pod must have been unschedulable, so that an autoscaler or preemption can act first. Default: 1m.
    #[serde(default, skip_serializing_if = "is_default")]
    pub min_pending_age: Option<GoDuration>,
}

impl MakeRoom {
    pub fn min_pending_age(&self) -> TimeDelta {
        self.min_pending_age.map_or(TimeDelta::minutes(1), GoDuration::get)
    }
}

/// What some nodes cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeCost {
    /// The labels that a node must have, such as its node.kubernetes.io/instance-type. Unset: every node.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 16))]
    pub match_labels: BTreeMap<String, String>,
    /// The price of one such node for an hour, in the policy's `currency`.
    #[schemars(range(min = 0, max = 1_000_000_000))]
    pub per_hour: Money,
}

/// An amount in the currency of the policy's `nodeCosts`.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Deserialize)]
#[serde(transparent)]
pub struct Money(pub f64);

impl Money {
    /// Rounded, so that sums of prices do not show the errors of floating point.
    pub fn rounded(amount: f64) -> Self {
        Self((amount * 1e4).round() / 1e4 + 0.0)
    }
}

impl Serialize for Money {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // The API server stores 2.0 as 2, and a status must compare equal to what was written.
        Percent(self.0).serialize(serializer)
    }
}

impl JsonSchema for Money {
    fn schema_name() -> Cow<'static, str> {
        "Money".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "number"})
    }
}

/// One node to empty, or one Pending pod to make room for: what that gains and costs, or what prevents it.
#[serde_with::apply(_ => #[serde(default)])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GoalStatus {
    /// EmptyNode or MakeRoom.
    pub kind: GoalKind,
    /// The node to empty, or the Pending pod, as namespace/name. Each of its moves has this in `goal`.
    pub subject: String,
    /// The node on which room is made for the Pending pod.
    #[serde(skip_serializing_if = "is_default")]
    pub node: Option<String>,
    /// The strategy that planned the goal.
    pub strategy: String,
    /// Planned: its moves are planned or under way. Reached: the node is empty, or the pod was scheduled. Abandoned: the
    /// run gave it up after its first move had started. Skipped: it could not be planned, or was dropped before its first move.
    pub outcome: GoalOutcome,
    /// How many moves it takes. For an Abandoned goal, how many pods were evicted for it.
    pub moves: u32,
    /// What the node costs for an hour, less the cost of the empty nodes that its pods take into use. Cluster kinds only.
    #[serde(skip_serializing_if = "is_default")]
    pub per_hour: Option<Money>,
    /// Whether the node has a NoSchedule taint while the room is made, because another Pending pod would take part of
    /// it. Cluster kinds only.
    #[serde(skip_serializing_if = "is_default")]
    pub holds_node: bool,
    /// For a goal that is Skipped or Abandoned, the kind of obstacle, such as NoNodeFits. Later releases may add reasons.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// The details, in a sentence.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum GoalKind {
    #[default]
    EmptyNode,
    MakeRoom,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display,
)]
pub enum GoalOutcome {
    Reached,
    #[default]
    Planned,
    Abandoned,
    Skipped,
}

impl GoalStatus {
    /// The node that is emptied, or on which room is made.
    pub fn node_name(&self) -> &str {
        self.node.as_deref().unwrap_or(&self.subject)
    }
}

/// What consolidate saves, once an autoscaler has removed the emptied nodes.
#[serde_with::apply(_ => #[serde(default)])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Saving {
    /// For the nodes that the run planned to empty.
    pub planned: SavingFigures,
    /// For the nodes that it did empty. Unset in a plan or a dry run.
    #[serde(skip_serializing_if = "is_default")]
    pub achieved: Option<SavingFigures>,
    /// Whether some node in scope matches no entry of `nodeCosts`, so that its cost was estimated from its size.
    #[serde(skip_serializing_if = "is_default")]
    pub estimated: bool,
    /// In a plan or a dry run, the protections that reduce the saving most, in the order in which lifting them pays.
    #[serde(skip_serializing_if = "is_default")]
    pub protections: Vec<ProtectionCost>,
    /// In a plan or a dry run, what each rule that keeps the layout resilient costs, the costliest first.
    #[serde(skip_serializing_if = "is_default")]
    pub safeguards: Vec<SafeguardCost>,
    /// The nodes in scope before and after the plan.
    #[serde(skip_serializing_if = "is_default")]
    pub fleet: Vec<FleetRow>,
    /// What the pods request of those nodes together.
    #[serde(skip_serializing_if = "is_default")]
    pub requests: Option<Percentages>,
    /// The currency of all amounts. Unset if it is not known.
    #[serde(skip_serializing_if = "is_default")]
    pub currency: Option<String>,
}

#[serde_with::apply(_ => #[serde(default)])]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SavingFigures {
    /// How many nodes are emptied.
    pub nodes: u32,
    /// How many nodes are launched in their place.
    #[serde(skip_serializing_if = "is_default")]
    pub new_nodes: u32,
    /// What the emptied nodes cost for an hour, less what the new ones cost.
    pub per_hour: Money,
    /// The same for a month of 730 hours.
    pub per_month: Money,
}

impl SavingFigures {
    /// For those of the goals that empty a node.
    pub fn of_goals<'a>(goals: impl Iterator<Item = &'a GoalStatus>) -> Self {
        Self::of(goals.filter_map(|goal| Some(goal.per_hour?.0)))
    }

    /// From each node's cost for an hour.
    pub fn of(costs: impl Iterator<Item = f64>) -> Self {
        let (nodes, per_hour) = costs.fold((0, 0.0), |(nodes, sum), cost| (nodes + 1, sum + cost));
        Self::new(nodes, per_hour)
    }

    pub fn less<'a>(self, new_nodes: impl Iterator<Item = &'a NewNode>) -> Self {
        let launched = Self::of(new_nodes.map(|node| node.per_hour.0));
        Self {
            new_nodes: launched.nodes,
            ..Self::new(self.nodes, self.per_hour.0 - launched.per_hour.0)
        }
    }

    pub fn new(nodes: u32, per_hour: f64) -> Self {
        Self {
            nodes,
            new_nodes: 0,
            per_hour: Money::rounded(per_hour),
            per_month: Money::rounded(per_hour * HOURS_PER_MONTH),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProtectionCost {
    /// The skip reason, such as LocalStorage.
    pub reason: String,
    /// How many pods it protects on the nodes that could otherwise be emptied.
    pub pods: u32,
    /// An estimate of the further saving if all pods with that reason could move, and those of the entries before it.
    pub saving: SavingFigures,
    /// The field or annotation that would let the pods move.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lifted_by: String,
    /// The workloads that have the largest shares in that saving.
    #[serde(default, skip_serializing_if = "is_default")]
    pub workloads: Vec<WorkloadCost>,
}

#[serde_with::apply(_ => #[serde(default)])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadCost {
    /// As namespace/Kind/name, or namespace/name for a pod without a controller.
    pub workload: String,
    /// Its share of the saving, for a month of 730 hours.
    pub per_month: Money,
    /// What protects its pods.
    pub message: String,
}

#[serde_with::apply(_ => #[serde(default)])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SafeguardCost {
    /// The field that turns the rule off if it is false, such as protect.replicaSpread.
    pub field: String,
    /// What the rule keeps.
    pub keeps: String,
    /// An estimate of the further saving without this one rule.
    pub saving: SavingFigures,
}
