//! The kinds that limit what may be disrupted or created, in their JSON form: Jobs, ResourceQuotas and NodePools.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{Metadata, Wire, impl_wire, is_unset, or_default, wire};
use crate::cluster::{
    self, Kind, Object, Operator, Requirement, Resources, Sym,
    job::{FailureRule, OnEviction},
    node_pool::NodeBudget,
};

const DEFAULT_BACKOFF_LIMIT: u32 = 6;

wire! {
    pub struct Job {
        metadata: Metadata,
        spec: JobSpec,
        status: JobStatus,
    }

    struct JobSpec {
        backoff_limit: Option<u32>,
        backoff_limit_per_index: Option<u32>,
        pod_failure_policy: Option<FailurePolicy>,
        pod_replacement_policy: Sym,
    }

    struct FailurePolicy {
        rules: Vec<PolicyRule>,
    }

    struct PolicyRule {
        action: Sym,
        on_exit_codes: Option<ExitCodes>,
        on_pod_conditions: Vec<Condition>,
    }

    struct ExitCodes {
        operator: Operator,
        values: Vec<i32>,
    }

    struct Condition {
        #[serde(rename = "type")]
        kind: Sym,
        status: Option<Sym>,
    }

    struct JobStatus {
        failed: u32,
        uncounted_terminated_pods: UncountedPods,
        conditions: Vec<Condition>,
    }

    struct UncountedPods {
        failed: Vec<Box<str>>,
    }

    pub struct Quota {
        metadata: Metadata,
        spec: QuotaSpec,
        status: QuotaStatus,
    }

    struct QuotaSpec {
        hard: Resources,
        scopes: Vec<Sym>,
        scope_selector: ScopeSelector,
    }

    struct ScopeSelector {
        match_expressions: Vec<ScopeRequirement>,
    }

    struct ScopeRequirement {
        scope_name: Sym,
        operator: Operator,
        values: Vec<Sym>,
    }

    struct QuotaStatus {
        used: Resources,
    }

    pub struct NodePool {
        metadata: Metadata,
        spec: NodePoolSpec,
        status: NodePoolStatus,
    }

    struct NodePoolSpec {
        disruption: Disruption,
        replicas: Option<i64>,
        limits: Resources,
        template: NodeTemplate,
    }

    struct NodeTemplate {
        spec: NodeTemplateSpec,
    }

    struct NodeTemplateSpec {
        requirements: Vec<PoolRequirement>,
    }

    struct PoolRequirement {
        key: Sym,
        operator: Sym,
        values: Vec<Sym>,
        min_values: u32,
    }

    struct NodePoolStatus {
        resources: Resources,
    }

    struct Disruption {
        consolidate_after: Sym,
        consolidation_policy: Sym,
        budgets: Vec<Budget>,
    }

    struct Budget {
        nodes: Option<IntOrString>,
        reasons: Vec<Sym>,
        schedule: Option<String>,
        duration: String,
    }
}

impl Condition {
    fn is_true(&self, kinds: &[&str]) -> bool {
        kinds.contains(&self.kind.as_str()) && self.status.as_ref().is_none_or(|status| status == "True")
    }
}

impl PoolRequirement {
    /// Karpenter has the operators Gte and Lte besides those of Kubernetes.
    fn into_model(self) -> Requirement {
        let shifted = |by: i64| {
            let numbers = self.values.iter().filter_map(|value| value.parse::<i64>().ok());
            Vec::from_iter(numbers.map(|number| number.saturating_add(by).to_string().as_str().into()))
        };
        let (operator, values) = match self.operator.as_str() {
            "Gte" => (Operator::Gt, shifted(-1)),
            "Lte" => (Operator::Lt, shifted(1)),
            other => (other.parse().unwrap_or_default(), self.values),
        };
        let key = self.key;
        Requirement { key, operator, values }
    }
}

impl PolicyRule {
    fn into_model(self) -> FailureRule {
        FailureRule {
            action: match self.action.as_str() {
                "Ignore" => OnEviction::Ignore,
                "Count" => OnEviction::Count,
                _ => OnEviction::Fail,
            },
            matches_disruption: (self.on_pod_conditions.iter()).any(|own| own.is_true(&["DisruptionTarget"])),
            exit_codes: (self.on_exit_codes).map(|codes| (codes.values, codes.operator == Operator::In)),
        }
    }
}

impl_wire!(Job, |this| {
    let (spec, status) = (this.spec, this.status);
    let is_ending = |own: &Condition| own.is_true(&["Complete", "Failed", "FailureTarget", "SuccessCriteriaMet"]);
    let default_limit = spec.backoff_limit_per_index.map_or(DEFAULT_BACKOFF_LIMIT, |_| u32::MAX);
    let counts_pods_when_ended = spec.pod_failure_policy.is_some() || spec.pod_replacement_policy == "Failed";
    let rules = spec.pod_failure_policy.into_iter().flat_map(|policy| policy.rules);
    let job = cluster::Job {
        uid: Sym::from(&*this.metadata.uid),
        backoff_limit: spec.backoff_limit.unwrap_or(default_limit),
        backoff_limit_per_index: spec.backoff_limit_per_index,
        failed: (status.failed).saturating_add(status.uncounted_terminated_pods.failed.len() as u32),
        on_eviction: OnEviction::under(rules.map(PolicyRule::into_model)),
        counts_pods_when_ended,
        has_ended: this.metadata.deletion_timestamp.is_some() || status.conditions.iter().any(is_ending),
    };
    Object::Job(this.metadata.namespace_or_default(), this.metadata.interned_name(), job)
});

impl_wire!(Quota, |this| {
    let listed = this.spec.scopes.into_iter().map(|scope_name| ScopeRequirement {
        scope_name,
        operator: Operator::Exists,
        values: Vec::new(),
    });
    let scopes = listed
        .chain(this.spec.scope_selector.match_expressions)
        .map(|scope| Requirement {
            key: scope.scope_name,
            operator: scope.operator,
            values: scope.values,
        });
    let quota = cluster::Quota {
        name: this.metadata.interned_name(),
        hard: this.spec.hard,
        used: this.status.used,
        scopes: scopes.collect(),
    };
    Object::Quota(this.metadata.namespace_or_default(), quota)
});

impl_wire!(NodePool, |this| {
    let disruption = this.spec.disruption;
    let budgets = disruption.budgets.into_iter().map(|budget| NodeBudget {
        nodes: match budget.nodes {
            Some(IntOrString::String(text)) => text,
            Some(IntOrString::Int(number)) => number.to_string(),
            None => "10%".to_owned(),
        },
        reasons: budget.reasons,
        schedule: budget.schedule,
        duration: budget.duration,
    });
    let requirements = this.spec.template.spec.requirements;
    let flexible = requirements.iter().filter(|own| own.min_values > 1);
    let pool = cluster::NodePool {
        flexible_keys: flexible.map(|own| own.key.clone()).collect(),
        requirements: requirements.into_iter().map(PoolRequirement::into_model).collect(),
        limits: this.spec.limits,
        provisioned: this.status.resources,
        budgets: budgets.collect(),
        is_static: this.spec.replicas.is_some(),
        never_consolidates: disruption.consolidate_after == "Never",
        only_when_empty: disruption.consolidation_policy == "WhenEmpty",
    };
    Object::NodePool(this.metadata.interned_name(), Box::new(pool))
});
