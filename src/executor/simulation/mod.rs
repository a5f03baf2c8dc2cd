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

use std::{collections::BTreeSet, sync::Arc};

use chrono::{DateTime, TimeDelta, Utc};
use rand::{Rng, SeedableRng, rngs::StdRng};

use self::{
    cluster::FakeCluster,
    process::{Ended, Process},
    scenario::{Faults, Incident, RunSetup, Scenario},
};
use super::{Leftovers, PlanQuery, SharedState, SweepScope, UndoStep, clear_to_evict};
use crate::{
    api::{Eviction, GoalKind, Phase, RunStatus},
    report, testing,
};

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
    /// How often a process could have crashed so far.
    crash_points: usize,
    /// How many moves have started with a nomination, and how many pods the webhook has gated.
    nominations: usize,
    gates: usize,
    /// The phases in which a process has left a move when it died.
    phases_at_crash: BTreeSet<&'static str>,
    is_traced: bool,
}

struct StoredRun {
    status: RunStatus,
    /// The rows of its approved plan.
    approved: Vec<Eviction>,
    is_cancelled: bool,
}

impl World {
    fn random(seed: u64, is_traced: bool) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut scenario = Scenario::random(&mut rng);
        match seed % 8 {
            6 => scenario.aim_at(GoalKind::EmptyNode, &mut rng),
            7 => scenario.aim_at(GoalKind::MakeRoom, &mut rng),
            _ => {}
        }
        Self::new(scenario, rng, is_traced)
    }

    fn new(scenario: Scenario, rng: StdRng, is_traced: bool) -> Self {
        let now = testing::now();
        let cluster = FakeCluster::new(&scenario, now);
        let new_run = |RunSetup {
                           identity,
                           policy,
                           is_approved,
                       }: &RunSetup| {
            let mut status = RunStatus::default();
            if *is_approved {
                let (shared, usage) = (&mut SharedState::default(), Arc::default());
                let plan = PlanQuery::first(shared, identity, policy.clone(), usage, &cluster.as_cached(), now).plan();
                status = report::planned(policy, &plan, identity.caps, now);
                status.phase = Phase::Running;
            }
            clear_to_evict(&mut status, *is_approved, now);
            StoredRun {
                approved: status.evictions.clone(),
                status,
                is_cancelled: false,
            }
        };
        Self {
            runs: scenario.runs.iter().map(new_run).collect(),
            cluster,
            scenario,
            rng,
            now,
            memory: None,
            events: BTreeSet::new(),
            paused_until: now,
            cache_stale_until: now,
            is_planner_broken: false,
            crashes: 0,
            crash_points: 0,
            nominations: 0,
            gates: 0,
            phases_at_crash: BTreeSet::new(),
            is_traced,
        }
    }

    /// Plays the scenario until every run has ended and nothing is left behind. Panics when a promise is broken.
    fn play(&mut self) {
        self.trace(|world| format!("{:#?}", world.scenario));
        let (start, mut process) = (self.now, None);
        let mut incidents = self.scenario.incidents.clone();
        while !self.runs.iter().all(|run| run.status.phase.is_finished()) || self.cluster.leftovers().next().is_some() {
            assert!(
                self.now - start < TIME_LIMIT,
                "a run never ends, or leaves a pod behind"
            );
            let running = process.get_or_insert_with(|| Process::start(self));
            let due = incidents.extract_if(.., |(after, _)| start + *after <= self.now);
            for (_, incident) in due.collect::<Vec<_>>() {
                self.apply(incident, running);
            }
            let is_busy = running.is_busy();
            if running.advance(self).is_err() {
                process.take().expect("it was running").die(self);
                if self.scenario.faults.is_crash_final {
                    return self.undo_without_operator();
                }
            }
            let millis = self.rng.random_range(if is_busy { 20..300 } else { 300..1500 });
            self.pass_time(TimeDelta::milliseconds(millis), process.as_mut());
        }
        assert!(
            process.is_none_or(|process| !process.wants_webhook()),
            "the webhook is left in force"
        );
        promises::check_end(self);
    }

    fn pass_time(&mut self, time: TimeDelta, mut process: Option<&mut Process>) {
        self.now += time;
        let (now, gates) = (self.now, &mut self.gates);
        self.cluster.advance(now, &mut self.rng, |pod| {
            let is_gated = process.as_mut().is_some_and(|process| process.gate(pod, now));
            *gates += usize::from(is_gated);
            is_gated
        });
        promises::check_pods(self);
    }

    fn undo_without_operator(&mut self) {
        let start = self.now;
        while self.cluster.leftovers().next().is_some() {
            assert!(
                self.now - start < TimeDelta::minutes(1),
                "`reseat undo` leaves a pod behind"
            );
            self.pass_time(TimeDelta::milliseconds(500), None);
            self.undo_command();
        }
    }

    /// One sweep of `reseat undo`.
    fn undo_command(&mut self) {
        let cache = self.cluster.as_cached();
        for (_, step) in Leftovers::default().find(&SharedState::default(), &cache, &SweepScope::All, self.now) {
            if let UndoStep::Change(change) = step {
                let _ = self.cluster.apply(&change);
            }
        }
    }

    fn apply(&mut self, incident: Incident, process: &mut Process) {
        self.trace(|_| format!("{incident:?}"));
        match incident {
            Incident::Disturb { workload, disturbance } => self.cluster.disturb(workload, disturbance),
            Incident::UndoCommand => self.undo_command(),
            Incident::EditPolicies => {
                for run in &mut self.scenario.runs {
                    Arc::make_mut(&mut run.policy).protect.min_replicas = Some(1);
                }
            }
            Incident::Pause(length) => self.paused_until = self.now + length,
            Incident::StaleCache(length) => self.cache_stale_until = self.now + length,
            Incident::Cancel { run } => self.runs[run].is_cancelled = true,
            Incident::PlannerBreaks => self.is_planner_broken = true,
            Incident::Shutdown => process.shut_down(),
        }
    }

    /// Called after each effect, and after each change of a surge's phase that has no effect.
    fn may_crash(&mut self) -> Result<(), Ended> {
        self.crash_points += 1;
        let Faults { crash, crash_after, .. } = self.scenario.faults;
        if self.chance(crash) || crash_after == Some(self.crash_points) {
            Err(Ended)
        } else {
            Ok(())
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
