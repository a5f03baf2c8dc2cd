//! The cluster that all tests share: one started inside `sandbox`, or the one that the user names.

use std::path::{Path, PathBuf};
use std::{env, fs};

use reseat_e2e::*;
use tempfile::TempDir;

use crate::images::Image;

/// An unsafe sysctl that only the first node's kubelet allows.
pub const SYSCTL: &str = "net.core.somaxconn";

/// `sandbox` lays out these addresses.
const API_SERVER: &str = "198.18.0.1";
const SERVICES: &str = "198.18.9";

pub struct RealCluster {
    kubeconfig: PathBuf,
    pub is_given: bool,
    /// Servers move between the first two. The operator and the clients run on the third.
    pub nodes: Vec<String>,
    pub reseat: Image,
    pub traffic: Image,
    /// Never dropped, since the cluster is a static. They end with the sandbox's PID namespace.
    programs: Vec<Process>,
}

impl RealCluster {
    pub fn from_environment() -> Self {
        let mut cluster = match (env::var_os("NODES_KUBECONFIG"), env::var_os("NODES_STATE")) {
            (Some(kubeconfig), _) => Self::given(kubeconfig.into()),
            (None, Some(state)) => Self::start(Path::new(&state)),
            (None, None) => panic!("run these tests with `make test-nodes`"),
        };
        cluster.nodes = wait_for("three nodes that are Ready and have no taint", || {
            cluster.programs.iter_mut().for_each(Process::assert_running);
            let nodes = cluster.kubectl("get --raw /api/v1/nodes").json();
            let is_free = |node: &&Value| node.is_ready() && node["spec"]["taints"].items_or_empty().is_empty();
            let names: Vec<String> = nodes["items"].items().iter().filter(is_free).map(Json::name).collect();
            (names.len() >= 3).then_some(names)
        });
        cluster
    }

    pub fn kubectl(&self, line: &str) -> Invocation {
        self.client("kubectl", line)
    }

    pub fn helm(&self, line: &str) -> Invocation {
        self.client("helm", line)
    }

    fn client(&self, name: &str, line: &str) -> Invocation {
        let invocation = Invocation::new(program(name)).env("KUBECONFIG", &self.kubeconfig);
        invocation.words(line)
    }

    fn new(kubeconfig: PathBuf, is_given: bool, image_folder: &Path) -> Self {
        Self {
            kubeconfig,
            is_given,
            nodes: Vec::new(),
            reseat: Image::of_reseat(image_folder),
            traffic: Image::of_traffic(image_folder),
            programs: Vec::new(),
        }
    }

    fn given(kubeconfig: PathBuf) -> Self {
        assert!(kubeconfig.is_file(), "{} is missing", kubeconfig.display());
        let load = env::var("NODES_LOAD_IMAGE").unwrap_or_default();
        assert!(
            !load.is_empty(),
            "set NODES_LOAD_IMAGE to a command that loads an archive, such as `kind load image-archive`"
        );
        let folder = TempDir::new().expect("a temporary directory");
        let cluster = Self::new(kubeconfig, true, folder.path());
        for image in [&cluster.reseat, &cluster.traffic] {
            let shell = Invocation::new("sh").arg("-c").arg(format!("{load} \"$0\""));
            shell.arg(&image.archive).succeeds();
        }
        cluster
    }

    fn start(state: &Path) -> Self {
        let mut cluster = Self::new(state.join("kubeconfig"), false, state);
        write_credentials(state);
        cluster.spawn(state, "etcd", "--data-dir=etcd --unsafe-no-fsync");
        let flags = format!(
            "--etcd-servers=http://127.0.0.1:2379 --advertise-address={API_SERVER}
             --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens.csv
             --authorization-mode=RBAC --service-account-issuer=reseat-e2e
             --service-account-key-file=tls.crt --service-account-signing-key-file=tls.key
             --service-cluster-ip-range={SERVICES}.0/24 --kubelet-preferred-address-types=InternalIP"
        );
        cluster.spawn(state, "kube-apiserver", &flags);
        wait_until("kube-apiserver to be ready", || {
            cluster.programs.iter_mut().for_each(Process::assert_running);
            cluster.kubectl("get --raw /readyz").output().succeeded()
        });

        let common = "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0";
        cluster.spawn(state, "kube-scheduler", common);
        let flags = format!(
            "{common} --root-ca-file=ca.crt --service-account-private-key-file=tls.key --flex-volume-plugin-dir=flex"
        );
        cluster.spawn(state, "kube-controller-manager", &flags);
        for number in 1..=3 {
            configure_node(&state.join(format!("n{number}")), number, &cluster.traffic);
            let sandbox = Invocation::new(repository("e2e/tests/nodes/sandbox"));
            let mut node = sandbox
                .words(&format!("node n{number} 198.18.{number}.2"))
                .into_command();
            let log = state.join(format!("n{number}.log"));
            cluster.programs.push(Process::spawn(&mut node, &log));
        }
        cluster
    }

