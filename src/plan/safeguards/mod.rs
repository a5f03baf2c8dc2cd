//! What no move may make worse, whether or not the policy lists the strategy that would repair it.
//!
//! `suitability` holds for every strategy. `counts` and `preferences` hold for consolidate and makeRoom, whose nodes the
//! scheduler's scores do not choose. Each states its rules once, for both the check of one move and the optimiser.

mod counts;
mod preferences;
mod suitability;

pub use self::{
    counts::{CountLimit, Counted, Partition, count_limits},
    preferences::{Preferences, attracting_terms},
    suitability::{Suitability, Unsuitable},
};
use crate::{
    api::Protect,
    cluster::NodeId,
    plan::simulation::Simulation,
    scheduler::{IncomingPod, NodeSet},
};

/// A rule that a field of `protect` can turn off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "camelCase", prefix = "protect.")]
pub enum Safeguard {
    ReplicaSpread,
    OnDemandReplica,
    SchedulingPreferences,
    NodePlatform,
    HotNodes,
}

impl Safeguard {
    pub fn is_on(self, protect: &Protect) -> bool {
        let field = match self {
            Self::ReplicaSpread => protect.replica_spread,
            Self::OnDemandReplica => protect.on_demand_replica,
            Self::SchedulingPreferences => protect.scheduling_preferences,
            Self::NodePlatform => protect.node_platform,
            Self::HotNodes => protect.hot_nodes,
        };
        field != Some(false)
    }

    pub fn turned_off(self, mut protect: Protect) -> Protect {
        *match self {
            Self::ReplicaSpread => &mut protect.replica_spread,
            Self::OnDemandReplica => &mut protect.on_demand_replica,
            Self::SchedulingPreferences => &mut protect.scheduling_preferences,
            Self::NodePlatform => &mut protect.node_platform,
            Self::HotNodes => &mut protect.hot_nodes,
        } = Some(false);
        protect
    }

    /// It completes "Keeping …".
    pub fn keeps(self) -> &'static str {
        match self {
            Self::ReplicaSpread => "replicas in several zones and on several nodes",
            Self::OnDemandReplica => "a replica of each workload off spot nodes",
            Self::SchedulingPreferences => "the pods' preferred affinities and soft spread",
            Self::NodePlatform => "pods on their operating system and architecture",
            Self::HotNodes => "real usage below maxUsage",
        }
    }

    /// Adds the way out to the description of a harm.
    pub fn with_way_out(self, harm: &str) -> String {
        format!("{harm}; {self}: false allows it")
    }
}

/// The rules of `counts` and `preferences`, for one move.
pub struct Resilience<'a, 'c> {
    sim: &'a Simulation<'c>,
    source: NodeId,
    limits: Vec<CountLimit<'c>>,
    loses_preferences_on: Option<NodeSet>,
}

#[derive(Clone, Copy)]
pub enum Harm {
    /// With the limit's index.
    Count(usize),
    Preference,
}

impl<'a, 'c> Resilience<'a, 'c> {
    pub fn new(sim: &'a Simulation<'c>, protect: &Protect, incoming: &IncomingPod<'_>, source: NodeId) -> Self {
        let terms = sim.scheduler.incoming_terms(incoming);
        let lost_on = || Preferences::of(sim, incoming.pod, source, &terms).lost_on(sim);
        Self {
            sim,
            source,
            limits: count_limits(sim, protect, incoming, &terms),
            loses_preferences_on: Safeguard::SchedulingPreferences.is_on(protect).then(lost_on),
        }
    }

    pub fn harm_on(&self, node: NodeId) -> Option<Harm> {
        let broken = self
            .limits
            .iter()
            .position(|limit| !limit.allows(self.sim, self.source, node));
        let loses = self
            .loses_preferences_on
            .as_ref()
            .is_some_and(|nodes| nodes.contains(node));
        broken.map(Harm::Count).or(loses.then_some(Harm::Preference))
    }

    /// It completes "the best node is n1, …".
    pub fn describe(&self, harm: Harm) -> String {
        match harm {
            Harm::Count(index) => format!("where {}", self.limits[index].describe()),
            Harm::Preference => Safeguard::SchedulingPreferences
                .with_way_out("where it would lose a preferred affinity, or meet a PreferNoSchedule taint"),
        }
    }
}
