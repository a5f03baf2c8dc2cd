//! Why a pod fits on no node, and what would let it run.
//!
//! `obstacles` puts the scheduler's refusals into words. `search` finds remedies: it takes a node that comes close,
//! undoes its refusals one at a time in a `Trial`, and keeps the changes only if the scheduler then accepts the pod.

mod change;
mod growth;
mod obstacles;
mod room;
mod search;
mod trial;

use std::{cell::OnceCell, sync::Arc};

use serde::Serialize;

pub use growth::MoreNodes;
pub use obstacles::Obstacle;
pub use search::Remedy;

use crate::{cluster::Pod, plan::Request, scheduler::Scheduler};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Unschedulable {
    pub obstacles: Vec<Obstacle>,
    /// Alternatives, the smallest first.
    pub remedies: Vec<Remedy>,
    pub more_nodes: MoreNodes,
}

/// Examines pods of one cluster, and keeps what their examinations share.
pub struct Examiner<'c> {
    request: Request<'c>,
    pub scheduler: Scheduler<'c>,
    grown: OnceCell<growth::Grown>,
}

impl<'c> Examiner<'c> {
    pub fn new(request: &Request<'c>) -> Self {
        Self {
            request: *request,
            scheduler: Scheduler::new(request.cluster),
            grown: OnceCell::new(),
        }
    }

    /// For a pod that has no node and fits on none.
    pub fn examine(&self, pod: &Arc<Pod>) -> Unschedulable {
        Unschedulable {
            obstacles: obstacles::of(self, pod),
            remedies: search::remedies(self, pod),
            more_nodes: self
                .grown
                .get_or_init(|| growth::Grown::from(self.request.cluster))
                .judge(pod),
        }
    }
}
