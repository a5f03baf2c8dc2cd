//! Karpenter's rules for consolidating a node. Utilisation, bare pods, local storage and kube-system play no part.

use std::sync::Arc;

use super::{Blocker, Verdict, belongs_to_node, budget, no_place};
use crate::{
    cluster::{Budget, Node, Pod},
    diagnose::words::some_of,
    plan::Request,
};

const POOL_LABEL: &str = "karpenter.sh/nodepool";
const INITIALIZED_LABEL: &str = "karpenter.sh/initialized";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

const NOT_VISIBLE: &[&str] = &[
    "the NodePool's consolidationPolicy, its consolidateAfter timer and its disruption budgets",
    "prices, which decide whether a smaller node would replace this one; the node's Events give Karpenter's own view",
];

pub fn manages(node: &Node) -> bool {
    node.labels.named(POOL_LABEL).is_some()
}

pub fn evaluate(
    request: &Request<'_>,
    node: &Node,
    pods: &[&Arc<Pod>],
    unplaceable: &[(&Arc<Pod>, String)],
) -> Verdict {
    let mut blockers = Vec::new();
    if !manages(node) {
        let message = format!("the node has no label {POOL_LABEL}, so Karpenter leaves it alone");
        blockers.push(Blocker::new(
            "NotManaged",
            message,
            "remove it with the tool that created it",
        ));
    } else if node.labels.named(INITIALIZED_LABEL).is_none_or(|value| value != "true") {
        let fix = "wait, or look for a start-up taint that stays or a resource that does not register";
        blockers.push(Blocker::new(
            "NotInitialized",
            format!("the node lacks the label {INITIALIZED_LABEL}=true"),
            fix,
        ));
    }
    if node
        .annotations
        .do_not_disrupt
        .as_ref()
        .is_some_and(|value| value == "true")
    {
        blockers.push(Blocker::node_annotation("DoNotDisrupt", &node.name, DO_NOT_DISRUPT));
    }
    if request
        .cluster
        .unbound_pods()
        .any(|pod| pod.nominated.as_ref() == Some(&node.name))
    {
        blockers.push(Blocker::new(
            "Nominated",
            "a Pending pod is nominated for the node",
            "wait until that pod is placed",
        ));
    }
    blockers.extend(pods.iter().filter_map(|pod| Some(pod_rule(request, pod)?.of(pod))));
    let fix = "make room on another node; without that, Karpenter can only swap this node for a cheaper one";
    blockers.extend(
        unplaceable
            .iter()
            .map(|(pod, failure_message)| no_place(pod, failure_message, fix)),
    );
    Verdict {
        blockers,
        caveats: Vec::new(),
        not_visible: NOT_VISIBLE,
    }
}

fn pod_rule(request: &Request<'_>, pod: &Pod) -> Option<Blocker> {
    if let Some(value) = pod
        .annotations
        .do_not_disrupt
        .as_ref()
        .filter(|_| pod.forbids_disruption(request.now))
    {
        let fix = if value == "true" {
            "remove the annotation from the pod's template"
        } else {
            "wait until that time is up"
        };
        return Some(Blocker::new(
            "DoNotDisrupt",
            format!("has the annotation {DO_NOT_DISRUPT}={value}"),
            fix,
        ));
    }
    let budgets: Vec<&Budget> = request
        .cluster
        .budgets_of(pod)
        .filter(|_| !belongs_to_node(pod))
        .collect();
    match budgets.as_slice() {
        [] => None,
        [only] if only.disruptions_allowed > 0 || (only.always_allows_unhealthy && !pod.is_ready()) => None,
        [only] => Some(budget::exhausted(only, pod)),
        several => {
            let message = format!(
                "has several PodDisruptionBudgets: {}",
                some_of(several.iter().map(|budget| &budget.name))
            );
            Some(Blocker::new(
                "MultiplePdbs",
                message,
                "narrow their selectors, so that one selects the pod",
            ))
        }
    }
}
