//! What depends only on a node's labels and taints: cordons, TaintToleration and NodeAffinity.

use std::{cell::OnceCell, rc::Rc};

use super::{NodeSet, Scheduler, cache::Cache};
use crate::cluster::{NodeId, NodeRules, Operator, STEERING_TAINT, Shared, Taint, TaintEffect, Toleration};

type Tolerations = Shared<Vec<Toleration>>;

#[derive(Default)]
pub(super) struct Indexes {
    /// The nodes that are cordoned or tainted, which are usually few.
    marked: OnceCell<Vec<NodeId>>,
    taints: Cache<Tolerations, TaintEffects, 1024>,
    accepted: Cache<Shared<NodeRules>, NodeSet, 4096>,
    preferences: Cache<Shared<NodeRules>, Vec<i32>, 256>,
}

impl Indexes {
    pub fn forget_taints(&mut self) {
        self.taints.clear();
    }
}

/// The nodes as they look to pods with some tolerations.
pub struct TaintEffects {
    pub cordoned: NodeSet,
    /// The nodes with a NoSchedule or NoExecute taint that is not tolerated.
    pub repelling: NodeSet,
    /// For each node, its PreferNoSchedule taints that are not tolerated. Empty if no node has any.
    soft_taints: Vec<i32>,
}

impl TaintEffects {
    /// The nodes with a PreferNoSchedule taint that is not tolerated.
    pub fn discouraging(&self) -> impl Iterator<Item = NodeId> {
        (0..self.soft_taints.len()).filter(|node| self.soft_taints[*node] > 0)
    }
}

impl Scheduler<'_> {
    pub fn taint_effects(&self, rules: &NodeRules) -> Rc<TaintEffects> {
        self.node_rules.taints.get(rules.tolerations.clone(), || {
            let marked =
                || (0..self.nodes.len()).filter(|id| self.nodes[*id].cordoned || !self.nodes[*id].taints.is_empty());
            let enters_cordons = rules.tolerates(&Taint::bare(
                "node.kubernetes.io/unschedulable",
                TaintEffect::NoSchedule,
            ));
            let mut effects = TaintEffects {
                cordoned: self.no_nodes(),
                repelling: self.no_nodes(),
                soft_taints: Vec::new(),
            };
            let mut add_soft_taint = |id: NodeId| {
                effects.soft_taints.resize(self.nodes.len(), 0);
                effects.soft_taints[id] += 1;
            };
            for &id in self.node_rules.marked.get_or_init(|| marked().collect()) {
                let node = self.nodes[id];
                effects.cordoned.set(id, node.cordoned && !enters_cordons);
                let is_lifted = |taint: &Taint| taint.is_steering() && self.lifted_holds.binary_search(&id).is_ok();
                effects
                    .repelling
                    .set(id, rules.repelling_taints(node).any(|taint| !is_lifted(taint)));
                let soft = node
                    .taints
                    .iter()
                    .filter(|taint| taint.effect == TaintEffect::PreferNoSchedule);
                soft.filter(|taint| !rules.tolerates(taint))
                    .for_each(|_| add_soft_taint(id));
            }
            if !rules.tolerates(&Taint::bare(STEERING_TAINT, TaintEffect::PreferNoSchedule)) {
                self.steered.ones().for_each(add_soft_taint);
            }
            effects
        })
    }

    /// The nodes that meet the node selector and the required affinity.
    pub fn accepted(&self, rules: &Shared<NodeRules>) -> Rc<NodeSet> {
        self.node_rules.accepted.get(rules.clone(), || {
            let mut nodes = self.named_by(rules).unwrap_or_else(|| complement(&self.no_nodes()));
            if !rules.selector.is_empty() || rules.required.is_some() {
                let refused: Vec<_> = nodes.ones().filter(|id| !rules.accepts(self.nodes[*id])).collect();
                refused.into_iter().for_each(|id| nodes.remove(id));
            }
            nodes
        })
    }

    /// The accepted nodes whose taints and cordon let the pod in.
    pub fn open_to(&self, rules: &Shared<NodeRules>) -> NodeSet {
        let (mut nodes, taints) = (NodeSet::clone(&self.accepted(rules)), self.taint_effects(rules));
        nodes.difference_with(&taints.cordoned);
        nodes.difference_with(&taints.repelling);
        nodes
    }

    /// The nodes to which the required affinity confines a pod by name, as a DaemonSet's does.
    pub(super) fn named_by(&self, rules: &NodeRules) -> Option<NodeSet> {
        let terms = &rules
            .required
            .as_ref()
            .filter(|required| !required.node_selector_terms.is_empty())?
            .node_selector_terms;
        let mut nodes = self.no_nodes();
        for term in terms {
            let names = term.match_fields.iter().find(|field| field.operator == Operator::In)?;
            nodes.extend(names.values.iter().filter_map(|name| self.cluster.node_id(name)));
        }
        Some(nodes)
    }

    /// For each node, the summed weights of the preferred terms that it matches.
    pub fn preferences(&self, rules: &Shared<NodeRules>) -> Rc<Vec<i32>> {
        let weigh = || {
            self.nodes
                .iter()
                .map(|node| rules.preference_for(node).clamp(0, 1 << 20) as i32)
                .collect()
        };
        self.node_rules.preferences.get(rules.clone(), weigh)
    }

    pub(super) fn score_taints(&self, rules: &NodeRules, nodes: &[NodeId]) -> Option<Vec<i32>> {
        let effects = self.taint_effects(rules);
        let shares = (!effects.soft_taints.is_empty()).then(|| shares_of_highest(&effects.soft_taints, nodes))??;
        Some(shares.into_iter().map(|share| 100 - share).collect())
    }

    pub(super) fn score_node_affinity(&self, rules: &Shared<NodeRules>, nodes: &[NodeId]) -> Option<Vec<i32>> {
        (!rules.preferred.is_empty()).then(|| shares_of_highest(&self.preferences(rules), nodes))?
    }
}

/// Each node's value as a percentage of the highest among them. None if all are zero.
pub(super) fn shares_of_highest(values: &[i32], nodes: &[NodeId]) -> Option<Vec<i32>> {
    let highest = nodes
        .iter()
        .map(|node| values[*node])
        .max()
        .filter(|highest| *highest > 0)?;
    Some(nodes.iter().map(|node| 100 * values[*node] / highest).collect())
}

pub(super) fn complement(set: &NodeSet) -> NodeSet {
    let mut others = set.clone();
    others.toggle_range(..);
    others
}
