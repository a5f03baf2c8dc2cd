//! Leaves alone whatever an object that cannot be decoded might affect, and nothing else.
//!
//! An object of one namespace affects pods of other namespaces only by hiding what is free: a pod on its node, a
//! ResourceClaim among the devices, and a CSIStorageCapacity in storage.

use crate::{
    api::{SkipReason, Strategy},
    cluster::{Cluster, Kind, NodeId, OwnerRef, Pod, Relations, Sym, Unreadable},
    plan::{
        Refusal, Request,
        simulation::{Entry, Simulation},
    },
    scheduler::IncomingPod,
};

/// Refuses a pod if a decision about it would depend on an unreadable object.
pub fn check_pod(request: &Request<'_>, entry: &Entry<'_>, pod: &Pod) -> Result<(), Refusal> {
    let (cluster, unreadable) = (request.cluster, request.cluster.unreadable());
    if unreadable.is_empty() {
        return Ok(());
    }
    let threshold_class = || {
        let threshold = entry.protect.priority_threshold.as_ref()?;
        unreadable.cluster_scoped(Kind::PriorityClass, &threshold.class_name.as_deref()?.into())
    };
    let needs_node_load = matches!(
        entry.strategy,
        Strategy::LowNodeUtilization(_) | Strategy::HighNodeUtilization(_) | Strategy::Consolidate(_)
    );
    let hidden_load = || unreadable.pod_on_node(pod.node.as_ref().filter(|_| needs_node_load)?);
    match unreadable_dependency(cluster, pod)
        .or_else(threshold_class)
        .or_else(hidden_load)
    {
        Some(object) => Err(refusal(request, object)),
        None => Ok(()),
    }
}

/// The object that makes it unknown whether the pod's replacement would fit on this node.
pub fn on_destination<'c>(sim: &Simulation<'c>, pod: &Pod, node: NodeId) -> Option<&'c Unreadable> {
    let matters = |object: &&Unreadable| object.kind == Kind::Pod || pod.claim_names().next().is_some();
    sim.projected
        .cluster
        .unreadable()
        .on_node(sim.name_of(node))
        .find(matters)
}

/// Refuses a clean-up if the replacement seems to fit only on nodes whose free capacity is unknown.
pub fn check_room(sim: &Simulation<'_>, incoming: &IncomingPod<'_>, to_other_node: bool) -> Result<(), Refusal> {
    if sim.projected.cluster.unreadable().is_empty() {
        return Ok(());
    }
    let source = sim.scheduler.node_of(incoming.pod);
    let feasible = sim.scheduler.feasible(&incoming.after_old_pod());
    let mut first_obstacle = None;
    for node in feasible.ones().filter(|node| !to_other_node || Some(*node) != source) {
        // On its own node, the replacement takes the room that the old pod frees.
        match on_destination(sim, incoming.pod, node).filter(|_| Some(node) != source) {
            Some(object) => first_obstacle = first_obstacle.or(Some(object)),
            None => return Ok(()),
        }
    }
    first_obstacle.map_or(Ok(()), |object| Err(refusal(&sim.projected.request, object)))
}

pub fn refusal(request: &Request<'_>, object: &Unreadable) -> Refusal {
    Refusal::new(SkipReason::UnreadableObject, describe_unreadable(request, object))
}

/// Names the object and its fault, unless it is in a namespace that the request may not name.
pub fn describe_unreadable(request: &Request<'_>, object: &Unreadable) -> String {
    let namespace = object.known.namespace.as_str();
    let may_name = |allowed: &[String]| namespace.is_empty() || allowed.iter().any(|name| name == namespace);
    let place = object
        .known
        .node
        .as_ref()
        .map(|node| format!(" (on node {node})"))
        .unwrap_or_default();
    if request.namespaces.is_none_or(may_name) {
        format!("{object}{place}")
    } else {
        format!("a {} of another namespace cannot be read{place}", object.kind)
    }
}

/// An unreadable object on which the pod's protections or placement depend, under any strategy.
pub fn unreadable_dependency<'c>(cluster: &'c Cluster, pod: &Pod) -> Option<&'c Unreadable> {
    let unreadable = cluster.unreadable();
    if unreadable.is_empty() {
        return None;
    }
    let mut in_namespace = unreadable.in_namespace(&pod.namespace);
    in_namespace
        .find(|object| affects_pod_of_its_namespace(cluster, object, pod))
        .or_else(|| unreadable.cluster_scoped(Kind::Namespace, &pod.namespace))
        .or_else(|| node_of_workload(cluster, pod))
        .or_else(|| storage(cluster, pod))
        .or_else(|| devices_and_drivers(cluster, pod))
}

