//! One test's turn on the shared cluster.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

use reseat_e2e::*;

use crate::cluster::RealCluster;

const RELEASE: &str = "reseat --namespace reseat-system";
const TAINT: &str = "retiring";
const RUNS: &str = "/apis/reseat.dev/v1alpha1/clusterdeschedulingruns";

/// Tests take turns, since they taint nodes, and since each change of an endpoint delays kube-proxy's next.
static CLUSTER: LazyLock<Mutex<RealCluster>> = LazyLock::new(|| Mutex::new(RealCluster::from_environment()));

pub struct Scenario {
    pub cluster: MutexGuard<'static, RealCluster>,
    namespace: String,
}

/// The client's connections so far.
#[derive(Clone, Copy)]
pub struct Connections {
    pub answered: u64,
    pub failed: u64,
}

impl Scenario {
    /// Installs or upgrades the chart, with these values in YAML. New servers start on the first node.
    pub fn start(values: &str) -> Self {
        let scenario = Self {
            cluster: CLUSTER.lock().unwrap_or_else(PoisonError::into_inner),
            namespace: format!("reseat-test-{:08x}", rand::random::<u32>()),
        };
        let cluster = &scenario.cluster;
        let mut all = json!({
            "image": {"repository": cluster.reseat.repository, "tag": cluster.reseat.tag, "pullPolicy": "Never"},
            "nodeSelector": {"kubernetes.io/hostname": cluster.nodes[2]},
        });
        merge(&mut all, yaml(values));
        let install = format!("upgrade --install {RELEASE} --create-namespace --wait --timeout=3m --values=-");
        let chart = repository("config/helm/reseat");
        cluster.helm(&install).arg(chart).stdin(&all.to_string()).succeeds();

        scenario.kubectl("create namespace").arg(&scenario.namespace).succeeds();
        wait_until("the namespace's ServiceAccount", || {
            scenario.kubectl("get serviceaccount default").output().succeeded()
        });
        scenario.retire(1);
        scenario
    }

    /// In the test's namespace.
    pub fn kubectl(&self, line: &str) -> Invocation {
        self.cluster.kubectl(&format!("--namespace {} {line}", self.namespace))
    }

    pub fn uninstall(&self) -> Invocation {
        self.cluster.helm(&format!("uninstall {RELEASE} --wait --timeout=3m"))
    }

    fn create(&self, object: &Value) -> Value {
        self.kubectl("create -o json -f -").stdin(&object.to_string()).json()
    }

    pub fn node(&self, index: usize) -> &str {
        &self.cluster.nodes[index]
    }

    /// Taints node 0 or 1, and leaves the other as the only place for new servers.
    pub fn retire(&self, index: usize) {
        let taint = json!({"key": TAINT, "effect": "NoSchedule"});
        self.set_taints(index, json!([taint])).succeeds();
        self.set_taints(1 - index, Value::Null).succeeds();
    }

    fn set_taints(&self, index: usize, taints: Value) -> Invocation {
        let patch = self.kubectl(&format!("patch node {} --type=merge --patch", self.node(index)));
        patch.arg(json!({"spec": {"taints": taints}}).to_string())
    }

