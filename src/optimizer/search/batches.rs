//! The construction that launches nodes. It empties a batch of nodes, and packs their pods onto new ones.
//!
//! It costs the same for each pod in any cluster, while the annealing's budget is spread thinner in a large one.

use std::collections::BTreeSet;

use super::{DISPLACEMENTS, Search, replacing::Copies};
use crate::optimizer::problem::NodeIndex;

/// For each new node, this many of the most promising types are filled on trial.
const TYPES_TRIED: usize = 3;
/// A site is left once this many of its batches have run short of copies, or into a limit.
const MOST_SHORTAGES: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Batching {
    /// A batch takes nodes until it has this many pods.
    pub pods: usize,
    /// How much dearer each new node seems when its type is chosen, which favours few large nodes.
    pub surcharge: i64,
}

/// What kept batches from being replaced, other than their pods and prices.
#[derive(Default)]
pub(super) struct Shortages {
    /// The templates that had no unused copy.
    pub copies: BTreeSet<NodeIndex>,
    pub met_limit: bool,
}

impl Search<'_> {
    pub(super) fn replace_in_batches(&mut self, copies: &Copies, batching: Batching) -> Shortages {
        let (mut shortages, sites) = (Shortages::default(), self.problem.templates.len());
        for site in 0..sites {
            let (mut waiting, mut failures) = (self.replaceable_nodes(site), 0);
            while !waiting.is_empty() && failures < MOST_SHORTAGES {
                let (mut batch, mut pods) = (Vec::new(), 0);
                while let Some(node) = waiting.pop_if(|_| pods < batching.pods) {
                    pods += self.layout().pods_on(node).count();
                    batch.push(node);
                }
                self.attempt(DISPLACEMENTS, 1, |search| {
                    batch.iter().for_each(|node| search.empty(*node));
                    // Other sites get only the pods that this one does not take, such as those that must spread.
                    let mut sites = (site..sites).chain(0..site);
                    let lacking =
                        sites.find_map(|site| search.launch_for_displaced(site, copies, batching.surcharge).err());
                    let met_limit = !search.layout().is_within_limits();
                    shortages.copies.extend(lacking.filter(|_| !met_limit));
                    shortages.met_limit |= met_limit;
                    failures += usize::from(met_limit || lacking.is_some());
                    !met_limit && lacking.is_none()
                });
            }
        }
        self.list_candidates();
        shortages
    }

    /// The one that costs most for its load comes last.
    fn replaceable_nodes(&self, site: usize) -> Vec<NodeIndex> {
        let is_replaceable = |node: &&NodeIndex| {
            let spec = &self.problem.nodes[**node];
            spec.site == Some(site) && spec.template.is_none() && !self.layout().is_emptied(**node)
        };
        let rate = |node: &NodeIndex| {
            let load: f32 = self.layout().pods_on(*node).map(|pod| self.packer.size_of(pod)).sum();
            (self.net_worth[*node] as f32 / (load + 0.01), *node)
        };
        let mut rated = Vec::from_iter(self.candidates.iter().filter(is_replaceable).map(rate));
        rated.sort_by(|a, b| a.0.total_cmp(&b.0));
        rated.into_iter().map(|(_, node)| node).collect()
    }

    /// It leaves the pods that no new node takes, and fails with a template that has no unused copy.
    fn launch_for_displaced(&mut self, site: usize, copies: &Copies, surcharge: i64) -> Result<(), NodeIndex> {
        loop {
            let demand = self.packer.requested_by_displaced();
            let price = |search: &Self, node: NodeIndex| (search.net_worth[node] + surcharge).max(1) as f32;
            let rate = |template: &NodeIndex| {
                let requested = demand
                    .iter()
                    .zip(self.capacity_of(*template))
                    .filter(|(sum, _)| **sum > 0);
                let share = requested
                    .map(|(sum, room)| *room as f32 / *sum as f32)
                    .fold(1.0, f32::min);
                (share / price(self, *template), *template)
            };
            let templates = self.problem.templates[site].iter();
            let mut rated = Vec::from_iter(
                templates
                    .filter(|own| self.packer.takes_a_displaced_pod(**own))
                    .map(rate),
            );
            rated.sort_by(|a, b| b.0.total_cmp(&a.0));
            let (mut best, mut most_for_price) = (None, 0.0);
            for (_, template) in rated.into_iter().take(TYPES_TRIED) {
                let node = self.unused_copy(copies, template, &[]).ok_or(template)?;
                let for_price = self.packer.size_that_fills(node) / price(self, node);
                if for_price > most_for_price {
                    (best, most_for_price) = (Some(node), for_price);
                }
            }
            let Some(node) = best else {
                return Ok(());
            };
            self.packer.layout.set_emptied(node, false);
            self.packer.fill(node);
        }
    }
}
