//! A policy: what to evict, within which limits, and when.

use std::borrow::Cow;

use chrono::TimeDelta;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::{
    GoDuration, InterceptEvictions, NodeCost, NodeType, PriceSource, PricesFrom, Protect, Scope, Strategy,
    StrategyEntry, field_rule, is_default, rule,
};

const DEFAULT_READY_TIMEOUT: TimeDelta = TimeDelta::minutes(5);

/// What to evict, within which limits, and when.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicySpec {
    /// If true, no run starts, and a run that is under way stops evicting.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("default" = false))]
    pub suspend: bool,
    /// What starts a run. Without triggers, the policy runs only when you create a run for it. With any trigger, it
    /// also runs again at the last run's `retryAfter`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub triggers: Triggers,
    /// Pods are evicted only inside one of these windows. Without windows, pods may be evicted at any time.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 16))]
    pub windows: Vec<Window>,
    /// The IANA time zone of `triggers.schedule` and `windows`, such as Europe/Berlin. Default: UTC.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 64))]
    pub time_zone: Option<String>,
    /// How many of the finished runs that this policy started are kept. The limit applies separately to runs that moved
    /// pods, runs that failed, and the rest. Default: 10 of each, but up to 100 that moved pods in the last 7 days.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(max = 1000))]
    pub history_limit: Option<u32>,
    #[serde(flatten)]
    pub policy: Policy,
}

/// What to evict and within which limits: a policy's spec without its triggers and windows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    /// Enforce evicts. DryRun only plans. With Approve, each run publishes its plan and waits for `spec.approvedPlan`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("default" = "Enforce"))]
    pub mode: Mode,
    /// Which pods may be evicted. Pods outside the scope still count toward node utilisation, affinity and topology
    /// spread.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope: Scope,
    /// Which pods are never evicted, even if a strategy selects them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub protect: Protect,
    /// How many pods are evicted, and how fast.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: Limits,
    /// How a pod is moved: whether its replacement starts first, and how the replacement's node is checked or chosen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub placement: Placement,
    /// Findings to put in each run's status. PendingPods: why pods cannot be scheduled. The cluster kinds also take
    /// ScaleDownBlockers: what keeps an autoscaler from removing idle nodes; and Overcommit: nodes whose limits or
    /// usage are far from their requests or capacity.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 3))]
    pub reports: Vec<Report>,
    /// What nodes cost, for consolidate. The first entry that matches a node counts. Without a match, the cost is
    /// estimated from the node's size. Cluster kinds only.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1024))]
    pub node_costs: Vec<NodeCost>,
    /// The currency of the prices, such as EUR. It labels the amounts, and converts nothing. Default: none with `nodeCosts` or
    /// OpenCost's prices, and otherwise USD. Cluster kinds only.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(regex(pattern = "^[A-Z]{3}$"))]
    pub currency: Option<String>,
    /// A Prometheus that has the prices of the nodes that match no entry of `nodeCosts`. Cluster kinds only.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prices_from: Option<PricesFrom>,
    /// What `consolidate.replace` may launch, at most 1,024 types. `nodeCosts` prices them, by their labels. Unset: the
    /// types of the cluster's nodes, and those that Karpenter publishes if `pricesFrom` names it. Cluster kinds only.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1024))]
    pub node_types: Vec<NodeType>,
    /// The strategies that select pods for eviction, applied in this order. Each entry has exactly one strategy.
    /// They may be left out if there are `reports`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub strategies: Vec<StrategyEntry>,
}

impl Policy {
    pub fn has_only_reports(&self) -> bool {
        self.strategies.is_empty() && !self.reports.is_empty()
    }

    /// Whether some strategy entry may start a replacement first.
    pub fn uses_surge(&self) -> bool {
        self.placements()
            .any(|placement| placement.surge.unwrap_or_default() != Surge::Never)
    }

    pub fn uses_nomination(&self) -> bool {
        self.placements()
            .any(|placement| placement.steering == Some(Steering::Nominate))
    }

    pub fn uses_steering_taint(&self) -> bool {
        self.interception().is_none()
            && (self.placements()).any(|placement| placement.steering == Some(Steering::Taint))
    }

    /// Whether some strategy entry taints the nodes that it has emptied.
    pub fn uses_keep_empty_taint(&self) -> bool {
        let mut periods = (self.strategies.iter()).filter_map(|entry| entry.strategy.keeps_nodes_empty_for());
        periods.any(|period| !period.is_zero())
    }

