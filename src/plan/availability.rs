//! Whether a workload can spare a pod. Moves are paced one after another, so planned ones use up none of this.

use std::rc::Rc;

use chrono::{DateTime, TimeDelta, Utc};

use super::{Refusal, count, projected::ProjectedCluster};
use crate::{
    api::SkipReason,
    cluster::{Budget, Pod, PodPhase, Workload},
    scheduler::Cache,
};

/// A running pod that has not turned Ready in this time is no longer starting; it is stuck.
const LONGEST_START: TimeDelta = TimeDelta::minutes(10);

#[derive(Default)]
pub struct Workloads(Cache<Workload, WorkloadStatus, 16_384>);

pub struct WorkloadStatus {
    pub workload: Workload,
    pub active: usize,
    pub ready: usize,
    desired: usize,
    /// Why it is unsettled, such as a rollout.
    unsettled: Option<&'static str>,
}

impl Workloads {
    pub fn status(&self, projected: &ProjectedCluster<'_>, pod: &Pod) -> Option<Rc<WorkloadStatus>> {
        let workload = projected.cluster.workload_of(pod)?;
        Some(self.0.get(workload.clone(), || WorkloadStatus::of(projected, workload)))
    }

    pub fn check_settled(&self, projected: &ProjectedCluster<'_>, pod: &Pod) -> Result<(), Refusal> {
        let message = match self.status(projected, pod).as_deref() {
            _ if is_starting(pod, projected.request.now) => "it is still starting".to_owned(),
            Some(WorkloadStatus {
                workload,
                unsettled: Some(state),
                ..
            }) => format!("{workload} is {state}"),
            _ if would_change_revision(projected, pod) => "its replacement would have another revision".to_owned(),
            _ => return Ok(()),
        };
        Err(Refusal::new(SkipReason::UnsettledWorkload, message))
    }

    /// Refuses a pod if a PodDisruptionBudget or `limits.unavailablePerWorkload` allows no disruption.
    pub fn check_disruption_allowed(&self, projected: &ProjectedCluster<'_>, pod: &Pod) -> Result<(), Refusal> {
        let mut budgets = projected.cluster.budgets_of(pod).filter(|_| pod.answers_to_budgets());
        match (budgets.next(), budgets.next()) {
            (Some(first), Some(second)) => {
                let message = format!(
                    "the PodDisruptionBudgets {} and {} both select it",
                    first.name, second.name
                );
                return Err(Refusal::new(SkipReason::MultiplePdbs, message));
            }
            (Some(budget), None) if !budget.admits(pod) && !is_spent_by_moves(projected, budget, pod) => {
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
        let Some(status) = self.status(projected, pod).filter(|_| pod.is_ready()) else {
            return Ok(());
        };
        let allowed = projected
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
}

impl WorkloadStatus {
    fn of(projected: &ProjectedCluster<'_>, workload: Workload) -> Self {
        let cluster = &projected.cluster;
        let availability = cluster.availability(&workload);
        let pods = || cluster.pods_of(&workload).filter(|pod| pod.is_active());
        let active = pods().count();
        let top = cluster.owner(&workload.namespace, &workload.kind, &workload.name);
        let owners = || top.into_iter().chain(cluster.replica_sets_of(&workload));
        let revisions = cluster
            .replica_sets_of(&workload)
            .filter(|set| set.replicas > 0)
            .count();
        // Counts of pods and a controller's status are both off for a moment after an eviction.
        let calm = !projected.with_moves_in_flight.contains(&workload);
        let unsettled = match () {
            () if owners().next().is_none() => None,
            () if top.is_some_and(|owner| owner.deleting) => Some("being deleted"),
            () if revisions > 1 || (calm && owners().any(|owner| owner.rolling)) => Some("rolling out"),
            () if calm && active > availability.desired => Some("scaling down"),
            () if pods().any(|pod| is_starting(pod, projected.request.now)) => Some("starting a pod"),
            () => None,
        };
        Self {
            workload,
            active,
            ready: availability.ready,
            desired: availability.desired,
            unsettled,
        }
    }
}

fn is_starting(pod: &Pod, now: DateTime<Utc>) -> bool {
    let young = || {
        pod.started
            .or(pod.created)
            .is_some_and(|since| now - since < LONGEST_START)
    };
    !pod.is_ready()
        && pod.node.is_some()
        && pod.health.containers.iter().all(|container| container.restarts == 0)
        && (pod.health.phase == PodPhase::Pending || young())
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
    let ordinal = pod
        .name
        .rsplit('-')
        .next()
        .and_then(|digits| digits.parse::<usize>().ok());
    let outdated = pod
        .labels
        .named("controller-revision-hash")
        .is_some_and(|own| own != newest);
    outdated && ordinal.is_none_or(|ordinal| ordinal >= *partition)
}

/// Whether the budget allows no disruption only because of reseat's own moves, in flight or just finished.
fn is_spent_by_moves(projected: &ProjectedCluster<'_>, budget: &Budget, pod: &Pod) -> bool {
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
    recently && healthy() as i64 > i64::from(budget.desired_healthy)
}
