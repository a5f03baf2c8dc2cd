//! Brings reseat's taints into line with the run's plan and its goals.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::{Activity, Run, Step};
use crate::{
    api::{GoalKind, GoalStatus},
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
        // New pods should not refill a node while it is being emptied.
        let to_empty = self.goals.open().filter(|goal| self.keeps_empty(&goal.status));
        wanted.extend(to_empty.map(|goal| Sym::from(goal.status.node_name())));
        if self.awaits_scheduler(step) {
            wanted.extend(held.iter().cloned());
        }
        let missing = wanted
            .iter()
            .filter(|name| cluster.node(name).is_some_and(|node| !node.steered));
        let edits = missing.chain(held.difference(&wanted)).cloned().collect();
        !self.sync_taints(step, wanted, edits)
    }

    /// Whether the goal is to empty a node that then gets the keep-empty taint.
    pub(super) fn keeps_empty(&self, goal: &GoalStatus) -> bool {
        let entry = self
            .entry_labelled(&goal.strategy)
            .filter(|_| goal.kind == GoalKind::EmptyNode);
        (entry.and_then(|entry| entry.strategy.keeps_nodes_empty_for())).is_some_and(|period| !period.is_zero())
    }

    /// Sets or lifts the holds, and sets the keep-empty taints. False if there is nothing to edit.
    pub(super) fn sync_goal_taints(&mut self, step: &mut Step<'_>, cluster: &Cluster) -> bool {
        let (held, wanted) = (
            step.shared.holds.of_run(&self.identity.id),
            self.nodes_to_hold(step, cluster),
        );
        let is_missing = |name: &&Sym| cluster.node(name).is_some_and(|node| !node.held);
        let edits: Vec<Sym> = wanted
            .iter()
            .filter(is_missing)
            .chain(held.difference(&wanted))
            .cloned()
            .collect();
        step.shared.holds.set(&self.identity.id, wanted);
        // The cache needs a moment to show the last edit.
        if edits.iter().all(|node| held.contains(node) && is_missing(&node)) && step.now < self.queue.next_move {
            return false;
        }
        self.edit_taints(step, edits)
    }

    /// For a run that may start no move.
    pub(super) fn lift_taints_once_placed(&mut self, step: &mut Step<'_>) {
        if step.cluster.is_ok() && !self.awaits_scheduler(step) {
            self.lift_taints(step);
        }
    }

    /// False if the run has no taint to lift.
    pub(super) fn lift_taints(&mut self, step: &mut Step<'_>) -> bool {
        let run = &self.identity.id;
        let tainted = &step.shared.taints.of_run(run) | &step.shared.holds.of_run(run);
        step.shared.holds.set(run, BTreeSet::new());
        self.sync_taints(step, BTreeSet::new(), tainted.into_iter().collect())
    }

    pub(super) fn taints_synced(&mut self, step: &mut Step<'_>, result: Result<(), SyncFailure>) {
        self.queue.next_move = self.queue.next_move.max(step.now + SCHEDULER_LAG);
        // A taint that could not be removed is left to the operator's sweep.
        let Err(SyncFailure::Refused(error)) = result else {
            return;
        };
        let held = step.shared.holds.of_run(&self.identity.id);
        step.shared.holds.set(&self.identity.id, BTreeSet::new());
        let holding = self
            .goals
            .open()
            .filter(|goal| goal.status.holds_node && held.contains(&Sym::from(goal.status.node_name())));
        for subject in holding.map(|goal| goal.status.subject.clone()).collect::<Vec<_>>() {
            let message = format!(
                "another Pending pod would take part of the room, and a taint against that needs the optional permission to get and patch nodes: {error}"
            );
            self.give_up_for_good(step, &subject, &message);
        }
        if !step.shared.taints.of_run(&self.identity.id).is_empty() {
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
        self.edit_taints(step, edits)
    }

    fn edit_taints(&mut self, step: &mut Step<'_>, mut edits: Vec<Sym>) -> bool {
        edits.extend(std::mem::take(&mut self.taints_due));
        if edits.is_empty() {
            return false;
        }
        self.start_activity(step, Activity::SyncingTaints, Effect::SyncTaints(edits));
        true
    }
}
