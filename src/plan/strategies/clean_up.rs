//! What the three clean-up strategies share: each is a test of one pod.

use chrono::{DateTime, Utc};

use super::traits::{Candidate, CandidateGroup, PodStrategy, Purpose, StrategyBase, each_alone};
use crate::{
    cluster::{ContainerRole, ContainerState, Pod},
    plan::simulation::{Entry, Simulation},
};

pub trait Criteria {
    /// The message for when no pod meets them.
    const NONE_FOUND: &'static str;

    /// How urgently the pod should go, if it meets them.
    fn urgency(&self, pod: &Pod, now: DateTime<Utc>) -> Option<i64>;

    fn explain(&self, pod: &Pod, now: DateTime<Utc>) -> String;

    fn needs_other_node(&self) -> bool {
        false
    }
}

pub struct CleanUp<'c, C> {
    pub entry: &'c Entry<'c>,
    pub criteria: &'c C,
}

impl<'c, C: Criteria> PodStrategy<'c> for CleanUp<'c, C> {
    fn propose(&self, sim: &Simulation<'c>) -> Vec<CandidateGroup<'c>> {
        let pods = sim.pods_in_namespaces_of(self.entry);
        each_alone(pods.filter(|pod| self.candidate(sim, pod).is_some()))
    }
}

impl<'c, C: Criteria> StrategyBase<'c> for CleanUp<'c, C> {
    fn purpose(&self) -> Purpose {
        Purpose::Remove {
            to_other_node: self.criteria.needs_other_node(),
        }
    }

    fn candidate(&self, sim: &Simulation<'c>, pod: &Pod) -> Option<Candidate> {
        Some(Candidate {
            severity: self.criteria.urgency(pod, sim.projected.request.now)?,
            suitability: 0,
        })
    }

    fn explain(&self, sim: &Simulation<'c>, pod: &Pod) -> String {
        self.criteria.explain(pod, sim.projected.request.now)
    }

    fn explain_no_candidates(&self, _: &Simulation<'c>) -> String {
        C::NONE_FOUND.to_owned()
    }
}

/// The app containers, and the others that are asked for.
pub fn containers(pod: &Pod, init: bool, ephemeral: bool) -> impl Iterator<Item = &ContainerState> {
    pod.health
        .containers
        .iter()
        .filter(move |container| match container.role {
            ContainerRole::App => true,
            ContainerRole::Init => init,
            ContainerRole::Ephemeral => ephemeral,
        })
}

/// The pod's own reason, why each container is waiting or terminated, and CrashLoopBackOff if one is looping.
pub fn reasons(pod: &Pod, init: bool, ephemeral: bool) -> impl Iterator<Item = &str> {
    let telling = containers(pod, init, ephemeral).filter(|container| !container.has_initialized());
    let of_containers = telling.filter_map(|container| container.reason.as_ref());
    pod.health
        .reason
        .iter()
        .chain(of_containers)
        .map(|reason| reason.as_str())
        .chain(is_crash_looping(pod, init).then_some(ContainerState::CRASH_LOOP))
}

/// The kubelet reports CrashLoopBackOff only once it has declined to restart a container. Until its next status after
/// that, which can be most of the back-off, it reports how the container ended: Error, OOMKilled, Completed and so on.
pub fn is_crash_looping(pod: &Pod, init: bool) -> bool {
    containers(pod, init, false).any(|container| container.is_backing_off() || awaits_back_off(pod, container))
}

/// Whether the container has ended soon after a restart, and will be restarted again.
fn awaits_back_off(pod: &Pod, container: &ContainerState) -> bool {
    let Some(exit_code) = container.exit_code else {
        return false;
    };
    // Under any other owner, a container that succeeds may be done.
    let always_restarts = || {
        container.role == ContainerRole::App && pod.owners.iter().any(|owner| owner.owner_kind().always_restarts_pods())
    };
    // With these reasons the runtime has lost the container, as in a reboot; it has not crashed.
    let is_lost = (container.reason.as_ref())
        .is_some_and(|reason| matches!(reason.as_str(), "ContainerStatusUnknown" | "Unknown"));
    pod.is_active()
        && container.restarts > 0
        && !container.has_reset_back_off
        && !is_lost
        && (exit_code != 0 || always_restarts())
}

/// The first of the pod's exit codes that is listed.
pub fn exit_code(pod: &Pod, listed: &[i32], init: bool) -> Option<i32> {
    containers(pod, init, false)
        .filter(|container| !container.has_initialized())
        .filter_map(|container| container.exit_code)
        .find(|code| listed.contains(code))
}

/// Whole seconds since the pod was created. None if that is unknown, or in the future.
pub fn age(pod: &Pod, now: DateTime<Utc>) -> Option<i64> {
    pod.created
        .filter(|created| *created <= now)
        .map(|created| (now - created).num_seconds())
}

/// A number of seconds, as a policy would write it.
pub fn span(seconds: i64) -> crate::api::GoDuration {
    chrono::TimeDelta::try_seconds(seconds).unwrap_or_default().into()
}
