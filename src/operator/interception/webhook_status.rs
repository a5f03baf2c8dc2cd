//! Keeps the webhook on evictions in force for the policies that intercept, and says for which of them it is.

use std::{convert::Infallible, sync::Arc, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

use super::are_same;
use crate::{
    engine::{CallError, WebhookChange},
    operator::{Leader, Operator},
    plan::{Interceptor, NamespaceSet},
};

/// Namespaces and replicas come and go without a change to any policy.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How often it is checked that nobody has deleted the configuration, or cut the API server off.
const PROBE_INTERVAL: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_secs(3);

#[derive(Clone, Default)]
pub struct WebhookStatus {
    /// The policies in whose namespaces the API server is known to call the webhook.
    serves: Arc<[Arc<Interceptor>]>,
    pub failure: Option<String>,
}

impl WebhookStatus {
    pub fn serves(&self, interceptor: &Arc<Interceptor>) -> bool {
        self.serves.iter().any(|served| Arc::ptr_eq(served, interceptor))
    }
}

/// The last write, and when it is to be checked or repeated.
struct Written {
    namespaces: NamespaceSet,
    has_worked: bool,
    due: Instant,
}

pub async fn keep_webhook_in_force(leader: &Leader) -> Infallible {
    let (operator, writer) = (&leader.operator, leader.engine.eviction_webhook());
    let (mut changes, mut written) = (operator.interception.interceptors.subscribe(), None::<Written>);
    loop {
        changes.mark_unchanged();
        if let Some((interceptors, namespaces)) = wanted(operator) {
            let is_same = |last: &Written| last.namespaces == namespaces && !writer.has_endpoint_changed();
            written = written.filter(is_same);
            if let Some(last) = written.take_if(|last| Instant::now() >= last.due) {
                // An API server that does not answer evicts nothing either.
                let is_in_force = async || last.namespaces.is_empty() || writer.is_in_force().await.unwrap_or(true);
                let due = Instant::now() + PROBE_INTERVAL;
                written = (last.has_worked && is_in_force().await).then_some(Written { due, ..last });
            }
            if written.is_none() {
                let is_needed = || wanted(operator).is_none_or(|(_, now)| !now.is_empty());
                let result = writer.write(&namespaces, is_needed).await;
                written = note_result(leader, namespaces, result);
            }
            if written.as_ref().is_some_and(|last| last.has_worked) {
                publish(
                    &leader.eviction_webhook,
                    WebhookStatus {
                        serves: interceptors,
                        failure: None,
                    },
                );
            }
        }
        let _ = timeout(POLL_INTERVAL, changes.changed()).await;
    }
}

/// None while that is not known. The configuration then stays as it is.
fn wanted(operator: &Operator) -> Option<(Arc<[Arc<Interceptor>]>, NamespaceSet)> {
    let interceptors = operator.interception.interceptors.borrow().clone()?;
    if interceptors.is_empty() || operator.holds_no_evictions() {
        return Some(Default::default());
    }
    let cluster = operator.cluster.snapshot().ok()?;
    let namespaces = (operator.interception_limits()).namespaces(interceptors.iter().map(|it| &**it), &cluster);
    Some((interceptors, namespaces))
}

fn note_result(leader: &Leader, namespaces: NamespaceSet, result: Result<WebhookChange, CallError>) -> Option<Written> {
    let (has_worked, delay) = match result {
        Ok(WebhookChange::Unconfirmed) => return None,
        Ok(_) => (true, PROBE_INTERVAL),
        Err(error) => {
            tracing::warn!(%error, "cannot change the webhook on evictions");
            leader.operator.metrics.count_error("write_eviction_webhook");
            if !error.is_transient() {
                let failure = Some(error.to_string());
                publish(
                    &leader.eviction_webhook,
                    WebhookStatus {
                        failure,
                        ..WebhookStatus::default()
                    },
                );
            }
            (false, RETRY_DELAY)
        }
    };
    let due = Instant::now() + delay;
    Some(Written {
        namespaces,
        has_worked,
        due,
    })
}

/// Each change has every policy reconciled.
fn publish(status: &watch::Sender<WebhookStatus>, new: WebhookStatus) {
    status.send_if_modified(|known| {
        let is_same = known.failure == new.failure && are_same(&known.serves, &new.serves);
        *known = new;
        !is_same
    });
}
