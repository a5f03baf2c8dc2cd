//! Where a pod's replacement would go, and whether that is worth an eviction.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{
    Refusal,
    active::ActiveStrategy,
    entry::Entry,
    planner::Planner,
    simulation::{Route, Simulation},
    strategy::{Purpose, Rank, ViolationChange},
    unreadable,
};
use crate::{
    api::{Check, Scoring, SkipReason},
    cluster::{NodeId, Pod, Unreadable},
    scheduler::{IncomingPod, Plugin, Ranking},
};

#[derive(Default)]
pub struct Destination {
    /// Best first. Empty if the eviction needs no node, and none is known.
    pub nodes: Vec<NodeId>,
    /// Whether the move may cause a less serious violation, which would take another eviction to fix.
    pub has_side_effects: bool,
}

/// Why a node is not acceptable as a destination.
#[derive(Clone, Copy)]
enum Objection<'a, 'c> {
    SameNode,
    NotReady,
    /// Its free capacity is unknown, because an object on it cannot be decoded.
    Unreadable(&'a Unreadable),
    /// A single move would have had the same result as this one and an earlier one together.
    LeftEarlier,
    NoGain,
    Adds(&'a ActiveStrategy<'c>),
}

/// Judges the destinations of one pod for one strategy.
struct NodeEvaluator<'a, 'c> {
    sim: &'a Simulation<'c>,
    active: &'a ActiveStrategy<'c>,
    pod: &'a Pod,
    source: NodeId,
    earlier_routes: SmallVec<[Route; 4]>,
    own: Option<ViolationChange<'a>>,
    /// The other strategies whose violations this move must not increase, and those whose violations it may.
    must_not_worsen: Vec<(&'a ActiveStrategy<'c>, ViolationChange<'a>)>,
    may_worsen: Vec<ViolationChange<'a>>,
}

impl<'c> Planner<'c> {
    pub(super) fn destination(&self, active: &ActiveStrategy<'c>, pod: &'c Arc<Pod>) -> Result<Destination, Refusal> {
        let incoming = IncomingPod::replacing(&self.sim.projected.cluster, pod);
        let mut destination = self.destination_of(active, &incoming)?;
        // Scheduler versions differ on this pod's namespace selectors, so the move must help under both.
        if let Some(as_written) = self.sim.scheduler.as_written(&incoming) {
            let mut other = self.destination_of(active, &as_written)?;
            other.nodes.retain(|node| !destination.nodes.contains(node));
            destination.nodes.append(&mut other.nodes);
            destination.has_side_effects |= other.has_side_effects;
        }
        Ok(destination)
    }

