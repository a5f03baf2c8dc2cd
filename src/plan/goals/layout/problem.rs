//! States a strategy's goals, and the pods that may move for them, as a problem for the optimiser.

use std::{cell::OnceCell, collections::BTreeSet, sync::Arc};

use hashbrown::HashMap;

use super::{
    constraints::ConstraintTable,
    devices::{Column, DeviceDemands},
};
use crate::{
    api::{Method, Protect, SkipReason},
    cluster::{Demand, NodeId, Pod, Resource, Shared},
    optimizer::{self, LayoutProblem, Objective, PodIndex},
    plan::{
        Refusal,
        checks::{check_attachments, check_evictable_by, choose_method, unreadable},
        destination::{check_resource_claims, incoming_pod},
        goals::add::check_occupants_are_candidates,
        safeguards::Safeguard,
        search::{Planner, StrategyId},
        simulation::Simulation,
        strategies::{GoalTarget, LayoutGoals, ViolationChange, check_nomination_is_read, price_of},
    },
    scheduler::{IncomingPod, NodeSet},
};

/// What keeps a node in use only for a while.
const PASSING: [SkipReason; 5] = [
    SkipReason::BackingOff,
    SkipReason::Cooldown,
    SkipReason::TooYoung,
    SkipReason::UnsettledWorkload,
    SkipReason::OtherRunInProgress,
];

/// A problem, and what its indexes stand for. A node's index is its `NodeId`.
pub struct StatedProblem<'c> {
    pub problem: LayoutProblem,
    pub pods: Vec<&'c Arc<Pod>>,
    /// By running pod.
    pub methods: Vec<Method>,
    /// The safeguards that restrict some pod.
    pub safeguards: BTreeSet<Safeguard>,
    /// Why each protected pod stays.
    pub protections: HashMap<PodIndex, Refusal>,
    /// By limit, the setting behind it.
    pub limit_causes: Vec<String>,
    /// By place in `LayoutGoals::wanted`: the optimiser's goal, or what rules it out.
    pub goals: Vec<Result<Objective, Refusal>>,
    place_by_goal: HashMap<Objective, usize>,
}

