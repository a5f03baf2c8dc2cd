//! Operators that share a Lease never act at once. This keeps apart those whose Leases are in different namespaces: a
//! running run is taken over only after its executor's Lease has lost its holder.

use kube::Api;
use tokio::time::Instant;

use super::{Leader, lease::LeaseReader};
use crate::api::{Executor, Phase, Policy, RunStatus};
use crate::names::is_namespace_name;

/// The executor of a running run, when its Lease is not the one that this operator holds.
pub struct OtherExecutor {
    pub executor: Executor,
    reader: LeaseReader,
    first_seen: Instant,
}

impl OtherExecutor {
    pub fn of(status: &RunStatus, leader: &Leader) -> Option<Self> {
        let executor = status.executor.clone().filter(|_| status.phase == Phase::Running)?;
        let namespace = &executor.lease_namespace;
        // The name goes into a URL, and a status is only as trustworthy as whoever may write it.
        if *namespace == leader.executor.lease_namespace || !is_namespace_name(namespace) {
            return None;
        }
        Some(Self {
            reader: LeaseReader::new(Api::namespaced(leader.operator.client.clone(), namespace)),
            executor,
            first_seen: Instant::now(),
        })
    }

    /// Why the run must be left alone, or `None` once it may be taken over.
    pub async fn reason_to_wait(&mut self, policy: &Policy) -> Option<String> {
        let Executor {
            identity,
            lease_namespace,
        } = &self.executor;
        let executes = format!("operator {identity:?} executes it, and the Lease in namespace {lease_namespace}");
        match self.reader.read().await {
            // A different holder is that executor's successor, which will resume the run.
            Ok(seen) => seen.is_held().then(|| format!("{executes} is still held")),
            Err(error) => {
                // After `runTimeout` a run evicts nothing more, whoever executes it.
                let timeout = policy.limits.run_timeout().to_std().unwrap_or_default();
                (self.first_seen.elapsed() < timeout).then(|| format!("{executes} cannot be read: {error}"))
            }
        }
    }
}
