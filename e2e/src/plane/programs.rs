//! Starts etcd, kube-apiserver, kube-controller-manager and kube-scheduler.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::audit::{self, AuditLog};
use super::etcd::Etcd;
use super::reset::Baseline;
use super::{Api, AuditEntry, Write};
use crate::support::{Invocation, Pki, Port, Process, lock, program, wait_until};

/// The scheduler's second profile. It scores with MostAllocated, as GKE's profile of this name does.
pub const PACKING_SCHEDULER: &str = "gke.io/optimize-utilization-scheduler";

/// Nothing renews node leases, so the node lifecycle controller stays off.
const CONTROLLERS: &str = "deployment,replicaset,replicationcontroller,statefulset,daemonset,job,disruption,\
                           garbagecollector,namespace,clusterrole-aggregation";

/// These wait on controllers that do not run here.
const DISABLED_ADMISSION: &str = "ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection";

/// Off by default, but on in OpenShift. It asks for more permissions from whoever changes a pod's owner.
const ENABLED_ADMISSION: &str = "OwnerReferencesPermissionEnforcement";
/// Every API costs a cache at start-up, and a watch by the garbage collector.
const DISABLED_APIS: &str = "autoscaling/v1=false,autoscaling/v2=false,certificates.k8s.io/v1=false";

/// The subdirectory that a reset empties.
const TEST_FILES: &str = "test";

/// The minor version of the Kubernetes that the tests run.
pub fn kubernetes_minor() -> u32 {
    static MINOR: LazyLock<u32> = LazyLock::new(|| {
        let version = Invocation::new(program("kube-apiserver")).arg("--version").succeeds();
        (version.split('.').nth(1).and_then(|minor| minor.parse().ok())).expect("a version such as v1.34.3")
    });
    *MINOR
}

/// The `apiVersion` of ValidatingAdmissionPolicies.
pub fn admission_policy_version() -> &'static str {
    match kubernetes_minor() {
        ..30 => "admissionregistration.k8s.io/v1beta1",
        _ => "admissionregistration.k8s.io/v1",
    }
}

/// What is switched on beyond the defaults, as the values of two flags.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Features {
    pub gates: &'static str,
    pub apis: &'static str,
}

impl Features {
    /// Device taints and extended resources backed by a class, which are on by default from 1.36.
    pub const NEWER_DEVICES: Self = Self {
        gates: "DRADeviceTaints=true,DRAExtendedResource=true",
        apis: "resource.k8s.io/v1alpha3=true",
    };
    /// HorizontalPodAutoscalers.
    pub const POD_AUTOSCALERS: Self = Self {
        gates: "",
        apis: "autoscaling/v1=true,autoscaling/v2=true",
    };
    /// Surge and nomination ship with admission policies. It takes the place of any other set.
    const OF_1_29: Self = Self {
        gates: "ValidatingAdmissionPolicy=true",
        apis: "admissionregistration.k8s.io/v1beta1=true,autoscaling/v1=true,autoscaling/v2=true",
    };
}

pub struct ControlPlane {
    // Fields drop in this order: the programs end before their ports and files are given up.
    clients: Vec<Process>,
    api_server: Mutex<Option<Process>>,
    _etcd_process: Process,
    etcd: Etcd,
    baseline: Option<Baseline>,
    audit: AuditLog,
    /// Each operator holds a clone.
    pub operators: Arc<()>,
    token: String,
    ports: Ports,
    features: Features,
    directory: TempDir,
    pub api: Api,
    pub pki: Pki,
    pub kubeconfig: PathBuf,
}

struct Ports {
    api_server: Port,
    etcd: Port,
    etcd_peer: Port,
}

impl ControlPlane {
    /// Starts etcd and the API server, and waits for them.
    pub fn start(stored: impl Iterator<Item = Value>, features: Features) -> Self {
        let directory = TempDir::with_prefix("reseat-e2e-").expect("a temporary directory");
        let ports = Ports {
            api_server: Port::reserve(),
            etcd: Port::reserve(),
            etcd_peer: Port::reserve(),
        };
        let pki = Pki::generate().expect("certificates");
        let token = format!("{:032x}", rand::random::<u128>());
        let url = format!("https://{}", ports.api_server.address());

        let (client, peer) = (ports.etcd.address(), ports.etcd_peer.address());
        let flags = format!(
            "--data-dir=etcd --unsafe-no-fsync --quota-backend-bytes=8000000000
             --heartbeat-interval=100 --election-timeout=500
             --listen-client-urls=http://{client} --advertise-client-urls=http://{client}
             --listen-peer-urls=http://{peer} --initial-advertise-peer-urls=http://{peer}
             --initial-cluster=default=http://{peer}"
        );
        let plane = Self {
            clients: Vec::new(),
            api_server: Mutex::default(),
            _etcd_process: spawn(&directory, "etcd", &flags),
            etcd: Etcd::at(&ports.etcd),
            baseline: None,
            audit: AuditLog::new(directory.path().join("audit.log")),
            operators: Arc::default(),
            api: Api::new(&url, &token, &pki),
            kubeconfig: directory.path().join(TEST_FILES).join("admin.kubeconfig"),
            ports,
            features: if kubernetes_minor() == 29 {
                Features::OF_1_29
            } else {
                features
            },
            directory,
            pki,
            token,
        };
        plane.write_credentials();
        for (name, text) in [
            ("tls.crt", &plane.pki.certificate),
            ("tls.key", &plane.pki.key),
            ("tokens.csv", &format!("{},admin,admin,system:masters\n", plane.token)),
            ("audit.json", &audit::policy().to_string()),
        ] {
            fs::write(plane.directory.path().join(name), text).expect("room for the API server's files");
        }
        plane.etcd.wait_until_ready();
        plane.store(stored.map(Write::Put));
        plane.start_api_server();
        plane
    }

