//! `consolidate`: empties the nodes that save most for the fewest moves, so that an autoscaler can remove them.

use std::collections::BTreeMap;

use super::{
    node_costs::NodeCosts,
    starting_nodes::is_new,
    traits::{Candidate, GoalStrategy, Purpose, Rank, StrategyBase, ViolationChange},
    wanted::{Destinations, EmptyNode, GoalTarget, LayoutGoals, MOVE_PRICE, NodeLimit, WantedGoal, WantedGoals},
};
use crate::{
    api::{self, GoalKind, GoalOutcome, LaunchOutcome, Money, SkipReason},
    cluster::{NodeId, Pod, Sym, ZONE_LABEL},
    plan::{
        Refusal, count,
        safeguards::Safeguard,
        simulation::{Entry, LaunchLimit, Simulation},
    },
    scheduler::NodeSet,
};

/// Emptying a node of the median cost is worth this many moves. That is about as many pods as a node can run.
const MEDIAN_NODE_IN_MOVES: f64 = 100.0;
/// Keeps the sum of all nodes' worth far from overflowing.
const MAX_WORTH: f64 = 1e12;
/// Where costs are only estimated, an empty node replaces others only if those seem this many times as dear.
const ESTIMATE_MARGIN: i64 = 2;
/// A new node counts this much dearer than it is. That is the margin by which a swap must pay, and it covers the time
/// in which both nodes run.
const NEW_NODE_MARGIN: f64 = 1.02;
const CHAIN_FACTOR: i64 = 2;

pub struct Consolidation<'c> {
    entry: &'c Entry<'c>,
    args: &'c api::Consolidate,
    destinations: Destinations,
}

impl<'c> Consolidation<'c> {
    pub fn new(sim: &Simulation<'c>, entry: &'c Entry<'c>, args: &'c api::Consolidate) -> Self {
        let ceilings = args
            .max_utilization()
            .into_iter()
            .map(|(name, percent)| (name.into(), percent));
        Self {
            entry,
            args,
            destinations: Destinations::new(sim, entry, ceilings.collect(), args.max_usage),
        }
    }

    fn nodes_in_use(&self, sim: &Simulation<'c>) -> NodeSet {
        let mut nodes = sim.scheduler.no_nodes();
        nodes.extend(self.entry.nodes.ones().filter(|node| sim.is_in_use(*node)));
        nodes
    }

    fn obstacle(&self, sim: &Simulation<'c>, id: NodeId, nominated: &[&Sym]) -> Option<Refusal> {
        let node = sim.scheduler.nodes[id];
        let (reason, message) = match sim.why_not_removable(id) {
            Some(cause) => return Some(Refusal::new(SkipReason::NodeNotRemovable, cause.to_string())),
            None if self.lacks_peaks(sim) => (
                SkipReason::NodeNotEmptied,
                "a query of peakUsage has no answer, so it is unknown where its pods would fit",
            ),
            None if node.is_draining() => (SkipReason::NodeDraining, "an autoscaler is draining it"),
            None if nominated.contains(&&node.name) => (SkipReason::NodeNotEmptied, "a Pending pod is nominated to it"),
            None => return None,
        };
        Some(Refusal::new(reason, message))
    }

    fn lacks_peaks(&self, sim: &Simulation<'c>) -> bool {
        let answers = &sim.projected.request.usage.queries;
        let mut queries = self.args.peak_usage.queries().into_iter().flatten();
        queries.any(|query| !matches!(answers.get(&query.key()), Some(Ok(_))))
    }

    fn missing_figures(&self, sim: &Simulation<'c>) -> Option<String> {
        let nodes = &self.destinations.nodes;
        let unmeasured = nodes
            .ones()
            .filter(|node| !sim.usage.of_node(&sim.scheduler, *node).is_measured);
        let which = match unmeasured.count() {
            _ if !Safeguard::HotNodes.is_on(&self.entry.protect) => return None,
            0 => return None,
            all if all == nodes.count_ones(..) => "any node".to_owned(),
            some => count(some, "node"),
        };
        Some(format!(
            "there are no usage figures for {which}, so only requests count there, with 100m and 200Mi for a pod that has none"
        ))
    }

