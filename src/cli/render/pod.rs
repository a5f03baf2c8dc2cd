//! A pod's explanation as text.

use std::collections::BTreeSet;

use super::page::Page;
use crate::{
    diagnose::{Hold, Placement, PodExplanation, StrategyView, Unschedulable, words::some_of},
    report::count,
};

pub fn pod(explanation: &PodExplanation, width: usize) -> String {
    let mut page = Page::new(width);
    let node = explanation
        .node
        .as_ref()
        .map_or(", without a node".into(), |node| format!(" on {node}"));
    page.paragraph(0, &format!("{} is {}{node}.", explanation.pod, explanation.phase));
    let requests: Vec<_> = explanation
        .requests
        .iter()
        .map(|(resource, amount)| format!("{resource} {amount}"))
        .collect();
    let requests = if requests.is_empty() {
        "nothing".into()
    } else {
        requests.join(", ")
    };
    let owner = explanation
        .workload
        .as_ref()
        .map(|workload| format!("{workload}; "))
        .unwrap_or_default();
    page.paragraph(
        2,
        &format!(
            "{owner}QoS {}; priority {}; requests {requests}",
            explanation.qos, explanation.priority
        ),
    );
    explanation.notes.iter().for_each(|note| page.labelled(2, "! ", note));

    let placed = explanation.node.is_some();
    if placed || explanation.strategies.iter().any(|view| view.wanted) {
        strategies(&mut page, &explanation.strategies);
    }
    if let Some(found) = &explanation.placement {
        placement(&mut page, if placed { "A replacement" } else { "It" }, found);
    }
    if let Some(found) = &explanation.unschedulable {
        unschedulable(&mut page, found);
    }
    if let Some(pressure) = &explanation.memory_pressure {
        page.heading("If its node runs short of memory");
        page.paragraph(2, &pressure.message);
    }
    page.finish()
}

fn describe(hold: &Hold) -> String {
    format!("{}: {}", hold.reason, hold.message)
}

fn strategies(page: &mut Page, views: &[StrategyView]) {
    page.heading("Strategies");
    for view in views {
        let answer = match (view.wanted, view.would_evict) {
            (false, _) => "does not select it for eviction",
            (true, true) => "would evict it",
            (true, false) => "selects it for eviction, but would skip it",
        };
        page.paragraph(2, &format!("{} {answer}", view.name));
        view.why.iter().for_each(|why| page.paragraph(6, why));
        view.skipped.iter().for_each(|hold| page.paragraph(6, &describe(hold)));
    }
    let mut holds: Vec<&Hold> = Vec::new();
    for hold in views.iter().filter_map(|view| view.protection.as_ref()) {
        if !holds.contains(&hold) {
            holds.push(hold);
        }
    }
    page.heading(if holds.is_empty() {
        "No protection prevents its eviction."
    } else {
        "Protections that prevent its eviction"
    });
    for hold in holds {
        let bound: Vec<_> = views
            .iter()
            .filter(|view| view.protection.as_ref() == Some(hold))
            .map(|view| &view.name)
            .collect();
        let only = if bound.len() < views.len() {
            format!(" (applies to {})", some_of(bound))
        } else {
            String::new()
        };
        page.paragraph(2, &format!("{}{only}", describe(hold)));
    }
}

fn placement(page: &mut Page, subject: &str, placement: &Placement) {
    if let Some(tally) = &placement.tally {
        page.heading(&format!("{subject} fits on no node"));
        return page.paragraph(2, tally);
    }
    let choice = if placement.predicted.len() > 1 { "one of " } else { "" };
    let feasible = count(placement.feasible_nodes, "node");
    page.heading(&format!(
        "{subject} fits on {feasible}, and would go to {choice}{}",
        some_of(&placement.predicted)
    ));
    if placement.sampled {
        page.paragraph(
            2,
            "With this many nodes the scheduler scores only a sample of them, so the prediction is not certain.",
        );
    }
    // Node names can be long, so they label the rows, and the plugins get short titles.
    let plugins: BTreeSet<&str> = placement
        .scores
        .iter()
        .flat_map(|score| score.plugins.keys().copied())
        .collect();
    let header: Vec<&str> = ["NODE", "SCORE"]
        .into_iter()
        .chain(plugins.iter().map(|plugin| title(plugin)))
        .collect();
    let rows = placement.scores.iter().map(|score| {
        let parts = plugins
            .iter()
            .map(|plugin| score.plugins.get(plugin).copied().unwrap_or(0).to_string());
        [score.node.to_string(), score.total.to_string()]
            .into_iter()
            .chain(parts)
            .collect()
    });
    page.table(2, &header, &rows.collect::<Vec<_>>());
}

fn title(plugin: &str) -> &str {
    match plugin {
        "ImageLocality" => "Images",
        "InterPodAffinity" => "PodAffinity",
        "NodeResourcesBalancedAllocation" => "Balance",
        "NodeResourcesFit" => "Resources",
        "PodTopologySpread" => "Spread",
        "TaintToleration" => "Taints",
        other => other,
    }
}

fn unschedulable(page: &mut Page, found: &Unschedulable) {
    found
        .obstacles
        .iter()
        .for_each(|obstacle| page.labelled(2, "- ", &format!("It {}.", obstacle.message)));
    page.heading(match found.remedies.len() {
        0 => "No change to the pod or to one node was found that would let it run.",
        1 => "This would let it run, as checked by simulation",
        _ => "Any one of these would let it run, as checked by simulation",
    });
    for (remedy, number) in found.remedies.iter().zip(1..) {
        page.labelled(2, &format!("{number}. "), &remedy.summary);
        remedy.commands.iter().for_each(|command| page.verbatim(7, command));
    }
    page.heading(&found.more_nodes.message);
}
