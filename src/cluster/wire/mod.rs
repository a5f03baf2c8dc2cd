//! API objects as they are sent, with only the fields that decisions read. Everything else is skipped undecoded.
//!
//! These types also serialise, and that is what `reseat snapshot` writes. A snapshot therefore holds exactly what a plan
//! reads, and nothing else can leak into it.
//!
//! Every kind is read from JSON. The large ones are also read from protobuf, into the same types: see `message!`.
//!
//! A new field of a pod, node or ReplicaSet needs its number from the API group's `generated.proto`. A unit test then
//! fails until `e2e/tests/fixtures/every-field.yaml` sets the field, and the end-to-end test in `encodings.rs` requires
//! the same value from a real API server in JSON and in protobuf.

mod devices;
mod limits;
mod managed_fields;
mod metrics;
mod node;
mod other_kinds;
mod owners;
mod partial;
mod pod;
mod pod_autoscaler;
pub mod protobuf;
mod rollout;
mod storage;
mod time;
mod version;

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};

use super::{Annotations, Kind, Labels, Object, OwnerRef, Sym, TenantSetting, TenantSettings};
use managed_fields::ManagedFields;
pub use metrics::Metrics;
pub use partial::{
    DecodeError, Decoded, Encoded, as_text, decode_json, decode_one, decode_with_path, describe_error, into_object,
    truncate, without_position,
};
pub(super) use protobuf::message;
use time::Time;
pub use version::ServerVersion;

/// Declares structs whose fields are all optional, may be null, and are not written when they are unset.
macro_rules! wire {
    ($($item:item)+) => {$(
        #[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_unset")])]
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        $item
    )+};
}
pub(super) use wire;

/// Implements `Wire` for a type that serves one kind.
macro_rules! impl_wire {
    ($kind:ty, $($from_protobuf:path,)? |$this:ident| $object:expr) => {
        impl Wire for $kind {
            $(const FROM_PROTOBUF: Option<super::FromProtobuf<Self>> = Some($from_protobuf);)?

            fn metadata(&self) -> &Metadata {
                &self.metadata
            }

            fn into_object(self, _: Kind) -> Object {
                let $this = self;
                $object
            }
        }
    };
}
use impl_wire;

pub(super) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

pub(super) fn is_unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The API treats an empty string as an unset one.
fn non_empty(text: Option<Sym>) -> Option<Sym> {
    text.filter(|text| !text.is_empty())
}

message! {
    pub struct Metadata {
        pub name: Box<str> = 1,
        pub namespace: Sym = 3,
        uid: Box<str> = 5,
        pub resource_version: Box<str> = 6,
        generation: i64 = 7,
        creation_timestamp: Option<Time> = 8,
        deletion_timestamp: Option<Time> = 9,
        labels: Labels = 11,
        annotations: Annotations = 12,
        owner_references: Vec<OwnerRef> = 13,
        managed_fields: ManagedFields = 17,
    }

    /// An object of which only the presence matters.
    struct Present {}
}

impl Metadata {
    fn interned_name(&self) -> Sym {
        Sym::from(&*self.name)
    }

    fn tenant_settings(&self, kind: Kind) -> Option<Arc<TenantSettings>> {
        let written = self.managed_fields.tenant_writes.map(|time| time.map(Time::get));
        let settings = TenantSetting::all_in(&self.annotations, written);
        (!settings.is_empty()).then(|| {
            Arc::new(TenantSettings {
                api_version: kind.api_version(),
                kind: kind.into(),
                name: self.interned_name(),
                uid: Sym::from(&*self.uid),
                settings,
            })
        })
    }

    /// A manifest may leave the namespace out.
    fn namespace_or_default(&self) -> Sym {
        if self.namespace.is_empty() {
            "default".into()
        } else {
            self.namespace.clone()
        }
    }
}

pub type FromProtobuf<W> = fn(&[u8]) -> protobuf::Result<W>;

/// An API object of one kind.
pub trait Wire: DeserializeOwned + Serialize + Send + 'static {
    /// None if the kind is read only from JSON.
    const FROM_PROTOBUF: Option<FromProtobuf<Self>> = None;

    fn metadata(&self) -> &Metadata;
    fn into_object(self, kind: Kind) -> Object;
}

