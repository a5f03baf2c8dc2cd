//! One move, from the eviction request until the replacement is Ready or has failed.

mod replacement;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

pub use self::replacement::{Claims, intent, is_newer_than_intent, shortened};
use super::{PodRef, RunId};
use crate::{
    api::{Intent, IntentOwner, MoveResult, Outcome},
    cluster::{Cluster, Owner, Pod, PodPhase, Sym, Workload},
    plan::Move,
};

/// The reason of the DisruptionTarget condition that the Eviction API puts on a pod.
pub const EVICTION_CONDITION_REASON: &str = "EvictionByEvictionAPI";
/// How long a request that got no answer is assumed able to reach the API server still.
pub const LATE_REQUEST_TIMEOUT: TimeDelta = TimeDelta::seconds(15);
/// After a move has finished, how long later moves wait for its old pod to stop.
const OLD_POD_TIMEOUT: TimeDelta = TimeDelta::minutes(2);
/// The same for its PodDisruptionBudget to count the replacement.
const BUDGET_UPDATE_TIMEOUT: TimeDelta = TimeDelta::seconds(15);

#[derive(Clone, Debug)]
pub struct ActiveMove {
    /// None once its run is no longer stepped.
    pub run: Option<RunId>,
    pub old: OldPod,
    pub intent: Intent,
    pub phase: MovePhase,
    /// When the eviction was requested or, once it is accepted, when that was learnt.
    pub since: DateTime<Utc>,
    ready_timeout: TimeDelta,
    /// When the old pod was gone, or its grace period was over. `ready_timeout` counts from then.
    old_pod_gone_at: Option<DateTime<Utc>>,
    /// The workload was scaled, rolled out or deleted during the move, so a miss says nothing about the prediction.
    workload_changed: bool,
}

/// The pod that is evicted.
#[derive(Clone, Debug)]
pub struct OldPod {
    pub id: PodRef,
    pub workload: Option<Workload>,
    pub node: Option<Sym>,
    /// As it was before the eviction. None if it had gone before this process resumed the run.
    pub pod: Option<Arc<Pod>>,
}

#[derive(Clone, Debug)]
pub enum MovePhase {
    /// The eviction request is sent, and not answered yet.
    Requested,
    /// It is not known whether the pod was evicted. Unless the cache shows it first, the API server is asked.
    Unconfirmed {
        look_up_at: DateTime<Utc>,
    },
    /// The API server is being asked.
    LookingUp,
    /// The pod is evicted, and the cache does not show that yet.
    Accepted,
    AwaitingReplacement,
    /// The replacement has no node yet.
    Scheduling {
        replacement: Arc<Pod>,
    },
    /// The replacement has a node, and has not been Ready for its owner's `minReadySeconds` yet.
    Starting {
        replacement: Arc<Pod>,
        ready_since: Option<DateTime<Utc>>,
    },
    Finished {
        outcome: Outcome,
        replacement: Option<Arc<Pod>>,
        at: DateTime<Utc>,
    },
}

/// What it takes to get out of a move when its run stops.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Undo {
    /// Find out whether the pod was evicted. If it was not, dropping the move undoes it.
    ConfirmFirst,
    /// An eviction cannot be taken back, so the move is followed to its outcome.
    FollowToEnd,
    Nothing,
}

impl MovePhase {
    pub fn undo(&self) -> Undo {
        match self {
            Self::Requested | Self::Unconfirmed { .. } | Self::LookingUp => Undo::ConfirmFirst,
            Self::Accepted | Self::AwaitingReplacement | Self::Scheduling { .. } | Self::Starting { .. } => {
                Undo::FollowToEnd
            }
            Self::Finished { .. } => Undo::Nothing,
        }
    }
}

impl OldPod {
    pub fn of(Move { pod, workload, .. }: &Move) -> Self {
        Self {
            id: PodRef {
                namespace: pod.namespace.clone(),
                name: pod.name.to_string(),
                uid: pod.uid.to_string(),
            },
            workload: workload.clone(),
            node: pod.node.clone(),
            pod: Some(pod.clone()),
        }
    }
}

impl PodRef {
    pub(super) fn find_in<'a>(&self, cluster: &'a Cluster) -> Option<&'a Arc<Pod>> {
        cluster
            .pod(&self.namespace, &self.name)
            .filter(|pod| *pod.uid == *self.uid)
    }
}

/// Reading.
impl ActiveMove {
    pub fn is_in_flight(&self) -> bool {
        !matches!(self.phase, MovePhase::Finished { .. })
    }

    /// Whether the pod is known to be evicted.
    pub fn is_confirmed(&self) -> bool {
        self.phase.undo() != Undo::ConfirmFirst
    }

    pub fn is_shown_by_cache(&self) -> bool {
        self.is_confirmed() && !matches!(self.phase, MovePhase::Accepted)
    }

    pub fn replacement(&self) -> Option<&Arc<Pod>> {
        match &self.phase {
            MovePhase::Scheduling { replacement } | MovePhase::Starting { replacement, .. } => Some(replacement),
            MovePhase::Finished { replacement, .. } => replacement.as_ref(),
            _ => None,
        }
    }

