//! Questions about one pod or node, answered by the same rules as a whole plan.

use std::sync::Arc;

use super::{
    Move, NodeClass, Refusal, Request,
    draft::Draft,
    planner::{Planner, Seeker},
    protect,
    view::{OldPods, ProjectedCluster},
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
    let view = ProjectedCluster::new(request, OldPods::Stopping);
    let pod = view
        .find(pod)
        .filter(|pod| !pod.is_terminating())
        .ok_or_else(|| changed("the pod is gone already"))?;
    if let Some(owner) = view.cluster.deleted_controller(pod) {
        return Err(changed(&format!(
            "its {} {} has been deleted, so nothing would replace it",
            owner.kind, owner.name
        )));
    }
    let planner = Planner::new(&view);
    let verdicts = planner.wanting(entry, pod).map(|seeker| planner.verdict(seeker, pod));
    verdicts
        .reduce(Result::or)
        .unwrap_or_else(|| Err(changed("the strategy no longer wants it")))
}

/// One assessment for each entry of the policy.
pub fn assess(request: &Request<'_>, pod: &Pod) -> Vec<Assessment> {
    let view = ProjectedCluster::new(request, OldPods::Gone);
    let Some(pod) = view.find(pod) else { return Vec::new() };
    let mut planner = Planner::new(&view);
    planner.steer(&planner.nodes_to_steer());
    let assessments = view.entries.iter().map(|entry| Assessment {
        strategy: entry.label.to_owned(),
        wanted: planner
            .wanting(entry.index, pod)
            .next()
            .map(|seeker| seeker.concern.why(&planner.draft, pod)),
        protection: planner.check_free(entry, pod).err(),
        verdict: planner
            .wanting(entry.index, pod)
            .map(|seeker| planner.verdict(seeker, pod))
            .reduce(Result::or),
    });
    assessments.collect()
}

/// For each of these pods, the protection of the policy's first entry that keeps it, if any.
pub fn protection<'p>(request: &Request<'_>, pods: impl IntoIterator<Item = &'p Pod>) -> Vec<Option<Refusal>> {
    let view = ProjectedCluster::new(request, OldPods::Gone);
    let draft = Draft::new(&view);
    let check = |pod| {
        protect::check(&draft, view.entries.first()?, pod)
            .and_then(|()| draft.workloads.check_spare(&view, pod))
            .err()
    };
    pods.into_iter().map(check).collect()
}

/// Each node's class under the policy's first utilisation strategy. Empty if it has none.
pub fn classes(request: &Request<'_>) -> Vec<(Sym, NodeClass)> {
    let view = ProjectedCluster::new(request, OldPods::Gone);
    let planner = Planner::new(&view);
    let Some(classing) = view.entries.iter().find_map(|entry| planner.baseline().of(entry.index)) else {
        return Vec::new();
    };
    view.cluster
        .nodes()
        .iter()
        .map(|state| (state.node.name.clone(), classing.class_of(&state.node.name)))
        .collect()
}

impl<'c> Planner<'c> {
    fn wanting(&self, entry: usize, pod: &Pod) -> impl Iterator<Item = &Seeker<'c>> {
        self.seekers
            .iter()
            .filter(move |seeker| seeker.entry.index == entry && seeker.want(&self.draft, pod).is_some())
    }

    fn verdict(&self, seeker: &Seeker<'c>, pod: &'c Arc<Pod>) -> Result<Move, Refusal> {
        if let Some(blocker) = self
            .draft
            .scheduler
            .node_of(pod)
            .and_then(|node| self.blocker(seeker, node))
        {
            return Err(self.refusal_beside(seeker, pod, &blocker));
        }
        self.judge(seeker, pod)
            .map(|destination| self.describe(seeker, pod, &destination))
    }
}
