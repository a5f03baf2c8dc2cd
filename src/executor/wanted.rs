//! What runs need while they move pods: the steering taint on some nodes, or the webhook in some namespaces.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::RunId;
use crate::cluster::Sym;

/// The names of the nodes or namespaces, by run.
#[derive(Default)]
pub struct Wanted(HashMap<RunId, BTreeSet<Sym>>);

impl Wanted {
    pub fn is_wanted(&self, name: &Sym) -> bool {
        self.0.values().any(|names| names.contains(name))
    }

    pub fn all(&self) -> BTreeSet<Sym> {
        self.0.values().flatten().cloned().collect()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn set(&mut self, run: &RunId, names: BTreeSet<Sym>) {
        if names.is_empty() {
            self.0.remove(run);
        } else {
            self.0.insert(run.clone(), names);
        }
    }

    pub(super) fn of_run(&self, run: &RunId) -> BTreeSet<Sym> {
        self.0.get(run).cloned().unwrap_or_default()
    }

    pub(super) fn of_other_runs(&self, run: &RunId) -> Vec<Sym> {
        let others = self.0.iter().filter(|(other, _)| *other != run);
        others.flat_map(|(_, names)| names).cloned().collect()
    }

    /// The names that no other run needs.
    pub(super) fn only_of_run(&self, run: &RunId) -> Vec<Sym> {
        let runs_wanting = |name: &Sym| self.0.values().filter(|names| names.contains(name)).count();
        let own = self.0.get(run).into_iter().flatten();
        own.filter(|name| runs_wanting(name) == 1).cloned().collect()
    }
}
