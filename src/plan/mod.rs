//! The planner: a pure function from a cluster, a policy and a time to the moves to make and the reasons for the rest.
//!
//! Each part uses only those above it:
//!
//! - `request`, `result`, `goal`, `refusal` and `baseline` are the inputs and outputs.
//! - `simulation` is the cluster with the planned moves made, so that each move sees those before it.
//! - `checks` decide whether a pod may be evicted, and whether first or after a surge.
//! - `safeguards` say on which nodes a workload would be worse off.
//! - `strategies` select pods or want goals, and rate moves.
//! - `destination` finds the replacement's node, and judges whether the move would help.
//! - `search` tries the moves of the strategies that select pods.
//! - `goals` plans the moves of each goal, all or none.
//! - `summary` turns the result into a `Plan`.
//! - `rounds` gives each strategy its turns, and `steering` repeats that until the steering taints suit the moves.
//! - `new_nodes` adds the nodes that are worth launching to the cluster first.
//! - `assessment` answers questions about one pod by the same rules.
//! - `bill` prices the nodes as the strategies do, without a plan.
//! - `interception` decides about an eviction that someone else has asked for, without a plan.

mod assessment;
mod baseline;
mod bill;
mod checks;
mod destination;
mod goal;
mod goals;
mod interception;
mod new_nodes;
mod refusal;
mod request;
mod result;
mod rounds;
mod safeguards;
mod search;
mod simulation;
mod steering;
mod strategies;
mod summary;

#[cfg(test)]
mod tests;

#[cfg(test)]
pub use self::bill::BilledNode;
pub use self::{
    assessment::{
        Assessment, GoalPlanning, assess, check_altered, check_landing, classes, covers, pending_pods_eligible_since,
        quota_delay, recheck,
    },
    baseline::{Baseline, NodeClass},
    bill::BilledNodes,
    checks::{
        check_devices, check_scheduling, describe_unreadable, opt_out, surge_obstacle,
        tenant::{check_time as check_tenants_time, describe_unreadable_setting},
        unreadable_dependency,
    },
    goal::{Goal, is_emptied},
    interception::{EvictionCase, InterceptionLimits, Interceptor, NamespaceSet, Placer, PolicyName, Treatment},
    new_nodes::plan,
    refusal::{Refusal, count},
    request::{Allowance, History, InFlightMove, PastEviction, Request, RunGoal, launch_key},
    result::{DrainedNodes, Plan, PlannedMove, Skip, utilisation},
    simulation::EntryScope,
    strategies::{Prices, is_named_taint},
    summary::{holding_pod, problems},
};
