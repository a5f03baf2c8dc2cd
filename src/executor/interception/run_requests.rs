//! The requests that one run has taken from the table.

use chrono::{DateTime, Utc};
use hashbrown::HashSet;

use super::{
    EvictionRequests, RequestGroup,
    moves::{MovesByPod, WantedMove},
    request::Request,
    tracked::TrackedRequest,
};
use crate::{
    api::{AdmitReason, EvictionRequest, RequestOutcome},
    cluster::Cluster,
    executor::{RequesterId, mover::MoveId},
    plan::{EvictionCase, Interceptor, Placer},
};

/// More pods than a node has, and few enough for the status to list each. Further ones get another run.
const MAX_REQUESTS_PER_RUN: usize = 256;

pub struct RunRequests {
    pub group: RequestGroup,
    /// In the order in which they were asked for.
    tracked: Vec<TrackedRequest>,
    /// The UIDs of the other pods of their workloads that are going, although the cache may not show that.
    leaving: HashSet<String>,
}

impl RunRequests {
    pub fn new(group: RequestGroup, tracked: Vec<TrackedRequest>) -> Self {
        let leaving = HashSet::new();
        Self {
            group,
            tracked,
            leaving,
        }
    }

    pub fn find(&self, uid: &str) -> Option<&TrackedRequest> {
        self.tracked.iter().find(|tracked| tracked.request.pod.uid == uid)
    }

    pub fn holds_any(&self) -> bool {
        self.tracked.iter().any(TrackedRequest::is_held)
    }

    pub fn rows(&self) -> Vec<EvictionRequest> {
        self.tracked.iter().map(TrackedRequest::row).collect()
    }

    /// Returns whether the table had anything new.
    pub fn exchange(
        &mut self,
        run: &RequesterId,
        table: &mut EvictionRequests,
        takes_more: bool,
        now: DateTime<Utc>,
    ) -> bool {
        for tracked in self.tracked.iter_mut().filter(|tracked| tracked.is_changed) {
            tracked.is_changed = false;
            match &tracked.ending {
                None => table.update(run, &self.group, &tracked.request, now),
                Some((RequestOutcome::Withdrawn, _)) => table.withdraw(run, &tracked.request.pod.uid),
                Some(_) => {}
            }
        }
        let room = MAX_REQUESTS_PER_RUN.saturating_sub(self.tracked.len());
        let mut is_changed = false;
        for request in table.take(run, &self.group, if takes_more { room } else { 0 }) {
            match self
                .tracked
                .iter_mut()
                .find(|known| known.request.pod.uid == request.pod.uid)
            {
                Some(known) if known.request == request => continue,
                Some(known) if known.request.asked_at >= request.asked_at => known.request = request,
                // It was asked for anew, after it had been withdrawn or refused by a budget.
                Some(known) => *known = TrackedRequest::new(request),
                None => self.tracked.push(TrackedRequest::new(request)),
            }
            is_changed = true;
        }
        let held = self.tracked.iter().filter(|tracked| tracked.is_held());
        let workloads: HashSet<_> = held.filter_map(|tracked| tracked.request.workload.as_ref()).collect();
        self.leaving = table.leaving(&workloads, now);
        is_changed
    }

    pub fn admit_all(&mut self, reason: AdmitReason, message: &str) {
        for tracked in &mut self.tracked {
            tracked.admit(reason, message.to_owned(), tracked.request.is_last_replica);
        }
    }

    /// Ends the requests whose pod has gone, and those of a drain that was called off.
    pub fn note_endings(&mut self, moves: &MovesByPod<'_>, cluster: &Cluster) {
        let node = self.group.node.as_ref().and_then(|name| cluster.node(name));
        let is_called_off = node.is_some_and(|node| !node.is_closed_for_drain());
        for tracked in self.tracked.iter_mut().filter(|tracked| tracked.ending.is_none()) {
            let last = moves.get(&*tracked.request.pod.uid).and_then(|moves| moves.last());
            let has_gone = tracked.request.pod.find_running(cluster).is_none();
            match last {
                Some(moved) if moved.is_evicted() => tracked.end_as_moved(moved),
                // A surge that has begun is finished, so that a caller which gives up early gets further each time.
                Some(moved) if moved.is_in_flight() => {}
                _ if !tracked.is_held() => tracked.has_gone |= has_gone,
                _ if has_gone => tracked.end(RequestOutcome::Withdrawn, "the pod has gone by other means"),
                _ if is_called_off => tracked.end(RequestOutcome::Withdrawn, "its node is no longer being drained"),
                _ => {}
            }
        }
    }

