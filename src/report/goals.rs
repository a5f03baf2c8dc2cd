//! A run's goals, in a status and in words.

use super::{Caps, count, size::state_cut};
use crate::api::{GoalKind, GoalOutcome, GoalStatus, Money, RunStatus, Saving, SavingFigures};

/// Lists every goal that takes moves, and as many of the skipped ones as the cap on nodes allows.
pub fn set_goals(status: &mut RunStatus, goals: impl Iterator<Item = GoalStatus>, caps: Caps) {
    let (mut skipped, pursued): (Vec<_>, Vec<_>) = goals.partition(|goal| goal.outcome == GoalOutcome::Skipped);
    let all = skipped.len();
    skipped.truncate(caps.nodes);
    let cut = (skipped.len() < all).then(|| format!("{} of {all} skipped goals are listed", skipped.len()));
    state_cut(status, "goals", cut);
    status.goals = pursued.into_iter().chain(skipped).collect();
}

/// With two decimals, and up to four for a small amount: `0.40` or `0.0116`.
pub fn describe_money(Money(amount): Money) -> String {
    let precise = format!("{amount:.4}");
    match precise.trim_end_matches('0') {
        small if amount < 1.0 && small.len() > "0.00".len() => small.to_owned(),
        _ => format!("{amount:.2}"),
    }
}

/// Such as `0.40 EUR`.
pub fn describe_amount(amount: Money, currency: Option<&str>) -> String {
    let unit = currency.map(|code| format!(" {code}"));
    describe_money(amount) + &unit.unwrap_or_default()
}

/// Such as `3 nodes, which cost 1.20 an hour and 876.00 a month`.
pub fn describe_saving(
    SavingFigures {
        nodes,
        new_nodes,
        per_hour,
        per_month,
    }: SavingFigures,
    currency: Option<&str>,
) -> String {
    let [per_hour, per_month] = [per_hour, per_month].map(|amount| describe_amount(amount, currency));
    if new_nodes > 0 {
        let (old, new) = (count(nodes as usize, "node"), count(new_nodes as usize, "new one"));
        return format!("{old} for {new}, which saves {per_hour} an hour and {per_month} a month");
    }
    let verb = if nodes == 1 { "costs" } else { "cost" };
    format!(
        "{}, which {verb} {per_hour} an hour and {per_month} a month",
        count(nodes as usize, "node")
    )
}

/// What the goal is, what it gains and costs, and how it ended: `Empty n1: 3 moves, saves 0.40 an hour (Reached)`.
fn describe_goal(goal: &GoalStatus) -> String {
    let aim = match (goal.kind, &goal.node) {
        (GoalKind::EmptyNode, _) => format!("Empty {}", goal.subject),
        (GoalKind::MakeRoom, Some(node)) => format!("Make room on {node} for {}", goal.subject),
        (GoalKind::MakeRoom, None) => format!("Make room for {}", goal.subject),
    };
    let saving = |verb: &str| {
        goal.per_hour
            .map(|cost| format!("{verb} {} an hour", describe_money(cost)))
    };
    let (figures, outcome) = match goal.outcome {
        GoalOutcome::Planned => ([Some(count(goal.moves as usize, "move")), saving("saves")], ""),
        GoalOutcome::Reached => (
            [Some(count(goal.moves as usize, "move")), saving("saves")],
            " (Reached)",
        ),
        GoalOutcome::Abandoned => (
            [
                Some(format!("{} moved in vain", count(goal.moves as usize, "pod"))),
                None,
            ],
            " (Abandoned)",
        ),
        GoalOutcome::Skipped => ([None, saving("would save")], " (Skipped)"),
    };
    match figures.into_iter().flatten().collect::<Vec<_>>().join(", ") {
        figures if figures.is_empty() => aim + outcome,
        figures => format!("{aim}: {figures}{outcome}"),
    }
}

/// The same, with its message.
pub fn explain_goal(goal: &GoalStatus) -> String {
    let separator = if goal.message.is_empty() { "" } else { ": " };
    format!("{}{separator}{}", describe_goal(goal), goal.message)
}

/// The clauses that a run's last message adds about its goals, each with a leading semicolon.
pub fn summarize_goals<'a>(goals: impl Iterator<Item = &'a GoalStatus> + Clone, saving: Option<&Saving>) -> String {
    let number_of = |kind: Option<GoalKind>, outcome| {
        let is_counted = |goal: &&GoalStatus| goal.outcome == outcome && kind.is_none_or(|kind| kind == goal.kind);
        Some(goals.clone().filter(is_counted).count()).filter(|number| *number > 0)
    };
    let currency = saving.and_then(|saving| saving.currency.as_deref());
    let emptied = saving.and_then(|saving| match saving.achieved {
        None => {
            (saving.planned.nodes > 0).then(|| format!("would empty {}", describe_saving(saving.planned, currency)))
        }
        Some(achieved) if achieved == saving.planned => {
            (achieved.nodes > 0).then(|| format!("emptied {}", describe_saving(achieved, currency)))
        }
        Some(achieved) if achieved.nodes == 0 && achieved.new_nodes == 0 => Some("emptied no node".to_owned()),
        Some(achieved) => Some(format!(
            "emptied {}; {} planned",
            describe_saving(achieved, currency),
            count(saving.planned.nodes as usize, "node")
        )),
    });
    let room = Some(GoalKind::MakeRoom);
    let clauses = [
        emptied,
        number_of(room, GoalOutcome::Planned).map(|pods| format!("would make room for {}", count(pods, "Pending pod"))),
        number_of(room, GoalOutcome::Reached).map(|pods| format!("got {} scheduled", count(pods, "Pending pod"))),
        number_of(None, GoalOutcome::Abandoned).map(|goals| format!("abandoned {}", count(goals, "goal"))),
    ];
    clauses
        .into_iter()
        .flatten()
        .map(|clause| format!("; {clause}"))
        .collect()
}
