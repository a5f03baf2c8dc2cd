//! Leader election on a Lease. Every operator takes part, with or without `--leader-elect`, so that two never act at once.

mod process;
mod reader;

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{Api, Client, ResourceExt, api::PostParams};
pub use reader::LeaseReader;
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout, timeout_at},
};

use self::{
    process::Process,
    reader::{HOLDER_ANNOTATION, HolderDetails, Observation, REPLICAS_HEAD_START},
};
use crate::{
    api::Executor,
    engine::{CallError, call, lock},
};

const NAME: &str = "reseat";
/// Others take over when the lease has not changed for this long.
const LEASE_DURATION: Duration = Duration::from_secs(15);
/// The leader stops this long after it sent its last renewal that succeeded, which leaves time for requests to land.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
pub const RETRY_PERIOD: Duration = Duration::from_secs(2);
/// So that one hanging request does not use up all of `RENEW_DEADLINE`.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(4);

/// Says whether this process is certain to be the leader. It goes by the clock, so it is right even in a process that
/// has just been unfrozen and whose lease task has not run yet.
#[derive(Clone)]
pub struct LeaseGuard(Arc<Mutex<Instant>>);

impl LeaseGuard {
    pub fn is_held(&self) -> bool {
        Instant::now() < *lock(&self.0)
    }
}

/// The Lease also tells a standby where the leader serves the webhook.
pub struct WebhookAddresses {
    pub own: Option<SocketAddr>,
    pub of_holder: watch::Sender<Option<SocketAddr>>,
}

pub struct Election {
    leases: Api<Lease>,
    reader: LeaseReader,
    namespace: String,
    /// This process.
    candidate: HolderDetails,
    holder_webhook: watch::Sender<Option<SocketAddr>>,
    /// The reason for waiting that was logged last.
    logged: Option<String>,
}

impl Election {
    pub fn new(client: Client, executor: &Executor, leader_elect: bool, webhook: WebhookAddresses) -> Self {
        let leases = Api::namespaced(client, &executor.lease_namespace);
        Self {
            reader: LeaseReader::new(leases.clone()),
            leases,
            namespace: executor.lease_namespace.clone(),
            candidate: HolderDetails {
                identity: executor.identity.clone(),
                leader_elect,
                process: Process::current(),
                webhook: webhook.own,
            },
            holder_webhook: webhook.of_holder,
            logged: None,
        }
    }

    pub async fn acquire(&mut self) -> LeaseGuard {
        loop {
            let sent = Instant::now();
            if self.attempt().await == Some(true) {
                return LeaseGuard(Arc::new(Mutex::new(sent + RENEW_DEADLINE)));
            }
            sleep(RETRY_PERIOD).await;
        }
    }

    /// Renews the lease, and returns when it may have been lost.
    pub async fn keep_renewing(&mut self, lease: &LeaseGuard) {
        let LeaseGuard(until) = lease;
        while lease.is_held() {
            let deadline = *lock(until);
            let renewal = async {
                sleep(RETRY_PERIOD).await;
                (Instant::now(), self.attempt().await)
            };
            match timeout_at(deadline, renewal).await {
                Ok((sent, Some(true))) if lease.is_held() => *lock(until) = sent + RENEW_DEADLINE,
                Ok((_, Some(false))) => *lock(until) = Instant::now(),
                _ => {}
            }
        }
    }

    /// Frees the lease, so that a standby need not wait for it to expire.
    pub async fn release(&self) {
        let release = async {
            let mut lease = call(self.leases.get(NAME)).await?;
            let holder = &mut lease.spec.get_or_insert_default().holder_identity;
            if holder.take_if(|holder| *holder == self.candidate.identity).is_some() {
                call(self.leases.replace(NAME, &PostParams::default(), &lease)).await?;
            }
            Ok::<(), CallError>(())
        };
        if !matches!(timeout(ATTEMPT_TIMEOUT, release).await, Ok(Ok(()))) {
            tracing::warn!("cannot free the lease; it will expire");
        }
    }

    /// Whether this process now holds the lease, or `None` if the request failed.
    async fn attempt(&mut self) -> Option<bool> {
        let late = |_| Err(CallError::Unanswered(format!("waited {}s", ATTEMPT_TIMEOUT.as_secs())));
        let result = timeout(ATTEMPT_TIMEOUT, self.claim()).await.unwrap_or_else(late);
        // A conflict only means that another process was quicker.
        result
            .map_err(|error| {
                (error.code() != Some(409))
                    .then(|| tracing::warn!(%error, "cannot claim the Lease {}/{NAME}", self.namespace))
            })
            .ok()
    }

    async fn claim(&mut self) -> Result<bool, CallError> {
        let seen = self.reader.read().await?;
        self.holder_webhook.send_replace(seen.holder_webhook());
        let is_ours = seen.holder() == Some(&self.candidate.identity);
        if !is_ours && let Some(reason) = self.reason_to_wait(&seen) {
            self.log_waiting(reason);
            return Ok(false);
        }
        let (mut lease, now) = (seen.lease, MicroTime(jiff::Timestamp::now()));
        lease.metadata.name = Some(NAME.into());
        lease
            .annotations_mut()
            .insert(HOLDER_ANNOTATION.into(), json!(self.candidate).to_string());
        let spec = lease.spec.get_or_insert_default();
        if !is_ours {
            spec.holder_identity = Some(self.candidate.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(LEASE_DURATION.as_secs() as i32);
        let params = PostParams::default();
        match lease.metadata.resource_version {
            Some(_) => call(self.leases.replace(NAME, &params, &lease)).await?,
            None => call(self.leases.create(&params, &lease)).await?,
        };
        self.logged = None;
        Ok(true)
    }

    fn reason_to_wait(&self, seen: &Observation) -> Option<String> {
        let lease = format!("the Lease {}/{NAME}", self.namespace);
        if seen.is_held() {
            Some(match seen.holder() {
                Some(holder) => format!("another operator, {holder:?}, holds {lease}"),
                None => format!("{lease} was deleted, and its holder may not have noticed yet"),
            })
        } else if !self.candidate.leader_elect && seen.is_reserved_for_replicas() {
            let seconds = REPLICAS_HEAD_START.as_secs();
            Some(format!(
                "replicas with --leader-elect get {seconds}s to take over {lease} first"
            ))
        } else {
            None
        }
    }

    fn log_waiting(&mut self, reason: String) {
        if self.logged.as_ref() == Some(&reason) {
            return;
        }
        // A replica is meant to stand by. Whoever starts an operator without the flag expects it to act.
        if self.candidate.leader_elect {
            tracing::info!("standing by: {reason}");
        } else {
            tracing::warn!("this operator waits and does nothing for now: {reason}");
        }
        self.logged = Some(reason);
    }
}
