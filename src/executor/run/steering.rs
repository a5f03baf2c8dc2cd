//! Brings the steering taints into line with the run's plan.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::{Activity, Run, Step};
use crate::{
    cluster::{Cluster, Sym},
    executor::{Effect, SyncFailure, moves::ActiveMove},
    report::{Reason, RunState},
};

/// The scheduler has a cache of its own, which gets this long to show a taint.
const SCHEDULER_LAG: TimeDelta = TimeDelta::milliseconds(250);

impl Run {
    /// Whether the nodes are tainted as the plan needs. If not, it asks for that.
    pub(super) fn ensure_taints(&mut self, step: &mut Step<'_>, cluster: &Cluster) -> bool {
        let held = step.shared.taints.of_run(&self.identity.id);
        let mut wanted = self.queue.steer.clone();
        if self.awaits_scheduler(step) {
            wanted.extend(held.iter().cloned());
        }
        let missing = wanted
            .iter()
            .filter(|name| cluster.node(name).is_some_and(|node| !node.steered));
        let edits = missing.chain(held.difference(&wanted)).cloned().collect();
        !self.sync_taints(step, wanted, edits)
    }

    /// For a run that may start no move.
    pub(super) fn lift_taints_once_placed(&mut self, step: &mut Step<'_>) {
        if step.cluster.is_ok() && !self.awaits_scheduler(step) {
            self.lift_taints(step);
        }
    }

    /// False if the run has no taint to lift.
    pub(super) fn lift_taints(&mut self, step: &mut Step<'_>) -> bool {
        let held = step.shared.taints.of_run(&self.identity.id);
        self.sync_taints(step, BTreeSet::new(), held.into_iter().collect())
    }

    pub(super) fn taints_synced(&mut self, step: &mut Step<'_>, result: Result<(), SyncFailure>) {
        self.queue.next_move = self.queue.next_move.max(step.now + SCHEDULER_LAG);
        // A taint that could not be removed is left to the operator's sweep.
        if let Err(SyncFailure::Refused(error)) = result
            && !step.shared.taints.of_run(&self.identity.id).is_empty()
        {
            let message = format!("placement.steering needs the optional permission to get and patch nodes: {error}");
            self.stop(step, RunState::new(Reason::SteeringFailed, message));
        }
    }

    /// A replacement that has no node yet was predicted with the taints as they are, so none may be removed.
    fn awaits_scheduler(&self, step: &Step<'_>) -> bool {
        self.own_moves(step).any(ActiveMove::awaits_scheduler)
    }

    /// False if there is nothing to edit.
    fn sync_taints(&mut self, step: &mut Step<'_>, wanted: BTreeSet<Sym>, edits: Vec<Sym>) -> bool {
        step.shared.taints.set(&self.identity.id, wanted);
        if edits.is_empty() {
            return false;
        }
        self.start_activity(step, Activity::SyncingTaints, Effect::SyncTaints(edits));
        true
    }
}
