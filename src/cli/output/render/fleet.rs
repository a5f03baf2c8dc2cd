//! The nodes before and after a plan, and those that it launches.

use std::collections::BTreeMap;

use super::page::Page;
use crate::{
    api::{FleetRow, NodeTotals, RunStatus},
    report::{describe_money, describe_new_node},
};

/// The rows summed by a key, with the nodes before and after.
pub fn summed<K: Ord>(rows: &[FleetRow], key: impl Fn(&FleetRow) -> K) -> BTreeMap<K, [NodeTotals; 2]> {
    let mut sums = BTreeMap::<K, [NodeTotals; 2]>::new();
    for row in rows {
        let [before, after] = sums.entry(key(row)).or_default();
        before.add(row.before);
        after.add(row.after);
    }
    sums
}

pub fn type_of(row: &FleetRow) -> String {
    format!("{}{}", row.node_type, if row.spot { " spot" } else { "" })
}

pub fn fleet(page: &mut Page, status: &RunStatus) {
    if !status.new_nodes.is_empty() {
        page.heading("New nodes");
        (status.new_nodes.iter()).for_each(|new| page.paragraph(2, &describe_new_node(new)));
    }
    let rows = status.saving.as_ref().map_or(&[][..], |saving| &saving.fleet);
    if rows.iter().all(|row| row.before == row.after) {
        return;
    }
    let line = |(name, [before, after]): (String, [NodeTotals; 2])| {
        let cost = format!(
            "{} -> {}",
            describe_money(before.per_hour),
            describe_money(after.per_hour)
        );
        vec![name, format!("{} -> {}", before.nodes, after.nodes), cost]
    };
    let all = summed(rows, type_of)
        .into_iter()
        .chain(summed(rows, |_| "all".to_owned()));
    page.heading("The fleet before and after");
    page.table(2, &["TYPE", "NODES", "AN HOUR"], &Vec::from_iter(all.map(line)));
}
