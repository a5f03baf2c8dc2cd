//! Why the scheduler refuses a node, in its own words.

use crate::cluster::{Resource, Sym};

#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error, strum::IntoStaticStr)]
pub enum Rejection {
    #[error("node(s) didn't satisfy plugin(s) [NodeAffinity]")]
    NotNamed,
    #[error("node(s) were unschedulable")]
    Cordoned,
    #[error("node(s) didn't match the requested node name")]
    NodeName,
    #[error("node(s) had untolerated taint(s)")]
    Taint,
    #[error("node(s) didn't match Pod's node affinity/selector")]
    NodeAffinity,
    #[error("node(s) didn't have free ports for the requested pod ports")]
    Ports,
    #[error("Too many pods")]
    TooManyPods,
    #[error("Insufficient {0}")]
    Insufficient(Resource),
    #[error("node(s) had no available disk")]
    DiskConflict,
    #[error(
        "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
    )]
    ClaimInUse,
    #[error("{0} CSI driver is not installed on the node")]
    DriverMissing(Sym),
    #[error("node(s) exceed max volume count")]
    VolumeLimit,
    #[error("node(s) didn't match PersistentVolume's node affinity")]
    VolumeAffinity,
    #[error("node(s) didn't find available persistent volumes to bind")]
    NoVolumeToBind,
    #[error("node(s) did not have enough free storage")]
    NoStorage,
    #[error("node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)")]
    VolumeMissing,
    #[error("node(s) had no available volume zone")]
    VolumeZone,
    #[error("node(s) didn't match pod topology spread constraints (missing required label)")]
    SpreadLabelMissing,
    #[error("node(s) didn't match pod topology spread constraints")]
    Spread,
    #[error("node(s) didn't match pod affinity rules")]
    PodAffinity,
    #[error("node(s) didn't match pod anti-affinity rules")]
    PodAntiAffinity,
    #[error("node(s) didn't satisfy existing pods anti-affinity rules")]
    ExistingAntiAffinity,
    #[error("cannot allocate all claims")]
    NoDevices,
    #[error("resourceclaim not available on the node")]
    ResourceClaimElsewhere,
    #[error("node(s) didn't match Pod's required features")]
    Features,
}

/// Why the scheduler looks at no node at all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
pub enum Blocked {
    #[error("persistentvolumeclaim \"{0}\" not found")]
    ClaimMissing(Sym),
    #[error("persistentvolumeclaim \"{0}\" is being deleted")]
    ClaimDeleted(Sym),
    #[error("pod has unbound immediate PersistentVolumeClaims")]
    UnboundImmediateClaim,
    #[error("resourceclaim \"{0}\" not found")]
    ResourceClaimMissing(Sym),
    #[error("resourceclaim \"{0}\" is being deleted")]
    ResourceClaimDeleted(Sym),
    #[error("resourceclaimtemplate \"{0}\" not found")]
    ClaimTemplateMissing(Sym),
    #[error("request {0}: device class {1} does not exist")]
    DeviceClassMissing(Sym, Sym),
    /// reseat's own limit. The scheduler may search for longer.
    #[error("there are too many ways to choose its devices for reseat to try them all")]
    DeviceSearchTooLong,
}
