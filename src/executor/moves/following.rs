//! Follows a move from its eviction to its outcome.

use chrono::{DateTime, TimeDelta, Utc};

use super::{ActiveMove, Claims, EVICTION_CONDITION_REASON, MovePhase, is_newer_than_intent};
use crate::{
    api::{Intent, IntentOwner, Outcome},
    cluster::{Cluster, Owner, Pod, PodPhase},
};

impl ActiveMove {
    pub(super) fn observe_eviction(&mut self, cluster: &Cluster, claims: &mut Claims, now: DateTime<Utc>) {
        let old = self.old.id.find_in(cluster);
        match self.phase {
            MovePhase::Requested | MovePhase::LookingUp => return,
            MovePhase::Unconfirmed { .. } if old.is_some_and(|pod| !is_being_evicted(pod)) => return,
            MovePhase::Accepted if old.is_some_and(|pod| !pod.is_terminating()) => return,
            MovePhase::Evacuating { was_announced } if old.is_some_and(|pod| pod.is_active()) => {
                let is_announced = old.is_some_and(|pod| pod.is_evacuating());
                return self.follow_evacuation(was_announced, is_announced, cluster, claims, now);
            }
            // The wait for a surge's replacement, or for an evacuation, is over.
            MovePhase::Unconfirmed { .. } | MovePhase::Accepted | MovePhase::Evacuating { .. } => {
                self.waiting_since = None
            }
            _ => {}
        }
        // A pod on a dead node, or with a finalizer, may outlast its grace period for ever.
        if old.is_none_or(|pod| pod.deleted.map_or(pod.is_finished(), |deadline| now >= deadline)) {
            self.waiting_since.get_or_insert(now);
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
                at: now,
            },
        };
    }

    fn follow_evacuation(
        &mut self,
        was_announced: bool,
        is_announced: bool,
        cluster: &Cluster,
        claims: &mut Claims,
        now: DateTime<Utc>,
    ) {
        self.waiting_since.get_or_insert(now);
        self.find_replacement(claims, &self.workload_pods(cluster).0);
        // The annotation goes when a migration has failed, and also just before a successful one ends its old pod.
        let has_target = self.replacement.as_ref().is_some_and(|pod| pod.is_active());
        self.phase = if self.is_overdue(now) || (was_announced && !is_announced && !has_target) {
            MovePhase::Finished {
                outcome: Outcome::NotReplaced,
                at: now,
            }
        } else {
            MovePhase::Evacuating {
                was_announced: was_announced || is_announced,
            }
        };
    }

    fn follow_replacement(
        &mut self,
        recorded: &IntentOwner,
        cluster: &Cluster,
        claims: &mut Claims,
        now: DateTime<Utc>,
    ) -> MovePhase {
        let (owner, (siblings, of_other_revisions)) = (self.owner(cluster), self.workload_pods(cluster));
        let was_scaled = owner.map(|owner| owner.replicas as u32) != recorded.replicas;
        let is_rolling_out = of_other_revisions
            .iter()
            .any(|pod| is_newer_than_intent(&self.intent, pod));
        self.workload_changed |= was_scaled || is_rolling_out;

        self.find_replacement(claims, &siblings);
        if let Some(replacement) = &self.replacement {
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
            self.waiting_since = None;
        }
        let owes_ready_pod = is_missing && self.intent.was_ready && recorded.replicas.is_some();
        MovePhase::Finished {
            outcome: if self.intent.clean_up && !owes_ready_pod {
                Outcome::Removed
            } else {
                Outcome::NotReplaced
            },
            at: now,
        }
    }

    fn phase_with(&self, replacement: &Pod, owner: Option<&Owner>, now: DateTime<Utc>) -> MovePhase {
        let finished = |outcome| MovePhase::Finished { outcome, at: now };
        if replacement.node.is_none() {
            return if self.is_overdue(now) {
                finished(Outcome::Stranded)
            } else {
                MovePhase::Scheduling
            };
        }
        let ready_before = match self.phase {
            MovePhase::Starting { ready_since } => ready_since,
            _ => None,
        };
        let ready_since = replacement.is_ready().then(|| ready_before.unwrap_or(now));
        // A surge has waited for `minReadySeconds` before its eviction.
        let min_ready = (owner.filter(|_| !self.is_surge())).map_or(TimeDelta::zero(), |owner| owner.min_ready);
        let is_available = ready_since.is_some_and(|since| now - since >= min_ready);
        let has_completed = replacement.health.phase == PodPhase::Succeeded && owner.is_none();
        if self.intent.was_ready && !is_available && !has_completed {
            if ready_since.is_none() && self.is_overdue(now) {
                finished(Outcome::NotReady)
            } else {
                MovePhase::Starting { ready_since }
            }
        } else if self.came_back(replacement) {
            finished(Outcome::CameBack)
        } else if self.intent.clean_up && !self.intent.must_leave {
            finished(Outcome::Removed)
        } else {
            finished(Outcome::Moved)
        }
    }
}

/// Whether the Eviction API, and not a plain deletion, made the pod terminate.
pub fn is_being_evicted(pod: &Pod) -> bool {
    let mut reasons = pod.conditions().filter_map(|(condition, _)| condition.reason.as_ref());
    pod.is_terminating() && reasons.any(|reason| reason == EVICTION_CONDITION_REASON)
}
