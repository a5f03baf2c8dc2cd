use std::fmt;
use std::ops::Deref;

use serde_json::Value;

use crate::support::Json;

/// A run object, from the API or from `reseat plan -o json`. It prints as its status, for a failed assertion.
#[derive(Clone, Debug)]
pub struct Run(pub Value);

impl Run {
    pub fn phase(&self) -> &str {
        self["status"]["phase"].text()
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase(), "Succeeded" | "Failed" | "Cancelled")
    }

    /// One of `status.totals`, such as `evicted`.
    #[track_caller]
    pub fn total(&self, name: &str) -> u64 {
        match self["status"]["totals"].get(name) {
            Some(total) => total.count(),
            None => panic!("no total {name:?} in {self}"),
        }
    }

    /// The message of a condition; empty while the run lacks that condition.
    pub fn message(&self, condition: &str) -> &str {
        self.condition(condition)["message"].text_or_empty()
    }

    pub fn evictions(&self) -> &[Value] {
        self["status"]["evictions"].items_or_empty()
    }

    /// The pods in `status.evictions`, sorted, to compare with [`crate::Witness::evicted`].
    pub fn evicted(&self) -> Vec<&str> {
        let mut pods: Vec<&str> = self.evictions().iter().map(|eviction| eviction["pod"].text()).collect();
        pods.sort_unstable();
        pods
    }

    /// How many pods were skipped for this reason.
    pub fn skipped(&self, reason: &str) -> u64 {
        self.skip_group(reason).map_or(0, |group| group["count"].count())
    }

    /// The entries listed under this reason.
    pub fn skipped_pods(&self, reason: &str) -> &[Value] {
        self.skip_group(reason).map_or(&[], |group| group["pods"].items())
    }

    fn skip_group(&self, reason: &str) -> Option<&Value> {
        self["status"]["skipped"]
            .items_or_empty()
            .iter()
            .find(|group| group["reason"] == reason)
    }

    /// What the strategy at this place in the policy said when it stopped.
    #[track_caller]
    pub fn strategy_message(&self, index: usize) -> &str {
        self["status"]["strategies"][index]["message"].text()
    }

    /// Checks that it succeeded after exactly this many evictions.
    #[track_caller]
    pub fn assert_evicted(&self, count: u64) -> &Self {
        assert_eq!((self.phase(), self.total("evicted")), ("Succeeded", count), "{self}");
        self
    }

    /// Checks that exactly this many pods were skipped for this reason.
    #[track_caller]
    pub fn assert_skipped(&self, reason: &str, count: u64) -> &Self {
        assert_eq!(self.skipped(reason), count, "pods skipped as {reason} in {self}");
        self
    }
}

impl Deref for Run {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = serde_saphyr::to_string(&self["status"]).map_err(|_| fmt::Error)?;
        write!(f, "run {}:\n{status:.8000}", self["metadata"]["name"])
    }
}
