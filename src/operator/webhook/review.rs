//! What the answers to both webhooks' reviews have in common. Whatever cannot be understood is admitted.

use kube::{
    Resource,
    core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview, Operation},
};
use serde::{Deserialize, de::DeserializeOwned};

use crate::engine::PROBE_PATH;

/// Parts of a review are decoded untyped, where a value of two bytes takes a hundred. A pod has a few thousand.
const MAX_VALUES: usize = 100_000;

pub fn decode<T: Resource + DeserializeOwned>(body: &[u8]) -> Option<AdmissionRequest<T>> {
    let values = body.iter().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count();
    let review: AdmissionReview<T> = (values <= MAX_VALUES).then(|| serde_json::from_slice(body))?.ok()?;
    review.try_into().ok()
}

/// The resource of the core group that the request creates, with its subresource, which may be empty.
pub fn created_resource<T: Resource>(request: &AdmissionRequest<T>) -> Option<(&str, &str)> {
    let is_creation = request.operation == Operation::Create && request.resource.group.is_empty();
    is_creation.then(|| {
        (
            &*request.resource.resource,
            request.sub_resource.as_deref().unwrap_or_default(),
        )
    })
}

pub fn probe_number(path: &str) -> Option<u64> {
    path.rsplit_once(PROBE_PATH)?.1.parse().ok()
}

/// The API server accepts only an answer with the request's UID, so that is read even if the rest cannot be.
pub fn admit_undecoded(body: &[u8]) -> AdmissionResponse {
    #[derive(Deserialize)]
    struct Review {
        request: Request,
    }
    #[derive(Deserialize)]
    struct Request {
        uid: String,
    }

    let uid = serde_json::from_slice::<Review>(body).map(|review| review.request.uid);
    // The only way to a response without a request.
    let mut response = AdmissionResponse::invalid("");
    (response.uid, response.allowed, response.result) = (uid.unwrap_or_default(), true, Default::default());
    response
}
