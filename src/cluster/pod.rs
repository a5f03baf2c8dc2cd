//! A pod, reduced to what decisions read.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::{
    Annotations, Demand, Labels, Shared, Spec, Sym,
    devices::GeneratedClaim,
    shared::pooled,
    storage::Volumes,
    wire::{is_unset, message, or_default},
};

const SYSTEM_CRITICAL_PRIORITY: i32 = 2_000_000_000;
/// How long after its grace period a pod is still expected to go. One on a dead node, or with a finalizer, may never.
const STOPPING_MARGIN: TimeDelta = TimeDelta::minutes(5);

/// A small number that no other pod of the same `Cluster` has. It says nothing about order.
pub type PodId = u32;

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    /// Given by `Cluster::insert`.
    pub id: PodId,
    pub namespace: Sym,
    pub name: Box<str>,
    pub uid: Box<str>,
    pub labels: Shared<Labels>,
    pub annotations: Shared<Annotations>,
    pub owners: Shared<Vec<OwnerRef>>,
    pub spec: Shared<Spec>,
    pub volumes: Shared<Volumes>,
    pub generated_claims: Box<[GeneratedClaim]>,
    /// The resources that it occupies on its node. During a resize they differ from those in its spec.
    pub allocated: Shared<Demand>,
    pub resize_evidence: ResizeEvidence,
    pub node: Option<Sym>,
    /// The node on which the scheduler is making room for it.
    pub nominated: Option<Sym>,
    pub created: Option<DateTime<Utc>>,
    pub started: Option<DateTime<Utc>>,
    /// When its grace period ends, if it is terminating.
    pub deleted: Option<DateTime<Utc>>,
    pub health: Shared<Health>,
    /// When each of `health.conditions` last changed, in Unix seconds. Kept apart so that `health` can be shared.
    pub transitions: Box<[Option<u32>]>,
}

/// What a pod's metadata tells of resizes in place. Its size alone tells nothing, since admission may have set that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResizeEvidence {
    None,
    /// Its managed fields are missing, and its generation shows that some part of its spec has changed.
    SpecChanged,
    /// Its managed fields record a write to the `resize` subresource.
    Recorded,
}

message! {
    #[derive(Eq, Hash, PartialOrd, Ord)]
    pub struct OwnerRef {
        pub api_version: Sym = 5,
        pub kind: Sym = 1,
        pub name: Sym = 3,
        pub uid: Sym = 4,
        pub controller: bool = 6,
    }
}

pooled!(Vec<OwnerRef>, Health);

/// A pod's status without its timestamps, so that most pods share one of a few values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Health {
    pub phase: PodPhase,
    pub ready: bool,
    pub reason: Option<Sym>,
    /// The status message of a Failed pod, as when its kubelet has refused it.
    pub failure: Option<Box<str>>,
    pub conditions: Box<[Condition]>,
    pub containers: Box<[ContainerState]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr)]
