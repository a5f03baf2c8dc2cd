//! Finds the pods that a selector matches, without reading every pod for every selector.

use std::{rc::Rc, sync::Arc};

use hashbrown::HashMap;

use super::{Scheduler, cache::Cache};
use crate::cluster::{NodeId, Pod, PodId, Selector, Shared, Sym};

type ByValue<'c> = HashMap<&'c Sym, Vec<&'c Arc<Pod>>>;

#[derive(Default)]
pub(super) struct Indexes<'c> {
    /// By namespace and label key: the pods with each value.
    by_label: Cache<(Sym, Sym), ByValue<'c>>,
    matches: Cache<(Sym, Shared<Selector>), Vec<MatchedPod<'c>>, 16_384>,
}

/// An unfinished pod, with copies of the fields that counting reads.
#[derive(Clone, Copy)]
pub struct MatchedPod<'c> {
    pub pod: &'c Arc<Pod>,
    pub id: PodId,
    pub terminating: bool,
}

impl<'c> MatchedPod<'c> {
    pub(super) fn new(pod: &'c Arc<Pod>) -> Self {
        Self {
            pod,
            id: pod.id,
            terminating: pod.is_terminating(),
        }
    }
}

impl<'c> Scheduler<'c> {
    /// The namespace's unfinished pods that match, in no order.
    pub fn matching(&self, namespace: &Sym, selector: &Shared<Selector>) -> Rc<Vec<MatchedPod<'c>>> {
        self.matching.matches.get((namespace.clone(), selector.clone()), || {
            let matches = |pod: &&Arc<Pod>| !pod.is_finished() && selector.matches(&pod.labels);
            // Charts give all their pods some labels alike, so the rarest value is the one to search by.
            let candidates = selector.anchors().map(|anchor| {
                let index = self.by_label(namespace, &anchor.key);
                let count: usize = anchor
                    .values
                    .iter()
                    .filter_map(|value| index.get(value))
                    .map(Vec::len)
                    .sum();
                (count, anchor, index)
            });
            match candidates.min_by_key(|(count, ..)| *count) {
                Some((_, anchor, index)) => {
                    let pods = anchor
                        .values
                        .iter()
                        .filter_map(|value| index.get(value))
                        .flatten()
                        .copied();
                    pods.filter(matches).map(MatchedPod::new).collect()
                }
                None => self
                    .cluster
                    .pods_in(namespace)
                    .filter(matches)
                    .map(MatchedPod::new)
                    .collect(),
            }
        })
    }

    pub fn node_of_matched(&self, member: &MatchedPod<'_>) -> Option<NodeId> {
        self.node_of_id(member.id, member.pod)
    }

    fn by_label(&self, namespace: &Sym, key: &Sym) -> Rc<ByValue<'c>> {
        self.matching.by_label.get((namespace.clone(), key.clone()), || {
            let mut index = HashMap::<_, Vec<_>>::new();
            for pod in self.cluster.pods_in(namespace) {
                if let Some(value) = pod.labels.get(key) {
                    index.entry(value).or_default().push(pod);
                }
            }
            index
        })
    }
}
