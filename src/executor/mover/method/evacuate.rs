//! The pod's controller answers the eviction by moving the pod itself, as KubeVirt migrates a virtual machine. The pod
//! runs until that has ended. An evacuation cannot be undone.

use chrono::{DateTime, Utc};

use super::{ClusterView, evict};
use crate::{
    api::Outcome,
    executor::mover::{Move, MovePhase},
};

pub fn begin(moved: &mut Move, now: DateTime<Utc>) {
    moved.note_evacuation();
    moved.tracking.waiting_since = None;
    moved.enter(MovePhase::Evacuating { was_announced: false }, now);
}

pub fn observe(moved: &mut Move, view: &ClusterView<'_>) {
    let Some(old) = moved.spec.old.id.find_in(view.cluster).filter(|pod| pod.is_active()) else {
        return evict::observe(moved, view);
    };
    let was_announced = *moved.phase() == MovePhase::Evacuating { was_announced: true };
    moved.tracking.waiting_since.get_or_insert(view.now);
    moved.find_replacement(view, &moved.workload_pods(view.cluster).0);
    // The annotation goes when a migration has failed, and also just before a successful one ends its old pod.
    let has_target = moved.replacement().is_some_and(|pod| pod.is_active());
    let phase = if moved.is_overdue(view.now) || (was_announced && !old.is_evacuating() && !has_target) {
        MovePhase::Finished(Outcome::NotReplaced)
    } else {
        MovePhase::Evacuating {
            was_announced: was_announced || old.is_evacuating(),
        }
    };
    moved.enter(phase, view.now);
}
