//! A run's phase, totals and conditions, which all follow from its lists and its state.

use chrono::{DateTime, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::{clip, count, describe_problems, drain, set_degraded, size, time};
use crate::api::{Eviction, GoalKind, GoalOutcome, Outcome, Phase, RunStatus, Totals};

/// A condition's message stops naming pods at about this length.
const LISTING_BYTES: usize = 2000;
const MESSAGE_BYTES: usize = 4096;
const PODS_NAMED_PER_REASON: usize = 5;
/// The `state` of a run that has left in use a node that it was to empty.
pub const NODES_HELD: &str = "NodesHeld";

/// The reason of a run's `Complete` condition. Each belongs to one phase.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr, strum::EnumIter, strum::EnumMessage,
)]
pub enum Reason {
    /// `policyRef` names no policy yet. The run waits for a minute.
    WaitingForPolicy,
    /// Another run of the policy is in progress, or awaits approval.
    WaitingForTurn,
    /// None of the policy's windows is open.
    WaitingForWindow,
    /// The operator's cache is out of date, or it cannot read the ConfigMap `reseat-memory`. The message names the cause,
    /// most often a missing permission.
    WaitingForCluster,
    /// The policy is suspended.
    Suspended,
    /// reseat is paused. `reseat resume` ends that.
    Paused,
    /// The plan waits for `reseat approve`.
    AwaitingApproval,
    /// The message counts the moves. One that stays Surging or Evicting waits for its replacement.
    Running,
    /// The run made every move that was possible, and `state` says whether work is left. Or it answered a query, or `reseat
    /// run` found its policy suspended.
    Succeeded,
    /// The run only planned.
    DryRun,
    /// It stopped at the end of its window. The next run continues the work.
    WindowClosed,
    /// `reseat run` found reseat paused.
    StoppedByPause,
    /// It stopped at `limits.runTimeout`. The next run continues the work.
    TimedOut,
    /// `spec.cancel` was set.
    Cancelled,
    /// `spec.notAfter` has passed.
    Expired,
    /// The approval did not come in time, or was withdrawn; or `reseat run` got another plan's id.
    NotApproved,
    /// The policy was suspended.
    PolicySuspended,
    /// The policy was given a stricter `mode`.
    PolicyChanged,
    /// The policy was deleted.
    PolicyDeleted,
    /// The policy that `policyRef` names did not appear.
    PolicyNotFound,
    /// The pod that `query` names does not exist.
    PodNotFound,
    /// The run or its policy is invalid.
    InvalidSpec,
    /// The run's namespace is outside the operator's `--only-namespaces`.
    NamespaceNotServed,
    /// The namespace already had 100 waiting runs.
    TooManyRuns,
    /// The operator still could not watch the cluster at `limits.runTimeout`.
    ClusterUnreadable,
    /// The installation lacks the switch `surge`.
    SurgeNotEnabled,
    /// The installation lacks the switch `nomination`.
    NominationNotEnabled,
    /// The installation lacks the switch `interception`.
    InterceptionNotEnabled,
    /// The installation lacks the switch `replaceNodes`.
    ReplaceNodesNotEnabled,
    /// The operator may not taint nodes, or the API server cannot reach the webhook that nominates pods.
    SteeringFailed,
    /// Three pods' evictions in a row ended in an API error, or the API server allowed none at all.
    EvictionsFailed,
    /// The circuit breaker tripped on replacements that came back or found no node.
    RepeatedMisses,
    /// The circuit breaker tripped, and an evicted pod's replacement did not turn Ready, crashed or did not appear. Look
    /// at the pods that `evictions` names, and at their owners' Events.
    ReplacementsFailed,
    /// The circuit breaker tripped only on surges that were undone, so no pod was harmed. Each row's `rollback` says why.
    RepeatedRollbacks,
    /// `reseat run` found its policy backing off.
    BackingOff,
    /// The planner panicked. Please report it, with a `reseat snapshot`.
    InternalError,
}

impl Reason {
    pub fn phase(self) -> Phase {
        use Reason::*;
        match self {
            WaitingForPolicy | WaitingForTurn | WaitingForWindow | WaitingForCluster | Suspended | Paused => {
                Phase::Pending
            }
            AwaitingApproval => Phase::AwaitingApproval,
            Running => Phase::Running,
            Succeeded | DryRun | WindowClosed | StoppedByPause | TimedOut | BackingOff => Phase::Succeeded,
            Cancelled | Expired | NotApproved | PolicySuspended | PolicyChanged | PolicyDeleted => Phase::Cancelled,
            PolicyNotFound
            | PodNotFound
            | InvalidSpec
            | NamespaceNotServed
            | TooManyRuns
            | ClusterUnreadable
            | SurgeNotEnabled
            | NominationNotEnabled
            | InterceptionNotEnabled
            | ReplaceNodesNotEnabled
            | SteeringFailed
            | EvictionsFailed
            | RepeatedMisses
            | ReplacementsFailed
            | RepeatedRollbacks
            | InternalError => Phase::Failed,
        }
    }
}

