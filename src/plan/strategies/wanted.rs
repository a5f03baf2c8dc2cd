//! The goals that a strategy wants, and the bounds on the moves that reach them.

use std::sync::Arc;

use crate::{
    api::{GoalKind, GoalStatus, MaxUsage, Money},
    cluster::{NodeId, Pod, Resource},
    plan::{
        Refusal,
        safeguards::Safeguard,
        simulation::{Entry, Simulation},
    },
    scheduler::NodeSet,
};

/// What moving a pod costs if it has no priority and no deletion cost.
pub const MOVE_PRICE: i64 = 1000;

/// Each factor of 1,000 in the pod's priority, or in its deletion cost, adds the price of one move.
pub fn price_of(pod: &Pod) -> i64 {
    let deletion_cost = (pod.annotations.deletion_cost.as_ref()).and_then(|cost| cost.trim().parse::<i32>().ok());
    let surcharge = |amount: i32| (1.0 + f64::from(amount.max(0))).log10() / 3.0;
    (MOVE_PRICE as f64 * (1.0 + surcharge(pod.spec.priority) + surcharge(deletion_cost.unwrap_or(0)))) as i64
}

pub enum WantedGoals<'c> {
    /// Nodes to empty one after another, each if its pods can move after those before it.
    InOrder(Vec<NodeId>),
    /// Goals among which the optimiser chooses.
    Layout(LayoutGoals<'c>),
}

/// What a strategy asks of the optimiser.
pub struct LayoutGoals<'c> {
    /// Pending pods are in the order in which they should get room.
    pub wanted: Vec<WantedGoal<'c>>,
    pub destinations: Destinations,
    /// The destinations that an autoscaler would remove if they stayed empty.
    pub empty_nodes: Vec<EmptyNode>,
    pub node_limits: Vec<NodeLimit>,
    /// How many times its price a move costs if it only makes way for another.
    pub chain_factor: i64,
    /// Whether some node's cost is an estimate. None for a strategy that saves no money.
    pub is_cost_estimated: Option<bool>,
}

pub struct WantedGoal<'c> {
    pub target: GoalTarget<'c>,
    /// In the unit of `MOVE_PRICE`.
    pub worth: i64,
    pub per_hour: Option<Money>,
    /// What rules it out before any search.
    pub obstacle: Option<Refusal>,
}

pub struct EmptyNode {
    pub node: NodeId,
    /// What leaving it empty is worth, in the unit of `MOVE_PRICE`.
    pub worth: i64,
    pub per_hour: Money,
    /// Whether the run launches it, or has.
    pub is_new: bool,
}

#[derive(Clone, Copy)]
pub enum GoalTarget<'c> {
    /// A node to empty.
    Node(NodeId),
    /// A Pending pod to make room for.
    Pod(&'c Arc<Pod>),
}

impl GoalTarget<'_> {
    /// Its entry in the status, before anything is known of its moves.
    pub fn status(self, sim: &Simulation<'_>, entry: &Entry<'_>) -> GoalStatus {
        let (kind, subject) = match self {
            Self::Node(node) => (GoalKind::EmptyNode, sim.name_of(node).to_string()),
            Self::Pod(pod) => (GoalKind::MakeRoom, pod.key()),
        };
        GoalStatus {
            kind,
            subject,
            strategy: entry.label.to_owned(),
            ..GoalStatus::default()
        }
    }
}

/// A cap on the nodes that are emptied or launched.
pub struct NodeLimit {
    /// How much each node uses by being emptied or, if it is empty, by getting a pod.
    pub uses: Vec<(NodeId, i64)>,
    pub left: i64,
    /// Such as `maxNodes is 2`.
    pub cause: String,
}

/// Where a strategy's moves may end.
#[derive(Clone)]
pub struct Destinations {
    pub nodes: NodeSet,
    /// In percent of allocatable. Any other resource may be used up.
    pub max_utilization: Vec<(Resource, f64)>,
    /// The same for the real usage of CPU and of memory. None if that is not limited.
    max_usage: Option<[f64; 2]>,
}

