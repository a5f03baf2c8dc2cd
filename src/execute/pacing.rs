//! When a move has to wait for the moves that are under way. Whether it should be made at all is the planner's to say.

use chrono::TimeDelta;

use super::{flight::Flight, ledger::LedgerSnapshot};
use crate::{api::Limits, plan::Move};

/// Longer than a silent watch takes to be given up and reopened.
const CACHE_PATIENCE: TimeDelta = TimeDelta::minutes(6);

/// Whether the cache has yet to show one of our own evictions. If so it lags, and nothing can be decided on it.
pub fn cache_lags(view: &LedgerSnapshot) -> bool {
    view.underway()
        .any(|flight| !flight.seen && view.now - flight.sent < CACHE_PATIENCE)
}

/// Whether one more eviction would take more from the pod's workload or budget than they can spare just now.
pub fn must_wait(view: &LedgerSnapshot, step: &Move, limits: &Limits) -> bool {
    workload_is_busy(view, step, limits) || budget_is_busy(view, step)
}

fn workload_is_busy(view: &LedgerSnapshot, step: &Move, limits: &Limits) -> bool {
    let Some(workload) = &step.workload else { return false };
    let flights: Vec<&Flight> = view
        .underway()
        .filter(|flight| flight.departure.workload.as_ref() == Some(workload))
        .collect();
    if flights.is_empty() {
        return false;
    }
    if flights.iter().any(|flight| flight.is_astray()) {
        return true;
    }
    if !step.pod.is_ready() {
        return false;
    }
    let availability = view.cluster.availability(workload);
    let ready = availability
        .ready
        .saturating_sub(flights.iter().filter(|flight| flight.looks_available()).count());
    // An owner that is not watched seems to want just the pods that it has, so the moves are counted as well.
    let down = availability.desired.saturating_sub(ready).max(flights.len());
    // Even where the last Ready pod may be moved, our own moves must not be what makes it the last.
    down >= limits.unavailable_per_workload().of(availability.desired) || ready <= 1
}

fn budget_is_busy(view: &LedgerSnapshot, step: &Move) -> bool {
    let mut spent = view
        .cluster
        .budgets_of(&step.pod)
        .filter(|budget| !budget.admits(&step.pod));
    spent.any(|budget| {
        let neighbours = view
            .flights
            .iter()
            .filter(|flight| flight.departure.namespace == step.pod.namespace);
        neighbours
            .filter(|flight| flight.is_underway() || flight.lingering)
            .any(|flight| {
                let pod = flight.departure.pod.as_ref().or(flight.replacement.as_ref());
                pod.is_some_and(|pod| view.cluster.budgets_of(pod).any(|other| other.name == budget.name))
            })
    })
}
