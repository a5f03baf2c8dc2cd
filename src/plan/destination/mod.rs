//! Where a pod's replacement would go, and whether that is worth an eviction.

mod attachment;
mod clean_up;
mod directed;
mod evaluator;
mod refusals;
mod zones;

use std::sync::Arc;

pub use self::{attachment::check_attachments, directed::Choice};
use self::{evaluator::NodeEvaluator, refusals::fits_nowhere};
use super::{
    Refusal, active::ActiveStrategy, entry::Entry, planner::Planner, simulation::Simulation, strategy::Purpose,
    unmodelled,
};
use crate::{
    api::{Check, Method, Scoring, SkipReason},
    cluster::{NodeId, Pod},
    scheduler::{IncomingPod, NodeSet, OldPod},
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

impl<'c> Planner<'c> {
    pub(super) fn destination(
        &self,
        active: &ActiveStrategy<'c>,
        pod: &'c Arc<Pod>,
        method: Method,
    ) -> Result<Destination, Refusal> {
        let destination = self.destination_under_any_scheduler(active, incoming_pod(&self.sim, pod, method))?;
        let must_leave = active.strategy.purpose().rank().is_some();
        let goes_elsewhere = |holder: NodeId| match &destination.nodes[..] {
            [] => must_leave,
            nodes => nodes != [holder],
        };
        check_attachments(&self.sim, pod, goes_elsewhere)?;
        Ok(destination)
    }

    fn destination_under_any_scheduler(
        &self,
        active: &ActiveStrategy<'c>,
        incoming: IncomingPod<'c>,
    ) -> Result<Destination, Refusal> {
        let mut destination = self.destination_of(active, &incoming)?;
        // Scheduler versions differ on this pod's namespace selectors, so the move must help under both.
        if let Some(as_written) = self.sim.scheduler.as_written(&incoming) {
            let fits = |node: &NodeId| self.sim.scheduler.feasible(&as_written).contains(*node);
            if destination.is_nominated && destination.nodes.iter().all(fits) {
                return Ok(destination);
            }
            let mut other = self.destination_of(active, &as_written)?;
            if destination.is_nominated {
                return Ok(other);
            }
            other.nodes.retain(|node| !destination.nodes.contains(node));
            destination.nodes.append(&mut other.nodes);
            destination.has_side_effects |= other.has_side_effects;
        }
        Ok(destination)
    }

    /// The other strategies, whose violations a move of this one must take into account. The goals of consolidate and
    /// makeRoom do not hold each other back.
    pub(super) fn strategies_to_respect<'a>(
        &'a self,
        active: &'a ActiveStrategy<'c>,
    ) -> impl Iterator<Item = &'a ActiveStrategy<'c>> {
        let has_goals = |strategy: &ActiveStrategy<'c>| strategy.entry.strategy.has_goals();
        let others = self
            .strategies
            .iter()
            .filter(move |other| !std::ptr::eq(*other, active));
        others.filter(move |other| !(has_goals(active) && has_goals(other)))
    }

    /// Refuses the node that a surge's replacement was scheduled onto, unless the move helps there.
    pub(super) fn check_landing(
        &self,
        active: &ActiveStrategy<'c>,
        pod: &'c Arc<Pod>,
        node: NodeId,
    ) -> Result<(), Refusal> {
        let (sim, purpose) = (&self.sim, active.strategy.purpose());
        let incoming = IncomingPod::beside(&sim.projected.cluster, pod);
        match purpose.rank().zip(sim.scheduler.node_of(pod)) {
            Some((rank, source)) => NodeEvaluator::new(self, active, &incoming, source, rank).check_landing(node),
            None => clean_up::check_landing(sim, &incoming, purpose, node),
        }
    }

    fn destination_of(&self, active: &ActiveStrategy<'c>, incoming: &IncomingPod<'c>) -> Result<Destination, Refusal> {
        let (sim, entry, purpose, pod) = (&self.sim, active.entry, active.strategy.purpose(), incoming.pod);
        let (Some(rank), Some(source)) = (purpose.rank(), sim.scheduler.node_of(pod)) else {
            return clean_up::destination(sim, entry, incoming, purpose);
        };
        if sim.earlier_routes_of(pod).iter().any(|route| route.to == Some(source)) {
            let message = format!(
                "this run moved a pod of the same workload to {}, so it moves none off that node",
                sim.name_of(source)
            );
            return Err(Refusal::new(SkipReason::WouldNotHelp, message));
        }
        let ranking = sim.scheduler.rank(incoming, scoring(sim, entry, pod)?);
        if ranking.nodes.is_empty() && entry.check != Check::None {
            return Err(fits_nowhere(sim, incoming));
        }
        let evaluator = NodeEvaluator::new(self, active, incoming, source, rank);
        let nominee = match (entry.nominates && pod.controller().is_some()).then(|| evaluator.nominee(&ranking)) {
            Some(Err(refusal)) if entry.check != Check::None => return Err(refusal),
            chosen => chosen.and_then(Result::ok),
        };
        let nodes = match (nominee, entry.check) {
            (Some(node), _) => vec![node],
            (None, Check::Predict) => evaluator.predicted(&ranking)?,
            (None, Check::Fit) => vec![evaluator.fitting(&ranking)?],
            (None, Check::None) if !matches!(purpose, Purpose::FixViolation(_)) => {
                vec![evaluator.by_own_measure(&ranking)?]
            }
            // A surge that lands on the assumed node is not checked again, so that node must help.
            (None, Check::None) if incoming.old_pod == OldPod::Running => Vec::from_iter(evaluator.fitting(&ranking)),
            (None, Check::None) => Vec::from_iter(ranking.best_where(|node| node != source)),
        };
        Ok(Destination {
            has_side_effects: nodes.iter().any(|node| evaluator.has_side_effects(*node)),
            is_nominated: nominee.is_some(),
            nodes,
        })
    }
}

