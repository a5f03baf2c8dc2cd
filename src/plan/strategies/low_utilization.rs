//! `lowNodeUtilization`: over-used nodes, while some node is under-used.

use std::sync::Arc;

use super::utilization::{Amounts, Baseline, Classification, NodeClass, NodeUsage, Percents, Utilization, percents};
use crate::{
    api::{Check, LowNodeUtilization},
    cluster::{NodeId, Pod, Resource},
    plan::{
        count,
        entry::Entry,
        simulation::{Route, Simulation},
        strategy::{Candidate, CandidateGroup, Purpose, Rank, Strategy, ViolationChange},
    },
    scheduler::NodeSet,
};

/// Percentages of the node's excess and of its average pod. A pod under both is not wanted at all.
const NEXT_TO_NOTHING: [i64; 2] = [2, 25];
/// The same for a pod that is evicted only with others that together get the node within its target.
const SMALL: [i64; 2] = [50, 100];
/// How many of the nodes without figures are named.
const NAMED_NODES: usize = 3;

pub struct LowUtilization<'c> {
    entry: &'c Entry<'c>,
    args: &'c LowNodeUtilization,
    utilization: Utilization<'c>,
    classification: Arc<Classification>,
    under: NodeSet,
    /// Empty unless enough nodes are under-used.
    sources: NodeSet,
    /// By node, the most of each resource that is within the target.
    ceilings: Vec<Amounts>,
}

fn class(
    sim: &Simulation<'_>,
    entry: &Entry<'_>,
    args: &LowNodeUtilization,
    utilization: &Utilization<'_>,
) -> Classification {
    let compared = || {
        let staying = entry
            .nodes
            .ones()
            .filter(|node| !sim.scheduler.nodes[*node].is_draining());
        staying.filter_map(|node| Some((sim.scheduler.nodes[node], utilization.usage(node)?)))
    };
    let (mut low, mut high) = (percents(&args.thresholds), percents(&args.target_thresholds));
    high.resize(low.len(), 100.0);
    for i in (0..low.len()).filter(|_| args.use_deviation_thresholds) {
        let having = compared().map(|(_, usage)| usage).filter(|usage| usage.capacity[i] > 0);
        let shares = having.map(|usage| usage.percent(i, usage.at_least[i].midpoint(usage.at_most[i])));
        let (sum, nodes) = shares.fold((0.0, 0.0), |(sum, nodes), share| (sum + share, nodes + 1.0));
        let mean = sum / f64::max(nodes, 1.0);
        (low[i], high[i]) = ((mean - low[i]).clamp(0.0, 100.0), (mean + high[i]).clamp(0.0, 100.0));
    }
    let nodes = compared().map(|(node, usage)| {
        let (_, above) = utilization.furthest(usage, &usage.at_least, &high);
        let class = match () {
            // A cordoned node has room for nobody.
            () if !node.cordoned && utilization.furthest(usage, &usage.at_most, &low).1 <= 0.0 => NodeClass::UnderUsed,
            () if above > 0.0 => NodeClass::OverUsed,
            () => NodeClass::InBand,
        };
        (node.name.clone(), (class, above))
    });
    Classification {
        nodes: nodes.collect(),
        low,
        high,
    }
}

fn ceilings(usage: &NodeUsage, high: &Percents) -> Amounts {
    usage
        .capacity
        .iter()
        .zip(high)
        .map(|(capacity, percent)| (*capacity as f64 * percent / 100.0) as i64)
        .collect()
}

impl<'c> LowUtilization<'c> {
    pub fn new(
        sim: &Simulation<'c>,
        entry: &'c Entry<'c>,
        args: &'c LowNodeUtilization,
        baseline: &mut Baseline,
    ) -> Self {
        let utilization = Utilization::new(sim, &args.thresholds, args.metrics_utilization.as_ref());
        let classification = baseline.classification_or_else(entry.index, || class(sim, entry, args, &utilization));
        let under = classification.nodes_of(sim, NodeClass::UnderUsed);
        let mut sources = classification.nodes_of(sim, NodeClass::OverUsed);
        if under.count_ones(..) <= args.number_of_nodes as usize {
            sources.clear();
        }
        let ceilings_of = |node| {
            utilization
                .usage(node)
                .map(|usage| ceilings(usage, &classification.high))
                .unwrap_or_default()
        };
        let ceilings = (0..sim.scheduler.nodes.len()).map(ceilings_of).collect();
        Self {
            entry,
            args,
            utilization,
            classification,
            under,
            sources,
            ceilings,
        }
    }

