//! The nodes that no strategy sends a pod to, although the scheduler might: closed ones, hot ones, and those of
//! another platform.

use super::Safeguard;
use crate::{
    api::MaxUsage,
    cluster::{Closure, NodeId, Pod, Resource},
    plan::simulation::{Entry, Simulation},
    scheduler::NodeSet,
};

#[derive(Clone, Copy)]
pub enum Unsuitable {
    Closed(Closure),
    Platform,
    /// With the index into `Resource::MEASURED`.
    Hot(usize),
}

/// For one pod that would leave its node.
pub struct Suitability<'a, 'c> {
    sim: &'a Simulation<'c>,
    entry: &'a Entry<'c>,
    source: NodeId,
    must_leave: bool,
    unproven_platforms: Option<NodeSet>,
    /// What the pod uses, and the percentages above which a node is hot. None if the entry does not go by this.
    heat: Option<([i64; 2], [f64; 2])>,
}

impl<'a, 'c> Suitability<'a, 'c> {
    /// `must_leave` is false for a move that only balances.
    pub fn new(sim: &'a Simulation<'c>, entry: &'a Entry<'c>, pod: &Pod, source: NodeId, must_leave: bool) -> Self {
        let (protect, strategy) = (&entry.protect, entry.strategy);
        // These strategies follow real usage from move to move, against limits of their own.
        let has_own_limits = strategy.usage_source().is_some() || strategy.searches_layout();
        let minds_heat =
            Safeguard::HotNodes.is_on(protect) && !has_own_limits && !sim.projected.request.usage.nodes.is_empty();
        let heat = minds_heat.then(|| {
            // A node that is no hotter than the pod's own is no worse for it.
            let (own, limits) = (percents(sim, source, [0; 2]), MaxUsage::default().percents());
            let limits = [0, 1].map(|i| limits[i].max(own.unwrap_or_default()[i]));
            (sim.usage.sample_of(pod).unwrap_or_default(), limits)
        });
        let unproven = (Safeguard::NodePlatform.is_on(protect)).then(|| sim.platforms.unproven_for(pod, source));
        Self {
            sim,
            entry,
            source,
            must_leave,
            unproven_platforms: unproven.flatten(),
            heat,
        }
    }

    pub fn objection(&self, node: NodeId) -> Option<Unsuitable> {
        let applies = |closure: &Closure| match closure {
            Closure::Virtual => !self.sim.scheduler.nodes[self.source].is_virtual(),
            Closure::KeptEmpty => !self.must_leave,
            _ => true,
        };
        let hot = || {
            let (added, limits) = self.heat?;
            let after = percents(self.sim, node, added)?;
            (0..2).find(|i| after[*i] > limits[*i]).map(Unsuitable::Hot)
        };
        let is_unproven = self
            .unproven_platforms
            .as_ref()
            .is_some_and(|nodes| nodes.contains(node));
        (self
            .sim
            .closure_of(self.entry, node)
            .filter(applies)
            .map(Unsuitable::Closed))
        .or(is_unproven.then_some(Unsuitable::Platform))
        .or_else(hot)
        .filter(|_| node != self.source)
    }
}

impl Unsuitable {
    /// It completes "the scheduler would choose n1, …".
    pub fn describe(self, sim: &Simulation<'_>, node: NodeId) -> String {
        match self {
            Self::Closed(closure) => format!("which {closure}"),
            Self::Platform => {
                let platform = sim.platforms.name_of(node);
                Safeguard::NodePlatform
                    .with_way_out(&format!("which is {platform}, where nothing shows that the pod runs"))
            }
            Self::Hot(i) => {
                let (resource, limit) = (&Resource::MEASURED[i], MaxUsage::default().percents()[i]);
                Safeguard::HotNodes
                    .with_way_out(&format!("which would really use more than {limit}% of its {resource}"))
            }
        }
    }
}

/// The node's figure with so much more, in percent of allocatable.
fn percents(sim: &Simulation<'_>, node: NodeId, added: [i64; 2]) -> Option<[f64; 2]> {
    let (used, allocatable) = (sim.usage.figure_of(node)?, &sim.scheduler.nodes[node].allocatable);
    Some([0, 1].map(|i| allocatable.percent(&Resource::MEASURED[i], used[i] + added[i])))
}
