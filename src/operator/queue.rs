//! One queue per policy, so that its runs execute one at a time. The oldest run that is ready goes first.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use chrono::{DateTime, Utc};
use hashbrown::HashMap;

use super::{entries::RunEntry, objects::ObjectKey};
use crate::execute::lock;

/// A run's creation time, name and UID.
type Position = (DateTime<Utc>, String, String);

/// For each policy, the queued runs, and whether it is each one's turn.
#[derive(Clone, Default)]
pub struct RunQueues(Arc<Mutex<HashMap<ObjectKey, BTreeMap<Position, bool>>>>);

/// Dropping it leaves the queue.
pub struct QueueEntry {
    queues: RunQueues,
    /// A run with an inline policy needs no queue.
    policy: Option<ObjectKey>,
    position: Position,
}

impl RunQueues {
    /// A run that started under an earlier leader still has its turn.
    pub fn join(&self, run: &RunEntry) -> QueueEntry {
        let position = (run.meta.created, run.meta.key.name.clone(), run.meta.uid.clone());
        let queue_entry = QueueEntry {
            queues: self.clone(),
            policy: run.policy_key(),
            position,
        };
        let started = run.summary.start_time.is_some() && !run.summary.phase.is_finished();
        queue_entry.with_queue(|queue| queue.insert(queue_entry.position.clone(), started));
        queue_entry
    }
}

impl QueueEntry {
    /// Takes the turn and keeps it, or else names the run that is ahead.
    pub fn take_turn(&self) -> Result<(), String> {
        let ahead = self.with_queue(|queue| {
            if *queue.entry(self.position.clone()).or_default() {
                return None;
            }
            let first = queue
                .iter()
                .find(|(_, has_turn)| **has_turn)
                .or(queue.first_key_value());
            let ahead = first
                .filter(|(position, _)| **position != self.position)
                .map(|(position, _)| position.1.clone());
            queue.insert(self.position.clone(), ahead.is_none());
            ahead
        });
        ahead.flatten().map_or(Ok(()), Err)
    }

    /// Lets other runs go first while this run waits for something else.
    pub fn leave(&self) {
        self.with_queue(|queue| queue.remove(&self.position));
    }

    fn with_queue<T>(&self, change: impl FnOnce(&mut BTreeMap<Position, bool>) -> T) -> Option<T> {
        let (policy, mut queues) = (self.policy.as_ref()?, lock(&self.queues.0));
        let queue = queues.entry(policy.clone()).or_default();
        let result = change(queue);
        if queue.is_empty() {
            queues.remove(policy);
        }
        Some(result)
    }
}

impl Drop for QueueEntry {
    fn drop(&mut self) {
        self.leave();
    }
}
