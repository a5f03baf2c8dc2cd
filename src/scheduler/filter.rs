//! The filters, run in the scheduler's order.

use std::{cell::OnceCell, sync::Arc};

use hashbrown::HashMap;

use super::{Blocked, IncomingPod, NodeSet, Rejection, Scheduler, affinity::Bond, node_rules::complement};
use crate::cluster::Pod;

/// The pods that have host ports.
#[derive(Default)]
pub(super) struct Indexes<'c>(OnceCell<Vec<&'c Arc<Pod>>>);

/// The nodes that have passed so far. A node is reported only for the first filter that refuses it.
struct Sieve<F> {
    open: NodeSet,
    /// Hears of each refusal. None when only the survivors matter.
    listener: Option<F>,
}

impl<F: FnMut(&NodeSet, Rejection)> Sieve<F> {
    fn refuse(&mut self, rejection: Rejection, nodes: &NodeSet) {
        self.report(rejection, nodes);
        self.open.difference_with(nodes);
    }

    /// For a filter that may give a node several reasons.
    fn refuse_all(&mut self, refusals: &[(Rejection, NodeSet)]) {
        refusals
            .iter()
            .for_each(|(rejection, nodes)| self.report(rejection.clone(), nodes));
        refusals.iter().for_each(|(_, nodes)| self.open.difference_with(nodes));
    }

    fn report(&mut self, rejection: Rejection, nodes: &NodeSet) {
        if let Some(listener) = self.listener.as_mut().filter(|_| !self.open.is_disjoint(nodes)) {
            listener(&(&self.open & nodes), rejection);
        }
    }
}

impl<'c> Scheduler<'c> {
    /// The nodes that pass every filter.
    pub fn feasible(&self, arrival: &IncomingPod<'_>) -> NodeSet {
        self.feasible_with(arrival, &self.incoming_bonds(arrival))
    }

    pub(super) fn feasible_with(&self, arrival: &IncomingPod<'_>, bonds: &[Bond<'c>]) -> NodeSet {
        self.sift(arrival, bonds, None::<fn(&NodeSet, Rejection)>)
            .unwrap_or_else(|_| self.no_nodes())
    }

    /// By `NodeId`, what the first filter that refuses each node says. A node that passes has nothing.
    pub fn rejections(&self, arrival: &IncomingPod<'_>) -> Result<Vec<Vec<Rejection>>, Blocked> {
        let mut by_node = vec![Vec::new(); self.nodes.len()];
        let note =
            |nodes: &NodeSet, rejection: Rejection| nodes.ones().for_each(|node| by_node[node].push(rejection.clone()));
        self.sift(arrival, &self.incoming_bonds(arrival), Some(note))?;
        Ok(by_node)
    }

    /// The scheduler's FailedScheduling message, without what it adds about preemption.
    pub fn tally(&self, arrival: &IncomingPod<'_>) -> String {
        let mut counts: Vec<(Rejection, usize)> = Vec::new();
        let count = |nodes: &NodeSet, rejection| match counts.iter_mut().find(|(known, _)| *known == rejection) {
            Some((_, count)) => *count += nodes.count_ones(..),
            None => counts.push((rejection, nodes.count_ones(..))),
        };
        let (available, mut reasons) = match self.sift(arrival, &self.incoming_bonds(arrival), Some(count)) {
            _ if self.nodes.is_empty() => return "no nodes available to schedule pods".into(),
            Ok(open) => (
                open.count_ones(..),
                counts
                    .iter()
                    .map(|(rejection, count)| format!("{count} {rejection}"))
                    .collect(),
            ),
            Err(blocked) => (0, vec![blocked.to_string()]),
        };
        reasons.sort();
        let colon = if reasons.is_empty() { "" } else { ": " };
        format!(
            "{available}/{} nodes are available{colon}{}.",
            self.nodes.len(),
            reasons.join(", ")
        )
    }

    fn sift<F>(&self, arrival: &IncomingPod<'_>, bonds: &[Bond<'c>], listener: Option<F>) -> Result<NodeSet, Blocked>
    where
        F: FnMut(&NodeSet, Rejection),
    {
        let rules = &arrival.spec.node_rules;
        let needs = self.volume_needs(arrival)?;
        let mut sieve = Sieve {
            open: complement(&self.no_nodes()),
            listener,
        };
        if let Some(named) = self.named_by(rules) {
            sieve.refuse(Rejection::NotNamed, &complement(&named));
        }
        let taints = self.taint_view(rules);
        sieve.refuse(Rejection::Cordoned, &taints.cordoned);
        if let Some(name) = &arrival.pinned_to {
            sieve.refuse(Rejection::NodeName, &self.nodes_where(|node| node.name != *name));
        }
        sieve.refuse(Rejection::Taint, &taints.repelling);
        sieve.refuse(Rejection::NodeAffinity, &complement(&self.accepted(rules)));
        if !arrival.spec.host_ports.is_empty() {
            sieve.refuse(Rejection::Ports, &self.ports_taken(arrival));
        }
        sieve.refuse_all(&self.too_full(arrival));
        if !needs.is_empty() || !arrival.pod.volumes.disks.is_empty() {
            let mut refused = HashMap::<Rejection, NodeSet>::new();
            for node in sieve.open.ones() {
                let Some(rejection) = self.volume_rejection(arrival, &needs, node) else {
                    continue;
                };
                refused.entry(rejection).or_insert_with(|| self.no_nodes()).insert(node);
            }
            sieve.refuse_all(&Vec::from_iter(refused));
        }
        self.refused_by_spread(arrival, |rejection, nodes| sieve.refuse(rejection, nodes));
        self.refused_by_affinity(arrival, bonds, |rejection, nodes| sieve.refuse(rejection, nodes));
        Ok(sieve.open)
    }

    fn ports_taken(&self, arrival: &IncomingPod<'_>) -> NodeSet {
        let listeners = self.ports.0.get_or_init(|| {
            self.cluster
                .pods()
                .filter(|pod| !pod.spec.host_ports.is_empty())
                .collect()
        });
        let clashes = |other: &Pod| {
            other
                .spec
                .host_ports
                .iter()
                .any(|held| arrival.spec.host_ports.iter().any(|wanted| wanted.clashes_with(held)))
        };
        let mut taken = self.no_nodes();
        taken.extend(
            listeners
                .iter()
                .filter(|other| clashes(other) && arrival.meets(other))
                .filter_map(|other| self.node_of(other)),
        );
        taken
    }
}
