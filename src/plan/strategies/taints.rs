//! `removePodsViolatingNodeTaints`: pods on a node that was tainted after they came.

use crate::{
    api::NodeTaints,
    cluster::{Effect, NodeId, Pod, Taint},
    plan::{
        concern::{Change, Concern, Goal, Rank, Spot, Want},
        draft::Draft,
        entry::Entry,
    },
};

/// Kubernetes itself puts these on a node that is cordoned or under pressure. Neither asks for it to be drained.
const CONDITION_TAINTS: &str = "node.kubernetes.io/";

pub struct Taints<'c> {
    entry: &'c Entry<'c>,
    effect: Effect,
    /// By node, the taints to act on.
    heeded: Vec<Vec<&'c Taint>>,
}

impl<'c> Taints<'c> {
    pub fn hard(draft: &Draft<'c>, entry: &'c Entry<'c>, args: &NodeTaints) -> Self {
        Self::new(draft, entry, args, Effect::NoSchedule)
    }

    pub fn soft(draft: &Draft<'c>, entry: &'c Entry<'c>, args: &NodeTaints) -> Self {
        Self::new(draft, entry, args, Effect::PreferNoSchedule)
    }

    fn new(draft: &Draft<'c>, entry: &'c Entry<'c>, args: &NodeTaints, effect: Effect) -> Self {
        let lists = |names: &[String], taint: &Taint| {
            names.iter().any(|name| match name.split_once('=') {
                Some((key, value)) => taint.key == key && taint.value == value,
                None => taint.key == name.as_str(),
            })
        };
        let heeds = |taint: &&Taint| match () {
            () if taint.effect != effect => false,
            () if !args.included_taints.is_empty() => lists(&args.included_taints, taint),
            () => !taint.key.starts_with(CONDITION_TAINTS) && !lists(&args.excluded_taints, taint),
        };
        let heeded = draft
            .scheduler
            .nodes
            .iter()
            .map(|node| node.taints.iter().filter(heeds).collect());
        Self {
            entry,
            effect,
            heeded: heeded.collect(),
        }
    }

    fn violated(&self, pod: &Pod, node: NodeId) -> Option<&'c Taint> {
        self.heeded[node]
            .iter()
            .copied()
            .find(|taint| !pod.spec.node_rules.tolerates(taint))
    }

    fn complaint(&self, pod: &Pod, node: Option<NodeId>) -> String {
        let taint = node.and_then(|node| self.violated(pod, node));
        taint
            .map(|taint| format!("it does not tolerate the taint {taint}"))
            .unwrap_or_default()
    }
}

impl<'c> Concern<'c> for Taints<'c> {
    fn goal(&self) -> Goal {
        Goal::Obey(if self.effect == Effect::NoSchedule {
            Rank::HardRule
        } else {
            Rank::Preference
        })
    }

    fn survey(&self, draft: &Draft<'c>) -> Vec<Spot<'c>> {
        let tainted = self.entry.nodes.ones().filter(|node| !self.heeded[*node].is_empty());
        tainted
            .flat_map(|node| draft.scheduler.pods_on(node))
            .map(|pod| vec![pod])
            .collect()
    }

    fn want(&self, draft: &Draft<'c>, pod: &Pod) -> Option<Want> {
        self.violated(pod, draft.scheduler.node_of(pod)?)
            .map(|_| Want::largest_first(pod))
    }

    fn why(&self, draft: &Draft<'c>, pod: &Pod) -> String {
        self.complaint(pod, draft.scheduler.node_of(pod))
    }

    fn at_rest(&self, _: &Draft<'c>) -> String {
        format!("no pod stands under a {} taint that it does not tolerate", self.effect)
    }

    fn change<'a>(&'a self, _: &'a Draft<'c>, pod: &'a Pod, from: NodeId) -> Option<Change<'a>> {
        let trouble = move |node| i64::from(self.violated(pod, node).is_some());
        let now = trouble(from);
        self.entry
            .covers(pod)
            .then(|| Box::new(move |to| trouble(to) - now) as Change<'a>)
    }

    fn drawback(&self, _: &Draft<'c>, pod: &Pod, to: NodeId) -> String {
        self.complaint(pod, Some(to))
    }
}
