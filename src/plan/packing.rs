//! Empties nodes wholly or not at all.

use std::sync::Arc;

use super::{
    Goal, Refusal,
    planner::{ActiveStrategy, Planner},
};
use crate::{
    api::SkipReason,
    cluster::{NodeId, Pod},
};

/// A pod that keeps its node in use.
pub struct Blocker<'c> {
    pod: &'c Arc<Pod>,
    /// None if the pod is out of the entry's reach.
    refusal: Option<Refusal>,
}

impl<'c> Planner<'c> {
    pub(super) fn pack(&mut self, active: usize) {
        let sources = self.strategies[active]
            .strategy
            .packing()
            .map(|packing| packing.sources(&self.sim));
        for node in sources.unwrap_or_default() {
            let (pods, kept) = (self.occupants(&self.strategies[active], node), self.sim.moves().len());
            if pods
                .iter()
                .all(|pod| self.strategies[active].candidate(&self.sim, pod).is_none())
            {
                continue;
            }
            let blocker = self.blocker(&self.strategies[active], node).or_else(|| {
                pods.iter()
                    .find_map(|pod| match self.check_move(&self.strategies[active], pod) {
                        Ok(destination) => {
                            self.commit(active, pod, &destination);
                            None
                        }
                        Err(refusal) => Some(Blocker {
                            pod,
                            refusal: Some(refusal),
                        }),
                    })
            });
            let Some(blocker) = blocker else {
                self.sim
                    .finish_command(Goal::EmptyNode(self.sim.name_of(node).clone()), kept);
                continue;
            };
            self.roll_back(kept);
            for pod in pods {
                let refusal = self.refusal_beside(&self.strategies[active], pod, &blocker);
                self.strategies[active].refusals.insert(pod.id, (pod, refusal));
            }
        }
    }

    /// A pod that will not leave the node wherever there is room.
    pub(super) fn blocker(&self, active: &ActiveStrategy<'c>, node: NodeId) -> Option<Blocker<'c>> {
        self.occupants(active, node)
            .into_iter()
            .find_map(|pod| match active.candidate(&self.sim, pod) {
                Some(_) => Some(Blocker {
                    pod,
                    refusal: Some(self.check_evictable(active.entry, pod).err()?),
                }),
                None => Some(Blocker { pod, refusal: None }),
            })
    }

    /// What a pod on a blocked node is told.
    pub(super) fn refusal_beside(&self, active: &ActiveStrategy<'c>, pod: &Pod, blocker: &Blocker<'c>) -> Refusal {
        let message = match &blocker.refusal {
            Some(refusal) if blocker.pod.id == pod.id || refusal.reason == SkipReason::LimitReached => {
                return refusal.clone();
            }
            Some(refusal) => format!("{} must stay on the node ({})", blocker.pod.key(), refusal.reason),
            None if active.entry.covers(blocker.pod) => "a pod has come to the node since the run began".to_owned(),
            None => "a pod that is out of scope stays on the node".to_owned(),
        };
        self.check_evictable(active.entry, pod)
            .err()
            .unwrap_or_else(|| Refusal::new(SkipReason::NodeNotEmptied, message))
    }

    fn occupants(&self, active: &ActiveStrategy<'c>, node: NodeId) -> Vec<&'c Arc<Pod>> {
        active
            .strategy
            .packing()
            .map(|packing| packing.occupants(&self.sim, node))
            .unwrap_or_default()
    }
}
