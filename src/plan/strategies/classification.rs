//! The classes into which the utilisation strategies sort nodes.

use hashbrown::HashMap;

use super::utilization::Percents;
use crate::{
    cluster::Sym,
    plan::{count, simulation::Simulation},
    scheduler::NodeSet,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display, strum::IntoStaticStr)]
pub enum NodeClass {
    UnderUsed,
    InBand,
    OverUsed,
    /// Out of scope, not Ready, or without figures.
    Unknown,
}

#[derive(Debug, Default)]
pub struct Classification {
    /// A node at or below all of these is under-used.
    pub thresholds: Percents,
    /// A node above any of these is over-used.
    pub targets: Percents,
    /// Each compared node's class, and by how many percentage points it was above its target.
    pub nodes: HashMap<Sym, (NodeClass, f64)>,
}

impl Classification {
    pub fn class_of(&self, node: &Sym) -> NodeClass {
        self.nodes.get(node).map_or(NodeClass::Unknown, |(class, _)| *class)
    }

    pub fn nodes_of(&self, sim: &Simulation<'_>, class: NodeClass) -> NodeSet {
        sim.scheduler.nodes_where(|node| self.class_of(&node.name) == class)
    }
}

pub fn too_few_under_used(under_used: usize, number_of_nodes: u32) -> String {
    let nodes = count(under_used, "node");
    format!("{nodes} under-used; numberOfNodes asks for more than {number_of_nodes}")
}
