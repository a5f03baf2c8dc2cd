//! The memory's content, and what follows from it.

use std::{cmp::Reverse, collections::BTreeMap};

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use crate::{
    api::{GoDuration, Outcome, Rate, SkipReason},
    cluster::{Cluster, Sym, Workload},
    plan::{History, Refusal},
    timing::format_time,
};

const FIRST_BACK_OFF: TimeDelta = TimeDelta::minutes(10);
const LONGEST_BACK_OFF: TimeDelta = TimeDelta::hours(24);
/// A workload is forgotten so long after its last move, unless the policy that moved it has a longer cooldown.
const RETENTION: TimeDelta = TimeDelta::days(7);
/// Evictions are counted in so many slices of a rate's period, each at its slice's end.
const RATE_SLICES: i32 = 50;
const MOST_BYTES: usize = 512 << 10;

/// Both maps' keys start with a namespace and a slash.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    workloads: BTreeMap<String, WorkloadNote>,
    rates: BTreeMap<String, RateNote>,
    /// The keys that are not saved yet, each with the edition that last changed it.
    #[serde(skip)]
    changed: HashMap<String, u64>,
    #[serde(skip)]
    edition: u64,
}

#[serde_with::apply(Option => #[serde(skip_serializing_if = "Option::is_none")])]
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkloadNote {
    expires: DateTime<Utc>,
    moved: Option<LastMove>,
    missed: Option<Misses>,
    /// A replacement that did not turn Ready in time.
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

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct RateNote {
    expires: DateTime<Utc>,
    /// Unix seconds, and how many evictions are counted then.
    evictions: Vec<(i64, u32)>,
}

fn key(workload: &Workload) -> String {
    format!("{}/{workload}", workload.namespace)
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

/// Noting.
impl Notes {
    pub fn note_move(&mut self, workload: &Workload, run: &str, cooldown: TimeDelta, now: DateTime<Utc>) {
        self.edit(workload, now + cooldown.max(RETENTION)).moved = Some(LastMove {
            at: now,
            run: run.to_owned(),
        });
    }

    /// Starts a back-off, twice as long as the last one, and gives its length.
    pub fn note_miss(&mut self, workload: &Workload, last: Outcome, clean_up: bool, now: DateTime<Utc>) -> TimeDelta {
        let missed = &mut self.edit(workload, now + RETENTION).missed;
        // Moves that were under way together miss for one cause, and count once.
        let count = missed
            .as_ref()
            .map_or(1, |old| old.count.saturating_add(u32::from(old.until <= now)));
        let length = (FIRST_BACK_OFF * (1 << count.saturating_sub(1).min(10))).min(LONGEST_BACK_OFF);
        *missed = Some(Misses {
            count,
            last,
            until: (now + length).trunc_subsecs(0),
            clean_up,
        });
        length
    }

    pub fn note_unready(&mut self, workload: &Workload, replacement: &str, now: DateTime<Utc>) {
        self.edit(workload, now + RETENTION).unready = Some(replacement.to_owned());
    }

    /// A move that works, after a back-off has run out, clears the record.
    pub fn note_success(&mut self, workload: &Workload, now: DateTime<Utc>) {
        let missed = self.workloads.get(&key(workload)).and_then(|note| note.missed.as_ref());
        if missed.is_some_and(|missed| missed.until <= now) {
            self.edit(workload, now).missed = None;
        }
    }

    pub fn note_eviction(&mut self, policy: &str, rate: Rate, now: DateTime<Utc>) {
        self.touch(policy);
        let slice = (rate.per.get() / RATE_SLICES).num_seconds().max(1);
        let counted_at = (now.timestamp() / slice + 1) * slice;
        let note = self.rates.entry(policy.to_owned()).or_default();
        note.expires = (now + rate.per.get() + TimeDelta::seconds(slice + 1)).trunc_subsecs(0);
        note.evictions
            .retain(|(at, _)| *at > (now - rate.per.get()).timestamp());
        match note.evictions.last_mut() {
            Some((at, count)) if *at == counted_at => *count = count.saturating_add(1),
            _ => note.evictions.push((counted_at, 1)),
        }
    }

    fn edit(&mut self, workload: &Workload, keep_until: DateTime<Utc>) -> &mut WorkloadNote {
        let key = key(workload);
        self.touch(&key);
        let note = self.workloads.entry(key).or_default();
        note.expires = note.expires.max(keep_until.trunc_subsecs(0));
        note
    }

    fn touch(&mut self, key: &str) {
        self.edition += 1;
        self.changed.insert(key.to_owned(), self.edition);
    }
}

/// Whose holds are wanted, and as of when.
pub struct Inquiry<'a> {
    pub cluster: &'a Cluster,
    pub run: &'a str,
    pub cooldown: TimeDelta,
    pub now: DateTime<Utc>,
}

/// Recalling.
impl Notes {
    /// How many more evictions the rate allows now.
    pub fn rate_left(&self, policy: &str, rate: Rate, now: DateTime<Utc>) -> usize {
        let since = (now - rate.per.get()).timestamp();
        let recent = self
            .rates
            .get(policy)
            .into_iter()
            .flat_map(|note| &note.evictions)
            .filter(|(at, _)| *at > since);
        recent.fold(rate.evictions, |left, (_, count)| left.saturating_sub(*count)) as usize
    }

    /// Adds to the history the workloads that must be left alone: all of them, or only the one that is asked about.
    pub fn add_holds(&self, history: &mut History, only: Option<&Workload>, inquiry: &Inquiry<'_>) {
        match only {
            Some(workload) => self.workloads.get(&key(workload)).into_iter().for_each(|note| {
                note.add_hold(history, workload, inquiry);
            }),
            None => self.workloads.iter().for_each(|(key, note)| {
                if let Some(workload) = key
                    .split_once('/')
                    .and_then(|(namespace, name)| workload_named(namespace, name))
                {
                    note.add_hold(history, &workload, inquiry);
                }
            }),
        }
    }
}

impl WorkloadNote {
    fn add_hold(&self, history: &mut History, workload: &Workload, inquiry: &Inquiry<'_>) {
        let (holds, refusal) = if let Some(missed) = self.missed.as_ref().filter(|missed| missed.until > inquiry.now) {
            let fate = if missed.last == Outcome::CameBack {
                "came back to its node"
            } else {
                "found no node"
            };
            let message = format!(
                "a replacement of {workload} {fate} (miss {}), so it is left alone until {}",
                missed.count,
                format_time(missed.until)
            );
            let holds = if missed.clean_up {
                &mut history.blocked
            } else {
                &mut history.cooling_down
            };
            (holds, Refusal::new(SkipReason::BackingOff, message))
        } else if let Some(pod) = self
            .unready
            .as_ref()
            .filter(|pod| is_unready(inquiry.cluster, &workload.namespace, pod))
        {
            let message = format!("{pod}, which replaced an evicted pod of {workload}, is still not Ready");
            (&mut history.cooling_down, Refusal::new(SkipReason::BackingOff, message))
        } else if let Some(until) = self.cooling_until(inquiry) {
            let cooldown = GoDuration::from(inquiry.cooldown);
            let message = format!(
                "another run moved {workload}; its workloadCooldown of {cooldown} lasts until {}",
                format_time(until)
            );
            (&mut history.cooling_down, Refusal::new(SkipReason::Cooldown, message))
        } else {
            return;
        };
        holds.entry(workload.clone()).or_insert(refusal);
    }

    fn cooling_until(&self, inquiry: &Inquiry<'_>) -> Option<DateTime<Utc>> {
        let moved = self
            .moved
            .as_ref()
            .filter(|moved| moved.run != inquiry.run && !inquiry.cooldown.is_zero())?;
        moved
            .at
            .checked_add_signed(inquiry.cooldown)
            .filter(|until| *until > inquiry.now)
    }
}

fn is_unready(cluster: &Cluster, namespace: &Sym, name: &str) -> bool {
    cluster
        .pod(namespace, name)
        .is_some_and(|pod| !pod.is_ready() && !pod.is_terminating() && !pod.is_finished())
}

/// Storing.
impl Notes {
    pub(super) fn is_changed(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Starts afresh from what is stored, and keeps the changes that are not.
    pub(super) fn rebase(&mut self, mut stored: Self) {
        for key in self.changed.keys() {
            stored.workloads.extend(self.workloads.remove_entry(key));
            stored.rates.extend(self.rates.remove_entry(key));
        }
        (self.workloads, self.rates) = (stored.workloads, stored.rates);
    }

    /// Forgets what is old or too much, and gives the rest as JSON, with the edition to pass to `saved`.
    pub(super) fn encode(&mut self, now: DateTime<Utc>) -> (String, u64) {
        self.workloads.retain(|_, note| note.expires > now);
        self.rates.retain(|_, note| note.expires > now);
        loop {
            let json = serde_json::to_string(self).unwrap_or_default();
            if json.len() <= MOST_BYTES {
                return (json, self.edition);
            }
            if self.workloads.len() >= self.rates.len() {
                shed(&mut self.workloads, |note| (note.missed.is_some(), note.expires));
            } else {
                shed(&mut self.rates, |note| note.expires);
            }
        }
    }

    pub(super) fn saved(&mut self, edition: u64) {
        self.changed.retain(|_, changed_in| *changed_in > edition);
    }
}

/// Drops a tenth of the notes: the least worth of the namespaces that have most, so that no tenant crowds out another.
fn shed<T, W: Ord>(notes: &mut BTreeMap<String, T>, worth: impl Fn(&T) -> W) {
    let mut ranked: Vec<(String, T)> = std::mem::take(notes).into_iter().collect();
    ranked.sort_by_key(|(_, note)| Reverse(worth(note)));
    let mut seen: HashMap<String, usize> = HashMap::new();
    let mut ranked: Vec<(usize, (String, T))> = (ranked.into_iter())
        .map(|entry| {
            let rank = seen
                .entry_ref(entry.0.split('/').next().unwrap_or_default())
                .or_default();
            *rank += 1;
            (*rank, entry)
        })
        .collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.truncate(ranked.len() * 9 / 10);
    notes.extend(ranked.into_iter().map(|(_, entry)| entry));
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: DateTime<Utc> = DateTime::UNIX_EPOCH;

    fn web(namespace: &str) -> Workload {
        workload_named(namespace, "Deployment/web").unwrap()
    }

    fn hold(notes: &Notes, run: &str, minutes: i64) -> Option<SkipReason> {
        let now = START + TimeDelta::minutes(minutes);
        let mut history = History::default();
        notes.add_holds(
            &mut history,
            None,
            &Inquiry {
                cluster: &Cluster::default(),
                run,
                cooldown: TimeDelta::minutes(5),
                now,
            },
        );
        history.cooling_down.get(&web("shop")).map(|refusal| refusal.reason)
    }

    #[test]
    fn a_cooldown_binds_other_runs_for_its_length() {
        let mut notes = Notes::default();
        notes.note_move(&web("shop"), "a", TimeDelta::zero(), START);
        assert_eq!(
            [hold(&notes, "a", 1), hold(&notes, "b", 4), hold(&notes, "b", 5)],
            [None, Some(SkipReason::Cooldown), None]
        );
    }

    #[test]
    fn back_offs_double_up_to_a_day_and_a_success_clears_them() {
        let (mut notes, mut now) = (Notes::default(), START);
        let mut miss = |notes: &mut Notes| {
            let length = notes.note_miss(&web("shop"), Outcome::CameBack, false, now);
            assert_eq!(notes.note_miss(&web("shop"), Outcome::CameBack, false, now), length);
            now += length;
            length.num_minutes()
        };
        let lengths: Vec<i64> = (0..40).map(|_| miss(&mut notes)).collect();
        assert_eq!((&lengths[..4], lengths[39]), (&[10, 20, 40, 80][..], 24 * 60));
        assert_eq!(hold(&notes, "a", 0), Some(SkipReason::BackingOff));
        notes.note_success(&web("shop"), START + TimeDelta::days(50));
        assert_eq!(miss(&mut notes), 10);
    }

    #[test]
    fn a_rate_is_never_exceeded_in_any_period() {
        let rate = Rate {
            evictions: 3,
            per: TimeDelta::hours(1).into(),
        };
        let (mut notes, mut times) = (Notes::default(), Vec::new());
        for now in (0..600).map(|minute| START + TimeDelta::minutes(minute)) {
            if notes.rate_left("/p", rate, now) > 0 {
                notes.note_eviction("/p", rate, now);
                times.push(now);
            }
        }
        assert!(times.windows(4).all(|four| four[3] - four[0] >= TimeDelta::hours(1)));
        assert_eq!(times.len(), 30);
    }

    #[test]
    fn a_flood_from_one_namespace_costs_no_other_its_notes() {
        let mut notes = Notes::default();
        notes.note_move(&web("shop"), "a", TimeDelta::zero(), START);
        for number in 0..3000 {
            let workload = workload_named("flood", &format!("Deployment/{number:0>250}")).unwrap();
            notes.note_move(&workload, "b", TimeDelta::zero(), START + TimeDelta::minutes(1));
        }
        let (json, _) = notes.encode(START);
        assert!(json.len() <= MOST_BYTES);
        assert_eq!(
            hold(&serde_json::from_str(&json).unwrap(), "c", 2),
            Some(SkipReason::Cooldown)
        );
    }
}
