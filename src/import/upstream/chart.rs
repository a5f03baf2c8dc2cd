//! The values of upstream's Helm chart: the policy that they inherit, and how the chart launches it.

use serde_json::{Value, json};

use super::{
    Version,
    launch::{Launch, Workload},
    locate::FoundPolicy,
    plugins::Plugin,
    unknown_value,
};
use crate::import::{
    fault::{Cause, Rejection, Warning},
    hint::{self, Hint},
    yaml::{Content, Node},
};

const POLICY: &str = "deschedulerPolicy";
const VERSION: &str = "deschedulerPolicyAPIVersion";
/// The values that decide what is evicted, and when.
const READ: [&str; 10] = [
    POLICY,
    VERSION,
    "kind",
    "schedule",
    "suspend",
    "timeZone",
    "deschedulingInterval",
    "cmdOptions",
    "enabled",
    "replicas",
];

/// Charts changed their default policy's format at 0.30.
#[derive(Clone, Copy, PartialEq)]
pub enum ChartVersion {
    Unknown,
    WithStrategies,
    WithProfiles,
}

impl ChartVersion {
    /// A range such as `>=0.29.0` is unknown; `0.29.x` and `~0.29.1` are not.
    pub fn of(version: Option<&Node>) -> Self {
        let minor = version.and_then(Node::text).and_then(|text| {
            text.trim_start_matches(['v', '~', '^', '='])
                .strip_prefix("0.")?
                .split('.')
                .next()?
                .parse::<u32>()
                .ok()
        });
        minor.map_or(Self::Unknown, |minor| {
            if minor < 30 {
                Self::WithStrategies
            } else {
                Self::WithProfiles
            }
        })
    }
}

pub fn holds_policy(node: &Node) -> bool {
    node.entry(POLICY).is_some_and(|policy| policy.text().is_none())
}

pub fn looks_like_values(node: &Node) -> bool {
    let own_keys = [POLICY, VERSION, "deschedulingInterval", "cmdOptions"];
    node.is_kind("CronJob")
        || node.is_kind("Deployment")
        || node.text_at("schedule").is_some()
        || node
            .text_at("image.repository")
            .is_some_and(|image| image.ends_with("/descheduler"))
        || node
            .entries()
            .iter()
            .any(|(key, _)| hint::nearest(key, own_keys).is_some())
}

pub fn read(values: &Node, chart: ChartVersion) -> Result<FoundPolicy, Rejection> {
    let mut warnings = Vec::from_iter(other_values(values)?);
    let written = values
        .at(POLICY)
        .cloned()
        .unwrap_or_else(|| Node::new(&values.location, Content::Map(Vec::new())));
    if !matches!(written.content, Content::Map(_)) {
        return Err(written.refuse(Cause::Invalid(format!("must be a map, not {}", written.describe()))));
    }
    // The chart prints the values after its own apiVersion line, so one among them wins.
    let version = match (written.at("apiVersion").or(values.at(VERSION)), chart) {
        (Some(named), _) => Version::parse(named)?,
        (None, ChartVersion::WithStrategies) => Version::V1alpha1,
        (None, ChartVersion::WithProfiles) => Version::V1alpha2,
        (None, ChartVersion::Unknown) => Version::by_keys(&written),
    };
    let written = written.filtered(|key| !key.eq_ignore_ascii_case("apiVersion") && !key.eq_ignore_ascii_case("kind"));
    let inherited = match (version, chart) {
        (Version::V1alpha1, ChartVersion::Unknown | ChartVersion::WithStrategies) => default_strategies(),
        (Version::V1alpha2, ChartVersion::Unknown | ChartVersion::WithProfiles) => default_profile(),
        _ => json!({}),
    };
    let inherited = Node::from_json(&written.location, &inherited);
    warnings.extend(inheritance(&written, &inherited));
    let launch = launch(values, &mut warnings)?;
    Ok(FoundPolicy {
        policy: written.over(&inherited),
        version,
        version_key: VERSION,
        launch,
        warnings,
    })
}

fn inheritance(written: &Node, inherited: &Node) -> Option<Warning> {
    if inherited.at("profiles").is_some() && written.entry("profiles").is_none() {
        return Some(
            written
                .location
                .warn("no profiles are set, so the chart's default profile is imported"),
        );
    }
    let unmentioned = |name: &&str| {
        written
            .at("strategies")
            .is_none_or(|strategies| strategies.entry(name).is_none())
    };
    let names: Vec<&str> = inherited
        .at("strategies")?
        .entries()
        .iter()
        .map(|(name, _)| name.as_str())
        .filter(unmentioned)
        .collect();
    let message = format!(
        "charts up to 0.29 also enable {}, so these are imported too",
        names.join(", ")
    );
    (!names.is_empty()).then(|| written.location.warn(message))
}

