//! Notes what became of the run's moves, and draws the consequences.

use super::{GivenUpPod, Run, Step, goals::is_in_use};
use crate::{
    api::{Eviction, GoDuration, MoveRecord, MoveResult, Outcome, RecordedPhase, SkipReason},
    cluster::Workload,
    executor::{
        Effect, RunEvent,
        breaker::Breaker,
        moves::{ActiveMove, MovePhase, Undo},
    },
    plan::Refusal,
};

impl Run {
    pub(super) fn note_progress(&mut self, step: &mut Step<'_>) {
        self.give_up_unseen_releases(step);
        let run = self.identity.id.clone();
        let (mut newly_released, mut newly_evicted) = (Vec::new(), Vec::new());
        for active in step.shared.ledger.of_run_mut(&run) {
            match active.phase {
                MovePhase::Unconfirmed { look_up_at } if step.now >= look_up_at => {
                    active.phase = MovePhase::LookingUp;
                    step.effects.push(Effect::LookUp(active.old.id.clone()));
                }
                _ if matches!(active.phase.undo(), Undo::ConfirmRelease | Undo::ConfirmEviction) => {}
                _ => match (self.update_record(active), active.is_evicted()) {
                    (Some(RecordedPhase::Intended | RecordedPhase::Released), true) => {
                        newly_evicted.push(active.clone())
                    }
                    (Some(RecordedPhase::Intended), false) => newly_released.push(active.clone()),
                    _ => {}
                },
            }
        }
        for active in &newly_released {
            self.note_release(step, active);
        }
        for active in &newly_evicted {
            self.note_eviction(step, active);
        }

        let finished = step.shared.ledger.take_finished(&run);
        for active in &finished {
            self.note_outcome(step, active);
        }
        if !finished.is_empty() {
            self.stop_if_breaker_trips(step);
        }
        let recent_moves = step.shared.ledger.recent_of_run(&run);
        if recent_moves < self.queue.recent_moves {
            // An old pod has freed its resources, or a PodDisruptionBudget has caught up.
            self.queue.note_progress();
            self.queue.retry_postponed();
        }
        self.queue.recent_moves = recent_moves;
    }

    /// Keeps the move's record in step with its replacement and its undo. Returns the phase that the record has.
    fn update_record(&mut self, active: &ActiveMove) -> Option<RecordedPhase> {
        let started = self.started.get_mut(&active.old.id.uid)?;
        if started.record.rollback.as_ref() != active.rollback() {
            started.record.rollback = active.rollback().cloned();
            self.queue.note_surprise();
            self.status.mark_changed();
        }
        let replacement = active.replacement.as_ref();
        let (name, node) = (
            replacement.map(|pod| &*pod.name),
            replacement.and_then(|pod| pod.node.as_ref()),
        );
        if !matches!(active.phase, MovePhase::Accepted) && started.set_replacement(name, node) {
            let assumed = active.intent.assumed.as_deref();
            if node.zip(assumed).is_some_and(|(node, assumed)| node != assumed) {
                self.queue.note_surprise();
            }
            self.queue.note_progress();
            self.status.mark_changed();
        }
        Some(started.record.phase)
    }

    fn note_release(&mut self, step: &mut Step<'_>, active: &ActiveMove) {
        let Some(started) = self.started.get_mut(&active.old.id.uid) else {
            return;
        };
        started.record.phase = RecordedPhase::Released;
        let row = started.row();
        self.publish_release(step, &active.old, &row);
        step.report(RunEvent::Released(row));
        self.queue.server_failures = 0;
        self.queue.note_progress();
        self.status.mark_changed();
    }

    pub(super) fn note_eviction(&mut self, step: &mut Step<'_>, active: &ActiveMove) {
        let uid = &active.old.id.uid;
        let Some(started) = self.started.get_mut(uid) else {
            return;
        };
        started.set_evicted(step.now);
        let row = started.row();
        self.count_toward_rate(step);
        if let Some(workload) = active.old.workload.as_ref().filter(|_| !active.intent.clean_up) {
            let cooldown = self.settings.policy.limits.workload_cooldown();
            step.shared
                .memory
                .start_cooldown(workload, &self.identity.id, cooldown, step.now);
        }
        self.publish_eviction(step, &active.old, &row);
        step.report(RunEvent::Evicted(row));

        self.queue.remove(uid);
        self.given_up.pods.remove(uid);
        self.queue.server_failures = 0;
        self.queue.note_progress();
        self.status.mark_changed();
    }

    /// Evictions are counted even without a `limits.rate`, since the policy may be given one later.
    pub(super) fn count_toward_rate(&self, step: &mut Step<'_>) {
        let rate = self.settings.policy.limits.rate;
        if rate.is_some() || self.identity.policy_name.is_some() {
            let (policy, times) = (self.identity.policy_key(), self.started.eviction_times());
            step.shared
                .memory
                .count_evictions(&policy, &self.identity.id, &times, rate);
        }
    }

