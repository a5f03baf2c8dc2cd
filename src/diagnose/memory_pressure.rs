//! The order in which a kubelet that is short of memory evicts its pods.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::words::count;
use crate::cluster::{NodeState, Pod, Resource, Usage};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MemoryPressure {
    /// The pod's earliest and latest place in the order, from 1. They differ where pods tie. Missing if it is exempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<[usize; 2]>,
    /// How many pods of the node the kubelet may evict.
    pub of: usize,
    /// Whether the usage of all of them is known. Where it is not, a pod is taken to stay within its request, if any.
    pub measured: bool,
    pub message: String,
}

impl MemoryPressure {
    /// Pods above their request go first, then those of lower priority, then those furthest above. QoS plays no part.
    pub fn of(pod: &Pod, node: &NodeState, usage: &Usage) -> Self {
        let exempt = |pod: &Pod| pod.is_static() || pod.is_system_critical();
        let used = |pod: &Pod| usage.of_pod(pod).map(|sample| sample.memory);
        let rank = |pod: &Pod| {
            let requested = pod.allocated.requests.memory();
            let excess = used(pod).map_or(i64::from(requested == 0), |used| used.saturating_sub(requested));
            (excess <= 0, pod.spec.priority, Reverse(excess))
        };
        let evictable = || node.pods.iter().filter(|other| !exempt(other));
        let (of, measured) = (evictable().count(), evictable().all(|other| used(other).is_some()));
        if exempt(pod) {
            let message = "The kubelet never evicts it, since it is static or system-critical.".into();
            return Self {
                place: None,
                of,
                measured,
                message,
            };
        }
        let first = 1 + evictable().filter(|other| rank(other) < rank(pod)).count();
        let last = evictable().filter(|other| rank(other) <= rank(pod)).count().max(first);
        let place = if first == last {
            first.to_string()
        } else {
            format!("between {first} and {last}")
        };
        let show = |bytes| Resource::Memory.show(bytes);
        let summary = match (used(pod), pod.allocated.requests.memory()) {
            (Some(used), 0) => format!("uses {} and requests none", show(used)),
            (Some(used), requested) => format!("uses {} and requests {}", show(used), show(requested)),
            (None, 0) => "requests no memory".to_owned(),
            (None, requested) => format!("requests {}", show(requested)),
        };
        let caveat = if measured {
            ""
        } else {
            " Usage figures are missing, so pods are taken to stay within their requests."
        };
        let message = format!(
            "Its place in the kubelet's order of eviction is {place}, of {}. It {summary}, at priority {}. Pods \
             above their request go first, by priority and then by excess.{caveat}",
            count(of, "pod"),
            pod.spec.priority,
        );
        Self {
            place: Some([first, last]),
            of,
            measured,
            message,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{cluster::Sample, testing::*};

    #[test]
    fn excess_comes_before_priority_and_priority_before_the_size_of_the_excess() {
        // Each requests 128 MiB.
        let pods = [
            ("far-over", 0, 900),
            ("over", 0, 200),
            ("important", 9, 999),
            ("within", -5, 1),
            ("critical", 2_000_000_000, 999),
        ];
        let object = |(name, priority, _): (&str, i32, i64)| {
            merged(pod(name, name, "n1", 1), json!({"spec": {"priority": priority}}))
        };
        let cluster = cluster(pods.map(object).into_iter().chain([node("n1", 1000)]));
        let places = |usage: &Usage| {
            pods.map(|(name, ..)| {
                MemoryPressure::of(
                    cluster.pod(&NAMESPACE.into(), name).unwrap(),
                    &cluster.nodes()[0],
                    usage,
                )
                .place
            })
        };
        let mut usage = Usage::default();
        assert_eq!(
            places(&usage),
            [Some([2, 3]), Some([2, 3]), Some([4, 4]), Some([1, 1]), None]
        );
        let samples = pods.map(|(name, _, mebibytes)| {
            (
                name.into(),
                Sample {
                    cpu: 0,
                    memory: mebibytes << 20,
                    taken: None,
                },
            )
        });
        usage.pods.insert(NAMESPACE.into(), samples.into_iter().collect());
        assert_eq!(
            places(&usage),
            [Some([1, 1]), Some([2, 2]), Some([3, 3]), Some([4, 4]), None]
        );
    }
}
