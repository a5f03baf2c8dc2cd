//! A run's status as text or as a page: what `plan` would do, or what `run` did.
//!
//! Both have the same order. The answer comes first, then the fleet, the risks and the blockers, and then the moves.

mod answer;
mod blockers;
mod drain;
mod fleet;
mod goals;
mod html;
mod moves;
mod node_names;
mod nodes;
mod risks;

use self::node_names::NodeDomain;
pub use self::{
    answer::summary,
    html::html,
    moves::{describe_method, method_notes, moves_in_full, route},
};
use super::page::Page;
use crate::{
    api::{Finding, RunStatus},
    report::{clip, count, describe_problem, describe_request},
};

/// How much of a run is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// One line for each goal or workload, and the first few entries of each list.
    Brief,
    Full,
}

impl Detail {
    /// The items to show, and a line about the rest.
    fn first<T>(self, mut items: Vec<T>, most: usize, noun: &str) -> (Vec<T>, Option<String>) {
        // A line about one more would take as much room as that one.
        if self == Self::Full || items.len() <= most + 1 {
            return (items, None);
        }
        let rest = items.split_off(most).len();
        (items, Some(format!("and {}", count(rest, &format!("more {noun}")))))
    }

    fn table(self, page: &mut Page, header: &[&str], rows: Vec<Vec<String>>, most: usize, noun: &str) {
        let (rows, rest) = self.first(rows, most, noun);
        page.table(2, header, &rows);
        rest.iter().for_each(|rest| page.paragraph(2, rest));
    }

    fn shorten(self, text: &str, bytes: usize) -> String {
        clip(text, if self == Self::Full { usize::MAX } else { bytes })
    }
}

pub fn run(status: &RunStatus, detail: Detail, width: usize) -> String {
    let (mut page, domain) = (Page::new(width), NodeDomain::of(status));
    page.omit(domain.suffix());
    answer::write(&mut page, status);
    problems(&mut page, status);
    fleet::write(&mut page, status, detail);
    drain::write(&mut page, status, detail);
    risks::write(&mut page, status, detail);
    blockers::write(&mut page, status, detail);
    nodes::write(&mut page, status, detail);
    requests(&mut page, status, detail);
    moves::write(&mut page, status, detail);
    if detail == Detail::Full {
        goals::skipped_goals(&mut page, status);
        status
            .skipped
            .iter()
            .for_each(|group| blockers::skips_in_full(&mut page, group));
    }
    strategies(&mut page, status, detail);
    // A finding's fix may be a command, which needs the node's whole name.
    page.omit(None);
    findings(&mut page, &status.findings);
    if !status.cuts.is_empty() {
        page.heading("Omitted from this status");
        status.cuts.iter().for_each(|cut| page.paragraph(2, cut));
    }
    page.gap();
    domain.note().iter().for_each(|note| page.paragraph(0, note));
    if detail == Detail::Brief && status.totals.planned + status.totals.skipped > 0 {
        page.paragraph(0, "For every move, and why each other pod stays, add -o wide.");
    }
    page.finish().trim_end().to_owned() + "\n"
}

fn problems(page: &mut Page, status: &RunStatus) {
    if !status.problems.is_empty() {
        page.heading("Problems");
    }
    for problem in &status.problems {
        page.paragraph(2, &problem.reason);
        page.paragraph(6, &describe_problem(problem));
    }
}

fn requests(page: &mut Page, status: &RunStatus, detail: Detail) {
    for interception in status.interception.iter().filter(|all| !all.requests.is_empty()) {
        page.heading("Evictions that others asked for");
        let mut requests = Vec::from_iter(&interception.requests);
        if detail == Detail::Brief {
            requests.sort_by_key(|request| !request.downtime);
        }
        let (shown, rest) = detail.first(requests, 10, "pod");
        for request in shown {
            page.paragraph(2, &format!("{}, by {}", request.pod, request.requested_by));
            page.paragraph(6, &describe_request(request));
        }
        rest.iter().for_each(|rest| page.paragraph(2, rest));
    }
}

fn strategies(page: &mut Page, status: &RunStatus, detail: Detail) {
    if !status.strategies.is_empty() {
        page.heading("Strategies");
    }
    for strategy in &status.strategies {
        let title = format!("{}: {}", strategy.name, count(strategy.planned as usize, "move"));
        match detail {
            Detail::Full => {
                page.paragraph(2, &title);
                page.paragraph(6, &strategy.message);
            }
            Detail::Brief => page.item(2, &format!("{title}; {}", strategy.message)),
        }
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
