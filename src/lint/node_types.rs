//! Node types that cannot be launched as they are written, and settings for launching that nothing uses.

use super::{Linter, Place};
use crate::{
    api::{NodeCost, NodeType, ProblemReason},
    cluster::Resources,
};

/// Whether the entry can match a node of the type, and not just any node.
fn may_price(entry: &NodeCost, own: &NodeType) -> bool {
    let mut shared = (entry.match_labels.iter()).filter_map(|(key, value)| Some(own.labels.get(key)? == value));
    entry.per_hour.0 > 0.0 && shared.next() == Some(true) && shared.all(|is_same| is_same)
}

impl Linter<'_> {
    pub(super) fn check_node_types(&mut self) {
        let policy = self.policy;
        let mut launching =
            (0..policy.strategies.len()).filter(|index| policy.strategies[*index].strategy.replace().is_some());
        match launching.next() {
            None if !policy.node_types.is_empty() => {
                let message = "nodeTypes has no effect without `consolidate: {replace: {}}`";
                return self.add(Place::Policy, &["nodeTypes"], None, message.to_owned());
            }
            Some(first) if first == self.index => {}
            _ if self.entry.strategy.replace().is_some() => {
                let message = "only the first entry with replace launches nodes; put this one in a policy of its own";
                return self.add(Place::Arguments, &["replace"], None, message.to_owned());
            }
            _ => return,
        }
        for (index, own) in policy.node_types.iter().enumerate() {
            let (size, name) = (Resources::from(&own.allocatable), own.name());
            let is_priced =
                || policy.prices_from.is_some() || policy.node_costs.iter().any(|entry| may_price(entry, own));
            let message = if size.cpu() == 0 || size.memory() < 1 << 20 {
                format!(
                    "the node type {name} has no size; give its allocatable with units, as in {{cpu: 7910m, memory: 14162Mi}}"
                )
            } else if !is_priced() {
                format!(
                    "the node type {name} has no price above 0; add an entry with its labels to nodeCosts, or set pricesFrom"
                )
            } else {
                continue;
            };
            self.add(
                Place::Policy,
                &["nodeTypes", &index.to_string()],
                Some(ProblemReason::InvalidNodeType),
                message,
            );
        }
    }
}
