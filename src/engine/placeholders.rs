//! Creates and deletes placeholder pods. The admission policy in `config/components/replace-nodes` allows no other pod.

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client,
    api::{ApiResource, DeleteParams, DynamicObject, PostParams},
};
use serde_json::json;

use super::{CallError, call, persist};
use crate::{
    cluster::{
        ZONE_LABEL,
        marks::{DO_NOT_DISRUPT, PLACEHOLDER_LABEL},
    },
    executor::Placeholder,
};

/// The pod need not start, so this does no harm where it cannot be pulled.
const IMAGE: &str = "registry.k8s.io/pause:3.10";
/// It never preempts. An operator that runs outside a cluster, with its user's rights, may not find it installed.
pub const PRIORITY_CLASS: &str = "reseat-placeholder";

fn pods(client: &Client, namespace: &str) -> Api<DynamicObject> {
    Api::namespaced_with(client.clone(), namespace, &ApiResource::erase::<Pod>(&()))
}

/// It is safe to repeat.
pub async fn create(client: &Client, name: &str, own: &Placeholder, has_class: bool) -> Result<(), CallError> {
    let (pods, pod) = (pods(client, client.default_namespace()), manifest(name, own, has_class));
    persist(|| async { ignoring(409, call(pods.create(&PostParams::default(), &pod)).await) }).await
}

/// It is safe to repeat.
pub async fn delete(client: &Client, namespace: &str, name: &str) -> Result<(), CallError> {
    let (pods, at_once) = (pods(client, namespace), DeleteParams::default().grace_period(0));
    persist(|| async { ignoring(404, call(pods.delete(name, &at_once)).await) }).await
}

fn ignoring<T>(code: u16, result: Result<T, CallError>) -> Result<(), CallError> {
    result
        .map(drop)
        .or_else(|error| if error.code() == Some(code) { Ok(()) } else { Err(error) })
}

fn manifest(name: &str, own: &Placeholder, has_class: bool) -> DynamicObject {
    let tolerations = (own.request.tolerates.iter()).map(|key| json!({"key": key, "operator": "Exists"}));
    let mut spec = json!({
        "activeDeadlineSeconds": own.lifetime.num_seconds().clamp(1, i32::MAX.into()),
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "terminationGracePeriodSeconds": 0,
        "priorityClassName": has_class.then_some(PRIORITY_CLASS),
        "tolerations": Vec::from_iter(tolerations),
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{
            "name": "pause",
            "image": IMAGE,
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]},
                "readOnlyRootFilesystem": true,
            },
        }],
    });
    if let Some(node) = &own.keeps {
        spec["nodeName"] = json!(node);
    } else {
        spec["nodeSelector"] = json!(own.request.node_selector);
        spec["containers"][0]["resources"] = json!({"requests": {"cpu": format!("{}m", own.request.millicores)}});
        if let Some(zone) = &own.preferred_zone {
            let term = json!({"matchExpressions": [{"key": ZONE_LABEL, "operator": "In", "values": [zone]}]});
            let preferred = json!([{"weight": 100, "preference": term}]);
            spec["affinity"] = json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}});
        }
    }
    let mut pod = DynamicObject::new(name, &ApiResource::erase::<Pod>(&())).data(json!({"spec": spec}));
    let protections = [
        (DO_NOT_DISRUPT, "true"),
        ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
    ];
    pod.metadata.annotations = Some(
        protections
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .into(),
    );
    pod.metadata.labels = Some([(PLACEHOLDER_LABEL.to_owned(), "true".to_owned())].into());
    pod
}
