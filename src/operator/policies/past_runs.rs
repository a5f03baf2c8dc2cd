//! What a policy keeps of its runs: the last one, the daily totals, and the run objects that are not pruned.

use std::{cmp::Reverse, sync::Arc};

use chrono::{DateTime, TimeDelta, Utc};
use kube::api::{DeleteParams, Preconditions};

use super::{RequestFailed, reconcile::Reconciliation};
use crate::{
    api::{LastRun, Phase, PolicyHistory},
    engine::call,
    operator::{
        entries::{RunEntry, RunSummary, ValidSpec},
        objects::ResourceType,
    },
    report::{self, FinishedRun},
};

const DEFAULT_LIMIT: usize = 10;
/// Without a `historyLimit`, more of the runs that moved pods are kept while they are recent, since only they can say who
/// moved a pod.
const RECENT: TimeDelta = TimeDelta::days(7);
const RECENT_LIMIT: usize = 100;

/// Each has a limit of its own, so that frequent runs that do nothing do not push out those that matter.
#[derive(Clone, Copy, PartialEq)]
enum RunClass {
    MovedPods,
    Failed,
    Idle,
}

impl RunClass {
    fn of(run: &RunSummary) -> Self {
        match run.phase {
            _ if run.totals.evicted > 0 || run.totals.rolled_back > 0 || run.totals.outages > 0 => Self::MovedPods,
            Phase::Failed => Self::Failed,
            _ => Self::Idle,
        }
    }
}

/// The places of the runs to delete, among finished ones that are given newest first with their creation times.
fn surplus(
    runs: impl Iterator<Item = (RunClass, DateTime<Utc>)>,
    limit: Option<u32>,
    now: DateTime<Utc>,
) -> Vec<usize> {
    let mut seen = [0; 3];
    let is_surplus = |(_, (class, created)): &(usize, (RunClass, DateTime<Utc>))| {
        seen[*class as usize] += 1;
        let kept = match limit {
            Some(limit) => limit as usize,
            None if *class == RunClass::MovedPods && now - *created <= RECENT => RECENT_LIMIT,
            None => DEFAULT_LIMIT,
        };
        seen[*class as usize] > kept
    };
    runs.enumerate().filter(is_surplus).map(|(place, _)| place).collect()
}

impl Reconciliation<'_> {
    pub fn last_run(&self, stored: Option<LastRun>) -> Option<LastRun> {
        let started = self.runs.iter().filter(|run| run.summary.start_time.is_some());
        let latest = started.max_by_key(|run| {
            (
                &run.summary.start_time,
                !run.summary.phase.is_finished(),
                run.meta.created,
            )
        });
        let latest = latest.map(|run| LastRun {
            name: run.meta.key.name.clone(),
            phase: run.summary.phase,
            state: run.summary.state.clone(),
            start_time: run.summary.start_time.clone(),
            totals: run.summary.totals,
            retry_after: run.summary.retry_after.clone(),
        });
        let deleted = stored.filter(|last| self.runs.iter().all(|run| run.meta.key.name != last.name));
        let deleted = deleted.map(|last| LastRun {
            phase: if last.phase.is_finished() {
                last.phase
            } else {
                Phase::Cancelled
            },
            ..last
        });
        deleted
            .into_iter()
            .chain(latest)
            .max_by_key(|last| last.start_time.clone())
    }

    pub fn count_finished_runs(&self, valid: &ValidSpec, history: &mut PolicyHistory) {
        let finished = self.runs.iter().filter(|run| run.summary.phase.is_finished());
        let finished = finished.map(|run| {
            let summary = &run.summary;
            FinishedRun {
                uid: &run.meta.uid,
                ended: summary
                    .completion_time
                    .as_ref()
                    .map_or(run.meta.created, report::instant),
                phase: summary.phase,
                has_planned: summary.start_time.is_some(),
                totals: summary.totals,
                emptied: &run.emptied_nodes,
            }
        });
        report::add_to_history(history, finished.collect(), |instant| valid.timing.date_of(instant));
    }

    /// Runs that were created by hand, or from Git, are never the policy's to delete.
    pub fn own_runs(&self) -> impl Iterator<Item = &Arc<RunEntry>> {
        self.runs
            .iter()
            .filter(|run| run.owner.as_ref() == Some(&self.policy.meta.uid))
    }

    pub async fn prune(&self, limit: Option<u32>) -> Result<(), RequestFailed> {
        let finished = (self.own_runs()).filter(|run| run.summary.phase.is_finished() && !run.meta.deleting);
        let mut finished: Vec<Arc<RunEntry>> = finished.cloned().collect();
        finished.sort_by_key(|run| Reverse(run.meta.created));
        let classes = finished
            .iter()
            .map(|run| (RunClass::of(&run.summary), run.meta.created));
        for place in surplus(classes, limit, self.now) {
            let run = &finished[place];
            let preconditions = Some(Preconditions {
                uid: Some(run.meta.uid.clone()),
                resource_version: None,
            });
            let params = DeleteParams {
                preconditions,
                ..DeleteParams::default()
            };
            let api = ResourceType::Run.api(&self.leader.operator.client, &run.meta.key);
            match call(api.delete(&run.meta.key.name, &params)).await {
                Err(source) if !matches!(source.code(), Some(404 | 409)) => {
                    return Err(RequestFailed {
                        operation: "delete_run",
                        source,
                    });
                }
                _ => {}
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{RunClass::*, *};
    use crate::testing::now;

    /// How many runs of each class are left of one every hour.
    fn kept(classes: &[RunClass], limit: Option<u32>) -> [usize; 3] {
        let runs = (classes.iter().zip(0..)).map(|(class, hours)| (*class, now() - TimeDelta::hours(hours)));
        let deleted = surplus(runs, limit, now());
        let left = |wanted| {
            (0..classes.len())
                .filter(|place| classes[*place] == wanted && !deleted.contains(place))
                .count()
        };
        [MovedPods, Failed, Idle].map(left)
    }

    #[test]
    fn idle_runs_push_out_no_other() {
        let classes = [vec![Idle; 30], vec![Failed; 2], vec![MovedPods; 20]].concat();
        assert_eq!(kept(&classes, None), [20, 2, 10]);
        assert_eq!(kept(&classes, Some(3)), [3, 2, 3]);
        assert_eq!(kept(&classes, Some(0)), [0, 0, 0]);
    }

    #[test]
    fn the_default_keeps_a_week_of_moves_within_bounds() {
        assert_eq!(kept(&[MovedPods; 300], None), [100, 0, 0]);
        assert_eq!(
            kept(&[vec![Idle; 200], vec![MovedPods; 20]].concat(), None),
            [10, 0, 10]
        );
    }
}
