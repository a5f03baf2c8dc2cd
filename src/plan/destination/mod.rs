//! Where a pod's replacement would go, and whether that is worth an eviction.

mod clean_up;
mod directed;
mod evaluator;
mod refusals;
mod replacement;
mod zones;

use std::sync::Arc;

pub use self::{
    directed::Choice,
    replacement::{Destination, check_resource_claims, incoming_pod},
};
use self::{evaluator::NodeEvaluator, refusals::fits_nowhere, replacement::scoring_for};
use super::{
    Refusal,
    checks::{MethodChoice, check_attachments, check_evictable_by, choose_method},
    simulation::Simulation,
    strategies::{ActiveStrategy, Purpose, Rank},
};
use crate::{
    api::{Check, Method, SkipReason},
    cluster::{NodeId, Pod},
    scheduler::{IncomingPod, OldPodState},
};

/// Judges the moves of one strategy, with the other strategies of the policy in view.
#[derive(Clone, Copy)]
pub struct MoveJudge<'a, 'c> {
    pub sim: &'a Simulation<'c>,
    pub active: &'a ActiveStrategy<'c>,
    pub all: &'a [ActiveStrategy<'c>],
}

impl<'a, 'c> MoveJudge<'a, 'c> {
    /// Every check that a candidate's eviction must pass, with the node left to the entry's `placement`.
    pub fn check_move(&self, pod: &'c Arc<Pod>) -> Result<MethodChoice<Destination>, Refusal> {
        self.check_with(pod, |method| self.destination(pod, method))
    }

    fn check_with(
        &self,
        pod: &Pod,
        destination: impl Fn(Method) -> Result<Destination, Refusal>,
    ) -> Result<MethodChoice<Destination>, Refusal> {
        let (sim, entry) = (self.sim, self.active.entry);
        choose_method(sim, entry, pod, |method| {
            check_evictable_by(sim, entry, pod, method)?;
            sim.eviction_counts.check(entry, pod)?;
            destination(method)
        })
    }

    fn destination(&self, pod: &'c Arc<Pod>, method: Method) -> Result<Destination, Refusal> {
        let destination = self.destination_under_any_scheduler(incoming_pod(self.sim, pod, method))?;
        let must_leave = self.active.strategy.purpose().rank().is_some();
        let goes_elsewhere = |attached_to: NodeId| match &destination.nodes[..] {
            [] => must_leave,
            nodes => nodes != [attached_to],
        };
        check_attachments(self.sim, pod, goes_elsewhere)?;
        Ok(destination)
    }

    fn destination_under_any_scheduler(&self, incoming: IncomingPod<'c>) -> Result<Destination, Refusal> {
        let mut destination = self.destination_of(&incoming)?;
        // Scheduler versions differ on this pod's namespace selectors, so the move must help under both.
        if let Some(as_written) = self.sim.scheduler.as_written(&incoming) {
            let fits = |node: &NodeId| self.sim.scheduler.feasible(&as_written).contains(*node);
            if destination.is_nominated && destination.nodes.iter().all(fits) {
                return Ok(destination);
            }
            let mut other = self.destination_of(&as_written)?;
            if destination.is_nominated {
                return Ok(other);
            }
            other.nodes.retain(|node| !destination.nodes.contains(node));
            destination.nodes.append(&mut other.nodes);
            destination.has_side_effects |= other.has_side_effects;
        }
        Ok(destination)
    }

    /// The other strategies, whose violations a move of this one must take into account. The layouts of consolidate and
    /// makeRoom do not stand in each other's way.
    pub fn strategies_to_respect(&self) -> impl Iterator<Item = &'a ActiveStrategy<'c>> + use<'a, 'c> {
        let own = self.active;
        let others = self.all.iter().filter(move |other| !std::ptr::eq(*other, own));
        others.filter(move |other| !(own.strategy.is_directed() && other.strategy.is_directed()))
    }

    /// Refuses the node that a surge's replacement was scheduled onto, unless the move helps there.
    pub fn check_landing(&self, pod: &'c Arc<Pod>, node: NodeId) -> Result<(), Refusal> {
        let (sim, purpose) = (self.sim, self.active.strategy.purpose());
        let incoming = IncomingPod::beside(&sim.projected.cluster, pod);
        match purpose.rank().zip(sim.scheduler.node_of(pod)) {
            Some((rank, source)) => self.evaluator(&incoming, source, rank).check_landing(node),
            None => clean_up::check_landing_node(sim, self.active.entry, &incoming, purpose, node),
        }
    }

    fn evaluator<'e>(&self, incoming: &'e IncomingPod<'c>, source: NodeId, rank: Rank) -> NodeEvaluator<'e, 'c>
    where
        'a: 'e,
    {
        let others = self
            .strategies_to_respect()
            .map(|other| -> &'e ActiveStrategy<'c> { other });
        NodeEvaluator::new(self.sim, self.active, others, incoming, source, rank)
    }

    fn destination_of(&self, incoming: &IncomingPod<'c>) -> Result<Destination, Refusal> {
        let (sim, entry, purpose, pod) = (
            self.sim,
            self.active.entry,
            self.active.strategy.purpose(),
            incoming.pod,
        );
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
        let ranking = sim.scheduler.rank(incoming, scoring_for(sim, entry, pod)?);
        if ranking.nodes.is_empty() && entry.check != Check::None {
            return Err(fits_nowhere(sim, incoming));
        }
        let evaluator = self.evaluator(incoming, source, rank);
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
            (None, Check::None) if incoming.old_pod == OldPodState::Running => {
                Vec::from_iter(evaluator.fitting(&ranking))
            }
            (None, Check::None) => Vec::from_iter(ranking.best_where(|node| node != source)),
        };
        Ok(Destination {
            has_side_effects: nodes.iter().any(|node| evaluator.has_side_effects(*node)),
            is_nominated: nominee.is_some(),
            nodes,
        })
    }
}
