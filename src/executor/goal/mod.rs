//! Follows a run's goals: which are open, and when each is reached or has to be given up.
//!
//! A goal's moves are in the mover, like any others. Each kind of goal has a file that says when it ends, and what it
//! needs on the way. `replace_nodes` has the steps that come first if a plan launches nodes.
//!
//! Each move's record names its goal, and `status.goals` has the rest, so a restarted run has the same goals. A new
//! plan first replays the open goals, and gives a move another node if its own has failed. It searches anew only if a
//! goal no longer passes. A move waits for the earlier ones that leave its destination, which keeps a chain in order.

mod empty_node;
mod make_room;
mod needs;
mod order;
mod replace_nodes;
mod tracked;

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};

use self::{
    order::Order,
    replace_nodes::Launches,
    tracked::{Ending, GoalStep, TrackedGoal, announce},
};
use super::{
    RequesterId, RunIdentity, Step,
    mover::{Cancellation, Move, MoveId, MoveTable, Mover},
    sent_changes::SentChanges,
};
use crate::{
    api::{
        GoalKind, GoalOutcome, GoalStatus, Policy, Rollback, RollbackReason, RunStatus, Saving, SavingFigures,
        SkipReason,
    },
    cluster::{Cluster, Sym},
    plan::{Goal, Refusal, RunGoal},
    report::{self, Caps},
};

pub struct Goals {
    /// The ended ones, and then the open ones in the order of their moves.
    pursued: Vec<TrackedGoal>,
    pub launches: Launches,
    /// As the last search left them.
    skipped: Vec<GoalStatus>,
    /// As the first plan had it.
    saving: Option<Saving>,
    /// A tenant's goals write to no node, and keep no other run off one.
    is_tenant: bool,
    /// The nominations of Pending pods.
    sent: SentChanges,
    /// Whether a goal has ended since `take_change` was last called.
    has_changed: bool,
}

/// What a goal looks at besides the cluster.
#[derive(Clone, Copy)]
pub struct RunView<'a> {
    pub policy: &'a Policy,
    pub moves: &'a MoveTable,
}

fn moves_of<'a>(goal: &'a Goal, moves: &'a MoveTable, requester: &'a RequesterId) -> impl Iterator<Item = &'a Move> {
    moves
        .of(requester)
        .filter(move |moved| moved.spec.goal.as_ref() == Some(goal))
}

/// The goals that have evicted a pod which is still on its node.
fn with_stopping_pods(step: &Step<'_>, moves: &MoveTable, cluster: &Cluster) -> HashSet<Goal> {
    let of_goals = moves.of(&step.requester.id).filter(|moved| moved.spec.goal.is_some());
    let stopping = of_goals.filter(|moved| moved.is_old_pod_stopping(cluster, step.now));
    stopping.filter_map(|moved| moved.spec.goal.clone()).collect()
}

/// Reading.
impl Goals {
    pub fn pursued(&self) -> impl Iterator<Item = &GoalStatus> + Clone {
        self.pursued.iter().map(|tracked| &tracked.status)
    }

    fn open(&self) -> impl Iterator<Item = &TrackedGoal> {
        self.pursued.iter().filter(|tracked| tracked.is_open())
    }

    pub fn open_goals(&self) -> HashSet<&Goal> {
        self.open().map(|tracked| &tracked.goal).collect()
    }

    /// Whether some goal will end without a further move: when its pod is scheduled, or its old pods have stopped.
    pub fn awaits_cluster(&self, step: &Step<'_>, moves: &MoveTable, cluster: &Cluster) -> bool {
        let stopping = with_stopping_pods(step, moves, cluster);
        (self.open()).any(|tracked| tracked.goal.kind() == GoalKind::MakeRoom || stopping.contains(&tracked.goal))
    }

