//! What a run works out at its first plan, and keeps for its later plans and checks.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::strategies::{Classification, StartingUsage};

#[derive(Clone, Debug, Default)]
pub struct Baseline {
    /// By entry. If nodes were classified again after each move, a run could stop half way, because the node that it
    /// was filling would no longer count as under-used.
    classifications: HashMap<usize, Arc<Classification>>,
    /// By entry, for those that balance on real usage.
    pub(super) starting_usage: HashMap<usize, Arc<StartingUsage>>,
    /// The UIDs of the pods that the first plan saw, among those created too near the run's start for the timestamp to
    /// say which came first.
    pub(super) young_pods: Option<Arc<HashSet<Box<str>>>>,
}

impl Baseline {
    pub(super) fn classification(&self, entry: usize) -> Option<&Classification> {
        self.classifications.get(&entry).map(Arc::as_ref)
    }

    /// The entry's classification. Only the first plan calls `classify`.
    pub(super) fn classify_once(
        &mut self,
        entry: usize,
        classify: impl FnOnce() -> Classification,
    ) -> Arc<Classification> {
        let stored = self.classifications.entry(entry);
        stored.or_insert_with(|| Arc::new(classify())).clone()
    }
}
