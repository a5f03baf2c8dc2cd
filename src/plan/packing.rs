//! Empties nodes wholly or not at all.

use std::sync::Arc;

use super::{
    Refusal,
    planner::{Planner, Seeker},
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
    pub(super) fn pack(&mut self, seeker: usize) {
        let sources = self.seekers[seeker]
            .concern
            .packing()
            .map(|packing| packing.sources(&self.draft));
        for node in sources.unwrap_or_default() {
            let (pods, kept) = (self.occupants(&self.seekers[seeker], node), self.draft.moves().len());
            if pods
                .iter()
                .all(|pod| self.seekers[seeker].want(&self.draft, pod).is_none())
            {
                continue;
            }
            let blocker = self.blocker(&self.seekers[seeker], node).or_else(|| {
                pods.iter()
                    .find_map(|pod| match self.judge(&self.seekers[seeker], pod) {
                        Ok(destination) => {
                            self.commit(seeker, pod, &destination);
                            None
                        }
                        Err(refusal) => Some(Blocker {
                            pod,
                            refusal: Some(refusal),
                        }),
                    })
            });
            let Some(blocker) = blocker else { continue };
            self.roll_back(kept);
            for pod in pods {
                let refusal = self.refusal_beside(&self.seekers[seeker], pod, &blocker);
                self.seekers[seeker].refusals.insert(pod.id, (pod, refusal));
            }
        }
    }

    /// A pod that will not leave the node wherever there is room.
    pub(super) fn blocker(&self, seeker: &Seeker<'c>, node: NodeId) -> Option<Blocker<'c>> {
        self.occupants(seeker, node)
            .into_iter()
            .find_map(|pod| match seeker.want(&self.draft, pod) {
                Some(_) => Some(Blocker {
                    pod,
                    refusal: Some(self.check_free(seeker.entry, pod).err()?),
                }),
                None => Some(Blocker { pod, refusal: None }),
            })
    }

    /// What a pod on a blocked node is told.
    pub(super) fn refusal_beside(&self, seeker: &Seeker<'c>, pod: &Pod, blocker: &Blocker<'c>) -> Refusal {
        let message = match &blocker.refusal {
            Some(refusal) if blocker.pod.id == pod.id || refusal.reason == SkipReason::LimitReached => {
                return refusal.clone();
            }
            Some(refusal) => format!("{} must stay on the node ({})", blocker.pod.key(), refusal.reason),
            None if seeker.entry.covers(blocker.pod) => "a pod has come to the node since the run began".to_owned(),
            None => "a pod that is out of scope stays on the node".to_owned(),
        };
        self.check_free(seeker.entry, pod)
            .err()
            .unwrap_or_else(|| Refusal::new(SkipReason::NodeNotEmptied, message))
    }

    fn occupants(&self, seeker: &Seeker<'c>, node: NodeId) -> Vec<&'c Arc<Pod>> {
        seeker
            .concern
            .packing()
            .map(|packing| packing.occupants(&self.draft, node))
            .unwrap_or_default()
    }
}
