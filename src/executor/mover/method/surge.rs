//! Releases the old pod, so that its replacement starts beside it. Then it evicts the old pod, or gives it back.

use chrono::{DateTime, TimeDelta, Utc};

use super::{ClusterView, evict};
use crate::{
    api::{GoDuration, Outcome, RecordedPhase, Rollback, RollbackReason, SkipReason},
    cluster::{Cluster, Owner, Pod},
    executor::{
        PatchFailure, PodAction, PodChange, PodRef, Precondition, Release, RunEvent, Step,
        mover::{
            Move, MoveEvent, MovePhase, SurgeStep, nomination,
            stability::{self, Failure, Verdict},
        },
        undo::{self, UndoStep},
    },
    plan::{self, Refusal},
};

/// How long other processes leave a released pod to its requester, and so how soon they give it back after a crash.
const LEASE_LENGTH: TimeDelta = TimeDelta::seconds(30);
/// How long the cache gets to show a release. If it shows it later, a sweep gives the pod back.
const RELEASE_TIMEOUT: TimeDelta = TimeDelta::seconds(30);
/// How long a ReplicaSet may report that it cannot create a pod. A quota may only be waiting for another pod to stop.
const CREATE_TIMEOUT: TimeDelta = TimeDelta::seconds(45);
/// How long an undo waits for the journal to show its cause. It matters more than its record.
const JOURNAL_TIMEOUT: TimeDelta = TimeDelta::seconds(3);
/// The same in a process that is exiting, which has only a few seconds for the whole undo.
const JOURNAL_TIMEOUT_AT_EXIT: TimeDelta = TimeDelta::seconds(1);

/// The owner that the pod is released from, and the one that it is released to.
pub fn owners<'c>(cluster: &'c Cluster, pod: &Pod) -> Option<(&'c Owner, &'c Owner)> {
    let set = cluster.controller_of(pod).filter(|_| !pod.is_released())?;
    Some((set, cluster.surge_owner_of(pod)?))
}

pub fn begin(moved: &mut Move, step: &mut Step<'_>, cluster: &Cluster, pod: &Pod) {
    let Some(((set, owner), workload)) = owners(cluster, pod).zip(cluster.workload_of(pod)) else {
        return moved.enter(MovePhase::QUEUED, step.now);
    };
    let action = PodAction::Release(Release {
        replica_set: set.as_controller(),
        deployment: owner.as_controller(),
        ready_pods: cluster.availability(&workload).ready,
        requester: step.requester.id.clone(),
        leased_until: step.now + LEASE_LENGTH,
        is_on_karpenter_node: cluster.node_of(pod).is_some_and(|node| node.is_managed_by_karpenter()),
    });
    let pod = PodRef::of(pod);
    moved.sent.send(step, PodChange { pod, action });
    moved.tracking.helps_on.clone_from(&moved.spec.predicted);
    moved.enter(MovePhase::Releasing, step.now);
}

/// Returns the refusal if the pod was not released.
pub fn release_answered(moved: &mut Move, step: &mut Step<'_>, result: Result<(), PatchFailure>) -> Option<Refusal> {
    match result {
        Err(PatchFailure::Refused(refusal)) => return Some(give_up_release(moved, step, refusal)),
        Err(PatchFailure::Unconfirmed(refusal)) => {
            let pod = moved.spec.old.id.key();
            moved.note_doubt(format!("cannot tell whether {pod} was released: {}", refusal.message));
        }
        Ok(()) => {}
    }
    let give_up_at = step.now + RELEASE_TIMEOUT;
    moved.enter(MovePhase::ReleaseUnseen { give_up_at }, step.now);
    None
}

/// Returns the refusal if it gave the move up.
pub fn give_up_if_unseen(moved: &mut Move, step: &mut Step<'_>) -> Option<Refusal> {
    let is_overdue = matches!(moved.phase(), MovePhase::ReleaseUnseen { give_up_at } if step.now >= *give_up_at);
    let message = "the patch that starts its surge was sent, but the pod does not show it";
    (is_overdue && step.cluster.is_ok())
        .then(|| give_up_release(moved, step, Refusal::new(SkipReason::ApiError, message)))
}

