//! The protections, which keep a pod from being evicted by any strategy.

use chrono::{DateTime, Utc};
use wildmatch::WildMatch;

use super::{availability, jobs, resize, tenant, unmodelled, unreadable};
use crate::{
    api::{GoDuration, LocalStorage, Method, Protect, SkipReason},
    cluster::{Cluster, Kind, LocalKind, Pod, PodPhase, Sym},
    plan::{
        Refusal, count,
        simulation::{Entry, Simulation},
    },
};

/// The emptyDir volumes that Istio, Linkerd and Consul inject. They hold only sockets and data that a new proxy fetches again.
const MESH_VOLUMES: [&str; 12] = [
    "istio-envoy",
    "istio-data",
    "istio-certs",
    "workload-socket",
    "credential-socket",
    "workload-certs",
    "gke-workload-certificate",
    "linkerd-identity-end-entity",
    "linkerd-proxy-init-xtables-lock",
    "consul-connect-inject-data",
    "consul-mesh-inject-data",
    "kuma-sidecar-tmp",
];

fn refuse(reason: SkipReason, message: impl AsRef<str>) -> Result<(), Refusal> {
    Err(Refusal::new(reason, message.as_ref()))
}

pub fn check(sim: &Simulation<'_>, entry: &Entry<'_>, pod: &Pod, method: Method) -> Result<(), Refusal> {
    let (protect, cluster) = (&entry.protect, &sim.projected.cluster);
    opt_outs_and_system_pods(sim, protect, pod)?;
    if pod.is_operator() && !entry.strategy.vacates_nodes() {
        return refuse(
            SkipReason::OptedOut,
            "it runs reseat, which moves itself only to empty a node",
        );
    }
    unreadable::check_pod(&sim.projected.request, entry, pod)?;
    priority(cluster, protect, pod, method)?;
    // The evict annotation turns off only the protections of the pod's own data and availability.
    if pod.annotations.evict.is_none() {
        ownership(entry, pod)?;
        // On a node that is about to end, the pod loses all that these keep whether or not it is moved.
        if !cluster.is_on_ending_node(pod, sim.projected.request.now) {
            storage(cluster, protect, pod)?;
            if protect.resized_pods != Some(false) {
                resize::check(cluster, pod)?;
            }
            age(sim, protect, pod)?;
        }
        last_job_attempt(sim, protect, pod)?;
        if protect.pods_without_pdb == Some(true) && cluster.budgets_of(pod).next().is_none() {
            return refuse(SkipReason::NoPdb, "no PodDisruptionBudget selects it");
        }
    }
    tenant::check_time(cluster, protect, pod, sim.projected.request.now)?;
    if !cluster.is_on_ending_node(pod, sim.projected.request.now) {
        tenant::check_method(cluster, protect, pod, method)?;
    }
    availability::check_none_released(sim, pod)?;
    availability::check_lower_ordinals(sim, pod)?;
    if !entry.strategy.is_clean_up() && protect.unsettled_workloads != Some(false) {
        availability::check_settled(sim, pod)?;
    }
    // No client depends on the operator, and its successor resumes the run.
    if pod.annotations.evict.is_none() && !pod.is_operator() {
        replicas(sim, entry, pod, method)
    } else {
        Ok(())
    }
}

/// The annotation that forbids the pod's eviction, if it has one.
pub fn opt_out(protect: &Protect, pod: &Pod, now: DateTime<Utc>) -> Option<&'static str> {
    let annotations = &pod.annotations;
    let is_false = |value: &Option<Sym>| {
        value
            .as_ref()
            .is_some_and(|value| value.trim().eq_ignore_ascii_case("false"))
    };
    let heeds_autoscalers = protect.do_not_disrupt != Some(false);
    match () {
        () if is_false(&annotations.evict) => Some("descheduler.alpha.kubernetes.io/evict=false"),
        () if annotations.prefer_no_eviction.is_some() && protect.prefer_no_eviction != Some(false) => {
            Some("descheduler.alpha.kubernetes.io/prefer-no-eviction")
        }
        () if heeds_autoscalers && pod.forbids_disruption(now) => Some("karpenter.sh/do-not-disrupt"),
        () if heeds_autoscalers && is_false(&annotations.safe_to_evict) => {
            Some("cluster-autoscaler.kubernetes.io/safe-to-evict=false")
        }
        () if heeds_autoscalers && pod.must_run_to_completion() => {
            Some("cluster-autoscaler.kubernetes.io/safe-to-evict=on-completion")
        }
        () => None,
    }
}

