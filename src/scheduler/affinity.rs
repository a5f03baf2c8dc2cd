//! InterPodAffinity, in both directions: a pod's terms about others, and others' terms about it.

use std::{cell::OnceCell, rc::Rc, sync::Arc};

use hashbrown::HashMap;

use super::{
    IncomingPod, NodeSet, Rejection, Scheduler, Topology, cache::Cache, matching::MatchedPod, node_rules::complement,
};
use crate::cluster::{AffinityTerm, Labels, NodeId, Pod, Rule, Shared, Spec, Sym};

/// What another pod's required affinity for the incoming pod adds to its domain's score.
const HARD_AFFINITY_WEIGHT: i32 = 1;

#[derive(Default)]
pub(super) struct Indexes<'c> {
    index: OnceCell<TermIndex<'c>>,
    selected: Cache<(Shared<AffinityTerm>, NamespaceMatching), Vec<MatchedPod<'c>>, 16_384>,
}

/// What a term asks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum TermKind {
    RequiredAffinity,
    RequiredAntiAffinity,
    /// A preference, negative for anti-affinity.
    Preferred(i32),
}

/// How a scheduler interprets the incoming pod's namespace selectors. Releases differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum NamespaceMatching {
    AsWritten,
    /// A bug introduced in 1.34: they are also tested against an empty label set, so one with only NotIn matches
    /// every namespace.
    Lax,
}

/// The terms of all pods, each with the pods that hold it.
#[derive(Default)]
struct TermIndex<'c> {
    terms: Vec<(&'c AffinityTerm, TermKind, Rc<Vec<MatchedPod<'c>>>)>,
    /// The terms that can match only pods with a given label.
    by_label: HashMap<(&'c Sym, &'c Sym), Vec<usize>>,
    unanchored: Vec<usize>,
}

/// One term that relates a pod to others, whichever side declares it.
#[derive(Clone)]
pub struct MatchedTerm<'c> {
    pub kind: TermKind,
    /// Whether the pod itself declares the term.
    pub own: bool,
    pub key: Sym,
    pub topology: Rc<Topology>,
    /// The pod itself may be among them.
    pub others: Rc<Vec<MatchedPod<'c>>>,
}

fn terms_of(spec: &Spec) -> impl Iterator<Item = (&Shared<AffinityTerm>, TermKind)> {
    let attracting = spec
        .required_affinity
        .iter()
        .map(|term| (term, TermKind::RequiredAffinity));
    let repelling = spec
        .required_anti_affinity
        .iter()
        .map(|term| (term, TermKind::RequiredAntiAffinity));
    attracting.chain(repelling).chain(
        spec.preferred_affinity
            .iter()
            .map(|(term, weight)| (term, TermKind::Preferred(*weight))),
    )
}

impl<'c> TermIndex<'c> {
    fn of(pods: impl Iterator<Item = &'c Arc<Pod>>) -> Self {
        let mut declaring = HashMap::<_, Vec<_>>::new();
        for pod in pods {
            terms_of(&pod.spec)
                .filter(|_| !pod.is_finished())
                .for_each(|term| declaring.entry(term).or_default().push(MatchedPod::new(pod)));
        }
        // Each term is filed under its rarest label, as many may share one such as the chart's name.
        let mut uses = HashMap::<_, usize>::new();
        let anchors = |term: &'c AffinityTerm| term.selector.iter().flat_map(|selector| selector.anchors());
        declaring
            .keys()
            .flat_map(|(term, _)| anchors(term))
            .for_each(|anchor| *uses.entry(anchor).or_default() += 1);
        let mut index = Self::default();
        for ((term, kind), members) in declaring {
            let place = index.terms.len();
            index.terms.push((term, kind, Rc::new(members)));
            match anchors(term).min_by_key(|anchor| uses.get(anchor)) {
                Some(anchor) => anchor
                    .values
                    .iter()
                    .for_each(|value| index.by_label.entry((&anchor.key, value)).or_default().push(place)),
                None => index.unanchored.push(place),
            }
        }
        index
    }
}

