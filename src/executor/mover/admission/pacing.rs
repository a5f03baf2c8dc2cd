//! When a move has to wait for the moves in flight, and for those that still have aftereffects.

use std::sync::Arc;

use crate::{
    api::Limits,
    cluster::{Budget, Cluster, Pod, Workload},
    executor::mover::{Move, MovePhase, MoveSpec},
};

/// Whether one more move would take more from the pod's workload, PodDisruptionBudget or ResourceQuota than they can
/// spare now, or would be placed by a count of pods that is about to change.
pub fn must_wait(unsettled: &[&Move], cluster: &Cluster, spec: &MoveSpec, pod: &Arc<Pod>, limits: &Limits) -> bool {
    let neighbours = unsettled.iter().copied();
    let neighbours: Vec<&Move> = neighbours
        .filter(|other| other.spec.old.id.namespace == pod.namespace)
        .collect();
    !neighbours.is_empty()
        && (workload_is_busy(&neighbours, cluster, spec, pod, limits)
            || budget_is_busy(&neighbours, cluster, spec, pod)
            || quota_is_busy(&neighbours, cluster, pod)
            || spread_counts_a_surge(&neighbours, pod))
}

/// `must_wait` has one answer for the moves of a group. It counts a workload's pods, which is too slow to repeat for
/// each move of a large workload.
pub fn group<'s>(spec: &'s MoveSpec, pod: &Pod) -> Option<(&'s Workload, bool, bool)> {
    Some((spec.old.workload.as_ref()?, pod.is_ready(), spec.is_surge()))
}

fn workload_is_busy(neighbours: &[&Move], cluster: &Cluster, spec: &MoveSpec, pod: &Pod, limits: &Limits) -> bool {
    let Some(workload) = &spec.old.workload else {
        return false;
    };
    let of_workload = |other: &&Move| other.is_in_flight() && other.spec.old.workload.as_ref() == Some(workload);
    let moves: Vec<&Move> = neighbours.iter().copied().filter(of_workload).collect();
    if moves.is_empty() {
        return false;
    }
    // A surge has its workload to itself, so that there is never more than one extra pod. And while one replacement has
    // no node, a second could be taken for it, and be nominated to the wrong node.
    let could_be_mixed_up = |other: &Move| (spec.is_nominated || other.spec.is_nominated) && other.awaits_scheduler();
    let blocks = |other: &&Move| other.spec.is_surge() || other.is_off_course() || could_be_mixed_up(other);
    // An OrderedReady StatefulSet does not recreate the higher of two pods until the lower is available again.
    let is_ordered = cluster
        .controller_of(pod)
        .is_some_and(|owner| owner.ordered_from.is_some());
    if spec.is_surge() || is_ordered || moves.iter().any(blocks) {
        return true;
    }
    if !pod.is_ready() {
        return false;
    }
    let availability = cluster.availability(workload);
    let unreliable = moves.iter().filter(|other| inflates_ready_count(other)).count();
    let ready = availability.ready.saturating_sub(unreliable);
    // For an owner that is not watched, `desired` is just the number of its pods, so the moves are counted as well.
    let down = availability.desired.saturating_sub(ready).max(moves.len());
    // Even where the last Ready pod may be moved, reseat's own moves must not be what makes it the last.
    down >= limits.unavailable_per_workload().of(availability.desired) || ready <= 1
}

/// Whether the cache counts a pod of this move as Ready that must not be relied on: the old pod, or a replacement
/// that is not stable yet.
fn inflates_ready_count(moved: &Move) -> bool {
    match moved.phase() {
        MovePhase::Starting => moved.replacement().is_some_and(|pod| pod.is_ready()),
        _ => moved.record().intent.was_ready && !moved.is_shown_by_cache(),
    }
}

/// Whether a PodDisruptionBudget allows no disruption, and one of reseat's own moves may be why.
fn budget_is_busy(neighbours: &[&Move], cluster: &Cluster, spec: &MoveSpec, pod: &Pod) -> bool {
    let has_room = |budget: &Budget| budget.admits(pod) || (spec.is_surge() && budget.is_met());
    let mut exhausted = cluster.budgets_of(pod).filter(|budget| !has_room(budget));
    exhausted.any(|budget| {
        let mut moved_pods = neighbours
            .iter()
            .filter_map(|other| other.spec.old.pod.as_ref().or(other.replacement()));
        moved_pods.any(|moved| budget.selects(moved))
    })
}

/// Whether a ResourceQuota has no room for the replacement, and one of reseat's own moves may be why.
fn quota_is_busy(neighbours: &[&Move], cluster: &Cluster, pod: &Arc<Pod>) -> bool {
    // The quota's status counts a replacement from its creation.
    let uncreated = (neighbours.iter()).filter(|other| other.is_in_flight() && other.replacement().is_none());
    let arriving: Vec<_> = uncreated.filter_map(|other| other.spec.old.pod.as_ref()).collect();
    cluster.quota_without_room_for(pod, &arriving).is_some()
}

/// The planner takes a surge in flight as finished, but the scheduler counts both of its pods for spreading.
fn spread_counts_a_surge(neighbours: &[&Move], pod: &Pod) -> bool {
    let mut selectors = (pod.spec.spread.iter()).filter_map(|constraint| constraint.selector.as_ref());
    selectors.any(|selector| {
        let surges = (neighbours.iter())
            .filter(|other| other.is_in_flight() && other.spec.is_surge() && !other.is_shown_by_cache());
        let mut released = surges.filter_map(|other| other.spec.old.pod.as_ref());
        released.any(|other| selector.matches(&other.labels))
    })
}
