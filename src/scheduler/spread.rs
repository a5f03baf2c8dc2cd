//! PodTopologySpread, with the system's default constraints.

use std::rc::Rc;

use smallvec::SmallVec;

use super::{IncomingPod, NodeSet, OldPodState, Rejection, Scheduler, Topology, cache::Cache, node_rules::complement};
use crate::cluster::{
    HOSTNAME_LABEL, Labels, NodeId, NodeRules, OwnerRef, Pod, PodId, Requirement, Selector, Shared, SpreadConstraint,
    Sym, ZONE_LABEL,
};

/// The system's default constraints: each one's key and maxSkew.
const DEFAULT_CONSTRAINTS: [(&str, i32); 2] = [(HOSTNAME_LABEL, 3), (ZONE_LABEL, 5)];
/// Labels that differ among the pods of one StatefulSet.
const PER_POD_LABELS: [&str; 3] = [
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "controller-revision-hash",
];

type Keys = SmallVec<[Sym; 2]>;
/// A pod's namespace, labels and owners, which decide who its siblings are.
type SiblingKey = (Sym, Shared<Labels>, Shared<Vec<OwnerRef>>);

#[derive(Default)]
pub(super) struct Indexes {
    domains: Cache<(Sym, Keys, Shared<NodeRules>, [bool; 2]), Domains, 1024>,
    defaults: Cache<SiblingKey, Vec<SpreadConstraint>, 4096>,
}

/// The nodes and domains over which one constraint counts pods.
pub struct Domains {
    pub topology: Rc<Topology>,
    pub nodes: NodeSet,
    /// How many domains hold one of `nodes`.
    pub count: usize,
}

impl Domains {
    /// The domain toward which a pod on this node counts.
    pub fn of(&self, node: NodeId) -> Option<usize> {
        self.topology.domain_of(node).filter(|_| self.nodes.contains(node))
    }
}

/// How many of a constraint's pods each domain holds.
#[derive(Clone)]
struct Counts {
    by_domain: Vec<i32>,
    /// The domains that hold any.
    occupied: Vec<usize>,
}

impl Counts {
    /// The size from which the skew is measured.
    fn smallest(&self, domains: &Domains, constraint: &SpreadConstraint, size_of: impl Fn(usize) -> i32) -> i32 {
        let all_occupied =
            self.occupied.len() == domains.count && domains.count >= constraint.min_domains.max(0) as usize;
        let sizes = self.occupied.iter().map(|domain| size_of(*domain));
        sizes.min().filter(|_| all_occupied).unwrap_or(0)
    }
}

impl<'c> Scheduler<'c> {
    /// The domains of one of a pod's constraints. A node needs the keys of all its constraints of the same kind.
    pub fn domains(
        &self,
        constraint: &SpreadConstraint,
        all: &[SpreadConstraint],
        rules: &Shared<NodeRules>,
    ) -> Rc<Domains> {
        let keys: Keys = all
            .iter()
            .filter(|other| other.hard == constraint.hard)
            .map(|other| other.topology_key.clone())
            .collect();
        let policies = [constraint.honours_affinity, constraint.honours_taints];
        self.spread.domains.get(
            (constraint.topology_key.clone(), keys.clone(), rules.clone(), policies),
            || {
                let topology = self.topology(&constraint.topology_key);
                let mut nodes = topology.labelled.clone();
                keys.iter()
                    .for_each(|key| nodes.intersect_with(&self.topology(key).labelled));
                if constraint.honours_affinity {
                    nodes.intersect_with(&self.accepted(rules));
                }
                if constraint.honours_taints {
                    nodes.difference_with(&self.taint_effects(rules).repelling);
                }
                Domains {
                    count: topology.domains_of(&nodes).count_ones(..),
                    topology,
                    nodes,
                }
            },
        )
    }

