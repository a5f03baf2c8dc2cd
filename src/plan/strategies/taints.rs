//! `removePodsViolatingNodeTaints`: pods on a node that was tainted after they were scheduled.

use crate::{
    api::NodeTaints,
    cluster::{Effect, NodeId, Pod, Taint},
    plan::{
        entry::Entry,
        simulation::Simulation,
        strategy::{Candidate, ProposedCommand, Purpose, Rank, Strategy, ViolationChange},
    },
};

/// Kubernetes itself puts these on a node that is cordoned or under pressure. Neither asks for it to be drained.
const CONDITION_TAINTS: &str = "node.kubernetes.io/";

pub struct Taints<'c> {
    entry: &'c Entry<'c>,
    effect: Effect,
    /// By node, the taints to act on.
    selected_taints: Vec<Vec<&'c Taint>>,
}

impl<'c> Taints<'c> {
    pub fn hard(sim: &Simulation<'c>, entry: &'c Entry<'c>, args: &NodeTaints) -> Self {
        Self::new(sim, entry, args, Effect::NoSchedule)
    }

    pub fn soft(sim: &Simulation<'c>, entry: &'c Entry<'c>, args: &NodeTaints) -> Self {
        Self::new(sim, entry, args, Effect::PreferNoSchedule)
    }

    fn new(sim: &Simulation<'c>, entry: &'c Entry<'c>, args: &NodeTaints, effect: Effect) -> Self {
        let lists = |names: &[String], taint: &Taint| {
            names.iter().any(|name| match name.split_once('=') {
                Some((key, value)) => taint.key == key && taint.value == value,
                None => taint.key == name.as_str(),
            })
        };
        let is_selected = |taint: &&Taint| match () {
            () if taint.effect != effect => false,
            () if !args.included_taints.is_empty() => lists(&args.included_taints, taint),
            () => !taint.key.starts_with(CONDITION_TAINTS) && !lists(&args.excluded_taints, taint),
        };
        let selected_taints = sim
            .scheduler
            .nodes
            .iter()
            .map(|node| node.taints.iter().filter(is_selected).collect());
        Self {
            entry,
            effect,
            selected_taints: selected_taints.collect(),
        }
    }

    fn violated(&self, pod: &Pod, node: NodeId) -> Option<&'c Taint> {
        self.selected_taints[node]
            .iter()
            .copied()
            .find(|taint| !pod.spec.node_rules.tolerates(taint))
    }

    fn describe_violation(&self, pod: &Pod, node: Option<NodeId>) -> String {
        let taint = node.and_then(|node| self.violated(pod, node));
        taint
            .map(|taint| format!("it does not tolerate the taint {taint}"))
            .unwrap_or_default()
    }
}

impl<'c> Strategy<'c> for Taints<'c> {
    fn purpose(&self) -> Purpose {
        Purpose::FixViolation(if self.effect == Effect::NoSchedule {
            Rank::HardRule
        } else {
            Rank::Preference
        })
    }

    fn propose(&self, sim: &Simulation<'c>) -> Vec<ProposedCommand<'c>> {
        let in_scope = self.entry.nodes.ones();
        let tainted = in_scope.filter(|node| !self.selected_taints[*node].is_empty());
        ProposedCommand::for_each_pod(tainted.flat_map(|node| sim.scheduler.pods_on(node)))
    }

    fn candidate(&self, sim: &Simulation<'c>, pod: &Pod) -> Option<Candidate> {
        self.violated(pod, sim.scheduler.node_of(pod)?)
            .map(|_| Candidate::largest_first(pod))
    }

    fn explain(&self, sim: &Simulation<'c>, pod: &Pod) -> String {
        self.describe_violation(pod, sim.scheduler.node_of(pod))
    }

    fn explain_no_candidates(&self, _: &Simulation<'c>) -> String {
        format!(
            "no pod runs on a node with a {} taint that it does not tolerate",
            self.effect
        )
    }

    fn violation_change<'a>(
        &'a self,
        _: &'a Simulation<'c>,
        pod: &'a Pod,
        from: NodeId,
    ) -> Option<ViolationChange<'a>> {
        let violation = move |node| i64::from(self.violated(pod, node).is_some());
        let now = violation(from);
        self.entry
            .covers(pod)
            .then(|| Box::new(move |to| violation(to) - now) as ViolationChange<'a>)
    }

    fn explain_no_gain(&self, _: &Simulation<'c>, pod: &Pod, to: NodeId) -> String {
        self.describe_violation(pod, Some(to))
    }
}
