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
        simulation::{Entry, Simulation},
        strategies::{Purpose, check_nomination_is_read},
    },
    scheduler::{IncomingPod, OldPodState, Ranking},
};

fn needs_other_node(purpose: Purpose) -> bool {
    purpose == Purpose::Remove { to_other_node: true }
}

pub fn destination(
    sim: &Simulation<'_>,
    entry: &Entry<'_>,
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
fn choose(
    sim: &Simulation<'_>,
    entry: &Entry<'_>,
    incoming: &IncomingPod<'_>,
    ranking: &Ranking,
    to_leave: Option<NodeId>,
) -> Result<Destination, Refusal> {
    let lasting = feasible_after_surge(sim, incoming);
    let keeps_rules = |node: NodeId| lasting.as_ref().is_none_or(|nodes| nodes.contains(node));
    let best = ranking.best_where(|node| Some(node) != to_leave && keeps_rules(node));
    let can_go_wrong = to_leave.is_some() || !ranking.nodes.iter().all(|node| keeps_rules(*node));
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
    if let Some(node) = nodes.iter().find(|node| !keeps_rules(**node)) {
        let message = format!("the scheduler may choose {}, {BREAKS_RULE}", sim.name_of(*node));
        return Err(Refusal::new(SkipReason::WouldNotHelp, message));
    }
    Ok(Destination {
        nodes,
        is_nominated,
        has_side_effects: false,
    })
}

pub fn check_landing_node(
    sim: &Simulation<'_>,
    incoming: &IncomingPod<'_>,
    purpose: Purpose,
    node: NodeId,
) -> Result<(), Refusal> {
    let clause = if needs_other_node(purpose) && sim.scheduler.node_of(incoming.pod) == Some(node) {
        "where the old pod runs"
    } else if feasible_after_surge(sim, incoming).is_some_and(|nodes| !nodes.contains(node)) {
        BREAKS_RULE
    } else {
        return Ok(());
    };
    let message = format!("the scheduler chose {}, {clause}", sim.name_of(node));
    Err(Refusal::new(SkipReason::WouldNotHelp, message))
}
