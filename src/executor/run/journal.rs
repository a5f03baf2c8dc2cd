//! A run's stored journal as a whole: how it begins, the formats that releases have stored, and its size.

use chrono::{DateTime, Utc};

use crate::{
    api::{Eviction, Journal, Method, MoveRecord, MoveResult, Outcome, Policy, RecordedPhase, RunStatus},
    executor::mover::entry_of_row,
    report,
};

/// Past this size a run starts no more moves, since its status must fit in etcd. Only very long names reach it.
pub const MAX_BYTES: usize = 720 << 10;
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
            intent: intent.cloned(),
            ..entry_of_row(row.clone(), phase)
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
    if !policy.node_types.is_empty() {
        decisive += &serde_json::json!(policy.node_types).to_string();
    }
    format!("{:016x}", report::digest(decisive.bytes()))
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
