//! The kinds of object that the model holds.

use std::sync::Arc;

use super::{
    Budget, Claim, Job, Labels, Node, NodePool, Owner, Pod, PodAutoscaler, Quota, Shared, Sym, TenantSettings,
    Unreadable, Volume,
    devices::{DeviceClass, DeviceRequests, DeviceTaintRule, ResourceClaim, ResourceSlice},
    storage::{Attachment, CsiDriver, CsiNode, StorageCapacity, StorageClass},
};

/// The kinds that the model is made of. Nodes come first, so that pods read after them find their node.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
pub enum Kind {
    Node,
    Namespace,
    Pod,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    Deployment,
    PodDisruptionBudget,
    Service,
    PersistentVolumeClaim,
    PersistentVolume,
    StorageClass,
    #[strum(serialize = "CSINode")]
    #[serde(rename = "CSINode")]
    CsiNode,
    VolumeAttachment,
    PriorityClass,
    // The optional kinds.
    Job,
    ResourceQuota,
    HorizontalPodAutoscaler,
    NodePool,
    Rollout,
    #[strum(serialize = "CSIDriver")]
    #[serde(rename = "CSIDriver")]
    CsiDriver,
    #[strum(serialize = "CSIStorageCapacity")]
    #[serde(rename = "CSIStorageCapacity")]
    CsiStorageCapacity,
    DeviceClass,
    ResourceSlice,
    ResourceClaim,
    ResourceClaimTemplate,
    DeviceTaintRule,
}

impl Kind {
    /// Whether reseat works without it, because a server may lack it or an earlier release's role does not cover it.
    pub fn is_optional(self) -> bool {
        self >= Self::Job
    }

    /// Whether the model holds its objects as an `Owner`.
    pub fn is_owner(self) -> bool {
        use Kind::*;
        matches!(
            self,
            ReplicaSet | ReplicationController | StatefulSet | Deployment | Rollout
        )
    }

    pub fn is_about_devices(self) -> bool {
        self >= Self::DeviceClass
    }

    /// As kubectl takes it, such as `jobs.batch`.
    pub fn qualified_plural(self) -> String {
        match self.api_version().split_once('/') {
            Some((group, _)) => format!("{}.{group}", self.plural()),
            None => self.plural(),
        }
    }
}

/// Why the objects of an optional kind are not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Unlisted {
    /// There are none, unless an older version of the API holds them.
    NotServed,
    Forbidden,
}

impl Unlisted {
    pub fn describe(self, kind: Kind) -> String {
        match self {
            Self::NotServed => format!(
                "the API server does not serve {} in {}",
                kind.plural(),
                kind.api_version()
            ),
            Self::Forbidden => format!(
                "reseat lacks the permission to list and watch {}",
                kind.qualified_plural()
            ),
        }
    }
}

/// One decoded object. A type that lacks its own namespace and name is preceded by them.
#[derive(Clone, Debug)]
pub enum Object {
    Node(Node),
    Namespace(Sym, Labels, Option<Arc<TenantSettings>>),
    Pod(Pod),
    Owner(Sym, Owner),
    Budget(Sym, Budget),
    /// A Service's selector.
    Service(Sym, Sym, Labels),
    Claim(Sym, Sym, Claim),
    Volume(Sym, Volume),
    StorageClass(Sym, StorageClass),
    CsiNode(Sym, CsiNode),
    Attachment(Sym, Attachment),
    PriorityClass(Sym, i32),
    Job(Sym, Sym, Job),
    Quota(Sym, Quota),
    PodAutoscaler(Sym, PodAutoscaler),
    NodePool(Sym, Box<NodePool>),
    CsiDriver(Sym, CsiDriver),
    StorageCapacity(Sym, Sym, StorageCapacity),
    DeviceClass(Sym, DeviceClass),
    ResourceSlice(Sym, ResourceSlice),
    ResourceClaim(Sym, Sym, ResourceClaim),
    ResourceClaimTemplate(Sym, Sym, Shared<DeviceRequests>),
    DeviceTaintRule(Sym, DeviceTaintRule),
    /// An object of any kind that cannot be decoded.
    Unreadable(Unreadable),
}

impl Object {
    /// Its kind, its namespace (empty if it is cluster-scoped) and its name.
    pub(super) fn identity(&self) -> Option<(Kind, Sym, &str)> {
        let none = Sym::default;
        Some(match self {
            Self::Node(node) => (Kind::Node, none(), &node.name),
            Self::Namespace(name, ..) => (Kind::Namespace, none(), name),
            Self::Pod(pod) => (Kind::Pod, pod.namespace.clone(), &pod.name),
            Self::Owner(namespace, owner) => (owner.kind.parse().ok()?, namespace.clone(), &owner.name),
            Self::Budget(namespace, budget) => (Kind::PodDisruptionBudget, namespace.clone(), &budget.name),
            Self::Service(namespace, name, _) => (Kind::Service, namespace.clone(), name),
            Self::Claim(namespace, name, _) => (Kind::PersistentVolumeClaim, namespace.clone(), name),
            Self::Volume(name, _) => (Kind::PersistentVolume, none(), name),
            Self::StorageClass(name, _) => (Kind::StorageClass, none(), name),
            Self::CsiNode(name, _) => (Kind::CsiNode, none(), name),
            Self::Attachment(name, _) => (Kind::VolumeAttachment, none(), name),
            Self::PriorityClass(name, _) => (Kind::PriorityClass, none(), name),
            Self::Job(namespace, name, _) => (Kind::Job, namespace.clone(), name),
            Self::Quota(namespace, quota) => (Kind::ResourceQuota, namespace.clone(), &quota.name),
            Self::PodAutoscaler(namespace, own) => (Kind::HorizontalPodAutoscaler, namespace.clone(), &own.name),
            Self::NodePool(name, _) => (Kind::NodePool, none(), name),
            Self::CsiDriver(name, _) => (Kind::CsiDriver, none(), name),
            Self::StorageCapacity(namespace, name, _) => (Kind::CsiStorageCapacity, namespace.clone(), name),
            Self::DeviceClass(name, _) => (Kind::DeviceClass, none(), name),
            Self::ResourceSlice(name, _) => (Kind::ResourceSlice, none(), name),
            Self::ResourceClaim(namespace, name, _) => (Kind::ResourceClaim, namespace.clone(), name),
            Self::ResourceClaimTemplate(namespace, name, _) => (Kind::ResourceClaimTemplate, namespace.clone(), name),
            Self::DeviceTaintRule(name, _) => (Kind::DeviceTaintRule, none(), name),
            Self::Unreadable(object) => (object.kind, object.known.namespace.clone(), &object.known.name),
        })
    }
}
