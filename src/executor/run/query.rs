//! Requests to the planner that own their data, so that they can be answered on another thread.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use hashbrown::HashSet;

use crate::{
    api::{Method, Policy, SkipReason},
    cluster::{Cluster, Pod, Usage, Workload},
    executor::{
        Desired, Memory, RunIdentity, SharedState,
        memory::WorkloadQuery,
        mover::{self, Move, MoveTable},
    },
    plan::{self, Allowance, History, Plan, PlannedMove, Refusal, Request},
    report::count,
};

/// So that a run's status can list every move.
const MAX_MOVES: usize = 1000;

pub struct PlanQuery {
    cluster: Cluster,
    policy: Arc<Policy>,
    namespaces: Option<Vec<String>>,
    now: DateTime<Utc>,
    usage: Arc<Usage>,
    history: History,
    /// How many more moves may be planned, and the limit that says so.
    allowance: (usize, String),
    /// Workloads whose last move went wrong. A plan includes them only if it has no other move to make.
    going_last: HashSet<Workload>,
}

/// The check of one move, just before its eviction.
pub struct MoveCheck {
    pub(super) query: PlanQuery,
    pub(super) pod: Arc<Pod>,
    pub(super) method: Method,
    /// The strategy entries that may accept the move, to be asked in this order.
    pub(super) entries: Vec<usize>,
}

/// The check of a surge's replacement: of the node that it was scheduled onto or, while it has none, of its spec.
pub struct ReplacementCheck {
    pub(super) query: PlanQuery,
    pub(super) old: Arc<Pod>,
    pub(super) replacement: Arc<Pod>,
    /// The label of the strategy entry that selected the old pod.
    pub(super) strategy: String,
}

/// What a query is built from, besides the run's own history.
pub(super) struct Sources<'a> {
    pub cluster: &'a Cluster,
    pub moves: &'a MoveTable,
    pub memory: &'a Memory,
    pub desired: &'a Desired,
    pub now: DateTime<Utc>,
}

impl PlanQuery {
    /// The query of a run that has made no move.
    pub fn first(
        shared: &mut SharedState,
        run: &RunIdentity,
        policy: Arc<Policy>,
        usage: Arc<Usage>,
        cluster: &Cluster,
        now: DateTime<Utc>,
    ) -> Self {
        shared.mover.observe_cluster(cluster, now);
        let sources = Sources {
            cluster,
            moves: shared.mover.moves(),
            memory: &shared.memory,
            desired: &shared.desired,
            now,
        };
        Self::new(run, policy, usage, History::default(), &sources, Subject::WholePlan)
    }

    /// Adds to the history the run's moves, all runs' moves in flight and taints, the cooldowns and the back-offs.
    pub(super) fn new(
        run: &RunIdentity,
        policy: Arc<Policy>,
        usage: Arc<Usage>,
        mut history: History,
        sources: &Sources<'_>,
        subject: Subject<'_>,
    ) -> Self {
        let &Sources {
            cluster,
            moves,
            memory,
            desired,
            now,
        } = sources;
        let (limits, started) = (&policy.limits, moves.started(&run.id));
        let assumed = || started.iter().filter(|moved| subject.assumes(moved));
        history.evictions = assumed().map(|moved| moved.past_eviction()).collect();
        history.in_flight = moves
            .in_flight()
            .filter(|moved| subject.assumes(moved))
            .filter_map(Move::in_flight_move)
            .collect();
        for moved in moves.of(&run.id) {
            history
                .refused
                .extend(mover::pod_refusal(moved, limits).map(|refusal| (moved.uid().into(), refusal)));
            let refusal = mover::workload_refusal(moved, limits);
            history
                .blocked
                .extend(refusal.and_then(|refusal| Some((moved.spec.old.workload.clone()?, refusal))));
        }
        history.steered = desired.taints.steered_only_by(&run.id);
        history.goal_nodes_of_others = desired.goal_nodes.of_others(&run.id).flatten().cloned().collect();
        memory.add_emptied_nodes(&mut history, now);
        memory.add_launch_back_offs(&mut history, now);
        let only = match subject {
            Subject::OneMove(workload) => workload,
            _ => None,
        };
        let asking = WorkloadQuery {
            cluster,
            run: &run.id,
            cooldown: limits.workload_cooldown(),
            now,
        };
        memory.add_back_offs(&mut history, only, &asking);

        // Every row of the status counts, also that of a move that was rolled back.
        let rows = history.evictions.len() + started.iter().filter(|moved| moved.record().rollback.is_some()).count();
        let going_last = match subject {
            Subject::WholePlan => going_last(sources, run, &history),
            _ => HashSet::new(),
        };
        let rate = limits.rate;
        let mut query = Self {
            cluster: cluster.clone(),
            namespaces: run.namespaces.clone(),
            allowance: (
                MAX_MOVES.saturating_sub(rows),
                format!("a run makes at most {MAX_MOVES} moves"),
            ),
            policy,
            now,
            usage,
            history,
            going_last,
        };
        if let Some(rate) = rate {
            let uncounted = assumed().filter(|moved| !moved.is_evicted()).count();
            let cause = format!(
                "limits.rate allows {} per {}",
                count(rate.evictions as usize, "eviction"),
                rate.per
            );
            query.limit_to(
                memory.rate_left(&run.policy_key(), rate, now).saturating_sub(uncounted),
                cause,
            );
        }
        query
    }

