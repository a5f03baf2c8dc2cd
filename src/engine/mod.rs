//! Runs the executor against a real cluster: it performs each effect, and feeds the answer back.
//!
//! One [`Engine`] serves all runs of a process, so that they share one mover and one memory. What a run may
//! do, and where its status goes, is up to its [`RunOwner`]: the operator, or `reseat run`.

mod call;
mod converge;
mod driver;
mod events;
mod eviction;
mod live_pod;
mod memory;
mod permissions;
mod placeholders;
mod planning;
mod pod_changes;
mod semaphore;
mod stepped;
mod sweep;
mod taints;
mod webhooks;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use call::{CallError, call, persist, tls_provider};
use chrono::{DateTime, Utc};
pub use converge::{Pass, Sweep};
pub use events::{EVENT_CONTROLLER, Events, Severity};
use kube::Client;
pub use memory::{MEMORY_CONFIG_MAP, MemoryStore};
pub use permissions::{Missing, PERMISSION_MAX_AGE, Reach};
pub use stepped::MoveSource;
pub use sweep::{Leftover, log_sweep};
use tokio::sync::watch;
pub use webhooks::{
    EVICTIONS_PATH, OWN_EVICTION_ANNOTATION, PROBE_PATH, WebhookAddress, WebhookChange, WebhookEndpoint, WebhookKind,
    WebhookWriter, probe_denial,
};

use self::{permissions::KnownPermissions, semaphore::FairSemaphore};
use crate::{
    api::{Policy, RunStatus},
    cluster::Usage,
    executor::{Directive, Leftovers, NewPod, PolicyBackOff, RequesterId, RunEvent, RunIdentity, SharedState},
    source::{ClusterCache, Stale, UsageReader},
};

/// How many plans are worked out at once. Each takes a core, and memory for its working copy of the cluster.
const PLANNERS: usize = 2;

/// What the runs of one process share.
pub struct Engine {
    client: Client,
    cluster: ClusterCache,
    events: Events,
    usage: UsageReader,
    shared: Arc<Mutex<SharedState>>,
    memory: MemoryStore,
    nomination_webhook: WebhookWriter,
    eviction_webhook: WebhookWriter,
    leftovers: Mutex<Leftovers>,
    permissions: Mutex<KnownPermissions>,
    planners: FairSemaphore,
    /// Wakes the run whose turn it is to start a move.
    next_to_start: watch::Sender<Option<RequesterId>>,
    /// Wakes the converging loop when a run needs something new.
    needs_revision: watch::Sender<u64>,
    /// Wakes the runs when the loop has acted on that.
    converged: watch::Sender<()>,
    /// Each [`Resuming`] holds a clone, so that they can be counted.
    resuming: Arc<()>,
}

/// Asked before every step of a run, including the one that sends an eviction.
pub type Directives = Box<dyn Fn(DateTime<Utc>) -> Directive + Send>;

/// Whoever a run answers to.
pub trait RunOwner: Send + Sync {
    /// It stands apart from the owner, so that the run is stepped while `record` is under way, and is asked for again
    /// after each `record`.
    fn directives(&self) -> Directives;

    /// Stores the status. No pod is evicted until a status whose journal lists it is stored.
    fn record(&mut self, status: &RunStatus) -> impl Future<Output = Result<(), Interrupted>> + Send;

    fn observe(&mut self, event: &RunEvent);
}

