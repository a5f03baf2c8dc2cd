//! A pod's affinities and topology spread constraints.

use crate::cluster::{
    AffinityTerm, Labels, NodeSelector, Requirement, Selector, Shared, SpreadConstraint, Sym, TOPOLOGY_LABELS,
    spec::PreferredNodes,
    wire::{is_unset, message, or_default},
};

message! {
    pub struct Affinity {
        pub node_affinity: NodeAffinity = 1,
        pub pod_affinity: PodAffinity = 2,
        pub pod_anti_affinity: PodAffinity = 3,
    }

    pub struct NodeAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: Option<NodeSelector> = 1,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        pub preferred: Vec<PreferredNodes> = 2,
    }

    pub struct PodAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: Vec<Term> = 1,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        pub preferred: Vec<WeightedTerm> = 2,
    }

    pub struct WeightedTerm {
        pub weight: i32 = 1,
        pub pod_affinity_term: Term = 2,
    }

    pub struct Term {
        label_selector: Option<Selector> = 1,
        pub namespaces: Vec<Sym> = 2,
        pub namespace_selector: Option<Selector> = 4,
        topology_key: Sym = 3,
    }

    pub struct Spread {
        max_skew: i32 = 1,
        min_domains: Option<i32> = 5,
        topology_key: Sym = 2,
        when_unsatisfiable: Sym = 3,
        label_selector: Option<Selector> = 4,
        match_label_keys: Vec<Sym> = 8,
        node_affinity_policy: Option<Sym> = 6,
        node_taints_policy: Option<Sym> = 7,
    }
}

impl Term {
    pub fn into_model(mut self, own_namespace: &Sym) -> Shared<AffinityTerm> {
        if self.namespaces.is_empty() && self.namespace_selector.is_none() {
            self.namespaces.push(own_namespace.clone());
        }
        self.namespaces.sort();
        self.namespaces.dedup();
        Shared::new(AffinityTerm {
            selector: self.label_selector.map(Shared::new),
            namespaces: self.namespaces.into(),
            namespace_selector: self.namespace_selector,
            topology_key: self.topology_key,
        })
    }
}

impl Spread {
    pub fn into_model(self, labels: &Labels) -> SpreadConstraint {
        let own_values = self
            .match_label_keys
            .iter()
            // Binding may have added these, so that the scheduler did not see them.
            .filter(|key| !TOPOLOGY_LABELS.contains(&key.as_str()))
            .filter_map(|key| Some(Requirement::equals(key.clone(), labels.get(key)?.clone())));
        let selector = self
            .label_selector
            .map(|selector| selector.requirements().iter().cloned().chain(own_values).collect());
        SpreadConstraint {
            topology_key: self.topology_key,
            selector: selector.map(Shared::new),
            max_skew: self.max_skew.max(1),
            min_domains: self.min_domains.unwrap_or(1),
            hard: self.when_unsatisfiable != "ScheduleAnyway",
            honours_affinity: self.node_affinity_policy.is_none_or(|policy| policy != "Ignore"),
            honours_taints: self.node_taints_policy.is_some_and(|policy| policy == "Honor"),
        }
    }
}
