//! Each workload's cooldown and back-off.

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::{FIRST_BACK_OFF, Memory, RETENTION, Section, back_off_length};
use crate::{
    api::{GoDuration, Outcome, SkipReason},
    cluster::{Cluster, Workload},
    plan::{History, Refusal},
    timing::format_time,
};

#[serde_with::apply(Option => #[serde(skip_serializing_if = "Option::is_none")])]
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WorkloadEntry {
    pub expires: DateTime<Utc>,
    moved: Option<LastMove>,
    missed: Option<Misses>,
    /// A replacement that did not turn Ready in time, or crashed.
    unready: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct LastMove {
    at: DateTime<Utc>,
    run: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Misses {
    count: u32,
    last: Outcome,
    until: DateTime<Utc>,
    clean_up: bool,
}

/// Who asks which workloads must be left alone, and when.
pub struct WorkloadQuery<'a> {
    pub cluster: &'a Cluster,
    pub run: &'a str,
    pub cooldown: TimeDelta,
    pub now: DateTime<Utc>,
}

fn key(workload: &Workload) -> String {
    format!("{}/{workload}", workload.namespace)
}

fn workload_of(key: &str) -> Option<Workload> {
    let (namespace, name) = key.split_once('/')?;
    workload_named(namespace, name)
}

/// The workload that a status calls `Kind/name`.
pub fn workload_named(namespace: &str, name: &str) -> Option<Workload> {
    let (kind, name) = name.split_once('/')?;
    Some(Workload {
        namespace: namespace.into(),
        kind: kind.into(),
        name: name.into(),
    })
}

impl Memory {
    pub fn start_cooldown(&mut self, workload: &Workload, run: &str, cooldown: TimeDelta, now: DateTime<Utc>) {
        self.edit_workload(workload, now + cooldown.max(RETENTION)).moved = Some(LastMove {
            at: now,
            run: run.to_owned(),
        });
    }

    /// Starts the workload's back-off, twice as long as its last one, and returns the length.
    pub fn record_miss(&mut self, workload: &Workload, last: Outcome, clean_up: bool, now: DateTime<Utc>) -> TimeDelta {
        let missed = &mut self.edit_workload(workload, now + RETENTION).missed;
        let count = match missed {
            None => 1,
            // Moves that were in flight together miss for the same cause, and count once.
            Some(earlier) if earlier.until > now => earlier.count,
            Some(earlier) => earlier.count.saturating_add(1),
        };
        let length = back_off_length(count);
        let until = (now + length).trunc_subsecs(0);
        *missed = Some(Misses {
            count,
            last,
            until,
            clean_up,
        });
        length
    }

    pub fn record_unready(&mut self, workload: &Workload, replacement: &str, now: DateTime<Utc>) {
        self.edit_workload(workload, now + RETENTION).unready = Some(replacement.to_owned());
    }

    /// A move that works, after the back-off is over, clears the workload's failures.
    pub fn record_success(&mut self, workload: &Workload, now: DateTime<Utc>) {
        let is_cleared = |entry: &WorkloadEntry| {
            entry.has_failed() && entry.missed.as_ref().is_none_or(|missed| missed.until <= now)
        };
        if self.workloads.get(&key(workload)).is_some_and(is_cleared) {
            let entry = self.edit_workload(workload, now);
            (entry.missed, entry.unready) = (None, None);
        }
    }

    /// Whether a move of the workload went wrong, and none has worked since.
    pub fn has_failed(&self, workload: &Workload) -> bool {
        self.workloads
            .get(&key(workload))
            .is_some_and(WorkloadEntry::has_failed)
    }

    pub fn failed_workloads(&self) -> impl Iterator<Item = Workload> {
        let failed = self.workloads.iter().filter(|(_, entry)| entry.has_failed());
        failed.filter_map(|(key, _)| workload_of(key))
    }

    /// Adds the workloads that must be left alone to the history: all of them, or `only` this one.
    pub fn add_back_offs(&self, history: &mut History, only: Option<&Workload>, query: &WorkloadQuery<'_>) {
        if let Some(workload) = only {
            if let Some(entry) = self.workloads.get(&key(workload)) {
                entry.add_back_off(history, workload, query);
            }
            return;
        }
        for (key, entry) in &self.workloads {
            if let Some(workload) = workload_of(key) {
                entry.add_back_off(history, &workload, query);
            }
        }
    }

    fn edit_workload(&mut self, workload: &Workload, keep_until: DateTime<Utc>) -> &mut WorkloadEntry {
        let key = key(workload);
        self.mark_unsaved(Section::Workloads, &key);
        let entry = self.workloads.entry(key).or_default();
        entry.expires = entry.expires.max(keep_until.trunc_subsecs(0));
        entry
    }
}

impl WorkloadEntry {
    pub fn importance(&self) -> (bool, DateTime<Utc>) {
        (self.has_failed(), self.expires)
    }

    fn has_failed(&self) -> bool {
        self.missed.is_some() || self.unready.is_some()
    }

    fn add_back_off(&self, history: &mut History, workload: &Workload, query: &WorkloadQuery<'_>) {
        if let Some(missed) = self.missed.as_ref().filter(|missed| missed.until > query.now) {
            let refusals = if missed.clean_up {
                &mut history.blocked
            } else {
                &mut history.cooling_down
            };
            refusals
                .entry(workload.clone())
                .or_insert_with(|| missed.refusal(workload));
        } else if let Some(refusal) = self
            .unready_refusal(workload, query)
            .or_else(|| self.cooldown_refusal(workload, query))
        {
            history.cooling_down.entry(workload.clone()).or_insert(refusal);
        }
    }

    fn unready_refusal(&self, workload: &Workload, query: &WorkloadQuery<'_>) -> Option<Refusal> {
        let name = self.unready.as_ref()?;
        let pod = query.cluster.pod(&workload.namespace, name)?;
        let is_settled =
            pod.is_ready() && (pod.ready_since_restart()).is_none_or(|since| query.now - since >= FIRST_BACK_OFF);
        (pod.is_active() && !is_settled).then(|| {
            let state = if pod.is_ready() {
                "has restarted lately"
            } else {
                "is still not Ready"
            };
            let message = format!("{name}, which replaced an evicted pod of {workload}, {state}");
            Refusal::new(SkipReason::BackingOff, message)
        })
    }

    fn cooldown_refusal(&self, workload: &Workload, query: &WorkloadQuery<'_>) -> Option<Refusal> {
        let moved = self
            .moved
            .as_ref()
            .filter(|moved| moved.run != query.run && !query.cooldown.is_zero())?;
        let until = moved.at.checked_add_signed(query.cooldown)?;
        (until > query.now).then(|| {
            let (cooldown, end) = (GoDuration::from(query.cooldown), format_time(until));
            let message = format!("another run moved {workload}; its workloadCooldown of {cooldown} lasts until {end}");
            Refusal::new(SkipReason::Cooldown, message).until(until)
        })
    }
}

impl Misses {
    fn refusal(&self, workload: &Workload) -> Refusal {
        let fate = match self.last {
            Outcome::RolledBack => format!("a surge of {workload} was rolled back"),
            Outcome::CameBack => format!("a replacement of {workload} came back to its node"),
            _ => format!("a replacement of {workload} found no node"),
        };
        let (count, until) = (self.count, format_time(self.until));
        let message = format!("{fate} (miss {count}), so it is left alone until {until}");
        Refusal::new(SkipReason::BackingOff, message).until(self.until)
    }
}
