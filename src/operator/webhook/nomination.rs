//! Answers the review of a new pod, or of a probe. Only a move's replacement is changed, and no pod is denied.

use json_patch::{AddOperation, Patch, PatchOperation, jsonptr::PointerBuf};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Resource,
    core::{
        ObjectMeta,
        admission::{AdmissionRequest, AdmissionResponse},
    },
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::review::{admit_undecoded, created_resource, decode, probe_number};
use crate::{
    cluster::marks::NOMINATION_GATE,
    engine::{WebhookKind, probe_denial},
    executor::NewPod,
};

/// What is read of a pod, or of the probe's ConfigMap.
#[derive(Deserialize, Resource)]
#[resource(inherit = Pod)]
struct Object {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: String,
    scheduling_gates: Vec<Gate>,
}

#[derive(Deserialize)]
struct Gate {
    name: String,
}

/// `gate` says whether a pod is the replacement of a move that has not had its gate yet.
pub fn answer(path: &str, body: &[u8], gate: impl FnOnce(&NewPod<'_>) -> bool) -> AdmissionResponse {
    let Some(request) = decode::<Object>(body) else {
        return admit_undecoded(body);
    };
    let unchanged = AdmissionResponse::from(&request);
    let add = |path: &[&str], value: Value| {
        let path = PointerBuf::from_tokens(path.iter().copied());
        let patch = Patch(vec![PatchOperation::Add(AddOperation { path, value })]);
        unchanged.clone().with_patch(patch).ok()
    };
    let changed = match (created_resource(&request), request.dry_run) {
        (Some(("configmaps", "")), true) => {
            probe_number(path).and_then(|change| match is_probe_of_evictions(&request) {
                true => Some(unchanged.clone().deny(probe_denial(change))),
                false => add(
                    &["metadata", "labels", WebhookKind::Nomination.probe_label()],
                    json!(change.to_string()),
                ),
            })
        }
        (Some(("pods", "")), false) => {
            let (pod, new_gate) = (
                request.object.as_ref().zip(request.namespace.as_deref()),
                json!({"name": NOMINATION_GATE}),
            );
            let replacement = pod.filter(|(pod, namespace)| pod.as_new_pod(namespace).as_ref().is_some_and(gate));
            replacement.and_then(|(pod, _)| match pod.spec.scheduling_gates.is_empty() {
                true => add(&["spec", "schedulingGates"], json!([new_gate])),
                false => add(&["spec", "schedulingGates", "-"], new_gate),
            })
        }
        _ => None,
    };
    changed.unwrap_or(unchanged)
}

fn is_probe_of_evictions(request: &AdmissionRequest<Object>) -> bool {
    let labels = request
        .object
        .as_ref()
        .and_then(|object| object.metadata.labels.as_ref());
    labels.is_some_and(|labels| labels.contains_key(WebhookKind::Eviction.probe_label()))
}

impl Object {
    /// None for a pod that the API server would refuse with the gate: one that has a node, or has that gate already.
    fn as_new_pod<'a>(&'a self, namespace: &'a str) -> Option<NewPod<'a>> {
        let Self { metadata, spec } = self;
        let mut owners = metadata.owner_references.iter().flatten();
        let controller = owners.find(|owner| owner.controller == Some(true))?;
        let has_gate = spec.scheduling_gates.iter().any(|gate| gate.name == NOMINATION_GATE);
        (spec.node_name.is_empty() && !has_gate).then_some(NewPod {
            namespace,
            name: metadata.name.as_deref().unwrap_or_default(),
            controller_uid: &controller.uid,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::merged;

    fn review(patch: Value) -> Vec<u8> {
        let owner = json!({"kind": "ReplicaSet", "uid": "web", "controller": true});
        let request = json!({
            "uid": "1", "operation": "CREATE", "namespace": "shop", "userInfo": {},
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "resource": {"group": "", "version": "v1", "resource": "pods"},
            "object": {"metadata": {"ownerReferences": [owner]}, "spec": {}},
        });
        let review =
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": merged(request, patch)});
        review.to_string().into_bytes()
    }

    /// The UID in the answer, and the path that its patch changes.
    fn outcome(path: &str, body: &[u8]) -> (String, Option<String>) {
        let review = answer(path, body, |pod| (pod.namespace, pod.controller_uid) == ("shop", "web")).into_review();
        assert_eq!(
            json!(review.types),
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"})
        );
        let response = review.response.unwrap();
        assert!(response.allowed);
        let patch = (response.patch).map(|patch| serde_json::from_slice::<Patch>(&patch).unwrap());
        (response.uid, patch.map(|patch| patch[0].path().to_string()))
    }

    #[test]
    fn a_replacement_gets_the_gate_beside_any_of_its_own() {
        assert_eq!(outcome("/pods", &review(json!({}))).1.unwrap(), "/spec/schedulingGates");
        let queued = review(json!({"object": {"spec": {"schedulingGates": [{"name": "queue"}]}}}));
        assert_eq!(outcome("/pods", &queued).1.unwrap(), "/spec/schedulingGates/-");
    }

    #[test]
    fn any_other_review_is_admitted_unchanged() {
        for patch in [
            json!({"namespace": "other"}),
            json!({"dryRun": true}),
            json!({"operation": "UPDATE"}),
            json!({"subResource": "eviction"}),
            json!({"resource": {"group": "metrics.k8s.io"}}),
            json!({"resource": {"resource": "secrets"}}),
            json!({"resource": {"resource": "configmaps"}}),
            json!({"object": null}),
            json!({"userInfo": null}),
            json!({"options": vec![0; 100_000]}),
            json!({"object": {"metadata": {"ownerReferences": []}}}),
            json!({"object": {"spec": {"nodeName": "n1"}}}),
            json!({"object": {"spec": {"schedulingGates": 7}}}),
            json!({"object": {"spec": {"schedulingGates": [{"name": NOMINATION_GATE}]}}}),
        ] {
            assert_eq!(
                outcome("/probe/3", &review(patch.clone())),
                ("1".to_owned(), None),
                "{patch}"
            );
        }
        for body in [
            &b""[..],
            b"{}",
            b"\xff\x00",
            b"[1]",
            &review(json!({"uid": 5})),
            &review(json!({}))[..60],
        ] {
            assert_eq!(outcome("/pods", body), (String::new(), None));
        }
    }

    #[test]
    fn the_probe_is_labelled_only_on_a_path_with_a_number() {
        let probe = review(json!({"resource": {"resource": "configmaps"}, "dryRun": true}));
        assert_eq!(
            outcome("/prefix/probe/3", &probe).1.unwrap(),
            "/metadata/labels/reseat.dev~1webhook-probe"
        );
        assert_eq!(outcome("/probe/x", &probe).1, None);
    }
}