    /// The goals, each with the moves that are still to be made for it.
    pub fn for_planner(&self, moves: &MoveTable, requester: &RequesterId) -> Vec<RunGoal> {
        let mut by_goal = HashMap::<&Goal, Vec<_>>::new();
        let to_make = moves
            .of(requester)
            .filter(|moved| moved.is_queued() || (moved.is_in_flight() && !moved.is_evicted()));
        for spec in to_make.map(|moved| &moved.spec) {
            if let Some((goal, pod)) = spec.goal.as_ref().zip(spec.old.pod.as_ref()) {
                by_goal.entry(goal).or_default().push((
                    pod.clone(),
                    spec.assumed.as_ref().map(|node| self.launches.real_name(node)),
                ));
            }
        }
        let goals = self.pursued.iter().map(|tracked| RunGoal {
            moves: by_goal.remove(&tracked.goal).unwrap_or_default(),
            status: tracked.status.clone(),
        });
        goals.collect()
    }

    /// The queued moves that must wait for earlier ones.
    pub fn waiting_moves(&self, moves: &MoveTable, requester: &RequesterId) -> HashSet<MoveId> {
        Order::new(self.open().collect(), moves, requester).waiting_moves()
    }

    pub fn saving(&self) -> Option<Saving> {
        let reached = self.pursued().filter(|goal| goal.outcome == GoalOutcome::Reached);
        Some(Saving {
            achieved: Some(SavingFigures::of_goals(reached).less(self.launches.launched())),
            ..self.saving.clone()?
        })
    }

    /// Call it after the rows are set, which it counts.
    pub fn add_to_status(&self, status: &mut RunStatus, caps: Caps) {
        let mut moves = HashMap::<String, u32>::new();
        let rows = status.evictions.iter().filter(|row| row.rollback.is_none());
        for goal in rows.filter_map(|row| row.goal.as_deref()) {
            *moves.entry_ref(goal).or_default() += 1;
        }
        let pursued = self.pursued().map(|goal| GoalStatus {
            moves: moves.get(&goal.subject).copied().unwrap_or(0),
            ..goal.clone()
        });
        let subjects: HashSet<&str> = self.pursued().map(|goal| &*goal.subject).collect();
        let skipped = self.skipped.iter().filter(|goal| !subjects.contains(&*goal.subject));
        report::set_goals(status, pursued.chain(skipped.cloned()), caps);
        status.saving = self.saving();
        status.new_nodes = self.launches.nodes().to_vec();
    }
}

/// Changing.
impl Goals {
    /// Takes the goals out of a stored status. A tenant's can only be to make room for a pod of its own.
    pub fn restore(status: &mut RunStatus, run: &RunIdentity) -> Self {
        let is_tenant = run.tenant.is_some();
        let is_allowed = |goal: &GoalStatus| match (goal.kind, goal.subject.split_once('/')) {
            (GoalKind::MakeRoom, Some((namespace, _))) => run.may_evict_in(namespace) && goal.node.is_some(),
            _ => !is_tenant,
        };
        let goals = std::mem::take(&mut status.goals).into_iter();
        let (skipped, pursued): (Vec<_>, Vec<_>) = goals.partition(|goal| goal.outcome == GoalOutcome::Skipped);
        let restored = pursued.into_iter().filter(is_allowed).map(|goal| GoalStatus {
            holds_node: goal.holds_node && !is_tenant,
            ..goal
        });
        let new_nodes = std::mem::take(&mut status.new_nodes);
        Self {
            launches: Launches::restore(new_nodes.into_iter().filter(|_| !is_tenant).collect()),
            pursued: restored.map(TrackedGoal::new).collect(),
            skipped,
            saving: status.saving.take(),
            is_tenant,
            sent: SentChanges::default(),
            has_changed: false,
        }
    }

