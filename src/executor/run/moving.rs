//! A run at work: it plans, submits the plan's moves, and has each checked before it starts and its surge's replacement too.

use std::time::Duration;

use hashbrown::HashSet;

use super::{
    Run, Stage,
    planning::{Changes, PlannerRequest},
    query::{MoveCheck, PlanQuery, ReplacementCheck, Sources, Subject},
    view,
};
use crate::{
    api::SkipReason,
    cluster::{Cluster, Sym},
    executor::{
        Effect, PlannerAnswer, RunEvent, Step,
        desired::TaintNeeds,
        mover::{Move, MoveId, MovePhase, MoveSpec, MoveTable, Mover, Restrictions, SurgeStep},
    },
    plan::{History, Plan, PlannedMove, Refusal, Skip},
    report::{self, Reason, RunState},
};

/// Planning.
impl Run {
    /// Starts the move that has just passed its check. Then it plans, starts another, waits, or ends the run.
    pub(super) fn keep_moving(&mut self, step: &mut Step<'_>, mover: &mut Mover, checked: Option<MoveId>) {
        let id = &step.requester.id;
        if let Some(checked) = checked {
            mover.start(step, checked, &self.restrictions(step, mover.moves()));
            self.note_events(step, mover);
        }
        if self.planning.is_busy() || self.check_replacement(step, mover.moves()) || self.goals.launches.is_under_way()
        {
            return;
        }
        let Some(cluster) = mover.current_cluster(step) else {
            return;
        };
        self.planning.note_ending_nodes(cluster, step.now);
        let (may_replan, is_plan_due) = (!self.is_approved, self.planning.is_plan_due(step.now));
        if !self.planning.has_plan() || (may_replan && self.planning.is_outdated() && is_plan_due) {
            if !mover
                .moves()
                .in_flight_of(id)
                .any(|moved| self.would_mislead_a_plan(moved))
            {
                self.planning.request_plan(step, &self.policy);
            }
            return;
        }
        let restrictions = self.restrictions(step, mover.moves());
        let was_busy = mover.moves().of(id).any(|moved| {
            moved.is_in_flight() || (*moved.phase() == MovePhase::QUEUED && !restrictions.waiting.contains(&moved.id))
        });
        if let Some(next) = mover.start_next(step, &restrictions) {
            self.check(step, mover, cluster, next);
        }
        if was_busy {
            return;
        }

        // Nothing is left that could be done on this plan.
        let (is_settled, is_queue_empty) = (
            !mover.moves().has_aftereffects(id),
            mover.moves().queued(id).next().is_none(),
        );
        if may_replan && (self.planning.is_outdated() || self.planning.has_progressed()) {
            if is_plan_due || is_settled {
                self.planning.request_plan(step, &self.policy);
            }
        } else if is_queue_empty && self.awaits_cluster(step, mover.moves(), cluster) {
            // The goals and the drain end by what the cluster shows, or by their timeouts.
        } else if is_queue_empty && (is_settled || !may_replan || !self.planning.may_yet_find_room()) {
            self.begin_cleanup(step, mover);
        } else if is_settled {
            mover.retry_postponed(step);
        }
    }

    /// Nothing is lost if a run ends before a drained node's pods have gone, so it waits only so long for those.
    fn awaits_cluster(&self, step: &Step<'_>, moves: &MoveTable, cluster: &Cluster) -> bool {
        let is_draining = |moved: &Move| {
            (moved.spec.old.node.as_ref()).is_some_and(|node| self.status.is_draining(node))
                && (moved.record().evicted_at).is_some_and(|at| step.now - at < step.limits.longest_wait())
                && moved.is_old_pod_stopping(cluster, step.now)
        };
        self.goals.awaits_cluster(step, moves, cluster) || moves.of(&self.identity.id).any(is_draining)
    }

    /// A plan must know which of the moves were made. And it cannot be told of a move whose old pod had gone before the
    /// run was resumed: it would take that workload for unsettled, and give up the goals that need its other pods.
    fn would_mislead_a_plan(&self, in_flight: &Move) -> bool {
        in_flight.is_asking()
            || *in_flight.phase() == MovePhase::LookingUp
            || (in_flight.spec.old.pod.is_none() && !self.goals.open_goals().is_empty())
    }

