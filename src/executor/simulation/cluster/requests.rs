//! What reseat can ask of the API server. Patches are those that the engine sends.

use kube::core::DynamicObject;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{FakeCluster, PodState, objects::replica_set_name};
use crate::{
    api::SkipReason,
    cluster::marks::NOMINATION_GATE,
    executor::{
        EvictionAnswer, NewPod, OpenGate, PatchFailure, PodAction, PodChange, PodRef, TaintEdit,
        patch::{self, LivePod, MetadataEdit, Outdated, PodRequest, PodStep},
        simulation::scenario::{Disturbance, NODES, SPARE_NODES},
    },
    plan::Refusal,
    testing::NAMESPACE,
};

impl FakeCluster {
    /// `may_cost_pod` says that the eviction may cost the workload a Ready pod, as one that ends no surge does.
    pub fn evict(&mut self, uid: &str, run: usize, may_cost_pod: bool) -> EvictionAnswer {
        let index = self.index_of(uid);
        let (pod, workload) = (&self.pods[index], self.pods[index].workload);
        if pod.state == PodState::Gone {
            return EvictionAnswer::Refused(Refusal::new(SkipReason::Changed, "not found"));
        }
        if self.workloads[workload].has(Disturbance::Veto) {
            return EvictionAnswer::Refused(Refusal::new(SkipReason::WebhookRefused, "denied"));
        }
        if pod.state == PodState::Ready && self.disruptions_allowed(workload) == Some(0) {
            return EvictionAnswer::Deferred(Refusal::new(SkipReason::DisruptionBudget, "no disruption is allowed"));
        }
        if may_cost_pod {
            self.lower_floor(workload);
        }
        self.pods[index].evicted_by = Some(run);
        self.terminate(index);
        EvictionAnswer::Evicted
    }

    /// What the engine does before it evicts a released pod. False if it must not.
    pub fn mark_for_eviction(&mut self, pod: &PodRef, replacement: &PodRef) -> bool {
        let edit = MetadataEdit::MarkForEviction { now: self.now };
        self.pod(&pod.uid).is_active()
            && self.pod(&replacement.uid).state == PodState::Ready
            && self.edit_metadata(self.index_of(&pod.uid), &edit).is_ok()
    }

    /// As the engine's lookup has it: a pod that has gone counts as evicted.
    pub fn looks_evicted(&self, uid: &str) -> bool {
        self.pod(uid).state == PodState::Gone || self.pod(uid).evicted_by.is_some()
    }

    pub fn apply(&mut self, change: &PodChange) -> Result<(), PatchFailure> {
        for PodStep {
            pod,
            request,
            if_failed,
        } in change.steps()
        {
            if let (Err(outdated), None) = (self.serve(pod, request), if_failed) {
                return Err(PatchFailure::Refused(Refusal::new(
                    SkipReason::Changed,
                    outdated.to_string(),
                )));
            }
        }
        Ok(())
    }

    pub fn lift_gate(&mut self, gate: &OpenGate) {
        let gated = self.pods.iter().filter(|pod| {
            let new = NewPod {
                namespace: NAMESPACE,
                name: &pod.name,
                controller_uid: &replica_set_name(pod.workload, pod.revision),
            };
            pod.gated_since.is_some() && gate.may_be_on(&new)
        });
        for pod in gated.map(|pod| pod.reference()).collect::<Vec<_>>() {
            let action = PodAction::LiftGate { nominate: None };
            self.apply(&PodChange { pod, action })
                .expect("a gate can always be lifted");
        }
    }

    pub fn edit_taints(&mut self, name: &str, edit: TaintEdit) {
        let node = self.nodes.get_mut(name).expect("a node of this cluster");
        if let Some(patch) = patch::taint_patch(&node.taints, Some(&node.version.to_string()), edit, self.now) {
            assert_names_version(&patch, node.version);
            json_patch::merge(&mut node.taints, &patch["spec"]["taints"]);
            self.publish_node(name);
        }
    }

    fn serve(&mut self, target: &PodRef, request: PodRequest<'_>) -> Result<(), Outdated> {
        if let (PodRequest::PatchStatus(patch), Some(loner), "loner") = (&request, &mut self.loner, &*target.name) {
            loner.nominated = nominated_node(patch);
            self.publish_loner();
            return Ok(());
        }
        if let PodRequest::DeletePlaceholder = request {
            self.delete_placeholder(&target.name);
            return Ok(());
        }
        let index = self.index_of(&target.uid);
        if let PodRequest::EvictSurplus { released } = request {
            let (old, surplus) = (self.pod(&released.uid), &self.pods[index]);
            let is_allowed = self.disruptions_allowed(old.workload) != Some(0);
            if old.marks.is_released && old.state == PodState::Ready && surplus.is_active() && is_allowed {
                self.workloads[self.pods[index].workload].disturbed_at = Some(self.now);
                self.terminate(index);
            }
            return Ok(());
        }
        let pod = &mut self.pods[index];
        match request {
            PodRequest::EvictSurplus { .. } | PodRequest::DeletePlaceholder => {}
            PodRequest::ConfirmReplicas { replica_set, replicas } => {
                let (workload, uid) = (
                    &self.workloads[pod.workload],
                    replica_set_name(pod.workload, pod.revision),
                );
                let uid = Some(&*uid).filter(|_| !workload.has(Disturbance::Delete));
                let spec = json!({"replicas": workload.revisions[pod.revision]});
                patch::confirm_replicas(replica_set, replicas, uid, &spec)?;
            }
            _ if pod.state == PodState::Gone => {}
            PodRequest::EditMetadata(edit) => self.edit_metadata(index, &edit)?,
            PodRequest::PatchStatus(patch) => {
                assert!(pod.was_gated, "{} is nominated, though it got no gate", pod.name);
                pod.nominated = nominated_node(&patch);
                self.publish_pod(index);
            }
            PodRequest::PatchSpec(patch) => {
                if lifts_gate(&patch) && pod.gated_since.take().is_some() {
                    self.publish_pod(index);
                }
            }
            PodRequest::EvictReleased => {
                if pod.marks.is_released && pod.state != PodState::Terminating {
                    self.terminate(index);
                }
            }
        }
        Ok(())
    }

    fn edit_metadata(&mut self, index: usize, edit: &MetadataEdit<'_>) -> Result<(), Outdated> {
        let live = DynamicObject {
            types: None,
            metadata: Deserialize::deserialize(self.metadata_of(index)).expect("a pod's metadata"),
            data: Value::Null,
        };
        if let Some(patch) = edit.merge_patch(&LivePod(live))? {
            let pod = &mut self.pods[index];
            assert_names_version(&patch, pod.version);
            pod.marks.patch(&patch["metadata"]);
            self.publish_pod(index);
        }
        Ok(())
    }
}

/// Here, nothing can come between a read and its patch. On a real cluster, only the version guards against that.
fn assert_names_version(patch: &Value, version: u64) {
    let named = &patch["metadata"]["resourceVersion"];
    assert_eq!(
        *named,
        version.to_string(),
        "a patch does not name the version that it was built from"
    );
}

fn nominated_node(patch: &Value) -> Option<&'static str> {
    (NODES.into_iter().chain(SPARE_NODES)).find(|node| patch["status"]["nominatedNodeName"] == *node)
}

/// In a strategic merge patch, the gates are a list whose merge key is `name`.
fn lifts_gate(patch: &Value) -> bool {
    let mut gates = patch["spec"]["schedulingGates"].as_array().into_iter().flatten();
    gates.any(|gate| gate["name"] == NOMINATION_GATE && gate["$patch"] == "delete")
}