    /// Whether the scheduler has yet to try the replacement.
    pub fn awaits_scheduler(&self) -> bool {
        match &self.phase {
            MovePhase::Scheduling { replacement } => !replacement.is_unschedulable(),
            MovePhase::Starting { .. } | MovePhase::Finished { .. } => false,
            _ => true,
        }
    }

    /// Whether the owner creates the replacement at once, and not only after the old pod has stopped.
    pub fn is_replaced_at_once(&self) -> bool {
        let kind = self.intent.owner.as_ref().map(|owner| owner.kind.as_str());
        matches!(kind, Some("ReplicaSet" | "ReplicationController"))
    }

    /// Whether the cache counts a pod of this move as Ready that must not be relied on: the old pod, or a replacement
    /// that is still within `minReadySeconds`.
    pub fn inflates_ready_count(&self) -> bool {
        match self.phase {
            MovePhase::Starting { ready_since, .. } => ready_since.is_some(),
            _ => self.intent.was_ready && !self.is_shown_by_cache(),
        }
    }

    /// Whether the move will be a miss unless something changes.
    pub fn is_off_course(&self) -> bool {
        match &self.phase {
            MovePhase::Scheduling { replacement } => replacement.is_unschedulable(),
            MovePhase::Starting { replacement, .. } => self.came_back(replacement),
            _ => false,
        }
    }

    /// Whether the scheduler did not do what was predicted.
    pub fn missed(&self) -> bool {
        matches!(self.outcome(), Some(Outcome::CameBack | Outcome::Stranded)) && !self.workload_changed
    }

    /// Whether the move ended because its replacement did not turn Ready, or did not appear, in time.
    pub fn timed_out(&self) -> bool {
        let MovePhase::Finished { outcome, at, .. } = self.phase else {
            return false;
        };
        let was_never_replaced = self.intent.was_ready && self.replacement().is_none();
        (was_never_replaced || matches!(outcome, Outcome::NotReady | Outcome::NotReplaced)) && self.is_overdue(at)
    }

    pub fn outcome(&self) -> Option<Outcome> {
        match self.phase {
            MovePhase::Finished { outcome, .. } => Some(outcome),
            _ => None,
        }
    }

    /// How a finished move counts toward the breaker, if at all.
    pub fn result(&self) -> Option<MoveResult> {
        // A watched owner is known to owe a replacement, and so is one whose pods the policy moves. A Job may have ended.
        let owes_one = |owner: &IntentOwner| owner.replicas.is_some() || (!self.intent.clean_up && owner.kind != "Job");
        let was_owed = self.intent.owner.as_ref().is_some_and(owes_one);
        match self.outcome().filter(|_| self.intent.was_ready)? {
            Outcome::Moved | Outcome::Removed if self.replacement().is_some() => Some(MoveResult::Worked),
            Outcome::CameBack | Outcome::Stranded if self.missed() => Some(MoveResult::Missed),
            Outcome::Stranded | Outcome::NotReady => Some(MoveResult::Failed),
            Outcome::NotReplaced if was_owed && self.timed_out() => Some(MoveResult::Failed),
            _ => None,
        }
    }

    /// Whether a finished move still affects later ones: its old pod holds resources, or its PodDisruptionBudget has
    /// yet to count the replacement.
    pub fn has_aftereffects(&self, cluster: &Cluster, now: DateTime<Utc>) -> bool {
        let MovePhase::Finished { outcome, at, .. } = self.phase else {
            return false;
        };
        if now - at < OLD_POD_TIMEOUT && self.old.id.find_in(cluster).is_some() {
            return true;
        }
        let is_replaced = self.intent.was_ready && !matches!(outcome, Outcome::Stranded | Outcome::NotReady);
        let pod = self.replacement().or(self.old.pod.as_ref());
        is_replaced
            && now - at < BUDGET_UPDATE_TIMEOUT
            && pod.is_some_and(|pod| cluster.budgets_of(pod).any(|budget| !budget.admits(pod)))
    }

    fn is_overdue(&self, now: DateTime<Utc>) -> bool {
        self.old_pod_gone_at
            .is_some_and(|gone| now - gone >= self.ready_timeout)
    }

    fn came_back(&self, pod: &Pod) -> bool {
        self.intent.must_leave && pod.node.is_some() && pod.node == self.old.node
    }
}

/// Changing.
impl ActiveMove {
    pub fn new(
        run: RunId,
        old: OldPod,
        intent: Intent,
        phase: MovePhase,
        ready_timeout: TimeDelta,
        now: DateTime<Utc>,
    ) -> Self {
        Self {
            run: Some(run),
            old,
            intent,
            phase,
            since: now,
            ready_timeout,
            old_pod_gone_at: None,
            workload_changed: false,
        }
    }

    pub fn accept(&mut self, now: DateTime<Utc>) {
        self.phase = MovePhase::Accepted;
        self.since = now;
    }

