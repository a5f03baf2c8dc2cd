//! The moves that a stored run has made, for `reseat history`.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::instant;
use crate::api::{Eviction, Outcome, RollbackReason, RunStatus};

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "Option::is_none")])]
#[derive(Serialize, Deserialize)]
pub struct PastMove {
    /// When the pod was evicted or its surge undone, or when the Event was published. Failing that, the run's start.
    pub time: Option<DateTime<Utc>>,
    /// Each as its kind and name.
    pub run: Option<String>,
    pub policy: Option<String>,
    /// The run's row.
    pub eviction: Option<Eviction>,
    /// The Event's note, if the run cannot be read.
    pub event: Option<String>,
}

pub fn past_moves(status: RunStatus, run: String, policy: Option<String>) -> impl Iterator<Item = PastMove> {
    let made = status
        .evictions
        .into_iter()
        .filter(|row| row.outcome != Outcome::Planned);
    made.map(move |row| PastMove {
        time: row.time.as_ref().or(status.start_time.as_ref()).map(instant),
        run: Some(run.clone()),
        policy: policy.clone(),
        eviction: Some(row),
        event: None,
    })
}

/// The pod's namespace, and the names by which a move is looked up: the pod's, its replacement's and its workload's.
pub fn names_in<'r>(
    pod: &'r str,
    replacement: Option<&'r str>,
    workload: Option<&'r str>,
) -> impl Iterator<Item = (&'r str, &'r str)> {
    let (namespace, pod) = pod.split_once('/').unwrap_or_default();
    let workload = workload.and_then(|workload| Some(workload.split_once('/')?.1));
    [Some(pod), replacement, workload]
        .into_iter()
        .flatten()
        .map(move |name| (namespace, name))
}

impl PastMove {
    /// A goal may be to make room for another namespace's pod, which its row and its messages may then name.
    pub fn without_goal(mut self) -> Self {
        let Some(row) = &mut self.eviction else {
            return self;
        };
        if let Some(pod) = row.goal.take().filter(|subject| subject.contains('/')) {
            row.why = row.why.replace(&pod, "a Pending pod");
        }
        if let Some(rollback) = &mut row.rollback {
            match rollback.reason {
                RollbackReason::GoalAbandoned => rollback.message = "its goal no longer needed the move".into(),
                RollbackReason::RunStopped => rollback.message = "the run stopped".into(),
                _ => {}
            }
        }
        self
    }
}
