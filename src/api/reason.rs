//! Why a pod that a strategy wanted stayed where it is.

/// Statuses hold these as plain strings, so that later releases can add to them.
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
    strum::Display,
    strum::EnumIter,
    strum::EnumMessage,
    strum::EnumString,
    strum::IntoStaticStr,
)]
pub enum SkipReason {
    /// An annotation on the pod vetoes its eviction.
    OptedOut,
    /// The kubelet runs the pod from a file, so an eviction would change nothing.
    StaticPod,
    /// The pod belongs to a DaemonSet (`protect.daemonSetPods`).
    DaemonSet,
    /// The pod's priority is protected (`protect.systemCriticalPods`, `protect.priorityThreshold`).
    Priority,
    /// Nothing would replace the pod.
    NoController,
    /// The pod's kind of controller would lose work (`protect.movableOwners`).
    UnmovableOwner,
    /// The pod keeps data on its node (`protect.localStorage`).
    LocalStorage,
    /// The pod uses a PersistentVolumeClaim (`protect.pvcs`).
    PersistentVolumeClaim,
    /// The pod has resource claims, which are protected (`protect.resourceClaims`) or whose placement cannot be judged.
    ResourceClaims,
    /// No PodDisruptionBudget selects the pod (`protect.podsWithoutPdb`).
    NoPdb,
    /// The workload has too few replicas (`protect.minReplicas`).
    TooFewReplicas,
    /// The pod started too recently (`protect.minPodAge`).
    TooYoung,
    /// The pod is its workload's last Ready one (`protect.lastReadyReplica`).
    LastReadyReplica,
    /// The workload is rolling out or starting (`protect.unsettledWorkloads`).
    UnsettledWorkload,
    /// A PodDisruptionBudget allows no disruption.
    DisruptionBudget,
    /// More than one PodDisruptionBudget selects the pod, so the API server refuses to evict it.
    MultiplePdbs,
    /// As many of the workload's pods are down as may be (`limits.unavailablePerWorkload`).
    WorkloadUnavailable,
    /// An autoscaler is draining the pod's node.
    NodeDraining,
    /// The replacement would pass the scheduler's filters on no node.
    NoNodeFits,
    /// The scheduler would put the replacement back on the same node.
    WouldComeBack,
    /// The replacement would go where the trouble is no smaller, or where it causes another as bad.
    WouldNotHelp,
    /// Another pod must stay on the node, so moving this one would not empty it.
    NodeNotEmptied,
    /// How the pod's scheduler scores is not known (`placement.schedulers`).
    UnknownScheduler,
    /// A limit on the number of evictions is used up.
    LimitReached,
    /// Another run moved this workload a short while ago (`limits.workloadCooldown`).
    Cooldown,
    /// An earlier move of this workload missed, so it is left alone for a while.
    BackingOff,
    /// The pod or the cluster changed between the plan and the eviction.
    Changed,
    /// The pod is not in the approved plan.
    NotApproved,
    /// The run stopped first: it was cancelled or suspended, its time ran out, or its window closed.
    RunStopped,
    /// The API server kept throttling the eviction.
    Throttled,
    /// The operator lacks the permission to evict the pod.
    Forbidden,
    /// An admission webhook refused the eviction.
    WebhookRefused,
    /// The API server kept failing the eviction.
    ApiError,
}
