//! Every check of whether a pod may be evicted by a given method, in the order in which refusals are reported.

use super::{availability, protect, quotas, surge, unmodelled};
use crate::{
    api::{Method, SkipReason},
    cluster::Pod,
    plan::{
        Refusal,
        simulation::{Entry, Simulation},
    },
};

pub fn check_evictable_by(sim: &Simulation<'_>, entry: &Entry<'_>, pod: &Pod, method: Method) -> Result<(), Refusal> {
    let projected = sim.projected;
    let history = projected.request.history;
    let workload = || projected.cluster.workload_of(pod);
    // This comes first: a failed replacement also makes its workload look unsettled, which would hide the cause.
    if !history.blocked.is_empty()
        && let Some(refusal) = workload().and_then(|workload| history.blocked.get(&workload))
    {
        return Err(refusal.clone());
    }
    if pod.is_evacuating() {
        return Err(Refusal::new(
            SkipReason::EvictionInProgress,
            "its controller is evacuating it already",
        ));
    }
    protect::check(sim, entry, pod, method)?;
    unmodelled::check_scheduling(&projected.cluster, pod)?;
    // The autoscaler evicts the pod anyway, and a goal would take the credit for its work.
    if let Some(node) = sim.scheduler.node_of(pod)
        && sim.scheduler.nodes[node].is_draining()
        && (method == Method::EvictFirst || entry.strategy.has_goals())
    {
        let message = format!("an autoscaler is draining {}", sim.name_of(node));
        return Err(Refusal::new(SkipReason::NodeDraining, message));
    }
    if let Some(refusal) = history.refused.get(&pod.uid) {
        return Err(refusal.clone());
    }
    if !entry.strategy.is_clean_up()
        && !projected.cluster.is_on_ending_node(pod, projected.request.now)
        && let Some(refusal) = workload().and_then(|workload| history.cooling_down.get(&workload))
    {
        return Err(refusal.clone());
    }
    availability::check_min_ready(sim, pod)?;
    if method == Method::Surge {
        surge::check_no_rollout(projected, pod)?;
    }
    availability::check_disruption_allowed(sim, pod, method)?;
    quotas::check(sim, pod)
}
