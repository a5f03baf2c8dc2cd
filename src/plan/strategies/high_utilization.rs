//! `highNodeUtilization`: empties under-used nodes, so that an autoscaler can remove them.

use std::sync::Arc;

use super::{
    traits::{Candidate, GoalStrategy, Purpose, Rank, StrategyBase, ViolationChange},
    utilization::{Utilization, nodes_of_class, percents, too_few_under_used},
    wanted::{Destinations, WantedGoals},
};
use crate::{
    api::{Check, HighNodeUtilization},
    cluster::{Cluster, NodeId, Pod, Resource, Resources},
    plan::{
        Baseline, Goal, NodeClass,
        baseline::{Amounts, Classification},
        count,
        goal::occupies_node,
        simulation::{Entry, Route, Simulation},
    },
    scheduler::NodeSet,
};

/// Makes a destination that stays in use anyway better than any that could itself be emptied, however full.
const STAYS_ANYWAY_BONUS: i64 = 1 << 32;

pub struct HighUtilization<'c> {
    cluster: &'c Cluster,
    entry: &'c Entry<'c>,
    args: &'c HighNodeUtilization,
    utilization: Utilization<'c>,
    classification: Arc<Classification>,
    /// Empty unless enough nodes are under-used.
    under_used: NodeSet,
    /// By node, the number of pods that keep it in use.
    occupancy: Vec<i64>,
    /// By node, the number of pods that this run has moved there. Such a node is not emptied, or a pod would move twice.
    received: Vec<i64>,
}

fn classify(
    sim: &Simulation<'_>,
    entry: &Entry<'_>,
    args: &HighNodeUtilization,
    utilization: &Utilization<'_>,
) -> Classification {
    let thresholds = percents(&args.thresholds);
    let nodes = entry.nodes.ones().filter_map(|node| {
        let is_removable = sim.why_not_removable(node).is_none();
        let class = if utilization.comparable(node)?.is_under(&thresholds) && is_removable {
            NodeClass::UnderUsed
        } else {
            NodeClass::InBand
        };
        Some((sim.name_of(node).clone(), (class, 0.0)))
    });
    Classification {
        nodes: nodes.collect(),
        thresholds,
        ..Classification::default()
    }
}

impl<'c> HighUtilization<'c> {
    pub fn new(
        sim: &Simulation<'c>,
        entry: &'c Entry<'c>,
        args: &'c HighNodeUtilization,
        baseline: &mut Baseline,
    ) -> Self {
        let utilization = Utilization::by_requests(sim, &args.thresholds);
        let classification = baseline.classify_once(entry.index, || classify(sim, entry, args, &utilization));
        let mut under_used = nodes_of_class(sim, &classification, NodeClass::UnderUsed);
        if under_used.count_ones(..) <= args.number_of_nodes as usize {
            under_used.clear();
        }
        let cluster = &sim.projected.cluster;
        let mut received = vec![0; cluster.nodes().len()];
        let evictions = sim.projected.request.history.evictions.iter();
        for node in evictions.filter_map(|past| cluster.node_id(past.to.as_ref()?)) {
            received[node] += 1;
        }
        let occupancy = (cluster.nodes().iter()).map(|state| {
            state
                .pods
                .iter()
                .filter(|pod| occupies_node(entry.strategy, pod))
                .count() as i64
        });
        Self {
            cluster,
            entry,
            args,
            utilization,
            classification,
            under_used,
            occupancy: occupancy.collect(),
            received,
        }
    }

    fn occupies(&self, pod: &Pod) -> bool {
        occupies_node(self.entry.strategy, pod)
    }

    /// Whether the node is one to empty.
    fn is_source(&self, node: NodeId) -> bool {
        self.under_used.contains(node) && self.occupancy[node] > 0 && self.received[node] == 0
    }

    /// The nodes to empty: cordoned ones first, as they can take no pod, then the least used.
    fn sources(&self, sim: &Simulation<'c>) -> Vec<NodeId> {
        let mut nodes: Vec<_> = self.under_used.ones().filter(|node| self.is_source(*node)).collect();
        nodes.sort_by_key(|&node| {
            let is_schedulable = !sim.scheduler.nodes[node].cordoned;
            (is_schedulable, self.fullness(node), self.occupancy[node])
        });
        nodes
    }

