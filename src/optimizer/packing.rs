//! Finds nodes for displaced pods. A pod that fits nowhere displaces smaller ones, which is how chains arise.

use fastrand::Rng;
use smallvec::SmallVec;

use super::{
    Veto,
    layout::{Checkpoint, Layout},
    problem::{LayoutProblem, NodeIndex, PodIndex, Rule, fits},
};

/// The best fit is chosen among this many nodes with room, so that a step costs the same in any cluster.
const FITTING_NODES: usize = 24;
/// On this many nodes, it is worked out which pods a pod would have to displace.
const DISPLACING_NODES: usize = 16;
/// The most pods that one running pod displaces.
const MAX_DISPLACED: usize = 5;
/// A scan for nodes ends after about this many, so that a pod that fits nowhere costs no more in a large cluster.
const MAX_SCANNED: usize = 1024;
/// By up to this share, chance raises how hard a pod seems to move, so that each attempt takes another path.
const NOISE: f32 = 0.3;
/// How hard a pod without requests seems to place, where the average pod has 1.
const LEAST_DIFFICULTY: f32 = 0.1;

pub type Pods = SmallVec<[PodIndex; 8]>;
type Amounts = SmallVec<[i64; 6]>;

pub struct Packer<'p> {
    pub layout: Layout<'p>,
    pub random: Rng,
    /// How many nodes and pods have been looked at. It stands in for the time.
    pub steps: u64,
    /// The pods that have no node.
    displaced: Vec<PodIndex>,
    is_protected: Vec<bool>,
    /// By pod, whether its rules allow no node but its own.
    is_pinned: Vec<bool>,
    veto: &'p Veto<'p>,
    /// By resource. A scarce one weighs more.
    weights: Vec<f32>,
    /// By pod, its weighted requests. The average is 1.
    sizes: Vec<f32>,
    /// By pod, how often it has found no room in this attempt. Such a pod is not displaced again lightly.
    failures: Vec<u16>,
    with_failures: Vec<PodIndex>,
}

fn resource_weights(problem: &LayoutProblem) -> Vec<f32> {
    let weight = |resource: usize| {
        let column = |table: &[i64]| -> f64 {
            let amounts = table.iter().skip(resource).step_by(problem.resources);
            amounts.map(|amount| *amount.max(&0) as f64).sum()
        };
        let requested = column(&problem.requests);
        let capacity = (requested + column(&problem.free)).max(1.0);
        (requested / capacity / capacity, requested)
    };
    let weights: Vec<(f64, f64)> = (0..problem.resources).map(weight).collect();
    let total: f64 = weights.iter().map(|(weight, requested)| weight * requested).sum();
    let scale = problem.pods.len() as f64 / total.max(f64::MIN_POSITIVE.sqrt());
    weights.iter().map(|(weight, _)| (weight * scale) as f32).collect()
}

fn weighted(amounts: &[i64], weights: &[f32]) -> f32 {
    let terms = amounts.iter().zip(weights);
    terms.map(|(amount, weight)| *amount.max(&0) as f32 * weight).sum()
}

impl<'p> Packer<'p> {
    pub fn new(problem: &'p LayoutProblem, veto: &'p Veto<'p>, seed: u64) -> Self {
        let weights = resource_weights(problem);
        let sizes = (0..problem.pods.len()).map(|pod| weighted(problem.requests_of(pod), &weights));
        let set_sizes = Vec::from_iter(problem.node_sets.iter().map(|nodes| nodes.count_ones(..)));
        let is_pinned = |pod: PodIndex| {
            let has_own = (problem.pods[pod].source).is_some_and(|own| problem.nodes_for(pod).contains(own));
            set_sizes[problem.constraints_of(pod).nodes] == usize::from(has_own)
        };
        Self {
            is_pinned: (0..problem.pods.len()).map(is_pinned).collect(),
            layout: Layout::new(problem),
            random: Rng::with_seed(seed),
            steps: 0,
            displaced: Vec::new(),
            is_protected: problem.pods.iter().map(|pod| pod.is_protected).collect(),
            veto,
            sizes: sizes.collect(),
            weights,
            failures: vec![0; problem.pods.len()],
            with_failures: Vec::new(),
        }
    }

    pub fn must_stay(&self, pod: PodIndex) -> bool {
        self.is_protected[pod] || self.is_pinned[pod]
    }

    pub fn lift_protection(&mut self, pod: PodIndex) {
        self.is_protected[pod] = false;
    }

    pub fn size_of(&self, pod: PodIndex) -> f32 {
        self.sizes[pod]
    }

    pub fn weigh(&self, amounts: &[i64]) -> f32 {
        weighted(amounts, &self.weights)
    }

    pub fn displace(&mut self, pod: PodIndex) {
        self.layout.assign(pod, None);
        self.displaced.push(pod);
    }

