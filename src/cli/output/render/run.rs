//! A run's status as text: what `plan` would do, or what `run` did.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    drain, fleet, goals,
    page::{Page, bar},
};
use crate::{
    api::{Eviction, Finding, GoalStatus, Method, NodeChange, Outcome, RunStatus, SkipGroup},
    report::{NO_PRE_STOP, count, describe_downtime, describe_problem, describe_request, explain_goal},
};

pub fn run(status: &RunStatus, width: usize) -> String {
    let mut page = Page::new(width);
    if !status.strategies.is_empty() {
        page.heading("Strategies");
    }
    for strategy in &status.strategies {
        page.paragraph(
            2,
            &format!("{}: {}", strategy.name, count(strategy.planned as usize, "move")),
        );
        page.paragraph(6, &strategy.message);
    }
    for interception in status.interception.iter().filter(|all| !all.requests.is_empty()) {
        page.heading("Evictions that others asked for");
        for request in &interception.requests {
            page.paragraph(2, &format!("{}, by {}", request.pod, request.requested_by));
            page.paragraph(6, &describe_request(request));
        }
    }
    for (goal, rows) in goals::moves_by_goal(status) {
        moves(&mut page, goal, rows);
    }
    goals::skipped_goals(&mut page, status);
    status.skipped.iter().for_each(|group| skips(&mut page, group));
    nodes(&mut page, &status.nodes);
    findings(&mut page, &status.findings);
    drain::drain(&mut page, status);
    if !status.cuts.is_empty() {
        page.heading("Omitted from this status");
        status.cuts.iter().for_each(|cut| page.paragraph(2, cut));
    }
    fleet::fleet(&mut page, status);
    if let Some((answer, details)) = goals::describe_savings(status).split_first() {
        page.heading(answer);
        details.iter().for_each(|detail| page.paragraph(2, detail));
    }
    if !status.problems.is_empty() {
        page.heading("Problems");
    }
    for problem in &status.problems {
        page.paragraph(2, &problem.reason);
        page.paragraph(6, &describe_problem(problem));
    }
    // It comes last, which is what a terminal shows of a long plan.
    page.heading(&summary(status));
    if let Some(id) = status.plan_id.as_ref().filter(|_| !status.evictions.is_empty()) {
        page.paragraph(0, &format!("Plan id: {id}"));
    }
    page.finish()
}

pub(super) fn summary(status: &RunStatus) -> String {
    let complete = status.condition("Complete");
    let skipped = count(status.totals.skipped as usize, "pod");
    match complete {
        Some(end) if end.reason != "DryRun" || status.interception.is_some() => {
            format!("{}: {}", status.phase, end.message)
        }
        _ => format!(
            "{} planned, {skipped} skipped{}. Nothing was evicted.",
            count(status.evictions.len(), "move"),
            describe_downtime(&status.evictions).map_or_else(String::new, |downtime| format!("; {downtime}"))
        ),
    }
}

