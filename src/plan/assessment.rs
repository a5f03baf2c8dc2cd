//! Questions about one pod or node, answered by the same rules as a whole plan.

use std::{cell::OnceCell, sync::Arc};

use chrono::{DateTime, Utc};

use super::{
    NodeClass, Plan, PlannedMove, Refusal, Request,
    checks::{check_evictable, quotas},
    goals::recheck_goal_move,
    plan,
    search::{Planner, StrategyId},
    simulation::{Entry, EvictedPods, ProjectedCluster, Simulation},
    steering::{nodes_to_steer, steer},
};
use crate::{
    api::{Check, Method, SkipReason, Strategy, Surge},
    cluster::{Cluster, Kind, Object, Pod, Sym},
    scheduler::IncomingPod,
};

const NO_LONGER_SELECTED: &str = "the strategy no longer selects it for eviction";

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
    pub verdict: Option<Result<PlannedMove, Refusal>>,
}

/// Checks a planned move again, on the cluster as it is now and with only the steering taints that it really has. A move
/// for a goal passes only if the goal's remaining moves would too, limits included. A directed move keeps its node if it
/// can, and a surge that was needed when it was planned is still preferred.
pub fn recheck(request: &Request<'_>, pod: &Pod, entry: usize, planned: Method) -> Result<PlannedMove, Refusal> {
    let changed = |message: &str| Refusal::new(SkipReason::Changed, message);
    let project = |evicted_pods| {
        let mut projected = ProjectedCluster::new(request, evicted_pods);
        if let Some(entry) = projected.entries.get_mut(entry)
            && (entry.surge, planned) == (Surge::WhenNeeded, Method::Surge)
        {
            entry.surge = Surge::Always;
        }
        projected
    };
    let projected = project(EvictedPods::Stopping);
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
    if (projected.entries.get(entry)).is_some_and(|entry| entry.strategy.has_goals()) {
        return recheck_goal_move(&project(EvictedPods::Gone), &projected, entry, pod);
    }
    verdict(&Planner::new(&projected), entry, pod).unwrap_or_else(|| Err(changed(NO_LONGER_SELECTED)))
}

/// The cluster as it would be without a surge. The history of a request about it must not list that surge either.
fn without_surge(request: &Request<'_>, old: &Pod, replacement: &Pod) -> Cluster {
    let mut cluster = request.cluster.clone();
    cluster.remove(Kind::Pod, &replacement.namespace, &replacement.name);
    cluster.insert(Object::Pod(request.cluster.given_back(old)));
    cluster
}

/// Whether a surge's gated replacement, which is not the pod that was planned for, fits on some node as it really is.
pub fn check_altered(request: &Request<'_>, old: &Pod, replacement: &Pod, label: &str) -> Result<(), Refusal> {
    let cluster = without_surge(request, old, replacement);
    let request = Request {
        cluster: &cluster,
        ..*request
    };
    let projected = ProjectedCluster::new(&request, EvictedPods::Stopping);
    let sim = Simulation::new(&projected);
    let needs_no_room = |entry: &Entry<'_>| entry.label == label && entry.check == Check::None;
    let Some(old) = projected
        .find(old)
        .filter(|_| !projected.entries.iter().any(needs_no_room))
    else {
        return Ok(());
    };
    let mut incoming = IncomingPod::beside(&projected.cluster, old);
    (incoming.spec, incoming.labels) = (replacement.spec.clone(), replacement.labels.clone());
    if !sim.scheduler.feasible(&incoming).is_clear() {
        return Ok(());
    }
    let (name, tally) = (&replacement.name, sim.scheduler.failure_message(&incoming));
    let message = format!(
        "{name} differs from the pod that it replaces, as when admission injects a sidecar, and fits nowhere without preempting other pods: {tally}"
    );
    Err(Refusal::new(SkipReason::NoNodeFits, message))
}

/// Whether a surge helps on the node that its replacement was scheduled onto, by any entry with this label.
pub fn check_landing(request: &Request<'_>, old: &Pod, replacement: &Pod, label: &str) -> Result<(), Refusal> {
    let cluster = without_surge(request, old, replacement);
    let request = Request {
        cluster: &cluster,
        ..*request
    };
    let projected = ProjectedCluster::new(&request, EvictedPods::Gone);
    let planner = Planner::new(&projected);
    let node = (replacement.node.as_ref()).and_then(|name| projected.cluster.node_id(name));
    let verdict = projected.find(old).zip(node).and_then(|(pod, node)| {
        let entries = projected.entries.iter().filter(|entry| entry.label == label);
        let selecting = entries.flat_map(|entry| planner.strategies_selecting(entry.index, pod));
        let verdicts = selecting.map(|id| planner.judge(id).check_landing(pod, node));
        verdicts.reduce(Result::or)
    });
    verdict.unwrap_or_else(|| Err(Refusal::new(SkipReason::Changed, NO_LONGER_SELECTED)))
}