    /// Admits the evictions for which waiting gains nothing more, and returns the moves that could start now.
    pub fn advance<'c>(
        &mut self,
        moves: &MovesByPod<'_>,
        interceptor: &Interceptor,
        cluster: &'c Cluster,
        now: DateTime<Utc>,
    ) -> Vec<WantedMove<'c>> {
        let (mut placer, mut wanted) = (None, Vec::new());
        let is_operator =
            |tracked: &TrackedRequest| (tracked.request.pod.find_in(cluster)).is_some_and(|pod| pod.is_operator());
        let holds_others = (self.tracked.iter()).any(|tracked| tracked.is_held() && !is_operator(tracked));
        for tracked in self.tracked.iter_mut().filter(|tracked| tracked.is_held()) {
            let Some(pod) = tracked.request.pod.find_running(cluster) else {
                continue;
            };
            let (own, deadline) = (
                moves.get(&*pod.uid).map_or(&[][..], Vec::as_slice),
                tracked.request.deadline,
            );
            tracked.request.heed_node_deadline(cluster, pod, now);
            tracked.is_changed |= tracked.request.deadline != deadline;
            let Request { asked_at, deadline, .. } = tracked.request;
            let must_make_way = *(tracked.must_make_way).get_or_insert_with(|| {
                Placer::may_have_to_make_way(pod)
                    && placer
                        .get_or_insert_with(|| Placer::new(cluster, now))
                        .must_make_way(pod)
            });
            let case = EvictionCase {
                cluster,
                pod,
                now,
                waited: now - asked_at,
                is_leaving: &|other| self.leaving.contains(&*other.uid),
                must_make_way,
            };
            if !interceptor.covers(cluster, pod) {
                tracked.admit(
                    AdmitReason::OutOfScope,
                    "the policy no longer covers it".to_owned(),
                    case.would_go_down(),
                );
            } else if let Some((method, why_not_surge)) = tracked.advance(&case, interceptor, own) {
                // The operator's own pod goes last, unless that would leave its replacement too little time.
                if pod.is_operator() && holds_others && now - asked_at < deadline - now {
                    tracked.awaited = "the other pods of the drain, since it runs reseat".to_owned();
                } else if !own.last().is_some_and(|last| last.is_in_flight()) {
                    let request = tracked.request.clone();
                    wanted.push(WantedMove {
                        request,
                        pod,
                        method,
                        why_not_surge,
                    });
                }
            }
        }
        wanted
    }

    /// For the latest move of each held request.
    pub fn deadlines(&self, moves: &MovesByPod<'_>) -> Vec<(MoveId, DateTime<Utc>)> {
        let held = self.tracked.iter().filter(|tracked| tracked.is_held());
        let deadline = |tracked: &TrackedRequest| {
            Some((
                moves.get(&*tracked.request.pod.uid)?.last()?.id,
                tracked.request.deadline,
            ))
        };
        held.filter_map(deadline).collect()
    }

    /// The rows that have become final since the last call. When the run ends, all are.
    pub fn take_unreported(&mut self, is_run_ending: bool) -> Vec<EvictionRequest> {
        let is_due = |tracked: &&mut TrackedRequest| {
            !tracked.is_reported && (tracked.ending.is_some() || tracked.has_gone || is_run_ending)
        };
        let report = |tracked: &mut TrackedRequest| {
            tracked.is_reported = true;
            tracked.row()
        };
        self.tracked.iter_mut().filter(is_due).map(report).collect()
    }
}
