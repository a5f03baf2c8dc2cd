//! The operator: it turns policies into runs, and executes each run.
//!
//! The watches, the probes and the metrics last as long as the process. Everything that writes to the cluster belongs
//! to a `Leader`, and is dropped as soon as the Lease may have been lost.

mod annotation_warnings;
mod cache;
mod decision;
mod entries;
mod http;
mod interception;
mod lease;
mod metrics;
mod objects;
mod pause;
mod policies;
mod query;
mod queue;
mod run_object;
mod run_task;
mod run_watch;
mod runs;
mod sweep;
mod takeover;
mod watch;
mod webhook;

use std::{
    io,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use chrono::{TimeDelta, Utc};
use kube::Client;
pub use lease::LEASE_NAME;
pub use objects::{ObjectKey, ResourceType, decode_spec};
pub use pause::{PAUSE_CONFIG_MAP, PauseState, pause_config_map, watch_pause_switch};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
pub use webhook::{CertificateError, Webhook, WebhookOptions};

use self::{
    cache::ResourceCache,
    interception::{Interception, WebhookStatus},
    lease::{Election, LeaseGuard, Peers},
    metrics::Metrics,
};
use crate::{
    api::Executor,
    engine::{Engine, Events, lock},
    source::ClusterCache,
};

/// How long the leader takes to have the API server trust a new standby. The Service should send it nothing before.
const TIME_TO_BE_TRUSTED: TimeDelta = TimeDelta::seconds(4);
/// How long a replica that is stopping still answers reviews, since the Service drops it only some time later.
const LINGER: Duration = Duration::from_secs(5);

pub struct Options {
    /// Whether this is one of several replicas. Without it, the operator lets those take a free Lease first.
    pub leader_elect: bool,
    /// If set, pods are evicted only in these namespaces.
    pub only_namespaces: Option<Vec<String>>,
    /// See `InterceptionLimits`.
    pub max_tenant_delay: TimeDelta,
    pub serves_webhook: bool,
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
    /// The engine while this process leads, for the metrics and the webhook.
    engine: Mutex<Weak<Engine>>,
    peers: tokio::sync::watch::Sender<Peers>,
    interception: Interception,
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
    eviction_webhook: tokio::sync::watch::Sender<WebhookStatus>,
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
            peers: Default::default(),
            interception: Interception::default(),
            options,
            client,
            shutdown,
        });
        tokio::spawn(http::serve(listener, operator.clone()));
        operator
    }

    /// Acts whenever it holds the Lease, until the shutdown. The default namespace of `client` is the operator's.
    pub async fn run(self: Arc<Self>, client: Client, webhook: Option<Webhook>) -> io::Result<()> {
        let registration = webhook.map(|webhook| webhook.start(self.clone())).transpose()?;
        let endpoint = registration.as_ref().map(|own| own.endpoint.subscribe());
        if registration.is_some() {
            tokio::spawn(self.clone().follow_interceptors());
        }
        let executor = Executor {
            identity: self.options.identity.clone(),
            lease_namespace: client.default_namespace().to_owned(),
        };
        let namespace = executor.lease_namespace.clone();
        tokio::spawn(watch_pause_switch(client.clone(), namespace, self.pause.clone()));
        let mut election = Election::new(client.clone(), &executor, self.options.leader_elect, registration);
        while let Some(lease) = self.shutdown.run_until_cancelled(election.acquire()).await {
            tracing::info!("leading");
            let engine = Arc::new(Engine::new(
                client.clone(),
                self.cluster.clone(),
                self.events.clone(),
                endpoint.clone(),
            ));
            *lock(&self.engine) = Arc::downgrade(&engine);
            let leader = Leader {
                operator: self.clone(),
                engine,
                lease,
                executor: executor.clone(),
                eviction_webhook: Default::default(),
            };
            tokio::select! {
                biased;
                () = election.keep_renewing(&leader.lease) => tracing::warn!("the lease is lost; standing by"),
                () = lead(&leader) => break,
            }
        }
        election.leave().await;
        self.events.flush().await;
        if self.has_other_replicas() && self.interception.has_policies() {
            tokio::time::sleep(LINGER).await;
        }
        tracing::info!("stopped");
        Ok(())
    }

    fn has_other_replicas(&self) -> bool {
        self.peers.borrow().has_others
    }

    /// Fails with the cause while the API server may not trust this replica's webhook.
    fn check_webhook(&self) -> Result<(), String> {
        let Peers {
            leader, listed_since, ..
        } = &*self.peers.borrow();
        let is_trusted = listed_since.is_some_and(|since| leader.is_none() || Utc::now() - since >= TIME_TO_BE_TRUSTED);
        match is_trusted || !self.options.serves_webhook {
            true => Ok(()),
            false => Err("the leader has yet to learn of this replica's webhook from the Lease".to_owned()),
        }
    }

    /// Fails with the cause unless every watch is up to date.
    fn check_watches(&self) -> Result<(), String> {
        self.cluster.snapshot().map_err(|stale| stale.to_string())?;
        self.resources.read(|_| ())?;
        match self.pause_state() {
            PauseState::On(_) => Ok(()),
            state => state.reason_to_wait().map_or(Ok(()), Err),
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
        never = leader.keep_converging() => match never {},
        never = annotation_warnings::keep_warning(leader) => match never {},
        never = interception::keep_webhook_in_force(leader), if leader.engine.serves_webhook() => match never {},
        never = interception::create_runs(leader), if leader.engine.serves_webhook() => match never {},
    }
    leader.converge_before_exit().await;
}

impl Options {
    /// The namespaces in which a policy or a run of this namespace, or a cluster-scoped one, may evict. None: in all.
    fn namespaces_for(&self, own: Option<&str>) -> Option<Vec<String>> {
        own.map(|own| vec![own.to_owned()])
            .or_else(|| self.only_namespaces.clone())
    }

    /// Why the operator ignores this namespace's policies and runs, or `None` if it serves them.
    fn why_excluded(&self, namespace: Option<&str>) -> Option<String> {
        let (served, namespace) = self.only_namespaces.as_ref().zip(namespace)?;
        let message = || {
            format!(
                "this installation of reseat does not evict in namespace {namespace}; \
                 ask the cluster's administrator to add it to --only-namespaces"
            )
        };
        served.iter().all(|name| name != namespace).then(message)
    }
}
