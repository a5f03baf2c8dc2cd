//! `reseat operator` as a child process, with the identity that `config/base` gives it.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::support::{Port, Process, http_get, lock, signal, wait_for, wait_until};
use crate::{Cluster, Proxy};

#[must_use]
pub struct OperatorBuilder<'a> {
    cluster: &'a Cluster,
    binary: Option<PathBuf>,
    server: String,
    /// `None` for the administrator.
    account: Option<String>,
    arguments: String,
    webhook: Option<Port>,
}

impl<'a> OperatorBuilder<'a> {
    pub(crate) fn new(cluster: &'a Cluster) -> Self {
        let (server, account) = (cluster.api().url().to_owned(), Some("reseat-system/reseat".to_owned()));
        Self {
            cluster,
            binary: None,
            server,
            account,
            arguments: String::new(),
            webhook: None,
        }
    }

    /// More arguments, split at spaces.
    pub fn args(mut self, line: &str) -> Self {
        self.arguments = format!("{} {line}", self.arguments);
        self
    }

    /// Serves the webhook, at a URL on loopback.
    pub fn webhook(mut self) -> Self {
        let address = self.webhook.insert(Port::reserve()).address();
        self.args(&format!("--webhook-listen {address} --webhook-url https://{address}"))
    }

    /// One of several replicas behind the webhook's Service. See [`Cluster::route_webhook_service_to_loopback`].
    pub fn replica_at(self, ip: &str, port: &Port) -> Self {
        let listen = format!("--webhook-listen {ip}:{}", port.number);
        self.args(&format!("--leader-elect --webhook-service reseat-webhook {listen}"))
    }

    /// Runs another build of reseat.
    pub fn binary(mut self, path: &Path) -> Self {
        self.binary = Some(path.to_owned());
        self
    }

    /// Reaches the API server through a proxy.
    pub fn through(mut self, proxy: &Proxy) -> Self {
        self.server = proxy.url();
        self
    }

    /// Runs with the administrator's kubeconfig, and is not told its namespace.
    pub fn on_workstation(mut self) -> Self {
        self.account = None;
        self
    }

    /// Starts it, and waits until it is ready.
    pub fn start(self) -> Operator {
        let operator = self.spawn();
        operator.wait_until_ready();
        operator
    }

    /// Starts it, and does not wait.
    pub fn spawn(self) -> Operator {
        let port = Port::reserve();
        let binary = self.binary.unwrap_or_else(super::reseat_binary);
        let invocation =
            self.cluster
                .command(&binary)
                .words(&format!("operator --listen {} {}", port.address(), self.arguments));
        let mut command = invocation.into_command();
        if let Some(account) = &self.account {
            command.env("KUBECONFIG", self.cluster.kubeconfig_of(account, &self.server));
            // In a cluster it would be the pod's.
            command.env("RESEAT_OPERATOR_NAMESPACE", "reseat-system");
        }
        let log = self
            .cluster
            .plane
            .path(&format!("operator-{:08x}.log", rand::random::<u32>()));
        let process = Signals(Arc::new(Mutex::new(Process::spawn(&mut command, &log))));
        Operator {
            process,
            command: Mutex::new(command),
            log,
            port,
            _webhook: self.webhook,
            _on_plane: self.cluster.plane.operators.clone(),
        }
    }
}

/// A running operator. Dropping it kills it, and prints the end of its log if the test is failing.
#[must_use = "dropping the operator kills it"]
pub struct Operator {
    process: Signals,
    command: Mutex<Command>,
    log: PathBuf,
    port: Port,
    _webhook: Option<Port>,
    /// Keeps the control plane from going to another test while this runs.
    _on_plane: Arc<()>,
}

impl Operator {
    /// A handle that can be moved into a proxy's hook. It follows the operator across restarts.
    pub fn signals(&self) -> Signals {
        self.process.clone()
    }

    /// Sends SIGTERM, and waits for the end.
    pub fn terminate(&self) -> ExitStatus {
        self.process.send("TERM");
        self.wait_for_exit()
    }

    pub fn wait_for_exit(&self) -> ExitStatus {
        wait_for("the operator to exit", || self.exit_status())
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        lock(&self.process.0).exit_status()
    }

    /// Kills it if it still runs, and starts it again without waiting. The log goes on in the same file.
    pub fn respawn(&self) {
        let mut process = lock(&self.process.0);
        process.kill();
        *process = Process::spawn(&mut lock(&self.command), &self.log);
    }

    /// As [`Self::respawn`], and waits until it is ready.
    pub fn restart(&self) {
        self.respawn();
        self.wait_until_ready();
    }

    pub fn wait_until_ready(&self) {
        wait_until("the operator to be ready", || {
            lock(&self.process.0).assert_running();
            self.get("/readyz").is_some_and(|(code, _)| code == 200)
        });
    }

    /// The status and body at one of its routes, such as `/metrics`, if it answers.
    pub fn get(&self, path: &str) -> Option<(u16, String)> {
        http_get(&format!("http://{}{path}", self.port.address()))
    }

    /// The value of a series, given with its labels.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let (_, text) = self.get("/metrics").expect("metrics");
        let value = (text.lines()).find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok());
        value.unwrap_or_else(|| panic!("no {series} in:\n{text}"))
    }

    /// Whether `/metrics` has this line, such as `reseat_leader 1`.
    pub fn reports(&self, sample: &str) -> bool {
        self.get("/metrics")
            .is_some_and(|(_, text)| text.lines().any(|line| line == sample))
    }

    #[track_caller]
    pub fn wait_for_log(&self, words: &str) {
        wait_until(&format!("{words:?} in the operator's log"), || {
            self.log().contains(words)
        });
    }

    pub fn pid(&self) -> u32 {
        lock(&self.process.0).pid()
    }

    pub fn log(&self) -> String {
        lock(&self.process.0).log()
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        let mut process = lock(&self.process.0);
        process.kill();
        if thread::panicking() {
            eprintln!("---- the operator's log ends:\n{}\n----", process.log_tail(80));
        }
    }
}

#[derive(Clone)]
pub struct Signals(Arc<Mutex<Process>>);

impl Signals {
    /// SIGKILL. Returns once the process is gone.
    pub fn kill(&self) {
        lock(&self.0).kill();
    }

    /// SIGSTOP.
    pub fn freeze(&self) {
        self.send("STOP");
    }

    /// SIGCONT.
    pub fn thaw(&self) {
        self.send("CONT");
    }

    /// Any signal by its name, such as `TERM`. Does nothing once the process has ended, when its id may be another's.
    pub fn send(&self, name: &str) {
        let mut process = lock(&self.0);
        if process.exit_status().is_none() {
            signal(process.pid(), name);
        }
    }
}