    /// Each resource in which the node is above its target, and by how much.
    fn excess(&self, node: NodeId) -> impl Iterator<Item = (usize, i64)> {
        let used = self
            .utilization
            .usage(node)
            .into_iter()
            .flat_map(|usage| usage.at_least.iter().zip(&usage.capacity));
        let gaps = used
            .zip(&self.ceilings[node])
            .map(|((used, capacity), ceiling)| (used - ceiling).min(*capacity));
        gaps.enumerate().filter(|(_, excess)| *excess > 0)
    }

    pub fn is_over(&self, node: NodeId) -> bool {
        self.excess(node).next().is_some()
    }

    /// Whether the pod is too light to be worth an eviction by itself.
    pub fn is_small(&self, sim: &Simulation<'c>, pod: &Pod) -> bool {
        let pod_usage = self.utilization.pod_usage(pod);
        sim.scheduler
            .node_of(pod)
            .is_some_and(|node| !self.frees(sim, node, &pod_usage, SMALL))
    }

    /// Whether a weight frees, of some resource in excess, a percentage of that excess or of the node's average pod.
    fn frees(
        &self,
        sim: &Simulation<'c>,
        node: NodeId,
        pod_usage: &Amounts,
        [of_excess, of_average]: [i64; 2],
    ) -> bool {
        let pods = sim.scheduler.load(node).requests.get(&Resource::Pods).max(1);
        let used = |i: usize| self.utilization.usage(node).map_or(0, |usage| usage.at_least[i]);
        let least = |i, excess: i64| {
            excess
                .saturating_mul(of_excess)
                .min((used(i) / pods).saturating_mul(of_average))
        };
        self.excess(node)
            .any(|(i, excess)| pod_usage[i] > 0 && pod_usage[i] >= least(i, excess) / 100)
    }

    fn stays_within_target(&self, node: NodeId, pod_usage: &Amounts) -> Option<bool> {
        let used = self.utilization.usage(node)?.at_most.iter().zip(pod_usage);
        Some(
            used.zip(&self.ceilings[node])
                .all(|((used, added), ceiling)| used.saturating_add(*added) <= *ceiling),
        )
    }

    /// How well a pod of this weight would relieve the node. Best is the smallest that is enough, then the largest.
    fn suitability(&self, sim: &Simulation<'c>, node: NodeId, pod_usage: &Amounts) -> Option<i64> {
        let usage = self
            .utilization
            .usage(node)
            .filter(|_| self.frees(sim, node, pod_usage, NEXT_TO_NOTHING))?;
        let (mut is_enough, mut relieved, mut size) = (true, 0.0, 0.0);
        for (i, excess) in self.excess(node) {
            is_enough &= pod_usage[i] >= excess;
            relieved += usage.percent(i, pod_usage[i].min(excess));
            size += usage.percent(i, pod_usage[i]);
        }
        Some(if is_enough {
            i64::MAX - (size * 1e6) as i64
        } else {
            (relieved * 1e6) as i64
        })
    }

    fn figures(&self, node: NodeId) -> String {
        let describe = |usage: &NodeUsage| {
            self.utilization
                .describe(usage, &usage.at_least, &self.classification.high, "target")
        };
        self.utilization.usage(node).map(describe).unwrap_or_default()
    }
}

