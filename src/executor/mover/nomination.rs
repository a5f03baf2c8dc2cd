//! Which new pod gets the scheduling gate, so that it can be nominated to its move's node before the scheduler sees it.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

use super::{Move, MoveId, replacement::is_newer_than_intent};
use crate::{
    api::Intent,
    cluster::{Cluster, Pod, Sym},
    executor::{Nominee, PodAction, PodChange, PodRef, undo},
};

/// How long the cache gets to show a gated pod, while its ReplicaSet reports that it cannot create pods.
const CREATION_LAG: TimeDelta = TimeDelta::milliseconds(300);

/// What the webhook knows of a pod that is being created.
pub struct NewPod<'a> {
    pub namespace: &'a str,
    /// Empty if the API server is to generate it.
    pub name: &'a str,
    pub controller_uid: &'a str,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Nomination {
    step: NominationStep,
    /// Whether the owner reports that it cannot create the replacement, as under a full ResourceQuota.
    is_creation_refused: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum NominationStep {
    /// The next pod that the owner creates gets the gate.
    Expected,
    /// The move was restored. It may only have been intended, or may have had its gate from an earlier process.
    Unknown,
    /// A pod got it, and the cache does not show that pod yet.
    Gated { at: DateTime<Utc> },
    /// No pod gets the gate for this move.
    #[default]
    Closed,
}

impl Nomination {
    pub fn expect_replacement(&mut self) {
        self.step = NominationStep::Expected;
    }

    pub fn restore(&mut self) {
        self.step = NominationStep::Unknown;
    }

    pub fn is_gated(self) -> bool {
        matches!(self.step, NominationStep::Gated { .. })
    }

    pub fn note_replacement(&mut self, replacement: Option<&Pod>, siblings: &[&Arc<Pod>], intent: &Intent) {
        // A pod without the gate may be one that a scale-up added, so a gate that was given is still waited for.
        if replacement.is_some_and(|pod| pod.awaits_nomination() || !self.is_gated()) {
            self.step = NominationStep::Closed;
        } else if self.step == NominationStep::Unknown {
            let was_created = (siblings.iter()).any(|pod| pod.is_finished() && is_newer_than_intent(intent, pod));
            self.step = match was_created {
                true => NominationStep::Closed,
                false => NominationStep::Expected,
            };
        }
    }
}

/// Whether the replacement has yet to be created. A pod that got the gate may still be refused, as by a quota.
pub fn needs_webhook(moved: &Move) -> bool {
    let is_open = matches!(
        moved.tracking.nomination.step,
        NominationStep::Expected | NominationStep::Gated { .. }
    );
    is_open && !moved.tracking.is_abandoned && moved.awaits_scheduler()
}

/// Gates the pod if it is the move's replacement. At most one pod that comes to exist is, unless the owner's attempts
/// are being refused: it may try again within milliseconds, and a sweep lifts a gate too many.
pub fn gate(moved: &mut Move, pod: &NewPod<'_>, now: DateTime<Utc>) -> bool {
    let nomination = moved.tracking.nomination;
    let is_replacement = |gate: &OpenGate| {
        gate.may_be_on(pod) && (gate.pod_name.is_some() || !nomination.is_gated() || nomination.is_creation_refused)
    };
    let Some(gate) = needs_webhook(moved)
        .then(|| OpenGate::of(moved, now))
        .flatten()
        .filter(is_replacement)
    else {
        return false;
    };
    (moved.tracking.nomination.step, moved.open_gate) = (NominationStep::Gated { at: now }, Some(gate));
    true
}

/// Expects the replacement again if the pod that got the gate was refused.
pub fn take_gate_back_if_refused(moved: &mut Move, cluster: &Cluster, now: DateTime<Utc>) {
    let is_refused = moved.replacement().is_none() && moved.owner(cluster).is_some_and(|owner| owner.cannot_create);
    let nomination = &mut moved.tracking.nomination;
    nomination.is_creation_refused = is_refused;
    if is_refused && matches!(nomination.step, NominationStep::Gated { at } if now - at >= CREATION_LAG) {
        (nomination.step, moved.open_gate) = (NominationStep::Expected, None);
    }
}

/// Whether a surge's replacement has the gate, is not the pod that the plan counted on, and is not known to fit. If the
/// scheduler saw it and it fitted nowhere, it could preempt other pods.
pub fn must_be_checked(moved: &Move) -> bool {
    let (spec, known_to_fit) = (&moved.spec, moved.tracking.known_to_fit.as_ref());
    let gated = (moved.replacement()).filter(|pod| pod.awaits_nomination() && known_to_fit != Some(&pod.uid));
    spec.is_surge()
        && spec.plan.is_some()
        && !moved.is_evicted()
        && gated
            .zip(spec.old.pod.as_ref())
            .is_some_and(|(new, old)| undo::is_altered(old, new))
}

/// Such a pod's gate is not lifted without the cache when it is overdue. A sweep knows the pod from the cache by now.
pub fn keep_gate_if_altered(moved: &mut Move) {
    if must_be_checked(moved) {
        moved.open_gate = None;
    }
}

/// The change that lets the scheduler see the replacement, if that has the gate.
pub fn gate_to_lift(moved: &Move) -> Option<PodChange> {
    let replacement = (moved.replacement()).filter(|pod| pod.awaits_nomination() && !must_be_checked(moved))?;
    let is_wanted = moved.spec.is_nominated && moved.record().rollback.is_none();
    Some(PodChange {
        pod: PodRef::of(replacement),
        action: PodAction::LiftGate {
            nominate: (moved.assumed_node().filter(|_| is_wanted)).map(|node| Nominee::of(replacement, node)),
        },
    })
}

/// One move's gate. The webhook sees a pod before it has a UID or, mostly, a name, so the pod is known by its owner.
#[derive(Clone, Debug, PartialEq)]
pub struct OpenGate {
    pub(super) of_move: MoveId,
    pub(super) given_at: DateTime<Utc>,
    pub namespace: Sym,
    controller_uid: String,
    /// Set if the replacement has the old pod's name.
    pod_name: Option<String>,
}

impl OpenGate {
    fn of(moved: &Move, given_at: DateTime<Utc>) -> Option<Self> {
        let old = &moved.spec.old.id;
        Some(Self {
            of_move: moved.id,
            given_at,
            namespace: old.namespace.clone(),
            controller_uid: moved.record().intent.owner.as_ref()?.uid.clone(),
            pod_name: moved.owner_kind()?.reuses_pod_name().then(|| old.name.clone()),
        })
    }

    pub fn may_be_on(&self, pod: &NewPod<'_>) -> bool {
        self.namespace == pod.namespace
            && self.controller_uid == pod.controller_uid
            && self.pod_name.as_ref().is_none_or(|name| name == pod.name)
    }

    /// Whether the pod that has one gate could be taken for the pod that has the other.
    pub(super) fn resembles(&self, other: &Self) -> bool {
        (&self.controller_uid, &self.pod_name) == (&other.controller_uid, &other.pod_name)
    }
}
