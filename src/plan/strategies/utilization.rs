//! How full each node is, by requests or by real usage, as the simulation moves pods.

use std::sync::Arc;

use hashbrown::HashMap;

use super::past_moves::PastMoves;
use crate::{
    api::{MetricsUtilization, Thresholds},
    cluster::{NodeId, Pod, Resource, Sym},
    plan::{
        Baseline, NodeClass,
        baseline::{Amounts, Classification, Figures, Percents},
        count,
        simulation::{ProjectedCluster, Route, Simulation},
    },
    scheduler::NodeSet,
};

/// A node's capacity under a Prometheus query, whose values run from 0 to 1.
const QUERY_CAPACITY: i64 = 1_000_000;

pub fn percents(thresholds: &Thresholds) -> Percents {
    thresholds.values().map(|percent| percent.0).collect()
}

/// Such as `39.5%`.
fn format_percent(percent: f64) -> String {
    format!("{}%", (percent * 10.0).round() / 10.0)
}

#[derive(Clone, Copy)]
enum Source<'c> {
    Requests,
    Metrics,
    /// Each node's value. None if the query failed.
    Query(Option<&'c HashMap<Sym, f64>>),
}

pub struct Utilization<'c> {
    projected: &'c ProjectedCluster<'c>,
    source: Source<'c>,
    pub resources: Vec<Resource>,
    /// None for a node without figures.
    by_node: Vec<Option<NodeUsage>>,
    /// By node, under a query. A query knows only nodes, so each pod is taken to cause an equal part of its node's load.
    load_per_pod: Vec<Option<i64>>,
    /// Why the source could not be read.
    pub failure: Option<&'c str>,
    /// Why the pods' usage could not be read, although the nodes' could.
    pub pods_failure: Option<&'c str>,
}

pub struct NodeUsage {
    pub capacity: Amounts,
    /// The lower of the latest figure and the moving average. It says whether the node is over-used, so that a brief
    /// spike causes no move.
    pub at_least: Amounts,
    /// The higher of the two. It says whether the node has room, so that a brief dip attracts no pod.
    pub at_most: Amounts,
}

impl NodeUsage {
    pub fn percent(&self, resource: usize, amount: i64) -> f64 {
        if self.has(resource) {
            amount as f64 * 100.0 / self.capacity[resource] as f64
        } else {
            0.0
        }
    }

    /// `at_most` with one more pod.
    pub fn with_pod(&self, pod_usage: &Amounts) -> Amounts {
        let pairs = self.at_most.iter().zip(pod_usage);
        pairs.map(|(used, added)| used.saturating_add(*added)).collect()
    }

    /// By how many percentage points the amounts exceed the limits, in the worst resource. Negative if all are below.
    pub fn points_above(&self, amounts: &Amounts, limits: &Percents) -> f64 {
        self.worst_resource(amounts, limits).1
    }

    pub fn has(&self, resource: usize) -> bool {
        self.capacity[resource] > 0
    }

    /// A resource that the node lacks is not one that it has to spare, so the node is judged by the others. It cannot
    /// be judged if it has none of them, or if its pods hold a resource that it no longer offers.
    pub fn is_comparable(&self) -> bool {
        let resources = || 0..self.capacity.len();
        resources().any(|i| self.has(i)) && resources().all(|i| self.has(i) || self.at_most[i] <= 0)
    }

    pub fn is_under(&self, thresholds: &Percents) -> bool {
        self.points_above(&self.at_most, thresholds) <= 0.0
    }

    fn worst_resource(&self, amounts: &Amounts, limits: &Percents) -> (usize, f64) {
        let pairs = amounts.iter().zip(limits).enumerate().filter(|(i, _)| self.has(*i));
        let gaps = pairs.map(|(i, (amount, limit))| (i, self.percent(i, *amount) - limit));
        gaps.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((0, 0.0))
    }
}

impl<'c> Utilization<'c> {
    pub fn by_requests(sim: &Simulation<'c>, thresholds: &Thresholds) -> Self {
        let mut utilization = Self::empty(sim, thresholds, Source::Requests);
        utilization.set_figures(utilization.read_nodes());
        utilization
    }

