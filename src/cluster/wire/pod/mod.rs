//! Pods.

mod affinity;
mod demand;
mod resize;
mod spec;
mod status;
mod volumes;

pub(super) use spec::{PodSpec, Requirements};
use status::PodStatus;
pub(super) use status::StatusCondition;

use super::{
    FromProtobuf, Metadata, Time, Wire, is_unset, managed_fields::Entries, message, non_empty, or_default, protobuf,
};
use crate::cluster::{self, Kind, Object, ResizeEvidence, Shared};

message! {
    pub struct Pod {
        metadata: Metadata = 1,
        spec: PodSpec = 2,
        status: PodStatus = 3,
    }
}

impl Wire for Pod {
    const FROM_PROTOBUF: Option<FromProtobuf<Self>> = Some(protobuf::decode);

    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn into_object(self, _: Kind) -> Object {
        let Self {
            metadata,
            mut spec,
            status,
        } = self;
        let namespace = metadata.namespace_or_default();
        let (node, volumes) = (non_empty(spec.node_name.take()), volumes::of(&spec.volumes));
        let resized = status.resized_demand(&spec);
        let qos = status.qos_class.as_ref().and_then(|class| class.parse().ok());
        let spec = Shared::new(spec.into_model(&namespace, &metadata.labels, qos));
        let seconds = |time: Time| u32::try_from(time.get().timestamp()).ok();
        Object::Pod(cluster::Pod {
            id: 0,
            namespace,
            name: metadata.name,
            uid: metadata.uid,
            labels: Shared::new(metadata.labels),
            annotations: Shared::new(metadata.annotations),
            owners: Shared::new(metadata.owner_references),
            allocated: resized.map_or_else(|| spec.demand.clone(), Shared::new),
            resize_evidence: match metadata.managed_fields.entries {
                Entries::WithResize => ResizeEvidence::Recorded,
                Entries::Missing if metadata.generation > 1 => ResizeEvidence::SpecChanged,
                _ => ResizeEvidence::None,
            },
            spec,
            volumes: Shared::new(volumes),
            generated_claims: status.generated_claims(),
            node,
            nominated: non_empty(status.nominated_node_name.clone()),
            created: metadata.creation_timestamp.map(Time::get),
            started: status.start_time.map(Time::get),
            deleted: metadata.deletion_timestamp.map(Time::get),
            transitions: status
                .conditions
                .iter()
                .map(|condition| condition.last_transition_time.and_then(seconds))
                .collect(),
            health: Shared::new(status.into_health()),
        })
    }
}
