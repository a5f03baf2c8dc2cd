//! Clean-ups that evict healthy pods.

use super::{Linter, Place};
use crate::{
    api::{PodLifeTime, RestartState, Strategy, Surge},
    cluster::OwnerKind,
    names::nearest,
};

/// The pods' phases, and common reasons of pods and containers. Others may exist.
const KNOWN_STATES: [&str; 16] = [
    "Pending",
    "Running",
    "Succeeded",
    "Failed",
    "Unknown",
    "Evicted",
    "Completed",
    "Error",
    "OOMKilled",
    "CrashLoopBackOff",
    "ImagePullBackOff",
    "ErrImagePull",
    "ContainerCreating",
    "PodInitializing",
    "CreateContainerConfigError",
    "CreateContainerError",
];

/// Whether a Ready pod of a Deployment or the like can meet every criterion.
fn selects_healthy_pods(args: &PodLifeTime) -> bool {
    let owners = &args.owner_kinds.include;
    let asks_for_unready = |kind: Option<&str>, status: Option<&str>| {
        matches!(kind, Some("Ready" | "ContainersReady" | "PodScheduled" | "Initialized"))
            && matches!(status, Some("False" | "Unknown"))
    };
    let mut conditions = args.conditions.iter();
    (args.states.is_empty() || args.states.iter().any(|state| state == "Running"))
        && args.exit_codes.is_empty()
        && (args.conditions.is_empty()
            || conditions.any(|filter| !asks_for_unready(filter.kind.as_deref(), filter.status.as_deref())))
        && (owners.is_empty() || owners.iter().any(|kind| !OwnerKind::of(kind).may_finish()))
}

impl Linter<'_> {
    pub(super) fn check_clean_up(&mut self) {
        match &self.entry.strategy {
            Strategy::PodLifeTime(args) => {
                self.check_states(args);
                if selects_healthy_pods(args) {
                    self.check_last_replica();
                }
            }
            // A pod keeps its count of restarts after it has recovered.
            Strategy::RemovePodsHavingTooManyRestarts(args)
                if args.states.is_empty() || args.states.contains(&RestartState::Running) =>
            {
                self.check_last_replica();
            }
            _ => {}
        }
    }

    fn check_states(&mut self, args: &PodLifeTime) {
        for state in args
            .states
            .iter()
            .filter(|state| !KNOWN_STATES.contains(&state.as_str()))
        {
            if let Some(known) = nearest(state, KNOWN_STATES) {
                let message = format!("states lists {state}, which no pod may ever have; did you mean {known}?");
                self.add(Place::Arguments, &["states"], None, message);
            }
        }
        let has_other_criteria =
            args.max_pod_life_time_seconds.is_some() || !args.conditions.is_empty() || !args.exit_codes.is_empty();
        if args.states.iter().any(|state| state == "Running") && !has_other_criteria {
            let message = "with the state Running and no age, every run evicts every running pod in scope; \
                           set maxPodLifeTimeSeconds";
            self.add(Place::Arguments, &["states"], None, message.to_owned());
        }
    }

    fn check_last_replica(&mut self) {
        let protect = self.entry.protect.over(&self.policy.protect);
        if protect.keeps_last_ready_replica_in_clean_up() || protect.min_replicas > Some(1) {
            return;
        }
        let surges = self
            .entry
            .placement
            .over(&self.policy.placement)
            .surge
            .unwrap_or_default()
            != Surge::Never;
        let which = if surges {
            " that cannot surge, such as a StatefulSet,"
        } else {
            ""
        };
        let advice = if protect.last_ready_replica == Some(false) {
            "protect.lastReadyReplica: false allows that"
        } else {
            "protect.lastReadyReplicaInCleanUp: false allows that"
        };
        let message = format!("this takes a workload{which} down when it evicts its only Ready pod; {advice}");
        self.add(Place::Arguments, &[], None, message);
    }
}
