//! What goes into a step, and what comes out.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use k8s_openapi::api::core::v1::ObjectReference;

use super::{
    RequesterId,
    run::{MoveCheck, PlanQuery, ReplacementCheck},
};
use crate::{
    api::{Eviction, EvictionRequest, Finding, GoalStatus, NewNode, Policy, RunStatus},
    cluster::{Cluster, OwnerRef, Pod, Sym, Usage},
    plan::{Plan, PlannedMove, Refusal},
    report::RunState,
};

/// The world as it is at one step.
pub struct Observation<'a> {
    /// The cached cluster, or why it may not be relied on. No step may see an older cluster than the step before it.
    pub cluster: Result<&'a Cluster, &'a str>,
    pub directive: Directive,
    /// Whether some run of an earlier process has yet to be resumed, so that the mover lacks its moves.
    pub awaiting_resumption: bool,
    pub now: DateTime<Utc>,
}

/// What the run's owner allows at this moment.
#[derive(Clone)]
pub enum Directive {
    /// Go on, under the policy as it is now.
    Go(Arc<Policy>),
    /// Start no move for now, for this reason.
    Wait(String),
    /// The same because reseat is paused, which also undoes the run's surges.
    Pause(String),
    /// Start no more moves, and end in this state.
    Stop(RunState),
    /// Leave the run unfinished, for another process to resume.
    Leave {
        /// Whether a standby is there to do so at once.
        has_successor: bool,
    },
}

/// Something to do. Those that have an answer name the input that carries it.
pub enum Effect {
    /// Answer: [`PlannerAnswer::Usage`].
    ReadUsage(Arc<Policy>),
    /// Answer: [`PlannerAnswer::Free`], once a plan could start at once.
    WaitForPlanner,
    /// Answer: [`PlannerAnswer::Plan`].
    Plan(Box<PlanQuery>),
    /// Answer: [`PlannerAnswer::Check`].
    Check(Box<MoveCheck>),
    /// Answer: [`PlannerAnswer::Replacement`].
    CheckReplacement(Box<ReplacementCheck>),
    /// Save the memory, then shorten this status with `report::fit` and store it. Answer: [`Input::Stored`].
    Store(Box<RunStatus>),
    /// Answer: [`MoveAnswer::PodChange`].
    ChangePod(Box<PodChange>),
    /// Send one request, and never repeat it. Answer: [`MoveAnswer::Eviction`].
    Evict {
        pod: PodRef,
        precondition: Option<Precondition>,
        grace_seconds: Option<u32>,
    },
    /// Ask the API server, not the cache, whether the pod was evicted. Answer: [`MoveAnswer::LookUp`].
    LookUp(PodRef),
    /// Work out the policy's `reports`. Answer: [`Input::Findings`].
    MakeReports(Arc<Policy>),
    Publish(Box<PodEvent>),
    Report(Box<RunEvent>),
    /// The run must not be stepped again.
    Exit(Exit),
}

pub enum Input {
    /// Time has passed, or the cluster has changed.
    Tick,
    Move(MoveAnswer),
    Planner(PlannerAnswer),
    /// After an error the status may or may not be stored.
    Stored(Result<(), String>),
    Findings(Vec<Finding>),
}

/// The answer to a request about the pod with this UID.
pub enum MoveAnswer {
    PodChange {
        uid: String,
        result: Result<(), PatchFailure>,
    },
    Eviction {
        uid: String,
        answer: EvictionAnswer,
    },
    LookUp {
        uid: String,
        evicted: Result<bool, String>,
    },
}

pub enum PlannerAnswer {
    Usage(Arc<Usage>),
    Free,
    Plan {
        plan: Box<Plan>,
        took: Duration,
    },
    Check(Result<Box<PlannedMove>, Refusal>),
    Replacement(Result<(), Refusal>),
    /// In place of `Plan`, `Check` or `Replacement`.
    Panicked(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    /// The final status is stored.
    Finished,
    /// The run obeyed [`Directive::Leave`].
    Left,
}

/// One pod, and not a successor of the same name.
#[derive(Clone, Debug, PartialEq)]
pub struct PodRef {
    pub namespace: Sym,
    pub name: String,
    pub uid: String,
}

impl PodRef {
    /// namespace/name
    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub fn of(pod: &Pod) -> Self {
        Self {
            namespace: pod.namespace.clone(),
            name: pod.name.to_string(),
            uid: pod.uid.to_string(),
        }
    }

    /// For an Event about the pod.
    pub fn to_object_reference(&self) -> ObjectReference {
        ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Pod".into()),
            namespace: Some(self.namespace.to_string()),
            name: Some(self.name.clone()),
            uid: Some(self.uid.clone()),
            ..ObjectReference::default()
        }
    }

    pub(super) fn find_in<'a>(&self, cluster: &'a Cluster) -> Option<&'a Arc<Pod>> {
        cluster
            .pod(&self.namespace, &self.name)
            .filter(|pod| *pod.uid == *self.uid)
    }

    /// The same, unless the pod is terminating.
    pub(super) fn find_running<'a>(&self, cluster: &'a Cluster) -> Option<&'a Arc<Pod>> {
        self.find_in(cluster).filter(|pod| !pod.is_terminating())
    }
}

