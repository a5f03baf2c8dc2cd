//! Gangs: groups of pods that are scheduled, and often restarted, as a whole.

use super::{Pod, Sym};

/// The labels that name a pod's group for the coscheduling plugin, in two versions, and for Kueue.
const GROUP_LABELS: [&str; 3] = [
    "scheduling.x-k8s.io/pod-group",
    "pod-group.scheduling.sigs.k8s.io",
    "kueue.x-k8s.io/pod-group-name",
];
const LEADER_WORKER_SET_LABEL: &str = "leaderworkerset.sigs.k8s.io/name";

impl Pod {
    /// The name of its gang, or of its LeaderWorkerSet.
    pub fn gang(&self) -> Option<&Sym> {
        let annotations = &self.annotations;
        // A leader without workers restarts nothing but itself.
        let has_workers = (annotations.leader_worker_size.as_ref()).is_none_or(|size| size != "1");
        (self.spec.pod_group.as_ref())
            .or(annotations.volcano_group.as_ref())
            .or(annotations.kube_batch_group.as_ref())
            .or_else(|| GROUP_LABELS.iter().find_map(|key| self.labels.named(key)))
            .or_else(|| self.labels.named(LEADER_WORKER_SET_LABEL).filter(|_| has_workers))
    }
}
