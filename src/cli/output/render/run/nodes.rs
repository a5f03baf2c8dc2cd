//! The nodes' requests, or their real usage, before and after a run.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::{
    super::page::{Page, bar},
    Detail,
};
use crate::api::{NodeChange, RunStatus};

const NODES_SHOWN: usize = 6;

/// One node's percentages, by resource.
#[derive(Clone, Copy)]
pub struct NodeFigures<'a> {
    pub name: &'a str,
    before: &'a BTreeMap<String, u32>,
    after: &'a BTreeMap<String, u32>,
}

pub struct NodeTable<'a> {
    pub title: &'static str,
    /// CPU and memory, and whichever other resources the moves change.
    pub resources: Vec<&'a str>,
    pub nodes: Vec<NodeFigures<'a>>,
}

impl NodeFigures<'_> {
    /// Before and after, if the node has the resource.
    pub fn share(&self, resource: &str) -> Option<(u32, u32)> {
        let before = *self.before.get(resource)?;
        Some((before, self.after.get(resource).copied().unwrap_or(before)))
    }

    pub fn is_changed(&self) -> bool {
        self.before != self.after
    }

    fn shares(&self) -> impl Iterator<Item = (u32, u32)> {
        self.before.keys().filter_map(|resource| self.share(resource))
    }
}

impl<'a> NodeTable<'a> {
    fn new(title: &'static str, nodes: Vec<NodeFigures<'a>>) -> Option<Self> {
        let is_main = |name: &str| matches!(name, "cpu" | "memory" | "query");
        let shown = nodes.iter().flat_map(|node| {
            let names = node
                .after
                .iter()
                .filter(|(name, after)| is_main(name) || node.before.get(*name) != Some(after));
            names.map(|(name, _)| (!is_main(name), name.as_str()))
        });
        let resources = BTreeSet::from_iter(shown).into_iter().map(|(_, name)| name).collect();
        (!nodes.is_empty()).then_some(Self {
            title,
            resources,
            nodes,
        })
    }

    /// The largest changes come first, and among equals the fullest nodes.
    pub fn sort_by_change(&mut self) {
        self.nodes.sort_by_cached_key(|node| {
            let change = node.shares().map(|(before, after)| before.abs_diff(after)).max();
            Reverse((change, node.shares().map(|(before, _)| before).max()))
        });
    }
}

/// Real usage, if the plan goes by that, and then requests.
pub fn tables(nodes: &[NodeChange]) -> Vec<NodeTable<'_>> {
    let figures = |name, before, after| NodeFigures { name, before, after };
    let usage = (nodes.iter()).filter_map(|node| {
        node.usage
            .as_ref()
            .map(|own| figures(&node.name, &own.before, &own.after))
    });
    let requests = nodes.iter().map(|node| figures(&node.name, &node.before, &node.after));
    let tables = [
        NodeTable::new("Real usage", usage.collect()),
        NodeTable::new("Requests", requests.collect()),
    ];
    tables.into_iter().flatten().collect()
}

pub fn write(page: &mut Page, status: &RunStatus, detail: Detail) {
    let mut tables = tables(&status.nodes).into_iter();
    if detail == Detail::Full {
        return tables.for_each(|table| write_table(page, &table, detail));
    }
    let Some(mut table) = tables.next() else { return };
    if status.saving.is_none() && table.nodes.iter().any(NodeFigures::is_changed) {
        table.nodes.retain(NodeFigures::is_changed);
        table.sort_by_change();
        write_table(page, &table, detail);
    } else if tables.next().is_some() {
        // The fleet says what a consolidation does to requests. What is left to ask is how hot a node gets, or stays.
        let highest = |resource: &&str| {
            let shares = || table.nodes.iter().filter_map(|node| node.share(resource));
            let (before, after) = (
                shares().map(|share| share.0).max()?,
                shares().map(|share| share.1).max()?,
            );
            Some(format!("{resource} {before}% -> {after}%"))
        };
        let figures = Vec::from_iter(table.resources.iter().filter_map(highest));
        page.heading(&format!("Real usage of the hottest node: {}", figures.join(", ")));
    }
}

fn write_table(page: &mut Page, table: &NodeTable<'_>, detail: Detail) {
    if table.nodes.is_empty() {
        return;
    }
    page.heading(&format!(
        "{} before and after  (# stays, - leaves, + arrives)",
        table.title
    ));
    let cell = |node: &NodeFigures<'_>, resource: &str| {
        let Some((before, after)) = node.share(resource) else {
            return "-".to_owned();
        };
        let figures = match before == after {
            true => format!("{before:3}%"),
            false => format!("{before:3}% -> {after}%"),
        };
        match resource {
            "cpu" | "memory" | "query" => format!("{} {figures}", bar(10, before, after)),
            _ => figures,
        }
    };
    // Three resources fill 80 columns, so any more get a table of their own. Two leave room for long names.
    let (columns, tables) = if detail == Detail::Full {
        (3, usize::MAX)
    } else {
        (2, 1)
    };
    for (place, resources) in table.resources.chunks(columns).take(tables).enumerate() {
        if place > 0 {
            page.gap();
        }
        let titles = Vec::from_iter(["node"].iter().chain(resources).map(|title| title.to_uppercase()));
        let row = |node: &NodeFigures<'_>| {
            let cells = resources.iter().map(|resource| cell(node, resource));
            std::iter::once(node.name.to_owned()).chain(cells).collect()
        };
        let (header, rows) = (
            Vec::from_iter(titles.iter().map(String::as_str)),
            table.nodes.iter().map(row),
        );
        detail.table(page, &header, rows.collect(), NODES_SHOWN, "node");
    }
}
