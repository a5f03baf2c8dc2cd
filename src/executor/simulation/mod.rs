//! Drives [`Run::step`](super::Run::step) against a fake cluster, with seeded faults, and checks reseat's promises.
//!
//! `scenario` turns a seed into a cluster, policies and faults. `cluster` is the API server with its controllers,
//! `process` stands in for the engine, `drain` for someone who evicts pods, and `promises` and `launches` judge by what really happened. A failure prints its seed:
//! `RESEAT_SEED=17 cargo test --lib simulation` replays it with a trace. `RESEAT_SEEDS` sets how many are tried.
//!
//! A seed chooses:
//!
//! - One or two rival runs, approved or not, with their limits, surge and steering, and workloads with or without a
//!   PodDisruptionBudget.
//! - A drain whose evictions are intercepted, alone or beside those runs, by a caller that asks again or only once.
//! - Pods to move off a node, duplicates, nodes to empty, or a Pending pod to make room for.
//! - New nodes that come soon, late, too late, dearer or never, from an autoscaler that removes those which stay empty.
//! - Replacements that fail, never turn Ready, crash soon or late after turning Ready, never appear, fit nowhere or
//!   land anywhere.
//! - Old pods that take 2 or 170 seconds to stop.
//! - A cache that lags or breaks, API calls and taint writes that fail before or after taking effect, and evictions
//!   that arrive late.
//! - Owners that are scaled, rolled, paused or deleted; pods that someone else deletes or protects; a webhook that
//!   refuses evictions.
//! - An edit that excludes pods, also while a plan, a check, a status write, a release or the webhook's probe is under
//!   way.
//! - A pause, a cancellation, a planner that panics, SIGTERM, `reseat undo`, and a crash after any effect, with or
//!   without a successor.
//!
//! Two more tests take each way in which a surge or the launch of a node can go, and play it again with a crash after
//! each of its effects in turn.
//!
//! The fake cluster has only Deployments and ReplicaSets, and assumes that a dead process's requests do not arrive
//! after its successor has started. Real usage is left to the end-to-end tests.

mod cluster;
mod drain;
mod launches;
mod process;
mod promises;
mod scenario;
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use chrono::{DateTime, TimeDelta, Utc};
use rand::{Rng, SeedableRng, rngs::StdRng};
use strum::VariantArray;

use self::{
    cluster::{FakeCluster, FakePod},
    drain::Drain,
    process::{Ended, Process},
    scenario::{Faults, Incident, Launch, Outstanding, PolicyEdit, RunSetup, Scenario},
};
use super::{Desired, Leftovers, PlanQuery, SharedState, SweepScope, TaintSweep, UndoStep, clear_to_evict};
use crate::{
    api::{Eviction, GoalKind, Phase, RunStatus},
    cluster::{Cluster, KEEP_EMPTY_TAINT, STEERING_TAINT},
    report, testing,
};

/// Longer than the runs' `runTimeout` and all that may follow it.
const TIME_LIMIT: TimeDelta = TimeDelta::minutes(30);
const LONGEST_KEEP_EMPTY: TimeDelta = TimeDelta::minutes(10);

/// Everything that outlasts a crash of the operator.
#[derive(Clone)]
struct World {
    scenario: Scenario,
    incidents_to_come: Vec<(TimeDelta, Incident)>,
    rng: StdRng,
    now: DateTime<Utc>,
    cluster: FakeCluster,
    /// One for each of the scenario's runs.
    runs: Vec<FakeRunObject>,
    drain: Drain,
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
    /// By the old pod's UID, the moves that have started with a nomination, and whether each has gated a pod.
    nominated_moves: BTreeMap<String, bool>,
    /// What runs were waiting for when an edit excluded a released pod.
    waits_at_edit: BTreeSet<Outstanding>,
    /// The phases in which a process has left a move when it died.
    phases_at_crash: BTreeSet<&'static str>,
    is_traced: bool,
}

