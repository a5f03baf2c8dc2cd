//! The policy controller. It starts each policy's runs when they are due, prunes old ones, and writes its status.

mod bill;
mod health;
mod node_changes;
mod past_runs;
mod pending_pods;
mod reconcile;
mod triggers;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use chrono::{DateTime, Utc};
use futures::{Stream, StreamExt, stream};
use hashbrown::HashMap;
use kube::runtime::{
    Controller,
    controller::{self, Action},
};
use tokio::sync::watch;

use self::{
    node_changes::NodeBursts,
    reconcile::{PolicyState, Reconciliation},
};
use super::{
    Leader,
    entries::PolicyEntry,
    objects::{ObjectKey, ResourceType},
};
use crate::engine::{CallError, lock};

/// How many policies of each scope are reconciled at once.
const CONCURRENCY: u16 = 8;
/// The delay after a failed request.
const RETRY: Duration = Duration::from_secs(10);
/// The delay while a watch is not up to date, or the Lease may have been lost.
const RECHECK: Duration = Duration::from_millis(500);

struct Context {
    leader: Leader,
    bursts: NodeBursts,
    states: Mutex<HashMap<ObjectKey, PolicyState>>,
}

#[derive(Debug, thiserror::Error)]
#[error("{source}")]
struct RequestFailed {
    /// The label of `reseat_api_errors_total`.
    operation: &'static str,
    source: CallError,
}

/// Never ends. Dropping it cancels every reconciliation.
pub async fn run_controllers(leader: &Leader) {
    let context = Arc::new(Context {
        leader: leader.clone(),
        bursts: NodeBursts::default(),
        states: Mutex::default(),
    });
    tokio::join!(
        context.bursts.follow(&leader.operator),
        run_controller(&context, false),
        run_controller(&context, true),
    );
}

/// The controller is fed from the operator's cache. Watches of its own would keep every run's whole status in memory.
async fn run_controller(context: &Arc<Context>, namespaced: bool) {
    let (store, changed) = context.leader.operator.resources.subscribe_to_policies(namespaced);
    let changed = changed.map(|policy| Ok(Arc::unwrap_or_clone(policy)));
    Controller::for_stream_with(changed, store, ResourceType::Policy.resource(namespaced))
        .with_config(controller::Config::default().concurrency(CONCURRENCY))
        .reconcile_all_on(ticks(context.leader.eviction_webhook.subscribe()))
        .reconcile_all_on(ticks(context.leader.operator.pause.subscribe()))
        .run(reconcile, retry_later, context.clone())
        .for_each(async |result| {
            // Every policy is requeued, so this also comes once for each that was deleted.
            if let Err(controller::Error::ObjectNotFound(policy)) = result {
                let (namespace, name) = (policy.namespace, policy.name);
                let key = ObjectKey { namespace, name };
                lock(&context.states).remove(&key);
                context.bursts.forget_until(&key, DateTime::<Utc>::MAX_UTC);
            }
        })
        .await;
}

async fn reconcile(policy: Arc<PolicyEntry>, context: Arc<Context>) -> Result<Action, RequestFailed> {
    let (leader, key) = (&context.leader, &policy.meta.key);
    let runs = leader.operator.resources.read(|resources| resources.runs_of(key));
    let (Ok(runs), true) = (runs, leader.lease.is_held()) else {
        return Ok(Action::requeue(RECHECK));
    };
    let known = lock(&context.states).remove(key);
    let known = known.filter(|state| state.uid == policy.meta.uid);
    let state = known.unwrap_or_else(|| PolicyState::new(&policy));

    let mut reconciliation = Reconciliation::new(leader, &policy, runs, state, &context.bursts);
    let result = reconciliation.run().await;
    let delay = (reconciliation.requeue_at - Utc::now()).to_std().unwrap_or_default();
    lock(&context.states).insert(key.clone(), reconciliation.state);
    result.map(|()| Action::requeue(delay))
}

fn retry_later(policy: Arc<PolicyEntry>, failure: &RequestFailed, context: Arc<Context>) -> Action {
    failure.report(&context.leader, &policy);
    Action::requeue(RETRY)
}

impl RequestFailed {
    fn report(&self, leader: &Leader, policy: &PolicyEntry) {
        let (operation, error) = (self.operation, &self.source);
        tracing::warn!(policy = %policy.meta.key, operation, %error, "a request failed, and will be retried");
        leader.operator.metrics.count_error(operation);
    }
}

fn ticks<T: Send + Sync>(changes: watch::Receiver<T>) -> impl Stream<Item = ()> + Send {
    stream::unfold(changes, async |mut changes| {
        changes.changed().await.ok().map(|()| ((), changes))
    })
}
