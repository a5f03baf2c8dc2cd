//! Blockers caused by PodDisruptionBudgets, and the budget that a pod lacks.

use serde_json::{Map, Value, json};

use super::Blocker;
use crate::cluster::{Budget, Cluster, Operator, Pod, Requirement, Selector};

/// Labels that controllers set, and that a pod's successor may not have.
const PER_POD_LABELS: [&str; 4] = [
    "pod-template-hash",
    "controller-revision-hash",
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
];

pub fn exhausted(budget: &Budget, pod: &Pod) -> Blocker {
    let (name, healthy, desired) = (&budget.name, budget.current_healthy, budget.desired_healthy);
    let message = format!("the PodDisruptionBudget {name} allows no disruption: {healthy} healthy, {desired} required");
    let fix = if healthy < desired {
        format!("get the pods of {name} Ready again")
    } else {
        format!("add a replica, or loosen {name} to maxUnavailable: 1")
    };
    Blocker::new("NotEnoughPdb", message, fix).of(pod)
}

/// A budget that lets one pod of this pod's workload go at a time. None if no label tells those pods from others.
pub fn manifest_for(cluster: &Cluster, pod: &Pod) -> Option<Value> {
    let workload = cluster.workload_of(pod)?;
    let owner = cluster
        .owner(&pod.namespace, &workload.kind, &workload.name)
        .or(cluster.controller_of(pod));
    let own_labels = Selector::from(&*pod.labels);
    let selector = owner
        .map(|owner| &*owner.selector)
        .filter(|selector| !selector.is_empty())
        .unwrap_or(&own_labels);
    let lasting = selector
        .requirements()
        .iter()
        .filter(|wanted| !PER_POD_LABELS.contains(&wanted.key.as_str()));
    let (labels, expressions): (Vec<&Requirement>, Vec<_>) =
        lasting.partition(|wanted| wanted.operator == Operator::In && wanted.values.len() == 1);

    let mut selector = Map::new();
    if !labels.is_empty() {
        let pairs = labels
            .iter()
            .map(|wanted| (wanted.key.to_string(), json!(wanted.values.first())));
        selector.insert("matchLabels".into(), pairs.collect());
    }
    if !expressions.is_empty() {
        selector.insert("matchExpressions".into(), json!(expressions));
    }
    // Applying it must not overwrite a budget that selects other pods.
    let numbered = (2..).map(|number: u64| format!("{}-{number}", workload.name));
    let name = std::iter::once(workload.name.to_string())
        .chain(numbered)
        .find(|name| {
            cluster
                .budgets(&pod.namespace)
                .all(|budget| budget.name != name.as_str())
        })?;
    (!selector.is_empty()).then(|| {
        json!({
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": name, "namespace": pod.namespace},
            "spec": {"maxUnavailable": 1, "selector": selector},
        })
    })
}
