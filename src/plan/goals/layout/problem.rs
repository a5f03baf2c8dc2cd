//! States a strategy's goals, and the pods that may move for them, as a problem for the optimiser.

use std::{cell::OnceCell, collections::BTreeSet, sync::Arc};

use hashbrown::HashMap;

use super::{
    constraints::ConstraintTable,
    devices::{Column, DeviceDemands},
};
use crate::{
    api::{Method, SkipReason},
    cluster::{Demand, NodeId, Pod, Resource, Shared},
    optimizer::{self, LayoutProblem, Objective, PodIndex},
    plan::{
        Refusal,
        checks::{check_attachments, check_evictable_by, choose_method, unreadable},
        destination::{check_resource_claims, incoming_pod},
        goals::add::check_occupants_are_candidates,
        search::{Planner, StrategyId},
        simulation::Simulation,
        strategies::{GoalTarget, LayoutGoals, ViolationChange, check_nomination_is_read, price_of},
    },
    scheduler::{IncomingPod, NodeSet},
};

/// A problem, and what its indexes stand for. A node's index is its `NodeId`.
pub struct StatedProblem<'c> {
    pub problem: LayoutProblem,
    pub pods: Vec<&'c Arc<Pod>>,
    /// Why each protected pod stays.
    pub protections: HashMap<PodIndex, Refusal>,
    /// By limit, the setting behind it.
    pub limit_causes: Vec<String>,
    /// By place in `LayoutGoals::wanted`: the optimiser's goal, or what rules it out.
    pub goals: Vec<Result<Objective, Refusal>>,
    place_by_goal: HashMap<Objective, usize>,
}

impl<'c> StatedProblem<'c> {
    pub fn new(planner: &Planner<'c>, id: StrategyId, goals: &LayoutGoals<'c>) -> Self {
        let (sim, active) = (&planner.sim, &planner.strategies[id]);
        let mut stated = Self {
            problem: LayoutProblem {
                nodes: vec![optimizer::Node::default(); sim.scheduler.nodes.len()],
                chain_factor: goals.chain_factor,
                ..LayoutProblem::default()
            },
            pods: Vec::new(),
            protections: HashMap::new(),
            limit_causes: Vec::new(),
            goals: Vec::new(),
            place_by_goal: HashMap::new(),
        };
        // With no goal to reach, as in most runs of makeRoom, the pods need not be read.
        if goals.wanted.iter().any(|goal| goal.obstacle.is_none()) {
            let in_scope = active.entry.nodes.ones().flat_map(|node| sim.scheduler.pods_on(node));
            stated.pods = in_scope.filter(|pod| active.is_candidate(sim, pod)).collect();
            stated.pods.sort_unstable_by(|a, b| a.order().cmp(&b.order()));
        }
        let running = stated.pods.len();
        stated.add_goals(planner, id, goals);

        let mut table = ConstraintTable::new(planner, id, destinations(sim, goals));
        let (mut demands, mut devices) = (Vec::with_capacity(stated.pods.len()), DeviceDemands::default());
        for index in 0..stated.pods.len() {
            let pod = stated.pods[index];
            let incoming = if index < running {
                incoming_pod(sim, pod, stated.method_of(planner, id, index))
            } else {
                IncomingPod::pending(pod)
            };
            table.add(&incoming);
            devices.add(&sim.scheduler, index, &incoming);
            demands.push(incoming.spec.demand.clone());
        }
        let constraints = table.finish(&stated.pods, &mut stated.problem);
        stated.add_pods(sim, goals, constraints);
        let mut columns = stated.resource_columns(sim, goals, &demands);
        columns.extend(devices.columns(&sim.scheduler, stated.pods.len()));
        stated.add_columns(&columns);
        stated
    }

    fn resource_columns(
        &self,
        sim: &Simulation<'c>,
        goals: &LayoutGoals<'c>,
        demands: &[Shared<Demand>],
    ) -> Vec<Column> {
        let distinct: hashbrown::HashSet<_> = demands.iter().collect();
        let requested = distinct.into_iter().flat_map(|demand| demand.requests.iter());
        let requested = requested
            .filter(|(_, amount)| *amount > 0)
            .map(|(resource, _)| resource.clone());
        let resources: BTreeSet<Resource> = requested.chain([Resource::Pods]).collect();
        let column = |resource: &Resource| {
            let larger = |(pod, demand): (&&Arc<Pod>, &Shared<Demand>)| {
                demand.requests.get(resource).max(pod.allocated.requests.get(resource))
            };
            let free = |node| {
                (!sim.scheduler.is_left_to_devices(resource, node))
                    .then(|| goals.destinations.free_on(sim, node, resource))
            };
            Column {
                requests: self.pods.iter().zip(demands).map(larger).collect(),
                free: (0..sim.scheduler.nodes.len()).map(free).collect(),
            }
        };
        resources.iter().map(column).collect()
    }

    fn add_columns(&mut self, columns: &[Column]) {
        let enough_for_all = |column: &Column| column.requests.iter().copied().fold(0, i64::saturating_add);
        let unlimited: Vec<i64> = columns.iter().map(enough_for_all).collect();
        for pod in 0..self.pods.len() {
            self.problem
                .requests
                .extend(columns.iter().map(|column| column.requests[pod]));
        }
        for node in 0..self.problem.nodes.len() {
            let free = columns
                .iter()
                .zip(&unlimited)
                .map(|(column, all)| column.free[node].unwrap_or(*all));
            self.problem.free.extend(free);
        }
        self.problem.resources = columns.len();
    }

