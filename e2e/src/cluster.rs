//! The handle that a test holds: one control plane, and the ways to act on it and look at it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::thread;

use serde_json::{Value, json};

use crate::fixtures::{Fixture, node};
use crate::plane::{
    Api, ApiError, AuditEntry, Contents, ControlPlane, Features, InitialPlacement, Kubelets, PodWatch, PooledPlane,
    Witness, Write, crowd_member, pod_path,
};
use crate::product::{self, OperatorBuilder, Scope};
use crate::support::{Invocation, Json, lock, program, split_name};

/// A running control plane. Dropping it resets it for another test, or ends its programs and removes its files.
pub struct Cluster {
    kubelets: Kubelets,
    pod_watch: Option<PodWatch>,
    initial_placement: OnceLock<InitialPlacement>,
    namespaces: Mutex<HashSet<String>>,
    pub(crate) plane: PooledPlane,
}

#[derive(Default)]
#[must_use]
pub struct ClusterBuilder {
    api_server_only: bool,
    without_reseat: bool,
    more_controllers: Vec<&'static str>,
    features: Features,
    stored: Option<Box<dyn Iterator<Item = Value>>>,
}

impl ClusterBuilder {
    /// No controllers, scheduler, kubelets or witness: objects stay as they were created.
    pub fn api_server_only(mut self) -> Self {
        self.api_server_only = true;
        self
    }

    /// Also runs this controller, such as `resourcequota` or `endpointslice`.
    pub fn controller(mut self, name: &'static str) -> Self {
        self.more_controllers.push(name);
        self
    }

    pub fn features(mut self, features: Features) -> Self {
        self.features = features;
        self
    }

    /// Installs neither the CRDs nor the permissions.
    pub fn without_reseat(mut self) -> Self {
        self.without_reseat = true;
        self
    }

    /// Starts with these pods, Ready, where there are too many to create one by one. The simulated kubelets and the
    /// witness ignore them.
    pub fn crowd(self, pods: impl Iterator<Item = Value> + 'static) -> Self {
        self.stored(pods.enumerate().map(crowd_member))
    }

    /// Starts with these objects in etcd, exactly as they are given.
    pub fn stored(mut self, objects: impl Iterator<Item = Value> + 'static) -> Self {
        self.stored = Some(Box::new(objects));
        self
    }

    pub fn start(self) -> Cluster {
        let contents = if self.without_reseat {
            Contents::Empty
        } else {
            Contents::ReseatInstalled
        };
        let is_ordinary = self.stored.is_none() && self.features == Features::default();
        let mut is_new = false;
        let plane = PooledPlane::take_or_start(is_ordinary.then_some(contents), || {
            is_new = true;
            ControlPlane::start(self.stored.into_iter().flatten(), self.features)
        });
        let kubelets = Kubelets::new(&plane.api);
        let mut cluster = Cluster {
            kubelets,
            pod_watch: None,
            initial_placement: OnceLock::new(),
            namespaces: Mutex::default(),
            plane,
        };
        // Before the garbage collector starts, which would otherwise take half a minute to notice the new kinds.
        if is_new && !self.without_reseat {
            cluster.install_crds();
            cluster.install_permissions();
        }
        if is_new && is_ordinary {
            cluster.plane.record_baseline();
        }
        if !self.api_server_only {
            cluster.plane.start_controllers(&self.more_controllers);
            cluster.start_scheduler();
            cluster.pod_watch = Some(PodWatch::start(cluster.api(), &cluster.kubelets));
        }
        cluster
    }
}

/// Starting and stopping.
impl Cluster {
    /// A whole control plane without nodes, with reseat's CRDs and permissions installed. No operator runs yet.
    pub fn start() -> Self {
        Self::builder().start()
    }

    pub fn builder() -> ClusterBuilder {
        ClusterBuilder::default()
    }

    /// Adds the scheduler to a cluster that has only an API server. It knows all that was created before.
    pub fn start_scheduler(&mut self) {
        self.plane.start_scheduler();
    }

    /// Adds one controller to a cluster that has only an API server.
    pub fn start_controller(&mut self, name: &str) {
        self.plane.start_only_controllers(name);
    }

