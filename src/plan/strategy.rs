//! What the planner asks of a strategy.

use std::{hash::Hash, sync::Arc};

use hashbrown::HashMap;

use super::{
    simulation::{Route, Simulation},
    strategies::{HighUtilization, LowUtilization},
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
pub enum Purpose {
    /// The pod breaks a rule where it stands. With `check: None`, leaving is enough.
    FixViolation(Rank),
    /// Some other node would be better.
    Rebalance(Rank),
    /// The pod itself is the trouble.
    Remove { to_other_node: bool },
}

impl Purpose {
    pub fn rank(self) -> Option<Rank> {
        match self {
            Self::FixViolation(rank) | Self::Rebalance(rank) => Some(rank),
            Self::Remove { .. } => None,
        }
    }
}

/// How much a concern wants a pod gone. Greater values go first.
#[derive(Clone, Copy, Default)]
pub struct Candidate {
    /// How bad things are where the pod stands.
    pub severity: i64,
    /// How well this pod, of those in the same place, would mend them.
    pub suitability: i64,
}

impl Candidate {
    /// Large pods are placed first, while there is room for them.
    pub fn largest_first(pod: &Pod) -> Self {
        // A core is about as scarce as 4 GiB.
        Self {
            severity: 0,
            suitability: pod.holds.requests.cpu() + (pod.holds.requests.memory() >> 22),
        }
    }
}

/// Pods that stand in for each other: evicting one changes how much the others are wanted.
pub type CandidateGroup<'c> = Vec<&'c Arc<Pod>>;

/// By how much the trouble grows if one pod moves to a given node. It is asked about many nodes, so it is prepared once.
pub type ViolationChange<'a> = Box<dyn Fn(NodeId) -> i64 + 'a>;

/// One kind of trouble that a strategy entry looks for. The planner applies the entry's scope to `find_candidates` and `candidate`.
pub trait Strategy<'c> {
    fn purpose(&self) -> Purpose;

    /// At least the pods that it wants, in any order.
    fn find_candidates(&self, sim: &Simulation<'c>) -> Vec<CandidateGroup<'c>>;

    fn candidate(&self, sim: &Simulation<'c>, pod: &Pod) -> Option<Candidate>;

    /// The trouble with a wanted pod.
    fn explain(&self, sim: &Simulation<'c>, pod: &Pod) -> String;

    /// What it says when it wants no pod.
    fn explain_no_candidates(&self, sim: &Simulation<'c>) -> String;

    /// What a reader should know in any case, such as that some nodes were left out.
    fn caveat(&self, _draft: &Simulation<'c>) -> Option<String> {
        None
    }

    /// None if no move of this pod could change the trouble.
    fn violation_change<'a>(
        &'a self,
        _draft: &'a Simulation<'c>,
        _pod: &'a Pod,
        _from: NodeId,
    ) -> Option<ViolationChange<'a>> {
        None
    }

    /// Why a node for which `change` is not negative is no good. It completes "n1, where …".
    fn explain_no_gain(&self, _draft: &Simulation<'c>, _pod: &Pod, _to: NodeId) -> String {
        String::new()
    }

    /// Hears of each change to the draft's seating.
    fn pod_moved(&mut self, _pod: &Pod, _hop: Route) {}

    /// Set for the one concern that relieves nodes.
    fn overload(&self) -> Option<&LowUtilization<'c>> {
        None
    }

    /// Set for the one concern that empties nodes.
    fn packing(&self) -> Option<&HighUtilization<'c>> {
        None
    }
}

/// One spot for each key.
pub fn group_by<'c, K: Hash + Eq>(pods: impl Iterator<Item = (K, &'c Arc<Pod>)>) -> Vec<CandidateGroup<'c>> {
    let mut groups = HashMap::<K, CandidateGroup<'c>>::new();
    pods.for_each(|(key, pod)| groups.entry(key).or_default().push(pod));
    groups.into_values().collect()
}
