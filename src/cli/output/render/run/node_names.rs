//! Clouds end every node's name with one domain, such as `.eu-west-1.compute.internal`. It is said once.

use std::collections::BTreeSet;

use crate::api::{GoalKind, RunStatus};

pub struct NodeDomain(Option<String>);

impl NodeDomain {
    pub fn of(status: &RunStatus) -> Self {
        let of_rows = (status.evictions.iter()).flat_map(|row| row.from.iter().chain(&row.to).chain(&row.predicted));
        let goals = status.goals.iter().filter(|goal| goal.kind == GoalKind::EmptyNode);
        let names = (status.nodes.iter().map(|node| &node.name)).chain(goals.map(|goal| &goal.subject));
        let domains = BTreeSet::from_iter(names.chain(of_rows).filter_map(|name| name.get(name.find('.')?..)));
        // A shorter one could be part of a figure or a label, and saves little room.
        let is_domain = |text: &str| {
            let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
            is_plain && text.len() > 10 && text.ends_with(char::is_alphabetic)
        };
        Self(match Vec::from_iter(domains)[..] {
            [only] if is_domain(only) => Some(only.to_owned()),
            _ => None,
        })
    }

    pub fn suffix(&self) -> Option<&str> {
        self.0.as_deref()
    }

    pub fn note(&self) -> Option<String> {
        Some(format!("Node names are shown without {}", self.suffix()?))
    }
}
