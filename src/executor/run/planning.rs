//! The run's dealings with the planner: the one request that is under way, the last plan, and how far that is out of date.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use chrono::{DateTime, Utc};

use super::usage::CachedUsage;
use crate::{
    api::{Policy, SkipReason},
    cluster::{Cluster, Pod, Sym},
    executor::{
        Effect, Step,
        mover::{Move, MoveEvent, MoveId},
    },
    plan::{Baseline, Skip},
};

/// A plan that takes no longer than this is made again whenever it is out of date.
const CHEAP_PLAN: Duration = Duration::from_millis(250);
/// After a slower one, the run goes on for this many times as long before it plans again.
const PAUSE_PER_PLAN: u32 = 4;

#[derive(Default)]
pub struct Planning {
    request: Option<PlannerRequest>,
    pub usage: CachedUsage,
    /// The nodes that must carry the steering taint while the planned moves are made.
    pub steer: BTreeSet<Sym>,
    /// The pods that the last plan skipped.
    skips: Vec<Skip>,
    /// None until the first plan.
    baseline: Option<Baseline>,
    /// The nodes that were about to end at the last step.
    ending_nodes: Option<BTreeSet<Sym>>,
    changes: Changes,
    /// `changes` as they were when the last plan was asked for.
    seen_by_plan: Changes,
    /// Expensive plans are spaced out.
    next_plan: DateTime<Utc>,
}

pub enum PlannerRequest {
    Usage {
        since: DateTime<Utc>,
    },
    FreePlanner,
    /// `seen` is what had happened when the plan was asked for.
    Plan {
        seen: Changes,
    },
    Check(MoveId),
    Replacement {
        of_move: MoveId,
        pod: Arc<Pod>,
    },
    /// Any of these, made under a policy that has been edited since. Its answer is dropped.
    Obsolete,
}

/// Counts of what has happened in the run.
#[derive(Clone, Copy, Default)]
pub struct Changes {
    /// A move or a goal got further.
    progress: u64,
    /// Something turned out other than the plan assumed.
    surprises: u64,
}

/// Asking.
impl Planning {
    pub fn is_busy(&self) -> bool {
        self.request.is_some()
    }

    pub fn ask(&mut self, step: &mut Step<'_>, request: PlannerRequest, effect: Effect) {
        self.request = Some(request);
        step.effects.push(effect);
    }

    /// The request that has just been answered.
    pub fn take_request(&mut self) -> Option<PlannerRequest> {
        self.request.take()
    }

    /// Whether the usage figures are current, or not needed. If neither, it asks for them.
    pub fn ensure_usage(&mut self, step: &mut Step<'_>, policy: &Arc<Policy>) -> bool {
        let is_current = self.usage.is_current(policy, step.now);
        if !is_current && self.usage.may_be_read(step.now) {
            self.ask(
                step,
                PlannerRequest::Usage { since: step.now },
                Effect::ReadUsage(policy.clone()),
            );
        }
        is_current
    }

    /// The query is built only once a planner is free, so that it is about the present.
    pub fn request_plan(&mut self, step: &mut Step<'_>, policy: &Arc<Policy>) {
        if self.ensure_usage(step, policy) {
            self.ask(step, PlannerRequest::FreePlanner, Effect::WaitForPlanner);
        }
    }

    pub fn changes(&self) -> Changes {
        self.changes
    }

    /// For an edited policy. An approved plan keeps its steering taints.
    pub fn start_over(&mut self, is_approved: bool) {
        *self = Self {
            request: self.request.take().map(|_| PlannerRequest::Obsolete),
            steer: if is_approved {
                std::mem::take(&mut self.steer)
            } else {
                BTreeSet::new()
            },
            ..Self::default()
        };
    }
}

/// The last plan.
impl Planning {
    pub fn note_plan(
        &mut self,
        skips: Vec<Skip>,
        baseline: Baseline,
        seen: Changes,
        took: Duration,
        now: DateTime<Utc>,
    ) {
        self.baseline.get_or_insert(baseline);
        (self.skips, self.seen_by_plan) = (skips, seen);
        self.next_plan = if took > CHEAP_PLAN {
            now + took * PAUSE_PER_PLAN
        } else {
            now
        };
    }

    /// After a panic of the planner, so that the clean-up does not ask for a plan again.
    pub fn do_without_plan(&mut self) {
        self.baseline.get_or_insert_default();
    }

    pub fn has_plan(&self) -> bool {
        self.baseline.is_some()
    }

    pub fn baseline(&self) -> Option<&Baseline> {
        self.baseline.as_ref()
    }

    pub fn skips(&self) -> &[Skip] {
        &self.skips
    }

    /// Whether a pod was skipped for a reason that may go away when the old pods have stopped.
    pub fn may_yet_find_room(&self) -> bool {
        use SkipReason::*;
        let temporary = [
            NoNodeFits,
            WouldComeBack,
            WouldNotHelp,
            WouldReduceResilience,
            NodeNotEmptied,
            DisruptionBudget,
            UnsettledWorkload,
        ];
        self.skips.iter().any(|skip| temporary.contains(&skip.refusal.reason))
    }

    pub fn note(&mut self, moved: &Move, event: &MoveEvent) {
        use MoveEvent::*;
        let (is_progress, is_surprise) = match *event {
            Released | Evicted | Settled => (true, false),
            ReplacementChanged { is_as_assumed } => (true, !is_as_assumed),
            Finished { went_wrong } => (true, went_wrong),
            Diverged | UndoBegan | ReplacementCrashed | Dropped | GivenUp(_) => (false, true),
            Requeued => (
                false,
                moved.spec.plan.as_ref().is_some_and(|origin| origin.is_superseded),
            ),
            ServerFailing(_) | InDoubt => (false, false),
        };
        self.changes.progress += u64::from(is_progress);
        self.changes.surprises += u64::from(is_surprise);
    }

    /// The pods of a node that has just got its interruption notice cannot wait for the moves in flight to end.
    pub fn note_ending_nodes(&mut self, cluster: &Cluster, now: DateTime<Utc>) {
        let ending = cluster.nodes().iter().filter(|state| state.node.is_about_to_end(now));
        let ending: BTreeSet<Sym> = ending.map(|state| state.node.name.clone()).collect();
        if self.ending_nodes.as_ref().is_some_and(|known| !ending.is_subset(known)) {
            self.note_surprise();
        }
        self.ending_nodes = Some(ending);
    }

    pub fn note_progress(&mut self) {
        self.changes.progress += 1;
    }

    pub fn note_surprise(&mut self) {
        self.changes.surprises += 1;
    }

    pub fn has_progressed(&self) -> bool {
        self.changes.progress > self.seen_by_plan.progress
    }

    pub fn is_outdated(&self) -> bool {
        self.changes.surprises > self.seen_by_plan.surprises
    }

    pub fn is_plan_due(&self, now: DateTime<Utc>) -> bool {
        now >= self.next_plan
    }
}
