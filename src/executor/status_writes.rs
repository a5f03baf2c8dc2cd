//! When a requester stores its status. It has one write under way at a time.

use chrono::{DateTime, TimeDelta, Utc};

use super::{Effect, Exit, Step};
use crate::api::RunStatus;

/// The pause between writes of progress, which grows with the status.
const WRITE_INTERVAL: TimeDelta = TimeDelta::seconds(1);
const WRITE_INTERVAL_PER_ROW: TimeDelta = TimeDelta::milliseconds(30);

#[derive(Default)]
pub struct StatusWrites {
    is_stored: bool,
    writing: Option<StatusWrite>,
    next_progress_write: DateTime<Utc>,
    /// After a write failed, no other is tried before this.
    next_write: DateTime<Utc>,
}

struct StatusWrite {
    rows: usize,
    exit: Option<Exit>,
}

impl StatusWrites {
    pub fn mark_changed(&mut self) {
        self.is_stored = false;
    }

    pub fn is_writing(&self) -> bool {
        self.writing.is_some()
    }

    pub fn may_write(&self, now: DateTime<Utc>) -> bool {
        !self.is_writing() && now >= self.next_write
    }

    /// `is_awaited` says whether a move cannot go on without it.
    pub fn is_due(&self, is_awaited: bool, now: DateTime<Utc>) -> bool {
        self.may_write(now) && (is_awaited || (!self.is_stored && now >= self.next_progress_write))
    }

    /// With `exit`, the requester exits once the status is stored.
    pub fn begin(&mut self, step: &mut Step<'_>, status: RunStatus, exit: Option<Exit>) {
        let rows = status.evictions.len();
        (self.writing, self.is_stored) = (Some(StatusWrite { rows, exit }), true);
        step.effects.push(Effect::Store(Box::new(status)));
    }

    /// Returns the `exit` that the write was made with, if the requester should exit now.
    pub fn end(&mut self, is_stored: bool, now: DateTime<Utc>) -> Option<Exit> {
        let StatusWrite { rows, exit } = self.writing.take()?;
        if is_stored {
            self.next_progress_write = now + WRITE_INTERVAL + WRITE_INTERVAL_PER_ROW * rows as i32;
        } else {
            (self.is_stored, self.next_write) = (false, now + WRITE_INTERVAL);
        }
        // A process that is stopping cannot wait, and the journal that was stored last is enough to resume from.
        exit.filter(|exit| is_stored || *exit == Exit::Left)
    }
}