    pub fn empties_nodes(&self) -> bool {
        self.strategies.iter().any(|entry| entry.strategy.empties_nodes())
    }

    /// Estimates from a node's size are in dollars, and so are Karpenter's prices.
    pub fn currency(&self) -> Option<&str> {
        let is_opencost = (self.prices_from.as_ref()).is_some_and(|from| from.source == PriceSource::OpenCost);
        (self.currency.as_deref()).or((self.node_costs.is_empty() && !is_opencost).then_some("USD"))
    }

    pub fn launches_nodes(&self) -> bool {
        self.strategies.iter().any(|entry| entry.strategy.replace().is_some())
    }

    /// Its entry of `interceptEvictions`, which can only be the one entry that it has.
    pub fn interception(&self) -> Option<(&StrategyEntry, &InterceptEvictions)> {
        let entry = self.strategies.first()?;
        match &entry.strategy {
            Strategy::InterceptEvictions(arguments) => Some((entry, arguments)),
            _ => None,
        }
    }

    /// The entry's settings, with the policy's where it has none.
    pub fn placement_of(&self, entry: &StrategyEntry) -> Placement {
        let mut placement = entry.placement.over(&self.placement);
        if matches!(entry.strategy, Strategy::InterceptEvictions(_)) {
            placement.surge.get_or_insert(Surge::Always);
        }
        placement
    }

    fn placements(&self) -> impl Iterator<Item = Placement> {
        self.strategies.iter().map(|entry| self.placement_of(entry))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum Mode {
    #[default]
    Enforce,
    DryRun,
    Approve,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum Report {
    PendingPods,
    ScaleDownBlockers,
    Overcommit,
}

/// What starts a run.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule("!has(self.schedule) || !has(self.interval)", "set schedule or interval, not both"),
    field_rule("interval", "!has(self.interval) || duration(self.interval) >= duration('1m')", "must be at least 1m"),
]))]
pub struct Triggers {
    /// A five-field cron line, such as "*/10 * * * *", read in `timeZone`.
    #[schemars(length(min = 1, max = 128))]
    pub schedule: Option<String>,
    /// The time from one run's start to the next, at least 1m.
    pub interval: Option<GoDuration>,
    /// Also start a run shortly after a node joins, turns Ready, or changes its labels or taints, and at once if it gets
    /// a taint that `includedTaints` lists, or a deadline. Default: false.
    pub node_changes: bool,
    /// Also start a run shortly after a pod in scope has been unschedulable for the minPendingAge of a makeRoom entry,
    /// and every 15 minutes while it stays so. Default: false.
    pub pending_pods: bool,
}

impl Triggers {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// A recurring period in which pods may be evicted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    field_rule("duration", "duration(self.duration) > duration('0s')", "must be longer than 0s"),
]))]
pub struct Window {
    /// When the window opens: a five-field cron line, read in `timeZone`.
    #[schemars(length(min = 1, max = 128))]
    pub schedule: String,
    /// How long it stays open.
    pub duration: GoDuration,
}

/// How many pods are evicted, and how fast.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    field_rule("readyTimeout", "!has(self.readyTimeout) || duration(self.readyTimeout) > duration('0s')", "must be longer than 0s"),
    field_rule("runTimeout", "!has(self.runTimeout) || duration(self.runTimeout) > duration('0s')", "must be longer than 0s"),
]))]
pub struct Limits {
    /// The most evictions in one run. No run makes more than 1,000, which is also the default.
    #[schemars(range(max = 1_000_000))]
    pub total: Option<u32>,
    /// The most evictions from one node in one run. Unset: no limit.
    #[schemars(range(max = 1_000_000))]
    pub per_node: Option<u32>,
    /// The most evictions from one namespace in one run. Unset: no limit.
    #[schemars(range(max = 1_000_000))]
    pub per_namespace: Option<u32>,
    /// The most evictions in a period, such as 20 per hour, across all runs of this policy. Unset: no limit.
    pub rate: Option<Rate>,
    /// How many of a workload's pods may be down at once: a number, or a percentage such as "10%", rounded down but to
    /// at least 1. Pods that are already down count toward the limit, but it never prevents their own eviction.
    /// A surge takes no pod down, so this does not apply to it. Default: 1.
    pub unavailable_per_workload: Option<CountOrPercent>,
    /// How long a workload is left alone after a run of any policy has moved one of its pods. It does not apply within
    /// that run, or to the clean-up strategies: podLifeTime, removePodsHavingTooManyRestarts and removeFailedPods.
    /// Default: 10m.
    pub workload_cooldown: Option<GoDuration>,
    /// The most moves that one run has in progress at once. A move lasts until the pod is evicted and its
    /// replacement is stable. Default: 10, and no limit for pods that go anyway: those of intercepted evictions, and
    /// those on a node that is about to end.
    #[schemars(range(min = 1, max = 1000))]
    pub in_flight: Option<u32>,
    /// How long a replacement has to turn Ready, counted from when the evicted pod is gone, or from the start of a
    /// surge. One that is Ready by then is still watched for `stableFor`. A workload is skipped if its minReadySeconds
    /// is longer than this timeout, than `stableFor` and than 5m. Default: 5m.
    pub ready_timeout: Option<GoDuration>,
    /// How long a replacement must stay Ready, with no restart, before its move has worked. Only then does a surge
    /// evict the old pod, or the workload lose its next one. If the workload's minReadySeconds is longer, that counts
    /// instead. 0s: do not wait. Default: 15s.
    pub stable_for: Option<GoDuration>,
    /// How long a run may go on evicting. Default: 1h.
    pub run_timeout: Option<GoDuration>,
    /// How long an evicted pod gets to stop. Unset: the pod's own terminationGracePeriodSeconds.
    #[schemars(range(max = 1_000_000))]
    pub grace_period_seconds: Option<u32>,
}