impl<'c> StatedProblem<'c> {
    /// `protect` says which safeguards hold. Whatever it says, the pods and nodes get the same indexes.
    pub fn new(planner: &Planner<'c>, id: StrategyId, goals: &LayoutGoals<'c>, protect: &Protect) -> Self {
        let (sim, active) = (&planner.sim, &planner.strategies[id]);
        let mut stated = Self {
            problem: LayoutProblem {
                nodes: vec![optimizer::Node::default(); sim.scheduler.nodes.len()],
                chain_factor: goals.chain_factor,
                ..LayoutProblem::default()
            },
            pods: Vec::new(),
            methods: Vec::new(),
            safeguards: BTreeSet::new(),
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

        let mut table = ConstraintTable::new(planner, id, protect, destinations(sim, goals));
        let (mut demands, mut devices) = (Vec::with_capacity(stated.pods.len()), DeviceDemands::default());
        for index in 0..stated.pods.len() {
            let pod = stated.pods[index];
            let incoming = if index < running {
                let method = stated.method_of(planner, id, index);
                stated.methods.push(method);
                incoming_pod(sim, pod, method)
            } else {
                IncomingPod::pending(pod)
            };
            table.add(&incoming);
            devices.add(&sim.scheduler, index, &incoming);
            demands.push(incoming.spec.demand.clone());
        }
        stated.safeguards = table.binding.clone();
        let constraints = table.finish(&stated.pods, &mut stated.problem);
        stated.add_pods(sim, goals, constraints);
        let mut columns = stated.resource_columns(sim, goals, &demands);
        if Safeguard::HotNodes.is_on(protect) && running > 0 {
            stated.add_usage_columns(sim, goals, &mut columns);
        }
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

    /// Whether a Pending pod is scheduled does not depend on usage, so it counts for nothing here.
    fn add_usage_columns(&mut self, sim: &Simulation<'c>, goals: &LayoutGoals<'c>, columns: &mut Vec<Column>) {
        let running = self.pods.iter().take(self.methods.len());
        let mut amounts: Vec<_> = running.map(|pod| sim.usage.of_pod(pod)).collect();
        amounts.resize(self.pods.len(), [0; 2]);
        for index in 0..Resource::MEASURED.len() {
            let nodes = 0..sim.scheduler.nodes.len();
            let column = Column {
                requests: amounts.iter().map(|own| own[index]).collect(),
                free: nodes
                    .map(|node| goals.destinations.usage_left_on(sim, node, index))
                    .collect(),
            };
            // Without figures it is most often the column of the requests again.
            if column.free.iter().any(Option::is_some) && !columns.contains(&column) {
                self.safeguards.insert(Safeguard::HotNodes);
                columns.push(column);
            }
        }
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

    /// By node, how many pods it has that could move, and whether it could be emptied but for something that will pass.
    fn pod_counts(&self, goals: &LayoutGoals<'c>) -> Vec<(usize, bool)> {
        let (mut counts, passes) = (vec![(0, false); self.problem.nodes.len()], |own: &Refusal| {
            PASSING.contains(&own.reason)
        });
        let mut must_stay = NodeSet::with_capacity(counts.len());
        for (wanted, goal) in goals.wanted.iter().zip(&self.goals) {
            if let (GoalTarget::Node(node), Err(obstacle)) = (wanted.target, goal) {
                counts[node].1 = passes(obstacle);
                must_stay.set(node, !passes(obstacle));
            }
        }
        let wants_nodes = goals
            .wanted
            .iter()
            .any(|goal| matches!(goal.target, GoalTarget::Node(_)));
        for (index, pod) in self.problem.pods.iter().enumerate().filter(|_| wants_nodes) {
            let Some(node) = pod.source else { continue };
            counts[node].0 += 1;
            match self.protections.get(&index) {
                Some(protection) if passes(protection) => counts[node].1 = true,
                Some(_) => must_stay.insert(node),
                None => {}
            }
        }
        must_stay.ones().for_each(|node| counts[node].1 = false);
        counts
    }

    /// Whether a move would add another strategy's violation, or the pod's volumes refuse the node. Few pods are ever
    /// asked about, so each one's checks are prepared when they are first needed.
    ///
    /// It also keeps a full node from being emptied onto an emptier one that only has to wait its turn, as after one
    /// pod has landed on an emptied node. A later run saves the same with fewer moves. And it keeps on-demand pods off
    /// new spot nodes.
    pub fn veto<'a>(
        &'a self,
        planner: &'a Planner<'c>,
        id: StrategyId,
        goals: &LayoutGoals<'c>,
    ) -> impl Fn(PodIndex, NodeId) -> bool + use<'a, 'c> {
        let (sim, judge, counts) = (&planner.sim, planner.judge(id), self.pod_counts(goals));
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
        let keeps_on_demand = planner.strategies[id]
            .entry
            .strategy
            .replace()
            .is_some_and(|own| !own.allow_spot);
        let mut new_spot = sim.scheduler.no_nodes();
        new_spot.extend(
            goals
                .empty_nodes
                .iter()
                .filter(|own| own.is_new && keeps_on_demand)
                .map(|own| own.node),
        );
        new_spot.intersect_with(sim.spot_nodes());
        move |pod, node| {
            let is_on_spot = || (self.problem.pods[pod].source).is_some_and(|source| sim.spot_nodes().contains(source));
            if new_spot.contains(node) && !is_on_spot() {
                return true;
            }
            let (pods, is_waiting) = counts[node];
            (is_waiting
                && self.problem.pods[pod]
                    .source
                    .is_some_and(|source| counts[source].0 > pods))
                || checks[pod]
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
        for empty in &goals.empty_nodes {
            let node = &mut self.problem.nodes[empty.node];
            (node.worth, node.is_empty) = (Some(empty.worth), true);
        }
        self.add_templates(&planner.sim, goals);
        for limit in &goals.node_limits {
            let index = self.add_limit(limit.left, limit.cause.clone());
            (limit.uses.iter()).for_each(|(node, amount)| self.problem.nodes[*node].limits.push((index, *amount)));
        }
    }

    fn add_templates(&mut self, sim: &Simulation<'c>, goals: &LayoutGoals<'c>) {
        let (new_nodes, problem) = (&sim.projected.new_nodes, &mut self.problem);
        let Some(last_site) = new_nodes.sites.values().max() else {
            return;
        };
        problem.templates = vec![Vec::new(); last_site + 1];
        for (id, node) in problem.nodes.iter_mut().enumerate() {
            node.site = new_nodes.sites.get(sim.name_of(id)).copied();
        }
        // Their names put each site's cheapest first.
        for (id, offer) in (goals.empty_nodes.iter()).filter_map(|own| Some((own.node, sim.offer_of(own.node)?))) {
            (problem.nodes[id].site, problem.nodes[id].template) = (Some(offer.site), Some(id));
            problem.templates[offer.site].push(id);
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
