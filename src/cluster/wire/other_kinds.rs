//! Nodes, namespaces, owners, budgets, Services and priority classes, in their JSON form.

use chrono::TimeDelta;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Metadata, Wire, impl_wire, is_unset, or_default,
    pod::{PodSpec, StatusCondition, non_empty},
    wire,
};
use crate::cluster::{self, Kind, Labels, Object, Resources, STEERING_TAINT, Selector, Shared, Sym, Taint};

wire! {
    pub struct Namespace {
        metadata: Metadata,
    }

    pub struct Node {
        metadata: Metadata,
        spec: NodeSpec,
        status: NodeStatus,
    }

    struct NodeSpec {
        taints: Vec<Taint>,
        unschedulable: bool,
    }

    struct NodeStatus {
        capacity: Resources,
        allocatable: Resources,
        conditions: Vec<StatusCondition>,
        images: Vec<Image>,
        declared_features: Vec<Sym>,
    }

    struct Image {
        names: Vec<Sym>,
        size_bytes: i64,
    }

    /// A ReplicationController's selector is a plain map; the other owners have a label selector.
    #[serde(bound = "S: OwnerSelector")]
    pub struct Owner<S> {
        metadata: Metadata,
        spec: OwnerSpec<S>,
        status: OwnerStatus,
    }

    #[serde(bound = "S: OwnerSelector")]
    struct OwnerSpec<S> {
        replicas: Option<u32>,
        selector: S,
        min_ready_seconds: u32,
        template: Template,
        paused: bool,
        /// A Deployment's.
        strategy: UpdateStrategy,
        /// A StatefulSet's.
        update_strategy: UpdateStrategy,
        pod_management_policy: Sym,
        ordinals: Ordinals,
    }

    struct Ordinals {
        start: u32,
    }

    struct Template {
        spec: PodSpec,
    }

    struct UpdateStrategy {
        #[serde(rename = "type")]
        kind: Option<Sym>,
        rolling_update: RollingUpdate,
    }

    struct RollingUpdate {
        partition: u32,
        max_surge: Option<IntOrString>,
    }

    struct OwnerStatus {
        observed_generation: Option<i64>,
        replicas: u32,
        updated_replicas: Option<u32>,
        update_revision: Option<Sym>,
        conditions: Vec<OwnerCondition>,
    }

    struct OwnerCondition {
        reason: Sym,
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
    this.metadata.labels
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

impl_wire!(Node, |this| {
    let (steering, taints): (Vec<_>, _) = this
        .spec
        .taints
        .into_iter()
        .partition(|taint| taint.key == STEERING_TAINT);
    let status = this.status;
    let images = status
        .images
        .into_iter()
        .flat_map(|image| image.names.into_iter().map(move |name| (name, image.size_bytes)));
    Object::Node(cluster::Node {
        name: this.metadata.interned_name(),
        labels: this.metadata.labels,
        annotations: Shared::new(this.metadata.annotations),
        taints,
        steered: !steering.is_empty(),
        held: steering.iter().any(cluster::Taint::is_hard),
        cordoned: this.spec.unschedulable,
        ready: status
            .conditions
            .iter()
            .all(|condition| condition.kind != "Ready" || condition.status == "True"),
        allocatable: if status.allocatable.is_empty() {
            status.capacity
        } else {
            status.allocatable
        },
        images: images.collect(),
        features: status.declared_features.into(),
    })
});

fn is_percent(amount: &Option<IntOrString>, percent: u32) -> bool {
    matches!(amount, Some(IntOrString::String(text)) if text.trim_end_matches('%').parse() == Ok(percent))
}

fn is_zero(amount: &Option<IntOrString>) -> bool {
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

pub trait OwnerSelector: Default + PartialEq + Serialize + DeserializeOwned + Send + 'static {
    fn into_selector(self) -> Selector;
}

impl OwnerSelector for Selector {
    fn into_selector(self) -> Selector {
        self
    }
}

impl OwnerSelector for Labels {
    fn into_selector(self) -> Selector {
        Selector::from(&self)
    }
}

impl<S: OwnerSelector> Wire for Owner<S> {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn into_object(self, kind: Kind) -> Object {
        let Self { metadata, spec, status } = self;
        let unseen = status
            .observed_generation
            .is_some_and(|observed| observed < metadata.generation);
        let replacing =
            kind == Kind::Deployment && status.updated_replicas.is_some_and(|updated| updated < status.replicas);
        let on_delete = spec.update_strategy.kind.is_some_and(|kind| kind == "OnDelete");
        let partition = if on_delete {
            0
        } else {
            spec.update_strategy.rolling_update.partition as usize
        };
        let template = spec.template.spec;
        let owner = cluster::Owner {
            api_version: kind.api_version().into(),
            kind: <&str>::from(kind).into(),
            name: metadata.interned_name(),
            uid: Sym::from(&*metadata.uid),
            parent: metadata.owner_references.iter().find(|owner| owner.controller).cloned(),
            replicas: spec.replicas.unwrap_or(1) as usize,
            selector: Shared::new(spec.selector.into_selector()),
            min_ready: TimeDelta::seconds(spec.min_ready_seconds.into()),
            deleting: metadata.deletion_timestamp.is_some(),
            rolling: unseen || replacing,
            is_observed: !unseen,
            paused: spec.paused,
            forbids_surge: match () {
                () if spec.strategy.kind.is_some_and(|kind| kind == "Recreate") => Some("the strategy Recreate"),
                () if is_zero(&spec.strategy.rolling_update.max_surge) => Some("maxSurge: 0"),
                () => None,
            },
            cannot_create: (status.conditions.iter()).any(|condition| condition.reason == "FailedCreate"),
            update: non_empty(status.update_revision).map(|revision| (revision, partition)),
            ordered_from: (kind == Kind::StatefulSet && spec.pod_management_policy != "Parallel")
                .then_some(spec.ordinals.start as usize),
            template_demand: Shared::new(template.demand(|container| container.resources.requests.clone())),
            pinned_to: non_empty(template.node_name),
        };
        Object::Owner(metadata.namespace_or_default(), owner)
    }
}