    /// Adopts a new plan's goals. An open goal that the plan no longer reaches is given up.
    pub fn adopt(&mut self, step: &mut Step<'_>, run: RunView<'_>, goals: Vec<GoalStatus>, saving: Option<Saving>) {
        self.saving = self.saving.take().or(saving);
        let (skipped, planned): (Vec<_>, Vec<_>) =
            goals.into_iter().partition(|goal| goal.outcome == GoalOutcome::Skipped);
        let is_planned = |goal: &Goal| planned.iter().any(|status| status.subject == goal.subject());
        let dropped: Vec<Goal> = self
            .open()
            .map(|tracked| tracked.goal.clone())
            .filter(|goal| !is_planned(goal))
            .collect();
        for goal in dropped {
            let obstacle = skipped.iter().find(|status| status.subject == goal.subject());
            let reason = obstacle.and_then(|status| status.reason.clone());
            let message = obstacle.map_or("the policy no longer asks for it", |status| &status.message);
            self.give_up(
                step,
                run,
                &goal,
                reason.unwrap_or_else(|| SkipReason::Changed.to_string()),
                message,
            );
        }
        // A plan that only keeps to the run's goals has made no search, and says nothing of the other nodes and pods.
        if !skipped.is_empty() {
            self.skipped = skipped;
        }
        let open: Vec<TrackedGoal> = self.pursued.extract_if(.., |tracked| tracked.is_open()).collect();
        for mut tracked in planned.into_iter().map(TrackedGoal::new) {
            if self.pursued.iter().all(|ended| ended.goal != tracked.goal) {
                let same =
                    (open.iter()).find(|old| (&old.goal, &old.status.node) == (&tracked.goal, &tracked.status.node));
                tracked.step = same.map_or(tracked.step, |old| old.step);
                self.pursued.push(tracked);
            }
        }
    }

    /// Moves each open goal on to the step that the cluster shows. `is_planned` says whether its moves are all known.
    pub fn observe(&mut self, step: &mut Step<'_>, run: RunView<'_>, cluster: &Cluster, is_planned: bool) {
        let requester = &step.requester.id;
        let goal_of = |moved: &'_ Move| moved.spec.goal.clone();
        let mut under_way = with_stopping_pods(step, run.moves, cluster);
        under_way.extend(run.moves.in_flight_of(requester).filter_map(goal_of));
        let queued: HashSet<&Goal> = run
            .moves
            .queued(requester)
            .filter_map(|moved| moved.spec.goal.as_ref())
            .collect();
        // A goal may count on the moves of those before it, and on their old pods having stopped.
        let is_of_open_goal = |moved: &Move| {
            self.open()
                .any(|tracked| moved.spec.goal.as_ref() == Some(&tracked.goal))
        };
        let mut has_work =
            !is_planned || (run.moves.of(requester)).any(|moved| moved.has_aftereffects() && !is_of_open_goal(moved));
        let mut endings = Vec::new();
        for tracked in self.pursued.iter_mut().filter(|tracked| tracked.is_open()) {
            has_work |= under_way.contains(&tracked.goal) || queued.contains(&tracked.goal);
            tracked.step = match tracked.step {
                _ if has_work => GoalStep::Moving,
                GoalStep::Moving => GoalStep::Cleared { since: step.now },
                cleared => cleared,
            };
            let ending = match &tracked.goal {
                Goal::EmptyNode(_) if under_way.contains(&tracked.goal) => None,
                Goal::EmptyNode(_) => empty_node::ending(cluster, run.policy, &tracked.status),
                Goal::MakeRoom(_) => make_room::ending(cluster, tracked, step.now),
            };
            endings.extend(ending.map(|ending| (tracked.goal.clone(), ending)));
        }
        for (goal, ending) in endings {
            self.end(step, run, &goal, ending);
        }
    }

    /// Takes back the moves of the goals that have ended, and keeps other runs' pods off the nodes of the open ones.
    pub fn align_moves(&self, step: &mut Step<'_>, mover: &mut Mover) {
        let open = self.open_goals();
        let ended_goal = |moved: &Move| {
            let goal = moved.spec.goal.as_ref().filter(|goal| !open.contains(goal))?;
            Some((
                goal.subject().to_owned(),
                format!("its goal, {}, no longer needs the move", goal.subject()),
            ))
        };
        mover.cancel_surges(step, |moved| {
            Some(Rollback::new(RollbackReason::GoalAbandoned, ended_goal(moved)?.1))
        });
        mover.cancel_queued(step, |queued| {
            let (subject, cause) = ended_goal(queued)?;
            let ended = self.pursued().chain(&self.skipped).find(|goal| goal.subject == subject);
            let message = ended.map_or(cause.clone(), |goal| format!("{cause}: {}", goal.message));
            Some(Cancellation::Drop(Refusal::new(SkipReason::Changed, message)))
        });
        self.reserve_nodes(step);
    }

    pub fn reserve_nodes(&self, step: &mut Step<'_>) {
        let nodes = self.open().filter(|_| !self.is_tenant).map(TrackedGoal::node);
        step.desired.goal_nodes.set(&step.requester.id, nodes.collect());
    }

