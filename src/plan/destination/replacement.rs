//! A pod's replacement as the scheduler will see it, and the nodes that it may go to.

use std::sync::Arc;

use crate::{
    api::{Check, Method, Scoring, SkipReason},
    cluster::{NodeId, Pod},
    plan::{
        Refusal,
        checks::{quotas, unmodelled},
        simulation::{Entry, Simulation},
        strategies::check_nomination_is_read,
    },
    scheduler::{IncomingPod, NodeSet, OldPodState},
};

#[derive(Default)]
pub struct Destination {
    /// Best first. Empty if the eviction needs no node, and none is known.
    pub nodes: Vec<NodeId>,
    /// Whether the replacement is nominated to the one node in `nodes`.
    pub is_nominated: bool,
    /// Whether the move may cause a less serious violation, which would take another eviction to fix.
    pub has_side_effects: bool,
}

/// The replacement that a move by this method leads to.
pub fn incoming_pod<'c>(sim: &Simulation<'c>, pod: &'c Arc<Pod>, method: Method) -> IncomingPod<'c> {
    match method {
        Method::EvictFirst if quotas::delay(sim, pod).is_some() => {
            IncomingPod::replacing(&sim.projected.cluster, pod).after_old_pod()
        }
        Method::EvictFirst => IncomingPod::replacing(&sim.projected.cluster, pod),
        Method::Surge => IncomingPod::beside(&sim.projected.cluster, pod),
    }
}

/// For a surge, the nodes on which the replacement would still meet its own rules once the old pod has gone. The
/// scheduler counts both pods, so it may allow a second pod in one zone while the old pod holds another. None if the
/// old pod makes no such difference.
pub fn feasible_after_surge(sim: &Simulation<'_>, incoming: &IncomingPod<'_>) -> Option<NodeSet> {
    let spec = &incoming.spec;
    let has_rules = spec.spread.iter().any(|constraint| constraint.hard) || !spec.required_affinity.is_empty();
    (incoming.old_pod == OldPodState::Running && has_rules).then(|| sim.scheduler.feasible(&incoming.after_old_pod()))
}

/// How the pod's scheduler scores. Only a prediction depends on it; otherwise it just helps to choose among nodes.
pub fn scoring_for(sim: &Simulation<'_>, entry: &Entry<'_>, pod: &Arc<Pod>) -> Result<Scoring, Refusal> {
    check_resource_claims(sim, entry, pod)?;
    if entry.nominates && pod.controller().is_some() {
        check_nomination_is_read(entry, pod)?;
    }
    match entry.placement.scoring_of(&pod.spec.scheduler) {
        None if entry.check == Check::Predict => {
            let message = format!(
                "its scheduler, {}, is not listed in placement.schedulers",
                pod.spec.scheduler
            );
            Err(Refusal::new(SkipReason::UnknownScheduler, message))
        }
        known => Ok(known.unwrap_or_default()),
    }
}

pub fn check_resource_claims(sim: &Simulation<'_>, entry: &Entry<'_>, pod: &Arc<Pod>) -> Result<(), Refusal> {
    if entry.check == Check::None {
        return Ok(());
    }
    unmodelled::check_devices(&sim.scheduler, &IncomingPod::replacing(&sim.projected.cluster, pod))
}
