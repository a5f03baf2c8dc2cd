//! The changes that launch nodes in place of others, many for many.

use smallvec::SmallVec;

use super::{DISPLACEMENTS, Search};
use crate::optimizer::problem::{LayoutProblem, NodeIndex, fits};

/// One change empties up to this many nodes, and launches one or two.
const MOST_REPLACED: u32 = 4;
const CHANCE_OF_TWO_NODES: f64 = 0.4;
/// Proposals are cheap and packing is not, so the most promising of up to this many is tried.
const MOST_PROPOSALS: u32 = 8;
/// A proposal counts on at most the spare room of this many of the other nodes, since the packing finds no more.
const NODES_WITHIN_REACH: f64 = 16.0;
const MOST_SPARE_ROOM: f64 = 0.4;

type Nodes = SmallVec<[NodeIndex; MOST_REPLACED as usize]>;

struct Proposal {
    to_empty: Nodes,
    to_launch: Nodes,
    /// How many times as much capacity the same money buys.
    promise: f32,
}

/// By template, the nodes that are like it.
pub(super) struct Copies(Vec<Vec<NodeIndex>>);

impl Copies {
    pub fn new(problem: &LayoutProblem) -> Self {
        let mut by_template = vec![Vec::new(); problem.nodes.len()];
        for (index, node) in problem.nodes.iter().enumerate() {
            (node.template.iter()).for_each(|template| by_template[*template].push(index));
        }
        Self(by_template)
    }
}

impl Search<'_> {
    pub(super) fn try_other_types(&mut self, copies: &Copies, least_gain: i64) {
        let count = self.packer.random.u32(1..=MOST_PROPOSALS);
        let proposals = (0..count).filter_map(|_| self.propose(copies, least_gain));
        let Some(best) = proposals.max_by(|a, b| a.promise.total_cmp(&b.promise)) else {
            return;
        };
        if self.try_to_swap(&best.to_launch, &best.to_empty, DISPLACEMENTS, least_gain) {
            for node in best.to_launch {
                if !self.candidates.contains(&node) {
                    self.candidates.push(node);
                }
            }
        }
    }

    /// Draws nodes to empty, and finds the cheapest type that has room for their pods, after one that is drawn too.
    fn propose(&mut self, copies: &Copies, least_gain: i64) -> Option<Proposal> {
        let (to_empty, site) = self.draw_nodes_to_replace()?;
        let worth = self.worth_of(&to_empty);
        let (mut lacking, mut to_launch) = (self.room_needed_for(&to_empty), Nodes::new());
        let templates = &self.problem.templates[site];
        let affordable = |search: &Self, to_launch: &Nodes| {
            let left = worth - least_gain - search.worth_of(to_launch);
            &templates[..templates.partition_point(|template| search.net_worth[*template] <= left)]
        };
        if self.packer.random.f64() < CHANCE_OF_TWO_NODES {
            let choice = affordable(self, &to_launch);
            let template = *choice.get(self.packer.random.u32(..choice.len().max(1) as u32) as usize)?;
            to_launch.push(self.unused_copy(copies, template, &to_launch)?);
            (lacking.iter_mut().zip(self.capacity_of(template))).for_each(|(lacking, room)| *lacking -= room);
        }
        let choice = affordable(self, &to_launch);
        self.packer.steps += 16 + choice.len() as u64;
        let mut large_enough = (choice.iter()).filter(|template| fits(&lacking, self.capacity_of(**template)));
        let last = large_enough.find_map(|template| self.unused_copy(copies, *template, &to_launch))?;
        to_launch.push(last);
        let price_of_capacity = |nodes: &Nodes| {
            let sizes = nodes.iter().map(|node| self.packer.weigh(self.capacity_of(*node)));
            self.worth_of(nodes) as f32 / sizes.sum::<f32>()
        };
        Some(Proposal {
            promise: price_of_capacity(&to_empty) / price_of_capacity(&to_launch),
            to_empty,
            to_launch,
        })
    }

    /// With a site, which is most often that of one of them. Half of the time they all share it, as pods that are tied
    /// to a zone need.
    fn draw_nodes_to_replace(&mut self) -> Option<(Nodes, usize)> {
        let (nodes, shares_site) = (&self.problem.nodes, self.packer.random.bool());
        let (mut drawn, mut site) = (Nodes::new(), None);
        for _ in 0..self.packer.random.u32(1..=MOST_REPLACED) {
            let accept = |search: &Self, node: NodeIndex| {
                !search.layout().is_emptied(node) && (!shares_site || site.is_none() || site == nodes[node].site)
            };
            let node = self.any_of(|search| &search.candidates, accept);
            site = site.or(node.and_then(|node| nodes[node].site));
            drawn.extend(node.filter(|node| !drawn.contains(node)));
        }
        if !shares_site && self.packer.random.u32(..4) == 0 {
            site = Some(self.packer.random.u32(..self.problem.templates.len() as u32) as usize);
        }
        Some((drawn, site?))
    }

    /// What the nodes' pods request, less a random part of the other nodes' spare room.
    fn room_needed_for(&mut self, nodes: &[NodeIndex]) -> SmallVec<[i64; 6]> {
        let reach = MOST_SPARE_ROOM.min(NODES_WITHIN_REACH / self.candidates.len() as f64) * self.packer.random.f64();
        let needed = |resource: usize| {
            let free = nodes.iter().map(|node| self.layout().free_on(*node)[resource].max(0));
            let capacity = nodes.iter().map(|node| self.capacity_of(*node)[resource]);
            let (free, capacity) = (free.fold(0, i64::saturating_add), capacity.fold(0, i64::saturating_add));
            capacity - free - (self.spare[resource].saturating_sub(free).max(0) as f64 * reach) as i64
        };
        (0..self.problem.resources).map(needed).collect()
    }

    fn worth_of(&self, nodes: &[NodeIndex]) -> i64 {
        nodes.iter().map(|node| self.net_worth[*node]).sum()
    }

    pub(super) fn unused_copy(&self, copies: &Copies, template: NodeIndex, taken: &[NodeIndex]) -> Option<NodeIndex> {
        let mut copies = copies.0[template].iter().rev().copied();
        copies.find(|node| self.layout().is_emptied(*node) && !taken.contains(node))
    }
}