    /// What the slow start and the order of the goals allow.
    fn restrictions(&self, step: &Step<'_>, moves: &MoveTable) -> Restrictions {
        let of_ready_pods = || {
            moves
                .in_flight_of(&self.identity.id)
                .filter(|moved| moved.record().intent.was_ready && moved.uses_a_slot(step.now))
        };
        // A replacement counts as stranded only after `readyTimeout`, by when many more pods could have followed it.
        let off_course = of_ready_pods().filter(|moved| moved.is_off_course()).count();
        let (breaker, in_flight) = (self.breaker(step, moves), of_ready_pods().count());
        let mut waiting = self.goals.waiting_moves(moves, &self.identity.id);
        // The operator moves its own pod last, since that interrupts the run.
        let is_of_operator = |moved: &&Move| moved.spec.old.pod.as_ref().is_some_and(|pod| pod.is_operator());
        let has_other_work = (moves.of(&self.identity.id).filter(|moved| !is_of_operator(moved)))
            .any(|moved| moved.is_in_flight() || (*moved.phase() == MovePhase::QUEUED && !waiting.contains(&moved.id)));
        let own_pods = moves.queued(&self.identity.id).filter(is_of_operator);
        waiting.extend(own_pods.filter(|_| has_other_work).map(|moved| moved.id));
        Restrictions {
            only_pods_that_are_down: in_flight >= breaker.window() || breaker.would_trip(off_course, in_flight),
            waiting,
        }
    }

    fn query(&self, step: &Step<'_>, moves: &MoveTable, cluster: &Cluster, subject: Subject<'_>) -> PlanQuery {
        let history = History {
            started: Some(self.status.start_time),
            baseline: self.planning.baseline().cloned(),
            goals: self.goals.for_planner(moves, &self.identity.id),
            new_nodes: self.goals.launches.nodes().to_vec(),
            ..History::default()
        };
        let sources = Sources {
            cluster,
            moves,
            memory: step.memory,
            desired: step.desired,
            now: step.now,
        };
        let (policy, usage) = (self.policy.clone(), self.planning.usage.figures.clone());
        let mut query = PlanQuery::new(&self.identity, policy, usage, history, &sources, subject);
        if !self.status.journal_has_room() {
            query.limit_to(
                0,
                "the run's status has no room to record more moves; the next run makes them".into(),
            );
        }
        query
    }

    /// Returns the move that has passed its check, if that is the answer.
    pub(super) fn take_planner_answer(
        &mut self,
        step: &mut Step<'_>,
        mover: &mut Mover,
        answer: PlannerAnswer,
    ) -> Option<MoveId> {
        mover.end_turn(&step.requester.id);
        match (self.planning.take_request()?, answer) {
            (_, PlannerAnswer::Panicked(message)) => {
                self.planning.do_without_plan();
                self.stop(step, RunState::planner_panicked(&message));
            }
            (PlannerRequest::Usage { since }, PlannerAnswer::Usage(figures)) => {
                let outage_changed = self.planning.usage.update(figures, since, step.now);
                if outage_changed {
                    self.writes.mark_changed();
                }
            }
            (PlannerRequest::FreePlanner, PlannerAnswer::Free) => {
                let query = self.query(step, mover.moves(), step.cluster.ok()?, Subject::WholePlan);
                let seen = self.planning.changes();
                self.planning
                    .ask(step, PlannerRequest::Plan { seen }, Effect::Plan(Box::new(query)));
            }
            (PlannerRequest::Plan { seen }, PlannerAnswer::Plan { plan, took }) => {
                self.take_plan(step, mover, *plan, seen, took)
            }
            (PlannerRequest::Check(id), PlannerAnswer::Check(Ok(checked))) => {
                let spec = MoveSpec {
                    measured: self.planning.usage.figures.of_pod(&checked.pod).copied(),
                    ..MoveSpec::planned(&self.policy, *checked)
                };
                mover.revise(id, spec);
                return Some(id);
            }
            (PlannerRequest::Check(id), PlannerAnswer::Check(Err(refusal))) => {
                self.check_failed(step, mover, id, refusal)
            }
            (PlannerRequest::Replacement { of_move, pod }, PlannerAnswer::Replacement(result)) => {
                mover.replacement_checked(of_move, &pod, result, step.now);
            }
            _ => {}
        }
        None
    }