    fn spawn(&mut self, state: &Path, name: &str, flags: &str) {
        let invocation = Invocation::new(program(name)).words(flags).directory(state);
        let log = state.join(format!("{name}.log"));
        self.programs.push(Process::spawn(&mut invocation.into_command(), &log));
    }
}

/// Kubernetes' own programs all act as the administrator. The operator has the chart's ServiceAccount.
fn write_credentials(state: &Path) {
    let pki = Pki::for_hosts(&[API_SERVER, &format!("{SERVICES}.1")]).expect("certificates");
    let token = format!("{:032x}", rand::random::<u128>());
    let server = json!({"server": format!("https://{API_SERVER}:6443"), "certificate-authority": state.join("ca.crt")});
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "nodes",
        "clusters": [{"name": "nodes", "cluster": server}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "nodes", "context": {"cluster": "nodes", "user": "admin"}}],
    });
    for (name, text) in [
        ("ca.crt", pki.authority),
        ("tls.crt", pki.certificate),
        ("tls.key", pki.key),
        ("tokens.csv", format!("{token},admin,admin,system:masters\n")),
        ("kubeconfig", kubeconfig.to_string()),
    ] {
        fs::write(state.join(name), text).expect("room for the credentials");
    }
}

fn configure_node(folder: &Path, number: u8, pause: &Image) {
    let plugins = env::var("NODES_CNI").expect("the CNI plugins' folder, from the sandbox");
    let (pause, networks) = (pause.name(), folder.join("cni"));
    // Root in a container may not be allowed to lower an OOM score, so neither containerd nor the kubelet tries.
    let containerd = format!(
        r#"version = 2
           disabled_plugins = ["io.containerd.internal.v1.opt"]
           [plugins."io.containerd.grpc.v1.cri"]
           disable_apparmor = true
           restrict_oom_score_adj = true
           sandbox_image = "{pause}"
           [plugins."io.containerd.grpc.v1.cri".cni]
           bin_dir = "{plugins}"
           conf_dir = "{}"
        "#,
        networks.display()
    );
    let addresses = json!({
        "type": "host-local",
        "ranges": [[{"subnet": format!("198.19.{number}.0/24")}]],
        "routes": [{"dst": "0.0.0.0/0"}],
    });
    let network = json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": addresses}]});
    let sysctls = if number == 1 { vec![SYSCTL] } else { Vec::new() };
    let kubelet = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "allowedUnsafeSysctls": sysctls,
        "oomScoreAdj": 0,
        "failCgroupV1": false,
        "failSwapOn": false,
        "volumePluginDir": folder.join("flex"),
        // For `kubectl logs`. Nothing outside the sandbox can reach the kubelet.
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        // No pod looks a name up. This only keeps the machine's resolv.conf out of them.
        "resolvConf": "",
        "clusterDNS": [format!("{SERVICES}.10")],
        // A full disk must not make the kubelet evict pods, or delete images that it cannot pull again.
        "evictionHard": {"memory.available": "50Mi"},
        "imageGCHighThresholdPercent": 100,
    });
    fs::create_dir_all(&networks).expect("a folder for the node");
    for (name, text) in [
        ("containerd.toml", containerd),
        ("cni/pods.conflist", network.to_string()),
        ("kubelet.json", kubelet.to_string()),
    ] {
        fs::write(folder.join(name), text).expect("room for the node's files");
    }
}