pub enum PodPhase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    pub kind: Sym,
    pub status: Sym,
    pub reason: Option<Sym>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ContainerState {
    pub role: ContainerRole,
    pub restarts: u32,
    /// Why it is waiting or terminated now.
    pub reason: Option<Sym>,
    /// Set if it is terminated now.
    pub exit_code: Option<i32>,
    /// Whether it is terminated now, after running for so long that the kubelet restarts it without a back-off.
    pub has_reset_back_off: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ContainerRole {
    App,
    Init,
    Ephemeral,
}

impl ContainerState {
    pub const CRASH_LOOP: &str = "CrashLoopBackOff";

    pub fn is_backing_off(&self) -> bool {
        self.reason.as_ref().is_some_and(|reason| reason == Self::CRASH_LOOP)
    }

    /// Whether it is an init container that has done its work. Its state says nothing about the pod's.
    pub fn has_initialized(&self) -> bool {
        self.role == ContainerRole::Init
            && self.exit_code == Some(0)
            && self.reason.as_ref().is_none_or(|reason| reason == "Completed")
    }
}

impl Pod {
    /// namespace/name
    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// A sort key that does not depend on the order in which pods were read.
    pub fn order(&self) -> (&Sym, &str) {
        (&self.namespace, &self.name)
    }

    pub fn controller(&self) -> Option<&OwnerRef> {
        self.owners.iter().find(|owner| owner.controller)
    }

    pub fn has_owner_of_kind(&self, kind: &str) -> bool {
        self.owners.iter().any(|owner| owner.kind == kind)
    }

    /// Whether a kubelet runs it from a file, so that the API object is only a mirror.
    pub fn is_static(&self) -> bool {
        self.annotations.mirror.is_some()
            || self
                .annotations
                .config_source
                .as_ref()
                .is_some_and(|source| source != "api")
    }

    pub fn is_terminating(&self) -> bool {
        self.deleted.is_some()
    }

    /// Whether it is terminating, and its containers may still run.
    pub fn is_stopping(&self, now: DateTime<Utc>) -> bool {
        !self.is_finished() && self.deleted.is_some_and(|deadline| now - deadline < STOPPING_MARGIN)
    }

    /// Whether it has ended, and so occupies no resources on its node.
    pub fn is_finished(&self) -> bool {
        matches!(self.health.phase, PodPhase::Succeeded | PodPhase::Failed)
    }

    /// Whether it counts as one of its owner's replicas.
    pub fn is_active(&self) -> bool {
        !self.is_terminating() && !self.is_finished()
    }

    /// Whether an autoscaler takes it to go with its node, and so to need no other.
    pub fn belongs_to_node(&self) -> bool {
        let is_marked = (self.annotations.daemon_set_pod.as_ref()).is_some_and(|value| value == "true");
        self.is_static() || self.is_daemon() || is_marked
    }

    /// Whether it must go for its node to count as empty.
    pub fn keeps_node_in_use(&self) -> bool {
        self.is_active() && !self.belongs_to_node()
    }

    /// The same for a pod that is stopping. A plan may count on its going, but its node is not empty yet.
    pub fn is_leaving_node(&self, now: DateTime<Utc>) -> bool {
        self.is_stopping(now) && !self.belongs_to_node()
    }

    /// When it last turned Ready, if it is Ready and has restarted before. A pod in a crash loop may be Ready for a moment
    /// after each restart.
    pub fn ready_since_restart(&self) -> Option<DateTime<Utc>> {
        let has_restarted = self.health.containers.iter().any(|container| container.restarts > 0);
        self.ready_since().filter(|_| has_restarted)
    }

    /// Whether it runs reseat's operator.
    pub fn is_operator(&self) -> bool {
        self.annotations
            .is_operator
            .as_ref()
            .is_some_and(|value| value == "true")
    }

    /// Whether the Eviction API has accepted its eviction, or is about to: it sets this condition just before it deletes.
    /// If the deletion fails, a controller resets the condition after two minutes.
    pub fn is_disruption_target(&self) -> bool {
        (self.health.conditions.iter())
            .any(|condition| condition.kind == "DisruptionTarget" && condition.status == "True")
    }

    pub fn is_system_critical(&self) -> bool {
        self.spec.priority >= SYSTEM_CRITICAL_PRIORITY
    }

    /// Whether the kubelet has got as far as running a container, for which it first mounts the volumes.
    pub fn has_started_containers(&self) -> bool {
        self.health.phase != PodPhase::Pending
    }

    /// Whether its controller answers an eviction by moving it, as KubeVirt migrates a virtual machine.
    pub fn is_evacuated_on_request(&self) -> bool {
        self.annotations.request_evict_only.is_some()
    }

    /// Whether its controller says that it is doing so now.
    pub fn is_evacuating(&self) -> bool {
        self.is_evacuated_on_request() && self.annotations.eviction_in_progress.is_some() && self.is_active()
    }

    pub fn is_ready(&self) -> bool {
        self.health.ready && !self.is_terminating()
    }

    pub fn ready_since(&self) -> Option<DateTime<Utc>> {
        let mut conditions = self.conditions().filter(|_| self.is_ready());
        conditions.find(|(condition, _)| condition.kind == "Ready")?.1
    }

    /// Whether the scheduler has tried it and found no node.
    pub fn is_unschedulable(&self) -> bool {
        let refused = |condition: &Condition| {
            condition
                .reason
                .as_ref()
                .is_some_and(|reason| reason == "Unschedulable")
        };
        self.node.is_none() && self.health.conditions.iter().any(refused)
    }

    /// Since when the scheduler has found no node for it, if it is waiting for one.
    pub fn unschedulable_since(&self) -> Option<DateTime<Utc>> {
        let mut conditions = self
            .conditions()
            .filter(|_| self.is_active() && self.is_unschedulable());
        let (_, changed) = conditions.find(|(condition, _)| condition.kind == "PodScheduled")?;
        Some(changed.or(self.created).unwrap_or_default())
    }

    /// Each condition, with the time of its last change.
    pub fn conditions(&self) -> impl Iterator<Item = (&Condition, Option<DateTime<Utc>>)> {
        let instants = self
            .transitions
            .iter()
            .map(|seconds| DateTime::from_timestamp(i64::from((*seconds)?), 0));
        self.health.conditions.iter().zip(instants)
    }

    /// Whether its owner forbids disrupting it now, by Karpenter's annotation. A duration there counts from the pod's start.
    pub fn forbids_disruption(&self, now: DateTime<Utc>) -> bool {
        // The value on a released pod is reseat's.
        let annotations = &self.annotations;
        let Some(value) = (annotations.former_do_not_disrupt.as_ref()).or(annotations.do_not_disrupt.as_ref()) else {
            return false;
        };
        let within = |span: crate::api::GoDuration| self.started.is_none_or(|started| now - started < span.get());
        value == "true"
            || value
                .parse()
                .is_ok_and(|span: crate::api::GoDuration| !span.get().is_zero() && within(span))
    }

    /// Whether cluster-autoscaler's annotation says to wait until it ends by itself.
    pub fn must_run_to_completion(&self) -> bool {
        !self.is_finished() && (self.annotations.safe_to_evict.as_ref()).is_some_and(|value| value == "on-completion")
    }

    /// This pod as it would be once the scheduler has found no node for it.
    pub fn as_unschedulable(&self) -> Self {
        let condition = Condition {
            kind: "PodScheduled".into(),
            status: "False".into(),
            reason: Some("Unschedulable".into()),
        };
        Self {
            health: Shared::new(Health {
                conditions: [condition].into(),
                ..Health::default()
            }),
            transitions: [None].into(),
            ..self.clone()
        }
    }

    /// No real pod has a tilde in its name.
    pub fn twin_name(name: &str) -> String {
        format!("{name}~")
    }

    /// Another pod from the same template, Ready on `node`.
    pub fn twin_on(&self, node: Option<Sym>) -> Self {
        Self {
            name: Self::twin_name(&self.name).into(),
            uid: "".into(),
            generated_claims: Box::default(),
            ..self.running_on(node)
        }
    }

    /// This pod as it would be once it is Ready on `node`.
    pub fn running_on(&self, node: Option<Sym>) -> Self {
        let health = Shared::new(Health {
            phase: PodPhase::Running,
            ready: true,
            ..Health::default()
        });
        Self {
            node,
            nominated: None,
            deleted: None,
            health,
            transitions: Box::default(),
            ..self.clone()
        }
    }
}
