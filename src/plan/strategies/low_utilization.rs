//! `lowNodeUtilization`: over-used nodes, while some node is under-used.

use std::sync::Arc;

use super::gauge::{Amounts, Baseline, Classing, NodeClass, Percents, Reading, Utilization, percents};
use crate::{
    api::{Check, LowNodeUtilization},
    cluster::{NodeId, Pod, Resource},
    plan::{
        concern::{Change, Concern, Goal, Rank, Spot, Want},
        count,
        draft::{Draft, Hop},
        entry::Entry,
    },
    scheduler::NodeSet,
};

/// Percentages of the node's excess and of its average pod. A pod under both is not wanted at all.
const NEXT_TO_NOTHING: [i64; 2] = [2, 25];
/// The same for a pod that is evicted only with others that together get the node within its target.
const SMALL: [i64; 2] = [50, 100];
/// How many of the nodes without figures are named.
const NAMED_NODES: usize = 3;

pub struct Overload<'c> {
    entry: &'c Entry<'c>,
    args: &'c LowNodeUtilization,
    gauge: Utilization<'c>,
    classing: Arc<Classing>,
    under: NodeSet,
    /// Empty unless enough nodes are under-used.
    sources: NodeSet,
    /// By node, the most of each resource that is within the target.
    ceilings: Vec<Amounts>,
}

fn class(draft: &Draft<'_>, entry: &Entry<'_>, args: &LowNodeUtilization, gauge: &Utilization<'_>) -> Classing {
    let compared = || {
        let staying = entry
            .nodes
            .ones()
            .filter(|node| !draft.scheduler.nodes[*node].is_draining());
        staying.filter_map(|node| Some((draft.scheduler.nodes[node], gauge.reading(node)?)))
    };
    let (mut low, mut high) = (percents(&args.thresholds), percents(&args.target_thresholds));
    high.resize(low.len(), 100.0);
    for i in (0..low.len()).filter(|_| args.use_deviation_thresholds) {
        let having = compared()
            .map(|(_, reading)| reading)
            .filter(|reading| reading.capacity[i] > 0);
        let shares = having.map(|reading| reading.percent(i, reading.at_least[i].midpoint(reading.at_most[i])));
        let (sum, nodes) = shares.fold((0.0, 0.0), |(sum, nodes), share| (sum + share, nodes + 1.0));
        let mean = sum / f64::max(nodes, 1.0);
        (low[i], high[i]) = ((mean - low[i]).clamp(0.0, 100.0), (mean + high[i]).clamp(0.0, 100.0));
    }
    let nodes = compared().map(|(node, reading)| {
        let (_, above) = gauge.furthest(reading, &reading.at_least, &high);
        let class = match () {
            // A cordoned node has room for nobody.
            () if !node.cordoned && gauge.furthest(reading, &reading.at_most, &low).1 <= 0.0 => NodeClass::UnderUsed,
            () if above > 0.0 => NodeClass::OverUsed,
            () => NodeClass::InBand,
        };
        (node.name.clone(), (class, above))
    });
    Classing {
        nodes: nodes.collect(),
        low,
        high,
    }
}

fn ceilings(reading: &Reading, high: &Percents) -> Amounts {
    reading
        .capacity
        .iter()
        .zip(high)
        .map(|(capacity, percent)| (*capacity as f64 * percent / 100.0) as i64)
        .collect()
}

impl<'c> Overload<'c> {
    pub fn new(draft: &Draft<'c>, entry: &'c Entry<'c>, args: &'c LowNodeUtilization, baseline: &mut Baseline) -> Self {
        let gauge = Utilization::new(draft, &args.thresholds, args.metrics_utilization.as_ref());
        let classing = baseline.settle(entry.index, || class(draft, entry, args, &gauge));
        let under = classing.nodes_of(draft, NodeClass::UnderUsed);
        let mut sources = classing.nodes_of(draft, NodeClass::OverUsed);
        if under.count_ones(..) <= args.number_of_nodes as usize {
            sources.clear();
        }
        let ceilings_of = |node| {
            gauge
                .reading(node)
                .map(|reading| ceilings(reading, &classing.high))
                .unwrap_or_default()
        };
        let ceilings = (0..draft.scheduler.nodes.len()).map(ceilings_of).collect();
        Self {
            entry,
            args,
            gauge,
            classing,
            under,
            sources,
            ceilings,
        }
    }