fn give_up_release(moved: &mut Move, step: &mut Step<'_>, refusal: Refusal) -> Refusal {
    moved.give_up(refusal.clone(), step.now);
    step.report(RunEvent::Refused {
        pod: moved.spec.old.id.key(),
        refusal: refusal.clone(),
    });
    refusal
}

pub fn restore(moved: &mut Move, step: &Step<'_>, cluster: &Cluster) {
    let (record, pod) = (moved.record(), moved.spec.old.id.find_in(cluster));
    let is_own = pod.is_some_and(|pod| pod.is_released_by(&step.requester.id));
    let surging = MovePhase::Surging(SurgeStep::AwaitingReplacement);
    let phase = match (record.phase, pod) {
        _ if record.rollback.is_some() => MovePhase::Undoing,
        (RecordedPhase::Intended, _) if is_own => surging,
        // No surge evicts before the journal shows the release, so this one never began.
        (RecordedPhase::Intended, _) => MovePhase::QUEUED,
        (_, Some(pod)) if is_own && evict::is_being_evicted(pod) => MovePhase::Accepted,
        (_, Some(_)) => surging,
        (_, None) => MovePhase::Unconfirmed { look_up_at: step.now },
    };
    // A stored undo began after its process had learnt that no eviction was under way.
    if let Some(until) = pod.and_then(|pod| undo::eviction_under_way(pod, step.now))
        && record.rollback.is_none()
    {
        moved.tracking.earlier_eviction_until = until;
    }
    moved.enter(phase, step.now);
}

/// After an eviction that did not happen.
pub fn resume_after_refusal(moved: &mut Move, now: DateTime<Utc>) {
    moved.enter(MovePhase::Surging(SurgeStep::Starting), now);
}

pub fn observe(moved: &mut Move, view: &ClusterView<'_>) {
    let (cluster, now) = (view.cluster, view.now);
    let old = moved.spec.old.id.find_in(cluster).filter(|pod| pod.is_active());
    let is_released = (old.zip(moved.requester.as_ref())).is_some_and(|(pod, requester)| pod.is_released_by(requester));
    match moved.phase() {
        MovePhase::Releasing => return,
        MovePhase::ReleaseUnseen { .. } if old.is_some() && !is_released => return,
        MovePhase::ReleaseUnseen { .. } => moved.enter(MovePhase::Surging(SurgeStep::AwaitingReplacement), now),
        _ => {}
    }
    if let MovePhase::Surging(before) = *moved.phase() {
        let (siblings, _) = moved.workload_pods(cluster);
        moved.find_replacement(view, &siblings);
        let set = match old {
            None => Err(old_pod_gone(moved, cluster)),
            Some(old) => check_workload(moved, cluster, old, is_released),
        };
        let next = set.and_then(|set| {
            stability::check_failed_pods(moved, &siblings).map_err(not_ready)?;
            next_step(moved, cluster, set, before, now)
        });
        match next {
            Ok(step) => moved.enter(MovePhase::Surging(step), now),
            Err(cause) => undo(moved, cause, now),
        }
    } else if moved.replacement().is_none() && is_released {
        // The replacement may appear while the old pod is being given back, and have the gate.
        moved.find_replacement(view, &moved.workload_pods(cluster).0);
    }
    if *moved.phase() == MovePhase::Undoing {
        if undo_step(moved, cluster) == UndoStep::Done {
            moved.enter(MovePhase::Finished(Outcome::RolledBack), now);
        } else if now - moved.since() >= moved.tracking.timing.ready_timeout {
            abandon_undo(moved, Some(cluster), now);
        }
    }
}

fn not_ready(failure: Failure) -> Rollback {
    Rollback::new(RollbackReason::NotReady, failure.to_string())
}

