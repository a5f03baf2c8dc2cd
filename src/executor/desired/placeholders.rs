//! The placeholder pods that runs need, in the operator's namespace.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};

use super::{LastWrite, Needs};
use crate::{
    api::{NewNode, NodeRequest},
    cluster::{Cluster, Sym},
    executor::{RequesterId, SyncFailure},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Placeholder {
    pub request: NodeRequest,
    pub preferred_zone: Option<String>,
    /// The node that it keeps from being removed. None for one that asks for a node.
    pub keeps: Option<Sym>,
    /// Its kubelet ends it after this long, in case no operator is left to delete it.
    pub lifetime: TimeDelta,
}

impl Placeholder {
    pub(in crate::executor) fn new(new: &NewNode, keeps: Option<Sym>, lifetime: TimeDelta) -> Self {
        Self {
            request: new.placeholder.clone(),
            preferred_zone: new.zone().map(str::to_owned),
            keeps,
            lifetime,
        }
    }
}

/// Of the placeholder with this name.
#[derive(Clone, Debug)]
pub struct PlaceholderWrite {
    pub name: String,
    /// None: it is deleted.
    pub create: Option<Placeholder>,
}

#[derive(Default)]
pub struct DesiredPlaceholders {
    pub namespace: Sym,
    needs: Needs<BTreeMap<String, Placeholder>>,
    /// By name, with whether it was a creation. One that someone else deletes is not created again.
    written: BTreeMap<String, LastWrite<bool>>,
}

/// For requesters.
impl DesiredPlaceholders {
    pub(in crate::executor) fn need(&mut self, requester: &RequesterId, by_name: BTreeMap<String, Placeholder>) {
        self.needs.set(requester, by_name);
    }

    pub(in crate::executor) fn refused_creation(&self, name: &str) -> Option<&str> {
        self.written.get(name).filter(|write| write.wanted)?.refusal()
    }

    /// Of any placeholder, since the cause is a missing permission.
    pub(in crate::executor) fn refused_deletion(&self, requester: &RequesterId) -> Option<&str> {
        let mut deletions = self
            .written
            .values()
            .filter(|write| !write.wanted && self.is_answered(requester));
        deletions.find_map(LastWrite::refusal)
    }

    pub(super) fn is_answered(&self, requester: &RequesterId) -> bool {
        self.needs.answered_at(requester).is_some()
    }

    pub(super) fn forget(&mut self, requester: &RequesterId) {
        self.needs.forget(requester);
    }
}

/// For the converging loop.
impl DesiredPlaceholders {
    pub fn revision(&self) -> u64 {
        self.needs.revision()
    }

    /// The creations come first, so that a node is never without a placeholder. With `sweep`, those in that cluster
    /// that nobody needs are deleted too, whichever process created them.
    pub fn due(&mut self, sweep: Option<&Cluster>, now: DateTime<Utc>) -> Vec<PlaceholderWrite> {
        let wanted: BTreeMap<&String, &Placeholder> = self.needs.all().flatten().collect();
        self.written.retain(|_, write| write.wanted || write.result.is_err());
        let is_due = |name: &str, exists: bool| {
            (self.written.get(name)).is_none_or(|last| last.wanted != exists || last.is_retry_due(now))
        };
        let creations = wanted.iter().filter(|(name, _)| is_due(name, true));
        let creations = creations.map(|(name, own)| ((*name).clone(), Some((*own).clone())));
        let in_cluster = sweep.into_iter().flat_map(Cluster::marked_pods);
        let in_cluster =
            in_cluster.filter(|pod| pod.is_placeholder() && pod.namespace == self.namespace && !pod.is_terminating());
        let known = in_cluster
            .map(|pod| pod.name.to_string())
            .chain(self.written.keys().cloned());
        let unwanted = known.filter(|name| !wanted.contains_key(name) && is_due(name, false));
        let deletions: BTreeMap<_, _> = unwanted.map(|name| (name, None)).collect();
        (creations
            .chain(deletions)
            .map(|(name, create)| PlaceholderWrite { name, create }))
        .collect()
    }

    pub fn begin_write(&mut self, write: &PlaceholderWrite) {
        (self.written).insert(write.name.clone(), LastWrite::begun(write.create.is_some()));
    }

    pub fn end_write(&mut self, name: &str, result: Result<(), SyncFailure>, now: DateTime<Utc>) {
        if let Some(write) = self.written.get_mut(name) {
            (write.result, write.at) = (result, now);
        }
    }

    /// `revision` is the one at which the pass began. False if nobody was waiting for it.
    pub fn end_pass(&mut self, revision: u64, now: DateTime<Utc>) -> bool {
        self.needs.answer(revision, now)
    }
}
