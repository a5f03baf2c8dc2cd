//! The kinds of object that the model holds.

use super::{
    Budget, Claim, Labels, Node, Owner, Pod, Sym, Volume,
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
}
