//! Makes a plan, and with it chooses the nodes whose steering taint keeps replacements off the nodes that pods leave.
//!
//! The taints stay for the whole run and affect every prediction, so the set of nodes and the plan depend on each
//! other. The first attempt taints every node that might lose a pod. Each later one drops the nodes that lost none.

use hashbrown::HashMap;

use super::{
    Plan,
    checks::check_evictable,
    rounds::take_turns,
    search::Planner,
    simulation::ProjectedCluster,
    strategies::{ActiveStrategy, AnyStrategy},
    summary::{retry_after, summarize},
};
use crate::{
    api::SkipReason,
    cluster::{Node, Pod},
    scheduler::NodeSet,
};

/// After this many attempts, a node may stay tainted needlessly. That is harmless, since the plan allows for the taint.
const ATTEMPTS: usize = 6;

pub fn plan_with_steering<'c>(projected: &'c ProjectedCluster<'c>) -> Plan {
    let mut planner = Planner::new(projected);
    let mut steered = nodes_to_steer(&planner);
    let mut first_refusals = HashMap::new();
    let mut attempt = 0;
    let goals = loop {
        attempt += 1;
        steer(&mut planner, &steered);
        let goals = take_turns(&mut planner);
        let needed = nodes_still_to_steer(&planner, &steered, attempt >= ATTEMPTS);
        if needed == steered {
            break goals;
        }
        let discarded = summarize(std::mem::replace(&mut planner, Planner::new(projected)), &goals);
        for skip in discarded.skips {
            if projected.entries[skip.entry].steers {
                first_refusals.entry((skip.pod.id, skip.entry)).or_insert(skip.refusal);
            }
        }
        steered = needed;
    };
    let steer = steered.ones().map(|node| planner.sim.name_of(node).clone()).collect();
    let mut plan = Plan {
        steer,
        ..summarize(planner, &goals)
    };
    // A pod may come back only because its node lost the taint. The real cause is what stopped it while the node had it.
    for skip in &mut plan.skips {
        if skip.refusal.reason == SkipReason::WouldComeBack
            && let Some(cause) = first_refusals.remove(&(skip.pod.id, skip.entry))
        {
            skip.refusal = cause;
        }
    }
    plan.retry_after = retry_after(projected, &plan);
    (plan.baseline.young_pods).get_or_insert_with(|| projected.young_pods().into());
    plan
}

/// Simulates this run's taints on exactly these nodes. Those of other runs stay.
pub fn steer(planner: &mut Planner<'_>, own: &NodeSet) {
    let projected = planner.sim.projected;
    let mut all = planner.sim.scheduler.nodes_where(Node::has_soft_steering_taint);
    let tainted_by_this_run = projected.request.history.steered.iter();
    for node in tainted_by_this_run.filter_map(|name| projected.cluster.node_id(name)) {
        all.remove(node);
    }
    all.union_with(own);
    planner.sim.scheduler.steer(all);
}

/// The nodes to taint in the first attempt.
pub fn nodes_to_steer(planner: &Planner<'_>) -> NodeSet {
    let mut nodes = planner.sim.scheduler.no_nodes();
    for active in steering_strategies(planner) {
        let is_evictable = |pod: &Pod| {
            active.is_candidate(&planner.sim, pod) && check_evictable(&planner.sim, active.entry, pod).is_ok()
        };
        match &active.strategy {
            AnyStrategy::Goals(strategy) => nodes.extend(strategy.nodes_to_steer(&planner.sim, &is_evictable)),
            AnyStrategy::Pods(strategy) => {
                let pods = strategy
                    .propose(&planner.sim)
                    .into_iter()
                    .flatten()
                    .filter(|pod| is_evictable(pod));
                nodes.extend(pods.filter_map(|pod| planner.sim.scheduler.node_of(pod)));
            }
        }
    }
    nodes
}

/// Which of the tainted nodes need the taint, now that an attempt is finished.
fn nodes_still_to_steer(planner: &Planner<'_>, steered: &NodeSet, is_last_attempt: bool) -> NodeSet {
    let sim = &planner.sim;
    let mut needed = sim.scheduler.no_nodes();
    for planned in sim.moves() {
        if steering_strategies(planner).any(|active| active.entry.index == planned.entry) {
            needed.extend(sim.original_node_of(&planned.pod));
        }
    }
    let any_moves = !needed.is_clear();
    if is_last_attempt {
        return if any_moves { steered.clone() } else { needed };
    }
    for strategy in steering_strategies(planner).filter_map(|active| active.strategy.goals()) {
        needed.extend(strategy.nodes_to_keep_steering(sim, steered, any_moves));
    }
    needed.intersect_with(steered);
    needed
}

fn steering_strategies<'a, 'c>(planner: &'a Planner<'c>) -> impl Iterator<Item = &'a ActiveStrategy<'c>> {
    planner.strategies.iter().filter(|active| active.steers())
}
