//! The part of a pod's metadata that reseat patches, and what Kubernetes' controllers read from it.

use serde_json::{Value, json};

use super::objects::{controller, replica_set_name};

const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

#[derive(Clone)]
pub struct Marks {
    /// The labels, annotations and owner references.
    pub metadata: Value,
    as_created: Value,
    /// Whether its ReplicaSet no longer controls it.
    pub is_released: bool,
    pub deletion_cost: i32,
    /// Whether anything differs from how the pod was created.
    pub is_changed: bool,
}

impl Marks {
    /// The pods of every other workload have a deletion cost of their own, which an undo must restore.
    pub fn of_new_pod(workload: usize, revision: usize) -> Self {
        let metadata = json!({
            "labels": {"app": format!("app{workload}")},
            "annotations": if workload.is_multiple_of(2) { json!({}) } else { json!({DELETION_COST: "7"}) },
            "ownerReferences": controller("ReplicaSet", &replica_set_name(workload, revision)),
        });
        Self::new(metadata.clone(), metadata)
    }

    /// As its owner would do it. This annotation is none that reseat writes.
    pub fn opt_out(&mut self) {
        for metadata in [&mut self.metadata, &mut self.as_created] {
            metadata["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] = json!("false");
        }
    }

    pub fn patch(&mut self, patch: &Value) {
        let mut metadata = self.metadata.take();
        json_patch::merge(&mut metadata, patch);
        // It is a precondition, and no change.
        json_patch::merge(&mut metadata, &json!({"resourceVersion": null}));
        *self = Self::new(metadata, self.as_created.take());
    }

    fn new(metadata: Value, as_created: Value) -> Self {
        let mut owners = metadata["ownerReferences"].as_array().into_iter().flatten();
        let is_replica_set = |owner: &Value| owner["uid"] == as_created["ownerReferences"][0]["uid"];
        let cost = metadata["annotations"][DELETION_COST].as_str();
        Self {
            is_released: !owners.any(|owner| owner["controller"] == true && is_replica_set(owner)),
            deletion_cost: cost.map_or(0, |cost| cost.parse().expect("a valid deletion cost")),
            is_changed: metadata != as_created,
            metadata,
            as_created,
        }
    }
}