    pub(super) fn note_outcome(&mut self, step: &mut Step<'_>, active: &ActiveMove) {
        let (Some(started), Some(outcome)) = (self.started.get_mut(&active.old.id.uid), active.outcome()) else {
            return;
        };
        started.record.rollback = active.rollback().cloned();
        started.set_finished(outcome, active.result(), step.now);
        let (row, is_final) = (started.row(), started.final_rollback().is_some());
        if is_final {
            self.queue.remove(&row.uid);
        }
        match (&row.goal, &row.rollback, step.cluster.ok().zip(row.from.as_ref())) {
            (Some(goal), Some(cause), _) if is_final && self.settings.approved => {
                let message = format!("the surge of {} was rolled back: {}", row.pod, cause.message);
                self.abandon_goal(step, goal, SkipReason::BackingOff.to_string(), &message);
            }
            (None, None, Some((cluster, node))) if !is_in_use(cluster, node) => {
                self.remember_emptied(step, node, &row.strategy)
            }
            _ => {}
        }
        if active.result() == Some(MoveResult::Worked) {
            step.shared
                .memory
                .end_policy_back_off(&self.identity.policy_key(), &self.identity.id);
        }
        let warning = match &active.old.workload {
            _ if active.was_not_evacuated() => Some(self.leave_unevacuated_pod(&row)),
            workload => (workload.as_ref()).and_then(|workload| self.back_off_workload(step, active, &row, workload)),
        };
        if let Some(warning) = &warning {
            self.publish_warning(step, &active.old, &row, warning);
            self.queue.note_surprise();
        }
        let entry = self.entry_labelled(&row.strategy);
        let event = RunEvent::Finished {
            strategy: entry.map_or("Unknown", |entry| entry.strategy.name()),
            took: (step.now - active.started_at).to_std().unwrap_or_default(),
            missed: active.missed(),
            nomination_held: active.nomination_held(),
            row,
            warning,
        };
        step.report(event);
        self.queue.note_progress();
        self.status.mark_changed();
    }

    /// The pod is still a candidate, and must not be evicted again and again. Returns the warning.
    pub(super) fn leave_unevacuated_pod(&mut self, row: &Eviction) -> String {
        let timeout = GoDuration::from(self.settings.policy.limits.ready_timeout());
        let message = format!(
            "the evacuation of {} failed, or did not end within limits.readyTimeout of {timeout}",
            row.pod
        );
        let refusal = Refusal::new(SkipReason::BackingOff, &*message);
        self.skip_pod(&row.uid, GivenUpPod::of_row(row, refusal));
        message
    }

    /// Leaves the workload alone if its move went wrong, and then returns the warning that says so.
    fn back_off_workload(
        &mut self,
        step: &mut Step<'_>,
        active: &ActiveMove,
        row: &Eviction,
        workload: &Workload,
    ) -> Option<String> {
        let (memory, now) = (&mut step.shared.memory, step.now);
        let (pod, replacement) = (&row.pod, row.replacement.as_deref().unwrap_or_default());
        if let Some(cause) = &row.rollback {
            let mut warning = format!("the surge of {pod} was rolled back: {}", cause.message);
            if cause.reason.is_failure() {
                let length = GoDuration::from(memory.record_miss(workload, row.outcome, active.intent.clean_up, now));
                warning += &format!("; {workload} is left alone for {length}");
            }
            return Some(warning);
        }
        if active.missed() {
            let length = GoDuration::from(memory.record_miss(workload, row.outcome, active.intent.clean_up, now));
            let fate = match (row.outcome, &row.to) {
                (Outcome::CameBack, Some(node)) => format!("came back to {node}"),
                _ => "found no node".to_owned(),
            };
            return Some(format!(
                "{replacement}, the replacement of {pod}, {fate}; {workload} is left alone for {length}"
            ));
        }
        match row.outcome {
            Outcome::Moved => memory.record_success(workload, now),
            Outcome::Removed if active.is_surge() => memory.record_success(workload, now),
            Outcome::NotReady => memory.record_unready(workload, replacement, now),
            _ => {}
        }
        active.timed_out().then(|| self.block_workload(workload, row))
    }

    /// Takes no further pod from a workload whose replacement failed, and returns the reason.
    pub(super) fn block_workload(&mut self, workload: &Workload, row: &Eviction) -> String {
        let timeout = GoDuration::from(self.settings.policy.limits.ready_timeout());
        let failure = match &row.replacement {
            Some(name) => format!("{name}, the replacement of {}, did not turn Ready", row.pod),
            None => format!("no replacement of {} appeared", row.pod),
        };
        let message =
            format!("{failure} within limits.readyTimeout of {timeout}, so this run evicts no more pods of {workload}");
        self.given_up
            .workloads
            .insert(workload.clone(), Refusal::new(SkipReason::BackingOff, &*message));
        message
    }

    pub(super) fn breaker(&self, step: &Step<'_>) -> Breaker {
        let policy = step
            .shared
            .memory
            .policy_health(&self.identity.policy_key(), &self.identity.id);
        Breaker::new(&self.started.results(), policy)
    }

    pub(super) fn stop_if_breaker_trips(&mut self, step: &mut Step<'_>) {
        let in_flight = self.own_moves(step).filter(|active| active.intent.was_ready).count();
        if let Some(state) = self.breaker(step).tripped(in_flight) {
            self.back_off_policy(step, &state.message);
            self.stop(step, state);
        }
    }

    pub(super) fn back_off_policy(&self, step: &mut Step<'_>, cause: &str) {
        if self.identity.policy_name.is_some() {
            step.shared
                .memory
                .back_off_policy(&self.identity.policy_key(), &self.identity.id, cause, step.now);
        }
    }

    /// A run of a single move cannot trip the breaker, but such runs must not take down one workload after another.
    pub(super) fn warn_next_run_if_pods_stayed_down(&self, step: &mut Step<'_>) {
        let stayed_down = |record: &MoveRecord| {
            record.result == Some(MoveResult::Failed)
                || (record.result.is_some() && record.outcome == Some(Outcome::Stranded))
        };
        let failed = self.started.iter().find(|started| stayed_down(&started.record));
        if let Some(failed) =
            failed.filter(|_| self.identity.policy_name.is_some() && !self.breaker(step).has_any_move_worked())
        {
            let cause = format!("no Ready pod replaced {}", failed.record.pod);
            step.shared.memory.start_next_run_with_one_move(
                &self.identity.policy_key(),
                &self.identity.id,
                &cause,
                step.now,
            );
        }
    }
}