impl Limits {
    pub fn unavailable_per_workload(&self) -> CountOrPercent {
        self.unavailable_per_workload.unwrap_or(CountOrPercent::Count(1))
    }

    pub fn workload_cooldown(&self) -> TimeDelta {
        self.workload_cooldown.map_or(TimeDelta::minutes(10), GoDuration::get)
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.unwrap_or(10) as usize
    }

    pub fn ready_timeout(&self) -> TimeDelta {
        self.ready_timeout.map_or(DEFAULT_READY_TIMEOUT, GoDuration::get)
    }

    pub fn stable_for(&self) -> TimeDelta {
        self.stable_for.map_or(TimeDelta::seconds(15), GoDuration::get)
    }

    /// How long a run waits for what a workload's own settings delay: its minReadySeconds, or a pod that is stopping.
    /// A short `readyTimeout` is meant to find failures sooner, so it does not shorten this.
    pub fn longest_wait(&self) -> TimeDelta {
        (self.ready_timeout().max(self.stable_for())).max(DEFAULT_READY_TIMEOUT)
    }

    pub fn run_timeout(&self) -> TimeDelta {
        self.run_timeout.map_or(TimeDelta::hours(1), GoDuration::get)
    }
}

/// A number of evictions in a sliding period.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    field_rule("per", "duration(self.per) > duration('0s')", "must be longer than 0s"),
]))]
pub struct Rate {
    /// The most evictions in the period.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub evictions: u32,
    /// The length of the period, such as 1h.
    pub per: GoDuration,
}

/// A number of pods, either absolute or as a percentage of a workload's replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "NumberOrText", into = "NumberOrText")]
pub enum CountOrPercent {
    Count(u32),
    Percent(u32),
}

impl CountOrPercent {
    /// The number of pods in a workload of `replicas`. Never zero, or a small workload could not be moved at all.
    pub fn of(self, replicas: usize) -> usize {
        match self {
            Self::Count(count) => count as usize,
            Self::Percent(percent) => replicas.saturating_mul(percent as usize) / 100,
        }
        .max(1)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum NumberOrText {
    Number(u32),
    Text(String),
}

impl TryFrom<NumberOrText> for CountOrPercent {
    type Error = String;

    fn try_from(written: NumberOrText) -> Result<Self, String> {
        match written {
            NumberOrText::Number(count) => Ok(Self::Count(count)),
            NumberOrText::Text(text) => text
                .strip_suffix('%')
                .and_then(|digits| digits.parse().ok())
                .map(Self::Percent)
                .ok_or_else(|| format!("{text:?} is neither a number nor a percentage")),
        }
    }
}

impl From<CountOrPercent> for NumberOrText {
    fn from(value: CountOrPercent) -> Self {
        match value {
            CountOrPercent::Count(count) => Self::Number(count),
            CountOrPercent::Percent(percent) => Self::Text(format!("{percent}%")),
        }
    }
}

impl JsonSchema for CountOrPercent {
    fn schema_name() -> Cow<'static, str> {
        "CountOrPercent".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        // The bounds apply to a number and the pattern to a string. A CEL rule would need `type`, which `validate`
        // lacks.
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "minimum": 1,
            "maximum": 1_000_000,
            "pattern": "^(100|[1-9][0-9]?)%$",
        })
    }
}

