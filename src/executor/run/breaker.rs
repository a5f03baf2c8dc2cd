//! The slow start and the circuit breaker: how many Ready pods a run may risk, given how its moves have gone.
//!
//! Both follow from the journal and the memory, so a restart changes neither. Pods that were already down do not count.

use chrono::{DateTime, Utc};

use crate::{
    api::MoveResult,
    executor::memory::PolicyHealth,
    report::{Reason, RunState, count},
};

/// How many moves may be in flight before any has worked.
const FIRST_WINDOW: usize = 2;
/// The breaker trips when this many replacements failed, when this many moves in a row went wrong, or when this many
/// went wrong and they are one in `FAILURE_SHARE`. On a large cluster the scheduler scores only a sample of the nodes,
/// so a few misses among hundreds of moves are normal.
const FAILURES: usize = 3;
const FAILURE_SHARE: usize = 4;

#[derive(Clone, Copy, Default)]
pub struct Breaker {
    policy: PolicyHealth,
    worked: usize,
    missed: usize,
    failed: usize,
    /// These harmed nobody, so they count only where misses do.
    rolled_back: usize,
    /// How many moves have worked since the last one was found to have gone wrong.
    worked_since: usize,
    most_wrong_in_a_row: usize,
}

impl Breaker {
    /// `results` are in the order in which the moves started, each with the time at which it finished. A failure takes
    /// `readyTimeout` to show, so the two orders differ.
    pub fn new(results: &[(MoveResult, DateTime<Utc>)], policy: PolicyHealth) -> Self {
        let finished = |kind: MoveResult| {
            results
                .iter()
                .filter(move |(result, _)| *result == kind)
                .map(|(_, at)| *at)
        };
        let wrong = results.iter().filter(|(result, _)| *result != MoveResult::Worked);
        let last_wrong = wrong.map(|(_, at)| *at).max();
        let wrong_stretches = results.split(|(result, _)| *result == MoveResult::Worked);
        Self {
            policy,
            worked: finished(MoveResult::Worked).count(),
            missed: finished(MoveResult::Missed).count(),
            failed: finished(MoveResult::Failed).count(),
            rolled_back: finished(MoveResult::RolledBack).count(),
            worked_since: finished(MoveResult::Worked).filter(|at| Some(*at) > last_wrong).count(),
            most_wrong_in_a_row: wrong_stretches.map(<[_]>::len).max().unwrap_or(0),
        }
    }

    /// How many moves of Ready pods may be in flight. Each move that works adds one, and one that goes wrong starts
    /// the count again from one.
    pub fn window(&self) -> usize {
        let is_cautious = self.policy != PolicyHealth::Good || self.wrong() > 0;
        self.worked_since + if is_cautious { 1 } else { FIRST_WINDOW }
    }

    /// How the run must end, if it must. `in_flight` counts the unfinished moves of Ready pods.
    pub fn tripped(&self, in_flight: usize) -> Option<RunState> {
        let retry_failed = self.policy == PolicyHealth::Retrying && self.worked == 0 && self.missed + self.failed > 0;
        let trips = retry_failed
            || self.policy == PolicyHealth::TrippedByThisRun
            || self.failed.max(self.most_wrong_in_a_row) >= FAILURES
            || self.is_too_many(self.wrong(), in_flight);
        trips.then(|| self.failure(in_flight))
    }

    pub fn has_any_move_worked(&self) -> bool {
        self.worked > 0
    }

    /// Whether the breaker would trip if the `off_course` moves among those in flight all missed.
    pub fn would_trip(&self, off_course: usize, in_flight: usize) -> bool {
        off_course > 0 && self.is_too_many(self.wrong() + off_course, in_flight)
    }

    /// For a run that has no move left. One failed replacement may be its workload's own problem, but a run that took
    /// down more, and had no move work, has not done its job.
    pub fn tripped_at_end(&self) -> Option<RunState> {
        (self.worked == 0 && self.failed > 1).then(|| self.failure(0))
    }

    fn wrong(&self) -> usize {
        self.missed + self.failed + self.rolled_back
    }

    fn is_too_many(&self, wrong: usize, in_flight: usize) -> bool {
        wrong >= FAILURES && wrong * FAILURE_SHARE >= self.moves(in_flight)
    }

    fn moves(&self, in_flight: usize) -> usize {
        self.worked + self.wrong() + in_flight
    }

