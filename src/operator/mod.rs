//! The operator: it turns policies into runs, and sees each run through.
//!
//! The watches, the probes and the metrics last as long as the process. All that writes to the cluster belongs to a
//! `Term` of leadership, and is dropped the moment that the lease may have been lost.

mod admission;
mod catalog;
mod http;
mod lease;
mod line;
mod metrics;
mod node_changes;
mod objects;
mod policies;
mod run_object;
mod runs;

use std::{
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use kube::Client;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::{
    catalog::Catalog,
    lease::{Election, Fence},
    metrics::Metrics,
};
use crate::{
    execute::{Engine, Events, lock},
    source::ClusterCache,
};

const SWEEP_EVERY: Duration = Duration::from_secs(3);
/// After a failed sweep, which most likely lacks a permission.
const SWEEP_RETRY: Duration = Duration::from_secs(30);

pub struct Options {
    pub leader_elect: bool,
    /// If set, pods are evicted only in these namespaces.
    pub only_namespaces: Option<Vec<String>>,
    /// What the lease and Events call this process.
    pub identity: String,
}

/// What lasts as long as the process.
struct Operator {
    options: Options,
    client: Client,
    live: ClusterCache,
    catalog: Catalog,
    events: Events,
    metrics: Metrics,
    /// The engine of the present term, for the metrics.
    engine: Mutex<Weak<Engine>>,
    /// Cancelled when the process is asked to stop.
    leaving: CancellationToken,
}

/// One stretch of leadership.
#[derive(Clone)]
struct Term {
    operator: Arc<Operator>,
    engine: Arc<Engine>,
    fence: Fence,
}

/// Runs until `leaving` is cancelled. `client` must not retry by itself.
pub async fn serve(client: Client, listener: TcpListener, options: Options, leaving: CancellationToken) {
    let operator = Arc::new(Operator {
        live: ClusterCache::start(client.clone()),
        catalog: Catalog::start(&client),
        events: Events::start(client.clone(), &options.identity),
        metrics: Metrics::new(),
        engine: Mutex::default(),
        options,
        client,
        leaving,
    });
    tokio::spawn(http::serve(listener, operator.clone()));

    if operator.options.leader_elect {
        let mut election = Election::new(operator.client.clone(), &operator.options.identity);
        while let Some(fence) = operator.leaving.run_until_cancelled(election.win()).await {
            tracing::info!("leading");
            tokio::select! {
                biased;
                () = election.hold(&fence) => tracing::warn!("the lease is lost; standing by"),
                () = lead(&operator, fence.clone()) => election.resign().await,
            }
        }
    } else {
        lead(&operator, Fence::open()).await;
    }
    operator.events.flush().await;
    tracing::info!("stopped");
}

/// Ends only when the process is leaving.
async fn lead(operator: &Arc<Operator>, fence: Fence) {
    let engine = Arc::new(Engine::new(
        operator.client.clone(),
        operator.live.clone(),
        operator.events.clone(),
    ));
    *lock(&operator.engine) = Arc::downgrade(&engine);
    let term = Term {
        operator: operator.clone(),
        engine,
        fence,
    };
    // The taints of the runs that are to be resumed must not be swept before those runs are known.
    let surveying = term.engine.expect_resumption();
    tokio::select! {
        () = runs::supervise(&term, surveying) => {}
        () = policies::reconcile(&term) => {}
        () = sweep_taints(&term) => {}
    }
    // There may be no successor, as when reseat is being removed.
    if let Ok(Err(error)) = tokio::time::timeout(Duration::from_secs(10), term.engine.withdraw_taints()).await {
        tracing::warn!(%error, "cannot remove the steering taints");
    }
}

async fn sweep_taints(term: &Term) {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        if let Err(error) = term.engine.sweep_taints().await {
            tracing::warn!(%error, "cannot remove a steering taint that no run wants");
            term.operator.metrics.count_error("sweep_taints");
            tokio::time::sleep(SWEEP_RETRY).await;
        }
    }
}

impl Options {
    /// Why a namespace's policies and runs are not acted on, if so.
    fn excludes(&self, namespace: Option<&str>) -> Option<String> {
        let (served, namespace) = self.only_namespaces.as_ref().zip(namespace)?;
        let message =
            || format!("this installation of reseat does not evict in namespace {namespace} (--only-namespaces)");
        served.iter().all(|name| name != namespace).then(message)
    }
}

impl Operator {
    /// Fails with the cause unless every watch is current.
    fn currency(&self) -> Result<(), String> {
        self.live.snapshot().map_err(|stale| stale.to_string())?;
        self.catalog.read(|_| ())
    }
}