#[derive(Clone)]
struct FakeRunObject {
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
            3 if seed % 16 == 3 => {
                scenario.replace_nodes(Launch::VARIANTS[seed as usize / 16 % Launch::VARIANTS.len()], &mut rng)
            }
            4 => scenario.add_drain(&mut rng),
            5 => scenario.add_policy_edit(&mut rng),
            6 => scenario.aim_at(GoalKind::EmptyNode, &mut rng),
            7 => scenario.aim_at(GoalKind::MakeRoom, &mut rng),
            _ => {}
        }
        Self::new(scenario, rng, is_traced)
    }

    fn new(mut scenario: Scenario, rng: StdRng, is_traced: bool) -> Self {
        scenario.wait_out_early_crashes();
        let now = testing::now();
        let cluster = FakeCluster::new(&scenario, now);
        let new_run = |RunSetup {
                           identity,
                           policy,
                           is_approved,
                           ..
                       }: &RunSetup| {
            let mut status = RunStatus::default();
            if *is_approved {
                let (shared, usage) = (&mut SharedState::default(), Arc::default());
                let plan = PlanQuery::first(shared, identity, policy.clone(), usage, &cluster.as_cached(), now).plan();
                status = report::planned(policy, &plan, identity.caps, now);
                status.phase = Phase::Running;
            }
            clear_to_evict(&mut status, *is_approved, now);
            FakeRunObject {
                approved: status.evictions.clone(),
                status,
                is_cancelled: false,
            }
        };
        Self {
            runs: scenario.runs.iter().map(new_run).collect(),
            incidents_to_come: scenario.incidents.clone(),
            cluster,
            scenario,
            rng,
            now,
            drain: Drain::default(),
            memory: None,
            events: BTreeSet::new(),
            paused_until: now,
            cache_stale_until: now,
            is_planner_broken: false,
            crashes: 0,
            crash_points: 0,
            nominated_moves: BTreeMap::new(),
            waits_at_edit: BTreeSet::new(),
            phases_at_crash: BTreeSet::new(),
            is_traced,
        }
    }

    /// Plays the scenario until every run has ended and nothing is left behind. Panics when a promise is broken.
    fn play(&mut self) {
        self.trace(|world| format!("{:#?}", world.scenario));
        while self.operate().is_err() {
            if self.scenario.faults.is_crash_final {
                return self.undo_without_operator();
            }
        }
        promises::check_end(self);
        drain::check_drain(self);
        self.let_taints_expire();
        promises::check_no_taint_is_left(self);
    }

    /// One life of the operator, if anything is left for it to do.
    fn operate(&mut self) -> Result<(), Ended> {
        let (start, mut process) = (testing::now(), None);
        while !self.runs.iter().all(|run| run.status.phase.is_finished())
            || self.has_leftovers()
            || self.is_draining()
            || process.as_ref().is_some_and(Process::has_untaken_requests)
        {
            assert!(
                self.now - start < TIME_LIMIT,
                "a run never ends, or leaves a pod or a steering taint behind"
            );
            let running = process.get_or_insert_with(|| Process::start(self));
            let is_due = |(after, incident): &mut (TimeDelta, Incident)| {
                let has_moment = match incident {
                    Incident::EditPolicies {
                        during: Some(awaited), ..
                    } => running.awaits(*awaited),
                    _ => true,
                };
                start + *after <= self.now && has_moment
            };
            for (_, incident) in self.incidents_to_come.extract_if(.., is_due).collect::<Vec<_>>() {
                self.apply(incident, running);
            }
            self.go_on_draining(running);
            let is_busy = running.is_busy();
            let advanced = running.advance(self);
            if advanced.is_err() {
                process.take().expect("it was running").die(self);
            }
            let millis = self.rng.random_range(if is_busy { 20..300 } else { 300..1500 });
            self.pass_time(TimeDelta::milliseconds(millis), process.as_mut());
            advanced?;
        }
        assert!(
            process.is_none_or(|process| !process.wants_webhook()),
            "the webhook is left in force"
        );
        Ok(())
    }

    fn has_leftovers(&self) -> bool {
        self.cluster.leftovers().next().is_some()
            || self.cluster.has_taint(STEERING_TAINT)
            || !self.cluster.autoscaler.placeholders.is_empty()
    }

    /// The operator's sweep, when every `keepEmptyFor` is over.
    fn let_taints_expire(&mut self) {
        if self.cluster.has_taint(KEEP_EMPTY_TAINT) {
            self.pass_time(LONGEST_KEEP_EMPTY, None);
            self.sweep_taints(&self.cluster.as_cached(), TaintSweep::Expired);
        }
    }

    /// As a process without runs does it.
    fn sweep_taints(&mut self, cache: &Cluster, sweep: TaintSweep) {
        let mut taints = Desired::default().taints;
        for (node, sweep) in taints.due(Some(cache), Some(sweep), self.now) {
            self.cluster.edit_taints(&node, taints.begin_write(&node, sweep));
        }
    }

    fn pass_time(&mut self, time: TimeDelta, mut process: Option<&mut Process>) {
        self.now += time;
        let (now, mut gates) = (self.now, Vec::new());
        self.cluster.advance(now, &mut self.rng, |pod| {
            let old = process.as_mut().and_then(|process| process.gate(pod, now));
            gates.extend(old.map(|old| (old.uid.clone(), pod.controller_uid.to_owned())));
            old.is_some()
        });
        for (old, owner) in gates {
            promises::check_gate(self, &old, &owner);
        }
        promises::check_pods(self);
    }

    fn undo_without_operator(&mut self) {
        let start = self.now;
        while self.has_leftovers() || self.cluster.has_taint(KEEP_EMPTY_TAINT) {
            assert!(
                self.now - start < TimeDelta::seconds(90),
                "`reseat undo` leaves a pod or a taint behind"
            );
            self.pass_time(TimeDelta::milliseconds(500), None);
            self.undo_command();
        }
        promises::check_no_taint_is_left(self);
    }

    /// One sweep of `reseat undo`.
    fn undo_command(&mut self) {
        let cache = self.cluster.as_cached();
        self.sweep_taints(&cache, TaintSweep::All);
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
            Incident::EditPolicies { edit, during } => {
                self.edit_policies(edit);
                if let Some(awaited) = during {
                    process.delay(awaited, self);
                    let excludes = |pod: &FakePod| self.scenario.excludes(0, pod.workload);
                    let is_released = |pod: &FakePod| pod.marks.is_released || awaited == Outstanding::Release;
                    if (self.cluster.pods.iter()).any(|pod| pod.is_active() && is_released(pod) && excludes(pod)) {
                        self.waits_at_edit.insert(awaited);
                    }
                }
            }
            Incident::Pause(length) => self.paused_until = self.now + length,
            Incident::StaleCache(length) => self.cache_stale_until = self.now + length,
            Incident::Cancel { run } => self
                .runs
                .get_mut(run)
                .into_iter()
                .for_each(|run| run.is_cancelled = true),
            Incident::PlannerBreaks => self.is_planner_broken = true,
            Incident::Shutdown => process.shut_down(),
        }
    }

    fn edit_policies(&mut self, edit: PolicyEdit) {
        let of_drain = self.scenario.drain.iter_mut().map(|drain| &mut drain.policy);
        for policy in self.scenario.runs.iter_mut().map(|run| &mut run.policy).chain(of_drain) {
            // Protections do not apply to intercepted evictions.
            if policy.interception().is_none() || matches!(edit, PolicyEdit::NarrowScope { .. }) {
                edit.apply_to(Arc::make_mut(policy));
            }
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
