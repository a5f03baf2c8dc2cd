//! API objects in their JSON form, with only the fields that decisions read. Everything else is skipped undecoded.
//!
//! These types also serialise, and that is what `reseat snapshot` writes. A snapshot therefore holds exactly what a plan
//! reads, and nothing else can leak into it.

mod demand;
mod devices;
mod limits;
mod metrics;
mod other_kinds;
mod partial;
mod pod;
mod resize;
mod storage;
mod time;
mod version;

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};

use super::{Annotations, Kind, Labels, Object, OwnerRef, Sym};
pub use metrics::Metrics;
pub use partial::{
    Decoded, Identity, as_text, decode_one, decode_with_path, describe_error, into_object, truncate, without_position,
};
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
    ($kind:ty, |$this:ident| $object:expr) => {
        impl Wire for $kind {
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

wire! {
    pub struct Metadata {
        pub name: Box<str>,
        pub namespace: Sym,
        uid: Box<str>,
        pub resource_version: Box<str>,
        generation: i64,
        creation_timestamp: Option<Time>,
        deletion_timestamp: Option<Time>,
        labels: Labels,
        annotations: Annotations,
        owner_references: Vec<OwnerRef>,
    }
}

impl Metadata {
    fn interned_name(&self) -> Sym {
        Sym::from(&*self.name)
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

/// An API object of one kind.
pub trait Wire: DeserializeOwned + Serialize + Send + 'static {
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
            Self::Node => work.run::<other_kinds::Node>(self),
            Self::Namespace => work.run::<other_kinds::Namespace>(self),
            Self::ReplicaSet | Self::StatefulSet | Self::Deployment => {
                work.run::<other_kinds::Owner<super::Selector>>(self)
            }
            Self::ReplicationController => work.run::<other_kinds::Owner<Labels>>(self),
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
            Self::NodePool => "karpenter.sh/v1",
            _ if self.is_about_devices() => "resource.k8s.io/v1",
            _ => "v1",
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