    fn empty_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.under_used.ones().filter(|node| self.occupancy[*node] == 0)
    }

    /// What the node has free for the pods of emptied nodes. An empty node offers nothing, since it should stay empty.
    fn room_on(&self, sim: &Simulation<'c>, id: NodeId) -> Resources {
        let node = sim.scheduler.nodes[id];
        let mut room = Resources::default();
        if node.ready && sim.closure_of(self.entry, id).is_none() && self.occupancy[id] > 0 {
            room.add(&node.allocatable);
            room.subtract(&sim.scheduler.load(id).requests);
        }
        room
    }

    /// The node's highest utilisation of any resource, in thousandths of a percent.
    fn fullness(&self, node: NodeId) -> i64 {
        let Some(usage) = self.utilization.of_node(node) else {
            return 0;
        };
        let amounts = usage.at_most.iter().enumerate();
        let percents = amounts.map(|(resource, amount)| usage.percent(resource, *amount));
        (percents.fold(0.0, f64::max) * 1e3) as i64
    }

    /// Whether the node is in use, and has no steering taint that marks it for emptying.
    fn may_receive_pods(&self, sim: &Simulation<'c>, node: NodeId) -> bool {
        self.occupancy[node] > 0 && !sim.scheduler.steered().contains(node)
    }

    fn would_stay_under_used(&self, node: NodeId, pod_usage: &Amounts) -> bool {
        let usage = self
            .utilization
            .of_node(node)
            .filter(|_| self.under_used.contains(node));
        let thresholds = &self.classification.thresholds;
        usage.is_some_and(|usage| usage.points_above(&usage.with_pod(pod_usage), thresholds) <= 0.0)
    }
}

fn has_room_for(sim: &Simulation<'_>, node: NodeId, pod: &Pod) -> bool {
    let (allocatable, requested) = (
        &sim.scheduler.nodes[node].allocatable,
        &sim.scheduler.load(node).requests,
    );
    let fits = |(resource, amount)| amount <= allocatable.get(resource).saturating_sub(requested.get(resource));
    pod.allocated.requests.iter().all(fits)
}

impl<'c> GoalStrategy<'c> for HighUtilization<'c> {
    fn wanted_goals(&self, sim: &Simulation<'c>) -> WantedGoals<'c> {
        WantedGoals::InOrder(self.sources(sim))
    }

    fn destinations(&self) -> Option<&Destinations> {
        None
    }

    /// As many sources as the other nodes have room for in total, and the nodes that are empty already.
    fn nodes_to_steer(&self, sim: &Simulation<'c>, is_evictable: &dyn Fn(&Pod) -> bool) -> Vec<NodeId> {
        let mut room = Resources::default();
        (0..self.occupancy.len()).for_each(|node| room.add(&self.room_on(sim, node)));
        let mut nodes = Vec::new();
        for node in self.sources(sim) {
            let pods = Vec::from_iter(sim.occupants(self.entry, node));
            let goal = Goal::EmptyNode(sim.name_of(node).clone());
            if sim.obstacle_to(&goal).is_some() || !pods.iter().all(|pod| is_evictable(pod)) {
                continue;
            }
            let mut room_left = room.clone();
            room_left.subtract(&self.room_on(sim, node));
            pods.iter().for_each(|pod| room_left.subtract(&pod.allocated.requests));
            let resources = [Resource::Cpu, Resource::Memory, Resource::Pods];
            if resources.iter().all(|resource| room_left.get(resource) >= 0) {
                room = room_left;
                nodes.push(node);
            }
        }
        if !nodes.is_empty() {
            nodes.extend(self.empty_nodes());
        }
        nodes
    }

    /// Of the nodes that could not be emptied, the fuller half loses the taint. Its room may be enough for the rest.
    fn nodes_to_keep_steering(&self, sim: &Simulation<'c>, steered: &NodeSet, any_moves: bool) -> Vec<NodeId> {
        let mut nodes = self.sources(sim);
        nodes.retain(|node| steered.contains(*node));
        let is_packing = any_moves || !nodes.is_empty();
        nodes.truncate(nodes.len() / 2);
        if is_packing {
            nodes.extend(self.empty_nodes());
        }
        nodes
    }
}

