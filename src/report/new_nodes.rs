//! The nodes that a run launches, in words.

use super::describe_money;
use crate::api::{LaunchOutcome, NewNode};

/// Such as `new-1, a c7i.2xlarge in eu-west-1a for 0.357 an hour: launched as ip-10-0-1-7`.
pub fn describe_new_node(new: &NewNode) -> String {
    let zone = new.zone().map(|zone| format!(" in {zone}")).unwrap_or_default();
    let outcome = match (new.outcome, &new.node) {
        (LaunchOutcome::Planned, _) => String::new(),
        (LaunchOutcome::Requested, _) => ": asked for".to_owned(),
        (LaunchOutcome::Launched, node) => format!(": launched as {}", node.as_deref().unwrap_or_default()),
        (LaunchOutcome::Abandoned, _) => format!(": abandoned, since {}", new.message),
    };
    let (name, node_type, price) = (&new.name, &new.node_type, describe_money(new.per_hour));
    format!("{name}, a {node_type}{zone} for {price} an hour{outcome}")
}
