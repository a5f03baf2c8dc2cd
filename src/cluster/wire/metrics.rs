//! NodeMetrics and PodMetrics of `metrics.k8s.io`.

use chrono::{DateTime, Utc};

use super::{Metadata, is_unset, or_default, wire};
use crate::cluster::{Resources, Sample, Usage};

wire! {
    /// Either kind: a node has `usage`, and a pod has `containers`.
    pub struct Metrics {
        metadata: Metadata,
        timestamp: Option<DateTime<Utc>>,
        usage: Resources,
        containers: Vec<ContainerMetrics>,
    }

    struct ContainerMetrics {
        usage: Resources,
    }
}

impl Metrics {
    fn sample(&self) -> Sample {
        let mut total = self.usage.clone();
        self.containers.iter().for_each(|container| total.add(&container.usage));
        Sample {
            cpu: total.cpu(),
            memory: total.memory(),
            taken: self.timestamp,
        }
    }

    pub fn record_node(self, usage: &mut Usage) {
        usage.nodes.insert(self.metadata.interned_name(), self.sample());
    }

    pub fn record_pod(self, usage: &mut Usage) {
        let sample = self.sample();
        usage
            .pods
            .entry(self.metadata.namespace_or_default())
            .or_default()
            .insert(self.metadata.name, sample);
    }
}