pub(super) fn moves(page: &mut Page, goal: Option<&GoalStatus>, rows: Vec<&Eviction>) {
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
pub(super) fn method_notes(row: &Eviction) -> Vec<String> {
    let nominee = row.predicted.first().filter(|_| row.nominated);
    let method = describe_method(row.method, nominee.map(String::as_str), row.why_not_surge.as_deref());
    let rollback = (row.rollback.iter()).map(|cause| format!("Rolled back for {}: {}", cause.reason, cause.message));
    let no_pre_stop = row.no_pre_stop.then(|| NO_PRE_STOP.to_owned());
    method.into_iter().chain(no_pre_stop).chain(rollback).collect()
}

pub(super) fn describe_method(method: Method, nominee: Option<&str>, why_not_surge: Option<&str>) -> Option<String> {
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
pub(super) fn destinations(row: &Eviction) -> &[String] {
    let is_open = row.to.is_none() && matches!(row.outcome, Outcome::Planned | Outcome::Surging | Outcome::Evicting);
    if is_open { &row.predicted } else { row.to.as_slice() }
}

/// `n2 -> n1 or n3`, with the outcome once there is one.
pub(super) fn route(row: &Eviction) -> String {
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

/// The group's pods by skip message, in the order of each message's first pod.
pub(super) fn by_message(group: &SkipGroup) -> Vec<(String, Vec<String>)> {
    let mut gathered: BTreeMap<(&str, &str), Vec<String>> = BTreeMap::new();
    for row in &group.pods {
        let on_node = row.node.as_ref().map(|node| format!(" on {node}"));
        gathered.entry((&row.strategy, &row.message)).or_default().push(format!(
            "{}{}",
            row.pod,
            on_node.unwrap_or_default()
        ));
    }
    let mut groups: Vec<_> = gathered
        .into_iter()
        .map(|((strategy, message), pods)| (format!("{strategy}: {message}"), pods))
        .collect();
    groups.sort_by(|(_, a), (_, b)| a.first().cmp(&b.first()));
    groups
}

fn skips(page: &mut Page, group: &SkipGroup) {
    page.heading(&format!(
        "Skipped for {}: {}",
        group.reason,
        count(group.count as usize, "pod")
    ));
    for (message, pods) in by_message(group) {
        page.paragraph(2, &pods.join(", "));
        page.paragraph(6, &message);
    }
}

/// A node's share of a resource before and after, if it has the resource.
pub(super) fn shares(node: &NodeChange, resource: &str) -> Option<(u32, u32)> {
    let before = *node.before.get(resource)?;
    Some((before, node.after.get(resource).copied().unwrap_or(before)))
}

/// CPU and memory, and whichever other resources the moves change.
pub(super) fn resources_shown(nodes: &[NodeChange]) -> Vec<&str> {
    let changed = nodes.iter().flat_map(|node| {
        node.after
            .iter()
            .filter(|(name, after)| node.before.get(*name) != Some(after))
    });
    let others: BTreeSet<&str> = changed.map(|(name, _)| name.as_str()).collect();
    ["cpu", "memory"]
        .into_iter()
        .chain(others.into_iter().filter(|name| !matches!(*name, "cpu" | "memory")))
        .collect()
}

fn nodes(page: &mut Page, nodes: &[NodeChange]) {
    if nodes.is_empty() {
        return;
    }
    page.heading("Requests before and after  (# stays, - leaves, + arrives)");
    let resources = resources_shown(nodes);
    let cell = |node: &NodeChange, resource: &str| {
        let Some((before, after)) = shares(node, resource) else {
            return "-".to_owned();
        };
        let figures = if before == after {
            format!("{before:3}%")
        } else {
            format!("{before:3}% -> {after}%")
        };
        if matches!(resource, "cpu" | "memory") {
            format!("{} {figures}", bar(10, before, after))
        } else {
            figures
        }
    };
    // Three resources fill 80 columns, so any more get a table of their own.
    for (place, resources) in resources.chunks(3).enumerate() {
        if place > 0 {
            page.gap();
        }
        let titles: Vec<String> = ["node"]
            .iter()
            .chain(resources)
            .map(|title| title.to_uppercase())
            .collect();
        let row = |node: &NodeChange| {
            std::iter::once(node.name.clone())
                .chain(resources.iter().map(|resource| cell(node, resource)))
                .collect()
        };
        let rows: Vec<Vec<String>> = nodes.iter().map(row).collect();
        page.table(2, &titles.iter().map(String::as_str).collect::<Vec<_>>(), &rows);
    }
}

fn findings(page: &mut Page, findings: &[Finding]) {
    for report in findings.chunk_by(|a, b| a.report == b.report) {
        page.heading(&format!(
            "Report: {}",
            report.first().map_or("", |finding| &finding.report)
        ));
        for finding in report {
            page.paragraph(2, &format!("{}: {}", finding.subject, finding.reason));
            page.paragraph(6, &finding.message);
            finding.fix.iter().for_each(|fix| page.labelled(6, "Fix: ", fix));
        }
    }
}
