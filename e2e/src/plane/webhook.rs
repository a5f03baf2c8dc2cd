//! Admission webhooks that the real API server calls.

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::{ControlPlane, pod_path};
use crate::Cluster;
use crate::support::{Server, respond, wait_until};

/// Registers a webhook in which `answer` responds to each request to create this resource. It takes effect a moment
/// later.
pub(super) fn start(
    plane: &ControlPlane,
    name: &str,
    resource: &str,
    answer: impl Fn(&Value) -> Value + Clone + Send + Sync + 'static,
) -> Server {
    let server = Server::start(Some(&plane.pki), move |request| {
        let review = serde_json::from_slice(request.body()).map(|review: Value| {
            let mut response = answer(&review["request"]);
            response["uid"] = review["request"]["uid"].clone();
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
        });
        async { Ok(respond(200, "application/json", review?.to_string())) }
    });
    plane.api.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": name},
        "webhooks": [{
            "name": format!("{name}.e2e.reseat.dev"),
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "clientConfig": {
                "url": format!("https://127.0.0.1:{}", server.port),
                "caBundle": ByteString(plane.pki.authority.clone().into_bytes()),
            },
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}],
        }],
    }));
    server
}

/// A webhook that refuses every eviction in one namespace. It answers 429, like a budget, as KubeVirt's does.
pub struct EvictionVeto {
    _webhook: Server,
}

impl EvictionVeto {
    pub fn start(cluster: &Cluster, namespace: &'static str, message: &'static str) -> Self {
        let webhook = start(
            &cluster.plane,
            "veto",
            "pods/eviction",
            move |request| json!({"allowed": request["namespace"] != namespace, "status": {"code": 429, "message": message}}),
        );
        let path = pod_path(&format!("{namespace}/probe")) + "/eviction";
        let probe = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "probe"}});
        wait_until("the veto to be in force", || {
            cluster
                .api()
                .call("POST", &path, Some(&probe))
                .is_err_and(|error| error.message.contains(message))
        });
        Self { _webhook: webhook }
    }
}
