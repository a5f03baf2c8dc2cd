//! Why a pod fits on no node, and what would let it run.
//!
//! `obstacles` puts the scheduler's refusals into words. `search` finds remedies: it takes a node that comes close,
//! undoes its refusals one at a time in a `RemedyAttempt`, and keeps the changes only if the scheduler then accepts the pod.
//! `make_room` adds the moves that the planner would make for it.

mod attempt;
mod change;
mod make_room;
mod more_nodes;
mod obstacles;
mod search;

use std::{cell::OnceCell, sync::Arc};

use serde::{Deserialize, Serialize};

pub use more_nodes::MoreNodes;
pub use obstacles::SchedulingObstacle;
pub use search::Remedy;

use crate::{cluster::Pod, plan::Request, scheduler::Scheduler};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Unschedulable {
    pub obstacles: Vec<SchedulingObstacle>,
    /// Alternatives, the smallest first.
    pub remedies: Vec<Remedy>,
    pub more_nodes: MoreNodes,
}

/// Analyses the Pending pods of one cluster, and caches the work that they share.
pub struct PendingAnalyzer<'c> {
    pub request: Request<'c>,
    pub scheduler: Scheduler<'c>,
    with_new_nodes: OnceCell<more_nodes::ClusterWithNewNodes>,
    room: OnceCell<make_room::RoomPlan>,
}

impl<'c> PendingAnalyzer<'c> {
    pub fn new(request: &Request<'c>) -> Self {
        Self {
            request: *request,
            scheduler: Scheduler::new(request.cluster),
            with_new_nodes: OnceCell::new(),
            room: OnceCell::new(),
        }
    }

    /// For a pod that has no node and fits on none.
    pub fn analyze(&self, pod: &Arc<Pod>) -> Unschedulable {
        Unschedulable {
            obstacles: obstacles::of(self, pod),
            remedies: search::remedies(self, pod),
            more_nodes: self
                .with_new_nodes
                .get_or_init(|| more_nodes::ClusterWithNewNodes::from(self.request.cluster))
                .evaluate(pod),
        }
    }
}
