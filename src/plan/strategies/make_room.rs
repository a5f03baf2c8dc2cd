//! `makeRoom`: moves running pods so that unschedulable ones fit.

use std::{cmp::Reverse, sync::Arc};

use super::{
    check_nomination_is_read,
    starting_nodes::StartingNodes,
    traits::{Candidate, GoalStrategy, Purpose, Rank, StrategyBase, ViolationChange},
    wanted::{Destinations, GoalTarget, LayoutGoals, WantedGoal, WantedGoals, price_of},
};
use crate::{
    api::{self, GoDuration, MaxUsage, SkipReason},
    cluster::{NodeId, Pod},
    plan::{
        Refusal,
        checks::{unmodelled, unreadable},
        count,
        safeguards::Safeguard,
        simulation::{Entry, Simulation},
    },
    scheduler::IncomingPod,
};

/// Scheduling a pod is worth this many moves of pods like itself.
const WORTH_IN_MOVES: i64 = 40;
/// A Pending pod waits for each link of a chain in turn, so chains are used only where nothing else works.
const CHAIN_FACTOR: i64 = 4;

pub struct RoomMaking<'c> {
    entry: &'c Entry<'c>,
    args: &'c api::MakeRoom,
    destinations: Destinations,
}

impl<'c> RoomMaking<'c> {
    pub fn new(sim: &Simulation<'c>, entry: &'c Entry<'c>, args: &'c api::MakeRoom) -> Self {
        Self {
            entry,
            args,
            destinations: Destinations::new(sim, entry, Vec::new(), MaxUsage::default()),
        }
    }

    /// The unschedulable pods in scope that have no room yet, each with whether it has waited for `minPendingAge`.
    fn pending_pods(&self, sim: &Simulation<'c>) -> impl Iterator<Item = (&'c Arc<Pod>, bool)> {
        let unbound = sim.projected.cluster.unbound_pods();
        let in_scope = unbound.filter(|pod| self.entry.covers(pod) && sim.can_still_evict(pod));
        let has_waited = |since| sim.projected.request.now - since >= self.args.min_pending_age();
        in_scope.filter_map(move |pod| Some((pod, has_waited(pod.unschedulable_since()?))))
    }

    fn obstacle(
        &self,
        sim: &Simulation<'c>,
        pod: &'c Arc<Pod>,
        starting: &mut StartingNodes<'_, 'c>,
    ) -> Option<Refusal> {
        let request = &sim.projected.request;
        if pod.is_placeholder() {
            let message = "it is reseat's placeholder, which is there to bring a new node";
            return Some(Refusal::new(SkipReason::NotWorthMoves, message));
        }
        if pod.spec.priority < 0 {
            let message =
                "its priority is negative, as that of a placeholder, which is there to give way to other pods";
            return Some(Refusal::new(SkipReason::NotWorthMoves, message));
        }
        if let Some(object) = unreadable::unreadable_dependency(&sim.projected.cluster, pod) {
            return Some(unreadable::refusal(request, object));
        }
        let is_modelled = unmodelled::check_scheduling(&sim.projected.cluster, pod)
            .and_then(|()| unmodelled::check_devices(&sim.scheduler, &IncomingPod::pending(pod)))
            .and_then(|()| check_nomination_is_read(self.entry, pod));
        if let Err(refusal) = is_modelled {
            return Some(refusal);
        }
        // The run's own nomination, and the room that it has begun to make, are no reason to stop.
        let key = pod.key();
        if request.history.goals.iter().any(|goal| goal.status.subject == key) {
            return None;
        }
        let message = match (
            &pod.nominated,
            sim.scheduler.feasible(&IncomingPod::pending(pod)).minimum(),
        ) {
            (Some(node), _) => format!(
                "it is nominated to {node}, where the scheduler is binding it, or preemption or another run is making room"
            ),
            (None, Some(node)) if sim.moves().is_empty() => {
                format!(
                    "it fits on {} already, by the default scheduler's filters",
                    sim.name_of(node)
                )
            }
            (None, _) => format!(
                "it will fit on {}, which is starting",
                sim.name_of(starting.claim(pod)?)
            ),
        };
        Some(Refusal::new(SkipReason::NoRoomMade, message))
    }
}

impl<'c> GoalStrategy<'c> for RoomMaking<'c> {
    fn wanted_goals(&self, sim: &Simulation<'c>) -> WantedGoals<'c> {
        let mut pods: Vec<_> = self
            .pending_pods(sim)
            .filter(|(_, has_waited)| *has_waited)
            .map(|(pod, _)| pod)
            .collect();
        pods.sort_unstable_by_key(|pod| (Reverse(pod.spec.priority), pod.created, pod.order()));
        let mut starting = StartingNodes::new(sim);
        let wanted = pods.into_iter().map(|pod| WantedGoal {
            target: GoalTarget::Pod(pod),
            worth: WORTH_IN_MOVES * price_of(pod),
            per_hour: None,
            obstacle: self.obstacle(sim, pod, &mut starting),
        });
        WantedGoals::Layout(LayoutGoals {
            wanted: wanted.collect(),
            destinations: self.destinations.clone(),
            empty_nodes: Vec::new(),
            node_limits: Vec::new(),
            chain_factor: CHAIN_FACTOR,
            is_cost_estimated: None,
        })
    }

    fn destinations(&self) -> Option<&Destinations> {
        Some(&self.destinations)
    }
}

impl<'c> StrategyBase<'c> for RoomMaking<'c> {
    fn purpose(&self) -> Purpose {
        Purpose::FixViolation(Rank::Load)
    }

    fn candidate(&self, _: &Simulation<'c>, pod: &Pod) -> Option<Candidate> {
        pod.keeps_node_in_use().then(Candidate::default)
    }

    fn explain(&self, _: &Simulation<'c>, _: &Pod) -> String {
        "it may be in the way of a Pending pod".to_owned()
    }

    fn explain_no_candidates(&self, _: &Simulation<'c>) -> String {
        let age = GoDuration::from(self.args.min_pending_age());
        format!("no pod in scope has been unschedulable for minPendingAge of {age}")
    }

    fn caveat(&self, sim: &Simulation<'c>) -> Option<String> {
        let young = self.pending_pods(sim).filter(|(_, has_waited)| !has_waited).count();
        (young > 0).then(|| format!("{} unschedulable for a shorter time", count(young, "pod")))
    }

    fn violation_change<'a>(&'a self, sim: &'a Simulation<'c>, pod: &'a Pod, _: NodeId) -> Option<ViolationChange<'a>> {
        Some(Box::new(move |to| -self.destinations.gain(sim, pod, to)))
    }

    fn explain_no_gain(&self, sim: &Simulation<'c>, pod: &Pod, to: NodeId) -> String {
        if self.destinations.would_overload(sim, pod, to) {
            Safeguard::HotNodes.with_way_out("the node would be too hot by its real usage")
        } else {
            "it would be out of scope, or on a node that takes no pods".to_owned()
        }
    }
}
