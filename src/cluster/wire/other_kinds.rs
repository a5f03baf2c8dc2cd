//! Namespaces, budgets, Services and priority classes.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{Metadata, Wire, impl_wire, is_unset, or_default, wire};
use crate::cluster::{self, Kind, Labels, Object, Selector, Shared, Sym};

wire! {
    pub struct Namespace {
        metadata: Metadata,
    }

    pub struct Budget {
        metadata: Metadata,
        spec: BudgetSpec,
        status: BudgetStatus,
    }

    struct BudgetSpec {
        selector: Option<Selector>,
        min_available: Option<IntOrString>,
        max_unavailable: Option<IntOrString>,
        unhealthy_pod_eviction_policy: Option<Sym>,
    }

    struct BudgetStatus {
        observed_generation: i64,
        disruptions_allowed: i32,
        current_healthy: i32,
        desired_healthy: i32,
    }

    pub struct Service {
        metadata: Metadata,
        spec: ServiceSpec,
    }

    struct ServiceSpec {
        selector: Labels,
    }

    pub struct PriorityClass {
        metadata: Metadata,
        value: i32,
    }
}

impl_wire!(Namespace, |this| Object::Namespace(
    this.metadata.interned_name(),
    this.metadata.labels.clone(),
    this.metadata.tenant_settings(Kind::Namespace)
));

impl_wire!(Service, |this| Object::Service(
    this.metadata.namespace_or_default(),
    this.metadata.interned_name(),
    this.spec.selector
));

impl_wire!(PriorityClass, |this| Object::PriorityClass(
    this.metadata.interned_name(),
    this.value
));

fn is_percent(amount: &Option<IntOrString>, percent: u32) -> bool {
    matches!(amount, Some(IntOrString::String(text)) if text.trim_end_matches('%').parse() == Ok(percent))
}

pub fn is_zero(amount: &Option<IntOrString>) -> bool {
    *amount == Some(IntOrString::Int(0)) || is_percent(amount, 0)
}

impl_wire!(Budget, |this| {
    let budget = cluster::Budget {
        forbids_all: match () {
            () if is_zero(&this.spec.max_unavailable) => Some("maxUnavailable: 0"),
            () if is_percent(&this.spec.min_available, 100) => Some("minAvailable: 100%"),
            () => None,
        },
        name: this.metadata.interned_name(),
        selector: this.spec.selector.map(Shared::new),
        disruptions_allowed: this.status.disruptions_allowed,
        current_healthy: this.status.current_healthy,
        desired_healthy: this.status.desired_healthy,
        is_current: this.status.observed_generation >= this.metadata.generation,
        always_allows_unhealthy: this
            .spec
            .unhealthy_pod_eviction_policy
            .is_some_and(|policy| policy == "AlwaysAllow"),
    };
    Object::Budget(this.metadata.namespace_or_default(), budget)
});
