//! Finds the smallest sets of changes that let a pod run.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    PendingAnalyzer,
    attempt::{RemedyAttempt, Side, with_spec},
    change::Change,
    make_room::RoomPlan,
    obstacles,
};
use crate::{
    cluster::{NodeId, NodeRules, Pod, Shared, Sym, Toleration, TolerationOperator},
    scheduler::{IncomingPod, Rejection},
};

const NODES_TRIED: usize = 8;
const NODES_TRIED_PER_REFUSAL: usize = 4;
const REMEDIES_SHOWN: usize = 3;

/// Changes after which, in simulation, the scheduler accepts the pod on `node`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Remedy {
    pub summary: String,
    pub node: Sym,
    pub changes: Vec<Change>,
    /// The commands for those of the changes that are made to the cluster.
    pub commands: Vec<String>,
}

pub fn remedies(analyzer: &PendingAnalyzer<'_>, pod: &Arc<Pod>) -> Vec<Remedy> {
    let attempts = nearest_nodes(analyzer, pod)
        .into_iter()
        .flat_map(|node| [(node, Side::Pod), (node, Side::Cluster)]);
    let mut found: Vec<(NodeId, Vec<Change>)> = attempts
        .filter_map(|(node, side)| Some((node, RemedyAttempt::run(analyzer, pod, node, side)?)))
        .collect();
    let moves = analyzer
        .room
        .get_or_init(|| RoomPlan::new(&analyzer.request))
        .change_for(pod);
    found.extend(moves.and_then(|(node, change)| Some((analyzer.request.cluster.node_id(&node)?, vec![change]))));
    // A report that is confined to some namespaces is read by their users, so what they can do themselves comes first.
    let is_out_of_reach =
        |changes: &[Change]| analyzer.request.namespaces.is_some() && changes.iter().any(Change::needs_administrator);
    found.sort_by_key(|(_, changes)| (is_out_of_reach(changes), changes.iter().map(Change::cost).sum::<u32>()));

    let mut remedies: Vec<Remedy> = Vec::new();
    for (node, changes) in found {
        // A remedy is dropped if it includes every kind of step of a smaller one.
        let takes = |step: &Change| changes.iter().any(|own| <&str>::from(own) == <&str>::from(step));
        if remedies.len() < REMEDIES_SHOWN && !remedies.iter().any(|smaller| smaller.changes.iter().all(takes)) {
            let lead = if is_out_of_reach(&changes) {
                "with the cluster's administrator: "
            } else {
                ""
            };
            let steps: Vec<_> = changes.iter().map(ToString::to_string).collect();
            remedies.push(Remedy {
                summary: format!("{lead}{}", steps.join(", and ")),
                node: analyzer.scheduler.nodes[node].name.clone(),
                commands: changes.iter().flat_map(Change::commands).collect(),
                changes,
            });
        }
    }
    remedies
}

/// For each reason for which nodes refuse the pod, the nodes that seem to need the fewest changes.
fn nearest_nodes(analyzer: &PendingAnalyzer<'_>, pod: &Arc<Pod>) -> Vec<NodeId> {
    let scheduler = &analyzer.scheduler;
    let first = scheduler.rejections(&IncomingPod::pending(pod)).unwrap_or_default();
    // The scheduler names only a node's first refusal. A pod that passes the early filters shows the later ones.
    let humble = with_spec(pod, |spec| {
        let everything = Toleration {
            operator: TolerationOperator::Exists,
            ..Toleration::default()
        };
        spec.node_rules = Shared::new(NodeRules {
            tolerations: Shared::new(vec![everything]),
            ..NodeRules::default()
        });
        spec.demand = Shared::default();
    });
    let later = scheduler.rejections(&IncomingPod::pending(&humble)).unwrap_or_default();

    let distance = |id: NodeId| {
        let (node, rules, requested) = (scheduler.nodes[id], &pod.spec.node_rules, &scheduler.load(id).requests);
        let missing = pod
            .spec
            .demand
            .requests
            .iter()
            .filter(|(_, amount)| *amount > 0)
            .map(|(resource, amount)| {
                let free = node.allocatable.get(resource).saturating_sub(requested.get(resource));
                (1.0 - free as f64 / amount as f64).clamp(0.0, 1.0)
            });
        let refusals = usize::from(node.cordoned)
            + node
                .taints
                .iter()
                .filter(|taint| taint.is_hard() && !rules.tolerates(taint))
                .count()
            + obstacles::unmet_labels(rules, node).len()
            + 2 * later.get(id).map_or(0, Vec::len);
        refusals as f64 + missing.sum::<f64>()
    };
    let mut nodes: Vec<(f64, NodeId)> = (0..scheduler.nodes.len()).map(|id| (distance(id), id)).collect();
    nodes.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut chosen: Vec<NodeId> = Vec::new();
    for (_, id) in nodes {
        let alike = chosen
            .iter()
            .filter(|other| first.get(**other) == first.get(id))
            .count();
        let excluded = first
            .get(id)
            .is_some_and(|refusals| refusals.contains(&Rejection::NotNamed));
        if chosen.len() < NODES_TRIED && alike < NODES_TRIED_PER_REFUSAL && !excluded {
            chosen.push(id);
        }
    }
    chosen
}
