//! The call to the Eviction API, and what its answers mean.

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client,
    api::{DeleteParams, EvictParams, Preconditions},
};

use super::{CallError, Interrupted, call, persist};
use crate::{api::SkipReason, plan::Refusal};

/// One pod, and not its successor of the same name.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub uid: &'a str,
}

#[derive(Debug, PartialEq)]
pub enum Answer {
    Evicted,
    /// Asking again would not help.
    Refused(Refusal),
    /// Asking again might.
    Deferred(Refusal),
    /// No answer came and the pod still stands, but the request may yet arrive.
    Lost(Refusal),
}

/// Asks once. Where the answer leaves the outcome open, it looks at the pod.
pub async fn evict(client: &Client, target: Target<'_>, grace_seconds: Option<u32>) -> Result<Answer, Interrupted> {
    let options = DeleteParams {
        preconditions: Some(Preconditions {
            uid: Some(target.uid.to_owned()),
            resource_version: None,
        }),
        grace_period_seconds: grace_seconds,
        ..DeleteParams::default()
    };
    let params = EvictParams {
        delete_options: Some(options),
        ..EvictParams::default()
    };
    let pods: Api<Pod> = Api::namespaced(client.clone(), target.namespace);
    let Err(error) = call(pods.evict(target.name, &params)).await else {
        return Ok(Answer::Evicted);
    };
    if matches!(error.code(), None | Some(500..)) && was_evicted(client, target).await? {
        return Ok(Answer::Evicted);
    }
    Ok(classify(&error))
}

/// Asks the API server itself, since the cache may lag. A pod that has gone leaves no trace of who removed it, so it is
/// taken as evicted.
pub async fn was_evicted(client: &Client, target: Target<'_>) -> Result<bool, Interrupted> {
    let pods: Api<Pod> = Api::namespaced(client.clone(), target.namespace);
    let found = persist(|| call(pods.get_opt(target.name))).await;
    let found = found.map_err(|cause| Interrupted::Unresolved {
        pod: format!("{}/{}", target.namespace, target.name),
        cause,
    })?;
    Ok(found
        .filter(|pod| pod.metadata.uid.as_deref() == Some(target.uid))
        .is_none_or(|pod| {
            let mut conditions = pod.status.iter().flat_map(|status| &status.conditions).flatten();
            pod.metadata.deletion_timestamp.is_some()
                && conditions.any(|condition| condition.reason.as_deref() == Some("EvictionByEvictionAPI"))
        }))
}

fn classify(error: &CallError) -> Answer {
    let refusal = |reason| Refusal::new(reason, error.to_string());
    let CallError::Refused(status) = error else {
        return Answer::Lost(refusal(SkipReason::ApiError));
    };
    let says = |words| status.message.contains(words);
    let cause = |reason| {
        status
            .details
            .iter()
            .flat_map(|details| &details.causes)
            .find(|cause| cause.reason == reason)
    };

    // Admission picks its own code, 429 and 403 among them, so only the words tell.
    if (says("admission webhook") || says("ValidatingAdmissionPolicy")) && says("denied") {
        return Answer::Refused(refusal(SkipReason::WebhookRefused));
    }
    if let Some(budget) = cause("DisruptionBudget") {
        return Answer::Deferred(Refusal::new(SkipReason::DisruptionBudget, budget.message.as_str()));
    }
    match status.code {
        429 => Answer::Deferred(refusal(SkipReason::Throttled)),
        403 if cause("NamespaceTerminating").is_some() => Answer::Refused(refusal(SkipReason::Changed)),
        403 if says("disruptions allowed is negative") || says("DisruptedPods map too big") => {
            Answer::Refused(refusal(SkipReason::DisruptionBudget))
        }
        403 => Answer::Refused(refusal(SkipReason::Forbidden)),
        404 => Answer::Refused(refusal(SkipReason::Changed)),
        409 if says("Precondition failed") || says("UID in the precondition") => {
            Answer::Refused(refusal(SkipReason::Changed))
        }
        500 if says("more than one PodDisruptionBudget") => Answer::Refused(refusal(SkipReason::MultiplePdbs)),
        504 => Answer::Lost(refusal(SkipReason::ApiError)),
        401 | 409 | 500.. => Answer::Deferred(refusal(SkipReason::ApiError)),
        _ => Answer::Refused(refusal(SkipReason::ApiError)),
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
                Answer::Refused(refusal) => (refusal.reason, true),
                Answer::Deferred(refusal) => (refusal.reason, false),
                other => panic!("{message}: {other:?}"),
            };
            assert_eq!(found, (reason, final_), "{message}");
        }
    }
}
