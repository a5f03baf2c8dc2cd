//! Tells whether a Lease has a live holder. Clocks may differ between machines, so the times in the Lease are ignored:
//! it expires when this process has seen no change to its spec for its duration.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use kube::{Api, ResourceExt};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{LEASE_DURATION, LEASE_NAME, process::Process};
use crate::engine::{CallError, call};

/// Holds a `HolderDetails` as JSON. It stays when the Lease is released.
pub const HOLDER_ANNOTATION: &str = "reseat.dev/holder";
/// How long an operator without `--leader-elect` leaves a free Lease to the replicas that have the flag. It is long
/// enough for a Deployment to replace a pod.
pub const REPLICAS_HEAD_START: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HolderDetails {
    pub identity: String,
    pub leader_elect: bool,
    pub process: Option<Process>,
}

pub struct LeaseReader {
    leases: Api<Lease>,
    /// The spec at the last read, and when it was first seen. Standbys write the annotations too.
    last_seen: Option<(Option<LeaseSpec>, Instant)>,
    has_existed: bool,
}

/// The result of one read.
pub struct Observation {
    /// Empty if there is none.
    pub lease: Lease,
    was_deleted: bool,
    unchanged_for: Duration,
}

impl LeaseReader {
    pub fn new(leases: Api<Lease>) -> Self {
        Self {
            leases,
            last_seen: None,
            has_existed: false,
        }
    }

    pub async fn read(&mut self) -> Result<Observation, CallError> {
        let lease = call(self.leases.get_opt(LEASE_NAME)).await?.unwrap_or_default();
        let version = lease.resource_version();
        let was_deleted = self.has_existed && version.is_none();
        self.has_existed |= version.is_some();
        let unchanged = self.last_seen.take().filter(|(seen, _)| *seen == lease.spec);
        let (_, since) = self
            .last_seen
            .insert(unchanged.unwrap_or((lease.spec.clone(), Instant::now())));
        Ok(Observation {
            lease,
            was_deleted,
            unchanged_for: since.elapsed(),
        })
    }
}

impl Observation {
    pub fn holder(&self) -> Option<&str> {
        let holder = self.lease.spec.as_ref()?.holder_identity.as_deref();
        holder.filter(|holder| !holder.is_empty())
    }

    pub fn is_held(&self) -> bool {
        self.free_for().is_none()
    }

    /// Whether an operator without `--leader-elect` must still leave the Lease to the replicas that have the flag.
    pub fn is_reserved_for_replicas(&self) -> bool {
        // Earlier releases wrote no details, and held the Lease only if they had the flag.
        let replica_held_it = self.details().is_none_or(|details| details.leader_elect);
        let exists = self.lease.metadata.resource_version.is_some();
        exists && replica_held_it && self.free_for().is_none_or(|free| free < REPLICAS_HEAD_START)
    }

    /// How long the Lease has been free, or `None` if its holder may still be acting.
    fn free_for(&self) -> Option<Duration> {
        let process = self.details().and_then(|details| details.process);
        let has_holder = self.holder().is_some() && !process.is_some_and(|process| process.has_died());
        // A Lease that was deleted may still have a holder who has not noticed.
        if !has_holder && !self.was_deleted {
            return Some(self.unchanged_for);
        }
        let seconds = self.lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds);
        let seconds = seconds.and_then(|seconds| u64::try_from(seconds).ok());
        self.unchanged_for
            .checked_sub(seconds.map_or(LEASE_DURATION, Duration::from_secs))
    }

    /// Those of the current holder, or of the last one if the Lease was released.
    fn details(&self) -> Option<HolderDetails> {
        let details: HolderDetails = serde_json::from_str(self.lease.annotations().get(HOLDER_ANNOTATION)?).ok()?;
        // An earlier release that takes the Lease leaves its predecessor's annotation in place.
        self.holder()
            .is_none_or(|holder| holder == details.identity)
            .then_some(details)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_operator_without_the_flag_gives_replicas_a_head_start() {
        // The holder, whether operator `a` had the flag, and the seconds without a change; then the two answers.
        for (holder, leader_elect, seconds, held, reserved) in [
            (Some("a"), true, 14, true, true),
            (Some("a"), true, 44, false, true),
            (Some("a"), true, 45, false, false),
            (None, true, 29, false, true),
            (None, true, 30, false, false),
            (None, false, 0, false, false),
            (Some("a"), false, 15, false, false),
            (Some("an earlier release"), false, 15, false, true),
        ] {
            let details = json!({"identity": "a", "leaderElect": leader_elect}).to_string();
            let lease = json!({
                "metadata": {"resourceVersion": "1", "annotations": {HOLDER_ANNOTATION: details}},
                "spec": {"holderIdentity": holder, "leaseDurationSeconds": 15},
            });
            let seen = Observation {
                lease: serde_json::from_value(lease).unwrap(),
                was_deleted: false,
                unchanged_for: Duration::from_secs(seconds),
            };
            let found = (seen.is_held(), seen.is_reserved_for_replicas());
            assert_eq!(found, (held, reserved), "{holder:?}, {leader_elect}, {seconds}s");
        }
    }
}
