//! Answers about a cluster's current state: why a pod is Pending, why a node is not removed, what a drain would do, how full the nodes are, and
//! which thresholds would suit them. All of it asks the planner's model of the scheduler.
//!
//! The results serialise as the commands' JSON output, so the serialised names of their fields must not change.

mod drain;
mod findings;
mod load;
mod memory_pressure;
mod pending;
mod placement;
mod pod;
mod policies;
mod scale_down;
mod suggest;
#[cfg(test)]
mod tests;
mod waste;
pub mod words;

pub use drain::{DrainEffect, DrainExplanation, DrainedPod, explain_drain};
pub use findings::findings;
pub use load::{NodeLoad, ResourceLoad, Share, node_loads};
pub use pending::Unschedulable;
pub use placement::PredictedPlacement;
pub use pod::{PodExplanation, SkipCause, StrategyResult, explain_pod};
pub use policies::{PolicySummary, explain_pod_by_policies};
pub use scale_down::{Blocker, DEFAULT_THRESHOLD, NodeExplanation, explain_node};
pub use suggest::{Spread, suggest};
pub use waste::{OversizedWorkload, Waste, WasteEffect, effect_of_smaller_requests, waste};
