//! What happened to the pods, as seen on a watch of our own. It relies on nothing that reseat reports.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::support::Json;

/// A pod that the Eviction API removed.
#[derive(Clone, Debug)]
pub struct Eviction {
    pub pod: String,
    pub uid: String,
    pub workload: String,
    pub node: String,
    /// The grace period that the pod was given.
    pub grace_seconds: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Witness {
    /// In the order in which they happened.
    pub evictions: Vec<Eviction>,
    /// Every pod for which the scheduler at some moment found no node.
    pub unschedulable: BTreeSet<String>,
    /// Every pod that at some moment had a scheduling gate.
    pub gated: BTreeSet<String>,
    /// The pods that have no node now.
    pub pending: BTreeSet<String>,
    availability: BTreeMap<String, Availability>,
    pub(super) version: u64,
}

#[derive(Clone, Debug, Default)]
struct Availability {
    ready: usize,
    most_ready: usize,
    most_down: usize,
    fewest_ready: usize,
}

impl Witness {
    /// The evicted pods' names, sorted. A StatefulSet's name is there once for each pod that had it.
    pub fn evicted(&self) -> Vec<&str> {
        let mut pods: Vec<&str> = self.evictions.iter().map(|eviction| eviction.pod.as_str()).collect();
        pods.sort_unstable();
        pods
    }

    pub fn evictions_of(&self, workload: &str) -> usize {
        self.evictions
            .iter()
            .filter(|eviction| eviction.workload == workload)
            .count()
    }

    /// The furthest that the workload's Ready pods ever fell below their peak. Scaling down counts as well.
    #[track_caller]
    pub fn most_down(&self, workload: &str) -> usize {
        self.availability
            .get(workload)
            .unwrap_or_else(|| panic!("no pod of {workload} was ever seen"))
            .most_down
    }

    /// The fewest Ready pods that the workload has had since the last reset. Unlike `most_down`, it does not take the
    /// extra pod of a surge for the normal number.
    #[track_caller]
    pub fn fewest_ready(&self, workload: &str) -> usize {
        self.availability[workload].fewest_ready
    }

    /// Forgets what happened so far, and takes each workload's current Ready count as its peak.
    pub(crate) fn reset(&mut self) {
        self.evictions.clear();
        self.unschedulable.clear();
        self.gated.clear();
        for workload in self.availability.values_mut() {
            (workload.most_ready, workload.most_down) = (workload.ready, 0);
            workload.fewest_ready = workload.ready;
        }
    }

    pub(super) fn observe(&mut self, before: Option<&Value>, pod: &Value, gone: bool) {
        let evicted = |pod: &Value| pod.condition("DisruptionTarget")["reason"] == "EvictionByEvictionAPI";
        // The condition is written just before the deletion, which may still fail its precondition.
        if evicted(pod)
            && (gone || pod.is_terminating())
            && !before.is_some_and(|pod| evicted(pod) && pod.is_terminating())
        {
            self.evictions.push(Eviction {
                pod: pod.name(),
                uid: pod["metadata"]["uid"].text().to_owned(),
                workload: pod.workload(),
                node: pod.node().to_owned(),
                grace_seconds: pod["metadata"]["deletionGracePeriodSeconds"].as_u64(),
            });
        }
        if pod.condition("PodScheduled")["reason"] == "Unschedulable" {
            self.unschedulable.insert(pod.name());
        }
        if !pod["spec"]["schedulingGates"].items_or_empty().is_empty() {
            self.gated.insert(pod.name());
        }
        if pod.node().is_empty() && !gone {
            self.pending.insert(pod.name());
        } else {
            self.pending.remove(&pod.name());
        }

        if let Some(before) = before.filter(|before| before.is_ready()) {
            self.availability.entry(before.workload()).or_default().ready -= 1;
        }
        let workload = self.availability.entry(pod.workload()).or_default();
        workload.ready += usize::from(pod.is_ready() && !gone);
        workload.fewest_ready = workload.fewest_ready.min(workload.ready);
        workload.most_ready = workload.most_ready.max(workload.ready);
        workload.most_down = workload.most_down.max(workload.most_ready - workload.ready);
    }
}