/// Why a run was left unfinished. It can be resumed from the status that was last stored.
#[derive(Debug, thiserror::Error)]
pub enum Interrupted {
    #[error("the process is stopping")]
    Leaving,
    #[error("cannot store the run's status: {0}")]
    Status(CallError),
    #[error("cannot read the ConfigMap reseat-memory: {0}")]
    Memory(CallError),
    #[error("cannot read an earlier run: {0}")]
    PastRuns(CallError),
    #[error("cannot ask the API server for reseat's own permissions: {0}")]
    Permissions(CallError),
    #[error(transparent)]
    Stale(#[from] Stale),
    #[error("planning failed: {0}")]
    Planner(#[from] tokio::task::JoinError),
}

/// While it exists, no run starts a move.
pub struct Resuming {
    _counted: Arc<()>,
}

impl Engine {
    /// `client` must not retry by itself: a retried eviction could arrive minutes after it was decided on. The memory and
    /// the placeholders are kept in the client's default namespace.
    pub fn new(
        client: Client,
        cluster: ClusterCache,
        events: Events,
        webhook: Option<watch::Receiver<WebhookEndpoint>>,
    ) -> Self {
        let shared = Arc::<Mutex<SharedState>>::default();
        lock(&shared).desired.placeholders.namespace = client.default_namespace().into();
        Self {
            cluster,
            events,
            usage: UsageReader::new(client.clone()),
            memory: MemoryStore::new(client.clone(), shared.clone()),
            nomination_webhook: WebhookWriter::new(WebhookKind::Nomination, client.clone(), webhook.clone()),
            eviction_webhook: WebhookWriter::new(WebhookKind::Eviction, client.clone(), webhook),
            leftovers: Mutex::default(),
            permissions: Mutex::default(),
            planners: FairSemaphore::new(PLANNERS),
            next_to_start: watch::Sender::default(),
            needs_revision: watch::Sender::default(),
            converged: watch::Sender::default(),
            resuming: Arc::default(),
            shared,
            client,
        }
    }

    /// Take one for each run that is to be resumed, since the mover lacks that run's moves until then.
    pub fn expect_resumption(&self) -> Resuming {
        Resuming {
            _counted: self.resuming.clone(),
        }
    }

    fn is_awaiting_resumption(&self) -> bool {
        Arc::strong_count(&self.resuming) > 1
    }

    /// Wakes whoever has something to do after the shared state has changed.
    fn notify(&self, shared: &SharedState, now: DateTime<Utc>) {
        let (next, revision) = (shared.mover.next_to_start(now).cloned(), shared.desired.revision());
        (self.next_to_start).send_if_modified(|known| std::mem::replace(known, next) != *known);
        (self.needs_revision).send_if_modified(|known| std::mem::replace(known, revision) != revision);
    }

    pub fn serves_webhook(&self) -> bool {
        self.nomination_webhook.is_served()
    }

    /// Policies need it, and not moves, so the converging loop only ever deletes it.
    pub fn eviction_webhook(&self) -> &WebhookWriter {
        &self.eviction_webhook
    }

    /// Whether a pod that is being created must get the scheduling gate. Only one pod does for each move.
    pub fn gate(&self, pod: &NewPod<'_>) -> bool {
        lock(&self.shared).mover.gate(pod, Utc::now()).is_some()
    }

    /// Lets other runs evict the pods that this one meant to. Call it only when the run will not be resumed.
    pub fn free_reservations(&self, run: &RunIdentity) {
        lock(&self.shared).mover.free_reservations(&run.id);
    }

    pub fn moves_in_flight(&self) -> usize {
        lock(&self.shared).mover.moves().in_flight().count()
    }

    /// A `Usage` without figures, which says which of the policy's sources cannot be read.
    pub async fn usage_failures(&self, policy: &Policy, tenant: Option<&str>) -> Usage {
        self.usage.failures(policy, tenant).await
    }

    /// A `Usage` with only the prices of a cluster policy. None while they cannot be read.
    pub async fn prices(&self, policy: &Policy) -> Option<Usage> {
        self.usage.only_prices(policy).await
    }

    /// The policy's back-off, if its last run tripped the breaker and no move has worked since.
    pub async fn policy_back_off(&self, namespace: Option<&str>, name: &str) -> Option<PolicyBackOff> {
        // No run starts without reading the memory, so that is where a failure to read it is reported.
        let _ = self.memory.load_if_old().await;
        lock(&self.shared).memory.policy_back_off(namespace, name).cloned()
    }
}

/// No state behind these locks is ever left half changed, so one run's panic need not take the others down.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
