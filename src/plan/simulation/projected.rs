//! The cluster as a plan assumes it: with the moves in flight already finished.

use std::sync::Arc;

use chrono::TimeDelta;
use hashbrown::HashSet;

use super::{entry::Entry, new_nodes::NewNodes};
use crate::{
    cluster::{Cluster, Kind, Object, Pod, PodId, Sym, Workload, devices::ResourceClaim},
    plan::{InFlightMove, Request},
};

/// A pod that seems up to this much older than a run may be younger: its timestamp has whole seconds, by another clock.
const CLOCK_SKEW: TimeDelta = TimeDelta::seconds(30);

/// What has become of the pods that were evicted and have yet to stop.
#[derive(Clone, Copy, PartialEq)]
pub enum EvictedPods {
    /// As they will be by the time that a planned move needs their room.
    Gone,
    /// As the scheduler finds them now.
    Stopping,
}

pub struct ProjectedCluster<'r> {
    /// Its own `cluster` is the one without these changes.
    pub request: Request<'r>,
    pub cluster: Cluster,
    pub entries: Vec<Entry<'r>>,
    /// The workloads that have a move under way, in any run.
    pub with_moves_in_flight: HashSet<Workload>,
    pub new_nodes: NewNodes,
    replacements: HashSet<PodId>,
}

impl<'r> ProjectedCluster<'r> {
    pub fn new(request: &Request<'r>, evicted_pods: EvictedPods) -> Self {
        let (history, mut cluster) = (request.history, request.cluster.clone());
        let mut replacements: HashSet<PodId> = history
            .in_flight
            .iter()
            .filter_map(|step| finish(&mut cluster, step, evicted_pods, request))
            .collect();
        let earlier = history
            .evictions
            .iter()
            .filter_map(|made| cluster.pod(&made.namespace, made.replacement.as_ref()?));
        replacements.extend(earlier.map(|pod| pod.id));
        if evicted_pods == EvictedPods::Gone && !history.goals.is_empty() {
            remove_evicted_pods(&mut cluster, request);
        }
        if evicted_pods == EvictedPods::Gone {
            let in_flight = history
                .in_flight
                .iter()
                .map(|step| (&step.pod.namespace, &*step.pod.name));
            let moved = in_flight.chain(history.evictions.iter().map(|made| (&made.namespace, &*made.pod)));
            moved.for_each(|(namespace, name)| free_devices(&mut cluster, namespace, name));
        }
        remove_own_placeholders(&mut cluster, request);
        Self {
            new_nodes: NewNodes::default(),
            request: *request,
            entries: (0..request.policy.strategies.len())
                .map(|index| Entry::new(request, index))
                .collect(),
            with_moves_in_flight: history
                .in_flight
                .iter()
                .filter_map(|step| cluster.workload_of(&step.pod))
                .collect(),
            cluster,
            replacements,
        }
    }

    /// Says which of the cluster's nodes do not exist yet. Those are in the scope of one entry only.
    pub fn offer(&mut self, new_nodes: NewNodes) {
        for entry in self
            .entries
            .iter_mut()
            .filter(|entry| Some(entry.index) != new_nodes.entry)
        {
            let ids = new_nodes.offers.keys().filter_map(|name| self.cluster.node_id(name));
            ids.for_each(|node| entry.nodes.remove(node));
        }
        self.new_nodes = new_nodes;
    }

    /// Whether the pod is left to a later run. Otherwise a run could chase its own replacements for ever.
    pub fn is_new_in_this_run(&self, pod: &Pod) -> bool {
        let after_start = self
            .request
            .history
            .started
            .is_some_and(|started| pod.created > Some(started));
        let at_start = self
            .request
            .history
            .baseline
            .as_ref()
            .and_then(|baseline| baseline.young_pods.as_ref());
        let unseen = at_start.is_some_and(|uids| self.is_young(pod) && !uids.contains(&pod.uid));
        after_start || unseen || self.replacements.contains(&pod.id)
    }

