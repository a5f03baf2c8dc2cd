//! The kinds of object that the model holds.

use super::{
    Budget, Claim, Labels, Node, Owner, Pod, Sym, Unreadable, Volume,
    storage::{Attachment, StorageClass},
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
}

/// One decoded object. A type that lacks its own namespace and name is preceded by them.
#[derive(Clone, Debug)]
pub enum Object {
    Node(Node),
    Namespace(Sym, Labels),
    Pod(Pod),
    Owner(Sym, Owner),
    Budget(Sym, Budget),
    /// A Service's selector.
    Service(Sym, Sym, Labels),
    Claim(Sym, Sym, Claim),
    Volume(Sym, Volume),
    StorageClass(Sym, StorageClass),
    /// How many volumes of each driver a node can attach.
    CsiNode(Sym, Vec<(Sym, usize)>),
    Attachment(Sym, Attachment),
    PriorityClass(Sym, i32),
    /// An object of any kind that cannot be decoded.
    Unreadable(Unreadable),
}

impl Object {
    /// Its kind, its namespace (empty if it is cluster-scoped) and its name.
    pub(super) fn identity(&self) -> Option<(Kind, Sym, &str)> {
        let none = Sym::default;
        Some(match self {
            Self::Node(node) => (Kind::Node, none(), &node.name),
            Self::Namespace(name, _) => (Kind::Namespace, none(), name),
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
            Self::Unreadable(object) => (object.kind, object.known.namespace.clone(), &object.known.name),
        })
    }
}
