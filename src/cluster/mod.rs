//! A compact model of a cluster: only what decisions read, with equal values stored once.
//!
//! `wire` decodes API objects into the types here, and `Cluster` indexes them. What depends on the kind of a pod's owner,
//! such as whether it can surge, is decided in `owner_kind`.

mod annotations;
pub mod devices;
mod gang;
mod job;
mod labels;
pub mod marks;
mod node;
mod node_deadline;
mod node_labels;
mod node_pool;
mod node_removal;
mod object;
mod owner_kind;
mod pod;
mod pod_autoscaler;
mod prices;
mod quota;
mod resources;
mod shared;
mod spec;
mod storage;
mod store;
mod tenant_settings;
mod unreadable;
mod usage;
mod version;
pub mod wire;
mod workload;

pub use annotations::Annotations;
pub use job::{Job, OnEviction};
pub use labels::{Labels, NodeSelector, NodeTerm, Operator, Requirement, Selector};
pub use node::{
    Closure, HOSTNAME_LABEL, KEEP_EMPTY_TAINT, Node, STEERING_TAINT, TOPOLOGY_LABELS, Taint, TaintEffect, Toleration,
    TolerationOperator, ZONE_LABEL, is_capacity_type_label, is_spot_label, keep_empty_expiry,
};
pub use node_labels::{ARCH_LABEL, NODE_GROUP_LABELS, OS_LABEL, is_pool_label, is_type_label};
pub use node_pool::{DisruptionReason, INITIALIZED_LABEL, NODE_POOL_LABEL, NodePool};
pub use node_removal::RemovalObstacle;
pub use object::{Kind, Object, Unlisted};
pub use owner_kind::OwnerKind;
pub use pod::{ContainerRole, ContainerState, OwnerRef, Pod, PodId, PodPhase, ResizeEvidence};
pub use pod_autoscaler::PodAutoscaler;
pub use prices::{NodeGroup, Offer, Offering, PriceList};
pub use quota::{Quota, charge_for_pod};
pub use resources::{Amount, Demand, Load, Resource, Resources};
pub use shared::{Shared, Sym};
pub use spec::{AffinityTerm, HostPort, NodeRules, Qos, Spec, SpreadConstraint};
pub use storage::{Claim, LocalKind, SlotDriver, StorageCapacity, Volume, Volumes};
pub use store::{Cluster, NodeId, NodeState};
pub use tenant_settings::{TenantKey, TenantSetting, TenantSettings, TenantValue};
pub use unreadable::{PartialObject, Relations, Unreadable, UnreadableObjects};
pub use usage::{AVERAGE_TIME_CONSTANT, Sample, Usage};
pub use version::{Rule, Version};
pub use workload::{Budget, Owner, Workload};

/// Frees the shared values that no object holds any more. Pools also do so by themselves as they grow.
pub fn free_unused_values() {
    use shared::Pooled;
    // Outer values first, since freeing one releases the values inside it.
    Spec::pool().sweep();
    NodeRules::pool().sweep();
    AffinityTerm::pool().sweep();
    devices::DeviceRequests::pool().sweep();
    devices::DeviceFilter::pool().sweep();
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
