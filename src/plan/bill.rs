//! What the nodes cost that a policy may empty, whether or not they are Ready.

use std::collections::BTreeMap;

use super::{
    Request,
    simulation::{EvictedPods, ProjectedCluster},
    strategies::NodeCosts,
};
use crate::{
    api::{Money, NodeTotals},
    scheduler::NodeSet,
};

pub struct BilledNodes {
    pub by_name: BTreeMap<String, BilledNode>,
    /// Whether some price is estimated from the node's size.
    pub is_estimated: bool,
}

pub struct BilledNode {
    pub per_hour: f64,
    pub is_in_use: bool,
}

impl BilledNodes {
    pub fn of(request: &Request<'_>) -> Self {
        let projected = ProjectedCluster::new(request, EvictedPods::Gone);
        let (nodes, entries) = (projected.cluster.nodes(), &projected.entries);
        let emptying = || entries.iter().filter(|entry| entry.strategy.empties_nodes());
        let is_billed = |id: &usize| {
            let node = &*nodes[*id].node;
            !node.is_virtual() && emptying().any(|entry| entry.covers_node(Some(node)))
        };
        let in_scope: NodeSet = (0..nodes.len()).filter(is_billed).collect();
        let costs = NodeCosts::new(&projected, &in_scope);
        let billed = |id: usize| BilledNode {
            per_hour: costs.of(id),
            is_in_use: nodes[id].is_in_use(),
        };
        Self {
            by_name: (in_scope.ones().map(|id| (nodes[id].node.name.to_string(), billed(id)))).collect(),
            is_estimated: costs.is_estimated,
        }
    }

    pub fn total(&self) -> NodeTotals {
        NodeTotals {
            nodes: self.by_name.len() as u32,
            per_hour: Money::rounded(self.by_name.values().map(|node| node.per_hour).sum()),
        }
    }
}