impl<'c> Scheduler<'c> {
    /// Every term that relates the pod to others, as it is written, in no order.
    pub fn matched_terms(&self, pod: &Pod) -> Vec<MatchedTerm<'c>> {
        let mut matched_terms = self.own_terms(pod);
        self.add_terms_of_others(&pod.namespace, &pod.labels, &mut matched_terms);
        matched_terms
    }

    /// The relations of the terms that the pod itself declares.
    pub fn own_terms(&self, pod: &Pod) -> Vec<MatchedTerm<'c>> {
        self.own_terms_of(&pod.spec, NamespaceMatching::AsWritten)
    }

    /// The incoming pod for a scheduler that reads its namespace selectors as written, if they then match other pods.
    pub fn as_written<'p>(&self, incoming: &IncomingPod<'p>) -> Option<IncomingPod<'p>> {
        let selected = |term, namespace_matching| self.selected(term, namespace_matching).len();
        let mut wide = terms_of(&incoming.spec).filter(|(term, _)| term.namespace_selector.is_some());
        wide.any(|(term, _)| selected(term, NamespaceMatching::Lax) != selected(term, NamespaceMatching::AsWritten))
            .then(|| IncomingPod {
                namespace_matching: NamespaceMatching::AsWritten,
                ..incoming.clone()
            })
    }

    /// Every term that relates the incoming pod to others, as the scheduler reads it.
    pub fn incoming_terms(&self, incoming: &IncomingPod<'_>) -> Vec<MatchedTerm<'c>> {
        let mut matched_terms = self.own_terms_of(&incoming.spec, incoming.namespace_matching);
        self.add_terms_of_others(&incoming.pod.namespace, &incoming.labels, &mut matched_terms);
        matched_terms
    }

    fn own_terms_of(&self, spec: &Spec, namespace_matching: NamespaceMatching) -> Vec<MatchedTerm<'c>> {
        terms_of(spec)
            .map(|(term, kind)| self.matched(term, kind, true, self.selected(term, namespace_matching)))
            .collect()
    }

    fn add_terms_of_others(&self, namespace: &Sym, labels: &Labels, matched_terms: &mut Vec<MatchedTerm<'c>>) {
        let index = self.affinity.index.get_or_init(|| TermIndex::of(self.cluster.pods()));
        let namespace_labels = self.cluster.namespace_labels(namespace);
        let anchored = labels
            .iter()
            .filter_map(|(key, value)| index.by_label.get(&(key, value)))
            .flatten();
        for (term, kind, declaring) in anchored.chain(&index.unanchored).map(|place| &index.terms[*place]) {
            if term.covers(namespace, namespace_labels) && term.selects(labels) {
                matched_terms.push(self.matched(term, *kind, false, declaring.clone()));
            }
        }
    }

    fn matched(
        &self,
        term: &AffinityTerm,
        kind: TermKind,
        own: bool,
        others: Rc<Vec<MatchedPod<'c>>>,
    ) -> MatchedTerm<'c> {
        MatchedTerm {
            kind,
            own,
            key: term.topology_key.clone(),
            topology: self.topology(&term.topology_key),
            others,
        }
    }

    fn selected(&self, term: &Shared<AffinityTerm>, namespace_matching: NamespaceMatching) -> Rc<Vec<MatchedPod<'c>>> {
        match (&term.selector, &term.namespace_selector, &*term.namespaces) {
            (None, ..) => Rc::default(),
            (Some(selector), None, [namespace]) => self.matching(namespace, selector),
            (Some(selector), ..) => self.affinity.selected.get((term.clone(), namespace_matching), || {
                let covered = self
                    .cluster
                    .namespaces()
                    .filter(|namespace| self.reaches(term, namespace, namespace_matching));
                covered
                    .flat_map(|namespace| Vec::clone(&self.matching(namespace, selector)))
                    .collect()
            }),
        }
    }

    fn reaches(&self, term: &AffinityTerm, namespace: &Sym, namespace_matching: NamespaceMatching) -> bool {
        let is_lax = namespace_matching == NamespaceMatching::Lax
            && self.cluster.version().has(Rule::NamespaceSelectorsMayBeLax);
        term.covers(namespace, self.cluster.namespace_labels(namespace))
            || (is_lax && term.covers(namespace, &Labels::default()))
    }

    /// The domains of the other pods that the term relates the incoming pod to, once for each pod.
    fn matches_by_domain<'a>(
        &'a self,
        incoming: &'a IncomingPod<'_>,
        matched: &'a MatchedTerm<'c>,
    ) -> impl Iterator<Item = (&'a MatchedPod<'c>, usize)> {
        let met = matched
            .others
            .iter()
            .filter(|member| incoming.old_pod_remains() || member.id != incoming.pod.id);
        met.filter_map(|member| Some((member, matched.topology.domain_of(self.node_of_matched(member)?)?)))
    }

    pub(super) fn refused_by_affinity(
        &self,
        incoming: &IncomingPod<'_>,
        matched_terms: &[MatchedTerm<'c>],
        mut refuse: impl FnMut(Rejection, &NodeSet),
    ) {
        if !incoming.spec.required_affinity.is_empty() {
            refuse(
                Rejection::PodAffinity,
                &complement(&self.meeting_required_affinity(incoming, matched_terms)),
            );
        }
        for (own, rejection) in [
            (true, Rejection::PodAntiAffinity),
            (false, Rejection::ExistingAntiAffinity),
        ] {
            for matched in matched_terms
                .iter()
                .filter(|matched| matched.kind == TermKind::RequiredAntiAffinity && matched.own == own)
            {
                let mut closed = self.no_nodes();
                self.matches_by_domain(incoming, matched)
                    .for_each(|(_, domain)| matched.topology.mark(domain, &mut closed));
                let is_matched = |pod: &Pod| matched.others.iter().any(|member| member.id == pod.id);
                let nominated = self
                    .nominees(incoming)
                    .filter(|(_, pod)| is_matched(pod))
                    .map(|(node, _)| node);
                closed.extend(nominated.filter(|node| matched.topology.labelled.contains(*node)));
                refuse(rejection.clone(), &closed);
            }
        }
    }

    /// The nodes that meet the required affinity. Only a pod that matches all of its terms counts for any of them.
    pub(super) fn meeting_required_affinity(
        &self,
        incoming: &IncomingPod<'_>,
        matched_terms: &[MatchedTerm<'c>],
    ) -> NodeSet {
        let matches_all = |namespace: &Sym, labels: &Labels| {
            let matches = |term: &AffinityTerm| {
                term.selects(labels) && self.reaches(term, namespace, incoming.namespace_matching)
            };
            incoming.spec.required_affinity.iter().all(|term| matches(term))
        };
        let everywhere = complement(&self.no_nodes());
        let (mut beside, mut labelled, mut any) = (everywhere.clone(), everywhere, false);
        for matched in matched_terms
            .iter()
            .filter(|matched| matched.own && matched.kind == TermKind::RequiredAffinity)
        {
            let mut near = self.no_nodes();
            for (_, domain) in self
                .matches_by_domain(incoming, matched)
                .filter(|(member, _)| matches_all(&member.pod.namespace, &member.pod.labels))
            {
                matched.topology.mark(domain, &mut near);
                any = true;
            }
            beside.intersect_with(&near);
            labelled.intersect_with(&matched.topology.labelled);
        }
        // The first pod of a group whose affinity selects the group itself may go anywhere.
        if !any && matches_all(&incoming.pod.namespace, &incoming.labels) {
            labelled
        } else {
            beside
        }
    }

    pub(super) fn score_affinity(
        &self,
        incoming: &IncomingPod<'_>,
        matched_terms: &[MatchedTerm<'c>],
        nodes: &[NodeId],
    ) -> Option<Vec<i32>> {
        let mut pulls: Vec<(&MatchedTerm<'_>, Vec<i64>)> = Vec::new();
        for matched in matched_terms {
            let weight = match matched.kind {
                TermKind::Preferred(weight) => weight,
                TermKind::RequiredAffinity if !matched.own => HARD_AFFINITY_WEIGHT,
                _ => continue,
            };
            let place = pulls
                .iter()
                .position(|(first, _)| first.key == matched.key)
                .unwrap_or_else(|| {
                    pulls.push((matched, vec![0; matched.topology.names.len()]));
                    pulls.len() - 1
                });
            self.matches_by_domain(incoming, matched)
                .for_each(|(_, domain)| pulls[place].1[domain] += i64::from(weight));
        }
        pulls.first()?;
        let mut raw = vec![0; nodes.len()];
        for (matched, by_domain) in &pulls {
            for (sum, node) in raw.iter_mut().zip(nodes) {
                *sum += matched.topology.domain_of(*node).map_or(0, |domain| by_domain[domain]);
            }
        }
        let (lowest, highest) = raw
            .iter()
            .fold((i64::MAX, i64::MIN), |(low, high), sum| (low.min(*sum), high.max(*sum)));
        let score = |sum: i64| (100.0 * ((sum - lowest) as f64 / (highest - lowest) as f64)) as i32;
        (highest > lowest).then(|| raw.into_iter().map(score).collect())
    }
}
