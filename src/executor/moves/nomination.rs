//! Which new pod gets the scheduling gate, so that it can be nominated to its move's node before the scheduler sees it.

use std::sync::Arc;

use super::{ActiveMove, Claims, MovePhase};
use crate::{
    api::Intent,
    cluster::{Pod, Sym},
    executor::{PodAction, PodChange, PodRef},
};

/// What the webhook knows of a pod that is being created.
pub struct NewPod<'a> {
    pub namespace: &'a str,
    /// Empty if the API server is to generate it.
    pub name: &'a str,
    pub controller_uid: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Nomination {
    /// The next pod that the owner creates gets the gate.
    Expected,
    /// The same once the move is known to have begun. A resumed run has moves that were only intended.
    ExpectedIfBegun,
    /// A pod got it, and the cache does not show that pod yet.
    Gated,
    /// No pod gets the gate for this move any more.
    Closed,
}

impl Nomination {
    pub fn of(intent: &Intent, first_phase: &MovePhase) -> Self {
        match first_phase {
            _ if !intent.nominates => Self::Closed,
            MovePhase::Unconfirmed { .. } => Self::ExpectedIfBegun,
            _ => Self::Expected,
        }
    }
}

impl ActiveMove {
    /// Whether the webhook has yet to be called for the replacement.
    pub fn needs_webhook(&self) -> bool {
        let is_expected = match self.nomination {
            Nomination::Expected => true,
            Nomination::ExpectedIfBegun => self.is_evicted(),
            Nomination::Gated | Nomination::Closed => false,
        };
        is_expected && self.run.is_some() && self.awaits_scheduler()
    }

    /// Whether this pod is the one to gate for the move. True only once.
    pub fn gate(&mut self, pod: &NewPod<'_>) -> bool {
        let is_replacement = self.intent.owner.as_ref().is_some_and(|owner| {
            owner.uid == pod.controller_uid && (owner.kind != "StatefulSet" || pod.name == self.old.id.name)
        });
        let gates = is_replacement && self.old.id.namespace == pod.namespace && self.needs_webhook();
        if gates {
            self.nomination = Nomination::Gated;
        }
        gates
    }

    /// The change that lets the scheduler see the replacement, if that has the gate.
    pub fn gate_to_lift(&self) -> Option<PodChange> {
        let replacement = self.replacement.as_ref().filter(|pod| pod.awaits_nomination())?;
        let nominate = (self.intent.assumed.as_deref()).filter(|_| self.intent.nominates && self.rollback().is_none());
        Some(PodChange {
            pod: PodRef::of(replacement),
            action: PodAction::LiftGate {
                nominate: nominate.map(Sym::from),
            },
        })
    }

    /// For a nominated move, whether the replacement got the chosen node. None until the scheduler has tried it.
    pub fn nomination_held(&self) -> Option<bool> {
        let replacement = self.replacement.as_ref().filter(|_| self.intent.nominates)?;
        let node = replacement.node.as_ref().map(Sym::as_str);
        (node.is_some() || replacement.is_unschedulable()).then(|| node == self.intent.assumed.as_deref())
    }

    pub(super) fn find_replacement(&mut self, claims: &mut Claims, siblings: &[&Arc<Pod>]) {
        self.replacement = claims.claim_replacement(self, siblings);
        // A pod without the gate may be one that a scale-up added, so a gate that was given is still waited for.
        let closes = |pod: &Arc<Pod>| pod.awaits_nomination() || self.nomination != Nomination::Gated;
        if self.replacement.as_ref().is_some_and(closes) {
            self.nomination = Nomination::Closed;
        }
    }
}
