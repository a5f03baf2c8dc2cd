//! Thresholds that suit a cluster, found by planning with several and keeping the widest that even out the load.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    api::{LowNodeUtilization, MetricsUtilization, NodeChange, Percent, Policy, Strategy, UsageSource},
    cluster::{NodeState, Resource, Selector},
    plan::{self, Plan, Request},
};

/// The distances from the mean, in percentage points, at which thresholds are tried. Wider bands move fewer pods.
const BANDS: [f64; 4] = [20.0, 15.0, 10.0, 5.0];
/// The band for a cluster in which nothing would move.
const FALLBACK_BAND: f64 = 15.0;
/// A resource is evened out only if its fullest and emptiest nodes are this many points apart.
const UNEVEN_FROM: f64 = 20.0;
/// No target is lower for a resource that is not being evened out.
const LENIENT_TARGET: f64 = 80.0;
/// A wider band wins if it achieves this share of the best one's effect.
const GOOD_ENOUGH: f64 = 0.8;
/// A node between the two is left alone, so pods do not go back and forth.
const LEAST_GAP: f64 = 10.0;
/// Real usage varies by the hour, and below this it does no harm. So its targets are no lower, and its thresholds stay
/// close under them.
const LOWEST_USAGE_TARGET: f64 = 70.0;

pub struct Suggestion {
    pub policy: Policy,
    pub plan: Plan,
    pub is_by_usage: bool,
    /// By resource.
    pub spread: BTreeMap<String, Spread>,
}

/// The lowest and the highest load among the nodes that are compared, as percentages.
#[derive(Debug, Serialize)]
pub struct Spread {
    pub before: [u32; 2],
    pub after: [u32; 2],
}

/// The request's policy with one strategy, `lowNodeUtilization`, in place of its own. It goes by real usage if most
/// nodes have figures.
pub fn suggest(request: &Request<'_>) -> Suggestion {
    let nodes = compared(request);
    let measured = Vec::from_iter(nodes.iter().filter_map(|(_, state)| usage_percents(request, state)));
    let is_by_usage = 2 * measured.len() > nodes.len();
    let loads = match is_by_usage {
        true => measured,
        false => Vec::from_iter(
            nodes
                .iter()
                .map(|(_, state)| Resource::MEASURED.map(|resource| percent(state, &resource))),
        ),
    };
    let attempt = |band: f64| {
        let strategy = Strategy::LowNodeUtilization(LowNodeUtilization {
            metrics_utilization: is_by_usage.then_some(MetricsUtilization {
                source: UsageSource::KubernetesMetrics,
                prometheus: None,
            }),
            ..thresholds(&loads, band, is_by_usage)
        });
        let policy = Policy {
            strategies: vec![strategy.into()],
            ..request.policy.clone()
        };
        let plan = plan::plan(&Request {
            policy: &policy,
            ..*request
        });
        let figures = |node: &NodeChange| match is_by_usage {
            true => node.usage.clone().map(|usage| [usage.before, usage.after]),
            false => Some([node.before.clone(), node.after.clone()]),
        };
        let changes = Vec::from_iter(nodes.iter().filter_map(|(id, _)| figures(plan.nodes.get(*id)?)));
        let (mut spread, mut effect) = (BTreeMap::new(), 0.0);
        for resource in Resource::MEASURED.map(|resource| resource.to_string()) {
            let [before, after] =
                [0, 1].map(|i| Vec::from_iter(changes.iter().filter_map(|node| node[i].get(&resource).copied())));
            effect += deviation(&before) - deviation(&after);
            spread.insert(
                resource,
                Spread {
                    before: ends(&before),
                    after: ends(&after),
                },
            );
        }
        (
            effect,
            Suggestion {
                policy,
                plan,
                is_by_usage,
                spread,
            },
        )
    };
    let attempts = BANDS.map(attempt);
    let best = attempts.iter().map(|(effect, _)| *effect).fold(0.0, f64::max);
    let widest = attempts
        .into_iter()
        .find(|(effect, _)| best > 0.0 && *effect >= GOOD_ENOUGH * best);
    widest.unwrap_or_else(|| attempt(FALLBACK_BAND)).1
}

