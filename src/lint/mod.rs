//! Settings that the API server accepts, but that cannot work or may do harm. Finding them needs no cluster.

mod clean_up;
mod interception;
mod names;
mod node_types;
mod scope;
#[cfg(test)]
mod tests;

use crate::api::{Policy, ProblemReason, StrategyEntry};

#[derive(Debug, PartialEq)]
pub struct Lint {
    /// The keys and indices that lead from the policy to the setting.
    pub path: Vec<String>,
    /// Set if the entry cannot work as it is written. Otherwise this is a warning.
    pub problem: Option<ProblemReason>,
    pub message: String,
}

/// For the whole policy. A setting that several entries inherit is listed once.
pub fn of_policy(policy: &Policy) -> Vec<Lint> {
    let mut lints = Vec::new();
    for lint in (0..policy.strategies.len()).flat_map(|index| of_entry(policy, index)) {
        if !lints.contains(&lint) {
            lints.push(lint);
        }
    }
    lints
}

/// For one entry of `strategies`, with the settings that it inherits.
pub fn of_entry(policy: &Policy, index: usize) -> Vec<Lint> {
    let Some(entry) = policy.strategies.get(index) else {
        return Vec::new();
    };
    let mut linter = Linter {
        policy,
        entry,
        index,
        lints: Vec::new(),
    };
    linter.check_scope();
    linter.check_resources();
    linter.check_owner_kinds();
    linter.check_taints();
    linter.check_clean_up();
    linter.check_interception();
    linter.check_node_types();
    linter.lints
}

struct Linter<'p> {
    policy: &'p Policy,
    entry: &'p StrategyEntry,
    index: usize,
    lints: Vec<Lint>,
}

/// Where a setting is written.
#[derive(Clone, Copy)]
enum Place {
    Policy,
    Entry,
    /// Among the arguments of the entry's strategy.
    Arguments,
}

impl Linter<'_> {
    fn add(&mut self, place: Place, keys: &[&str], problem: Option<ProblemReason>, message: String) {
        let (first, rest) = self.entry.strategy.name().split_at(1);
        let to_arguments = [
            "strategies".to_owned(),
            self.index.to_string(),
            first.to_lowercase() + rest,
        ];
        let depth = match place {
            Place::Policy => 0,
            Place::Entry => 2,
            Place::Arguments => 3,
        };
        let keys = keys.iter().map(|key| (*key).to_owned());
        self.lints.push(Lint {
            path: to_arguments.into_iter().take(depth).chain(keys).collect(),
            problem,
            message,
        });
    }
}