    /// Whether pods may go to a node that is not in use.
    fn may_fill(&self, sim: &Simulation<'c>, id: NodeId) -> bool {
        let (node, cluster) = (sim.scheduler.nodes[id], &sim.projected.cluster);
        let awaits_pods = is_new(node, sim.projected.request.now) && cluster.unbound_pods().any(|pod| pod.is_active());
        let is_wanted = launch_outcome(sim, id).map_or(!awaits_pods, |outcome| outcome == LaunchOutcome::Launched);
        sim.reservation_of(id).is_none() && !node.is_control_plane() && is_wanted
    }

    fn launch_limits(&self, sim: &Simulation<'c>, in_use: &NodeSet) -> Vec<NodeLimit> {
        let limit = |own: &LaunchLimit| {
            let spot = sim.spot_nodes().intersection(in_use).filter(|_| own.is_of_spot_cores);
            NodeLimit {
                uses: spot
                    .map(|node| (node, -sim.scheduler.nodes[node].allocatable.cpu()))
                    .collect(),
                left: own.left,
                cause: own.cause.clone(),
            }
        };
        let mut limits = Vec::from_iter(sim.projected.new_nodes.limits.iter().map(limit));
        for node in self.entry.nodes.ones() {
            for (index, amount) in sim.offer_of(node).into_iter().flat_map(|offer| &offer.uses) {
                if let Some(limit) = limits.get_mut(*index) {
                    limit.uses.push((node, *amount));
                }
            }
        }
        limits
    }

    fn node_limits(&self, sim: &Simulation<'c>, in_use: &NodeSet, empty: &[EmptyNode]) -> Vec<NodeLimit> {
        let mut limits = self.launch_limits(sim, in_use);
        if let Some(most) = self.args.max_nodes {
            let goals = sim.projected.request.history.goals.iter().map(|goal| &goal.status);
            // An emptied node that an autoscaler has removed is no longer among the reserved ones.
            let removed = goals.filter(|goal| {
                (goal.kind, goal.outcome) == (GoalKind::EmptyNode, GoalOutcome::Reached)
                    && sim.projected.cluster.node(&goal.subject.as_str().into()).is_none()
            });
            let emptied = sim.reserved.emptied.intersection_count(&self.entry.nodes) + removed.count();
            limits.push(NodeLimit {
                uses: in_use.ones().map(|node| (node, 1)).collect(),
                left: i64::from(most) - emptied as i64,
                cause: format!("maxNodes is {most}"),
            });
        }
        let floor = self.args.min_nodes_per_zone;
        let mut by_zone = BTreeMap::<_, NodeSet>::new();
        let takes_pods =
            |node: &NodeId| self.destinations.nodes.contains(*node) && !sim.reserved.by_other_runs.contains(*node);
        let new = empty.iter().filter(|own| own.is_new).map(|own| own.node);
        for node in in_use.ones().chain(new).filter(|node| floor > 0 && takes_pods(node)) {
            let zone = sim.scheduler.nodes[node].labels.named(ZONE_LABEL);
            by_zone
                .entry(zone)
                .or_insert_with(|| sim.scheduler.no_nodes())
                .insert(node);
        }
        // A dedicated node takes no ordinary pod, so it keeps the floor only in a zone that has no other.
        let untainted = sim.scheduler.nodes_where(|node| !node.has_hard_taint());
        let with_untainted =
            (by_zone.values_mut()).filter(|nodes| nodes.intersection(in_use).any(|node| untainted.contains(node)));
        with_untainted.for_each(|nodes| nodes.intersect_with(&untainted));
        limits.extend(by_zone.into_values().map(|nodes| {
            NodeLimit {
                left: nodes.intersection_count(in_use) as i64 - i64::from(floor),
                uses: (nodes
                    .ones()
                    .map(|node| (node, if in_use.contains(node) { 1 } else { -1 })))
                .collect(),
                cause: format!("minNodesPerZone is {floor}"),
            }
        }));
        limits
    }
}

/// Set for a node that came for this run.
fn launch_outcome(sim: &Simulation<'_>, node: NodeId) -> Option<LaunchOutcome> {
    let mut asked_for = sim.projected.request.history.new_nodes.iter();
    Some(
        asked_for
            .find(|new| new.node.as_deref() == Some(sim.name_of(node)))?
            .outcome,
    )
}