/// An operation that is generic over the wire type. `Kind::dispatch` runs it with the type of one kind.
pub trait ForKind {
    type Output;

    fn run<W: Wire>(self, kind: Kind) -> Self::Output;
}

impl Kind {
    pub fn dispatch<F: ForKind>(self, work: F) -> F::Output {
        match self {
            Self::Pod => work.run::<pod::Pod>(self),
            Self::Node => work.run::<node::Node>(self),
            Self::Namespace => work.run::<other_kinds::Namespace>(self),
            Self::ReplicaSet => work.run::<owners::ReplicaSet>(self),
            Self::StatefulSet | Self::Deployment => work.run::<owners::Owner<super::Selector>>(self),
            Self::ReplicationController => work.run::<owners::Owner<Labels>>(self),
            Self::PodDisruptionBudget => work.run::<other_kinds::Budget>(self),
            Self::Service => work.run::<other_kinds::Service>(self),
            Self::PersistentVolumeClaim => work.run::<storage::Claim>(self),
            Self::PersistentVolume => work.run::<storage::Volume>(self),
            Self::StorageClass => work.run::<storage::StorageClass>(self),
            Self::CsiNode => work.run::<storage::CsiNode>(self),
            Self::VolumeAttachment => work.run::<storage::Attachment>(self),
            Self::PriorityClass => work.run::<other_kinds::PriorityClass>(self),
            Self::Job => work.run::<limits::Job>(self),
            Self::ResourceQuota => work.run::<limits::Quota>(self),
            Self::HorizontalPodAutoscaler => work.run::<pod_autoscaler::PodAutoscaler>(self),
            Self::Rollout => work.run::<rollout::Rollout>(self),
            Self::NodePool => work.run::<limits::NodePool>(self),
            Self::CsiDriver => work.run::<storage::CsiDriver>(self),
            Self::CsiStorageCapacity => work.run::<storage::StorageCapacity>(self),
            Self::DeviceClass => work.run::<devices::DeviceClass>(self),
            Self::ResourceSlice => work.run::<devices::ResourceSlice>(self),
            Self::ResourceClaim => work.run::<devices::ResourceClaim>(self),
            Self::ResourceClaimTemplate => work.run::<devices::ResourceClaimTemplate>(self),
            Self::DeviceTaintRule => work.run::<devices::DeviceTaintRule>(self),
        }
    }

    pub fn is_read_as_protobuf(self) -> bool {
        struct HasDecoder;

        impl ForKind for HasDecoder {
            type Output = bool;

            fn run<W: Wire>(self, _: Kind) -> bool {
                W::FROM_PROTOBUF.is_some()
            }
        }

        self.dispatch(HasDecoder)
    }

    pub fn api_version(self) -> &'static str {
        match self {
            Self::ReplicaSet | Self::StatefulSet | Self::Deployment => "apps/v1",
            Self::PodDisruptionBudget => "policy/v1",
            Self::StorageClass
            | Self::CsiNode
            | Self::VolumeAttachment
            | Self::CsiDriver
            | Self::CsiStorageCapacity => "storage.k8s.io/v1",
            Self::PriorityClass => "scheduling.k8s.io/v1",
            Self::Job => "batch/v1",
            Self::HorizontalPodAutoscaler => "autoscaling/v2",
            Self::Rollout => "argoproj.io/v1alpha1",
            Self::NodePool => "karpenter.sh/v1",
            _ if self.is_about_devices() => "resource.k8s.io/v1",
            _ => "v1",
        }
    }

    /// What to ask for, newest first, if the server does not serve the kind in `api_version`.
    pub fn older_api_versions(self) -> &'static [&'static str] {
        match self {
            // It is in v1 from Kubernetes 1.37, and in v1beta2 from 1.36.
            Self::DeviceTaintRule => &["resource.k8s.io/v1beta2", "resource.k8s.io/v1alpha3"],
            _ => &[],
        }
    }

    /// The name in paths and in RBAC rules.
    pub fn plural(self) -> String {
        let singular = self.to_string().to_lowercase();
        if let Some(stem) = singular.strip_suffix('y') {
            format!("{stem}ies")
        } else if singular.ends_with('s') {
            singular + "es"
        } else {
            singular + "s"
        }
    }
}
