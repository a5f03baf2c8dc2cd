//! Notes what became of the run's moves, and draws the consequences.

use k8s_openapi::api::core::v1::ObjectReference;

use super::{Run, Step};
use crate::{
    api::{Eviction, GoDuration, MoveRecord, MoveResult, Outcome, SkipReason},
    cluster::{Cluster, Workload},
    executor::{
        Effect, PodEvent, RunEvent,
        breaker::Breaker,
        moves::{ActiveMove, MovePhase, OldPod},
    },
    plan::Refusal,
};

impl Run {
    pub(super) fn note_progress(&mut self, step: &mut Step<'_>) {
        let run = self.identity.id.clone();
        let mut newly_evicted = Vec::new();
        for active in step.shared.ledger.of_run_mut(&run) {
            match active.phase {
                MovePhase::Unconfirmed { look_up_at } if step.now >= look_up_at => {
                    active.phase = MovePhase::LookingUp;
                    step.effects.push(Effect::LookUp(active.old.id.clone()));
                }
                _ if active.is_confirmed() && self.update_record(active) => newly_evicted.push(active.clone()),
                _ => {}
            }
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

    /// Keeps the move's record in step with its replacement. True if the record does not show the eviction yet.
    fn update_record(&mut self, active: &ActiveMove) -> bool {
        let Some(started) = self.started.get_mut(&active.old.id.uid) else {
            return false;
        };
        let replacement = active.replacement();
        let (name, node) = (
            replacement.map(|pod| &*pod.name),
            replacement.and_then(|pod| pod.node.as_ref()),
        );
        if active.is_shown_by_cache() && started.set_replacement(name, node) {
            let assumed = active.intent.assumed.as_deref();
            if node.zip(assumed).is_some_and(|(node, assumed)| node != assumed) {
                self.queue.note_surprise();
            }
            self.queue.note_progress();
            self.status.mark_changed();
        }
        !started.is_evicted()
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

    fn note_outcome(&mut self, step: &mut Step<'_>, active: &ActiveMove) {
        let (Some(started), Some(outcome)) = (self.started.get_mut(&active.old.id.uid), active.outcome()) else {
            return;
        };
        started.set_finished(outcome, active.result(), step.now);
        let row = started.row();
        if active.result() == Some(MoveResult::Worked) {
            step.shared
                .memory
                .end_policy_back_off(&self.identity.policy_key(), &self.identity.id);
        }
        let workload = active.old.workload.as_ref();
        let warning = workload.and_then(|workload| self.back_off_workload(step, active, &row, workload));
        if let Some((workload, warning)) = workload.zip(warning.as_ref()) {
            let regarding = workload_reference(step.cluster.ok(), &active.old, workload);
            self.publish(step, &row, regarding, &outcome.to_string(), warning);
            self.queue.note_surprise();
        }
        let entry = self.entry_labelled(&row.strategy);
        let event = RunEvent::Finished {
            strategy: entry.map_or("Unknown", |entry| entry.strategy.name()),
            took: (step.now - active.since).to_std().unwrap_or_default(),
            missed: active.missed(),
            row,
            warning,
        };
        step.report(event);
        self.queue.note_progress();
        self.status.mark_changed();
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

    /// The pod's Event is hard to find once the pod has gone, so its workload gets one too.
    pub(super) fn publish_eviction(&self, step: &mut Step<'_>, old: &OldPod, row: &Eviction) {
        let from = row
            .from
            .as_ref()
            .map(|node| format!(" from {node}"))
            .unwrap_or_default();
        let expected = match &row.predicted[..] {
            [] => String::new(),
            nodes => format!("; its replacement is expected on {}", nodes.join(" or ")),
        };
        let (run, name) = (&self.identity.title, &old.id.name);
        let note = format!("{run} evicted {name}{from} for {}: {}{expected}", row.strategy, row.why);
        let pod = ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Pod".into()),
            namespace: Some(old.id.namespace.to_string()),
            name: Some(name.clone()),
            uid: Some(row.uid.clone()),
            ..ObjectReference::default()
        };
        let workload = old
            .workload
            .as_ref()
            .map(|workload| workload_reference(step.cluster.ok(), old, workload));
        for regarding in [Some(pod), workload].into_iter().flatten() {
            self.publish(step, row, regarding, EVICTED_REASON, &note);
        }
    }

    fn publish(&self, step: &mut Step<'_>, row: &Eviction, regarding: ObjectReference, reason: &str, note: &str) {
        let kind = regarding.kind.as_deref().unwrap_or_default();
        step.effects.push(Effect::Publish(Box::new(PodEvent {
            key: format!("{}/{}/{kind}/{reason}", self.identity.id, row.uid),
            regarding,
            is_warning: reason != EVICTED_REASON,
            reason: reason.to_owned(),
            note: note.to_owned(),
        })));
    }
}

const EVICTED_REASON: &str = "Descheduled";

/// `kubectl describe` finds an object's Events only by its UID.
fn workload_reference(cluster: Option<&Cluster>, old: &OldPod, workload: &Workload) -> ObjectReference {
    let watched = cluster.and_then(|cluster| cluster.owner(&workload.namespace, &workload.kind, &workload.name));
    let controller = old
        .pod
        .as_ref()
        .and_then(|pod| pod.controller())
        .filter(|owner| owner.kind == workload.kind);
    let (api_version, uid) = match (watched, controller) {
        (Some(owner), _) => (Some(&owner.api_version), Some(&owner.uid)),
        (None, Some(owner)) => (Some(&owner.api_version), Some(&owner.uid)),
        (None, None) => (None, None),
    };
    ObjectReference {
        api_version: api_version.map(ToString::to_string),
        uid: uid.map(ToString::to_string),
        kind: Some(workload.kind.to_string()),
        namespace: Some(workload.namespace.to_string()),
        name: Some(workload.name.to_string()),
        ..ObjectReference::default()
    }
}
