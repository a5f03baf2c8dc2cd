//! The destination of a move that the optimiser chose. The scheduler's model has the last word on it.

use std::sync::Arc;

use super::{
    MoveJudge,
    refusals::fits_nowhere,
    replacement::{Destination, incoming_pod, scoring_for},
};
use crate::{
    api::{Method, SkipReason},
    cluster::{NodeId, Pod},
    plan::{
        Refusal,
        checks::{MethodChoice, check_attachments},
        safeguards::Safeguard,
        strategies::{Destinations, Rank},
    },
};

/// Which nodes a move may go to.
#[derive(Clone, Copy)]
pub enum Choice {
    Only(NodeId),
    /// This node if it passes, and otherwise the best that does.
    Preferably(Option<NodeId>),
}

impl<'c> MoveJudge<'_, 'c> {
    /// Every check that a move for a goal must pass. Only a strategy whose moves are directed has a `choice`.
    pub fn check_goal_move(&self, pod: &'c Arc<Pod>, choice: Choice) -> Result<MethodChoice<Destination>, Refusal> {
        if !self.active.is_candidate(self.sim, pod) {
            return Err(Refusal::new(
                SkipReason::Changed,
                "it is terminating, or no longer in scope",
            ));
        }
        if !self.active.strategy.is_directed() {
            return self.check_move(pod);
        }
        self.check_with(pod, |method| {
            let node = self.directed_node(pod, method, choice)?;
            check_attachments(self.sim, pod, |attached_to| attached_to != node)?;
            Ok(Destination {
                nodes: vec![node],
                is_nominated: true,
                has_side_effects: false,
            })
        })
    }

    /// Why a pod cannot move, if it is for the safeguards alone: it fits on some destinations, and they refuse all.
    pub fn refusal_by_safeguards(
        &self,
        pod: &'c Arc<Pod>,
        method: Method,
        destinations: &Destinations,
    ) -> Option<Refusal> {
        let (incoming, source) = (incoming_pod(self.sim, pod, method), self.sim.scheduler.node_of(pod)?);
        let feasible = self.sim.scheduler.feasible(&incoming);
        let others = || {
            feasible
                .intersection(&destinations.nodes)
                .filter(|node| *node != source)
        };
        let is_cool = |node: &NodeId| !destinations.would_overload(self.sim, pod, *node);
        let is_measured = |node| self.sim.usage.of_node(&self.sim.scheduler, node).is_measured;
        if others().any(is_measured) && !others().any(|node| is_cool(&node)) {
            let harm = "it would take the real usage of each node that fits above the limit";
            return Some(Refusal::new(
                SkipReason::WouldReduceResilience,
                Safeguard::HotNodes.with_way_out(harm),
            ));
        }
        self.evaluator(&incoming, source, Rank::Load)
            .refusal_by_safeguards(others().filter(is_cool))
    }

    fn directed_node(&self, pod: &'c Arc<Pod>, method: Method, choice: Choice) -> Result<NodeId, Refusal> {
        let (sim, scheduler, scoring) = (
            self.sim,
            &self.sim.scheduler,
            scoring_for(self.sim, self.active.entry, pod)?,
        );
        let incoming = incoming_pod(sim, pod, method);
        let source = scheduler.node_of(pod).ok_or_else(|| fits_nowhere(sim, &incoming))?;
        let evaluator = self.evaluator(&incoming, source, Rank::Load);
        // Scheduler versions differ on this pod's namespace selectors, so the node must pass under both.
        let as_written = scheduler.as_written(&incoming).map(|other| scheduler.feasible(&other));
        let fits_as_written = |node: &NodeId| as_written.as_ref().is_none_or(|nodes| nodes.contains(*node));
        let passes = |node: &NodeId| {
            scheduler.feasible(&incoming).contains(*node) && fits_as_written(node) && evaluator.accepts_planned(*node)
        };
        match choice {
            Choice::Only(node) | Choice::Preferably(Some(node)) if passes(&node) => Ok(node),
            Choice::Only(node) => {
                let message = format!("{}, its planned node, cannot take it now", sim.name_of(node));
                Err(Refusal::new(SkipReason::NoNodeFits, message))
            }
            Choice::Preferably(_) => {
                let node = evaluator.nominee(&scheduler.rank(&incoming, scoring))?;
                Some(node)
                    .filter(fits_as_written)
                    .ok_or_else(|| fits_nowhere(sim, &incoming))
            }
        }
    }
}
