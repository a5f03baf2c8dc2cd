//! A run as one self-contained page, without scripts. The markup is in `templates/plan.html`, which escapes all text.

use askama::Template;

use super::{
    Detail, answer,
    blockers::{self, Blocker},
    fleet::{self, FleetPicture},
    goals,
    node_names::NodeDomain,
    nodes::{self, NodeTable},
    risks,
};
use crate::{
    api::{Eviction, Outcome, RunStatus},
    cli::output::terminal::printable,
    report::{count, explain_goal, instant},
};

/// A table shows this many rows, and collapses the rest.
const VISIBLE_ROWS: usize = 12;
/// From here on, nodes keep their domain: a finding's fix may be a command, which needs the whole name.
const WHOLE_NAMES_FROM: &str = "<section id=\"reports\">";

#[derive(Template)]
#[template(path = "plan.html", whitespace = "minimize")]
struct Html<'a> {
    name: &'a str,
    status: &'a RunStatus,
    summary: String,
    time: String,
    savings: Vec<String>,
    fleet: Option<FleetPicture<'a>>,
    resilience: Vec<String>,
    evicted_first: Option<EvictedFirst>,
    blockers: Vec<Blocker>,
    loads: Vec<Loads<'a>>,
    moves: Vec<MoveGroup<'a>>,
    skipped_goals: Vec<TablePart<(String, Vec<&'a str>)>>,
    skips: Vec<Skips<'a>>,
    domain_note: Option<String>,
}

struct EvictedFirst {
    heading: String,
    /// Each workload, with what happens to it.
    parts: Vec<TablePart<(String, String)>>,
}

/// A part of a table. With a label, it starts closed.
struct TablePart<T> {
    label: Option<String>,
    rows: Vec<T>,
}

/// The moves of one goal, or those that serve none.
struct MoveGroup<'a> {
    goal: Option<String>,
    is_open: bool,
    parts: Vec<TablePart<&'a Eviction>>,
}

/// The nodes' requests, or their real usage.
struct Loads<'a> {
    title: &'static str,
    resources: Vec<&'a str>,
    charts: Vec<Chart<'a>>,
    parts: Vec<TablePart<NodeRow<'a>>>,
    nodes: usize,
    changed_nodes: usize,
}

struct NodeRow<'a> {
    name: &'a str,
    /// Before and after, for each of the page's resources.
    shares: Vec<Option<(u32, u32)>>,
}

struct Skips<'a> {
    reason: &'a str,
    pods: String,
    is_open: bool,
    by_message: Vec<(String, Vec<String>)>,
}

/// One resource of all nodes, from the fullest to the emptiest. It has the same size for any number of them.
struct Chart<'a> {
    resource: &'a str,
    before: StepChart,
    after: StepChart,
}

struct StepChart {
    /// An SVG path, in a box of 100 by 100.
    path: String,
    lowest: u32,
    highest: u32,
}

impl StepChart {
    fn of(percents: impl Iterator<Item = u32>) -> Self {
        let mut percents: Vec<u32> = percents.collect();
        percents.sort_unstable_by(|a, b| b.cmp(a));
        let (mut path, mut drawn) = ("M0 100".to_owned(), 0);
        for step in percents.chunk_by(|a, b| a == b) {
            drawn += step.len();
            let top = 100 - step.first().map_or(0, |percent| *percent.min(&100));
            path += &format!("V{top}H{:.2}", drawn as f64 * 100.0 / percents.len() as f64);
        }
        let [highest, lowest] = [percents.first(), percents.last()].map(|end| end.copied().unwrap_or(0));
        Self {
            path: path + "V100",
            lowest,
            highest,
        }
    }
}

fn split_table<T>(mut rows: Vec<T>, noun: &str) -> Vec<TablePart<T>> {
    let rest = rows.split_off(rows.len().min(VISIBLE_ROWS));
    let parts = [
        TablePart { label: None, rows },
        TablePart {
            label: Some(count(rest.len(), noun)),
            rows: rest,
        },
    ];
    parts
        .into_iter()
        .filter(|split_table| !split_table.rows.is_empty())
        .collect()
}

fn loads(mut table: NodeTable<'_>) -> Loads<'_> {
    table.sort_by_change();
    let NodeTable {
        title,
        resources,
        nodes,
    } = table;
    let chart = |resource| {
        let all = || nodes.iter().filter_map(move |node| node.share(resource));
        Chart {
            resource,
            before: StepChart::of(all().map(|(old, _)| old)),
            after: StepChart::of(all().map(|(_, new)| new)),
        }
    };
    let rows = nodes.iter().map(|node| NodeRow {
        name: node.name,
        shares: resources.iter().map(|resource| node.share(resource)).collect(),
    });
    Loads {
        title,
        charts: resources.iter().copied().take(2).map(chart).collect(),
        parts: split_table(rows.collect(), "more node"),
        nodes: nodes.len(),
        changed_nodes: nodes.iter().filter(|node| node.is_changed()).count(),
        resources,
    }
}

pub fn html(name: &str, status: &RunStatus) -> Result<String, askama::Error> {
    let skips = status.skipped.iter().map(|group| Skips {
        reason: &group.reason,
        pods: count(group.count as usize, "pod"),
        is_open: status.totals.skipped as usize <= VISIBLE_ROWS,
        by_message: blockers::by_message(group),
    });
    let moves = goals::moves_by_goal(status).into_iter().map(|(goal, rows)| MoveGroup {
        goal: goal.map(explain_goal),
        is_open: status.evictions.len() <= VISIBLE_ROWS,
        parts: split_table(rows, "more move"),
    });
    let domain = NodeDomain::of(status);
    let page = Html {
        name,
        status,
        summary: answer::summary(status),
        time: status
            .start_time
            .as_ref()
            .map(|time| instant(time).to_string())
            .unwrap_or_default(),
        savings: status.saving.iter().flat_map(answer::savings).collect(),
        fleet: fleet::picture(status),
        resilience: risks::resilience(status),
        evicted_first: risks::evicted_first(status).map(|(heading, rows)| EvictedFirst {
            heading,
            parts: split_table(rows, "more workload"),
        }),
        blockers: blockers::top_blockers(status, Detail::Full),
        loads: nodes::tables(&status.nodes).into_iter().map(loads).collect(),
        moves: moves.collect(),
        skipped_goals: split_table(goals::skipped_by_obstacle(status), "more obstacle"),
        skips: skips.collect(),
        domain_note: domain.note(),
    };
    let mut page = page.render()?;
    if let Some(suffix) = domain.suffix() {
        let (shortened, rest) = page.split_at(page.find(WHOLE_NAMES_FROM).unwrap_or_default());
        page = shortened.replace(suffix, "") + rest;
    }
    // People print the page to a terminal too.
    Ok(page.lines().map(|line| printable(line) + "\n").collect())
}
