//! The strategies, a file each.
//!
//! To add one:
//!
//! 1. Add its arguments and its variant of `Strategy` in `api/strategy.rs`, and list it in those of the enum's methods
//!    that apply: `is_clean_up`, `has_goals`, `searches_layout`, `keeps_nodes_empty_for`,
//!    `percentages` and `usage_source`. The compiler does not ask for these.
//! 2. In `api/schema.rs`, take it out of the namespaced kinds if it reaches beyond a namespace, and add any rule that
//!    spans fields. Advice on doubtful settings goes in `lint`.
//! 3. Implement it here, and construct it in `for_entry`. It needs `StrategyBase`, and either `PodStrategy` or, if its
//!    moves are of use only together, `GoalStrategy`. A clean-up that tests one pod at a time needs only `Criteria`.
//! 4. If it reads the load of nodes, add it to `needs_node_load` in `plan/checks/unreadable.rs`. If it needs a right
//!    that not every installation has, add that to `engine/permissions.rs` and `config/`.
//! 5. Run `make crds reference`, describe it in docs/strategies.md, and add it to the policies of
//!    `plan/tests/properties.rs`.

mod active;
mod anti_affinity;
mod clean_up;
mod consolidate;
mod duplicates;
mod duplicates_by_topology;
mod failed_pods;
mod high_utilization;
mod intercept;
mod low_utilization;
mod make_room;
mod metrics_lag;
mod node_affinity;
mod node_costs;
mod nomination;
mod open_nodes;
mod past_moves;
mod pod_life_time;
mod prices;
mod restarts;
mod skew;
mod spread;
mod starting_nodes;
mod taints;
mod traits;
mod utilization;
mod wanted;

use clean_up::CleanUp;
use duplicates_by_topology::DuplicatesByTopology;
use high_utilization::HighUtilization;
use low_utilization::LowUtilization;

pub use self::{
    active::ActiveStrategy,
    node_costs::{NodeCosts, cost_by_size},
    nomination::check_nomination_is_read,
    prices::Prices,
    taints::is_named_taint,
    traits::{AnyStrategy, Candidate, CandidateGroup, Purpose, Rank, Relief, ViolationChange},
    wanted::{Destinations, GoalTarget, LayoutGoals, MOVE_PRICE, WantedGoals, price_of},
};
use self::{
    anti_affinity::AntiAffinity,
    consolidate::Consolidation,
    duplicates::Duplicates,
    make_room::RoomMaking,
    node_affinity::{Preferred, Required},
    spread::Spread,
    taints::Taints,
};
use super::{
    Baseline,
    simulation::{Entry, Simulation},
};
use crate::api::{NodeAffinityType, Strategy};

/// The strategies of one policy entry. Hard and soft rules differ in rank, so an entry that fixes both gets two.
pub fn for_entry<'c>(sim: &Simulation<'c>, entry: &'c Entry<'c>, baseline: &mut Baseline) -> Vec<AnyStrategy<'c>> {
    use AnyStrategy::{Goals, Pods};
    let (first, soft) = match entry.strategy {
        Strategy::RemoveDuplicates(args) => match args.topology_key.as_deref() {
            Some(key) => (
                Pods(Box::new(DuplicatesByTopology::new(sim, entry, args, key.into()))),
                None,
            ),
            None => (Pods(Box::new(Duplicates::new(entry, args))), None),
        },
        Strategy::LowNodeUtilization(args) => (Pods(Box::new(LowUtilization::new(sim, entry, args, baseline))), None),
        Strategy::HighNodeUtilization(args) => {
            (Goals(Box::new(HighUtilization::new(sim, entry, args, baseline))), None)
        }
        Strategy::RemovePodsViolatingNodeAffinity(args) => {
            let (kinds, preferred) = (&args.node_affinity_type, Pods(Box::new(Preferred::new(entry))));
            if kinds.is_empty() || kinds.contains(&NodeAffinityType::Required) {
                (
                    Pods(Box::new(Required { entry })),
                    kinds.contains(&NodeAffinityType::Preferred).then_some(preferred),
                )
            } else {
                (preferred, None)
            }
        }
        Strategy::RemovePodsViolatingNodeTaints(args) => (
            Pods(Box::new(Taints::hard(sim, entry, args))),
            (args.include_prefer_no_schedule).then(|| Pods(Box::new(Taints::soft(sim, entry, args)))),
        ),
        Strategy::RemovePodsViolatingInterPodAntiAffinity(args) => (
            Pods(Box::new(AntiAffinity::required(entry))),
            (args.include_preferred).then(|| Pods(Box::new(AntiAffinity::preferred(entry)))),
        ),
        Strategy::RemovePodsViolatingTopologySpreadConstraint(args) => (Pods(Box::new(Spread::new(entry, args))), None),
        Strategy::PodLifeTime(criteria) => (Pods(Box::new(CleanUp { entry, criteria })), None),
        Strategy::RemovePodsHavingTooManyRestarts(criteria) => (Pods(Box::new(CleanUp { entry, criteria })), None),
        Strategy::RemoveFailedPods(criteria) => (Pods(Box::new(CleanUp { entry, criteria })), None),
        Strategy::Consolidate(args) => (Goals(Box::new(Consolidation::new(sim, entry, args))), None),
        Strategy::MakeRoom(args) => (Goals(Box::new(RoomMaking::new(sim, entry, args))), None),
        Strategy::InterceptEvictions(_) => (Pods(Box::new(intercept::Intercept)), None),
    };
    std::iter::once(first).chain(soft).collect()
}
