//! A run's part in launching nodes: its moves wait for them, and it plans again on those that really came.

use super::{Run, Stage, view};
use crate::executor::{Step, mover::Mover};

impl Run {
    pub(super) fn follow_launches(&mut self, step: &mut Step<'_>, mover: &mut Mover, pause: Option<&str>) {
        let stop = match &self.stage {
            Stage::Stopping(stop) => Some(stop.state.message.clone()),
            _ => pause.map(str::to_owned),
        };
        if let Some(cause) = stop {
            return self.give_up_launches(step, mover, &cause);
        }
        let (Stage::Moving, Ok(cluster)) = (&self.stage, step.cluster) else {
            return;
        };
        let progress = (self.goals.launches).observe(step, cluster, &self.policy, &self.planning.usage.figures);
        if progress.has_changed {
            self.writes.mark_changed();
        }
        if let Some(outcome) = progress.outcome {
            self.end_wait_for_nodes(step, mover, outcome);
        }
        let placeholders = self.goals.launches.placeholders(step, cluster);
        step.desired.placeholders.need(&self.identity.id, placeholders);
    }

    pub(super) fn give_up_launches(&mut self, step: &mut Step<'_>, mover: &mut Mover, cause: &str) {
        if let Some(failure) = self.goals.launches.give_up(step, cause) {
            self.end_wait_for_nodes(step, mover, Err(failure));
        }
        step.desired.placeholders.need(&self.identity.id, Default::default());
    }

    /// The next plan keeps to the goals if they still pass, and otherwise searches among the nodes that are there.
    fn end_wait_for_nodes(&mut self, step: &mut Step<'_>, mover: &mut Mover, outcome: Result<(), String>) {
        if let Err(cause) = outcome {
            (self.goals).give_up_for_missing_node(step, view(&self.policy, mover.moves()), &cause);
        }
        self.planning.note_surprise();
        self.writes.mark_changed();
    }
}
