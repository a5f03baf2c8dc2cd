//! The first lines of a run: what it saves, and how many pods it moves.

use super::{super::page::Page, fleet};
use crate::{
    api::{HOURS_PER_MONTH, Money, NodeTotals, RunStatus, Saving},
    report::{count, describe_amount, describe_downtime, describe_money, describe_saving},
};

pub fn write(page: &mut Page, status: &RunStatus) {
    for line in status.saving.iter().flat_map(savings) {
        page.paragraph(0, &line);
    }
    page.paragraph(0, &summary(status));
    if let Some(id) = status.plan_id.as_ref().filter(|_| !status.evictions.is_empty()) {
        page.paragraph(0, &format!("Plan id: {id}"));
    }
}

pub fn summary(status: &RunStatus) -> String {
    let skipped = count(status.totals.skipped as usize, "pod");
    match status.condition("Complete") {
        Some(end) if end.reason != "DryRun" || status.interception.is_some() => {
            let is_worth_saying = |state: &&String| end.reason == "Succeeded" && *state != "Done";
            let state = status.state.as_ref().filter(is_worth_saying);
            format!("{}: {}", state.unwrap_or(&status.phase.to_string()), end.message)
        }
        _ => format!(
            "{} planned, {skipped} skipped{}. Nothing was evicted.",
            count(status.evictions.len(), "move"),
            describe_downtime(&status.evictions).map_or_else(String::new, |downtime| format!("; {downtime}"))
        ),
    }
}

pub fn monthly(nodes: NodeTotals) -> Money {
    Money::rounded(nodes.per_hour.0 * HOURS_PER_MONTH)
}

/// The saving in one sentence, and then the details.
pub fn savings(saving: &Saving) -> Vec<String> {
    let (currency, planned) = (saving.currency.as_deref(), saving.planned);
    let mut lines = match (saving.achieved, fleet::totals(&saving.fleet)) {
        (Some(achieved), _) => vec![
            format!("Emptied {}.", describe_saving(achieved, currency)),
            format!("Planned: {}.", describe_saving(planned, currency)),
            "That is saved only once an autoscaler has removed them, which `reseat history` shows.".to_owned(),
        ],
        (None, _) if planned.nodes == 0 => vec!["This cluster could give back no node.".to_owned()],
        (None, [before, after]) if before.per_hour.0 > 0.0 => {
            let launched = (planned.new_nodes > 0).then(|| format!(", {} launched", planned.new_nodes));
            vec![
                format!(
                    "This plan would save {} a month, which is {:.1}% of the bill.",
                    describe_amount(planned.per_month, currency),
                    planned.per_hour.0 / before.per_hour.0 * 100.0
                ),
                format!(
                    "The bill: {} -> {} a month. Nodes: {} -> {} ({} emptied{}).",
                    describe_money(monthly(before)),
                    describe_money(monthly(after)),
                    before.nodes,
                    after.nodes,
                    planned.nodes,
                    launched.unwrap_or_default()
                ),
            ]
        }
        // A stored run may have no fleet.
        (None, _) => vec![format!(
            "This cluster could give back {}.",
            describe_saving(planned, currency)
        )],
    };
    if saving.estimated {
        lines.push("Some costs are estimated from node sizes. Set nodeCosts for your own prices.".to_owned());
    }
    lines
}
