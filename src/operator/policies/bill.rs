//! Keeps the bill in a policy's status up to date.

use chrono::TimeDelta;
use serde_json::json;

use super::reconcile::Reconciliation;
use crate::{
    api::{Policy, PolicyHistory},
    operator::entries::ValidSpec,
    plan::{Allowance, BilledNodes, History, Request},
    report::{self, BillObservation},
};

/// Nodes change too often to reconcile on each change.
const CHECK_INTERVAL: TimeDelta = TimeDelta::seconds(10);

impl Reconciliation<'_> {
    /// While the nodes or their prices are not known, the bill stays as it was last seen.
    pub async fn observe_bill(&mut self, valid: &ValidSpec, history: &mut PolicyHistory) {
        let (operator, policy) = (&self.leader.operator, &*valid.policy);
        if self.policy.meta.key.namespace.is_some() || !policy.empties_nodes() {
            history.bill = None;
            return;
        }
        self.requeue_by(self.now + CHECK_INTERVAL);
        let (Some(usage), Ok(cluster)) = (self.leader.engine.prices(policy).await, operator.cluster.snapshot()) else {
            return;
        };
        let nodes = BilledNodes::of(&Request {
            cluster: &cluster,
            policy,
            namespaces: None,
            now: self.now,
            usage: &usage,
            history: &History::default(),
            allowance: Allowance::UNLIMITED,
        });
        let seen = BillObservation {
            nodes: &nodes,
            currency: policy.currency(),
            pricing: pricing_digest(policy),
            has_run_in_progress: self.runs.iter().any(|run| !run.summary.phase.is_finished()),
            now: self.now,
        };
        report::observe_bill(history, &seen, |instant| valid.timing.date_of(instant));
    }
}

fn pricing_digest(policy: &Policy) -> String {
    let emptying = policy.strategies.iter().filter(|entry| entry.strategy.empties_nodes());
    let scopes = std::iter::once(&policy.scope).chain(emptying.map(|entry| &entry.scope));
    let selectors = Vec::from_iter(scopes.map(|scope| &scope.node_selector));
    let fields = json!([selectors, policy.node_costs, policy.prices_from]);
    format!("d{:x}", report::digest(fields.to_string().bytes()))
}