    fn take_plan(&mut self, step: &mut Step<'_>, mover: &mut Mover, mut plan: Plan, seen: Changes, took: Duration) {
        step.report(RunEvent::Planned(took));
        self.status.take_from_plan(&mut plan, &self.identity);
        self.writes.mark_changed();
        if self.is_approved {
            let listed: HashSet<&str> = mover.moves().of(&self.identity.id).map(Move::uid).collect();
            let refusal = Refusal::new(SkipReason::NotApproved, "the approved plan does not list this pod");
            let unapproved = plan
                .moves
                .into_iter()
                .filter(|planned| !listed.contains(&*planned.pod.uid));
            plan.skips.extend(unapproved.map(|PlannedMove { pod, entry, .. }| Skip {
                pod,
                entry,
                refusal: refusal.clone(),
            }));
        } else {
            self.goals
                .adopt(step, view(&self.policy, mover.moves()), plan.goals, plan.saving);
            if matches!(self.stage, Stage::Moving | Stage::Waiting(_)) {
                self.goals.launches.adopt(plan.new_nodes);
            }
            // The plan may be older than the end of a goal.
            let open = self.goals.open_goals();
            plan.moves
                .retain(|planned| planned.goal.as_ref().is_none_or(|goal| open.contains(goal)));
            put_slow_moves_last(&mut plan.moves, step);
            let moves = plan.moves.into_iter();
            mover.replace_queue(
                step,
                moves.map(|planned| MoveSpec::planned(&self.policy, planned)).collect(),
            );
            self.planning.steer = plan
                .steer
                .into_iter()
                .filter(|_| self.identity.tenant.is_none())
                .collect();
        }
        self.planning.note_plan(plan.skips, plan.baseline, seen, took, step.now);
    }
}

/// So that no tenant's workloads use up the slow start, or trip the breaker, before the others have had their turn. The
/// moves of goals keep their order, since each may count on those before it.
fn put_slow_moves_last(moves: &mut [PlannedMove], step: &Step<'_>) {
    let failing: HashSet<Sym> = step.memory.failed_workloads().map(|failed| failed.namespace).collect();
    moves.sort_by_cached_key(
        |PlannedMove {
             pod, goal, deadline, ..
         }| {
            let owner = step.cluster.ok().and_then(|cluster| cluster.controller_of(pod));
            let waits_longer = owner.is_some_and(|owner| owner.min_ready > step.limits.stable_for());
            [failing.contains(&pod.namespace), waits_longer]
                .map(|is_slow| is_slow && goal.is_none() && deadline.is_none())
        },
    );
}

/// Checking.
impl Run {
    fn check(&mut self, step: &mut Step<'_>, mover: &mut Mover, cluster: &Cluster, id: MoveId) {
        if !self.planning.ensure_usage(step, &self.policy) || !mover.take_turn(step, id) {
            return;
        }
        let check = |queued: &Move| {
            let (spec, entry) = (&queued.spec, queued.spec.plan.as_ref()?.entry);
            // An edit may have moved the entry. A stored plan names it only by its label, which others may share.
            let labelled =
                (0..self.policy.strategies.len()).filter(|other| report::label(&self.policy, *other) == spec.strategy);
            let mut entries: Vec<usize> = labelled.collect();
            if !self.is_approved && entries.contains(&entry) {
                entries = vec![entry];
            }
            let stands_alone = spec.goal.is_none() && !self.is_approved;
            let subject = Subject::OneMove(spec.old.workload.as_ref().filter(|_| stands_alone));
            Some(MoveCheck {
                query: self.query(step, mover.moves(), cluster, subject),
                pod: spec.old.pod.clone()?,
                method: spec.method,
                entries,
            })
        };
        match mover.moves().get(id).and_then(check) {
            Some(check) => self
                .planning
                .ask(step, PlannerRequest::Check(id), Effect::Check(Box::new(check))),
            None => mover.end_turn(&step.requester.id),
        }
    }

    /// A move is given up only when nothing that this run did can be why it failed its check.
    fn check_failed(&mut self, step: &mut Step<'_>, mover: &mut Mover, id: MoveId, refusal: Refusal) {
        let Some(failed) = mover.moves().get(id) else { return };
        step.report(RunEvent::CheckFailed {
            pod: failed.spec.old.id.key(),
            refusal: refusal.clone(),
        });
        let is_settled = mover.moves().unsettled().all(|moved| !moved.is_of(&self.identity.id));
        let is_plan_fresh = !self.planning.has_progressed();
        // If the plan is fresh and moves are in flight, planning again would only give the same move.
        if is_settled || !is_plan_fresh {
            self.planning.note_surprise();
        }
        let allowed_failures = match is_settled {
            true if self.is_approved => Some(0),
            // The first failure on a fresh plan may be a race with another run.
            true if is_plan_fresh => Some(1),
            _ => None,
        };
        mover.postpone(id, refusal, allowed_failures, step.now);
    }

