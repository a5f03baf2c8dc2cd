//! Where a pod's replacement would go, and whether that is worth an eviction.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{
    Refusal,
    concern::{Change, Goal, Rank},
    draft::{Draft, Hop},
    entry::Entry,
    planner::{Planner, Seeker},
};
use crate::{
    api::{Check, Scoring, SkipReason},
    cluster::{NodeId, Pod},
    scheduler::{IncomingPod, Plugin, Ranking},
};

#[derive(Default)]
pub struct Destination {
    /// Best first. Empty if the eviction needs no node, and none is known.
    pub nodes: Vec<NodeId>,
    /// Whether the move may add trouble of a lower rank, which would take another eviction to mend.
    pub has_side_effects: bool,
}

/// Why a node will not do.
#[derive(Clone, Copy)]
enum Objection<'a, 'c> {
    Home,
    NotReady,
    /// One move would have done for this one and the earlier one together.
    LeftEarlier,
    NoGain,
    Adds(&'a Seeker<'c>),
}

/// Judges nodes for one pod on behalf of one concern.
struct Scales<'a, 'c> {
    draft: &'a Draft<'c>,
    seeker: &'a Seeker<'c>,
    pod: &'a Pod,
    home: NodeId,
    trail: SmallVec<[Hop; 4]>,
    own: Option<Change<'a>>,
    /// The other concerns that this move must not make worse, and those that it may.
    guards: Vec<(&'a Seeker<'c>, Change<'a>)>,
    lesser: Vec<Change<'a>>,
}

impl<'c> Planner<'c> {
    pub(super) fn destination(&self, seeker: &Seeker<'c>, pod: &'c Arc<Pod>) -> Result<Destination, Refusal> {
        let arrival = IncomingPod::replacing(&self.draft.view.cluster, pod);
        let mut destination = self.destination_of(seeker, &arrival)?;
        // Which way the cluster's scheduler reads the pod is not known, so the move must be worth it both ways.
        if let Some(as_written) = self.draft.scheduler.as_written(&arrival) {
            let mut other = self.destination_of(seeker, &as_written)?;
            other.nodes.retain(|node| !destination.nodes.contains(node));
            destination.nodes.append(&mut other.nodes);
            destination.has_side_effects |= other.has_side_effects;
        }
        Ok(destination)
    }

