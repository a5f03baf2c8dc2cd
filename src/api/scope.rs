//! Which pods a policy may evict.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{field_rule, is_default, rule};

/// Which pods may be evicted. Pods outside the scope still count toward node utilisation, affinity and topology spread.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Scope {
    /// Only pods on these nodes are evicted, and only these nodes count when a strategy compares nodes. The scheduler
    /// may still put a replacement on any node.
    pub node_selector: LabelSelector,
    /// Only pods with these labels are evicted.
    pub pod_selector: LabelSelector,
    /// Only pods in namespaces with these labels are evicted. Cluster kinds only.
    pub namespace_selector: LabelSelector,
    /// Namespaces to evict in, or to leave alone, by name. An entry of `exclude` may end in *, as in openshift-*.
    /// Cluster kinds only.
    pub namespaces: NameFilter,
}

/// Names to include, or names to exclude.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "!has(self.include) || !has(self.exclude) || size(self.include) == 0 || size(self.exclude) == 0",
    "set include or exclude, not both",
)]))]
pub struct NameFilter {
    /// Only these names. Empty: all names.
    #[schemars(length(max = 1024), inner(length(min = 1, max = 253)))]
    pub include: Vec<String>,
    /// All names except these.
    #[schemars(length(max = 1024), inner(length(min = 1, max = 253)))]
    pub exclude: Vec<String>,
}

impl NameFilter {
    pub fn admits(&self, name: &str) -> bool {
        let excludes = |entry: &String| {
            entry
                .strip_suffix('*')
                .map_or(entry == name, |prefix| name.starts_with(prefix))
        };
        (self.include.is_empty() || self.include.iter().any(|included| included == name))
            && !self.exclude.iter().any(excludes)
    }
}

/// A label selector. All its requirements must be met; an empty one matches everything.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must have exactly these values.
    #[schemars(extend("maxProperties" = 64))]
    pub match_labels: BTreeMap<String, String>,
    /// Requirements on single labels.
    #[schemars(length(max = 64))]
    pub match_expressions: Vec<LabelRequirement>,
}

/// A requirement on one label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [field_rule(
    "values",
    "(self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)",
    "In and NotIn need values; Exists and DoesNotExist take none",
)]))]
pub struct LabelRequirement {
    /// The label's key.
    #[schemars(length(min = 1, max = 317))]
    pub key: String,
    /// How the label is compared with `values`.
    pub operator: LabelOperator,
    /// The values for In and NotIn.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1024), inner(length(max = 63)))]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LabelOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}
