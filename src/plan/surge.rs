//! Whether a pod's owner lets a second pod run beside it.

use super::{Refusal, projected::ProjectedCluster};
use crate::{
    api::SkipReason,
    cluster::{Cluster, Owner, Pod},
};

/// The pod's Deployment, or why a surge is impossible for as long as the workload is set up as it is.
pub fn check_owner_allows_surge<'c>(cluster: &'c Cluster, pod: &Pod) -> Result<&'c Owner, String> {
    let Some(deployment) = cluster.deployment_of(pod) else {
        return Err(match cluster.workload_of(pod) {
            Some(workload) if workload.kind == "Deployment" => format!("{workload} was not found"),
            Some(workload) => format!("{workload} is not a Deployment"),
            None => "it has no Deployment".to_owned(),
        });
    };
    let name = &deployment.name;
    if let Some(setting) = deployment.forbids_surge {
        return Err(format!("Deployment/{name} has {setting}"));
    }
    if deployment.paused {
        return Err(format!("Deployment/{name} is paused"));
    }
    for claim in &pod.volumes.claims {
        let fault = match cluster.claim(&pod.namespace, claim) {
            None => "was not found",
            Some(found) if found.exclusive => "is ReadWriteOncePod",
            Some(found) if found.single_node => "is ReadWriteOnce",
            Some(_) => continue,
        };
        return Err(format!("its claim {claim} {fault}"));
    }
    if let Some(disk) = pod.volumes.disks.iter().find(|disk| !disk.shareable) {
        return Err(format!("only one pod can write to its disk {}", disk.id));
    }
    if pod.spec.has_resource_claims {
        return Err("its resource claims may name a device that two pods cannot share".to_owned());
    }
    Ok(deployment)
}

/// A rollout would pass a released pod by, so this holds even for strategies that may touch unsettled workloads.
pub fn check_no_rollout(projected: &ProjectedCluster<'_>, pod: &Pod) -> Result<(), Refusal> {
    let cluster = &projected.cluster;
    let (Some(workload), Some(deployment)) = (cluster.workload_of(pod), cluster.deployment_of(pod)) else {
        return Ok(());
    };
    let holds_all_replicas = cluster
        .controller_of(pod)
        .is_some_and(|set| set.replicas == deployment.replicas && !set.deleting);
    let revisions = cluster.replica_sets_of(&workload).filter(|set| set.replicas > 0);
    if deployment.deleting || deployment.rolling || !holds_all_replicas || revisions.count() > 1 {
        let message = format!("{workload} is rolling out, scaling or being deleted, so no surge can start");
        return Err(Refusal::new(SkipReason::UnsettledWorkload, message));
    }
    Ok(())
}
