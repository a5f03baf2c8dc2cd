//! Drives [`Run::step`](super::Run::step) against a fake cluster, with seeded faults, and checks reseat's promises.
//!
//! `scenario` turns a seed into a cluster, policies and faults. `cluster` is the API server with its controllers,
//! `process` stands in for the engine, and `promises` judges by what really happened. A failure prints its seed:
//! `RESEAT_SEED=17 cargo test --lib simulation` replays it with a trace. `RESEAT_SEEDS` sets how many are tried.

mod cluster;
mod process;
mod promises;
mod scenario;
mod tests;

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};
use rand::{Rng, SeedableRng, rngs::StdRng};

use self::{
    cluster::FakeCluster,
    process::Process,
    scenario::{Incident, Scenario},
};
use super::clear_to_evict;
use crate::{api::RunStatus, testing};

/// Longer than the runs' `runTimeout` and all that may follow it.
const TIME_LIMIT: TimeDelta = TimeDelta::minutes(30);

/// Everything that outlasts a crash of the operator.
struct World {
    scenario: Scenario,
    rng: StdRng,
    now: DateTime<Utc>,
    cluster: FakeCluster,
    /// One for each of the scenario's runs.
    runs: Vec<StoredRun>,
    /// The JSON in the memory ConfigMap.
    memory: Option<String>,
    /// The keys of the Events that were published.
    events: BTreeSet<String>,
    paused_until: DateTime<Utc>,
    cache_stale_until: DateTime<Utc>,
    is_planner_broken: bool,
    crashes: usize,
    is_traced: bool,
}

struct StoredRun {
    status: RunStatus,
    is_cancelled: bool,
}

impl World {
    fn new(seed: u64, is_traced: bool) -> Self {
        let (mut rng, now) = (StdRng::seed_from_u64(seed), testing::now());
        let scenario = Scenario::random(&mut rng);
        let new_run = |_| {
            let mut status = RunStatus::default();
            clear_to_evict(&mut status, false, now);
            StoredRun {
                status,
                is_cancelled: false,
            }
        };
        Self {
            cluster: FakeCluster::new(&scenario, now),
            runs: scenario.runs.iter().map(new_run).collect(),
            scenario,
            rng,
            now,
            memory: None,
            events: BTreeSet::new(),
            paused_until: now,
            cache_stale_until: now,
            is_planner_broken: false,
            crashes: 0,
            is_traced,
        }
    }

    /// Plays the scenario until every run has ended. Panics when a promise is broken.
    fn play(&mut self) {
        self.trace(|world| format!("{:#?}", world.scenario));
        let (start, mut process) = (self.now, None);
        let mut incidents = self.scenario.incidents.clone();
        while !self.runs.iter().all(|run| run.status.phase.is_finished()) {
            assert!(self.now - start < TIME_LIMIT, "a run never ends");
            let running = process.get_or_insert_with(|| Process::start(self));
            for (_, incident) in incidents
                .extract_if(.., |(after, _)| start + *after <= self.now)
                .collect::<Vec<_>>()
            {
                self.apply(incident, running);
            }
            let is_busy = running.is_busy();
            if running.advance(self).is_err() {
                process.take().expect("it was running").die(self);
            }
            let millis = self.rng.random_range(if is_busy { 20..300 } else { 300..1500 });
            self.now += TimeDelta::milliseconds(millis);
            self.cluster.advance(self.now, &mut self.rng);
        }
        promises::check_end(self);
    }

    fn apply(&mut self, incident: Incident, process: &mut Process) {
        self.trace(|_| format!("{incident:?}"));
        match incident {
            Incident::Scale { workload, by } => self.cluster.scale(workload, by),
            Incident::DeletePod { workload } => self.cluster.delete_a_pod(workload),
            Incident::Pause(length) => self.paused_until = self.now + length,
            Incident::StaleCache(length) => self.cache_stale_until = self.now + length,
            Incident::Cancel { run } => self.runs[run].is_cancelled = true,
            Incident::PlannerBreaks => self.is_planner_broken = true,
            Incident::Shutdown => process.shut_down(),
        }
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.rng.random_bool(probability)
    }

    /// A time up to `longest` from now.
    fn within(&mut self, longest: TimeDelta) -> DateTime<Utc> {
        self.now + TimeDelta::milliseconds(self.rng.random_range(0..=longest.num_milliseconds()))
    }

    fn trace(&self, line: impl FnOnce(&Self) -> String) {
        if self.is_traced {
            println!("{} {}", self.now.format("%M:%S%.3f"), line(self));
        }
    }
}
