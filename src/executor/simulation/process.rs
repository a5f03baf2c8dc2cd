//! One life of the operator. It does what `engine` does, but its calls can fail and it can die after any effect.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use rand::{Rng, seq::SliceRandom};

use super::{World, cluster::PodState, promises};
use crate::{
    api::{RunStatus, SkipReason},
    cluster::Cluster,
    executor::{
        Directive, Effect, EvictionAnswer, Exit, Input, Leftovers, NewPod, Observation, PatchFailure, PodAction,
        PodChange, PodRef, Precondition, Run, SharedState, SweepScope, SyncFailure, UndoStep, moves::MovePhase,
    },
    plan::Refusal,
    report::{Reason, RunState},
};

/// How long an API call, a plan or a check may take.
const LATENCY: TimeDelta = TimeDelta::milliseconds(400);
/// How late a request that timed out may still reach the API server. The executor assumes 15 seconds.
const LATE_REQUEST: TimeDelta = TimeDelta::seconds(12);

/// The process has crashed, or has shut down.
pub struct Ended;

pub struct Process {
    shared: SharedState,
    cache: Cluster,
    /// How many of the cluster's changes the cache has.
    changes_seen: usize,
    runs: Vec<RunSlot>,
    pending: Vec<Pending>,
    is_shutting_down: bool,
    leftovers: Leftovers,
    /// Only the process that put the webhook in force has a certificate that the API server trusts.
    is_webhook_in_force: bool,
}

enum RunSlot {
    ToResume,
    Executing(Box<Run>),
    Done,
}

struct Pending {
    due: DateTime<Utc>,
    run: usize,
    work: Work,
}

enum Work {
    Answer(Input),
    Store(Box<RunStatus>),
    Evict(EvictionRequest),
    /// A request whose sender has stopped waiting for the answer.
    LateEviction(EvictionRequest),
    LookUp(PodRef),
    ChangePod(Box<PodChange>),
    SyncWebhook,
}

pub struct EvictionRequest {
    pub uid: String,
    pub sent: DateTime<Utc>,
    /// After a surge, the version of the pod that the request names.
    version: Option<u64>,
}

impl Process {
    pub fn start(world: &mut World) -> Self {
        world.trace(|_| "the operator starts".into());
        let slot = |is_finished| if is_finished { RunSlot::Done } else { RunSlot::ToResume };
        let mut process = Self {
            shared: SharedState::default(),
            cache: Cluster::default(),
            changes_seen: 0,
            runs: world
                .runs
                .iter()
                .map(|run| slot(run.status.phase.is_finished()))
                .collect(),
            pending: Vec::new(),
            is_shutting_down: false,
            leftovers: Leftovers::default(),
            is_webhook_in_force: false,
        };
        if let Some(json) = &world.memory {
            process
                .shared
                .memory
                .rebase(serde_json::from_str(json).expect("a memory"));
        }
        process.update_cache(world, TimeDelta::zero());
        process
    }

    pub fn is_busy(&self) -> bool {
        self.pending
            .iter()
            .any(|pending| !matches!(pending.work, Work::LateEviction(_)))
    }

    pub fn wants_webhook(&self) -> bool {
        !self.shared.webhook.all().is_empty()
    }

    pub fn gate(&mut self, pod: &NewPod<'_>, now: DateTime<Utc>) -> bool {
        self.is_webhook_in_force && self.shared.gate(pod, now)
    }

    pub fn shut_down(&mut self) {
        self.is_shutting_down = true;
    }

    /// Each request that was on its way either arrives now or never. The API server drops a dead client's requests.
    pub fn die(mut self, world: &mut World) {
        world.trace(|_| "the operator ends".into());
        world.crashes += 1;
        for active in self.shared.ledger.in_flight().filter(|active| active.is_surge()) {
            world.phases_at_crash.insert(match active.phase {
                MovePhase::Surging(step) => step.into(),
                ref phase => phase.into(),
            });
        }
        for Pending { run, work, .. } in std::mem::take(&mut self.pending) {
            match work {
                _ if world.chance(0.5) => {}
                Work::Store(status) => self.store(world, run, *status),
                Work::Evict(request) | Work::LateEviction(request) => drop(evict(world, run, &request)),
                Work::ChangePod(change) => drop(world.cluster.apply(&change)),
                Work::Answer(_) | Work::LookUp(_) | Work::SyncWebhook => {}
            }
        }
    }

