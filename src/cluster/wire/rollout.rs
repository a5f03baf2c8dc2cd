//! Argo Rollouts, which run their pods through ReplicaSets as Deployments do.

use chrono::TimeDelta;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{Metadata, Wire, impl_wire, is_unset, or_default, other_kinds::is_zero, wire};
use crate::cluster::{self, Kind, Object, Selector, Shared, Sym};

wire! {
    pub struct Rollout {
        metadata: Metadata,
        spec: RolloutSpec,
        status: RolloutStatus,
    }

    struct RolloutSpec {
        replicas: Option<u32>,
        selector: Selector,
        min_ready_seconds: u32,
        paused: bool,
        strategy: RolloutStrategy,
    }

    struct RolloutStrategy {
        canary: Canary,
    }

    struct Canary {
        max_surge: Option<IntOrString>,
    }

    struct RolloutStatus {
        /// A number in a string.
        observed_generation: Sym,
        phase: Sym,
        current_pod_hash: Sym,
        #[serde(rename = "stableRS")]
        stable_replica_set: Sym,
    }
}

impl_wire!(Rollout, |this| {
    let Self { metadata, spec, status } = this;
    let is_observed = (status.observed_generation.parse()).is_ok_and(|observed: i64| observed >= metadata.generation);
    let is_promoted = !status.stable_replica_set.is_empty() && status.stable_replica_set == status.current_pod_hash;
    // A promoted Rollout is Progressing whenever it lacks a pod, as it does during a surge.
    let is_healthy = matches!(status.phase.as_str(), "Healthy" | "Progressing");
    let owner = cluster::Owner {
        api_version: Kind::Rollout.api_version().into(),
        kind: <&str>::from(Kind::Rollout).into(),
        name: metadata.interned_name(),
        uid: Sym::from(&*metadata.uid),
        parent: None,
        replicas: spec.replicas.unwrap_or(1) as usize,
        selector: Shared::new(spec.selector),
        min_ready: TimeDelta::seconds(spec.min_ready_seconds.into()),
        deleting: metadata.deletion_timestamp.is_some(),
        rolling: !(is_observed && is_promoted && is_healthy),
        is_observed,
        paused: spec.paused,
        forbids_surge: is_zero(&spec.strategy.canary.max_surge).then_some("maxSurge: 0"),
        // A blue-green update takes none down, and a canary may route all traffic to the old revision.
        max_unavailable: 0,
        cannot_create: false,
        update: None,
        ordered_from: None,
        tenant_settings: metadata.tenant_settings(Kind::Rollout),
        // Both are read only from a pod's own controller, which is the ReplicaSet.
        pinned_to: None,
        template_demand: Shared::new(Default::default()),
    };
    Object::Owner(metadata.namespace_or_default(), owner)
});