    /// Each resource in which the node is above its target, and by how much.
    fn excess(&self, node: NodeId) -> impl Iterator<Item = (usize, i64)> {
        let used = self
            .gauge
            .reading(node)
            .into_iter()
            .flat_map(|reading| reading.at_least.iter().zip(&reading.capacity));
        let gaps = used
            .zip(&self.ceilings[node])
            .map(|((used, capacity), ceiling)| (used - ceiling).min(*capacity));
        gaps.enumerate().filter(|(_, excess)| *excess > 0)
    }

    pub fn is_over(&self, node: NodeId) -> bool {
        self.excess(node).next().is_some()
    }

    /// Whether the pod is too light to be worth an eviction by itself.
    pub fn is_small(&self, draft: &Draft<'c>, pod: &Pod) -> bool {
        let weight = self.gauge.weight(pod);
        draft
            .scheduler
            .node_of(pod)
            .is_some_and(|node| !self.frees(draft, node, &weight, SMALL))
    }

    /// Whether a weight frees, of some resource in excess, a percentage of that excess or of the node's average pod.
    fn frees(&self, draft: &Draft<'c>, node: NodeId, weight: &Amounts, [of_excess, of_average]: [i64; 2]) -> bool {
        let pods = draft.scheduler.load(node).requests.get(&Resource::Pods).max(1);
        let used = |i: usize| self.gauge.reading(node).map_or(0, |reading| reading.at_least[i]);
        let least = |i, excess: i64| {
            excess
                .saturating_mul(of_excess)
                .min((used(i) / pods).saturating_mul(of_average))
        };
        self.excess(node)
            .any(|(i, excess)| weight[i] > 0 && weight[i] >= least(i, excess) / 100)
    }

    fn stays_within_target(&self, node: NodeId, weight: &Amounts) -> Option<bool> {
        let used = self.gauge.reading(node)?.at_most.iter().zip(weight);
        Some(
            used.zip(&self.ceilings[node])
                .all(|((used, added), ceiling)| used.saturating_add(*added) <= *ceiling),
        )
    }

    /// How well a pod of this weight would relieve the node. Best is the smallest that is enough, then the largest.
    fn aptness(&self, draft: &Draft<'c>, node: NodeId, weight: &Amounts) -> Option<i64> {
        let reading = self
            .gauge
            .reading(node)
            .filter(|_| self.frees(draft, node, weight, NEXT_TO_NOTHING))?;
        let (mut is_enough, mut mended, mut size) = (true, 0.0, 0.0);
        for (i, excess) in self.excess(node) {
            is_enough &= weight[i] >= excess;
            mended += reading.percent(i, weight[i].min(excess));
            size += reading.percent(i, weight[i]);
        }
        Some(if is_enough {
            i64::MAX - (size * 1e6) as i64
        } else {
            (mended * 1e6) as i64
        })
    }

    fn figures(&self, node: NodeId) -> String {
        let describe = |reading: &Reading| {
            self.gauge
                .describe(reading, &reading.at_least, &self.classing.high, "target")
        };
        self.gauge.reading(node).map(describe).unwrap_or_default()
    }
}

