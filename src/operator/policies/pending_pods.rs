//! Decides when `triggers.pendingPods` fires.

use chrono::{DateTime, TimeDelta, Utc};

use super::reconcile::Reconciliation;
use crate::{
    cluster::Usage,
    operator::entries::ValidSpec,
    plan::{self, Allowance, History, Request},
};

/// Pods change far too often to reconcile on each change, so the cache is read at this interval.
const POLL_INTERVAL: TimeDelta = TimeDelta::seconds(2);
/// The replicas of one scale-up become unschedulable at about the same time, and should share a run.
const DEBOUNCE: TimeDelta = TimeDelta::seconds(5);
const LEAST_GAP: TimeDelta = TimeDelta::seconds(30);
/// For a pod that an earlier run has seen, in case the cluster has changed since.
const REPEAT_AFTER: TimeDelta = TimeDelta::minutes(15);

/// When a run is due for a pod that has been unschedulable for long enough since `eligible`.
fn due(eligible: DateTime<Utc>, last_trigger: Option<DateTime<Utc>>) -> DateTime<Utc> {
    match last_trigger {
        Some(last) if eligible < last => last + REPEAT_AFTER,
        Some(last) => (eligible + DEBOUNCE).max(last + LEAST_GAP),
        None => eligible + DEBOUNCE,
    }
}

impl Reconciliation<'_> {
    pub(super) fn is_due_for_pending_pod(&mut self, valid: &ValidSpec, last_trigger: Option<DateTime<Utc>>) -> bool {
        if !valid.spec.triggers.pending_pods {
            return false;
        }
        self.requeue_by(self.now + POLL_INTERVAL);
        let operator = &self.leader.operator;
        let Ok(cluster) = operator.cluster.snapshot() else {
            return false;
        };
        let namespaces = operator
            .options
            .namespaces_for(self.policy.meta.key.namespace.as_deref());
        let request = Request {
            cluster: &cluster,
            policy: &valid.policy,
            namespaces: namespaces.as_deref(),
            now: self.now,
            usage: &Usage::default(),
            history: &History::default(),
            allowance: Allowance::UNLIMITED,
        };
        let mut eligible = plan::pending_pods_eligible_since(&request).into_iter();
        eligible.any(|since| due(since, last_trigger) <= self.now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::now;

    #[test]
    fn a_new_pod_starts_a_run_soon_and_a_known_one_seldom() {
        let after = |seconds| now() + TimeDelta::seconds(seconds);
        assert_eq!(due(now(), None), after(5));
        assert_eq!(due(now(), Some(after(-600))), after(5));
        assert_eq!(due(now(), Some(after(-10))), after(20));
        assert_eq!(due(now(), Some(after(5))), after(905));
    }
}
