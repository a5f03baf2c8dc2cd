//! When a move has to wait for the moves in flight. Whether it should be made at all is for the planner to say.

use super::{ledger::Ledger, moves::ActiveMove};
use crate::{api::Limits, cluster::Cluster, plan::Move};

/// Whether one more eviction would take more from the pod's workload or PodDisruptionBudget than they can spare now.
pub fn must_wait(ledger: &Ledger, cluster: &Cluster, planned: &Move, limits: &Limits) -> bool {
    workload_is_busy(ledger, cluster, planned, limits) || budget_is_busy(ledger, cluster, planned)
}

fn workload_is_busy(ledger: &Ledger, cluster: &Cluster, planned: &Move, limits: &Limits) -> bool {
    let Some(workload) = &planned.workload else {
        return false;
    };
    let of_workload = |active: &&ActiveMove| active.old.workload.as_ref() == Some(workload);
    let moves: Vec<&ActiveMove> = ledger.in_flight().filter(of_workload).collect();
    if moves.is_empty() {
        return false;
    }
    if moves.iter().any(|active| active.is_off_course()) {
        return true;
    }
    if !planned.pod.is_ready() {
        return false;
    }
    let availability = cluster.availability(workload);
    let unreliable = moves.iter().filter(|active| active.inflates_ready_count()).count();
    let ready = availability.ready.saturating_sub(unreliable);
    // For an owner that is not watched, `desired` is just the number of its pods, so the moves are counted as well.
    let down = availability.desired.saturating_sub(ready).max(moves.len());
    // Even where the last Ready pod may be moved, reseat's own moves must not be what makes it the last.
    down >= limits.unavailable_per_workload().of(availability.desired) || ready <= 1
}

/// Whether a PodDisruptionBudget allows no disruption, and one of reseat's own moves may be why.
fn budget_is_busy(ledger: &Ledger, cluster: &Cluster, planned: &Move) -> bool {
    let pod = &planned.pod;
    let mut exhausted = cluster.budgets_of(pod).filter(|budget| !budget.admits(pod));
    exhausted.any(|budget| {
        let neighbours = ledger
            .in_flight_or_recent()
            .filter(|active| active.old.id.namespace == pod.namespace);
        let mut moved_pods = neighbours.filter_map(|active| active.old.pod.as_ref().or(active.replacement()));
        moved_pods.any(|moved| budget.selects(moved))
    })
}
