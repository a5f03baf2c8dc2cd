//! The nodes in scope before and after a plan, by type, pool and zone.

use std::collections::BTreeMap;

use crate::{
    api::{FleetRow, Money, NodeTotals, Percentages, Saving, Strategy},
    cluster::{Load, Node, Resource, Resources, ZONE_LABEL},
    plan::{simulation::Simulation, strategies::NodeCosts},
};

pub fn with_fleet(saving: Saving, sim: &Simulation<'_>) -> Saving {
    let mut in_scope = sim.scheduler.no_nodes();
    let entries = (sim.projected.entries.iter()).filter(|entry| matches!(entry.strategy, Strategy::Consolidate(_)));
    entries.for_each(|entry| in_scope.union_with(&entry.nodes));
    let (costs, mut rows) = (NodeCosts::new(sim.projected, &in_scope), BTreeMap::new());
    let mut fill: [Fill; 2] = Default::default();
    for id in in_scope.ones().filter(|id| !sim.scheduler.nodes[*id].is_virtual()) {
        let (node, is_new) = (sim.scheduler.nodes[id], sim.offer_of(id).is_some());
        let stays = if is_new {
            sim.is_in_use(id)
        } else {
            !sim.reserved.emptied.contains(id)
        };
        if is_new && !stays {
            continue;
        }
        if !is_new {
            fill[0].add(node, &sim.projected.cluster.nodes()[id].load);
        }
        if stays {
            fill[1].add(node, sim.scheduler.load(id));
        }
        let text = |label: Option<&crate::cluster::Sym>| label.map(ToString::to_string).unwrap_or_default();
        let key = (
            text(node.pool()),
            type_name(node),
            node.is_spot(),
            text(node.labels.named(ZONE_LABEL)),
        );
        let (before, after): &mut (NodeTotals, NodeTotals) = rows.entry(key).or_default();
        let one = NodeTotals {
            nodes: 1,
            per_hour: Money(costs.of(id)),
        };
        [(before, !is_new), (after, stays)]
            .into_iter()
            .filter(|(_, counts)| *counts)
            .for_each(|(sum, _)| sum.add(one));
    }
    let rows = rows
        .into_iter()
        .map(|((pool, node_type, spot, zone), (before, after))| FleetRow {
            node_type,
            pool,
            zone,
            spot,
            before,
            after,
        });
    let [before, after] = fill.map(Fill::percentages);
    Saving {
        fleet: rows.collect(),
        requests: Some(Percentages { before, after }),
        currency: sim.projected.request.policy.currency().map(str::to_owned),
        ..saving
    }
}

/// The requests and the allocatable of some nodes together.
#[derive(Default)]
struct Fill {
    requests: Resources,
    allocatable: Resources,
}

impl Fill {
    fn add(&mut self, node: &Node, load: &Load) {
        self.requests.add(&load.requests);
        self.allocatable.add(&node.allocatable);
    }

    fn percentages(self) -> BTreeMap<String, u32> {
        let percent = |resource| self.allocatable.percent(resource, self.requests.get(resource));
        let whole = |resource| percent(resource).min(i32::MAX.into()) as u32;
        Resource::MEASURED
            .iter()
            .map(|resource| (resource.to_string(), whole(resource)))
            .collect()
    }
}

fn type_name(node: &Node) -> String {
    let (cores, gib) = (
        node.allocatable.cpu() as f64 / 1000.0,
        node.allocatable.memory() as f64 / f64::from(1 << 30),
    );
    (node.instance_type()).map_or_else(|| format!("{cores:.0} cores, {gib:.0} GiB"), ToString::to_string)
}
