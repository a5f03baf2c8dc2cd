//! Chooses the goals: a greedy construction, and then ruin-and-recreate with simulated annealing.
//!
//! The changes that both try are in `emptying` for nodes, and in `making_room` for Pending pods. `fleet` also chooses
//! nodes to launch, with the construction in `batches` and the changes in `replacing`.

mod batches;
mod emptying;
mod fleet;
mod making_room;
mod replacing;

use hashbrown::HashSet;

pub use self::fleet::{Fleet, choose_fleet};
use super::{
    layout::{Checkpoint, Layout},
    packing::Packer,
    problem::{LayoutProblem, NodeIndex, Objective, PodIndex, Solution},
};

const SEED: u64 = 1;
/// On how many nodes it is worked out which pods a Pending pod would displace.
const TARGET_NODES: usize = 64;
/// How long the annealing goes on. Below `SMALL_PROBLEM` pods there is less to find, so each pod gets fewer steps.
const STEPS_PER_POD: f64 = 80_000.0;
const SMALL_PROBLEM: f64 = 200.0;
const MAX_STEPS: f64 = 4e8;
/// The same for a search that only estimates, or that has reached no goal yet.
const MAX_QUICK_STEPS: f64 = 3e6;
/// On a cluster of some hundred pods, one search in four misses a node that the others find, which is a large share of
/// the saving. So it starts afresh, as often as these allow, and the best layout counts.
const MAX_STARTS: u64 = 3;
const STEPS_OF_ALL_STARTS: u64 = 75_000_000;
const FEWEST_PODS_FOR_RESTARTS: usize = 100;
/// The temperature at the start, in mean prices of a move.
const HEAT_FOR_NODES: f64 = 3.0;
const HEAT_FOR_PENDING_PODS: f64 = 1.0;
/// How often pods may displace others in one change of the annealing.
const DISPLACEMENTS: usize = 16;

/// Whether a pod must not go to a node, for a reason that the problem does not state.
pub type Veto<'a> = dyn Fn(PodIndex, NodeIndex) -> bool + 'a;

#[derive(Clone, Copy)]
pub enum SearchObstacle {
    /// The node takes this many pods of others.
    ReceivesPods(usize),
    /// This pod would have to move, and no node takes it.
    NoNodeFor(PodIndex),
    /// No node would fit the Pending pod, even without its movable pods.
    NoNodeToClear,
    /// By its index in the problem.
    Limit(usize),
    NotWorthMoves {
        price: i64,
    },
    /// The goal may be within reach, but no attempt of the search reached it.
    NotFound,
}

pub struct Search<'p> {
    packer: Packer<'p>,
    problem: &'p LayoutProblem,
    /// The nodes that may be emptied, the most promising first.
    candidates: Vec<NodeIndex>,
    pending: Vec<PodIndex>,
    /// By node and resource, the room for movable pods, and its sum over the nodes in use less what those pods request.
    capacity: Vec<i64>,
    spare: Vec<i64>,
    /// By node, its worth less the price of its pods' moves.
    net_worth: Vec<i64>,
    mean_price: f64,
}

impl<'p> Search<'p> {
    pub fn new(problem: &'p LayoutProblem, veto: &'p Veto<'p>) -> Self {
        let packer = Packer::new(problem, veto, SEED);
        let mut capacity: Vec<i64> = problem.free.iter().map(|free| *free.max(&0)).collect();
        let mut net_worth: Vec<i64> = problem.nodes.iter().map(|node| node.worth.unwrap_or(0)).collect();
        let (mut pending, mut prices) = (Vec::new(), 0.0);
        for (index, pod) in problem.pods.iter().enumerate() {
            let Some(source) = pod.source else {
                pending.push(index);
                continue;
            };
            let amounts = capacity[source * problem.resources..].iter_mut();
            (amounts.zip(problem.requests_of(index))).for_each(|(room, amount)| *room += amount);
            net_worth[source] -= pod.price;
            prices += pod.price as f64;
        }
        Self {
            mean_price: prices / (problem.pods.len() - pending.len()).max(1) as f64,
            packer,
            problem,
            candidates: Vec::new(),
            pending,
            capacity,
            spare: Vec::new(),
            net_worth,
        }
    }

