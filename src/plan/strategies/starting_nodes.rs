//! The nodes that an autoscaler has just launched, and the Pending pods that will go there once those have started.

use chrono::{DateTime, TimeDelta, Utc};

use crate::{
    cluster::{Node, NodeId, Pod, Resources},
    plan::simulation::Simulation,
};

/// A node that has not started in this time is not waited for any longer. The autoscalers give up after 15 minutes.
const START_TIMEOUT: TimeDelta = TimeDelta::minutes(10);

pub fn is_new(node: &Node, now: DateTime<Utc>) -> bool {
    node.created.is_some_and(|created| now - created < START_TIMEOUT)
}

pub struct StartingNodes<'a, 'c> {
    sim: &'a Simulation<'c>,
    /// The new nodes that are not Ready or have a taint, each with the room that no Pending pod has claimed.
    room: Vec<(NodeId, Resources)>,
}

impl<'a, 'c> StartingNodes<'a, 'c> {
    pub fn new(sim: &'a Simulation<'c>) -> Self {
        let is_starting = |node: &Node| {
            let is_closed = !node.ready || node.has_hard_taint();
            is_closed && is_new(node, sim.projected.request.now) && node.closure().is_none()
        };
        let room_on = |node: NodeId| {
            let mut room = sim.scheduler.nodes[node].allocatable.clone();
            room.subtract(&sim.scheduler.load(node).requests);
            (node, room)
        };
        let room = sim.scheduler.nodes_where(is_starting).ones().map(room_on).collect();
        Self { sim, room }
    }

    /// Takes room for the pod on a node that will accept it once it has started.
    pub fn claim(&mut self, pod: &Pod) -> Option<NodeId> {
        let (nodes, requests) = (&self.sim.scheduler.nodes, &pod.spec.demand.requests);
        let (id, room) = self.room.iter_mut().find(|(id, room)| {
            let node = nodes[*id];
            // A start-up taint looks like any other, so something else must show that the node is still starting.
            let awaits_karpenter = node.is_managed_by_karpenter() && !node.is_initialized_by_karpenter();
            (!node.ready || awaits_karpenter || node.created > pod.created)
                && pod.spec.node_rules.accepts(node)
                && requests
                    .iter()
                    .all(|(resource, amount)| amount <= room.get(resource).max(0))
        })?;
        room.subtract(requests);
        Some(*id)
    }
}
