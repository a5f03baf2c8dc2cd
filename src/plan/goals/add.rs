//! Adds a goal's moves to the simulation, each through the checks of any move, or else none of them.

use std::sync::Arc;

use super::{
    planned::PlannedGoals,
    room::{check_room_made, rivals_of},
};
use crate::{
    api::{GoalKind, GoalStatus, SkipReason},
    cluster::{NodeId, Pod},
    plan::{
        Goal, PlannedMove, Refusal,
        destination::Choice,
        search::{Planner, StrategyId},
        simulation::Entry,
        strategies::GoalTarget,
    },
};

/// Plans the goals of one strategy.
pub struct GoalPlanner<'a, 'c> {
    pub(super) planner: &'a mut Planner<'c>,
    pub(super) goals: &'a mut PlannedGoals,
    pub(super) id: StrategyId,
    pub(super) entry: &'c Entry<'c>,
}

/// A pod, and the node that was planned for it.
pub type GoalMove<'c> = (&'c Arc<Pod>, Option<NodeId>);

pub struct GoalFailure<'c> {
    /// The pod that cannot move. None if the refusal is about the goal as a whole.
    pub pod: Option<&'c Arc<Pod>>,
    pub refusal: Refusal,
}

impl From<Refusal> for GoalFailure<'_> {
    fn from(refusal: Refusal) -> Self {
        Self { pod: None, refusal }
    }
}

impl<'c> GoalFailure<'c> {
    pub fn of_pod(pod: &'c Arc<Pod>) -> impl Fn(Refusal) -> Self {
        move |refusal| Self {
            pod: Some(pod),
            refusal,
        }
    }

    pub fn into_refusal(self) -> Refusal {
        let Some(pod) = self.pod else { return self.refusal };
        Refusal::new(
            self.refusal.reason,
            format!("{} cannot move: {}", pod.key(), self.refusal.message),
        )
    }
}

impl<'a, 'c> GoalPlanner<'a, 'c> {
    pub fn new(planner: &'a mut Planner<'c>, goals: &'a mut PlannedGoals, id: StrategyId) -> Self {
        Self {
            entry: planner.strategies[id].entry,
            planner,
            goals,
            id,
        }
    }

    /// A run lifts its hold on a node before the Pending pod is scheduled, and its directed moves to that node wait
    /// for that. So those alone are planned without the taint. A node that is yet to be launched has it too.
    pub(super) fn without_own_holds<T>(&mut self, plan: impl FnOnce(&mut Self) -> T) -> T {
        let (is_directed, sim) = (
            self.planner.strategies[self.id].strategy.is_directed(),
            &mut self.planner.sim,
        );
        if is_directed {
            let new_nodes = self.entry.nodes.ones().filter(|node| sim.offer_of(*node).is_some());
            let held = new_nodes.chain(sim.reserved.held.iter().copied()).collect();
            sim.scheduler.lift_holds(held);
        }
        let result = plan(self);
        self.planner.sim.scheduler.lift_holds(Vec::new());
        result
    }

    /// What rules a new goal out, whichever strategy wants it.
    pub(super) fn obstacle_to(&self, goal: &GoalStatus) -> Option<Refusal> {
        let taken = || {
            Refusal::new(
                SkipReason::NodeNotEmptied,
                "another strategy of the policy empties the node",
            )
        };
        let of_plan = self.goals.is_planned(&goal.subject).then(taken);
        of_plan.or_else(|| self.planner.sim.obstacle_to(&Goal::of(goal)))
    }

    /// `node` is the one that is emptied, or on which room is made. It is reserved if and only if the goal passes.
    pub(super) fn add_goal(
        &mut self,
        status: &GoalStatus,
        target: GoalTarget<'c>,
        node: NodeId,
        moves: &[GoalMove<'c>],
    ) -> Result<(), GoalFailure<'c>> {
        let first_move = self.planner.sim.moves().len();
        let added = self.add_moves(status, target, node, moves);
        let is_reserved = added.is_ok() || self.goals.has_goal_on(node);
        self.planner.sim.reserved.of_kind(status.kind).set(node, is_reserved);
        let holds_node = added.inspect_err(|_| self.planner.roll_back(first_move))?;
        if let GoalTarget::Pod(pod) = target {
            self.planner.sim.assume_scheduled(pod);
            self.planner.relocate(pod, Some(node));
        }
        let planned = GoalStatus {
            moves: moves.len() as u32,
            holds_node: holds_node || status.holds_node,
            ..status.clone()
        };
        self.goals.add(self.entry.index, planned, node);
        Ok(())
    }

