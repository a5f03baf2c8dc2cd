//! `metrics.k8s.io`, served from the kubelets' side and reached through the API server's aggregation layer.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Json, Server, lock, now, respond, wait_until};
use crate::{Api, Cluster};

const VERSION: &str = "metrics.k8s.io/v1beta1";

/// A running pod uses what was set for its workload, and a node the sum of its pods, so usage follows a move.
pub struct MetricsApi {
    figures: Arc<Mutex<Figures>>,
    _server: Server,
}

#[derive(Clone, Default)]
struct Figures {
    /// Millicores and MiB of each pod, by workload.
    usage: HashMap<String, (u64, u64)>,
    /// The age in seconds of a node's last sample, or nothing if there is no sample.
    lagging: HashMap<String, Option<i64>>,
    /// Millicores that a node uses outside its pods.
    system_load: HashMap<String, u64>,
    omits_pods: bool,
    is_down: bool,
}

impl MetricsApi {
    pub fn start(cluster: &Cluster) -> Self {
        let figures = Arc::<Mutex<Figures>>::default();
        let (shared, api) = (figures.clone(), cluster.api().clone());
        let server = Server::start(Some(&cluster.plane.pki), move |request| {
            let (figures, api) = (lock(&shared).clone(), api.clone());
            async move {
                Ok(match figures.answer(&api, request.uri().path()).await? {
                    Some(answer) => respond(200, "application/json", answer.to_string()),
                    None => respond(404, "text/plain", String::new()),
                })
            }
        });
        // Endpoints may not be on loopback, but an external name may.
        cluster.add(json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"namespace": "kube-system", "name": "metrics-server"},
            "spec": {"type": "ExternalName", "externalName": "127.0.0.1"},
        }));
        cluster.add(json!({
            "apiVersion": "apiregistration.k8s.io/v1",
            "kind": "APIService",
            "metadata": {"name": "v1beta1.metrics.k8s.io"},
            "spec": {
                "group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100,
                "service": {"namespace": "kube-system", "name": "metrics-server", "port": server.port},
                "insecureSkipTLSVerify": true,
            },
        }));
        wait_until("metrics.k8s.io to be served", || {
            let service = cluster
                .api()
                .get("/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.metrics.k8s.io");
            service.condition("Available")["status"] == "True"
                && cluster.api().find(&format!("/apis/{VERSION}")).is_some()
        });
        Self {
            figures,
            _server: server,
        }
    }

    /// Sets what each pod of a workload uses. The default is nothing.
    pub fn set_usage(&self, workload: &str, millicores: u64, mebibytes: u64) {
        lock(&self.figures)
            .usage
            .insert(workload.to_owned(), (millicores, mebibytes));
    }

    /// Sets what a node uses besides its pods.
    pub fn set_system_load(&self, node: &str, millicores: u64) {
        lock(&self.figures).system_load.insert(node.to_owned(), millicores);
    }

    /// Answers 404 for the pods' figures, as an adapter does that has rules only for nodes.
    pub fn omit_pods(&self) {
        lock(&self.figures).omits_pods = true;
    }

    /// While it is down, every listing fails.
    pub fn set_down(&self, is_down: bool) {
        lock(&self.figures).is_down = is_down;
    }

    /// Reports nothing for a node.
    pub fn omit_node(&self, node: &str) {
        lock(&self.figures).lagging.insert(node.to_owned(), None);
    }

    /// Dates a node's figures this far back.
    pub fn age_node(&self, node: &str, seconds: i64) {
        lock(&self.figures).lagging.insert(node.to_owned(), Some(seconds));
    }
}

impl Figures {
    async fn answer(&self, api: &Api, path: &str) -> io::Result<Option<Value>> {
        let Some(rest) = path.strip_prefix(&format!("/apis/{VERSION}")) else {
            return Ok(None);
        };
        let list = async |path: &str| {
            api.send(Method::GET, path, None)
                .await
                .map_err(|error| io::Error::other(error.to_string()))
        };
        let running = "fieldSelector=status.phase%3DRunning";
        let (kind, items): (_, Vec<Value>) = if rest.is_empty() {
            let resources = [("nodes", "NodeMetrics", false), ("pods", "PodMetrics", true)].map(|(name, kind, namespaced)| {
                json!({"name": name, "singularName": "", "kind": kind, "namespaced": namespaced, "verbs": ["list"]})
            });
            let index =
                json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": VERSION, "resources": resources});
            return Ok(Some(index));
        } else if self.is_down {
            return Ok(None);
        } else if rest == "/nodes" {
            let (nodes, pods) = (
                list("/api/v1/nodes").await?,
                list(&format!("/api/v1/pods?{running}")).await?,
            );
            let of_node = |node: &Value| self.of_node(&node.name(), pods["items"].items());
            (
                "NodeMetricsList",
                nodes["items"].items().iter().filter_map(of_node).collect(),
            )
        } else if rest.ends_with("/pods") && !self.omits_pods {
            let pods = list(&format!("/api/v1{rest}?{running}")).await?;
            (
                "PodMetricsList",
                pods["items"].items().iter().map(|pod| self.of_pod(pod)).collect(),
            )
        } else {
            return Ok(None);
        };
        Ok(Some(
            json!({"apiVersion": VERSION, "kind": kind, "metadata": {}, "items": items}),
        ))
    }

    fn of_node(&self, node: &str, pods: &[Value]) -> Option<Value> {
        let age = self.lagging.get(node).copied().unwrap_or(Some(0))?;
        let system_load = self.system_load.get(node).copied().unwrap_or(0);
        let usage = self.sum(system_load, pods.iter().filter(|pod| pod.node() == node));
        Some(json!({"metadata": {"name": node}, "timestamp": now(-age), "window": "15s", "usage": usage}))
    }

    fn of_pod(&self, pod: &Value) -> Value {
        json!({
            "metadata": {"namespace": pod["metadata"]["namespace"], "name": pod["metadata"]["name"]},
            "timestamp": now(0),
            "window": "15s",
            "containers": [{"name": pod["spec"]["containers"][0]["name"], "usage": self.sum(0, [pod].into_iter())}],
        })
    }

    /// In the units that metrics-server uses.
    fn sum<'a>(&self, base_millicores: u64, pods: impl Iterator<Item = &'a Value>) -> Value {
        let each = pods.filter_map(|pod| self.usage.get(&pod.workload()));
        let (millicores, mebibytes) = each.fold((base_millicores, 0), |sum, pod| (sum.0 + pod.0, sum.1 + pod.1));
        json!({"cpu": format!("{}n", millicores * 1_000_000), "memory": format!("{}Ki", mebibytes * 1024)})
    }
}
