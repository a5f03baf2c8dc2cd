//! Notes, at the end of a run, which nodes are empty and what holds the ones that were to be.

use hashbrown::{HashMap, HashSet};

use super::{Run, goals::is_in_use};
use crate::{
    api::{GoalKind, GoalOutcome, HoldingPod, Outcome, SkipReason},
    cluster::{Cluster, Pod},
    plan::{DrainedNodes, holding_pod},
    report,
};

impl Run {
    /// Takes a new plan's nodes. One that an autoscaler has removed meanwhile stays listed.
    pub(super) fn take_drained(&mut self, drained: DrainedNodes) {
        if self.identity.tenant.is_none() {
            self.status.drained.values_mut().for_each(Vec::clear);
            self.status.drained.extend(drained);
            report::set_drain(&mut self.status.base, &self.status.drained, self.identity.caps);
        }
    }

    /// Replaces what the last plan expected with what the cluster shows.
    pub(super) fn measure_drain(&mut self, cluster: &Cluster) {
        let mut drained = std::mem::take(&mut self.status.drained);
        let skips: HashMap<&str, _> = (self.queue.skips.iter().filter(|_| !drained.is_empty()))
            .map(|skip| (&*skip.pod.uid, &skip.refusal))
            .collect();
        let namespaces = self.identity.namespaces.as_deref();
        for (name, holders) in &mut drained {
            let planned = std::mem::take(holders);
            let state = cluster.node_id(name).and_then(|id| cluster.nodes().get(id));
            let pods = state.into_iter().flat_map(|state| state.pods.iter());
            for pod in pods.filter(|pod| pod.keeps_node_in_use()) {
                let expected = || {
                    planned
                        .iter()
                        .find(|(other, _)| other.uid == pod.uid)
                        .map(|(_, why)| why.clone())
                };
                let skipped =
                    || (skips.get(&*pod.uid)).map(|why| holding_pod(pod, namespaces, why.reason, &why.message));
                let holder = self
                    .why_move_failed(pod)
                    .or_else(expected)
                    .or_else(skipped)
                    .unwrap_or_else(|| {
                        holding_pod(
                            pod,
                            namespaces,
                            SkipReason::Changed,
                            "it was not on the node when the run last planned",
                        )
                    });
                holders.push((pod.clone(), holder));
            }
            holders.sort_unstable_by(|(a, _), (b, _)| a.order().cmp(&b.order()));
        }
        report::set_drain(&mut self.status.base, &drained, self.identity.caps);
        // The final status may have to be written again.
        drop(skips);
        self.status.drained = drained;
    }

    /// For a pod that the run set out to move.
    fn why_move_failed(&self, pod: &Pod) -> Option<HoldingPod> {
        let namespaces = self.identity.namespaces.as_deref();
        if let Some(given_up) = self.given_up.pods.get(&*pod.uid) {
            return Some(holding_pod(
                pod,
                namespaces,
                given_up.refusal.reason,
                &given_up.refusal.message,
            ));
        }
        Some(match &self.started.get(&pod.uid)?.record.rollback {
            Some(cause) => holding_pod(pod, namespaces, Outcome::RolledBack, &cause.message),
            None => holding_pod(
                pod,
                namespaces,
                SkipReason::EvictionInProgress,
                "it was evicted, and still runs",
            ),
        })
    }

    /// Counts the nodes that the run has emptied, and the Pending pods that it got scheduled.
    pub(super) fn count_results(&mut self, cluster: &Cluster) {
        let reached =
            |kind| (self.goals.pursued()).filter(move |goal| (goal.kind, goal.outcome) == (kind, GoalOutcome::Reached));
        // A clean-up may remove a failed pod from a node that was empty already.
        let moves = (self.started.evicted()).filter(|started| started.record.outcome != Some(Outcome::Removed));
        let left = moves.filter_map(|started| started.record.from.as_deref());
        let emptied: HashSet<&str> = (left.filter(|node| self.identity.tenant.is_none() && !is_in_use(cluster, node)))
            .chain(reached(GoalKind::EmptyNode).map(|goal| &*goal.subject))
            .collect();
        let totals = &mut self.status.base.totals;
        (totals.nodes_emptied, totals.pods_given_room) =
            (emptied.len() as u32, reached(GoalKind::MakeRoom).count() as u32);
    }
}
