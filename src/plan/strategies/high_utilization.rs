//! `highNodeUtilization`: under-used nodes that could be emptied. `plan::packing` empties them.

use std::{cmp::Reverse, sync::Arc};

use super::gauge::{Baseline, Classing, NodeClass, Utilization, percents};
use crate::{
    api::{Check, EvictionMode, HighNodeUtilization},
    cluster::{NodeId, Pod, Resource, Resources},
    plan::{
        concern::{Change, Concern, Goal, Rank, Spot, Want},
        count,
        draft::{Draft, Hop},
        entry::Entry,
    },
    scheduler::NodeSet,
};

pub struct Packing<'c> {
    entry: &'c Entry<'c>,
    args: &'c HighNodeUtilization,
    gauge: Utilization<'c>,
    classing: Arc<Classing>,
    /// Empty unless enough nodes are under-used.
    under: NodeSet,
    /// By node, the pods that keep it in use.
    occupancy: Vec<i64>,
    /// By node, the pods that this run has brought. Such a node is kept, or a pod would move twice.
    arrivals: Vec<i64>,
}

impl<'c> Packing<'c> {
    pub fn new(
        draft: &Draft<'c>,
        entry: &'c Entry<'c>,
        args: &'c HighNodeUtilization,
        baseline: &mut Baseline,
    ) -> Self {
        let gauge = Utilization::new(draft, &args.thresholds, None);
        let classing = baseline.settle(entry.index, || {
            let low = percents(&args.thresholds);
            let nodes = entry.nodes.ones().filter_map(|node| {
                let reading = gauge.reading(node)?;
                let is_under = gauge.furthest(reading, &reading.at_most, &low).1 <= 0.0;
                Some((
                    draft.name_of(node).clone(),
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
            Classing {
                nodes: nodes.collect(),
                low,
                ..Classing::default()
            }
        });
        let mut under = classing.nodes_of(draft, NodeClass::UnderUsed);
        if under.count_ones(..) <= args.number_of_nodes as usize {
            under.clear();
        }
        let nodes = draft.view.cluster.nodes();
        let mut packing = Self {
            entry,
            args,
            gauge,
            classing,
            under,
            occupancy: Vec::new(),
            arrivals: vec![0; nodes.len()],
        };
        let occupancy = nodes
            .iter()
            .map(|state| state.pods.iter().filter(|pod| packing.occupies(pod)).count() as i64);
        packing.occupancy = occupancy.collect();
        let earlier = draft
            .view
            .request
            .history
            .evictions
            .iter()
            .map(|made| draft.hop(&made.from, &made.to));
        earlier
            .filter_map(|hop| hop.to)
            .for_each(|node| packing.arrivals[node] += 1);
        packing
    }

    /// Whether the pod must go for its node to count as empty. An autoscaler overlooks the node's own agents.
    fn occupies(&self, pod: &Pod) -> bool {
        let requests_any = || {
            self.gauge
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
    pub fn occupants(&self, draft: &Draft<'c>, node: NodeId) -> Vec<&'c Arc<Pod>> {
        let mut pods: Vec<_> = draft.scheduler.pods_on(node).filter(|pod| self.occupies(pod)).collect();
        pods.sort_unstable_by_key(|pod| (Reverse(Want::largest_first(pod).aptness), pod.order()));
        pods
    }

    fn is_source(&self, node: NodeId) -> bool {
        self.under.contains(node) && self.occupancy[node] > 0 && self.arrivals[node] == 0
    }

    /// The nodes to empty: cordoned ones first, as they can take no pod, then the least used.
    pub fn sources(&self, draft: &Draft<'c>) -> Vec<NodeId> {
        let mut nodes: Vec<_> = self.under.ones().filter(|node| self.is_source(*node)).collect();
        nodes.sort_by_key(|node| {
            (
                !draft.scheduler.nodes[*node].cordoned,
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
    pub fn spare_nodes(&self, draft: &Draft<'c>, can_be_emptied: impl Fn(NodeId) -> bool) -> Vec<NodeId> {
        let room_on = |node: NodeId| {
            let (mut room, own) = (Resources::default(), draft.scheduler.nodes[node]);
            if own.ready && !own.cordoned && self.occupancy[node] > 0 {
                room.add(&own.allocatable);
                room.subtract(&draft.scheduler.load(node).requests);
            }
            room
        };
        let mut room = Resources::default();
        (0..self.occupancy.len()).for_each(|node| room.add(&room_on(node)));
        let mut spare = Vec::new();
        for node in self.sources(draft).into_iter().filter(|node| can_be_emptied(*node)) {
            let mut left = room.clone();
            left.subtract(&room_on(node));
            self.occupants(draft, node)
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
        let Some(reading) = self.gauge.reading(node) else {
            return 0;
        };
        let shares = reading
            .at_most
            .iter()
            .enumerate()
            .map(|(i, amount)| reading.percent(i, *amount));
        (shares.fold(0.0, f64::max) * 1e3) as i64
    }

    /// Whether the node is one that this run will not empty.
    fn is_kept(&self, draft: &Draft<'c>, node: NodeId) -> bool {
        self.occupancy[node] > 0 && !draft.scheduler.steered().contains(node)
    }
}

impl<'c> Concern<'c> for Packing<'c> {
    fn goal(&self) -> Goal {
        Goal::Balance(Rank::Load)
    }

    fn survey(&self, draft: &Draft<'c>) -> Vec<Spot<'c>> {
        self.sources(draft)
            .into_iter()
            .map(|node| self.occupants(draft, node))
            .collect()
    }

    fn want(&self, draft: &Draft<'c>, pod: &Pod) -> Option<Want> {
        (self.is_source(draft.scheduler.node_of(pod)?) && self.occupies(pod)).then(Want::default)
    }

    fn why(&self, draft: &Draft<'c>, pod: &Pod) -> String {
        let describe = |node| {
            let reading = self.gauge.reading(node)?;
            let figures = self
                .gauge
                .describe(reading, &reading.at_most, &self.classing.low, "threshold");
            Some(format!(
                "{} is under-used ({figures}), and is to be emptied",
                draft.name_of(node)
            ))
        };
        draft.scheduler.node_of(pod).and_then(describe).unwrap_or_default()
    }

    fn at_rest(&self, draft: &Draft<'c>) -> String {
        let (under, needed) = (
            self.classing.nodes_of(draft, NodeClass::UnderUsed).count_ones(..),
            self.args.number_of_nodes,
        );
        match under {
            0 => self.gauge.none_under(self.entry.nodes.ones(), &self.classing.low),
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

    fn change<'a>(&'a self, draft: &'a Draft<'c>, pod: &'a Pod, from: NodeId) -> Option<Change<'a>> {
        let weight = self.occupies(pod).then(|| self.gauge.weight(pod))?;
        if !self.is_source(from) {
            // Another strategy's move is in vain if it ends on a node that would still be emptied.
            return Some(Box::new(move |to| {
                let Some(reading) = self.gauge.reading(to).filter(|_| self.under.contains(to)) else {
                    return 0;
                };
                let after = reading
                    .at_most
                    .iter()
                    .zip(&weight)
                    .map(|(used, added)| used.saturating_add(*added))
                    .collect();
                i64::from(self.gauge.furthest(reading, &after, &self.classing.low).1 <= 0.0)
            }));
        }
        let taints = draft.scheduler.taint_view(&pod.spec.node_rules);
        // Without the scheduler's filters, the strategy's own measure of a node is its room and its taints.
        let takes = move |to: NodeId| {
            let (node, load) = (draft.scheduler.nodes[to], &draft.scheduler.load(to).requests);
            let has_room =
                |(resource, amount)| amount <= node.allocatable.get(resource).saturating_sub(load.get(resource));
            !node.cordoned && !taints.repelling.contains(to) && pod.holds.requests.iter().all(has_room)
        };
        Some(Box::new(move |to| {
            let helps = self.is_kept(draft, to) && (self.entry.check != Check::None || takes(to));
            // Where there is a choice, a node that stays anyway comes first, then the fullest.
            if helps {
                -1 - i64::from(!self.is_source(to)) * (1 << 32) - self.fullness(to)
            } else {
                1
            }
        }))
    }

    fn drawback(&self, _: &Draft<'c>, _: &Pod, to: NodeId) -> String {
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

    fn reseated(&mut self, pod: &Pod, hop: Hop) {
        self.gauge.shift(&self.gauge.weight(pod), hop);
        let origin = self.gauge.home_of(pod);
        for (node, step) in [(hop.from, -1), (hop.to, 1)] {
            let Some(node) = node.filter(|_| self.occupies(pod)) else {
                continue;
            };
            self.occupancy[node] += step;
            self.arrivals[node] += if Some(node) == origin { 0 } else { step };
        }
    }

    fn packing(&self) -> Option<&Packing<'c>> {
        Some(self)
    }
}