/// How a pod is moved: whether its replacement starts first, and how the replacement's node is checked or chosen.
// No schema defaults, for the same reason as in `Protect`.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Placement {
    /// Predict (default): a pod is evicted only if every node that the scheduler is predicted to choose would reduce
    /// the violation. Fit: it is enough that some other node passes the scheduler's filters and would reduce it. None:
    /// a pod that violates a taint or an affinity rule is evicted even if no node has room, which suits a cluster with
    /// a node autoscaler; a strategy that balances still needs a better node, such as an under-used one, but ignores the
    /// scheduler's filters.
    pub check: Option<Check>,
    /// The schedulers that work as kube-scheduler does, and how each scores resources. Built in: default-scheduler
    /// (LeastAllocated) and gke.io/optimize-utilization-scheduler (MostAllocated). No move of any other scheduler's pod
    /// is predicted or nominated. With `steering: Nominate`, list only those that read status.nominatedNodeName.
    #[schemars(length(max = 16))]
    pub schedulers: Option<Vec<SchedulerProfile>>,
    /// None (default): the scheduler chooses the replacement's node. Nominate: reseat chooses the best node that reduces
    /// the violation, and the scheduler tries that node first; this needs the operator's optional webhook. The cluster
    /// kinds also take Taint: the nodes that a run moves pods off get a PreferNoSchedule taint until those moves are
    /// made; this needs the optional permission to patch nodes.
    pub steering: Option<Steering>,
    /// Whether the pod of a Deployment or an Argo Rollout is evicted only after its replacement is stable. Never (the
    /// default, except for interceptEvictions): the pod is evicted first. WhenNeeded: the replacement starts first if a budget or a limit forbids evicting first, if that
    /// would take a workload's last Ready pod, or if it would not help. Always: it starts first wherever that is possible. This needs the optional permission to patch pods.
    pub surge: Option<Surge>,
}

impl Placement {
    /// These settings, with each unset one taken from `base`.
    pub fn over(&self, base: &Self) -> Self {
        Self {
            check: self.check.or(base.check),
            schedulers: self.schedulers.clone().or_else(|| base.schedulers.clone()),
            steering: self.steering.or(base.steering),
            surge: self.surge.or(base.surge),
        }
    }

    /// How the scheduler of this name scores, if that is known.
    pub fn scoring_of(&self, scheduler: &str) -> Option<Scoring> {
        let listed = self
            .schedulers
            .iter()
            .flatten()
            .find(|profile| profile.name == scheduler);
        listed.map(|profile| profile.scoring).or(match scheduler {
            "default-scheduler" => Some(Scoring::LeastAllocated),
            "gke.io/optimize-utilization-scheduler" => Some(Scoring::MostAllocated),
            _ => None,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Check {
    #[default]
    Predict,
    Fit,
    None,
}

/// How one scheduler scores nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SchedulerProfile {
    /// The scheduler's name, as in a pod's spec.schedulerName.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// LeastAllocated favours empty nodes; MostAllocated favours full ones.
    pub scoring: Scoring,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Scoring {
    #[default]
    LeastAllocated,
    MostAllocated,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Steering {
    #[default]
    None,
    Taint,
    Nominate,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Surge {
    #[default]
    Never,
    WhenNeeded,
    Always,
}

/// How much a policy depends on figures of real usage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum UsageNeed {
    None,
    /// It keeps pods off hot nodes wherever there are figures.
    Optional,
    /// It balances on them.
    Required,
}

impl Policy {
    pub fn usage_need(&self) -> UsageNeed {
        let needs = self.strategies.iter().map(|entry| match &entry.strategy {
            strategy if strategy.usage_source().is_some() => UsageNeed::Required,
            super::Strategy::InterceptEvictions(_) => UsageNeed::None,
            strategy if strategy.peak_queries() != [None; 2] || strategy.replace().is_some() => UsageNeed::Optional,
            super::Strategy::Consolidate(_) if self.prices_from.is_some() => UsageNeed::Optional,
            _ if entry.protect.hot_nodes.or(self.protect.hot_nodes) == Some(false) => UsageNeed::None,
            _ => UsageNeed::Optional,
        });
        needs.max().unwrap_or(UsageNeed::None)
    }
}