    /// Returns whether the node must be held, because another Pending pod would fit before all the room is made.
    fn add_moves(
        &mut self,
        status: &GoalStatus,
        target: GoalTarget<'c>,
        node: NodeId,
        moves: &[GoalMove<'c>],
    ) -> Result<bool, GoalFailure<'c>> {
        let planner = &mut *self.planner;
        let last_departure = (moves.iter()).rposition(|(pod, _)| planner.sim.scheduler.node_of(pod) == Some(node));
        let mut has_early_rival = false;
        for (place, &(pod, to)) in moves.iter().enumerate() {
            if let (GoalTarget::Pod(pending), true) = (target, Some(place) == last_departure) {
                has_early_rival = rivals_of(&planner.sim, pending, node).next().is_some();
            }
            let planned = move_for_goal(planner, self.id, status, pod, Choice::Preferably(to))
                .map_err(GoalFailure::of_pod(pod))?;
            let to = planner.sim.node_named(&planned.assumed);
            planner.sim.push(planned);
            planner.relocate(pod, to);
        }
        match target {
            GoalTarget::Pod(pending) => {
                check_room_made(&planner.sim, pending, node, !moves.is_empty(), has_early_rival)?
            }
            GoalTarget::Node(_) if planner.sim.occupants(self.entry, node).next().is_some() => {
                let message = "a pod has started on the node since its moves were planned";
                return Err(Refusal::new(SkipReason::NodeNotEmptied, message).into());
            }
            GoalTarget::Node(_) => {}
        }
        Ok(has_early_rival)
    }
}

/// Checks one move, and says how it serves the goal.
pub fn move_for_goal<'c>(
    planner: &Planner<'c>,
    id: StrategyId,
    goal: &GoalStatus,
    pod: &'c Arc<Pod>,
    choice: Choice,
) -> Result<PlannedMove, Refusal> {
    let mut planned = planner.describe_move(id, pod, &planner.judge(id).check_goal_move(pod, choice)?);
    let served = planned.goal.insert(Goal::of(goal));
    if planner.strategies[id].strategy.is_directed() {
        let (subject, node) = (&goal.subject, goal.node_name());
        let source = pod.node.as_ref().map_or("", |node| node.as_str());
        // The moved pod's Event has this too, and its readers may have no access to other namespaces.
        let subject = match subject.split_once('/') {
            Some((namespace, _)) if pod.namespace != namespace => "a Pending pod of another namespace",
            _ => subject,
        };
        planned.why = match (served.kind(), source == node) {
            (GoalKind::EmptyNode, true) => format!("{subject} is to be emptied"),
            (GoalKind::EmptyNode, false) => format!("it makes room on {source}, so that {subject} can be emptied"),
            (GoalKind::MakeRoom, true) => format!("it makes room on {source} for {subject}"),
            (GoalKind::MakeRoom, false) => format!("it leaves {source}, so that {subject} can run on {node}"),
        };
    }
    Ok(planned)
}

/// Refuses a node that a pod occupies which the strategy cannot select.
pub fn check_occupants_are_candidates(planner: &Planner<'_>, id: StrategyId, node: NodeId) -> Result<(), Refusal> {
    let (sim, active) = (&planner.sim, &planner.strategies[id]);
    let occupants = sim.occupants(active.entry, node);
    let others: Vec<_> = occupants.filter(|pod| !active.is_candidate(sim, pod)).collect();
    let message = match () {
        () if others.is_empty() => return Ok(()),
        () if others.iter().all(|pod| active.entry.covers(pod)) => {
            "the node has received pods in this run, and no pod moves twice"
        }
        () => "the node also runs a pod that is out of scope",
    };
    Err(Refusal::new(SkipReason::NodeNotEmptied, message))
}
