//! Keeps the MutatingWebhookConfiguration, which exists only while a run has replacements to nominate.
//!
//! An API server picks up a changed configuration some time after storing it. So the configuration has a second
//! webhook, for a ConfigMap that is only ever created as a dry run, and whose path holds the number of the change. When
//! that probe comes back with the number, the change is in force, and the API server can reach and trusts the webhook.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use k8s_openapi::{
    ByteString,
    api::{admissionregistration::v1::MutatingWebhookConfiguration, core::v1::ConfigMap},
};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, ObjectMeta, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{CallError, call, persist};
use crate::cluster::Sym;

pub const WEBHOOK_CONFIGURATION: &str = "reseat";
/// Selects the probe. The webhook sets its value to the number in the path.
pub const PROBE_LABEL: &str = "reseat.dev/webhook-probe";
pub const PROBE_PATH: &str = "/probe/";
const PODS_PATH: &str = "/pods";
/// The most that an operator which does not answer adds to creating a pod.
const CALL_TIMEOUT_SECONDS: u32 = 3;
const PROBE_TIMEOUT: Duration = Duration::from_secs(20);
/// A cluster may have several API servers, and the controllers may use another than reseat does. This many probes must
/// pass in a row, which gives the others time too.
const PROBES: usize = 3;
const PROBE_INTERVAL: Duration = Duration::from_millis(100);

/// How the API server reaches the webhook.
#[derive(Clone)]
pub struct WebhookEndpoint {
    pub address: WebhookAddress,
    /// In PEM.
    pub authority: String,
}

#[derive(Clone)]
pub enum WebhookAddress {
    Url(String),
    /// In the operator's namespace.
    Service {
        name: String,
        port: u16,
    },
}

pub struct WebhookWriter {
    client: Client,
    /// None if this process serves no webhook. It can then only delete the configuration.
    endpoint: Option<WebhookEndpoint>,
    changes: AtomicU64,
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
    pub fn new(client: Client, endpoint: Option<WebhookEndpoint>) -> Self {
        Self {
            client,
            endpoint,
            changes: AtomicU64::new(0),
        }
    }

    pub fn is_served(&self) -> bool {
        self.endpoint.is_some()
    }

    /// Stores the configuration for these namespaces, and waits until it is in force. With none, it deletes it.
    pub async fn write(
        &self,
        namespaces: &BTreeSet<Sym>,
        is_needed: impl Fn() -> bool,
    ) -> Result<WebhookChange, CallError> {
        let configurations = Api::<MutatingWebhookConfiguration>::all(self.client.clone());
        if namespaces.is_empty() {
            return delete(&configurations).await;
        }
        let Some(endpoint) = &self.endpoint else {
            return Err(CallError::lasting("NotServed", "this process serves no webhook"));
        };
        let change = self.changes.fetch_add(1, Ordering::Relaxed) + 1;
        let params = PatchParams::apply("reseat").force();
        let patch = Patch::Apply(self.configuration(endpoint, namespaces, change));
        persist(|| call(configurations.patch(WEBHOOK_CONFIGURATION, &params, &patch))).await?;
        tracing::info!(namespaces = namespaces.len(), "put the webhook in force");
        self.wait_until_in_force(endpoint, change, is_needed).await
    }

