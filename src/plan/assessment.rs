//! Questions about one pod or node, answered by the same rules as a whole plan.

use std::sync::Arc;

use super::{
    Move, NodeClass, Refusal, Request,
    planner::{Planner, StrategyId},
    projected::{OldPods, ProjectedCluster},
    protect,
    simulation::Simulation,
};
use crate::{
    api::SkipReason,
    cluster::{Pod, Sym},
};

/// What one strategy entry would do with a pod.
#[derive(Clone, Debug)]
pub struct Assessment {
    /// The entry's label.
    pub strategy: String,
    /// Why the strategy selects the pod. None if the pod is no candidate.
    pub why_selected: Option<String>,
    /// What protects the pod, whether or not it is a candidate.
    pub protection: Option<Refusal>,
    /// For a candidate: what would happen if it were the run's first move.
    pub verdict: Option<Result<Move, Refusal>>,
}

/// Checks a planned move again, on the cluster as it is now and with only the steering taints that it really has. A move
/// of an all-or-nothing command passes only if the command's remaining moves would pass after it, limits included.
pub fn recheck(request: &Request<'_>, pod: &Pod, entry: usize) -> Result<Move, Refusal> {
    let changed = |message: &str| Refusal::new(SkipReason::Changed, message);
    let projected = ProjectedCluster::new(request, OldPods::Stopping);
    let pod = projected
        .find(pod)
        .filter(|pod| !pod.is_terminating())
        .ok_or_else(|| changed("the pod is gone already"))?;
    if let Some(owner) = projected.cluster.deleted_controller(pod) {
        return Err(changed(&format!(
            "its {} {} has been deleted, so nothing would replace it",
            owner.kind, owner.name
        )));
    }
    let verdict = Planner::new(&projected).verdict(entry, pod);
    verdict.unwrap_or_else(|| Err(changed("the strategy no longer selects it for eviction")))
}

/// One assessment for each entry of the policy.
pub fn assess(request: &Request<'_>, pod: &Pod) -> Vec<Assessment> {
    let projected = ProjectedCluster::new(request, OldPods::Gone);
    let Some(pod) = projected.find(pod) else {
        return Vec::new();
    };
    let mut planner = Planner::new(&projected);
    planner.steer(&planner.nodes_to_steer());
    let assessments = projected.entries.iter().map(|entry| {
        let selecting = planner.strategies_selecting(entry.index, pod);
        let explain = |id: &StrategyId| planner.strategies[*id].strategy.explain(&planner.sim, pod);
        Assessment {
            strategy: entry.label.to_owned(),
            why_selected: selecting.first().map(explain),
            protection: planner.check_evictable(entry, pod).err(),
            verdict: planner.verdict(entry.index, pod),
        }
    });
    assessments.collect()
}

/// For each of these pods, what protects it under the policy's first entry, if anything.
pub fn protection<'p>(request: &Request<'_>, pods: impl IntoIterator<Item = &'p Pod>) -> Vec<Option<Refusal>> {
    let projected = ProjectedCluster::new(request, OldPods::Gone);
    let sim = Simulation::new(&projected);
    let check = |pod| {
        protect::check(&sim, projected.entries.first()?, pod)
            .and_then(|()| sim.workloads.check_disruption_allowed(&projected, pod))
            .err()
    };
    pods.into_iter().map(check).collect()
}

/// Each node's class under the policy's first utilisation strategy. Empty if it has none.
pub fn classes(request: &Request<'_>) -> Vec<(Sym, NodeClass)> {
    let projected = ProjectedCluster::new(request, OldPods::Gone);
    let baseline = Planner::new(&projected).baseline;
    let mut entries = projected.entries.iter();
    let Some(classification) = entries.find_map(|entry| baseline.classification(entry.index)) else {
        return Vec::new();
    };
    let names = projected.cluster.nodes().iter().map(|state| &state.node.name);
    names
        .map(|name| (name.clone(), classification.class_of(name)))
        .collect()
}

impl<'c> Planner<'c> {
    fn strategies_selecting(&self, entry: usize, pod: &Pod) -> Vec<StrategyId> {
        let selects = |id: &StrategyId| {
            let active = &self.strategies[*id];
            active.entry.index == entry && active.is_candidate(&self.sim, pod)
        };
        (0..self.strategies.len()).filter(selects).collect()
    }

    /// The move of the entry's first strategy that can make it, or else the last refusal. None if none selects the pod.
    fn verdict(&mut self, entry: usize, pod: &'c Arc<Pod>) -> Option<Result<Move, Refusal>> {
        let selecting = self.strategies_selecting(entry, pod);
        let verdicts = selecting.into_iter().map(|id| {
            self.check_rest_of_command(id, pod)?;
            let destination = self.check_move(id, pod)?;
            Ok(self.describe_move(id, pod, &destination))
        });
        verdicts.reduce(Result::or)
    }
}
