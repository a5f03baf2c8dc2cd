//! Compares where each moved workload's pods run before and after a plan.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;

use crate::{
    api::Resilience,
    cluster::{Node, PodId, Sym, Workload, ZONE_LABEL},
    plan::simulation::Simulation,
};

struct Spread {
    zones: usize,
    nodes: usize,
    is_only_on_spot: bool,
}

impl Spread {
    fn of(nodes: &[&Node]) -> Self {
        let distinct =
            |key: fn(&Node) -> Option<&Sym>| BTreeSet::from_iter(nodes.iter().filter_map(|node| key(node))).len();
        Self {
            zones: distinct(|node| node.labels.named(ZONE_LABEL)),
            nodes: distinct(|node| Some(&node.name)),
            is_only_on_spot: !nodes.is_empty() && nodes.iter().all(|node| node.is_spot()),
        }
    }
}

/// None unless some move has a node.
pub fn resilience(sim: &Simulation<'_>) -> Option<Resilience> {
    let cluster = &sim.projected.cluster;
    let mut destinations = BTreeMap::<&Workload, HashMap<PodId, &Sym>>::new();
    for step in sim.moves() {
        if let Some((workload, node)) = step.workload.as_ref().zip(step.assumed.as_ref()) {
            destinations.entry(workload).or_default().insert(step.pod.id, node);
        }
    }
    let mut changes = Resilience::default();
    for (workload, moved) in &destinations {
        let routes = cluster
            .pods_of(workload)
            .filter(|pod| pod.is_active())
            .filter_map(|pod| {
                let from = pod.node.as_ref()?;
                Some((cluster.node(from)?, cluster.node(moved.get(&pod.id).unwrap_or(&from))?))
            });
        let (before, after): (Vec<_>, Vec<_>) = routes.unzip();
        let (before, after) = (Spread::of(&before), Spread::of(&after));
        let lists = [
            (after.zones < before.zones, &mut changes.fewer_zones),
            (after.zones > before.zones, &mut changes.more_zones),
            (after.nodes < before.nodes, &mut changes.fewer_nodes),
            (after.nodes > before.nodes, &mut changes.more_nodes),
            (
                after.is_only_on_spot && !before.is_only_on_spot,
                &mut changes.only_on_spot,
            ),
        ];
        for (_, list) in lists.into_iter().filter(|(applies, _)| *applies) {
            list.add(format!("{}/{workload}", workload.namespace));
        }
    }
    (!destinations.is_empty()).then_some(changes)
}
