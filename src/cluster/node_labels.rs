//! The labels by which clouds and autoscalers say what kind of node it is.

use super::{Node, Sym, node_pool::NODE_POOL_LABEL};
use crate::api::INSTANCE_TYPE_LABEL;

pub const ARCH_LABEL: &str = "kubernetes.io/arch";
pub const OS_LABEL: &str = "kubernetes.io/os";
/// Those of a group whose nodes are all alike, as the cluster autoscaler needs.
pub const NODE_GROUP_LABELS: [&str; 7] = [
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
];
/// The beginnings of the keys whose values follow from the instance type.
const TYPE_LABEL_PREFIXES: [&str; 8] = [
    INSTANCE_TYPE_LABEL,
    "beta.kubernetes.io/instance-type",
    "karpenter.k8s.aws/instance-",
    "eks.amazonaws.com/instance-",
    "karpenter.azure.com/sku-",
    "karpenter.kwok.sh/instance-",
    "cloud.google.com/machine-family",
    "nvidia.com/",
];

pub fn is_type_label(key: &str) -> bool {
    TYPE_LABEL_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

pub fn is_pool_label(key: &str) -> bool {
    key == NODE_POOL_LABEL || NODE_GROUP_LABELS.contains(&key)
}

impl Node {
    pub fn instance_type(&self) -> Option<&Sym> {
        self.labels.named(INSTANCE_TYPE_LABEL)
    }

    pub fn node_group(&self) -> Option<&Sym> {
        NODE_GROUP_LABELS.iter().find_map(|key| self.labels.named(key))
    }

    /// Its NodePool or its node group.
    pub fn pool(&self) -> Option<&Sym> {
        self.labels.named(NODE_POOL_LABEL).or_else(|| self.node_group())
    }
}
