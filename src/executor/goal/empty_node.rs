//! The goal of emptying a node, so that an autoscaler can remove it.

use chrono::TimeDelta;

use super::tracked::Ending;
use crate::{
    api::{GoalKind, GoalStatus, Policy},
    cluster::Cluster,
    executor::Step,
    plan,
};

/// For a goal that has no move in flight, and whose old pods have gone.
pub(super) fn ending(cluster: &Cluster, policy: &Policy, goal: &GoalStatus) -> Option<Ending> {
    plan::is_emptied(cluster, policy, goal).then(|| Ending::reached(String::new()))
}

/// How long the node has the keep-empty taint once it is empty.
fn tainted_for(policy: &Policy, goal: &GoalStatus) -> TimeDelta {
    let entry =
        (policy.strategies.iter()).find(|entry| goal.kind == GoalKind::EmptyNode && entry.label() == goal.strategy);
    entry
        .and_then(|entry| entry.strategy.keeps_nodes_empty_for())
        .unwrap_or_default()
}

/// Whether the goal is to empty a node that then gets the keep-empty taint.
pub(super) fn keeps_empty(policy: &Policy, goal: &GoalStatus) -> bool {
    !tainted_for(policy, goal).is_zero()
}

/// So that no policy fills the node again at once, or keeps emptying it in vain.
pub(super) fn remember(step: &mut Step<'_>, policy: &Policy, reached: &GoalStatus) {
    (step.memory).record_emptied(
        &reached.subject,
        &step.requester.id,
        tainted_for(policy, reached),
        step.now,
    );
}
