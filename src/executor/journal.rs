//! A run's started moves: what its stored journal says of them, and what the status and the planner make of that.

use chrono::{DateTime, Utc};

use super::{PodRef, memory::workload_named};
use crate::{
    api::{
        Eviction, Intent, Journal, Method, MoveRecord, MoveResult, Outcome, Policy, RecordedPhase, Rollback, RunStatus,
    },
    cluster::Sym,
    plan::PastEviction,
    report,
};

/// Past this size a run starts no more moves, since its status must fit in etcd. Only very long names reach it.
const MAX_BYTES: usize = 720 << 10;
/// What a record and an intent take as JSON, besides the names that `size_of` adds.
const RECORD_BYTES: usize = 225;
const INTENT_BYTES: usize = 260;
/// What a surge or a nomination adds to them.
const DIRECTED_BYTES: usize = 130;

/// Marks a status as that of a run that may start evicting. If `approved`, it evicts only the pods that are listed.
pub fn clear_to_evict(status: &mut RunStatus, approved: bool, now: DateTime<Utc>) {
    status.start_time.get_or_insert(report::time(now));
    status.completion_time = None;
    let journal = status.journal.get_or_insert_default();
    journal.evicting_since = Some(report::time(now));
    journal.approved = approved;
}

/// The stored records of a run. Without any they are derived from its rows, which is how an approved plan begins and
/// how reseat 0.1.0 stored a run.
pub fn stored_records(journal: &Journal, rows: &[Eviction]) -> Vec<MoveRecord> {
    if !journal.moves.is_empty() {
        return journal.moves.clone();
    }
    let from_row = |row: &Eviction| {
        let intent = journal.intents.iter().find(|intent| intent.uid == row.uid);
        let (phase, outcome) = match (row.outcome, intent) {
            (Outcome::Planned, Some(_)) => (RecordedPhase::Intended, None),
            (Outcome::Planned, None) if journal.approved => (RecordedPhase::Approved, None),
            (Outcome::Planned, None) => return None,
            (Outcome::Evicting, _) => (RecordedPhase::Evicted, None),
            (outcome, _) => (RecordedPhase::Finished, Some(outcome)),
        };
        let result = match row.outcome {
            Outcome::Moved => Some(MoveResult::Worked),
            Outcome::CameBack | Outcome::Stranded => Some(MoveResult::Missed),
            Outcome::NotReady => Some(MoveResult::Failed),
            _ => None,
        };
        Some(MoveRecord {
            outcome,
            result,
            ..record_of(row, phase, intent.cloned())
        })
    };
    rows.iter().filter_map(from_row).collect()
}

/// It covers what decides which pods are moved and how, and not the limits or the reports.
pub fn policy_digest(policy: &Policy) -> String {
    let mut decisive =
        serde_json::json!([policy.scope, policy.protect, policy.placement, policy.strategies]).to_string();
    // Only if they are set, so that the digests in stored journals still match.
    if !policy.node_costs.is_empty() {
        decisive += &serde_json::json!(policy.node_costs).to_string();
    }
    format!("{:016x}", report::digest(decisive.bytes()))
}

pub fn record_of(row: &Eviction, phase: RecordedPhase, intent: Option<Intent>) -> MoveRecord {
    MoveRecord {
        pod: row.pod.clone(),
        uid: row.uid.clone(),
        workload: row.workload.clone(),
        strategy: row.strategy.clone(),
        goal: row.goal.clone(),
        from: row.from.clone(),
        method: row.method,
        nominated: row.nominated,
        phase,
        replacement: row.replacement.clone(),
        to: row.to.clone(),
        intent,
        ..MoveRecord::default()
    }
}

/// A move whose release or eviction was or may have been sent.
pub struct StartedMove {
    pub record: MoveRecord,
    /// For display only, so the journal does not hold them.
    why: String,
    why_not_surge: Option<String>,
    downtime: bool,
    predicted: Vec<String>,
    /// The same move as the planner takes it.
    pub past: PastEviction,
}

