//! The state of a workload's replicas, as the checks read it.

use chrono::{DateTime, TimeDelta, Utc};

use super::projected::ProjectedCluster;
use crate::cluster::{Owner, Pod, PodPhase, Workload};

/// A running pod that has not turned Ready in this time is no longer starting; it is stuck.
const LONGEST_START: TimeDelta = TimeDelta::minutes(10);
/// The same for a pod that is still Pending on its node. A large image or an init container may take this long.
const LONGEST_SETUP: TimeDelta = TimeDelta::hours(1);

pub struct WorkloadStatus {
    pub workload: Workload,
    pub active: usize,
    pub ready: usize,
    pub desired: usize,
    /// Why it is unsettled, such as a rollout.
    pub unsettled: Option<&'static str>,
    /// A pod that is outside its ReplicaSet, for a surge that this process does not follow or is undoing.
    pub released: Option<Box<str>>,
    /// For an OrderedReady StatefulSet, the lowest ordinal that is not available, and its state.
    pub unavailable_ordinal: Option<(usize, &'static str)>,
}

impl WorkloadStatus {
    pub fn of(projected: &ProjectedCluster<'_>, workload: Workload) -> Self {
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
            () if pods().any(|pod| has_just_restarted(projected, pod)) => Some("restarting a pod"),
            () => None,
        };
        let released = cluster.released_pods_of(&workload).map(|pod| pod.name.clone()).min();
        Self {
            unavailable_ordinal: top.and_then(|set| unavailable_ordinal(projected, set, &workload)),
            workload,
            released,
            active,
            ready: availability.ready,
            desired: availability.desired,
            unsettled,
        }
    }
}

fn unavailable_ordinal(
    projected: &ProjectedCluster<'_>,
    set: &Owner,
    workload: &Workload,
) -> Option<(usize, &'static str)> {
    let (first, mut states) = (set.ordered_from?, hashbrown::HashMap::new());
    for pod in projected.cluster.pods_of(workload) {
        let is_new = |since| !set.min_ready.is_zero() && projected.request.now - since < set.min_ready;
        let state = match () {
            () if pod.is_terminating() => Some("terminating"),
            () if !pod.is_ready() => Some("not Ready"),
            () => pod
                .ready_since()
                .is_some_and(is_new)
                .then_some("within minReadySeconds"),
        };
        // A move in flight has two pods for one ordinal, and its replacement counts.
        let known = states.entry(pod.ordinal()).or_insert(state);
        *known = state.min(*known);
    }
    let state_of = |ordinal| states.get(&Some(ordinal)).copied().unwrap_or(Some("missing"));
    (first..first.saturating_add(set.replicas)).find_map(|ordinal| Some((ordinal, state_of(ordinal)?)))
}

/// Such a pod must not pass for one that can serve alone.
fn has_just_restarted(projected: &ProjectedCluster<'_>, pod: &Pod) -> bool {
    let (now, stable_for) = (projected.request.now, projected.request.policy.limits.stable_for());
    (pod.ready_since_restart()).is_some_and(|since| (now - since).abs() < stable_for)
}

pub fn is_starting(pod: &Pod, now: DateTime<Utc>) -> bool {
    let young = || match (pod.health.phase, pod.started.or(pod.created)) {
        (PodPhase::Pending, since) => since.is_none_or(|since| now - since < LONGEST_SETUP),
        (_, since) => since.is_some_and(|since| now - since < LONGEST_START),
    };
    !pod.is_ready()
        && pod.node.is_some()
        && pod.health.containers.iter().all(|container| container.restarts == 0)
        && young()
}