    fn destination_of(&self, seeker: &Seeker<'c>, arrival: &IncomingPod<'c>) -> Result<Destination, Refusal> {
        let (draft, entry, goal, pod) = (&self.draft, seeker.entry, seeker.concern.goal(), arrival.pod);
        let (Some(rank), Some(home)) = (goal.rank(), draft.scheduler.node_of(pod)) else {
            return room(draft, entry, arrival, goal == Goal::Remove { to_other_node: true });
        };
        if draft.trail_of(pod).iter().any(|hop| hop.to == Some(home)) {
            let message = format!("this run moved a pod of the same workload to {}", draft.name_of(home));
            return Err(Refusal::new(SkipReason::WouldNotHelp, message));
        }
        let ranking = draft.scheduler.rank(arrival, scoring(entry, pod)?);
        if ranking.nodes.is_empty() && entry.check != Check::None {
            return Err(fits_nowhere(draft, arrival));
        }
        let scales = Scales::new(self, seeker, pod, home, rank);
        let nodes = match entry.check {
            Check::Predict => scales.predicted(arrival, &ranking)?,
            Check::Fit => vec![scales.fitting(arrival, &ranking)?],
            Check::None if matches!(goal, Goal::Obey(_)) => Vec::from_iter(ranking.best_where(|node| node != home)),
            Check::None => vec![scales.by_own_measure(&ranking)?],
        };
        Ok(Destination {
            has_side_effects: nodes.iter().any(|node| scales.has_side_effects(*node)),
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
            "where its resource claims can be met is not known",
        ));
    }
    Ok(())
}

/// The destination of a clean-up.
fn room(
    draft: &Draft<'_>,
    entry: &Entry<'_>,
    arrival: &IncomingPod<'_>,
    to_other_node: bool,
) -> Result<Destination, Refusal> {
    let (scheduler, pod) = (&draft.scheduler, arrival.pod);
    let home = scheduler.node_of(pod);
    let nodes = match home {
        Some(home) if to_other_node => {
            let ranking = scheduler.rank(arrival, scoring(entry, pod)?);
            let nodes = match entry.check {
                Check::Predict => ranking.predicted(),
                _ => Vec::from_iter(ranking.best_where(|node| node != home)),
            };
            if nodes.contains(&home) {
                return Err(comes_back(draft, entry, arrival, &ranking, home));
            }
            nodes
        }
        _ if pod.is_ready() && pod.controller().is_some() => {
            check_claims(entry, pod)?;
            let scoring = entry.placement.scoring_of(&pod.spec.scheduler).unwrap_or_default();
            let at_once = scheduler.rank(arrival, scoring).predicted();
            if at_once.is_empty() {
                scheduler.rank(&arrival.after_old_pod(), scoring).predicted()
            } else {
                at_once
            }
        }
        _ => return Ok(Destination::default()),
    };
    if nodes.is_empty() && (to_other_node || entry.check != Check::None) {
        return Err(fits_nowhere(
            draft,
            &if to_other_node {
                arrival.clone()
            } else {
                arrival.after_old_pod()
            },
        ));
    }
    Ok(Destination {
        nodes,
        has_side_effects: false,
    })
}

impl<'a, 'c> Scales<'a, 'c> {
    fn new(planner: &'a Planner<'c>, seeker: &'a Seeker<'c>, pod: &'a Pod, home: NodeId, rank: Rank) -> Self {
        let draft = &planner.draft;
        let (mut guards, mut lesser) = (Vec::new(), Vec::new());
        for other in planner.seekers.iter().filter(|other| !std::ptr::eq(*other, seeker)) {
            let Some(change) = other.concern.change(draft, pod, home) else {
                continue;
            };
            if other.concern.goal().rank() <= Some(rank) {
                guards.push((other, change))
            } else {
                lesser.push(change)
            }
        }
        let own = seeker.concern.change(draft, pod, home);
        Self {
            draft,
            seeker,
            pod,
            home,
            trail: draft.trail_of(pod),
            own,
            guards,
            lesser,
        }
    }

    fn gain(&self, node: NodeId) -> i64 {
        self.own.as_ref().map_or(0, |change| -change(node))
    }

    fn own_objection(&self, node: NodeId) -> Option<Objection<'a, 'c>> {
        match () {
            () if node == self.home => Some(Objection::Home),
            () if self.gain(node) <= 0 => Some(Objection::NoGain),
            () if !self.draft.scheduler.nodes[node].ready => Some(Objection::NotReady),
            () if self.trail.iter().any(|hop| hop.from == Some(node)) => Some(Objection::LeftEarlier),
            () => None,
        }
    }

    fn objection(&self, node: NodeId) -> Option<Objection<'a, 'c>> {
        let harmed = || {
            self.guards
                .iter()
                .find(|(_, change)| change(node) > 0)
                .map(|(other, _)| Objection::Adds(other))
        };
        self.own_objection(node).or_else(harmed)
    }

    fn has_side_effects(&self, node: NodeId) -> bool {
        self.lesser.iter().any(|change| change(node) > 0)
    }

