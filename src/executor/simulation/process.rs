//! One life of the operator. It does what `engine` does, but its calls can fail and it can die after any effect.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use rand::{Rng, seq::SliceRandom};

use super::{World, promises};
use crate::{
    api::{RunStatus, SkipReason},
    cluster::Cluster,
    executor::{Directive, Effect, EvictionAnswer, Exit, Input, Observation, PodRef, Run, SharedState},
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
}

pub struct EvictionRequest {
    pub uid: String,
    pub sent: DateTime<Utc>,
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

    pub fn shut_down(&mut self) {
        self.is_shutting_down = true;
    }

    /// Each request that was on its way either arrives now or never. The API server drops a dead client's requests.
    pub fn die(mut self, world: &mut World) {
        world.trace(|_| "the operator ends".into());
        world.crashes += 1;
        for Pending { run, work, .. } in std::mem::take(&mut self.pending) {
            match work {
                _ if world.chance(0.5) => {}
                Work::Store(status) => self.store(world, run, *status),
                Work::Evict(request) | Work::LateEviction(request) => drop(evict(world, run, &request)),
                Work::Answer(_) | Work::LookUp(_) => {}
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
        let is_executing = self.runs.iter().any(|slot| matches!(slot, RunSlot::Executing(_)));
        if self.is_shutting_down && !is_executing {
            Err(Ended)
        } else {
            Ok(())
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
            Directive::Hold("paused".into())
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
        let evicts = effects.iter().any(|effect| matches!(effect, Effect::Evict { .. }));
        assert!(
            may_evict || !evicts,
            "run {run} evicts while it is paused or stopped, or on a stale cache"
        );
        self.perform_all(world, run, effects)
    }

    fn perform_all(&mut self, world: &mut World, run: usize, effects: Vec<Effect>) -> Result<(), Ended> {
        for effect in effects {
            if let Some(work) = self.perform(world, run, effect) {
                let due = world.within(LATENCY);
                self.pending.push(Pending { due, run, work });
            }
            if world.chance(world.scenario.faults.crash) {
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
            Effect::Evict { pod, .. } => {
                world.trace(|_| format!("run {run} sends the eviction of {}", pod.name));
                promises::check_recorded(world, run, &pod.uid);
                return Some(Work::Evict(EvictionRequest {
                    uid: pod.uid,
                    sent: world.now,
                }));
            }
            Effect::WaitForPlanner => Input::PlannerFree,
            Effect::Plan(_) | Effect::Check(_) if world.is_planner_broken => Input::PlannerPanicked("a bug".into()),
            Effect::Plan(query) => Input::Planned {
                plan: Box::new(query.plan()),
                took: Duration::ZERO,
            },
            Effect::Check(check) => Input::Checked(check.check()),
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

fn evict(world: &mut World, run: usize, request: &EvictionRequest) -> EvictionAnswer {
    promises::check_not_evicted_yet(world, run, &request.uid);
    let was_ready = world.cluster.pod(&request.uid).state == super::cluster::PodState::Ready;
    let answer = world.cluster.evict(&request.uid, run);
    world.trace(|world| format!("run {run} evicts {}: {answer:?}", world.cluster.pod(&request.uid).name));
    if answer == EvictionAnswer::Evicted {
        promises::check_recorded(world, run, &request.uid);
        promises::check_limits(world, run);
        if was_ready {
            promises::check_availability(world, run, request);
        }
    }
    answer
}
