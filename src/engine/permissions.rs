//! Whether the installation has what a policy's surges, nominations and keep-empty taints need.

use std::time::{Duration, Instant};

use hashbrown::HashMap;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec};
use kube::{Api, api::PostParams};

use super::{CallError, Engine, call, lock, webhook_configuration::WEBHOOK_CONFIGURATION};
use crate::{
    api::Policy,
    report::{Reason, RunState},
};

/// How long an answer of the API server is relied on.
pub const PERMISSION_MAX_AGE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Permission {
    verb: &'static str,
    group: &'static str,
    /// With its subresource, as in `pods/status`.
    resource: &'static str,
}

const fn permission(verb: &'static str, group: &'static str, resource: &'static str) -> Permission {
    Permission { verb, group, resource }
}

const ADMISSION: &str = "admissionregistration.k8s.io";
const FOR_SURGE: &[Permission] = &[
    permission("patch", "", "pods"),
    permission("get", "apps", "replicasets"),
];
const FOR_NOMINATION: &[Permission] = &[
    permission("patch", "", "pods"),
    permission("patch", "", "pods/status"),
    permission("create", ADMISSION, "mutatingwebhookconfigurations"),
    permission("patch", ADMISSION, "mutatingwebhookconfigurations"),
    permission("delete", ADMISSION, "mutatingwebhookconfigurations"),
];
const FOR_TAINTS: &[Permission] = &[permission("get", "", "nodes"), permission("patch", "", "nodes")];
const TAINT_SWITCH: &str = "set `steering: true` in the chart, or apply config/steering";
const SURGE_SWITCH: &str = "set `surge: true` in the chart, or add the kustomize component config/components/surge";
const NOMINATION_SWITCH: &str =
    "set `nomination: true` in the chart, or add the kustomize component config/components/nomination";

/// By permission and namespace, whether it was granted, and when that was asked.
pub type KnownPermissions = HashMap<(Permission, Option<String>), (bool, Instant)>;

impl Engine {
    /// What the policy needs and cannot have, with the switch to turn. `namespaces` are those in which it may evict.
    pub async fn missing_for(
        &self,
        policy: &Policy,
        namespaces: Option<&[String]>,
    ) -> Result<Option<RunState>, CallError> {
        if policy.uses_surge()
            && let Some(missing) = self.first_missing(FOR_SURGE, namespaces).await?
        {
            let message = format!("placement.surge needs {missing}: {SURGE_SWITCH}");
            return Ok(Some(RunState::new(Reason::SurgeNotEnabled, message)));
        }
        if policy.uses_keep_empty_taint()
            && let Some(missing) = self.first_missing(FOR_TAINTS, None).await?
        {
            let message = format!("consolidate.keepEmptyFor needs {missing}: {TAINT_SWITCH}");
            return Ok(Some(RunState::new(Reason::SteeringFailed, message)));
        }
        if !policy.uses_nomination() {
            return Ok(None);
        }
        let missing = match self.webhook {
            Some(_) => self.first_missing(FOR_NOMINATION, namespaces).await?,
            None => Some("the webhook that `reseat operator --webhook-listen` serves".to_owned()),
        };
        Ok(missing.map(|missing| {
            let message = format!("placement.steering: Nominate needs {missing}: {NOMINATION_SWITCH}");
            RunState::new(Reason::NominationNotEnabled, message)
        }))
    }

    async fn first_missing(
        &self,
        needed: &[Permission],
        namespaces: Option<&[String]>,
    ) -> Result<Option<String>, CallError> {
        for &permission in needed {
            let namespaces = namespaces.filter(|_| permission.group != ADMISSION);
            let places = namespaces.map_or(vec![None], |names| names.iter().cloned().map(Some).collect());
            for namespace in places {
                if !self.is_granted(permission, namespace.clone()).await? {
                    let place = namespace
                        .map(|name| format!(" in namespace {name}"))
                        .unwrap_or_default();
                    return Ok(Some(format!(
                        "the permission to {} {}{place}",
                        permission.verb, permission.resource
                    )));
                }
            }
        }
        Ok(None)
    }

    async fn is_granted(&self, permission: Permission, namespace: Option<String>) -> Result<bool, CallError> {
        let key = (permission, namespace);
        {
            let mut known = lock(&self.permissions);
            known.retain(|_, (_, asked)| asked.elapsed() < PERMISSION_MAX_AGE);
            if let Some((is_granted, _)) = known.get(&key) {
                return Ok(*is_granted);
            }
        }
        let (resource, subresource) = permission.resource.split_once('/').unwrap_or((permission.resource, ""));
        let attributes = ResourceAttributes {
            verb: Some(permission.verb.into()),
            group: Some(permission.group.into()),
            resource: Some(resource.into()),
            subresource: Some(subresource.into()),
            name: (permission.group == ADMISSION).then(|| WEBHOOK_CONFIGURATION.into()),
            namespace: key.1.clone(),
            ..ResourceAttributes::default()
        };
        let review = SelfSubjectAccessReview {
            spec: SelfSubjectAccessReviewSpec {
                resource_attributes: Some(attributes),
                ..SelfSubjectAccessReviewSpec::default()
            },
            ..SelfSubjectAccessReview::default()
        };
        let answer = call(Api::all(self.client.clone()).create(&PostParams::default(), &review)).await?;
        let is_granted = answer.status.is_some_and(|status| status.allowed);
        lock(&self.permissions).insert(key, (is_granted, Instant::now()));
        Ok(is_granted)
    }
}
