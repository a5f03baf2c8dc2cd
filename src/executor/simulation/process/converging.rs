//! The converging loop, with writes that take time and may fail before or after they take effect.

use chrono::{DateTime, Utc};
use rand::Rng;

use super::{Ended, LATENCY, Process};
use crate::{
    cluster::Sym,
    executor::{
        SweepScope, SyncFailure, TaintEdit, TaintSweep, UndoStep,
        desired::placeholders::PlaceholderWrite,
        simulation::{World, launches},
    },
};

/// A pass whose writes are on their way.
pub struct PendingPass<T> {
    revision: u64,
    pub due: DateTime<Utc>,
    writes: T,
}

pub type TaintPass = PendingPass<Vec<(Sym, TaintEdit)>>;
/// With whether the configuration is written, and not deleted.
pub type WebhookPass = PendingPass<bool>;
pub type PlaceholderPass = PendingPass<Vec<PlaceholderWrite>>;

impl Process {
    pub(super) fn converge(&mut self, world: &mut World) -> Result<(), Ended> {
        self.converge_taints(world);
        self.converge_webhook(world);
        self.converge_pods(world);
        self.converge_placeholders(world)
    }

    fn converge_placeholders(&mut self, world: &mut World) -> Result<(), Ended> {
        let sweeps = !self.is_awaiting_resumption() && world.now >= world.cache_stale_until;
        let placeholders = &mut self.shared.desired.placeholders;
        if let Some(PendingPass { revision, writes, .. }) = self.placeholder_pass.take_if(|pass| pass.due <= world.now)
        {
            for write in writes {
                placeholders.begin_write(&write);
                launches::check_recorded(world, &write);
                let (fails, mut result) = (world.chance(world.scenario.faults.failed_call), Ok(()));
                if !fails || world.chance(0.5) {
                    result = world.cluster.write_placeholder(&write);
                }
                world.trace(|_| format!("the loop sends {write:?}: {result:?}, and fails: {fails}"));
                placeholders.end_write(
                    &write.name,
                    if fails { Err(SyncFailure::Transient) } else { result },
                    world.now,
                );
                world.may_crash()?;
                if fails {
                    break;
                }
            }
            placeholders.end_pass(revision, world.now);
        }
        if self.placeholder_pass.is_none() {
            let (revision, writes) = (
                placeholders.revision(),
                placeholders.due(sweeps.then_some(&self.cache), world.now),
            );
            if writes.is_empty() {
                placeholders.end_pass(revision, world.now);
            } else {
                let due = world.within(LATENCY);
                self.placeholder_pass = Some(PendingPass { revision, due, writes });
            }
        }
        Ok(())
    }

    fn converge_taints(&mut self, world: &mut World) {
        let sweep = if self.is_awaiting_resumption() {
            TaintSweep::Expired
        } else {
            TaintSweep::Unneeded
        };
        let taints = &mut self.shared.desired.taints;
        if let Some(PendingPass { revision, writes, .. }) = self.taint_pass.take_if(|pass| pass.due <= world.now) {
            // The engine stops at the first node that it cannot edit.
            let fails = world.chance(world.scenario.faults.failed_call);
            let failed = fails.then(|| world.rng.random_range(0..writes.len()));
            for (place, (node, edit)) in writes
                .iter()
                .enumerate()
                .take(failed.map_or(usize::MAX, |failed| failed + 1))
            {
                let result = if Some(place) == failed {
                    Err(SyncFailure::Transient)
                } else {
                    Ok(())
                };
                if result.is_ok() || world.chance(0.5) {
                    world.cluster.edit_taints(node, *edit);
                }
                world.trace(|_| format!("the loop gives {node} {edit:?}: {result:?}"));
                taints.end_write(node, result, world.now);
            }
            taints.end_pass(revision, world.now);
        }
        if self.taint_pass.is_none() {
            let (revision, cache) = (
                taints.revision(),
                (world.now >= world.cache_stale_until).then_some(&self.cache),
            );
            let due = taints.due(cache, Some(sweep), world.now).into_iter();
            let writes: Vec<_> = due
                .map(|(node, sweep)| (node.clone(), taints.begin_write(&node, sweep)))
                .collect();
            if writes.is_empty() {
                taints.end_pass(revision, world.now);
            } else {
                let due = world.within(LATENCY);
                self.taint_pass = Some(PendingPass { revision, due, writes });
            }
        }
    }

    fn converge_webhook(&mut self, world: &mut World) {
        let sweeps = !self.is_awaiting_resumption();
        let webhook = &mut self.shared.desired.webhook;
        if let Some(PendingPass { revision, writes, .. }) = self.webhook_pass.take_if(|pass| pass.due <= world.now) {
            let fails = world.chance(world.scenario.faults.failed_call);
            if !fails || world.chance(0.5) {
                self.is_webhook_in_force = writes;
            }
            world.trace(|_| format!("the loop wants the webhook in force: {writes}, and fails: {fails}"));
            webhook.end_write(if fails { Err(SyncFailure::Transient) } else { Ok(()) }, world.now);
            webhook.end_pass(revision, world.now);
        }
        if self.webhook_pass.is_none() {
            let revision = webhook.revision();
            match webhook.begin_write(sweeps, world.now) {
                None => _ = webhook.end_pass(revision, world.now),
                Some(namespaces) => {
                    let (due, writes) = (world.within(LATENCY), !namespaces.is_empty());
                    self.webhook_pass = Some(PendingPass { revision, due, writes });
                }
            }
        }
    }

    fn converge_pods(&mut self, world: &mut World) {
        let scope = if self.is_awaiting_resumption() {
            SweepScope::Gates
        } else {
            SweepScope::Unleased
        };
        for gate in self.shared.overdue_gates(&scope, world.now) {
            world.cluster.lift_gate(&gate);
            self.shared.mover.forget_gate(&gate);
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

    /// The writes that were on their way when the process died either arrive now or never.
    pub(super) fn settle_writes(&mut self, world: &mut World) {
        let first = self
            .placeholder_pass
            .take()
            .and_then(|pass| pass.writes.into_iter().next());
        if let Some(write) = first.filter(|_| world.chance(0.5)) {
            let _ = world.cluster.write_placeholder(&write);
        }
        for (node, edit) in self.taint_pass.take().into_iter().flat_map(|pass| pass.writes) {
            if world.chance(0.5) {
                world.cluster.edit_taints(&node, edit);
            }
        }
    }
}