/// What the API server must confirm just before an eviction.
#[derive(Clone, Debug, PartialEq)]
pub enum Precondition {
    /// After a surge: this replacement is Ready, and the pod is still released and is now marked as being evicted.
    Replaced(PodRef),
    /// Before a nomination: admission lets reseat patch the pod, so it will be able to lift the replacement's gate.
    Patchable,
}

/// It is safe to repeat. It is applied to the pod as the API server has it, and does nothing if it is no longer needed.
#[derive(Clone, Debug, PartialEq)]
pub struct PodChange {
    pub pod: PodRef,
    pub action: PodAction,
}

/// `cluster::marks` explains the labels and annotations that these write.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
pub enum PodAction {
    Release(Release),
    RenewLease {
        requester: RequesterId,
        leased_until: DateTime<Utc>,
    },
    GiveBack {
        replica_set: OwnerRef,
        /// The ReplicaSet's `replicas`, on which the decision relies. The change fails if they differ by now.
        replicas: usize,
        /// The pod that the ReplicaSet should delete in exchange. It is marked first.
        surplus: Option<PodRef>,
        /// Whether a PodDisruptionBudget counts both pods as healthy.
        is_surplus_in_budget: bool,
        /// The pod's mark of an eviction that is known to be over. The change fails if it has another by now.
        past_eviction: Option<Sym>,
    },
    /// For a released pod that has no ReplicaSet to go back to, and that its workload no longer needs.
    EvictReleased,
    /// Removes the labels and annotations of a pod that is not released, and restores its deletion cost.
    RemoveMarks,
    LiftGate {
        /// The pod is nominated first. The gate is lifted even if that fails.
        nominate: Option<Nominee>,
    },
    /// For a Pending pod that room is made for.
    Nominate(Nominee),
    WithdrawNomination,
    DeletePlaceholder,
}

/// The node that a pod is nominated to.
#[derive(Clone, Debug, PartialEq)]
pub struct Nominee {
    pub node: Sym,
    /// Whether the pod gets the label by which a sweep knows that the nomination is reseat's.
    pub is_labelled: bool,
}

impl Nominee {
    pub fn of(pod: &Pod, node: Sym) -> Self {
        let is_labelled = !pod.spec.may_preempt;
        Self { node, is_labelled }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub replica_set: OwnerRef,
    pub deployment: OwnerRef,
    pub ready_pods: usize,
    pub requester: RequesterId,
    pub leased_until: DateTime<Utc>,
    /// Whether the pod gets `do-not-disrupt`. That hides its owner's own use of the annotation during the surge, so it
    /// is set only where Karpenter would evict the pod.
    pub is_on_karpenter_node: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PatchFailure {
    /// The pod was not changed.
    Refused(Refusal),
    /// It may have been.
    Unconfirmed(Refusal),
}

impl PatchFailure {
    pub fn message(&self) -> &str {
        let (Self::Refused(refusal) | Self::Unconfirmed(refusal)) = self;
        &refusal.message
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum EvictionAnswer {
    Evicted,
    /// A webhook refused the eviction, and has begun to move the pod by other means.
    Evacuating,
    /// The pod was not evicted, and asking again would not help.
    Refused(Refusal),
    /// The pod was not evicted, and asking again might help.
    Deferred(Refusal),
    /// The API server failed, before or after it evicted the pod.
    Failed(Refusal),
    /// No answer came. The request may have been carried out, or may still be.
    Lost(Refusal),
}

/// Why a taint or the webhook configuration was not written.
#[derive(Clone, Debug)]
pub enum SyncFailure {
    Transient,
    Refused(String),
}

/// A Kubernetes Event on a moved pod or its workload, or on the node or the pod of a goal.
pub struct PodEvent {
    /// The same whenever this Event is published again after a restart, so that it is stored once.
    pub key: String,
    pub regarding: ObjectReference,
    pub is_warning: bool,
    pub reason: String,
    pub note: String,
}

/// Something that happened in a run, for the log and the metrics.
pub enum RunEvent {
    Planned(Duration),
    PolicyChanged,
    /// A planned move did not pass the check before its eviction.
    CheckFailed {
        pod: String,
        refusal: Refusal,
    },
    /// A surge has begun.
    Released(Eviction),
    /// A replacement had the scheduling gate for this long.
    GateLifted(Duration),
    Evicted(Eviction),
    /// The API server did not carry out an eviction, or a release.
    Refused {
        pod: String,
        refusal: Refusal,
    },
    /// A move has its outcome.
    Finished {
        row: Eviction,
        /// The kind of strategy, never a name that a user chose.
        strategy: &'static str,
        took: Duration,
        missed: bool,
        /// Whether a nominated replacement got its node.
        nomination_held: Option<bool>,
        /// What went wrong, and what follows from it.
        warning: Option<String>,
    },
    /// The replacement in a move that had worked has crashed, so the row's outcome has changed.
    ReplacementCrashed {
        row: Eviction,
        warning: String,
    },
    /// A goal was reached, or abandoned after its first move.
    GoalEnded(GoalStatus),
    /// A node was asked for, has come, or was abandoned.
    NewNode(NewNode),
    /// An intercepted eviction has its outcome.
    RequestEnded(EvictionRequest),
    Stopping(RunState),
}
