//! The bills in the statuses of cluster policies. Their scopes may overlap, so each has series of its own.

use std::sync::{Arc, atomic::AtomicU64};

use prometheus_client::{metrics::gauge::Gauge, registry::Registry};
use serde::Deserialize;

use super::{Labelled, family};
use crate::{api::PolicyHistory, operator::entries::PolicyEntry};

type Amounts = Labelled<Gauge<f64, AtomicU64>, 2>;

pub struct BillMetrics {
    current: Amounts,
    at_start: Amounts,
    saving: Amounts,
    emptied: Labelled<Gauge>,
    removed: Labelled<Gauge>,
}

impl BillMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let r = registry;
        Self {
            current: family(r, "bill_per_hour", "What the nodes in a policy's scope cost"),
            at_start: family(r, "bill_at_start_per_hour", "What they cost when the policy started"),
            saving: family(
                r,
                "saving_per_hour",
                "The fall in the bill from emptied nodes that have gone",
            ),
            emptied: family(r, "emptied_nodes", "Nodes that are emptied, and not yet removed"),
            removed: family(
                r,
                "removed_nodes",
                "Emptied nodes that were removed, on the days in the history",
            ),
        }
    }

    pub fn set(&self, policies: impl Iterator<Item = Arc<PolicyEntry>>) {
        [&self.current, &self.at_start, &self.saving]
            .iter()
            .for_each(|amounts| amounts.clear());
        [&self.emptied, &self.removed].iter().for_each(|counts| counts.clear());
        for policy in policies.filter(|policy| policy.meta.key.namespace.is_none()) {
            let history = PolicyHistory::deserialize(&policy.status.json["history"]).unwrap_or_default();
            let (Some(bill), Ok(valid)) = (history.bill, &policy.valid) else {
                continue;
            };
            let name = ("policy", policy.meta.key.name.clone());
            let labels = [
                name.clone(),
                ("currency", valid.policy.currency().unwrap_or_default().to_owned()),
            ];
            self.current.get_or_create(&labels).set(bill.current.per_hour.0);
            self.at_start.get_or_create(&labels).set(bill.at_start.per_hour.0);
            self.saving.get_or_create(&labels).set(bill.saving_per_hour.0);
            let (labels, removed) = ([name], history.days.iter().map(|day| i64::from(day.nodes_removed)));
            self.emptied.get_or_create(&labels).set(bill.emptied_nodes.len() as i64);
            self.removed.get_or_create(&labels).set(removed.sum());
        }
    }
}
