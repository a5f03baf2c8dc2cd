//! A compact model of a cluster: only what decisions read, with equal values stored once.
//!
//! `wire` decodes API objects into the types here, and `Cluster` indexes them.

mod labels;
pub mod marks;
mod node;
mod object;
mod pod;
mod resources;
mod shared;
mod spec;
mod storage;
mod store;
mod unreadable;
mod usage;
pub mod wire;
mod workload;

pub use labels::{Labels, NodeSelector, NodeTerm, Operator, Requirement, Selector};
pub use node::{
    Effect, HOSTNAME_LABEL, KEEP_EMPTY_TAINT, Node, STEERING_TAINT, Taint, Toleration, TolerationOperator, ZONE_LABEL,
    keep_empty_expiry,
};
pub use object::{Kind, Object};
pub use pod::{Annotations, ContainerRole, ContainerState, OwnerRef, Pod, PodId, PodPhase};
pub use resources::{Demand, Load, Resource, Resources};
pub use shared::{Shared, Sym};
pub use spec::{AffinityTerm, HostPort, NodeRules, Qos, Spec, SpreadConstraint};
pub use storage::{Claim, LocalKind, Volume, Volumes};
pub use store::{Cluster, NodeId, NodeState};
pub use unreadable::{PartialObject, Relations, Unreadable, UnreadableObjects};
pub use usage::{AVERAGE_TIME_CONSTANT, Sample, Usage};
pub use workload::{Budget, Owner, Workload};

/// Frees the shared values that no object holds any more. Pools also do so by themselves as they grow.
pub fn free_unused_values() {
    use shared::Pooled;
    // Outer values first, since freeing one releases the values inside it.
    Spec::pool().sweep();
    NodeRules::pool().sweep();
    AffinityTerm::pool().sweep();
    Selector::pool().sweep();
    Demand::pool().sweep();
    Labels::pool().sweep();
    Annotations::pool().sweep();
    pod::Health::pool().sweep();
    Volumes::pool().sweep();
    <Vec<OwnerRef>>::pool().sweep();
    <Vec<Toleration>>::pool().sweep();
    <Box<str>>::pool().sweep();
}
