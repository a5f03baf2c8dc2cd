//! InterPodAffinity, in both directions: a pod's terms about others, and others' terms about it.

use std::{cell::OnceCell, rc::Rc, sync::Arc};

use hashbrown::HashMap;

use super::{
    IncomingPod, NodeSet, Rejection, Scheduler, Topology, cache::Cache, census::Member, node_rules::complement,
};
use crate::cluster::{AffinityTerm, Labels, NodeId, Pod, Shared, Spec, Sym};

/// What another pod's required affinity for the arrival adds to its domain's score.
const HARD_AFFINITY_WEIGHT: i32 = 1;

#[derive(Default)]
pub(super) struct Indexes<'c> {
    held: OnceCell<HeldTerms<'c>>,
    selected: Cache<(Shared<AffinityTerm>, Reading), Vec<Member<'c>>, 16_384>,
}

/// What a term asks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tie {
    Attracts,
    Repels,
    /// A preference, negative for anti-affinity.
    Weighs(i32),
}

/// How a scheduler takes the incoming pod's namespace selectors. Releases differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Reading {
    AsWritten,
    /// A fault that came with 1.34: they are also tested against no labels at all, so one that only excludes covers
    /// every namespace.
    Lax,
}

/// The terms of all pods, each with the pods that hold it.
#[derive(Default)]
struct HeldTerms<'c> {
    terms: Vec<(&'c AffinityTerm, Tie, Rc<Vec<Member<'c>>>)>,
    /// The terms that can match only pods with a given label.
    by_label: HashMap<(&'c Sym, &'c Sym), Vec<usize>>,
    unanchored: Vec<usize>,
}

/// One term that ties a pod to others, whichever side holds it.
pub struct Bond<'c> {
    pub tie: Tie,
    /// Whether the pod itself holds the term.
    pub own: bool,
    pub key: Sym,
    pub topology: Rc<Topology>,
    /// The pod itself may be among them.
    pub others: Rc<Vec<Member<'c>>>,
}

fn terms_of(spec: &Spec) -> impl Iterator<Item = (&Shared<AffinityTerm>, Tie)> {
    let attracting = spec.required_affinity.iter().map(|term| (term, Tie::Attracts));
    let repelling = spec.required_anti_affinity.iter().map(|term| (term, Tie::Repels));
    attracting.chain(repelling).chain(
        spec.preferred_affinity
            .iter()
            .map(|(term, weight)| (term, Tie::Weighs(*weight))),
    )
}

impl<'c> HeldTerms<'c> {
    fn of(pods: impl Iterator<Item = &'c Arc<Pod>>) -> Self {
        let mut holders = HashMap::<_, Vec<_>>::new();
        for pod in pods {
            terms_of(&pod.spec)
                .filter(|_| !pod.is_finished())
                .for_each(|term| holders.entry(term).or_default().push(Member::new(pod)));
        }
        // Each term is filed under its rarest label, as many may share one such as the chart's name.
        let mut uses = HashMap::<_, usize>::new();
        let anchors = |term: &'c AffinityTerm| term.selector.iter().flat_map(|selector| selector.anchors());
        holders
            .keys()
            .flat_map(|(term, _)| anchors(term))
            .for_each(|anchor| *uses.entry(anchor).or_default() += 1);
        let mut held = Self::default();
        for ((term, tie), members) in holders {
            let place = held.terms.len();
            held.terms.push((term, tie, Rc::new(members)));
            match anchors(term).min_by_key(|anchor| uses.get(anchor)) {
                Some(anchor) => anchor
                    .values
                    .iter()
                    .for_each(|value| held.by_label.entry((&anchor.key, value)).or_default().push(place)),
                None => held.unanchored.push(place),
            }
        }
        held
    }
}

