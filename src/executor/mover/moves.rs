//! One move: what was asked for, the phase that it is in, and what has happened in it.

use std::{mem::discriminant, sync::Arc};

use chrono::{DateTime, TimeDelta, Utc};

use super::{
    Cancellation, MoveEvent, MovePhase, MoveSpec, Record, Undo,
    journal::JournalState,
    method::ClusterView,
    nomination::{Nomination, OpenGate},
    outcome,
    stability::{self, Failure, Stability},
};
use crate::{
    api::{Intent, Limits, MoveResult, Outcome, RecordedPhase, Rollback},
    cluster::{Cluster, Owner, OwnerKind, Pod, Sym},
    executor::{Memory, RequesterId, sent_changes::SentChanges},
    plan::Refusal,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MoveId(pub(super) u64);

#[derive(Clone, Debug)]
pub struct Move {
    pub id: MoveId,
    pub spec: MoveSpec,
    /// Only `enter` changes it, and keeps the record in step.
    phase: MovePhase,
    record: Record,
    /// When the release, the eviction or the undo began or, once the eviction is accepted, when that was learnt.
    since: DateTime<Utc>,
    /// None once the requester is no longer stepped.
    pub(super) requester: Option<RequesterId>,
    pub(super) tracking: Tracking,
    /// The gate that the webhook gave, until that is known to be lifted. The table keeps the move for as long.
    pub(super) open_gate: Option<OpenGate>,
    pub(super) attempts: Attempts,
    pub(super) journal: JournalState,
    pub(super) sent: SentChanges,
    /// Those that the requester has yet to take.
    pub(super) events: Vec<MoveEvent>,
}

/// What following a started move takes. A restored move works it out again.
#[derive(Clone, Debug, Default)]
pub struct Tracking {
    /// As the cache last showed it.
    pub replacement: Option<Arc<Pod>>,
    /// The nodes on which a surge's replacement is known to help.
    pub helps_on: Vec<Sym>,
    /// The UID of an altered replacement that is known to fit on some node.
    pub known_to_fit: Option<Box<str>>,
    pub nomination: Nomination,
    pub stability: Stability,
    /// Why an evicted pod's replacement is given up.
    pub failure: Option<Failure>,
    /// An earlier move of the workload went wrong, so another rollback says nothing about other workloads.
    pub has_failed_before: bool,
    pub timing: Timing,
    /// `ready_timeout` counts from here: when a surge began, or when the evicted pod had gone or should have.
    pub waiting_since: Option<DateTime<Utc>>,
    /// The workload was scaled, rolled out or deleted during the move, so a miss says nothing about the prediction.
    pub workload_changed: bool,
    /// The surge is undone for this cause as soon as it can be.
    pub cancelled: Option<Rollback>,
    /// Why it is not known whether the last request took effect.
    pub doubt: Option<String>,
    /// Until when an eviction that an earlier process sent may still take effect.
    pub earlier_eviction_until: DateTime<Utc>,
    /// The requester has stopped following the move. It is in flight only until the cache shows its eviction.
    pub is_abandoned: bool,
    pub has_aftereffects: bool,
}

/// The requester's limits as they were when the move began.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    pub ready_timeout: TimeDelta,
    pub stable_for: TimeDelta,
    pub longest_wait: TimeDelta,
}

/// They outlast a plan, and a return to the queue.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attempts {
    pub failed_checks: u8,
    /// Evictions that the API server did not carry out.
    pub failed_evictions: u32,
    pub not_before: DateTime<Utc>,
    pub waiting_for_others_since: Option<DateTime<Utc>>,
    /// Set when the eviction is not sent, or not sent again.
    pub final_refusal: Option<Refusal>,
}

