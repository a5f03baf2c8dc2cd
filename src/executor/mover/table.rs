//! The moves of all requesters, so that no two evict one pod or take too many pods of one workload.

use chrono::{DateTime, TimeDelta, Utc};
use hashbrown::{HashMap, HashSet};

use super::{
    Move, MoveEvent, MoveId, MovePhase, MoveSpec, Undo,
    method::{self, ClusterView, evict},
    moves::Attempts,
    nomination::{self, NewPod, OpenGate},
    outcome,
    replacement::ReplacementSearch,
};
use crate::{
    cluster::{Cluster, Workload},
    executor::RequesterId,
};

/// Longer than a silent watch takes to be closed and opened again.
const CACHE_LAG_TIMEOUT: TimeDelta = TimeDelta::minutes(6);

#[derive(Default)]
pub struct MoveTable {
    /// In the order in which they were submitted. A move stays for as long as its requester does, and after that for as
    /// long as it affects other moves.
    moves: Vec<Move>,
    /// Numbers the moves, and their starts.
    counter: u64,
}

/// Reading.
impl MoveTable {
    pub fn all(&self) -> impl Iterator<Item = &Move> + Clone {
        self.moves.iter()
    }

    pub fn get(&self, id: MoveId) -> Option<&Move> {
        self.all().find(|moved| moved.id == id)
    }

    pub fn of<'a>(&'a self, requester: &'a RequesterId) -> impl Iterator<Item = &'a Move> + Clone {
        self.all().filter(move |moved| moved.is_of(requester))
    }

    /// In the order in which they should start.
    pub fn queued<'a>(&'a self, requester: &'a RequesterId) -> impl Iterator<Item = &'a Move> + Clone {
        self.of(requester).filter(|moved| moved.is_queued())
    }

    /// In the order in which they started, with the finished ones.
    pub fn started<'a>(&'a self, requester: &'a RequesterId) -> Vec<&'a Move> {
        let mut started: Vec<_> = self.of(requester).filter(|moved| moved.has_started()).collect();
        started.sort_by_key(|moved| moved.record().start_order);
        started
    }

    pub fn in_flight(&self) -> impl Iterator<Item = &Move> + Clone {
        self.all().filter(|moved| moved.is_in_flight())
    }

    /// The UIDs of the pods that the requester must leave alone for now: those with a move in flight, and those that a drain
    /// is waiting for. A run may take minutes to come to a pod of its plan, so it gives those up to the drain.
    pub fn busy_pods<'a>(&'a self, requester: &'a RequesterId) -> impl Iterator<Item = &'a str> {
        let is_awaited = |moved: &Move| moved.spec.is_requested && moved.is_queued() && moved.requester.is_some();
        let busy =
            (self.all()).filter(move |moved| moved.is_in_flight() || (is_awaited(moved) && !moved.is_of(requester)));
        busy.map(Move::uid)
    }

    /// The moves that the requester follows.
    pub fn in_flight_of<'a>(&'a self, requester: &'a RequesterId) -> impl Iterator<Item = &'a Move> + Clone {
        (self.in_flight()).filter(move |moved| moved.is_of(requester) && !moved.tracking.is_abandoned)
    }

    /// The moves that are in flight, or that finished a moment ago and still have aftereffects.
    pub fn unsettled(&self) -> impl Iterator<Item = &Move> {
        (self.all()).filter(|moved| moved.is_in_flight() || moved.tracking.has_aftereffects)
    }

    pub fn has_aftereffects(&self, requester: &RequesterId) -> bool {
        self.of(requester).any(|moved| moved.tracking.has_aftereffects)
    }

    /// Whether the cache has yet to show an accepted eviction. If so it lags, and nothing may be decided on it.
    pub fn cache_lags(&self, now: DateTime<Utc>) -> bool {
        (self.all()).any(|moved| *moved.phase() == MovePhase::Accepted && now - moved.since() < CACHE_LAG_TIMEOUT)
    }

    /// Whether a requester is at work on the pod, as the old pod of a move or as its replacement.
    pub fn follows(&self, uid: &str) -> bool {
        let mut followed = self.in_flight().filter(|moved| !moved.tracking.is_abandoned);
        followed.any(|moved| moved.uid() == uid || moved.replacement().is_some_and(|pod| *pod.uid == *uid))
    }

