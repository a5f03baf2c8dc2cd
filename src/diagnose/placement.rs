//! Where the scheduler would put a pod, and by which scores.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::{Deserialize, Serialize};

use crate::{
    api::Scoring,
    cluster::{NodeId, Sym},
    scheduler::{IncomingPod, Scheduler},
};

const NODES_SCORED: usize = 4;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PredictedPlacement {
    /// Every node that the scheduler may choose, best first. Empty if the pod fits nowhere.
    pub predicted: Vec<Sym>,
    /// The scheduler's message, if the pod fits nowhere.
    #[serde(rename = "tally", skip_serializing_if = "Option::is_none")]
    pub failure_message: Option<String>,
    pub feasible_nodes: usize,
    /// Whether the scheduler scores only a sample of the feasible nodes.
    pub sampled: bool,
    /// The best few nodes, and the pod's own.
    pub scores: Vec<NodeScore>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NodeScore {
    pub node: Sym,
    pub total: i32,
    /// Weighted scores. A plugin that does not tell the nodes apart may be missing.
    pub plugins: BTreeMap<String, i32>,
}

impl PredictedPlacement {
    pub fn of(scheduler: &Scheduler<'_>, arrival: &IncomingPod<'_>, scoring: Scoring) -> Self {
        let ranking = scheduler.rank(arrival, scoring);
        let name = |node: NodeId| scheduler.nodes[node].name.clone();
        let mut best: Vec<(NodeId, i32)> = ranking
            .nodes
            .iter()
            .copied()
            .zip(ranking.totals.iter().copied())
            .collect();
        best.sort_by_key(|(node, total)| (Reverse(*total), *node));
        let own = scheduler.node_of(arrival.pod);
        let shown = best
            .iter()
            .enumerate()
            .filter(|(place, (node, _))| *place < NODES_SCORED || Some(*node) == own);
        let score = |&(node, total): &(NodeId, i32)| NodeScore {
            node: name(node),
            total,
            plugins: ranking
                .scores(node)
                .into_iter()
                .map(|(plugin, score)| (<&str>::from(plugin).to_owned(), score))
                .collect(),
        };
        Self {
            predicted: ranking.predicted().into_iter().map(name).collect(),
            failure_message: best.is_empty().then(|| scheduler.failure_message(arrival)),
            feasible_nodes: best.len(),
            sampled: ranking.is_sampled(),
            scores: shown.map(|(_, entry)| score(entry)).collect(),
        }
    }
}
