//! Starts a move: record the intent, wait for the taints, take the turn, have a planned move checked again, and send
//! the first request.

use chrono::{DateTime, Utc};

use super::{
    Cancellation, MoveEvent, MoveId, MovePhase, MoveSpec, Mover, Record, Restrictions, admission::other_requesters,
    journal, method, replacement,
};
use crate::{
    api::{RecordedPhase, SkipReason},
    executor::{RequesterId, Step},
    plan::Refusal,
};

impl Mover {
    /// Starts the first queued move that may start, or takes it one step closer. A planned move is returned in place
    /// of being started, for the requester to `take_turn`, check it, and `start` or `postpone` it.
    pub fn start_next(&mut self, step: &mut Step<'_>, restrictions: &Restrictions) -> Option<MoveId> {
        let (requester, cluster) = (&step.requester.id, self.current_cluster(step)?);
        let candidates = self.admission.candidates(&self.table, step, restrictions)?;
        let Some(first) = candidates.first(self.table.queued(requester)) else {
            drop(candidates);
            other_requesters::give_up_after_waiting(&self.admission, &mut self.table, step, cluster);
            return None;
        };
        let (id, known) = (first.id, first.spec.old.pod.clone());
        let present = first.spec.old.id.find_running(cluster);
        let may_send = present.is_some_and(|pod| candidates.may_send(first, pod));
        let is_recorded = present.is_some_and(|pod| journal::is_recorded(&self.table, cluster, first, pod));
        drop(candidates);

        let first = self.table.get_mut(id)?;
        let Some(pod) = present else {
            first.cancel(
                Cancellation::Drop(Refusal::new(SkipReason::Changed, "the pod has gone")),
                step.now,
            );
            return None;
        };
        (first.spec.old.pod, first.attempts.waiting_for_others_since) = (Some(pod.clone()), None);
        // If its readiness has changed, it was chosen by the pacing rules for the other state.
        if known.is_none_or(|known| known.is_ready() != pod.is_ready()) || !may_send {
            return None;
        }
        first.journal.is_awaited = !is_recorded;
        if !is_recorded || !step.desired.taints.are_in_force(requester, cluster, step.now) {
            return None;
        }
        if first.spec.plan.is_some() {
            return Some(id);
        }
        // It takes no turn, since it relies on no prediction.
        self.start(step, id, restrictions);
        None
    }

    /// For a requester whose moves belong to no plan: starts as many as may start.
    pub fn start_all(&mut self, step: &mut Step<'_>, restrictions: &Restrictions) {
        let mut effects_before = None;
        while effects_before.replace(step.effects.len()) != Some(step.effects.len()) {
            self.start_next(step, restrictions);
        }
    }

    /// While a requester has the turn no other starts a move, so its check accounts for every move before it.
    pub fn take_turn(&mut self, step: &Step<'_>, id: MoveId) -> bool {
        let spec = self.table.get(id).map(|moved| &moved.spec);
        let nominated = spec
            .filter(|spec| spec.is_nominated)
            .and_then(|spec| spec.old.pod.clone());
        self.admission.turn.request(step.requester, nominated);
        let is_next = self.next_to_start(step.now) == Some(&step.requester.id);
        if is_next {
            self.admission.turn.take(&step.requester.id);
        }
        is_next
    }

    pub fn end_turn(&mut self, requester: &RequesterId) {
        self.admission.turn.end(requester);
    }

    /// The waiting requester that could start a move if it were stepped now.
    pub fn next_to_start(&self, now: DateTime<Utc>) -> Option<&RequesterId> {
        self.admission.next_to_start(&self.table, now)
    }

    /// Gives a queued move the spec that its check has found. It may have to be recorded again before it starts.
    pub fn revise(&mut self, id: MoveId, mut spec: MoveSpec) {
        if let Some(queued) = self.table.get_mut(id).filter(|moved| moved.is_queued()) {
            // A plan of reseat 0.2.0 has no goal for some moves for which a check finds one.
            (spec.plan, spec.goal) = (queued.spec.plan.take(), queued.spec.goal.take());
            queued.spec = spec;
        }
    }

    /// Sends the move's first request, if it may still start: a check takes time, in which anything may change.
    pub fn start(&mut self, step: &mut Step<'_>, id: MoveId, restrictions: &Restrictions) {
        let due = || {
            let (cluster, queued) = (self.current_cluster(step)?, self.table.get(id)?);
            let (known, pod) = (queued.spec.old.pod.as_ref()?, queued.spec.old.id.find_running(cluster)?);
            let candidates = self.admission.candidates(&self.table, step, restrictions)?;
            let is_due = pod.is_ready() == known.is_ready()
                && candidates.first([queued].into_iter()).is_some()
                && journal::is_recorded(&self.table, cluster, queued, known)
                && step.desired.taints.are_in_force(&step.requester.id, cluster, step.now)
                && method::can_begin(queued.spec.method, cluster, pod);
            is_due.then(|| (cluster, pod, replacement::intent(cluster, &queued.spec, known)))
        };
        let Some((cluster, pod, intent)) = due() else { return };
        let record = Record {
            phase: RecordedPhase::Intended,
            start_order: self.table.next_number(),
            started_at: step.now,
            intent,
            ..Record::default()
        };
        let Some(moved) = self.table.get_mut(id) else { return };
        moved.begin(record, step.limits, step.memory);
        if moved.spec.is_nominated {
            moved.tracking.nomination.expect_replacement();
        }
        // Not sooner, or a new plan would undo what the check chose, again and again.
        if (moved.spec.plan.as_ref()).is_some_and(|origin| origin.assumed != moved.spec.assumed) {
            moved.events.push(MoveEvent::Diverged);
        }
        method::begin(moved, step, cluster, pod);
    }

    /// For a queued move that failed its check. It is given up once `allowed_failures` of those have counted.
    pub fn postpone(&mut self, id: MoveId, refusal: Refusal, allowed_failures: Option<u8>, now: DateTime<Utc>) {
        let Some(queued) = self.table.get_mut(id).filter(|moved| moved.is_queued()) else {
            return;
        };
        queued.attempts.failed_checks += u8::from(allowed_failures.is_some());
        match allowed_failures {
            Some(allowed) if queued.attempts.failed_checks > allowed => queued.give_up(refusal, now),
            _ => queued.enter(MovePhase::Queued { is_postponed: true }, now),
        }
    }

    pub fn retry_postponed(&mut self, step: &Step<'_>) {
        for queued in self.table.of_mut(&step.requester.id).filter(|moved| moved.is_queued()) {
            queued.enter(MovePhase::QUEUED, step.now);
        }
    }
}