    /// Kills the API server. etcd keeps the objects.
    pub fn stop_api_server(&self) {
        self.plane.stop_api_server();
    }

    /// Brings the API server back on its port, and waits for it.
    pub fn start_api_server(&self) {
        self.plane.start_api_server();
    }

    pub fn restart_api_server(&self) {
        self.stop_api_server();
        self.start_api_server();
    }

    pub(crate) fn has_controllers(&self) -> bool {
        self.pod_watch.is_some()
    }
}

/// Changing the cluster.
impl Cluster {
    pub fn api(&self) -> &Api {
        &self.plane.api
    }

    pub fn kubelets(&self) -> &Kubelets {
        &self.kubelets
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.plane.kubeconfig
    }

    /// A kubeconfig for the ServiceAccount `namespace/name`, which must exist, at the API server's or a proxy's URL.
    pub fn kubeconfig_of(&self, account: &str, server: &str) -> PathBuf {
        let (namespace, name) = split_name(account);
        let file = format!("{name}-{:08x}.kubeconfig", rand::random::<u32>());
        self.plane
            .write_kubeconfig(&file, server, &self.token_of(account), namespace)
    }

    /// A client with the rights of the ServiceAccount `namespace/name`.
    pub fn api_as(&self, account: &str) -> Api {
        Api::new(self.api().url(), &self.token_of(account), &self.plane.pki)
    }

    fn token_of(&self, account: &str) -> String {
        let (namespace, name) = split_name(account);
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let request = json!({"spec": {"expirationSeconds": 30 * 86400}});
        let granted = self.api().call("POST", &path, Some(&request)).expect("a token");
        granted["status"]["token"].text().to_owned()
    }

    /// Writes a file in the directory where [`Self::kubectl`] and [`Self::reseat`] run, so its name alone finds it.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        self.plane.write(name, text)
    }

    /// Any program, pointed at this cluster as its administrator.
    pub fn command(&self, program: &Path) -> Invocation {
        let invocation = Invocation::new(program).directory(&self.plane.path(""));
        invocation
            .env("KUBECONFIG", self.kubeconfig())
            .env("KUBECACHEDIR", self.plane.path("kubectl-cache"))
    }

    /// A kubectl command line, split at spaces.
    pub fn kubectl(&self, line: &str) -> Invocation {
        self.command(&program("kubectl")).words(line)
    }

    /// A reseat command line, split at spaces.
    pub fn reseat(&self, line: &str) -> Invocation {
        self.command(&product::reseat_binary()).words(line)
    }

    /// `kubectl apply` of a manifest.
    #[track_caller]
    pub fn apply(&self, manifest: &str) -> String {
        self.kubectl("apply -f -").stdin(manifest).succeeds()
    }

    /// Creates a node, a workload, any object or a list of them, and waits for pods to start.
    pub fn add(&self, fixture: impl Fixture) {
        fixture.create(self);
        fixture.settle(self);
    }

    /// One request to the Eviction API, as the administrator.
    pub fn evict(&self, pod: &str) -> Result<(), ApiError> {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": split_name(pod).1}});
        (self
            .api()
            .call("POST", &format!("{}/eviction", pod_path(pod)), Some(&eviction)))
        .map(drop)
    }

    /// Changes objects directly in etcd. The API server's watches report these changes like any others.
    pub fn store(&self, writes: impl Iterator<Item = Write>) {
        self.plane.store(writes);
    }

    /// Adds ordinary nodes, named `n1`, `n2` and so on.
    pub fn add_nodes(&self, count: usize) {
        self.api().create_all(
            &(1..=count)
                .map(|number| node(&format!("n{number}")).object())
                .collect::<Vec<_>>(),
        );
    }

    pub fn ensure_namespace(&self, name: &str) {
        if lock(&self.namespaces).insert(name.to_owned()) {
            let namespace = json!({"metadata": {"name": name}});
            if let Err(error) = self.api().call("POST", "/api/v1/namespaces", Some(&namespace)) {
                assert_eq!(error.code, 409, "cannot create a namespace: {error}");
            }
        }
    }

    pub fn operator(&self) -> OperatorBuilder<'_> {
        OperatorBuilder::new(self)
    }

    /// The cluster-scoped policies and runs.
    pub fn cluster_scope(&self) -> Scope<'_> {
        Scope::new(self, None)
    }

    /// The policies and runs of one namespace.
    pub fn namespace_scope(&self, namespace: &str) -> Scope<'_> {
        self.ensure_namespace(namespace);
        Scope::new(self, Some(namespace))
    }

    pub(crate) fn initial_placement(&self) -> &InitialPlacement {
        self.initial_placement
            .get_or_init(|| InitialPlacement::start(&self.plane))
    }
}

