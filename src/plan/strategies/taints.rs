//! `removePodsViolatingNodeTaints`: pods on a node that was tainted after they were scheduled.

use std::sync::LazyLock;

use hashbrown::HashSet;

use super::traits::{Candidate, CandidateGroup, PodStrategy, Purpose, Rank, StrategyBase, ViolationChange, each_alone};
use crate::{
    api::NodeTaintsArgs,
    cluster::{Node, NodeId, Pod, Taint, TaintEffect},
    plan::{
        count,
        simulation::{Entry, Simulation},
    },
};

/// Kubernetes itself puts these on a node that is cordoned or under pressure. Neither asks for it to be drained.
const CONDITION_TAINTS: &str = "node.kubernetes.io/";

static CORDON: LazyLock<Taint> =
    LazyLock::new(|| Taint::bare("node.kubernetes.io/unschedulable", TaintEffect::NoSchedule));

/// A controller adds the taint for a cordon a moment after it, and the scheduler does not wait for that either.
fn taints_of(node: &Node) -> impl Iterator<Item = &Taint> {
    let is_due = node.cordoned && !node.taints.contains(&CORDON);
    node.taints.iter().chain(is_due.then_some(&*CORDON))
}

/// Whether a list such as `includedTaints` has the taint, as `key` or `key=value`.
pub fn is_named_taint(names: &[String], taint: &Taint) -> bool {
    names.iter().any(|name| match name.split_once('=') {
        Some((key, value)) => taint.key == key && taint.value == value,
        None => taint.key == name.as_str(),
    })
}

pub struct Taints<'c> {
    entry: &'c Entry<'c>,
    /// Whether the policy lists the taints to act on.
    lists_taints: bool,
    effect: TaintEffect,
    /// By node, the taints to act on.
    selected_taints: Vec<Vec<&'c Taint>>,
}

impl<'c> Taints<'c> {
    pub fn hard(sim: &Simulation<'c>, entry: &'c Entry<'c>, args: &NodeTaintsArgs) -> Self {
        Self::new(sim, entry, args, TaintEffect::NoSchedule)
    }

    pub fn soft(sim: &Simulation<'c>, entry: &'c Entry<'c>, args: &NodeTaintsArgs) -> Self {
        Self::new(sim, entry, args, TaintEffect::PreferNoSchedule)
    }

    fn new(sim: &Simulation<'c>, entry: &'c Entry<'c>, args: &NodeTaintsArgs, effect: TaintEffect) -> Self {
        let is_selected = |taint: &&Taint| match () {
            () if taint.effect != effect || taint.is_steering() => false,
            () if !args.included_taints.is_empty() => is_named_taint(&args.included_taints, taint),
            () => !taint.key.starts_with(CONDITION_TAINTS) && !is_named_taint(&args.excluded_taints, taint),
        };
        let selected_taints = sim
            .scheduler
            .nodes
            .iter()
            .map(|node| taints_of(node).filter(is_selected).collect());
        Self {
            entry,
            lists_taints: !args.included_taints.is_empty(),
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

impl<'c> PodStrategy<'c> for Taints<'c> {
    fn propose(&self, sim: &Simulation<'c>) -> Vec<CandidateGroup<'c>> {
        let in_scope = self.entry.nodes.ones();
        let tainted = in_scope.filter(|node| !self.selected_taints[*node].is_empty());
        each_alone(tainted.flat_map(|node| sim.scheduler.pods_on(node)))
    }

    /// Most taints reserve nodes for the pods that tolerate them. One counts as retiring its nodes if the policy lists
    /// it, or if it is on a node that runs a pod in violation of it, or that this run has moved a pod off.
    fn retiring_nodes(&self, sim: &Simulation<'c>) -> Vec<(NodeId, &'c Taint)> {
        if self.effect != TaintEffect::NoSchedule {
            return Vec::new();
        }
        let cluster = &sim.projected.cluster;
        let in_scope = (0..self.selected_taints.len()).filter(|node| {
            !self.selected_taints[*node].is_empty() && self.entry.covers_node(Some(sim.scheduler.nodes[*node]))
        });
        let tainted = in_scope.flat_map(|node| self.selected_taints[node].iter().map(move |taint| (node, *taint)));
        let own_moves =
            (sim.projected.request.history.evictions.iter()).filter(|past| past.strategy == self.entry.label);
        let left: HashSet<NodeId> = own_moves
            .filter_map(|past| cluster.node_id(past.from.as_ref()?))
            .collect();
        let is_violated = |(node, taint): &(NodeId, &Taint)| {
            let mut pods = cluster.nodes()[*node]
                .pods
                .iter()
                .filter(|pod| pod.keeps_node_in_use() || pod.is_leaving_node(sim.projected.request.now));
            left.contains(node) || pods.any(|pod| self.entry.covers(pod) && !pod.spec.node_rules.tolerates(taint))
        };
        let violated: HashSet<&Taint> = tainted.clone().filter(is_violated).map(|(_, taint)| taint).collect();
        tainted
            .filter(|(_, taint)| self.lists_taints || violated.contains(taint))
            .collect()
    }
}

impl<'c> StrategyBase<'c> for Taints<'c> {
    fn purpose(&self) -> Purpose {
        Purpose::FixViolation(if self.effect == TaintEffect::NoSchedule {
            Rank::HardRule
        } else {
            Rank::Preference
        })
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

    fn caveat(&self, sim: &Simulation<'c>) -> Option<String> {
        let is_left_alone = |node: &NodeId| {
            sim.scheduler.nodes[*node].cordoned && self.selected_taints[*node].is_empty() && sim.is_in_use(*node)
        };
        // An entry that lists its taints is not expected to act on a cordon.
        let applies = self.effect == TaintEffect::NoSchedule && !self.lists_taints;
        let nodes = self
            .entry
            .nodes
            .ones()
            .filter(|node| applies && is_left_alone(node))
            .count();
        (nodes > 0).then(|| {
            let nodes = count(nodes, "cordoned node");
            format!("pods stay on {nodes}, unless includedTaints lists {}", CORDON.key)
        })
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
