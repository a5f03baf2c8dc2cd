//! Nodes grouped into domains by the value of one label.

use std::rc::Rc;

use hashbrown::HashMap;

use super::{NodeSet, Scheduler, cache::Cache};
use crate::cluster::{NodeId, Sym};

/// Up to this many domains, each has its nodes as a set. Beyond it they would take too much room, and are small anyway.
const FEW_DOMAINS: usize = 64;
const NO_DOMAIN: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Indexes(Cache<Sym, Topology, 256>);

pub struct Topology {
    /// Each domain's label value.
    pub names: Vec<Sym>,
    /// The nodes that have the label.
    pub labelled: NodeSet,
    domain_of: Vec<u32>,
    members: Vec<Vec<NodeId>>,
    member_sets: Vec<NodeSet>,
}

impl Topology {
    pub fn domain_of(&self, node: NodeId) -> Option<usize> {
        Some(self.domain_of[node])
            .filter(|domain| *domain != NO_DOMAIN)
            .map(|domain| domain as usize)
    }

    /// Adds the domain's nodes to the set.
    pub(super) fn mark(&self, domain: usize, set: &mut NodeSet) {
        match self.member_sets.get(domain) {
            Some(members) => set.union_with(members),
            None => set.extend(self.members[domain].iter().copied()),
        }
    }

    /// The domains that hold one of these nodes.
    pub fn domains_of(&self, nodes: &NodeSet) -> NodeSet {
        let mut domains = NodeSet::with_capacity(self.names.len());
        if self.member_sets.is_empty() {
            domains.extend(nodes.ones().filter_map(|node| self.domain_of(node)));
        } else {
            domains.extend((0..self.names.len()).filter(|domain| !self.member_sets[*domain].is_disjoint(nodes)));
        }
        domains
    }
}

impl Scheduler<'_> {
    pub fn topology(&self, key: &Sym) -> Rc<Topology> {
        self.topologies.0.get(key.clone(), || {
            let (mut known, mut names, mut members) = (HashMap::new(), Vec::new(), Vec::<Vec<NodeId>>::new());
            let mut domain_of = vec![NO_DOMAIN; self.nodes.len()];
            let mut labelled = self.no_nodes();
            for (id, node) in self.nodes.iter().enumerate() {
                let Some(value) = node.labels.get(key) else { continue };
                let domain = *known.entry(value).or_insert_with(|| {
                    names.push(value.clone());
                    members.push(Vec::new());
                    names.len() - 1
                });
                members[domain].push(id);
                domain_of[id] = domain as u32;
                labelled.insert(id);
            }
            let as_set = |nodes: &Vec<NodeId>| {
                let mut set = self.no_nodes();
                set.extend(nodes.iter().copied());
                set
            };
            let member_sets = if names.len() <= FEW_DOMAINS {
                members.iter().map(as_set).collect()
            } else {
                Vec::new()
            };
            Topology {
                names,
                labelled,
                domain_of,
                members,
                member_sets,
            }
        })
    }
}
