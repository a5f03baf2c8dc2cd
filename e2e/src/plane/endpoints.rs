//! A Service's ready endpoints, as kube-proxy or any other client would see them change.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::Cluster;
use crate::support::{Json, lock, runtime, split_name, wait_for};

/// It needs a cluster that runs the controller `endpointslice`.
pub struct Endpoints {
    views: Arc<Mutex<Vec<Vec<String>>>>,
    watch: AbortOnDropHandle<()>,
}

impl Endpoints {
    /// Creates a Service for the workload, and follows it from when it has a ready endpoint.
    pub fn of_new_service(cluster: &Cluster, workload: &str) -> Self {
        let (namespace, name) = split_name(workload);
        cluster.add(json!({
            "apiVersion": "v1", "kind": "Service", "metadata": {"namespace": namespace, "name": name},
            "spec": {"selector": {"app": name}, "ports": [{"port": 80}]},
        }));
        let path = format!(
            "/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices?labelSelector=kubernetes.io/service-name%3D{name}"
        );
        let has_ready = |list: &Value| list["items"].items().iter().any(|slice| !ready_nodes(slice).is_empty());
        let list = wait_for("a ready endpoint", || Some(cluster.api().get(&path)).filter(has_ready));

        let listed = list["items"].items().iter();
        let mut slices: BTreeMap<_, _> = listed.map(|slice| (slice.name(), ready_nodes(slice))).collect();
        let views = Arc::new(Mutex::new(vec![all_nodes(&slices)]));
        let (api, seen) = (cluster.api().clone(), views.clone());
        let watch = runtime().spawn(async move {
            let on_change = |slice: Value, gone: bool| {
                slices.insert(slice.name(), if gone { Vec::new() } else { ready_nodes(&slice) });
                lock(&seen).push(all_nodes(&slices));
            };
            api.watch(&path, &list, on_change).await.ok();
        });
        Self {
            views,
            watch: AbortOnDropHandle::new(watch),
        }
    }

    /// The nodes of the ready endpoints at the start, and after each change to them.
    pub fn history(&self) -> Vec<Vec<String>> {
        assert!(!self.watch.is_finished(), "the watch on the endpoints has ended");
        let mut views = lock(&self.views).clone();
        views.dedup();
        views
    }
}

fn ready_nodes(slice: &Value) -> Vec<String> {
    let endpoints = slice["endpoints"].items_or_empty().iter();
    let ready = endpoints.filter(|endpoint| endpoint["conditions"]["ready"] == true);
    ready.map(|endpoint| endpoint["nodeName"].text().to_owned()).collect()
}

fn all_nodes(slices: &BTreeMap<String, Vec<String>>) -> Vec<String> {
    let mut nodes: Vec<String> = slices.values().flatten().cloned().collect();
    nodes.sort();
    nodes
}