    /// The nodes that each hard constraint refuses, in the scheduler's order.
    pub(super) fn refused_by_spread(&self, incoming: &IncomingPod<'_>, mut refuse: impl FnMut(Rejection, &NodeSet)) {
        for constraint in incoming.spec.spread.iter().filter(|constraint| constraint.hard) {
            let domains = self.domains(constraint, &incoming.spec.spread, &incoming.spec.node_rules);
            refuse(Rejection::SpreadLabelMissing, &complement(&domains.topology.labelled));
            let counts = self.count(incoming, constraint, domains.topology.names.len(), |node| {
                domains.of(node)
            });
            let smallest = counts.smallest(&domains, constraint, |domain| counts.by_domain[domain]);
            let itself = i32::from(
                constraint
                    .selector
                    .as_ref()
                    .is_some_and(|selector| selector.matches(&incoming.labels)),
            );
            let mut skewed = self.no_nodes();
            for &domain in &counts.occupied {
                if counts.by_domain[domain] + itself - smallest > constraint.max_skew {
                    domains.topology.mark(domain, &mut skewed);
                }
            }
            let counts_nominee = |pod: &Pod| {
                let selector = constraint.selector.as_ref();
                pod.namespace == incoming.pod.namespace && selector.is_some_and(|own| own.matches(&pod.labels))
            };
            for (node, _) in self.nominees(incoming).filter(|(_, pod)| counts_nominee(pod)) {
                let Some(own) = domains.of(node) else { continue };
                let nominees = self
                    .nominees_on(incoming, node)
                    .filter(|pod| counts_nominee(pod))
                    .count() as i32;
                let size = |domain: usize| counts.by_domain[domain] + if domain == own { nominees } else { 0 };
                let mut with_nominees = counts.clone();
                with_nominees
                    .occupied
                    .extend((counts.by_domain[own] == 0).then_some(own));
                if size(own) + itself - with_nominees.smallest(&domains, constraint, size) > constraint.max_skew {
                    skewed.insert(node);
                }
            }
            refuse(Rejection::Spread, &skewed);
        }
    }

    pub(super) fn score_spread(
        &self,
        incoming: &IncomingPod<'_>,
        feasible: &NodeSet,
        nodes: &[NodeId],
    ) -> Option<Vec<i32>> {
        let (own, rules) = (&incoming.spec.spread, &incoming.spec.node_rules);
        let defaults = own
            .is_empty()
            .then(|| self.default_constraints(incoming.pod, &incoming.labels));
        let soft = || {
            defaults
                .as_deref()
                .map_or(&own[..], Vec::as_slice)
                .iter()
                .filter(|constraint| !constraint.hard)
        };
        soft().next()?;
        // A node that lacks a key of the pod's own constraints is ignored. The defaults ignore none.
        let mut scored = feasible.clone();
        if defaults.is_none() {
            soft().for_each(|constraint| scored.intersect_with(&self.topology(&constraint.topology_key).labelled));
        }
        let mut sums = vec![0.0_f64; nodes.len()];
        for constraint in soft() {
            let domains = self.domains(constraint, own, rules);
            let topology = &domains.topology;
            let slack = f64::from(constraint.max_skew - 1);
            let weight = |size: usize| (size as f64 + 2.0).ln();
            if constraint.topology_key == HOSTNAME_LABEL {
                let counts = self.count(incoming, constraint, self.nodes.len(), Some).by_domain;
                let weight = weight(scored.count_ones(..));
                for (sum, &node) in sums
                    .iter_mut()
                    .zip(nodes)
                    .filter(|(_, node)| topology.labelled.contains(**node))
                {
                    *sum += f64::from(counts[node]) * weight + slack;
                }
            } else {
                let counts = self
                    .count(incoming, constraint, topology.names.len(), |node| domains.of(node))
                    .by_domain;
                let unlabelled = usize::from(!scored.is_subset(&topology.labelled));
                let weight = weight(topology.domains_of(&scored).count_ones(..) + unlabelled);
                for (sum, &node) in sums.iter_mut().zip(nodes) {
                    *sum += topology
                        .domain_of(node)
                        .map_or(0.0, |domain| f64::from(counts[domain]) * weight + slack);
                }
            }
        }
        let mut raw: Vec<i32> = sums.into_iter().map(|sum| (sum + 0.5) as i32).collect();
        for ignored in feasible
            .difference(&scored)
            .filter_map(|node| nodes.binary_search(&node).ok())
        {
            raw[ignored] = -1;
        }
        Some(normalised(raw))
    }

