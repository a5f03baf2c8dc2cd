//! `removeFailedPods`.

use chrono::{DateTime, Utc};

use super::clean_up::{Criteria, age, exit_code, reasons, span};
use crate::{
    api::FailedPods,
    cluster::{Pod, PodPhase},
};

/// Leaves people time to read a failed pod's logs.
const DEFAULT_LIFETIME_SECONDS: u32 = 3600;

impl Criteria for FailedPods {
    const NONE_FOUND: &'static str = "no Failed pod is old enough and meets the other criteria";

    fn urgency(&self, pod: &Pod, now: DateTime<Utc>) -> Option<i64> {
        let (age, init) = (age(pod, now).unwrap_or(0), self.including_init_containers);
        let is_listed = |reason: &str| self.reasons.iter().any(|listed| listed == reason);
        let matches = pod.health.phase == PodPhase::Failed
            && age >= self.min_pod_lifetime_seconds.unwrap_or(DEFAULT_LIFETIME_SECONDS).into()
            && !self.exclude_owner_kinds.iter().any(|kind| pod.has_owner_of_kind(kind))
            && (self.reasons.is_empty() || reasons(pod, init, false).any(is_listed))
            && (self.exit_codes.is_empty() || exit_code(pod, &self.exit_codes, init).is_some());
        matches.then_some(age)
    }

    fn explain(&self, pod: &Pod, now: DateTime<Utc>) -> String {
        let reason = reasons(pod, true, false)
            .next()
            .map(|reason| format!(" ({reason})"))
            .unwrap_or_default();
        format!("it has failed{reason}, and is {} old", span(age(pod, now).unwrap_or(0)))
    }
}
