//! The hypothetical placement of pods that all strategies work on, and the planned moves that led to it.

mod entry;
mod limits;
mod new_nodes;
mod platforms;
mod projected;
mod quota_usage;
mod real_usage;
mod reserved;
mod scope;
mod workloads;

use std::{cell::OnceCell, rc::Rc, sync::Arc};

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

pub use self::{
    entry::Entry,
    new_nodes::{ChosenLayout, LaunchLimit, NewNodes, NodeOffer},
    platforms::Platforms,
    projected::{EvictedPods, ProjectedCluster},
    real_usage::RealUsage,
    reserved::Reservation,
    scope::EntryScope,
    workloads::{WorkloadStatus, is_starting},
};
use self::{limits::EvictionCounts, quota_usage::NamespaceUsage, reserved::ReservedNodes};
use super::{Goal, PlannedMove, Refusal, goal::occupies_node};
use crate::{
    api::{GoalOutcome, GoalStatus, SkipReason},
    cluster::{Closure, Node, NodeId, Pod, PodId, RemovalObstacle, Sym, Workload},
    scheduler::{Cache, NodeSet, Scheduler},
};

pub struct Simulation<'c> {
    pub projected: &'c ProjectedCluster<'c>,
    pub scheduler: Scheduler<'c>,
    pub usage: RealUsage<'c>,
    pub platforms: Platforms<'c>,
    closures: OnceCell<Vec<Option<Closure>>>,
    spot_nodes: OnceCell<NodeSet>,
    workloads: Cache<Workload, WorkloadStatus, 16_384>,
    /// By namespace.
    quotas: Cache<Sym, NamespaceUsage, 4096>,
    pub eviction_counts: EvictionCounts<'c>,
    pub reserved: ReservedNodes,
    /// By subject.
    ended_goals: HashMap<&'c str, GoalOutcome>,
    moves: Vec<PlannedMove>,
    moved: HashSet<PodId>,
    /// The source and destination of each of this run's moves, made and planned.
    routes_by_workload: HashMap<Workload, Vec<Route>>,
}

/// The nodes that one move leaves and reaches.
#[derive(Clone, Copy)]
pub struct Route {
    pub from: Option<NodeId>,
    pub to: Option<NodeId>,
}

impl<'c> Simulation<'c> {
    pub fn new(projected: &'c ProjectedCluster<'c>) -> Self {
        let goals = projected.request.history.goals.iter().map(|goal| &goal.status);
        let ended = goals.filter(|goal| goal.outcome != GoalOutcome::Planned);
        let mut sim = Self {
            projected,
            scheduler: Scheduler::new(&projected.cluster),
            usage: RealUsage::new(projected),
            platforms: Platforms::new(projected.request.cluster),
            closures: OnceCell::new(),
            spot_nodes: OnceCell::new(),
            workloads: Cache::default(),
            quotas: Cache::default(),
            eviction_counts: EvictionCounts::new(projected),
            reserved: ReservedNodes::new(projected),
            ended_goals: ended.map(|goal| (&*goal.subject, goal.outcome)).collect(),
            moves: Vec::new(),
            moved: HashSet::new(),
            routes_by_workload: HashMap::new(),
        };
        for made in &projected.request.history.evictions {
            let route = sim.route(&made.from, &made.to);
            made.workload
                .iter()
                .for_each(|workload| sim.routes_by_workload.entry(workload.clone()).or_default().push(route));
        }
        sim
    }

    pub fn node_named(&self, name: &Option<Sym>) -> Option<NodeId> {
        self.projected.cluster.node_id(name.as_ref()?)
    }

    pub fn node_of_goal(&self, goal: &GoalStatus) -> Option<NodeId> {
        self.projected.cluster.node_id(&goal.node_name().into())
    }

    pub fn route(&self, from: &Option<Sym>, to: &Option<Sym>) -> Route {
        Route {
            from: self.node_named(from),
            to: self.node_named(to),
        }
    }

    pub fn workload_status(&self, pod: &Pod) -> Option<Rc<WorkloadStatus>> {
        let workload = self.projected.cluster.workload_of(pod)?;
        Some(
            self.workloads
                .get(workload.clone(), || WorkloadStatus::of(self.projected, workload)),
        )
    }

    pub fn quota_usage(&self, namespace: &Sym) -> Rc<NamespaceUsage> {
        self.quotas
            .get(namespace.clone(), || NamespaceUsage::of(self.projected, namespace))
    }

