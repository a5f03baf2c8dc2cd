//! Protections: which pods are never evicted, and what no move may make worse.

use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GoDuration, is_default, rule};

const DEFAULT_TENANT_CAP: TimeDelta = TimeDelta::days(31);

/// Which pods are never evicted, even if a strategy selects them, and what no move may make worse.
// No field has a schema default: one filled into a strategy's entry would override what the policy says.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Protect {
    /// Protect the pods of DaemonSets. Default: true.
    pub daemon_set_pods: Option<bool>,
    /// Protect pods of the system-cluster-critical and system-node-critical priorities. Default: true.
    pub system_critical_pods: Option<bool>,
    /// Protect those pods from a surge too. If false, they may move, but only by starting the replacement first.
    /// Default: true.
    pub system_critical_pods_in_surge: Option<bool>,
    /// Which node-local volumes protect a pod from eviction. Data (default): hostPath and on-disk emptyDir volumes,
    /// except those that a service mesh injects, those listed in the pod's
    /// cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes annotation, and those of a pod that is annotated
    /// cluster-autoscaler.kubernetes.io/safe-to-evict=true. All: any hostPath or emptyDir.
    /// HostPath: hostPath only. None: no volume protects a pod.
    pub local_storage: Option<LocalStorage>,
    /// The names of emptyDir volumes that hold nothing worth keeping, and so protect no pod. `*` stands for any
    /// characters, and `?` for one. It never covers a hostPath or a claim. Default: none.
    #[schemars(
        length(max = 64),
        inner(length(min = 1, max = 63), regex(pattern = "^[-a-z0-9*?]+$"))
    )]
    pub scratch_volumes: Option<Vec<String>>,
    /// Protect Failed pods that have no controller. Other pods without a controller are protected, unless they have the evict annotation. Default:
    /// true.
    pub failed_bare_pods: Option<bool>,
    /// Protect pods that use a PersistentVolumeClaim. Default: false.
    pub pvcs: Option<bool>,
    /// Narrows `pvcs` to claims of these storage classes, and those whose class is unknown. Default: every class.
    #[schemars(length(max = 64), inner(length(min = 1, max = 253)))]
    pub pvc_storage_classes: Option<Vec<String>>,
    /// Protect pods that no PodDisruptionBudget selects. Default: false.
    pub pods_without_pdb: Option<bool>,
    /// Protect pods that have resource claims. Default: false.
    pub resource_claims: Option<bool>,
    /// Protect pods that were resized in place and differ from their template, since a replacement does not inherit the
    /// new size. Default: true.
    pub resized_pods: Option<bool>,
    /// Protect pods of this priority or a higher one. Default: no threshold.
    pub priority_threshold: Option<PriorityThreshold>,
    /// Protect the pods of workloads that have fewer replicas than this. Default: 0.
    #[schemars(range(max = 1_000_000))]
    pub min_replicas: Option<u32>,
    /// Protect pods that started less than this long ago. Default: 0s.
    pub min_pod_age: Option<GoDuration>,
    /// Protect pods annotated descheduler.alpha.kubernetes.io/prefer-no-eviction. If false, they may be evicted, but
    /// other pods are chosen first. Default: true.
    pub prefer_no_eviction: Option<bool>,
    /// Protect pods annotated karpenter.sh/do-not-disrupt, or cluster-autoscaler.kubernetes.io/safe-to-evict with false
    /// or on-completion. Default: true.
    pub do_not_disrupt: Option<bool>,
    /// The longest time for which a workload's or a namespace's annotation reseat.dev/freeze-until keeps pods, counted
    /// from when it was written. 0s ignores freezes. Default: 744h, which is 31 days.
    pub max_freeze: Option<GoDuration>,
    /// The longest time for which pods wait for the annotation reseat.dev/window, counted from when it was last open or
    /// was written. 0s ignores those windows. Default: 744h.
    pub max_window_wait: Option<GoDuration>,
    /// Evict no Ready pod before its replacement is stable, if its workload or its namespace is annotated
    /// reseat.dev/surge-only. Default: true.
    pub surge_only: Option<bool>,
    /// Protect a workload's last Ready pod from the placement strategies. If false, `lastReadyReplicaInCleanUp` does not
    /// apply either. Default: true.
    pub last_ready_replica: Option<bool>,
    /// Protect a workload's last Ready pod from the clean-up strategies too, such as podLifeTime. A surge may still
    /// replace it, and the pods of Jobs are not covered. Default: true.
    pub last_ready_replica_in_clean_up: Option<bool>,
    /// Protect an unfinished pod whose eviction would fail its Job, by the Job's backoffLimit, backoffLimitPerIndex or
    /// podFailurePolicy. Default: true.
    pub last_job_attempt: Option<bool>,
    /// Protect the pods of workloads that are rolling out, starting, or have a pod that restarted within
    /// limits.stableFor, and pods whose replacement would be of another revision. The clean-up strategies, such as
    /// podLifeTime, ignore this. Default: true.
    pub unsettled_workloads: Option<bool>,
    /// The kinds of controller whose pods may be moved; "*" means any. The pods of other kinds, such as Jobs, are
    /// protected because they would lose work. The clean-up strategies, such as podLifeTime, ignore this. Default:
    /// ReplicaSet, ReplicationController, StatefulSet.
    #[schemars(length(max = 64), inner(length(min = 1, max = 63)))]
    pub movable_owners: Option<Vec<String>>,
    /// consolidate and makeRoom never gather a workload's replicas into one zone or onto one node. No zone or node gets
    /// more than half of them, rounded up, or than the fullest one has already. Default: true.
    pub replica_spread: Option<bool>,
    /// consolidate and makeRoom never move a workload's last replica that is not on a spot node to one, unless the pod
    /// prefers spot nodes. Default: true.
    pub on_demand_replica: Option<bool>,
    /// consolidate and makeRoom never make a preferred affinity or anti-affinity, or a ScheduleAnyway spread constraint,
    /// worse, and move no pod to a PreferNoSchedule taint that its own node lacks. Default: true.
    pub scheduling_preferences: Option<bool>,
    /// No pod moves to another operating system or architecture, unless it asks for that, or its images run there
    /// already. Default: true.
    pub node_platform: Option<bool>,
    /// No pod moves to a node whose real usage is above 80% of its CPU or 90% of its memory, wherever figures exist.
    /// For consolidate, `maxUsage` sets those limits. Default: true.
    pub hot_nodes: Option<bool>,
    /// No pod moves to a node that cluster-autoscaler has marked as a candidate for deletion. Default: true.
    pub deletion_candidates: Option<bool>,
}

