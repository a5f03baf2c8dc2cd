//! Leader election on a Lease. Every operator takes part, with or without `--leader-elect`, so that two never act at once.

mod process;
mod reader;
mod replicas;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use chrono::Utc;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{Api, Client, ResourceExt, api::PostParams};
pub use reader::LeaseReader;
pub use replicas::{Peers, Registration, Replica};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use self::{
    process::Process,
    reader::{HOLDER_ANNOTATION, HolderDetails, Observation, REPLICAS_HEAD_START},
};
use crate::{
    api::Executor,
    engine::{CallError, call, lock, persist},
};

pub const LEASE_NAME: &str = "reseat";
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

pub struct Election {
    leases: Api<Lease>,
    reader: LeaseReader,
    namespace: String,
    /// This process.
    candidate: HolderDetails,
    /// None if this process serves no webhook.
    registration: Option<Registration>,
    /// The reason for waiting that was logged last.
    logged: Option<String>,
}

impl Election {
    pub fn new(client: Client, executor: &Executor, leader_elect: bool, registration: Option<Registration>) -> Self {
        let leases = Api::namespaced(client, &executor.lease_namespace);
        Self {
            reader: LeaseReader::new(leases.clone()),
            leases,
            namespace: executor.lease_namespace.clone(),
            candidate: HolderDetails {
                identity: executor.identity.clone(),
                leader_elect,
                process: Process::current(),
            },
            registration,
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

    /// Frees the lease if this process holds it, so that a standby need not wait for it to expire, and tells the other
    /// replicas that it is stopping.
    pub async fn leave(&mut self) {
        self.registration
            .iter_mut()
            .for_each(|registration| registration.own.is_leaving = true);
        let leave = || async {
            let Some(mut lease) = call(self.leases.get_opt(LEASE_NAME)).await? else {
                return Ok(());
            };
            let holder = &mut lease.spec.get_or_insert_default().holder_identity;
            let was_held = holder.take_if(|holder| *holder == self.candidate.identity).is_some();
            if self.register(&mut lease) || was_held {
                call(self.leases.replace(LEASE_NAME, &PostParams::default(), &lease)).await?;
            }
            Ok(())
        };
        if !matches!(timeout(ATTEMPT_TIMEOUT, persist(leave)).await, Ok(Ok(()))) {
            tracing::warn!("cannot update the lease; if this process holds it, it will expire");
        }
    }

    /// Returns whether the Lease has to be stored for it.
    fn register(&self, lease: &mut Lease) -> bool {
        (self.registration.as_ref()).is_some_and(|registration| registration.enter(lease, Utc::now()))
    }

    fn publish(&self, stored: &Lease, holder: Option<&str>) {
        (self.registration.iter()).for_each(|registration| registration.publish(stored, holder, Utc::now()));
    }

    /// Whether this process now holds the lease, or `None` if the request failed.
    async fn attempt(&mut self) -> Option<bool> {
        let late = |_| Err(CallError::Unanswered(format!("waited {}s", ATTEMPT_TIMEOUT.as_secs())));
        let result = timeout(ATTEMPT_TIMEOUT, self.claim()).await.unwrap_or_else(late);
        // A conflict only means that another process was quicker.
        result
            .map_err(|error| {
                (error.code() != Some(409))
                    .then(|| tracing::warn!(%error, "cannot claim the Lease {}/{LEASE_NAME}", self.namespace))
            })
            .ok()
    }

    async fn claim(&mut self) -> Result<bool, CallError> {
        let seen = self.reader.read().await?;
        let mut lease = seen.lease.clone();
        let is_changed = self.register(&mut lease);
        let is_ours = seen.holder() == Some(&self.candidate.identity);
        if !is_ours && let Some(reason) = self.reason_to_wait(&seen) {
            self.log_waiting(reason);
            let stored = match is_changed && lease.metadata.resource_version.is_some() {
                true => &call(self.leases.replace(LEASE_NAME, &PostParams::default(), &lease)).await?,
                false => &seen.lease,
            };
            self.publish(stored, seen.holder().filter(|_| seen.is_held()));
            return Ok(false);
        }
        let now = MicroTime(jiff::Timestamp::now());
        lease.metadata.name = Some(LEASE_NAME.into());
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
            Some(_) => call(self.leases.replace(LEASE_NAME, &params, &lease)).await?,
            None => call(self.leases.create(&params, &lease)).await?,
        };
        self.publish(&lease, None);
        self.logged = None;
        Ok(true)
    }

    fn reason_to_wait(&self, seen: &Observation) -> Option<String> {
        let lease = format!("the Lease {}/{LEASE_NAME}", self.namespace);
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
