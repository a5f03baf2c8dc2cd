//! The nodes' loads as bars, and a suggested policy.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::{
    page::{Page, bar},
    run, waste,
};
use crate::{
    api::{RunStatus, SkipGroup},
    cli::{error::Error, output::terminal},
    cluster::Resource,
    diagnose::{NodeLoad, ResourceLoad, Share, Spread, Waste, words::some_of},
    report::count,
};

const TITLES: [&str; 3] = ["REQUESTS", "LIMITS", "USAGE"];
/// The room for a row's label.
const LABEL_WIDTH: usize = 9;
/// The room beside a bar's cells: its brackets, the percentage and the amount.
const BAR_TEXT_WIDTH: usize = 16;
/// A suggested policy is meant to be committed, so its comments stay short.
const MOVES_SHOWN: usize = 12;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Loads {
    pub nodes: Vec<NodeLoad>,
    /// Why no node has usage figures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage_missing: Option<String>,
    /// Missing without figures for pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waste: Option<Waste>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Suggested {
    /// The manifest.
    pub policy: Value,
    /// Whether it goes by real usage, and not by requests.
    pub by_usage: bool,
    /// By resource.
    pub spread: BTreeMap<String, Spread>,
    /// The status of the policy's first run.
    pub plan: RunStatus,
}

pub fn loads(loads: &Loads, width: usize) -> String {
    let mut page = Page::new(width);
    let columns = if loads.usage_missing.is_some() { 2 } else { 3 };
    let cells = ((width - LABEL_WIDTH) / columns)
        .saturating_sub(BAR_TEXT_WIDTH)
        .clamp(2, 20);
    let row = |label: &str, entries: [String; 3]| {
        let entries = entries
            .iter()
            .take(columns)
            .map(|entry| format!("{entry:0$}", cells + BAR_TEXT_WIDTH));
        format!("{label:LABEL_WIDTH$}{}", entries.collect::<String>())
    };
    page.verbatim(0, &row("", TITLES.map(str::to_owned)));
    // What needs action comes last, which is what a terminal shows of a long list.
    let (flagged, calm): (Vec<_>, Vec<_>) = loads.nodes.iter().partition(|node| !node.flags.is_empty());
    for node in calm.iter().chain(&flagged) {
        page.paragraph(0, &title(node));
        for resource in [Resource::Cpu, Resource::Memory] {
            let Some(load) = node.resources.get(resource.name()) else {
                continue;
            };
            let entry = |share: Option<Share>| match share {
                Some(Share { amount, percent }) => {
                    format!(
                        "{} {percent:3}% {}",
                        bar(cells, percent, percent),
                        resource.show(amount)
                    )
                }
                None => "unknown".to_owned(),
            };
            let shares = [Some(load.requests), Some(load.limits), load.usage];
            page.verbatim(0, &row(&format!("  {resource}"), shares.map(entry)));
        }
        node.resources
            .iter()
            .filter_map(other_resource)
            .for_each(|line| page.paragraph(2, &line));
        node.flags.iter().for_each(|flag| page.labelled(2, "! ", &flag.message));
        page.gap();
    }
    let fixes = BTreeSet::from_iter(flagged.iter().flat_map(|node| &node.flags).map(|flag| flag.fix));
    if !fixes.is_empty() {
        page.heading("What would help");
    }
    fixes.iter().for_each(|fix| page.labelled(2, "- ", fix));
    notes(&mut page, &loads.nodes);
    loads.waste.iter().for_each(|found| waste::summary(&mut page, found));
    page.gap();
    (loads.usage_missing.iter()).for_each(|cause| page.paragraph(0, &format!("No usage figures: {cause}.")));
    let names = (!flagged.is_empty()).then(|| format!(": {}", some_of(flagged.iter().map(|node| &node.name))));
    let all = count(loads.nodes.len(), "node");
    page.paragraph(
        0,
        &format!("{all}, {} flagged{}.", flagged.len(), names.unwrap_or_default()),
    );
    page.finish()
}

