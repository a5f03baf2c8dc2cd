//! The one loop that brings the cluster into line with what the moves and goals need: reseat's taints, the webhook
//! configuration, the placeholders, and the marks on pods that no move follows. The operator, `reseat run` and `reseat undo` differ only
//! in the [`Sweep`] that they ask for.
//!
//! - The operator sweeps steering taints, the webhook and placeholders every 3 s, unless a run has yet to be resumed,
//!   another operator executes one, or runs cannot be read. It also takes expired keep-empty taints, gates after 3 s,
//!   released pods whose lease has expired, and failed nominations that no goal needs.
//! - `reseat run` sweeps steering taints before and after its run, the same pods, and its own pods after its run.
//! - `reseat undo` sweeps everything.
//!
//! An overdue gate is lifted without the cache. The webhook sees a pod before it has a UID, so that pod is found by its
//! owner.

use std::{convert::Infallible, time::Duration};

use chrono::Utc;
use tokio::time::{Instant, sleep, timeout};

use super::{CallError, Engine, Leftover, WebhookChange, WebhookKind, lock, placeholders, taints};
use crate::{
    executor::{SweepScope, SyncFailure, TaintSweep},
    plan::NamespaceSet,
    source::Stale,
};

/// The loop also wakes this often when no need has changed, to retry a write or to restore a taint.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const SWEEP_INTERVAL: Duration = Duration::from_secs(3);
/// Shorter, since a gate keeps a pod from being scheduled.
const POD_SWEEP_INTERVAL: Duration = Duration::from_millis(1500);
const RESWEEP_INTERVAL: Duration = Duration::from_millis(250);

/// What a pass removes although this process did not put it there. By default, nothing.
#[derive(Clone, Default)]
pub struct Sweep {
    pub pods: Option<SweepScope>,
    /// If set, only these namespaces' pods are touched.
    pub namespaces: Option<Vec<String>>,
    pub taints: Option<TaintSweep>,
    pub nomination_webhook: bool,
    /// Only for [`Engine::converge`].
    pub eviction_webhook: bool,
    pub placeholders: bool,
}

/// The result of a pass over one part.
pub enum Pass {
    Taints(Result<(), CallError>),
    /// With whether it deleted the configuration.
    Webhook(WebhookKind, Result<bool, CallError>),
    Placeholders(Result<(), CallError>),
    Pods(Vec<Leftover>),
}

impl Engine {
    /// No run gets its taints or the webhook without it. The parts do not wait for each other.
    pub async fn keep_converging(&self, sweep: impl Fn() -> Sweep, observe: impl Fn(Pass)) -> Infallible {
        let (sweep, observe) = (|is_due: bool| is_due.then(&sweep).unwrap_or_default(), &observe);
        let (never, ..) = tokio::join!(
            self.repeat(SWEEP_INTERVAL, |is_due| async move {
                observe(Pass::Taints(self.converge_taints(&sweep(is_due)).await));
            }),
            self.repeat(SWEEP_INTERVAL, |is_due| async move {
                observe(Pass::Webhook(
                    WebhookKind::Nomination,
                    self.converge_webhook(&sweep(is_due)).await,
                ));
            }),
            self.repeat(SWEEP_INTERVAL, |is_due| async move {
                observe(Pass::Placeholders(self.converge_placeholders(&sweep(is_due)).await));
            }),
            self.repeat(POD_SWEEP_INTERVAL, |is_due| async move {
                let sweep = sweep(is_due);
                if let (Some(_), Ok(found)) = (&sweep.pods, self.converge_pods(&sweep).await) {
                    observe(Pass::Pods(found));
                }
            }),
        );
        never
    }

    /// Converges until no pod needs a further step or the time is up, and returns the pods that are left. Each part is
    /// tried whatever becomes of the others, since a user may be allowed only some of them.
    pub async fn converge(
        &self,
        sweep: &Sweep,
        limit: Duration,
        mut observe: impl FnMut(Pass),
    ) -> Result<Vec<Leftover>, Stale> {
        let started = Instant::now();
        if sweep.eviction_webhook {
            let change = self.eviction_webhook.write(&NamespaceSet::default(), || false).await;
            observe(Pass::Webhook(
                WebhookKind::Eviction,
                change.map(|change| change == WebhookChange::Deleted),
            ));
        }
        // No gate is given once the webhook has gone, so that goes before the pods are looked at.
        let webhook_then_pods = async { (self.converge_webhook(sweep).await, self.converge_pods(sweep).await) };
        let (taints, (webhook, mut pods)) = tokio::join!(self.converge_taints(sweep), webhook_then_pods);
        observe(Pass::Placeholders(self.converge_placeholders(&Sweep::default()).await));
        observe(Pass::Taints(taints));
        observe(Pass::Webhook(WebhookKind::Nomination, webhook));
        loop {
            let found = pods?;
            observe(Pass::Pods(found.clone()));
            if found.is_empty() {
                return Ok(found);
            }
            sleep(RESWEEP_INTERVAL).await;
            if started.elapsed() >= limit {
                let still_there = self.find_leftovers(sweep)?;
                let is_left = |swept: &Leftover| still_there.iter().any(|other| other.pod.uid == swept.pod.uid);
                return Ok(found.into_iter().filter(is_left).collect());
            }
            pods = self.converge_pods(sweep).await;
        }
    }

