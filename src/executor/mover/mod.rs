//! Carries out moves, for whoever submits them, with or without a plan.
//!
//! At each of its steps, a requester calls [`Mover::observe`] with the answer to an earlier effect, [`Mover::act`] for
//! the moves in flight, and [`Mover::start_next`]. [`Mover::take_events`] says what has happened to its moves. It also
//! stores their journal whenever [`Mover::awaits_journal`] says so.

mod admission;
mod announce;
mod journal;
mod method;
mod moves;
mod nomination;
mod outcome;
mod phase;
mod record;
mod replacement;
mod spec;
mod stability;
mod starting;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

pub use self::{
    admission::Restrictions,
    method::evict::EVICTION_CONDITION_REASON,
    moves::{Move, MoveId},
    nomination::{NewPod, OpenGate},
    outcome::{pod_refusal, skip_reason, workload_refusal},
    phase::{Cancellation, MoveEvent, MovePhase, SurgeStep, Undo},
    record::{Record, entry_of_row},
    spec::{MoveSpec, OldPod},
    table::MoveTable,
};
use self::{
    admission::{Admission, parallel},
    method::{evict, surge},
};
use super::{MoveAnswer, PodAction, RequesterId, RunEvent, Step};
use crate::{
    api::{MoveRecord, RecordedPhase, Rollback},
    cluster::{Cluster, Pod, Sym},
    plan::Refusal,
};

#[derive(Default)]
pub struct Mover {
    table: MoveTable,
    admission: Admission,
}

/// What a requester lets its moves do at one step.
#[derive(Clone, Copy, PartialEq)]
pub enum Allowed {
    Everything,
    /// The moves in flight are followed, and no pod is evicted or released.
    NoEviction,
    /// The same for a process that is exiting, whose undos cannot wait long for the journal.
    OnlyUndo,
}

/// Submitting and cancelling.
impl Mover {
    pub fn moves(&self) -> &MoveTable {
        &self.table
    }

    /// Adds the moves to the requester's queue, except for pods that it has taken on or given up already.
    pub fn submit(&mut self, step: &Step<'_>, specs: Vec<MoveSpec>) {
        self.table.submit(&step.requester.id, specs, step.now);
    }

    /// Puts these moves in place of those that the requester has queued.
    pub fn replace_queue(&mut self, step: &Step<'_>, specs: Vec<MoveSpec>) {
        for moved in self.table.of_mut(&step.requester.id) {
            if moved.is_queued() {
                moved.enter(MovePhase::Withdrawn, step.now);
            } else if let Some(origin) = &mut moved.spec.plan {
                origin.is_superseded = true;
            }
        }
        self.submit(step, specs);
    }

    /// Adds a move from the requester's stored journal, in the phase that the journal and the cluster show.
    pub fn restore(&mut self, step: &mut Step<'_>, cluster: &Cluster, spec: MoveSpec, stored: MoveRecord) {
        let (requester, number) = (&step.requester.id, self.table.next_number());
        let mut moved = Move::queued(MoveId(number), requester.clone(), spec);
        let (phase, has_intent) = (stored.phase, stored.intent.is_some());
        if phase != RecordedPhase::Approved {
            moved.begin(Record::stored(stored, number, step.now), step.limits, step.memory);
        }
        match phase {
            RecordedPhase::Approved => {}
            RecordedPhase::Finished => outcome::restore(&mut moved, cluster, step.now),
            _ if !has_intent => moved.enter(MovePhase::Abandoned, step.now),
            _ => {
                if moved.record().evicted_at.is_some() {
                    // The earlier process may have died before it sent the Events.
                    announce::publish_eviction(step, &moved);
                }
                if moved.spec.is_nominated {
                    moved.tracking.nomination.restore();
                }
                method::restore(&mut moved, step, cluster);
                if moved.is_in_flight() && phase != RecordedPhase::Evicted {
                    self.admission.reservations.reserve(&step.requester.id, moved.uid());
                }
            }
        }
        self.table.add_restored(moved, step.now);
    }

    /// Undoes each of the requester's surges for which `cause` returns one, unless its old pod is evicted by then.
    pub fn cancel_surges(&mut self, step: &Step<'_>, cause: impl Fn(&Move) -> Option<Rollback>) {
        for moved in self.table.of_mut(&step.requester.id) {
            if moved.is_surging() && !moved.is_cancelled() {
                moved.tracking.cancelled = cause(moved);
            }
        }
    }

