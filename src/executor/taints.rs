//! Which nodes should carry the steering taint, and for which runs.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::RunId;
use crate::cluster::Sym;

#[derive(Default)]
pub struct WantedTaints(HashMap<RunId, BTreeSet<Sym>>);

impl WantedTaints {
    pub fn is_wanted(&self, node: &Sym) -> bool {
        self.0.values().any(|nodes| nodes.contains(node))
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn set(&mut self, run: &RunId, nodes: BTreeSet<Sym>) {
        if nodes.is_empty() {
            self.0.remove(run);
        } else {
            self.0.insert(run.clone(), nodes);
        }
    }

    pub(super) fn of_run(&self, run: &RunId) -> BTreeSet<Sym> {
        self.0.get(run).cloned().unwrap_or_default()
    }

    /// The nodes that no other run needs tainted.
    pub(super) fn only_of_run(&self, run: &RunId) -> Vec<Sym> {
        let runs_wanting = |node: &Sym| self.0.values().filter(|nodes| nodes.contains(node)).count();
        let own = self.0.get(run).into_iter().flatten();
        own.filter(|node| runs_wanting(node) == 1).cloned().collect()
    }
}
