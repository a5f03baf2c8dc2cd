//! Each node's requests before and after a plan, and its real usage if the plan goes by that.

use std::collections::BTreeMap;

use crate::{
    api::{NodeChange, Percentages},
    cluster::{NodeId, NodeState, Pod, Resource},
    plan::{Request, result::percentages, simulation::Simulation},
};

/// What a Prometheus query's value is listed as.
const QUERY: &str = "query";

pub fn node_changes(sim: &Simulation<'_>) -> Vec<NodeChange> {
    let nodes = sim.projected.cluster.nodes().iter().enumerate();
    let changes = nodes.zip(usage(sim)).map(|((id, state), usage)| NodeChange {
        name: state.node.name.to_string(),
        before: percentages(state, &state.load),
        after: percentages(state, sim.scheduler.load(id)),
        usage,
    });
    changes.collect()
}

/// By node. It is the node's figure, with those of the moved pods added and taken away.
fn usage(sim: &Simulation<'_>) -> Vec<Option<Percentages>> {
    let (Request { policy, usage, .. }, nodes) = (sim.projected.request, sim.projected.cluster.nodes());
    let strategies = || policy.strategies.iter().map(|entry| &entry.strategy);
    let query = strategies().find_map(|strategy| strategy.usage_source()?.prometheus.as_ref());
    if let Some(Ok(shares)) = query.and_then(|query| usage.queries.get(&query.key())) {
        let of_node = |node: NodeId| Some([shares.get(&nodes[node].node.name)? * 100.0]);
        // A query knows only nodes, so each pod is taken to cause an equal part.
        let of_pod = |_: &Pod, from: NodeId, _| {
            of_node(from)
                .unwrap_or_default()
                .map(|all| all / nodes[from].pods.len() as f64)
        };
        return shifted(sim, [QUERY], of_node, of_pod);
    }
    if !strategies().any(|strategy| strategy.usage_source().is_some() || strategy.searches_layout()) {
        return vec![None; nodes.len()];
    }
    let of_node = |node: NodeId| Some(percent_of(sim.usage.figure_of(node)?, &nodes[node]));
    let of_pod = |pod: &Pod, _, on: NodeId| {
        let amounts = sim.usage.sample_of(pod).unwrap_or_else(|| sim.usage.of_pod(pod));
        percent_of(amounts, &nodes[on])
    };
    shifted(sim, ["cpu", "memory"], of_node, of_pod)
}

fn percent_of(amounts: [i64; 2], state: &NodeState) -> [f64; 2] {
    [0, 1].map(|i| state.node.allocatable.percent(&Resource::MEASURED[i], amounts[i]))
}

/// `of_pod` is given the pod's source, and the node of which its share is wanted.
fn shifted<const N: usize>(
    sim: &Simulation<'_>,
    names: [&str; N],
    of_node: impl Fn(NodeId) -> Option<[f64; N]>,
    of_pod: impl Fn(&Pod, NodeId, NodeId) -> [f64; N],
) -> Vec<Option<Percentages>> {
    let before = Vec::from_iter((0..sim.scheduler.nodes.len()).map(of_node));
    let mut after = before.clone();
    for step in sim.moves() {
        let route = sim.route(&step.pod.node, &step.assumed);
        let Some(from) = route.from else { continue };
        for (node, sign) in [(from, -1.0)].into_iter().chain(route.to.map(|to| (to, 1.0))) {
            let figures = after[node].iter_mut().flatten().zip(of_pod(&step.pod, from, node));
            figures.for_each(|(figure, share)| *figure += sign * share);
        }
    }
    let named = |figures: [f64; N]| -> BTreeMap<String, u32> {
        // Rounded down, as by `kubectl top`. The small addition keeps 0.57 times 100 from becoming 56.
        let whole = figures.map(|figure| (figure + 1e-9).min(i32::MAX.into()) as u32);
        names.map(str::to_owned).into_iter().zip(whole).collect()
    };
    let pairs = before.into_iter().zip(after).map(|(before, after)| {
        Some(Percentages {
            before: named(before?),
            after: named(after?),
        })
    });
    pairs.collect()
}
