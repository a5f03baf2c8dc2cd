//! Nodes.

use super::{Metadata, Wire, impl_wire, is_unset, message, or_default, pod::StatusCondition, protobuf};
use crate::cluster::{self, Kind, Object, Resources, STEERING_TAINT, Shared, Sym, Taint};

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
        images: Vec<Image> = 8,
        declared_features: Vec<Sym> = 14,
    }

    struct Image {
        names: Vec<Sym> = 1,
        size_bytes: i64 = 2,
    }
}

impl_wire!(Node, protobuf::decode, |this| {
    let (steering, taints): (Vec<_>, _) = this
        .spec
        .taints
        .into_iter()
        .partition(|taint| taint.key == STEERING_TAINT);
    let status = this.status;
    let images = status
        .images
        .into_iter()
        .flat_map(|image| image.names.into_iter().map(move |name| (name, image.size_bytes)));
    Object::Node(cluster::Node {
        name: this.metadata.interned_name(),
        labels: this.metadata.labels,
        annotations: Shared::new(this.metadata.annotations),
        taints,
        steered: !steering.is_empty(),
        held: steering.iter().any(cluster::Taint::is_hard),
        cordoned: this.spec.unschedulable,
        ready: status
            .conditions
            .iter()
            .all(|condition| condition.kind != "Ready" || condition.status == "True"),
        allocatable: if status.allocatable.is_empty() {
            status.capacity
        } else {
            status.allocatable
        },
        images: images.collect(),
        features: status.declared_features.into(),
    })
});