    /// A goal for which no move has started is merely skipped, so a later plan may choose it again.
    pub fn give_up(
        &mut self,
        step: &mut Step<'_>,
        run: RunView<'_>,
        goal: &Goal,
        reason: impl ToString,
        message: &str,
    ) {
        let mut ending = Ending::abandoned(reason, message);
        if !moves_of(goal, run.moves, &step.requester.id).any(Move::has_started) {
            ending.outcome = GoalOutcome::Skipped;
        }
        self.end(step, run, goal, ending);
    }

    /// For a run that makes no more moves. `stop` is why it stopped early, if it did.
    pub fn give_up_all(&mut self, step: &mut Step<'_>, run: RunView<'_>, stop: Option<&str>) {
        let (reason, message) = match stop {
            Some(cause) => (SkipReason::RunStopped, cause),
            None => (
                SkipReason::NodeNotEmptied,
                "the node still runs a pod that this run could not move",
            ),
        };
        for goal in self.open().map(|tracked| tracked.goal.clone()).collect::<Vec<_>>() {
            self.give_up(step, run, &goal, reason, message);
        }
    }

    /// For the goals that were planned with a node that has not come. A later plan may find another way to them.
    pub fn give_up_for_missing_node(&mut self, step: &mut Step<'_>, run: RunView<'_>, cause: &str) {
        let strategy = self.launches.nodes().first().map(|new| &new.strategy);
        let of_strategy = self.open().filter(|tracked| Some(&tracked.status.strategy) == strategy);
        for goal in of_strategy.map(|tracked| tracked.goal.clone()).collect::<Vec<_>>() {
            self.give_up(step, run, &goal, SkipReason::NodeNotLaunched, cause);
        }
    }

    /// For the goals whose node cannot get the NoSchedule taint. No plan can see that, so none may choose them again.
    pub fn give_up_for_refused_taint(
        &mut self,
        step: &mut Step<'_>,
        run: RunView<'_>,
        nodes: &BTreeSet<Sym>,
        error: &str,
    ) {
        let tainting = self
            .open()
            .filter(|tracked| tracked.status.holds_node && nodes.contains(&tracked.node()));
        let message = format!(
            "another Pending pod would take part of the room, and a taint against that needs the optional permission to get and patch nodes: {error}"
        );
        for goal in tainting.map(|tracked| tracked.goal.clone()).collect::<Vec<_>>() {
            self.end(step, run, &goal, Ending::abandoned(SkipReason::NoRoomMade, &message));
        }
    }

    /// Whether a goal has ended since the last call.
    pub fn take_change(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    fn end(&mut self, step: &mut Step<'_>, run: RunView<'_>, goal: &Goal, ending: Ending) {
        let Some(place) = (self.pursued.iter()).position(|tracked| tracked.is_open() && tracked.goal == *goal) else {
            return;
        };
        let tracked = &mut self.pursued[place];
        let evicted = moves_of(goal, run.moves, &step.requester.id).filter(|moved| moved.is_evicted());
        let status = &mut tracked.status;
        (status.outcome, status.reason, status.message) = (ending.outcome, ending.reason, ending.message);
        (status.moves, tracked.step, self.has_changed) = (evicted.count() as u32, GoalStep::Ended, true);
        match (goal, ending.outcome) {
            (Goal::EmptyNode(_), GoalOutcome::Reached) if !self.is_tenant => {
                empty_node::remember(step, run.policy, status)
            }
            (Goal::MakeRoom(_), GoalOutcome::Abandoned | GoalOutcome::Skipped) => {
                let withdrawal = step
                    .cluster
                    .ok()
                    .and_then(|cluster| make_room::withdrawal(cluster, tracked));
                withdrawal.into_iter().for_each(|change| self.sent.send(step, change));
            }
            _ => {}
        }
        if ending.outcome == GoalOutcome::Skipped {
            let status = self.pursued.remove(place).status;
            self.skipped.retain(|other| other.subject != status.subject);
            self.skipped.insert(0, GoalStatus { node: None, ..status });
        } else {
            announce(step, tracked);
        }
    }
}
