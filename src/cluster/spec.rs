//! The part of a pod's spec that says where it may run. A workload's pods share one.

use serde::Serialize;

use super::{
    Demand, Labels, Node, NodeSelector, NodeTerm, Requirement, Selector, Shared, Sym, Taint, Toleration,
    devices::PodClaim,
    quota::QuotaTraits,
    shared::pooled,
    wire::{is_unset, message, or_default},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spec {
    pub scheduler: Sym,
    pub priority: i32,
    /// False under `preemptionPolicy: Never`.
    pub may_preempt: bool,
    pub qos: Qos,
    pub demand: Shared<Demand>,
    pub node_rules: Shared<NodeRules>,
    pub host_ports: Box<[HostPort]>,
    pub required_affinity: Box<[Shared<AffinityTerm>]>,
    pub required_anti_affinity: Box<[Shared<AffinityTerm>]>,
    /// Preferred terms with their weights, which are negative for anti-affinity.
    pub preferred_affinity: Box<[(Shared<AffinityTerm>, i32)]>,
    pub spread: Box<[SpreadConstraint]>,
    /// The app containers' images, sorted.
    pub images: Box<[Sym]>,
    pub init_images: Box<[Sym]>,
    /// The images that it mounts as volumes.
    pub volume_images: Box<[Sym]>,
    pub resource_claims: Box<[PodClaim]>,
    /// What its node must declare.
    pub features: Box<[Sym]>,
    /// The gang that it is scheduled with.
    pub pod_group: Option<Sym>,
    pub quota_traits: QuotaTraits,
    /// The scheduling gates that keep the scheduler from looking at the pod.
    pub gates: Box<[Sym]>,
    /// Its `terminationGracePeriodSeconds`.
    pub grace_seconds: u32,
    /// Whether an app container has a `preStop` hook. A sidecar's does not delay the signal that stops the app.
    pub has_pre_stop: bool,
    /// Whether it names controllers that are to handle its eviction.
    pub has_eviction_responders: bool,
}

pooled!(Spec, NodeRules, AffinityTerm);

/// A QoS class. Lower classes are evicted first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    serde::Deserialize,
    strum::Display,
    strum::EnumString,
)]
pub enum Qos {
    BestEffort,
    Burstable,
    Guaranteed,
}

/// What a pod asks of a node's labels and taints.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeRules {
    /// The pod's `nodeSelector`.
    pub selector: Selector,
    pub required: Option<NodeSelector>,
    pub preferred: Vec<PreferredNodes>,
    pub tolerations: Shared<Vec<Toleration>>,
}

message! {
    #[derive(Eq, Hash)]
    pub struct PreferredNodes {
        pub weight: i32 = 1,
        pub preference: NodeTerm = 2,
    }
}

impl NodeRules {
    /// Whether the node meets the node selector and the required affinity.
    pub fn accepts(&self, node: &Node) -> bool {
        self.selector.matches(&node.labels) && self.required.as_ref().is_none_or(|required| required.matches(node))
    }

    /// All that it requires or prefers of a node's labels.
    pub fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        let required = self.required.iter().flat_map(|required| &required.node_selector_terms);
        let terms = required.chain(self.preferred.iter().map(|term| &term.preference));
        (terms.flat_map(|term| &term.match_expressions)).chain(self.selector.requirements())
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| toleration.tolerates(taint))
    }

    /// The taints for which the scheduler refuses the node.
    pub fn repelling_taints<'n>(&self, node: &'n Node) -> impl Iterator<Item = &'n Taint> {
        (node.taints.iter()).filter(|taint| taint.is_hard() && !self.tolerates(taint))
    }

    /// The summed weights of the preferred terms that the node matches.
    pub fn preference_for(&self, node: &Node) -> i64 {
        self.preferred
            .iter()
            .filter(|term| term.preference.matches(node))
            .map(|term| i64::from(term.weight))
            .sum()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPort {
    pub port: i32,
    pub protocol: Sym,
    /// None: every address.
    pub address: Option<Sym>,
    pub is_of_sidecar: bool,
}

impl HostPort {
    pub fn clashes_with(&self, other: &Self) -> bool {
        self.port == other.port
            && self.protocol == other.protocol
            && (self.address.is_none() || other.address.is_none() || self.address == other.address)
    }
}

/// A pod affinity or anti-affinity term.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AffinityTerm {
    /// None matches no pod.
    pub selector: Option<Shared<Selector>>,
    /// Holds the pod's own namespace if the term names none and has no namespace selector.
    pub namespaces: Box<[Sym]>,
    pub namespace_selector: Option<Selector>,
    pub topology_key: Sym,
}

impl AffinityTerm {
    pub fn covers(&self, namespace: &Sym, namespace_labels: &Labels) -> bool {
        self.namespaces.contains(namespace)
            || self
                .namespace_selector
                .as_ref()
                .is_some_and(|selector| selector.matches(namespace_labels))
    }

    pub fn selects(&self, labels: &Labels) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SpreadConstraint {
    pub topology_key: Sym,
    /// With the pod's values for `matchLabelKeys`. None matches no pod.
    pub selector: Option<Shared<Selector>>,
    pub max_skew: i32,
    pub min_domains: i32,
    /// True for DoNotSchedule, false for ScheduleAnyway.
    pub hard: bool,
    /// Whether nodes that the pod's selector and required affinity refuse are left out of the domains.
    pub honours_affinity: bool,
    /// Whether nodes with taints that the pod does not tolerate are left out.
    pub honours_taints: bool,
}
