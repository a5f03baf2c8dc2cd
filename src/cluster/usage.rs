//! What nodes and pods really use, and the other figures that come from outside the cluster's objects.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use hashbrown::HashMap;

use super::{NodeGroup, Pod, PriceList, Resource, Sym};

/// Figures older than this are not acted on. metrics-server refreshes them at least once a minute.
const STALE_AFTER: TimeDelta = TimeDelta::minutes(5);
/// In this time, a moving average covers 63% of a sudden change.
pub const AVERAGE_TIME_CONSTANT: TimeDelta = TimeDelta::minutes(2);

#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// From `metrics.k8s.io`.
    pub nodes: HashMap<Sym, Sample>,
    /// The nodes' moving averages, which are kept between runs.
    pub averages: HashMap<Sym, Sample>,
    /// The pods' figures, by namespace and then by name.
    pub pods: HashMap<Sym, HashMap<Box<str>, Sample>>,
    /// Why `metrics.k8s.io` could not be read.
    pub failure: Option<String>,
    /// Why the pods' figures could not be read, although the nodes' could.
    pub pods_failure: Option<String>,
    /// By address and query: each node's share from 0 to 1, or the peak of each namespace/workload; or why the query failed.
    pub queries: HashMap<(String, String), Result<HashMap<Sym, f64>, String>>,
    /// What the policy's `pricesFrom` gave, or why that failed.
    pub prices: Option<Result<Arc<PriceList>, String>>,
    /// Empty unless the cluster autoscaler's status could be read.
    pub node_groups: Vec<NodeGroup>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// Millicores.
    pub cpu: i64,
    /// Bytes.
    pub memory: i64,
    pub taken: Option<DateTime<Utc>>,
}

impl Sample {
    pub fn get(&self, resource: &Resource) -> Option<i64> {
        match resource {
            Resource::Cpu => Some(self.cpu),
            Resource::Memory => Some(self.memory),
            _ => None,
        }
    }

    /// CPU and memory, unless the figures are stale, or cannot be true of anything that runs.
    pub fn trusted_amounts(&self, now: DateTime<Utc>) -> Option<[i64; 2]> {
        (self.is_fresh(now) && self.cpu >= 0 && self.memory > 0).then_some([self.cpu, self.memory])
    }

    pub fn is_fresh(&self, now: DateTime<Utc>) -> bool {
        self.taken.is_some_and(|taken| now - taken <= STALE_AFTER)
    }
}

impl Usage {
    pub fn price_list(&self) -> Option<&PriceList> {
        self.prices.as_ref()?.as_deref().ok()
    }

    /// The node's figures, unless they are missing or stale.
    pub fn of_node(&self, node: &Sym, now: DateTime<Utc>) -> Option<&Sample> {
        self.nodes.get(node).filter(|sample| sample.is_fresh(now))
    }

    pub fn of_pod(&self, pod: &Pod) -> Option<&Sample> {
        self.of_pod_named(&pod.namespace, &pod.name)
    }

    pub fn of_pod_named(&self, namespace: &Sym, name: &str) -> Option<&Sample> {
        self.pods.get(namespace)?.get(name)
    }
}
