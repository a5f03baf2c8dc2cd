//! Keeps the runs of one policy from acting at once. The oldest that is ready goes first.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use chrono::{DateTime, Utc};
use hashbrown::HashMap;

use super::{catalog::RunEntry, objects::Key};
use crate::execute::lock;

/// A run's creation time, name and UID.
type Ticket = (DateTime<Utc>, String, String);

/// For each policy, the runs that want the turn, and whether they have it.
#[derive(Clone, Default)]
pub struct Lines(Arc<Mutex<HashMap<Key, BTreeMap<Ticket, bool>>>>);

/// Dropping it leaves the line.
pub struct Place {
    lines: Lines,
    /// A run with an inline policy has no line to stand in.
    policy: Option<Key>,
    ticket: Ticket,
}

impl Lines {
    /// A run that started before this term still has its turn.
    pub fn join(&self, run: &RunEntry) -> Place {
        let ticket = (run.id.created, run.id.key.name.clone(), run.id.uid.clone());
        let place = Place {
            lines: self.clone(),
            policy: run.policy_key(),
            ticket,
        };
        let started = run.summary.start_time.is_some() && !run.summary.phase.is_finished();
        place.with_line(|line| line.insert(place.ticket.clone(), started));
        place
    }
}

impl Place {
    /// Takes the turn and keeps it, or else names the run that is ahead.
    pub fn take_turn(&self) -> Result<(), String> {
        let ahead = self.with_line(|line| {
            if *line.entry(self.ticket.clone()).or_default() {
                return None;
            }
            let first = line.iter().find(|(_, has_turn)| **has_turn).or(line.first_key_value());
            let ahead = first
                .filter(|(ticket, _)| **ticket != self.ticket)
                .map(|(ticket, _)| ticket.1.clone());
            line.insert(self.ticket.clone(), ahead.is_none());
            ahead
        });
        ahead.flatten().map_or(Ok(()), Err)
    }

    /// Lets others pass while this run waits for something else.
    pub fn step_aside(&self) {
        self.with_line(|line| line.remove(&self.ticket));
    }

    fn with_line<T>(&self, change: impl FnOnce(&mut BTreeMap<Ticket, bool>) -> T) -> Option<T> {
        let (policy, mut lines) = (self.policy.as_ref()?, lock(&self.lines.0));
        let line = lines.entry(policy.clone()).or_default();
        let result = change(line);
        if line.is_empty() {
            lines.remove(policy);
        }
        Some(result)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.step_aside();
    }
}
