//! The operator's part in `interceptEvictions`.
//!
//! Every replica keeps the policies that intercept and a table of requests, so that it can answer a review from memory.
//! The leader also keeps the webhook in force, and creates a run for each drain.

mod runs;
mod webhook_status;

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
    time::Duration,
};

use chrono::Utc;
use tokio::{
    sync::{Notify, watch},
    time::timeout,
};

pub use self::{
    runs::create_runs,
    webhook_status::{WebhookStatus, keep_webhook_in_force},
};
use super::{Operator, PauseState, entries::PolicyEntry, objects::decode_status};
use crate::{
    api::{PolicyStatus, ProblemReason},
    engine::lock,
    executor::{EvictionRequests, Review, ReviewAnswer, ReviewContext},
    plan::{InterceptionLimits, Interceptor},
};

/// How often old requests are forgotten.
const REFRESH_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Interception {
    /// Where both are needed, the cache of the cluster is locked first.
    pub requests: Arc<Mutex<EvictionRequests>>,
    /// The policies that are in effect. None until they have been listed.
    interceptors: watch::Sender<Option<Arc<[Arc<Interceptor>]>>>,
    /// Wakes whoever creates the runs.
    reviewed: Notify,
}

impl Interception {
    pub fn has_policies(&self) -> bool {
        self.interceptors.borrow().as_ref().is_some_and(|all| !all.is_empty())
    }
}

impl Operator {
    /// It waits for no request, and for no lock that a step holds. A cache that has fallen behind is used as it is.
    pub(super) fn review_eviction(&self, review: &Review<'_>) -> ReviewAnswer {
        let interceptors = self.interception.interceptors.borrow().clone().unwrap_or_default();
        let is_paused = self.holds_no_evictions();
        let answer = self.cluster.read(|cluster| {
            let context = ReviewContext {
                cluster,
                interceptors: &interceptors,
                limits: self.interception_limits(),
                is_paused,
                now: Utc::now(),
            };
            lock(&self.interception.requests).review(review, &context)
        });
        self.interception.reviewed.notify_one();
        answer
    }

    /// No move could start, so holding an eviction would gain nothing.
    pub(super) fn holds_no_evictions(&self) -> bool {
        matches!(*self.pause.borrow(), PauseState::On(_) | PauseState::Forbidden(_))
    }

    pub(super) fn interception_limits(&self) -> InterceptionLimits<'_> {
        InterceptionLimits {
            only_namespaces: self.options.only_namespaces.as_deref(),
            max_tenant_delay: self.options.max_tenant_delay,
        }
    }

    pub(super) fn held_evictions(&self) -> usize {
        self.cluster
            .read(|cluster| lock(&self.interception.requests).held(cluster))
    }

    /// For a process that serves the webhook, whether or not it leads.
    pub(super) async fn follow_interceptors(self: Arc<Self>) -> Infallible {
        let mut changes = self.resources.policy_changes();
        loop {
            changes.mark_unchanged();
            let is_served = |policy: &Arc<PolicyEntry>| {
                self.options
                    .why_excluded(policy.meta.key.namespace.as_deref())
                    .is_none()
            };
            if let Ok(policies) = self.resources.read(|resources| Vec::from_iter(resources.policies())) {
                let mut found: Vec<_> = (policies.into_iter().filter(is_served))
                    .filter_map(|it| in_effect(&it))
                    .collect();
                found.sort_by(|a, b| a.name.cmp(&b.name));
                self.interception.interceptors.send_if_modified(|known| {
                    let is_same = known.as_ref().is_some_and(|known| are_same(known, &found));
                    *known = Some(found.into());
                    !is_same
                });
            }
            (self.cluster).read(|cluster| lock(&self.interception.requests).refresh(cluster, Utc::now()));
            let _ = timeout(REFRESH_INTERVAL, changes.changed()).await;
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

/// The status says whether the installation has what the policy needs, so that a standby knows that too.
fn in_effect(policy: &PolicyEntry) -> Option<Arc<Interceptor>> {
    let valid = policy
        .valid
        .as_ref()
        .ok()
        .filter(|valid| !valid.spec.suspend && !policy.meta.deleting)?;
    let interceptor = valid.interceptor.clone()?;
    let (status, _) = decode_status::<PolicyStatus>(&policy.status.json);
    let is_blocking = |reason| match reason {
        ProblemReason::InterceptionNotEnabled => true,
        ProblemReason::SurgeNotEnabled | ProblemReason::NominationNotEnabled => !interceptor.is_dry_run(),
        _ => false,
    };
    let is_blocked = status
        .problems
        .iter()
        .any(|problem| problem.reason().is_some_and(is_blocking));
    (status.observed_generation.is_some() && !is_blocked).then_some(interceptor)
}

/// An edit of a policy gives it a new `Interceptor`, so the addresses tell.
fn are_same(a: &[Arc<Interceptor>], b: &[Arc<Interceptor>]) -> bool {
    a.iter().map(Arc::as_ptr).eq(b.iter().map(Arc::as_ptr))
}
