//! Keeps the webhook in force for exactly as long as the run has replacements to nominate.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::{Activity, Run, Stage, Step};
use crate::{
    cluster::Sym,
    executor::{Effect, SyncFailure},
    report::{Reason, RunState},
};

const RETRY_DELAY: TimeDelta = TimeDelta::seconds(1);

impl Run {
    /// Asks for the webhook to be put in force or removed. False if there is nothing to ask for.
    pub(super) fn sync_webhook(&mut self, step: &mut Step<'_>) -> bool {
        let in_flight = self.own_moves(step).filter(|active| active.needs_webhook());
        let queued = self.queue.moves.iter().filter(|_| matches!(self.stage, Stage::Moving));
        let to_come =
            queued.filter(|queued| queued.planned.is_nominated && !step.shared.ledger.has_move_of(queued.uid()));
        let needed: BTreeSet<&Sym> = (in_flight.map(|active| &active.old.id.namespace))
            .chain(to_come.map(|queued| &queued.planned.pod.namespace))
            .collect();
        if needed.is_empty() {
            return self.remove_webhook(step);
        }
        let is_in_force = needed
            .iter()
            .all(|namespace| self.webhook_in_force.contains(*namespace));
        if is_in_force || matches!(self.stage, Stage::Stopping(_)) || step.now < self.queue.next_move {
            return false;
        }
        // No namespace is dropped before the end, since each change takes the API server a moment.
        let wanted = needed.into_iter().chain(&self.webhook_in_force).cloned().collect();
        step.shared.webhook.set(&self.identity.id, wanted);
        self.start_activity(step, Activity::SyncingWebhook, Effect::SyncWebhook);
        true
    }

    /// False if the run has not asked for the webhook.
    pub(super) fn remove_webhook(&mut self, step: &mut Step<'_>) -> bool {
        if step.shared.webhook.of_run(&self.identity.id).is_empty() {
            return false;
        }
        step.shared.webhook.set(&self.identity.id, BTreeSet::new());
        self.webhook_in_force.clear();
        self.start_activity(step, Activity::SyncingWebhook, Effect::SyncWebhook);
        true
    }

    pub(super) fn webhook_synced(&mut self, step: &mut Step<'_>, result: Result<(), SyncFailure>) {
        let wanted = step.shared.webhook.of_run(&self.identity.id);
        match result {
            Ok(()) => self.webhook_in_force = wanted,
            // A webhook that could not be removed is left to the operator's sweep.
            Err(_) if wanted.is_empty() => {}
            Err(SyncFailure::Transient) => self.queue.next_move = step.now + RETRY_DELAY,
            Err(SyncFailure::Refused(cause)) => {
                let message = format!("placement.steering: Nominate cannot work: {cause}");
                self.stop(step, RunState::new(Reason::SteeringFailed, message));
            }
        }
    }
}
