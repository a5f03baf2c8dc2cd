//! The destination of a clean-up, which only needs its replacement to fit, and sometimes to leave the node.

use super::{
    refusals::{BREAKS_RULE, comes_back, fits_nowhere},
    replacement::{Destination, check_resource_claims, feasible_after_surge, scoring_for},
};
use crate::{
    api::{Check, SkipReason},
    cluster::NodeId,
    plan::{
        Refusal,
        checks::unreadable,
        safeguards::Suitability,
        simulation::{Entry, Simulation},
        strategies::{Purpose, check_nomination_is_read},
    },
    scheduler::{IncomingPod, NodeSet, OldPodState, Ranking},
};

fn needs_other_node(purpose: Purpose) -> bool {
    purpose == Purpose::Remove { to_other_node: true }
}

pub fn destination<'c>(
    sim: &Simulation<'c>,
    entry: &Entry<'c>,
    incoming: &IncomingPod<'_>,
    purpose: Purpose,
) -> Result<Destination, Refusal> {
    let (scheduler, pod) = (&sim.scheduler, incoming.pod);
    let to_leave = scheduler.node_of(pod).filter(|_| needs_other_node(purpose));
    let scoring = match to_leave {
        Some(_) => scoring_for(sim, entry, pod)?,
        None if pod.is_ready() && pod.controller().is_some() => {
            check_resource_claims(sim, entry, pod)?;
            entry.placement.scoring_of(&pod.spec.scheduler).unwrap_or_default()
        }
        None => return Ok(Destination::default()),
    };
    let mut ranking = scheduler.rank(incoming, scoring);
    // Unless it must leave the node or start first, the replacement can wait for the room of the old pod.
    let may_wait = to_leave.is_none() && incoming.old_pod != OldPodState::Running;
    let incoming = &if may_wait && ranking.nodes.is_empty() {
        ranking = scheduler.rank(&incoming.after_old_pod(), scoring);
        incoming.after_old_pod()
    } else {
        incoming.clone()
    };
    let destination = choose(sim, entry, incoming, &ranking, to_leave)?;
    if entry.check != Check::None {
        unreadable::check_room(sim, incoming, needs_other_node(purpose))?;
    }
    if destination.nodes.is_empty() && (needs_other_node(purpose) || entry.check != Check::None) {
        return Err(fits_nowhere(sim, incoming));
    }
    Ok(destination)
}

/// A replacement is nominated only if some node would be wrong for it.
fn choose<'c>(
    sim: &Simulation<'c>,
    entry: &Entry<'c>,
    incoming: &IncomingPod<'_>,
    ranking: &Ranking,
    to_leave: Option<NodeId>,
) -> Result<Destination, Refusal> {
    let nodes_check = NodesCheck::new(sim, entry, incoming);
    let best = ranking.best_where(|node| Some(node) != to_leave && nodes_check.passes(node));
    let can_go_wrong = to_leave.is_some() || !ranking.nodes.iter().all(|node| nodes_check.passes(*node));
    let is_nominated = entry.nominates && can_go_wrong && best.is_some() && incoming.pod.controller().is_some();
    if is_nominated {
        check_nomination_is_read(entry, incoming.pod)?;
    }
    let nodes = if is_nominated || (to_leave.is_some() && entry.check != Check::Predict) {
        Vec::from_iter(best)
    } else {
        ranking.predicted()
    };
    if let Some(source) = to_leave.filter(|source| nodes.contains(source)) {
        return Err(comes_back(sim, entry, incoming, ranking, source, best));
    }
    (nodes.iter()).try_for_each(|node| nodes_check.check("the scheduler may choose", *node))?;
    Ok(Destination {
        nodes,
        is_nominated,
        has_side_effects: false,
    })
}

pub fn check_landing_node<'c>(
    sim: &Simulation<'c>,
    entry: &Entry<'c>,
    incoming: &IncomingPod<'_>,
    purpose: Purpose,
    node: NodeId,
) -> Result<(), Refusal> {
    if needs_other_node(purpose) && sim.scheduler.node_of(incoming.pod) == Some(node) {
        let message = format!("the scheduler chose {}, where the old pod runs", sim.name_of(node));
        return Err(Refusal::new(SkipReason::WouldNotHelp, message));
    }
    NodesCheck::new(sim, entry, incoming).check("the scheduler chose", node)
}

/// Finds the nodes that would be wrong for the replacement, although the scheduler allows them.
struct NodesCheck<'a, 'c> {
    sim: &'a Simulation<'c>,
    feasible_after_surge: Option<NodeSet>,
    /// None for a pod that serves nobody, and so has nothing to lose.
    suitability: Option<Suitability<'a, 'c>>,
}

impl<'a, 'c> NodesCheck<'a, 'c> {
    fn new(sim: &'a Simulation<'c>, entry: &'a Entry<'c>, incoming: &IncomingPod<'_>) -> Self {
        let pod = incoming.pod;
        let source = (sim.scheduler.node_of(pod)).filter(|_| pod.is_ready() && entry.check != Check::None);
        Self {
            sim,
            feasible_after_surge: feasible_after_surge(sim, incoming),
            suitability: source.map(|source| Suitability::new(sim, entry, pod, source, true)),
        }
    }

    fn breaks_rule(&self, node: NodeId) -> bool {
        self.feasible_after_surge
            .as_ref()
            .is_some_and(|nodes| !nodes.contains(node))
    }

    fn passes(&self, node: NodeId) -> bool {
        !self.breaks_rule(node)
            && self
                .suitability
                .as_ref()
                .is_none_or(|own| own.objection(node).is_none())
    }

    fn check(&self, lead: &str, node: NodeId) -> Result<(), Refusal> {
        let (reason, clause) = match self.suitability.as_ref().and_then(|own| own.objection(node)) {
            _ if self.breaks_rule(node) => (SkipReason::WouldNotHelp, BREAKS_RULE.to_owned()),
            Some(cause) => (SkipReason::WouldReduceResilience, cause.describe(self.sim, node)),
            None => return Ok(()),
        };
        Err(Refusal::new(
            reason,
            format!("{lead} {}, {clause}", self.sim.name_of(node)),
        ))
    }
}
