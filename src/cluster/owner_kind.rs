//! What follows from the kind of a pod's owner. Code that depends on the kind asks here, and compares no names.

use strum::{EnumString, IntoStaticStr};

use super::{Owner, OwnerRef, Pod, Workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
pub enum OwnerKind {
    Deployment,
    /// Argo's. Its controller finds pods only through its ReplicaSets, so it leaves a released pod alone.
    Rollout,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    DaemonSet,
    Job,
    /// Such as a custom resource. Nothing is assumed of it.
    Other,
}

impl OwnerKind {
    pub fn of(kind: &str) -> Self {
        kind.parse().unwrap_or(Self::Other)
    }

    /// As in an object's `kind`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether its pods can move by a surge. Such an owner controls a released pod until that is evicted.
    pub fn can_surge(self) -> bool {
        self.surges_through().is_some()
    }

    /// For a kind that can surge, the kind through which it runs its pods. A released pod is given back to that one.
    pub fn surges_through(self) -> Option<Self> {
        matches!(self, Self::Deployment | Self::Rollout).then_some(Self::ReplicaSet)
    }

    /// Whether it may be one revision of its own controller, which is then the pods' workload.
    pub fn is_revision(self) -> bool {
        self == Self::ReplicaSet
    }

    /// Whether it creates the replacement as soon as a pod is terminating, and not only once that has stopped.
    pub fn replaces_pod_at_once(self) -> bool {
        matches!(self, Self::ReplicaSet | Self::ReplicationController)
    }

    /// Whether the replacement has the old pod's name, which ends in an ordinal.
    pub fn reuses_pod_name(self) -> bool {
        self == Self::StatefulSet
    }

    /// Whether it may end without replacing the pod.
    pub fn may_finish(self) -> bool {
        self == Self::Job
    }

    /// Whether it controls pods directly, and keeps a stated number of them running on any nodes.
    pub fn keeps_replicas(self) -> bool {
        matches!(self, Self::ReplicaSet | Self::ReplicationController | Self::StatefulSet)
    }

    /// Whether each of its pods belongs to one node, and goes with it.
    pub fn runs_one_pod_per_node(self) -> bool {
        self == Self::DaemonSet
    }

    /// Whether its pods must have `restartPolicy: Always`.
    pub fn always_restarts_pods(self) -> bool {
        self.keeps_replicas() || self.runs_one_pod_per_node()
    }

    fn api_version(self) -> Option<&'static str> {
        match self {
            Self::Deployment | Self::ReplicaSet | Self::StatefulSet | Self::DaemonSet => Some("apps/v1"),
            Self::ReplicationController => Some("v1"),
            Self::Job => Some("batch/v1"),
            Self::Rollout => Some("argoproj.io/v1alpha1"),
            Self::Other => None,
        }
    }
}

impl OwnerRef {
    /// By the kind's name alone. OpenKruise's StatefulSet, for one, behaves like the built-in kind.
    pub fn owner_kind(&self) -> OwnerKind {
        OwnerKind::of(&self.kind)
    }

    /// The same, but `Other` for a kind of another API group, whose objects the model does not have.
    pub fn exact_kind(&self) -> OwnerKind {
        let kind = self.owner_kind();
        if kind.api_version() == Some(self.api_version.as_str()) {
            kind
        } else {
            OwnerKind::Other
        }
    }
}

impl Owner {
    pub fn owner_kind(&self) -> OwnerKind {
        OwnerKind::of(&self.kind)
    }
}

impl Workload {
    pub fn owner_kind(&self) -> OwnerKind {
        OwnerKind::of(&self.kind)
    }
}

impl Pod {
    pub fn is_daemon(&self) -> bool {
        (self.owners.iter()).any(|owner| owner.owner_kind().runs_one_pod_per_node())
    }

    pub fn is_stateful(&self) -> bool {
        self.has_ordinal() || !self.volumes.claims.is_empty()
    }

    pub fn has_ordinal(&self) -> bool {
        self.owners.iter().any(|owner| owner.owner_kind().reuses_pod_name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namesake_in_another_api_group_cannot_surge() {
        let reference = |api_version: &str| OwnerRef {
            api_version: api_version.into(),
            kind: "Deployment".into(),
            ..OwnerRef::default()
        };
        assert!(reference("apps/v1").exact_kind().can_surge());
        assert!(!reference("example.com/v1").exact_kind().can_surge());
        assert_eq!(OwnerKind::of("CloneSet"), OwnerKind::Other);
    }
}
