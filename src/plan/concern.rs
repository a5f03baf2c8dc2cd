//! What the planner asks of a strategy.

use std::{hash::Hash, sync::Arc};

use hashbrown::HashMap;

use super::{
    draft::{Draft, Hop},
    strategies::{Overload, Packing},
};
use crate::cluster::{NodeId, Pod};

/// How bad a kind of trouble is, the worst first. A move may add trouble only of a lower rank than it mends, so no two
/// strategies can undo each other for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    HardRule,
    Duplicates,
    Preference,
    Load,
}

/// What an eviction must achieve.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// The pod breaks a rule where it stands. With `check: None`, leaving is enough.
    Obey(Rank),
    /// Some other node would be better.
    Balance(Rank),
    /// The pod itself is the trouble.
    Remove { to_other_node: bool },
}

impl Goal {
    pub fn rank(self) -> Option<Rank> {
        match self {
            Self::Obey(rank) | Self::Balance(rank) => Some(rank),
            Self::Remove { .. } => None,
        }
    }
}

/// How much a concern wants a pod gone. Greater values go first.
#[derive(Clone, Copy, Default)]
pub struct Want {
    /// How bad things are where the pod stands.
    pub pressure: i64,
    /// How well this pod, of those in the same place, would mend them.
    pub aptness: i64,
}

impl Want {
    /// Large pods are placed first, while there is room for them.
    pub fn largest_first(pod: &Pod) -> Self {
        // A core is about as scarce as 4 GiB.
        Self {
            pressure: 0,
            aptness: pod.holds.requests.cpu() + (pod.holds.requests.memory() >> 22),
        }
    }
}

/// Pods that stand in for each other: evicting one changes how much the others are wanted.
pub type Spot<'c> = Vec<&'c Arc<Pod>>;

/// By how much the trouble grows if one pod moves to a given node. It is asked about many nodes, so it is prepared once.
pub type Change<'a> = Box<dyn Fn(NodeId) -> i64 + 'a>;

/// One kind of trouble that a strategy entry looks for. The planner applies the entry's scope to `survey` and `want`.
pub trait Concern<'c> {
    fn goal(&self) -> Goal;

    /// At least the pods that it wants, in any order.
    fn survey(&self, draft: &Draft<'c>) -> Vec<Spot<'c>>;

    fn want(&self, draft: &Draft<'c>, pod: &Pod) -> Option<Want>;

    /// The trouble with a wanted pod.
    fn why(&self, draft: &Draft<'c>, pod: &Pod) -> String;

    /// What it says when it wants no pod.
    fn at_rest(&self, draft: &Draft<'c>) -> String;

    /// What a reader should know in any case, such as that some nodes were left out.
    fn caveat(&self, _draft: &Draft<'c>) -> Option<String> {
        None
    }

    /// None if no move of this pod could change the trouble.
    fn change<'a>(&'a self, _draft: &'a Draft<'c>, _pod: &'a Pod, _from: NodeId) -> Option<Change<'a>> {
        None
    }

    /// Why a node for which `change` is not negative is no good. It completes "n1, where …".
    fn drawback(&self, _draft: &Draft<'c>, _pod: &Pod, _to: NodeId) -> String {
        String::new()
    }

    /// Hears of each change to the draft's seating.
    fn reseated(&mut self, _pod: &Pod, _hop: Hop) {}

    /// Set for the one concern that relieves nodes.
    fn overload(&self) -> Option<&Overload<'c>> {
        None
    }

    /// Set for the one concern that empties nodes.
    fn packing(&self) -> Option<&Packing<'c>> {
        None
    }
}

/// One spot for each key.
pub fn spots_by<'c, K: Hash + Eq>(pods: impl Iterator<Item = (K, &'c Arc<Pod>)>) -> Vec<Spot<'c>> {
    let mut spots = HashMap::<K, Spot<'c>>::new();
    pods.for_each(|(key, pod)| spots.entry(key).or_default().push(pod));
    spots.into_values().collect()
}
