//! Binds a new workload's first pods to the nodes that a test names.
//!
//! An admission webhook sets `nodeName` on those first pods. The real controllers create them from an ordinary
//! template, so their replacements are the real scheduler's to place.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::{ControlPlane, webhook};
use crate::support::{Json, Server, lock, wait_until};

type Reservations = Mutex<HashMap<String, Vec<String>>>;

pub struct InitialPlacement {
    /// The nodes still to be given out, by workload.
    reservations: Arc<Reservations>,
    _webhook: Server,
}

impl InitialPlacement {
    pub fn start(plane: &ControlPlane) -> Self {
        let reservations = Arc::<Reservations>::default();
        let shared = reservations.clone();
        let webhook = webhook::start(plane, "placement", "pods", move |request| admit(&shared, request));

        let placement = Self {
            reservations,
            _webhook: webhook,
        };
        placement.reserve("default/probe", vec!["probe".to_owned()]);
        let probe = json!({
            "metadata": {"name": "probe", "labels": {"app": "probe"}},
            "spec": {"containers": [{"name": "probe", "image": "probe"}]},
        });
        wait_until("the placement webhook to be called", || {
            let created = plane
                .api
                .call("POST", "/api/v1/namespaces/default/pods?dryRun=All", Some(&probe));
            created.is_ok_and(|pod| pod.node() == "probe")
        });
        placement
    }

    pub fn reserve(&self, workload: &str, nodes: Vec<String>) {
        lock(&self.reservations).insert(workload.to_owned(), nodes);
    }

    pub fn release(&self, workload: &str) {
        lock(&self.reservations).remove(workload);
    }
}

fn admit(reservations: &Reservations, request: &Value) -> Value {
    let pod = &request["object"];
    let ordinal = pod["metadata"]["labels"]["apps.kubernetes.io/pod-index"]
        .text_or_empty()
        .parse::<usize>();
    // A StatefulSet may try to create one pod twice, so its nodes are assigned by ordinal.
    let node = lock(reservations)
        .get_mut(&pod.workload())
        .and_then(|nodes| match ordinal {
            Ok(ordinal) => nodes.get(ordinal).cloned(),
            Err(_) => nodes.pop(),
        });
    let mut response = json!({"allowed": true});
    if let Some(node) = node {
        let patch = json!([{"op": "add", "path": "/spec/nodeName", "value": node}]);
        response["patchType"] = json!("JSONPatch");
        response["patch"] = json!(ByteString(patch.to_string().into_bytes()));
    }
    response
}
