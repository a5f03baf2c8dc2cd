//! The status of a drain's run.

use chrono::{DateTime, Utc};

use super::RequestGroup;
use crate::{
    api::{EvictionRequest, Interception, Journal, MoveRecord, RunStatus},
    executor::mover::Move,
    report::{self, Reason, RunState},
};

/// Brings the status up to date. With `ending`, it is the final one.
pub fn update(
    status: &mut RunStatus,
    group: &RequestGroup,
    requests: Vec<EvictionRequest>,
    started: &[&Move],
    journal: Vec<MoveRecord>,
    ending: Option<RunState>,
    now: DateTime<Utc>,
) {
    status.start_time.get_or_insert(report::time(now));
    status.journal = Some(Journal {
        moves: journal,
        ..Journal::default()
    });
    let begun = started.iter().filter(|moved| moved.has_begun());
    report::set_evictions(status, begun.map(|moved| moved.row()).collect());
    let interception = Interception {
        node: group.node.as_ref().map(ToString::to_string),
        requests,
        ..Interception::default()
    };
    let summary = report::set_interception(status, interception);
    let state = match ending {
        None => RunState::new(Reason::Running, summary),
        Some(state) if state.message.is_empty() => RunState::new(state.reason, summary),
        Some(state) => RunState::new(state.reason, format!("{}; {summary}", state.message)),
    };
    report::set_state(status, &state, now);
}