    /// The gates that were given before this time, and are not known to be lifted. One that could be mistaken for a
    /// newer gate is left out until that is lifted, or is as old.
    pub fn gates_given_before(&self, time: DateTime<Utc>) -> Vec<OpenGate> {
        let open = self.all().filter_map(|moved| moved.open_gate.as_ref());
        let (old, new): (Vec<_>, Vec<_>) = open.partition(|gate| gate.given_at < time);
        let is_distinct = |gate: &&OpenGate| new.iter().all(|newer| !gate.resembles(newer));
        old.into_iter().filter(is_distinct).cloned().collect()
    }
}

/// Changing.
impl MoveTable {
    pub(super) fn next_number(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    pub(super) fn get_mut(&mut self, id: MoveId) -> Option<&mut Move> {
        self.moves.iter_mut().find(|moved| moved.id == id)
    }

    pub(super) fn of_mut<'a>(&'a mut self, requester: &'a RequesterId) -> impl Iterator<Item = &'a mut Move> {
        self.moves.iter_mut().filter(move |moved| moved.is_of(requester))
    }

    pub(super) fn in_flight_of_mut<'a>(&'a mut self, requester: &'a RequesterId) -> impl Iterator<Item = &'a mut Move> {
        (self.of_mut(requester)).filter(|moved| moved.is_in_flight() && !moved.tracking.is_abandoned)
    }

    /// Adds a move that an earlier process, or an earlier task of this one, has stored.
    pub(super) fn add_restored(&mut self, restored: Move, now: DateTime<Utc>) {
        let is_predecessor = |moved: &&mut Move| moved.requester.is_none() && moved.uid() == restored.uid();
        for moved in self
            .moves
            .iter_mut()
            .filter(is_predecessor)
            .filter(|moved| moved.is_in_flight())
        {
            moved.enter(MovePhase::Abandoned, now);
        }
        self.moves.push(restored);
    }

    /// Adds the moves to the end of the requester's queue, except for pods that it has taken on or given up already.
    pub(super) fn submit(&mut self, requester: &RequesterId, specs: Vec<MoveSpec>, now: DateTime<Utc>) {
        let is_withdrawn = |moved: &mut Move| moved.is_of(requester) && *moved.phase() == MovePhase::Withdrawn;
        let withdrawn = self.moves.extract_if(.., is_withdrawn);
        let mut withdrawn: Vec<Option<Move>> = withdrawn.map(Some).collect();
        let places = withdrawn.iter().flatten().enumerate();
        let places: HashMap<String, usize> = places.map(|(place, moved)| (moved.uid().to_owned(), place)).collect();
        let taken = self.of(requester).filter(|moved| !may_be_submitted_again(moved));
        let mut taken: HashSet<String> = taken.map(|moved| moved.uid().to_owned()).collect();
        for spec in specs.into_iter().filter(|spec| taken.insert(spec.old.id.uid.clone())) {
            let moved = match places.get(&spec.old.id.uid).and_then(|place| withdrawn[*place].take()) {
                Some(mut earlier) => {
                    earlier.spec = spec;
                    earlier.enter(MovePhase::QUEUED, now);
                    earlier
                }
                None => Move::queued(MoveId(self.next_number()), requester.clone(), spec),
            };
            self.moves.push(moved);
        }
        // Otherwise two moves that fail in turn could be planned again for ever.
        let was_tried = |moved: &Move| {
            moved.attempts != Attempts::default() || !moved.events.is_empty() || moved.open_gate.is_some()
        };
        self.moves.extend(withdrawn.into_iter().flatten().filter(was_tried));
    }

    /// Queues the move again, in its old place, if its surge was undone for a cause that may pass.
    pub(super) fn repeat_if_called_off(&mut self, id: MoveId) {
        let new_id = MoveId(self.next_number());
        let Some(place) = self.all().position(|moved| moved.id == id && may_be_repeated(moved)) else {
            return;
        };
        let undone = &self.moves[place];
        if let Some(requester) = undone.requester.clone() {
            let mut again = Move::queued(new_id, requester, undone.spec.clone());
            again.attempts.clone_from(&undone.attempts);
            self.moves.insert(place + 1, again);
        }
    }

    /// Brings every move up to date with the cluster. The move that started first has the first pick of new pods.
    pub(super) fn observe(&mut self, cluster: &Cluster, now: DateTime<Utc>) {
        let mut in_flight: Vec<usize> = (0..self.moves.len())
            .filter(|place| self.moves[*place].is_in_flight())
            .collect();
        in_flight.sort_unstable_by_key(|place| self.moves[*place].record().start_order);
        for place in in_flight {
            let (before, rest) = self.moves.split_at_mut(place);
            let Some((moved, after)) = rest.split_first_mut() else {
                continue;
            };
            let search = ReplacementSearch {
                other_moves: [before, after],
            };
            let view = ClusterView { cluster, search, now };
            if !moved.tracking.is_abandoned {
                method::observe(moved, &view);
                nomination::take_gate_back_if_refused(moved, cluster, now);
                nomination::keep_gate_if_altered(moved);
            } else if !(evict::is_unseen(moved, &view) && must_outlast_its_requester(moved, now)) {
                moved.enter(MovePhase::Abandoned, now);
            }
        }
        for moved in self.moves.iter_mut().filter(|moved| moved.requester.is_some()) {
            moved.watch_replacement(cluster, now);
        }
        for moved in self.moves.iter_mut().filter(|moved| moved.tracking.has_aftereffects) {
            if !outcome::has_aftereffects(moved, cluster, now) {
                moved.tracking.has_aftereffects = false;
                moved.events.push(MoveEvent::Settled);
            }
        }
        self.forget_moves_without_effect();
    }

    /// Stops following the requester's moves. Those that the cache does not show yet stay in flight until it does,
    /// since nothing else tells other requesters that these pods are going.
    pub(super) fn stop_following(&mut self, requester: &RequesterId, now: DateTime<Utc>) {
        for moved in self.in_flight_of_mut(requester) {
            moved.tracking.is_abandoned = true;
            if moved.phase().undo() == Undo::ConfirmEviction {
                evict::doubt(moved, now + evict::LATE_REQUEST_TIMEOUT, now);
            }
            if !must_outlast_its_requester(moved, now) {
                moved.enter(MovePhase::Abandoned, now);
            }
        }
    }

    pub(super) fn detach(&mut self, requester: &RequesterId, now: DateTime<Utc>) {
        self.stop_following(requester, now);
        self.of_mut(requester).for_each(|moved| moved.requester = None);
        self.forget_moves_without_effect();
    }

    fn forget_moves_without_effect(&mut self) {
        if self.all().all(|moved| moved.requester.is_some()) {
            return;
        }
        let busy: HashSet<Workload> = self
            .in_flight()
            .filter_map(|moved| moved.spec.old.workload.clone())
            .collect();
        self.moves.retain(|moved| {
            // A move in flight could take this one's replacement for its own.
            let could_be_mistaken = || {
                moved
                    .spec
                    .old
                    .workload
                    .as_ref()
                    .is_some_and(|workload| busy.contains(workload))
            };
            moved.requester.is_some()
                || moved.is_in_flight()
                || moved.tracking.has_aftereffects
                || moved.open_gate.is_some()
                || (moved.record().replacement.is_some() && could_be_mistaken())
        });
    }

    /// Whether a pod that is being created must get the scheduling gate. Only one pod does for each move.
    pub(super) fn gate(&mut self, pod: &NewPod<'_>, now: DateTime<Utc>) -> Option<&Move> {
        let place = self
            .moves
            .iter_mut()
            .position(|moved| nomination::gate(moved, pod, now))?;
        self.moves.get(place)
    }
}

fn may_be_repeated(moved: &Move) -> bool {
    may_be_submitted_again(moved) && !moved.spec.is_requested
}

/// For a requested move, it is up to the requester whether and when a surge that was undone is tried again.
fn may_be_submitted_again(moved: &Move) -> bool {
    let cause = moved.record().rollback.as_ref().filter(|_| !moved.is_in_flight());
    cause.is_some_and(|cause| cause.reason.allows_retry() || moved.spec.is_requested)
}

fn must_outlast_its_requester(moved: &Move, now: DateTime<Utc>) -> bool {
    match moved.phase() {
        MovePhase::Unconfirmed { look_up_at } => now < *look_up_at,
        MovePhase::Accepted => now - moved.since() < CACHE_LAG_TIMEOUT,
        _ => false,
    }
}
