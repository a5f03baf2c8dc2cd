//! The nodes in a plan's cluster that do not exist yet, and what the plan knows about launching them.

use hashbrown::HashMap;

use crate::cluster::{PodId, Sym};

#[derive(Default)]
pub struct NewNodes {
    /// The index of the one entry that may put pods on them.
    pub entry: Option<usize>,
    pub offers: HashMap<Sym, NodeOffer>,
    /// By existing node, the site that it is in.
    pub sites: HashMap<Sym, usize>,
    pub limits: Vec<LaunchLimit>,
    /// Set once the nodes are chosen. Until then each offer is a template, of which any number may be launched.
    pub layout: Option<ChosenLayout>,
}

#[derive(Clone)]
pub struct NodeOffer {
    pub per_hour: f64,
    pub site: usize,
    /// How much it uses of which of the `limits`.
    pub uses: Vec<(usize, i64)>,
}

#[derive(Clone)]
pub struct LaunchLimit {
    pub left: i64,
    pub cause: String,
    /// Whether emptying a spot node adds its millicores to what is left.
    pub is_of_spot_cores: bool,
}

/// The layout for which the nodes were chosen.
pub struct ChosenLayout {
    pub moves: Vec<(PodId, Sym)>,
    pub emptied: Vec<Sym>,
}