/// Reading.
impl Move {
    pub fn phase(&self) -> &MovePhase {
        &self.phase
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn since(&self) -> DateTime<Utc> {
        self.since
    }

    pub fn uid(&self) -> &str {
        &self.spec.old.id.uid
    }

    pub fn replacement(&self) -> Option<&Arc<Pod>> {
        self.tracking.replacement.as_ref()
    }

    pub fn is_of(&self, requester: &RequesterId) -> bool {
        self.requester.as_ref() == Some(requester)
    }

    pub fn is_queued(&self) -> bool {
        matches!(self.phase, MovePhase::Queued { .. })
    }

    /// Whether its release or its eviction was or may have been sent.
    pub fn has_started(&self) -> bool {
        self.record.phase != RecordedPhase::Approved
    }

    /// Whether it is known to have changed something.
    pub fn has_begun(&self) -> bool {
        !matches!(self.record.phase, RecordedPhase::Approved | RecordedPhase::Intended)
    }

    pub fn is_in_flight(&self) -> bool {
        self.phase.undo() != Undo::Nothing
    }

    pub fn is_evicted(&self) -> bool {
        matches!(self.record.phase, RecordedPhase::Evicted | RecordedPhase::Finished) && self.record.rollback.is_none()
    }

    /// Whether it is a surge that is expected to end in an eviction, and has not yet.
    pub fn is_surging(&self) -> bool {
        self.spec.is_surge() && self.is_in_flight() && !self.is_evicted() && self.record.rollback.is_none()
    }

    /// Whether it is a surge that was cancelled, and whose undo has not begun.
    pub fn is_cancelled(&self) -> bool {
        self.is_surging() && self.tracking.cancelled.is_some()
    }

    /// Whether the API server has yet to answer its release or its eviction.
    pub fn is_asking(&self) -> bool {
        matches!(self.phase, MovePhase::Releasing | MovePhase::Requested)
    }

    /// Why it is not known whether its request took effect.
    pub fn doubt(&self) -> Option<&str> {
        let is_unconfirmed = matches!(self.phase.undo(), Undo::ConfirmRelease | Undo::ConfirmEviction);
        self.tracking.doubt.as_deref().filter(|_| is_unconfirmed)
    }

    pub fn is_shown_by_cache(&self) -> bool {
        use MovePhase::*;
        self.is_evicted() && matches!(self.phase, AwaitingReplacement | Scheduling | Starting | Finished(_))
    }

    /// Whether the scheduler has yet to try the replacement.
    pub fn awaits_scheduler(&self) -> bool {
        let is_untried = |pod: &Arc<Pod>| pod.node.is_none() && !pod.is_unschedulable();
        self.is_in_flight() && self.record.rollback.is_none() && self.replacement().is_none_or(is_untried)
    }

    /// Whether the move will go wrong unless something changes.
    pub fn is_off_course(&self) -> bool {
        let is_misplaced = |pod: &Arc<Pod>| pod.is_unschedulable() || self.came_back(pod);
        self.is_in_flight() && self.replacement().is_some_and(is_misplaced)
    }

    /// Whether it counts toward `limits.inFlight` and the slow start. One that is past `readyTimeout`, and waits only
    /// for its workload's `minReadySeconds`, holds no other workload back.
    pub fn uses_a_slot(&self, now: DateTime<Utc>) -> bool {
        let Tracking { stability, timing, .. } = &self.tracking;
        !(self.is_overdue(now) && (stability.ready_since()).is_some_and(|since| now - since >= timing.stable_for))
    }

    /// Whether its old pod was evicted, and still has its room on its node.
    pub fn is_old_pod_stopping(&self, cluster: &Cluster, now: DateTime<Utc>) -> bool {
        self.is_evicted()
            && self
                .spec
                .old
                .id
                .find_in(cluster)
                .is_some_and(|pod| pod.is_stopping(now))
    }

    pub fn has_aftereffects(&self) -> bool {
        self.tracking.has_aftereffects
    }

    /// The kind of the old pod's controller.
    pub(super) fn owner_kind(&self) -> Option<OwnerKind> {
        (self.record.intent.owner.as_ref()).map(|owner| OwnerKind::of(&owner.kind))
    }

    pub(super) fn is_overdue(&self, now: DateTime<Utc>) -> bool {
        (self.tracking.waiting_since).is_some_and(|since| now - since >= self.tracking.timing.ready_timeout)
    }

    pub(super) fn came_back(&self, pod: &Pod) -> bool {
        self.record.intent.must_leave && pod.node.is_some() && pod.node == self.spec.old.node
    }

    /// The old pod's controller, unless it has gone or is being deleted.
    pub(super) fn owner<'c>(&self, cluster: &'c Cluster) -> Option<&'c Owner> {
        let recorded = self.record.intent.owner.as_ref()?;
        let (kind, name) = (recorded.kind.as_str().into(), recorded.name.as_str().into());
        let owner = cluster.owner(&self.spec.old.id.namespace, &kind, &name);
        owner.filter(|owner| owner.uid == *recorded.uid && !owner.deleting)
    }

    /// The workload's pods that are not terminating: those of the old pod's controller, and the others.
    pub(super) fn workload_pods<'c>(&self, cluster: &'c Cluster) -> (Vec<&'c Arc<Pod>>, Vec<&'c Arc<Pod>>) {
        let owner_uid = self.record.intent.owner.as_ref().map(|owner| owner.uid.as_str());
        let pods = (self.spec.old.workload.iter()).flat_map(|workload| cluster.pods_of(workload));
        pods.filter(|pod| !pod.is_terminating())
            .partition(|pod| pod.controller().map(|controller| controller.uid.as_str()) == owner_uid)
    }
}

