//! Gives up the moves that other requesters keep from starting, so that no run's long timeouts can stall another.

use chrono::TimeDelta;
use hashbrown::{HashMap, HashSet};

use super::{Admission, pacing};
use crate::{
    api::{GoDuration, SkipReason},
    cluster::Cluster,
    executor::{
        Step,
        mover::{Move, MoveId, MoveTable},
    },
    plan::Refusal,
};

/// How long another requester's replacement gets to start. The wait for it to be stable comes on top.
const PATIENCE: TimeDelta = TimeDelta::seconds(30);

/// Call it when none of the requester's queued moves can start.
pub fn give_up_after_waiting(admission: &Admission, table: &mut MoveTable, step: &Step<'_>, cluster: &Cluster) {
    let waiting = waiting_for_others(admission, table, step, cluster);
    let patience = PATIENCE + step.limits.stable_for();
    for queued in table.of_mut(&step.requester.id).filter(|moved| moved.is_queued()) {
        let since = queued.attempts.waiting_for_others_since.unwrap_or(step.now);
        queued.attempts.waiting_for_others_since = waiting.contains(&queued.id).then_some(since);
        if waiting.contains(&queued.id) && step.now - since >= patience {
            let message = format!(
                "it waited {} for another run, which is moving pods of its workload, PodDisruptionBudget or ResourceQuota",
                GoDuration::from(patience)
            );
            let refusal = Refusal::new(SkipReason::OtherRunInProgress, message);
            queued.attempts.final_refusal = Some(refusal.clone());
            queued.give_up(refusal, step.now);
        }
    }
}

fn waiting_for_others(admission: &Admission, table: &MoveTable, step: &Step<'_>, cluster: &Cluster) -> HashSet<MoveId> {
    let requester = &step.requester.id;
    let others: Vec<&Move> = table.unsettled().filter(|moved| !moved.is_of(requester)).collect();
    let (busy, mut paced): (HashSet<&str>, _) = (table.busy_pods(requester).collect(), HashMap::new());
    let waiting = table.queued(requester).filter(|queued| {
        // A requested move has a deadline of its own.
        let Some(pod) = queued.spec.old.pod.as_ref().filter(|_| !queued.spec.is_requested) else {
            return false;
        };
        let must_wait = || pacing::must_wait(&others, cluster, &queued.spec, pod, step.limits);
        admission.reservations.is_of_another(requester, queued.uid())
            || busy.contains(queued.uid())
            || match pacing::group(&queued.spec, pod) {
                Some(group) => *paced.entry(group).or_insert_with(must_wait),
                None => must_wait(),
            }
    });
    waiting.map(|queued| queued.id).collect()
}