    fn configuration(&self, endpoint: &WebhookEndpoint, namespaces: &BTreeSet<Sym>, change: u64) -> Value {
        let mut pods = self.webhook(endpoint, "nominate", PODS_PATH, "pods", json!(namespaces));
        // It uses up the move's one gate, unless the request is a dry run.
        pods["sideEffects"] = json!("NoneOnDryRun");
        pods["matchConditions"] = json!([{
            "name": "owned-and-unscheduled",
            "expression": "has(object.metadata.ownerReferences) && !has(object.spec.nodeName)",
        }]);
        let own_namespace = json!([self.client.default_namespace()]);
        let mut probe = self.webhook(
            endpoint,
            "probe",
            &format!("{PROBE_PATH}{change}"),
            "configmaps",
            own_namespace,
        );
        probe["objectSelector"] = json!({"matchExpressions": [{"key": PROBE_LABEL, "operator": "Exists"}]});
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": WEBHOOK_CONFIGURATION, "labels": {"app.kubernetes.io/name": "reseat"}},
            "webhooks": [pods, probe],
        })
    }

    fn webhook(&self, endpoint: &WebhookEndpoint, name: &str, path: &str, resource: &str, namespaces: Value) -> Value {
        let mut client_config = match &endpoint.address {
            WebhookAddress::Url(url) => json!({"url": format!("{}{path}", url.trim_end_matches('/'))}),
            WebhookAddress::Service { name, port } => {
                json!({"service": {"namespace": self.client.default_namespace(), "name": name, "port": port, "path": path}})
            }
        };
        client_config["caBundle"] = json!(ByteString(endpoint.authority.clone().into_bytes()));
        let by_name = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces});
        json!({
            "name": format!("{name}.reseat.dev"),
            "clientConfig": client_config,
            "rules": [{
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "operations": ["CREATE"],
                "resources": [resource],
                // The default is `*`, which reads as if the webhook also intercepted cluster-scoped objects.
                "scope": "Namespaced",
            }],
            "namespaceSelector": {"matchExpressions": [by_name]},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "timeoutSeconds": CALL_TIMEOUT_SECONDS,
        })
    }

    async fn wait_until_in_force(
        &self,
        endpoint: &WebhookEndpoint,
        change: u64,
        is_needed: impl Fn() -> bool,
    ) -> Result<WebhookChange, CallError> {
        let (deadline, mut passed) = (Instant::now() + PROBE_TIMEOUT, 0);
        while passed < PROBES {
            if !is_needed() {
                return Ok(WebhookChange::Unconfirmed);
            }
            sleep(PROBE_INTERVAL).await;
            passed = if self.probe().await? >= Some(change) {
                passed + 1
            } else {
                0
            };
            if passed == 0 && Instant::now() >= deadline {
                return Err(CallError::lasting(
                    "NotCalled",
                    &format!(
                        "the API server did not call the webhook at {} within {}s; check that a firewall or a NetworkPolicy \
                     lets it reach that address",
                        endpoint.address,
                        PROBE_TIMEOUT.as_secs()
                    ),
                ));
            }
        }
        Ok(WebhookChange::InForce)
    }

    /// The number of the change that is in force, if the webhook was called.
    async fn probe(&self) -> Result<Option<u64>, CallError> {
        let probe = ConfigMap {
            metadata: ObjectMeta {
                generate_name: Some("reseat-webhook-probe-".into()),
                labels: Some([(PROBE_LABEL.to_owned(), String::new())].into()),
                ..ObjectMeta::default()
            },
            ..ConfigMap::default()
        };
        let params = PostParams {
            dry_run: true,
            ..PostParams::default()
        };
        let created = call(Api::default_namespaced(self.client.clone()).create(&params, &probe)).await?;
        Ok(created.labels().get(PROBE_LABEL).and_then(|number| number.parse().ok()))
    }
}

async fn delete(configurations: &Api<MutatingWebhookConfiguration>) -> Result<WebhookChange, CallError> {
    let params = DeleteParams::default();
    // Reading first keeps writes out of the audit log of an operator that has nothing to do.
    if persist(|| call(configurations.get_opt(WEBHOOK_CONFIGURATION)))
        .await?
        .is_none()
        || persist(|| call(configurations.delete_opt(WEBHOOK_CONFIGURATION, &params)))
            .await?
            .is_none()
    {
        return Ok(WebhookChange::Absent);
    }
    tracing::info!("removed the webhook");
    Ok(WebhookChange::Deleted)
}

impl std::fmt::Display for WebhookAddress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Url(url) => f.write_str(url),
            Self::Service { name, port } => write!(f, "port {port} of the Service {name}"),
        }
    }
}
