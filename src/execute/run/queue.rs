//! The moves that are still to be made: which comes next, and when to plan again.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use hashbrown::{HashMap, HashSet};

use super::{Action, Run};
use crate::{
    api::{Policy, SkipReason},
    execute::{Interrupted, RunEvent, RunOwner, ledger::LedgerSnapshot, pacing},
    plan::{Baseline, History, Move, Refusal, Skip},
    report,
};

/// A plan that takes no longer is simply made again whenever it is out of date.
const CHEAP_PLAN: Duration = Duration::from_millis(250);
/// After a dearer one, the run goes on for so many times as long before it plans again.
const REST_AFTER_PLAN: u32 = 4;
/// How often a move may fail its check on a fresh plan. The first failure may be a race with another run.
const STRIKES: u8 = 2;

#[derive(Default)]
pub struct Queue {
    pub steps: Vec<Step>,
    /// Those of the last plan.
    pub skips: Vec<Skip>,
    baseline: Option<Baseline>,
    /// Whether this run's moves have got any further since the last plan.
    progressed: bool,
    /// Whether something has turned out other than the last plan assumed.
    outdated: bool,
    next_plan: DateTime<Utc>,
    /// By UID, since they must outlast a plan.
    setbacks: HashMap<String, Setbacks>,
}

pub struct Step {
    pub planned: Move,
    /// It failed its check, and is not tried again until an old pod has gone or there is a new plan.
    parked: bool,
}

#[derive(Default)]
pub struct Setbacks {
    strikes: u8,
    /// Evictions that the API server put off.
    pub attempts: u32,
    pub retry_at: DateTime<Utc>,
}

impl From<Move> for Step {
    fn from(planned: Move) -> Self {
        Self { planned, parked: false }
    }
}

impl Queue {
    pub fn is_unplanned(&self) -> bool {
        self.baseline.is_none()
    }

    pub fn note_progress(&mut self) {
        self.progressed = true;
    }

    pub fn note_surprise(&mut self) {
        self.outdated = true;
    }

    pub fn unpark(&mut self) {
        self.steps.iter_mut().for_each(|step| step.parked = false);
    }

    pub fn remove(&mut self, uid: &str) {
        self.steps.retain(|step| *step.planned.pod.uid != *uid);
    }

    pub fn setbacks(&mut self, uid: &str) -> &mut Setbacks {
        self.setbacks.entry_ref(uid).or_default()
    }
}

