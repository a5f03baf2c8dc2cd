//! Carries out plans: paces the moves, checks each again, evicts, and follows every replacement.
//!
//! One [`Engine`] serves all the runs of a process, so that they share one ledger of moves, one memory and one turn to
//! evict. What a run is told, and where its status goes, is up to its [`RunOwner`]: the operator, or `reseat run`.

mod call;
mod events;
mod evict;
mod flight;
mod ledger;
mod memory;
mod pacing;
mod planning;
mod run;
mod steering;
mod turns;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

pub use call::{CallError, call, persist};
use chrono::{DateTime, Utc};
pub use events::{Events, Severity};
use kube::Client;
pub use ledger::Resuming;
pub use run::clear_to_evict;

use self::{ledger::Ledger, memory::Memory, steering::Steering, turns::Turns};
use crate::{
    api::{Eviction, Policy, RunStatus, SkipReason},
    report::{Caps, RunState},
    source::{ClusterCache, Stale, UsageReader},
};

/// How many plans are worked out at once. Each takes a core, and memory for its draft.
const PLANNERS: usize = 2;

/// What the runs of one process share.
pub struct Engine {
    client: Client,
    events: Events,
    usage: UsageReader,
    ledger: Ledger,
    memory: Memory,
    steering: Steering,
    planning: Turns,
    evicting: Turns,
}

/// Which run this is, and how far it may reach.
#[derive(Clone, Debug)]
pub struct RunIdentity {
    /// Tells this run from all others, across restarts.
    pub id: Arc<str>,
    /// What Events call the run, such as `DeschedulingRun even-1767225600`.
    pub title: String,
    /// The namespace of a namespaced run.
    pub tenant: Option<String>,
    /// If set, only pods of these namespaces are evicted or named.
    pub namespaces: Option<Vec<String>>,
    /// Runs of one tenant that agree in this share their `limits.rate`.
    pub policy_name: String,
    pub caps: Caps,
}

/// Whoever a run answers to.
pub trait RunOwner: Send + Sync {
    /// Asked before every step, and last of all just before each eviction.
    fn directive(&self, now: DateTime<Utc>) -> Directive;

    /// Stores the status. No pod is evicted until a status that holds the intent is stored.
    fn record(&mut self, status: &RunStatus) -> impl Future<Output = Result<(), Interrupted>> + Send;

    fn observe(&mut self, event: RunEvent<'_>);
}

pub enum Directive {
    /// Go on, under the policy as it now stands.
    Go(Arc<Policy>),
    /// Evict nothing for the moment.
    Hold(String),
    /// Evict nothing more, and end in this way.
    Stop(RunState),
    /// Leave the run unfinished, for another process to resume.
    Leave,
}

/// Something that happened in a run.
#[derive(Clone, Copy)]
pub enum RunEvent<'a> {
    Planned(Duration),
    Evicted(&'a Eviction),
    /// The API server did not carry out an eviction.
    Refused {
        pod: &'a str,
        reason: SkipReason,
        message: &'a str,
    },
    /// A move has its outcome. `strategy` is the kind of strategy, never a name that a user chose.
    Finished {
        row: &'a Eviction,
        strategy: &'static str,
        took: Duration,
        missed: bool,
        trouble: Option<&'a str>,
    },
}

impl RunEvent<'_> {
    pub fn log(self) {
        match self {
            Self::Planned(_) => {}
            Self::Evicted(row) => {
                tracing::info!(
                    pod = row.pod,
                    from = row.from,
                    strategy = row.strategy,
                    why = row.why,
                    "evicted"
                );
            }
            Self::Refused { pod, reason, message } => tracing::warn!(pod, %reason, answer = message, "not evicted"),
            Self::Finished {
                row,
                trouble: Some(trouble),
                ..
            } => {
                tracing::warn!(pod = row.pod, outcome = %row.outcome, "{trouble}");
            }
            Self::Finished { row, .. } => {
                tracing::info!(pod = row.pod, outcome = %row.outcome, to = row.to, replacement = row.replacement, "done");
            }
        }
    }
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
    #[error("cannot tell whether {pod} was evicted: {cause}")]
    Unresolved { pod: String, cause: CallError },
    #[error(transparent)]
    Stale(#[from] Stale),
    #[error("planning failed: {0}")]
    Planner(#[from] tokio::task::JoinError),
}

impl Engine {
    /// `client` must not retry by itself: a retried eviction could land minutes after it was decided on. The memory is
    /// kept in the client's default namespace.
    pub fn new(client: Client, live: ClusterCache, events: Events) -> Self {
        Self {
            events,
            usage: UsageReader::new(client.clone()),
            ledger: Ledger::new(live),
            memory: Memory::new(client.clone()),
            steering: Steering::new(client.clone()),
            planning: Turns::new(PLANNERS),
            evicting: Turns::new(1),
            client,
        }
    }

    /// Holds back every run's evictions until it is dropped. Take one for each run that is to be resumed, since the
    /// ledger lacks that run's moves until then.
    pub fn expect_resumption(&self) -> Resuming {
        self.ledger.expect_resumption()
    }

    /// Removes the steering taints that no run wants, such as those that a crash left.
    pub async fn sweep_taints(&self) -> Result<(), CallError> {
        if self.ledger.is_resuming() {
            return Ok(());
        }
        let tainted = self
            .ledger
            .look()
            .map(|view| steering::tainted(&view.cluster))
            .unwrap_or_default();
        self.steering.sweep(tainted).await
    }

    /// Removes the taints of runs that were left unfinished. Whoever resumes them sets them again.
    pub async fn withdraw_taints(&self) -> Result<(), CallError> {
        self.steering.withdraw().await
    }

    /// Lets other runs have the pods that this one meant to evict. An interrupted run keeps them until it is resumed,
    /// since it will count each that has gone by then as its own eviction.
    pub fn release_pods(&self, job: &RunIdentity) {
        self.ledger.release(&job.id, |_| false);
    }

    pub fn moves_in_flight(&self) -> usize {
        self.ledger.in_flight()
    }
}

impl RunIdentity {
    /// Runs in one lane queue behind each other for a turn, so that many runs of one tenant crowd out nobody else.
    fn lane(&self) -> &str {
        self.tenant.as_deref().unwrap_or(&self.id)
    }

    fn reaches(&self, namespace: &str) -> bool {
        self.namespaces
            .as_ref()
            .is_none_or(|allowed| allowed.iter().any(|name| name == namespace))
    }

    fn rate_key(&self) -> String {
        format!("{}/{}", self.tenant.as_deref().unwrap_or_default(), self.policy_name)
    }
}

/// No state behind these locks is ever left half changed, so one run's panic need not take the others down.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
