//! What a drain's run says of the evictions that it was asked for.

use hashbrown::HashSet;

use super::count;
use crate::api::{EvictionRequest, Interception, Mode, RequestOutcome, RunStatus};

const USERS_NAMED: usize = 3;

/// Sets the requests, who made them, and their totals. Returns a summary, such as
/// `upgrader asked to evict 3 pods from n1: 2 surged, 1 admitted; 1 workload went down`.
pub fn set_interception(status: &mut RunStatus, mut interception: Interception) -> String {
    let (requests, mut seen) = (&interception.requests, HashSet::new());
    let users = requests.iter().map(|request| &*request.requested_by);
    let users: Vec<&str> = users.filter(|user| seen.insert(*user)).take(USERS_NAMED).collect();
    drop(seen);
    let with = |outcome| {
        requests
            .iter()
            .filter(|request| request.outcome == Some(outcome))
            .count()
    };
    let totals = &mut status.totals;
    totals.admitted = with(RequestOutcome::Admitted) as u32;
    totals.outages = requests.iter().filter(|request| request.downtime).count() as u32;
    totals.outages_prevented = requests.iter().filter(|request| prevented_outage(request)).count() as u32;

    let outcomes = {
        use RequestOutcome::*;
        [Surged, Paced, Admitted, Withdrawn, Held]
    };
    let fates = (outcomes.into_iter().filter(|outcome| with(*outcome) > 0))
        .map(|outcome| format!("{} {}", with(outcome), outcome.to_string().to_lowercase()));
    let from = interception.node.as_ref().map(|node| format!(" from {node}"));
    let mut summary = match requests.len() {
        0 => "no eviction was asked for".to_owned(),
        pods => format!(
            "{} asked to evict {}{}: {}",
            users.join(" and "),
            count(pods, "pod"),
            from.unwrap_or_default(),
            fates.collect::<Vec<_>>().join(", ")
        ),
    };
    if totals.outages > 0 {
        summary += &format!("; {} went down", count(totals.outages as usize, "workload"));
    }
    if totals.outages_prevented > 0 {
        summary += &format!("; {} prevented", count(totals.outages_prevented as usize, "outage"));
    }
    if status.mode == Some(Mode::DryRun) {
        summary += "; a dry run holds no eviction";
    }
    interception.requested_by = users.join(",");
    status.interception = Some(interception);
    summary
}

pub fn prevented_outage(request: &EvictionRequest) -> bool {
    request.last_replica && matches!(request.outcome, Some(RequestOutcome::Surged | RequestOutcome::Paced))
}

/// Such as `Admitted (NotReady): it is not Ready`.
pub fn describe_request(request: &EvictionRequest) -> String {
    let outcome = request.outcome.unwrap_or(RequestOutcome::Held);
    let reason = request.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    let downtime = (request.workload.as_ref().filter(|_| request.downtime))
        .map(|workload| format!("; {workload} was left without a Ready pod"));
    format!("{outcome}{reason}: {}{}", request.message, downtime.unwrap_or_default())
}