    /// Delivers what is due, and steps every run.
    pub fn advance(&mut self, world: &mut World) -> Result<(), Ended> {
        if world.now >= world.cache_stale_until {
            let lag = world.within(world.scenario.faults.cache_lag) - world.now;
            self.update_cache(world, lag);
        }
        self.pending.shuffle(&mut world.rng);
        while let Some(index) = self.pending.iter().position(|pending| pending.due <= world.now) {
            let Pending { run, work, .. } = self.pending.swap_remove(index);
            if let Some(answer) = self.carry_out(world, run, work) {
                self.step(world, run, answer)?;
            }
        }
        for run in 0..self.runs.len() {
            if matches!(self.runs[run], RunSlot::ToResume) && world.now >= world.cache_stale_until && world.chance(0.6)
            {
                self.resume(world, run)?;
            }
            self.step(world, run, Input::Tick)?;
        }
        self.sweep(world);
        let is_executing = self.runs.iter().any(|slot| matches!(slot, RunSlot::Executing(_)));
        if self.is_shutting_down && !is_executing {
            Err(Ended)
        } else {
            Ok(())
        }
    }

    fn sweep(&mut self, world: &mut World) {
        let scope = if self.is_awaiting_resumption() {
            SweepScope::Gates
        } else {
            SweepScope::Unclaimed
        };
        let overdue = self.shared.overdue_gates(&scope, world.now);
        for namespace in &overdue.namespaces {
            world.cluster.lift_all_gates();
            self.shared.forget_gates(namespace, overdue.given_before);
        }
        if world.now < world.cache_stale_until {
            return;
        }
        for (_, step) in self.leftovers.find(&self.shared, &self.cache, &scope, world.now) {
            if let UndoStep::Change(change) = step
                && !world.chance(world.scenario.faults.failed_call)
            {
                let result = world.cluster.apply(&change);
                world.trace(|_| format!("the sweep sends {change:?}: {result:?}"));
            }
        }
    }

    fn update_cache(&mut self, world: &World, lag: TimeDelta) {
        let unseen = world.cluster.changes[self.changes_seen..].iter();
        for (_, change) in unseen.take_while(|(at, _)| *at + lag <= world.now) {
            change.apply_to(&mut self.cache);
            self.changes_seen += 1;
        }
    }

    fn resume(&mut self, world: &mut World, run: usize) -> Result<(), Ended> {
        let (setup, status) = (&world.scenario.runs[run], world.runs[run].status.clone());
        let (identity, policy) = (setup.identity.clone(), setup.policy.clone());
        let (resumed, effects) = Run::resume(identity, policy, status, &mut self.shared, &self.cache, world.now);
        self.runs[run] = RunSlot::Executing(Box::new(resumed));
        if !self.is_awaiting_resumption() {
            // The operator's sweep, for taints that a crash left.
            for node in world.cluster.steered.clone() {
                world
                    .cluster
                    .set_steered(&node, self.shared.taints.is_wanted(&node.as_str().into()));
            }
        }
        self.perform_all(world, run, effects)
    }

    fn is_awaiting_resumption(&self) -> bool {
        self.runs.iter().any(|slot| matches!(slot, RunSlot::ToResume))
    }

    fn directive(&self, world: &World, run: usize) -> Directive {
        if self.is_shutting_down {
            Directive::Leave
        } else if world.runs[run].is_cancelled {
            Directive::Stop(RunState::new(Reason::Cancelled, "cancelled"))
        } else if world.now < world.paused_until {
            Directive::Pause("paused".into())
        } else {
            Directive::Go(world.scenario.runs[run].policy.clone())
        }
    }

    fn step(&mut self, world: &mut World, run: usize, input: Input) -> Result<(), Ended> {
        let observation = Observation {
            cluster: if world.now < world.cache_stale_until {
                Err("stale")
            } else {
                Ok(&self.cache)
            },
            directive: self.directive(world, run),
            awaiting_resumption: self.is_awaiting_resumption(),
            now: world.now,
        };
        let may_evict = matches!(observation.directive, Directive::Go(_)) && observation.cluster.is_ok();
        let RunSlot::Executing(executing) = &mut self.runs[run] else {
            return Ok(());
        };
        let effects = executing.step(&mut self.shared, observation, input);
        let evicts = effects.iter().any(|effect| match effect {
            Effect::ChangePod(change) => matches!(change.action, PodAction::Release(_)),
            effect => matches!(effect, Effect::Evict { .. }),
        });
        assert!(
            may_evict || !evicts,
            "run {run} evicts or releases a pod while it is paused or stopped, or on a stale cache"
        );
        self.perform_all(world, run, effects)
    }

