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
mod policies;
mod queue;
mod run_object;
mod runs;
mod watch;

use std::{
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use kube::Client;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::{
    cache::ResourceCache,
    lease::{Election, LeaseGuard},
    metrics::Metrics,
};
use crate::{
    execute::{Engine, Events, lock},
    source::ClusterCache,
};

const SWEEP_INTERVAL: Duration = Duration::from_secs(3);
/// The delay after a failure to remove a taint, which most likely means a missing permission.
const SWEEP_RETRY: Duration = Duration::from_secs(30);

pub struct Options {
    pub leader_elect: bool,
    /// If set, pods are evicted only in these namespaces.
    pub only_namespaces: Option<Vec<String>>,
    /// The name of this process in the Lease and in Events.
    pub identity: String,
}

/// The state that lasts as long as the process.
struct Operator {
    options: Options,
    client: Client,
    cluster: ClusterCache,
    resources: ResourceCache,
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
}

/// Runs until `shutdown` is cancelled. `client` must not retry by itself.
pub async fn serve(client: Client, listener: TcpListener, options: Options, shutdown: CancellationToken) {
    let operator = Arc::new(Operator {
        cluster: ClusterCache::start(client.clone()),
        resources: ResourceCache::start(&client),
        events: Events::start(client.clone(), &options.identity),
        metrics: Metrics::new(),
        engine: Mutex::default(),
        options,
        client,
        shutdown,
    });
    tokio::spawn(http::serve(listener, operator.clone()));

    if operator.options.leader_elect {
        let mut election = Election::new(operator.client.clone(), &operator.options.identity);
        while let Some(lease) = operator.shutdown.run_until_cancelled(election.acquire()).await {
            tracing::info!("leading");
            tokio::select! {
                biased;
                () = election.keep_renewing(&lease) => tracing::warn!("the lease is lost; standing by"),
                () = lead(&operator, lease.clone()) => election.release().await,
            }
        }
    } else {
        lead(&operator, LeaseGuard::open()).await;
    }
    operator.events.flush().await;
    tracing::info!("stopped");
}

/// Ends only when the process shuts down.
async fn lead(operator: &Arc<Operator>, lease: LeaseGuard) {
    let engine = Arc::new(Engine::new(
        operator.client.clone(),
        operator.cluster.clone(),
        operator.events.clone(),
    ));
    *lock(&operator.engine) = Arc::downgrade(&engine);
    let leader = Leader {
        operator: operator.clone(),
        engine,
        lease,
    };
    // Until the unfinished runs are known, their taints would look like leftovers and be removed.
    let startup = leader.engine.expect_resumption();
    tokio::select! {
        () = runs::supervise(&leader, startup) => {}
        () = policies::run_controllers(&leader) => {}
        () = sweep_taints(&leader) => {}
    }
    // There may be no successor, as when reseat is being removed.
    if let Ok(Err(error)) = tokio::time::timeout(Duration::from_secs(10), leader.engine.withdraw_taints()).await {
        tracing::warn!(%error, "cannot remove the steering taints");
    }
}

async fn sweep_taints(leader: &Leader) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        if let Err(error) = leader.engine.sweep_taints().await {
            tracing::warn!(%error, "cannot remove a steering taint that no run needs");
            leader.operator.metrics.count_error("sweep_taints");
            tokio::time::sleep(SWEEP_RETRY).await;
        }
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

impl Operator {
    /// Fails with the cause unless every watch is up to date.
    fn check_watches(&self) -> Result<(), String> {
        self.cluster.snapshot().map_err(|stale| stale.to_string())?;
        self.resources.read(|_| ())
    }
}
