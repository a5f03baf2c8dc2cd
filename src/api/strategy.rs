//! The strategies and their arguments.

use std::{borrow::Cow, collections::BTreeMap};

use chrono::TimeDelta;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};

use super::{
    Consolidate, InterceptEvictions, MakeRoom, NameFilter, Placement, Protect, Scope, field_rule, is_default, rule,
};

/// One strategy, with any settings of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StrategyEntry {
    /// The name of this entry in a run's status. Default: the strategy's name.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 63))]
    pub name: Option<String>,
    #[serde(flatten)]
    pub strategy: Strategy,
    /// Narrows the policy's scope for this entry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope: Scope,
    /// Overrides the policy's protections for this entry, field by field.
    #[serde(default, skip_serializing_if = "is_default")]
    pub protect: Protect,
    /// Overrides the policy's placement settings for this entry, field by field.
    #[serde(default, skip_serializing_if = "is_default")]
    pub placement: Placement,
}

impl StrategyEntry {
    /// The name of this entry in a run's status.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(self.strategy.name())
    }
}

impl From<Strategy> for StrategyEntry {
    fn from(strategy: Strategy) -> Self {
        Self {
            name: None,
            strategy,
            scope: Scope::default(),
            protect: Protect::default(),
            placement: Placement::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "camelCase")]
pub enum Strategy {
    /// Spreads a workload's replicas evenly over the nodes or, with `topologyKey`, over zones.
    RemoveDuplicates(RemoveDuplicates),
    /// Moves pods off over-used nodes while some node is under-used.
    LowNodeUtilization(LowNodeUtilization),
    /// Empties under-used nodes, so that an autoscaler can remove them. Cluster kinds only.
    HighNodeUtilization(HighNodeUtilization),
    /// Moves pods off nodes that no longer match their required node affinity, or to nodes that better match their
    /// preferred one.
    RemovePodsViolatingNodeAffinity(NodeAffinityArgs),
    /// Moves pods off nodes whose taints they do not tolerate.
    RemovePodsViolatingNodeTaints(NodeTaintsArgs),
    /// Separates pods that run together in violation of their anti-affinity rules.
    RemovePodsViolatingInterPodAntiAffinity(InterPodAntiAffinity),
    /// Moves pods until their topology spread constraints are satisfied again.
    RemovePodsViolatingTopologySpreadConstraint(TopologySpread),
    /// Removes pods by age, state, condition or exit code.
    PodLifeTime(PodLifeTime),
    /// Removes pods whose containers keep restarting.
    RemovePodsHavingTooManyRestarts(TooManyRestarts),
    /// Removes Failed pods.
    RemoveFailedPods(FailedPods),
    /// Empties the nodes that save most for the fewest moves, so that an autoscaler can remove them. It needs
    /// `placement.steering: Nominate`. Cluster kinds only.
    Consolidate(Consolidate),
    /// Moves running pods so that unschedulable ones fit, the highest priority and the oldest first. It needs
    /// `placement.steering: Nominate`.
    MakeRoom(MakeRoom),
    /// Holds back an eviction by anyone else, such as `kubectl drain` or an autoscaler, until the pod's replacement is
    /// stable. It must be the policy's only strategy, without triggers, windows or approval, and needs the operator's
    /// optional webhook. Here, `placement.surge` defaults to Always.
    InterceptEvictions(InterceptEvictions),
}

impl Strategy {
    /// The name in statuses, Events and metrics, such as `RemoveDuplicates`.
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// Whether its moves serve goals, and are listed under those in a run's status.
    pub fn has_goals(&self) -> bool {
        matches!(
            self,
            Self::HighNodeUtilization(_) | Self::Consolidate(_) | Self::MakeRoom(_)
        )
    }

    /// Whether the optimiser chooses its moves and their nodes.
    pub fn searches_layout(&self) -> bool {
        matches!(self, Self::Consolidate(_) | Self::MakeRoom(_))
    }

    /// Whether it takes all pods off a node, or all that may no longer run there.
    pub fn vacates_nodes(&self) -> bool {
        use Strategy::*;
        matches!(
            self,
            RemovePodsViolatingNodeTaints(_) | HighNodeUtilization(_) | Consolidate(_)
        )
    }

    /// Whether it empties nodes so that an autoscaler can remove them.
    pub fn empties_nodes(&self) -> bool {
        self.keeps_nodes_empty_for().is_some()
    }

