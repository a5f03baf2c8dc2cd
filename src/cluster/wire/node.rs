//! Nodes.

use super::{Metadata, Time, Wire, impl_wire, is_unset, message, or_default, pod::StatusCondition, protobuf};
use crate::cluster::{self, Kind, Object, Resources, Shared, Sym, Taint};

message! {
    pub struct Node {
        metadata: Metadata = 1,
        spec: NodeSpec = 2,
        status: NodeStatus = 3,
    }

    struct NodeSpec {
        taints: Vec<Taint> = 5,
        unschedulable: bool = 4,
    }

    struct NodeStatus {
        capacity: Resources = 1,
        allocatable: Resources = 2,
        conditions: Vec<StatusCondition> = 4,
        node_info: NodeInfo = 7,
        images: Vec<Image> = 8,
        declared_features: Vec<Sym> = 14,
    }

    struct NodeInfo {
        kubelet_version: Sym = 7,
    }

    struct Image {
        names: Vec<Sym> = 1,
        size_bytes: i64 = 2,
    }
}

impl_wire!(Node, protobuf::decode, |this| {
    let mut taints = this.spec.taints;
    let steered = taints.iter().any(Taint::is_steering);
    // Plans try the soft one on different sets of nodes, so the scheduler's model adds that itself.
    taints.retain(|taint| !taint.is_steering() || taint.is_hard());
    let status = this.status;
    let images = status
        .images
        .into_iter()
        .flat_map(|image| image.names.into_iter().map(move |name| (name, image.size_bytes)));
    Object::Node(cluster::Node {
        name: this.metadata.interned_name(),
        created: this.metadata.creation_timestamp.map(Time::get),
        labels: this.metadata.labels,
        annotations: Shared::new(this.metadata.annotations),
        steered,
        taints,
        cordoned: this.spec.unschedulable,
        ready: status
            .conditions
            .iter()
            .all(|condition| condition.kind != "Ready" || condition.status == "True"),
        interrupted_at: None,
        kubelet_version: minor_and_patch(&status.node_info.kubelet_version).unwrap_or_default(),
        allocatable: if status.allocatable.is_empty() {
            status.capacity
        } else {
            status.allocatable
        },
        images: images.collect(),
        features: status.declared_features.into(),
    })
});

/// Of a version such as `v1.34.3-eks-113cf36`.
fn minor_and_patch(version: &str) -> Option<(u16, u16)> {
    let mut numbers = version.split(['.', '-', '+']).skip(1).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