    /// Real usage lags behind the run's own moves, so the figures are corrected for those that they do not show yet.
    pub fn by_real_usage(
        sim: &Simulation<'c>,
        thresholds: &Thresholds,
        metrics: &MetricsUtilization,
        entry: usize,
        baseline: &mut Baseline,
    ) -> Self {
        let usage = sim.projected.request.usage;
        let (source, failure) = match &metrics.prometheus {
            None => (Source::Metrics, usage.failure.as_deref()),
            Some(query) => match usage.queries.get(&query.key()) {
                Some(Ok(values)) => (Source::Query(Some(values)), None),
                Some(Err(failure)) => (Source::Query(None), Some(failure.as_str())),
                None => (Source::Query(None), Some("the Prometheus query was not run")),
            },
        };
        let mut utilization = Self::empty(sim, thresholds, source);
        utilization.failure = failure;

        let mut figures = utilization.read_nodes();
        let start = baseline.starting_usage.get(&entry).map(Arc::as_ref);
        let past_moves = if let Source::Metrics = source {
            utilization.pods_failure = usage.pods_failure.as_deref();
            PastMoves::in_metrics_api(sim, &utilization.resources)
        } else {
            PastMoves::in_query(sim, &figures, start)
        };
        past_moves.correct(&mut figures, start);
        let start = baseline.starting_usage.entry(entry);
        start.or_insert_with(|| Arc::new(past_moves.starting_usage(&figures)));

        if let Source::Query(_) = source {
            let per_pod = |(node, figures): (NodeId, &Option<Figures>)| {
                Some(figures.as_ref()?.latest.first()? / past_moves.pods_now_on(node).max(1))
            };
            utilization.load_per_pod = figures.iter().enumerate().map(per_pod).collect();
        }
        utilization.set_figures(figures);
        utilization
    }

    pub fn of_node(&self, node: NodeId) -> Option<&NodeUsage> {
        self.by_node[node].as_ref()
    }

    /// The node's figures, if the thresholds say anything about it.
    pub fn comparable(&self, node: NodeId) -> Option<&NodeUsage> {
        self.of_node(node).filter(|usage| usage.is_comparable())
    }

    /// What the pod adds to a node. Where its real usage is not known, its requests stand in.
    pub fn of_pod(&self, pod: &Pod) -> Amounts {
        let measured = |resource| match self.source {
            Source::Requests => None,
            Source::Metrics => self.projected.request.usage.of_pod(pod)?.get(resource),
            Source::Query(_) => self.load_per_pod[self.projected.cluster.node_id(pod.node.as_ref()?)?],
        };
        let amount = |resource| measured(resource).unwrap_or_else(|| pod.allocated.requests.get(resource));
        self.resources.iter().map(amount).collect()
    }

    pub fn pod_moved(&mut self, pod: &Pod, route: Route) {
        let amounts = self.of_pod(pod);
        for (node, sign) in [(route.from, -1), (route.to, 1)] {
            let Some(usage) = node.and_then(|node| self.by_node[node].as_mut()) else {
                continue;
            };
            for figures in [&mut usage.at_least, &mut usage.at_most] {
                for (figure, amount) in figures.iter_mut().zip(&amounts) {
                    *figure = figure.saturating_add(amount.saturating_mul(sign));
                }
            }
        }
    }

    /// Such as `cpu 39%, threshold 20%`, for the resource that is furthest above its limit, or least below it.
    pub fn describe(&self, usage: &NodeUsage, amounts: &Amounts, limits: &Percents, limit_name: &str) -> String {
        let (i, _) = usage.worst_resource(amounts, limits);
        let (Some(resource), Some(limit)) = (self.resources.get(i), limits.get(i)) else {
            return String::new();
        };
        let used = format_percent(usage.percent(i, amounts[i]));
        format!("{resource} {used}, {limit_name} {}", format_percent(*limit))
    }