/// Charts take any key, so only those are refused that look like a typo of one that matters.
fn other_values(values: &Node) -> Result<Option<Warning>, Rejection> {
    let is_read = |key: &str| READ.iter().any(|read| read.eq_ignore_ascii_case(key));
    let others: Vec<&(String, Node)> = values
        .entries()
        .iter()
        .filter(|(key, value)| !is_read(key) && !value.is_null())
        .collect();
    let slip = |key: &str| {
        let belongs = |key: &str, location: &str| Hint::Elsewhere {
            key: key.to_owned(),
            locations: vec![format!("under {location}")],
        };
        let lower = key.to_ascii_lowercase();
        let of_policy = [
            "profiles",
            "strategies",
            "maxnoofpods",
            "evict",
            "ignorepvc",
            "metricsproviders",
            "graceperiod",
        ];
        match hint::nearest(key, READ) {
            // The chart has a value of this name too.
            Some("schedule") if lower == "scheduler" => None,
            Some(meant) => Some(Hint::Spelling(meant.to_owned())),
            None if lower.starts_with("deschedulerpolic") || lower == "policy" => Some(Hint::Spelling(POLICY.into())),
            None if lower == "dryrun" || lower == "dry-run" => Some(belongs("dry-run", "cmdOptions")),
            None => of_policy
                .iter()
                .any(|start| lower.starts_with(start))
                .then(|| belongs(key, POLICY)),
        }
    };
    let faults = others
        .iter()
        .filter_map(|(key, value)| Some(value.location.fault(Cause::UnknownKey(slip(key)?))));
    Rejection::unless_empty(faults.collect())?;
    let names: Vec<&str> = others.iter().map(|(key, _)| key.as_str()).take(40).collect();
    let message = format!(
        "left out, since they set up upstream's own pod and not its policy: {}",
        names.join(", ")
    );
    Ok((!names.is_empty()).then(|| values.location.warn(message)))
}

fn launch(values: &Node, warnings: &mut Vec<Warning>) -> Result<Launch, Rejection> {
    let or_default = |key: &str, default: &str| {
        values
            .at(key)
            .cloned()
            .unwrap_or_else(|| Node::of_text(&values.location, default))
    };
    let mut workload = Workload::default();
    let unused: &[&str] = if values.is_kind("Deployment") {
        workload
            .flags
            .push(("descheduling-interval".into(), or_default("deschedulingInterval", "5m")));
        workload.replicas = values.at("replicas").cloned();
        &["schedule", "timeZone", "suspend"]
    } else if let Some(kind) = values.at("kind").filter(|_| !values.is_kind("CronJob")) {
        return Err(unknown_value(
            &kind.location,
            &kind.scalar().unwrap_or_default(),
            &["CronJob", "Deployment"],
        ));
    } else {
        workload.schedule = Some(or_default("schedule", "*/2 * * * *"));
        (workload.time_zone, workload.suspend) = (values.at("timeZone").cloned(), values.at("suspend").cloned());
        &["deschedulingInterval"]
    };
    let unused = unused.iter().filter_map(|key| values.at(key));
    warnings.extend(unused.map(|value| {
        value
            .location
            .warn("left out: the chart does not use it with this kind")
    }));
    if let Some(options) = values.at("cmdOptions") {
        if !matches!(options.content, Content::Map(_)) {
            return Err(options.refuse(Cause::Invalid(format!("must be a map, not {}", options.describe()))));
        }
        workload.flags.extend_from_slice(options.entries());
    }
    workload.enabled = values.at("enabled").cloned();
    workload.launch(warnings)
}

/// The plugins that every chart enables, with their arguments.
fn default_plugins() -> [(Plugin, Value); 7] {
    let percent = |value: u32| json!({"cpu": value, "memory": value, "pods": value});
    [
        (
            Plugin::RemovePodsHavingTooManyRestarts,
            json!({"podRestartThreshold": 100, "includingInitContainers": true}),
        ),
        (Plugin::RemovePodsViolatingNodeTaints, json!({})),
        (
            Plugin::RemovePodsViolatingNodeAffinity,
            json!({"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]}),
        ),
        (Plugin::RemovePodsViolatingInterPodAntiAffinity, json!({})),
        (Plugin::RemoveDuplicates, json!({})),
        (Plugin::RemovePodsViolatingTopologySpreadConstraint, json!({})),
        (
            Plugin::LowNodeUtilization,
            json!({"thresholds": percent(20), "targetThresholds": percent(50)}),
        ),
    ]
}

fn default_profile() -> Value {
    let evictor = json!({"name": "DefaultEvictor", "args": {"evictLocalStoragePods": true, "ignorePvcPods": true}});
    let plugins = default_plugins();
    let configs = plugins
        .iter()
        .map(|(plugin, args)| json!({"name": plugin.name(), "args": args}));
    let enabled = |point: &str| {
        let names = plugins
            .iter()
            .filter(|(plugin, _)| plugin.point() == point)
            .map(|(plugin, _)| plugin.name());
        json!({"enabled": names.collect::<Vec<_>>()})
    };
    json!({"profiles": [{
        "name": "default",
        "pluginConfig": configs.chain([evictor]).collect::<Vec<_>>(),
        "plugins": {"deschedule": enabled("deschedule"), "balance": enabled("balance")},
    }]})
}

fn default_strategies() -> Value {
    let strategies = default_plugins().into_iter().map(|(plugin, args)| {
        let params = match super::v1alpha1::group_of(plugin) {
            Some(group) => json!({group: args}),
            None => args,
        };
        (plugin.name(), json!({"enabled": true, "params": params}))
    });
    json!({"strategies": strategies.collect::<Value>()})
}
