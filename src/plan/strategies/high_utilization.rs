//! `highNodeUtilization`: under-used nodes that could be emptied. `plan::packing` empties them.

use std::{cmp::Reverse, sync::Arc};

use super::utilization::{Baseline, Classification, NodeClass, Utilization, percents};
use crate::{
    api::{Check, EvictionMode, HighNodeUtilization},
    cluster::{NodeId, Pod, Resource, Resources},
    plan::{
        count,
        entry::Entry,
        simulation::{Route, Simulation},
        strategy::{Candidate, CandidateGroup, Purpose, Rank, Strategy, ViolationChange},
    },
    scheduler::NodeSet,
};

pub struct HighUtilization<'c> {
    entry: &'c Entry<'c>,
    args: &'c HighNodeUtilization,
    utilization: Utilization<'c>,
    classification: Arc<Classification>,
    /// Empty unless enough nodes are under-used.
    under: NodeSet,
    /// By node, the pods that keep it in use.
    occupancy: Vec<i64>,
    /// By node, the pods that this run has brought. Such a node is kept, or a pod would move twice.
    received: Vec<i64>,
}

impl<'c> HighUtilization<'c> {
    pub fn new(
        sim: &Simulation<'c>,
        entry: &'c Entry<'c>,
        args: &'c HighNodeUtilization,
        baseline: &mut Baseline,
    ) -> Self {
        let utilization = Utilization::new(sim, &args.thresholds, None);
        let classification = baseline.classification_or_else(entry.index, || {
            let low = percents(&args.thresholds);
            let nodes = entry.nodes.ones().filter_map(|node| {
                let usage = utilization.usage(node)?;
                let is_under = utilization.furthest(usage, &usage.at_most, &low).1 <= 0.0;
                Some((
                    sim.name_of(node).clone(),
                    (
                        if is_under {
                            NodeClass::UnderUsed
                        } else {
                            NodeClass::InBand
                        },
                        0.0,
                    ),
                ))
            });
            Classification {
                nodes: nodes.collect(),
                low,
                ..Classification::default()
            }
        });
        let mut under = classification.nodes_of(sim, NodeClass::UnderUsed);
        if under.count_ones(..) <= args.number_of_nodes as usize {
            under.clear();
        }
        let nodes = sim.projected.cluster.nodes();
        let mut packing = Self {
            entry,
            args,
            utilization,
            classification,
            under,
            occupancy: Vec::new(),
            received: vec![0; nodes.len()],
        };
        let occupancy = nodes
            .iter()
            .map(|state| state.pods.iter().filter(|pod| packing.occupies(pod)).count() as i64);
        packing.occupancy = occupancy.collect();
        let earlier = sim
            .projected
            .request
            .history
            .evictions
            .iter()
            .map(|made| sim.route(&made.from, &made.to));
        earlier
            .filter_map(|route| route.to)
            .for_each(|node| packing.received[node] += 1);
        packing
    }

    /// Whether the pod must go for its node to count as empty. An autoscaler overlooks the node's own agents.
    fn occupies(&self, pod: &Pod) -> bool {
        let requests_any = || {
            self.utilization
                .resources
                .iter()
                .any(|resource| pod.holds.requests.stated(resource).is_some())
        };
        pod.is_active()
            && !pod.is_static()
            && !pod.has_owner_of_kind("DaemonSet")
            && (!self
                .args
                .eviction_modes
                .contains(&EvictionMode::OnlyThresholdingResources)
                || requests_any())
    }

    /// The largest first, since those are the hardest to place.
    pub fn occupants(&self, sim: &Simulation<'c>, node: NodeId) -> Vec<&'c Arc<Pod>> {
        let mut pods: Vec<_> = sim.scheduler.pods_on(node).filter(|pod| self.occupies(pod)).collect();
        pods.sort_unstable_by_key(|pod| (Reverse(Candidate::largest_first(pod).suitability), pod.order()));
        pods
    }

    fn is_source(&self, node: NodeId) -> bool {
        self.under.contains(node) && self.occupancy[node] > 0 && self.received[node] == 0
    }

    /// The nodes to empty: cordoned ones first, as they can take no pod, then the least used.
    pub fn sources(&self, sim: &Simulation<'c>) -> Vec<NodeId> {
        let mut nodes: Vec<_> = self.under.ones().filter(|node| self.is_source(*node)).collect();
        nodes.sort_by_key(|node| {
            (
                !sim.scheduler.nodes[*node].cordoned,
                self.fullness(*node),
                self.occupancy[*node],
            )
        });
        nodes
    }

    pub fn empty_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.under.ones().filter(|node| self.occupancy[*node] == 0)
    }

    /// The nodes to keep replacements off: the empty ones, and as many sources as the rest have room for in sum.
    pub fn spare_nodes(&self, sim: &Simulation<'c>, can_be_emptied: impl Fn(NodeId) -> bool) -> Vec<NodeId> {
        let room_on = |node: NodeId| {
            let (mut room, own) = (Resources::default(), sim.scheduler.nodes[node]);
            if own.ready && !own.cordoned && self.occupancy[node] > 0 {
                room.add(&own.allocatable);
                room.subtract(&sim.scheduler.load(node).requests);
            }
            room
        };
        let mut room = Resources::default();
        (0..self.occupancy.len()).for_each(|node| room.add(&room_on(node)));
        let mut spare = Vec::new();
        for node in self.sources(sim).into_iter().filter(|node| can_be_emptied(*node)) {
            let mut left = room.clone();
            left.subtract(&room_on(node));
            self.occupants(sim, node)
                .iter()
                .for_each(|pod| left.subtract(&pod.holds.requests));
            if [Resource::Cpu, Resource::Memory, Resource::Pods]
                .iter()
                .all(|resource| left.get(resource) >= 0)
            {
                room = left;
                spare.push(node);
            }
        }
        if !spare.is_empty() {
            spare.extend(self.empty_nodes());
        }
        spare
    }

