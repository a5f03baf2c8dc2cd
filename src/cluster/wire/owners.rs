//! ReplicaSets, ReplicationControllers, StatefulSets and Deployments.

use chrono::TimeDelta;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    Metadata, Wire, impl_wire, is_unset, message, non_empty, or_default,
    other_kinds::is_zero,
    pod::PodSpec,
    protobuf::{self, Field, Value},
    wire,
};
use crate::cluster::{self, Kind, Labels, Object, Selector, Shared, Sym};

wire! {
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

    struct UpdateStrategy {
        #[serde(rename = "type")]
        kind: Option<Sym>,
        rolling_update: RollingUpdate,
    }

    struct RollingUpdate {
        partition: u32,
        max_surge: Option<IntOrString>,
        max_unavailable: Option<IntOrString>,
    }

    struct OwnerStatus {
        observed_generation: Option<Generation>,
        replicas: u32,
        updated_replicas: Option<u32>,
        update_revision: Option<Sym>,
        conditions: Vec<OwnerCondition>,
    }
}

message! {
    /// It has a type of its own because each kind of owner numbers its fields differently.
    pub struct ReplicaSet {
        metadata: Metadata = 1,
        spec: ReplicaSetSpec = 2,
        status: ReplicaSetStatus = 3,
    }

    struct ReplicaSetSpec {
        replicas: Option<u32> = 1,
        selector: Selector = 2,
        min_ready_seconds: u32 = 4,
        template: Template = 3,
    }

    struct Template {
        spec: PodSpec = 2,
    }

    struct ReplicaSetStatus {
        observed_generation: Option<Generation> = 3,
        conditions: Vec<OwnerCondition> = 6,
    }

    struct OwnerCondition {
        reason: Sym = 4,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Generation(i64);

impl Field for Generation {
    const ZERO_MEANS_UNSET: bool = true;

    fn merge(&mut self, value: Value<'_>) -> protobuf::Result<()> {
        self.0.merge(value)
    }
}

impl_wire!(ReplicaSet, protobuf::decode, |this| {
    let owner = Owner {
        metadata: this.metadata,
        spec: OwnerSpec {
            replicas: this.spec.replicas,
            selector: this.spec.selector,
            min_ready_seconds: this.spec.min_ready_seconds,
            template: this.spec.template,
            ..OwnerSpec::default()
        },
        status: OwnerStatus {
            observed_generation: this.status.observed_generation,
            conditions: this.status.conditions,
            ..OwnerStatus::default()
        },
    };
    owner.into_object(Kind::ReplicaSet)
});

impl RollingUpdate {
    /// A percentage rounds down. The API server fills in the default, so only a hand-written file lacks the field.
    fn unavailable_of(&self, replicas: usize) -> usize {
        match &self.max_unavailable {
            Some(IntOrString::Int(pods)) => usize::try_from(*pods).unwrap_or(0),
            Some(IntOrString::String(percent)) => {
                replicas.saturating_mul(percent.trim_end_matches('%').parse().unwrap_or(0)) / 100
            }
            None => 0,
        }
    }
}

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
            .is_some_and(|Generation(observed)| observed < metadata.generation);
        let replacing =
            kind == Kind::Deployment && status.updated_replicas.is_some_and(|updated| updated < status.replicas);
        let on_delete = spec.update_strategy.kind.is_some_and(|kind| kind == "OnDelete");
        let partition = if on_delete {
            0
        } else {
            spec.update_strategy.rolling_update.partition as usize
        };
        let (template, replicas) = (spec.template.spec, spec.replicas.unwrap_or(1) as usize);
        let owner = cluster::Owner {
            api_version: kind.api_version().into(),
            kind: <&str>::from(kind).into(),
            name: metadata.interned_name(),
            uid: Sym::from(&*metadata.uid),
            parent: metadata.owner_references.iter().find(|owner| owner.controller).cloned(),
            replicas,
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
            max_unavailable: spec.strategy.rolling_update.unavailable_of(replicas),
            cannot_create: (status.conditions.iter()).any(|condition| condition.reason == "FailedCreate"),
            update: non_empty(status.update_revision).map(|revision| (revision, partition)),
            ordered_from: (kind == Kind::StatefulSet && spec.pod_management_policy != "Parallel")
                .then_some(spec.ordinals.start as usize),
            template_demand: Shared::new(template.demand(|container| container.resources.requests.clone())),
            pinned_to: non_empty(template.node_name),
            tenant_settings: (kind != Kind::ReplicaSet)
                .then(|| metadata.tenant_settings(kind))
                .flatten(),
        };
        Object::Owner(metadata.namespace_or_default(), owner)
    }
}