/// Whether a pod moves for a goal depends on the other pods, so only a whole plan can say.
#[derive(Clone, Copy, PartialEq)]
pub enum GoalPlanning {
    WholePlan,
    /// For a request that leaves out namespaces which the policy covers. Only a protected pod then gets a verdict.
    LeaveOpen,
}

/// One assessment for each entry of the policy.
pub fn assess(request: &Request<'_>, pod: &Pod, goals: GoalPlanning) -> Vec<Assessment> {
    let projected = ProjectedCluster::new(request, EvictedPods::Gone);
    let Some(pod) = projected.find(pod) else {
        return Vec::new();
    };
    let mut planner = Planner::new(&projected);
    let steered = nodes_to_steer(&planner);
    steer(&mut planner, &steered);
    let whole_plan = OnceCell::new();
    let assessments = projected.entries.iter().map(|entry| {
        let selecting = planner.strategies_selecting(entry.index, pod);
        let explain = |id: &StrategyId| planner.strategies[*id].strategy.explain(&planner.sim, pod);
        let mut why_selected = selecting.first().map(explain);
        let protection = check_evictable(&planner.sim, entry, pod).err();
        let verdict = if entry.strategy.has_goals() && goals == GoalPlanning::LeaveOpen {
            protection.clone().filter(|_| why_selected.is_some()).map(Err)
        } else if entry.strategy.has_goals() {
            let verdict = verdict_in(whole_plan.get_or_init(|| plan(request)), entry.index, pod);
            why_selected = match &verdict {
                Some(Ok(planned)) => Some(planned.why.clone()),
                Some(Err(_)) => why_selected,
                None => None,
            };
            verdict
        } else {
            verdict(&planner, entry.index, pod)
        };
        Assessment {
            strategy: entry.label.to_owned(),
            why_selected,
            protection,
            verdict,
        }
    });
    assessments.collect()
}

/// Why the pod's replacement could not be created until the pod has stopped.
pub fn quota_delay(request: &Request<'_>, pod: &Pod) -> Option<String> {
    quotas::delay(
        &Simulation::new(&ProjectedCluster::new(request, EvictedPods::Gone)),
        pod,
    )
}

/// Whether the pod is in the scope of some entry. No node selector rules out a pod that has no node.
pub fn covers(request: &Request<'_>, pod: &Pod) -> bool {
    let node = pod.node.as_ref().and_then(|name| request.cluster.node(name));
    let mut entries = (0..request.policy.strategies.len()).map(|index| Entry::new(request, index));
    entries.any(|entry| entry.covers(pod) && (pod.node.is_none() || entry.covers_node(node)))
}

fn verdict_in(plan: &Plan, entry: usize, pod: &Pod) -> Option<Result<PlannedMove, Refusal>> {
    let planned = plan
        .moves
        .iter()
        .find(|planned| planned.entry == entry && planned.pod.uid == pod.uid);
    let skip = || {
        plan.skips
            .iter()
            .find(|skip| skip.entry == entry && skip.pod.uid == pod.uid)
    };
    planned.cloned().map(Ok).or_else(|| Some(Err(skip()?.refusal.clone())))
}

/// For each unschedulable pod in the scope of a makeRoom entry, when it has waited for that entry's `minPendingAge`.
pub fn pending_pods_eligible_since(request: &Request<'_>) -> Vec<DateTime<Utc>> {
    let unbound = request.cluster.unbound_pods();
    let waiting: Vec<_> = unbound
        .filter_map(|pod| Some((pod, pod.unschedulable_since()?)))
        .collect();
    let mut times = Vec::new();
    for (index, written) in request
        .policy
        .strategies
        .iter()
        .enumerate()
        .filter(|_| !waiting.is_empty())
    {
        let Strategy::MakeRoom(args) = &written.strategy else {
            continue;
        };
        let entry = Entry::new(request, index);
        let in_scope = waiting.iter().filter(|(pod, _)| entry.covers(pod));
        times.extend(in_scope.filter_map(|(_, since)| since.checked_add_signed(args.min_pending_age())));
    }
    times
}

/// Each node's class under the policy's first utilisation strategy. Empty if it has none.
pub fn classes(request: &Request<'_>) -> Vec<(Sym, NodeClass)> {
    let projected = ProjectedCluster::new(request, EvictedPods::Gone);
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

/// The move of the entry's first strategy that can make it, or else the last refusal. None if none selects the pod.
fn verdict<'c>(planner: &Planner<'c>, entry: usize, pod: &'c Arc<Pod>) -> Option<Result<PlannedMove, Refusal>> {
    let check = |id| Ok(planner.describe_move(id, pod, &planner.judge(id).check_move(pod)?));
    let selecting = planner.strategies_selecting(entry, pod);
    selecting.into_iter().map(check).reduce(Result::or)
}
