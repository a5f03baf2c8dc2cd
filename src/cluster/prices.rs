//! What OpenCost, Karpenter and the cluster autoscaler publish about nodes that run, or could.

use std::collections::BTreeMap;

use super::Sym;

/// Each price is for an hour, and above zero.
#[derive(Clone, Debug, Default)]
pub struct PriceList {
    /// By the name of a running node.
    pub nodes: BTreeMap<Sym, f64>,
    pub offerings: BTreeMap<Offering, Offer>,
    /// By instance type, its cores and bytes, before anything is reserved for the system.
    pub sizes: BTreeMap<Sym, (f64, f64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Offering {
    pub instance_type: Sym,
    pub zone: Sym,
    pub is_spot: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Offer {
    pub price: f64,
    /// False while the cloud has no capacity for it.
    pub is_available: bool,
}

/// One of the cluster autoscaler's.
#[derive(Clone, Debug)]
pub struct NodeGroup {
    pub name: String,
    /// How many more nodes it may get now.
    pub room: u32,
}
