//! Karpenter's NodePools, as far as they decide whether a node may be removed or launched.

use chrono::{DateTime, Utc};

use super::{Cluster, Node, Requirement, Resources, Sym};
use crate::{api::GoDuration, timing};

pub const NODE_POOL_LABEL: &str = "karpenter.sh/nodepool";
pub const INITIALIZED_LABEL: &str = "karpenter.sh/initialized";

#[derive(Clone, Debug, PartialEq)]
pub struct NodePool {
    pub budgets: Vec<NodeBudget>,
    /// It has `replicas`, and so keeps that many nodes, empty or not.
    pub is_static: bool,
    /// `consolidateAfter: Never`.
    pub never_consolidates: bool,
    /// `consolidationPolicy: WhenEmpty`.
    pub only_when_empty: bool,
    /// On the labels of the nodes that it launches.
    pub requirements: Vec<Requirement>,
    /// The keys for which `minValues` demands a choice among several values.
    pub flexible_keys: Vec<Sym>,
    pub limits: Resources,
    /// What counts toward the limits now.
    pub provisioned: Resources,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeBudget {
    /// A number, or a percentage.
    pub nodes: String,
    /// Empty: every reason.
    pub reasons: Vec<Sym>,
    pub schedule: Option<String>,
    pub duration: String,
}

/// Why Karpenter would remove a node, in its own words.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::IntoStaticStr)]
pub enum DisruptionReason {
    Empty,
    Underutilized,
}

impl NodeBudget {
    /// How many of so many nodes it lets go at a time. None if it does not apply. One that cannot be read allows none.
    fn limit(&self, reason: DisruptionReason, pool_size: usize, now: DateTime<Utc>) -> Option<usize> {
        let is_listed = self.reasons.is_empty() || self.reasons.iter().any(|own| own == <&str>::from(reason));
        let is_active = self.schedule.as_ref().map_or(Some(true), |line| {
            let duration = self.duration.parse::<GoDuration>().ok()?;
            timing::fired_within(line, duration.get(), now).ok()
        });
        let limit = match self.nodes.strip_suffix('%') {
            Some(percent) => {
                (percent.parse::<usize>().ok()).map(|percent| percent.saturating_mul(pool_size).div_ceil(100))
            }
            None => self.nodes.parse().ok(),
        };
        match is_active {
            None => Some(0),
            Some(is_active) => (is_active && is_listed).then(|| limit.unwrap_or(0)),
        }
    }
}

impl NodePool {
    /// The smallest budget that applies now. None: there is no limit.
    pub fn limit(&self, reason: DisruptionReason, pool_size: usize, now: DateTime<Utc>) -> Option<usize> {
        (self
            .budgets
            .iter()
            .filter_map(|budget| budget.limit(reason, pool_size, now)))
        .min()
    }
}

impl Cluster {
    pub fn node_pool_of<'c>(&'c self, node: &'c Node) -> Option<(&'c Sym, &'c NodePool)> {
        let name = node.labels.named(NODE_POOL_LABEL)?;
        Some((name, self.node_pool(name)?))
    }

    /// The pool's nodes that its budgets count.
    pub fn nodes_of_pool(&self, pool: &Sym) -> impl Iterator<Item = &Node> {
        let nodes = self.nodes().iter().map(|state| &*state.node);
        nodes.filter(move |node| node.labels.named(NODE_POOL_LABEL) == Some(pool) && node.is_initialized_by_karpenter())
    }
}

impl Node {
    pub fn is_managed_by_karpenter(&self) -> bool {
        self.labels.named(NODE_POOL_LABEL).is_some()
    }

    pub fn is_initialized_by_karpenter(&self) -> bool {
        self.labels
            .named(INITIALIZED_LABEL)
            .is_some_and(|value| value == "true")
    }
}
