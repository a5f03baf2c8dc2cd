//! The taints, the webhook configuration and the placeholder pods that the moves and goals need.
//!
//! Each requester states its needs again at every step, and waits where it depends on them. One loop, in
//! `engine::converge`, asks here what is due, writes it, and reports back. No step ever waits for such a write.

mod needs;
pub(super) mod placeholders;
mod taints;
#[cfg(test)]
mod tests;
mod webhook;

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};

use self::needs::Needs;
pub use self::{
    placeholders::{DesiredPlaceholders, Placeholder},
    taints::{DesiredTaints, TaintEdit, TaintNeeds, TaintSweep},
    webhook::DesiredWebhook,
};
use super::{RequesterId, SyncFailure};
use crate::cluster::Sym;

const RETRY_DELAY: TimeDelta = TimeDelta::seconds(1);
/// The delay after a refusal, which most likely means a missing permission.
const REFUSAL_DELAY: TimeDelta = TimeDelta::seconds(30);

#[derive(Default)]
pub struct Desired {
    pub taints: DesiredTaints,
    pub webhook: DesiredWebhook,
    pub placeholders: DesiredPlaceholders,
    /// The nodes that runs are emptying, or making room on. Nothing is written for these: other runs' plans avoid them.
    pub(super) goal_nodes: Needs<BTreeSet<Sym>>,
    /// The Pending pods that runs are making room for, as namespace/name. A sweep leaves their nominations alone.
    pub(super) nominations: Needs<BTreeSet<String>>,
}

impl Desired {
    /// It changes whenever the loop has something new to do.
    pub fn revision(&self) -> u64 {
        self.taints.revision() + self.webhook.revision() + self.placeholders.revision()
    }

    /// Whether the loop has acted on all that the requester last said, with or without success.
    pub(super) fn is_answered(&self, requester: &RequesterId) -> bool {
        self.taints.is_answered(requester)
            && self.webhook.is_answered(requester)
            && self.placeholders.is_answered(requester)
    }

    pub(super) fn forget(&mut self, requester: &RequesterId) {
        self.taints.forget(requester);
        self.webhook.forget(requester);
        self.placeholders.forget(requester);
        self.goal_nodes.forget(requester);
        self.nominations.forget(requester);
    }
}

/// The last write of one object.
struct LastWrite<T> {
    wanted: T,
    at: DateTime<Utc>,
    result: Result<(), SyncFailure>,
}

impl<T> LastWrite<T> {
    /// If no answer follows, as when the process stops, it is due again at once.
    fn begun(wanted: T) -> Self {
        Self {
            wanted,
            at: DateTime::default(),
            result: Err(SyncFailure::Transient),
        }
    }

    fn is_retry_due(&self, now: DateTime<Utc>) -> bool {
        match self.result {
            Ok(()) => false,
            Err(SyncFailure::Transient) => now - self.at >= RETRY_DELAY,
            Err(SyncFailure::Refused(_)) => now - self.at >= REFUSAL_DELAY,
        }
    }

    fn refusal(&self) -> Option<&str> {
        match &self.result {
            Err(SyncFailure::Refused(cause)) => Some(cause),
            _ => None,
        }
    }
}