impl<H: RunOwner> Run<'_, H> {
    /// `idle` says that none of this run's moves is under way.
    pub(super) fn next_in_queue(&mut self, view: &LedgerSnapshot, idle: bool) -> Action {
        if self.queue.is_unplanned() {
            return Action::Plan;
        }
        let (outdated, progressed) = (
            self.queue.outdated && !self.approved,
            self.queue.progressed && !self.approved,
        );
        let rested = view.now >= self.queue.next_plan;
        if outdated && rested {
            return Action::Plan;
        }
        if self.underway.len() < self.terms.policy.limits.in_flight()
            && view.now >= self.paused_until
            && let Some(index) = self.first_due(view)
        {
            return Action::Evict(index);
        }
        if !idle || self.queue.steps.iter().any(|step| !step.parked) {
            return Action::Wait;
        }
        // Nothing is left that could be done on this plan.
        let quiet = self.lingering == 0;
        if outdated || progressed {
            return if rested || quiet { Action::Plan } else { Action::Wait };
        }
        if self.queue.steps.is_empty() && (quiet || self.approved || !self.may_yet_find_room()) {
            return Action::End;
        }
        if quiet {
            self.queue.unpark();
        }
        Action::Wait
    }

    /// Whether a pod was skipped for a reason that may go with the old pods.
    fn may_yet_find_room(&self) -> bool {
        use SkipReason::*;
        let passing = [
            NoNodeFits,
            WouldComeBack,
            WouldNotHelp,
            NodeNotEmptied,
            DisruptionBudget,
            UnsettledWorkload,
        ];
        self.queue
            .skips
            .iter()
            .any(|skip| passing.contains(&skip.refusal.reason))
    }

    fn first_due(&self, view: &LedgerSnapshot) -> Option<usize> {
        // Pacing counts a workload's pods, which is too dear to repeat for each of a large workload's steps.
        let mut busy = HashSet::new();
        self.queue.steps.iter().position(|Step { planned, parked }| {
            let kin = planned
                .workload
                .as_ref()
                .map(|workload| (workload, planned.pod.is_ready()));
            if *parked || busy.contains(&kin) || !self.is_free(view, planned) {
                return false;
            }
            let waits = pacing::must_wait(view, planned, &self.terms.policy.limits);
            busy.extend((waits && kin.is_some()).then_some(kin));
            !waits
        })
    }

    pub(super) fn is_due(&self, view: &LedgerSnapshot, step: &Move) -> bool {
        self.is_free(view, step) && !pacing::must_wait(view, step, &self.terms.policy.limits)
    }

    fn is_free(&self, view: &LedgerSnapshot, step: &Move) -> bool {
        let uid = &*step.pod.uid;
        self.queue
            .setbacks
            .get(uid)
            .is_none_or(|setbacks| view.now >= setbacks.retry_at)
            && !self.engine.ledger.is_reserved_by_another(&self.job.id, uid)
    }

    /// Deals with a move that failed its check. It is given up only when nothing that this run did can be the cause.
    pub(super) fn set_aside(&mut self, step: &Move, refusal: Refusal) {
        tracing::debug!(pod = step.pod.key(), reason = %refusal.reason, "check failed: {}", refusal.message);
        let uid = &*step.pod.uid;
        let quiet = self.underway.is_empty() && self.lingering == 0;
        let fresh = !self.queue.progressed;
        if quiet && fresh {
            self.queue.setbacks(uid).strikes += 1;
        }
        if quiet && (self.approved || self.queue.setbacks(uid).strikes >= STRIKES) {
            return self.refuse(step, refusal);
        }
        // If the plan is fresh and moves are under way, planning again would only give the same move.
        self.queue.outdated |= quiet || !fresh;
        self.queue
            .steps
            .iter_mut()
            .filter(|step| *step.planned.pod.uid == *uid)
            .for_each(|step| step.parked = true);
    }

    pub(super) fn history(&self) -> History {
        let refused = self
            .refused
            .iter()
            .map(|(uid, refused)| (Box::from(&**uid), refused.refusal.clone()));
        History {
            started: Some(self.started),
            baseline: self.queue.baseline.clone(),
            evictions: self.evicted.iter().map(|(_, made)| made.clone()).collect(),
            blocked: self.halted.clone(),
            refused: refused.collect(),
            ..History::default()
        }
    }

    pub(super) async fn plan(&mut self) -> Result<(), Interrupted> {
        let (engine, job) = (self.engine, self.job);
        let question = |view: &LedgerSnapshot| {
            self.follow(view);
            engine.question(job, &self.terms, view, self.history(), None)
        };
        let (plan, took) = engine.plan(job.lane(), question).await?;
        self.host.observe(RunEvent::Planned(took));
        let moves: Vec<Move> = plan.moves().cloned().collect();
        tracing::debug!(moves = moves.len(), skips = plan.skips.len(), ?took, "planned");

        if self.nodes.is_empty() && job.tenant.is_none() {
            self.nodes = plan.nodes;
            // A resumed run knows better what the nodes were like at its start.
            for stored in &self.status.nodes {
                if let Ok(at) = self.nodes.binary_search_by(|node| node.name.cmp(&stored.name)) {
                    self.nodes
                        .get_mut(at)
                        .into_iter()
                        .for_each(|node| node.before.clone_from(&stored.before));
                }
            }
            report::set_nodes(&mut self.status, self.nodes.clone(), job.caps);
        }
        self.status.strategies = plan.strategies;
        let queue = &mut self.queue;
        queue.skips = plan.skips;
        if self.approved {
            let approved: HashSet<&str> = queue.steps.iter().map(|step| &*step.planned.pod.uid).collect();
            let refusal = Refusal::new(SkipReason::NotApproved, "the approved plan does not list this pod");
            let others = moves.into_iter().filter(|step| !approved.contains(&*step.pod.uid));
            queue.skips.extend(others.map(|step| Skip {
                pod: step.pod,
                entry: step.entry,
                refusal: refusal.clone(),
            }));
        } else {
            queue.steps = moves.into_iter().map(Step::from).collect();
            self.steer = plan.steer.into_iter().filter(|_| job.tenant.is_none()).collect();
        }
        queue.baseline.get_or_insert(plan.baseline);
        (queue.progressed, queue.outdated) = (false, false);
        queue.next_plan = Utc::now()
            + if took > CHEAP_PLAN {
                took * REST_AFTER_PLAN
            } else {
                Duration::ZERO
            };
        self.unrecorded = true;
        Ok(())
    }

    /// Goes on under an edited policy, whose entries may no longer be the ones that the plan refers to.
    pub(super) fn adopt(&mut self, policy: Arc<Policy>) {
        let old = std::mem::replace(&mut self.terms.policy, policy);
        if old == self.terms.policy {
            return;
        }
        tracing::info!("the policy has changed; planning again");
        let steps = std::mem::take(&mut self.queue).steps;
        if self.approved {
            for step in steps {
                let strategy = report::label(&old, step.planned.entry);
                self.enqueue_approved(step.planned, strategy);
            }
        }
    }

    /// Queues an approved move under the entry that now has the strategy's name.
    pub(super) fn enqueue_approved(&mut self, step: Move, strategy: &str) {
        match self
            .terms
            .policy
            .strategies
            .iter()
            .position(|entry| entry.label() == strategy)
        {
            Some(entry) => self.queue.steps.push(Move { entry, ..step }.into()),
            None => {
                let refusal = Refusal::new(SkipReason::Changed, format!("the policy no longer has {strategy}"));
                self.refuse_named(&step.pod.uid, &step.pod.key(), strategy, refusal);
            }
        }
    }
}
