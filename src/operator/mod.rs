//! The operator: it turns policies into runs, and executes each run.
//!
//! The watches, the probes and the metrics last as long as the process. Everything that writes to the cluster belongs
//! to a `Leader`, and is dropped as soon as the Lease may have been lost.

mod cache;
mod decision;
mod entries;
mod http;
mod lease;
mod metrics;
mod objects;
mod pause;
mod policies;
mod queue;
mod run_object;
mod run_task;
mod runs;
mod takeover;
mod watch;

use std::{
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use kube::Client;
pub use objects::is_namespace_name;
pub use pause::{PAUSE_CONFIG_MAP, PauseState, pause_config_map, watch_pause_switch};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::{
    cache::ResourceCache,
    lease::{Election, LeaseGuard},
    metrics::Metrics,
};
use crate::{
    api::{Executor, Phase},
    engine::{Engine, Events, lock},
    source::ClusterCache,
};

const SWEEP_INTERVAL: Duration = Duration::from_secs(3);
/// The delay after a failure to remove a taint, which most likely means a missing permission.
const SWEEP_RETRY: Duration = Duration::from_secs(30);

pub struct Options {
    /// Whether this is one of several replicas. Without it, the operator lets those take a free Lease first.
    pub leader_elect: bool,
    /// If set, pods are evicted only in these namespaces.
    pub only_namespaces: Option<Vec<String>>,
    /// The name of this process in the Lease and in Events.
    pub identity: String,
}

/// The state that lasts as long as the process.
pub struct Operator {
    options: Options,
    client: Client,
    cluster: ClusterCache,
    resources: ResourceCache,
    pause: tokio::sync::watch::Sender<PauseState>,
    events: Events,
    metrics: Metrics,
    /// The current leader's engine, for the metrics.
    engine: Mutex<Weak<Engine>>,
    /// Cancelled when the process is asked to stop.
    shutdown: CancellationToken,
}

/// The state that lasts from acquiring the Lease until losing it.
#[derive(Clone)]
struct Leader {
    operator: Arc<Operator>,
    engine: Arc<Engine>,
    lease: LeaseGuard,
    /// This process, as the statuses of its runs name it.
    executor: Executor,
}

impl Operator {
    /// Starts the watches, the probes and the metrics. `client` must not retry by itself.
    pub fn start(client: Client, listener: TcpListener, options: Options, shutdown: CancellationToken) -> Arc<Self> {
        let operator = Arc::new(Self {
            cluster: ClusterCache::start(client.clone()),
            resources: ResourceCache::start(&client),
            events: Events::start(client.clone(), &options.identity),
            pause: Default::default(),
            metrics: Metrics::new(),
            engine: Mutex::default(),
            options,
            client,
            shutdown,
        });
        tokio::spawn(http::serve(listener, operator.clone()));
        operator
    }

    /// Acts whenever it holds the Lease, until the shutdown. The default namespace of `client` is the operator's.
    pub async fn run(self: Arc<Self>, client: Client) {
        let executor = Executor {
            identity: self.options.identity.clone(),
            lease_namespace: client.default_namespace().to_owned(),
        };
        let namespace = executor.lease_namespace.clone();
        tokio::spawn(watch_pause_switch(client.clone(), namespace, self.pause.clone()));
        let mut election = Election::new(client.clone(), &executor, self.options.leader_elect);
        while let Some(lease) = self.shutdown.run_until_cancelled(election.acquire()).await {
            tracing::info!("leading");
            let engine = Arc::new(Engine::new(client.clone(), self.cluster.clone(), self.events.clone()));
            *lock(&self.engine) = Arc::downgrade(&engine);
            let leader = Leader {
                operator: self.clone(),
                engine,
                lease,
                executor: executor.clone(),
            };
            tokio::select! {
                biased;
                () = election.keep_renewing(&leader.lease) => tracing::warn!("the lease is lost; standing by"),
                () = lead(&leader) => election.release().await,
            }
        }
        self.events.flush().await;
        tracing::info!("stopped");
    }

    /// Fails with the cause unless every watch is up to date.
    fn check_watches(&self) -> Result<(), String> {
        self.cluster.snapshot().map_err(|stale| stale.to_string())?;
        self.resources.read(|_| ())?;
        match self.pause_state() {
            PauseState::On(_) => Ok(()),
            state => state.reason_to_hold().map_or(Ok(()), Err),
        }
    }

    fn pause_state(&self) -> PauseState {
        self.pause.borrow().clone()
    }
}

/// Ends only when the process shuts down.
async fn lead(leader: &Leader) {
    // Until the unfinished runs are known, their taints would look like leftovers and be removed.
    let startup = leader.engine.expect_resumption();
    tokio::select! {
        () = runs::supervise(leader, startup) => {}
        () = policies::run_controllers(leader) => {}
        () = sweep_taints(leader) => {}
    }
    // There may be no successor, as when reseat is being removed.
    if let Ok(Err(error)) = tokio::time::timeout(Duration::from_secs(10), leader.engine.withdraw_taints()).await {
        tracing::warn!(%error, "cannot remove the steering taints");
    }
}

async fn sweep_taints(leader: &Leader) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        if leader.others_may_be_steering() {
            continue;
        }
        if let Err(error) = leader.engine.sweep_taints().await {
            tracing::warn!(%error, "cannot remove a steering taint that no run needs");
            leader.operator.metrics.count_error("sweep_taints");
            tokio::time::sleep(SWEEP_RETRY).await;
        }
    }
}

impl Leader {
    /// Whether an operator with a Lease in another namespace is executing a run. Its taints are not leftovers.
    fn others_may_be_steering(&self) -> bool {
        let found = self.operator.resources.read(|resources| {
            let running = resources
                .runs
                .values()
                .filter(|run| run.summary.phase == Phase::Running);
            let mut executors = running.filter_map(|run| run.summary.executor.as_ref());
            executors.any(|executor| executor.lease_namespace != self.executor.lease_namespace)
        });
        found.unwrap_or(true)
    }
}

impl Options {
    /// Why the operator ignores this namespace's policies and runs, or `None` if it serves them.
    fn why_excluded(&self, namespace: Option<&str>) -> Option<String> {
        let (served, namespace) = self.only_namespaces.as_ref().zip(namespace)?;
        let message =
            || format!("this installation of reseat does not evict in namespace {namespace} (--only-namespaces)");
        served.iter().all(|name| name != namespace).then(message)
    }
}