    /// Says that none of these nodes is under-used, and which comes nearest.
    pub fn explain_none_under_used(&self, nodes: impl Iterator<Item = NodeId>, thresholds: &Percents) -> String {
        let gap = |usage: &NodeUsage| usage.points_above(&usage.at_most, thresholds);
        let with_figures = nodes.filter_map(|node| Some((node, self.comparable(node)?)));
        let Some((node, usage)) = with_figures.min_by(|a, b| gap(a.1).total_cmp(&gap(b.1))) else {
            return self.explain_none_comparable();
        };
        let name = &self.projected.cluster.nodes()[node].node.name;
        let figures = self.describe(usage, &usage.at_most, thresholds, "threshold");
        format!("no node is under every threshold; nearest is {name} ({figures})")
    }

    fn explain_none_comparable(&self) -> String {
        let figures = || self.by_node.iter().flatten();
        if figures().next().is_none() || figures().any(NodeUsage::is_comparable) {
            return "no node can be compared".to_owned();
        }
        let names: Vec<&str> = self.resources.iter().map(Resource::name).collect();
        format!("no node offers {}", names.join(" or "))
    }

    fn empty(sim: &Simulation<'c>, thresholds: &Thresholds, source: Source<'c>) -> Self {
        Self {
            projected: sim.projected,
            source,
            resources: thresholds.keys().map(|name| name.as_str().into()).collect(),
            by_node: Vec::new(),
            load_per_pod: Vec::new(),
            failure: None,
            pods_failure: None,
        }
    }

    fn read_nodes(&self) -> Vec<Option<Figures>> {
        let nodes = 0..self.projected.cluster.nodes().len();
        nodes.map(|node| self.read_node(node)).collect()
    }

    /// A node's figures as the source gives them. `metrics.k8s.io` knows only CPU and memory; the rest go by requests.
    fn read_node(&self, node: NodeId) -> Option<Figures> {
        let (state, request) = (&self.projected.cluster.nodes()[node], &self.projected.request);
        let name = &state.node.name;
        let mut figures = Figures::default();
        for resource in &self.resources {
            let requested = state.load.requests.get(resource);
            let requested = requested.saturating_sub(state.stopping.get(resource));
            let (latest, average) = match self.source {
                Source::Requests => (requested, None),
                Source::Metrics => {
                    let latest = request.usage.of_node(name, request.now)?.get(resource);
                    let average = request.usage.averages.get(name);
                    (
                        latest.unwrap_or(requested),
                        average.and_then(|sample| sample.get(resource)),
                    )
                }
                Source::Query(values) => ((values?.get(name)? * QUERY_CAPACITY as f64).round() as i64, None),
            };
            figures.latest.push(latest);
            figures.average.push(average);
        }
        Some(figures)
    }

    fn set_figures(&mut self, by_node: Vec<Option<Figures>>) {
        let usage = |(node, figures): (NodeId, Option<Figures>)| {
            let figures = figures?;
            let capacity = |resource| match self.source {
                Source::Query(_) => QUERY_CAPACITY,
                _ => self.projected.cluster.nodes()[node].node.allocatable.get(resource),
            };
            let pairs = || (0..figures.latest.len()).map(|i| (figures.latest[i], figures.average_or_latest(i)));
            Some(NodeUsage {
                capacity: self.resources.iter().map(capacity).collect(),
                at_least: pairs().map(|(latest, average)| latest.min(average)).collect(),
                at_most: pairs().map(|(latest, average)| latest.max(average)).collect(),
            })
        };
        self.by_node = by_node.into_iter().enumerate().map(usage).collect();
    }
}

pub fn nodes_of_class(sim: &Simulation<'_>, classification: &Classification, class: NodeClass) -> NodeSet {
    sim.scheduler
        .nodes_where(|node| classification.class_of(&node.name) == class)
}

pub fn too_few_under_used(under_used: usize, number_of_nodes: u32) -> String {
    let nodes = count(under_used, "node");
    format!("{nodes} under-used; numberOfNodes asks for more than {number_of_nodes}")
}