    /// A single replica that exits at once on SIGTERM, for [`Self::serve`].
    pub fn server(&self, name: &str) -> Workload {
        let nodes = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [self.node(0), self.node(1)]});
        let required = json!({"nodeSelectorTerms": [{"matchExpressions": [nodes]}]});
        let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}});
        self.with_traffic(deployment(&format!("{}/{name}", self.namespace)), &["serve".to_owned()])
            .pod_spec(&json!({"affinity": affinity}).to_string())
    }

    fn with_traffic(&self, workload: Workload, arguments: &[String]) -> Workload {
        let container = json!({
            "image": self.cluster.traffic.name(),
            "imagePullPolicy": "Never",
            "args": arguments,
            "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 5},
        });
        workload.memory("16Mi").container(&container.to_string())
    }

    /// Starts each server behind a Service, and a client that connects to those until the test ends.
    pub fn serve(&self, servers: &[Workload]) {
        let mut arguments = vec!["request".to_owned()];
        for server in servers {
            let created = self.create(&server.object());
            let name = created["metadata"]["name"].text();
            let service = self.create(&json!({
                "apiVersion": "v1",
                "kind": "Service",
                "metadata": {"name": name},
                "spec": {"selector": {"app": name}, "ports": [{"port": 8080}]},
            }));
            arguments.push(format!("{}:8080", service["spec"]["clusterIP"].text()));
        }
        let client = self.with_traffic(pod(&format!("{}/client", self.namespace)), &arguments);
        self.create(&client.on([self.node(2)]).object());
        self.kubectl("wait --for=condition=Ready --timeout=3m pod/client")
            .succeeds();
        self.wait_for_servers(servers.len(), 0);
        assert_eq!(self.connections().failed, 0, "connections fail before any move");
    }

    /// The counts after another hundred connections, which outlast any that was about to time out.
    pub fn connections(&self) -> Connections {
        let read = || {
            let path = format!("/api/v1/namespaces/{}/pods/client:8080/proxy/", self.namespace);
            let counts = self.kubectl("get --raw").arg(path).json();
            Connections {
                answered: counts["answered"].count(),
                failed: counts["failed"].count(),
            }
        };
        let before = read().answered;
        wait_for("the servers to answer", || {
            Some(read()).filter(|now| now.answered >= before + 100)
        })
    }

    /// The servers' pods, with those that have failed or are terminating.
    pub fn pods(&self) -> Vec<Value> {
        let path = format!("/api/v1/namespaces/{}/pods?labelSelector=app!%3Dclient", self.namespace);
        self.kubectl("get --raw").arg(path).json()["items"].items().to_vec()
    }

    /// Waits until so many pods are Ready on this node, and all others have failed or gone. Gives their names.
    #[track_caller]
    pub fn wait_for_servers(&self, count: usize, index: usize) -> Vec<String> {
        let node = self.node(index);
        wait_for(&format!("{count} servers on {node}, and no other"), || {
            let mut pods = self.pods();
            pods.retain(|pod| pod["status"]["phase"] != "Failed");
            let are_in_place = pods.len() == count && pods.iter().all(|pod| pod.is_ready() && pod.node() == node);
            are_in_place.then(|| pods.iter().map(Json::name).collect())
        })
    }

    /// Applies a policy with the default settings in the test's namespace, and waits until it is Ready.
    pub fn intercept_evictions(&self) {
        self.create(&json!({
            "apiVersion": "reseat.dev/v1alpha1",
            "kind": "DeschedulingPolicy",
            "metadata": {"name": "drains"},
            "spec": {"strategies": [{"interceptEvictions": {}}]},
        }));
        self.kubectl("wait --for=condition=Ready --timeout=3m deschedulingpolicy/drains")
            .succeeds();
    }

    /// Starts a run that surges the servers off the tainted node, and gives its name. `limits` are fields in YAML.
    pub fn start_run(&self, limits: &str) -> String {
        let run = self.create(&json!({
            "apiVersion": "reseat.dev/v1alpha1",
            "kind": "ClusterDeschedulingRun",
            "metadata": {"generateName": format!("{}-", self.namespace), "labels": {"test": self.namespace}},
            "spec": {"policy": {
                "scope": {"namespaces": {"include": [self.namespace]}},
                "placement": {"surge": "Always", "steering": "Nominate"},
                "limits": yaml(&format!("{{{limits}}}")),
                "strategies": [{"removePodsViolatingNodeTaints": {}}],
            }},
        }));
        run.name()
    }

    /// The same, to the run's end.
    #[track_caller]
    pub fn run(&self, limits: &str) -> Run {
        let path = format!("{RUNS}/{}", self.start_run(limits));
        wait_for("the run's end", || {
            let run = Run(self.kubectl("get --raw").arg(&path).json());
            (run["status"]["phase"].is_string() && run.is_finished()).then_some(run)
        })
    }
}

impl Drop for Scenario {
    /// Nothing here insists on success, since a second panic would abort the other tests.
    fn drop(&mut self) {
        let namespace = &self.namespace;
        if thread::panicking() {
            for line in [
                "get pods --all-namespaces -o wide",
                "get events",
                "logs client --timestamps --tail=20",
                &format!("get clusterdeschedulingruns --selector test={namespace} -o yaml"),
                "get events --namespace reseat-system",
                "logs --namespace reseat-system deployment/reseat --tail=40",
            ] {
                eprintln!("{}", self.kubectl(line).output());
            }
        }
        let wait = self.cluster.is_given;
        self.kubectl(&format!(
            "delete clusterdeschedulingruns --selector test={namespace} --wait={wait} --timeout=1m"
        ))
        .output();
        self.kubectl(&format!("delete namespace {namespace} --wait=false"))
            .output();
        for index in [0, 1] {
            self.set_taints(index, Value::Null).output();
        }
        // No sandbox will clean up after the last test.
        if self.cluster.is_given {
            self.uninstall().output();
        }
    }
}
