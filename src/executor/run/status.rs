//! Builds a run's status.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use hashbrown::HashSet;

use super::{journal, summary};
use crate::{
    api::{Finding, NodeChange, Policy, RunStatus, SkipReason},
    cluster::{Cluster, Sym},
    executor::{
        RunIdentity,
        goal::Goals,
        mover::{self, Move, MoveTable},
    },
    plan::{self, DrainedNodes, Plan, Refusal, Skip},
    report::{self, RunState, SkipEntry},
};

/// What the status is a view of.
pub struct Progress<'a> {
    pub identity: &'a RunIdentity,
    pub policy: &'a Policy,
    pub moves: &'a MoveTable,
    pub goals: &'a Goals,
    /// The pods that the last plan skipped.
    pub skips: &'a [Skip],
}

impl Progress<'_> {
    pub fn own_moves(&self) -> impl Iterator<Item = &Move> {
        self.moves.of(&self.identity.id)
    }

    pub fn evicted(&self) -> impl Iterator<Item = &Move> {
        self.own_moves().filter(|moved| moved.is_evicted())
    }

    /// The moves that are queued, or are not yet known to have changed something.
    pub fn to_come(&self) -> impl Iterator<Item = &Move> {
        (self.own_moves()).filter(|moved| moved.is_queued() || (moved.is_in_flight() && !moved.has_begun()))
    }

    /// The moves that the run has given up, by their pod's UID.
    pub fn given_up(&self) -> BTreeMap<&str, (&Move, Refusal)> {
        let with_reason = |moved| {
            Some((
                Move::uid(moved),
                (moved, mover::skip_reason(moved, &self.policy.limits)?),
            ))
        };
        self.own_moves().filter_map(with_reason).collect()
    }
}

pub struct StatusBuilder {
    /// The parts of the next status that follow from neither the moves nor the goals.
    base: RunStatus,
    pub start_time: DateTime<Utc>,
    /// Every node as the first plan had it.
    nodes: Vec<NodeChange>,
    /// The nodes that are being retired, as the last plan had them.
    drained: DrainedNodes,
    journal_bytes: usize,
}

impl StatusBuilder {
    pub fn new(base: RunStatus, now: DateTime<Utc>) -> Self {
        Self {
            start_time: base.start_time.as_ref().map_or(now, report::instant),
            base,
            nodes: Vec::new(),
            drained: DrainedNodes::new(),
            journal_bytes: 0,
        }
    }

    /// Whether the node is one of those that are being retired.
    pub fn is_draining(&self, node: &Sym) -> bool {
        self.drained.contains_key(node)
    }

    pub fn set_findings(&mut self, findings: Vec<Finding>) {
        self.base.findings = findings;
    }

    pub fn take_from_plan(&mut self, plan: &mut Plan, run: &RunIdentity) {
        self.base.strategies = std::mem::take(&mut plan.strategies);
        self.base.retry_after = plan.retry_after.map(report::time);
        // What the installation lacks was found before the run began, and no plan knows of it.
        self.base.problems.retain(|problem| problem.strategies.is_empty());
        self.base.problems.append(&mut plan.problems);
        if run.tenant.is_some() {
            return;
        }
        // A node that an autoscaler has removed meanwhile stays listed.
        self.drained.values_mut().for_each(Vec::clear);
        self.drained.append(&mut plan.drained);
        report::set_drain(&mut self.base, &self.drained, run.caps);
        if self.nodes.is_empty() {
            self.nodes = std::mem::take(&mut plan.nodes);
            // The stored status of a resumed run knows better what the nodes were like at its start.
            for node in &mut self.nodes {
                if let Some(stored) = self.base.nodes.iter().find(|stored| stored.name == node.name) {
                    node.before.clone_from(&stored.before);
                }
            }
            report::set_nodes(&mut self.base, self.nodes.clone(), run.caps);
        }
    }

    pub fn build(&self, progress: &Progress<'_>, state: &RunState, now: DateTime<Utc>) -> RunStatus {
        with_progress(self.base.clone(), progress, state, now)
    }

    /// It has what the run did and what the cluster shows, in place of what was planned.
    pub fn build_final(
        &self,
        progress: &Progress<'_>,
        cluster: Option<&Cluster>,
        state: &RunState,
        now: DateTime<Utc>,
    ) -> RunStatus {
        let (mut status, caps) = (self.base.clone(), progress.identity.caps);
        summary::count_by_strategy(&mut status, progress);
        if let Some(cluster) = cluster {
            if !self.nodes.is_empty() {
                report::set_nodes(&mut status, self.measured_nodes(cluster), caps);
            }
            report::set_drain(
                &mut status,
                &summary::measure_drain(&self.drained, progress, cluster, now),
                caps,
            );
            summary::count_results(&mut status.totals, progress, cluster);
        }
        with_progress(status, progress, state, now)
    }

    /// Whether the journal, as it was last written, may take another move.
    pub fn journal_has_room(&self) -> bool {
        self.journal_bytes < journal::MAX_BYTES
    }

    /// Call it with each status that is written.
    pub fn note_written(&mut self, status: &RunStatus) {
        let records = status.journal.iter().flat_map(|journal| &journal.moves);
        self.journal_bytes = records.map(journal::size_of).sum();
        self.base.conditions.clone_from(&status.conditions);
    }

    fn measured_nodes(&self, cluster: &Cluster) -> Vec<NodeChange> {
        let real = plan::utilisation(cluster).into_iter();
        let mut real: BTreeMap<String, _> = real.map(|(node, figures)| (node.to_string(), figures)).collect();
        let measured = self.nodes.iter().filter_map(|node| {
            let after = real.remove(&node.name)?;
            Some(NodeChange { after, ..node.clone() })
        });
        measured.collect()
    }
}

/// The rows are the moves so far, and then those to come.
fn with_progress(mut status: RunStatus, progress: &Progress<'_>, state: &RunState, now: DateTime<Utc>) -> RunStatus {
    let begun = progress
        .moves
        .started(&progress.identity.id)
        .into_iter()
        .filter(|moved| moved.has_begun());
    let listed: Vec<&Move> = begun.chain(progress.to_come()).collect();
    report::set_evictions(&mut status, listed.iter().map(|moved| moved.row()).collect());
    progress.goals.add_to_status(&mut status, progress.identity.caps);

    let listed: HashSet<&str> = listed.into_iter().map(Move::uid).collect();
    let given_up = progress.given_up();
    // The row of a surge that was undone says why its pod stays after the run has stopped.
    let is_explained = |uid: &str, refusal: &Refusal| refusal.reason == SkipReason::RunStopped && listed.contains(uid);
    let of_run = given_up
        .iter()
        .filter(|(uid, (_, refusal))| !is_explained(uid, refusal));
    let of_run = of_run.map(|(_, (moved, refusal))| SkipEntry {
        namespace: &moved.spec.old.id.namespace,
        name: &moved.spec.old.id.name,
        node: moved.spec.old.node.as_ref().map(|node| node.as_str()),
        strategy: &moved.spec.strategy,
        refusal,
    });
    let of_plan = (progress.skips.iter())
        .filter(|skip| !listed.contains(&*skip.pod.uid) && !given_up.contains_key(&*skip.pod.uid));
    let skips = of_run.chain(of_plan.map(|skip| SkipEntry::of(progress.policy, skip)));
    report::set_skips(&mut status, skips, progress.identity.caps);
    report::set_state(&mut status, state, now);
    status
}