    fn perform_all(&mut self, world: &mut World, run: usize, effects: Vec<Effect>) -> Result<(), Ended> {
        for effect in effects {
            if let Some(work) = self.perform(world, run, effect) {
                let due = world.within(LATENCY);
                self.pending.push(Pending { due, run, work });
            }
            world.effects += 1;
            if world.chance(world.scenario.faults.crash) || world.scenario.faults.crash_after == Some(world.effects) {
                return Err(Ended);
            }
        }
        Ok(())
    }

    /// Returns what is left to do after a delay.
    fn perform(&mut self, world: &mut World, run: usize, effect: Effect) -> Option<Work> {
        let answer = match effect {
            Effect::Store(status) => return Some(Work::Store(status)),
            Effect::LookUp(pod) => return Some(Work::LookUp(pod)),
            Effect::SyncWebhook => return Some(Work::SyncWebhook),
            Effect::ChangePod(change) => {
                if let PodAction::Release(_) = change.action {
                    world.nominations += promises::check_recorded(world, run, &change.pod.uid).nominated as usize;
                }
                return Some(Work::ChangePod(change));
            }
            Effect::Evict {
                pod,
                precondition: Some(Precondition::Replaced(replacement)),
                ..
            } if !is_replaced(world, &pod, &replacement) => {
                let answer = EvictionAnswer::Deferred(Refusal::new(SkipReason::Changed, "not as the cache had it"));
                Input::EvictionAnswered { uid: pod.uid, answer }
            }
            Effect::Evict { pod, precondition, .. } => {
                let is_surge = matches!(precondition, Some(Precondition::Replaced(_)));
                world.trace(|_| format!("run {run} sends the eviction of {}", pod.name));
                let record = promises::check_recorded(world, run, &pod.uid);
                world.nominations += usize::from(record.nominated && !is_surge);
                return Some(Work::Evict(EvictionRequest {
                    version: is_surge.then(|| world.cluster.pod(&pod.uid).version),
                    uid: pod.uid,
                    sent: world.now,
                }));
            }
            Effect::WaitForPlanner => Input::PlannerFree,
            Effect::Plan(_) | Effect::Check(_) | Effect::CheckLanding(_) if world.is_planner_broken => {
                Input::PlannerPanicked("a bug".into())
            }
            Effect::Plan(query) => Input::Planned {
                plan: Box::new(query.plan()),
                took: Duration::ZERO,
            },
            Effect::Check(check) => Input::Checked(check.check()),
            Effect::CheckLanding(check) => Input::LandingChecked(check.check()),
            Effect::SyncTaints(nodes) => {
                for node in nodes {
                    world.cluster.set_steered(&node, self.shared.taints.is_wanted(&node));
                }
                Input::TaintsSynced(Ok(()))
            }
            Effect::ReadUsage(_) | Effect::MakeReports(_) => unreachable!("no scenario's policy asks for it"),
            Effect::Publish(event) => {
                world.events.insert(event.key);
                return None;
            }
            Effect::Report(_) => return None,
            Effect::Exit(exit) => {
                let id = &world.scenario.runs[run].identity.id;
                self.shared.detach(id, world.now);
                if exit == Exit::Finished {
                    self.shared.release_pods(id);
                }
                self.runs[run] = RunSlot::Done;
                return None;
            }
        };
        Some(Work::Answer(answer))
    }

