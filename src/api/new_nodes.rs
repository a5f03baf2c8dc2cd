//! What `consolidate` may launch, where its prices come from, and what a run reports about the nodes that it asks for.

use std::{borrow::Cow, collections::BTreeMap};

use chrono::TimeDelta;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::{AuthToken, GoDuration, Money, PrometheusQuery, field_rule, is_default};

pub const INSTANCE_TYPE_LABEL: &str = "node.kubernetes.io/instance-type";

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    field_rule("launchTimeout", "!has(self.launchTimeout) || duration(self.launchTimeout) > duration('0s')", "must be longer than 0s"),
]))]
pub struct Replace {
    /// The most nodes to launch in one run. No run launches more than 200, whatever `reseat plan` shows. Default: 10.
    #[schemars(range(min = 1, max = 10_000))]
    pub max_new_nodes: Option<u32>,
    /// Whether spot nodes may replace on-demand ones. Default: false.
    pub allow_spot: bool,
    /// How long a run waits for a node that it has asked for. Default: 10m.
    pub launch_timeout: Option<GoDuration>,
}

impl Replace {
    pub fn max_new_nodes(&self) -> u32 {
        self.max_new_nodes.unwrap_or(10)
    }

    pub fn launch_timeout(&self) -> TimeDelta {
        self.launch_timeout.map_or(TimeDelta::minutes(10), GoDuration::get)
    }
}

/// A kind of node that an autoscaler can launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [field_rule(
    "allocatable",
    "has(self.allocatable) && 'cpu' in self.allocatable && 'memory' in self.allocatable",
    "a type needs its size, as in `allocatable: {cpu: 7910m, memory: 14162Mi}`; `kubectl describe node` shows that of a running node",
)]))]
pub struct NodeType {
    /// The labels that tell it from other types, such as node.kubernetes.io/instance-type. With a zone's or a pool's
    /// label, it is launched only there.
    #[schemars(extend("minProperties" = 1, "maxProperties" = 16))]
    pub labels: BTreeMap<String, String>,
    /// What such a node offers to pods, DaemonSets included. cpu and memory are required. pods and ephemeral-storage
    /// default to those of the pool's nodes.
    #[serde(default)]
    #[schemars(extend("maxProperties" = 16))]
    pub allocatable: BTreeMap<String, Quantity>,
}

impl NodeType {
    /// Its instance type, or else all its labels.
    pub fn name(&self) -> String {
        let all = || Vec::from_iter(self.labels.iter().map(|(key, value)| format!("{key}={value}"))).join(",");
        self.labels.get(INSTANCE_TYPE_LABEL).cloned().unwrap_or_else(all)
    }
}

/// A Kubernetes quantity, as it was written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(untagged)]
pub enum Quantity {
    #[strum(to_string = "{0}")]
    Number(i64),
    #[strum(to_string = "{0}")]
    Text(String),
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "minimum": 0,
            "maxLength": 32,
            "pattern": "^[0-9]+([.][0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PricesFrom {
    /// Whose series to read. OpenCost has a price for each running node. Karpenter, on AWS, has a price and a size for
    /// each type that it can launch.
    pub source: PriceSource,
    /// The base address of the Prometheus that scrapes it, such as http://prometheus.monitoring:9090.
    #[schemars(length(max = 2048), regex(pattern = "^https?://[^/]"))]
    pub url: String,
    /// Label matchers for this cluster's series, such as cluster="prod", if Prometheus has those of others too.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1024))]
    pub matchers: String,
    /// A bearer token to send. Unset: no credential is sent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub auth_token: Option<AuthToken>,
    /// PEM certificates to trust for an https address. Unset: the system's.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 65536))]
    pub ca_bundle: Option<String>,
}

impl PricesFrom {
    pub fn query(&self, query: String) -> PrometheusQuery {
        PrometheusQuery {
            url: self.url.clone(),
            query,
            auth_token: self.auth_token.clone(),
            ca_bundle: self.ca_bundle.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum PriceSource {
    OpenCost,
    Karpenter,
}

/// A node that the run asks an autoscaler for.
#[serde_with::apply(_ => #[serde(default)])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewNode {
    /// What the plan calls it, such as new-1. A move's `predicted` may name it.
    pub name: String,
    /// The name of its type.
    pub node_type: String,
    /// The labels that it is expected to have.
    pub labels: BTreeMap<String, String>,
    /// What it costs for an hour.
    pub per_hour: Money,
    /// The strategy that planned it.
    pub strategy: String,
    /// Planned: it has not been asked for. Requested: a placeholder pod asks for it. Launched: it has joined the cluster.
    /// Abandoned: it did not come as planned, or got no pod, and the run has let it go.
    pub outcome: LaunchOutcome,
    /// The node that came.
    #[serde(skip_serializing_if = "is_default")]
    pub node: Option<String>,
    /// When it was asked for.
    #[serde(skip_serializing_if = "is_default")]
    pub requested_at: Option<Time>,
    /// Why it was abandoned: TimedOut, Dearer, PlaceholderRefused, PlaceholderDeleted, NotNew, NotUsed or RunStopped.
    /// Later releases may add reasons.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// The details, in a sentence.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    /// What its placeholder pod asks for.
    pub placeholder: NodeRequest,
}

impl NewNode {
    pub fn zone(&self) -> Option<&str> {
        self.labels.get("topology.kubernetes.io/zone").map(String::as_str)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum LaunchOutcome {
    #[default]
    Planned,
    Requested,
    Launched,
    Abandoned,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeRequest {
    /// The labels that the node must have. Without the zone's label, the planned zone is only preferred.
    pub node_selector: BTreeMap<String, String>,
    /// The keys of the taints that it tolerates.
    pub tolerates: Vec<String>,
    /// Its CPU request, which is more than any existing node of that kind has free.
    pub millicores: i64,
}

/// The nodes in scope that have one type, pool, zone and capacity type.
#[serde_with::apply(_ => #[serde(default)])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FleetRow {
    /// Their instance type, or else their size.
    pub node_type: String,
    /// Their NodePool or node group.
    #[serde(skip_serializing_if = "is_default")]
    pub pool: String,
    /// Their zone.
    #[serde(skip_serializing_if = "is_default")]
    pub zone: String,
    /// Whether they are spot nodes.
    #[serde(skip_serializing_if = "is_default")]
    pub spot: bool,
    /// Before the plan.
    pub before: NodeTotals,
    /// Once the emptied nodes have been removed.
    pub after: NodeTotals,
}

#[serde_with::apply(_ => #[serde(default)])]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeTotals {
    /// How many nodes there are.
    pub nodes: u32,
    /// What they cost together for an hour.
    pub per_hour: Money,
}

impl NodeTotals {
    pub fn add(&mut self, other: Self) {
        self.nodes = self.nodes.saturating_add(other.nodes);
        self.per_hour = Money::rounded(self.per_hour.0 + other.per_hour.0);
    }
}
