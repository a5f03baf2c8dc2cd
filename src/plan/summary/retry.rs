//! When a run should be repeated, because a cooldown, a back-off or a tenant's freeze has ended, or a tenant's window opens.

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};

use crate::{
    api::SkipReason,
    cluster::Sym,
    plan::{Plan, simulation::ProjectedCluster},
};

/// One run moves its workloads at slightly different times. Those whose waits end this close together share a retry.
const GATHERED: TimeDelta = TimeDelta::minutes(1);

pub fn retry_after(projected: &ProjectedCluster<'_>, plan: &Plan) -> Option<DateTime<Utc>> {
    use SkipReason::{BackingOff, Cooldown, UnsettledWorkload};
    let history = projected.request.history;
    // A workload that has just been moved may still be starting its pod, which is reported before its cooldown.
    let waiting =
        (plan.skips.iter()).filter(|skip| matches!(skip.refusal.reason, Cooldown | BackingOff | UnsettledWorkload));
    let of_workloads = waiting.filter_map(|skip| {
        let workload = projected.cluster.workload_of(&skip.pod)?;
        history.blocked.get(&workload).or(history.cooling_down.get(&workload))
    });
    let skipped_goals = (plan.goals.iter()).filter(|goal| goal.reason.as_deref() == Some(BackingOff.into()));
    let of_nodes = skipped_goals.filter_map(|goal| history.nodes_backing_off.get(&Sym::from(&*goal.subject)));
    let ends: Vec<_> = of_workloads
        .chain(of_nodes)
        .chain(plan.skips.iter().map(|skip| &skip.refusal))
        .filter_map(|refusal| refusal.until)
        .collect();
    let first = *ends.iter().min()?;
    let last_gathered = ends.into_iter().filter(|end| *end - first <= GATHERED).max()?;
    // A status has whole seconds, and the retry must not come early.
    last_gathered.trunc_subsecs(0).checked_add_signed(TimeDelta::seconds(1))
}