    pub fn young_pods(&self) -> HashSet<Box<str>> {
        let pods = self
            .request
            .history
            .started
            .into_iter()
            .flat_map(|_| self.request.cluster.pods());
        pods.filter(|pod| self.is_young(pod))
            .map(|pod| pod.uid.clone())
            .collect()
    }

    fn is_young(&self, pod: &Pod) -> bool {
        self.request
            .history
            .started
            .is_some_and(|started| pod.created > Some(started - CLOCK_SKEW))
    }

    /// The projected cluster's copy of a pod, unless that is gone or has a successor of the same name.
    pub fn find(&self, pod: &Pod) -> Option<&Arc<Pod>> {
        self.cluster
            .pod(&pod.namespace, &pod.name)
            .filter(|found| found.uid == pod.uid)
    }
}

/// Ends the old pod and makes its replacement Ready. Returns the replacement.
fn finish(
    cluster: &mut Cluster,
    step: &InFlightMove,
    evicted_pods: EvictedPods,
    request: &Request<'_>,
) -> Option<PodId> {
    let (old, namespace) = (&step.pod, &step.pod.namespace);
    if let Some(present) = cluster
        .pod(namespace, &old.name)
        .filter(|pod| pod.uid == old.uid)
        .cloned()
    {
        match evicted_pods {
            EvictedPods::Gone => cluster.remove(Kind::Pod, namespace, &old.name),
            EvictedPods::Stopping => cluster.insert(Object::Pod(Pod {
                deleted: Some(request.now),
                ..Pod::clone(&present)
            })),
        }
    }
    let known = step.replacement.as_ref().and_then(|name| cluster.pod(namespace, name));
    let replacement = match known.filter(|pod| pod.uid != old.uid && pod.is_active()) {
        Some(pod) => pod.running_on(pod.node.clone().or_else(|| step.assumed.clone())),
        None if old.is_finished() || old.controller().is_none() => return None,
        None => old.twin_on(step.assumed.clone()),
    };
    let name = replacement.name.clone();
    cluster.insert(Object::Pod(replacement));
    Some(cluster.pod(namespace, &name)?.id)
}

/// A node that the run has launched is empty until it gets a workload's pod.
fn remove_own_placeholders(cluster: &mut Cluster, request: &Request<'_>) {
    let launched = request.history.new_nodes.iter().filter_map(|new| new.node.as_deref());
    let states = launched.filter_map(|name| request.cluster.nodes().get(request.cluster.node_id(&name.into())?));
    for pod in states.flat_map(|state| &state.pods).filter(|pod| pod.is_placeholder()) {
        cluster.remove(Kind::Pod, &pod.namespace, &pod.name);
    }
}

/// A goal counts on the room of the pods that it has moved, however long they take to stop.
fn remove_evicted_pods(cluster: &mut Cluster, request: &Request<'_>) {
    for made in &request.history.evictions {
        if (cluster.pod(&made.namespace, &made.pod)).is_some_and(|pod| pod.is_terminating()) {
            cluster.remove(Kind::Pod, &made.namespace, &made.pod);
        }
    }
}

/// Deallocates the claims that only this pod had, if it has gone. The control plane does that a moment later.
fn free_devices(cluster: &mut Cluster, namespace: &Sym, pod: &str) {
    let has_gone = |(name, uid): &(Sym, Sym)| {
        name == pod && cluster.pod(namespace, name).is_none_or(|own| *own.uid != *uid.as_str())
    };
    let unused = (cluster.resource_claims(namespace))
        .filter(|(_, claim)| matches!(&claim.consumers[..], [only] if has_gone(only)));
    let freed = unused.map(|(name, claim)| {
        let claim = ResourceClaim {
            allocation: None,
            consumers: Vec::new(),
            ..claim.clone()
        };
        Object::ResourceClaim(namespace.clone(), name.clone(), claim)
    });
    freed
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|claim| cluster.insert(claim));
}
