//! Whether a replacement has stayed Ready for long enough to be relied on, or has failed.
//!
//! Ready alone says little: a container without a probe is Ready as soon as it runs, and may exit a moment later.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

use super::{Move, replacement::is_newer_than_intent};
use crate::{
    api::GoDuration,
    cluster::{ContainerRole, ContainerState, Pod, PodPhase},
    report,
};

/// A replacement that has been Ready may restart once, and then has to stay Ready again. This many are a crash loop.
const RESTARTS_OF_A_LOOP: u32 = 2;
/// An owner replaces a Failed pod at once, so a kubelet that refuses the pod gets several a second until the move ends.
const MAX_FAILED_PODS: usize = 3;
const MAX_QUOTE_BYTES: usize = 200;

/// What has been seen of a move's replacements. Times are by this process's clock, so a restart counts from the start.
#[derive(Clone, Debug, Default)]
pub struct Stability {
    /// The UID of the pod that the next three fields describe.
    uid: Box<str>,
    /// Its restarts when it first turned Ready or, in a finished move, when that had worked.
    restarts_before: Option<u32>,
    /// The Ready state that it is in, and since when it has been seen so.
    ready: Option<(ReadyState, DateTime<Utc>)>,
    last_seen_ready: Option<DateTime<Utc>>,
    /// The workload's new pods that are or were Failed. Their owner may have deleted them since.
    failed_pods: Vec<Arc<Pod>>,
}

/// It differs between two observations if the pod has restarted, or was not Ready, in between.
#[derive(Clone, Copy, Debug, PartialEq)]
struct ReadyState {
    restarts: u32,
    last_transition: Option<DateTime<Utc>>,
}

pub enum Verdict {
    Stable,
    Undecided,
    Failed(Failure),
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub pod: Box<str>,
    /// What the pod did, such as `crashed after it turned Ready`, with the kubelet's reason.
    pub fate: String,
}

impl Stability {
    pub fn observe(&mut self, replacement: Option<&Pod>, now: DateTime<Utc>) {
        let uid = replacement.map_or("", |pod| &pod.uid);
        if *self.uid != *uid {
            *self = Self {
                uid: uid.into(),
                failed_pods: std::mem::take(&mut self.failed_pods),
                ..Self::default()
            };
        }
        let state = replacement.filter(|pod| pod.is_ready()).map(|pod| ReadyState {
            restarts: restarts(pod),
            last_transition: pod.ready_since(),
        });
        self.ready = state.map(|state| self.ready.filter(|(known, _)| *known == state).unwrap_or((state, now)));
        if let Some(state) = state {
            self.restarts_before.get_or_insert(state.restarts);
            self.last_seen_ready = Some(now);
        }
    }

    /// Since when the replacement has been Ready without a restart.
    pub fn ready_since(&self) -> Option<DateTime<Utc>> {
        self.ready.map(|(_, since)| since)
    }

    /// For a move that has worked. Any restart from now on is a crash.
    pub fn forget_restarts(&mut self) {
        self.restarts_before = self.ready.map(|(state, _)| state.restarts);
    }

    fn restarts_since_ready(&self, pod: &Pod) -> Option<u32> {
        Some(restarts(pod).saturating_sub(self.restarts_before?))
    }
}

/// Notes the Failed pods among those of the old pod's owner. There is a failure once they are too many.
pub fn check_failed_pods(moved: &mut Move, siblings: &[&Arc<Pod>]) -> Result<(), Failure> {
    let is_new_failure =
        |pod: &&Arc<Pod>| pod.health.phase == PodPhase::Failed && is_newer_than_intent(&moved.record().intent, pod);
    let failed: Vec<&Arc<Pod>> = siblings.iter().copied().filter(is_new_failure).collect();
    let known = &mut moved.tracking.stability.failed_pods;
    for pod in failed {
        if known.len() < MAX_FAILED_PODS && known.iter().all(|other| other.uid != pod.uid) {
            known.push(pod.clone());
        }
    }
    match known.get(MAX_FAILED_PODS - 1) {
        Some(last) => Err(failure(last, &format!("failed, as {MAX_FAILED_PODS} new pods have"))),
        None => Ok(()),
    }
}

