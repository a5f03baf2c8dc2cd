//! How to take back what a surge did to a pod, from the cluster alone, without ever costing a workload a Ready pod that
//! it needs. A run undoes its own surges this way, and a sweep those whose lease has expired.

use chrono::{DateTime, TimeDelta, Utc};

use super::{PodAction, PodChange, PodRef};
use crate::cluster::{Cluster, Owner, Pod, Spec, Sym, Workload};

/// No mark of reseat's names a time this far ahead, so such a one was written by someone else, or by a wrong clock.
const LONGEST_MARK: TimeDelta = TimeDelta::minutes(5);

#[derive(Clone, Debug, PartialEq)]
pub enum UndoStep {
    Change(PodChange),
    /// Nothing is safe to do yet, for this reason.
    Wait(String),
    Done,
}

impl UndoStep {
    pub(super) fn change(pod: &Pod, action: PodAction) -> Self {
        let pod = PodRef::of(pod);
        Self::Change(PodChange { pod, action })
    }
}

/// The next step for one pod. `replacement` is that of a released pod, if it is known.
pub fn next_step(cluster: &Cluster, pod: &Pod, replacement: Option<&Pod>) -> UndoStep {
    if pod.is_terminating() {
        UndoStep::Done
    } else if pod.is_released() {
        match reason_to_keep_released(cluster, pod) {
            Some(reason) => UndoStep::Wait(reason),
            None => give_back(cluster, pod, replacement),
        }
    } else if pod.has_release_label() {
        UndoStep::change(pod, PodAction::RemoveMarks)
    } else if pod.is_surplus() {
        remove_surplus_mark(cluster, pod)
    } else {
        UndoStep::Done
    }
}

/// Whether the time in a lease or another mark is still to come, and can be believed.
pub fn is_ahead(until: DateTime<Utc>, now: DateTime<Utc>) -> bool {
    now < until && until - now <= LONGEST_MARK
}

/// Until when an eviction of the released pod may still take effect, for all that the pod shows.
pub fn eviction_under_way(pod: &Pod, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
    (pod.evicting_until()).filter(|until| pod.is_released() && pod.is_active() && is_ahead(*until, now))
}

/// Whether a gated pod asks the scheduler for anything else than the pod that it replaces, as when admission has begun
/// to inject a sidecar.
pub fn is_altered(old: &Pod, new: &Pod) -> bool {
    let ungated = Spec {
        gates: old.spec.gates.clone(),
        ..Spec::clone(&new.spec)
    };
    ungated != *old.spec
}

/// Why the scheduler must not see a gated pod yet. The workload loses nothing by that, since it has a pod too many.
pub fn reason_to_keep_gated(cluster: &Cluster, pod: &Pod) -> Option<UndoStep> {
    let (set, workload) = (cluster.controller_of(pod)?, cluster.workload_of(pod)?);
    if let Some(old) = cluster.released_pods_of(&workload).find(|old| is_altered(old, pod)) {
        let reason = format!(
            "it differs from {}, which it replaces, and might preempt other pods",
            old.name
        );
        return Some(UndoStep::Wait(reason));
    }
    // The ReplicaSet deletes a pod without a node first.
    wait_for_scale_down(cluster, &pod.namespace, set).filter(|_| workload.owner_kind().can_surge())
}

/// For a pod with the label of a nomination that the scheduler would never clear.
pub fn end_nomination(pod: &Pod) -> UndoStep {
    match pod.node {
        None if pod.is_unschedulable() => UndoStep::change(pod, PodAction::WithdrawNomination),
        None => UndoStep::Wait("the scheduler has yet to try its nominated node".to_owned()),
        Some(_) => UndoStep::change(pod, PodAction::RemoveMarks),
    }
}

