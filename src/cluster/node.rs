//! Nodes, their taints, and the tolerations that match them.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{
    Annotations, Labels, Resources, Shared, Sym,
    shared::pooled,
    wire::{is_unset, message, or_default},
};

pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
/// The node's labels that binding copies onto a pod, from Kubernetes 1.35.
pub const TOPOLOGY_LABELS: [&str; 2] = [ZONE_LABEL, "topology.kubernetes.io/region"];
/// The key of the PreferNoSchedule taint that keeps replacements off a node while a run moves pods away from it.
/// With the effect NoSchedule, it holds a node while room is made on it.
pub const STEERING_TAINT: &str = "reseat.dev/steering";
/// The key of the PreferNoSchedule taint on an emptied node. Its value is when it expires, in Unix seconds.
pub const KEEP_EMPTY_TAINT: &str = "reseat.dev/keep-empty";
/// What cluster-autoscaler puts on a node that it will remove if that stays unneeded.
const DELETION_CANDIDATE_TAINT: &str = "DeletionCandidateOfClusterAutoscaler";
/// What cluster-autoscaler and Karpenter put on a node that they are removing.
const DRAINING_TAINTS: [&str; 3] = [
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
];
const CONTROL_PLANE_LABELS: [&str; 2] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
];

/// The labels, with their values, by which Karpenter, EKS, GKE, AKS, kOps and others mark a node that its cloud may
/// take back at any time.
const SPOT_LABELS: [(&str, &str); 9] = [
    ("karpenter.sh/capacity-type", "spot"),
    ("eks.amazonaws.com/capacityType", "SPOT"),
    ("cloud.google.com/gke-spot", "true"),
    ("cloud.google.com/gke-preemptible", "true"),
    ("cloud.google.com/gke-provisioning", "spot"),
    ("kubernetes.azure.com/scalesetpriority", "spot"),
    ("kubernetes.azure.com/priority", "spot"),
    ("node-role.kubernetes.io/spot-worker", "true"),
    ("node.kubernetes.io/lifecycle", "spot"),
];
const VIRTUAL_LABELS: [(&str, &str); 2] = [
    ("type", "virtual-kubelet"),
    ("eks.amazonaws.com/compute-type", "fargate"),
];
const VIRTUAL_TAINT: &str = "virtual-kubelet.io/provider";

pub fn is_spot_label(key: &str, value: &str) -> bool {
    (SPOT_LABELS.iter()).any(|(own_key, own_value)| *own_key == key && own_value.eq_ignore_ascii_case(value))
}

pub fn is_capacity_type_label(key: &str) -> bool {
    SPOT_LABELS.iter().any(|(own, _)| *own == key)
}

/// Why a node should get no more pods, although the scheduler may still put some there. The most lasting comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Closure {
    #[strum(to_string = "an autoscaler is draining")]
    Draining,
    #[strum(to_string = "is about to be interrupted")]
    Interrupted,
    #[strum(to_string = "is cordoned")]
    Cordoned,
    #[strum(to_string = "is a virtual node")]
    Virtual,
    #[strum(to_string = "cluster-autoscaler is about to remove; protect.deletionCandidates: false allows it")]
    DeletionCandidate,
    #[strum(to_string = "a run has emptied for an autoscaler to remove")]
    KeptEmpty,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: Sym,
    pub labels: Labels,
    pub annotations: Shared<Annotations>,
    /// All but a steering taint whose effect is PreferNoSchedule.
    pub taints: Vec<Taint>,
    /// Whether it carries the steering taint, with either effect.
    pub steered: bool,
    pub cordoned: bool,
    pub ready: bool,
    pub created: Option<DateTime<Utc>>,
    /// When a watch first showed its interruption taint. Such a taint carries no time of its own.
    pub interrupted_at: Option<DateTime<Utc>>,
    /// The minor and patch version of its kubelet, or zeros.
    pub kubelet_version: (u16, u16),
    pub allocatable: Resources,
    /// Each name of each image that it has pulled, with the image's size in bytes.
    pub images: Box<[(Sym, i64)]>,
    /// The features that its kubelet declares.
    pub features: Box<[Sym]>,
}

impl Node {
    /// Whether an autoscaler is removing it.
    pub fn is_draining(&self) -> bool {
        self.taints
            .iter()
            .any(|taint| DRAINING_TAINTS.contains(&taint.key.as_str()))
    }

    /// Whether someone has closed it to new pods, as every tool does before it evicts the pods that are there.
    pub fn is_closed_for_drain(&self) -> bool {
        self.cordoned || self.is_draining() || self.interruption_notice().is_some()
    }