/// What a run is doing or waiting for, or how it ended.
#[derive(Clone, Debug, PartialEq)]
pub struct RunState {
    pub reason: Reason,
    pub message: String,
}

impl RunState {
    pub fn planner_panicked(cause: &str) -> Self {
        Self::new(
            Reason::InternalError,
            format!("planning failed, which is a bug in reseat: {cause}"),
        )
    }

    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
        }
    }
}

/// Sets the rows of the moves, and their totals.
pub fn set_evictions(status: &mut RunStatus, rows: Vec<Eviction>) {
    let with = |outcome| rows.iter().filter(|row| row.outcome == outcome).count() as u32;
    status.totals.planned = rows.len() as u32;
    status.totals.evicted = rows.iter().filter(|row| row.outcome.is_evicted()).count() as u32;
    status.totals.moved = with(Outcome::Moved);
    status.totals.came_back = with(Outcome::CameBack);
    status.totals.stranded = with(Outcome::Stranded);
    status.totals.rolled_back = with(Outcome::RolledBack);
    status.evictions = rows;
    size::clear_row_cuts(status);
}

/// Sets the phase, and brings the conditions into line with it and with the lists.
pub fn set_state(status: &mut RunStatus, state: &RunState, now: DateTime<Utc>) {
    status.phase = state.reason.phase();
    let finished = status.phase.is_finished();
    if finished {
        status.completion_time = Some(time(now));
        status.journal = None;
    }
    status.state = Some(state_in_one_word(status, state.reason).to_owned());
    let (evicted, skipped) = (pods_evicted(status), pods_skipped(status));
    let (message, drained) = (complete_message(status, state), nodes_drained(status));
    let conditions = &mut status.conditions;
    if finished || status.start_time.is_some() {
        set_condition(
            conditions,
            "PodsEvicted",
            status.totals.evicted > 0,
            evicted.0,
            &evicted.1,
            now,
        );
        set_condition(
            conditions,
            "PodsSkipped",
            status.totals.skipped > 0,
            skipped.0,
            &skipped.1,
            now,
        );
    }
    set_degraded(conditions, &status.problems, now);
    match drained {
        Some((is_true, reason, message)) => set_condition(conditions, "NodesDrained", is_true, reason, &message, now),
        None => conditions.retain(|condition| condition.type_ != "NodesDrained"),
    }
    let reason = state.reason.into();
    set_condition(conditions, "Complete", finished, reason, &message, now);
    // The two that kstatus reads, and so Flux. By its convention they are absent unless True.
    for (kind, is_true) in [("Reconciling", !finished), ("Stalled", status.phase == Phase::Failed)] {
        if is_true {
            set_condition(conditions, kind, true, reason, &state.message, now);
        } else {
            conditions.retain(|condition| condition.type_ != kind);
        }
    }
}

fn state_in_one_word(status: &RunStatus, reason: Reason) -> &'static str {
    use Outcome::*;
    let went_wrong = |row: &Eviction| {
        matches!(row.outcome, CameBack | Stranded | NotReady | NotReplaced)
            || row.rollback.as_ref().is_some_and(|cause| cause.reason.is_failure())
    };
    match reason {
        Reason::Succeeded if held_nodes(status) > 0 => NODES_HELD,
        Reason::Succeeded if status.totals.outages > 0 => "Outage",
        Reason::Succeeded if status.evictions.iter().any(went_wrong) => "MovesFailed",
        Reason::Succeeded if status.goals.iter().any(|goal| goal.outcome == GoalOutcome::Abandoned) => "GoalsAbandoned",
        Reason::Succeeded => "Done",
        other => other.into(),
    }
}

/// The nodes that are being retired and still have pods, and those that the run began to empty and gave up.
fn held_nodes(status: &RunStatus) -> usize {
    let retiring = (status.drain.as_ref()).map_or(0, |drain| drain.nodes.saturating_sub(drain.empty) as usize);
    let goals = status.goals.iter().filter(|goal| goal.kind == GoalKind::EmptyNode);
    retiring + goals.filter(|goal| goal.outcome == GoalOutcome::Abandoned).count()
}

/// A run that succeeded may still have left its user's real question open.
fn complete_message(status: &RunStatus, state: &RunState) -> String {
    let mut clauses = vec![state.message.clone()];
    if status.phase == Phase::Succeeded {
        let is_plan = state.reason == Reason::DryRun;
        if let held @ 1.. = held_nodes(status)
            && !is_plan
        {
            let verb = if held == 1 { "is" } else { "are" };
            clauses.insert(0, format!("{} {verb} still held by pods", count(held, "node")));
        }
        clauses.extend(status.drain.iter().map(|nodes| drain::summarize_drain(nodes, is_plan)));
        clauses.extend((!status.problems.is_empty()).then(|| describe_problems(&status.problems)));
    }
    clauses.join("; ")
}

