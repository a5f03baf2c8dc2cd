//! One assignment of pods to nodes. Each change updates its value and its counts, and can be taken back.

use fixedbitset::FixedBitSet;
use smallvec::{SmallVec, smallvec};

use super::{
    groups::GroupCounts,
    problem::{LayoutProblem, NodeIndex, PodIndex, fits},
};

/// A move may wait for moves off this many nodes. Longer chains are slow, and seldom needed.
const MAX_CHAIN_NODES: usize = 24;

pub struct Layout<'p> {
    pub problem: &'p LayoutProblem,
    pub groups: GroupCounts<'p>,
    /// By node, the pods that run there at the start.
    pub residents: Vec<Vec<PodIndex>>,
    /// The nodes that are not being emptied.
    in_use: FixedBitSet,
    node_of: Vec<Option<u32>>,
    pods_on: Vec<Vec<u32>>,
    free: Vec<i64>,
    /// What each node would have free if running pods arrived and none left.
    free_before_departures: Vec<i64>,
    limits_left: Vec<i64>,
    overdrawn_limits: usize,
    /// By node: the summed prices of the pods that leave it, and how many goals it serves.
    price_of_departures: Vec<i64>,
    goals_on: Vec<i32>,
    value: i64,
    changes: Vec<Change>,
}

/// What was changed, with the value that it had before.
enum Change {
    Pod(u32, Option<u32>),
    Emptied(u32, bool),
}

/// A point in a layout's history.
#[derive(Clone, Copy, Default)]
pub struct Checkpoint(usize);

/// Reading.
impl<'p> Layout<'p> {
    /// The goals' worth, less the price of the moves.
    pub fn value(&self) -> i64 {
        self.value
    }

    pub fn node_of(&self, pod: PodIndex) -> Option<NodeIndex> {
        self.node_of[pod].map(|node| node as usize)
    }

    pub fn is_on_source(&self, pod: PodIndex) -> bool {
        self.node_of(pod) == self.problem.pods[pod].source
    }

    pub fn pods_on(&self, node: NodeIndex) -> impl Iterator<Item = PodIndex> {
        self.pods_on[node].iter().map(|pod| *pod as usize)
    }

    pub fn in_use(&self) -> &FixedBitSet {
        &self.in_use
    }

    pub fn is_emptied(&self, node: NodeIndex) -> bool {
        !self.in_use.contains(node)
    }

    pub fn free_on(&self, node: NodeIndex) -> &[i64] {
        &self.free[node * self.problem.resources..][..self.problem.resources]
    }

    pub fn has_room(&self, pod: PodIndex, node: NodeIndex) -> bool {
        fits(self.problem.requests_of(pod), self.free_on(node))
    }

    pub fn is_within_limits(&self) -> bool {
        self.overdrawn_limits == 0
    }

    pub fn overdrawn_limit(&self) -> Option<usize> {
        self.limits_left.iter().position(|left| *left < 0)
    }

    /// Whether moves off the node serve a goal directly.
    fn serves_goal(&self, node: NodeIndex) -> bool {
        self.goals_on[node] > 0
    }

    /// Whether the moves could still be put in an order if this running pod went to the node. A node whose arrivals need
    /// the room of its departures makes them wait for those, and such waits must not form a cycle.
    pub fn can_be_ordered(&self, pod: PodIndex, node: NodeIndex) -> bool {
        let source = self.problem.pods[pod].source;
        let must_wait = self.waits(node) || !fits(self.problem.requests_of(pod), self.before_departures(node));
        if !must_wait || source == Some(node) {
            return true;
        }
        let mut to_visit: SmallVec<[NodeIndex; MAX_CHAIN_NODES]> = smallvec![node];
        let mut visited = 0;
        while let Some(&waiting) = to_visit.get(visited) {
            visited += 1;
            let destinations = self.residents[waiting].iter().filter_map(|pod| self.node_of(*pod));
            for next in destinations.filter(|next| *next != waiting && (*next == node || self.waits(*next))) {
                if next == node || Some(next) == source || to_visit.len() == MAX_CHAIN_NODES {
                    return false;
                }
                if !to_visit.contains(&next) {
                    to_visit.push(next);
                }
            }
        }
        true
    }

    fn waits(&self, node: NodeIndex) -> bool {
        let at_start = &self.problem.free[node * self.problem.resources..];
        (self.before_departures(node).iter().zip(at_start)).any(|(free, at_start)| *free < 0.min(*at_start))
    }

    fn before_departures(&self, node: NodeIndex) -> &[i64] {
        &self.free_before_departures[node * self.problem.resources..][..self.problem.resources]
    }
}

/// Changing.
impl<'p> Layout<'p> {
    /// Every running pod on its source. A node that is empty counts as emptied.
    pub fn new(problem: &'p LayoutProblem) -> Self {
        let nodes = problem.nodes.len();
        let mut residents = vec![Vec::new(); nodes];
        for (index, pod) in problem.pods.iter().enumerate() {
            pod.source.iter().for_each(|node| residents[*node].push(index));
        }
        let narrow = |pods: &Vec<PodIndex>| pods.iter().map(|pod| *pod as u32).collect();
        let mut layout = Self {
            problem,
            groups: GroupCounts::new(problem),
            in_use: (0..nodes).collect(),
            node_of: (problem.pods.iter().map(|pod| pod.source.map(|node| node as u32))).collect(),
            pods_on: residents.iter().map(narrow).collect(),
            residents,
            free: problem.free.clone(),
            free_before_departures: problem.free.clone(),
            limits_left: problem.limits.iter().map(|left| *left.max(&0)).collect(),
            overdrawn_limits: 0,
            price_of_departures: vec![0; nodes],
            goals_on: vec![0; nodes],
            value: 0,
            changes: Vec::new(),
        };
        let empty = (0..nodes).filter(|node| problem.nodes[*node].is_empty);
        empty.for_each(|node| layout.apply_emptied(node, true));
        layout
    }