    /// For a strategy that empties nodes, how long each keeps a taint afterwards.
    pub fn keeps_nodes_empty_for(&self) -> Option<TimeDelta> {
        match self {
            Self::Consolidate(args) => Some(args.keep_empty_for.get()),
            Self::HighNodeUtilization(_) => Some(TimeDelta::zero()),
            _ => None,
        }
    }

    /// Its percentages by resource, with the name of their field.
    pub fn percentages(&self) -> Option<(&'static str, &Thresholds)> {
        match self {
            Self::LowNodeUtilization(args) => Some(("thresholds", &args.thresholds)),
            Self::HighNodeUtilization(args) => Some(("thresholds", &args.thresholds)),
            Self::Consolidate(args) => Some(("maxUtilization", &args.max_utilization)),
            _ => None,
        }
    }

    /// Where it reads real usage, if it does.
    pub fn usage_source(&self) -> Option<&MetricsUtilization> {
        match self {
            Self::LowNodeUtilization(args) => args.metrics_utilization.as_ref(),
            _ => None,
        }
    }

    /// Set if it may launch nodes.
    pub fn replace(&self) -> Option<&super::Replace> {
        match self {
            Self::Consolidate(args) => args.replace.as_ref(),
            _ => None,
        }
    }

    /// Its queries for each workload's peak usage of CPU and of memory.
    pub fn peak_queries(&self) -> [Option<&PrometheusQuery>; 2] {
        match self {
            Self::Consolidate(args) => args.peak_usage.queries(),
            _ => [None; 2],
        }
    }

    /// Whether it selects pods by their own state, such as their age, and not by the node that they run on.
    pub fn is_clean_up(&self) -> bool {
        matches!(
            self,
            Self::PodLifeTime(_) | Self::RemovePodsHavingTooManyRestarts(_) | Self::RemoveFailedPods(_)
        )
    }
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RemoveDuplicates {
    /// Spread over the values of this node label, such as topology.kubernetes.io/zone, until the numbers of replicas
    /// differ by at most one. Unset: over the nodes, until none runs more than an even share.
    #[schemars(length(min = 1, max = 317))]
    pub topology_key: Option<String>,
    /// Do not evict pods whose owner is of one of these kinds, such as Job.
    #[schemars(length(max = 64), inner(length(max = 63)))]
    pub exclude_owner_kinds: Vec<String>,
}

/// Percentages of a node's allocatable amount, by resource name.
pub type Thresholds = BTreeMap<String, Percent>;

/// A percentage from 0 to 100.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Deserialize)]
#[serde(transparent)]
pub struct Percent(pub f64);

impl Serialize for Percent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // People write `cpu: 20`, not `cpu: 20.0`.
        if self.0.fract() == 0.0 {
            serializer.serialize_i64(self.0 as i64)
        } else {
            serializer.serialize_f64(self.0)
        }
    }
}

impl JsonSchema for Percent {
    fn schema_name() -> Cow<'static, str> {
        "Percent".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "number", "minimum": 0, "maximum": 100})
    }
}

