//! What each node costs for an hour.

use hashbrown::HashMap;

use super::Prices;
use crate::{
    cluster::{Cluster, Node, NodeId, Resource, Sym, devices::Reach},
    plan::simulation::ProjectedCluster,
    scheduler::NodeSet,
};

/// Roughly the on-demand prices of public clouds, in US dollars for an hour.
const PER_CORE: f64 = 0.03;
const PER_GIB: f64 = 0.004;
const PER_GPU: f64 = 1.0;

pub struct NodeCosts {
    by_node: Vec<f64>,
    /// The nodes that have no price.
    pub estimated: NodeSet,
    /// Whether some node in scope has none.
    pub is_estimated: bool,
    /// Of the existing nodes in scope that cost anything.
    pub median: f64,
}

/// By node, the devices of drivers such as `gpu.nvidia.com`.
fn gpus_in_slices(cluster: &Cluster) -> HashMap<&Sym, usize> {
    let mut gpus = HashMap::new();
    for (_, slice) in cluster
        .resource_slices()
        .filter(|(_, slice)| slice.driver.starts_with("gpu."))
    {
        if let Reach::Node(node) = &slice.reach {
            *gpus.entry(node).or_default() += slice
                .devices
                .iter()
                .filter(|device| device.unmodelled.is_none())
                .count();
        }
    }
    gpus
}

pub fn cost_by_size(node: &Node, gpus_in_slices: usize) -> f64 {
    let amount = |(resource, amount): (&Resource, i64)| match resource {
        Resource::Cpu => amount as f64 / 1000.0 * PER_CORE,
        Resource::Memory => amount as f64 / f64::from(1 << 30) * PER_GIB,
        other if other.name().ends_with("/gpu") && gpus_in_slices == 0 => amount as f64 * PER_GPU,
        _ => 0.0,
    };
    node.allocatable.iter().map(amount).sum::<f64>() + gpus_in_slices as f64 * PER_GPU
}

impl NodeCosts {
    /// A node without a price costs as much for its size as those that have one, so that one currency is used.
    pub fn new(projected: &ProjectedCluster<'_>, in_scope: &NodeSet) -> Self {
        let (cluster, prices) = (&projected.cluster, Prices::new(&projected.request));
        let offer = |node: &Node| projected.new_nodes.offers.get(&node.name);
        let nodes: Vec<&Node> = cluster.nodes().iter().map(|state| &*state.node).collect();
        let gpus = gpus_in_slices(cluster);
        // A virtual node's size is only a quota. Its pods are paid for, and not the node.
        let cost_by_size = |node: &Node| match node.is_virtual() {
            true => 0.0,
            false => cost_by_size(node, gpus.get(&node.name).copied().unwrap_or(0)),
        };
        let stated_cost = |node: &&Node| {
            let of_offer = offer(node).map(|offer| offer.per_hour);
            of_offer
                .or(node.is_virtual().then_some(0.0))
                .or_else(|| prices.of(node))
        };
        let stated: Vec<Option<f64>> = nodes.iter().map(stated_cost).collect();
        let matched = nodes
            .iter()
            .zip(&stated)
            .filter(|(node, _)| offer(node).is_none())
            .filter_map(|(node, cost)| Some(((*cost)?, cost_by_size(node))));
        let (costs, sizes) = matched.fold((0.0, 0.0), |sums, (cost, size)| (sums.0 + cost, sums.1 + size));
        let scale = if costs > 0.0 && sizes > 0.0 { costs / sizes } else { 1.0 };
        let costs = nodes
            .iter()
            .zip(&stated)
            .map(|(node, cost)| cost.unwrap_or_else(|| scale * cost_by_size(node)));
        let by_node: Vec<f64> = costs.collect();
        let mut positive: Vec<f64> = in_scope
            .ones()
            .filter(|node| offer(nodes[*node]).is_none())
            .map(|node| by_node[node])
            .filter(|cost| *cost > 0.0)
            .collect();
        positive.sort_unstable_by(f64::total_cmp);
        Self {
            estimated: (0..nodes.len()).filter(|node| stated[*node].is_none()).collect(),
            is_estimated: in_scope.ones().any(|node| stated[node].is_none()),
            median: positive.get(positive.len() / 2).copied().unwrap_or(1.0),
            by_node,
        }
    }

    pub fn of(&self, node: NodeId) -> f64 {
        self.by_node[node]
    }
}
