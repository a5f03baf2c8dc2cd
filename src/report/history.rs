//! Adds finished runs to a policy's daily totals, each exactly once.
//!
//! The totals and the list of the runs that they include are stored in one write, so no restart can count a run twice.

use chrono::{DateTime, Utc};
use hashbrown::HashSet;

use super::{instant, time};
use crate::api::{DayBill, DayTotals, EmptiedNode, Money, Phase, PolicyHistory, Totals};

pub(super) const DAYS_KEPT: usize = 35;
/// Runs that were created by hand are never pruned. Past this many, the older ones are known by their time alone.
const RUNS_LISTED: usize = 200;
/// A run empties no more than this.
const EMPTIED_NODES_LISTED: usize = 1000;

pub struct FinishedRun<'a> {
    pub uid: &'a str,
    pub ended: DateTime<Utc>,
    pub phase: Phase,
    /// Whether it got as far as a plan, and so knows of the violations.
    pub has_planned: bool,
    pub totals: Totals,
    pub emptied: &'a [EmptiedNode],
}

impl FinishedRun<'_> {
    /// `violations` are those that were known before it.
    fn results(&self, violations: u32) -> DayTotals {
        let totals = &self.totals;
        let left = totals
            .skipped
            .saturating_add(totals.planned.saturating_sub(totals.evicted));
        DayTotals {
            runs: 1,
            failed_runs: (self.phase == Phase::Failed).into(),
            moves: totals.evicted,
            undone: totals.rolled_back,
            nodes_emptied: totals.nodes_emptied,
            outages: totals.outages,
            outages_prevented: totals.outages_prevented,
            pods_given_room: totals.pods_given_room,
            violations_left: if self.has_planned { left } else { violations },
            ..DayTotals::default()
        }
    }

    fn short_uid(&self) -> &str {
        self.uid.get(..8).unwrap_or(self.uid)
    }
}

/// `runs` are all the policy's finished runs that still exist. `date_of` gives the day of an instant, as 2026-03-01.
pub fn add_to_history(
    history: &mut PolicyHistory,
    mut runs: Vec<FinishedRun<'_>>,
    date_of: impl Fn(DateTime<Utc>) -> String,
) {
    let counted_before = history.counted_before.as_ref().map(instant);
    runs.retain(|run| counted_before.is_none_or(|before| run.ended >= before));
    runs.sort_by_key(|run| (run.ended, run.uid));

    let counted: HashSet<&str> = history.counted_runs.split(' ').collect();
    for run in runs.iter().filter(|run| !counted.contains(run.short_uid())) {
        let day = day_of(&mut history.days, date_of(run.ended));
        add(day, &run.results(day.violations_left));
        if let Some(bill) = &mut history.bill {
            let waiting = &mut bill.emptied_nodes;
            waiting.retain(|known| run.emptied.iter().all(|node| node.name != known.name));
            waiting.extend_from_slice(run.emptied);
            waiting.truncate(EMPTIED_NODES_LISTED);
        }
    }
    history.days.drain(..history.days.len().saturating_sub(DAYS_KEPT));
    drop(counted);

    if let Some(oldest_listed) = runs.len().checked_sub(RUNS_LISTED).and_then(|place| runs.get(place)) {
        let before = oldest_listed.ended;
        history.counted_before = Some(time(before));
        runs.retain(|run| run.ended >= before);
    }
    history.counted_runs = runs.iter().map(FinishedRun::short_uid).collect::<Vec<_>>().join(" ");
}

pub(super) fn day_of(days: &mut Vec<DayTotals>, date: String) -> &mut DayTotals {
    let place = days
        .binary_search_by(|day| day.date.cmp(&date))
        .unwrap_or_else(|place| {
            let day = DayTotals {
                date,
                ..DayTotals::default()
            };
            days.insert(place, day);
            place
        });
    &mut days[place]
}

/// The violations, the nodes and the hourly amounts are those that the last day left.
pub fn sum_of_days(days: &[DayTotals]) -> DayTotals {
    let mut sum = DayTotals::default();
    days.iter().for_each(|day| add(&mut sum, day));
    for (day, bill) in days.iter().filter_map(|day| Some((day, day.bill?))) {
        let so_far = sum.bill.unwrap_or_default();
        sum.saving_per_hour = day.saving_per_hour;
        sum.bill = Some(DayBill {
            cost: Money::rounded(so_far.cost.0 + bill.cost.0),
            saved: Money::rounded(so_far.saved.0 + bill.saved.0),
            ..bill
        });
    }
    sum
}

fn add(sum: &mut DayTotals, later: &DayTotals) {
    for (sum, amount) in [
        (&mut sum.runs, later.runs),
        (&mut sum.failed_runs, later.failed_runs),
        (&mut sum.moves, later.moves),
        (&mut sum.undone, later.undone),
        (&mut sum.nodes_emptied, later.nodes_emptied),
        (&mut sum.nodes_removed, later.nodes_removed),
        (&mut sum.outages, later.outages),
        (&mut sum.outages_prevented, later.outages_prevented),
        (&mut sum.pods_given_room, later.pods_given_room),
    ] {
        *sum = sum.saturating_add(amount);
    }
    if later.runs > 0 {
        sum.violations_left = later.violations_left;
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;
    use crate::testing::now;

    /// Each run is given as its UID and the hour in which it ended. It evicted one pod, and skipped as many as that hour.
    fn count(history: &mut PolicyHistory, runs: &[(String, u32)]) {
        let runs = runs.iter().map(|(uid, hour)| FinishedRun {
            uid,
            ended: now() + TimeDelta::hours((*hour).into()),
            phase: Phase::Succeeded,
            has_planned: true,
            totals: Totals {
                planned: 1,
                evicted: 1,
                skipped: *hour,
                ..Totals::default()
            },
            emptied: &[],
        });
        add_to_history(history, runs.collect(), |instant| instant.date_naive().to_string());
    }

    fn runs(hours: impl IntoIterator<Item = u32>) -> Vec<(String, u32)> {
        hours.into_iter().map(|hour| (format!("{hour:08}-uid"), hour)).collect()
    }

    #[test]
    fn a_run_counts_once_however_often_and_however_late_it_is_seen() {
        let mut history = PolicyHistory::default();
        for seen in [runs([1, 5]), runs([1, 5]), runs([1, 3, 5, 7]), runs([7, 25])] {
            count(&mut history, &seen);
        }
        let days = history
            .days
            .iter()
            .map(|day| (&*day.date, day.moves, day.violations_left));
        assert_eq!(Vec::from_iter(days), [("2026-02-01", 4, 7), ("2026-02-02", 1, 25)]);
    }

    #[test]
    fn the_history_stays_small_and_exact_beside_runs_that_are_never_deleted() {
        let mut history = PolicyHistory::default();
        for last_hour in [500, 500, 24 * 40, 24 * 40] {
            count(&mut history, &runs(0..last_hour));
        }
        assert_eq!(history.counted_runs.split(' ').count(), RUNS_LISTED);
        assert_eq!(history.days.len(), DAYS_KEPT);
        assert!(history.days.iter().all(|day| day.moves == 24));
    }
}