fn old_pod_gone(moved: &Move, cluster: &Cluster) -> Rollback {
    let workload = moved.spec.old.workload.as_ref();
    match workload.filter(|it| {
        cluster
            .owner(&it.namespace, &it.kind, &it.name)
            .is_none_or(|owner| owner.deleting)
    }) {
        Some(deleted) => Rollback::new(
            RollbackReason::WorkloadChanged,
            format!("the {} was deleted", deleted.kind),
        ),
        None => {
            let message = "the old pod failed, or someone else deleted it; its replacement stays";
            Rollback::new(RollbackReason::OldPodGone, message)
        }
    }
}

/// The old pod's ReplicaSet, if the workload is still as the surge found it.
fn check_workload<'c>(moved: &Move, cluster: &'c Cluster, old: &Pod, is_released: bool) -> Result<&'c Owner, Rollback> {
    let changed = |message: String| Rollback::new(RollbackReason::WorkloadChanged, message);
    let workload = moved.spec.old.workload.as_ref();
    let owner = cluster.surge_owner_of(old).filter(|owner| !owner.deleting);
    let (Some(set), Some(owner), Some(workload)) = (moved.owner(cluster), owner, workload) else {
        let kind = workload.map_or("workload", |workload| workload.kind.as_str());
        return Err(changed(format!("the {kind} or its ReplicaSet was deleted")));
    };
    if !is_released {
        let message = "someone else gave the old pod back to its ReplicaSet";
        return Err(Rollback::new(RollbackReason::GivenBack, message));
    }
    let recorded = moved.record().intent.owner.as_ref().and_then(|owner| owner.replicas);
    let has_pods = |other: &Owner| other.uid != set.uid && other.replicas > 0;
    // A drain is waiting, and an HPA that has counted both pods would add another replica at each new try.
    let is_scaling_up = moved.spec.is_requested && Some(owner.replicas.min(set.replicas) as u32) >= recorded;
    if Some(owner.replicas as u32) != recorded && !is_scaling_up {
        return Err(changed(format!("{workload} was scaled to {}", owner.replicas)));
    }
    if (set.replicas != owner.replicas && !is_scaling_up) || cluster.replica_sets_of(workload).any(has_pods) {
        return Err(changed(format!("{workload} began to roll out")));
    }
    if set.min_ready > moved.tracking.timing.longest_wait && !moved.spec.is_urgent() {
        let seconds = set.min_ready.num_seconds();
        return Err(changed(format!("{workload} now has minReadySeconds: {seconds}")));
    }
    plan::surge_obstacle(cluster, old).map_or(Ok(set), |obstacle| Err(changed(obstacle.message)))
}

