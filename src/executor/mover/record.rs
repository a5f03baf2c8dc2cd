//! What has happened in a move. Its row in the status, its entry in the journal and what the planner learns of it are
//! all views of this record.

use chrono::{DateTime, Utc};

use super::{Move, replacement};
use crate::{
    api::{Eviction, Intent, MoveRecord, MoveResult, Outcome, RecordedPhase, Rollback},
    cluster::Sym,
    plan::{InFlightMove, PastEviction},
    report,
};

#[derive(Clone, Debug, Default)]
pub struct Record {
    /// `Approved` until the move starts.
    pub phase: RecordedPhase,
    /// Orders the moves by their start.
    pub start_order: u64,
    pub started_at: DateTime<Utc>,
    pub intent: Intent,
    /// None for an eviction that reseat 0.1.0 recorded.
    pub evicted_at: Option<DateTime<Utc>>,
    pub finished_at: Option<DateTime<Utc>>,
    pub outcome: Option<Outcome>,
    /// How the move counts toward the breaker, if at all.
    pub result: Option<MoveResult>,
    /// Whether the evicted pod's replacement crashed, or did not turn Ready or appear in time.
    pub has_failed: bool,
    /// The replacement's name. No other move takes this pod for its own.
    pub replacement: Option<String>,
    pub to: Option<Sym>,
    pub rollback: Option<Rollback>,
}

impl Record {
    pub(super) fn stored(stored: MoveRecord, start_order: u64, now: DateTime<Utc>) -> Self {
        let finished_at = stored.finished_at.as_ref().map_or(now, report::instant);
        Self {
            phase: stored.phase,
            start_order,
            started_at: now,
            intent: stored.intent.unwrap_or_default(),
            evicted_at: stored.evicted_at.as_ref().map(report::instant),
            finished_at: (stored.phase == RecordedPhase::Finished).then_some(finished_at),
            has_failed: stored.result == Some(MoveResult::Failed) && stored.outcome != Some(Outcome::Stranded),
            outcome: stored.outcome,
            result: stored.result,
            replacement: stored.replacement,
            to: stored.to.as_deref().map(Sym::from),
            rollback: stored.rollback,
        }
    }
}

impl Move {
    pub fn row(&self) -> Eviction {
        let (spec, record) = (&self.spec, self.record());
        let unfinished = match record.phase {
            RecordedPhase::Approved | RecordedPhase::Intended => Outcome::Planned,
            RecordedPhase::Released => Outcome::Surging,
            RecordedPhase::Evicted | RecordedPhase::Finished => Outcome::Evicting,
        };
        Eviction {
            pod: spec.old.id.key(),
            uid: spec.old.id.uid.clone(),
            workload: spec.old.workload.as_ref().map(ToString::to_string),
            strategy: spec.strategy.clone(),
            why: spec.why.clone(),
            goal: spec.goal.as_ref().map(|goal| goal.subject().to_owned()),
            from: spec.old.node.as_ref().map(ToString::to_string),
            method: spec.method,
            why_not_surge: spec.why_not_surge.clone(),
            downtime: spec.causes_downtime,
            stateful: spec.old.pod.as_ref().is_some_and(|pod| pod.is_stateful()),
            time: record.evicted_at.or(record.finished_at).map(report::time),
            no_pre_stop: spec.lacks_pre_stop,
            nominated: spec.is_nominated,
            predicted: spec.predicted.iter().map(ToString::to_string).collect(),
            outcome: record.outcome.unwrap_or(unfinished),
            to: record.to.as_ref().map(ToString::to_string),
            replacement: record.replacement.clone(),
            rollback: record.rollback.clone(),
        }
    }

    pub fn journal_entry(&self) -> MoveRecord {
        let record = self.record();
        let is_open = self.has_started() && record.phase != RecordedPhase::Finished;
        MoveRecord {
            evicted_at: record.evicted_at.map(report::time),
            finished_at: record.finished_at.map(report::time),
            outcome: record.outcome,
            result: record.result,
            intent: is_open.then(|| replacement::shortened(record.intent.clone())),
            ..entry_of_row(self.row(), record.phase)
        }
    }

    pub fn past_eviction(&self) -> PastEviction {
        let (spec, record) = (&self.spec, self.record());
        PastEviction {
            namespace: spec.old.id.namespace.clone(),
            pod: spec.old.id.name.as_str().into(),
            workload: spec.old.workload.clone(),
            strategy: spec.strategy.clone(),
            from: spec.old.node.clone(),
            to: record.to.clone().or_else(|| self.assumed_node()),
            replacement: record.replacement.as_deref().map(Box::from),
            evicted_at: record.evicted_at.unwrap_or(record.started_at),
            finished_at: record.finished_at,
            measured: spec.measured,
            demand: spec.old.pod.as_ref().map(|pod| pod.allocated.clone()),
        }
    }

    /// None if the old pod had gone before this process restored the move.
    pub fn in_flight_move(&self) -> Option<InFlightMove> {
        Some(InFlightMove {
            pod: self.spec.old.pod.clone()?,
            replacement: self.replacement().map(|pod| pod.name.clone()),
            assumed: self.assumed_node(),
        })
    }

    /// Where a started move's replacement is taken to be, until it is scheduled.
    pub fn assumed_node(&self) -> Option<Sym> {
        self.record().intent.assumed.as_deref().map(Sym::from)
    }
}

/// The parts of a journal entry that a row has too.
pub fn entry_of_row(row: Eviction, phase: RecordedPhase) -> MoveRecord {
    MoveRecord {
        pod: row.pod,
        uid: row.uid,
        workload: row.workload,
        strategy: row.strategy,
        goal: row.goal,
        from: row.from,
        method: row.method,
        nominated: row.nominated,
        phase,
        replacement: row.replacement,
        to: row.to,
        rollback: row.rollback,
        ..MoveRecord::default()
    }
}
