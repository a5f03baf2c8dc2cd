//! Leaves alone the pods whose fate depends on something that reseat does not model, or may not list.

use crate::{
    api::{SkipReason, Surge},
    cluster::{Cluster, Kind, NODE_POOL_LABEL, Pod, Rule, Unlisted},
    plan::{
        Refusal,
        simulation::{Entry, ProjectedCluster},
    },
    scheduler::{IncomingPod, Scheduler},
};

/// Refuses a pod whose replacement, or which itself if it is Pending, the scheduler would place by unknown rules.
pub fn check_scheduling(cluster: &Cluster, pod: &Pod) -> Result<(), Refusal> {
    if let Some(group) = pod.gang().filter(|_| pod.is_active()) {
        let message = format!("it belongs to the gang {group}, and reseat does not model gang scheduling");
        return Err(Refusal::new(SkipReason::Gang, message));
    }
    let needs_new_volume =
        pod.is_active() && (!pod.volumes.ephemeral.is_empty() || (pod.node.is_none() && pod.has_placed_volumes()));
    let needs_driver =
        pod.is_active() && pod.has_placed_volumes() && cluster.version().has(Rule::MissingDriversAreChecked);
    check_listed(cluster, |kind| match kind {
        Kind::CsiStorageCapacity => needs_new_volume,
        Kind::CsiDriver => needs_new_volume || needs_driver,
        _ => false,
    })
}

/// Refuses a pod if it is unknown where it would get its devices.
pub fn check_devices(scheduler: &Scheduler<'_>, incoming: &IncomingPod<'_>) -> Result<(), Refusal> {
    let (cluster, pod) = (scheduler.cluster, incoming.pod);
    if !cluster.needs_devices(pod) && pod.generated_claims.is_empty() {
        return Ok(());
    }
    check_listed(cluster, Kind::is_about_devices)?;
    let needs = scheduler.device_needs(incoming);
    needs
        .map(drop)
        .map_err(|obstacle| Refusal::new(SkipReason::ResourceClaims, obstacle.to_string()))
}

pub fn check_listed(cluster: &Cluster, depends_on: impl Fn(Kind) -> bool) -> Result<(), Refusal> {
    match cluster.forbidden_kinds().find(|kind| depends_on(*kind)) {
        Some(kind) => Err(Refusal::new(
            SkipReason::MissingPermission,
            Unlisted::Forbidden.describe(kind),
        )),
        None => Ok(()),
    }
}

/// What an entry's message says about the gaps that concern no pod in particular.
pub fn caveats(projected: &ProjectedCluster<'_>, entry: &Entry<'_>) -> Vec<String> {
    let cluster = &projected.cluster;
    let has_pools =
        || (entry.nodes.ones()).any(|node| cluster.nodes()[node].node.labels.named(NODE_POOL_LABEL).is_some());
    let unchecked = cluster.forbidden_kinds().filter(|kind| match kind {
        Kind::ResourceQuota => true,
        Kind::HorizontalPodAutoscaler => entry.surge != Surge::Never,
        Kind::NodePool => !entry.strategy.is_clean_up() && has_pools(),
        _ => false,
    });
    let unchecked = unchecked.map(|kind| format!("{}, so those are not checked", Unlisted::Forbidden.describe(kind)));
    unchecked.chain(cluster.version().note()).collect()
}
