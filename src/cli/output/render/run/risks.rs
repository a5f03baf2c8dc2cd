//! What a plan changes for resilience, and which of its moves evict a pod before its replacement runs.

use std::cmp::Reverse;

use super::{
    super::page::Page,
    Detail,
    moves::{WorkloadMoves, by_workload},
};
use crate::{
    api::{Eviction, Method, RunStatus, WorkloadList},
    report::count,
};

pub fn write(page: &mut Page, status: &RunStatus, detail: Detail) {
    let lines = resilience(status);
    if !lines.is_empty() {
        page.heading("Resilience");
    }
    lines.iter().for_each(|line| page.item(2, line));
    let Some((heading, workloads)) = evicted_first(status) else {
        return;
    };
    page.heading(&heading);
    let (shown, rest) = detail.first(workloads, 5, "workload");
    for (workload, what) in shown {
        page.item(2, &format!("{workload}: {what}"));
    }
    rest.iter().for_each(|rest| page.paragraph(2, rest));
}

/// What gets worse comes first.
pub fn resilience(status: &RunStatus) -> Vec<String> {
    let Some(changes) = &status.resilience else {
        return Vec::new();
    };
    let line = |(list, place): (&WorkloadList, &str)| {
        let verb = if list.count == 1 { "ends" } else { "end" };
        let workloads = count(list.count as usize, "workload");
        let names = first_and_more(list.names.first()?, list.count as usize);
        Some(format!("{workloads} {verb} up {place}: {names}"))
    };
    let worse = [
        (&changes.only_on_spot, "wholly on spot nodes"),
        (&changes.fewer_zones, "in fewer zones"),
        (&changes.fewer_nodes, "on fewer nodes"),
    ];
    let mut lines = Vec::from_iter(worse.into_iter().filter_map(line));
    if lines.is_empty() {
        lines.push("No workload ends up in fewer zones or on fewer nodes.".to_owned());
    }
    let better = [
        (&changes.more_zones, "in more zones"),
        (&changes.more_nodes, "on more nodes"),
    ];
    lines.extend(better.into_iter().filter_map(line));
    let abrupt = by_workload(Vec::from_iter(status.evictions.iter().filter(|row| row.no_pre_stop)));
    lines.extend(abrupt.first().map(|first| {
        let verb = if abrupt.len() == 1 { "has" } else { "have" };
        let workloads = count(abrupt.len(), "workload");
        let names = first_and_more(&first.name, abrupt.len());
        format!("{workloads} {verb} no preStop hook, so connections may fail: {names}")
    }));
    let requests = status.saving.as_ref().and_then(|saving| saving.requests.as_ref());
    lines.extend(requests.map(|requests| {
        let pairs = requests.before.iter().zip(requests.after.values());
        let shares =
            Vec::from_iter(pairs.map(|((resource, before), after)| format!("{resource} {before}% -> {after}%")));
        format!("Requests, as a share of the fleet: {}", shares.join(", "))
    }));
    lines
}

fn first_and_more(first: &str, all: usize) -> String {
    match all {
        0 | 1 => first.to_owned(),
        _ => format!("{first} and {} more", all - 1),
    }
}

/// A heading, and for each workload what happens to it. Those that go down come first, and then those that keep data.
pub fn evicted_first(status: &RunStatus) -> Option<(String, Vec<(String, String)>)> {
    let rows = Vec::from_iter(status.evictions.iter().filter(|row| row.method == Method::EvictFirst));
    let heading = match (rows.len(), status.evictions.len()) {
        (_, 0) => return None,
        (0, _) => "Every replacement starts before its pod is evicted.".to_owned(),
        (first, all) => format!("Evicted before the replacement runs: {first} of {}", count(all, "pod")),
    };
    let has = |moves: &WorkloadMoves<'_>, flag: fn(&Eviction) -> bool| moves.rows.iter().any(|row| flag(row));
    let weight = |moves: &WorkloadMoves<'_>| (has(moves, |row| row.downtime), has(moves, |row| row.stateful));
    let is_all = rows.len() == status.evictions.len() && rows.iter().all(|row| row.why_not_surge.is_none());
    let mut workloads = by_workload(rows);
    // Where nothing was to be surged, the list of moves has the others.
    workloads.retain(|moves| !is_all || weight(moves) != (false, false));
    workloads.sort_by_key(|moves| Reverse(weight(moves)));
    let described = workloads.into_iter().map(|moves| {
        let (goes_down, is_stateful) = weight(&moves);
        let mut facts = vec![count(moves.rows.len(), "pod")];
        facts.extend(goes_down.then(|| "GOES DOWN".to_owned()));
        facts.extend(is_stateful.then(|| "stateful".to_owned()));
        // For a StatefulSet it only repeats the kind.
        let cause = moves.rows.iter().find_map(|row| row.why_not_surge.clone());
        facts.extend(cause.filter(|cause| !cause.ends_with("is not a Deployment")));
        (moves.name, facts.join(", "))
    });
    Some((heading, described.collect()))
}
