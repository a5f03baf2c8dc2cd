//! One queue per policy, so that its runs execute one at a time. The oldest run that is ready goes first.
//!
//! It also counts each namespace's waiting runs, since every one costs the operator a task and writes of its status.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use chrono::{DateTime, Utc};
use hashbrown::HashMap;

use super::{entries::RunEntry, objects::ObjectKey};
use crate::engine::lock;

pub const MAX_WAITING_RUNS: usize = 100;

/// A run's creation time, name and UID.
type Position = (DateTime<Utc>, String, String);

#[derive(Clone, Default)]
pub struct RunQueues {
    /// For each policy, the queued runs, and whether it is each one's turn.
    by_policy: Arc<Mutex<HashMap<ObjectKey, BTreeMap<Position, bool>>>>,
    /// For each namespace, the runs that count toward `MAX_WAITING_RUNS`.
    waiting: Arc<Mutex<HashMap<String, BTreeSet<Position>>>>,
}

/// Dropping it leaves the queue.
pub struct QueueEntry {
    queues: RunQueues,
    namespace: Option<String>,
    /// A run with an inline policy needs no queue, and one of intercepted evictions cannot wait in one.
    policy: Option<ObjectKey>,
    position: Position,
}

impl RunQueues {
    /// A run that started under an earlier leader still has its turn.
    pub fn join(&self, run: &RunEntry) -> QueueEntry {
        let entry = QueueEntry {
            queues: self.clone(),
            namespace: run.meta.key.namespace.clone(),
            policy: run.policy_key().filter(|_| run.request_group().is_none()),
            position: (run.meta.created, run.meta.key.name.clone(), run.meta.uid.clone()),
        };
        let started = run.summary.start_time.is_some() && !run.summary.phase.is_finished();
        entry.with_queue(|queue| queue.insert(entry.position.clone(), started));
        entry
    }
}

impl QueueEntry {
    /// Takes the turn and keeps it. Returns false if another run is ahead.
    pub fn take_turn(&self) -> bool {
        let has_turn = self.with_queue(|queue| {
            if *queue.entry(self.position.clone()).or_default() {
                return true;
            }
            let is_next = queue.keys().next() == Some(&self.position) && queue.values().all(|has_turn| !has_turn);
            queue.insert(self.position.clone(), is_next);
            is_next
        });
        has_turn.unwrap_or(true)
    }

    /// Lets other runs go first while this run waits for something else.
    pub fn leave(&self) {
        self.with_queue(|queue| queue.remove(&self.position));
    }

    /// Notes whether this run counts as waiting. Returns false if it does, and its namespace already has
    /// `MAX_WAITING_RUNS` older ones. Going by age keeps the same runs waiting after a restart.
    pub fn set_waiting(&self, is_waiting: bool) -> bool {
        let Some(namespace) = &self.namespace else { return true };
        let mut by_namespace = lock(&self.queues.waiting);
        let waiting = by_namespace.entry_ref(namespace).or_default();
        let is_over_cap = is_waiting && waiting.range(..&self.position).nth(MAX_WAITING_RUNS - 1).is_some();
        if is_waiting && !is_over_cap {
            waiting.insert(self.position.clone());
        } else {
            waiting.remove(&self.position);
        }
        if waiting.is_empty() {
            by_namespace.remove(namespace);
        }
        !is_over_cap
    }

    fn with_queue<T>(&self, change: impl FnOnce(&mut BTreeMap<Position, bool>) -> T) -> Option<T> {
        let (policy, mut queues) = (self.policy.as_ref()?, lock(&self.queues.by_policy));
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
        self.set_waiting(false);
    }
}