    /// The one answer to whether a node may take pods. None if it may.
    pub fn closure(&self) -> Option<Closure> {
        match () {
            () if self.is_draining() => Some(Closure::Draining),
            () if self.interruption_notice().is_some() => Some(Closure::Interrupted),
            () if self.cordoned => Some(Closure::Cordoned),
            () if self.is_virtual() => Some(Closure::Virtual),
            () if self.has_taint(DELETION_CANDIDATE_TAINT) => Some(Closure::DeletionCandidate),
            () if self.has_taint(KEEP_EMPTY_TAINT) => Some(Closure::KeptEmpty),
            () => None,
        }
    }

    /// Whether it stands for a service that runs each pod by itself. Its size is then only a quota.
    pub fn is_virtual(&self) -> bool {
        let has = |(key, value): &(&str, &str)| self.labels.named(key).is_some_and(|own| own == *value);
        VIRTUAL_LABELS.iter().any(has) || self.has_taint(VIRTUAL_TAINT)
    }

    pub fn is_spot(&self) -> bool {
        self.labels.iter().any(|(key, value)| is_spot_label(key, value))
    }

    /// Whether a pod needs a toleration to be scheduled there. A run's own taint does not count.
    pub fn has_hard_taint(&self) -> bool {
        self.taints.iter().any(|taint| taint.is_hard() && !taint.is_steering())
    }

    /// Those that its pool gives every node, as opposed to those that tell of this node's state.
    pub fn lasting_taints(&self) -> impl Iterator<Item = &Taint> {
        self.taints.iter().filter(|taint| !taint.is_transient())
    }

    fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| taint.key == key)
    }

    /// Whether its steering taint has the effect NoSchedule, as it does while room is made on it for one Pending pod.
    pub fn has_hard_steering_taint(&self) -> bool {
        self.taints.iter().any(Taint::is_steering)
    }

    pub fn has_soft_steering_taint(&self) -> bool {
        self.steered && !self.has_hard_steering_taint()
    }

    pub fn is_control_plane(&self) -> bool {
        (CONTROL_PLANE_LABELS.iter()).any(|label| self.labels.named(label).is_some())
    }

    /// When its keep-empty taint expires, if it has one.
    pub fn kept_empty_until(&self) -> Option<DateTime<Utc>> {
        let taint = self.taints.iter().find(|taint| taint.key == KEEP_EMPTY_TAINT)?;
        Some(keep_empty_expiry(&taint.value))
    }
}

/// When a keep-empty taint with this value expires. A value that cannot be read has expired.
pub fn keep_empty_expiry(value: &str) -> DateTime<Utc> {
    let seconds = value.parse().ok();
    (seconds.and_then(|seconds| DateTime::from_timestamp(seconds, 0))).unwrap_or_default()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
pub enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
    /// On a toleration: any effect.
    #[default]
    #[serde(other, rename = "")]
    Any,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TolerationOperator {
    #[default]
    #[serde(alias = "")]
    Equal,
    Exists,
    Gt,
    Lt,
    #[serde(other)]
    Unknown,
}

message! {
    #[derive(Eq, Hash)]
    pub struct Taint {
        pub key: Sym = 1,
        pub value: Sym = 2,
        pub effect: TaintEffect = 3,
    }

    #[derive(Eq, Hash)]
    pub struct Toleration {
        pub key: Sym = 1,
        pub operator: TolerationOperator = 2,
        pub value: Sym = 3,
        pub effect: TaintEffect = 4,
    }
}

pooled!(Vec<Toleration>);

impl Taint {
    pub fn bare(key: &str, effect: TaintEffect) -> Self {
        Self {
            key: key.into(),
            value: Sym::default(),
            effect,
        }
    }

    pub fn is_steering(&self) -> bool {
        self.key == STEERING_TAINT
    }

    /// Whether it tells of one node's state, so that a new node of the same pool would not have it.
    pub fn is_transient(&self) -> bool {
        let prefixes = [
            "node.kubernetes.io/",
            "node.cloudprovider.kubernetes.io/",
            "karpenter.sh/",
            "reseat.dev/",
        ];
        prefixes.iter().any(|prefix| self.key.starts_with(prefix)) || self.is_from_cluster_autoscaler()
    }

    pub fn is_from_cluster_autoscaler(&self) -> bool {
        self.key.ends_with("ClusterAutoscaler")
    }

    /// Whether the scheduler refuses a node for it.
    pub fn is_hard(&self) -> bool {
        matches!(self.effect, TaintEffect::NoSchedule | TaintEffect::NoExecute)
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

impl Toleration {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        let numbers = || Some((taint.value.parse::<i64>().ok()?, self.value.parse::<i64>().ok()?));
        (self.effect == TaintEffect::Any || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && match self.operator {
                TolerationOperator::Equal => self.value == taint.value,
                TolerationOperator::Exists => true,
                TolerationOperator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
                TolerationOperator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
                TolerationOperator::Unknown => false,
            }
    }
}