impl<'c> StrategyBase<'c> for HighUtilization<'c> {
    fn purpose(&self) -> Purpose {
        Purpose::Rebalance(Rank::Load)
    }

    fn candidate(&self, sim: &Simulation<'c>, pod: &Pod) -> Option<Candidate> {
        let node = sim.scheduler.node_of(pod)?;
        (self.is_source(node) && self.occupies(pod)).then(Candidate::default)
    }

    fn explain(&self, sim: &Simulation<'c>, pod: &Pod) -> String {
        let describe = |node| {
            let (usage, thresholds) = (self.utilization.of_node(node)?, &self.classification.thresholds);
            let load = self
                .utilization
                .describe(usage, &usage.at_most, thresholds, "threshold");
            Some(format!(
                "{} is under-used ({load}), and is to be emptied",
                sim.name_of(node)
            ))
        };
        sim.scheduler.node_of(pod).and_then(describe).unwrap_or_default()
    }

    fn explain_no_candidates(&self, sim: &Simulation<'c>) -> String {
        let under_used = nodes_of_class(sim, &self.classification, NodeClass::UnderUsed).count_ones(..);
        if under_used == 0 {
            let thresholds = &self.classification.thresholds;
            let is_removable = |node: &NodeId| sim.why_not_removable(*node).is_none();
            let removable = self.entry.nodes.ones().filter(is_removable);
            self.utilization.explain_none_under_used(removable, thresholds)
        } else if under_used <= self.args.number_of_nodes as usize {
            too_few_under_used(under_used, self.args.number_of_nodes)
        } else {
            let (empty, nodes) = (self.empty_nodes().count(), count(under_used, "under-used node"));
            let others = if empty < under_used {
                "; the others received pods in this run, or run no pod in scope"
            } else {
                ""
            };
            format!("{empty} of {nodes} empty{others}")
        }
    }

    fn caveat(&self, sim: &Simulation<'c>) -> Option<String> {
        let mut kept = self.entry.nodes.ones().filter_map(|node| {
            let cause = sim.why_not_removable(node)?;
            let usage = self.utilization.comparable(node).filter(|_| self.occupancy[node] > 0)?;
            (usage.is_under(&self.classification.thresholds)).then_some((sim.name_of(node), cause))
        });
        let (name, cause) = kept.next()?;
        let others = match kept.count() {
            0 => String::new(),
            others => format!(", and {}", count(others, "other node")),
        };
        Some(format!("no autoscaler would remove {name} ({cause}){others}"))
    }

    fn violation_change<'a>(
        &'a self,
        sim: &'a Simulation<'c>,
        pod: &'a Pod,
        from: NodeId,
    ) -> Option<ViolationChange<'a>> {
        if !self.occupies(pod) {
            return None;
        }
        if !self.is_source(from) {
            // This is another strategy's move. It is wasted if it ends on a node that would still be emptied.
            let pod_usage = self.utilization.of_pod(pod);
            return Some(Box::new(move |to| {
                i64::from(self.would_stay_under_used(to, &pod_usage))
            }));
        }
        // With `check: None` the scheduler's filters are not run, so the strategy checks room and taints itself.
        let taints = sim.scheduler.taint_effects(&pod.spec.node_rules);
        let fits = move |to: NodeId| {
            self.entry.check != Check::None
                || (!sim.scheduler.nodes[to].cordoned && !taints.repelling.contains(to) && has_room_for(sim, to, pod))
        };
        Some(Box::new(move |to| {
            if !self.may_receive_pods(sim, to) || !fits(to) {
                return 1;
            }
            let bonus = if self.is_source(to) { 0 } else { STAYS_ANYWAY_BONUS };
            -(1 + bonus + self.fullness(to))
        }))
    }

    fn explain_no_gain(&self, _: &Simulation<'c>, _: &Pod, to: NodeId) -> String {
        let effect = if self.occupancy[to] == 0 {
            "it would occupy an empty node"
        } else {
            "it would occupy a node that is to be emptied"
        };
        if self.entry.steers || self.entry.nominates {
            effect.to_owned()
        } else {
            format!("{effect}; packing needs placement.steering: Taint, or a MostAllocated scheduler")
        }
    }

    fn pod_moved(&mut self, pod: &Pod, route: Route) {
        self.utilization.pod_moved(pod, route);
        if !self.occupies(pod) {
            return;
        }
        let original_node = pod.node.as_ref().and_then(|name| self.cluster.node_id(name));
        for (node, change) in [(route.from, -1), (route.to, 1)] {
            let Some(node) = node else { continue };
            self.occupancy[node] += change;
            if Some(node) != original_node {
                self.received[node] += change;
            }
        }
    }
}