fn notes(page: &mut Page, nodes: &[NodeLoad]) {
    let mut nodes_by_reason = BTreeMap::<&str, usize>::new();
    for reason in nodes
        .iter()
        .flat_map(|node| BTreeSet::from_iter(node.notes.iter().map(|note| note.reason)))
    {
        *nodes_by_reason.entry(reason).or_default() += 1;
    }
    let tally = Vec::from_iter(
        nodes_by_reason
            .iter()
            .map(|(reason, nodes)| format!("{reason} on {}", count(*nodes, "node"))),
    );
    if !tally.is_empty() {
        page.heading(&format!("Seen, and harmless for now: {}.", tally.join(", ")));
    }
}

/// `n1: OverUsed, 4000m CPU, 16Gi, 12 of 110 pods`
fn title(node: &NodeLoad) -> String {
    let size =
        |resource: Resource| resource.show(node.resources.get(resource.name()).map_or(0, |load| load.allocatable));
    let states = [(!node.ready, "NotReady"), (node.cordoned, "cordoned")];
    let mut parts: Vec<String> = node.class.iter().map(ToString::to_string).collect();
    parts.extend(
        states
            .iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, state)| (*state).to_owned()),
    );
    parts.extend([format!("{} CPU", size(Resource::Cpu)), size(Resource::Memory)]);
    parts.extend(
        node.resources
            .get("pods")
            .map(|pods| format!("{} of {} pods", pods.requests.amount, pods.allocatable)),
    );
    format!("{}: {}", node.name, parts.join(", "))
}

/// A line for a resource that has no bar, if it is in use or is a device.
fn other_resource((name, load): (&String, &ResourceLoad)) -> Option<String> {
    let resource = Resource::from(name.as_str());
    let Share { amount, percent } = load.requests;
    (matches!(resource, Resource::Other(_)) && (amount > 0 || name.contains('/'))).then(|| {
        format!(
            "{name}: {} of {} requested ({percent}%)",
            resource.show(amount),
            resource.show(load.allocatable)
        )
    })
}

/// The manifest, with what it would do in comments, so that all of it can be saved and applied.
pub fn suggestion(suggested: &Suggested, width: usize) -> Result<String, Error> {
    let mut page = Page::new(width - 2);
    let moves = &suggested.plan.evictions;
    let (shown, rest) = moves.split_at(moves.len().min(MOVES_SHOWN));
    run::moves_in_full(&mut page, None, shown.iter().collect());
    if !rest.is_empty() {
        page.paragraph(
            2,
            &format!(
                "and {}, which `reseat plan -o wide` lists",
                count(rest.len(), "more move")
            ),
        );
    }
    let measure = if suggested.by_usage { "Real usage" } else { "Requests" };
    page.heading(&format!("{measure}, from the emptiest node to the fullest"));
    for (resource, spread) in &suggested.spread {
        let ([low, high], [new_low, new_high]) = (spread.before, spread.after);
        page.paragraph(
            2,
            &format!("{resource}: now from {low}% to {high}% full; afterwards from {new_low}% to {new_high}%"),
        );
    }
    page.heading(&run::summary(&suggested.plan));
    let skips: Vec<_> = suggested
        .plan
        .skipped
        .iter()
        .map(|group| format!("{} {}", group.reason, group.count))
        .collect();
    if !skips.is_empty() {
        page.labelled(0, "Skipped: ", &skips.join(", "));
    }
    suggested
        .plan
        .strategies
        .iter()
        .for_each(|strategy| page.labelled(0, "Why it plans no more moves: ", &strategy.message));
    let is_misplaced = |group: &SkipGroup| matches!(&*group.reason, "WouldComeBack" | "WouldNotHelp");
    let is_steered = !suggested.policy["spec"]["placement"]["steering"].is_null();
    if suggested.by_usage && !is_steered && suggested.plan.skipped.iter().any(is_misplaced) {
        let advice = "The scheduler sees only requests. To let reseat choose the nodes by their usage, set \
                      spec.placement.steering: Nominate.";
        page.paragraph(0, advice);
    }
    if suggested.policy["spec"]["triggers"].is_null() {
        page.paragraph(0, "To run it automatically, add spec.triggers, such as {interval: 1h}.");
    }
    let comments: String = page
        .finish()
        .lines()
        .map(|line| format!("# {line}").trim_end().to_owned() + "\n")
        .collect();
    Ok(format!("{}\n{comments}", terminal::yaml(&suggested.policy)?))
}