    /// Takes each queued move for which `fate` returns one out of the queue.
    pub fn cancel_queued(&mut self, step: &Step<'_>, fate: impl Fn(&Move) -> Option<Cancellation>) {
        for queued in self.table.of_mut(&step.requester.id).filter(|moved| moved.is_queued()) {
            if let Some(cancellation) = fate(queued) {
                queued.cancel(cancellation, step.now);
            }
        }
    }

    pub fn set_deadline(&mut self, id: MoveId, deadline: DateTime<Utc>) {
        if let Some(moved) = self.table.get_mut(id) {
            moved.spec.deadline = Some(deadline);
        }
    }

    /// For a requester that waits no longer. It can still read its moves.
    pub fn abandon(&mut self, step: &Step<'_>) {
        for moved in self.table.in_flight_of_mut(&step.requester.id) {
            surge::undo_if_called_off(moved, step);
            method::abandon(moved, step);
        }
        self.table.stop_following(&step.requester.id, step.now);
    }

    /// Call it when a requester is no longer stepped, whether it has ended or was interrupted.
    pub fn detach(&mut self, requester: &RequesterId, now: DateTime<Utc>) {
        self.table.detach(requester, now);
        self.admission.turn.forget(requester);
        self.admission.throttles.forget(requester);
    }

    /// Lets others evict the pods that the requester's stored journal lists. Call it only when that journal will not
    /// be restored, since a restored move counts its pod, if that has gone, as its own eviction.
    pub fn free_reservations(&mut self, requester: &RequesterId) {
        self.admission.reservations.free_all(requester);
    }
}

/// Following the moves in flight.
impl Mover {
    /// Takes the answer, if there is one, and brings all moves up to date with the cluster.
    pub fn observe(&mut self, step: &mut Step<'_>, answer: Option<MoveAnswer>) {
        self.admission.turn.stop_waiting(&step.requester.id);
        if let Some(answer) = answer {
            self.take_answer(step, answer);
        }
        // A run that is not resumed yet may have replacements, which no other move must take.
        if let (Ok(cluster), false) = (step.cluster, step.awaiting_resumption) {
            self.observe_cluster(cluster, step.now);
        }
    }

    pub fn observe_cluster(&mut self, cluster: &Cluster, now: DateTime<Utc>) {
        self.table.observe(cluster, now);
    }