    pub fn store(&self, writes: impl Iterator<Item = Write>) {
        self.etcd.write(writes.map(Write::into_change));
    }

    /// Takes the present objects for those that [`Self::reset`] brings back.
    pub fn record_baseline(&mut self) {
        self.baseline = Some(Baseline::record(&self.etcd));
    }

    /// Ends the controllers and the scheduler, and undoes what a test did. False if that is not possible.
    pub fn reset(&mut self) -> bool {
        self.clients.clear();
        let is_running = (lock(&self.api_server).as_mut()).is_some_and(|process| process.exit_status().is_none());
        let is_reset = is_running
            && Arc::strong_count(&self.operators) == 1
            && (self.baseline.as_mut()).is_some_and(|baseline| baseline.restore(&self.etcd, &self.api));
        if is_reset {
            fs::remove_dir_all(self.path("")).expect("a directory of our own");
            self.write_credentials();
            self.audit.skip_to_now();
        }
        is_reset
    }

    fn write_credentials(&self) {
        fs::create_dir(self.path("")).expect("a directory for the test's files");
        self.write("ca.crt", &self.pki.authority);
        self.write_kubeconfig("admin.kubeconfig", self.api.url(), &self.token, "default");
    }

    pub fn start_api_server(&self) {
        // An older API server never turns ready without it.
        let needs_flow_control = kubernetes_minor() < 33;
        let flags = format!(
            "--etcd-servers=http://{} --secure-port={} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
             --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens.csv
             --authorization-mode=RBAC --service-account-issuer=reseat-e2e
             --service-account-key-file=tls.crt --service-account-signing-key-file=tls.key
             --service-cluster-ip-range=192.0.2.0/24 --endpoint-reconciler-type=none
             --audit-policy-file=audit.json --audit-log-path=audit.log --audit-log-maxsize=10000
             --enable-priority-and-fairness=false --profiling=false
             --disable-admission-plugins={DISABLED_ADMISSION} --enable-admission-plugins={ENABLED_ADMISSION}
             --runtime-config={DISABLED_APIS},flowcontrol.apiserver.k8s.io/v1={needs_flow_control},{}
             --feature-gates={}",
            self.ports.etcd.address(),
            self.ports.api_server.number,
            self.features.apis,
            self.features.gates,
        );
        let mut process = spawn(&self.directory, "kube-apiserver", &flags);
        wait_until("kube-apiserver to be ready", || {
            process.assert_running();
            self.api.find("/readyz").is_some() && self.api.find("/api/v1/namespaces/default").is_some()
        });
        *lock(&self.api_server) = Some(process);
    }

    pub fn stop_api_server(&self) {
        lock(&self.api_server).take();
    }

    pub fn start_controllers(&mut self, more: &[&str]) {
        self.start_only_controllers(&[&[CONTROLLERS], more].concat().join(","));
    }

    pub fn start_only_controllers(&mut self, controllers: &str) {
        let gates = self.features.gates;
        let flags = format!(
            "--kubeconfig={TEST_FILES}/admin.kubeconfig --leader-elect=false --secure-port=0 --feature-gates={gates}
             --kube-api-qps=500 --kube-api-burst=500 --controllers={controllers}
             --horizontal-pod-autoscaler-sync-period=1s"
        );
        self.clients
            .push(spawn(&self.directory, "kube-controller-manager", &flags));
    }

    pub fn start_scheduler(&mut self) {
        let packing = json!({"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}});
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": self.kubeconfig, "qps": 500, "burst": 500},
            "leaderElection": {"leaderElect": false},
            "profiles": [
                {"schedulerName": "default-scheduler"},
                {"schedulerName": PACKING_SCHEDULER, "pluginConfig": [packing]},
            ],
        });
        self.write("scheduler.json", &config.to_string());
        self.clients.push(spawn(
            &self.directory,
            "kube-scheduler",
            &format!(
                "--config={TEST_FILES}/scheduler.json --secure-port=0 --feature-gates={}",
                self.features.gates
            ),
        ));
    }

    /// The path of one of the test's files.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(TEST_FILES).join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.path(name);
        fs::write(&path, text).unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
        path
    }

    pub fn write_kubeconfig(&self, name: &str, server: &str, token: &str, namespace: &str) -> PathBuf {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "e2e",
            "clusters": [{"name": "e2e", "cluster": {"server": server, "certificate-authority": self.path("ca.crt")}}],
            "users": [{"name": "e2e", "user": {"token": token}}],
            "contexts": [{"name": "e2e", "context": {"cluster": "e2e", "user": "e2e", "namespace": namespace}}],
        });
        self.write(name, &config.to_string())
    }

    pub fn audit(&self) -> Vec<AuditEntry> {
        self.audit.read()
    }
}

fn spawn(directory: &TempDir, name: &str, flags: &str) -> Process {
    // Collecting garbage less often saves a good part of the processor time that start-up takes.
    let invocation = Invocation::new(program(name)).words(flags).directory(directory.path());
    let invocation = invocation.env("GOGC", "400").env("GOMEMLIMIT", "6GiB");
    Process::spawn(
        &mut invocation.into_command(),
        &directory.path().join(format!("{name}.log")),
    )
}