impl StartedMove {
    /// `row` is the move's row in the status, if there is one.
    pub fn new(record: MoveRecord, row: Option<&Eviction>, now: DateTime<Utc>) -> Self {
        let (namespace, pod) = record.pod.split_once('/').unwrap_or_default();
        let assumed = record.intent.as_ref().and_then(|intent| intent.assumed.as_deref());
        let past = PastEviction {
            namespace: namespace.into(),
            pod: pod.into(),
            workload: record
                .workload
                .as_deref()
                .and_then(|name| workload_named(namespace, name)),
            strategy: record.strategy.clone(),
            from: record.from.as_deref().map(Sym::from),
            to: record.to.as_deref().or(assumed).map(Sym::from),
            replacement: record.replacement.as_deref().map(Box::from),
            evicted_at: record.evicted_at.as_ref().map_or(now, report::instant),
            finished_at: (record.phase == RecordedPhase::Finished)
                .then(|| record.finished_at.as_ref().map_or(now, report::instant)),
            measured: None,
            demand: None,
        };
        Self {
            record,
            why: row.map(|row| row.why.clone()).unwrap_or_default(),
            why_not_surge: row.and_then(|row| row.why_not_surge.clone()),
            downtime: row.is_some_and(|row| row.downtime),
            predicted: row.map(|row| row.predicted.clone()).unwrap_or_default(),
            past,
        }
    }

    pub fn pod(&self) -> PodRef {
        PodRef {
            namespace: self.past.namespace.clone(),
            name: self.past.pod.to_string(),
            uid: self.record.uid.clone(),
        }
    }

    pub fn is_evicted(&self) -> bool {
        matches!(self.record.phase, RecordedPhase::Evicted | RecordedPhase::Finished) && self.record.rollback.is_none()
    }

    /// Whether it is a surge that is expected to end in an eviction, and has not yet.
    pub fn is_surging(&self) -> bool {
        self.record.method == Method::Surge && !self.is_evicted() && self.record.rollback.is_none()
    }

    pub fn is_rolled_back(&self) -> bool {
        self.record.outcome == Some(Outcome::RolledBack)
    }

    /// Why the run must not move the pod again, if its surge was undone for good.
    pub fn final_rollback(&self) -> Option<&Rollback> {
        self.record
            .rollback
            .as_ref()
            .filter(|cause| !cause.reason.allows_retry())
    }

    /// The move's row in the run's status.
    pub fn row(&self) -> Eviction {
        let record = &self.record;
        let unfinished = match record.phase {
            RecordedPhase::Approved | RecordedPhase::Intended => Outcome::Planned,
            RecordedPhase::Released => Outcome::Surging,
            RecordedPhase::Evicted | RecordedPhase::Finished => Outcome::Evicting,
        };
        Eviction {
            pod: record.pod.clone(),
            uid: record.uid.clone(),
            workload: record.workload.clone(),
            strategy: record.strategy.clone(),
            why: self.why.clone(),
            goal: record.goal.clone(),
            from: record.from.clone(),
            method: record.method,
            why_not_surge: self.why_not_surge.clone(),
            downtime: self.downtime,
            nominated: record.nominated,
            predicted: self.predicted.clone(),
            outcome: record.outcome.unwrap_or(unfinished),
            to: record.to.clone(),
            replacement: record.replacement.clone(),
            rollback: record.rollback.clone(),
        }
    }

    pub fn set_evicted(&mut self, now: DateTime<Utc>) {
        self.record.phase = RecordedPhase::Evicted;
        self.record.evicted_at = Some(report::time(now));
        self.past.evicted_at = now;
    }