/// Reading the cluster.
impl Cluster {
    /// A workload's pods, by name, without those that are terminating.
    pub fn pods(&self, workload: &str) -> Vec<Value> {
        let (namespace, name) = split_name(workload);
        let mut pods = self.api().list(&format!(
            "/api/v1/namespaces/{namespace}/pods?labelSelector=app%3D{name}"
        ));
        pods.retain(|pod| !pod.is_terminating());
        pods
    }

    /// How many of a workload's pods run on each node, in the order of the nodes' names.
    pub fn spread(&self, workload: &str) -> Vec<usize> {
        let pods = self.pods(workload);
        let on = |node: &Value| pods.iter().filter(|pod| pod.node() == node.name()).count();
        self.api().list("/api/v1/nodes").iter().map(on).collect()
    }

    /// The keys of every node's taints, in the order of the nodes' names.
    pub fn taints(&self) -> Vec<String> {
        let nodes = self.api().list("/api/v1/nodes");
        let taints = nodes.iter().flat_map(|node| node["spec"]["taints"].items_or_empty());
        taints.map(|taint| taint["key"].text().to_owned()).collect()
    }

    /// All Events, in the form of `events.k8s.io`, that regard an object of this kind and name, without its namespace.
    pub fn events(&self, kind: &str, name: &str) -> Vec<Value> {
        let selector = format!("regarding.kind%3D{kind},regarding.name%3D{name}");
        self.api()
            .list(&format!("/apis/events.k8s.io/v1/events?fieldSelector={selector}"))
    }

    /// What has happened to the pods since the start, or since [`Self::reset_witness`].
    pub fn witness(&self) -> Witness {
        self.pod_watch().witness(|witness| witness.clone())
    }

    pub fn reset_witness(&self) {
        self.pod_watch().witness(Witness::reset);
    }

    /// Every request that the API server has answered for a service account, repeats and refusals included.
    pub fn audit(&self) -> Vec<AuditEntry> {
        self.plane.audit()
    }

    fn pod_watch(&self) -> &PodWatch {
        self.pod_watch
            .as_ref()
            .expect("a cluster with only an API server has no witness")
    }

    /// Prints the state of the cluster. It must not panic, since it runs during one.
    fn print_post_mortem(&self) {
        let list = |path: &str| self.api().find(path).unwrap_or_default();
        let mut nodes = BTreeMap::<String, Vec<String>>::new();
        for pod in list("/api/v1/pods?limit=100")["items"].items_or_empty() {
            let state = if pod.is_ready() { "" } else { " (not Ready)" };
            nodes
                .entry(pod.node().to_owned())
                .or_default()
                .push(format!("{}{state}", pod.name()));
        }
        nodes
            .iter()
            .for_each(|(node, pods)| eprintln!("pods on {node:?}: {}", pods.join(", ")));
        for kind in ["clusterdeschedulingruns", "deschedulingruns"] {
            for run in list(&format!("/apis/reseat.dev/v1alpha1/{kind}?limit=5"))["items"].items_or_empty() {
                eprintln!("run {}: {:.3000}", run.name(), run["status"].to_string());
            }
        }
        self.audit()
            .iter()
            .filter(|entry| entry.code == 403)
            .take(10)
            .for_each(|entry| eprintln!("forbidden: {entry:?}"));
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if thread::panicking() {
            self.print_post_mortem();
        }
    }
}