    /// The cluster, if the table has every move there is and the cache shows them all. Nothing is decided otherwise.
    pub fn current_cluster<'c>(&self, step: &Step<'c>) -> Option<&'c Cluster> {
        (step.cluster.ok()).filter(|_| !step.awaiting_resumption && !self.table.cache_lags(step.now))
    }

    fn take_answer(&mut self, step: &mut Step<'_>, answer: MoveAnswer) {
        let (requester, throttles) = (&step.requester.id, &mut self.admission.throttles);
        match answer {
            MoveAnswer::Eviction { uid, answer } => {
                let has_used_budget =
                    (self.table.in_flight_of(requester)).any(|other| other.uid() != uid && !other.is_surging());
                if let Some(moved) = self.table.in_flight_of_mut(requester).find(|moved| moved.uid() == uid)
                    && let Some(refusal) = evict::answered(moved, step, answer, has_used_budget)
                {
                    throttles.note_refusal(moved, &refusal, moved.attempts.final_refusal.is_some());
                }
            }
            MoveAnswer::LookUp { uid, evicted } => {
                if let Some(moved) = self.table.in_flight_of_mut(requester).find(|moved| moved.uid() == uid) {
                    evict::looked_up(moved, evicted, step.now);
                }
            }
            MoveAnswer::PodChange { uid, result } => {
                let Some(moved) = self
                    .table
                    .of_mut(requester)
                    .find(|moved| moved.sent.is_unanswered(&uid))
                else {
                    return;
                };
                let is_releasing = *moved.phase() == MovePhase::Releasing;
                match moved.sent.note_answer(&uid, step.now) {
                    Some(PodAction::Release(_)) if is_releasing => {
                        if let Some(refusal) = surge::release_answered(moved, step, result) {
                            throttles.note_refusal(moved, &refusal, true);
                        }
                    }
                    Some(PodAction::LiftGate { .. }) if result.is_ok() => {
                        if let Some(given) = moved.open_gate.take().map(|gate| gate.given_at) {
                            step.report(RunEvent::GateLifted((step.now - given).to_std().unwrap_or_default()));
                        }
                    }
                    _ => {}
                }
            }
        }
    }

    /// Sends what the requester's moves in flight need now, and says where they need the webhook.
    pub fn act(&mut self, step: &mut Step<'_>, allowed: Allowed) {
        let requester = &step.requester.id;
        for moved in self.table.in_flight_of_mut(requester) {
            if let Some(refusal) = surge::give_up_if_unseen(moved, step) {
                self.admission.throttles.note_refusal(moved, &refusal, true);
            }
            surge::undo_if_called_off(moved, step);
            evict::look_up_if_due(moved, step);
            let for_surge = surge::needed_change(moved, step, allowed == Allowed::OnlyUndo);
            for change in nomination::gate_to_lift(moved).into_iter().chain(for_surge) {
                moved.sent.send_if_due(step, change);
            }
        }
        if let Some(cluster) = self.current_cluster(step).filter(|_| allowed == Allowed::Everything) {
            while let Some(id) = self.next_surge_to_end(step, cluster)
                && let Some(moved) = self.table.get_mut(id)
            {
                surge::evict_old_pod(moved, step);
            }
        }
        let to_gate = self.table.of(requester).filter(|moved| match moved.is_queued() {
            true => moved.spec.is_nominated && allowed == Allowed::Everything,
            false => nomination::needs_webhook(moved),
        });
        let namespaces: BTreeSet<&Sym> = to_gate.map(|moved| &moved.spec.old.id.namespace).collect();
        step.desired
            .webhook
            .need(requester, namespaces.into_iter().cloned().collect());
    }

    fn next_surge_to_end(&self, step: &Step<'_>, cluster: &Cluster) -> Option<MoveId> {
        let own = || self.table.in_flight_of(&step.requester.id);
        let due = own().find(|moved| {
            surge::pod_to_evict(moved, cluster, step.now).is_some_and(|old| {
                let mut unanswered = own().filter(|other| *other.phase() == MovePhase::Requested);
                unanswered.all(|other| parallel::may_be_requested_together(cluster, &moved.spec, old, other))
            })
        });
        due.map(|moved| moved.id)
    }

    /// Takes the requester's verdict on a planned surge's replacement, which was `Altered` or has `Landed`.
    pub fn replacement_checked(&mut self, id: MoveId, pod: &Pod, result: Result<(), Refusal>, now: DateTime<Utc>) {
        if let Some(moved) = self.table.get_mut(id) {
            surge::replacement_checked(moved, pod, result, now);
        }
    }

    /// What has happened to the requester's moves since the last call. It also publishes their Events.
    pub fn take_events(&mut self, step: &mut Step<'_>) -> Vec<(MoveId, MoveEvent)> {
        let (requester, mut events) = (&step.requester.id, Vec::new());
        for moved in self.table.of_mut(requester) {
            for event in std::mem::take(&mut moved.events) {
                announce::announce(step, moved, &event);
                events.push((moved.id, event));
            }
        }
        for (id, event) in &events {
            match event {
                MoveEvent::Released | MoveEvent::Evicted => self.admission.throttles.note_success(requester),
                MoveEvent::Finished { .. } => self.table.repeat_if_called_off(*id),
                // A move may have failed its check because of this one.
                MoveEvent::Settled | MoveEvent::Requeued | MoveEvent::GivenUp(_) => self.retry_postponed(step),
                _ => {}
            }
        }
        events
    }

    /// The move for which a pod that is being created must get the scheduling gate. Only one pod does for each move.
    pub fn gate(&mut self, pod: &NewPod<'_>, now: DateTime<Utc>) -> Option<&Move> {
        self.table.gate(pod, now)
    }

    /// Call it once no pod has the gate.
    pub fn forget_gate(&mut self, gate: &OpenGate) {
        if let Some(moved) = self.table.get_mut(gate.of_move) {
            moved.open_gate = None;
        }
    }
}
