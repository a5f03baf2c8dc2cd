//! Why a pod that a strategy selected was not evicted: it was skipped, or its surge was rolled back.

/// Statuses store these as plain strings, so that later releases can add to them.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
    strum::Display,
    strum::EnumIter,
    strum::EnumMessage,
    strum::EnumString,
    strum::IntoStaticStr,
)]
pub enum SkipReason {
    /// An annotation on the pod forbids its eviction.
    OptedOut,
    /// The pod's workload or namespace is annotated `reseat.dev/freeze-until` (`protect.maxFreeze`).
    Frozen,
    /// The pod's workload or namespace is annotated `reseat.dev/window`, and that is closed (`protect.maxWindowWait`).
    OutsideWindow,
    /// The pod's workload or namespace is annotated `reseat.dev/surge-only`, and no surge is possible or allowed
    /// (`protect.surgeOnly`).
    SurgeOnly,
    /// One of those three annotations cannot be read, which protects the pod for 24 hours from when it was written.
    UnreadableAnnotation,
    /// It is a static pod, which the kubelet runs from a file, so an eviction would change nothing.
    StaticPod,
    /// The pod belongs to a DaemonSet (`protect.daemonSetPods`).
    DaemonSet,
    /// The pod's priority is protected (`protect.systemCriticalPods`, `protect.priorityThreshold`).
    Priority,
    /// The pod has no controller, so nothing would replace it.
    NoController,
    /// The pod's controller is of a kind, such as Job, that would lose work (`protect.movableOwners`).
    UnmovableOwner,
    /// The pod keeps data on its node (`protect.localStorage`).
    LocalStorage,
    /// The pod uses a PersistentVolumeClaim (`protect.pvcs`).
    PersistentVolumeClaim,
    /// Another pod keeps the pod's ReadWriteOnce volume attached to its node, so a replacement could start on no other.
    VolumeAttached,
    /// The pod has resource claims, and either those are protected (`protect.resourceClaims`) or reseat cannot predict
    /// where its replacement would get its devices. The message names the cause.
    ResourceClaims,
    /// The pod was resized in place, and its replacement would not keep that size (`protect.resizedPods`).
    ResizedInPlace,
    /// The pod is scheduled as part of a gang, which reseat does not model.
    Gang,
    /// The eviction would fail the pod's Job (`protect.lastJobAttempt`).
    WouldFailJob,
    /// The pod's StatefulSet would not create it again, because a pod of a lower ordinal is not available.
    OrderedStatefulSet,
    /// A ResourceQuota would refuse the replacement even after the old pod has gone.
    ResourceQuota,
    /// The pod's controller is evacuating it already, as KubeVirt migrates a virtual machine.
    EvictionInProgress,
    /// The pod has `spec.evictionResponders`, which an eviction by reseat would bypass.
    EvictionResponders,
    /// reseat may not list a kind that the pod depends on. The message names the permission.
    MissingPermission,
    /// No PodDisruptionBudget selects the pod (`protect.podsWithoutPdb`).
    NoPdb,
    /// The workload has too few replicas (`protect.minReplicas`).
    TooFewReplicas,
    /// The pod started too recently (`protect.minPodAge`).
    TooYoung,
    /// The pod is its workload's last Ready one (`protect.lastReadyReplica`, `protect.lastReadyReplicaInCleanUp`).
    LastReadyReplica,
    /// The workload is rolling out or starting (`protect.unsettledWorkloads`), or another surge of it has not ended.
    UnsettledWorkload,
    /// The workload's minReadySeconds is longer than a run waits (`limits.readyTimeout`).
    MinReadySecondsTooLong,
    /// Another run has been at work on the pod's workload, PodDisruptionBudget or ResourceQuota for longer than this
    /// one waits.
    OtherRunInProgress,
    /// A PodDisruptionBudget allows no disruption.
    DisruptionBudget,
    /// More than one PodDisruptionBudget selects the pod, so the API server refuses to evict it.
    MultiplePdbs,
    /// The workload already has as many unavailable pods as are allowed (`limits.unavailablePerWorkload`).
    WorkloadUnavailable,
    /// An autoscaler is draining the pod's node, so only a surge would gain anything.
    NodeDraining,
    /// An object that affects the pod or its destination cannot be decoded. The message names it.
    UnreadableObject,
    /// No node would pass the scheduler's filters for the replacement.
    NoNodeFits,
    /// The scheduler would put the replacement back on the same node.
    WouldComeBack,
    /// On the replacement's node the violation would be no smaller, or the move would cause another that is as bad.
    WouldNotHelp,
    /// On every node that fits, the workload would be worse off: its replicas gathered or all on spot nodes, a
    /// preference lost, or the node unsuitable. The message names the field that allows it.
    WouldReduceResilience,
    /// Another pod must stay on the node, so moving this one would not empty it.
    NodeNotEmptied,
    /// No autoscaler would remove the node: it or one of its DaemonSet pods is annotated against that, its NodePool
    /// forbids it, it is virtual, or it belongs to the control plane.
    NodeNotRemovable,
    /// A node that was to take the pods did not come as planned. `newNodes` says why.
    NodeNotLaunched,
    /// Emptying the node, or scheduling the Pending pod, is not worth the moves that it would take.
    NotWorthMoves,
    /// Moving pods would not get the Pending pod scheduled, or another Pending pod would take its room.
    NoRoomMade,
    /// The pod's scheduler is not listed in `placement.schedulers`, so reseat knows neither how it scores nodes nor
    /// whether it follows a nomination.
    UnknownScheduler,
    /// A limit on the number of evictions has been reached.
    LimitReached,
    /// Another run moved this workload a short while ago (`limits.workloadCooldown`).
    Cooldown,
    /// An earlier move of this workload went wrong, or this node was emptied and then refilled, so it is left alone for
    /// a while. After that, such a workload is moved only once the run has no other pod to move.
    BackingOff,
    /// The pod or the cluster changed between the plan and the eviction.
    Changed,
    /// The pod is not in the approved plan.
    NotApproved,
    /// The run stopped before it reached the pod: it was cancelled or suspended, it failed, its time ran out, or its window
    /// closed.
    RunStopped,
    /// The API server kept throttling the eviction.
    Throttled,
    /// The operator lacks the permission to evict the pod, or to patch it for a surge.
    Forbidden,
    /// An admission webhook or policy refused the eviction, or the patch that starts a surge.
    WebhookRefused,
    /// The API server kept answering the eviction with an error.
    ApiError,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    serde::Serialize,
    serde::Deserialize,
    strum::Display,
    strum::EnumIter,
    strum::EnumMessage,
)]
pub enum RollbackReason {
    /// The ReplicaSet did not create the replacement, as under a full ResourceQuota.
    NotCreated,
    /// The replacement found no node within `limits.readyTimeout`, or admission changed it so that it fits on none
    /// without preempting other pods.
    Unschedulable,
    /// The replacement was scheduled onto a node where the move would not reduce the violation.
    WouldNotHelp,
    /// The replacement did not turn Ready within `limits.readyTimeout`, did not stay so for `limits.stableFor`, or was
    /// refused by its kubelet; or another replica stopped being Ready.
    NotReady,
    /// A PodDisruptionBudget, an admission webhook or the API server refused the old pod's eviction.
    EvictionRefused,
    /// The Deployment was scaled, rolled out, paused or deleted.
    WorkloadChanged,
    /// The old pod failed, or someone else deleted it. The replacement stays.
    OldPodGone,
    /// The old pod got an annotation that forbids its eviction, or its workload was frozen, or the window that it asks for
    /// closed.
    OptedOut,
    /// Someone else gave the old pod back to its ReplicaSet, as `reseat undo` does.
    GivenBack,
    /// The run was cancelled or deleted, it failed, its time ran out, or its window closed.
    RunStopped,
    /// The move's goal was given up, so finishing it would have gained nothing.
    GoalAbandoned,
    /// The surge was for an intercepted eviction, which has been admitted or is about to be.
    EvictionAdmitted,
    /// reseat was paused. The run tries again after the pause.
    Paused,
    /// The policy was edited. The run tries again if the new policy still moves the pod.
    PolicyChanged,
    /// The operator was shut down. The operator that resumes the run tries again.
    OperatorStopped,
}

impl RollbackReason {
    /// Whether the move itself went wrong, and was not called off or overtaken by what someone else did. If so, its
    /// workload backs off, and it counts toward the circuit breaker.
    pub fn is_failure(self) -> bool {
        matches!(
            self,
            Self::NotCreated | Self::Unschedulable | Self::WouldNotHelp | Self::NotReady | Self::EvictionRefused
        )
    }

    /// Whether the same run may move the pod again.
    pub fn allows_retry(self) -> bool {
        matches!(
            self,
            Self::Paused | Self::PolicyChanged | Self::OperatorStopped | Self::GoalAbandoned
        )
    }
}