    /// It looks for a better way to empty nodes only if the construction empties one. So a cluster that has been
    /// optimised is not rearranged again for a gain that only luck would find, and an idle run is cheap. A Pending pod is
    /// worth that luck.
    pub fn run(&mut self) -> Solution {
        let before = self.layout().value();
        if !self.construct_from_start() && self.has_pod_with_target() {
            self.anneal(MAX_QUICK_STEPS);
        }
        if self.layout().value() == before {
            return self.solution();
        }
        let starts = match self.problem.pods.len() {
            ..FEWEST_PODS_FOR_RESTARTS => 1,
            _ => (STEPS_OF_ALL_STARTS / self.budget(MAX_STEPS)).clamp(1, MAX_STARTS),
        };
        let (constructed, mut best) = (self.solution(), (before, Solution::default()));
        for start in 0..starts {
            if start > 0 {
                self.restore(&constructed);
            }
            self.anneal(MAX_STEPS);
            self.construct();
            if self.layout().value() > best.0 {
                best = (self.layout().value(), self.solution());
            }
        }
        self.restore(&best.1);
        best.1
    }

    /// The same where these empty nodes have been launched to replace others. That often pays only for all of them
    /// together, so the search also starts from a layout that uses each.
    pub fn run_with_launched(&mut self, launched: &[NodeIndex]) -> Solution {
        let (without, value) = (self.run(), self.layout().value());
        self.restore(&Solution {
            opened: launched.to_vec(),
            ..Solution::default()
        });
        self.candidates.retain(|node| !launched.contains(node));
        self.construct();
        self.list_candidates();
        self.anneal(MAX_STEPS);
        self.construct();
        if self.layout().value() <= value {
            self.restore(&without);
        }
        self.solution()
    }

    /// Takes over a layout that another search has found.
    pub fn adopt(&mut self, solution: &Solution) -> Solution {
        self.restore(solution);
        self.solution()
    }

    /// What a quick search makes of a layout if these protected pods may move too. It is never worse than `start`,
    /// which may be that of a problem with the same pods and stricter rules.
    pub fn improve(mut self, start: &Solution, unprotected: &[PodIndex]) -> Solution {
        unprotected.iter().for_each(|pod| self.packer.lift_protection(*pod));
        self.restore(start);
        self.construct();
        if !self.candidates.is_empty() {
            self.anneal(MAX_QUICK_STEPS);
            self.construct();
        }
        self.solution()
    }

    fn restore(&mut self, start: &Solution) {
        self.packer.layout = Layout::new(self.problem);
        let layout = &mut self.packer.layout;
        start.opened.iter().for_each(|node| layout.set_emptied(*node, false));
        for goal in &start.goals {
            if let Objective::EmptyNode(node) = goal {
                layout.set_emptied(*node, true);
            }
        }
        (start.assignments.iter()).for_each(|(pod, node)| layout.assign(*pod, Some(*node)));
        self.list_candidates();
    }

