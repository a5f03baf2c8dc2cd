//! What must outlast runs and restarts: cooldowns, back-offs, rates and emptied nodes. `engine` keeps it in one ConfigMap.

mod launches;
mod nodes;
mod policies;
mod rates;
#[cfg(test)]
mod tests;
mod workloads;

use std::{cmp::Reverse, collections::BTreeMap};

use chrono::{DateTime, TimeDelta, Utc};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use self::{launches::FailedLaunch, nodes::EmptiedNode, rates::RateEntry, workloads::WorkloadEntry};
pub use self::{
    policies::{PolicyBackOff, PolicyHealth},
    workloads::{WorkloadQuery, workload_named},
};

const FIRST_BACK_OFF: TimeDelta = TimeDelta::minutes(10);
const LONGEST_BACK_OFF: TimeDelta = TimeDelta::hours(24);
/// How long an entry is kept after its last change, unless a cooldown needs it for longer.
const RETENTION: TimeDelta = TimeDelta::days(7);
const MAX_BYTES: usize = 512 << 10;

/// Every map's keys start with a namespace, which is empty for a node or a cluster policy, and a slash.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    workloads: BTreeMap<String, WorkloadEntry>,
    rates: BTreeMap<String, RateEntry>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    policies: BTreeMap<String, PolicyBackOff>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    nodes: BTreeMap<String, EmptiedNode>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    launches: BTreeMap<String, FailedLaunch>,
    /// The entries that are not saved yet, each with the revision that last changed it.
    #[serde(skip)]
    unsaved: HashMap<(Section, String), u64>,
    #[serde(skip)]
    revision: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Section {
    Workloads,
    Rates,
    Policies,
    Nodes,
    Launches,
}

pub(super) fn policy_key(namespace: Option<&str>, name: &str) -> String {
    format!("{}/{name}", namespace.unwrap_or_default())
}

/// The length of the back-off after this many failures: 10 minutes, doubling each time up to a day.
fn back_off_length(failures: u32) -> TimeDelta {
    let doublings = failures.saturating_sub(1).min(10);
    (FIRST_BACK_OFF * (1 << doublings)).min(LONGEST_BACK_OFF)
}

impl Memory {
    pub fn has_unsaved_changes(&self) -> bool {
        !self.unsaved.is_empty()
    }

    /// Takes over what is stored, except for the entries that have unsaved changes.
    pub fn rebase(&mut self, mut stored: Self) {
        fn keep<T>(key: &str, own: &mut BTreeMap<String, T>, stored: &mut BTreeMap<String, T>) {
            stored.remove(key);
            stored.extend(own.remove_entry(key));
        }
        for (section, key) in self.unsaved.keys() {
            match section {
                Section::Workloads => keep(key, &mut self.workloads, &mut stored.workloads),
                Section::Rates => keep(key, &mut self.rates, &mut stored.rates),
                Section::Policies => keep(key, &mut self.policies, &mut stored.policies),
                Section::Nodes => keep(key, &mut self.nodes, &mut stored.nodes),
                Section::Launches => keep(key, &mut self.launches, &mut stored.launches),
            }
        }
        self.workloads = stored.workloads;
        self.rates = stored.rates;
        self.policies = stored.policies;
        self.nodes = stored.nodes;
        self.launches = stored.launches;
    }

    /// Forgets what has expired or does not fit, and returns the rest as JSON, with the revision to pass to `saved`.
    pub fn encode(&mut self, now: DateTime<Utc>) -> (String, u64) {
        self.workloads.retain(|_, entry| entry.expires > now);
        self.rates.retain(|_, entry| entry.expires > now);
        self.policies.retain(|_, entry| entry.expires() > now);
        self.nodes.retain(|_, entry| entry.expires() > now);
        self.launches.retain(|_, entry| entry.expires() > now);
        loop {
            let json = serde_json::to_string(self).unwrap_or_default();
            if json.len() <= MAX_BYTES {
                return (json, self.revision);
            }
            let most_of_others = self.workloads.len().max(self.rates.len()).max(self.policies.len());
            if self.launches.len() > most_of_others.max(self.nodes.len()) {
                drop_a_tenth(&mut self.launches, FailedLaunch::expires);
            } else if self.nodes.len() > most_of_others {
                drop_a_tenth(&mut self.nodes, EmptiedNode::expires);
            } else if self.workloads.len() >= self.rates.len().max(self.policies.len()) {
                drop_a_tenth(&mut self.workloads, WorkloadEntry::importance);
            } else if self.rates.len() >= self.policies.len() {
                drop_a_tenth(&mut self.rates, |entry| entry.expires);
            } else {
                drop_a_tenth(&mut self.policies, |entry| entry.until);
            }
        }
    }

    pub fn saved(&mut self, revision: u64) {
        self.unsaved.retain(|_, changed_in| *changed_in > revision);
    }

    fn mark_unsaved(&mut self, section: Section, key: &str) {
        self.revision += 1;
        self.unsaved.insert((section, key.to_owned()), self.revision);
    }
}

/// Drops the least important entries of the namespaces that have most, so that no tenant crowds out another.
fn drop_a_tenth<T, I: Ord>(entries: &mut BTreeMap<String, T>, importance: impl Fn(&T) -> I) {
    let mut by_importance: Vec<(String, T)> = std::mem::take(entries).into_iter().collect();
    by_importance.sort_by_key(|(_, entry)| Reverse(importance(entry)));
    let mut per_namespace: HashMap<String, usize> = HashMap::new();
    let mut ranked = Vec::new();
    for (key, entry) in by_importance {
        let namespace = key.split('/').next().unwrap_or_default();
        let rank = per_namespace.entry_ref(namespace).or_default();
        *rank += 1;
        ranked.push((*rank, key, entry));
    }
    ranked.sort_by_key(|(rank, ..)| *rank);
    ranked.truncate(ranked.len() * 9 / 10);
    entries.extend(ranked.into_iter().map(|(_, key, entry)| (key, entry)));
}
