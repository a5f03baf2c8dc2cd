//! The planner: a pure function from a cluster, a policy and a time to the moves to make and the reasons for the rest.
//!
//! Each strategy is one or two `Concern`s, which say which pods they want gone and what a move would change. The
//! `Planner` puts their wishes to one `Draft`: `protect`, `availability` and `limits` say whether a pod may go,
//! `destination` whether it would help, and `search` chooses among the pods that pass.

mod availability;
mod concern;
mod destination;
mod draft;
mod entry;
mod inquiry;
mod limits;
mod packing;
mod planner;
mod protect;
mod relief;
mod request;
mod result;
mod search;
mod steering;
mod strategies;
mod view;

#[cfg(test)]
mod tests;

pub use inquiry::{Assessment, assess, classes, protection, recheck};
pub use request::{Allowance, History, InFlightMove, PastEviction, Request};
pub use result::{Move, Plan, Refusal, Skip, utilisation};
pub use strategies::{Baseline, NodeClass};
use view::{OldPods, ProjectedCluster};

pub fn plan(request: &Request<'_>) -> Plan {
    let view = ProjectedCluster::new(request, OldPods::Gone);
    let mut plan = steering::plan(&view);
    plan.baseline.young_pods.get_or_insert_with(|| view.young_pods().into());
    plan
}

/// `1 pod`, `2 pods`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
