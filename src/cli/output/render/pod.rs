//! A pod's explanation as text.

use std::collections::BTreeSet;

use super::{page::Page, run::describe_method};
use crate::{
    api::Mode,
    diagnose::{
        PodExplanation, PolicySummary, PredictedPlacement, SkipCause, StrategyResult, Unschedulable, words::some_of,
    },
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
    let is_assessed = !explanation.strategies.is_empty() || !explanation.policies.is_empty();
    if (placed && is_assessed) || explanation.strategies.iter().any(|result| result.selected) {
        if explanation.policies.is_empty() {
            page.heading("Strategies");
            strategies(&mut page, &explanation.strategies.iter().collect::<Vec<_>>(), 0);
        } else {
            policies(&mut page, explanation);
        }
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

fn describe(cause: &SkipCause) -> String {
    format!("{}: {}", cause.reason, cause.message)
}

fn policies(page: &mut Page, explanation: &PodExplanation) {
    let (covering, others): (Vec<_>, Vec<_>) = explanation.policies.iter().partition(|policy| policy.covers);
    let title = |policy: &PolicySummary| format!("{} {}", policy.kind, policy.name);
    for policy in &covering {
        page.heading(&title(policy));
        match policy.mode {
            Mode::Enforce => {}
            Mode::DryRun => page.labelled(2, "! ", "its mode is DryRun, so it only plans"),
            Mode::Approve => page.labelled(2, "! ", "its mode is Approve, so it evicts only after an approval"),
        }
        (policy.obstacles.iter()).for_each(|obstacle| page.labelled(2, "! ", obstacle));
        let own = (explanation.strategies.iter()).filter(|result| result.policy.as_ref() == Some(&policy.name));
        strategies(page, &own.collect::<Vec<_>>(), 2);
    }
    if covering.is_empty() {
        page.heading("It is outside the scope of each of these policies");
    } else if !others.is_empty() {
        page.heading("It is outside the scope of these other policies");
    }
    for policy in others {
        page.paragraph(2, &title(policy));
    }
}

/// The protections follow at `indent`, so that under a policy's heading they read as that policy's.
fn strategies(page: &mut Page, results: &[&StrategyResult], indent: usize) {
    for result in results {
        let answer = match (result.selected, result.would_evict) {
            (false, _) => "does not select it for eviction",
            (true, true) => "would evict it",
            (true, false) if result.skipped.is_none() => "may move it, depending on the other pods",
            (true, false) => "selects it for eviction, but would skip it",
        };
        page.paragraph(2, &format!("{} {answer}", result.name));
        result.why.iter().for_each(|why| page.paragraph(6, why));
        let method = result.method.and_then(|method| {
            describe_method(
                method,
                result.nominated_to.as_ref().map(|node| node.as_str()),
                result.why_not_surge.as_deref(),
            )
        });
        method.iter().for_each(|method| page.paragraph(6, method));
        result
            .skipped
            .iter()
            .for_each(|cause| page.paragraph(6, &describe(cause)));
    }
    let mut protections: Vec<&SkipCause> = Vec::new();
    for cause in results.iter().filter_map(|result| result.protection.as_ref()) {
        if !protections.contains(&cause) {
            protections.push(cause);
        }
    }
    let heading = if protections.is_empty() {
        "No protection prevents its eviction."
    } else {
        "Protections that prevent its eviction"
    };
    page.gap();
    page.paragraph(indent, heading);
    for cause in protections {
        let applies_to: Vec<_> = results
            .iter()
            .filter(|result| result.protection.as_ref() == Some(cause))
            .map(|result| &result.name)
            .collect();
        let only = if applies_to.len() < results.len() {
            format!(" (applies to {})", some_of(applies_to))
        } else {
            String::new()
        };
        page.paragraph(indent + 2, &format!("{}{only}", describe(cause)));
    }
}

fn placement(page: &mut Page, subject: &str, placement: &PredictedPlacement) {
    if let Some(failure_message) = &placement.failure_message {
        page.heading(&format!("{subject} fits on no node"));
        return page.paragraph(2, failure_message);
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
        .flat_map(|score| score.plugins.keys().map(String::as_str))
        .collect();
    let header: Vec<&str> = ["NODE", "SCORE"]
        .into_iter()
        .chain(plugins.iter().map(|plugin| title(plugin)))
        .collect();
    let rows = placement.scores.iter().map(|score| {
        let parts = plugins
            .iter()
            .map(|plugin| score.plugins.get(*plugin).copied().unwrap_or(0).to_string());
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