    pub fn place_of(&self, goal: Objective) -> Option<usize> {
        self.place_by_goal.get(&goal).copied()
    }

    /// Whether a move would add another strategy's violation, or the pod's volumes refuse the node. Few pods are ever
    /// asked about, so each one's checks are prepared when they are first needed.
    pub fn veto<'a>(&'a self, planner: &'a Planner<'c>, id: StrategyId) -> impl Fn(PodIndex, NodeId) -> bool + 'a {
        let (sim, judge) = (&planner.sim, planner.judge(id));
        let prepare = move |index: PodIndex| {
            let (pod, source) = (self.pods[index], self.problem.pods[index].source);
            let others = judge.strategies_to_respect();
            let mut checks: Vec<ViolationChange<'a>> =
                (others.filter_map(|other| other.strategy.violation_change(sim, pod, source?))).collect();
            if pod.has_placed_volumes() {
                let allows = sim.scheduler.volume_filter(incoming_pod(sim, pod, Method::EvictFirst));
                let is_known = move |node| unreadable::on_destination(sim, pod, node).is_none();
                checks.push(Box::new(move |node| i64::from(!allows(node) || !is_known(node))));
            }
            checks.into_boxed_slice()
        };
        let checks: Vec<OnceCell<_>> = self.pods.iter().map(|_| OnceCell::new()).collect();
        move |pod, node| {
            checks[pod]
                .get_or_init(|| prepare(pod))
                .iter()
                .any(|change| change(node) > 0)
        }
    }

    /// How the pod would move. It notes the protection of one that may not.
    fn method_of(&mut self, planner: &Planner<'c>, id: StrategyId, index: PodIndex) -> Method {
        let (entry, pod) = (planner.strategies[id].entry, self.pods[index]);
        let chosen = choose_method(&planner.sim, entry, pod, |method| {
            check_evictable_by(&planner.sim, entry, pod, method)
        });
        let can_leave = || {
            // The search would take such a pod for the one whose move frees the most, though it may free nothing.
            if let Some(resource) = pod.spec.demand.beyond_any_node() {
                let message = format!("it requests more {resource} than any node has");
                return Err(Refusal::new(SkipReason::NoNodeFits, message));
            }
            check_resource_claims(&planner.sim, entry, pod)
                .and_then(|()| check_nomination_is_read(entry, pod))
                .and_then(|()| check_attachments(&planner.sim, pod, |_| true))
        };
        match chosen.and_then(|chosen| can_leave().map(|()| chosen.method)) {
            Ok(method) => method,
            Err(refusal) => {
                self.protections.insert(index, refusal);
                Method::Surge
            }
        }
    }

    /// Appends the Pending pods to `pods`.
    fn add_goals(&mut self, planner: &Planner<'c>, id: StrategyId, goals: &LayoutGoals<'c>) {
        for (place, wanted) in goals.wanted.iter().enumerate() {
            let goal = match (wanted.obstacle.clone(), wanted.target) {
                (Some(obstacle), _) => Err(obstacle),
                (None, GoalTarget::Node(node)) => check_occupants_are_candidates(planner, id, node).map(|()| {
                    self.problem.nodes[node].worth = Some(wanted.worth);
                    Objective::EmptyNode(node)
                }),
                (None, GoalTarget::Pod(pod)) => {
                    self.pods.push(pod);
                    Ok(Objective::Schedule(self.pods.len() - 1))
                }
            };
            self.place_by_goal.extend(goal.as_ref().ok().map(|goal| (*goal, place)));
            self.goals.push(goal);
        }
        for limit in &goals.node_limits {
            let index = self.add_limit(limit.left, limit.cause.clone());
            (limit.nodes.ones()).for_each(|node| self.problem.nodes[node].limits.push(index));
        }
    }

    fn add_pods(&mut self, sim: &Simulation<'c>, goals: &LayoutGoals<'c>, constraints: Vec<usize>) {
        let (counts, mut limit_by_counter) = (&sim.eviction_counts, HashMap::new());
        for (index, constraints) in constraints.into_iter().enumerate() {
            let pod = self.pods[index];
            let wanted = self
                .place_of(Objective::Schedule(index))
                .map(|place| &goals.wanted[place]);
            let limits = counts
                .limits_on(pod)
                .filter(|_| wanted.is_none())
                .map(|(counter, left)| {
                    let entry = limit_by_counter.entry(counter);
                    *entry.or_insert_with_key(|counter| self.add_limit(left, counts.describe(counter)))
                });
            let limits = limits.collect();
            self.problem.pods.push(optimizer::Pod {
                source: sim.scheduler.node_of(pod),
                price: wanted.map_or_else(|| price_of(pod), |goal| goal.worth),
                is_protected: self.protections.contains_key(&index),
                constraints,
                limits,
            });
        }
    }

    fn add_limit(&mut self, left: i64, cause: String) -> u32 {
        self.problem.limits.push(left);
        self.limit_causes.push(cause);
        self.problem.limits.len() as u32 - 1
    }
}

/// The strategy's destinations, without those that another goal has reserved or whose load is unknown.
fn destinations(sim: &Simulation<'_>, goals: &LayoutGoals<'_>) -> NodeSet {
    let mut nodes = goals.destinations.nodes.clone();
    nodes.difference_with(&sim.reserved.emptied);
    nodes.difference_with(&sim.reserved.by_other_runs);
    let unreadable = sim.projected.cluster.unreadable();
    nodes.intersect_with(
        &sim.scheduler
            .nodes_where(|node| unreadable.pod_on_node(&node.name).is_none()),
    );
    nodes
}
