//! A run's goals, for the table and the HTML page.

use std::collections::BTreeMap;

use super::page::Page;
use crate::{
    api::{Eviction, GoalOutcome, GoalStatus, RunStatus},
    report::{count, describe_money, describe_saving},
};

/// The moves of each goal that is not skipped, in the goals' order. Those that serve no goal come last.
pub fn moves_by_goal(status: &RunStatus) -> Vec<(Option<&GoalStatus>, Vec<&Eviction>)> {
    let pursued = status.goals.iter().filter(|goal| goal.outcome != GoalOutcome::Skipped);
    let mut groups: Vec<_> = pursued
        .map(|goal| (Some(goal), Vec::new()))
        .chain([(None, Vec::new())])
        .collect();
    let subjects = groups
        .iter()
        .enumerate()
        .filter_map(|(place, (goal, _))| Some((&*(*goal)?.subject, place)));
    let (place_by_subject, last): (BTreeMap<&str, usize>, _) = (subjects.collect(), groups.len() - 1);
    for row in &status.evictions {
        let place = row.goal.as_deref().and_then(|subject| place_by_subject.get(subject));
        groups[*place.unwrap_or(&last)].1.push(row);
    }
    groups
}

/// The skipped goals by their obstacle, such as `NoNodeFits: no other node …`, each with its nodes or pods.
pub fn skipped_by_obstacle(status: &RunStatus) -> Vec<(String, Vec<&str>)> {
    let mut gathered = BTreeMap::<String, Vec<&str>>::new();
    for goal in status.goals.iter().filter(|goal| goal.outcome == GoalOutcome::Skipped) {
        let obstacle = format!("{}: {}", goal.reason.as_deref().unwrap_or_default(), goal.message);
        gathered.entry(obstacle).or_default().push(&goal.subject);
    }
    gathered.into_iter().collect()
}

pub fn skipped_goals(page: &mut Page, status: &RunStatus) {
    let skipped = skipped_by_obstacle(status);
    if !skipped.is_empty() {
        page.heading("Nodes that are not emptied, and pods that get no room");
    }
    for (obstacle, subjects) in skipped {
        page.paragraph(2, &subjects.join(", "));
        page.paragraph(6, &obstacle);
    }
}

/// The saving in one sentence, and then the details. Empty without consolidate.
pub fn describe_savings(status: &RunStatus) -> Vec<String> {
    let Some(saving) = &status.saving else {
        return Vec::new();
    };
    let mut lines = match saving.achieved {
        None if saving.planned.nodes == 0 => vec!["This cluster could give back no node.".to_owned()],
        None => vec![format!(
            "This cluster could give back {}.",
            describe_saving(saving.planned)
        )],
        Some(achieved) => vec![
            format!("Emptied {}.", describe_saving(achieved)),
            format!("Planned: {}.", describe_saving(saving.planned)),
        ],
    };
    if saving.estimated {
        lines.push("Some costs are estimated from the nodes' sizes. Set nodeCosts for your own prices.".to_owned());
    }
    lines.extend(saving.safeguards.iter().map(|cost| {
        let (keeps, field, money) = (&cost.keeps, &cost.field, describe_money(cost.saving.per_month));
        format!("Keeping {keeps} costs {money} a month. To save that, set {field}: false.")
    }));
    if !saving.protections.is_empty() {
        lines.push("These protections block the rest. Each figure counts on lifting those above it too.".to_owned());
    }
    for cost in &saving.protections {
        let (reason, pods) = (&cost.reason, count(cost.pods as usize, "pod"));
        let money = match cost.saving.per_month {
            money if money.0 > 0.0 => format!("{} a month", describe_money(money)),
            _ => "nothing by itself".to_owned(),
        };
        let way_out = Some(&cost.lifted_by).filter(|text| !text.is_empty());
        let way_out = way_out
            .map(|text| format!(" It is lifted by {text}."))
            .unwrap_or_default();
        lines.push(format!("{reason} protects {pods}, and costs {money}.{way_out}"));
        lines.extend(cost.workloads.iter().map(|own| {
            format!(
                "- {}, {} a month: {}",
                own.workload,
                describe_money(own.per_month),
                own.message
            )
        }));
    }
    lines
}
