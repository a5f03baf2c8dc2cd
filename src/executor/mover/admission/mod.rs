//! Which queued move may start now. Whether it should be made at all is for its requester to say.

pub mod other_requesters;
pub mod pacing;
pub mod parallel;
mod reservations;
mod throttle;
mod turn;

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use hashbrown::HashSet;

use self::{reservations::Reservations, throttle::Throttles, turn::Turn};
use super::{Move, MoveId, MovePhase, MoveTable, Undo};
use crate::{
    cluster::{Cluster, Pod},
    executor::{RequesterId, Step},
};

/// How long the next move waits for the last replacement to be bound. After that, it assumes the predicted node.
const BINDING_TIMEOUT: TimeDelta = TimeDelta::seconds(3);
/// The same for the answer to the last eviction. It covers a healthy API server, so that replacements are scheduled in
/// the order in which they were predicted. A slow webhook in one namespace costs the others no more than this.
const ANSWER_TIMEOUT: TimeDelta = TimeDelta::milliseconds(250);
/// How many evictions one write of the journal allows. After a crash, a pod among them that someone else deleted cannot
/// be told from an evicted one, so they should be few.
const BATCH: usize = 20;
/// Each write stores the whole journal again, so a long queue takes larger batches, and needs only about this many.
const MAX_BATCHES: usize = 10;

#[derive(Default)]
pub struct Admission {
    pub turn: Turn,
    pub reservations: Reservations,
    pub throttles: Throttles,
}

/// What a requester forbids at the moment, beyond its limits.
#[derive(Default)]
pub struct Restrictions {
    /// As during a slow start. Urgent moves are exempt.
    pub only_pods_that_are_down: bool,
    /// The queued moves that must wait for earlier ones.
    pub waiting: HashSet<MoveId>,
}

/// Judges the queued moves of one requester, at one moment.
pub struct Candidates<'a> {
    admission: &'a Admission,
    step: &'a Step<'a>,
    cluster: &'a Cluster,
    restrictions: &'a Restrictions,
    only_urgent: bool,
    /// Of all requesters.
    unsettled: Vec<&'a Move>,
    /// The UIDs of the pods that another move has, or that have a patch without an answer.
    busy_pods: HashSet<&'a str>,
}

impl Admission {
    /// None if the requester may start no move at all.
    pub fn candidates<'a>(
        &'a self,
        table: &'a MoveTable,
        step: &'a Step<'a>,
        restrictions: &'a Restrictions,
    ) -> Option<Candidates<'a>> {
        let requester = &step.requester.id;
        let in_flight = table
            .in_flight_of(requester)
            .filter(|moved| moved.uses_a_slot(step.now));
        let is_full = in_flight.count() >= step.limits.in_flight();
        // Only the default makes way for urgent moves.
        let has_urgent_move = || table.queued(requester).any(|queued| queued.spec.is_urgent());
        if self.throttles.must_wait(requester, step.now)
            || (is_full && (step.limits.in_flight.is_some() || !has_urgent_move()))
        {
            return None;
        }
        let patched = table.of(requester).flat_map(|moved| moved.sent.unanswered());
        Some(Candidates {
            admission: self,
            cluster: step.cluster.ok()?,
            step,
            restrictions,
            only_urgent: is_full,
            unsettled: table.unsettled().collect(),
            busy_pods: table.busy_pods(requester).chain(patched).collect(),
        })
    }

    /// The waiting requester that could start a move if it were stepped now.
    pub fn next_to_start(&self, table: &MoveTable, now: DateTime<Utc>) -> Option<&RequesterId> {
        let (requester, nominated) = self.turn.next()?;
        let mut placing = table.in_flight().filter(|moved| is_being_placed(moved, now));
        (placing.all(|other| nominated.is_some_and(|pod| parallel::may_be_bound_together(pod, other))))
            .then_some(requester)
    }

    /// Reserves the pods of the move that awaits the journal, and of those that are likely to follow it.
    pub fn reserve_batch(&mut self, table: &MoveTable, requester: &RequesterId) -> HashSet<MoveId> {
        // A workload gives up few pods at a time, so every workload's first move comes before any second one.
        let mut moves_per_workload = BTreeMap::<_, usize>::new();
        let mut ranked = Vec::new();
        for queued in table.queued(requester) {
            let round = moves_per_workload.entry(&queued.spec.old.workload).or_default();
            *round += 1;
            ranked.push(((!queued.journal.is_awaited, *round), queued));
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        let batch = BATCH.max((table.started(requester).len() + ranked.len()) / MAX_BATCHES);
        let reserved = ranked
            .into_iter()
            .filter(|(_, queued)| self.reservations.reserve(requester, queued.uid()));
        reserved.take(batch).map(|(_, queued)| queued.id).collect()
    }
}

/// Whether the replacement is about to be bound. Where it goes may change the prediction for the next move.
fn is_being_placed(moved: &Move, now: DateTime<Utc>) -> bool {
    let waited = now - moved.since();
    moved.awaits_scheduler()
        && if moved.is_asking() || moved.phase().undo() == Undo::ConfirmEviction {
            waited < ANSWER_TIMEOUT
        } else {
            waited < BINDING_TIMEOUT && moved.owner_kind().is_some_and(|kind| kind.replaces_pod_at_once())
        }
}

impl Candidates<'_> {
    /// The first of the queued moves that could start now.
    pub fn first<'m>(&self, mut queued: impl Iterator<Item = &'m Move>) -> Option<&'m Move> {
        let mut paced = HashSet::new();
        queued.find(|queued| {
            let Some(pod) = &queued.spec.old.pod else { return true };
            let group = pacing::group(&queued.spec, pod);
            if paced.contains(&group) || !self.is_free_to_try(queued, pod) {
                return false;
            }
            let must_wait = pacing::must_wait(&self.unsettled, self.cluster, &queued.spec, pod, self.step.limits);
            if must_wait && group.is_some() {
                paced.insert(group);
            }
            !must_wait
        })
    }

    fn is_free_to_try(&self, queued: &Move, pod: &Pod) -> bool {
        let (step, restrictions) = (self.step, self.restrictions);
        *queued.phase() == MovePhase::QUEUED
            && !restrictions.waiting.contains(&queued.id)
            && (queued.spec.is_urgent()
                || !(self.only_urgent || (restrictions.only_pods_that_are_down && pod.is_ready())))
            && step.now >= queued.attempts.not_before
            && (!queued.spec.is_nominated || step.desired.webhook.is_in_force(&step.requester.id, &pod.namespace))
            && !self.busy_pods.contains(queued.uid())
            && !(self.admission.reservations).is_of_another(&step.requester.id, queued.uid())
    }

    /// Whether the move's request may be sent beside those of the requester's that have no answer yet.
    pub fn may_send(&self, queued: &Move, pod: &Pod) -> bool {
        let mut asking =
            (self.unsettled.iter()).filter(|other| other.is_asking() && other.requester == queued.requester);
        asking.all(|other| parallel::may_be_requested_together(self.cluster, &queued.spec, pod, other))
    }
}