    /// Makes a pass whenever a need changes, and tells it whether a sweep is due too.
    async fn repeat<F: Future<Output = ()>>(&self, sweep_interval: Duration, pass: impl Fn(bool) -> F) -> Infallible {
        let (mut needs, mut next_sweep) = (self.needs_revision.subscribe(), Instant::now() + sweep_interval);
        loop {
            needs.mark_unchanged();
            let is_sweep_due = Instant::now() >= next_sweep;
            pass(is_sweep_due).await;
            if is_sweep_due {
                next_sweep = Instant::now() + sweep_interval;
            }
            let _ = timeout(POLL_INTERVAL, needs.changed()).await;
        }
    }

    /// It stops at the first failure, which would most likely repeat itself. The other nodes stay due.
    async fn converge_taints(&self, sweep: &Sweep) -> Result<(), CallError> {
        // Until every unfinished run is resumed, its taints would look like leftovers.
        let sweep = sweep.taints.map(|sweep| {
            if self.is_awaiting_resumption() {
                TaintSweep::Expired
            } else {
                sweep
            }
        });
        let (revision, due) = {
            let taints = &mut lock(&self.shared).desired.taints;
            // A snapshot copies the lists of nodes and namespaces, and the webhook waits for this lock.
            let needs_cluster = sweep.is_some() || taints.has_writes_to_check();
            let cluster = needs_cluster.then(|| self.cluster.snapshot().ok()).flatten();
            (taints.revision(), taints.due(cluster.as_ref(), sweep, Utc::now()))
        };
        let mut result = Ok(());
        for (node, sweep) in due {
            let edit = lock(&self.shared).desired.taints.begin_write(&node, sweep);
            result = taints::write(&self.client, &node, edit).await;
            let outcome = result.as_ref().copied().map_err(CallError::to_sync_failure);
            lock(&self.shared).desired.taints.end_write(&node, outcome, Utc::now());
            if let Err(error) = &result {
                tracing::warn!(node = node.as_str(), %error, "cannot edit reseat's taints");
                break;
            }
        }
        if lock(&self.shared).desired.taints.end_pass(revision, Utc::now()) {
            self.converged.send_replace(());
        }
        result
    }

    /// It stops at the first write without an answer, so that no placeholder goes before its successor exists.
    async fn converge_placeholders(&self, sweep: &Sweep) -> Result<(), CallError> {
        let sweeps = sweep.placeholders && !self.is_awaiting_resumption();
        let cluster = sweeps.then(|| self.cluster.snapshot().ok()).flatten();
        let (revision, due) = {
            let desired = &mut lock(&self.shared).desired.placeholders;
            (desired.revision(), desired.due(cluster.as_ref(), Utc::now()))
        };
        let mut result = Ok(());
        for write in due {
            lock(&self.shared).desired.placeholders.begin_write(&write);
            let (client, name) = (&self.client, &*write.name);
            let written = match &write.create {
                Some(own) => {
                    let class =
                        (self.cluster.snapshot().ok()).and_then(|own| own.priority_class(placeholders::PRIORITY_CLASS));
                    placeholders::create(client, name, own, class.is_some()).await
                }
                None => placeholders::delete(client, client.default_namespace(), name).await,
            };
            let outcome = written.as_ref().copied().map_err(CallError::to_sync_failure);
            lock(&self.shared)
                .desired
                .placeholders
                .end_write(name, outcome, Utc::now());
            if let Err(error) = written {
                tracing::warn!(pod = name, %error, "cannot create or delete a placeholder");
                let is_transient = error.is_transient();
                result = Err(error);
                if is_transient {
                    break;
                }
            }
        }
        if lock(&self.shared).desired.placeholders.end_pass(revision, Utc::now()) {
            self.converged.send_replace(());
        }
        result
    }

    async fn converge_webhook(&self, sweep: &Sweep) -> Result<bool, CallError> {
        let (revision, due) = {
            let webhook = &mut lock(&self.shared).desired.webhook;
            if self.nomination_webhook.has_endpoint_changed() {
                webhook.rewrite();
            }
            let sweeps = sweep.nomination_webhook && !self.is_awaiting_resumption();
            (webhook.revision(), webhook.begin_write(sweeps, Utc::now()))
        };
        let mut result = Ok(false);
        if let Some(namespaces) = due {
            let is_needed = || lock(&self.shared).desired.webhook.is_needed();
            let change = self
                .nomination_webhook
                .write(&NamespaceSet::Only(namespaces), is_needed)
                .await;
            let outcome = match &change {
                Ok(WebhookChange::Unconfirmed) => Err(SyncFailure::Transient),
                Ok(_) => Ok(()),
                Err(error) => {
                    tracing::warn!(%error, "cannot change the webhook configuration");
                    Err(error.to_sync_failure())
                }
            };
            lock(&self.shared).desired.webhook.end_write(outcome, Utc::now());
            result = change.map(|change| change == WebhookChange::Deleted);
        }
        if lock(&self.shared).desired.webhook.end_pass(revision, Utc::now()) {
            self.converged.send_replace(());
        }
        result
    }
}
