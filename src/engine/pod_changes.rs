//! Sends the requests of the executor's changes to pods.

use k8s_openapi::api::apps::v1::ReplicaSet;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams},
};

use super::{
    CallError, call, eviction,
    live_pod::{self, pods},
    persist,
};
use crate::{
    api::SkipReason,
    cluster::{Sym, marks::NOMINATION_GATE},
    executor::{
        EvictionAnswer, PatchFailure, PodChange, PodRef,
        patch::{self, MetadataEdit, PodRequest, PodStep},
    },
    plan::Refusal,
};

pub async fn apply(client: &Client, change: &PodChange) -> Result<(), PatchFailure> {
    for PodStep {
        pod,
        request,
        if_failed,
    } in change.steps()
    {
        match (send(client, pod, request).await, if_failed) {
            (Err(failure), Some(warning)) => tracing::warn!(pod = pod.key(), error = failure.message(), "{warning}"),
            (result, _) => result?,
        }
    }
    Ok(())
}

/// The namespace's pods that have reseat's gate, whatever the cache shows, each with the UID of its controller.
pub async fn gated_pods(client: &Client, namespace: &Sym) -> Result<Vec<(PodRef, String)>, PatchFailure> {
    let unscheduled = ListParams::default().fields("spec.nodeName=");
    let listed = call(pods(client, namespace).list(&unscheduled))
        .await
        .map_err(failure_of)?;
    let gated = listed.into_iter().filter_map(|pod| {
        let mut gates = pod.data["spec"]["schedulingGates"].as_array()?.iter();
        let controller = pod
            .owner_references()
            .iter()
            .find(|owner| owner.controller == Some(true))?;
        let id = PodRef {
            namespace: namespace.clone(),
            name: pod.name_any(),
            uid: pod.uid()?,
        };
        gates
            .any(|gate| gate["name"] == NOMINATION_GATE)
            .then(|| (id, controller.uid.clone()))
    });
    Ok(gated.collect())
}

async fn send(client: &Client, pod: &PodRef, request: PodRequest<'_>) -> Result<(), PatchFailure> {
    let (pods, params) = (pods(client, &pod.namespace), PatchParams::default());
    let result = match request {
        PodRequest::EditMetadata(edit) => persist(|| edit_metadata(client, pod, &edit)).await,
        PodRequest::ConfirmReplicas { replica_set, replicas } => {
            let sets: Api<DynamicObject> =
                Api::namespaced_with(client.clone(), &pod.namespace, &ApiResource::erase::<ReplicaSet>(&()));
            persist(|| call(sets.get(&replica_set.name))).await.and_then(|live| {
                let uid = live.metadata.uid.as_deref();
                Ok(patch::confirm_replicas(replica_set, replicas, uid, &live.data["spec"])?)
            })
        }
        PodRequest::PatchStatus(patch) => call(pods.patch_status(&pod.name, &params, &Patch::Merge(patch)))
            .await
            .map(drop),
        PodRequest::PatchSpec(patch) => {
            let patch = Patch::Strategic(patch);
            match persist(|| call(pods.patch(&pod.name, &params, &patch))).await {
                Err(error) if error.code() != Some(404) => Err(error),
                _ => Ok(()),
            }
        }
        PodRequest::DeletePlaceholder => super::placeholders::delete(client, &pod.namespace, &pod.name).await,
        PodRequest::EvictReleased => return as_result(eviction::evict_released(client, pod, None, None).await),
        PodRequest::EvictSurplus { released } => match live_pod::get(client, released).await {
            Ok(Some(old)) if old.is_released() && old.is_ready() && !old.is_disruption_target() => {
                return as_result(eviction::evict(client, pod, None, None).await);
            }
            result => result.map(drop),
        },
    };
    result.map_err(failure_of)
}

async fn edit_metadata(client: &Client, pod: &PodRef, edit: &MetadataEdit<'_>) -> Result<(), CallError> {
    if let Some(live) = live_pod::get(client, pod).await?
        && let Some(patch) = edit.merge_patch(&live)?
    {
        call(pods(client, &pod.namespace).patch(&pod.name, &PatchParams::default(), &Patch::Merge(patch))).await?;
    }
    Ok(())
}

fn as_result(answer: EvictionAnswer) -> Result<(), PatchFailure> {
    match answer {
        EvictionAnswer::Evicted | EvictionAnswer::Evacuating => Ok(()),
        EvictionAnswer::Refused(refusal) | EvictionAnswer::Deferred(refusal) => Err(PatchFailure::Refused(refusal)),
        EvictionAnswer::Failed(refusal) | EvictionAnswer::Lost(refusal) => Err(PatchFailure::Unconfirmed(refusal)),
    }
}

fn failure_of(error: CallError) -> PatchFailure {
    match eviction::classify(&error) {
        EvictionAnswer::Refused(refusal) => PatchFailure::Refused(refusal),
        _ => PatchFailure::Unconfirmed(Refusal::new(SkipReason::ApiError, error.to_string())),
    }
}
