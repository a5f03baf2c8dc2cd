//! The ten strategies, a file each.

mod anti_affinity;
mod clean_up;
mod duplicates;
mod failed_pods;
mod gauge;
mod high_utilization;
mod low_utilization;
mod node_affinity;
mod pod_life_time;
mod restarts;
mod skew;
mod spread;
mod taints;

use clean_up::CleanUp;
pub use gauge::{Baseline, NodeClass};
pub use high_utilization::Packing;
pub use low_utilization::Overload;

use super::{concern::Concern, draft::Draft, entry::Entry};
use crate::api::{NodeAffinityType, Strategy};

/// What an entry looks for. Hard and soft rules differ in rank, so a strategy that mends both has two concerns.
pub fn concerns<'c>(
    draft: &Draft<'c>,
    entry: &'c Entry<'c>,
    baseline: &mut Baseline,
) -> Vec<Box<dyn Concern<'c> + 'c>> {
    let mut concerns: Vec<Box<dyn Concern<'c>>> = Vec::new();
    match entry.strategy {
        Strategy::RemoveDuplicates(args) => concerns.push(Box::new(duplicates::Duplicates::new(entry, args))),
        Strategy::LowNodeUtilization(args) => {
            concerns.push(Box::new(Overload::new(draft, entry, args, baseline)));
        }
        Strategy::HighNodeUtilization(args) => concerns.push(Box::new(Packing::new(draft, entry, args, baseline))),
        Strategy::RemovePodsViolatingNodeAffinity(args) => {
            let kinds = &args.node_affinity_type;
            if kinds.is_empty() || kinds.contains(&NodeAffinityType::Required) {
                concerns.push(Box::new(node_affinity::Required { entry }));
            }
            if kinds.contains(&NodeAffinityType::Preferred) {
                concerns.push(Box::new(node_affinity::Preferred::new(entry)));
            }
        }
        Strategy::RemovePodsViolatingNodeTaints(args) => {
            concerns.push(Box::new(taints::Taints::hard(draft, entry, args)));
            if args.include_prefer_no_schedule {
                concerns.push(Box::new(taints::Taints::soft(draft, entry, args)));
            }
        }
        Strategy::RemovePodsViolatingInterPodAntiAffinity(args) => {
            concerns.push(Box::new(anti_affinity::AntiAffinity::required(entry)));
            if args.include_preferred {
                concerns.push(Box::new(anti_affinity::AntiAffinity::preferred(entry)));
            }
        }
        Strategy::RemovePodsViolatingTopologySpreadConstraint(args) => {
            concerns.push(Box::new(spread::Spread::new(entry, args)));
        }
        Strategy::PodLifeTime(criteria) => concerns.push(Box::new(CleanUp { entry, criteria })),
        Strategy::RemovePodsHavingTooManyRestarts(criteria) => concerns.push(Box::new(CleanUp { entry, criteria })),
        Strategy::RemoveFailedPods(criteria) => concerns.push(Box::new(CleanUp { entry, criteria })),
    }
    concerns
}
