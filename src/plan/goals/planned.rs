//! The goals of one plan, and what the status says about them.

use std::collections::BTreeMap;

use hashbrown::HashSet;

use crate::{
    api::{GoalKind, GoalOutcome, GoalStatus, ProtectionCost, SafeguardCost, Saving, SavingFigures},
    cluster::NodeId,
    plan::{Refusal, RunGoal, count, refusal::tally, search::StrategyId, simulation::Entry},
};

pub type SkippedGoal = (GoalStatus, Refusal);

#[derive(Default)]
pub struct PlannedGoals {
    /// In order, each with the index of its policy entry.
    planned: Vec<(usize, GoalStatus)>,
    subjects: HashSet<String>,
    /// The nodes that are emptied, or on which room is made.
    nodes: HashSet<NodeId>,
    /// The run's open goals that no longer passed as they were.
    failed_replays: Vec<SkippedGoal>,
    /// By entry, what its last search left.
    searches: BTreeMap<usize, SearchResult>,
    /// The strategies that keep to the goals of the run's last plan, and so make no search.
    kept: Vec<StrategyId>,
}

struct SearchResult {
    skipped: Vec<SkippedGoal>,
    is_cost_estimated: Option<bool>,
    forgone: ForgoneSavings,
}

/// What the protections and the safeguards cost.
#[derive(Default)]
pub struct ForgoneSavings {
    pub protections: Vec<ProtectionCost>,
    pub safeguards: Vec<SafeguardCost>,
}

impl PlannedGoals {
    pub(super) fn add(&mut self, entry: usize, goal: GoalStatus, node: NodeId) {
        self.subjects.insert(goal.subject.clone());
        self.nodes.insert(node);
        self.planned.push((entry, goal));
    }

    pub(super) fn add_failed_replay(&mut self, goal: &GoalStatus, refusal: Refusal) {
        self.failed_replays.push((goal.clone(), refusal));
    }

    pub(super) fn has_searched(&self, entry: usize) -> bool {
        self.searches.contains_key(&entry)
    }

    pub(super) fn is_planned(&self, subject: &str) -> bool {
        self.subjects.contains(subject)
    }

    pub(super) fn has_goal_on(&self, node: NodeId) -> bool {
        self.nodes.contains(&node)
    }

    fn planned(&self) -> impl Iterator<Item = &GoalStatus> {
        self.planned.iter().map(|(_, goal)| goal)
    }

    pub(super) fn mark_as_kept(&mut self, id: StrategyId) {
        self.kept.push(id);
    }

    pub(super) fn is_kept(&self, id: StrategyId) -> bool {
        self.kept.contains(&id)
    }

    pub(super) fn set_search_result(
        &mut self,
        entry: usize,
        skipped: Vec<SkippedGoal>,
        is_cost_estimated: Option<bool>,
        forgone: ForgoneSavings,
    ) {
        let earlier = self.searches.remove(&entry);
        let result = SearchResult {
            skipped,
            is_cost_estimated,
            forgone: earlier.map_or(forgone, |search| search.forgone),
        };
        self.searches.insert(entry, result);
    }

    /// A goal that several entries wanted is listed once.
    pub fn statuses(&self) -> Vec<GoalStatus> {
        let mut listed: HashSet<&str> = self.planned().map(|goal| &*goal.subject).collect();
        let skipped = self.searches.values().flat_map(|search| &search.skipped);
        let skipped = skipped
            .chain(&self.failed_replays)
            .filter(|(goal, _)| listed.insert(&goal.subject))
            .map(|(goal, refusal)| GoalStatus {
                outcome: GoalOutcome::Skipped,
                node: None,
                moves: 0,
                holds_node: false,
                reason: Some(refusal.reason.to_string()),
                message: refusal.message.to_string(),
                ..goal.clone()
            });
        self.planned().cloned().chain(skipped).collect()
    }

    /// None unless consolidate has made a search.
    pub fn saving(&self) -> Option<Saving> {
        let searches = || self.searches.values();
        let estimated = searches()
            .filter_map(|search| search.is_cost_estimated)
            .reduce(|a, b| a || b)?;
        Some(Saving {
            planned: SavingFigures::of_goals(self.planned()),
            estimated,
            protections: searches()
                .flat_map(|search| search.forgone.protections.clone())
                .collect(),
            safeguards: searches()
                .flat_map(|search| search.forgone.safeguards.clone())
                .collect(),
            ..Saving::default()
        })
    }

    /// Such as `empties 3 nodes; 4 nodes left in use: NoNodeFits 3, LocalStorage 1`. None if the entry has
    /// no goal. `earlier` are the goals that the run had before this plan.
    pub fn describe(&self, entry: &Entry<'_>, earlier: &[RunGoal]) -> Option<String> {
        let of_entry = self.planned.iter().filter(|(index, _)| *index == entry.index);
        let reached = earlier.iter().map(|goal| &goal.status);
        let reached = reached.filter(|goal| goal.outcome == GoalOutcome::Reached && goal.strategy == entry.label);
        let pursued: Vec<&GoalStatus> = reached.chain(of_entry.map(|(_, goal)| goal)).collect();
        let skipped = self
            .searches
            .get(&entry.index)
            .map_or(&[][..], |search| &search.skipped);
        let kind = pursued.first().copied().or(skipped.first().map(|(goal, _)| goal))?.kind;
        let (gain, noun, fate) = match (kind, pursued.len()) {
            (GoalKind::EmptyNode, 0) => ("no node can be emptied".to_owned(), "node", "left in use"),
            (GoalKind::EmptyNode, nodes) => (format!("empties {}", count(nodes, "node")), "node", "left in use"),
            (GoalKind::MakeRoom, 0) => ("no room can be made".to_owned(), "pod", "left Pending"),
            (GoalKind::MakeRoom, pods) => (format!("makes room for {}", count(pods, "pod")), "pod", "left Pending"),
        };
        if skipped.is_empty() {
            return Some(gain);
        }
        let reasons = tally(skipped.iter().map(|(_, refusal)| refusal.reason));
        Some(format!("{gain}; {} {fate}: {reasons}", count(skipped.len(), noun)))
    }
}