    fn failure(&self, in_flight: usize) -> RunState {
        let moves = self.moves(in_flight);
        let (reason, fate) = match (self.missed, self.failed) {
            (0, 0) if self.rolled_back > 0 => {
                let message = format!("{} of {} had to be rolled back", self.rolled_back, count(moves, "move"));
                return RunState::new(Reason::RepeatedRollbacks, message);
            }
            (_, 0) => (
                Reason::RepeatedMisses,
                "came back or found no node, so the scheduler does not behave as predicted",
            ),
            (0, _) => (
                Reason::ReplacementsFailed,
                "did not turn Ready, crashed or did not appear",
            ),
            _ => (
                Reason::ReplacementsFailed,
                "did not turn Ready, crashed, did not appear, came back or found no node",
            ),
        };
        let mut message = format!(
            "{} of {} {fate}",
            self.missed + self.failed,
            count(moves, "replacement")
        );
        if self.rolled_back > 0 {
            message += &format!("; {} had to be rolled back", count(self.rolled_back, "surge"));
        }
        RunState::new(reason, message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `w` worked, `m` missed, `r` was rolled back and `f` failed, each a second after the last. `F` failed after all of those.
    fn after(results: &str, is_retry: bool) -> Breaker {
        let at = |second: usize| DateTime::from_timestamp(second as i64, 0).unwrap();
        let result = |(second, letter)| match letter {
            'w' => (MoveResult::Worked, at(second)),
            'm' => (MoveResult::Missed, at(second)),
            'r' => (MoveResult::RolledBack, at(second)),
            'f' => (MoveResult::Failed, at(second)),
            _ => (MoveResult::Failed, at(results.len())),
        };
        let policy = if is_retry {
            PolicyHealth::Retrying
        } else {
            PolicyHealth::Good
        };
        Breaker::new(&results.chars().enumerate().map(result).collect::<Vec<_>>(), policy)
    }

    fn trips(results: &str, is_retry: bool) -> Option<Reason> {
        after(results, is_retry).tripped(0).map(|state| state.reason)
    }

    #[test]
    fn the_window_grows_with_each_move_that_works_and_shrinks_to_one_after_a_failure() {
        let windows = ["", "w", "www", "wwwf", "wwwfw"].map(|results| after(results, false).window());
        assert_eq!(windows, [2, 3, 5, 1, 2]);
        assert_eq!(after("", true).window(), 1);
    }

    #[test]
    fn three_in_a_row_trip_it_however_many_worked_before() {
        let worked = "w".repeat(100);
        assert_eq!(trips(&format!("{worked}ff"), false), None);
        assert_eq!(trips(&format!("{worked}fmf"), false), Some(Reason::ReplacementsFailed));
    }

    #[test]
    fn a_failure_that_shows_late_shrinks_the_window_and_three_failures_trip_it_wherever_they_are() {
        let worked = "w".repeat(20);
        assert_eq!(after(&format!("wF{worked}"), false).window(), 1);
        assert_eq!(
            trips(&format!("F{worked}F{worked}F{worked}"), false),
            Some(Reason::ReplacementsFailed)
        );
        assert_eq!(trips(&format!("{worked}mmmw"), false), Some(Reason::RepeatedMisses));
    }

    #[test]
    fn scattered_misses_trip_it_only_if_they_are_a_quarter_of_the_moves() {
        assert_eq!(trips("mwwwmwwwmwww", false), Some(Reason::RepeatedMisses));
        assert_eq!(trips("wmwwwmwwwmwww", false), None);
    }

    #[test]
    fn rollbacks_slow_a_run_down_but_only_a_series_of_them_fails_it() {
        assert_eq!(after("wwwr", false).window(), 1);
        assert_eq!([trips("r", true), trips("rr", false)], [None, None]);
        assert_eq!(after("rr", false).tripped_at_end(), None);
        assert_eq!(trips("rrr", false), Some(Reason::RepeatedRollbacks));
    }

    #[test]
    fn a_retry_ends_at_its_first_failure() {
        assert_eq!(
            [trips("f", true), trips("f", false)],
            [Some(Reason::ReplacementsFailed), None]
        );
    }

    #[test]
    fn a_short_run_fails_if_two_replacements_failed_and_none_worked() {
        let fails = ["f", "ff", "fwf", "mm"].map(|results| after(results, false).tripped_at_end().is_some());
        assert_eq!(fails, [false, true, false, false]);
    }
}
