//! Decides how moves are carried out: which starts when, what became of it, and when a run must stop.
//!
//! It does no I/O and reads no clock. [`Run::step`] takes the cluster, the time and one [`Input`], and returns the
//! [`Effect`]s to perform; the answer to each effect is a later input. `engine` performs them against the API server,
//! and `simulation` against a fake cluster. docs/executor.md shows the states.
//!
//! `run` plans and submits moves to `mover`, and `goal` follows what they are for. All three state the taints and the
//! webhook that they need in `desired`. `interception` submits the moves that other tools' evictions ask for. `sweep` finds what a crash has left on pods.

mod desired;
mod goal;
mod identity;
mod interception;
mod io;
mod memory;
mod mover;
pub mod patch;
mod run;
mod sent_changes;
#[cfg(test)]
mod simulation;
mod status_writes;
mod step;
mod sweep;
mod undo;

use chrono::{DateTime, Utc};

use self::step::Step;
pub use self::{
    desired::{Desired, Placeholder, TaintEdit, TaintSweep},
    identity::{Requester, RequesterId, RunIdentity},
    interception::{EvictionRequests, InterceptionRun, RequestGroup, Review, ReviewAnswer, ReviewContext},
    io::{
        Directive, Effect, EvictionAnswer, Exit, Input, MoveAnswer, Nominee, Observation, PatchFailure, PlannerAnswer,
        PodAction, PodChange, PodEvent, PodRef, Precondition, Release, RunEvent, SyncFailure,
    },
    memory::{Memory, PolicyBackOff},
    mover::{EVICTION_CONDITION_REASON, Mover, NewPod, OpenGate},
    run::{PlanQuery, Run, clear_to_evict},
    sweep::{Leftovers, SweepScope},
    undo::UndoStep,
};
use crate::api::Limits;

/// What all requesters of one process share, so that together they keep to every workload's limits.
#[derive(Default)]
pub struct SharedState {
    pub memory: Memory,
    pub mover: Mover,
    pub desired: Desired,
}

impl SharedState {
    fn begin_step<'a>(
        &'a mut self,
        requester: &'a Requester,
        limits: &'a Limits,
        observation: &Observation<'a>,
    ) -> (&'a mut Mover, Step<'a>) {
        let step = Step {
            requester,
            limits,
            cluster: observation.cluster,
            awaiting_resumption: observation.awaiting_resumption,
            now: observation.now,
            memory: &mut self.memory,
            desired: &mut self.desired,
            effects: Vec::new(),
        };
        (&mut self.mover, step)
    }

    /// Call it when a requester is no longer stepped, whether it has ended or was interrupted.
    pub fn detach(&mut self, requester: &RequesterId, now: DateTime<Utc>) {
        self.mover.detach(requester, now);
        self.desired.forget(requester);
    }
}
