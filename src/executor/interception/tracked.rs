//! One request in a run: what it needs next, and what has become of it.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

use super::{
    request::{Admission, Request},
    requests::describe_timeout,
};
use crate::{
    api::{AdmitReason, EvictionRequest, Method, RequestOutcome, RollbackReason},
    cluster::{Cluster, Pod},
    executor::mover::{Move, MovePhase},
    plan::{EvictionCase, Interceptor, Treatment},
};

/// How often one pod's surge is begun, and how long after one that failed. A replacement that turns Ready and crashes
/// fails the requests that it is given, so it is not started over and over.
const MAX_SURGES: usize = 4;
const RETRY_AFTER_FAILURE: TimeDelta = TimeDelta::seconds(30);
/// How long a surge outlasts its deadline. The caller asks again within this time, and the replacement then keeps its head start.
const LAST_CHANCE: TimeDelta = TimeDelta::seconds(12);
/// How long it outlasts the deadline of its node, on which the old pod ends anyway.
const PAST_NODE_DEADLINE: TimeDelta = TimeDelta::minutes(1);
/// How long before its deadline a surge is undone if a PodDisruptionBudget selects the pod. The budget would count a
/// replacement that is Ready and not yet stable, and allow an eviction that it refuses without reseat.
const BUDGET_MARGIN: TimeDelta = TimeDelta::seconds(5);
const BUDGET_DECIDES: &str = "the time is nearly up, and its PodDisruptionBudget then decides";

pub struct TrackedRequest {
    pub request: Request,
    /// Set once nothing more is to be done for it, unless it is admitted.
    pub ending: Option<(RequestOutcome, String)>,
    /// What it waits for while it is held.
    pub awaited: String,
    /// See `Placer::must_make_way`. It is worked out once, before the first surge.
    pub must_make_way: Option<bool>,
    /// Whether the pod was seen to go after its eviction had been admitted.
    pub has_gone: bool,
    /// Whether the table has yet to learn of a change that the run has made.
    pub is_changed: bool,
    pub is_reported: bool,
}

impl TrackedRequest {
    pub fn new(request: Request) -> Self {
        Self {
            request,
            ending: None,
            awaited: "its run to start".to_owned(),
            must_make_way: None,
            has_gone: false,
            is_changed: false,
            is_reported: false,
        }
    }

    pub fn stored(row: &EvictionRequest) -> Self {
        use RequestOutcome::*;
        let ending = row
            .outcome
            .filter(|outcome| matches!(outcome, Surged | Paced | Withdrawn));
        Self {
            ending: ending.map(|outcome| (outcome, row.message.clone())),
            has_gone: row.downtime,
            is_changed: ending.is_none(),
            is_reported: ending.is_some() || row.downtime,
            ..Self::new(Request::stored(row))
        }
    }

    pub fn is_held(&self) -> bool {
        self.ending.is_none() && self.request.admission.is_none()
    }

    pub fn admit(&mut self, reason: AdmitReason, message: String, causes_downtime: bool) {
        if self.is_held() {
            self.is_changed = true;
            self.request.admission = Some(Admission {
                reason,
                message,
                causes_downtime,
            });
        }
    }

    pub fn end(&mut self, outcome: RequestOutcome, message: impl Into<String>) {
        (self.ending, self.is_changed) = (Some((outcome, message.into())), true);
    }

    /// Call it once reseat's own eviction of the pod has been accepted.
    pub fn end_as_moved(&mut self, moved: &Move) {
        match (moved.spec.method, &moved.spec.why_not_surge) {
            (Method::Surge, _) => self.end(RequestOutcome::Surged, "its replacement was Ready first"),
            (_, cause) => self.end(
                RequestOutcome::Paced,
                cause.as_deref().unwrap_or("no surge was possible"),
            ),
        }
    }