/// The replacement that a move by this method leads to.
pub(super) fn incoming_pod<'c>(sim: &Simulation<'c>, pod: &'c Arc<Pod>, method: Method) -> IncomingPod<'c> {
    match method {
        Method::EvictFirst if sim.quotas.delay(sim.projected, pod).is_some() => {
            IncomingPod::replacing(&sim.projected.cluster, pod).after_old_pod()
        }
        Method::EvictFirst => IncomingPod::replacing(&sim.projected.cluster, pod),
        Method::Surge => IncomingPod::beside(&sim.projected.cluster, pod),
    }
}

/// For a surge, the nodes on which the replacement would still meet its own rules once the old pod has gone. The
/// scheduler counts both pods, so it may allow a second pod in one zone while the old pod holds another. None if the
/// old pod makes no such difference.
fn feasible_after_surge(sim: &Simulation<'_>, incoming: &IncomingPod<'_>) -> Option<NodeSet> {
    let spec = &incoming.spec;
    let has_rules = spec.spread.iter().any(|constraint| constraint.hard) || !spec.required_affinity.is_empty();
    (incoming.old_pod == OldPod::Running && has_rules).then(|| sim.scheduler.feasible(&incoming.after_old_pod()))
}

/// How the pod's scheduler scores. Only a prediction depends on it; otherwise it just helps to choose among nodes.
fn scoring(sim: &Simulation<'_>, entry: &Entry<'_>, pod: &Arc<Pod>) -> Result<Scoring, Refusal> {
    check_claims(sim, entry, pod)?;
    match entry.placement.scoring_of(&pod.spec.scheduler) {
        None if entry.check == Check::Predict && !entry.nominates => {
            let message = format!(
                "its scheduler, {}, is not listed in placement.schedulers",
                pod.spec.scheduler
            );
            Err(Refusal::new(SkipReason::UnknownScheduler, message))
        }
        known => Ok(known.unwrap_or_default()),
    }
}

pub(super) fn check_claims(sim: &Simulation<'_>, entry: &Entry<'_>, pod: &Arc<Pod>) -> Result<(), Refusal> {
    if entry.check == Check::None {
        return Ok(());
    }
    unmodelled::check_devices(&sim.scheduler, &IncomingPod::replacing(&sim.projected.cluster, pod))
}
