//! A run's goals, for the table and the HTML page.

use std::collections::BTreeMap;

use super::super::page::Page;
use crate::api::{Eviction, GoalOutcome, GoalStatus, RunStatus};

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
