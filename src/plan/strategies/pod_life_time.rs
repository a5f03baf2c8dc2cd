//! `podLifeTime`: pods by age, state, condition or exit code.

use chrono::{DateTime, Utc};

use super::clean_up::{Criteria, age, exit_code, reasons, span};
use crate::{
    api::{ConditionFilter, PodLifeTime},
    cluster::Pod,
};

impl Criteria for PodLifeTime {
    const NONE_FOUND: &'static str = "no pod meets every criterion";

    fn urgency(&self, pod: &Pod, now: DateTime<Utc>) -> Option<i64> {
        let (age, owners) = (age(pod, now), &self.owner_kinds);
        let has_owner = |kinds: &[String]| kinds.iter().any(|kind| pod.has_owner_of_kind(kind));
        let matches = self
            .max_pod_life_time_seconds
            .is_none_or(|most| age > Some(most.into()))
            && (self.states.is_empty() || self.state_of(pod).is_some())
            && (self.conditions.is_empty() || self.condition_of(pod, now).is_some())
            && (self.exit_codes.is_empty()
                || exit_code(pod, &self.exit_codes, self.including_init_containers).is_some())
            && (owners.include.is_empty() || has_owner(&owners.include))
            && !has_owner(&owners.exclude);
        matches.then_some(age.unwrap_or(0))
    }

    fn explain(&self, pod: &Pod, now: DateTime<Utc>) -> String {
        let too_old = |most: u32| {
            format!(
                "it is {} old; the limit is {}",
                span(age(pod, now).unwrap_or(0)),
                span(most.into())
            )
        };
        let findings = [
            self.max_pod_life_time_seconds.map(too_old),
            self.state_of(pod).map(|state| format!("it is in the state {state}")),
            self.condition_of(pod, now)
                .map(|(kind, status)| format!("its condition {kind} is {status}")),
            exit_code(pod, &self.exit_codes, self.including_init_containers)
                .map(|code| format!("it exited with {code}")),
        ];
        findings.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}

impl PodLifeTime {
    fn state_of<'p>(&self, pod: &'p Pod) -> Option<&'p str> {
        let reasons = reasons(pod, self.including_init_containers, self.including_ephemeral_containers);
        reasons
            .chain([pod.health.phase.into()])
            .find(|state| self.states.iter().any(|listed| listed == state))
    }

    /// The type and status of the first condition that a filter describes.
    fn condition_of<'p>(&self, pod: &'p Pod, now: DateTime<Utc>) -> Option<(&'p str, &'p str)> {
        pod.conditions().find_map(|(condition, changed)| {
            let describes = |filter: &ConditionFilter| {
                let lasted = |least: u32| changed.is_some_and(|changed| (now - changed).num_seconds() >= least.into());
                filter.kind.as_deref().is_none_or(|kind| condition.kind == kind)
                    && filter.status.as_deref().is_none_or(|status| condition.status == status)
                    && filter
                        .reason
                        .as_deref()
                        .is_none_or(|reason| condition.reason.iter().any(|own| own == reason))
                    && filter.min_time_since_last_transition_seconds.is_none_or(lasted)
            };
            self.conditions
                .iter()
                .any(describes)
                .then(|| (condition.kind.as_str(), condition.status.as_str()))
        })
    }
}
