//! Performs a run's effects against the fake cluster, with calls that may fail before or after they take effect.

use std::time::Duration;

use chrono::TimeDelta;
use rand::Rng;

use super::{EvictionRequest, Pending, Process, RunSlot, Work};
use crate::{
    api::{RunStatus, SkipReason},
    executor::{
        Effect, EvictionAnswer, Exit, Input, MoveAnswer, PatchFailure, PlannerAnswer, PodAction, PodRef, Precondition,
        simulation::{World, cluster::PodState, promises},
    },
    plan::Refusal,
};

/// How late a request that timed out may still reach the API server. The executor assumes 15 seconds.
const LATE_REQUEST: TimeDelta = TimeDelta::seconds(12);

impl Process {
    /// Returns what is left to do after a delay.
    pub(super) fn perform(&mut self, world: &mut World, run: usize, effect: Effect) -> Option<Work> {
        let answer = match effect {
            Effect::Store(status) => return Some(Work::Store(status)),
            Effect::LookUp(pod) => return Some(Work::LookUp(pod)),
            Effect::ChangePod(change) => {
                if let PodAction::Release(_) = change.action {
                    let is_nominated = promises::check_recorded(world, run, &change.pod.uid).nominated;
                    note_start(world, &change.pod, is_nominated);
                }
                return Some(Work::ChangePod(change));
            }
            Effect::Evict {
                pod,
                precondition: Some(Precondition::Replaced(replacement)),
                ..
            } if !world.cluster.mark_for_eviction(&pod, &replacement) => {
                let answer = EvictionAnswer::Deferred(Refusal::new(SkipReason::Changed, "not as the cache had it"));
                Input::Move(MoveAnswer::Eviction { uid: pod.uid, answer })
            }
            Effect::Evict { pod, precondition, .. } => {
                let is_surge = matches!(precondition, Some(Precondition::Replaced(_)));
                world.trace(|_| format!("run {run} sends the eviction of {}", pod.name));
                let is_nominated = promises::check_recorded(world, run, &pod.uid).nominated;
                if !is_surge {
                    note_start(world, &pod, is_nominated);
                }
                return Some(Work::Evict(EvictionRequest {
                    ends_surge: is_surge,
                    uid: pod.uid,
                    sent: world.now,
                }));
            }
            Effect::WaitForPlanner => Input::Planner(PlannerAnswer::Free),
            Effect::Plan(_) | Effect::Check(_) | Effect::CheckReplacement(_) if world.is_planner_broken => {
                Input::Planner(PlannerAnswer::Panicked("a bug".into()))
            }
            Effect::Plan(query) => Input::Planner(PlannerAnswer::Plan {
                plan: Box::new(query.plan()),
                took: Duration::ZERO,
            }),
            Effect::Check(check) => Input::Planner(PlannerAnswer::Check(check.check())),
            Effect::CheckReplacement(check) => Input::Planner(PlannerAnswer::Replacement(check.check())),
            Effect::ReadUsage(_) => Input::Planner(PlannerAnswer::Usage(Default::default())),
            Effect::MakeReports(_) => unreachable!("no scenario's policy asks for it"),
            Effect::Publish(event) => {
                world.events.insert(event.key);
                return None;
            }
            Effect::Report(_) => return None,
            Effect::Exit(exit) => {
                let id = &world.scenario.runs[run].identity.id;
                self.shared.detach(id, world.now);
                self.requests.detach(id, &self.cache);
                if exit == Exit::Finished {
                    self.shared.mover.free_reservations(id);
                    promises::check_cleaned_up(world, run, self.is_webhook_in_force);
                }
                self.runs[run] = RunSlot::Done;
                return None;
            }
        };
        Some(Work::Answer(answer))
    }

    pub(super) fn carry_out(&mut self, world: &mut World, run: usize, work: Work) -> Option<Input> {
        let fails = world.chance(world.scenario.faults.failed_call);
        Some(match work {
            Work::Answer(answer) => answer,
            Work::Store(status) => {
                if !fails || world.chance(0.5) {
                    self.store(world, run, *status);
                }
                Input::Stored(if fails { Err("no answer".into()) } else { Ok(()) })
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
                Input::Move(MoveAnswer::PodChange { uid, result })
            }
            Work::LookUp(pod) => {
                let evicted = if fails {
                    Err("no answer".into())
                } else {
                    Ok(world.cluster.looks_evicted(&pod.uid))
                };
                world.trace(|_| format!("run {run} looks up {}: {evicted:?}", pod.name));
                Input::Move(MoveAnswer::LookUp { uid: pod.uid, evicted })
            }
            Work::Evict(request) => Input::Move(MoveAnswer::Eviction {
                uid: request.uid.clone(),
                answer: if fails {
                    self.fail_eviction(world, run, request)
                } else {
                    evict(world, run, &request)
                },
            }),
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

    pub(super) fn store(&mut self, world: &mut World, run: usize, mut status: RunStatus) {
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

fn note_start(world: &mut World, pod: &PodRef, is_nominated: bool) {
    if is_nominated {
        world.nominated_moves.insert(pod.uid.clone(), false);
    } else {
        world.nominated_moves.remove(&pod.uid);
    }
}

pub fn evict(world: &mut World, run: usize, request: &EvictionRequest) -> EvictionAnswer {
    promises::check_not_evicted_yet(world, run, &request.uid);
    let was_ready = world.cluster.pod(&request.uid).state == PodState::Ready;
    let may_cost_pod = !request.ends_surge || world.is_out_of_time(&request.uid);
    let answer = world.cluster.evict(&request.uid, run, may_cost_pod);
    world.trace(|world| format!("run {run} evicts {}: {answer:?}", world.cluster.pod(&request.uid).name));
    if answer == EvictionAnswer::Evicted {
        promises::check_recorded(world, run, &request.uid);
        promises::check_approved(world, run, &request.uid);
        promises::check_limits(world, run);
        if was_ready && !request.ends_surge {
            promises::check_availability(world, run, request);
        }
    }
    answer
}