impl<'c> Scheduler<'c> {
    /// Every term that ties the pod to others, as it is written, in no order.
    pub fn bonds(&self, pod: &Pod) -> Vec<Bond<'c>> {
        let mut bonds = self.own_bonds(pod);
        self.add_others_bonds(pod, &mut bonds);
        bonds
    }

    /// The bonds of the terms that the pod itself holds.
    pub fn own_bonds(&self, pod: &Pod) -> Vec<Bond<'c>> {
        self.own_bonds_of(&pod.spec, Reading::AsWritten)
    }

    /// The arrival for a scheduler that reads its namespace selectors as written, if that brings other pods into play.
    pub fn as_written<'p>(&self, arrival: &IncomingPod<'p>) -> Option<IncomingPod<'p>> {
        let selected = |term, reading| self.selected(term, reading).len();
        let mut wide = terms_of(&arrival.spec).filter(|(term, _)| term.namespace_selector.is_some());
        wide.any(|(term, _)| selected(term, Reading::Lax) != selected(term, Reading::AsWritten))
            .then(|| IncomingPod {
                reading: Reading::AsWritten,
                ..arrival.clone()
            })
    }

    pub(super) fn incoming_bonds(&self, arrival: &IncomingPod<'_>) -> Vec<Bond<'c>> {
        let mut bonds = self.own_bonds_of(&arrival.spec, arrival.reading);
        self.add_others_bonds(arrival.pod, &mut bonds);
        bonds
    }

    fn own_bonds_of(&self, spec: &Spec, reading: Reading) -> Vec<Bond<'c>> {
        terms_of(spec)
            .map(|(term, tie)| self.bond(term, tie, true, self.selected(term, reading)))
            .collect()
    }

    fn add_others_bonds(&self, pod: &Pod, bonds: &mut Vec<Bond<'c>>) {
        let held = self.affinity.held.get_or_init(|| HeldTerms::of(self.cluster.pods()));
        let namespace_labels = self.cluster.namespace_labels(&pod.namespace);
        let anchored = pod
            .labels
            .iter()
            .filter_map(|(key, value)| held.by_label.get(&(key, value)))
            .flatten();
        for (term, tie, holders) in anchored.chain(&held.unanchored).map(|place| &held.terms[*place]) {
            if term.covers(&pod.namespace, namespace_labels) && term.selects(&pod.labels) {
                bonds.push(self.bond(term, *tie, false, holders.clone()));
            }
        }
    }

    fn bond(&self, term: &AffinityTerm, tie: Tie, own: bool, others: Rc<Vec<Member<'c>>>) -> Bond<'c> {
        Bond {
            tie,
            own,
            key: term.topology_key.clone(),
            topology: self.topology(&term.topology_key),
            others,
        }
    }

    fn selected(&self, term: &Shared<AffinityTerm>, reading: Reading) -> Rc<Vec<Member<'c>>> {
        match (&term.selector, &term.namespace_selector, &*term.namespaces) {
            (None, ..) => Rc::default(),
            (Some(selector), None, [namespace]) => self.matching(namespace, selector),
            (Some(selector), ..) => self.affinity.selected.get((term.clone(), reading), || {
                let covered = self
                    .cluster
                    .namespaces()
                    .filter(|namespace| self.reaches(term, namespace, reading));
                covered
                    .flat_map(|namespace| Vec::clone(&self.matching(namespace, selector)))
                    .collect()
            }),
        }
    }

    fn reaches(&self, term: &AffinityTerm, namespace: &Sym, reading: Reading) -> bool {
        term.covers(namespace, self.cluster.namespace_labels(namespace))
            || (reading == Reading::Lax && term.covers(namespace, &Labels::default()))
    }

    /// The domains in which the arrival meets the bond's other pods, once for each pod.
    fn meetings<'a>(
        &'a self,
        arrival: &'a IncomingPod<'_>,
        bond: &'a Bond<'c>,
    ) -> impl Iterator<Item = (&'a Member<'c>, usize)> {
        let met = bond
            .others
            .iter()
            .filter(|member| arrival.lingers || member.id != arrival.pod.id);
        met.filter_map(|member| Some((member, bond.topology.domain_of(self.node_of_member(member)?)?)))
    }

    pub(super) fn refused_by_affinity(
        &self,
        arrival: &IncomingPod<'_>,
        bonds: &[Bond<'c>],
        mut refuse: impl FnMut(Rejection, &NodeSet),
    ) {
        if !arrival.spec.required_affinity.is_empty() {
            refuse(
                Rejection::PodAffinity,
                &complement(&self.beside_companions(arrival, bonds)),
            );
        }
        for (own, rejection) in [
            (true, Rejection::PodAntiAffinity),
            (false, Rejection::ExistingAntiAffinity),
        ] {
            for bond in bonds.iter().filter(|bond| bond.tie == Tie::Repels && bond.own == own) {
                let mut closed = self.no_nodes();
                self.meetings(arrival, bond)
                    .for_each(|(_, domain)| bond.topology.mark(domain, &mut closed));
                refuse(rejection.clone(), &closed);
            }
        }
    }

    /// The nodes that meet the required affinity. Only a pod that matches all of its terms counts for any of them.
    fn beside_companions(&self, arrival: &IncomingPod<'_>, bonds: &[Bond<'c>]) -> NodeSet {
        let matches_all = |pod: &Pod| {
            let matches =
                |term: &AffinityTerm| term.selects(&pod.labels) && self.reaches(term, &pod.namespace, arrival.reading);
            arrival.spec.required_affinity.iter().all(|term| matches(term))
        };
        let everywhere = complement(&self.no_nodes());
        let (mut beside, mut labelled, mut any) = (everywhere.clone(), everywhere, false);
        for bond in bonds.iter().filter(|bond| bond.own && bond.tie == Tie::Attracts) {
            let mut near = self.no_nodes();
            for (_, domain) in self
                .meetings(arrival, bond)
                .filter(|(member, _)| matches_all(member.pod))
            {
                bond.topology.mark(domain, &mut near);
                any = true;
            }
            beside.intersect_with(&near);
            labelled.intersect_with(&bond.topology.labelled);
        }
        // The first pod of a group that wants to stand together may go anywhere.
        if !any && matches_all(arrival.pod) {
            labelled
        } else {
            beside
        }
    }

    pub(super) fn score_affinity(
        &self,
        arrival: &IncomingPod<'_>,
        bonds: &[Bond<'c>],
        nodes: &[NodeId],
    ) -> Option<Vec<i32>> {
        let mut pulls: Vec<(&Bond<'_>, Vec<i64>)> = Vec::new();
        for bond in bonds {
            let weight = match bond.tie {
                Tie::Weighs(weight) => weight,
                Tie::Attracts if !bond.own => HARD_AFFINITY_WEIGHT,
                _ => continue,
            };
            let place = pulls
                .iter()
                .position(|(first, _)| first.key == bond.key)
                .unwrap_or_else(|| {
                    pulls.push((bond, vec![0; bond.topology.names.len()]));
                    pulls.len() - 1
                });
            self.meetings(arrival, bond)
                .for_each(|(_, domain)| pulls[place].1[domain] += i64::from(weight));
        }
        pulls.first()?;
        let mut raw = vec![0; nodes.len()];
        for (bond, by_domain) in &pulls {
            for (sum, node) in raw.iter_mut().zip(nodes) {
                *sum += bond.topology.domain_of(*node).map_or(0, |domain| by_domain[domain]);
            }
        }
        let (lowest, highest) = raw
            .iter()
            .fold((i64::MAX, i64::MIN), |(low, high), sum| (low.min(*sum), high.max(*sum)));
        let score = |sum: i64| (100.0 * ((sum - lowest) as f64 / (highest - lowest) as f64)) as i32;
        (highest > lowest).then(|| raw.into_iter().map(score).collect())
    }
}