    fn carry_out(&mut self, world: &mut World, run: usize, work: Work) -> Option<Input> {
        let fails = world.chance(world.scenario.faults.failed_call);
        Some(match work {
            Work::Answer(answer) => answer,
            Work::Store(status) => {
                if !fails || world.chance(0.5) {
                    self.store(world, run, *status);
                }
                Input::Stored(if fails { Err("no answer".into()) } else { Ok(()) })
            }
            Work::SyncWebhook if fails => Input::WebhookSynced(Err(SyncFailure::Transient)),
            Work::SyncWebhook => {
                self.is_webhook_in_force = self.wants_webhook();
                Input::WebhookSynced(Ok(()))
            }
            Work::ChangePod(change) => {
                let mut result = Ok(());
                if !fails || world.chance(0.5) {
                    result = world.cluster.apply(&change);
                }
                if fails {
                    result = Err(PatchFailure::Unconfirmed(Refusal::new(
                        SkipReason::ApiError,
                        "no answer",
                    )));
                }
                world.trace(|_| format!("run {run} sends {change:?}: {result:?}"));
                let uid = change.pod.uid;
                Input::PodChanged { uid, result }
            }
            Work::LookUp(pod) => {
                let evicted = if fails {
                    Err("no answer".into())
                } else {
                    Ok(world.cluster.looks_evicted(&pod.uid))
                };
                world.trace(|_| format!("run {run} looks up {}: {evicted:?}", pod.name));
                Input::LookedUp { uid: pod.uid, evicted }
            }
            Work::Evict(request) => Input::EvictionAnswered {
                uid: request.uid.clone(),
                answer: if fails {
                    self.fail_eviction(world, run, request)
                } else {
                    evict(world, run, &request)
                },
            },
            Work::LateEviction(request) => {
                evict(world, run, &request);
                return None;
            }
        })
    }

    fn fail_eviction(&mut self, world: &mut World, run: usize, request: EvictionRequest) -> EvictionAnswer {
        let (refusal, takes_effect) = (Refusal::new(SkipReason::ApiError, "an error"), world.chance(0.5));
        let answer = match world.rng.random_range(0..3) {
            0 => EvictionAnswer::Deferred(Refusal::new(SkipReason::Throttled, "too many requests")),
            1 => {
                if takes_effect {
                    evict(world, run, &request);
                }
                EvictionAnswer::Failed(refusal)
            }
            _ => {
                if takes_effect {
                    let (due, work) = (world.within(LATE_REQUEST), Work::LateEviction(request));
                    self.pending.push(Pending { due, run, work });
                }
                EvictionAnswer::Lost(refusal)
            }
        };
        world.trace(|_| format!("run {run} gets {answer:?}"));
        answer
    }

    fn store(&mut self, world: &mut World, run: usize, mut status: RunStatus) {
        let is_final = status.phase.is_finished();
        // Until the run ends, its journal must make up for a memory that could not be saved.
        if self.shared.memory.has_unsaved_changes() && (is_final || !world.chance(world.scenario.faults.failed_call)) {
            let (json, revision) = self.shared.memory.encode(world.now);
            world.memory = Some(json);
            self.shared.memory.saved(revision);
        }
        // The rows are only a view, which may be cut for size.
        if !is_final && world.chance(0.3) {
            status.evictions.clear();
        }
        world.trace(|_| {
            let moves = status.journal.iter().flat_map(|journal| &journal.moves);
            let moves: Vec<_> = moves
                .map(|record| format!("{} {:?} {:?}", record.pod, record.phase, record.outcome))
                .collect();
            format!(
                "run {run} stores {:?} {moves:?}",
                status.conditions.last().map(|last| &last.message)
            )
        });
        world.runs[run].status = status;
    }
}

/// What the engine reads from the API server before it evicts a released pod.
fn is_replaced(world: &World, pod: &PodRef, replacement: &PodRef) -> bool {
    let old = world.cluster.pod(&pod.uid);
    old.is_active() && old.released.is_some() && world.cluster.pod(&replacement.uid).state == PodState::Ready
}

fn evict(world: &mut World, run: usize, request: &EvictionRequest) -> EvictionAnswer {
    if request
        .version
        .is_some_and(|version| version != world.cluster.pod(&request.uid).version)
    {
        return EvictionAnswer::Deferred(Refusal::new(SkipReason::Changed, "the precondition failed"));
    }
    promises::check_not_evicted_yet(world, run, &request.uid);
    let was_ready = world.cluster.pod(&request.uid).state == PodState::Ready;
    let answer = world.cluster.evict(&request.uid, run);
    world.trace(|world| format!("run {run} evicts {}: {answer:?}", world.cluster.pod(&request.uid).name));
    if answer == EvictionAnswer::Evicted {
        promises::check_recorded(world, run, &request.uid);
        promises::check_approved(world, run, &request.uid);
        promises::check_limits(world, run);
        if was_ready && request.version.is_none() {
            promises::check_availability(world, run, request);
        }
    }
    answer
}