fn opt_outs_and_system_pods(sim: &Simulation<'_>, protect: &Protect, pod: &Pod) -> Result<(), Refusal> {
    match opt_out(protect, pod, sim.projected.request.now) {
        Some(annotation) => refuse(SkipReason::OptedOut, format!("it is annotated {annotation}")),
        None if pod.is_static() => refuse(SkipReason::StaticPod, "it is a static pod"),
        None if protect.daemon_set_pods != Some(false) && pod.is_daemon() => {
            refuse(SkipReason::DaemonSet, "it belongs to a DaemonSet")
        }
        None if pod.spec.has_eviction_responders && !pod.is_finished() => refuse(
            SkipReason::EvictionResponders,
            "it has spec.evictionResponders, which the Eviction API would bypass",
        ),
        None => Ok(()),
    }
}

fn is_protected_as_critical(protect: &Protect, pod: &Pod) -> bool {
    protect.system_critical_pods != Some(false) && pod.is_system_critical() && !pod.is_operator()
}

/// Whether the pod is system-critical, and may move only if its replacement starts first.
pub fn moves_by_surge_only(protect: &Protect, pod: &Pod) -> bool {
    is_protected_as_critical(protect, pod) && protect.system_critical_pods_in_surge == Some(false)
}

fn priority(cluster: &Cluster, protect: &Protect, pod: &Pod, method: Method) -> Result<(), Refusal> {
    let own = pod.spec.priority;
    if moves_by_surge_only(protect, pod) {
        if method == Method::EvictFirst {
            return refuse(
                SkipReason::Priority,
                "it is system-critical, and so moves only by a surge",
            );
        }
    } else if is_protected_as_critical(protect, pod) {
        return refuse(SkipReason::Priority, "it is system-critical");
    }
    let Some(threshold) = &protect.priority_threshold else {
        return Ok(());
    };
    let class = threshold.class_name.as_deref().unwrap_or_default();
    match threshold.value.or_else(|| cluster.priority_class(class)) {
        Some(lowest) if own < lowest => Ok(()),
        Some(lowest) => refuse(
            SkipReason::Priority,
            format!("its priority {own} is not below the threshold {lowest}"),
        ),
        None => refuse(
            SkipReason::Priority,
            format!("the threshold's PriorityClass {class} does not exist"),
        ),
    }
}

fn ownership(entry: &Entry<'_>, pod: &Pod) -> Result<(), Refusal> {
    let protect = &entry.protect;
    let Some(owner) = pod.controller() else {
        let released = pod.health.phase == PodPhase::Failed && protect.failed_bare_pods == Some(false);
        return if released {
            Ok(())
        } else {
            refuse(SkipReason::NoController, "no controller would replace it")
        };
    };
    let kind = owner.kind.as_str();
    let movable = match &protect.movable_owners {
        Some(kinds) => kinds.iter().any(|listed| listed == "*" || listed == kind),
        // A DaemonSet's pod comes this far only if its own protection was turned off.
        None => owner.owner_kind().keeps_replicas() || owner.owner_kind().runs_one_pod_per_node(),
    };
    if movable || entry.strategy.is_clean_up() {
        return Ok(());
    }
    refuse(
        SkipReason::UnmovableOwner,
        format!("its owner's kind, {kind}, is not in protect.movableOwners"),
    )
}

