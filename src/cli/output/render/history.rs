//! What policies have achieved, and the past moves of a pod or a workload.

use serde::Serialize;

use super::{
    page::Page,
    run::{method_notes, route},
};
use crate::{
    api::{Bill, DayTotals, HOURS_PER_MONTH, Money},
    report::{PastMove, count, describe_amount, describe_money},
    timing::format_time,
};

/// A title, how to get a day's figure, and what it means. One without a meaning is always shown; the others only if some
/// day has a figure.
type Column = (&'static str, fn(&DayTotals) -> u32, &'static str);

const COLUMNS: [Column; 10] = [
    ("RUNS", |day| day.runs, ""),
    ("FAILED", |day| day.failed_runs, ""),
    ("MOVES", |day| day.moves, ""),
    ("UNDONE", |day| day.undone, ""),
    ("EMPTIED", |day| day.nodes_emptied, "nodes emptied"),
    ("REMOVED", |day| day.nodes_removed, "emptied nodes that have gone"),
    ("GOT ROOM", |day| day.pods_given_room, "Pending pods given room"),
    (
        "PREVENTED",
        |day| day.outages_prevented,
        "outages that interception prevented",
    ),
    ("OUTAGES", |day| day.outages, "those that it could not"),
    (
        "LEFT",
        |day| day.violations_left,
        "pods that the last run selected but did not evict",
    ),
];

#[derive(Serialize)]
pub struct PolicyTotals {
    /// Its kind and name.
    pub policy: String,
    pub days: Vec<DayTotals>,
    /// The sums of `days`, with the violations, the nodes and the hourly amounts that the last of them left.
    pub total: DayTotals,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bill: Option<Bill>,
}

impl PolicyTotals {
    fn rows(&self) -> impl Iterator<Item = (&str, &DayTotals)> {
        (self.days.iter().map(|day| (&*day.date, day))).chain([("Total", &self.total)])
    }

    fn columns(&self) -> impl Iterator<Item = &'static Column> {
        COLUMNS.iter().filter(|(title, figure, meaning)| {
            let is_about_bill = self.bill.is_some() && matches!(*title, "EMPTIED" | "REMOVED");
            meaning.is_empty() || is_about_bill || self.days.iter().any(|day| figure(day) > 0)
        })
    }
}

pub fn daily_totals(policies: &[PolicyTotals], days: u16, width: usize) -> String {
    let mut page = Page::new(width);
    if policies.is_empty() {
        page.heading("Found no policy.");
    }
    for policy in policies {
        page.heading(&policy.policy);
        policy
            .bill
            .iter()
            .flat_map(describe_bill)
            .for_each(|line| page.item(2, &line));
        if policy.days.is_empty() {
            page.paragraph(2, &format!("No run ended in the last {}.", count(days.into(), "day")));
            continue;
        }
        if policy.bill.is_some() {
            page.gap();
            bill_by_day(&mut page, policy);
            page.gap();
        }
        let header = Vec::from_iter(["DAY"].into_iter().chain(policy.columns().map(|(title, ..)| *title)));
        let rows = policy.rows().map(|(title, day)| {
            let figures = policy.columns().map(|(_, figure, _)| figure(day).to_string());
            [title.to_owned()].into_iter().chain(figures).collect()
        });
        page.table(2, &header, &Vec::from_iter(rows));
    }
    let is_shown = |title: &str| {
        policies
            .iter()
            .flat_map(PolicyTotals::columns)
            .any(|column| column.0 == title)
    };
    let explained = COLUMNS
        .iter()
        .filter(|(title, _, meaning)| !meaning.is_empty() && is_shown(title));
    let legend = Vec::from_iter(explained.map(|(title, _, meaning)| format!("{title}: {meaning}.")));
    if !legend.is_empty() {
        page.heading(&legend.join(" "));
    }
    page.finish()
}

fn describe_bill(bill: &Bill) -> Vec<String> {
    let amount = |money| describe_amount(money, bill.currency.as_deref());
    let monthly = describe_money(Money::rounded(bill.saving_per_hour.0 * HOURS_PER_MONTH));
    let (now, start) = (bill.current, bill.at_start);
    let waiting = (!bill.emptied_nodes.is_empty()).then(|| count(bill.emptied_nodes.len(), "node"));
    let lines = [
        Some(format!(
            "It saves {} an hour now, which is {monthly} a month.",
            amount(bill.saving_per_hour)
        )),
        Some(format!(
            "The bill: {} an hour for {}; on {} it was {} for {}.",
            describe_money(now.per_hour),
            count(now.nodes as usize, "node"),
            bill.start_date,
            describe_money(start.per_hour),
            start.nodes
        )),
        waiting.map(|nodes| {
            format!("Emptied but not removed, and so saving nothing yet: {nodes}. See `reseat explain node`.")
        }),
        bill.estimated
            .then(|| "Some costs are estimated from node sizes.".to_owned()),
    ];
    lines.into_iter().flatten().collect()
}

fn bill_by_day(page: &mut Page, policy: &PolicyTotals) {
    let rows = policy.rows().filter_map(|(title, day)| {
        let own = day.bill?;
        let change = (own.per_hour.0 / own.at_start_per_hour.0 - 1.0) * 100.0;
        let change = if change.is_finite() {
            format!("{change:+.1}%")
        } else {
            "-".to_owned()
        };
        let [per_hour, saving] = [own.per_hour, day.saving_per_hour].map(describe_money);
        let [cost, saved] = [own.cost, own.saved].map(|money| format!("{:.2}", money.0));
        Some(vec![
            title.to_owned(),
            cost,
            saved,
            own.nodes.to_string(),
            per_hour,
            change,
            saving,
        ])
    });
    let header = ["DAY", "COST", "SAVED", "NODES", "COST/H", "VS START", "SAVES/H"];
    page.table(2, &header, &Vec::from_iter(rows));
}

pub fn past_moves(moves: &[PastMove], width: usize) -> String {
    let mut page = Page::new(width);
    if moves.is_empty() {
        page.heading("Found no move by reseat.");
    }
    for past in moves {
        let time = past.time.map(format_time).unwrap_or_default();
        let Some(row) = &past.eviction else {
            page.heading(&format!("{time}  from an Event"));
            past.event.iter().for_each(|note| page.paragraph(4, note));
            continue;
        };
        page.heading(&format!("{time}  {}  {}", row.pod, route(row)));
        let by: Vec<&str> = past.policy.iter().chain(&past.run).map(String::as_str).collect();
        page.labelled(4, "By:  ", &by.join(", in "));
        page.labelled(4, "Why: ", &format!("{}: {}", row.strategy, row.why));
        let replacement = row.replacement.iter().map(|name| format!("The replacement: {name}"));
        let how: Vec<String> = method_notes(row).into_iter().chain(replacement).collect();
        if !how.is_empty() {
            page.labelled(4, "How: ", &how.join(". "));
        }
    }
    page.finish()
}
