//! Questions about one pod or node, answered by the same rules as a whole plan.

use std::sync::Arc;

use super::{
    Move, NodeClass, Refusal, Request,
    planner::{ActiveStrategy, Planner},
    projected::{OldPods, ProjectedCluster},
    protect,
    simulation::Simulation,
};
use crate::{
    api::SkipReason,
    cluster::{Pod, Sym},
};

/// What one strategy entry makes of a pod.
#[derive(Clone, Debug)]
pub struct Assessment {
    /// The entry's label.
    pub strategy: String,
    /// The trouble, if the pod is in scope and wanted.
    pub wanted: Option<String>,
    /// What keeps the pod, whether or not it is wanted.
    pub protection: Option<Refusal>,
    /// If it is wanted: what would happen if it were the run's first move.
    pub verdict: Option<Result<Move, Refusal>>,
}

/// Judges one move on the cluster as it is now, with only the steering taints that it really has.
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
    let planner = Planner::new(&projected);
    let verdicts = planner.selecting(entry, pod).map(|active| planner.verdict(active, pod));
    verdicts
        .reduce(Result::or)
        .unwrap_or_else(|| Err(changed("the strategy no longer wants it")))
}

/// One assessment for each entry of the policy.
pub fn assess(request: &Request<'_>, pod: &Pod) -> Vec<Assessment> {
    let projected = ProjectedCluster::new(request, OldPods::Gone);
    let Some(pod) = projected.find(pod) else {
        return Vec::new();
    };
    let mut planner = Planner::new(&projected);
    planner.steer(&planner.nodes_to_steer());
    let assessments = projected.entries.iter().map(|entry| Assessment {
        strategy: entry.label.to_owned(),
        wanted: planner
            .selecting(entry.index, pod)
            .next()
            .map(|active| active.strategy.explain(&planner.sim, pod)),
        protection: planner.check_evictable(entry, pod).err(),
        verdict: planner
            .selecting(entry.index, pod)
            .map(|active| planner.verdict(active, pod))
            .reduce(Result::or),
    });
    assessments.collect()
}

/// For each of these pods, the protection of the policy's first entry that keeps it, if any.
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
    let planner = Planner::new(&projected);
    let Some(classification) = projected
        .entries
        .iter()
        .find_map(|entry| planner.baseline().of(entry.index))
    else {
        return Vec::new();
    };
    projected
        .cluster
        .nodes()
        .iter()
        .map(|state| (state.node.name.clone(), classification.class_of(&state.node.name)))
        .collect()
}

impl<'c> Planner<'c> {
    fn selecting(&self, entry: usize, pod: &Pod) -> impl Iterator<Item = &ActiveStrategy<'c>> {
        self.strategies
            .iter()
            .filter(move |active| active.entry.index == entry && active.candidate(&self.sim, pod).is_some())
    }

    fn verdict(&self, active: &ActiveStrategy<'c>, pod: &'c Arc<Pod>) -> Result<Move, Refusal> {
        if let Some(blocker) = self
            .sim
            .scheduler
            .node_of(pod)
            .and_then(|node| self.blocker(active, node))
        {
            return Err(self.refusal_beside(active, pod, &blocker));
        }
        self.check_move(active, pod)
            .map(|destination| self.describe(active, pod, &destination))
    }
}
