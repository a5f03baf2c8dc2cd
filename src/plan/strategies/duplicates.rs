//! `removeDuplicates`: more than an even share of one controller's pods on one node.

use std::{rc::Rc, sync::Arc};

use hashbrown::HashMap;

use crate::{
    api::{Check, RemoveDuplicates},
    cluster::{NodeId, NodeRules, Pod, Shared, Sym},
    plan::{
        concern::{Change, Concern, Goal, Rank, Spot, Want, spots_by},
        draft::{Draft, Hop},
        entry::Entry,
    },
    scheduler::{Cache, NodeSet},
};

pub struct Duplicates<'c> {
    entry: &'c Entry<'c>,
    args: &'c RemoveDuplicates,
    /// The nodes in scope whose labels and taints admit pods with some rules, and how many they are.
    homes: Cache<Shared<NodeRules>, (NodeSet, usize), 1024>,
    groups: Cache<GroupKey, Group, 4096>,
}

/// Pods are duplicates if they have the same namespace, controller and images.
type GroupKey = (Sym, Sym, Sym, Box<[Sym]>);

struct Group {
    by_node: HashMap<NodeId, i64>,
    /// The pods on nodes in scope.
    size: i64,
}

fn key_of(pod: &Pod) -> Option<GroupKey> {
    let owner = pod.controller()?;
    Some((
        pod.namespace.clone(),
        owner.kind.clone(),
        owner.name.clone(),
        pod.spec.images.clone(),
    ))
}

impl Group {
    fn on(&self, node: NodeId) -> i64 {
        self.by_node.get(&node).copied().unwrap_or(0)
    }
}

impl<'c> Duplicates<'c> {
    pub fn new(entry: &'c Entry<'c>, args: &'c RemoveDuplicates) -> Self {
        Self {
            entry,
            args,
            homes: Cache::default(),
            groups: Cache::default(),
        }
    }

    fn homes(&self, draft: &Draft<'c>, pod: &Pod) -> Rc<(NodeSet, usize)> {
        let rules = &pod.spec.node_rules;
        self.homes.get(rules.clone(), || {
            let (mut nodes, taints) = (self.entry.nodes.clone(), draft.scheduler.taint_view(rules));
            nodes.intersect_with(&draft.scheduler.accepted(rules));
            nodes.difference_with(&taints.repelling);
            nodes.difference_with(&taints.cordoned);
            let count = nodes.count_ones(..);
            (nodes, count)
        })
    }

    /// The pod's group and its even share. None if the strategy leaves the pod alone.
    fn group_of(&self, draft: &Draft<'c>, pod: &Pod) -> Option<(Rc<Group>, i64)> {
        if self
            .args
            .exclude_owner_kinds
            .iter()
            .any(|kind| pod.has_owner_of_kind(kind))
        {
            return None;
        }
        let owner = pod.controller()?;
        let group = self.groups.get(key_of(pod)?, || {
            let siblings = draft
                .view
                .cluster
                .pods_controlled_by(&pod.namespace, &owner.kind, &owner.name);
            let alike = siblings
                .iter()
                .filter(|other| other.is_active() && other.spec.images == pod.spec.images);
            let mut group = Group {
                by_node: HashMap::new(),
                size: 0,
            };
            for node in alike.filter_map(|other| draft.scheduler.node_of(other)) {
                *group.by_node.entry(node).or_default() += 1;
                group.size += i64::from(self.entry.nodes.contains(node));
            }
            group
        });
        let homes = Some(self.homes(draft, pod).1).filter(|homes| *homes > 0)?;
        let share = (group.size as usize).div_ceil(homes).max(1);
        Some((group, share as i64))
    }
}

impl<'c> Concern<'c> for Duplicates<'c> {
    fn goal(&self) -> Goal {
        Goal::Balance(Rank::Duplicates)
    }

    fn survey(&self, draft: &Draft<'c>) -> Vec<Spot<'c>> {
        let cluster = &draft.view.cluster;
        let (mut spots, mut seats) = (Vec::new(), Vec::<(NodeId, &Arc<Pod>)>::new());
        for siblings in self
            .entry
            .namespaces
            .iter()
            .flat_map(|namespace| cluster.pods_by_controller(namespace))
        {
            seats.clear();
            seats.extend(
                siblings
                    .iter()
                    .filter_map(|pod| Some((draft.scheduler.node_of(pod)?, pod))),
            );
            seats.sort_unstable_by_key(|(node, _)| *node);
            for together in seats.chunk_by(|a, b| a.0 == b.0).filter(|together| together.len() > 1) {
                spots.extend(spots_by(together.iter().map(|(_, pod)| (&pod.spec.images, *pod))));
            }
        }
        spots
    }

    fn want(&self, draft: &Draft<'c>, pod: &Pod) -> Option<Want> {
        let (group, share) = self.group_of(draft, pod)?;
        let excess = group.on(draft.scheduler.node_of(pod)?) - share;
        (excess > 0).then(|| Want {
            pressure: excess,
            ..Want::largest_first(pod)
        })
    }

    fn why(&self, draft: &Draft<'c>, pod: &Pod) -> String {
        let (Some((group, share)), Some(node)) = (self.group_of(draft, pod), draft.scheduler.node_of(pod)) else {
            return String::new();
        };
        format!(
            "{} of {} replicas stand on {}; an even share is {share}",
            group.on(node),
            group.size,
            draft.name_of(node)
        )
    }

    fn at_rest(&self, _: &Draft<'c>) -> String {
        "no node holds more than an even share of any workload".to_owned()
    }

    fn change<'a>(&'a self, draft: &'a Draft<'c>, pod: &'a Pod, from: NodeId) -> Option<Change<'a>> {
        let (group, share) = self.group_of(draft, pod).filter(|_| self.entry.covers(pod))?;
        let (homes, relief) = (self.homes(draft, pod), i64::from(group.on(from) > share));
        Some(Box::new(move |to| {
            let change = i64::from(group.on(to) >= share) - relief;
            // Only the scheduler's own choice may lie outside the nodes that are compared.
            if self.entry.check == Check::Predict || homes.0.contains(to) {
                change
            } else {
                change.max(0)
            }
        }))
    }

    fn drawback(&self, draft: &Draft<'c>, pod: &Pod, to: NodeId) -> String {
        match self.group_of(draft, pod) {
            Some((group, share)) if group.on(to) >= share => {
                format!("its workload has its even share of {share} already")
            }
            _ => "it would be out of scope".to_owned(),
        }
    }

    fn reseated(&mut self, pod: &Pod, _: Hop) {
        key_of(pod).iter().for_each(|key| self.groups.forget(key));
    }
}
