//! Each policy's recent evictions, for `limits.rate`.

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::{Memory, Section};
use crate::api::Rate;

/// Evictions are grouped into this many slices of a rate's period. Each counts from the last eviction of its slice.
const SLICES: i32 = 50;
/// A policy without a rate may be given one later, so its evictions are kept too, for this long and by the minute.
const DEFAULT_RETENTION: TimeDelta = TimeDelta::hours(24);
const DEFAULT_SLICE_SECONDS: i64 = 60;
const MAX_GROUPS: usize = 100;
const MAX_RUNS: usize = 4;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct RateEntry {
    pub expires: DateTime<Utc>,
    /// Unix seconds, and how many evictions are counted then.
    evictions: Vec<(i64, u32)>,
    /// The latest runs, each with how many of its evictions are counted.
    runs: Vec<(String, usize)>,
}

impl Memory {
    /// Counts those of a run's evictions that are not counted yet. `times` are those of all its evictions so far, so
    /// calling this again, as a resumed run does, counts nothing twice.
    pub fn count_evictions(&mut self, policy: &str, run: &str, times: &[DateTime<Utc>], rate: Option<Rate>) {
        let runs = self.rates.get(policy).into_iter().flat_map(|entry| &entry.runs);
        let counted = runs.filter(|(id, _)| id == run).map(|(_, counted)| *counted).sum();
        let Some(new) = times.get(counted..).filter(|new| !new.is_empty()) else {
            return;
        };
        self.mark_unsaved(Section::Rates, policy);
        let entry = self.rates.entry(policy.to_owned()).or_default();
        entry.runs.retain(|(id, _)| id != run);
        entry.runs.insert(0, (run.to_owned(), times.len()));
        entry.runs.truncate(MAX_RUNS);
        new.iter().for_each(|time| entry.add(*time, rate));
    }

    /// How many more evictions the rate allows now.
    pub fn rate_left(&self, policy: &str, rate: Rate, now: DateTime<Utc>) -> usize {
        let since = (now - rate.per.get()).timestamp();
        let groups = self.rates.get(policy).into_iter().flat_map(|entry| &entry.evictions);
        let recent = groups.filter(|(at, _)| *at > since);
        recent.fold(rate.evictions, |left, (_, count)| left.saturating_sub(*count)) as usize
    }
}

impl RateEntry {
    fn add(&mut self, time: DateTime<Utc>, rate: Option<Rate>) {
        let (period, slice) = match rate {
            Some(rate) => (rate.per.get(), (rate.per.get() / SLICES).num_seconds().max(1)),
            None => (DEFAULT_RETENTION, DEFAULT_SLICE_SECONDS),
        };
        // The entry also says which evictions of a run are counted, so it must outlast the run.
        let expires = time + period.max(DEFAULT_RETENTION) + TimeDelta::seconds(2);
        self.expires = self.expires.max(expires.trunc_subsecs(0));
        self.evictions.retain(|(at, _)| *at > (time - period).timestamp());

        // Rounded up, so that an eviction never stops counting early.
        let second = time.timestamp() + 1;
        match self.evictions.last_mut() {
            Some((at, count)) if *at / slice >= second / slice => {
                *at = second.max(*at);
                *count = count.saturating_add(1);
            }
            _ => self.evictions.push((second, 1)),
        }
        if self.evictions.len() > MAX_GROUPS
            && let [(_, oldest), (_, next), ..] = &mut self.evictions[..]
        {
            *next = next.saturating_add(*oldest);
            self.evictions.remove(0);
        }
    }
}