/// The nodes in scope that take ordinary pods. Tainted ones, such as an idle control plane, would drag the mean down.
fn compared<'c>(request: &Request<'c>) -> Vec<(usize, &'c NodeState)> {
    let scope = Selector::from(&request.policy.scope.node_selector);
    let mut nodes: Vec<(usize, &NodeState)> = request
        .cluster
        .nodes()
        .iter()
        .map(|state| &**state)
        .enumerate()
        .collect();
    nodes.retain(|(_, state)| state.node.ready && !state.node.cordoned && scope.matches(&state.node.labels));
    let is_open = |state: &NodeState| !state.node.has_hard_taint();
    if nodes.iter().filter(|(_, state)| is_open(state)).count() > 1 {
        nodes.retain(|(_, state)| is_open(state));
    }
    nodes
}

fn usage_percents(request: &Request<'_>, state: &NodeState) -> Option<[f64; 2]> {
    let amounts = request
        .usage
        .nodes
        .get(&state.node.name)?
        .trusted_amounts(request.now)?;
    Some([0, 1].map(|i| state.node.allocatable.percent(&Resource::MEASURED[i], amounts[i])))
}

fn percent(state: &NodeState, resource: &Resource) -> f64 {
    let requested = state
        .load
        .requests
        .get(resource)
        .saturating_sub(state.stopping.get(resource));
    state.node.allocatable.percent(resource, requested)
}

/// Thresholds `band` points either side of the mean, in steps of 5.
fn thresholds(loads: &[[f64; 2]], band: f64, is_by_usage: bool) -> LowNodeUtilization {
    let (up, down) = (
        |value: f64| (value / 5.0).ceil() * 5.0,
        |value: f64| (value / 5.0).floor() * 5.0,
    );
    let of = |i: usize| loads.iter().map(move |load| load[i]);
    let highest = |i| of(i).fold(0.0, f64::max);
    let is_uneven = |i| highest(i) - of(i).fold(f64::MAX, f64::min) >= UNEVEN_FROM;
    let emptiest = loads.iter().min_by(|a, b| a[0].max(a[1]).total_cmp(&b[0].max(b[1])));
    let mut arguments = LowNodeUtilization::default();
    for (i, resource) in Resource::MEASURED.iter().enumerate() {
        let mean = of(i).sum::<f64>() / loads.len().max(1) as f64;
        let (low, high) = match (is_uneven(i), is_uneven(1 - i)) {
            // The strategy acts only while some node is under every threshold.
            (true, _) => (
                down(mean - band).max(emptiest.map_or(0.0, |load| up(load[i]))),
                up(mean + band),
            ),
            (false, true) => (up(highest(i)), up(highest(i)).max(LENIENT_TARGET)),
            (false, false) => (down(mean - band), up((mean + band).max(highest(i)))),
        };
        let (low, high) = match high.clamp(LOWEST_USAGE_TARGET, 100.0) {
            target if is_by_usage => (low.max(target - 2.0 * LEAST_GAP), target),
            _ => (low, high),
        };
        let low = low.clamp(5.0, 100.0 - LEAST_GAP);
        let high = high.clamp(low + LEAST_GAP, 100.0);
        arguments.thresholds.insert(resource.to_string(), Percent(low));
        arguments.target_thresholds.insert(resource.to_string(), Percent(high));
    }
    arguments
}

fn ends(percents: &[u32]) -> [u32; 2] {
    [percents.iter().min(), percents.iter().max()].map(|end| end.copied().unwrap_or(0))
}

fn deviation(percents: &[u32]) -> f64 {
    let (values, size) = (percents.iter().copied().map(f64::from), percents.len().max(1) as f64);
    let mean = values.clone().sum::<f64>() / size;
    (values.map(|value| (value - mean).powi(2)).sum::<f64>() / size).sqrt()
}
