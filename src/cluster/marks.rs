//! What a move writes on pods. It is enough to undo the move without its run.
//!
//! A surge *releases* the old pod: it makes the Deployment the pod's controller, so that the ReplicaSet creates a
//! replacement while the old pod goes on serving. Undoing the surge *gives the pod back* to the ReplicaSet.
//!
//! Each label's value is the UID of its own pod. A pod template cannot know that, so a label that was copied or forged
//! through a template counts for nothing.

use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::{Cluster, Owner, OwnerRef, Pod, Shared, Workload};

pub const RELEASED_LABEL: &str = "reseat.dev/released";
/// The name of a released pod's ReplicaSet.
pub const FORMER_OWNER: &str = "reseat.dev/former-owner";
/// How many Ready pods its workload had when it was released, itself included.
pub const READY_PODS: &str = "reseat.dev/ready-pods";
/// A released pod's lease: the run that released it, and until when other processes leave it to that run, which keeps
/// extending the lease.
pub const LEASED_BY: &str = "reseat.dev/claimed-by";
pub const LEASED_UNTIL: &str = "reseat.dev/claimed-until";
/// On a released pod whose eviction has been sent: the time until which that request may still take effect. Whoever
/// does not know its answer must not give the pod back before then, or the workload could lose both pods.
pub const EVICTING_UNTIL: &str = "reseat.dev/evicting-until";
/// On one of Karpenter's nodes, a released pod also gets this. Karpenter would otherwise evict it before its replacement
/// is Ready, and would buy room for both pods.
pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
/// The value of that annotation to restore. Empty if the pod had none.
pub const FORMER_DO_NOT_DISRUPT: &str = "reseat.dev/former-do-not-disrupt";

/// On the replacement of an undone surge. It also gets the lowest deletion cost, so that its ReplicaSet deletes it and
/// not the old pod or a sibling.
pub const SURPLUS_LABEL: &str = "reseat.dev/surplus";
/// The deletion cost to restore if that pod stays after all. Empty if it had none.
pub const FORMER_DELETION_COST: &str = "reseat.dev/former-deletion-cost";

/// Keeps the scheduler from a replacement until it has been nominated to its node.
pub const NOMINATION_GATE: &str = "reseat.dev/nomination";
/// On a nominated pod that may not preempt, until it has a node. The scheduler never clears such a pod's nomination, and
/// no autoscaler adds a node for a nominated pod, so reseat has to withdraw it if the node is full.
pub const NOMINATED_LABEL: &str = "reseat.dev/nominated";

/// On the pods by which a run asks an autoscaler for a node, and keeps that node until it has other pods.
pub const PLACEHOLDER_LABEL: &str = "reseat.dev/placeholder";
pub const PLACEHOLDER_PREFIX: &str = "reseat-placeholder-";

impl Pod {
    pub fn is_marked(&self) -> bool {
        self.has_release_label()
            || self.is_surplus()
            || self.awaits_nomination()
            || self.has_nominated_label()
            || self.is_placeholder()
    }

    pub fn is_placeholder(&self) -> bool {
        self.name.starts_with(PLACEHOLDER_PREFIX)
            && self.owners.is_empty()
            && self.labels.named(PLACEHOLDER_LABEL).is_some()
    }

    /// Whether it is outside its ReplicaSet for a surge.
    pub fn is_released(&self) -> bool {
        self.has_release_label() && self.controller().is_some_and(|owner| owner.exact_kind().can_surge())
    }

    pub fn is_released_by(&self, run: &str) -> bool {
        self.is_released() && self.annotations.leased_by.as_ref().is_some_and(|lessee| lessee == run)
    }

    /// The label outlasts the release if the Deployment is deleted without its dependents.
    pub fn has_release_label(&self) -> bool {
        self.annotations.former_owner.is_some() && self.has_label_with_own_uid(RELEASED_LABEL)
    }

    pub fn leased_until(&self) -> Option<DateTime<Utc>> {
        self.annotations.leased_until.as_ref()?.parse().ok()
    }

    pub fn evicting_until(&self) -> Option<DateTime<Utc>> {
        self.annotations.evicting_until.as_ref()?.parse().ok()
    }

    pub fn ready_pods_at_release(&self) -> Option<usize> {
        self.annotations.ready_pods.as_ref()?.parse().ok()
    }

    pub fn is_surplus(&self) -> bool {
        self.annotations.former_deletion_cost.is_some() && self.has_label_with_own_uid(SURPLUS_LABEL)
    }

    pub fn awaits_nomination(&self) -> bool {
        self.spec.gates.iter().any(|gate| gate == NOMINATION_GATE)
    }

    pub fn has_nominated_label(&self) -> bool {
        !self.spec.may_preempt && self.has_label_with_own_uid(NOMINATED_LABEL)
    }

    fn has_label_with_own_uid(&self, key: &str) -> bool {
        self.labels.named(key).is_some_and(|value| *value == *self.uid)
    }
}

impl Owner {
    /// A reference to it as a pod's controller.
    pub fn as_controller(&self) -> OwnerRef {
        OwnerRef {
            api_version: self.api_version.clone(),
            kind: self.kind.clone(),
            name: self.name.clone(),
            uid: self.uid.clone(),
            controller: true,
        }
    }
}

impl Cluster {
    /// The owner that can surge, such as a Deployment, which controls the pod's ReplicaSet or the released pod itself.
    pub fn surge_owner_of(&self, pod: &Pod) -> Option<&Owner> {
        let controller = self.controller_of(pod)?;
        if controller.owner_kind().can_surge() {
            return Some(controller);
        }
        let runs_pods_through_it =
            |parent: &&OwnerRef| parent.exact_kind().surges_through() == Some(controller.owner_kind());
        let parent = controller.parent.as_ref().filter(runs_pods_through_it)?;
        let owner = self.owner(&pod.namespace, &parent.kind, &parent.name)?;
        (owner.uid == parent.uid || owner.uid.is_empty() || parent.uid.is_empty()).then_some(owner)
    }

    /// The ReplicaSet that a released pod came from. It must belong to the pod's own Deployment, whatever the
    /// annotation says.
    pub fn former_owner_of(&self, pod: &Pod) -> Option<&Owner> {
        let owner = self.surge_owner_of(pod).filter(|_| pod.is_released())?;
        let (kind, name) = (
            owner.owner_kind().surges_through()?,
            pod.annotations.former_owner.as_ref()?,
        );
        self.owner(&pod.namespace, &kind.name().into(), name)
            .filter(|set| set.parent.as_ref().is_some_and(|parent| parent.uid == owner.uid))
    }

    /// The workload's released pods that have not ended and are not terminating.
    pub fn released_pods_of(&self, workload: &Workload) -> impl Iterator<Item = &Arc<Pod>> {
        let controlled = if workload.owner_kind().can_surge() {
            self.pods_controlled_by(&workload.namespace, &workload.kind, &workload.name)
        } else {
            &[]
        };
        controlled.iter().filter(|pod| pod.is_active() && pod.is_released())
    }

    /// The pod as it would be after it was given back.
    pub fn given_back(&self, pod: &Pod) -> Pod {
        let mut pod = pod.clone();
        if let Some(set) = self.former_owner_of(&pod) {
            pod.owners = Shared::new(vec![set.as_controller()]);
        }
        pod
    }
}