    /// For a held request, with its moves so far. Returns the move that should start now, and why it is no surge.
    pub fn advance(
        &mut self,
        case: &EvictionCase<'_>,
        interceptor: &Interceptor,
        moves: &[&Move],
    ) -> Option<(Method, Option<String>)> {
        let mut admit = |reason, message| {
            self.admit(reason, message, case.would_go_down());
            None
        };
        if let Some(refusal) = moves.last().and_then(|last| refusal_of(last)) {
            return admit(AdmitReason::MoveRefused, refusal);
        }
        let (wanted, awaited) = match case.treatment(interceptor) {
            Treatment::Admit(reason, message) => return admit(reason, message),
            Treatment::Wait(awaited) => (None, awaited),
            Treatment::EvictFirst(cause) => (Some((Method::EvictFirst, Some(cause))), "its turn".to_owned()),
            Treatment::Surge if self.is_left_to_budget(case.cluster, case.now) => (None, self.awaited.clone()),
            Treatment::Surge => match reason_not_to_retry(moves, case.now) {
                Some(awaited) => (None, awaited),
                None => (Some((Method::Surge, None)), "its replacement to start".to_owned()),
            },
        };
        if case.now >= self.request.deadline {
            self.admit(
                AdmitReason::DeadlineReached,
                describe_timeout(&awaited),
                case.would_go_down(),
            );
            return None;
        }
        self.awaited = awaited;
        wanted
    }

    fn is_left_to_budget(&self, cluster: &Cluster, now: DateTime<Utc>) -> bool {
        let is_guarded = |pod: &Arc<Pod>| {
            pod.is_ready() && cluster.budgets_of(pod).next().is_some() && !cluster.is_on_ending_node(pod, now)
        };
        now >= self.request.deadline - BUDGET_MARGIN && self.request.pod.find_running(cluster).is_some_and(is_guarded)
    }

    /// Why its surge, if it has one, is of no more use.
    pub fn reason_to_undo(&self, cluster: &Cluster, now: DateTime<Utc>) -> Option<&str> {
        if self.is_left_to_budget(cluster, now) {
            return Some(BUDGET_DECIDES);
        }
        let Admission { reason, message, .. } = self.request.admission.as_ref()?;
        // The old pod serves nobody, or is about to go. Either way its replacement is needed.
        if matches!(reason, AdmitReason::NotReady | AdmitReason::DeadlineReached) {
            let node = self.request.pod.find_in(cluster).and_then(|pod| cluster.node_of(pod));
            let node_ends = node
                .filter(|node| node.is_about_to_end(now))
                .and_then(|node| node.deadline(now));
            let is_over = now >= self.request.deadline + LAST_CHANCE
                && node_ends.is_none_or(|end| now >= end + PAST_NODE_DEADLINE);
            return is_over.then_some(message);
        }
        Some(message)
    }

    pub fn row(&self) -> EvictionRequest {
        let (outcome, reason, message, downtime) = match (&self.ending, &self.request.admission) {
            (Some((outcome, message)), _) => (*outcome, None, message.clone(), false),
            (None, None) => (
                RequestOutcome::Held,
                None,
                format!("waiting for {}", self.awaited),
                false,
            ),
            (None, Some(admitted)) => (
                RequestOutcome::Admitted,
                Some(admitted.reason),
                admitted.message.clone(),
                admitted.causes_downtime && self.has_gone,
            ),
        };
        EvictionRequest {
            outcome: Some(outcome),
            reason,
            message,
            downtime,
            ..self.request.row()
        }
    }
}

/// Why reseat cannot move the pod at all. The caller's own eviction then meets the same refusal, or does not need that right.
fn refusal_of(last: &Move) -> Option<String> {
    match (last.phase(), &last.record().rollback) {
        (MovePhase::Skipped(refusal), _) => Some(refusal.message.to_string()),
        (_, Some(cause)) if cause.reason == RollbackReason::EvictionRefused => Some(cause.message.clone()),
        _ => None,
    }
}

/// What the request waits for in place of another surge.
fn reason_not_to_retry(moves: &[&Move], now: DateTime<Utc>) -> Option<String> {
    let mut undone = (moves.iter().map(|moved| moved.record()))
        .filter_map(|record| Some((record.rollback.as_ref()?, record.finished_at.unwrap_or(now))));
    let (cause, at) = undone.next_back()?;
    match undone.count() + 1 >= MAX_SURGES {
        true => Some(format!(
            "its deadline, after {MAX_SURGES} surges that were undone: {}",
            cause.message
        )),
        false => (cause.reason.is_failure() && now - at < RETRY_AFTER_FAILURE)
            .then(|| format!("another try, after a surge that was undone: {}", cause.message)),
    }
}