    /// An evicted pod does not count, whether it is still terminating or gone.
    fn count(
        &self,
        incoming: &IncomingPod<'_>,
        constraint: &SpreadConstraint,
        size: usize,
        domain_of: impl Fn(NodeId) -> Option<usize>,
    ) -> Counts {
        let mut counts = Counts {
            by_domain: vec![0; size],
            occupied: Vec::new(),
        };
        let Some(selector) = constraint.selector.as_ref().filter(|selector| !selector.is_empty()) else {
            return counts;
        };
        let evicted: Option<PodId> = (incoming.old_pod != OldPodState::Running).then_some(incoming.pod.id);
        for member in self
            .matching(&incoming.pod.namespace, selector)
            .iter()
            .filter(|member| !member.terminating && Some(member.id) != evicted)
        {
            let Some(domain) = self.node_of_matched(member).and_then(&domain_of) else {
                continue;
            };
            if counts.by_domain[domain] == 0 {
                counts.occupied.push(domain);
            }
            counts.by_domain[domain] += 1;
        }
        counts
    }

    /// A pod without constraints is spread among the pods that its Services and its controller all select.
    fn default_constraints(&self, pod: &Pod, labels: &Shared<Labels>) -> Rc<Vec<SpreadConstraint>> {
        self.spread
            .defaults
            .get((pod.namespace.clone(), labels.clone(), pod.owners.clone()), || {
                let selects = |selector: &&Labels| selector.selects(labels);
                let pairs = self
                    .cluster
                    .service_selectors(&pod.namespace)
                    .filter(selects)
                    .flat_map(Labels::iter);
                let of_services = pairs.map(|(key, value)| Requirement::equals(key.clone(), value.clone()));
                let selector: Selector = of_services.chain(self.controller_requirements(pod, labels)).collect();
                if selector.is_empty() {
                    return Vec::new();
                }
                let selector = Some(Shared::new(selector));
                let constraint = |(key, max_skew): (&str, i32)| SpreadConstraint {
                    topology_key: key.into(),
                    selector: selector.clone(),
                    max_skew,
                    min_domains: 1,
                    hard: false,
                    honours_affinity: true,
                    honours_taints: false,
                };
                DEFAULT_CONSTRAINTS.map(constraint).into()
            })
    }

    fn controller_requirements(&self, pod: &Pod, labels: &Labels) -> Vec<Requirement> {
        match self.cluster.controller_of(pod) {
            _ if !pod
                .controller()
                .is_some_and(|owner| owner.exact_kind().keeps_replicas()) =>
            {
                Vec::new()
            }
            Some(owner) => owner.selector.requirements().to_vec(),
            // A dump of pods and nodes lacks the owner. The pod's own labels find the same siblings.
            None => {
                let common = labels.iter().filter(|(key, _)| !PER_POD_LABELS.contains(&key.as_str()));
                common
                    .map(|(key, value)| Requirement::equals(key.clone(), value.clone()))
                    .collect()
            }
        }
    }
}

/// Turns raw values into scores, the lowest best. A negative one marks an ignored node, which scores zero.
fn normalised(mut raw: Vec<i32>) -> Vec<i32> {
    let highest = raw.iter().copied().fold(0, i32::max);
    let lowest = raw
        .iter()
        .map(|value| if *value < 0 { highest } else { *value })
        .fold(highest, i32::min);
    let score = |value: i32| match highest {
        0 => 100,
        _ => (100 * (i64::from(highest) - i64::from(value) + i64::from(lowest)) / i64::from(highest)) as i32,
    };
    // Thousands of nodes share a few values, and a look-up is cheaper than a division.
    let common: Vec<i32> = (lowest..=highest).take(raw.len().min(256)).map(score).collect();
    for value in &mut raw {
        *value = if *value < 0 {
            0
        } else {
            common
                .get((*value - lowest) as usize)
                .copied()
                .unwrap_or_else(|| score(*value))
        };
    }
    raw
}