    pub fn name_of(&self, node: NodeId) -> &'c Sym {
        &self.scheduler.nodes[node].name
    }

    /// The node on which the pod runs before any planned move.
    pub fn original_node_of(&self, pod: &Pod) -> Option<NodeId> {
        self.node_named(&pod.node)
    }

    pub fn pods_in_namespaces_of(&self, entry: &'c Entry<'c>) -> impl Iterator<Item = &'c Arc<Pod>> {
        let cluster = &self.projected.cluster;
        entry.namespaces.iter().flat_map(|namespace| cluster.pods_in(namespace))
    }

    pub fn reservation_of(&self, node: NodeId) -> Option<Reservation> {
        match &self.reserved {
            reserved if reserved.emptied.contains(node) => Some(Reservation::Emptied),
            reserved if reserved.by_other_runs.contains(node) => Some(Reservation::ByOtherRun),
            reserved if reserved.making_room.contains(node) => Some(Reservation::MakingRoom),
            _ => {
                let until = *self.projected.request.history.kept_empty.get(self.name_of(node))?;
                (!self.is_in_use(node)).then_some(Reservation::KeptEmpty { until })
            }
        }
    }

    /// Set for a node that does not exist yet.
    pub fn offer_of(&self, node: NodeId) -> Option<&'c NodeOffer> {
        self.projected.new_nodes.offers.get(self.name_of(node))
    }

    pub fn why_not_removable(&self, node: NodeId) -> Option<RemovalObstacle<'c>> {
        let (cluster, now) = (&self.projected.cluster, self.projected.request.now);
        cluster.removal_obstacles(&cluster.nodes()[node], now).first().copied()
    }

    /// Why the entry should move no pod to the node.
    pub fn closure_of(&self, entry: &Entry<'_>, node: NodeId) -> Option<Closure> {
        let closures = (self.closures).get_or_init(|| self.scheduler.nodes.iter().map(|node| node.closure()).collect());
        let is_waived =
            |closure| closure == Closure::DeletionCandidate && entry.protect.deletion_candidates == Some(false);
        closures[node].filter(|closure| !is_waived(*closure))
    }

    pub fn spot_nodes(&self) -> &NodeSet {
        self.spot_nodes
            .get_or_init(|| self.scheduler.nodes_where(Node::is_spot))
    }

    /// Whether the node runs a pod that an autoscaler would have to move.
    pub fn is_in_use(&self, node: NodeId) -> bool {
        self.scheduler.pods_on(node).any(|pod| pod.keeps_node_in_use())
    }

    /// The pods that must leave for the entry to count the node as empty.
    pub fn occupants(&self, entry: &Entry<'_>, node: NodeId) -> impl Iterator<Item = &'c Arc<Pod>> {
        self.scheduler
            .pods_on(node)
            .filter(|pod| occupies_node(entry.strategy, pod))
    }

    /// Why no strategy may set out on the goal, because of this run's past or of other runs.
    pub fn obstacle_to(&self, goal: &Goal) -> Option<Refusal> {
        let ended = self.ended_goals.get(goal.subject());
        let Goal::EmptyNode(name) = goal else {
            let message = "this run has given up making room for it";
            return (ended == Some(&GoalOutcome::Abandoned)).then(|| Refusal::new(SkipReason::NoRoomMade, message));
        };
        let is_of_other_run = self
            .reserved
            .by_other_runs
            .contains(self.projected.cluster.node_id(name)?);
        let message = match (self.projected.request.history.nodes_backing_off.get(name), ended) {
            _ if is_of_other_run => "another run is emptying the node, or making room on it",
            (Some(refusal), _) => return Some(refusal.clone()),
            (None, Some(GoalOutcome::Abandoned)) => "this run has given up emptying the node",
            (None, Some(_)) => "this run has emptied the node once already",
            (None, None) => return None,
        };
        Some(Refusal::new(SkipReason::NodeNotEmptied, message))
    }

    pub fn moves(&self) -> &[PlannedMove] {
        &self.moves
    }

    pub fn into_moves(self) -> Vec<PlannedMove> {
        self.moves
    }

    /// Whether this run could still evict the pod: it is not being evicted already, and is not a replacement.
    pub fn can_still_evict(&self, pod: &Pod) -> bool {
        !pod.is_terminating() && !self.moved.contains(&pod.id) && !self.projected.is_new_in_this_run(pod)
    }

    /// The routes of the workload's moves in this run, except for pods that came back to their node.
    pub fn earlier_routes_of(&self, pod: &Pod) -> SmallVec<[Route; 4]> {
        let routes = (self.projected.cluster.workload_of(pod)).map(|workload| self.routes_of(&workload));
        routes
            .into_iter()
            .flatten()
            .filter(|route| route.from != route.to)
            .copied()
            .collect()
    }

    /// The routes of this run's moves of the workload, made and planned.
    pub fn routes_of(&self, workload: &Workload) -> &[Route] {
        self.routes_by_workload.get(workload).map_or(&[], Vec::as_slice)
    }

    pub fn planned_evictions_of(&self, workload: &Workload) -> usize {
        let made = self.projected.request.history.evictions.iter();
        let made = made.filter(|made| made.workload.as_ref() == Some(workload)).count();
        self.routes_of(workload).len().saturating_sub(made)
    }

    /// Records a move. The caller relocates the pod in the scheduler's model.
    pub fn push(&mut self, step: PlannedMove) {
        let route = self.route(&step.pod.node, &step.assumed);
        step.workload
            .iter()
            .for_each(|workload| self.routes_by_workload.entry(workload.clone()).or_default().push(route));
        self.eviction_counts
            .record(&step.pod, self.projected.entries[step.entry].label, 1);
        self.moved.insert(step.pod.id);
        self.moves.push(step);
    }

    /// For a Pending pod that room was made for. The caller relocates it.
    pub fn assume_scheduled(&mut self, pod: &Pod) {
        self.moved.insert(pod.id);
    }

    /// Takes the last move back, and returns its pod. The caller relocates it.
    pub fn pop(&mut self) -> Option<&'c Arc<Pod>> {
        let step = self.moves.pop()?;
        step.workload
            .and_then(|workload| self.routes_by_workload.get_mut(&workload)?.pop());
        self.eviction_counts
            .record(&step.pod, self.projected.entries[step.entry].label, -1);
        self.moved.remove(&step.pod.id);
        self.projected.find(&step.pod)
    }
}
