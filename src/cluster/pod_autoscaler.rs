//! HorizontalPodAutoscalers, and what one does when a surge adds a pod that it has not asked for.

use std::ops::RangeInclusive;

use super::Sym;

#[derive(Clone, Debug)]
pub struct PodAutoscaler {
    pub name: Sym,
    pub target_kind: Sym,
    pub target_name: Sym,
    pub max_replicas: usize,
    /// False under `behavior.scaleUp.selectPolicy: Disabled`.
    pub may_scale_up: bool,
    /// The ratios of a metric to its target at which the replicas stay as they are.
    pub tolerated: RangeInclusive<f64>,
    /// The metrics that have a current value, and whose recommendation depends on the number of pods.
    pub metrics: Vec<ScalingMetric>,
}

#[derive(Clone, Debug)]
pub struct ScalingMetric {
    pub name: Sym,
    /// The current value divided by the target.
    pub ratio: f64,
    /// Whether it measures a load that the pods divide among them, as CPU does and memory does not.
    pub is_shared: bool,
}

impl PodAutoscaler {
    /// The metric for which it would raise `replicas` if one more pod ran.
    ///
    /// Outside its tolerance, it asks for the ratio times the number of pods that it finds, rounded up. So it can scale
    /// up although the metric is below its target.
    pub fn scales_up_with_extra_pod(&self, replicas: usize) -> Option<&ScalingMetric> {
        if !self.may_scale_up || replicas >= self.max_replicas {
            return None;
        }
        let (before, during) = (replicas as f64, replicas as f64 + 1.0);
        self.metrics.iter().find(|metric| {
            let (ratio, wanted) = if metric.is_shared {
                (metric.ratio * before / during, metric.ratio * before)
            } else {
                (metric.ratio, metric.ratio * during)
            };
            !self.tolerated.contains(&ratio) && wanted > before
        })
    }
}
