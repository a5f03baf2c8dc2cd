//! The namespaces in which the API server must call the webhook that gates replacements.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

use super::{LastWrite, Needs};
use crate::{
    cluster::Sym,
    executor::{RequesterId, SyncFailure},
};

#[derive(Default)]
pub struct DesiredWebhook {
    needs: Needs<BTreeSet<Sym>>,
    /// None until this process has written or deleted the configuration.
    written: Option<LastWrite<BTreeSet<Sym>>>,
    /// The namespaces in which the API server is known to call the webhook.
    in_force: BTreeSet<Sym>,
}

/// For requesters.
impl DesiredWebhook {
    /// No namespace is dropped before the requester needs none, since each change takes the API server a moment.
    pub(in crate::executor) fn need(&mut self, requester: &RequesterId, mut namespaces: BTreeSet<Sym>) {
        if !namespaces.is_empty() {
            namespaces.extend(self.needs.of(requester).into_iter().flatten().cloned());
        }
        self.needs.set(requester, namespaces);
    }

    pub(in crate::executor) fn is_in_force(&self, requester: &RequesterId, namespace: &Sym) -> bool {
        self.in_force.contains(namespace) && self.needs.of(requester).is_some_and(|own| own.contains(namespace))
    }

    /// Why the webhook cannot be put in force where the requester needs it.
    pub(in crate::executor) fn refusal(&self, requester: &RequesterId) -> Option<&str> {
        let is_lacking = self.is_answered(requester) && !self.needs.of(requester)?.is_subset(&self.in_force);
        self.written.as_ref().filter(|_| is_lacking)?.refusal()
    }

    pub(super) fn is_answered(&self, requester: &RequesterId) -> bool {
        self.needs.answered_at(requester).is_some()
    }

    pub(super) fn forget(&mut self, requester: &RequesterId) {
        self.needs.forget(requester);
    }
}

/// For the converging loop.
impl DesiredWebhook {
    pub fn revision(&self) -> u64 {
        self.needs.revision()
    }

    /// Has the configuration written again, as when it must trust another replica.
    pub fn rewrite(&mut self) {
        self.written
            .take_if(|last| last.result.is_ok() && !last.wanted.is_empty());
    }

    pub fn is_needed(&self) -> bool {
        self.needs.all().any(|namespaces| !namespaces.is_empty())
    }

    /// The namespaces to write the configuration for, if a write is due. With none, the configuration is deleted.
    /// `sweeps` says whether that holds for one that another process left.
    pub fn begin_write(&mut self, sweeps: bool, now: DateTime<Utc>) -> Option<BTreeSet<Sym>> {
        let wanted: BTreeSet<Sym> = self.needs.all().flatten().cloned().collect();
        let is_due = match &self.written {
            None => sweeps || !wanted.is_empty(),
            Some(last) => last.wanted != wanted || (last.is_retry_due(now) && (sweeps || !wanted.is_empty())),
        };
        is_due.then(|| {
            self.in_force.retain(|namespace| wanted.contains(namespace));
            self.written = Some(LastWrite::begun(wanted.clone()));
            wanted
        })
    }

    /// A success means that the API server has been seen to call the webhook.
    pub fn end_write(&mut self, result: Result<(), SyncFailure>, now: DateTime<Utc>) {
        if let Some(write) = &mut self.written {
            if result.is_ok() {
                self.in_force.clone_from(&write.wanted);
            }
            (write.result, write.at) = (result, now);
        }
    }

    /// `revision` is the one at which the pass began. False if nobody was waiting for it.
    pub fn end_pass(&mut self, revision: u64, now: DateTime<Utc>) -> bool {
        self.needs.answer(revision, now)
    }
}