    /// False if nothing changed.
    pub fn set_replacement(&mut self, name: Option<&str>, node: Option<&Sym>) -> bool {
        let record = &mut self.record;
        if record.replacement.as_deref() == name && record.to.as_deref() == node.map(Sym::as_str) {
            return false;
        }
        record.replacement = name.map(str::to_owned);
        record.to = node.map(ToString::to_string);
        let assumed = record.intent.as_ref().and_then(|intent| intent.assumed.as_deref());
        self.past.replacement = name.map(Box::from);
        self.past.to = node.cloned().or_else(|| assumed.map(Sym::from));
        true
    }

    pub fn set_finished(&mut self, outcome: Outcome, result: Option<MoveResult>, now: DateTime<Utc>) {
        self.record.phase = RecordedPhase::Finished;
        self.record.outcome = Some(outcome);
        self.record.result = result;
        self.record.finished_at = Some(report::time(now));
        self.record.intent = None;
        self.past.finished_at = Some(now);
    }
}

/// In the order in which they started.
#[derive(Default)]
pub struct StartedMoves(Vec<StartedMove>);

impl StartedMoves {
    pub fn push(&mut self, started: StartedMove) {
        self.0.push(started);
    }

    /// An earlier surge of the same pod, which was rolled back, stays.
    pub fn remove(&mut self, uid: &str) {
        self.0
            .retain(|started| started.record.uid != uid || started.is_rolled_back());
    }

    /// The pod's latest move.
    pub fn get(&self, uid: &str) -> Option<&StartedMove> {
        self.0.iter().rev().find(|started| started.record.uid == uid)
    }

    pub fn get_mut(&mut self, uid: &str) -> Option<&mut StartedMove> {
        self.0.iter_mut().rev().find(|started| started.record.uid == uid)
    }

    pub fn iter(&self) -> impl Iterator<Item = &StartedMove> {
        self.0.iter()
    }

    pub fn evicted(&self) -> impl Iterator<Item = &StartedMove> {
        self.iter().filter(|started| started.is_evicted())
    }

    /// The moves that are known to have changed something, which the status has a row for.
    pub fn begun(&self) -> impl Iterator<Item = &StartedMove> {
        self.iter()
            .filter(|started| started.record.phase != RecordedPhase::Intended)
    }

    /// The moves that count toward the breaker, each with the time at which it finished.
    pub fn results(&self) -> Vec<(MoveResult, DateTime<Utc>)> {
        self.iter()
            .filter_map(|started| started.record.result.zip(started.past.finished_at))
            .collect()
    }

    /// Oldest first. Evictions that reseat 0.1.0 recorded have no time, and are left out: it has counted those.
    pub fn eviction_times(&self) -> Vec<DateTime<Utc>> {
        let times = self.iter().filter_map(|started| started.record.evicted_at.as_ref());
        let mut times: Vec<_> = times.map(report::instant).collect();
        times.sort_unstable();
        times
    }

    pub fn bytes(&self) -> usize {
        self.iter().map(|started| size_of(&started.record)).sum()
    }
}

/// Whether a journal of this size may take another move.
pub fn has_room(bytes: usize) -> bool {
    bytes < MAX_BYTES
}

/// Roughly the record's size as JSON.
pub fn size_of(record: &MoveRecord) -> usize {
    let optional = [
        &record.workload,
        &record.goal,
        &record.from,
        &record.replacement,
        &record.to,
    ];
    let names = optional.into_iter().flatten().chain([&record.pod, &record.strategy]);
    let intent = record.intent.as_ref().map_or(0, |intent| {
        let owner = intent.owner.as_ref().map_or(0, |owner| owner.name.len());
        INTENT_BYTES + owner + intent.assumed.as_ref().map_or(0, String::len)
    });
    let is_directed = record.method == Method::Surge || record.nominated;
    let rollback = record.rollback.as_ref().map_or(0, |cause| cause.message.len());
    RECORD_BYTES + names.map(String::len).sum::<usize>() + intent + usize::from(is_directed) * DIRECTED_BYTES + rollback
}