    /// Gives an empty node as many of the displaced pods as fit, large ones first, so that its resources run out together.
    pub fn fill(&mut self, node: NodeIndex) {
        let problem = self.layout.problem;
        let mut waiting = std::mem::take(&mut self.displaced);
        let mut refused = Vec::from_iter(waiting.extract_if(.., |pod| !problem.nodes_for(*pod).contains(node)));
        let mut noise: Vec<f32> = waiting.iter().map(|_| 1.0 + NOISE * self.random.f32()).collect();
        loop {
            self.steps += 2 * waiting.len() as u64;
            let free = self.layout.free_on(node);
            let rate = |place: usize| noise[place] * self.match_of(waiting[place], free);
            let fitting = (0..waiting.len()).filter(|place| fits(problem.requests_of(waiting[*place]), free));
            let Some((_, place)) = (fitting.map(|place| (rate(place), place))).max_by(|a, b| a.0.total_cmp(&b.0))
            else {
                break;
            };
            let pod = waiting.swap_remove(place);
            noise.swap_remove(place);
            if self.layout.groups.admit(pod, node) && !(self.veto)(pod, node) {
                self.layout.assign(pod, Some(node));
            } else {
                refused.push(pod);
            }
        }
        waiting.append(&mut refused);
        self.displaced = waiting;
    }

    /// The summed size of the pods that `fill` would give the node. The layout is left as it was.
    pub fn size_that_fills(&mut self, node: NodeIndex) -> f32 {
        let (checkpoint, displaced, random) = (self.layout.checkpoint(), self.displaced.clone(), self.random.clone());
        self.fill(node);
        let size = self.layout.pods_on(node).map(|pod| self.sizes[pod]).sum();
        self.layout.roll_back(checkpoint);
        (self.displaced, self.random) = (displaced, random);
        size
    }

    /// By the pods' requests, labels and tolerations, if the node were empty.
    pub fn takes_a_displaced_pod(&self, node: NodeIndex) -> bool {
        let problem = self.layout.problem;
        let free = &problem.free[node * problem.resources..];
        (self.displaced.iter())
            .any(|pod| problem.nodes_for(*pod).contains(node) && fits(problem.requests_of(*pod), free))
    }

    pub fn requested_by_displaced(&self) -> Amounts {
        let problem = self.layout.problem;
        let sum = |resource: usize| {
            self.displaced
                .iter()
                .map(|pod| problem.requests_of(*pod)[resource])
                .sum()
        };
        (0..problem.resources).map(sum).collect()
    }

    /// The pod's size, and above all how much the node could still take if all its pods had this one's proportions.
    fn match_of(&self, pod: PodIndex, free: &[i64]) -> f32 {
        let amounts = self.layout.problem.requests_of(pod).iter().zip(free);
        let shares = amounts.map(|(amount, free)| *amount as f32 / (*free).max(1) as f32);
        let largest = shares.fold(f32::MIN_POSITIVE, f32::max);
        self.sizes[pod] * (self.sizes[pod] / largest).powi(4)
    }

    /// Finds a node for every displaced pod, the largest first. At most `displacements` times, a pod may displace others.
    /// It fails with the pod that found no node, and the caller then rolls the layout back.
    pub fn place_displaced(&mut self, mut displacements: usize) -> Result<(), PodIndex> {
        let mut result = Ok(());
        while let Some(pod) = self.take_largest_displaced() {
            if let Some(node) = self.best_fit(pod) {
                self.layout.assign(pod, Some(node));
                continue;
            }
            if displacements == 0 || !self.displace_others_for(pod) {
                result = Err(pod);
                break;
            }
            displacements -= 1;
        }
        self.displaced.clear();
        self.with_failures.drain(..).for_each(|pod| self.failures[pod] = 0);
        result
    }

    /// For an attempt that is given up before `place_displaced`.
    pub fn roll_back(&mut self, checkpoint: Checkpoint) {
        self.displaced.clear();
        self.layout.roll_back(checkpoint);
    }

    /// Returns moved pods to their sources wherever the changes since the checkpoint have left room for that.
    pub fn drop_needless_moves(&mut self, since: Checkpoint) {
        let vacated = self.layout.assigned_since(since).filter_map(|(_, node)| node);
        let mut vacated: Vec<NodeIndex> = vacated.collect();
        vacated.sort_unstable();
        vacated.dedup();
        while let Some(node) = vacated.pop() {
            if self.layout.is_emptied(node) {
                continue;
            }
            for place in 0..self.layout.residents[node].len() {
                let pod = self.layout.residents[node][place];
                self.steps += 1;
                if !self.layout.is_on_source(pod) && self.layout.has_room(pod, node) {
                    let (checkpoint, destination) = (self.layout.checkpoint(), self.layout.node_of(pod));
                    self.layout.assign(pod, None);
                    if self.layout.groups.admit(pod, node) {
                        self.layout.assign(pod, Some(node));
                        vacated.extend(destination);
                    } else {
                        self.layout.roll_back(checkpoint);
                    }
                }
            }
        }
    }