    /// The node's highest percentage, in thousandths of a point.
    fn fullness(&self, node: NodeId) -> i64 {
        let Some(usage) = self.utilization.usage(node) else {
            return 0;
        };
        let shares = usage
            .at_most
            .iter()
            .enumerate()
            .map(|(i, amount)| usage.percent(i, *amount));
        (shares.fold(0.0, f64::max) * 1e3) as i64
    }

    /// Whether the node is one that this run will not empty.
    fn is_kept(&self, sim: &Simulation<'c>, node: NodeId) -> bool {
        self.occupancy[node] > 0 && !sim.scheduler.steered().contains(node)
    }
}

impl<'c> Strategy<'c> for HighUtilization<'c> {
    fn purpose(&self) -> Purpose {
        Purpose::Rebalance(Rank::Load)
    }

    fn find_candidates(&self, sim: &Simulation<'c>) -> Vec<CandidateGroup<'c>> {
        self.sources(sim)
            .into_iter()
            .map(|node| self.occupants(sim, node))
            .collect()
    }

    fn candidate(&self, sim: &Simulation<'c>, pod: &Pod) -> Option<Candidate> {
        (self.is_source(sim.scheduler.node_of(pod)?) && self.occupies(pod)).then(Candidate::default)
    }

    fn explain(&self, sim: &Simulation<'c>, pod: &Pod) -> String {
        let describe = |node| {
            let usage = self.utilization.usage(node)?;
            let figures = self
                .utilization
                .describe(usage, &usage.at_most, &self.classification.low, "threshold");
            Some(format!(
                "{} is under-used ({figures}), and is to be emptied",
                sim.name_of(node)
            ))
        };
        sim.scheduler.node_of(pod).and_then(describe).unwrap_or_default()
    }

    fn explain_no_candidates(&self, sim: &Simulation<'c>) -> String {
        let (under, needed) = (
            self.classification.nodes_of(sim, NodeClass::UnderUsed).count_ones(..),
            self.args.number_of_nodes,
        );
        match under {
            0 => self
                .utilization
                .none_under(self.entry.nodes.ones(), &self.classification.low),
            _ if under <= needed as usize => {
                format!(
                    "{} under-used; numberOfNodes asks for more than {needed}",
                    count(under, "node")
                )
            }
            _ => format!(
                "{} of {} empty; any other is kept, or holds no pod in scope",
                self.empty_nodes().count(),
                count(under, "under-used node")
            ),
        }
    }

    fn violation_change<'a>(
        &'a self,
        sim: &'a Simulation<'c>,
        pod: &'a Pod,
        from: NodeId,
    ) -> Option<ViolationChange<'a>> {
        let pod_usage = self.occupies(pod).then(|| self.utilization.pod_usage(pod))?;
        if !self.is_source(from) {
            // Another strategy's move is in vain if it ends on a node that would still be emptied.
            return Some(Box::new(move |to| {
                let Some(usage) = self.utilization.usage(to).filter(|_| self.under.contains(to)) else {
                    return 0;
                };
                let after = usage
                    .at_most
                    .iter()
                    .zip(&pod_usage)
                    .map(|(used, added)| used.saturating_add(*added))
                    .collect();
                i64::from(self.utilization.furthest(usage, &after, &self.classification.low).1 <= 0.0)
            }));
        }
        let taints = sim.scheduler.taint_effects(&pod.spec.node_rules);
        // Without the scheduler's filters, the strategy's own measure of a node is its room and its taints.
        let takes = move |to: NodeId| {
            let (node, load) = (sim.scheduler.nodes[to], &sim.scheduler.load(to).requests);
            let has_room =
                |(resource, amount)| amount <= node.allocatable.get(resource).saturating_sub(load.get(resource));
            !node.cordoned && !taints.repelling.contains(to) && pod.holds.requests.iter().all(has_room)
        };
        Some(Box::new(move |to| {
            let helps = self.is_kept(sim, to) && (self.entry.check != Check::None || takes(to));
            // Where there is a choice, a node that stays anyway comes first, then the fullest.
            if helps {
                -1 - i64::from(!self.is_source(to)) * (1 << 32) - self.fullness(to)
            } else {
                1
            }
        }))
    }

    fn explain_no_gain(&self, _: &Simulation<'c>, _: &Pod, to: NodeId) -> String {
        let state = if self.occupancy[to] == 0 {
            "an empty node in use"
        } else {
            "a node in use that is to be emptied"
        };
        let advice = if self.entry.steers {
            ""
        } else {
            "; packing needs placement.steering: Taint, or a MostAllocated scheduler"
        };
        format!("it would keep {state}{advice}")
    }

    fn pod_moved(&mut self, pod: &Pod, route: Route) {
        self.utilization.shift(&self.utilization.pod_usage(pod), route);
        let origin = self.utilization.original_node(pod);
        for (node, step) in [(route.from, -1), (route.to, 1)] {
            let Some(node) = node.filter(|_| self.occupies(pod)) else {
                continue;
            };
            self.occupancy[node] += step;
            self.received[node] += if Some(node) == origin { 0 } else { step };
        }
    }

    fn packing(&self) -> Option<&HighUtilization<'c>> {
        Some(self)
    }
}
