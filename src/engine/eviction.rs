//! The call to the Eviction API, and what its answers mean.

use chrono::Utc;
use kube::{
    Client,
    api::{Patch, PatchParams, PostParams},
};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    CallError, OWN_EVICTION_ANNOTATION, call,
    live_pod::{self, pods},
};
use crate::{
    api::SkipReason,
    executor::{
        EvictionAnswer, PodRef, Precondition,
        patch::{MetadataEdit, Outdated},
    },
    plan::Refusal,
};

const MAX_CONFLICTS: usize = 3;

pub async fn evict(
    client: &Client,
    pod: &PodRef,
    precondition: Option<&Precondition>,
    grace_seconds: Option<u32>,
) -> EvictionAnswer {
    match precondition {
        Some(Precondition::Replaced(replacement)) => {
            evict_released(client, pod, Some(replacement), grace_seconds).await
        }
        Some(Precondition::Patchable) => match try_empty_patch(client, pod).await {
            Ok(()) => send(client, pod, grace_seconds).await,
            Err(answer) => answer,
        },
        None => send(client, pod, grace_seconds).await,
    }
}

async fn try_empty_patch(client: &Client, pod: &PodRef) -> Result<(), EvictionAnswer> {
    let (pods, params) = (pods(client, &pod.namespace), PatchParams::default().dry_run());
    let Err(error) = call(pods.patch(&pod.name, &params, &Patch::Merge(json!({})))).await else {
        return Ok(());
    };
    let message = format!("reseat cannot patch the pod, so it could not lift the replacement's gate: {error}");
    Err(match classify(&error) {
        EvictionAnswer::Refused(refusal) => EvictionAnswer::Refused(Refusal::new(refusal.reason, message)),
        _ => EvictionAnswer::Deferred(Refusal::new(SkipReason::ApiError, message)),
    })
}

/// Evicts a pod only while it is released and its replacement, if one is given, is Ready. It marks the pod first, so
/// that nobody gives it back while the request is on its way.
pub async fn evict_released(
    client: &Client,
    pod: &PodRef,
    replacement: Option<&PodRef>,
    grace_seconds: Option<u32>,
) -> EvictionAnswer {
    // A conflict only means that the pod has changed since it was read, as when its kubelet has reported.
    let mut marked = mark_for_eviction(client, pod, replacement).await;
    for _ in 0..MAX_CONFLICTS {
        if marked.as_ref().is_err_and(|error| error.code() == Some(409)) {
            marked = mark_for_eviction(client, pod, replacement).await;
        }
    }
    match marked {
        Ok(None) => send(client, pod, grace_seconds).await,
        Ok(Some(answer)) => answer,
        Err(error) => match classify(&error) {
            EvictionAnswer::Refused(refusal) if refusal.reason != SkipReason::Changed => {
                EvictionAnswer::Refused(refusal)
            }
            _ => EvictionAnswer::Deferred(Refusal::new(SkipReason::ApiError, error.to_string())),
        },
    }
}

/// Returns the answer, if no eviction is to be sent.
async fn mark_for_eviction(
    client: &Client,
    pod: &PodRef,
    replacement: Option<&PodRef>,
) -> Result<Option<EvictionAnswer>, CallError> {
    let changed = |message: String| {
        Ok(Some(EvictionAnswer::Deferred(Refusal::new(
            SkipReason::Changed,
            message,
        ))))
    };
    let is_replaced = async {
        match replacement {
            Some(replacement) => Ok(live_pod::get(client, replacement)
                .await?
                .is_some_and(|live| live.is_ready())),
            None => Ok(true),
        }
    };
    let live = match tokio::try_join!(live_pod::get(client, pod), is_replaced)? {
        // By an attempt whose answer was lost with the run's last task.
        (Some(live), _) if live.is_being_evicted() => return Ok(Some(EvictionAnswer::Evicted)),
        (_, false) => return changed("the replacement is no longer Ready".to_owned()),
        (None, true) => return changed(Outdated::NotReleased.to_string()),
        (Some(live), true) => live,
    };
    match (MetadataEdit::MarkForEviction { now: Utc::now() }).merge_patch(&live) {
        Err(outdated) => changed(outdated.to_string()),
        Ok(patch) => {
            let (pods, params) = (pods(client, &pod.namespace), PatchParams::default());
            call(pods.patch(&pod.name, &params, &Patch::Merge(patch))).await?;
            Ok(None)
        }
    }
}