    /// A running pod without a node counts as moved.
    pub fn assign(&mut self, pod: PodIndex, node: Option<NodeIndex>) {
        self.changes.push(Change::Pod(pod as u32, self.node_of[pod]));
        self.apply_assignment(pod, node);
    }

    /// The caller moves the node's pods.
    pub fn set_emptied(&mut self, node: NodeIndex, is_emptied: bool) {
        self.changes.push(Change::Emptied(node as u32, self.is_emptied(node)));
        self.apply_emptied(node, is_emptied);
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.changes.len())
    }

    pub fn roll_back(&mut self, Checkpoint(kept): Checkpoint) {
        while self.changes.len() > kept {
            match self.changes.pop() {
                Some(Change::Pod(pod, node)) => self.apply_assignment(pod as usize, node.map(|node| node as usize)),
                Some(Change::Emptied(node, was_emptied)) => self.apply_emptied(node as usize, was_emptied),
                None => {}
            }
        }
    }

    /// Makes the present layout the one that `Checkpoint::default()` stands for.
    pub fn commit(&mut self) {
        self.changes.clear();
    }

    /// The pods that were assigned since the checkpoint, each with the node that it had before.
    pub fn assigned_since(&self, since: Checkpoint) -> impl Iterator<Item = (PodIndex, Option<NodeIndex>)> {
        self.changes[since.0..].iter().filter_map(|change| match change {
            Change::Pod(pod, node) => Some((*pod as usize, node.map(|node| node as usize))),
            Change::Emptied(..) => None,
        })
    }

    fn apply_assignment(&mut self, pod: PodIndex, to: Option<NodeIndex>) {
        let (from, spec) = (self.node_of(pod), &self.problem.pods[pod]);
        if let Some(from) = from {
            self.pods_on[from].retain(|other| *other as usize != pod);
            self.count_on(pod, from, -1);
        }
        if let Some(to) = to {
            self.pods_on[to].push(pod as u32);
            self.count_on(pod, to, 1);
        }
        self.node_of[pod] = to.map(|node| node as u32);
        let departures = i64::from(from == spec.source) - i64::from(to == spec.source);
        if let Some(source) = spec.source.filter(|_| departures != 0) {
            self.reprice(source, departures * spec.price, 0);
            spec.limits.iter().for_each(|limit| self.use_limit(*limit, departures));
        }
    }

    fn count_on(&mut self, pod: PodIndex, node: NodeIndex, change: i64) {
        let (problem, first) = (self.problem, node * self.problem.resources);
        let spec = &problem.pods[pod];
        let take = |free: &mut [i64]| {
            let amounts = free[first..].iter_mut().zip(problem.requests_of(pod));
            amounts.for_each(|(free, amount)| *free -= change * amount);
        };
        take(&mut self.free);
        let is_first_or_last = self.pods_on[node].len() == usize::from(change > 0);
        if is_first_or_last && problem.nodes[node].is_empty {
            self.use_limits_of(node, change);
        }
        if spec.source == Some(node) {
            return;
        }
        self.groups.count_move(pod, node, change as i32);
        if spec.source.is_some() {
            take(&mut self.free_before_departures);
        } else {
            self.value += change * spec.price;
            self.reprice(node, 0, change as i32);
        }
    }

    fn apply_emptied(&mut self, node: NodeIndex, is_emptied: bool) {
        let change = i64::from(is_emptied) - i64::from(self.is_emptied(node));
        let spec = &self.problem.nodes[node];
        self.in_use.set(node, !is_emptied);
        self.value += change * spec.worth.unwrap_or(0);
        self.reprice(node, 0, change as i32);
        if !spec.is_empty {
            self.use_limits_of(node, change);
        }
    }

    fn reprice(&mut self, node: NodeIndex, more_price: i64, more_goals: i32) {
        let cost = |layout: &Self| {
            let factor = if layout.serves_goal(node) {
                1
            } else {
                layout.problem.chain_factor
            };
            layout.price_of_departures[node] * factor
        };
        self.value += cost(self);
        self.price_of_departures[node] += more_price;
        self.goals_on[node] += more_goals;
        self.value -= cost(self);
    }

    fn use_limits_of(&mut self, node: NodeIndex, times: i64) {
        for (limit, amount) in &self.problem.nodes[node].limits {
            self.use_limit(*limit, times * amount);
        }
    }

    fn use_limit(&mut self, limit: u32, amount: i64) {
        let left = &mut self.limits_left[limit as usize];
        self.overdrawn_limits -= usize::from(*left < 0);
        *left = left.wrapping_sub(amount);
        self.overdrawn_limits += usize::from(*left < 0);
    }
}
