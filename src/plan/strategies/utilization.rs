//! How full each node is, by requests or by real usage, and the classes that the utilisation strategies sort nodes into.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::{
    api::{MetricsUtilization, Thresholds},
    cluster::{NodeId, Pod, Resource, Sym},
    plan::{
        projected::ProjectedCluster,
        simulation::{Route, Simulation},
    },
    scheduler::NodeSet,
};

/// What a Prometheus query's 1.0 stands for.
const FULL: i64 = 1_000_000;

/// One figure for each thresholded resource.
pub type Amounts = SmallVec<[i64; 3]>;
pub type Percents = SmallVec<[f64; 3]>;

/// What a run settles once, at its first plan. If nodes were classed anew after each move, a run could stop half way
/// because the node that it was filling no longer counts as under-used.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    classifications: HashMap<usize, Arc<Classification>>,
    /// The UIDs of the pods that were there, of those too young for their age to tell.
    pub(in crate::plan) young_pods: Option<Arc<HashSet<Box<str>>>>,
}

#[derive(Debug, Default)]
pub struct Classification {
    pub low: Percents,
    pub high: Percents,
    /// Each compared node's class, and by how many points it was above `high`.
    pub nodes: HashMap<Sym, (NodeClass, f64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display, strum::IntoStaticStr)]
pub enum NodeClass {
    UnderUsed,
    InBand,
    OverUsed,
    /// Out of scope, not Ready, or without figures.
    Unknown,
}

impl Baseline {
    pub fn of(&self, entry: usize) -> Option<&Classification> {
        self.classifications.get(&entry).map(|classification| &**classification)
    }

    pub fn classification_or_else(
        &mut self,
        entry: usize,
        class: impl FnOnce() -> Classification,
    ) -> Arc<Classification> {
        self.classifications
            .entry(entry)
            .or_insert_with(|| Arc::new(class()))
            .clone()
    }
}

impl Classification {
    pub fn class_of(&self, node: &Sym) -> NodeClass {
        self.nodes.get(node).map_or(NodeClass::Unknown, |(class, _)| *class)
    }

    pub fn nodes_of(&self, sim: &Simulation<'_>, class: NodeClass) -> NodeSet {
        sim.scheduler.nodes_where(|node| self.class_of(&node.name) == class)
    }
}

pub fn percents(thresholds: &Thresholds) -> Percents {
    thresholds.values().map(|percent| percent.0).collect()
}

/// A percentage as people write it.
pub fn show(percent: f64) -> String {
    format!("{}%", (percent * 10.0).round() / 10.0)
}

enum Source<'c> {
    Requests,
    Metrics,
    Query(Option<&'c HashMap<Sym, f64>>),
}

pub struct Utilization<'c> {
    projected: &'c ProjectedCluster<'c>,
    source: Source<'c>,
    pub resources: Vec<Resource>,
    /// By node. None if it has no figures.
    by_node: Vec<Option<NodeUsage>>,
    /// Why the source could not be read.
    pub failure: Option<&'c str>,
}

pub struct NodeUsage {
    pub capacity: Amounts,
    /// The lower and the higher of the latest figure and the average. A node counts as over-used by the lower, and as
    /// having room by the higher, so that neither a spike nor a lull causes a move.
    pub at_least: Amounts,
    pub at_most: Amounts,
}

impl NodeUsage {
    pub fn percent(&self, resource: usize, amount: i64) -> f64 {
        if self.capacity[resource] > 0 {
            amount as f64 * 100.0 / self.capacity[resource] as f64
        } else {
            0.0
        }
    }
}

impl<'c> Utilization<'c> {
    pub fn new(sim: &Simulation<'c>, thresholds: &Thresholds, metrics: Option<&MetricsUtilization>) -> Self {
        let (projected, figures) = (sim.projected, sim.projected.request.usage);
        let (source, failure) = match metrics.map(|metrics| &metrics.prometheus) {
            None => (Source::Requests, None),
            Some(None) => (Source::Metrics, figures.failure.as_deref()),
            Some(Some(query)) => match figures.queries.get(&(query.url.clone(), query.query.clone())) {
                Some(Ok(shares)) => (Source::Query(Some(shares)), None),
                Some(Err(failure)) => (Source::Query(None), Some(failure.as_str())),
                None => (Source::Query(None), Some("the Prometheus query was not run")),
            },
        };
        let resources = thresholds.keys().map(|name| name.as_str().into()).collect();
        let mut utilization = Self {
            projected,
            source,
            resources,
            by_node: Vec::new(),
            failure,
        };
        utilization.by_node = (0..projected.cluster.nodes().len())
            .map(|node| utilization.read(node))
            .collect();
        // Real usage was read before this run's moves; requests and the number of pods are current.
        for made in projected.request.history.evictions.iter().filter(|_| metrics.is_some()) {
            let measured = |resource| utilization.measured(resource, &made.namespace, &made.pod, made.from.as_ref());
            let amounts = utilization
                .resources
                .iter()
                .map(|resource| measured(resource).unwrap_or(0))
                .collect();
            utilization.shift(&amounts, sim.route(&made.from, &made.to));
        }
        utilization
    }

