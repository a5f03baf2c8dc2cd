//! `removePodsHavingTooManyRestarts`.

use chrono::{DateTime, Utc};

use super::clean_up::{Criteria, containers, is_crash_looping};
use crate::{
    api::{RestartState, TooManyRestarts},
    cluster::{Pod, PodPhase},
    plan::count,
};

impl Criteria for TooManyRestarts {
    const NONE_FOUND: &'static str = "no pod has restarted that often";

    fn urgency(&self, pod: &Pod, _: DateTime<Utc>) -> Option<i64> {
        let is_in = |state: &RestartState| match state {
            RestartState::Running => pod.health.phase == PodPhase::Running,
            RestartState::CrashLoopBackOff => is_crash_looping(pod, self.including_init_containers),
        };
        let restarts = self.restarts_of(pod);
        let matches =
            restarts >= self.pod_restart_threshold.into() && (self.states.is_empty() || self.states.iter().any(is_in));
        matches.then_some(restarts)
    }

    fn explain(&self, pod: &Pod, _: DateTime<Utc>) -> String {
        let restarts = count(self.restarts_of(pod) as usize, "restart");
        format!("it has had {restarts}; the threshold is {}", self.pod_restart_threshold)
    }

    fn needs_other_node(&self) -> bool {
        self.require_other_node
    }
}

impl TooManyRestarts {
    fn restarts_of(&self, pod: &Pod) -> i64 {
        containers(pod, self.including_init_containers, false)
            .map(|container| i64::from(container.restarts))
            .sum()
    }
}