/// Changing.
impl Move {
    pub(super) fn queued(id: MoveId, requester: RequesterId, spec: MoveSpec) -> Self {
        Self {
            id,
            spec,
            phase: MovePhase::QUEUED,
            record: Record::default(),
            since: DateTime::default(),
            requester: Some(requester),
            tracking: Tracking::default(),
            open_gate: None,
            attempts: Attempts::default(),
            journal: JournalState::default(),
            sent: SentChanges::default(),
            events: Vec::new(),
        }
    }

    /// Gives the move the record with which it starts, or with which an earlier process left it.
    pub(super) fn begin(&mut self, record: Record, limits: &Limits, memory: &Memory) {
        let Intent {
            assumed,
            ready_before_surge,
            ..
        } = &record.intent;
        self.tracking = Tracking {
            helps_on: Vec::from_iter(assumed.as_deref().map(Sym::from)),
            waiting_since: ready_before_surge.map(|_| record.started_at),
            has_failed_before: (self.spec.old.workload.as_ref()).is_some_and(|workload| memory.has_failed(workload)),
            timing: Timing {
                ready_timeout: limits.ready_timeout(),
                stable_for: limits.stable_for(),
                longest_wait: limits.longest_wait(),
            },
            ..Tracking::default()
        };
        (self.since, self.record) = (record.started_at, record);
    }

    /// The one writer of the phase. It notes in the record, and in the events, what the change means.
    pub(super) fn enter(&mut self, phase: MovePhase, now: DateTime<Utc>) {
        use MovePhase::*;
        let is_new = discriminant(&phase) != discriminant(&self.phase);
        if is_new && matches!(phase, Releasing | Requested | Undoing | Accepted | Evacuating { .. }) {
            self.since = now;
        }
        self.phase = phase;
        match self.phase {
            Queued { .. } | Withdrawn | Skipped(_) => (self.record, self.tracking) = Default::default(),
            Surging(_) | Undoing if self.record.phase == RecordedPhase::Intended => {
                self.record.phase = RecordedPhase::Released;
                self.events.push(MoveEvent::Released);
            }
            Finished(outcome) if self.record.phase != RecordedPhase::Finished => self.finish(outcome, now),
            _ if self.phase.undo() == Undo::FollowToEnd => self.count_as_evicted(now),
            _ => {}
        }
    }

    fn finish(&mut self, outcome: Outcome, now: DateTime<Utc>) {
        if outcome != Outcome::RolledBack {
            self.count_as_evicted(now);
        }
        let record = &mut self.record;
        (record.phase, record.outcome, record.finished_at) = (RecordedPhase::Finished, Some(outcome), Some(now));
        self.record.has_failed = outcome::has_failed(self, now);
        self.record.result = outcome::result(self);
        self.tracking.has_aftereffects = true;
        self.tracking.stability.forget_restarts();
        let went_wrong = outcome::went_wrong(self);
        self.events.push(MoveEvent::Finished { went_wrong });
    }

