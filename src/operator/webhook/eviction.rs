//! Reads the review of an eviction, and writes its answer.

use k8s_openapi::{api::policy::v1::Eviction, apimachinery::pkg::apis::meta::v1::DeleteOptions};
use kube::{
    Resource,
    core::{
        ObjectMeta,
        admission::{AdmissionRequest, AdmissionResponse},
    },
};
use serde::Deserialize;

use super::review::{created_resource, decode};
use crate::{
    engine::OWN_EVICTION_ANNOTATION,
    executor::{Review, ReviewAnswer},
};

/// What is read of an Eviction, whether of `policy/v1` or of `policy/v1beta1`.
#[derive(Deserialize, Resource)]
#[resource(inherit = Eviction)]
#[serde(rename_all = "camelCase")]
struct Object {
    #[serde(default)]
    metadata: ObjectMeta,
    delete_options: Option<DeleteOptions>,
}

pub struct EvictionReview(AdmissionRequest<Object>);

impl EvictionReview {
    pub fn decode(body: &[u8]) -> Option<Self> {
        decode(body).map(Self)
    }

    /// None unless it is a real eviction by someone else, which could still succeed after a wait.
    pub fn of_eviction(&self) -> Option<Review<'_>> {
        let Self(request) = self;
        let object = request
            .object
            .as_ref()
            .filter(|_| created_resource(request) == Some(("pods", "eviction")))?;
        let options = object.delete_options.as_ref();
        let preconditions = options.and_then(|options| options.preconditions.as_ref());
        let is_dry_run =
            request.dry_run || options.is_some_and(|options| options.dry_run.iter().flatten().next().is_some());
        let is_own = object
            .metadata
            .annotations
            .iter()
            .any(|all| all.contains_key(OWN_EVICTION_ANNOTATION));
        // It asks for the pod only as it is now, and a surge would change it.
        let is_of_version = preconditions.is_some_and(|it| it.resource_version.is_some());
        if is_dry_run || is_own || is_of_version {
            return None;
        }
        let grace_seconds = options.and_then(|options| options.grace_period_seconds);
        Some(Review {
            namespace: request.namespace.as_deref()?,
            name: &request.name,
            uid: preconditions.and_then(|it| it.uid.as_deref()),
            user: request.user_info.username.as_deref().unwrap_or("an unknown user"),
            grace_seconds: grace_seconds.and_then(|seconds| seconds.try_into().ok()),
        })
    }

    /// Callers ask again after a 429, as they do for a PodDisruptionBudget, and take a 404 for a success.
    pub fn respond(&self, answer: &ReviewAnswer) -> AdmissionResponse {
        let admitted = AdmissionResponse::from(&self.0);
        let (code, reason, message) = match answer {
            ReviewAnswer::Held(message) => (429, "TooManyRequests", &**message),
            ReviewAnswer::Replaced => (
                404,
                "NotFound",
                "the pod has gone, and the one that now has its name is its replacement",
            ),
            ReviewAnswer::Admitted | ReviewAnswer::Ignored | ReviewAnswer::Overflow => return admitted,
        };
        let mut denied = admitted.deny(message);
        (denied.result.code, denied.result.reason) = (code, reason.to_owned());
        denied
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::merged;

    fn review(patch: Value) -> EvictionReview {
        let request = json!({
            "uid": "1", "operation": "CREATE", "namespace": "shop", "name": "web", "userInfo": {"username": "upgrader"},
            "kind": {"group": "policy", "version": "v1", "kind": "Eviction"},
            "resource": {"group": "", "version": "v1", "resource": "pods"}, "subResource": "eviction",
            "object": {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "web"}},
        });
        let review =
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": merged(request, patch)});
        EvictionReview::decode(review.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn only_a_real_eviction_by_someone_else_is_decided_on() {
        let options = |options: Value| json!({"object": {"deleteOptions": options}});
        for patch in [
            json!({"dryRun": true}),
            options(json!({"dryRun": ["All"]})),
            options(json!({"preconditions": {"resourceVersion": "7"}})),
            json!({"object": {"metadata": {"annotations": {OWN_EVICTION_ANNOTATION: "true"}}}}),
            json!({"subResource": "exec"}),
            json!({"operation": "DELETE"}),
            json!({"resource": {"group": "example.com"}}),
            json!({"object": null}),
        ] {
            assert!(review(patch.clone()).of_eviction().is_none(), "{patch}");
        }
        let old_client = json!({"object": {"apiVersion": "policy/v1beta1"}});
        let asked = review(merged(
            options(json!({"gracePeriodSeconds": 5, "preconditions": {"uid": "a"}})),
            old_client,
        ));
        let Review {
            namespace,
            name,
            uid,
            user,
            grace_seconds,
        } = asked.of_eviction().unwrap();
        assert_eq!(
            (namespace, name, uid, user, grace_seconds),
            ("shop", "web", Some("a"), "upgrader", Some(5))
        );
        assert_eq!(
            review(options(json!({"gracePeriodSeconds": -1})))
                .of_eviction()
                .unwrap()
                .grace_seconds,
            None
        );
    }

    #[test]
    fn a_held_eviction_gets_a_429_with_the_message() {
        let held = json!(review(json!({})).respond(&ReviewAnswer::Held("wait".into())));
        assert_eq!(
            (&held["allowed"], &held["status"]["code"], &held["status"]["message"]),
            (&json!(false), &json!(429), &json!("wait"))
        );
        assert!(review(json!({})).respond(&ReviewAnswer::Overflow).allowed);
    }
}
