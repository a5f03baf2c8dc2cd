//! Leader election on a Lease. Clocks may differ between machines, so each process times the Lease on its own.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{Api, Client, api::PostParams};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::execute::{CallError, call, lock};

const NAME: &str = "reseat";
/// Others take over when the lease has not changed for this long.
const LEASE_DURATION: Duration = Duration::from_secs(15);
/// The leader stops this long after it sent its last renewal that succeeded, which leaves time for requests to land.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_secs(2);
/// So that one hanging request does not use up all of `RENEW_DEADLINE`.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(4);

/// Says whether this process is certain to be the leader. It goes by the clock, so it is right even in a process that
/// has just been unfrozen and whose lease task has not run yet.
#[derive(Clone)]
pub struct LeaseGuard(Option<Arc<Mutex<Instant>>>);

impl LeaseGuard {
    /// For an operator that runs without election.
    pub fn open() -> Self {
        Self(None)
    }

    pub fn is_held(&self) -> bool {
        self.0.as_ref().is_none_or(|until| Instant::now() < *lock(until))
    }
}

pub struct Election {
    leases: Api<Lease>,
    identity: String,
    /// The lease's version, and when it was first seen here.
    observed: Option<(Option<String>, Instant)>,
}

impl Election {
    pub fn new(client: Client, identity: &str) -> Self {
        Self {
            leases: Api::default_namespaced(client),
            identity: identity.to_owned(),
            observed: None,
        }
    }

    pub async fn acquire(&mut self) -> LeaseGuard {
        loop {
            let sent = Instant::now();
            if self.attempt().await == Some(true) {
                return LeaseGuard(Some(Arc::new(Mutex::new(sent + RENEW_DEADLINE))));
            }
            sleep(RETRY_PERIOD).await;
        }
    }

    /// Renews the lease, and returns when it may have been lost.
    pub async fn keep_renewing(&mut self, lease: &LeaseGuard) {
        let LeaseGuard(Some(until)) = lease else {
            return std::future::pending().await;
        };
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
            if holder.take_if(|holder| *holder == self.identity).is_some() {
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
                (error.code() != Some(409)).then(|| tracing::warn!(%error, "cannot claim the Lease {NAME}"))
            })
            .ok()
    }

    async fn claim(&mut self) -> Result<bool, CallError> {
        let found = call(self.leases.get_opt(NAME)).await?;
        let mut lease = found.unwrap_or_default();
        let version = lease.metadata.resource_version.clone();
        // A lease that was deleted may still have a holder who has not noticed.
        let vanished = version.is_none() && self.observed.is_some();
        let unchanged = self.observed.take().filter(|(observed, _)| *observed == version);
        let (_, since) = self
            .observed
            .insert(unchanged.unwrap_or((version.clone(), Instant::now())));

        let spec = lease.spec.get_or_insert_default();
        let now = MicroTime(jiff::Timestamp::now());
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            let held = vanished || spec.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty());
            let stated = spec
                .lease_duration_seconds
                .and_then(|seconds| u64::try_from(seconds).ok());
            if held && since.elapsed() < stated.map_or(LEASE_DURATION, Duration::from_secs) {
                return Ok(false);
            }
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(LEASE_DURATION.as_secs() as i32);
        lease.metadata.name = Some(NAME.into());
        let params = PostParams::default();
        match version {
            Some(_) => call(self.leases.replace(NAME, &params, &lease)).await?,
            None => call(self.leases.create(&params, &lease)).await?,
        };
        Ok(true)
    }
}
