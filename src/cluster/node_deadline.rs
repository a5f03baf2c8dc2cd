//! Nodes that end at a known time whatever becomes of their pods, as a spot instance does after its interruption notice.

use chrono::{DateTime, TimeDelta, Utc};

use super::{Cluster, Node, Pod};

/// What AWS Node Termination Handler puts on a spot instance that EC2 reclaims in two minutes.
const EC2_INTERRUPTION_TAINT: &str = "aws-node-termination-handler/spot-itn";
/// What GKE puts on a node before it stops. Only on a spot or preemptible VM is the time known: 30 seconds.
const GKE_TERMINATION_TAINT: &str = "cloud.google.com/impending-node-termination";
const GKE_SPOT_LABELS: [&str; 2] = ["cloud.google.com/gke-spot", "cloud.google.com/gke-preemptible"];
/// A notice reaches the node late, and whoever drains it asks for a refused eviction only every 5 to 10 seconds.
const EVICTION_MARGIN: TimeDelta = TimeDelta::seconds(15);
/// A deadline that is further away leaves time for the usual care.
const IMMINENT: TimeDelta = TimeDelta::minutes(10);

impl Node {
    /// How long it still runs after it got its interruption taint, if it has one.
    pub fn interruption_notice(&self) -> Option<TimeDelta> {
        let is_gke_spot = || (GKE_SPOT_LABELS.iter()).any(|key| self.labels.named(key).is_some_and(|is| is == "true"));
        let notices = self.taints.iter().filter_map(|taint| match taint.key.as_str() {
            EC2_INTERRUPTION_TAINT => Some(TimeDelta::minutes(2)),
            GKE_TERMINATION_TAINT if is_gke_spot() => Some(TimeDelta::seconds(30)),
            _ => None,
        });
        notices.min()
    }

    /// When it ends, by an interruption taint or by the annotation `reseat.dev/deadline`.
    pub fn deadline(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let of_taint = (self.interruption_notice()).map(|notice| self.interrupted_at.unwrap_or(now) + notice);
        let of_annotation = (self.annotations.deadline.as_ref()).and_then(|time| time.trim().parse().ok());
        of_taint.into_iter().chain(of_annotation).min()
    }

    /// Whether its pods are about to end whether or not they are moved. An annotation that a node has long outlived is wrong.
    pub fn is_about_to_end(&self, now: DateTime<Utc>) -> bool {
        self.deadline(now)
            .is_some_and(|deadline| (deadline - now).abs() <= IMMINENT)
    }
}

impl Cluster {
    pub fn node_of(&self, pod: &Pod) -> Option<&Node> {
        self.node(pod.node.as_ref()?)
    }

    /// The last moment at which the pod's eviction leaves it its whole grace period, if its node is about to end.
    pub fn latest_eviction(&self, pod: &Pod, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let deadline = self
            .node_of(pod)?
            .deadline(now)
            .filter(|time| now - *time <= IMMINENT)?;
        Some(deadline - TimeDelta::seconds(pod.spec.grace_seconds.into()) - EVICTION_MARGIN)
    }

    pub fn is_on_ending_node(&self, pod: &Pod, now: DateTime<Utc>) -> bool {
        self.node_of(pod).is_some_and(|node| node.is_about_to_end(now))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{cluster, merged, node, now, pod};

    /// In seconds from now: the node's deadline, and the latest eviction of a pod with the default grace period.
    fn times(patch: Value) -> (Option<i64>, Option<i64>) {
        let cluster = cluster([merged(node("n1", 1000), patch), pod("web", "web", "n1", 100)]);
        let (pod, seconds) = (cluster.pods().next().unwrap(), |time: DateTime<Utc>| {
            (time - now()).num_seconds()
        });
        let deadline = cluster.node_of(pod).unwrap().deadline(now());
        (deadline.map(seconds), cluster.latest_eviction(pod, now()).map(seconds))
    }

    #[test]
    fn the_earliest_readable_deadline_counts() {
        let tainted = |key| json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}});
        let annotated = |time| json!({"metadata": {"annotations": {"reseat.dev/deadline": time}}});
        let spot = json!({"metadata": {"labels": {GKE_SPOT_LABELS[0]: "true"}}});
        assert_eq!(times(tainted(EC2_INTERRUPTION_TAINT)), (Some(120), Some(75)));
        assert_eq!(times(tainted(GKE_TERMINATION_TAINT)), (None, None));
        assert_eq!(
            times(merged(tainted(GKE_TERMINATION_TAINT), spot)),
            (Some(30), Some(-15))
        );
        let both = merged(tainted(EC2_INTERRUPTION_TAINT), annotated("2026-02-01T01:01:00+01:00"));
        assert_eq!(times(both), (Some(60), Some(15)));
        assert_eq!(times(annotated("soon")), (None, None));
        assert_eq!(times(annotated("2026-01-31T00:00:00Z")), (Some(-86400), None));
    }
}
