//! The nodes before and after a plan, and those that it launches.

use std::collections::{BTreeMap, BTreeSet};

use super::{super::page::Page, Detail, answer::monthly};
use crate::{
    api::{FleetRow, LaunchOutcome, NodeTotals, RunStatus},
    report::{describe_money, describe_new_node},
};

/// The most squares in one cell of the picture.
const MOST_SQUARES: u32 = 40;

/// The rows summed by a key, with the nodes before and after.
fn summed<'r, K: Ord>(rows: &'r [FleetRow], key: impl Fn(&'r FleetRow) -> K) -> BTreeMap<K, [NodeTotals; 2]> {
    let mut sums = BTreeMap::<K, [NodeTotals; 2]>::new();
    for row in rows {
        let [before, after] = sums.entry(key(row)).or_default();
        before.add(row.before);
        after.add(row.after);
    }
    sums
}

pub fn totals(rows: &[FleetRow]) -> [NodeTotals; 2] {
    summed(rows, |_| ()).remove(&()).unwrap_or_default()
}

fn pool_and_type(row: &FleetRow) -> (&str, String) {
    (
        &row.pool,
        format!("{}{}", row.node_type, if row.spot { " spot" } else { "" }),
    )
}

/// By pool and type. Those whose cost changes most come first.
fn groups(rows: &[FleetRow]) -> Vec<((&str, String), [NodeTotals; 2])> {
    let change = |[before, after]: &[NodeTotals; 2]| (before.per_hour.0 - after.per_hour.0).abs();
    let mut groups = Vec::from_iter(summed(rows, pool_and_type));
    groups.sort_by(|a, b| change(&b.1).total_cmp(&change(&a.1)));
    groups
}

fn node_counts([before, after]: [NodeTotals; 2]) -> String {
    format!("{} -> {}", before.nodes, after.nodes)
}

fn costs(totals: [NodeTotals; 2]) -> String {
    totals.map(|nodes| describe_money(monthly(nodes))).join(" -> ")
}

/// Empty unless the plan changes the fleet.
fn rows_of(status: &RunStatus) -> &[FleetRow] {
    let rows = status.saving.as_ref().map_or(&[][..], |saving| &saving.fleet);
    if rows.iter().all(|row| row.before == row.after) {
        &[]
    } else {
        rows
    }
}

pub fn write(page: &mut Page, status: &RunStatus, detail: Detail) {
    let rows = rows_of(status);
    if !rows.is_empty() {
        page.heading("The fleet, once the emptied nodes are removed");
        let without_pools = usize::from(rows.iter().all(|row| row.pool.is_empty()));
        let line = |((pool, name), totals): ((&str, String), _)| {
            let pool = if pool.is_empty() { "-" } else { pool };
            [pool.to_owned(), name, node_counts(totals), costs(totals)][without_pools..].to_vec()
        };
        let header = &["POOL", "TYPE", "NODES", "A MONTH"][without_pools..];
        detail.table(page, header, groups(rows).into_iter().map(line).collect(), 8, "type");
        let zones = summed(rows, |row| &row.zone)
            .into_iter()
            .filter(|(zone, _)| !zone.is_empty());
        let zones = Vec::from_iter(zones.map(|(zone, totals)| format!("{zone} {}", node_counts(totals))));
        if !zones.is_empty() {
            page.labelled(2, "By zone: ", &zones.join(", "));
        }
    }
    // The table has those that are only planned.
    let is_shown = |outcome| detail == Detail::Full || outcome != LaunchOutcome::Planned || rows.is_empty();
    let new_nodes = Vec::from_iter(status.new_nodes.iter().filter(|new| is_shown(new.outcome)));
    if !new_nodes.is_empty() {
        page.heading("New nodes");
        let (shown, rest) = detail.first(new_nodes, 10, "node");
        (shown.into_iter().map(describe_new_node).chain(rest)).for_each(|line| page.item(2, &line));
    }
}

/// A grid with a row for each pool and type, a column for each zone, and a square for each node.
pub struct FleetPicture<'a> {
    pub zones: Vec<&'a str>,
    pub rows: Vec<PictureRow<'a>>,
    pub nodes_per_square: u32,
    /// Before and after: the monthly cost, and its share of the larger one in percent.
    pub bills: [(String, f64); 2],
}

pub struct PictureRow<'a> {
    pub pool: &'a str,
    pub node_type: String,
    /// For each zone.
    pub squares: Vec<Squares>,
    pub nodes: String,
    pub costs: String,
}

pub struct Squares {
    pub stay: u32,
    pub leave: u32,
    pub arrive: u32,
}

pub fn picture(status: &RunStatus) -> Option<FleetPicture<'_>> {
    let rows = rows_of(status);
    let cells = summed(rows, |row| (pool_and_type(row), row.zone.as_str()));
    let largest = cells.values().flatten().map(|totals| totals.nodes).max()?;
    let nodes_per_square = largest.div_ceil(MOST_SQUARES).max(1);
    let zones = Vec::from_iter(BTreeSet::from_iter(rows.iter().map(|row| row.zone.as_str())));
    let squares = |key: &(&str, String), zone| {
        let [before, after] = (cells.get(&(key.clone(), zone)).copied().unwrap_or_default()).map(|totals| totals.nodes);
        let stay = before.min(after);
        let [stay, leave, arrive] = [stay, before - stay, after - stay].map(|nodes| nodes.div_ceil(nodes_per_square));
        Squares { stay, leave, arrive }
    };
    let picture_rows = groups(rows).into_iter().map(|(key, totals)| PictureRow {
        squares: zones.iter().map(|zone| squares(&key, *zone)).collect(),
        pool: key.0,
        node_type: key.1,
        nodes: node_counts(totals).replace("->", "→"),
        costs: costs(totals).replace("->", "→"),
    });
    let bills = totals(rows);
    let highest = bills
        .iter()
        .fold(f64::MIN_POSITIVE, |most, nodes| most.max(nodes.per_hour.0));
    Some(FleetPicture {
        rows: picture_rows.collect(),
        bills: bills.map(|nodes| (describe_money(monthly(nodes)), nodes.per_hour.0 / highest * 100.0)),
        zones,
        nodes_per_square,
    })
}
