//! Whether the installation has what a policy's evictions, surges, nominations, taints, placeholders and interception need.

use std::time::{Duration, Instant};

use hashbrown::HashMap;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec};
use kube::{Api, api::PostParams};

use super::{CallError, Engine, call, lock, webhooks::WEBHOOK_CONFIGURATION};
use crate::{
    api::{Policy, Problem, ProblemReason},
    executor::RunIdentity,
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
const FOR_INTERCEPTION: &[Permission] = &[
    permission("create", ADMISSION, "validatingwebhookconfigurations"),
    permission("patch", ADMISSION, "validatingwebhookconfigurations"),
    permission("delete", ADMISSION, "validatingwebhookconfigurations"),
];
const FOR_TAINTS: &[Permission] = &[permission("get", "", "nodes"), permission("patch", "", "nodes")];
const FOR_PLACEHOLDERS: &[Permission] = &[permission("create", "", "pods"), permission("delete", "", "pods")];
const FOR_EVICTION: &[Permission] = &[permission("create", "", "pods/eviction")];
/// How many of the namespaces that a policy lists are asked about one by one.
const MAX_NAMESPACES: usize = 32;
const EVICTION_SWITCH: &str = "bind the ClusterRole reseat-evict there";
const TAINT_SWITCH: &str = "set `steering: true` in the chart, or apply config/steering";
const SURGE_SWITCH: &str = "set `surge: true` in the chart, or add the kustomize component config/components/surge";
const NOMINATION_SWITCH: &str =
    "set `nomination: true` in the chart, or add the kustomize component config/components/nomination";
const REPLACE_SWITCH: &str =
    "set `replaceNodes: true` in the chart, or add the kustomize component config/components/replace-nodes";
const INTERCEPTION_SWITCH: &str =
    "set `interception: true` in the chart, or add the kustomize component config/components/interception";

/// By permission and namespace, whether it was granted, and when that was asked.
pub type KnownPermissions = HashMap<(Permission, Option<String>), (bool, Instant)>;

/// Where a policy may evict.
#[derive(Clone, Copy)]
pub struct Reach<'a> {
    /// None: in all namespaces.
    pub namespaces: Option<&'a [String]>,
    /// Whether the policy is a tenant's, who cannot change the installation.
    pub is_tenant: bool,
}

impl<'a> From<&'a RunIdentity> for Reach<'a> {
    fn from(run: &'a RunIdentity) -> Self {
        Self {
            namespaces: run.namespaces.as_deref(),
            is_tenant: run.tenant.is_some(),
        }
    }
}

/// What a policy needs and the installation lacks.
#[derive(Clone, Default)]
pub struct Missing {
    pub problems: Vec<Problem>,
    /// Set if no run may evict anything. Otherwise a run still makes the moves that it can.
    pub blocking: Option<RunState>,
}

impl Missing {
    fn block(&mut self, run_ends_as: Reason, problem: Problem) {
        self.blocking
            .get_or_insert_with(|| RunState::new(run_ends_as, &problem.message));
        self.problems.push(problem);
    }
}

impl Reach<'_> {
    /// `remedy` is what a tenant can do alone, if anything.
    fn advice(self, switch: &str, remedy: Option<&str>) -> String {
        match (self.is_tenant, remedy) {
            (false, _) => switch.to_owned(),
            (true, Some(remedy)) => format!("{remedy}, or ask the cluster's administrator to {switch}"),
            (true, None) => format!("ask the cluster's administrator to {switch}"),
        }
    }
}