/// The one resource name that thresholds take when usage comes from Prometheus.
pub const METRIC_RESOURCE: &str = "MetricResource";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    field_rule(
        "targetThresholds",
        "size(self.thresholds) == size(self.targetThresholds) && self.thresholds.all(r, r in self.targetThresholds)",
        "must name the same resources as thresholds",
    ),
    field_rule(
        "thresholds",
        "(has(self.useDeviationThresholds) && self.useDeviationThresholds) || self.thresholds.all(r, \
         !(r in self.targetThresholds) || self.thresholds[r] <= self.targetThresholds[r])",
        "no threshold may be above its value in targetThresholds",
    ),
    field_rule(
        "thresholds",
        "(has(self.metricsUtilization) && self.metricsUtilization.source == 'Prometheus') \
         ? self.thresholds.all(r, r == 'MetricResource') : !('MetricResource' in self.thresholds)",
        "with the Prometheus source, and only with it, the one resource is MetricResource",
    ),
    field_rule(
        "thresholds",
        "!has(self.metricsUtilization) || self.metricsUtilization.source != 'KubernetesMetrics' \
         || self.thresholds.all(r, r == 'cpu' || r == 'memory' || r == 'pods')",
        "the KubernetesMetrics source measures only cpu, memory and pods",
    ),
]))]
pub struct LowNodeUtilization {
    /// A node is under-used when every one of these resources is at or below its percentage, such as `cpu: 20`.
    #[schemars(extend("minProperties" = 1, "maxProperties" = 8))]
    pub thresholds: Thresholds,
    /// A node is over-used when any of these resources is above its percentage.
    #[schemars(extend("minProperties" = 1, "maxProperties" = 8))]
    pub target_thresholds: Thresholds,
    /// Read `thresholds` as percentage points below the nodes' mean utilisation, and `targetThresholds` as points above
    /// it. Default: false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub use_deviation_thresholds: bool,
    /// Act only when more nodes than this are under-used. Default: 0.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(max = 1_000_000))]
    pub number_of_nodes: u32,
    /// Limits for this strategy alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub eviction_limits: EvictionLimits,
    /// Measure utilisation by real usage. Unset: by the requests of each node's pods.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metrics_utilization: Option<MetricsUtilization>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EvictionLimits {
    /// The most evictions from one node in one run. Unset: no limit, or 1 with the Prometheus source.
    #[schemars(range(max = 1_000_000))]
    pub node: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [field_rule(
    "prometheus",
    "(self.source == 'Prometheus') == has(self.prometheus)",
    "is needed with the Prometheus source, and only with it",
)]))]
pub struct MetricsUtilization {
    /// KubernetesMetrics reads the metrics.k8s.io API. Prometheus, on the cluster kinds, runs a query.
    pub source: UsageSource,
    /// The query, and where to send it. Cluster kinds only.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prometheus: Option<PrometheusQuery>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum UsageSource {
    KubernetesMetrics,
    Prometheus,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PrometheusQuery {
    /// The server's base address, such as http://prometheus.monitoring:9090.
    #[schemars(length(max = 2048), regex(pattern = "^https?://[^/]"))]
    pub url: String,
    /// An instant query. For metricsUtilization, it gives each node a value from 0 to 1, with the node's name in the
    /// label `instance`. For peakUsage, it gives each workload a value, with the labels `namespace` and `workload`.
    #[schemars(length(min = 1, max = 8192))]
    pub query: String,
    /// A bearer token to send. Unset: no credential is sent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub auth_token: Option<AuthToken>,
    /// PEM certificates to trust for an https address. Unset: the system's.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 65536))]
    pub ca_bundle: Option<String>,
}

impl PrometheusQuery {
    /// What its answer is kept under.
    pub fn key(&self) -> (String, String) {
        (self.url.clone(), self.query.clone())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuthToken {
    /// The Secret whose key `prometheusAuthToken` contains the token.
    pub secret_reference: SecretReference,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct SecretReference {
    /// The Secret's namespace.
    #[schemars(length(max = 63), regex(pattern = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: String,
    /// The Secret's name.
    #[schemars(length(max = 253), regex(pattern = "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HighNodeUtilization {
    /// A node is under-used, and emptied if it can be, when every one of these resources is at or below its percentage.
    #[schemars(extend("minProperties" = 1, "maxProperties" = 8))]
    pub thresholds: Thresholds,
    /// Act only when more nodes than this are under-used. Default: 0.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(max = 1_000_000))]
    pub number_of_nodes: u32,
    /// OnlyThresholdingResources: a node counts as empty once the pods that request a resource in `thresholds` are gone.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1))]
    pub eviction_modes: Vec<EvictionMode>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum EvictionMode {
    OnlyThresholdingResources,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeAffinityArgs {
    /// The kinds of node affinity to enforce. The required kind covers a pod's nodeSelector too. Default: the required
    /// kind.
    #[schemars(length(max = 2))]
    pub node_affinity_type: Vec<NodeAffinityType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum NodeAffinityType {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    Required,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    Preferred,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "!has(self.includedTaints) || !has(self.excludedTaints) || size(self.includedTaints) == 0 \
     || size(self.excludedTaints) == 0",
    "set includedTaints or excludedTaints, not both",
)]))]
pub struct NodeTaintsArgs {
    /// Act on PreferNoSchedule taints as well as on NoSchedule ones. Default: false.
    pub include_prefer_no_schedule: bool,
    /// Taints to ignore, each as `key` or `key=value`.
    #[schemars(length(max = 128), inner(length(max = 381)))]
    pub excluded_taints: Vec<String>,
    /// The only taints to act on, each as `key` or `key=value`. Empty: all.
    #[schemars(length(max = 128), inner(length(max = 381)))]
    pub included_taints: Vec<String>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InterPodAntiAffinity {
    /// Enforce preferred anti-affinity rules as well as required ones. Default: false.
    pub include_preferred: bool,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TopologySpread {
    /// Which constraints to enforce, by their whenUnsatisfiable value. Default: DoNotSchedule.
    #[schemars(length(max = 2))]
    pub constraints: Vec<WhenUnsatisfiable>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WhenUnsatisfiable {
    DoNotSchedule,
    ScheduleAnyway,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "has(self.maxPodLifeTimeSeconds) || (has(self.states) && size(self.states) > 0) \
     || (has(self.conditions) && size(self.conditions) > 0) || (has(self.exitCodes) && size(self.exitCodes) > 0)",
    "set at least one of maxPodLifeTimeSeconds, states, conditions and exitCodes",
)]))]
pub struct PodLifeTime {
    /// Select pods that were created more than this many seconds ago. A pod must match every criterion that is set.
    #[schemars(range(max = 4_294_967_295_u32))]
    pub max_pod_life_time_seconds: Option<u32>,
    /// Select pods whose phase, status.reason, or container waiting or termination reason is one of these, such as
    /// Pending, Evicted or ImagePullBackOff. CrashLoopBackOff also selects a looping pod while its state is Error or
    /// the like.
    #[schemars(length(max = 64), inner(regex(pattern = "^[A-Z][A-Za-z]*$"), length(max = 128)))]
    pub states: Vec<String>,
    /// Select pods that have a condition that matches one of these.
    #[schemars(length(max = 16))]
    pub conditions: Vec<ConditionFilter>,
    /// Select pods with a container that has terminated with one of these exit codes.
    #[schemars(length(max = 256), inner(range(min = -2_147_483_648, max = 2_147_483_647)))]
    pub exit_codes: Vec<i32>,
    /// The kinds of owner, such as Job, whose pods are included or excluded.
    pub owner_kinds: NameFilter,
    /// Check init containers too, for `states` and `exitCodes`. Default: false.
    pub including_init_containers: bool,
    /// Check ephemeral containers too, for `states`. Default: false.
    pub including_ephemeral_containers: bool,
}

/// Matches a pod condition that equals every field that is set.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("minProperties" = 1))]
pub struct ConditionFilter {
    /// The condition's type, such as Ready.
    #[serde(rename = "type")]
    #[schemars(length(min = 1, max = 316))]
    pub kind: Option<String>,
    /// The condition's status: "True", "False" or "Unknown".
    #[schemars(extend("enum" = ["True", "False", "Unknown"]))]
    pub status: Option<String>,
    /// The condition's reason.
    #[schemars(length(min = 1, max = 1024))]
    pub reason: Option<String>,
    /// The condition last changed at least this many seconds ago.
    #[schemars(range(max = 4_294_967_295_u32))]
    pub min_time_since_last_transition_seconds: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TooManyRestarts {
    /// A pod is removed when its containers have restarted this many times in total.
    #[schemars(range(min = 1, max = 2_147_483_647))]
    pub pod_restart_threshold: u32,
    /// Count init containers too. Default: false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub including_init_containers: bool,
    /// Remove only pods in one of these states. Empty: any state. CrashLoopBackOff also selects a looping pod while its
    /// state is Error or the like.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 2))]
    pub states: Vec<RestartState>,
    /// Remove a pod only if its replacement would go to another node. Default: false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub require_other_node: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RestartState {
    Running,
    CrashLoopBackOff,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailedPods {
    /// Do not evict pods whose owner is of one of these kinds, such as Job.
    #[schemars(length(max = 64), inner(length(max = 63)))]
    pub exclude_owner_kinds: Vec<String>,
    /// Select pods that were created at least this many seconds ago. Default: 3600.
    #[schemars(range(max = 4_294_967_295_u32))]
    pub min_pod_lifetime_seconds: Option<u32>,
    /// Select pods whose status.reason, or container waiting or termination reason, is one of these, such as OOMKilled.
    #[schemars(length(max = 64), inner(length(max = 1024)))]
    pub reasons: Vec<String>,
    /// Select pods with a container that has terminated with one of these exit codes.
    #[schemars(length(max = 256), inner(range(min = -2_147_483_648, max = 2_147_483_647)))]
    pub exit_codes: Vec<i32>,
    /// Check init containers too, for `reasons` and `exitCodes`. Default: false.
    pub including_init_containers: bool,
}
