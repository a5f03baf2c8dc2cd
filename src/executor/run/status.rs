//! What a run knows of its stored status, and keeps for the next one.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use hashbrown::HashMap;

use crate::{
    api::{Finding, Intent, NodeChange, Problem, RunStatus, StrategyReport},
    cluster::Cluster,
    executor::{
        Exit, RunIdentity,
        moves::{ActiveMove, MovePhase, SurgeStep},
    },
    plan::{self, DrainedNodes},
    report,
};

/// What is known of the stored status, and the parts of the next one that do not follow from the moves.
pub struct StatusTracker {
    /// Without its rows and its journal.
    pub base: RunStatus,
    /// Every node as the first plan had it.
    nodes: Vec<NodeChange>,
    /// The nodes that are being retired, as the last plan had them.
    pub drained: DrainedNodes,
    /// By UID, the moves that the stored journal is certain to list as Intended. Only these pods may be evicted.
    pub intents: HashMap<String, Intent>,
    pub stored_surges: StoredSurges,
    /// The size of the stored records of moves that have not started.
    pub unstarted_bytes: usize,
    /// Why some eviction is unconfirmed, as last heard.
    pub doubt: Option<String>,
    pub has_changes: bool,
    pub next_progress_write: DateTime<Utc>,
    /// After a write failed, no other is tried before this.
    pub next_write: DateTime<Utc>,
}

/// By UID, how far a stored journal shows each surge to have got.
pub type StoredSurges = HashMap<String, StoredSurge>;

#[derive(Clone, Copy, PartialEq)]
pub enum StoredSurge {
    Released,
    Undoing,
}

/// What a journal allows once it is stored.
#[derive(Default)]
pub struct Stored {
    /// By UID.
    pub intents: HashMap<String, Intent>,
    pub surges: StoredSurges,
}

#[derive(Clone, Copy, PartialEq)]
pub enum WritePurpose {
    Progress,
    /// The run exits once it is stored.
    Last(Exit),
}

impl StatusTracker {
    pub fn new(base: RunStatus) -> Self {
        Self {
            base,
            nodes: Vec::new(),
            drained: DrainedNodes::new(),
            intents: HashMap::new(),
            stored_surges: HashMap::new(),
            unstarted_bytes: 0,
            doubt: None,
            has_changes: true,
            next_progress_write: DateTime::default(),
            next_write: DateTime::default(),
        }
    }

    pub fn mark_changed(&mut self) {
        self.has_changes = true;
    }

    /// Whether the surge's next step should wait for a write. A resumed run can then tell its own eviction or undo from
    /// what someone else did to the pod.
    pub fn lags_behind(&self, active: &ActiveMove) -> bool {
        let needed = match active.phase {
            MovePhase::Surging(SurgeStep::Ready { .. }) => StoredSurge::Released,
            MovePhase::Undoing(_) => StoredSurge::Undoing,
            _ => return false,
        };
        self.stored_surges.get(&active.old.id.uid) != Some(&needed)
    }

    /// For a pod whose move starts again.
    pub fn forget_surge(&mut self, uid: &str) {
        self.stored_surges.remove(uid);
    }

    pub fn set_doubt(&mut self, doubt: String) {
        self.has_changes |= self.doubt.as_ref() != Some(&doubt);
        self.doubt = Some(doubt);
    }

    pub fn set_findings(&mut self, findings: Vec<Finding>) {
        self.base.findings = findings;
    }

    /// What the installation lacks was found before the run began, and no plan knows of it.
    pub fn set_problems(&mut self, of_strategies: Vec<Problem>) {
        self.base.problems.retain(|problem| problem.strategies.is_empty());
        self.base.problems.extend(of_strategies);
    }

    pub fn take_from_plan(&mut self, strategies: Vec<StrategyReport>, nodes: Vec<NodeChange>, run: &RunIdentity) {
        self.mark_changed();
        self.base.strategies = strategies;
        if !self.nodes.is_empty() || run.tenant.is_some() {
            return;
        }
        self.nodes = nodes;
        // The stored status of a resumed run knows better what the nodes were like at its start.
        for node in &mut self.nodes {
            if let Some(stored) = self.base.nodes.iter().find(|stored| stored.name == node.name) {
                node.before.clone_from(&stored.before);
            }
        }
        report::set_nodes(&mut self.base, self.nodes.clone(), run.caps);
    }

    /// Replaces the figures that were planned for the nodes with the real ones.
    pub fn measure_nodes(&mut self, cluster: &Cluster, run: &RunIdentity) {
        if self.nodes.is_empty() {
            return;
        }
        let real = plan::utilisation(cluster).into_iter();
        let mut real: BTreeMap<String, _> = real.map(|(node, figures)| (node.to_string(), figures)).collect();
        let measured = std::mem::take(&mut self.nodes).into_iter().filter_map(|node| {
            let after = real.remove(&node.name)?;
            Some(NodeChange { after, ..node })
        });
        report::set_nodes(&mut self.base, measured.collect(), run.caps);
    }

    /// The last plan's counts include moves that a stop or an approval has kept from being made.
    pub fn count_by_strategy(&mut self, evictions_of: impl Fn(&str) -> usize) {
        let names: Vec<String> = self
            .base
            .strategies
            .iter()
            .map(|strategy| strategy.name.clone())
            .collect();
        for strategy in &mut self.base.strategies {
            let is_unambiguous = names.iter().filter(|name| **name == strategy.name).count() == 1;
            if is_unambiguous {
                strategy.planned = evictions_of(&strategy.name) as u32;
            }
        }
    }
}
