//! Whether a workload can spare a pod. Moves are paced one after another, so planned ones use up none of this.

use crate::{
    api::{GoDuration, Method, SkipReason},
    cluster::{Budget, Pod},
    plan::{
        Refusal, count,
        simulation::{ProjectedCluster, Simulation, WorkloadStatus, is_starting},
    },
};

pub fn check_settled(sim: &Simulation<'_>, pod: &Pod) -> Result<(), Refusal> {
    let message = match sim.workload_status(pod).as_deref() {
        _ if is_starting(pod, sim.projected.request.now) => "it is still starting".to_owned(),
        Some(WorkloadStatus {
            workload,
            unsettled: Some(state),
            ..
        }) => format!("{workload} is {state}"),
        _ if would_change_revision(sim.projected, pod) => "its replacement would have another revision".to_owned(),
        _ => return Ok(()),
    };
    Err(Refusal::new(SkipReason::UnsettledWorkload, message))
}

/// A released pod counts as Ready although it is about to go, so no setting turns this check off.
pub fn check_none_released(sim: &Simulation<'_>, pod: &Pod) -> Result<(), Refusal> {
    if sim.projected.cluster.marked_pods().next().is_none() {
        return Ok(());
    }
    let Some(status) = sim.workload_status(pod) else {
        return Ok(());
    };
    status.released.as_ref().map_or(Ok(()), |released| {
        let message = format!(
            "{released} of {} is released for a surge that has not ended",
            status.workload
        );
        Err(Refusal::new(SkipReason::UnsettledWorkload, message))
    })
}

/// No setting turns this check off: the pod would stay away for as long as the other is down.
pub fn check_lower_ordinals(sim: &Simulation<'_>, pod: &Pod) -> Result<(), Refusal> {
    let is_affected = pod.is_active() && pod.has_ordinal();
    match is_affected.then(|| sim.workload_status(pod)).flatten().as_deref() {
        Some(WorkloadStatus {
            workload,
            unavailable_ordinal: Some((lower, state)),
            ..
        }) if Some(*lower) < pod.ordinal() => {
            let name = &workload.name;
            let message = format!(
                "{workload} is OrderedReady, so it would not create this pod again while {name}-{lower} is {state}"
            );
            Err(Refusal::new(SkipReason::OrderedStatefulSet, message))
        }
        _ => Ok(()),
    }
}

/// A move lasts until its replacement is available, and the policy's next run cannot start before that.
pub fn check_min_ready(sim: &Simulation<'_>, pod: &Pod) -> Result<(), Refusal> {
    let projected = sim.projected;
    let longest = projected.request.policy.limits.longest_wait();
    match projected.cluster.controller_of(pod).map(|owner| owner.min_ready) {
        Some(min_ready) if pod.is_ready() && min_ready > longest => {
            let (seconds, longest) = (min_ready.num_seconds(), GoDuration::from(longest));
            let message = format!(
                "its workload has minReadySeconds: {seconds}, and a run waits at most {longest} for a replacement to be available; raise limits.readyTimeout to move it"
            );
            Err(Refusal::new(SkipReason::MinReadySecondsTooLong, message))
        }
        _ => Ok(()),
    }
}

/// Refuses a pod if a PodDisruptionBudget or `limits.unavailablePerWorkload` allows no disruption.
pub fn check_disruption_allowed(sim: &Simulation<'_>, pod: &Pod, method: Method) -> Result<(), Refusal> {
    // KubeVirt gives each virtual machine a budget that allows no disruption, and its webhook answers before that.
    let is_guarded = pod.answers_to_budgets() && !pod.is_evacuated_on_request();
    let mut budgets = sim.projected.cluster.budgets_of(pod).filter(|_| is_guarded);
    match (budgets.next(), budgets.next()) {
        (Some(first), Some(second)) => {
            let message = format!(
                "the PodDisruptionBudgets {} and {} both select it",
                first.name, second.name
            );
            return Err(Refusal::new(SkipReason::MultiplePdbs, message));
        }
        (
            Some(Budget {
                name,
                forbids_all: Some(setting),
                ..
            }),
            None,
        ) if method == Method::Surge => {
            let message = format!("PodDisruptionBudget {name} has {setting}, which forbids every disruption");
            return Err(Refusal::new(SkipReason::DisruptionBudget, message));
        }
        (Some(budget), None) if !will_admit(sim.projected, budget, pod, method) => {
            let Budget {
                name,
                current_healthy: healthy,
                desired_healthy: needed,
                ..
            } = budget;
            let message =
                format!("PodDisruptionBudget {name} allows no disruption ({healthy} healthy, {needed} needed)");
            return Err(Refusal::new(SkipReason::DisruptionBudget, message));
        }
        _ => {}
    }
    let Some(status) = sim
        .workload_status(pod)
        .filter(|_| pod.is_ready() && method == Method::EvictFirst)
    else {
        return Ok(());
    };
    let allowed = sim
        .projected
        .request
        .policy
        .limits
        .unavailable_per_workload()
        .of(status.desired);
    let down = status.desired.saturating_sub(status.ready);
    if down < allowed {
        return Ok(());
    }
    let (workload, down) = (&status.workload, count(down, "pod"));
    let message = format!("{workload} has {down} down already; limits.unavailablePerWorkload allows {allowed}");
    Err(Refusal::new(SkipReason::WorkloadUnavailable, message))
}

/// Whether the pod is a StatefulSet's that has yet to be updated, as under `OnDelete`.
fn would_change_revision(projected: &ProjectedCluster<'_>, pod: &Pod) -> bool {
    let Some((newest, partition)) = projected
        .cluster
        .controller_of(pod)
        .and_then(|owner| owner.update.as_ref())
    else {
        return false;
    };
    let outdated = pod
        .labels
        .named("controller-revision-hash")
        .is_some_and(|own| own != newest);
    outdated && pod.ordinal().is_none_or(|ordinal| ordinal >= *partition)
}

/// Whether the budget will allow the eviction when its time comes. A surge has added a healthy pod by then.
fn will_admit(projected: &ProjectedCluster<'_>, budget: &Budget, pod: &Pod, method: Method) -> bool {
    let spare_pods = i64::from(method == Method::Surge);
    budget.admits(pod) || (spare_pods > 0 && budget.is_met()) || is_spent_by_moves(projected, budget, pod, spare_pods)
}

/// Whether the budget allows no disruption only because of reseat's own moves, in flight or just finished.
fn is_spent_by_moves(projected: &ProjectedCluster<'_>, budget: &Budget, pod: &Pod, spare_pods: i64) -> bool {
    let history = projected.request.history;
    let guards = |other: &Pod| other.namespace == pod.namespace && budget.selects(other);
    let healthy = || {
        projected
            .cluster
            .pods_in(&pod.namespace)
            .filter(|other| other.is_ready() && guards(other))
            .count()
    };
    let recently = history.in_flight.iter().any(|step| guards(&step.pod))
        || history.evictions.iter().any(|made| {
            let replacement = made
                .replacement
                .as_ref()
                .and_then(|name| projected.cluster.pod(&made.namespace, name));
            replacement.is_some_and(|replacement| guards(replacement))
        });
    recently && healthy() as i64 + spare_pods > i64::from(budget.desired_healthy)
}