/// A ReplicaSet that has all the Ready pods that it wants deletes one when it gets another. During a rollout that may be
/// the only pod that serves, since the ReplicaSet may want none by now.
fn reason_to_keep_released(cluster: &Cluster, pod: &Pod) -> Option<String> {
    let (Some(deployment), Some(workload)) = (cluster.surge_owner_of(pod), cluster.workload_of(pod)) else {
        return Some("its workload has gone, so the garbage collector deletes it".to_owned());
    };
    if pod.is_disruption_target() {
        return Some("someone is evicting it, so its replacement is needed".to_owned());
    }
    if !pod.is_ready() || deployment.forbids_surge.is_some() {
        return None;
    }
    if !deployment.is_observed {
        return Some(format!(
            "{workload} has changed, and its controller has not acted on that yet"
        ));
    }
    let has_room = |set: &Owner| {
        let ready = pods_of(cluster, &pod.namespace, set).filter(|pod| pod.is_ready());
        !set.deleting && ready.count() < set.replicas
    };
    let others_ready = (cluster.pods_of(&workload)).filter(|other| other.is_ready() && !other.is_released());
    // A replica that was down before the surge may never come up.
    let wanted = match rollout_lacks_room(cluster, &workload, pod) {
        true => deployment.replicas.saturating_sub(deployment.max_unavailable),
        false => deployment.replicas,
    };
    let needed = pod.ready_pods_at_release().map_or(wanted, |before| before.min(wanted));
    let is_needed = others_ready.count() < needed;
    (is_needed && !cluster.former_owner_of(pod).is_some_and(has_room))
        .then(|| format!("its ReplicaSet would delete it, and the rollout of {workload} has too few Ready pods yet"))
}

/// Whether another revision's pod finds no node or cannot be created, and so may be waiting for the released pod's room
/// or quota. The Deployment would take an old pod down for it, if its `maxUnavailable` allows that.
fn rollout_lacks_room(cluster: &Cluster, workload: &Workload, released: &Pod) -> bool {
    let is_other_revision = |set: &&Owner| Some(&set.name) != released.annotations.former_owner.as_ref();
    let mut revisions = cluster.replica_sets_of(workload).filter(is_other_revision);
    revisions.any(|set| {
        let mut pods = pods_of(cluster, &workload.namespace, set);
        (set.replicas > 0 && set.cannot_create) || pods.any(|pod| pod.is_active() && pod.is_unschedulable())
    })
}

/// Gives the pod back, safe or not.
pub fn give_back(cluster: &Cluster, pod: &Pod, replacement: Option<&Pod>) -> UndoStep {
    let Some(set) = cluster.former_owner_of(pod).filter(|set| !set.deleting) else {
        return UndoStep::change(pod, PodAction::EvictReleased);
    };
    let active = || pods_of(cluster, &pod.namespace, set).filter(|other| other.is_active());
    let newest = || active().max_by_key(|other| (other.created, &other.name));
    let newer = || newest().filter(|other| other.created >= pod.created);
    let has_too_many = pod.is_active() && active().count() >= set.replicas;
    // A pod without a node is the first to be deleted anyway.
    let surplus =
        (replacement.or_else(newer)).filter(|other| has_too_many && other.is_active() && other.node.is_some());
    let action = PodAction::GiveBack {
        replica_set: set.as_controller(),
        replicas: set.replicas,
        surplus: surplus.map(PodRef::of),
        is_surplus_in_budget: pod.is_ready()
            && surplus.is_some_and(|other| other.is_ready() && cluster.budgets_of(other).next().is_some()),
        past_eviction: pod.annotations.evicting_until.clone(),
    };
    UndoStep::change(pod, action)
}

/// The mark goes only when it is clear that the ReplicaSet keeps the pod.
fn remove_surplus_mark(cluster: &Cluster, pod: &Pod) -> UndoStep {
    let workload = cluster.workload_of(pod);
    let mut released = workload.iter().flat_map(|workload| cluster.released_pods_of(workload));
    if let Some(old) = released.next() {
        return UndoStep::Wait(format!("{} has yet to be given back", old.name));
    }
    let set = cluster.controller_of(pod);
    set.and_then(|set| wait_for_scale_down(cluster, &pod.namespace, set))
        .unwrap_or_else(|| UndoStep::change(pod, PodAction::RemoveMarks))
}

/// None unless the ReplicaSet has more pods than it wants.
pub fn wait_for_scale_down(cluster: &Cluster, namespace: &Sym, set: &Owner) -> Option<UndoStep> {
    let active = pods_of(cluster, namespace, set).filter(|pod| pod.is_active());
    (active.count() > set.replicas).then(|| UndoStep::Wait(format!("ReplicaSet {} has yet to delete a pod", set.name)))
}

fn pods_of<'c>(cluster: &'c Cluster, namespace: &Sym, set: &Owner) -> impl Iterator<Item = &'c Pod> {
    let pods = cluster.pods_controlled_by(namespace, &set.kind, &set.name);
    pods.iter().map(|pod| &**pod)
}