/// For a replacement that has a node. `min_ready` is its owner's `minReadySeconds`.
pub fn judge(moved: &Move, replacement: &Pod, min_ready: TimeDelta, now: DateTime<Utc>) -> Verdict {
    let (stability, timing) = (&moved.tracking.stability, moved.tracking.timing);
    let ready_since = stability.ready_since();
    let is_out_of_time = moved.is_surging() && moved.spec.deadline.is_some_and(|deadline| now >= deadline);
    if ready_since.is_some_and(|since| is_out_of_time || now - since >= timing.stable_for.max(min_ready)) {
        return Verdict::Stable;
    }
    // The timeout is for turning Ready, so a pod that was in time may stay Ready past it.
    let is_late = moved.is_overdue(ready_since.unwrap_or(now));
    let timeout = GoDuration::from(timing.ready_timeout);
    let fate = match stability.restarts_since_ready(replacement) {
        Some(restarts) if restarts >= RESTARTS_OF_A_LOOP || is_backing_off(replacement) => {
            "kept crashing after it turned Ready".to_owned()
        }
        _ if !is_late || (ready_since.is_some() && stability.restarts_since_ready(replacement) == Some(0)) => {
            return Verdict::Undecided;
        }
        Some(_) => format!("turned Ready, but was not stable within limits.readyTimeout of {timeout}"),
        None => format!("did not turn Ready within limits.readyTimeout of {timeout}"),
    };
    Verdict::Failed(failure(replacement, &fate))
}

/// For the replacement in a move that has worked: whether it has crashed since, or has been down for `stableFor`.
pub fn check_after_finish(finished: &Move, replacement: &Pod, now: DateTime<Utc>) -> Result<(), Failure> {
    let (stability, stable_for) = (&finished.tracking.stability, finished.tracking.timing.stable_for);
    let has_exited = |container: &ContainerState| {
        container.role == ContainerRole::App && container.exit_code.is_some_and(|code| code != 0)
    };
    if replacement.health.phase == PodPhase::Failed
        || stability.restarts_since_ready(replacement) > Some(0)
        || is_backing_off(replacement)
        || replacement.health.containers.iter().any(has_exited)
    {
        return Err(failure(replacement, "crashed after its move had ended"));
    }
    match stability.last_seen_ready {
        Some(last) if !stable_for.is_zero() && now - last >= stable_for => {
            Err(failure(replacement, "stopped being Ready after its move had ended"))
        }
        _ => Ok(()),
    }
}

/// What the kubelet has said of the move's last Failed pod, to add to a message.
pub fn quote_failed_pod(moved: &Move) -> String {
    let last = moved.tracking.stability.failed_pods.last();
    last.map(|pod| format!("; {}", failure(pod, "had failed")))
        .unwrap_or_default()
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.pod, self.fate)
    }
}

fn failure(pod: &Pod, fate: &str) -> Failure {
    let quote = kubelet_reason(pod).map(|reason| {
        let reason = report::clip(&reason, MAX_QUOTE_BYTES);
        format!(" (the kubelet reports {reason})")
    });
    Failure {
        pod: pod.name.clone(),
        fate: fate.to_owned() + &quote.unwrap_or_default(),
    }
}

/// The most specific that the pod's status has.
fn kubelet_reason(pod: &Pod) -> Option<String> {
    let health = &pod.health;
    let of_pod = health.reason.as_ref().map(|reason| match &health.failure {
        Some(message) => format!("{reason}: {message}"),
        None => reason.to_string(),
    });
    let of_container = || {
        // An init container that is stuck is why the others are waiting.
        let mut stopped: Vec<_> = serving_containers(pod)
            .filter(|container| !container.has_initialized())
            .filter_map(|container| Some((container.role, container.reason.as_ref()?, container.exit_code)))
            .collect();
        stopped.sort_by_key(|(role, ..)| *role != ContainerRole::Init);
        stopped.first().map(|(_, reason, exit_code)| match exit_code {
            Some(code) => format!("{reason}, with exit code {code}"),
            None => reason.to_string(),
        })
    };
    let of_restarts = || (restarts(pod) > 0).then(|| report::count(restarts(pod) as usize, "restart"));
    let of_readiness = || {
        let ready = health.conditions.iter().find(|condition| condition.kind == "Ready")?;
        ready
            .reason
            .as_ref()
            .filter(|reason| !reason.is_empty())
            .map(ToString::to_string)
    };
    of_pod.or_else(of_container).or_else(of_restarts).or_else(of_readiness)
}

fn serving_containers(pod: &Pod) -> impl Iterator<Item = &ContainerState> {
    (pod.health.containers.iter()).filter(|container| container.role != ContainerRole::Ephemeral)
}

fn restarts(pod: &Pod) -> u32 {
    serving_containers(pod).fold(0, |sum, container| sum.saturating_add(container.restarts))
}

fn is_backing_off(pod: &Pod) -> bool {
    serving_containers(pod).any(ContainerState::is_backing_off)
}
