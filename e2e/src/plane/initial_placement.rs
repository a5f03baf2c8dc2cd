//! Puts a new workload's pods where a test wants them.
//!
//! An admission webhook sets `nodeName` on those first pods. The real controllers create them from an ordinary
//! template, so their replacements are the real scheduler's to place.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::{ControlPlane, webhook};
use crate::support::{Json, Server, lock, wait_until};

type Seats = Mutex<HashMap<String, Vec<String>>>;

pub struct Seating {
    /// The nodes still to be given out, by workload.
    seats: Arc<Seats>,
    _webhook: Server,
}

impl Seating {
    pub fn start(plane: &ControlPlane) -> Self {
        let seats = Arc::<Seats>::default();
        let shared = seats.clone();
        let webhook = webhook::start(plane, "seating", "pods", move |request| admit(&shared, request));

        let seating = Self {
            seats,
            _webhook: webhook,
        };
        seating.reserve("default/probe", vec!["probe".to_owned()]);
        let probe = json!({
            "metadata": {"name": "probe", "labels": {"app": "probe"}},
            "spec": {"containers": [{"name": "probe", "image": "probe"}]},
        });
        wait_until("the seating webhook to be called", || {
            let created = plane
                .api
                .call("POST", "/api/v1/namespaces/default/pods?dryRun=All", Some(&probe));
            created.is_ok_and(|pod| pod.node() == "probe")
        });
        seating
    }

    pub fn reserve(&self, workload: &str, nodes: Vec<String>) {
        lock(&self.seats).insert(workload.to_owned(), nodes);
    }

    pub fn release(&self, workload: &str) {
        lock(&self.seats).remove(workload);
    }
}

fn admit(seats: &Seats, request: &Value) -> Value {
    let pod = &request["object"];
    let ordinal = pod["metadata"]["labels"]["apps.kubernetes.io/pod-index"]
        .text()
        .parse::<usize>();
    // A StatefulSet may try to create one pod twice, so its seats go by ordinal.
    let node = lock(seats).get_mut(&pod.workload()).and_then(|nodes| match ordinal {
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
