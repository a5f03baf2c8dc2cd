//! Keeps the MutatingWebhookConfiguration, which exists only while a run has replacements to nominate.
//!
//! An API server picks up a changed configuration some time after storing it. So the configuration has a second
//! webhook, for a ConfigMap that is only ever created as a dry run, and whose path holds the number of the change. When
//! that probe comes back with the number, the change is in force, and the API server can reach and trusts the webhook.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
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

use super::{CallError, call, lock, persist};
use crate::{
    cluster::Sym,
    executor::{SharedState, SyncFailure},
};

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
    endpoint: WebhookEndpoint,
    shared: Arc<Mutex<SharedState>>,
    /// Holding it keeps other writes out.
    written: tokio::sync::Mutex<Written>,
}

#[derive(Default)]
struct Written {
    /// None if it is not known what is stored, as at the start.
    namespaces: Option<BTreeSet<Sym>>,
    changes: u64,
}

/// Returns whether there was one.
pub async fn delete_webhook_configuration(client: &Client) -> Result<bool, CallError> {
    let configurations = Api::<MutatingWebhookConfiguration>::all(client.clone());
    // Reading first keeps writes out of the audit log of an operator that has nothing to do.
    if persist(|| call(configurations.get_opt(WEBHOOK_CONFIGURATION)))
        .await?
        .is_none()
    {
        return Ok(false);
    }
    let params = DeleteParams::default();
    let deleted = persist(|| call(configurations.delete_opt(WEBHOOK_CONFIGURATION, &params))).await?;
    Ok(deleted.is_some())
}

impl WebhookWriter {
    pub fn new(client: Client, endpoint: WebhookEndpoint, shared: Arc<Mutex<SharedState>>) -> Self {
        Self {
            client,
            endpoint,
            shared,
            written: Default::default(),
        }
    }

    /// Stores the configuration that the runs need, and waits until it is in force.
    pub async fn sync(&self) -> Result<(), SyncFailure> {
        let change = self.write(&mut *self.written.lock().await).await.map_err(|error| {
            tracing::warn!(%error, "cannot write the MutatingWebhookConfiguration {WEBHOOK_CONFIGURATION}");
            error.into_sync_failure()
        })?;
        match change {
            Some(change) => self.wait_until_in_force(change).await,
            None => Ok(()),
        }
    }

    /// Takes the webhook out of the namespaces in which no run needs it, as after a crash.
    pub async fn sweep(&self) -> Result<(), CallError> {
        let mut written = self.written.lock().await;
        let wanted = lock(&self.shared).webhook.all();
        if written
            .namespaces
            .as_ref()
            .is_none_or(|stored| !stored.is_subset(&wanted))
        {
            self.write(&mut written).await?;
        }
        Ok(())
    }

    /// Returns the number of the change, unless that deleted the configuration.
    async fn write(&self, written: &mut Written) -> Result<Option<u64>, CallError> {
        let wanted = lock(&self.shared).webhook.all();
        written.namespaces = None;
        written.changes += 1;
        let change = (!wanted.is_empty()).then_some(written.changes);
        if let Some(change) = change {
            let configurations = Api::<MutatingWebhookConfiguration>::all(self.client.clone());
            let params = PatchParams::apply("reseat").force();
            let patch = Patch::Apply(self.configuration(&wanted, change));
            persist(|| call(configurations.patch(WEBHOOK_CONFIGURATION, &params, &patch))).await?;
            tracing::info!(namespaces = wanted.len(), "put the webhook in force");
        } else if delete_webhook_configuration(&self.client).await? {
            tracing::info!("removed the webhook");
        }
        written.namespaces = Some(wanted);
        Ok(change)
    }

    fn configuration(&self, namespaces: &BTreeSet<Sym>, change: u64) -> Value {
        let mut pods = self.webhook("nominate", PODS_PATH, "pods", json!(namespaces));
        // It uses up the move's one gate, unless the request is a dry run.
        pods["sideEffects"] = json!("NoneOnDryRun");
        pods["matchConditions"] = json!([{
            "name": "owned-and-unscheduled",
            "expression": "has(object.metadata.ownerReferences) && !has(object.spec.nodeName)",
        }]);
        let own_namespace = json!([self.client.default_namespace()]);
        let mut probe = self.webhook("probe", &format!("{PROBE_PATH}{change}"), "configmaps", own_namespace);
        probe["objectSelector"] = json!({"matchExpressions": [{"key": PROBE_LABEL, "operator": "Exists"}]});
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": WEBHOOK_CONFIGURATION, "labels": {"app.kubernetes.io/name": "reseat"}},
            "webhooks": [pods, probe],
        })
    }

    fn webhook(&self, name: &str, path: &str, resource: &str, namespaces: Value) -> Value {
        let mut client_config = match &self.endpoint.address {
            WebhookAddress::Url(url) => json!({"url": format!("{}{path}", url.trim_end_matches('/'))}),
            WebhookAddress::Service { name, port } => {
                json!({"service": {"namespace": self.client.default_namespace(), "name": name, "port": port, "path": path}})
            }
        };
        client_config["caBundle"] = json!(ByteString(self.endpoint.authority.clone().into_bytes()));
        let by_name = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces});
        json!({
            "name": format!("{name}.reseat.dev"),
            "clientConfig": client_config,
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}],
            "namespaceSelector": {"matchExpressions": [by_name]},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "timeoutSeconds": CALL_TIMEOUT_SECONDS,
        })
    }

    async fn wait_until_in_force(&self, change: u64) -> Result<(), SyncFailure> {
        let (deadline, mut passed) = (Instant::now() + PROBE_TIMEOUT, 0);
        // The configuration is deleted once no run needs it, and no probe can pass after that.
        while passed < PROBES && !lock(&self.shared).webhook.all().is_empty() {
            sleep(PROBE_INTERVAL).await;
            let answered = self.probe().await.map_err(CallError::into_sync_failure)?;
            passed = if answered >= Some(change) { passed + 1 } else { 0 };
            if passed == 0 && Instant::now() >= deadline {
                return Err(SyncFailure::Refused(format!(
                    "the API server did not call the webhook at {} within {}s; check that a firewall or a NetworkPolicy \
                     lets it reach that address",
                    self.endpoint.address,
                    PROBE_TIMEOUT.as_secs()
                )));
            }
        }
        Ok(())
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

impl std::fmt::Display for WebhookAddress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Url(url) => f.write_str(url),
            Self::Service { name, port } => write!(f, "port {port} of the Service {name}"),
        }
    }
}