fn storage(cluster: &Cluster, protect: &Protect, pod: &Pod) -> Result<(), Refusal> {
    let volumes = &pod.volumes;
    let declared_safe = |name: &Sym| {
        let listed = pod.annotations.safe_local_volumes.as_ref();
        (pod.annotations.safe_to_evict.as_ref()).is_some_and(|value| value == "true")
            || listed.is_some_and(|names| names.split(',').any(|safe| name == safe.trim()))
    };
    let is_scratch =
        |name: &Sym| (protect.scratch_volumes.iter().flatten()).any(|pattern| WildMatch::new(pattern).matches(name));
    let keeps = |(name, kind): &&(Sym, LocalKind)| match (protect.local_storage.unwrap_or_default(), kind) {
        (_, LocalKind::DiskEmptyDir | LocalKind::MemoryEmptyDir) if is_scratch(name) => false,
        (LocalStorage::All, _) | (LocalStorage::HostPath, LocalKind::HostPath) => true,
        (LocalStorage::Data, LocalKind::HostPath) => !declared_safe(name),
        (LocalStorage::Data, LocalKind::DiskEmptyDir) => !declared_safe(name) && !MESH_VOLUMES.contains(&name.as_str()),
        _ => false,
    };
    if let Some((name, kind)) = volumes.local.iter().find(keeps) {
        let kind = if *kind == LocalKind::HostPath {
            "hostPath"
        } else {
            "emptyDir"
        };
        return refuse(SkipReason::LocalStorage, format!("it has the {kind} volume {name}"));
    }
    if protect.pvcs == Some(true) {
        let classes = protect.pvc_storage_classes.as_deref().unwrap_or_default();
        let ephemeral = volumes
            .ephemeral
            .iter()
            .map(|volume| Sym::from(format!("{}-{volume}", pod.name).as_str()));
        let guarded = |name: &Sym| {
            let class = cluster
                .claim(&pod.namespace, name)
                .and_then(|claim| claim.class.as_ref());
            classes.is_empty() || class.is_none_or(|class| classes.iter().any(|listed| class == listed.as_str()))
        };
        if let Some(name) = volumes.claims.iter().cloned().chain(ephemeral).find(guarded) {
            return refuse(SkipReason::PersistentVolumeClaim, format!("it uses the claim {name}"));
        }
    }
    if protect.resource_claims == Some(true) && pod.has_resource_claims() {
        return refuse(SkipReason::ResourceClaims, "it has resource claims");
    }
    Ok(())
}

fn age(sim: &Simulation<'_>, protect: &Protect, pod: &Pod) -> Result<(), Refusal> {
    let Some(least) = protect.min_pod_age.filter(|least| *least > GoDuration::default()) else {
        return Ok(());
    };
    // A pod that never started would otherwise be too young for ever, and out of clean-up's reach.
    match pod.started.or(pod.created) {
        Some(since) if sim.projected.request.now - since >= least.get() => Ok(()),
        _ => refuse(SkipReason::TooYoung, format!("it started less than {least} ago")),
    }
}

fn last_job_attempt(sim: &Simulation<'_>, protect: &Protect, pod: &Pod) -> Result<(), Refusal> {
    if protect.last_job_attempt == Some(false) || pod.job_name().is_none() || !pod.is_active() {
        return Ok(());
    }
    unmodelled::check_listed(&sim.projected.cluster, |kind| kind == Kind::Job)?;
    jobs::failure_by_eviction(sim, pod).map_or(Ok(()), |failure| refuse(SkipReason::WouldFailJob, failure))
}

fn replicas(sim: &Simulation<'_>, entry: &Entry<'_>, pod: &Pod, method: Method) -> Result<(), Refusal> {
    let Some(status) = sim.workload_status(pod).filter(|_| pod.is_active()) else {
        return Ok(());
    };
    let (workload, least) = (&status.workload, entry.protect.min_replicas.unwrap_or(0) as usize);
    if status.active < least {
        let replicas = count(status.active, "replica");
        return refuse(
            SkipReason::TooFewReplicas,
            format!("{workload} has {replicas}; protect.minReplicas is {least}"),
        );
    }
    let is_covered =
        !entry.strategy.is_clean_up() || (entry.protect.keeps_last_ready_replica_in_clean_up() && is_service(pod));
    if method == Method::EvictFirst && is_covered && is_last_ready_replica(sim, entry, pod) {
        return refuse(
            SkipReason::LastReadyReplica,
            format!("it is the only Ready pod of {workload}"),
        );
    }
    Ok(())
}

/// False if the entry does not protect such pods.
pub fn is_last_ready_replica(sim: &Simulation<'_>, entry: &Entry<'_>, pod: &Pod) -> bool {
    entry.protect.last_ready_replica != Some(false) && is_only_ready_pod(sim, pod)
}

/// Whether the move leaves a workload that serves requests without a Ready pod.
pub fn causes_downtime(sim: &Simulation<'_>, pod: &Pod, method: Method) -> bool {
    method == Method::EvictFirst && is_service(pod) && !pod.is_evacuated_on_request() && is_only_ready_pod(sim, pod)
}

pub fn is_only_ready_pod(sim: &Simulation<'_>, pod: &Pod) -> bool {
    pod.is_ready() && (sim.workload_status(pod)).is_some_and(|status| status.ready <= 1)
}

/// Nobody depends on a Job's pod being Ready, and ending one that hangs is what a clean-up is for.
fn is_service(pod: &Pod) -> bool {
    pod.job_name().is_none() && !pod.is_operator()
}
