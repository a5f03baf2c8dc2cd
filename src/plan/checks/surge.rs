//! Whether a pod's owner lets a second pod run beside it.

use crate::{
    api::SkipReason,
    cluster::{Cluster, Kind, OwnerKind, Pod, Workload, devices::ClaimSource},
    plan::{Refusal, simulation::ProjectedCluster},
};

/// Why no second pod may run beside a pod.
pub struct SurgeObstacle {
    pub message: String,
    /// Whether it is how the workload is built, so that waiting for a surge would be of no use.
    pub is_lasting: bool,
    /// The change that would remove it, or its harm.
    pub remedy: Option<&'static str>,
}

/// Whether the pod's ReplicaSet or its Deployment is missing, as from a dump of only nodes and pods.
pub fn lacks_owner(cluster: &Cluster, pod: &Pod) -> bool {
    let is_of_replica_set = pod.controller().is_some_and(|owner| owner.owner_kind().is_revision());
    let is_known = |own: Workload| cluster.owner(&own.namespace, &own.kind, &own.name).is_some();
    let is_read = |own: &Workload| own.owner_kind().is_revision() || own.owner_kind().can_surge();
    is_of_replica_set && (cluster.workload_of(pod).filter(is_read)).is_some_and(|own| !is_known(own))
}

const MORE_REPLICAS: &str = "run a second replica on another node, so that one stays Ready";
const SHARE_VOLUME: &str = "use a volume that two pods can mount, or plan for the downtime";

/// The obstacles that hold before a surge and during it.
pub fn surge_obstacle(cluster: &Cluster, pod: &Pod) -> Option<SurgeObstacle> {
    let lasting = |message, remedy| {
        Some(SurgeObstacle {
            message,
            is_lasting: true,
            remedy: Some(remedy),
        })
    };
    let passing = |message, remedy| {
        Some(SurgeObstacle {
            message,
            is_lasting: false,
            remedy,
        })
    };
    let Some(owner) = cluster.surge_owner_of(pod) else {
        return match cluster.workload_of(pod) {
            Some(workload) if workload.owner_kind() == OwnerKind::Rollout => {
                let cause = (cluster.unlisted(Kind::Rollout)).map(|cause| cause.describe(Kind::Rollout));
                lasting(
                    cause.unwrap_or_else(|| format!("{workload} was not found")),
                    "let reseat list and watch Rollouts",
                )
            }
            Some(workload) if workload.owner_kind().can_surge() || lacks_owner(cluster, pod) => {
                passing(format!("{workload} was not found"), None)
            }
            Some(workload) => lasting(format!("{workload} is not a Deployment"), MORE_REPLICAS),
            None => lasting("it has no Deployment".to_owned(), "run it as a Deployment"),
        };
    };
    let (kind, name) = (&owner.kind, &owner.name);
    if let Some(setting) = owner.forbids_surge {
        return lasting(
            format!("{kind}/{name} has {setting}"),
            "use the strategy RollingUpdate with a maxSurge above 0, if two of its pods may run at once",
        );
    }
    for claim in &pod.volumes.claims {
        match cluster.claim(&pod.namespace, claim) {
            None => return passing(format!("its claim {claim} was not found"), None),
            Some(found) if found.exclusive => {
                return lasting(format!("its claim {claim} is ReadWriteOncePod"), SHARE_VOLUME);
            }
            Some(found) if found.single_node => {
                return lasting(format!("its claim {claim} is ReadWriteOnce"), SHARE_VOLUME);
            }
            Some(_) => {}
        }
    }
    if let Some(disk) = pod.volumes.disks.iter().find(|disk| !disk.shareable) {
        return lasting(format!("only one pod can write to its disk {}", disk.id), SHARE_VOLUME);
    }
    // A claim from a template gives each pod devices of its own.
    if (pod.spec.resource_claims.iter()).any(|claim| !matches!(claim.source, ClaimSource::Template(_))) {
        return lasting(
            "its resource claims may name a device that two pods cannot share".to_owned(),
            "use a ResourceClaimTemplate, which gives each pod devices of its own",
        );
    }
    if pod.is_evacuated_on_request() {
        return lasting(
            "its controller evacuates it when it is evicted".to_owned(),
            MORE_REPLICAS,
        );
    }
    passing(format!("{kind}/{name} is paused"), Some("resume its rollout")).filter(|_| owner.paused)
}

/// Why a HorizontalPodAutoscaler might answer a surge by adding a replica, which would stay and undo the move.
///
/// It is a forecast for a surge that has not started. During one, the autoscaler's status already counts both pods.
pub fn forecast_scale_up(cluster: &Cluster, pod: &Pod) -> Option<String> {
    let owner = cluster.surge_owner_of(pod)?;
    let mut unreadable = cluster.unreadable().in_namespace(&pod.namespace);
    if let Some(object) = unreadable.find(|object| object.kind == Kind::HorizontalPodAutoscaler) {
        let name = &object.known.name;
        return Some(format!(
            "HorizontalPodAutoscaler/{name} cannot be read, and might add a replica"
        ));
    }
    let (name, metric) = cluster
        .pod_autoscalers(&pod.namespace)
        .filter(|autoscaler| autoscaler.target_kind == owner.kind && autoscaler.target_name == owner.name)
        .filter_map(|autoscaler| Some((&autoscaler.name, autoscaler.scales_up_with_extra_pod(owner.replicas)?)))
        .min_by_key(|(name, _)| *name)?;
    Some(format!(
        "HorizontalPodAutoscaler/{name} would count both pods and add a replica, with {} at {:.0}% of its target",
        metric.name,
        metric.ratio * 100.0
    ))
}

/// A rollout would pass a released pod by, so this holds even for strategies that may touch unsettled workloads.
pub fn check_no_rollout(projected: &ProjectedCluster<'_>, pod: &Pod) -> Result<(), Refusal> {
    let cluster = &projected.cluster;
    // A controller's status is off for a moment after each move.
    let is_rolling = |workload: &_| is_rolling_out(cluster, pod, !projected.with_moves_in_flight.contains(workload));
    cluster.workload_of(pod).filter(is_rolling).map_or(Ok(()), |workload| {
        let message = format!("{workload} is rolling out, scaling or being deleted, so no surge can start");
        Err(Refusal::new(SkipReason::UnsettledWorkload, message))
    })
}

/// Whether an owner that can surge is rolling out, scaling or being deleted. Its ReplicaSets tell, and so may its status.
pub fn is_rolling_out(cluster: &Cluster, pod: &Pod, trusts_status: bool) -> bool {
    let (Some(workload), Some(owner)) = (cluster.workload_of(pod), cluster.surge_owner_of(pod)) else {
        return false;
    };
    let has_all_replicas = cluster
        .controller_of(pod)
        .is_some_and(|set| set.replicas == owner.replicas && !set.deleting);
    let revisions = cluster.replica_sets_of(&workload).filter(|set| set.replicas > 0);
    owner.deleting || (trusts_status && owner.rolling) || !has_all_replicas || revisions.count() > 1
}