/// Sends one request. The UID keeps a late one from evicting a successor of the same name.
async fn send(client: &Client, pod: &PodRef, grace_seconds: Option<u32>) -> EvictionAnswer {
    let preconditions = json!({"uid": pod.uid});
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "annotations": {OWN_EVICTION_ANNOTATION: "true"}},
        "deleteOptions": {"preconditions": preconditions, "gracePeriodSeconds": grace_seconds},
    });
    let (pods, params) = (pods(client, &pod.namespace), PostParams::default());
    match call(pods.create_subresource::<_, IgnoredAny>("eviction", &pod.name, &params, &eviction)).await {
        Ok(_) => EvictionAnswer::Evicted,
        Err(error) => classify(&error),
    }
}

/// A pod that has gone leaves no trace of who removed it, so it is taken as evicted.
pub async fn was_evicted(client: &Client, pod: &PodRef) -> Result<bool, CallError> {
    Ok(live_pod::get(client, pod)
        .await?
        .is_none_or(|live| live.is_being_evicted() || live.is_evacuating()))
}

pub fn classify(error: &CallError) -> EvictionAnswer {
    use EvictionAnswer::{Deferred, Failed, Lost, Refused};
    let refusal = |reason| Refusal::new(reason, error.to_string());
    let CallError::Refused(status) = error else {
        return Lost(refusal(SkipReason::ApiError));
    };
    let says = |words| status.message.contains(words);
    let causes = || status.details.iter().flat_map(|details| &details.causes);
    let cause = |reason| causes().find(|cause| cause.reason == reason);

    // KubeVirt's words, which kubernetes-sigs/descheduler relies on too.
    if status.code == 429 && says("Eviction triggered evacuation") {
        return EvictionAnswer::Evacuating;
    }
    if status.code == 429 && says("Evacuation in progress") {
        return Refused(refusal(SkipReason::EvictionInProgress));
    }
    // Admission chooses its own code, 429 and 403 among them, so only the message tells.
    if (says("admission webhook") || says("ValidatingAdmissionPolicy")) && says("denied") {
        return Refused(refusal(SkipReason::WebhookRefused));
    }
    if let Some(budget) = cause("DisruptionBudget") {
        return Deferred(Refusal::new(SkipReason::DisruptionBudget, budget.message.as_str()));
    }
    match status.code {
        429 => Deferred(refusal(SkipReason::Throttled)),
        403 if cause("NamespaceTerminating").is_some() => Refused(refusal(SkipReason::Changed)),
        403 if says("disruptions allowed is negative") || says("DisruptedPods map too big") => {
            Refused(refusal(SkipReason::DisruptionBudget))
        }
        403 => Refused(refusal(SkipReason::Forbidden)),
        404 | 412 => Refused(refusal(SkipReason::Changed)),
        409 if says("ResourceVersion in") => Deferred(refusal(SkipReason::Changed)),
        409 if says("Precondition failed") || says("UID in the precondition") => Refused(refusal(SkipReason::Changed)),
        500 if says("more than one PodDisruptionBudget") => Refused(refusal(SkipReason::MultiplePdbs)),
        401 | 409 => Deferred(refusal(SkipReason::ApiError)),
        504 => Lost(refusal(SkipReason::ApiError)),
        500.. => Failed(refusal(SkipReason::ApiError)),
        _ => Refused(refusal(SkipReason::ApiError)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn answers_with_one_code_are_told_apart() {
        use SkipReason::*;
        for (code, message, cause, reason, final_) in [
            (429, "Cannot evict pod", "DisruptionBudget", DisruptionBudget, false),
            (429, "Too many requests, please try again later.", "", Throttled, false),
            (
                429,
                "admission webhook \"vm.example\" denied the request",
                "",
                WebhookRefused,
                true,
            ),
            (403, "cannot create resource \"pods/eviction\"", "", Forbidden, true),
            (
                403,
                "because it is being terminated",
                "NamespaceTerminating",
                Changed,
                true,
            ),
            (403, "pdb disruptions allowed is negative", "", DisruptionBudget, true),
            (
                409,
                "Precondition failed: UID in precondition: a, UID in object meta: b",
                "",
                Changed,
                true,
            ),
            (
                409,
                "the ResourceVersion in the precondition (7) does not match",
                "",
                Changed,
                false,
            ),
            (409, "the object has been modified", "", ApiError, false),
            (
                500,
                "This pod has more than one PodDisruptionBudget",
                "",
                MultiplePdbs,
                true,
            ),
            (500, "failed calling webhook \"vm.example\"", "", ApiError, false),
        ] {
            let status = json!({"code": code, "message": message, "details": {"causes": [{"reason": cause}]}});
            let found = match classify(&CallError::Refused(serde_json::from_value(status).unwrap())) {
                EvictionAnswer::Refused(refusal) => (refusal.reason, true),
                EvictionAnswer::Deferred(refusal) | EvictionAnswer::Failed(refusal) => (refusal.reason, false),
                other => panic!("{message}: {other:?}"),
            };
            assert_eq!(found, (reason, final_), "{message}");
        }
    }
}