impl<'c> GoalStrategy<'c> for Consolidation<'c> {
    fn wanted_goals(&self, sim: &Simulation<'c>) -> WantedGoals<'c> {
        let costs = NodeCosts::new(sim.projected, &self.entry.nodes);
        let unbound = sim.projected.cluster.unbound_pods().filter(|pod| pod.is_active());
        let nominated: Vec<&Sym> = unbound.filter_map(|pod| pod.nominated.as_ref()).collect();
        let in_use = self.nodes_in_use(sim);
        let worth = |node| {
            let factor = match sim.offer_of(node) {
                Some(_) => NEW_NODE_MARGIN,
                // No money is spent for a saving that is only an estimate, unless that is large.
                None if self.args.replace.is_some() && costs.estimated.contains(node) => 1.0 / ESTIMATE_MARGIN as f64,
                None => 1.0,
            };
            (factor * costs.of(node) / costs.median * MEDIAN_NODE_IN_MOVES * MOVE_PRICE as f64).min(MAX_WORTH) as i64
        };
        let wanted = in_use.ones().map(|node| WantedGoal {
            target: GoalTarget::Node(node),
            worth: worth(node),
            per_hour: Some(Money::rounded(costs.of(node))),
            obstacle: self.obstacle(sim, node, &nominated),
        });
        let (mut destinations, mut empty_nodes) = (self.destinations.clone(), Vec::new());
        for node in self.destinations.nodes.difference(&in_use) {
            if !self.may_fill(sim, node) {
                destinations.nodes.remove(node);
                continue;
            }
            let is_new = sim.offer_of(node).is_some() || launch_outcome(sim, node).is_some();
            if is_new || (sim.why_not_removable(node).is_none() && worth(node) > 0) {
                let needs_margin = costs.is_estimated && !is_new;
                let margin = if needs_margin { ESTIMATE_MARGIN } else { 1 };
                empty_nodes.push(EmptyNode {
                    node,
                    is_new,
                    worth: worth(node).max(1) * margin,
                    per_hour: Money::rounded(costs.of(node)),
                });
            }
        }
        WantedGoals::Layout(LayoutGoals {
            wanted: wanted.collect(),
            destinations,
            node_limits: self.node_limits(sim, &in_use, &empty_nodes),
            empty_nodes,
            chain_factor: CHAIN_FACTOR,
            is_cost_estimated: Some(costs.is_estimated),
        })
    }

    fn destinations(&self) -> Option<&Destinations> {
        Some(&self.destinations)
    }
}

impl<'c> StrategyBase<'c> for Consolidation<'c> {
    fn purpose(&self) -> Purpose {
        Purpose::Rebalance(Rank::Load)
    }

    fn candidate(&self, _: &Simulation<'c>, pod: &Pod) -> Option<Candidate> {
        pod.keeps_node_in_use().then(Candidate::default)
    }

    fn explain(&self, _: &Simulation<'c>, _: &Pod) -> String {
        "it keeps its node in use".to_owned()
    }

    fn explain_no_candidates(&self, _: &Simulation<'c>) -> String {
        "no node in scope runs a pod that would have to move".to_owned()
    }

    fn caveat(&self, sim: &Simulation<'c>) -> Option<String> {
        let is_idle = |node: &NodeId| {
            let state = &sim.projected.cluster.nodes()[*node];
            !state.is_in_use()
                && sim.offer_of(*node).is_none()
                && !sim.is_in_use(*node)
                && !sim.reserved.emptied.contains(*node)
                && sim.why_not_removable(*node).is_none()
        };
        let idle = self.entry.nodes.ones().filter(is_idle).count();
        let idle = (idle > 0).then(|| format!("{} empty already, and not counted", count(idle, "node")));
        let caveats = Vec::from_iter(idle.into_iter().chain(self.missing_figures(sim)));
        (!caveats.is_empty()).then(|| caveats.join("; "))
    }

    fn violation_change<'a>(&'a self, sim: &'a Simulation<'c>, pod: &'a Pod, _: NodeId) -> Option<ViolationChange<'a>> {
        let change = move |to| match self.entry.nodes.contains(to) && !sim.is_in_use(to) {
            true => 1,
            false => -self.destinations.gain(sim, pod, to),
        };
        pod.keeps_node_in_use().then(|| Box::new(change) as ViolationChange<'a>)
    }

    fn explain_no_gain(&self, sim: &Simulation<'c>, pod: &Pod, to: NodeId) -> String {
        let effect = match () {
            () if !self.destinations.nodes.contains(to) => "it would be out of scope, or on a node that takes no pods",
            () if !sim.is_in_use(to) => "it would occupy an empty node",
            () if self.destinations.would_overload(sim, pod, to) => "it would raise the real usage above maxUsage",
            () => "it would raise the requests above maxUtilization",
        };
        effect.to_owned()
    }
}