    /// Asks whether a surge's replacement fits although admission has altered it, or helps on a node that was not
    /// predicted. False if the planner is still free.
    fn check_replacement(&mut self, step: &mut Step<'_>, moves: &MoveTable) -> bool {
        let mut own = moves.in_flight_of(&step.requester.id);
        let is_due = |moved: &&Move| {
            matches!(
                moved.phase(),
                MovePhase::Surging(SurgeStep::Altered | SurgeStep::Landed)
            )
        };
        let Some(surge) = own.find(is_due) else {
            return false;
        };
        let check = |run: &Self, step: &Step<'_>| {
            let (cluster, replacement) = (step.cluster.ok()?, surge.replacement()?.clone());
            // The watch on nodes may be behind that on pods, as when an autoscaler has just added the node.
            if let Some(node) = &replacement.node {
                cluster.node(node)?;
            }
            Some(Box::new(ReplacementCheck {
                strategy: surge.spec.strategy.clone(),
                query: run.query(step, moves, cluster, Subject::Replacement(surge.uid())),
                old: surge.spec.old.id.find_in(cluster)?.clone(),
                replacement,
            }))
        };
        if self.planning.ensure_usage(step, &self.policy)
            && let Some(check) = check(self, step)
        {
            let request = PlannerRequest::Replacement {
                of_move: surge.id,
                pod: check.replacement.clone(),
            };
            self.planning.ask(step, request, Effect::CheckReplacement(check));
        }
        self.planning.is_busy()
    }
}

/// What the plan and the goals need in the cluster.
impl Run {
    pub(super) fn state_needs(&mut self, step: &mut Step<'_>, mover: &Mover) {
        let (id, moves) = (&step.requester.id, mover.moves());
        let mut needs = TaintNeeds {
            keep_empty: self.goals.nodes_to_keep_empty(step, &self.policy),
            ..step.desired.taints.needs_of(id)
        };
        // A replacement that has no node yet was predicted with the taints as they are, so none may be removed.
        let awaits_scheduler = moves.in_flight_of(id).any(Move::awaits_scheduler);
        let lifts_all = match (&self.stage, mover.current_cluster(step)) {
            (Stage::Moving, Some(cluster)) if self.planning.has_plan() => {
                needs.no_schedule = self
                    .goals
                    .nodes_needing_no_schedule(step, moves, cluster, &needs.no_schedule);
                if moves.queued(id).next().is_some() && !self.goals.launches.is_under_way() {
                    needs.steering.retain(|_| awaits_scheduler);
                    needs.steering.extend(
                        self.planning
                            .steer
                            .iter()
                            .cloned()
                            .chain(self.goals.nodes_to_steer(&self.policy)),
                    );
                }
                false
            }
            (Stage::Waiting(_) | Stage::Stopping(_), _) => step.cluster.is_ok() && !awaits_scheduler,
            (stage, _) => matches!(stage, Stage::CleaningUp(_)),
        };
        if lifts_all {
            (needs.steering, needs.no_schedule) = Default::default();
        }
        step.desired.taints.need(id, needs);
        let is_moving = matches!(self.stage, Stage::Moving);
        let nominated = is_moving.then(|| self.goals.pending_pods());
        step.desired.nominations.set(id, nominated.unwrap_or_default());
        if is_moving && self.planning.has_plan() {
            self.goals.nominate(step, moves);
        }
    }

    pub(super) fn note_refused_needs(&mut self, step: &mut Step<'_>, moves: &MoveTable) {
        let id = &step.requester.id;
        if let Some(cause) = step.desired.webhook.refusal(id) {
            let message = format!("placement.steering: Nominate cannot work: {cause}");
            self.stop(step, RunState::new(Reason::SteeringFailed, message));
        }
        if let Some(error) = step.desired.taints.refusal(id).map(str::to_owned) {
            let needs = step.desired.taints.needs_of(id);
            self.goals
                .give_up_for_refused_taint(step, view(&self.policy, moves), &needs.no_schedule, &error);
            if !needs.steering.is_empty() {
                let message =
                    format!("placement.steering needs the optional permission to get and patch nodes: {error}");
                self.stop(step, RunState::new(Reason::SteeringFailed, message));
            }
        }
    }
}
