//! Turns a finished search into a `Plan`: the moves, the skipped pods and a report for each strategy.

mod drain;
mod fleet;
mod nodes;
mod problems;
mod resilience;
mod retry;

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use self::drain::drained_nodes;
pub use self::{drain::holding_pod, problems::problems, retry::retry_after};
use super::{
    Plan, Skip, checks::unmodelled, count, goals::PlannedGoals, refusal::tally, search::Planner, simulation::Entry,
    strategies::ActiveStrategy,
};
use crate::api::{Problem, StrategyReport};

pub fn summarize(mut planner: Planner<'_>, goals: &PlannedGoals) -> Plan {
    // A refusal no longer matters once other moves have fixed the violation.
    for active in &mut planner.strategies {
        let mut refusals = std::mem::take(&mut active.refusals);
        refusals.retain(|_, (pod, _)| active.is_candidate(&planner.sim, pod));
        active.refusals = refusals;
    }
    let entries = &planner.sim.projected.entries;
    let problem_of = |entry| problems::problem_of(&planner.sim.projected.request, entry);
    let problems: Vec<_> = entries.iter().map(problem_of).collect();
    let reports =
        (entries.iter().zip(&problems)).map(|(entry, problem)| report(&planner, goals, entry, problem.as_ref()));
    let skips = list_skips(&planner);
    Plan {
        goals: goals.statuses(),
        saving: goals.saving().map(|saving| fleet::with_fleet(saving, &planner.sim)),
        new_nodes: Vec::new(),
        drained: drained_nodes(&planner, &skips),
        skips,
        strategies: reports.collect(),
        problems: problems::merge(problems.into_iter().flatten()),
        retry_after: None,
        steer: Vec::new(),
        nodes: nodes::node_changes(&planner.sim),
        resilience: resilience::resilience(&planner.sim),
        moves: planner.sim.into_moves(),
        baseline: planner.baseline,
    }
}

/// A pod that several strategies selected is listed under the first.
fn list_skips(planner: &Planner<'_>) -> Vec<Skip> {
    let mut seen = HashSet::new();
    let mut skips = Vec::new();
    for active in &planner.strategies {
        for (pod, refusal) in active.refusals.values().filter(|(pod, _)| seen.insert(pod.id)) {
            skips.push(Skip {
                pod: Arc::clone(pod),
                entry: active.entry.index,
                refusal: refusal.clone(),
            });
        }
    }
    skips.sort_unstable_by(|a, b| a.pod.order().cmp(&b.pod.order()));
    skips
}

fn report<'c>(
    planner: &Planner<'c>,
    goals: &PlannedGoals,
    entry: &Entry<'_>,
    problem: Option<&Problem>,
) -> StrategyReport {
    let of_entry = |active: &&ActiveStrategy<'_>| active.entry.index == entry.index;
    let strategies: Vec<_> = planner.strategies.iter().filter(of_entry).collect();
    let skipped = describe_skipped(&strategies);
    let planned = moves_of(planner, entry);
    let of_goals = goals.describe(entry, &planner.sim.projected.request.history.goals);
    let is_done = skipped.is_none() && planned > 0 && of_goals.is_none();
    // That the entry found nothing says little then, and would read as if all were well.
    let found_nothing = skipped.is_none() && planned == 0;

    let outcome = if entry.nodes.is_clear() && !entry.strategy.is_clean_up() {
        "no Ready node is in scope".to_owned()
    } else if entry.namespaces.is_empty() {
        "no namespace is in scope".to_owned()
    } else if let Some(goals) = of_goals {
        goals
    } else if let Some(skipped) = skipped {
        skipped
    } else {
        let explain = |active: &&ActiveStrategy<'c>| active.strategy.explain_no_candidates(&planner.sim);
        strategies.iter().map(explain).collect::<Vec<_>>().join("; ")
    };
    let mut sentences = Vec::from_iter(problem.map(|problem| problem.message.clone()));
    if is_done {
        sentences.push(format!("after {}, {outcome}", count(planned, "move")));
    } else if problem.is_none() || !found_nothing {
        sentences.push(outcome);
    }
    let caveats = strategies
        .iter()
        .filter_map(|active| active.strategy.caveat(&planner.sim));
    sentences.extend(caveats.filter(|caveat| problem.is_none_or(|problem| !problem.message.contains(caveat))));
    sentences.extend(unmodelled::caveats(planner.sim.projected, entry));
    StrategyReport {
        name: entry.label.to_owned(),
        planned: planned as u32,
        message: sentences.join("; "),
    }
}

/// How many moves the entry has in this run, made and planned.
fn moves_of(planner: &Planner<'_>, entry: &Entry<'_>) -> usize {
    let projected = planner.sim.projected;
    let planned = planner
        .sim
        .moves()
        .iter()
        .filter(|planned| planned.entry == entry.index);
    // The history knows only labels, so if entries share one, the first is credited with all past evictions.
    let first_with_label = projected.entries.iter().position(|other| other.label == entry.label);
    if first_with_label != Some(entry.index) {
        return planned.count();
    }
    let evictions = projected.request.history.evictions.iter();
    planned.count() + evictions.filter(|past| past.strategy == entry.label).count()
}

/// Such as `3 candidates cannot be evicted: LocalStorage 2, NoNodeFits 1`. None if no candidate was refused.
fn describe_skipped(strategies: &[&ActiveStrategy<'_>]) -> Option<String> {
    let mut reason_by_pod = HashMap::new();
    for (pod, (_, refusal)) in strategies.iter().flat_map(|active| &active.refusals) {
        reason_by_pod.entry(pod).or_insert(refusal.reason);
    }
    if reason_by_pod.is_empty() {
        return None;
    }
    let candidates = count(reason_by_pod.len(), "candidate");
    let reasons = tally(reason_by_pod.into_values());
    Some(format!("{candidates} cannot be evicted: {reasons}"))
}
