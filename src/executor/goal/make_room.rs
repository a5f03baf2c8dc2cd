//! The goal of making room for a Pending pod.
//!
//! The pod is nominated to its node, so that the scheduler keeps its room from pods of equal or lower priority. But the
//! scheduler clears that nomination at each failed attempt. If another Pending pod would fit before all the room is
//! free, the node therefore also gets a NoSchedule taint until then.

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};

use super::tracked::{Ending, GoalStep, TrackedGoal};
use crate::{
    api::{GoDuration, SkipReason},
    cluster::{Cluster, Sym},
    executor::{Nominee, PodAction, PodChange, PodRef},
};

/// How long the scheduler gets to bind a Pending pod once its room is free. Its longest back-off is 10 seconds.
const SCHEDULING_TIMEOUT: TimeDelta = TimeDelta::seconds(30);
/// How long a node keeps that taint, once its room is free, for a nomination that does not appear.
const NOMINATION_TIMEOUT: TimeDelta = TimeDelta::seconds(3);

pub(super) fn ending(cluster: &Cluster, tracked: &TrackedGoal, now: DateTime<Utc>) -> Option<Ending> {
    let Some(pod) = tracked.pending_pod(cluster) else {
        return Some(Ending::abandoned(SkipReason::Changed, "the Pending pod has gone"));
    };
    match (&pod.node, tracked.step) {
        (Some(node), _) => Some(Ending::reached(format!("the pod was scheduled onto {node}"))),
        (None, GoalStep::Cleared { since }) if now - since >= SCHEDULING_TIMEOUT => {
            let timeout = GoDuration::from(SCHEDULING_TIMEOUT);
            let message =
                format!("the room was made, but the pod was not scheduled within {timeout}; its Events say why");
            Some(Ending::abandoned(SkipReason::NoRoomMade, message))
        }
        _ => None,
    }
}

/// Whether the goal's node needs the NoSchedule taint now. `tainted` are the nodes that have it.
pub(super) fn needs_taint(
    tracked: &TrackedGoal,
    cluster: &Cluster,
    tainted: &BTreeSet<Sym>,
    now: DateTime<Utc>,
) -> bool {
    let GoalStep::Cleared { since } = tracked.step else {
        return tracked.status.holds_node;
    };
    let is_nominated = tracked
        .pending_pod(cluster)
        .is_some_and(|pod| pod.nominated == Some(tracked.node()));
    tracked.status.holds_node && tainted.contains(&tracked.node()) && !is_nominated && now - since < NOMINATION_TIMEOUT
}

pub(super) fn missing_nomination(cluster: &Cluster, tracked: &TrackedGoal) -> Option<PodChange> {
    let pod = tracked
        .pending_pod(cluster)
        .filter(|pod| pod.is_unschedulable() && pod.nominated.is_none())?;
    Some(PodChange {
        pod: PodRef::of(pod),
        action: PodAction::Nominate(Nominee::of(pod, tracked.node())),
    })
}

/// For a goal that is given up. If this change is lost, the scheduler clears the nomination at its next attempt, or
/// else a sweep does.
pub(super) fn withdrawal(cluster: &Cluster, tracked: &TrackedGoal) -> Option<PodChange> {
    let pod = tracked
        .pending_pod(cluster)
        .filter(|pod| pod.node.is_none() && pod.nominated == Some(tracked.node()))?;
    Some(PodChange {
        pod: PodRef::of(pod),
        action: PodAction::WithdrawNomination,
    })
}