    /// Looks at the replacement of a move that has worked, and takes that result back if it has crashed since.
    pub(super) fn watch_replacement(&mut self, cluster: &Cluster, now: DateTime<Utc>) {
        // A Job's pod is meant to end.
        if self.record.result != Some(MoveResult::Worked) || self.owner_kind().is_some_and(OwnerKind::may_finish) {
            return;
        }
        let found = (self.record.replacement.as_ref()).and_then(|name| cluster.pod(&self.spec.old.id.namespace, name));
        let is_same = |pod: &Pod| self.replacement().is_none_or(|known| known.uid == pod.uid);
        let Some(pod) = found.filter(|pod| is_same(pod) && !pod.is_terminating()) else {
            return;
        };
        self.tracking.stability.observe(Some(pod), now);
        if let Err(failure) = stability::check_after_finish(self, pod, now) {
            self.tracking.failure = Some(failure);
            let record = &mut self.record;
            (record.outcome, record.result) = (Some(Outcome::NotReady), Some(MoveResult::Failed));
            (record.has_failed, record.finished_at) = (true, Some(now));
            self.enter(MovePhase::Finished(Outcome::NotReady), now);
            self.events.push(MoveEvent::ReplacementCrashed);
        }
    }

    pub(super) fn count_as_evicted(&mut self, now: DateTime<Utc>) {
        if matches!(self.record.phase, RecordedPhase::Intended | RecordedPhase::Released) {
            (self.record.phase, self.record.evicted_at) = (RecordedPhase::Evicted, Some(now));
            self.events.push(MoveEvent::Evicted);
        }
    }

    /// Takes a queued move out of the queue.
    pub(super) fn cancel(&mut self, cancellation: Cancellation, now: DateTime<Utc>) {
        let phase = match cancellation {
            Cancellation::Skip(refusal) => MovePhase::Skipped(refusal),
            Cancellation::Drop(refusal) if self.spec.is_approved() => MovePhase::Skipped(refusal),
            Cancellation::Drop(_) | Cancellation::Withdraw => MovePhase::Withdrawn,
        };
        self.enter(phase, now);
        self.events.push(MoveEvent::Dropped);
    }

    /// Takes a move that has changed nothing out of the queue, or out of flight, for good.
    pub(super) fn give_up(&mut self, refusal: Refusal, now: DateTime<Utc>) {
        self.enter(MovePhase::Skipped(refusal.clone()), now);
        self.events.push(MoveEvent::GivenUp(refusal));
    }

    pub(super) fn note_doubt(&mut self, doubt: String) {
        if self.tracking.doubt.as_ref() != Some(&doubt) {
            self.tracking.doubt = Some(doubt);
            self.events.push(MoveEvent::InDoubt);
        }
    }

    pub(super) fn note_rollback(&mut self, cause: Rollback) {
        self.record.rollback = Some(cause);
    }

    /// A webhook has answered the eviction by starting to move the pod itself.
    pub(super) fn note_evacuation(&mut self) {
        self.record.intent.evacuates = true;
    }

    /// Looks for the replacement among the pods of the same owner.
    pub(super) fn find_replacement(&mut self, view: &ClusterView<'_>, siblings: &[&Arc<Pod>]) {
        let found = view.search.replacement_of(self, siblings);
        let name = found.map(|pod| pod.name.to_string());
        let node = found.and_then(|pod| pod.node.clone());
        if (&name, &node) != (&self.record.replacement, &self.record.to) {
            let is_as_assumed = (node.as_ref().zip(self.assumed_node())).is_none_or(|(node, assumed)| *node == assumed);
            self.events.push(MoveEvent::ReplacementChanged { is_as_assumed });
            (self.record.replacement, self.record.to) = (name, node);
        }
        self.tracking.replacement = found.cloned();
        self.tracking.stability.observe(found.map(|pod| &**pod), view.now);
        (self.tracking.nomination).note_replacement(found.map(|pod| &**pod), siblings, &self.record.intent);
    }
}