    /// Every node that the scheduler may choose must help.
    fn predicted(&self, arrival: &IncomingPod<'_>, ranking: &Ranking) -> Result<Vec<NodeId>, Refusal> {
        let nodes = ranking.predicted();
        if nodes.contains(&self.home) {
            return Err(comes_back(self.draft, self.seeker.entry, arrival, ranking, self.home));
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
    fn fitting(&self, arrival: &IncomingPod<'_>, ranking: &Ranking) -> Result<NodeId, Refusal> {
        let helping = ranking
            .nodes
            .iter()
            .zip(&ranking.totals)
            .filter(|(node, _)| self.objection(**node).is_none());
        let best = helping.min_by_key(|(node, total)| (-self.gain(**node), self.has_side_effects(**node), -**total));
        best.map(|(node, _)| *node).ok_or_else(|| {
            let other = ranking.best_where(|node| node != self.home);
            match other.and_then(|node| Some((node, self.objection(node)?))) {
                Some((node, objection)) => self.refusal("no node that fits helps; the best is", node, objection),
                None => fits_nowhere(self.draft, arrival),
            }
        })
    }

    /// Some node must lessen the concern's own trouble. Of those, one that fits is taken to be the destination.
    fn by_own_measure(&self, ranking: &Ranking) -> Result<NodeId, Refusal> {
        let total = |node: NodeId| {
            ranking
                .nodes
                .binary_search(&node)
                .map_or(-1, |place| ranking.totals[place])
        };
        let helping = (0..self.draft.scheduler.nodes.len()).filter(|node| self.own_objection(*node).is_none());
        let best = helping.min_by_key(|node| (-self.gain(*node), -total(*node)));
        best.ok_or_else(|| Refusal::new(SkipReason::WouldNotHelp, "no other node would be better"))
    }

    fn refusal(&self, lead: &str, node: NodeId, objection: Objection<'a, 'c>) -> Refusal {
        let drawback = |seeker: &Seeker<'c>| seeker.concern.drawback(self.draft, self.pod, node);
        let clause = match objection {
            Objection::Home => "where it stands now".to_owned(),
            Objection::NotReady => "which is not Ready".to_owned(),
            Objection::LeftEarlier => "which a pod of the same workload left in this run".to_owned(),
            Objection::NoGain => format!("where {}", drawback(self.seeker)),
            Objection::Adds(other) => format!("where {} ({})", drawback(other), other.entry.label),
        };
        Refusal::new(
            SkipReason::WouldNotHelp,
            format!("{lead} {}, {clause}", self.draft.name_of(node)),
        )
    }
}

fn fits_nowhere(draft: &Draft<'_>, arrival: &IncomingPod<'_>) -> Refusal {
    let tally = draft.scheduler.tally(arrival);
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

/// Names the score that pulls the replacement back, and what the user could do about it.
fn comes_back(
    draft: &Draft<'_>,
    entry: &Entry<'_>,
    arrival: &IncomingPod<'_>,
    ranking: &Ranking,
    home: NodeId,
) -> Refusal {
    let (own, steer) = (draft.name_of(home), "placement.steering: Taint would outweigh that");
    let Some(rival) = ranking.best_where(|node| node != home) else {
        let message = format!("only {own} fits: {}", draft.scheduler.tally(arrival));
        return Refusal::new(SkipReason::WouldComeBack, message);
    };
    let other = draft.name_of(rival);
    let finding = match ranking
        .pull(home, rival)
        .filter(|_| ranking.total(home) >= ranking.total(rival))
    {
        Some((plugin, lead)) => {
            let cause = match plugin {
                Plugin::TaintToleration => "the other nodes have PreferNoSchedule taints; a toleration would open them",
                Plugin::NodeAffinity => {
                    "its preferred node affinity favours this node; widen that, or lower its weight"
                }
                Plugin::PodTopologySpread => "its siblings are fewest here",
                Plugin::InterPodAffinity => "a preferred pod affinity favours this node; lower its weight",
                Plugin::NodeResourcesFit => "the scheduler favours this node's load",
                Plugin::NodeResourcesBalancedAllocation => "it evens out CPU against memory here",
                Plugin::ImageLocality => "this node holds its image; pull that onto the others",
            };
            format!("{plugin} gives {own} {lead} points more than {other}: {cause}")
        }
        None if ranking.total(home) == ranking.total(rival) => format!("{own} ties with {other} for the best score"),
        None => format!("{own} is among the best few nodes, and the scheduler scores only a sample"),
    };
    let message = if entry.steers || draft.view.request.namespaces.is_some() {
        finding
    } else {
        format!("{finding}; {steer}")
    };
    Refusal::new(SkipReason::WouldComeBack, message)
}
