//! What keeps a run from doing more: the protections and rules that cost money, and the pods that it skips.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{super::page::Page, Detail};
use crate::{
    api::{GoalKind, GoalOutcome, ProtectionCost, RunStatus, Saving, SkipGroup},
    report::{count, describe_amount},
};

/// About two lines.
const MESSAGE_BYTES: usize = 150;

/// A sentence, and the details that go under it.
pub type Blocker = (String, Vec<String>);

pub fn write(page: &mut Page, status: &RunStatus, detail: Detail) {
    let blockers = top_blockers(status, detail);
    if !blockers.is_empty() {
        page.heading("Top blockers");
    }
    for (sentence, details) in blockers {
        page.item(2, &sentence);
        details.iter().for_each(|line| page.labelled(4, "- ", line));
    }
}

pub fn top_blockers(status: &RunStatus, detail: Detail) -> Vec<Blocker> {
    let without_room =
        (status.goals.iter()).filter(|goal| (goal.kind, goal.outcome) == (GoalKind::MakeRoom, GoalOutcome::Skipped));
    let without_room = without_room.map(|goal| format!("No room for {}: {}", goal.subject, goal.message));
    let (without_room, more_pods) = detail.first(without_room.collect(), 2, "Pending pod");
    let lines = without_room
        .iter()
        .map(|line| detail.shorten(line, MESSAGE_BYTES))
        .chain(more_pods);
    let mut blockers = Vec::from_iter(lines.map(|line| (line, Vec::new())));

    let costs = Vec::from_iter(status.saving.iter().flat_map(|saving| costs(saving, detail)));
    let mut groups = Vec::from_iter(&status.skipped);
    groups.sort_by_key(|group| Reverse(group.count));
    if !costs.is_empty() {
        let tally = Vec::from_iter(groups.iter().map(|group| format!("{} {}", group.reason, group.count)));
        let tally = (!tally.is_empty()).then(|| (format!("Pods that stay: {}", tally.join(", ")), Vec::new()));
        blockers.extend(costs.into_iter().chain(tally));
        return blockers;
    }
    let (groups, rest) = detail.first(groups, 5, "reason");
    let lines = groups.into_iter().map(|group| {
        let example = group
            .pods
            .first()
            .map(|row| format!(", such as {}: {}", row.pod, row.message));
        format!(
            "{} keeps {}{}",
            group.reason,
            count(group.count as usize, "pod"),
            example.unwrap_or_default()
        )
    });
    blockers.extend(lines.chain(rest).map(|line| (line, Vec::new())));
    blockers
}

fn costs(saving: &Saving, detail: Detail) -> Vec<Blocker> {
    let currency = saving.currency.as_deref();
    let safeguards = saving.safeguards.iter().map(|cost| {
        let (keeps, field, money) = (
            &cost.keeps,
            &cost.field,
            describe_amount(cost.saving.per_month, currency),
        );
        (
            format!("Keeping {keeps} costs {money} a month. To save that, set {field}: false."),
            Vec::new(),
        )
    });
    let (shown, rest) = detail.first(Vec::from_iter(&saving.protections), 3, "protection");
    let protections =
        (shown.into_iter().enumerate()).map(|(place, cost)| protection(cost, place > 0, currency, detail));
    protections
        .chain(rest.map(|rest| (rest, Vec::new())))
        .chain(safeguards)
        .collect()
}

/// Each figure counts on lifting the protections before it too.
fn protection(cost: &ProtectionCost, is_further: bool, currency: Option<&str>, detail: Detail) -> Blocker {
    let (reason, pods) = (&cost.reason, count(cost.pods as usize, "pod"));
    let money = match cost.saving.per_month {
        money if money.0 <= 0.0 => "nothing by itself".to_owned(),
        money if is_further => format!("a further {} a month", describe_amount(money, currency)),
        money => format!("{} a month", describe_amount(money, currency)),
    };
    let example = cost.workloads.first().filter(|_| detail == Detail::Brief);
    let example = example.map(|own| format!(", such as those of {}", own.workload));
    let way_out = (!cost.lifted_by.is_empty()).then(|| format!(" It is lifted by {}.", cost.lifted_by));
    let workloads = cost.workloads.iter().filter(|_| detail == Detail::Full).map(|own| {
        format!(
            "{}, {} a month: {}",
            own.workload,
            describe_amount(own.per_month, currency),
            own.message
        )
    });
    let (example, way_out) = (example.unwrap_or_default(), way_out.unwrap_or_default());
    (
        format!("{reason} protects {pods}{example}, and costs {money}.{way_out}"),
        workloads.collect(),
    )
}

/// The group's pods by skip message, in the order of each message's first pod.
pub fn by_message(group: &SkipGroup) -> Vec<(String, Vec<String>)> {
    let mut gathered: BTreeMap<(&str, &str), Vec<String>> = BTreeMap::new();
    for row in &group.pods {
        let on_node = row.node.as_ref().map(|node| format!(" on {node}"));
        let pods = gathered.entry((&row.strategy, &row.message)).or_default();
        pods.push(format!("{}{}", row.pod, on_node.unwrap_or_default()));
    }
    let groups = gathered
        .into_iter()
        .map(|((strategy, message), pods)| (format!("{strategy}: {message}"), pods));
    let mut groups = Vec::from_iter(groups);
    groups.sort_by(|(_, a), (_, b)| a.first().cmp(&b.first()));
    groups
}

pub fn skips_in_full(page: &mut Page, group: &SkipGroup) {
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
