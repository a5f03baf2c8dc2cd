//! Gathers changes of nodes into bursts, so that a pool that grows by fifty nodes starts one run.
//!
//! Each policy has bursts of its own, one for each [`Relevance`], so that no change delays a more relevant one.

use std::sync::Mutex;

use chrono::{DateTime, TimeDelta, Utc};
use hashbrown::HashMap;
use tokio::sync::broadcast::error::RecvError;

use crate::{
    api::{Policy, Strategy},
    cluster::Node,
    engine::lock,
    operator::{Operator, objects::ObjectKey},
    plan::{EntryScope, is_named_taint},
    source::NodeChange,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Relevance {
    /// The node may still be a destination.
    OutOfScope,
    InScope,
    /// It has got a deadline, or a taint that the policy names.
    Urgent,
}

#[derive(Clone, Copy)]
struct Burst {
    began: DateTime<Utc>,
    ends: DateTime<Utc>,
}

/// The bursts that have not started a run yet.
#[derive(Default)]
pub struct NodeBursts(Mutex<HashMap<ObjectKey, HashMap<Relevance, Burst>>>);

impl Relevance {
    fn of(policy: &Policy, NodeChange { before, after }: &NodeChange) -> Self {
        let before = before.as_ref();
        let has_deadline = |node: &Node| node.interruption_notice().is_some() || node.annotations.deadline.is_some();
        let of_entries = policy.strategies.iter().map(|entry| {
            let scope = EntryScope::new(policy, entry);
            let named = match &entry.strategy {
                Strategy::RemovePodsViolatingNodeTaints(arguments) => &arguments.included_taints[..],
                _ => &[],
            };
            let has_named_taint = |node: &Node| node.taints.iter().any(|taint| is_named_taint(named, taint));
            let has_got = |mark: &dyn Fn(&Node) -> bool| mark(after) && !before.is_some_and(mark);
            match scope.has_node(Some(after)) {
                true if has_got(&has_named_taint) || has_got(&has_deadline) => Self::Urgent,
                true => Self::InScope,
                false => Self::OutOfScope,
            }
        });
        of_entries.max().unwrap_or(Self::InScope)
    }

    /// How long without a change ends a burst, and how long it lasts at most in a cluster whose nodes never stop changing.
    fn periods(self) -> (TimeDelta, TimeDelta) {
        match self {
            // Enough for one command to taint a whole pool.
            Self::Urgent => (TimeDelta::milliseconds(300), TimeDelta::seconds(2)),
            // This also gives new nodes' DaemonSets time to start.
            Self::InScope | Self::OutOfScope => (TimeDelta::seconds(10), TimeDelta::seconds(120)),
        }
    }
}

impl NodeBursts {
    /// When the policy's first burst ends, unless more changes come.
    pub fn due(&self, policy: &ObjectKey) -> Option<DateTime<Utc>> {
        lock(&self.0).get(policy)?.values().map(|burst| burst.ends).min()
    }

    /// Forgets the policy's bursts that had ended by then.
    pub fn forget_until(&self, policy: &ObjectKey, time: DateTime<Utc>) {
        let mut all = lock(&self.0);
        if let Some(bursts) = all.get_mut(policy) {
            bursts.retain(|_, burst| burst.ends > time);
            all.retain(|_, bursts| !bursts.is_empty());
        }
    }

    /// Returns whether the change has begun a burst.
    fn note(&self, policy: &ObjectKey, relevance: Relevance, now: DateTime<Utc>) -> bool {
        let (quiet, longest) = relevance.periods();
        let mut all = lock(&self.0);
        let bursts = all.entry(policy.clone()).or_default();
        let is_new = !bursts.contains_key(&relevance);
        let burst = bursts.entry(relevance).or_insert(Burst { began: now, ends: now });
        // One that has ended is only waiting for its run, which will see this change too.
        if burst.ends >= now {
            burst.ends = (now + quiet).min(burst.began + longest);
        }
        is_new
    }

    /// Has each policy reconciled when it gets a burst. It returns only when the node watch ends.
    pub async fn follow(&self, operator: &Operator) {
        let mut changes = operator.cluster.node_changes();
        loop {
            let change = match changes.recv().await {
                Ok(change) => Some(change),
                Err(RecvError::Lagged(_)) => None,
                Err(RecvError::Closed) => return,
            };
            for entry in operator.resources.last_known_policies() {
                let Some(valid) = entry
                    .valid
                    .as_ref()
                    .ok()
                    .filter(|valid| valid.spec.triggers.node_changes)
                else {
                    continue;
                };
                let relevance = change
                    .as_ref()
                    .map_or(Relevance::InScope, |change| Relevance::of(&valid.policy, change));
                if self.note(&entry.meta.key, relevance, Utc::now()) {
                    operator.resources.reconcile_policy(&entry.meta.key);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{cluster, merged, node, now};

    #[test]
    fn only_a_new_named_taint_or_deadline_in_scope_is_urgent() {
        let policy = json!({
            "scope": {"nodeSelector": {"matchLabels": {"pool": "spot"}}},
            "strategies": [{"removePodsViolatingNodeTaints": {"includedTaints": ["retired"]}}],
        });
        let policy: Policy = serde_json::from_value(policy).unwrap();
        let decoded = |pool: &str, taint: &str| {
            let patch: Value = json!({"metadata": {"labels": {"pool": pool}}, "spec": {"taints": [{"key": taint, "effect": "NoSchedule"}]}});
            cluster([merged(node("n1", 1000), patch)])
                .node(&"n1".into())
                .unwrap()
                .clone()
        };
        for (pool, before, after, expected) in [
            ("spot", "other", "retired", Relevance::Urgent),
            (
                "spot",
                "other",
                "aws-node-termination-handler/spot-itn",
                Relevance::Urgent,
            ),
            ("spot", "retired", "retired", Relevance::InScope),
            ("spot", "retired", "other", Relevance::InScope),
            ("batch", "other", "retired", Relevance::OutOfScope),
        ] {
            let change = NodeChange {
                before: Some(decoded(pool, before)),
                after: decoded(pool, after),
            };
            assert_eq!(Relevance::of(&policy, &change), expected, "{pool}: {before} to {after}");
        }
    }

    #[test]
    fn nodes_out_of_scope_delay_no_other_burst() {
        let (bursts, after) = (NodeBursts::default(), |seconds| now() + TimeDelta::seconds(seconds));
        let policy = ObjectKey {
            namespace: None,
            name: "spot".into(),
        };
        assert!(bursts.note(&policy, Relevance::InScope, after(0)));
        for second in (0..200).step_by(5) {
            assert_eq!(bursts.note(&policy, Relevance::OutOfScope, after(second)), second == 0);
        }
        assert_eq!(bursts.due(&policy), Some(after(10)));
        bursts.forget_until(&policy, after(10));
        assert_eq!(bursts.due(&policy), Some(after(120)));
        bursts.forget_until(&policy, after(120));
        assert_eq!(bursts.due(&policy), None);
    }
}