impl Protect {
    pub fn keeps_last_ready_replica_in_clean_up(&self) -> bool {
        self.last_ready_replica != Some(false) && self.last_ready_replica_in_clean_up != Some(false)
    }

    pub fn max_freeze(&self) -> TimeDelta {
        self.max_freeze.map_or(DEFAULT_TENANT_CAP, GoDuration::get)
    }

    pub fn max_window_wait(&self) -> TimeDelta {
        self.max_window_wait.map_or(DEFAULT_TENANT_CAP, GoDuration::get)
    }

    /// These settings, with each unset one taken from `base`.
    pub fn over(&self, base: &Self) -> Self {
        Self {
            daemon_set_pods: self.daemon_set_pods.or(base.daemon_set_pods),
            system_critical_pods: self.system_critical_pods.or(base.system_critical_pods),
            system_critical_pods_in_surge: (self.system_critical_pods_in_surge).or(base.system_critical_pods_in_surge),
            local_storage: self.local_storage.or(base.local_storage),
            scratch_volumes: self.scratch_volumes.clone().or_else(|| base.scratch_volumes.clone()),
            failed_bare_pods: self.failed_bare_pods.or(base.failed_bare_pods),
            pvcs: self.pvcs.or(base.pvcs),
            pvc_storage_classes: self
                .pvc_storage_classes
                .clone()
                .or_else(|| base.pvc_storage_classes.clone()),
            pods_without_pdb: self.pods_without_pdb.or(base.pods_without_pdb),
            resource_claims: self.resource_claims.or(base.resource_claims),
            resized_pods: self.resized_pods.or(base.resized_pods),
            priority_threshold: self
                .priority_threshold
                .clone()
                .or_else(|| base.priority_threshold.clone()),
            min_replicas: self.min_replicas.or(base.min_replicas),
            min_pod_age: self.min_pod_age.or(base.min_pod_age),
            prefer_no_eviction: self.prefer_no_eviction.or(base.prefer_no_eviction),
            do_not_disrupt: self.do_not_disrupt.or(base.do_not_disrupt),
            max_freeze: self.max_freeze.or(base.max_freeze),
            max_window_wait: self.max_window_wait.or(base.max_window_wait),
            surge_only: self.surge_only.or(base.surge_only),
            last_ready_replica: self.last_ready_replica.or(base.last_ready_replica),
            last_ready_replica_in_clean_up: (self.last_ready_replica_in_clean_up)
                .or(base.last_ready_replica_in_clean_up),
            last_job_attempt: self.last_job_attempt.or(base.last_job_attempt),
            unsettled_workloads: self.unsettled_workloads.or(base.unsettled_workloads),
            movable_owners: self.movable_owners.clone().or_else(|| base.movable_owners.clone()),
            replica_spread: self.replica_spread.or(base.replica_spread),
            on_demand_replica: self.on_demand_replica.or(base.on_demand_replica),
            scheduling_preferences: self.scheduling_preferences.or(base.scheduling_preferences),
            node_platform: self.node_platform.or(base.node_platform),
            hot_nodes: self.hot_nodes.or(base.hot_nodes),
            deletion_candidates: self.deletion_candidates.or(base.deletion_candidates),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LocalStorage {
    #[default]
    Data,
    All,
    HostPath,
    None,
}

/// A priority, as a number or as the name of a PriorityClass.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "has(self.value) != has(self.className)",
    "set exactly one of value and className",
)]))]
pub struct PriorityThreshold {
    /// The lowest priority that is protected.
    #[schemars(range(min = -2_147_483_648, max = 2_147_483_647))]
    pub value: Option<i32>,
    /// The PriorityClass whose value is the lowest priority that is protected. While it does not exist, every pod is
    /// protected.
    #[schemars(length(min = 1, max = 253))]
    pub class_name: Option<String>,
}