impl<'c> Strategy<'c> for LowUtilization<'c> {
    fn purpose(&self) -> Purpose {
        Purpose::Rebalance(Rank::Load)
    }

    fn find_candidates(&self, sim: &Simulation<'c>) -> Vec<CandidateGroup<'c>> {
        let over = self.sources.ones().filter(|node| self.is_over(*node));
        over.map(|node| sim.scheduler.pods_on(node).collect()).collect()
    }

    fn candidate(&self, sim: &Simulation<'c>, pod: &Pod) -> Option<Candidate> {
        let node = sim.scheduler.node_of(pod).filter(|node| self.sources.contains(*node))?;
        let suitability = self.suitability(sim, node, &self.utilization.pod_usage(pod))?;
        // The pressure is that of the run's start, so that one node is relieved fully before the next.
        let (_, above) = self.classification.nodes.get(sim.name_of(node))?;
        Some(Candidate {
            severity: (above * 1e3) as i64,
            suitability,
        })
    }

    fn explain(&self, sim: &Simulation<'c>, pod: &Pod) -> String {
        let describe = |node| format!("{} is over-used ({})", sim.name_of(node), self.figures(node));
        sim.scheduler.node_of(pod).map(describe).unwrap_or_default()
    }

    fn explain_no_candidates(&self, sim: &Simulation<'c>) -> String {
        let (under, needed) = (self.under.count_ones(..), self.args.number_of_nodes);
        let known = || {
            self.entry
                .nodes
                .ones()
                .filter(|node| self.classification.nodes.contains_key(sim.name_of(*node)))
        };
        let gap = |node: NodeId| {
            self.utilization.usage(node).map_or(0.0, |usage| {
                self.utilization
                    .furthest(usage, &usage.at_least, &self.classification.high)
                    .1
            })
        };
        let Some(fullest) = known().min_by(|a, b| gap(*b).total_cmp(&gap(*a))).filter(|_| under > 0) else {
            return self.utilization.none_under(
                known().filter(|node| !sim.scheduler.nodes[*node].cordoned),
                &self.classification.low,
            );
        };
        let (name, figures) = (sim.name_of(fullest), self.figures(fullest));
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

    fn caveat(&self, sim: &Simulation<'c>) -> Option<String> {
        if let Some(failure) = self.utilization.failure {
            return Some(format!("usage could not be read: {failure}"));
        }
        let unmeasured = self
            .entry
            .nodes
            .ones()
            .filter(|node| self.utilization.usage(*node).is_none());
        let names: Vec<&str> = unmeasured.map(|node| sim.name_of(node).as_str()).collect();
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

    fn violation_change<'a>(
        &'a self,
        sim: &'a Simulation<'c>,
        pod: &'a Pod,
        from: NodeId,
    ) -> Option<ViolationChange<'a>> {
        let pod_usage = self.utilization.pod_usage(pod);
        let relief = i64::from(self.excess(from).any(|(i, _)| pod_usage[i] > 0));
        // Unless the scheduler chooses, only an under-used node that takes the pod counts as a destination.
        let closed = (self.entry.check != Check::Predict).then(|| sim.scheduler.taint_effects(&pod.spec.node_rules));
        let counts = move |to| {
            closed
                .as_ref()
                .is_none_or(|closed| self.under.contains(to) && !closed.repelling.contains(to))
        };
        Some(Box::new(move |to| match self.stays_within_target(to, &pod_usage) {
            Some(false) if pod_usage.iter().any(|amount| *amount > 0) => 1,
            Some(true) if counts(to) => -relief,
            _ => 0,
        }))
    }

    fn explain_no_gain(&self, _: &Simulation<'c>, pod: &Pod, to: NodeId) -> String {
        let pod_usage = self.utilization.pod_usage(pod);
        match self.utilization.usage(to) {
            Some(usage) if self.stays_within_target(to, &pod_usage) == Some(false) => {
                let after = usage
                    .at_most
                    .iter()
                    .zip(&pod_usage)
                    .map(|(used, added)| used.saturating_add(*added))
                    .collect();
                format!(
                    "the load would be too high: {}",
                    self.utilization
                        .describe(usage, &after, &self.classification.high, "target")
                )
            }
            Some(_) => "the load is not under the thresholds".to_owned(),
            None => "the load is not known".to_owned(),
        }
    }

    fn pod_moved(&mut self, pod: &Pod, route: Route) {
        self.utilization.shift(&self.utilization.pod_usage(pod), route);
    }

    fn overload(&self) -> Option<&Self> {
        Some(self)
    }
}