fn affects_pod_of_its_namespace(cluster: &Cluster, object: &Unreadable, pod: &Pod) -> bool {
    let (name, relations) = (&object.known.name, object.known.relations.as_ref());
    let is_of_workload = |relations: &Relations| {
        let controller = relations.controller.as_ref();
        controller.is_some_and(|controller| is_part_of_workload(cluster, controller, pod))
    };
    match object.kind {
        // Its selector is unknown. A budget might protect any pod, and a Service decides the default spreading.
        Kind::PodDisruptionBudget | Kind::Service | Kind::ResourceQuota => true,
        Kind::Job => pod.job_name() == Some(name),
        Kind::PersistentVolumeClaim => pod.claim_names().any(|claim| claim == *name),
        Kind::Pod => relations.is_none_or(|other| is_of_workload(other) || rules_select(pod, other)),
        kind if kind.is_owner() => {
            let is_object = |kind: &Sym, other: &Sym| kind == <&str>::from(object.kind) && other == name;
            pod.controller().is_some_and(|owner| is_object(&owner.kind, &owner.name))
                || cluster.workload_of(pod).is_some_and(|top| is_object(&top.kind, &top.name))
                // It might be another revision of the pod's Deployment.
                || (object.kind == Kind::ReplicaSet && relations.is_none_or(is_of_workload))
        }
        _ => false,
    }
}

/// Whether the reference is to the pod's workload, or to one of that workload's ReplicaSets.
fn is_part_of_workload(cluster: &Cluster, reference: &OwnerRef, pod: &Pod) -> bool {
    let is_named = |kind: &Sym, name: &Sym| reference.kind == *kind && reference.name == *name;
    cluster.workload_of(pod).is_some_and(|workload| {
        is_named(&workload.kind, &workload.name)
            || cluster
                .replica_sets_of(&workload)
                .any(|set| is_named(&set.kind, &set.name))
    })
}

/// Whether one of the pod's spread constraints or affinity terms counts a pod with these labels.
fn rules_select(pod: &Pod, Relations { labels, .. }: &Relations) -> bool {
    let spec = &pod.spec;
    let mut spread = spec.spread.iter().filter_map(|constraint| constraint.selector.as_ref());
    let required = spec.required_affinity.iter().chain(&spec.required_anti_affinity);
    let mut terms = required.chain(spec.preferred_affinity.iter().map(|(term, _)| term));
    spread.any(|selector| selector.matches(labels)) || terms.any(|term| term.selects(labels))
}

/// The pod's own node, or that of another replica, without which the workload's spread is unknown.
fn node_of_workload<'c>(cluster: &'c Cluster, pod: &Pod) -> Option<&'c Unreadable> {
    let node_of = |pod: &Pod| {
        let missing = pod.node.as_ref().filter(|name| cluster.node(name).is_none())?;
        cluster.unreadable().cluster_scoped(Kind::Node, missing)
    };
    node_of(pod).or_else(|| {
        // Looking at every replica for every candidate is costly, and an unreadable node is rare.
        let mut cluster_scoped = cluster.unreadable().in_namespace(&Sym::default());
        cluster_scoped.find(|object| object.kind == Kind::Node)?;
        let replicas = cluster
            .pods_of(&cluster.workload_of(pod)?)
            .filter(|other| other.is_active());
        replicas
            .filter_map(|other| node_of(other))
            .min_by_key(|node| &node.known.name)
    })
}

/// The volume or the storage class of one of the pod's claims.
fn storage<'c>(cluster: &'c Cluster, pod: &Pod) -> Option<&'c Unreadable> {
    let find = |kind, name: &Option<Sym>| cluster.unreadable().cluster_scoped(kind, name.as_ref()?);
    pod.claim_names().find_map(|name| {
        let claim = cluster.claim(&pod.namespace, &name)?;
        find(Kind::PersistentVolume, &claim.volume).or_else(|| find(Kind::StorageClass, &claim.class))
    })
}

/// Any of these may offer, hold or rule out what the pod needs, whichever namespace it is in.
fn devices_and_drivers<'c>(cluster: &'c Cluster, pod: &Pod) -> Option<&'c Unreadable> {
    let needs_devices = cluster.needs_devices(pod) || !pod.generated_claims.is_empty();
    if !needs_devices && pod.volumes.ephemeral.is_empty() {
        return None;
    }
    cluster.unreadable().iter().find(|object| match object.kind {
        Kind::ResourceClaimTemplate => needs_devices && object.known.namespace == pod.namespace,
        Kind::CsiDriver | Kind::CsiStorageCapacity => !pod.volumes.ephemeral.is_empty(),
        kind => needs_devices && kind.is_about_devices(),
    })
}
