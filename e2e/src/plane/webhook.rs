//! Admission webhooks that the real API server calls.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{ControlPlane, pod_path};
use crate::Cluster;
use crate::support::{Json, Server, lock, respond, runtime, wait_until};

/// Registers a webhook in which `answer` responds to each request to create this resource. It takes effect a moment
/// later.
pub(super) fn start(
    plane: &ControlPlane,
    name: &str,
    resource: &str,
    answer: impl Fn(&Value) -> Value + Clone + Send + Sync + 'static,
) -> Server {
    let server = Server::start(Some(&plane.pki), move |request| {
        let answer = answer.clone();
        async move {
            let review: Value = serde_json::from_slice(request.body())?;
            let uid = review["request"]["uid"].clone();
            let mut response = tokio::task::spawn_blocking(move || answer(&review["request"])).await?;
            response["uid"] = uid;
            let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
            Ok(respond(200, "application/json", review.to_string()))
        }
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
        wait_until_probe_is_refused(cluster, namespace, message);
        Self { _webhook: webhook }
    }
}

/// Answers evictions as KubeVirt's webhook does: it refuses each, and the first for a pod starts a migration. The test
/// plays the controller that migrates.
pub struct Evacuator {
    started: Arc<Mutex<Vec<String>>>,
    _webhook: Server,
}

impl Evacuator {
    pub fn start(cluster: &Cluster) -> Self {
        let started = Arc::<Mutex<Vec<String>>>::default();
        let known = started.clone();
        let webhook = start(&cluster.plane, "evacuate", "pods/eviction", move |request| {
            let (pod, mut known) = (
                format!("{}/{}", request["namespace"].text(), request["name"].text()),
                lock(&known),
            );
            let message = if request["name"] == PROBE || known.contains(&pod) {
                "Evacuation in progress".to_owned()
            } else {
                known.push(pod.clone());
                format!("Eviction triggered evacuation of VMI \"{pod}\"")
            };
            json!({"allowed": false, "status": {"code": 429, "message": message}})
        });
        wait_until_probe_is_refused(cluster, "default", "Evacuation in progress");
        Self {
            started,
            _webhook: webhook,
        }
    }

    /// The pods whose migration has been asked for, in order.
    pub fn migrations(&self) -> Vec<String> {
        lock(&self.started).clone()
    }
}

/// A webhook that holds every eviction in one namespace until it is released.
pub struct EvictionDelay {
    calls: Arc<AtomicUsize>,
    released: CancellationToken,
    _webhook: Server,
}

impl EvictionDelay {
    pub fn start(cluster: &Cluster, namespace: &'static str) -> Self {
        const IN_FORCE: &str = "the delay is in force";
        let (calls, released) = (Arc::<AtomicUsize>::default(), CancellationToken::new());
        let (counter, release) = (calls.clone(), released.clone());
        let webhook = start(&cluster.plane, "delay", "pods/eviction", move |request| {
            if request["name"] == PROBE {
                return json!({"allowed": false, "status": {"message": IN_FORCE}});
            }
            if request["namespace"] == namespace {
                counter.fetch_add(1, Ordering::Relaxed);
                runtime().block_on(release.cancelled());
            }
            json!({"allowed": true})
        });
        wait_until_probe_is_refused(cluster, namespace, IN_FORCE);
        Self {
            calls,
            released,
            _webhook: webhook,
        }
    }

    /// How many evictions have reached the webhook in that namespace.
    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }

    /// Lets the held evictions through, and all later ones.
    pub fn release(&self) {
        self.released.cancel();
    }
}

impl Drop for EvictionDelay {
    fn drop(&mut self) {
        self.release();
    }
}

/// A webhook that adds a container to every new pod in some namespaces, each given with the CPU that it requests.
pub struct SidecarInjector {
    _webhook: Server,
}

impl SidecarInjector {
    pub fn start(cluster: &Cluster, namespaces: &'static [(&'static str, &'static str)]) -> Self {
        let webhook = start(&cluster.plane, "inject", "pods", move |request| {
            let Some((_, cpu)) = namespaces.iter().find(|(name, _)| request["namespace"] == *name) else {
                return json!({"allowed": true});
            };
            let sidecar =
                json!({"name": "proxy", "image": "registry.example/proxy:1", "resources": {"requests": {"cpu": cpu}}});
            let patch = json!([{"op": "add", "path": "/spec/containers/-", "value": sidecar}]);
            json!({"allowed": true, "patchType": "JSONPatch", "patch": ByteString(patch.to_string().into_bytes())})
        });
        let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", namespaces[0].0);
        let probe = crate::pod(&format!("{}/{PROBE}", namespaces[0].0)).object();
        wait_until("the webhook to be in force", || {
            let answer = cluster.api().call("POST", &path, Some(&probe));
            answer.is_ok_and(|pod| pod["spec"]["containers"].items().len() == 2)
        });
        Self { _webhook: webhook }
    }
}

/// The name of a pod that does not exist. Admission comes before the API server looks for it.
const PROBE: &str = "probe";

fn wait_until_probe_is_refused(cluster: &Cluster, namespace: &str, message: &str) {
    let path = pod_path(&format!("{namespace}/{PROBE}")) + "/eviction";
    let probe = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": PROBE}});
    wait_until("the webhook to be in force", || {
        let answer = cluster.api().call("POST", &path, Some(&probe));
        answer.is_err_and(|error| error.message.contains(message))
    });
}