/// The status, reason and message of the condition NodesDrained.
fn nodes_drained(status: &RunStatus) -> Option<(bool, &'static str, String)> {
    let nodes = status.drain.as_ref()?;
    let is_plan = !status.phase.is_finished() || status.evictions.iter().any(|row| row.outcome == Outcome::Planned);
    let (empty, held) = (nodes.empty as usize, nodes.nodes.saturating_sub(nodes.empty) as usize);
    let mut message = drain::summarize_drain(nodes, is_plan);
    if empty > 0 {
        message += &format!(
            ": {}",
            listing(nodes.empty_nodes.iter().cloned(), empty, LISTING_BYTES / 2)
        );
    }
    if held > 0 {
        let described = nodes.held_nodes.iter().map(drain::describe_held);
        message += &format!("; not empty: {}", listing(described, held, LISTING_BYTES));
    }
    Some(match () {
        () if is_plan => (false, "Planned", message),
        () if held > 0 => (false, "PodsRemain", message),
        () => (true, "AllEmpty", message),
    })
}

/// Adds or replaces a condition. Its time changes only with its status.
pub fn set_condition(
    conditions: &mut Vec<Condition>,
    kind: &str,
    is_true: bool,
    reason: &str,
    message: &str,
    now: DateTime<Utc>,
) {
    let mut new = Condition {
        type_: kind.to_owned(),
        status: if is_true { "True" } else { "False" }.to_owned(),
        reason: reason.to_owned(),
        message: clip(message, MESSAGE_BYTES),
        last_transition_time: time(now),
        observed_generation: None,
    };
    match conditions.iter_mut().find(|old| old.type_ == kind) {
        Some(old) => {
            if old.status == new.status {
                new.last_transition_time = old.last_transition_time.clone();
            }
            *old = new;
        }
        None => conditions.push(new),
    }
}

fn pods_evicted(status: &RunStatus) -> (&'static str, String) {
    let rows = || status.evictions.iter();
    let named = |rows: &mut dyn Iterator<Item = &Eviction>, all: usize| listing(rows.map(describe), all, LISTING_BYTES);
    let Totals {
        evicted, rolled_back, ..
    } = status.totals;
    let (evicted, rolled_back) = (evicted as usize, rolled_back as usize);
    let to_come = rows().filter(|row| row.outcome != Outcome::RolledBack).count();
    if evicted > 0 {
        let pods = named(&mut rows().filter(|row| row.outcome.is_evicted()), evicted);
        ("Evicted", format!("{}: {pods}", count(evicted, "pod")))
    } else if to_come > 0 {
        let pods = named(&mut rows().filter(|row| row.outcome != Outcome::RolledBack), to_come);
        ("Planned", format!("would evict {}: {pods}", count(to_come, "pod")))
    } else if rolled_back > 0 {
        let pods = named(&mut rows(), rolled_back);
        ("NoneEvicted", format!("no pod was evicted: {pods}"))
    } else {
        ("NoneEvicted", "no pod was evicted".to_owned())
    }
}

/// `shop/web-0 (RemoveDuplicates, n2 to n1)`
fn describe(row: &Eviction) -> String {
    let to = if matches!(row.outcome, Outcome::Planned | Outcome::Surging) {
        row.predicted.first()
    } else {
        row.to.as_ref()
    };
    let path = match (&row.from, to) {
        (Some(from), Some(to)) => format!(", {from} to {to}"),
        (Some(from), None) => format!(", from {from}"),
        (None, _) => String::new(),
    };
    let outcome = match row.outcome {
        Outcome::Planned | Outcome::Evicting | Outcome::Moved | Outcome::Removed => String::new(),
        other => format!(", {other}"),
    };
    format!("{} ({}{path}{outcome})", row.pod, row.strategy)
}

fn pods_skipped(status: &RunStatus) -> (&'static str, String) {
    if status.skipped.is_empty() {
        return ("NoneSkipped", "no pod was skipped".to_owned());
    }
    let groups: Vec<String> = (status.skipped.iter())
        .map(|group| {
            let named = group.pods.iter().take(PODS_NAMED_PER_REASON).map(|pod| pod.pod.clone());
            let pods = listing(named, group.count as usize, LISTING_BYTES / status.skipped.len());
            format!("{} {} ({pods})", group.reason, group.count)
        })
        .collect();
    (
        "Skipped",
        format!(
            "{}: {}",
            count(status.totals.skipped as usize, "pod"),
            groups.join(", ")
        ),
    )
}

/// As many of the items as there is room for, and how many of `all` that leaves.
fn listing(items: impl Iterator<Item = String>, all: usize, bytes: usize) -> String {
    let mut room = bytes;
    let fitting = items.take_while(|item| room.checked_sub(item.len() + 2).inspect(|left| room = *left).is_some());
    let named: Vec<String> = fitting.collect();
    match all.saturating_sub(named.len()) {
        0 => named.join(", "),
        _ if named.is_empty() => "not named here".to_owned(),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