    /// Moves on to the phase that the cluster shows.
    pub fn observe(&mut self, cluster: &Cluster, claims: &mut Claims, now: DateTime<Utc>) {
        let old = self.old.id.find_in(cluster);
        match self.phase {
            MovePhase::Requested | MovePhase::LookingUp | MovePhase::Finished { .. } => return,
            MovePhase::Unconfirmed { .. } if old.is_some_and(|pod| !is_being_evicted(pod)) => return,
            MovePhase::Accepted if old.is_some_and(|pod| !pod.is_terminating()) => return,
            _ => {}
        }
        // A pod on a dead node, or with a finalizer, may outlast its grace period for ever.
        if old.is_none_or(|pod| pod.deleted.is_some_and(|deadline| now >= deadline)) {
            self.old_pod_gone_at.get_or_insert(now);
        }
        let Intent {
            was_ready,
            must_leave,
            clean_up,
            ..
        } = self.intent;
        let needs_no_replacement = clean_up && !was_ready && !must_leave;
        self.phase = match self.intent.owner.clone().filter(|_| !needs_no_replacement) {
            Some(owner) => self.follow_replacement(&owner, cluster, claims, now),
            None => MovePhase::Finished {
                outcome: if clean_up {
                    Outcome::Removed
                } else {
                    Outcome::NotReplaced
                },
                replacement: None,
                at: now,
            },
        };
    }

    fn follow_replacement(
        &mut self,
        recorded: &IntentOwner,
        cluster: &Cluster,
        claims: &mut Claims,
        now: DateTime<Utc>,
    ) -> MovePhase {
        let owner = cluster.owner(
            &self.old.id.namespace,
            &recorded.kind.as_str().into(),
            &recorded.name.as_str().into(),
        );
        let owner = owner.filter(|owner| owner.uid == *recorded.uid && !owner.deleting);
        let workload_pods = self.old.workload.iter().flat_map(|workload| cluster.pods_of(workload));
        let (siblings, of_other_revisions): (Vec<&Arc<Pod>>, Vec<&Arc<Pod>>) =
            workload_pods.filter(|pod| !pod.is_terminating()).partition(|pod| {
                pod.controller()
                    .is_some_and(|controller| controller.uid == *recorded.uid)
            });

        let was_scaled = owner.map(|owner| owner.replicas as u32) != recorded.replicas;
        let is_rolling_out = of_other_revisions
            .iter()
            .any(|pod| is_newer_than_intent(&self.intent, pod));
        self.workload_changed |= was_scaled || is_rolling_out;

        if let Some(replacement) = claims.claim_replacement(self, &siblings) {
            return self.phase_with(replacement, owner, now);
        }
        // For an owner that is not watched, such as a Job, only the timeout can tell that no replacement will come.
        let active = siblings.iter().filter(|pod| !pod.is_finished()).count();
        let is_not_needed = recorded.replicas.is_some() && owner.is_none_or(|owner| active >= owner.replicas);
        let is_missing = !is_not_needed && self.is_overdue(now);
        if !is_not_needed && !is_missing {
            return MovePhase::AwaitingReplacement;
        }
        if is_not_needed {
            // No replacement is owed, so the move has not timed out, however long it took.
            self.old_pod_gone_at = None;
        }
        let owes_ready_pod = is_missing && self.intent.was_ready && recorded.replicas.is_some();
        MovePhase::Finished {
            outcome: if self.intent.clean_up && !owes_ready_pod {
                Outcome::Removed
            } else {
                Outcome::NotReplaced
            },
            replacement: None,
            at: now,
        }
    }

    fn phase_with(&self, replacement: Arc<Pod>, owner: Option<&Owner>, now: DateTime<Utc>) -> MovePhase {
        let finished = |outcome, replacement| MovePhase::Finished {
            outcome,
            replacement: Some(replacement),
            at: now,
        };
        if replacement.node.is_none() {
            return if self.is_overdue(now) {
                finished(Outcome::Stranded, replacement)
            } else {
                MovePhase::Scheduling { replacement }
            };
        }
        let ready_before = match self.phase {
            MovePhase::Starting { ready_since, .. } => ready_since,
            _ => None,
        };
        let ready_since = replacement.is_ready().then(|| ready_before.unwrap_or(now));
        let min_ready = owner.map_or(TimeDelta::zero(), |owner| owner.min_ready);
        let is_available = ready_since.is_some_and(|since| now - since >= min_ready);
        let has_completed = replacement.health.phase == PodPhase::Succeeded && owner.is_none();

        if self.intent.was_ready && !is_available && !has_completed {
            if ready_since.is_none() && self.is_overdue(now) {
                finished(Outcome::NotReady, replacement)
            } else {
                MovePhase::Starting {
                    replacement,
                    ready_since,
                }
            }
        } else if self.came_back(&replacement) {
            finished(Outcome::CameBack, replacement)
        } else if self.intent.clean_up && !self.intent.must_leave {
            finished(Outcome::Removed, replacement)
        } else {
            finished(Outcome::Moved, replacement)
        }
    }
}

/// Whether the Eviction API, and not a plain deletion, made the pod terminate.
fn is_being_evicted(pod: &Pod) -> bool {
    let mut reasons = pod.conditions().filter_map(|(condition, _)| condition.reason.as_ref());
    pod.is_terminating() && reasons.any(|reason| reason == EVICTION_CONDITION_REASON)
}