fn next_step(
    moved: &Move,
    cluster: &Cluster,
    set: &Owner,
    before: SurgeStep,
    now: DateTime<Utc>,
) -> Result<SurgeStep, Rollback> {
    let (timeout, age) = (moved.tracking.timing.ready_timeout, now - moved.record().started_at);
    let unless_overdue = |step, reason, failure: &str| {
        let message = || {
            let (timeout, quote) = (GoDuration::from(timeout), stability::quote_failed_pod(moved));
            format!("{failure} within limits.readyTimeout of {timeout}{quote}")
        };
        match moved.is_overdue(now) {
            true => Err(Rollback::new(reason, message())),
            false => Ok(step),
        }
    };
    let Some(replacement) = moved.replacement() else {
        if set.cannot_create && (moved.is_overdue(now) || age >= CREATE_TIMEOUT) {
            let message = format!(
                "ReplicaSet {} cannot create a pod, as when admission or a ResourceQuota refuses it; its Events give the cause",
                set.name
            );
            return Err(Rollback::new(RollbackReason::NotCreated, message));
        }
        let step = SurgeStep::AwaitingReplacement;
        return unless_overdue(step, RollbackReason::NotCreated, "no replacement appeared");
    };
    let name = &replacement.name;
    let Some(node) = &replacement.node else {
        let step = match nomination::must_be_checked(moved) {
            true => SurgeStep::Altered,
            false => SurgeStep::Scheduling,
        };
        let failure = format!("{name} found no node");
        return unless_overdue(step, RollbackReason::Unschedulable, &failure);
    };
    let would_not_help = |message: String| Err(Rollback::new(RollbackReason::WouldNotHelp, message));
    match moved.spec.plan {
        None if moved.came_back(replacement) => return would_not_help(format!("{name} came back to {node}")),
        Some(_) if !moved.tracking.helps_on.contains(node) => {
            // The check takes a moment, unless the node is unknown or usage cannot be read.
            return match before {
                SurgeStep::Landed if age >= timeout * 2 => {
                    would_not_help(format!("the node of {name} could not be checked"))
                }
                _ => Ok(SurgeStep::Landed),
            };
        }
        _ => {}
    }
    match stability::judge(moved, replacement, set.min_ready, now) {
        Verdict::Stable => {}
        Verdict::Undecided => return Ok(SurgeStep::Starting),
        Verdict::Failed(failure) => return Err(not_ready(failure)),
    }
    let (siblings, _) = moved.workload_pods(cluster);
    let ready = siblings.iter().filter(|pod| pod.is_ready()).count() as u32;
    if Some(ready) < moved.record().intent.ready_before_surge {
        let failure = "another replica stopped being Ready, and did not recover";
        return unless_overdue(SurgeStep::Starting, RollbackReason::NotReady, failure);
    }
    Ok(match before {
        SurgeStep::Stable { .. } => before,
        _ => SurgeStep::Stable { since: now },
    })
}

/// Takes the requester's verdict on the replacement as `pod` shows it: on its node or, if it has none, on its spec.
pub fn replacement_checked(moved: &mut Move, pod: &Pod, result: Result<(), Refusal>, now: DateTime<Utc>) {
    match (result, &pod.node) {
        (Ok(()), Some(node)) => moved.tracking.helps_on.push(node.clone()),
        (Ok(()), None) => moved.tracking.known_to_fit = Some(pod.uid.clone()),
        (Err(refusal), node) => {
            let reason = match node {
                Some(_) => RollbackReason::WouldNotHelp,
                None => RollbackReason::Unschedulable,
            };
            undo(moved, Rollback::new(reason, &*refusal.message), now);
        }
    }
}

/// Whether the old pod may be evicted now, as far as this move is concerned. It then returns that pod.
pub fn pod_to_evict<'c>(moved: &Move, cluster: &'c Cluster, now: DateTime<Utc>) -> Option<&'c Pod> {
    let is_due = matches!(moved.phase(), MovePhase::Surging(SurgeStep::Stable { .. }))
        && !moved.journal.lags_behind(moved.phase())
        && now >= moved.attempts.not_before
        && !moved.sent.is_unanswered(moved.uid());
    let old = is_due.then(|| moved.spec.old.id.find_in(cluster))??;
    // A budget counts the replacement a moment later, and an owner that has just changed may start a rollout.
    let may_go = cluster.budgets_of(old).all(|budget| budget.admits(old))
        && cluster.surge_owner_of(old).is_some_and(|owner| owner.is_observed);
    may_go.then_some(old)
}

pub fn evict_old_pod(moved: &mut Move, step: &mut Step<'_>) {
    let precondition = moved.replacement().map(|pod| Precondition::Replaced(PodRef::of(pod)));
    evict::request(moved, step, precondition);
}

