//! Keeps reseat's two webhook configurations, each of which exists only while it is needed.
//!
//! An API server picks up a changed configuration some time after storing it. So each has one more webhook, for a
//! ConfigMap that is only ever created as a dry run, and whose path holds a number that is new with each change. When
//! that probe comes back with the number, the change is in force, and the API server can reach and trusts the webhook.

mod configuration;

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, DynamicObject, ObjectMeta, Patch, PatchParams, PostParams},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

pub use self::configuration::{
    EVICTIONS_PATH, OWN_EVICTION_ANNOTATION, PROBE_PATH, WEBHOOK_CONFIGURATION, WebhookAddress, WebhookEndpoint,
    WebhookKind, probe_denial,
};
use super::{CallError, call, persist};
use crate::plan::NamespaceSet;

const PROBE_TIMEOUT: Duration = Duration::from_secs(20);
/// A cluster may have several API servers, and the controllers may use another than reseat does. This many probes must
/// pass in a row, which gives the others time too.
const PROBES: usize = 3;
const PROBE_INTERVAL: Duration = Duration::from_millis(100);

pub struct WebhookWriter {
    kind: WebhookKind,
    client: Client,
    /// None if this process serves no webhook. It can then only delete the configuration.
    endpoint: Option<watch::Receiver<WebhookEndpoint>>,
    /// The endpoint in the last write.
    written_endpoint: std::sync::Mutex<Option<WebhookEndpoint>>,
    /// The number in the last write, or 0 before the first.
    change: AtomicU64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum WebhookChange {
    InForce,
    /// The configuration is stored, and was no longer needed before the API server was seen to use it.
    Unconfirmed,
    Deleted,
    /// There was none to delete.
    Absent,
}

impl WebhookWriter {
    pub fn new(kind: WebhookKind, client: Client, endpoint: Option<watch::Receiver<WebhookEndpoint>>) -> Self {
        Self {
            kind,
            client,
            endpoint,
            written_endpoint: Default::default(),
            change: AtomicU64::new(0),
        }
    }

    pub fn is_served(&self) -> bool {
        self.endpoint.is_some()
    }

    /// Whether a replica has come or gone since the last write.
    pub fn has_endpoint_changed(&self) -> bool {
        let (written, current) = (super::lock(&self.written_endpoint), self.endpoint.as_ref());
        (written.as_ref().zip(current)).is_some_and(|(written, current)| *written != *current.borrow())
    }

    /// Stores the configuration for these namespaces, and waits until it is in force. With none, it deletes it.
    pub async fn write(
        &self,
        namespaces: &NamespaceSet,
        is_needed: impl Fn() -> bool,
    ) -> Result<WebhookChange, CallError> {
        if namespaces.is_empty() {
            *super::lock(&self.written_endpoint) = None;
            return self.delete().await;
        }
        let Some(endpoint) = self.endpoint.as_ref().map(|endpoint| endpoint.borrow().clone()) else {
            return Err(CallError::lasting("NotServed", "this process serves no webhook"));
        };
        let change = fastrand::u64(1..);
        self.change.store(change, Ordering::Relaxed);
        *super::lock(&self.written_endpoint) = Some(endpoint.clone());
        let configuration = configuration::build(
            self.kind,
            &endpoint,
            self.client.default_namespace(),
            namespaces,
            change,
        );
        let (api, params, patch) = (
            self.api(),
            PatchParams::apply("reseat").force(),
            Patch::Apply(configuration),
        );
        persist(|| call(api.patch(WEBHOOK_CONFIGURATION, &params, &patch))).await?;
        tracing::info!(configuration = %self.kind, "put the webhook in force");
        self.wait_until_in_force(&endpoint, is_needed).await
    }

    async fn wait_until_in_force(
        &self,
        endpoint: &WebhookEndpoint,
        is_needed: impl Fn() -> bool,
    ) -> Result<WebhookChange, CallError> {
        let (deadline, mut passed) = (Instant::now() + PROBE_TIMEOUT, 0);
        while passed < PROBES {
            if !is_needed() {
                return Ok(WebhookChange::Unconfirmed);
            }
            sleep(PROBE_INTERVAL).await;
            passed = if self.is_in_force().await? { passed + 1 } else { 0 };
            if passed == 0 && Instant::now() >= deadline {
                let message = format!(
                    "the API server did not call the webhook at {} within {}s; check that a firewall or a NetworkPolicy \
                     lets it reach that address",
                    endpoint.own,
                    PROBE_TIMEOUT.as_secs()
                );
                return Err(CallError::lasting("NotCalled", &message));
            }
        }
        Ok(WebhookChange::InForce)
    }

    /// Whether the API server calls the webhook, as it was last written.
    pub async fn is_in_force(&self) -> Result<bool, CallError> {
        let (label, change) = (self.kind.probe_label(), self.change.load(Ordering::Relaxed));
        let probe = ConfigMap {
            metadata: ObjectMeta {
                generate_name: Some("reseat-webhook-probe-".into()),
                labels: Some([(label.to_owned(), String::new())].into()),
                ..ObjectMeta::default()
            },
            ..ConfigMap::default()
        };
        let params = PostParams {
            dry_run: true,
            ..PostParams::default()
        };
        match call(Api::default_namespaced(self.client.clone()).create(&params, &probe)).await {
            Ok(created) => Ok(created.labels().get(label) == Some(&change.to_string())),
            Err(CallError::Refused(status)) if status.message.contains(configuration::PROBE_DENIAL) => {
                Ok(status.message.ends_with(&probe_denial(change)))
            }
            Err(error) => Err(error),
        }
    }

    async fn delete(&self) -> Result<WebhookChange, CallError> {
        let (api, params) = (self.api(), DeleteParams::default());
        // Reading first keeps writes out of the audit log of an operator that has nothing to do.
        let found = match persist(|| call(api.get_opt(WEBHOOK_CONFIGURATION))).await {
            // An installation with only the other webhook has neither the object nor the right to read it.
            Err(error) if error.code() == Some(403) && self.is_served() && self.change.load(Ordering::Relaxed) == 0 => {
                None
            }
            result => result?,
        };
        if found.is_none()
            || persist(|| call(api.delete_opt(WEBHOOK_CONFIGURATION, &params)))
                .await?
                .is_none()
        {
            return Ok(WebhookChange::Absent);
        }
        tracing::info!(configuration = %self.kind, "removed the webhook");
        Ok(WebhookChange::Deleted)
    }

    fn api(&self) -> Api<DynamicObject> {
        Api::all_with(self.client.clone(), &self.kind.resource())
    }
}
