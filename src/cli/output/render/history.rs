//! What policies have achieved, and the past moves of a pod or a workload.

use serde::Serialize;

use super::{
    page::Page,
    run::{method_notes, route},
};
use crate::{
    api::DayTotals,
    report::{PastMove, count, describe_money},
    timing::format_time,
};

const COLUMNS: [&str; 9] = [
    "DAY", "RUNS", "FAILED", "MOVES", "UNDONE", "EMPTIED", "SAVES/H", "GOT ROOM", "LEFT",
];
const LEGEND: &str = "EMPTIED: nodes emptied. SAVES/H: what the nodes that consolidate emptied cost for an hour. \
                      GOT ROOM: Pending pods given room. LEFT: pods that the last run selected but did not evict.";

#[derive(Serialize)]
pub struct PolicyTotals {
    /// Its kind and name.
    pub policy: String,
    pub days: Vec<DayTotals>,
    /// The sums of `days`, and the violations that the last of them left.
    pub total: DayTotals,
}

fn row(title: &str, day: &DayTotals) -> Vec<String> {
    let before = [day.runs, day.failed_runs, day.moves, day.undone, day.nodes_emptied].map(|number| number.to_string());
    let after = [day.pods_given_room, day.violations_left].map(|number| number.to_string());
    [
        &[title.to_owned()][..],
        &before,
        &[describe_money(day.saving_per_hour)],
        &after,
    ]
    .concat()
}

pub fn daily_totals(policies: &[PolicyTotals], days: u16, width: usize) -> String {
    let mut page = Page::new(width);
    if policies.is_empty() {
        page.heading("Found no policy.");
    }
    for policy in policies {
        page.heading(&policy.policy);
        if policy.days.is_empty() {
            page.paragraph(2, &format!("No run ended in the last {}.", count(days.into(), "day")));
            continue;
        }
        let rows = policy.days.iter().map(|day| row(&day.date, day));
        page.table(2, &COLUMNS, &Vec::from_iter(rows.chain([row("Total", &policy.total)])));
    }
    if policies.iter().any(|policy| !policy.days.is_empty()) {
        page.heading(LEGEND);
    }
    page.finish()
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