impl<'c> Concern<'c> for Overload<'c> {
    fn goal(&self) -> Goal {
        Goal::Balance(Rank::Load)
    }

    fn survey(&self, draft: &Draft<'c>) -> Vec<Spot<'c>> {
        let over = self.sources.ones().filter(|node| self.is_over(*node));
        over.map(|node| draft.scheduler.pods_on(node).collect()).collect()
    }

    fn want(&self, draft: &Draft<'c>, pod: &Pod) -> Option<Want> {
        let node = draft
            .scheduler
            .node_of(pod)
            .filter(|node| self.sources.contains(*node))?;
        let aptness = self.aptness(draft, node, &self.gauge.weight(pod))?;
        // The pressure is that of the run's start, so that one node is relieved fully before the next.
        let (_, above) = self.classing.nodes.get(draft.name_of(node))?;
        Some(Want {
            pressure: (above * 1e3) as i64,
            aptness,
        })
    }

    fn why(&self, draft: &Draft<'c>, pod: &Pod) -> String {
        let describe = |node| format!("{} is over-used ({})", draft.name_of(node), self.figures(node));
        draft.scheduler.node_of(pod).map(describe).unwrap_or_default()
    }

    fn at_rest(&self, draft: &Draft<'c>) -> String {
        let (under, needed) = (self.under.count_ones(..), self.args.number_of_nodes);
        let known = || {
            self.entry
                .nodes
                .ones()
                .filter(|node| self.classing.nodes.contains_key(draft.name_of(*node)))
        };
        let gap = |node: NodeId| {
            self.gauge.reading(node).map_or(0.0, |reading| {
                self.gauge.furthest(reading, &reading.at_least, &self.classing.high).1
            })
        };
        let Some(fullest) = known().min_by(|a, b| gap(*b).total_cmp(&gap(*a))).filter(|_| under > 0) else {
            return self.gauge.none_under(
                known().filter(|node| !draft.scheduler.nodes[*node].cordoned),
                &self.classing.low,
            );
        };
        let (name, figures) = (draft.name_of(fullest), self.figures(fullest));
        match () {
            () if under <= needed as usize => {
                format!(
                    "{} under-used; numberOfNodes asks for more than {needed}",
                    count(under, "node")
                )
            }
            () if gap(fullest) <= 0.0 => format!("no node is above a target; the fullest is {name} ({figures})"),
            () if self.sources.contains(fullest) => format!("no pod in scope would free much of {name} ({figures})"),
            () => format!("{name} has gone above its target since the run began ({figures}), and is left to the next"),
        }
    }

    fn caveat(&self, draft: &Draft<'c>) -> Option<String> {
        if let Some(failure) = self.gauge.failure {
            return Some(format!("usage could not be read: {failure}"));
        }
        let blind = self
            .entry
            .nodes
            .ones()
            .filter(|node| self.gauge.reading(*node).is_none());
        let names: Vec<&str> = blind.map(|node| draft.name_of(node).as_str()).collect();
        let named = names
            .get(..NAMED_NODES.min(names.len()))
            .filter(|named| !named.is_empty())?
            .join(", ");
        let more = if names.len() > NAMED_NODES { ", …" } else { "" };
        Some(format!(
            "{} left out for missing or stale figures: {named}{more}",
            count(names.len(), "node")
        ))
    }

    fn change<'a>(&'a self, draft: &'a Draft<'c>, pod: &'a Pod, from: NodeId) -> Option<Change<'a>> {
        let weight = self.gauge.weight(pod);
        let relief = i64::from(self.excess(from).any(|(i, _)| weight[i] > 0));
        // Unless the scheduler chooses, only an under-used node that takes the pod counts as a destination.
        let closed = (self.entry.check != Check::Predict).then(|| draft.scheduler.taint_view(&pod.spec.node_rules));
        let counts = move |to| {
            closed
                .as_ref()
                .is_none_or(|closed| self.under.contains(to) && !closed.repelling.contains(to))
        };
        Some(Box::new(move |to| match self.stays_within_target(to, &weight) {
            Some(false) if weight.iter().any(|amount| *amount > 0) => 1,
            Some(true) if counts(to) => -relief,
            _ => 0,
        }))
    }

    fn drawback(&self, _: &Draft<'c>, pod: &Pod, to: NodeId) -> String {
        let weight = self.gauge.weight(pod);
        match self.gauge.reading(to) {
            Some(reading) if self.stays_within_target(to, &weight) == Some(false) => {
                let after = reading
                    .at_most
                    .iter()
                    .zip(&weight)
                    .map(|(used, added)| used.saturating_add(*added))
                    .collect();
                format!(
                    "the load would be too high: {}",
                    self.gauge.describe(reading, &after, &self.classing.high, "target")
                )
            }
            Some(_) => "the load is not under the thresholds".to_owned(),
            None => "the load is not known".to_owned(),
        }
    }

    fn reseated(&mut self, pod: &Pod, hop: Hop) {
        self.gauge.shift(&self.gauge.weight(pod), hop);
    }

    fn overload(&self) -> Option<&Self> {
        Some(self)
    }
}
