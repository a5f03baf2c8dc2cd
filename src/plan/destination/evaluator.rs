//! Judges the nodes that one pod's replacement could go to, for a strategy that fixes a violation.

use smallvec::SmallVec;

use super::{
    refusals::{BREAKS_RULE, comes_back, fits_nowhere, suggest_nomination},
    replacement::feasible_after_surge,
    zones::LoneReplica,
};
use crate::{
    api::SkipReason,
    cluster::{NodeId, Pod, Unreadable},
    plan::{
        Refusal,
        checks::unreadable,
        safeguards::{Harm, Resilience, Suitability, Unsuitable},
        simulation::{Reservation, Route, Simulation},
        strategies::{ActiveStrategy, Purpose, Rank, ViolationChange},
    },
    scheduler::{IncomingPod, NodeSet, Ranking},
};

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
    Reserved(Reservation),
    /// The replacement fits there only while the old pod runs.
    BreaksRule,
    /// With the index into `lone_in`.
    EmptiesZone(usize),
    Adds(&'a ActiveStrategy<'c>),
    Unsuitable(Unsuitable),
    Harms(Harm),
}

pub struct NodeEvaluator<'a, 'c> {
    sim: &'a Simulation<'c>,
    active: &'a ActiveStrategy<'c>,
    incoming: &'a IncomingPod<'c>,
    pod: &'a Pod,
    source: NodeId,
    feasible_after_surge: Option<NodeSet>,
    earlier_routes: SmallVec<[Route; 4]>,
    lone_in: Vec<LoneReplica<'a>>,
    suitability: Suitability<'a, 'c>,
    /// Only for directed moves.
    resilience: Option<Resilience<'a, 'c>>,
    own: Option<ViolationChange<'a>>,
    /// The other strategies whose violations this move must not increase, and those whose violations it may.
    must_not_worsen: Vec<(&'a ActiveStrategy<'c>, ViolationChange<'a>)>,
    may_worsen: Vec<ViolationChange<'a>>,
}

impl<'a, 'c> NodeEvaluator<'a, 'c> {
    pub fn new(
        sim: &'a Simulation<'c>,
        active: &'a ActiveStrategy<'c>,
        others: impl Iterator<Item = &'a ActiveStrategy<'c>>,
        incoming: &'a IncomingPod<'c>,
        source: NodeId,
        rank: Rank,
    ) -> Self {
        let pod: &Pod = incoming.pod;
        let (mut must_not_worsen, mut may_worsen) = (Vec::new(), Vec::new());
        for other in others {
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
        let is_directed = active.strategy.is_directed();
        let must_leave = !is_directed && !matches!(active.strategy.purpose(), Purpose::Rebalance(_));
        Self {
            sim,
            active,
            incoming,
            pod,
            source,
            feasible_after_surge: feasible_after_surge(sim, incoming),
            // A chain may bring a pod to a node that another replica has left.
            earlier_routes: if is_directed {
                SmallVec::new()
            } else {
                sim.earlier_routes_of(pod)
            },
            lone_in: if active.strategy.purpose() == Purpose::Rebalance(Rank::Load) && !is_directed {
                LoneReplica::find(sim, pod, source)
            } else {
                Vec::new()
            },
            suitability: Suitability::new(sim, active.entry, pod, source, must_leave),
            resilience: is_directed.then(|| Resilience::new(sim, &active.entry.protect, incoming, source)),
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
            () => {
                let is_optional = matches!(self.active.strategy.purpose(), Purpose::Rebalance(_));
                let applies =
                    |reservation: &Reservation| is_optional || !matches!(reservation, Reservation::KeptEmpty { .. });
                (self.sim.reservation_of(node).filter(applies).map(Objection::Reserved))
                    .or_else(|| self.objection_of_safeguards(node))
            }
        }
    }

    fn objection_of_safeguards(&self, node: NodeId) -> Option<Objection<'a, 'c>> {
        (self.suitability.objection(node).map(Objection::Unsuitable))
            .or_else(|| self.resilience.as_ref()?.harm_on(node).map(Objection::Harms))
    }

    /// Why the safeguards rule out every one of these nodes. None if one passes, or if there is none.
    pub fn refusal_by_safeguards(&self, nodes: impl Iterator<Item = NodeId>) -> Option<Refusal> {
        let objections = nodes.map(|node| Some((node, self.objection_of_safeguards(node)?)));
        let (node, objection) = *objections.collect::<Option<Vec<_>>>()?.first()?;
        Some(self.refusal("it fits only on nodes such as", node, objection))
    }

    fn objection(&self, node: NodeId) -> Option<Objection<'a, 'c>> {
        self.own_objection(node).or_else(|| self.objection_of_others(node))
    }

    /// Whether the node that the optimiser chose may still be used. It has allowed for the goals of its own run, and a
    /// chain may have left the node empty for a moment.
    pub fn accepts_planned(&self, node: NodeId) -> bool {
        let reserved = &self.sim.reserved;
        let destinations = self
            .active
            .strategy
            .goals()
            .and_then(|strategy| strategy.destinations());
        node != self.source
            && !reserved.emptied.contains(node)
            && !reserved.by_other_runs.contains(node)
            && destinations.is_some_and(|destinations| destinations.accept(self.sim, self.pod, node))
            && self.objection_of_safeguards(node).is_none()
            && self.objection_of_others(node).is_none()
    }

    fn objection_of_others(&self, node: NodeId) -> Option<Objection<'a, 'c>> {
        let harmed = || {
            self.must_not_worsen
                .iter()
                .find(|(_, change)| change(node) > 0)
                .map(|(other, _)| Objection::Adds(other))
        };
        let breaks_rule = || (self.feasible_after_surge.as_ref()).is_some_and(|nodes| !nodes.contains(node));
        breaks_rule()
            .then_some(Objection::BreaksRule)
            .or_else(|| unreadable::on_destination(self.sim, self.pod, node).map(Objection::Unreadable))
            .or_else(|| (self.lone_in.iter().position(|lone| lone.is_lost_on(node))).map(Objection::EmptiesZone))
            .or_else(harmed)
    }

    pub fn has_side_effects(&self, node: NodeId) -> bool {
        self.may_worsen.iter().any(|change| change(node) > 0)
    }

    /// Every node that the scheduler may choose must help.
    pub fn predicted(&self, ranking: &Ranking) -> Result<Vec<NodeId>, Refusal> {
        let nodes = ranking.predicted();
        if nodes.contains(&self.source) {
            let (entry, nominee) = (self.active.entry, self.nominee_if_any(ranking));
            return Err(comes_back(
                self.sim,
                entry,
                self.incoming,
                ranking,
                self.source,
                nominee,
            ));
        }
        let lead = if nodes.len() == 1 {
            "the scheduler would choose"
        } else {
            "the scheduler may choose"
        };
        let Some((node, objection)) = nodes.iter().find_map(|node| Some((*node, self.objection(*node)?))) else {
            return Ok(nodes);
        };
        let refusal = self.refusal(lead, node, objection);
        let would_not_help = matches!(
            refusal.reason,
            SkipReason::WouldNotHelp | SkipReason::WouldReduceResilience
        );
        Err(match would_not_help.then(|| self.nominee_if_any(ranking)).flatten() {
            Some(node) => Refusal::new(
                refusal.reason,
                format!("{}; {}", refusal.message, suggest_nomination(self.sim, node)),
            ),
            None => refusal,
        })
    }

    /// Some node must pass the filters and help.
    pub fn fitting(&self, ranking: &Ranking) -> Result<NodeId, Refusal> {
        self.best_helping(ranking, |_| 0)
            .ok_or_else(|| self.none_helps(ranking))
    }

    /// The same for a node that is chosen and not only assumed. A nomination bypasses the scheduler's scores, so the
    /// pod's own preferences come first here.
    pub fn nominee(&self, ranking: &Ranking) -> Result<NodeId, Refusal> {
        self.nominee_if_any(ranking).ok_or_else(|| self.none_helps(ranking))
    }

    fn nominee_if_any(&self, ranking: &Ranking) -> Option<NodeId> {
        self.best_helping(ranking, |place| ranking.preference_at(place))
    }

    /// `precedence` takes a place in the ranking, and counts before all else.
    fn best_helping(&self, ranking: &Ranking, precedence: impl Fn(usize) -> i32) -> Option<NodeId> {
        let helping = (ranking.nodes.iter().copied().enumerate()).filter(|(_, node)| self.objection(*node).is_none());
        let best = helping.min_by_key(|&(place, node)| {
            (
                -precedence(place),
                -self.gain(node),
                self.has_side_effects(node),
                -ranking.totals[place],
            )
        });
        best.map(|(_, node)| node)
    }

    fn none_helps(&self, ranking: &Ranking) -> Refusal {
        let lead = "the move would help on none of the nodes that fit; the best is";
        let other = ranking.best_where(|node| node != self.source);
        match other.and_then(|node| Some((node, self.objection(node)?))) {
            Some((node, objection)) => self.refusal(lead, node, objection),
            None => fits_nowhere(self.sim, self.incoming),
        }
    }

    pub fn check_landing(&self, node: NodeId) -> Result<(), Refusal> {
        self.objection(node).map_or(Ok(()), |objection| {
            Err(self.refusal("the scheduler chose", node, objection))
        })
    }

    /// Some node must reduce the strategy's violation. Of those, one that fits is assumed to be the destination.
    pub fn by_own_measure(&self, ranking: &Ranking) -> Result<NodeId, Refusal> {
        let total = |node: NodeId| {
            ranking
                .nodes
                .binary_search(&node)
                .map_or(-1, |place| ranking.totals[place])
        };
        let keeps_zones = |node: &NodeId| !self.lone_in.iter().any(|lone| lone.is_lost_on(*node));
        let helping = (0..self.sim.scheduler.nodes.len()).filter(|node| self.own_objection(*node).is_none());
        let helping = helping.filter(keeps_zones);
        let best = helping.min_by_key(|node| (-self.gain(*node), -total(*node)));
        best.ok_or_else(|| Refusal::new(SkipReason::WouldNotHelp, "no other node would be better"))
    }

    fn refusal(&self, lead: &str, node: NodeId, objection: Objection<'a, 'c>) -> Refusal {
        let explain_no_gain = |active: &ActiveStrategy<'c>| active.strategy.explain_no_gain(self.sim, self.pod, node);
        let clause = match objection {
            Objection::SameNode => "where it runs now".to_owned(),
            Objection::Unreadable(object) => return unreadable::refusal(&self.sim.projected.request, object),
            Objection::BreaksRule => BREAKS_RULE.to_owned(),
            Objection::Reserved(reservation) => reservation.describe(),
            Objection::EmptiesZone(place) => self.lone_in[place].describe(),
            Objection::NotReady => "which is not Ready".to_owned(),
            Objection::LeftEarlier => "which a pod of the same workload left in this run".to_owned(),
            Objection::NoGain => format!("where {}", explain_no_gain(self.active)),
            Objection::Adds(other) => format!("where {} ({})", explain_no_gain(other), other.entry.label),
            Objection::Unsuitable(cause) => cause.describe(self.sim, node),
            Objection::Harms(harm) => self
                .resilience
                .as_ref()
                .map(|own| own.describe(harm))
                .unwrap_or_default(),
        };
        let reason = match objection {
            Objection::Unsuitable(_) | Objection::Harms(_) => SkipReason::WouldReduceResilience,
            _ => SkipReason::WouldNotHelp,
        };
        Refusal::new(reason, format!("{lead} {}, {clause}", self.sim.name_of(node)))
    }
}