    fn destination_of(&self, active: &ActiveStrategy<'c>, incoming: &IncomingPod<'c>) -> Result<Destination, Refusal> {
        let (sim, entry, purpose, pod) = (&self.sim, active.entry, active.strategy.purpose(), incoming.pod);
        let (Some(rank), Some(source)) = (purpose.rank(), sim.scheduler.node_of(pod)) else {
            return clean_up_destination(sim, entry, incoming, purpose == Purpose::Remove { to_other_node: true });
        };
        if sim.earlier_routes_of(pod).iter().any(|route| route.to == Some(source)) {
            let message = format!(
                "this run moved a pod of the same workload to {}, so it moves none off that node",
                sim.name_of(source)
            );
            return Err(Refusal::new(SkipReason::WouldNotHelp, message));
        }
        let ranking = sim.scheduler.rank(incoming, scoring(entry, pod)?);
        if ranking.nodes.is_empty() && entry.check != Check::None {
            return Err(fits_nowhere(sim, incoming));
        }
        let evaluator = NodeEvaluator::new(self, active, pod, source, rank);
        let nodes = match entry.check {
            Check::Predict => evaluator.predicted(incoming, &ranking)?,
            Check::Fit => vec![evaluator.fitting(incoming, &ranking)?],
            Check::None if matches!(purpose, Purpose::FixViolation(_)) => {
                Vec::from_iter(ranking.best_where(|node| node != source))
            }
            Check::None => vec![evaluator.by_own_measure(&ranking)?],
        };
        Ok(Destination {
            has_side_effects: nodes.iter().any(|node| evaluator.has_side_effects(*node)),
            nodes,
        })
    }
}

/// How the pod's scheduler scores. Only `Predict` depends on it; the other checks just use it to choose among nodes.
fn scoring(entry: &Entry<'_>, pod: &Pod) -> Result<Scoring, Refusal> {
    check_claims(entry, pod)?;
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

fn check_claims(entry: &Entry<'_>, pod: &Pod) -> Result<(), Refusal> {
    if pod.spec.has_resource_claims && entry.check != Check::None {
        return Err(Refusal::new(
            SkipReason::ResourceClaims,
            "reseat cannot predict which nodes can satisfy its resource claims",
        ));
    }
    Ok(())
}

/// The destination of a clean-up.
fn clean_up_destination(
    sim: &Simulation<'_>,
    entry: &Entry<'_>,
    incoming: &IncomingPod<'_>,
    to_other_node: bool,
) -> Result<Destination, Refusal> {
    let (scheduler, pod) = (&sim.scheduler, incoming.pod);
    let source = scheduler.node_of(pod);
    let nodes = match source {
        Some(source) if to_other_node => {
            let ranking = scheduler.rank(incoming, scoring(entry, pod)?);
            let nodes = match entry.check {
                Check::Predict => ranking.predicted(),
                _ => Vec::from_iter(ranking.best_where(|node| node != source)),
            };
            if nodes.contains(&source) {
                return Err(comes_back(sim, entry, incoming, &ranking, source));
            }
            nodes
        }
        _ if pod.is_ready() && pod.controller().is_some() => {
            check_claims(entry, pod)?;
            let scoring = entry.placement.scoring_of(&pod.spec.scheduler).unwrap_or_default();
            let at_once = scheduler.rank(incoming, scoring).predicted();
            if at_once.is_empty() {
                scheduler.rank(&incoming.after_old_pod(), scoring).predicted()
            } else {
                at_once
            }
        }
        _ => return Ok(Destination::default()),
    };
    if entry.check != Check::None {
        unreadable::check_room(sim, incoming, to_other_node)?;
    }
    if nodes.is_empty() && (to_other_node || entry.check != Check::None) {
        return Err(fits_nowhere(
            sim,
            &if to_other_node {
                incoming.clone()
            } else {
                incoming.after_old_pod()
            },
        ));
    }
    Ok(Destination {
        nodes,
        has_side_effects: false,
    })
}

impl<'a, 'c> NodeEvaluator<'a, 'c> {
    fn new(planner: &'a Planner<'c>, active: &'a ActiveStrategy<'c>, pod: &'a Pod, source: NodeId, rank: Rank) -> Self {
        let sim = &planner.sim;
        let (mut must_not_worsen, mut may_worsen) = (Vec::new(), Vec::new());
        for other in planner.strategies.iter().filter(|other| !std::ptr::eq(*other, active)) {
            let Some(change) = other.strategy.violation_change(sim, pod, source) else {
                continue;
            };
            if other.strategy.purpose().rank() <= Some(rank) {
                must_not_worsen.push((other, change))
            } else {
                may_worsen.push(change)
            }
        }
        let own = active.strategy.violation_change(sim, pod, source);
        Self {
            sim,
            active,
            pod,
            source,
            earlier_routes: sim.earlier_routes_of(pod),
            own,
            must_not_worsen,
            may_worsen,
        }
    }

    fn gain(&self, node: NodeId) -> i64 {
        self.own.as_ref().map_or(0, |change| -change(node))
    }

    fn own_objection(&self, node: NodeId) -> Option<Objection<'a, 'c>> {
        match () {
            () if node == self.source => Some(Objection::SameNode),
            () if self.gain(node) <= 0 => Some(Objection::NoGain),
            () if !self.sim.scheduler.nodes[node].ready => Some(Objection::NotReady),
            () if self.earlier_routes.iter().any(|route| route.from == Some(node)) => Some(Objection::LeftEarlier),
            () => None,
        }
    }

    fn objection(&self, node: NodeId) -> Option<Objection<'a, 'c>> {
        let harmed = || {
            self.must_not_worsen
                .iter()
                .find(|(_, change)| change(node) > 0)
                .map(|(other, _)| Objection::Adds(other))
        };
        self.own_objection(node)
            .or_else(|| unreadable::on_destination(self.sim, self.pod, node).map(Objection::Unreadable))
            .or_else(harmed)
    }

    fn has_side_effects(&self, node: NodeId) -> bool {
        self.may_worsen.iter().any(|change| change(node) > 0)
    }

    /// Every node that the scheduler may choose must help.
    fn predicted(&self, incoming: &IncomingPod<'_>, ranking: &Ranking) -> Result<Vec<NodeId>, Refusal> {
        let nodes = ranking.predicted();
        if nodes.contains(&self.source) {
            return Err(comes_back(self.sim, self.active.entry, incoming, ranking, self.source));
        }
        let lead = if nodes.len() == 1 {
            "the scheduler would choose"
        } else {
            "the scheduler may choose"
        };
        match nodes.iter().find_map(|node| Some((*node, self.objection(*node)?))) {
            Some((node, objection)) => Err(self.refusal(lead, node, objection)),
            None => Ok(nodes),
        }
    }

    /// Some node must pass the filters and help.
    fn fitting(&self, incoming: &IncomingPod<'_>, ranking: &Ranking) -> Result<NodeId, Refusal> {
        let helping = ranking
            .nodes
            .iter()
            .zip(&ranking.totals)
            .filter(|(node, _)| self.objection(**node).is_none());
        let best = helping.min_by_key(|(node, total)| (-self.gain(**node), self.has_side_effects(**node), -**total));
        best.map(|(node, _)| *node).ok_or_else(|| {
            let other = ranking.best_where(|node| node != self.source);
            match other.and_then(|node| Some((node, self.objection(node)?))) {
                Some((node, objection)) => self.refusal(
                    "the move would help on none of the nodes that fit; the best is",
                    node,
                    objection,
                ),
                None => fits_nowhere(self.sim, incoming),
            }
        })
    }

    /// Some node must reduce the strategy's violation. Of those, one that fits is assumed to be the destination.
    fn by_own_measure(&self, ranking: &Ranking) -> Result<NodeId, Refusal> {
        let total = |node: NodeId| {
            ranking
                .nodes
                .binary_search(&node)
                .map_or(-1, |place| ranking.totals[place])
        };
        let helping = (0..self.sim.scheduler.nodes.len()).filter(|node| self.own_objection(*node).is_none());
        let best = helping.min_by_key(|node| (-self.gain(*node), -total(*node)));
        best.ok_or_else(|| Refusal::new(SkipReason::WouldNotHelp, "no other node would be better"))
    }

    fn refusal(&self, lead: &str, node: NodeId, objection: Objection<'a, 'c>) -> Refusal {
        let explain_no_gain = |active: &ActiveStrategy<'c>| active.strategy.explain_no_gain(self.sim, self.pod, node);
        let clause = match objection {
            Objection::SameNode => "where it runs now".to_owned(),
            Objection::Unreadable(object) => return unreadable::refusal(&self.sim.projected.request, object),
            Objection::NotReady => "which is not Ready".to_owned(),
            Objection::LeftEarlier => "which a pod of the same workload left in this run".to_owned(),
            Objection::NoGain => format!("where {}", explain_no_gain(self.active)),
            Objection::Adds(other) => format!("where {} ({})", explain_no_gain(other), other.entry.label),
        };
        Refusal::new(
            SkipReason::WouldNotHelp,
            format!("{lead} {}, {clause}", self.sim.name_of(node)),
        )
    }
}

fn fits_nowhere(sim: &Simulation<'_>, incoming: &IncomingPod<'_>) -> Refusal {
    let tally = sim.scheduler.failure_message(incoming);
    let only_home = tally.starts_with("1/");
    Refusal::new(
        SkipReason::NoNodeFits,
        if only_home {
            format!("only its own node fits: {tally}")
        } else {
            tally
        },
    )
}

/// Names the score that would send the replacement back, and what the user could do about it.
fn comes_back(
    sim: &Simulation<'_>,
    entry: &Entry<'_>,
    incoming: &IncomingPod<'_>,
    ranking: &Ranking,
    source: NodeId,
) -> Refusal {
    let (own, steer) = (sim.name_of(source), "placement.steering: Taint would outweigh that");
    let Some(rival) = ranking.best_where(|node| node != source) else {
        let message = format!("only {own} fits: {}", sim.scheduler.failure_message(incoming));
        return Refusal::new(SkipReason::WouldComeBack, message);
    };
    let other = sim.name_of(rival);
    let finding = match ranking
        .pull(source, rival)
        .filter(|_| ranking.total(source) >= ranking.total(rival))
    {
        Some((plugin, lead)) => {
            let cause = match plugin {
                Plugin::TaintToleration => {
                    "the other nodes have PreferNoSchedule taints; a toleration would let it use them"
                }
                Plugin::NodeAffinity => {
                    "its preferred node affinity favours this node; widen that, or lower its weight"
                }
                Plugin::PodTopologySpread => "this node or its zone has the fewest pods of its workload",
                Plugin::InterPodAffinity => "a preferred pod affinity favours this node; lower its weight",
                Plugin::NodeResourcesFit => "the scheduler prefers this node's level of requests",
                Plugin::NodeResourcesBalancedAllocation => {
                    "CPU and memory requests would be best balanced on this node"
                }
                Plugin::ImageLocality => "this node already has its image; pull the image onto the other nodes",
            };
            format!("{plugin} gives {own} {lead} points more than {other}: {cause}")
        }
        None if ranking.total(source) == ranking.total(rival) => format!("{own} ties with {other} for the best score"),
        None => format!("{own} is among the best few nodes, and the scheduler scores only a sample"),
    };
    let message = if entry.steers || sim.projected.request.namespaces.is_some() {
        finding
    } else {
        format!("{finding}; {steer}")
    };
    Refusal::new(SkipReason::WouldComeBack, message)
}
