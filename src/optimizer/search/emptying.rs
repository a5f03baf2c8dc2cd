//! The changes that empty nodes, or take them back into use.

use super::{DISPLACEMENTS, Search};
use crate::optimizer::{packing::Pods, problem::NodeIndex};

/// The construction stops trying empty nodes once this many have not paid.
const USELESS_EMPTY_NODES: usize = 32;
/// A chain that fails costs far more than one that works, and the most promising nodes come first. So the construction
/// stops trying chains once this many nodes in a row could not be emptied.
const FAILURES_IN_A_ROW: usize = 128;

impl Search<'_> {
    pub(super) fn empty_each_node(&mut self, displacements: usize) {
        let mut failures = 0;
        for place in 0..self.candidates.len() {
            let (node, steps) = (self.candidates[place], self.packer.steps);
            if self.layout().is_emptied(node) {
                continue;
            }
            if self.try_to_swap(&[], &[node], displacements, 1) {
                failures = 0;
            } else if displacements > 0 && self.packer.steps > steps {
                failures += 1;
            }
            if failures == FAILURES_IN_A_ROW {
                return;
            }
        }
    }

    /// Takes a node that was empty into use, if that empties one dearer node, or several that are dearer together.
    pub(super) fn try_each_empty_node(&mut self) {
        let least_promising = self.candidates.iter().rev().copied();
        let empty = Vec::from_iter(least_promising.filter(|node| self.problem.nodes[*node].is_empty));
        let mut failures = 0;
        for node in empty {
            for place in 0..self.candidates.len() {
                let other = self.candidates[place];
                if self.layout().is_emptied(node) && !self.layout().is_emptied(other) {
                    self.try_to_swap(&[node], &[other], 8, 1);
                }
            }
            if self.layout().is_emptied(node) && !self.try_in_place_of_several(node) {
                failures += 1;
            }
            if failures == USELESS_EMPTY_NODES {
                return;
            }
        }
    }

    fn try_in_place_of_several(&mut self, node: NodeIndex) -> bool {
        let (checkpoint, before) = (self.layout().checkpoint(), self.layout().value());
        self.packer.layout.set_emptied(node, false);
        self.count_spare_room();
        for place in 0..self.candidates.len() {
            let other = self.candidates[place];
            if other != node && !self.layout().is_emptied(other) {
                self.try_to_swap(&[], &[other], 0, 1);
            }
        }
        let pays = self.layout().value() > before;
        if !pays {
            self.packer.roll_back(checkpoint);
            self.count_spare_room();
        }
        pays
    }

    pub(super) fn try_other_nodes(&mut self, least_gain: i64) {
        let (mut to_keep, mut to_empty) = (Pods::new(), Pods::new());
        for (nodes, count, is_emptied) in [(&mut to_keep, 0..4, true), (&mut to_empty, 1..4, false)] {
            for _ in 0..self.packer.random.u32(count) {
                let accept = |search: &Self, node| search.layout().is_emptied(node) == is_emptied;
                let node = self.any_of(|search| &search.candidates, accept);
                nodes.extend(node.filter(|node| !nodes.contains(node)));
            }
        }
        self.try_to_swap(&to_keep, &to_empty, DISPLACEMENTS, least_gain);
    }

    /// Takes some emptied nodes back into use, and empties others.
    pub(super) fn try_to_swap(
        &mut self,
        to_keep: &[NodeIndex],
        to_empty: &[NodeIndex],
        displacements: usize,
        least_gain: i64,
    ) -> bool {
        let signed = || (to_keep.iter().map(|node| (*node, -1))).chain(to_empty.iter().map(|node| (*node, 1)));
        if signed().map(|(node, sign)| sign * self.net_worth[node]).sum::<i64>() < least_gain {
            return false;
        }
        let spare_after = |(resource, spare): (usize, &i64)| {
            let lost = signed().map(|(node, sign)| sign * self.capacity_of(node)[resource]);
            spare.saturating_sub(lost.sum())
        };
        if self.spare.iter().enumerate().any(|spare| spare_after(spare) < 0) {
            return false;
        }
        let spare = self.spare.iter().enumerate().map(spare_after).collect();
        let is_kept = self.attempt(displacements, least_gain, |search| {
            let packer = &mut search.packer;
            for &node in to_keep {
                packer.layout.set_emptied(node, false);
                for pod in packer.layout.residents[node].clone() {
                    packer.displace(pod);
                }
            }
            to_empty.iter().for_each(|node| search.empty(*node));
            let nodes = &search.problem.nodes;
            let to_launch = Pods::from_iter(to_keep.iter().copied().filter(|node| nodes[*node].template.is_some()));
            to_launch.iter().for_each(|node| search.packer.fill(*node));
            to_launch.is_empty() || search.layout().is_within_limits()
        });
        if is_kept {
            self.spare = spare;
        }
        is_kept
    }

    pub(super) fn empty(&mut self, node: NodeIndex) {
        self.packer.layout.set_emptied(node, true);
        for pod in self.layout().pods_on(node).collect::<Pods>() {
            self.packer.displace(pod);
        }
    }
}