/// Begins the undo if the surge was cancelled, or its old pod cannot be evicted.
pub fn undo_if_called_off(moved: &mut Move, step: &Step<'_>) {
    let MovePhase::Surging(surge_step) = *moved.phase() else {
        return;
    };
    let refusal = || {
        if let Some(refusal) = &moved.attempts.final_refusal {
            return Some(refusal.message.to_string());
        }
        let cluster = step.cluster.ok()?;
        let old = moved.spec.old.id.find_in(cluster)?;
        // The Eviction API would count the replacement, and allow the eviction.
        if let Some((name, setting)) =
            (cluster.budgets_of(old)).find_map(|budget| Some((&budget.name, budget.forbids_all?)))
        {
            return Some(format!("PodDisruptionBudget {name} now has {setting}"));
        }
        let has_waited =
            matches!(surge_step, SurgeStep::Stable { since } if step.now - since >= step.limits.ready_timeout());
        let name = &cluster
            .budgets_of(old)
            .find(|budget| has_waited && !budget.admits(old))?
            .name;
        Some(format!(
            "PodDisruptionBudget {name} allows no disruption, even with the replacement Ready"
        ))
    };
    let refused = || refusal().map(|message| Rollback::new(RollbackReason::EvictionRefused, message));
    if let Some(cause) = moved.tracking.cancelled.clone().or_else(refused) {
        undo(moved, cause, step.now);
    }
}

/// Does nothing unless the move is in a phase from which the old pod can be given back.
fn undo(moved: &mut Move, cause: Rollback, now: DateTime<Utc>) {
    if matches!(moved.phase(), MovePhase::Surging(_)) {
        moved.note_rollback(cause);
        moved.enter(MovePhase::Undoing, now);
        moved.events.push(MoveEvent::UndoBegan);
    }
}

/// The change that the old pod or its replacement needs now: the lease is renewed, or the undo goes on.
pub fn needed_change(moved: &Move, step: &Step<'_>, is_exiting: bool) -> Option<PodChange> {
    let timeout = if is_exiting {
        JOURNAL_TIMEOUT_AT_EXIT
    } else {
        JOURNAL_TIMEOUT
    };
    let awaits_journal = moved.journal.lags_behind(moved.phase()) && step.now - moved.since() < timeout;
    match moved.phase() {
        MovePhase::Undoing if awaits_journal || step.now < moved.tracking.earlier_eviction_until => None,
        MovePhase::Undoing => match undo_step(moved, step.cluster.ok()?) {
            UndoStep::Change(change) => Some(change),
            UndoStep::Wait(_) | UndoStep::Done => None,
        },
        MovePhase::Surging(_) => Some(PodChange {
            pod: moved.spec.old.id.clone(),
            action: PodAction::RenewLease {
                requester: step.requester.id.clone(),
                leased_until: step.now + LEASE_LENGTH,
            },
        }),
        _ => None,
    }
}

/// What an undo has to do next. It is done when the old pod is back, and the ReplicaSet has deleted a pod for it.
fn undo_step(moved: &Move, cluster: &Cluster) -> UndoStep {
    let old = &moved.spec.old.id;
    let replacement = moved.replacement().and_then(|pod| PodRef::of(pod).find_in(cluster));
    let pods = old.find_in(cluster).into_iter().chain(replacement);
    let mut steps = pods.map(|pod| undo::next_step(cluster, pod, replacement.map(|pod| &**pod)));
    let scale_down = || undo::wait_for_scale_down(cluster, &old.namespace, moved.owner(cluster)?);
    (steps.find(|step| *step != UndoStep::Done).or_else(scale_down)).unwrap_or(UndoStep::Done)
}

/// Ends an undo that could not be finished. A sweep goes on with it.
pub fn abandon_undo(moved: &mut Move, cluster: Option<&Cluster>, now: DateTime<Utc>) {
    let Some(mut cause) = moved.record().rollback.clone() else {
        return;
    };
    let is_released = |cluster| moved.spec.old.id.find_in(cluster).is_some_and(|pod| pod.is_released());
    if cluster.is_none_or(is_released) {
        if let Some(UndoStep::Wait(reason)) = cluster.map(|cluster| undo_step(moved, cluster)) {
            cause.message += &format!("; {reason}");
        }
        cause.message += "; the old pod stays released until an operator or `reseat undo` gives it back";
    }
    moved.note_rollback(cause);
    moved.enter(MovePhase::Finished(Outcome::RolledBack), now);
}
