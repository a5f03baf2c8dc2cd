//! The changes that give Pending pods a node.

use hashbrown::HashSet;

use super::{DISPLACEMENTS, Search, TARGET_NODES};
use crate::optimizer::{
    layout::Layout,
    packing::Pods,
    problem::{NodeIndex, PodIndex, fits},
};

/// When annealing, a Pending pod aims at the easiest of at most this many nodes.
const RANDOM_TARGET_NODES: u32 = 12;
/// On this many nodes, the easiest first, the construction tries to make room for a Pending pod without a chain.
const PLAIN_TARGETS: usize = 8;

impl Search<'_> {
    /// Takes some Pending pods off their nodes and places them anew, with or without one more.
    pub(super) fn try_other_targets(&mut self, least_gain: i64) {
        let mut pods = Pods::new();
        let is_placed = |search: &Self, pod| search.layout().node_of(pod).is_some();
        for _ in 0..self.packer.random.u32(0..3) {
            let pod = self.any_of(|search| &search.pending, is_placed);
            pods.extend(pod.filter(|pod| !pods.contains(pod)));
        }
        if pods.is_empty() || self.packer.random.f32() < 0.3 {
            // Of the pods that are alike, the first in the order has its turn.
            let any = self.any_of(|search| &search.pending, |search, pod| !is_placed(search, pod));
            let shape = |pod| self.problem.shape_of(pod);
            let unplaced = self.pending.iter().copied().filter(|pod| !is_placed(self, *pod));
            pods.extend(any.and_then(|any| unplaced.into_iter().find(|pod| shape(*pod) == shape(any))));
        }
        self.try_to_schedule(&pods, DISPLACEMENTS, least_gain);
    }

    pub(super) fn has_pod_with_target(&mut self) -> bool {
        let mut shapes = HashSet::new();
        let distinct = (self.pending.iter().copied()).filter(|pod| shapes.insert(self.problem.shape_of(*pod)));
        (Vec::from_iter(distinct).into_iter()).any(|pod| self.choose_target(pod, TARGET_NODES, &[]).is_some())
    }

    /// The node that seems easiest to clear may be one whose pods fit nowhere else, so the next ones are tried too.
    pub(super) fn try_easiest_targets(&mut self, pod: PodIndex) -> bool {
        let mut tried = Vec::new();
        while tried.len() < PLAIN_TARGETS
            && let Some(node) = self.choose_target(pod, TARGET_NODES, &tried)
        {
            if self.attempt(0, 1, |search| search.packer.force(pod, node)) {
                return true;
            }
            tried.push(node);
        }
        false
    }

    /// Each pod aims at the easiest of a random few nodes.
    pub(super) fn try_to_schedule(&mut self, pods: &[PodIndex], displacements: usize, least_gain: i64) -> bool {
        self.attempt(displacements, least_gain, |search| {
            let checkpoint = search.layout().checkpoint();
            pods.iter().for_each(|pod| search.packer.layout.assign(*pod, None));
            search.packer.drop_needless_moves(checkpoint);
            pods.iter().all(|&pod| {
                let among = search.packer.random.u32(1..RANDOM_TARGET_NODES) as usize;
                let target = search.choose_target(pod, among, &[]);
                target.is_some_and(|node| search.packer.force(pod, node))
            })
        })
    }

    /// The node that seems easiest to clear for a Pending pod, among a sample of so many.
    pub(super) fn choose_target(&mut self, pod: PodIndex, among: usize, except: &[NodeIndex]) -> Option<NodeIndex> {
        let (requests, capacity) = (self.problem.requests_of(pod), &self.capacity);
        let is_large_enough = |layout: &Layout<'_>, node: NodeIndex| {
            let mut room: smallvec::SmallVec<[i64; 6]> = capacity[node * requests.len()..][..requests.len()].into();
            for other in layout
                .pods_on(node)
                .filter(|other| layout.problem.pods[*other].source.is_none())
            {
                (room.iter_mut().zip(layout.problem.requests_of(other))).for_each(|(room, amount)| *room -= amount);
            }
            fits(requests, &room) && !except.contains(&node)
        };
        let mut best = (f32::INFINITY, None);
        for node in self.packer.sample_nodes(pod, among, is_large_enough) {
            if let Some((difficulty, _)) = self.packer.in_the_way(pod, node, best.0) {
                best = (difficulty, Some(node));
            }
        }
        best.1
    }
}