impl Destinations {
    /// The nodes in scope that may take pods.
    pub fn new(
        sim: &Simulation<'_>,
        entry: &Entry<'_>,
        max_utilization: Vec<(Resource, f64)>,
        max_usage: MaxUsage,
    ) -> Self {
        let mut nodes = sim.scheduler.no_nodes();
        nodes.extend(entry.nodes.ones().filter(|node| sim.closure_of(entry, *node).is_none()));
        Self {
            nodes,
            max_utilization,
            max_usage: (Safeguard::HotNodes.is_on(&entry.protect)).then(|| max_usage.percents()),
        }
    }

    /// How much more of `Resource::MEASURED[index]` the node may really use. None if there is no limit. A node without figures is
    /// held to `max_utilization`, under which its pods without requests then count too.
    pub fn usage_left_on(&self, sim: &Simulation<'_>, node: NodeId, index: usize) -> Option<i64> {
        let (max_usage, resource) = (self.max_usage?, &Resource::MEASURED[index]);
        let load = sim.usage.of_node(&sim.scheduler, node);
        let percent = if load.is_measured {
            max_usage[index]
        } else {
            self.max_utilization_of(resource)?
        };
        Some(ceiling(sim, node, resource, percent).saturating_sub(load.amounts[index]))
    }

    fn max_utilization_of(&self, resource: &Resource) -> Option<f64> {
        let stated = self.max_utilization.iter().find(|(limited, _)| limited == resource);
        stated.map(|(_, percent)| *percent)
    }

    /// How much more of a resource the node may be given. It is negative above the ceiling.
    pub fn free_on(&self, sim: &Simulation<'_>, node: NodeId, resource: &Resource) -> i64 {
        ceiling(sim, node, resource, self.max_utilization_of(resource).unwrap_or(100.0))
            .saturating_sub(sim.scheduler.load(node).requests.get(resource))
    }

    pub fn accept(&self, sim: &Simulation<'_>, pod: &Pod, node: NodeId) -> bool {
        let stays_below = |(resource, _): &(Resource, f64)| {
            pod.allocated.requests.get(resource) <= self.free_on(sim, node, resource).max(0)
        };
        self.nodes.contains(node)
            && self.max_utilization.iter().all(stays_below)
            && !self.would_overload(sim, pod, node)
    }

    /// Whether the pod would take the node's real usage above the limit.
    pub fn would_overload(&self, sim: &Simulation<'_>, pod: &Pod, node: NodeId) -> bool {
        let mut amounts = sim.usage.of_pod(pod).into_iter().enumerate();
        amounts.any(|(index, amount)| (self.usage_left_on(sim, node, index)).is_some_and(|left| amount > left.max(0)))
    }

    /// For a move whose planned node has failed: the fuller the node, the greater the gain. 0 if it is not accepted.
    pub fn gain(&self, sim: &Simulation<'_>, pod: &Pod, node: NodeId) -> i64 {
        let (allocatable, load) = (
            &sim.scheduler.nodes[node].allocatable,
            &sim.scheduler.load(node).requests,
        );
        let permille =
            |resource: Resource| load.get(&resource).saturating_mul(1000) / allocatable.get(&resource).max(1);
        let fullness = permille(Resource::Cpu).max(permille(Resource::Memory)).clamp(0, 1000);
        i64::from(self.accept(sim, pod, node)) * (1 + fullness)
    }
}

fn ceiling(sim: &Simulation<'_>, node: NodeId, resource: &Resource, percent: f64) -> i64 {
    let allocatable = sim.scheduler.nodes[node].allocatable.get(resource);
    if percent < 100.0 {
        (allocatable as f64 * percent / 100.0) as i64
    } else {
        allocatable
    }
}