    fn layout(&self) -> &Layout<'p> {
        &self.packer.layout
    }

    fn solution(&self) -> Solution {
        let (layout, nodes) = (self.layout(), &self.problem.nodes);
        let changed = (0..self.problem.pods.len()).filter(|pod| !layout.is_on_source(*pod));
        let scheduled = self.pending.iter().filter(|pod| layout.node_of(**pod).is_some());
        let emptied = (self.candidates.iter()).filter(|node| layout.is_emptied(**node) && !nodes[**node].is_empty);
        Solution {
            assignments: changed.filter_map(|pod| Some((pod, layout.node_of(pod)?))).collect(),
            goals: (scheduled.map(|pod| Objective::Schedule(*pod)))
                .chain(emptied.map(|node| Objective::EmptyNode(*node)))
                .collect(),
            opened: layout.in_use().ones().filter(|node| nodes[*node].is_empty).collect(),
        }
    }

    /// Why the layout does not reach a goal that no protected pod rules out. The layout is left as it was.
    pub fn obstacle(&mut self, goal: Objective) -> SearchObstacle {
        let (checkpoint, before) = (self.layout().checkpoint(), self.layout().value());
        let worth = match goal {
            Objective::EmptyNode(node) => self.problem.nodes[node].worth.unwrap_or(0),
            Objective::Schedule(pod) => self.problem.pods[pod].price,
        };
        let is_started = match goal {
            Objective::EmptyNode(node) if self.net_worth[node] <= 0 => {
                let price = worth - self.net_worth[node];
                return SearchObstacle::NotWorthMoves { price };
            }
            Objective::EmptyNode(node) => {
                let layout = self.layout();
                match layout.pods_on(node).filter(|pod| !layout.is_on_source(*pod)).count() {
                    0 => self.empty(node),
                    arrivals => return SearchObstacle::ReceivesPods(arrivals),
                }
                true
            }
            Objective::Schedule(pod) => {
                (self.choose_target(pod, TARGET_NODES, &[])).is_some_and(|node| self.packer.force(pod, node))
            }
        };
        let obstacle = match is_started.then(|| self.packer.place_displaced(0)) {
            None => SearchObstacle::NoNodeToClear,
            Some(Err(pod)) => SearchObstacle::NoNodeFor(pod),
            Some(Ok(())) => match self.layout().overdrawn_limit() {
                Some(limit) => SearchObstacle::Limit(limit),
                None if self.layout().value() <= before => SearchObstacle::NotWorthMoves {
                    price: before + worth - self.layout().value(),
                },
                None => SearchObstacle::NotFound,
            },
        };
        self.packer.roll_back(checkpoint);
        obstacle
    }

    fn list_candidates(&mut self) {
        let (packer, residents) = (&self.packer, &self.packer.layout.residents);
        let may_be_emptied = |node: &NodeIndex| {
            let exists = self.problem.nodes[*node].template.is_none() || !packer.layout.is_emptied(*node);
            exists && self.net_worth[*node] > 0 && !residents[*node].iter().any(|pod| packer.must_stay(*pod))
        };
        // Emptying a node takes its whole capacity from the others' spare room, and each move disturbs a workload.
        let promise = |node: NodeIndex| {
            let load: f32 = residents[node].iter().map(|pod| packer.size_of(*pod)).sum();
            let capacity = packer.weigh(self.capacity_of(node));
            self.net_worth[node] as f32 / (capacity + load + 0.01)
        };
        let nodes = (0..self.problem.nodes.len()).filter(may_be_emptied);
        let mut rated: Vec<(f32, NodeIndex)> = nodes.map(|node| (promise(node), node)).collect();
        rated.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.candidates = rated.into_iter().map(|(_, node)| node).collect();
        self.count_spare_room();
    }

    fn capacity_of(&self, node: NodeIndex) -> &[i64] {
        &self.capacity[node * self.problem.resources..][..self.problem.resources]
    }

    fn count_spare_room(&mut self) {
        let mut spare = vec![0_i64; self.problem.resources];
        for node in 0..self.problem.nodes.len() {
            let free = &self.problem.free[node * self.problem.resources..];
            let is_emptied = self.layout().is_emptied(node);
            for ((spare, free), capacity) in spare.iter_mut().zip(free).zip(self.capacity_of(node)) {
                *spare = spare.saturating_add(free.max(&0) - if is_emptied { *capacity } else { 0 });
            }
        }
        self.spare = spare;
    }

    /// Returns whether that gained anything.
    fn construct_from_start(&mut self) -> bool {
        let before = self.layout().value();
        self.list_candidates();
        self.construct();
        self.layout().value() > before
    }

    /// Adds goals one at a time, first without chains.
    fn construct(&mut self) {
        for displacements in [0, 8, 40] {
            self.empty_each_node(displacements);
        }
        self.try_each_empty_node();
        // Pods that are alike fail alike.
        let mut failed = HashSet::new();
        for place in 0..self.pending.len() {
            let pod = self.pending[place];
            let shape = self.problem.shape_of(pod);
            if self.layout().node_of(pod).is_some() || failed.contains(&shape) {
                continue;
            }
            let mut attempts = [0, 0, 0, 4, 4, 8, 8, 16, 16, 32, 32].into_iter();
            if !self.try_easiest_targets(pod)
                && !attempts.any(|displacements| self.try_to_schedule(&[pod], displacements, 1))
            {
                failed.insert(shape);
            }
        }
    }

    fn budget(&self, max_steps: f64) -> u64 {
        let pods = self.problem.pods.len() as f64;
        (STEPS_PER_POD * pods.min(pods * pods / SMALL_PROBLEM)).min(max_steps) as u64
    }

    fn anneal(&mut self, max_steps: f64) {
        if self.pending.is_empty() {
            self.anneal_by(self.budget(max_steps), HEAT_FOR_NODES, Self::try_other_nodes);
        } else {
            self.anneal_by(self.budget(max_steps), HEAT_FOR_PENDING_PODS, Self::try_other_targets);
        }
    }

    /// `change` is told the least gain for which it may be kept. It ends with the best layout that it saw.
    fn anneal_by(&mut self, budget: u64, heat: f64, mut change: impl FnMut(&mut Self, i64)) {
        let (start, mut best) = (self.packer.steps, self.layout().value());
        self.packer.layout.commit();
        while self.packer.steps - start < budget {
            let cooling = 1.0 - (self.packer.steps - start) as f64 / budget as f64;
            let temperature = heat * self.mean_price * cooling * cooling;
            // It is drawn first, so that a change that could not be accepted is not worked out.
            let least_gain = -(temperature * self.packer.random.f64() * 2.0) as i64;
            self.packer.steps += 8;
            match self.packer.random.u32(..100) {
                ..10 => self.try_to_save_a_move(least_gain),
                _ => change(self, least_gain),
            }
            if self.layout().value() > best {
                best = self.layout().value();
                self.packer.layout.commit();
            }
        }
        self.packer.roll_back(Checkpoint::default());
        self.count_spare_room();
    }

    /// Makes a change, finds nodes for the pods that it displaces, and keeps the result if it gains at least so much.
    fn attempt(&mut self, displacements: usize, least_gain: i64, change: impl FnOnce(&mut Self) -> bool) -> bool {
        let (checkpoint, before) = (self.layout().checkpoint(), self.layout().value());
        let is_placed = change(self) && self.packer.place_displaced(displacements).is_ok();
        if is_placed {
            self.packer.drop_needless_moves(checkpoint);
        }
        let is_kept = is_placed && self.layout().is_within_limits() && self.layout().value() - before >= least_gain;
        if !is_kept {
            self.packer.roll_back(checkpoint);
        }
        is_kept
    }

    fn any_of<T: Copy>(&mut self, items: impl Fn(&Self) -> &[T], accept: impl Fn(&Self, T) -> bool) -> Option<T> {
        (0..16).find_map(|_| {
            self.packer.steps += 1;
            let count = items(self).len().max(1) as u32;
            let place = self.packer.random.u32(..count) as usize;
            items(self).get(place).copied().filter(|item| accept(self, *item))
        })
    }

    /// Returns a pod to a source that stays in use, and moves others in its place.
    fn try_to_save_a_move(&mut self, least_gain: i64) {
        let node = self.packer.random.u32(..self.problem.nodes.len() as u32) as usize;
        if self.layout().is_emptied(node) {
            return;
        }
        let has_moved = |search: &Self, pod| !search.layout().is_on_source(pod);
        if let Some(pod) = self.any_of(|search| &search.layout().residents[node], has_moved) {
            self.attempt(DISPLACEMENTS, least_gain, |search| {
                search.packer.layout.assign(pod, None);
                search.packer.force(pod, node)
            });
        }
    }
}
