//! Small clusters for unit tests, written as API objects and read through the real decoder.

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use crate::cluster::{
    Cluster, Kind, Object,
    wire::{self, ForKind, Wire},
};

pub const NAMESPACE: &str = "shop";
const LONG_AGO: &str = "2026-01-01T00:00:00Z";

pub fn now() -> DateTime<Utc> {
    "2026-02-01T00:00:00Z".parse().unwrap()
}

pub fn decode(object: Value) -> Object {
    struct Decode(Value);

    impl ForKind for Decode {
        type Output = Object;

        fn run<W: Wire>(self, kind: Kind) -> Object {
            wire::into_object::<W>(wire::decode_json(&self.0.to_string()).unwrap(), kind)
        }
    }

    object["kind"]
        .as_str()
        .unwrap()
        .parse::<Kind>()
        .unwrap()
        .dispatch(Decode(object))
}

pub fn cluster(objects: impl IntoIterator<Item = Value>) -> Cluster {
    let mut cluster = Cluster::default();
    objects.into_iter().for_each(|object| cluster.insert(decode(object)));
    assert!(cluster.unreadable().is_empty(), "{:?}", cluster.unreadable());
    cluster
}

/// `base` with `patch` laid over it, map by map.
pub fn merged(mut base: Value, patch: Value) -> Value {
    let Value::Object(fields) = patch else { return patch };
    for (key, value) in fields {
        base[&key] = merged(base[&key].take(), value);
    }
    if base.is_null() { json!({}) } else { base }
}

/// A Ready node with 16 GiB, in the zone that its name's first letter gives.
pub fn node(name: &str, millicores: i64) -> Value {
    json!({
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": name[..1]}},
        "status": {"allocatable": {"cpu": format!("{millicores}m"), "memory": "16Gi", "pods": "110"}},
    })
}

/// A Ready pod without an owner, labelled `app`.
pub fn pod(name: &str, app: &str, node: &str, millicores: i64) -> Value {
    let requests = json!({"cpu": format!("{millicores}m"), "memory": "128Mi"});
    json!({
        "kind": "Pod",
        "metadata": {
            "name": name, "namespace": NAMESPACE, "uid": format!("uid-{name}"), "labels": {"app": app},
            "creationTimestamp": LONG_AGO,
        },
        "spec": {"nodeName": node, "containers": [{"name": "app", "image": app, "resources": {"requests": requests}}]},
        "status": {"phase": "Running", "startTime": LONG_AGO, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// A pod without an owner, for which the scheduler has long found no node.
pub fn unschedulable(name: &str, millicores: i64) -> Value {
    let verdict =
        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": LONG_AGO});
    let mut pod = pod(name, name, "", millicores);
    pod["spec"]["nodeName"] = Value::Null;
    pod["status"] = json!({"phase": "Pending", "conditions": [verdict]});
    pod
}

/// A Deployment with such a ReplicaSet, so that its pods can surge.
pub fn deployment(app: &str, nodes: &[&str], millicores: i64, patch: Value) -> Vec<Value> {
    let uid = format!("deployment-{app}");
    let mut objects = replica_set(app, nodes, millicores, patch);
    objects[nodes.len()]["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": app, "uid": uid, "controller": true}]);
    let metadata = json!({"name": app, "namespace": NAMESPACE, "uid": uid});
    objects.push(json!({"kind": "Deployment", "metadata": metadata, "spec": {"replicas": nodes.len()}}));
    objects
}

/// A ReplicaSet with one pod on each entry of `nodes`, named `app`-0 and so on. `patch` is laid over each pod.
pub fn replica_set(app: &str, nodes: &[&str], millicores: i64, patch: Value) -> Vec<Value> {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": app, "controller": true});
    let patch = merged(json!({"metadata": {"ownerReferences": [owner]}}), patch);
    let pods = nodes
        .iter()
        .enumerate()
        .map(|(i, node)| merged(pod(&format!("{app}-{i}"), app, node, millicores), patch.clone()));
    let set = json!({
        "kind": "ReplicaSet",
        "metadata": {"name": app, "namespace": NAMESPACE, "uid": app},
        "spec": {"replicas": nodes.len(), "selector": {"matchLabels": {"app": app}}},
    });
    pods.chain([set]).collect()
}

/// The DeviceClass `gpu`, and a template named after each count from 1 to 4.
pub fn gpu_class() -> Vec<Value> {
    let class = json!({"kind": "DeviceClass", "metadata": {"name": "gpu"}, "spec": {"extendedResourceName": "example.com/gpu"}});
    let templates = (1..=4).map(|count| {
        claim_template(
            &count.to_string(),
            json!({"exactly": {"deviceClassName": "gpu", "count": count}}),
        )
    });
    templates.chain([class]).collect()
}

pub fn claim_template(name: &str, request: Value) -> Value {
    let requests = [merged(json!({"name": "gpu"}), request)];
    let metadata = json!({"name": name, "namespace": NAMESPACE});
    json!({"kind": "ResourceClaimTemplate", "metadata": metadata, "spec": {"spec": {"devices": {"requests": requests}}}})
}

/// A node's ResourceSlice, with a device of each model.
pub fn gpus(node: &str, models: &[&str]) -> Value {
    let device = |(index, model)| json!({"name": format!("gpu-{index}"), "attributes": {"model": {"string": model}}});
    let devices: Value = models.iter().enumerate().map(device).collect();
    let pool = json!({"name": node, "generation": 1, "resourceSliceCount": 1});
    let spec = json!({"driver": "gpu.example.com", "nodeName": node, "pool": pool, "devices": devices});
    json!({"kind": "ResourceSlice", "metadata": {"name": node}, "spec": spec})
}

/// The patch that gives a pod a claim from this template.
pub fn claiming(template: &str) -> Value {
    json!({"spec": {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": template}]}})
}

/// Messages as the API server encodes them. A message is its fields, one after the other.
pub mod protobuf {
    use buffa::types::{put_bytes_field, put_int64_field};

    /// A string or a message.
    pub fn field(number: u32, value: impl AsRef<[u8]>) -> Vec<u8> {
        let mut encoded = Vec::new();
        put_bytes_field(number, value.as_ref(), &mut encoded);
        encoded
    }

    pub fn number(number: u32, value: i64) -> Vec<u8> {
        let mut encoded = Vec::new();
        put_int64_field(number, value, &mut encoded);
        encoded
    }

    pub fn message<const N: usize>(number: u32, fields: [Vec<u8>; N]) -> Vec<u8> {
        field(number, fields.concat())
    }

    /// One entry of a map of quantities.
    pub fn quantity(number: u32, name: &str, amount: &str) -> Vec<u8> {
        message(number, [field(1, name), field(2, field(1, amount))])
    }

    pub fn envelope(raw: &[u8]) -> Vec<u8> {
        [b"k8s\0".to_vec(), field(1, field(1, "v1")), field(2, raw)].concat()
    }

    /// The pod `shop/<name>`, which runs on `n1` and requests `cpu`.
    pub fn pod(name: &str, resource_version: &str, cpu: &str) -> Vec<u8> {
        let label = message(11, [field(1, "app"), field(2, "web")]);
        let container = message(2, [field(1, "app"), field(8, quantity(2, "cpu", cpu))]);
        [
            message(1, [field(1, name), field(3, "shop"), field(6, resource_version), label]),
            message(2, [container, field(10, "n1")]),
            field(3, field(1, "Running")),
        ]
        .concat()
    }
}