    /// Puts a pod that has no node on this one, and displaces what is in its way. False if that cannot be cleared.
    pub fn force(&mut self, pod: PodIndex, node: NodeIndex) -> bool {
        let Some((_, in_the_way)) = self.in_the_way(pod, node, f32::INFINITY) else {
            return false;
        };
        self.put_in_place_of(pod, node, &in_the_way)
    }

    /// The pods that would have to leave for this one to fit on the node, and how hard they seem to move.
    pub fn in_the_way(&mut self, pod: PodIndex, node: NodeIndex, too_hard: f32) -> Option<(f32, Pods)> {
        let problem = self.layout.problem;
        let is_pending = problem.pods[pod].source.is_none();
        let mut chosen = if is_pending {
            self.conflicting_pods(pod, node)?
        } else {
            Pods::new()
        };
        let mut difficulty: f32 = chosen.iter().map(|other| self.difficulty(*other)).sum();
        let lack = |(amount, free): (&i64, &i64)| if *amount > 0 { amount - free } else { 0 };
        let requests = problem.requests_of(pod).iter();
        let mut lacking: Amounts = requests.zip(self.layout.free_on(node)).map(lack).collect();
        let relieve = |lacking: &mut Amounts, other: PodIndex| {
            let amounts = lacking.iter_mut().zip(problem.requests_of(other));
            amounts.for_each(|(lacking, amount)| *lacking -= amount);
        };
        let on_node = chosen.iter().filter(|other| self.layout.node_of(**other) == Some(node));
        on_node.for_each(|other| relieve(&mut lacking, *other));
        while lacking.iter().any(|amount| *amount > 0) {
            if !is_pending && chosen.len() == MAX_DISPLACED {
                return None;
            }
            let (other, its_difficulty) = self.most_relief(node, &lacking, &chosen)?;
            difficulty += its_difficulty;
            if difficulty >= too_hard {
                return None;
            }
            relieve(&mut lacking, other);
            chosen.push(other);
        }
        Some((difficulty, chosen))
    }