impl Engine {
    /// Each problem's message names the switch to turn.
    pub async fn missing_for(&self, policy: &Policy, reach: Reach<'_>) -> Result<Missing, CallError> {
        let mut missing = Missing::default();
        let intercepts = policy.interception().is_some();
        if intercepts && let Some(lacked) = self.missing_for_webhook(FOR_INTERCEPTION, reach).await? {
            let message = format!(
                "interceptEvictions needs {lacked}: {}",
                reach.advice(INTERCEPTION_SWITCH, None)
            );
            missing.block(
                Reason::InterceptionNotEnabled,
                Problem::new(ProblemReason::InterceptionNotEnabled, message),
            );
            // That switch brings the permissions for a surge too.
            return Ok(missing);
        }
        if policy.uses_surge()
            && let Some(lacked) = self.first_missing(FOR_SURGE, reach.namespaces).await?
        {
            let advice = reach.advice(SURGE_SWITCH, (!intercepts).then_some("remove placement.surge"));
            let message = format!("placement.surge needs {lacked}: {advice}");
            missing.block(
                Reason::SurgeNotEnabled,
                Problem::new(ProblemReason::SurgeNotEnabled, message),
            );
        }
        if policy.uses_keep_empty_taint() {
            if let Some(problem) = self.missing_for_taints("consolidate.keepEmptyFor").await? {
                missing.block(Reason::SteeringFailed, problem);
            }
        } else if policy.uses_steering_taint() {
            missing
                .problems
                .extend(self.missing_for_taints("placement.steering: Taint").await?);
        }
        if policy.uses_nomination()
            && let Some(lacked) = self.missing_for_webhook(FOR_NOMINATION, reach).await?
        {
            let advice = reach.advice(
                NOMINATION_SWITCH,
                Some("remove placement.steering and any makeRoom entry"),
            );
            let message = format!("placement.steering: Nominate needs {lacked}: {advice}");
            missing.block(
                Reason::NominationNotEnabled,
                Problem::new(ProblemReason::NominationNotEnabled, message),
            );
        }
        let own_namespace = [self.client.default_namespace().to_owned()];
        if policy.launches_nodes()
            && let Some(lacked) = self.first_missing(FOR_PLACEHOLDERS, Some(&own_namespace)).await?
        {
            let message = format!("consolidate.replace needs {lacked}: {REPLACE_SWITCH}");
            missing.block(
                Reason::ReplaceNodesNotEnabled,
                Problem::new(ProblemReason::ReplaceNodesNotEnabled, message),
            );
        }
        if let Some(lacked) = self.missing_for_eviction(policy, reach).await? {
            let message = format!("moving a pod needs {lacked}: {}", reach.advice(EVICTION_SWITCH, None));
            missing
                .problems
                .push(Problem::new(ProblemReason::EvictionForbidden, message));
        }
        Ok(missing)
    }

    /// `user` is the setting that needs the taints.
    pub(super) async fn missing_for_taints(&self, user: &str) -> Result<Option<Problem>, CallError> {
        let lacked = self.first_missing(FOR_TAINTS, None).await?;
        let message = lacked.map(|lacked| format!("{user} needs {lacked}: {TAINT_SWITCH}"));
        Ok(message.map(|message| Problem::new(ProblemReason::SteeringFailed, message)))
    }

    async fn missing_for_webhook(&self, needed: &[Permission], reach: Reach<'_>) -> Result<Option<String>, CallError> {
        match self.serves_webhook() {
            true => self.first_missing(needed, reach.namespaces).await,
            false => Ok(Some(
                "the webhook that `reseat operator --webhook-listen` serves".to_owned(),
            )),
        }
    }

    async fn missing_for_eviction(&self, policy: &Policy, reach: Reach<'_>) -> Result<Option<String>, CallError> {
        if policy.has_only_reports() {
            return Ok(None);
        }
        let Some(lacked) = self.first_missing(FOR_EVICTION, None).await? else {
            return Ok(None);
        };
        let filter = &policy.scope.namespaces;
        let Some(listed) = reach
            .namespaces
            .or((!filter.include.is_empty()).then_some(&filter.include[..]))
        else {
            return Ok(Some(format!("{lacked} in every namespace in scope")));
        };
        let in_scope = listed.iter().filter(|name| filter.admits(name)).take(MAX_NAMESPACES);
        self.first_missing(FOR_EVICTION, Some(&Vec::from_iter(in_scope.cloned())))
            .await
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
