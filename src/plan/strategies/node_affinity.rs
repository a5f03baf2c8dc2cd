//! `removePodsViolatingNodeAffinity`: pods whose node no longer suits them, or suits them less than another.

use std::sync::Arc;

use crate::{
    cluster::{NodeId, NodeRules, Pod, Shared},
    plan::{
        concern::{Change, Concern, Goal, Rank, Spot, Want},
        draft::Draft,
        entry::Entry,
    },
    scheduler::Cache,
};

pub struct Required<'c> {
    pub entry: &'c Entry<'c>,
}

pub struct Preferred<'c> {
    entry: &'c Entry<'c>,
    /// The highest weight that any node in scope earns, of those that the rules accept.
    best: Cache<Shared<NodeRules>, i64, 4096>,
}

fn each_alone<'c>(draft: &Draft<'c>, entry: &Entry<'_>, test: impl Fn(&Arc<Pod>) -> bool) -> Vec<Spot<'c>> {
    let pods = entry
        .namespaces
        .iter()
        .flat_map(|namespace| draft.view.cluster.pods_in(namespace));
    pods.filter(|pod| test(pod)).map(|pod| vec![pod]).collect()
}

fn is_choosy(rules: &NodeRules) -> bool {
    rules.required.is_some() || !rules.selector.is_empty()
}

impl<'c> Concern<'c> for Required<'c> {
    fn goal(&self) -> Goal {
        Goal::Obey(Rank::HardRule)
    }

    fn survey(&self, draft: &Draft<'c>) -> Vec<Spot<'c>> {
        each_alone(draft, self.entry, |pod| {
            is_choosy(&pod.spec.node_rules) && self.want(draft, pod).is_some()
        })
    }

    fn want(&self, draft: &Draft<'c>, pod: &Pod) -> Option<Want> {
        let node = draft.scheduler.nodes[draft.scheduler.node_of(pod)?];
        (!pod.spec.node_rules.accepts(node)).then(|| Want::largest_first(pod))
    }

    fn why(&self, draft: &Draft<'c>, pod: &Pod) -> String {
        let Some(node) = draft.scheduler.node_of(pod).map(|node| draft.scheduler.nodes[node]) else {
            return String::new();
        };
        let rules = &pod.spec.node_rules;
        let terms = rules.required.iter().flat_map(|required| &required.node_selector_terms);
        let mut requirements = rules
            .selector
            .requirements()
            .iter()
            .chain(terms.flat_map(|term| &term.match_expressions));
        match requirements.find(|requirement| !requirement.matches(&node.labels)) {
            Some(requirement) => format!("it requires {requirement}, which {} does not meet", node.name),
            None => format!("its required node affinity does not accept {}", node.name),
        }
    }

    fn at_rest(&self, _: &Draft<'c>) -> String {
        "every pod's node meets its required affinity".to_owned()
    }

    fn change<'a>(&'a self, draft: &'a Draft<'c>, pod: &'a Pod, from: NodeId) -> Option<Change<'a>> {
        let rules = Some(&pod.spec.node_rules).filter(|rules| is_choosy(rules) && self.entry.covers(pod))?;
        let accepted = draft.scheduler.accepted(rules);
        Some(Box::new(move |to| {
            i64::from(accepted.contains(from)) - i64::from(accepted.contains(to))
        }))
    }

    fn drawback(&self, _: &Draft<'c>, _: &Pod, _: NodeId) -> String {
        "its required affinity is not met".to_owned()
    }
}

impl<'c> Preferred<'c> {
    pub fn new(entry: &'c Entry<'c>) -> Self {
        Self {
            entry,
            best: Cache::default(),
        }
    }

    /// The weight that the pod's node earns, and the best to be had.
    fn weights(&self, draft: &Draft<'c>, pod: &Pod) -> Option<(i64, i64)> {
        let (scheduler, rules) = (
            &draft.scheduler,
            Some(&pod.spec.node_rules).filter(|rules| !rules.preferred.is_empty())?,
        );
        let best = self.best.get(rules.clone(), || {
            let (weights, accepted) = (scheduler.preferences(rules), scheduler.accepted(rules));
            self.entry
                .nodes
                .intersection(&accepted)
                .map(|node| weights[node].into())
                .max()
                .unwrap_or(0)
        });
        Some((rules.preference_for(scheduler.nodes[scheduler.node_of(pod)?]), *best))
    }
}

impl<'c> Concern<'c> for Preferred<'c> {
    fn goal(&self) -> Goal {
        Goal::Balance(Rank::Preference)
    }

    fn survey(&self, draft: &Draft<'c>) -> Vec<Spot<'c>> {
        each_alone(draft, self.entry, |pod| self.want(draft, pod).is_some())
    }

    fn want(&self, draft: &Draft<'c>, pod: &Pod) -> Option<Want> {
        let (own, best) = self.weights(draft, pod)?;
        (best > own).then_some(Want {
            pressure: best - own,
            aptness: 0,
        })
    }

    fn why(&self, draft: &Draft<'c>, pod: &Pod) -> String {
        let (own, best) = self.weights(draft, pod).unwrap_or_default();
        format!("its preferred node affinity gives its node {own}, and another {best}")
    }

    fn at_rest(&self, _: &Draft<'c>) -> String {
        "no pod prefers another node to its own".to_owned()
    }

    fn change<'a>(&'a self, draft: &'a Draft<'c>, pod: &'a Pod, from: NodeId) -> Option<Change<'a>> {
        let rules = Some(&pod.spec.node_rules).filter(|rules| !rules.preferred.is_empty() && self.entry.covers(pod))?;
        let weights = draft.scheduler.preferences(rules);
        Some(Box::new(move |to| i64::from(weights[from] - weights[to])))
    }

    fn drawback(&self, draft: &Draft<'c>, pod: &Pod, to: NodeId) -> String {
        let (own, _) = self.weights(draft, pod).unwrap_or_default();
        let there = pod.spec.node_rules.preference_for(draft.scheduler.nodes[to]);
        format!("its preferred node affinity earns {there}, against {own} now")
    }
}
