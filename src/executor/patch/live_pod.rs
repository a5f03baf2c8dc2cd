//! A pod as the API server has it now.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::core::{DynamicObject, ResourceExt};
use serde_json::Value;

use crate::{
    cluster::{
        OwnerKind,
        marks::{LEASED_BY, RELEASED_LABEL},
    },
    executor::EVICTION_CONDITION_REASON,
};

pub struct LivePod(pub DynamicObject);

impl LivePod {
    pub fn uid(&self) -> &str {
        self.0.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn version(&self) -> Option<&str> {
        self.0.metadata.resource_version.as_deref()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.0.annotations().get(key).map(String::as_str)
    }

    pub fn has_label_with_own_uid(&self, key: &str) -> bool {
        self.0.labels().get(key).is_some_and(|value| value == self.uid())
    }

    pub fn owners(&self) -> &[OwnerReference] {
        self.0.owner_references()
    }

    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owners().iter().find(|owner| owner.controller == Some(true))
    }

    pub fn is_released(&self) -> bool {
        self.has_label_with_own_uid(RELEASED_LABEL)
            && self
                .controller()
                .is_some_and(|owner| OwnerKind::of(&owner.kind).can_surge())
    }

    pub fn is_released_by(&self, run: &str) -> bool {
        self.is_released() && self.annotation(LEASED_BY) == Some(run)
    }

    pub fn is_terminating(&self) -> bool {
        self.0.metadata.deletion_timestamp.is_some()
    }

    pub fn is_being_evicted(&self) -> bool {
        self.is_terminating()
            && self
                .conditions()
                .any(|condition| condition["reason"] == EVICTION_CONDITION_REASON)
    }

    /// See `Pod::is_disruption_target`.
    pub fn is_disruption_target(&self) -> bool {
        (self.conditions()).any(|condition| condition["type"] == "DisruptionTarget" && condition["status"] == "True")
    }

    pub fn is_evacuating(&self) -> bool {
        let has = |name| {
            self.annotation(&format!("descheduler.alpha.kubernetes.io/{name}"))
                .is_some()
        };
        has("request-evict-only") && has("eviction-in-progress")
    }

    pub fn is_ready(&self) -> bool {
        let is_ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
        !self.is_terminating() && self.conditions().any(is_ready)
    }

    fn conditions(&self) -> impl Iterator<Item = &Value> {
        self.0.data["status"]["conditions"].as_array().into_iter().flatten()
    }
}
