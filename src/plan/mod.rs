//! The planner: a pure function from a cluster, a policy and a time to the moves to make and the reasons for the rest.
//!
//! Each strategy is one or two `Strategy`s, which say which pods they want gone and what a move would change. The
//! `Planner` puts their wishes to one `Simulation`: `protect`, `availability` and `limits` say whether a pod may go,
//! `destination` whether it would help, and `search` chooses among the pods that pass.

mod assessment;
mod availability;
#[allow(dead_code)]
mod command;
mod destination;
mod entry;
mod limits;
mod packing;
mod planner;
mod projected;
mod protect;
mod relief;
#[allow(dead_code)]
mod request;
mod result;
mod search;
mod simulation;
mod steering;
mod strategies;
mod strategy;
mod unreadable;

#[cfg(test)]
mod tests;

pub use assessment::{Assessment, assess, classes, protection, recheck};
pub use command::{Command, Goal, Move};
use projected::{OldPods, ProjectedCluster};
pub use request::{Allowance, History, InFlightMove, PastEviction, Request};
pub use result::{Plan, Refusal, Skip, utilisation};
pub use strategies::{Baseline, NodeClass};
pub use unreadable::{describe_unreadable, unreadable_dependency};

pub fn plan(request: &Request<'_>) -> Plan {
    let projected = ProjectedCluster::new(request, OldPods::Gone);
    let mut plan = steering::plan(&projected);
    plan.baseline
        .young_pods
        .get_or_insert_with(|| projected.young_pods().into());
    plan
}

/// `1 pod`, `2 pods`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