    pub fn usage(&self, node: NodeId) -> Option<&NodeUsage> {
        self.by_node[node].as_ref()
    }

    /// The node on which the pod stood before any planned move.
    pub fn original_node(&self, pod: &Pod) -> Option<NodeId> {
        self.projected.cluster.node_id(pod.node.as_ref()?)
    }

    /// What the pod adds to a node. Where its real usage is not known, its requests stand in.
    pub fn pod_usage(&self, pod: &Pod) -> Amounts {
        let measured = |resource| self.measured(resource, &pod.namespace, &pod.name, pod.node.as_ref());
        self.resources
            .iter()
            .map(|resource| measured(resource).unwrap_or_else(|| pod.holds.requests.get(resource)))
            .collect()
    }

    pub fn shift(&mut self, amounts: &Amounts, route: Route) {
        for (node, sign) in [(route.from, -1), (route.to, 1)] {
            let Some(usage) = node.and_then(|node| self.by_node[node].as_mut()) else {
                continue;
            };
            for figures in [&mut usage.at_least, &mut usage.at_most] {
                figures
                    .iter_mut()
                    .zip(amounts)
                    .for_each(|(figure, amount)| *figure = figure.saturating_add(sign * amount));
            }
        }
    }

    /// The resource in which a node is furthest above some percentages, or least below them, and by how many points.
    pub fn furthest(&self, usage: &NodeUsage, amounts: &Amounts, limits: &Percents) -> (usize, f64) {
        let gaps = amounts
            .iter()
            .zip(limits)
            .enumerate()
            .map(|(i, (amount, limit))| (i, usage.percent(i, *amount) - limit));
        gaps.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((0, 0.0))
    }

    /// Such as `cpu 39%, threshold 20%`, for the resource that `furthest` finds.
    pub fn describe(&self, usage: &NodeUsage, amounts: &Amounts, limits: &Percents, limit_name: &str) -> String {
        let (i, _) = self.furthest(usage, amounts, limits);
        let (Some(resource), Some(limit)) = (self.resources.get(i), limits.get(i)) else {
            return String::new();
        };
        format!(
            "{resource} {}, {limit_name} {}",
            show(usage.percent(i, amounts[i])),
            show(*limit)
        )
    }

    /// Says that none of these nodes is under-used, and which comes nearest.
    pub fn none_under(&self, nodes: impl Iterator<Item = NodeId>, low: &Percents) -> String {
        let gap = |usage: &NodeUsage| self.furthest(usage, &usage.at_most, low).1;
        let by_node = nodes.filter_map(|node| Some((node, self.usage(node)?)));
        match by_node.min_by(|a, b| gap(a.1).total_cmp(&gap(b.1))) {
            Some((node, usage)) => {
                let (name, figures) = (
                    &self.projected.cluster.nodes()[node].node.name,
                    self.describe(usage, &usage.at_most, low, "threshold"),
                );
                format!("no node is under every threshold; nearest is {name} ({figures})")
            }
            None => "no node can be compared".to_owned(),
        }
    }

    fn measured(&self, resource: &Resource, namespace: &Sym, pod: &str, node: Option<&Sym>) -> Option<i64> {
        match self.source {
            Source::Requests => None,
            Source::Metrics => self.projected.request.usage.of_pod_named(namespace, pod)?.get(resource),
            // A query knows only nodes, so each of a node's pods is taken to cause an equal part.
            Source::Query(shares) => {
                let pods = self.projected.cluster.nodes()[self.projected.cluster.node_id(node?)?]
                    .pods
                    .len()
                    .max(1);
                Some((shares?.get(node?)? * FULL as f64) as i64 / pods as i64)
            }
        }
    }

    fn read(&self, node: NodeId) -> Option<NodeUsage> {
        let (state, request) = (&self.projected.cluster.nodes()[node], &self.projected.request);
        let name = &state.node.name;
        let mut usage = NodeUsage {
            capacity: Amounts::new(),
            at_least: Amounts::new(),
            at_most: Amounts::new(),
        };
        for resource in &self.resources {
            let requested = state
                .load
                .requests
                .get(resource)
                .saturating_sub(state.stopping.get(resource));
            let allocatable = state.node.allocatable.get(resource);
            let (capacity, latest, average) = match self.source {
                Source::Requests => (allocatable, requested, None),
                Source::Metrics => {
                    let latest = request
                        .usage
                        .of_node(name, request.now)?
                        .get(resource)
                        .unwrap_or(requested);
                    (
                        allocatable,
                        latest,
                        request
                            .usage
                            .averages
                            .get(name)
                            .and_then(|average| average.get(resource)),
                    )
                }
                Source::Query(shares) => (FULL, (shares?.get(name)? * FULL as f64).round() as i64, None),
            };
            usage.capacity.push(capacity);
            usage.at_least.push(latest.min(average.unwrap_or(latest)));
            usage.at_most.push(latest.max(average.unwrap_or(latest)));
        }
        Some(usage)
    }
}