    /// Up to `wanted` of the nodes in use that the pod's labels, taints and volumes allow and that `accept` takes. The
    /// scan starts at a random node.
    pub fn sample_nodes(
        &mut self,
        pod: PodIndex,
        wanted: usize,
        accept: impl Fn(&Layout<'p>, NodeIndex) -> bool,
    ) -> SmallVec<[NodeIndex; FITTING_NODES]> {
        const BITS: usize = usize::BITS as usize;
        let layout = &self.layout;
        let (allowed, in_use) = (layout.problem.nodes_for(pod).as_slice(), layout.in_use().as_slice());
        let start = self.random.u32(..layout.problem.nodes.len().max(1) as u32) as usize;
        let (first_block, from_start) = (start / BITS, usize::MAX << (start % BITS));
        let (mut found, last_step) = (SmallVec::new(), self.steps + MAX_SCANNED as u64);
        // The first block comes twice: the nodes from the start on, and at last those before it.
        for turn in 0..=in_use.len() {
            let block = (first_block + turn) % in_use.len().max(1);
            let mut nodes = allowed.get(block).unwrap_or(&0) & in_use.get(block).unwrap_or(&0);
            match turn {
                0 => nodes &= from_start,
                _ if turn == in_use.len() => nodes &= !from_start,
                _ => {}
            }
            while nodes != 0 {
                let node = block * BITS + nodes.trailing_zeros() as usize;
                nodes &= nodes - 1;
                self.steps += 1;
                if accept(layout, node) {
                    found.push(node);
                }
                if found.len() == wanted || self.steps == last_step {
                    return found;
                }
            }
        }
        found
    }

    fn take_largest_displaced(&mut self) -> Option<PodIndex> {
        let size = |place: &usize| self.sizes[self.displaced[*place]];
        let largest = (0..self.displaced.len()).max_by(|a, b| size(a).total_cmp(&size(b)))?;
        Some(self.displaced.swap_remove(largest))
    }

    /// The pod's source if it can return there, since that saves a move. Otherwise the node that it fills best.
    fn best_fit(&mut self, pod: PodIndex) -> Option<NodeIndex> {
        let source = self.layout.problem.pods[pod].source;
        let has_room = |layout: &Layout<'_>, node| layout.has_room(pod, node) && layout.groups.admit(pod, node);
        if source.is_some_and(|node| !self.layout.is_emptied(node) && has_room(&self.layout, node)) {
            return source;
        }
        let veto = self.veto;
        let accept =
            |layout: &Layout<'_>, node| has_room(layout, node) && layout.can_be_ordered(pod, node) && !veto(pod, node);
        let nodes = self.sample_nodes(pod, FITTING_NODES, accept);
        self.steps += 4 * nodes.len() as u64;
        let rated = nodes.iter().map(|node| (self.weigh(self.layout.free_on(*node)), *node));
        rated.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, node)| node)
    }

    fn displace_others_for(&mut self, pod: PodIndex) -> bool {
        self.failures[pod] = self.failures[pod].saturating_add(1);
        self.with_failures.push(pod);
        let (veto, source) = (self.veto, self.layout.problem.pods[pod].source);
        let accept =
            |layout: &Layout<'_>, node| layout.groups.admit(pod, node) && (source == Some(node) || !veto(pod, node));
        let mut best: Option<(f32, NodeIndex, Pods)> = None;
        for node in self.sample_nodes(pod, DISPLACING_NODES, accept) {
            let too_hard = best.as_ref().map_or(f32::INFINITY, |(difficulty, ..)| *difficulty);
            if let Some((difficulty, pods)) = self.in_the_way(pod, node, too_hard)
                && self.layout.can_be_ordered(pod, node)
            {
                best = Some((difficulty, node, pods));
            }
        }
        best.is_some_and(|(_, node, pods)| self.put_in_place_of(pod, node, &pods))
    }

    fn put_in_place_of(&mut self, pod: PodIndex, node: NodeIndex, others: &[PodIndex]) -> bool {
        others.iter().for_each(|other| self.displace(*other));
        let is_running = self.layout.problem.pods[pod].source.is_some();
        let is_allowed = !is_running || self.layout.groups.admit(pod, node);
        self.layout.assign(pod, Some(node));
        is_allowed
    }

    /// The pod on the node that frees most of what is lacking for the least difficulty.
    fn most_relief(&mut self, node: NodeIndex, lacking: &[i64], chosen: &[PodIndex]) -> Option<(PodIndex, f32)> {
        let share = |amount: &i64| if *amount > 0 { 1.0 / *amount as f32 } else { 0.0 };
        let shares: SmallVec<[f32; 6]> = lacking.iter().map(share).collect();
        let (mut best, mut best_ratio) = (None, 0.0);
        for other in self.layout.pods_on(node) {
            self.steps += 2;
            if !self.may_displace(other) || chosen.contains(&other) {
                continue;
            }
            let amounts = self.layout.problem.requests_of(other).iter().zip(&shares);
            let relief: f32 = amounts.map(|(amount, share)| (*amount as f32 * share).min(1.0)).sum();
            let difficulty = self.difficulty(other) * (1.0 + NOISE * self.random.f32());
            if relief > best_ratio * difficulty {
                (best, best_ratio) = (Some((other, difficulty)), relief / difficulty);
            }
        }
        best
    }

    /// A large pod is hard to place, and one that is still on its source takes one more move.
    fn difficulty(&self, pod: PodIndex) -> f32 {
        let one_more_move = f32::from(self.layout.is_on_source(pod));
        (self.sizes[pod] + LEAST_DIFFICULTY) * (1.0 + f32::from(self.failures[pod])) + one_more_move
    }

    fn may_displace(&self, pod: PodIndex) -> bool {
        !self.must_stay(pod) && self.layout.problem.pods[pod].source.is_some()
    }

    /// The pods that keep a Pending pod off the node by anti-affinity or a host port. None if one of them must stay, or
    /// if a spread constraint refuses the node.
    fn conflicting_pods(&mut self, pod: PodIndex, node: NodeIndex) -> Option<Pods> {
        let (layout, problem) = (&self.layout, self.layout.problem);
        let mut conflicting = Pods::new();
        for rule in &problem.constraints_of(pod).rules {
            let Rule::Avoid { group } = *rule else {
                layout.groups.keeps_spread(pod, node, *rule).then_some(())?;
                continue;
            };
            let count = layout.groups.pods_near(group, node) as usize;
            let in_domain = |other: &NodeIndex| problem.domain(group, *other) == problem.domain(group, node);
            // Most conflicts are on the node itself, which spares the scan.
            let others = (0..problem.nodes.len())
                .filter(|other| *other != node)
                .filter(in_domain);
            let nearby = std::iter::once(node)
                .chain(others)
                .flat_map(|near| layout.pods_on(near));
            let members = nearby.inspect(|_| self.steps += 1);
            let members = members.filter(|other| problem.constraints_of(*other).groups.contains(&group));
            let members: Pods = members.take(count).collect();
            if members.len() < count || !members.iter().all(|member| self.may_displace(*member)) {
                return None;
            }
            conflicting.extend(members);
        }
        conflicting.sort_unstable();
        conflicting.dedup();
        Some(conflicting)
    }
}
