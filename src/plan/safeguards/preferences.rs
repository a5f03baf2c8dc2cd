//! What a pod has on its node and asked for, and so must not lose by a move.

use std::rc::Rc;

use smallvec::SmallVec;

use crate::{
    cluster::{NodeId, NodeRules, Pod, Shared, Sym, Taint, TaintEffect},
    plan::simulation::Simulation,
    scheduler::{MatchedTerm, NodeSet, TermKind},
};

/// Pods for which this is equal may go to the same nodes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Preferences {
    rules: Shared<NodeRules>,
    /// The summed weights of the preferred node affinity that its node meets.
    weight: i64,
    /// The PreferNoSchedule taints that its node has too.
    soft_taints: Vec<Taint>,
    /// By topology key, the domain in which it has the company that a preferred pod affinity asks for.
    domains: SmallVec<[(Sym, usize); 1]>,
}

/// The preferred pod affinities, its own and those of others for it.
pub fn attracting_terms<'t, 'c>(terms: &'t [MatchedTerm<'c>]) -> impl Iterator<Item = &'t MatchedTerm<'c>> {
    (terms.iter()).filter(|term| matches!(term.kind, TermKind::Preferred(weight) if weight > 0))
}

impl Preferences {
    pub fn of<'c>(sim: &Simulation<'c>, pod: &Pod, source: NodeId, terms: &[MatchedTerm<'c>]) -> Self {
        let (rules, node) = (&pod.spec.node_rules, sim.scheduler.nodes[source]);
        let with_company = attracting_terms(terms).filter_map(|term| {
            let own = term.topology.domain_of(source)?;
            let others = term
                .others
                .iter()
                .filter(|other| other.id != pod.id && !other.terminating);
            let mut domains = others.filter_map(|other| term.topology.domain_of(sim.scheduler.node_of(other.pod)?));
            domains.any(|domain| domain == own).then(|| (term.key.clone(), own))
        });
        let mut domains: SmallVec<[_; 1]> = with_company.collect();
        domains.sort_unstable();
        let soft_taints = node
            .taints
            .iter()
            .filter(|taint| taint.effect == TaintEffect::PreferNoSchedule);
        Self {
            rules: rules.clone(),
            weight: rules.preference_for(node),
            soft_taints: soft_taints.cloned().collect(),
            domains,
        }
    }

    /// The nodes on which the pod would lose some of it.
    pub fn lost_on(&self, sim: &Simulation<'_>) -> NodeSet {
        let (scheduler, mut nodes) = (&sim.scheduler, sim.scheduler.no_nodes());
        let is_new = |taint: &Taint| {
            taint.effect == TaintEffect::PreferNoSchedule
                && !self.rules.tolerates(taint)
                && !self.soft_taints.contains(taint)
        };
        let taints = scheduler.taint_effects(&self.rules);
        nodes.extend(
            taints
                .discouraging()
                .filter(|node| scheduler.nodes[*node].taints.iter().any(is_new)),
        );
        let all = 0..scheduler.nodes.len();
        if self.weight > 0 {
            let weights: Rc<Vec<i32>> = scheduler.preferences(&self.rules);
            nodes.extend(all.clone().filter(|node| i64::from(weights[*node]) < self.weight));
        }
        for (key, domain) in &self.domains {
            let topology = scheduler.topology(key);
            nodes.extend(all.clone().filter(|node| topology.domain_of(*node) != Some(*domain)));
        }
        nodes
    }
}
