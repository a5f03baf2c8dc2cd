//! Answers one AdmissionReview. Every answer admits the object; only a move's replacement and the probe are changed.

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    cluster::{OwnerRef, marks::NOMINATION_GATE},
    engine::{PROBE_LABEL, PROBE_PATH},
    executor::NewPod,
};

#[derive(Deserialize)]
struct Review<R> {
    request: R,
}

/// Read on its own, so that a review that is wrong elsewhere still gets an answer that the API server accepts.
#[derive(Deserialize)]
struct RequestId {
    uid: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    operation: String,
    resource: Resource,
    sub_resource: Option<String>,
    namespace: String,
    dry_run: Option<bool>,
    object: Object,
}

#[derive(Deserialize)]
struct Resource {
    group: String,
    resource: String,
}

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    owner_references: Vec<OwnerRef>,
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
pub fn answer(path: &str, body: &[u8], gate: impl FnOnce(&NewPod<'_>) -> bool) -> Value {
    let id = serde_json::from_slice::<Review<RequestId>>(body).map(|review| review.request.uid);
    let request = serde_json::from_slice::<Review<Request>>(body).map(|review| review.request);
    let mut response = json!({"uid": id.as_deref().unwrap_or_default(), "allowed": true});
    if let Some(change) = request
        .ok()
        .filter(|_| id.is_ok())
        .and_then(|request| request.change(path, gate))
    {
        response["patchType"] = json!("JSONPatch");
        response["patch"] = json!(ByteString(json!([change]).to_string().into_bytes()));
    }
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}

impl Request {
    fn change(&self, path: &str, gate: impl FnOnce(&NewPod<'_>) -> bool) -> Option<Value> {
        let is_whole_object = self.sub_resource.as_ref().is_none_or(String::is_empty);
        if self.operation != "CREATE" || !self.resource.group.is_empty() || !is_whole_object {
            return None;
        }
        let add = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
        match (self.resource.resource.as_str(), self.dry_run == Some(true)) {
            ("configmaps", true) => {
                let change: u64 = path.rsplit_once(PROBE_PATH)?.1.parse().ok()?;
                let label = format!("/metadata/labels/{}", PROBE_LABEL.replace('/', "~1"));
                Some(add(&label, json!(change.to_string())))
            }
            ("pods", false) if self.pod().as_ref().is_some_and(gate) => {
                let new_gate = json!({"name": NOMINATION_GATE});
                Some(if self.object.spec.scheduling_gates.is_empty() {
                    add("/spec/schedulingGates", json!([new_gate]))
                } else {
                    add("/spec/schedulingGates/-", new_gate)
                })
            }
            _ => None,
        }
    }

    /// None for a pod that the API server would refuse with the gate: one that has a node, or has that gate already.
    fn pod(&self) -> Option<NewPod<'_>> {
        let Object { metadata, spec } = &self.object;
        let controller = metadata.owner_references.iter().find(|owner| owner.controller)?;
        let has_gate = spec.scheduling_gates.iter().any(|gate| gate.name == NOMINATION_GATE);
        (spec.node_name.is_empty() && !has_gate).then_some(NewPod {
            namespace: &self.namespace,
            name: &metadata.name,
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
            "uid": "1", "operation": "CREATE", "resource": {"group": "", "resource": "pods"}, "namespace": "shop",
            "object": {"metadata": {"ownerReferences": [owner]}, "spec": {}},
        });
        json!({"request": merged(request, patch)}).to_string().into_bytes()
    }

    /// The UID in the answer, and the path that its patch changes.
    fn outcome(path: &str, body: &[u8]) -> (String, Option<String>) {
        let response =
            answer(path, body, |pod| (pod.namespace, pod.controller_uid) == ("shop", "web"))["response"].take();
        assert_eq!(response["allowed"], true);
        let patch = response
            .get("patch")
            .map(|patch| ByteString::deserialize(patch).unwrap().0);
        let changed = patch.map(|patch| serde_json::from_slice::<Value>(&patch).unwrap()[0]["path"].take());
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        (text(&response["uid"]), changed.as_ref().map(text))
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
