//! Adds the scores up, and says where the scheduler may put a pod.

use std::cmp::Reverse;

use super::{IncomingPod, Scheduler};
use crate::{api::Scoring, cluster::NodeId};

/// Below this many nodes the scheduler scores them all.
const FEWEST_SAMPLED: usize = 100;
/// How often a random sample may miss all of the predicted nodes.
const MISS_CHANCE: f64 = 0.02;

/// The scheduler's scoring plugins, under its own names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
pub enum Plugin {
    TaintToleration,
    NodeAffinity,
    PodTopologySpread,
    InterPodAffinity,
    NodeResourcesFit,
    NodeResourcesBalancedAllocation,
    ImageLocality,
    DynamicResources,
    VolumeBinding,
}

impl Plugin {
    fn weight(self) -> i32 {
        match self {
            Self::TaintToleration => 3,
            Self::NodeAffinity | Self::PodTopologySpread | Self::InterPodAffinity | Self::DynamicResources => 2,
            Self::NodeResourcesFit
            | Self::NodeResourcesBalancedAllocation
            | Self::ImageLocality
            | Self::VolumeBinding => 1,
        }
    }
}

/// The feasible nodes and their scores. A plugin that gives every node the same score may be left out.
pub struct Ranking {
    /// In ascending order.
    pub nodes: Vec<NodeId>,
    /// The weighted sums, in the order of `nodes`.
    pub totals: Vec<i32>,
    parts: Vec<(Plugin, Vec<i32>)>,
    cluster_size: usize,
    /// The node that the pod is nominated to, if that is feasible.
    nominated: Option<NodeId>,
}

impl Scheduler<'_> {
    pub fn rank(&self, incoming: &IncomingPod<'_>, scoring: Scoring) -> Ranking {
        let matched_terms = self.incoming_terms(incoming);
        let feasible = self.feasible_with(incoming, &matched_terms);
        let mut nodes = Vec::with_capacity(feasible.count_ones(..));
        nodes.extend(feasible.ones());
        let mut ranking = Ranking {
            totals: vec![0; nodes.len()],
            nodes,
            parts: Vec::new(),
            cluster_size: self.nodes.len(),
            nominated: self.own_nomination(incoming).filter(|node| feasible.contains(*node)),
        };
        let (nodes, rules) = (&ranking.nodes, &incoming.spec.node_rules);
        if nodes.is_empty() {
            return ranking;
        }
        let [fit, balance] = self.score_resources(incoming, scoring, nodes);
        let parts = [
            (Plugin::TaintToleration, self.score_taints(rules, nodes)),
            (Plugin::NodeAffinity, self.score_node_affinity(rules, nodes)),
            (Plugin::PodTopologySpread, self.score_spread(incoming, &feasible, nodes)),
            (
                Plugin::InterPodAffinity,
                self.score_affinity(incoming, &matched_terms, nodes),
            ),
            (Plugin::NodeResourcesFit, fit),
            (Plugin::NodeResourcesBalancedAllocation, balance),
            (Plugin::ImageLocality, self.score_images(&incoming.spec, nodes)),
            (Plugin::DynamicResources, self.score_devices(incoming, nodes)),
            (Plugin::VolumeBinding, self.score_volumes(incoming, nodes)),
        ];
        for (plugin, scores) in parts {
            let Some(scores) = scores else { continue };
            let weight = plugin.weight();
            ranking
                .totals
                .iter_mut()
                .zip(&scores)
                .for_each(|(total, score)| *total += weight * score);
            ranking.parts.push((plugin, scores));
        }
        ranking
    }
}

impl Ranking {
    /// The nodes that the scheduler may choose, best first: those that tie for best or, where it scores only a sample,
    /// the best few. Empty if no node is feasible.
    pub fn predicted(&self) -> Vec<NodeId> {
        if let Some(node) = self.nominated {
            return vec![node];
        }
        let highest = self.totals.iter().copied().max().unwrap_or(0);
        let mut floor = highest;
        let wanted = self.contenders();
        if wanted > 1 {
            let mut by_gap = vec![0; highest.max(0) as usize + 1];
            self.totals
                .iter()
                .for_each(|total| by_gap[(highest - total.max(&0)) as usize] += 1);
            let mut found = 0;
            floor -= by_gap
                .iter()
                .position(|count| (found += count, found >= wanted).1)
                .unwrap_or(by_gap.len()) as i32;
        }
        let scored = self
            .nodes
            .iter()
            .zip(&self.totals)
            .filter(|(_, total)| **total >= floor);
        let mut best: Vec<_> = scored.map(|(node, total)| (Reverse(*total), *node)).collect();
        best.sort();
        best.into_iter().map(|(_, node)| node).collect()
    }

    /// Whether the scheduler scores only some of the feasible nodes.
    pub fn is_sampled(&self) -> bool {
        self.contenders() > 1
    }

    /// How many of the best nodes it takes for a sample to hold one of them, all but certainly.
    fn contenders(&self) -> usize {
        let percent = 50_usize.saturating_sub(self.cluster_size / 125).max(5);
        let sample = (self.cluster_size * percent / 100).max(FEWEST_SAMPLED);
        let (mut unseen, mut missed) = (self.nodes.len(), 1.0);
        while missed > MISS_CHANCE && unseen > 0 {
            missed *= unseen.saturating_sub(sample) as f64 / unseen as f64;
            unseen -= 1;
        }
        self.nodes.len() - unseen
    }

    /// The highest-scoring node that is acceptable; among equals, the first.
    pub fn best_where(&self, mut acceptable: impl FnMut(NodeId) -> bool) -> Option<NodeId> {
        let mut best = None;
        for (&node, &total) in self.nodes.iter().zip(&self.totals) {
            if best.is_none_or(|(_, highest)| total > highest) && acceptable(node) {
                best = Some((node, total));
            }
        }
        best.map(|(node, _)| node)
    }

    /// The weighted sum of a feasible node's scores.
    pub fn total(&self, node: NodeId) -> Option<i32> {
        self.nodes.binary_search(&node).ok().map(|place| self.totals[place])
    }

    /// The part of the score at this place in `nodes` that comes from what users asked for: preferred affinities,
    /// PreferNoSchedule taints, and the order of alternative devices.
    pub fn preference_at(&self, place: usize) -> i32 {
        let is_preference = |plugin| {
            matches!(
                plugin,
                Plugin::TaintToleration | Plugin::NodeAffinity | Plugin::InterPodAffinity | Plugin::DynamicResources
            )
        };
        let parts = self.parts.iter().filter(|(plugin, _)| is_preference(*plugin));
        parts.map(|(plugin, scores)| plugin.weight() * scores[place]).sum()
    }

    /// Each plugin's weighted score for a feasible node.
    pub fn scores(&self, node: NodeId) -> Vec<(Plugin, i32)> {
        let Ok(place) = self.nodes.binary_search(&node) else {
            return Vec::new();
        };
        self.parts
            .iter()
            .map(|(plugin, scores)| (*plugin, plugin.weight() * scores[place]))
            .collect()
    }

    /// The plugin that favours one node most over another, and by how many weighted points.
    pub fn pull(&self, toward: NodeId, away_from: NodeId) -> Option<(Plugin, i32)> {
        let leads = self
            .scores(toward)
            .into_iter()
            .zip(self.scores(away_from))
            .map(|((plugin, own), (_, other))| (plugin, own - other));
        leads.filter(|(_, lead)| *lead > 0).max_by_key(|(_, lead)| *lead)
    }
}
