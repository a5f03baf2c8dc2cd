//! HorizontalPodAutoscalers, in `autoscaling/v2`.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::{Metadata, Wire, impl_wire, is_unset, or_default, wire};
use crate::cluster::{self, Kind, Object, Resource, Sym, pod_autoscaler::ScalingMetric};

/// The default of kube-controller-manager's `--horizontal-pod-autoscaler-tolerance`, which no API reports.
const DEFAULT_TOLERANCE: f64 = 0.1;

wire! {
    pub struct PodAutoscaler {
        metadata: Metadata,
        spec: AutoscalerSpec,
        status: AutoscalerStatus,
    }

    struct AutoscalerSpec {
        scale_target_ref: ScaleTarget,
        max_replicas: u32,
        metrics: Vec<Metric>,
        behavior: Behavior,
    }

    struct ScaleTarget {
        kind: Sym,
        name: Sym,
    }

    struct Behavior {
        scale_up: ScalingRules,
        scale_down: ScalingRules,
    }

    struct ScalingRules {
        select_policy: Sym,
        tolerance: Option<Quantity>,
    }

    struct AutoscalerStatus {
        /// In the order of the spec's. The entry of a metric that could not be fetched is empty.
        current_metrics: Vec<Metric>,
    }

    /// One of its fields is set.
    struct Metric {
        resource: Option<Box<MetricSource>>,
        container_resource: Option<Box<MetricSource>>,
        pods: Option<Box<MetricSource>>,
        object: Option<Box<MetricSource>>,
        external: Option<Box<MetricSource>>,
    }

    /// It has a `target` in the spec, and a `current` value in the status.
    struct MetricSource {
        /// Of a resource.
        name: Sym,
        metric: MetricIdentifier,
        target: MetricValue,
        current: MetricValue,
    }

    struct MetricIdentifier {
        name: Sym,
    }

    struct MetricValue {
        /// Only a target has one.
        #[serde(rename = "type")]
        kind: Sym,
        average_utilization: Option<i64>,
        average_value: Option<Quantity>,
        value: Option<Quantity>,
    }
}

/// The controller computes in thousandths, which is how amounts of CPU are read.
fn number(quantity: &Option<Quantity>) -> Option<f64> {
    let thousandths = Resource::Cpu.parse_amount(&quantity.as_ref()?.0)?;
    Some(thousandths as f64 / 1000.0)
}

impl MetricValue {
    fn of_type(&self, kind: &str) -> Option<f64> {
        match kind {
            "Utilization" => self.average_utilization.map(|percent| percent as f64),
            "AverageValue" => number(&self.average_value),
            "Value" => number(&self.value),
            _ => None,
        }
    }
}

impl Metric {
    fn source(&self) -> Option<&MetricSource> {
        let sources = [
            &self.resource,
            &self.container_resource,
            &self.pods,
            &self.object,
            &self.external,
        ];
        sources.into_iter().find_map(|source| source.as_deref())
    }

    fn measured_as(&self, status: &Self) -> Option<ScalingMetric> {
        let (wanted, measured) = (self.source()?, status.source()?);
        // The status lags behind an edit of the spec.
        if wanted.name != measured.name || wanted.metric != measured.metric {
            return None;
        }
        let kind = wanted.target.kind.as_str();
        let (name, is_shared) = if self.resource.is_some() || self.container_resource.is_some() {
            (&wanted.name, wanted.name == "cpu")
        } else if self.pods.is_some() {
            // Most are rates, such as requests per second.
            (&wanted.metric.name, true)
        } else if kind == "Value" {
            (&wanted.metric.name, false)
        } else {
            // An Object or External average is taken over the Deployment's `status.replicas`, which a surge does not raise.
            return None;
        };
        let target = wanted.target.of_type(kind).filter(|target| *target > 0.0)?;
        Some(ScalingMetric {
            name: name.clone(),
            ratio: measured.current.of_type(kind)? / target,
            is_shared,
        })
    }
}

impl_wire!(PodAutoscaler, |this| {
    let (spec, current) = (&this.spec, &this.status.current_metrics);
    let (up, down) = (&spec.behavior.scale_up, &spec.behavior.scale_down);
    let tolerance = |rules: &ScalingRules| number(&rules.tolerance).unwrap_or(DEFAULT_TOLERANCE);
    let autoscaler = cluster::PodAutoscaler {
        name: this.metadata.interned_name(),
        target_kind: spec.scale_target_ref.kind.clone(),
        target_name: spec.scale_target_ref.name.clone(),
        max_replicas: spec.max_replicas as usize,
        may_scale_up: up.select_policy != "Disabled",
        tolerated: (1.0 - tolerance(down))..=(1.0 + tolerance(up)),
        metrics: (spec.metrics.iter().zip(current))
            .filter_map(|(metric, status)| metric.measured_as(status))
            .collect(),
    };
    Object::PodAutoscaler(this.metadata.namespace_or_default(), autoscaler)
});