    pub(super) fn limit_to(&mut self, moves: usize, cause: String) {
        if moves < self.allowance.0 {
            self.allowance = (moves, cause);
        }
    }

    pub fn plan(&self) -> Plan {
        self.plan_without_failed_workloads()
            .unwrap_or_else(|| plan::plan(&self.request()))
    }

    /// None if it is those workloads' turn.
    fn plan_without_failed_workloads(&self) -> Option<Plan> {
        let mut history = (!self.going_last.is_empty()).then(|| self.history.clone())?;
        history.blocked.extend(self.going_last.iter().map(|workload| {
            let message = format!("the last move of {workload} went wrong, so it is moved after all other workloads");
            (workload.clone(), Refusal::new(SkipReason::BackingOff, message))
        }));
        let plan = plan::plan(&Request {
            history: &history,
            ..self.request()
        });
        // A goal that such a workload stands in the way of may be skipped for another reason.
        let may_have_left_some_out = self.policy.strategies.iter().any(|entry| entry.strategy.has_goals())
            || plan
                .skips
                .iter()
                .any(|skip| skip.refusal.reason == SkipReason::BackingOff);
        (!plan.moves.is_empty() || !may_have_left_some_out).then_some(plan)
    }

    pub fn request(&self) -> Request<'_> {
        Request {
            cluster: &self.cluster,
            policy: &self.policy,
            namespaces: self.namespaces.as_deref(),
            now: self.now,
            usage: &self.usage,
            history: &self.history,
            allowance: Allowance {
                moves: self.allowance.0,
                cause: &self.allowance.1,
            },
        }
    }
}

/// The workloads that failed and whose back-off is over, unless the run has come to them already.
fn going_last(sources: &Sources<'_>, run: &RunIdentity, history: &History) -> HashSet<Workload> {
    let may_move = |workload: &Workload| {
        run.may_evict_in(&workload.namespace)
            && !history.blocked.contains_key(workload)
            && !history.cooling_down.contains_key(workload)
    };
    let failed: HashSet<Workload> = sources.memory.failed_workloads().filter(may_move).collect();
    let mut open = (sources.moves.of(&run.id)).filter(|moved| moved.is_queued() || moved.is_in_flight());
    let is_their_turn = open.any(|moved| (moved.spec.old.workload.as_ref()).is_some_and(|own| failed.contains(own)));
    if is_their_turn { HashSet::new() } else { failed }
}

/// What a query is about.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    WholePlan,
    /// With the one workload whose cooldown and back-off matter, if the others' do not.
    OneMove(Option<&'a Workload>),
    /// With the UID of the surge's old pod.
    Replacement(&'a str),
}

impl Subject<'_> {
    /// Whether the query takes the move as made. An eviction that may not have happened is still to be
    /// planned, but a check must assume that it has.
    fn assumes(self, started: &Move) -> bool {
        started.record().rollback.is_none()
            && match self {
                Self::WholePlan => started.is_evicted() || started.is_surging(),
                Self::OneMove(_) => true,
                Self::Replacement(own) => own != started.uid(),
            }
    }
}

impl ReplacementCheck {
    pub fn check(&self) -> Result<(), Refusal> {
        let check = match self.replacement.node {
            Some(_) => plan::check_landing,
            None => plan::check_altered,
        };
        check(&self.query.request(), &self.old, &self.replacement, &self.strategy)
    }
}

impl MoveCheck {
    /// The move as it would be made now, or why it must not be.
    pub fn check(&self) -> Result<Box<PlannedMove>, Refusal> {
        let (moves_left, cause) = &self.query.allowance;
        if *moves_left == 0 {
            return Err(Refusal::new(SkipReason::LimitReached, cause.as_str()));
        }
        let check = |entry: &usize| {
            let checked = plan::recheck(&self.query.request(), &self.pod, *entry, self.method)?;
            // Only a new plan, which the status shows and someone may have to approve, can drop a surge.
            if self.method == Method::Surge && checked.method != Method::Surge {
                let cause = checked
                    .why_not_surge
                    .as_deref()
                    .unwrap_or("the pod is no longer Ready, or the policy has changed");
                let message = format!("a surge was planned, but {cause}");
                return Err(Refusal::new(SkipReason::Changed, message));
            }
            Ok(Box::new(checked))
        };
        let mut verdicts = self.entries.iter().map(check);
        let first = verdicts.next().unwrap_or_else(|| {
            Err(Refusal::new(
                SkipReason::Changed,
                "the policy no longer has its strategy",
            ))
        });
        first.or_else(|refusal| verdicts.find_map(Result::ok).ok_or(refusal))
    }
}
