//! Recognises the pod that replaces an evicted one. Kubernetes does not record that, so it is told by age.
//!
//! A move takes the oldest pod of its owner that is newer than its intent, and that no other move has taken. A
//! nominated move takes the pod that got its gate. If that pod fails, the move goes on with its successor.

use std::sync::Arc;

use chrono::TimeDelta;

use super::{Move, MoveSpec};
use crate::{
    api::{Intent, IntentOwner},
    cluster::{Cluster, Pod, PodPhase},
    report,
};

/// This much of a UID is enough to tell one workload's pods apart.
const UID_PREFIX: usize = 8;
/// The most pods of one second that a stored intent lists.
const MAX_STORED_OTHERS: usize = 16;

/// Notes what will be needed to recognise the move's replacement. Creation times have only whole seconds and come from
/// the API server's clock, so the replacement is compared with the workload's newest pods and not with the present time.
pub fn intent(cluster: &Cluster, spec: &MoveSpec, pod: &Pod) -> Intent {
    let siblings = || spec.old.workload.iter().flat_map(|workload| cluster.pods_of(workload));
    let newest = siblings().filter_map(|pod| pod.created).max();
    let same_second = siblings().filter(|pod| pod.created == newest);
    let mut others: Vec<String> = same_second.map(|pod| prefix(&pod.uid).to_owned()).collect();
    others.sort_unstable();
    let owner = pod.controller().filter(|_| !pod.is_finished()).map(|owner| {
        let watched = cluster.owner(&pod.namespace, &owner.kind, &owner.name);
        IntentOwner {
            kind: owner.kind.to_string(),
            name: owner.name.to_string(),
            uid: owner.uid.to_string(),
            replicas: watched.map(|owner| owner.replicas as u32),
        }
    });
    // An earlier surge of the workload may still have both of its pods.
    let ready_replicas = || {
        let availability = spec
            .old
            .workload
            .as_ref()
            .map(|workload| cluster.availability(workload));
        availability.map_or(0, |pods| pods.ready.min(pods.desired) as u32)
    };
    Intent {
        uid: pod.uid.to_string(),
        owner,
        was_ready: pod.is_ready(),
        must_leave: spec.must_leave,
        clean_up: spec.is_clean_up,
        assumed: spec.assumed.as_ref().map(ToString::to_string),
        nominates: spec.is_nominated,
        evacuates: pod.is_evacuated_on_request() && pod.is_active(),
        ready_before_surge: spec.is_surge().then(ready_replicas),
        created_since: newest.map(report::time),
        others,
    }
}

/// The intent as it is stored. If many pods were created in one second, it skips that second instead of listing them.
/// At worst, a restored move then fails to name a replacement.
pub fn shortened(mut intent: Intent) -> Intent {
    if intent.others.len() > MAX_STORED_OTHERS {
        intent.others.clear();
        let next_second = |since| report::time(report::instant(&since) + TimeDelta::seconds(1));
        intent.created_since = intent.created_since.map(next_second);
    }
    intent
}

/// Whether the pod was created after the intent was noted.
pub fn is_newer_than_intent(intent: &Intent, pod: &Pod) -> bool {
    let since = intent.created_since.as_ref().map(report::instant);
    pod.created >= since && *pod.uid != *intent.uid && intent.others.iter().all(|other| other != prefix(&pod.uid))
}

fn prefix(uid: &str) -> &str {
    uid.get(..UID_PREFIX).unwrap_or(uid)
}

pub fn is_replacement_in(moved: &Move, pod: &Pod) -> bool {
    moved.record().replacement.as_deref() == Some(&*pod.name) && moved.spec.old.id.namespace == pod.namespace
}

/// The search for one move's replacement. No two moves take the same pod.
pub struct ReplacementSearch<'a> {
    /// The rest of the table.
    pub other_moves: [&'a [Move]; 2],
}

impl ReplacementSearch<'_> {
    pub fn replacement_of<'c>(&self, moved: &Move, siblings: &[&'c Arc<Pod>]) -> Option<&'c Arc<Pod>> {
        let intent = &moved.record().intent;
        let mut new_pods = siblings.iter().copied().filter(|pod| is_newer_than_intent(intent, pod));
        if moved.owner_kind().is_some_and(|kind| kind.reuses_pod_name()) {
            return new_pods.find(|pod| *pod.name == *moved.spec.old.id.name);
        }
        let is_own = |pod: &Pod| is_replacement_in(moved, pod);
        let has_failed = |pod: &Pod| pod.health.phase == PodPhase::Failed;
        let is_taken = |pod: &Pod| {
            let mut others = self.other_moves.into_iter().flatten();
            others.any(|other| is_replacement_in(other, pod) && other.uid() != moved.uid())
        };
        let candidates = new_pods.filter(|pod| is_own(pod) || !(has_failed(pod) || is_taken(pod)));
        // The pod that was found first is kept, with three exceptions. The owner creates a successor for one that
        // failed. The pod that got the move's gate is its replacement. And after a scale-up any new pod may be the
        // replacement, so one that helps is preferred to one that does not.
        candidates.min_by_key(|pod| {
            let lacks_gate = moved.tracking.nomination.is_gated() && !pod.awaits_nomination();
            let is_being_nominated = intent.nominates && is_own(pod) && !pod.is_unschedulable();
            let is_unplaced = pod.node.is_none() && !is_being_nominated;
            let does_not_help = moved.tracking.workload_changed && (is_unplaced || moved.came_back(pod));
            let is_where_assumed = pod.node.as_ref().map(|node| node.as_str()) == intent.assumed.as_deref();
            (
                has_failed(pod),
                lacks_gate,
                does_not_help,
                !is_own(pod),
                pod.created,
                !is_where_assumed,
                &pod.name,
            )
        })
    }
}
