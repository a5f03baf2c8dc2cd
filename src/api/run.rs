//! A run: one pass of a policy.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Policy, field_rule, is_default, rule};

/// One pass of a policy.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule(
        "[has(self.policyRef), has(self.policy), has(self.query)].exists_one(set, set)",
        "set exactly one of policyRef and policy, or else a query",
    ),
    field_rule(
        "query",
        "has(self.query) == has(oldSelf.query) && (!has(self.query) || self.query == oldSelf.query)",
        "is immutable",
    ),
    field_rule(
        "policyRef",
        "has(self.policyRef) == has(oldSelf.policyRef) && (!has(self.policyRef) || self.policyRef == oldSelf.policyRef)",
        "is immutable",
    ),
    field_rule(
        "policy",
        "has(self.policy) == has(oldSelf.policy) && (!has(self.policy) || self.policy == oldSelf.policy)",
        "is immutable",
    ),
    field_rule("dryRun", "self.dryRun == oldSelf.dryRun", "is immutable"),
]))]
pub struct RunSpec {
    /// The policy to run: a DeschedulingPolicy in the run's namespace or, for a ClusterDeschedulingRun, a
    /// ClusterDeschedulingPolicy. Its `mode`, `suspend` and `windows` apply to the run. Immutable.
    pub policy_ref: Option<PolicyRef>,
    /// An inline policy, instead of `policyRef`. It has no triggers or windows. Immutable.
    pub policy: Option<Policy>,
    /// A question for the operator, instead of a policy. The run evicts nothing, and gets `status.answer`. With it, `reseat
    /// explain pod` and `reseat history` need only a tenant's rights. Immutable.
    pub query: Option<Query>,
    /// If true, the run only plans, and evicts nothing. Immutable.
    #[schemars(extend("default" = false))]
    pub dry_run: bool,
    /// Set this to `status.planId` to approve exactly the listed pods. Each pod is checked again before its eviction,
    /// and no other pod is evicted.
    #[schemars(length(max = 64))]
    pub approved_plan: Option<String>,
    /// Evict nothing after this time, so that a cluster rebuilt from Git does not replay an old run.
    pub not_after: Option<Time>,
    /// Set this to true to stop evicting. Moves that are in progress are still recorded.
    pub cancel: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PolicyRef {
    /// The policy's name.
    #[schemars(length(max = 253), regex(pattern = "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
}

/// Each name is of the run's namespace or, in a ClusterDeschedulingRun, namespace/name.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule("has(self.explainPod) != has(self.movesOf)", "set exactly one of explainPod and movesOf"),
]))]
pub struct Query {
    /// The name of a pod: which policies cover it, and what they would do with it.
    #[schemars(length(min = 1, max = 317))]
    pub explain_pod: Option<String>,
    /// The name of a pod or a workload: its last 100 moves, in the last 20 ClusterDeschedulingRuns that moved it.
    #[schemars(length(min = 1, max = 317))]
    pub moves_of: Option<String>,
}
