//! What the webhook configurations hold.

use std::fmt;

use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
};
use kube::api::ApiResource;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::plan::NamespaceSet;

/// The name of both.
pub const WEBHOOK_CONFIGURATION: &str = "reseat";
pub const PROBE_PATH: &str = "/probe/";
pub const EVICTIONS_PATH: &str = "/evictions/";
const PODS_PATH: &str = "/pods";
/// On the Eviction object of each eviction that reseat makes itself.
pub const OWN_EVICTION_ANNOTATION: &str = "reseat.dev/own-eviction";
pub(super) const PROBE_DENIAL: &str = "reseat's probe has reached the webhook, number";
/// The most that an operator which does not answer adds to a request.
const CALL_TIMEOUT_SECONDS: u32 = 3;
/// A Service goes on sending calls to a replica for a while after it has crashed, and each of those admits the eviction.
/// The API server calls all validating webhooks at once, so a Service with several replicas is listed this many times.
const CALLS_PER_SHARED_ADDRESS: usize = 3;
/// The admission policy allows no more.
const MAX_EVICTION_WEBHOOKS: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WebhookKind {
    /// It gates a replacement until that is nominated.
    Nomination,
    /// It holds other tools' evictions.
    Eviction,
}

/// How the API server reaches the webhooks.
#[derive(Clone, PartialEq)]
pub struct WebhookEndpoint {
    pub own: WebhookAddress,
    /// One for each other replica. Those behind the same Service have the same.
    pub others: Vec<WebhookAddress>,
    /// Those of all replicas, in PEM.
    pub authorities: String,
    /// A secret in the path of the evictions' webhook. Without it, whoever reaches the port could have any pod moved.
    pub token: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WebhookAddress {
    Url(String),
    /// In the operator's namespace.
    Service {
        name: String,
        port: u16,
    },
}

impl WebhookKind {
    pub(super) fn resource(self) -> ApiResource {
        match self {
            Self::Nomination => ApiResource::erase::<MutatingWebhookConfiguration>(&()),
            Self::Eviction => ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
        }
    }

    /// Selects the probe. The mutating webhook sets its value to the number in the path.
    pub fn probe_label(self) -> &'static str {
        match self {
            Self::Nomination => "reseat.dev/webhook-probe",
            Self::Eviction => "reseat.dev/eviction-webhook-probe",
        }
    }
}

/// A validating webhook cannot change its probe, so it denies it with this message.
pub fn probe_denial(change: u64) -> String {
    format!("{PROBE_DENIAL} {change}")
}

pub(super) fn build(
    kind: WebhookKind,
    endpoint: &WebhookEndpoint,
    own_namespace: &str,
    namespaces: &NamespaceSet,
    change: u64,
) -> Value {
    let webhook = |name: &str, address: &WebhookAddress, path: &str, resource: &str, namespaces: &NamespaceSet| {
        let mut client_config = match address {
            WebhookAddress::Url(url) => json!({"url": format!("{}{path}", url.trim_end_matches('/'))}),
            WebhookAddress::Service { name, port } => {
                json!({"service": {"namespace": own_namespace, "name": name, "port": port, "path": path}})
            }
        };
        client_config["caBundle"] = json!(ByteString(endpoint.authorities.clone().into_bytes()));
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
            "namespaceSelector": selector(namespaces),
            "admissionReviewVersions": ["v1"],
            // It uses up a move's one gate, or starts a move, unless the request is a dry run.
            "sideEffects": "NoneOnDryRun",
            "failurePolicy": "Ignore",
            "timeoutSeconds": CALL_TIMEOUT_SECONDS,
        })
    };
    let (mut webhooks, condition) = match kind {
        WebhookKind::Nomination => (
            vec![webhook("nominate", &endpoint.own, PODS_PATH, "pods", namespaces)],
            json!({
                "name": "owned-and-unscheduled",
                "expression": "has(object.metadata.ownerReferences) && !has(object.spec.nodeName)",
            }),
        ),
        WebhookKind::Eviction => {
            let path = format!("{EVICTIONS_PATH}{}", endpoint.token);
            let webhooks = eviction_addresses(endpoint)
                .into_iter()
                .zip(1..)
                .map(|(address, number)| {
                    let suffix = if number > 1 {
                        format!("-{number}")
                    } else {
                        String::new()
                    };
                    webhook(
                        &format!("evictions{suffix}"),
                        address,
                        &path,
                        "pods/eviction",
                        namespaces,
                    )
                });
            let expression = format!(
                "!has(object.metadata.annotations) || !('{OWN_EVICTION_ANNOTATION}' in object.metadata.annotations)"
            );
            (
                webhooks.collect(),
                json!({"name": "not-by-reseat", "expression": expression}),
            )
        }
    };
    webhooks
        .iter_mut()
        .for_each(|webhook| webhook["matchConditions"] = json!([condition]));
    let own_namespace = NamespaceSet::Only([own_namespace.into()].into());
    let mut probe = webhook(
        "probe",
        &endpoint.own,
        &format!("{PROBE_PATH}{change}"),
        "configmaps",
        &own_namespace,
    );
    probe["sideEffects"] = json!("None");
    probe["objectSelector"] = json!({"matchExpressions": [{"key": kind.probe_label(), "operator": "Exists"}]});
    webhooks.push(probe);
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": kind.resource().kind,
        "metadata": {"name": WEBHOOK_CONFIGURATION, "labels": {"app.kubernetes.io/name": "reseat"}},
        "webhooks": webhooks,
    })
}

fn eviction_addresses(endpoint: &WebhookEndpoint) -> Vec<&WebhookAddress> {
    let is_shared = endpoint.others.contains(&endpoint.own);
    let mut addresses = vec![&endpoint.own; if is_shared { CALLS_PER_SHARED_ADDRESS } else { 1 }];
    addresses.extend(endpoint.others.iter().filter(|other| **other != endpoint.own));
    addresses.truncate(MAX_EVICTION_WEBHOOKS);
    addresses
}

fn selector(namespaces: &NamespaceSet) -> Value {
    let (operator, names) = match namespaces {
        NamespaceSet::Only(names) => ("In", names),
        NamespaceSet::AllBut(names) if names.is_empty() => return json!({}),
        NamespaceSet::AllBut(names) => ("NotIn", names),
    };
    json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": operator, "values": names}]})
}

/// Such as `MutatingWebhookConfiguration reseat`.
impl fmt::Display for WebhookKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {WEBHOOK_CONFIGURATION}", self.resource().kind)
    }
}

impl fmt::Display for WebhookAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url) => f.write_str(url),
            Self::Service { name, port } => write!(f, "port {port} of the Service {name}"),
        }
    }
}
