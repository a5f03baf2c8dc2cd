//! A run's moves: one line for each goal or workload, or each move in full.

use std::collections::BTreeMap;

use super::{super::page::Page, Detail, goals};
use crate::{
    api::{Eviction, GoalStatus, Method, Outcome, RunStatus},
    report::{NO_PRE_STOP, count, explain_goal},
};

const LINES_SHOWN: usize = 20;

pub struct WorkloadMoves<'a> {
    /// As namespace/Kind/name, or the pod's name if it has no workload.
    pub name: String,
    pub rows: Vec<&'a Eviction>,
}

pub fn by_workload(rows: Vec<&Eviction>) -> Vec<WorkloadMoves<'_>> {
    let mut gathered = BTreeMap::<String, Vec<&Eviction>>::new();
    for row in rows {
        let (namespace, _) = row.pod.split_once('/').unwrap_or_default();
        let name = row.workload.as_ref().map(|workload| format!("{namespace}/{workload}"));
        gathered
            .entry(name.unwrap_or_else(|| row.pod.clone()))
            .or_default()
            .push(row);
    }
    gathered
        .into_iter()
        .map(|(name, rows)| WorkloadMoves { name, rows })
        .collect()
}

pub fn write(page: &mut Page, status: &RunStatus, detail: Detail) {
    let groups = goals::moves_by_goal(status);
    if detail == Detail::Full {
        return groups
            .into_iter()
            .for_each(|(goal, rows)| moves_in_full(page, goal, rows));
    }
    let (mut of_goals, mut of_workloads) = (Vec::new(), Vec::new());
    for (goal, rows) in groups {
        match goal {
            Some(goal) => of_goals.push(explain_goal(goal)),
            None => of_workloads.extend(by_workload(rows).iter().map(describe_workload)),
        }
    }
    for (heading, lines, noun) in [("Goals", of_goals, "goal"), ("Moves", of_workloads, "workload")] {
        if !lines.is_empty() {
            page.heading(heading);
        }
        let (shown, rest) = detail.first(lines, LINES_SHOWN, noun);
        shown.iter().chain(&rest).for_each(|line| page.item(2, line));
    }
}

/// Such as `shop/Deployment/web: 3 moves for RemoveDuplicates (2 Moved, 1 NotReady)`.
fn describe_workload(WorkloadMoves { name, rows }: &WorkloadMoves<'_>) -> String {
    let (mut strategies, mut outcomes) = (Vec::new(), BTreeMap::<String, usize>::new());
    for row in rows {
        if !strategies.contains(&row.strategy.as_str()) {
            strategies.push(row.strategy.as_str());
        }
        if row.outcome != Outcome::Planned {
            *outcomes.entry(row.outcome.to_string()).or_default() += 1;
        }
    }
    let outcomes = Vec::from_iter(outcomes.iter().map(|(outcome, pods)| format!("{pods} {outcome}")));
    let outcomes = (!outcomes.is_empty()).then(|| format!(" ({})", outcomes.join(", ")));
    let (moves, strategies) = (count(rows.len(), "move"), strategies.join(" and "));
    format!("{name}: {moves} for {strategies}{}", outcomes.unwrap_or_default())
}

pub fn moves_in_full(page: &mut Page, goal: Option<&GoalStatus>, rows: Vec<&Eviction>) {
    if !rows.is_empty() || goal.is_some() {
        page.heading(&goal.map_or("Moves".to_owned(), explain_goal));
    }
    for row in rows {
        page.paragraph(2, &format!("{}  {}", row.pod, route(row)));
        page.paragraph(6, &format!("{}: {}", row.strategy, row.why));
        method_notes(row).iter().for_each(|note| page.paragraph(6, note));
    }
}

/// How the pod is moved, unless it is simply evicted, whether connections may fail, and why its surge was undone.
pub fn method_notes(row: &Eviction) -> Vec<String> {
    let nominee = row.predicted.first().filter(|_| row.nominated);
    let method = describe_method(row.method, nominee.map(String::as_str), row.why_not_surge.as_deref());
    let rollback = (row.rollback.iter()).map(|cause| format!("Rolled back for {}: {}", cause.reason, cause.message));
    let no_pre_stop = row.no_pre_stop.then(|| NO_PRE_STOP.to_owned());
    method.into_iter().chain(no_pre_stop).chain(rollback).collect()
}

pub fn describe_method(method: Method, nominee: Option<&str>, why_not_surge: Option<&str>) -> Option<String> {
    let nomination = nominee.map(|node| format!(", nominated to {node}")).unwrap_or_default();
    match (method, why_not_surge) {
        (Method::Surge, _) => Some(format!("Surge: the replacement starts first{nomination}")),
        (Method::EvictFirst, Some(cause)) => Some(format!("Evicted first{nomination}. No surge: {cause}")),
        (Method::EvictFirst, None) => {
            nominee.map(|node| format!("Evicted first; the replacement is nominated to {node}"))
        }
    }
}

/// Where the replacement went or, until that is known, where it is predicted to go.
pub fn destinations(row: &Eviction) -> &[String] {
    let is_open = row.to.is_none() && matches!(row.outcome, Outcome::Planned | Outcome::Surging | Outcome::Evicting);
    if is_open { &row.predicted } else { row.to.as_slice() }
}

/// `n2 -> n1 or n3`, with the outcome once there is one.
pub fn route(row: &Eviction) -> String {
    let from = row.from.as_deref().unwrap_or("no node");
    let route = match destinations(row) {
        [] => format!("from {from}"),
        nodes => format!("{from} -> {}", nodes.join(" or ")),
    };
    if row.outcome == Outcome::Planned {
        route
    } else {
        format!("{route}  ({})", row.outcome)
    }
}
