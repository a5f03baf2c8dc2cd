//! Karpenter's rules for consolidating a node. Utilisation, bare pods, local storage and kube-system play no part.

use std::sync::Arc;

use super::{Blocker, Verdict, budget, no_place};
use crate::{
    cluster::{Budget, DisruptionReason, INITIALIZED_LABEL, NODE_POOL_LABEL, Node, Pod, marks::DO_NOT_DISRUPT},
    diagnose::words::{count, some_of},
    plan::Request,
};

/// The first is left out unless the node's NodePool is unknown.
const NOT_VISIBLE: &[&str] = &[
    "the NodePool's policy and budgets: let reseat list nodepools.karpenter.sh, or add them to the dump",
    "the NodePool's consolidateAfter timer, and the 20 seconds for which Karpenter keeps a node for a Pending pod",
    "prices, which decide whether a smaller node would replace this one; the node's Events give Karpenter's own view",
];

pub fn evaluate(
    request: &Request<'_>,
    node: &Node,
    pods: &[&Arc<Pod>],
    unplaceable: &[(&Arc<Pod>, String)],
) -> Verdict {
    let mut blockers = Vec::new();
    if !node.is_managed_by_karpenter() {
        let message = format!("the node has no label {NODE_POOL_LABEL}, so Karpenter leaves it alone");
        blockers.push(Blocker::new(
            "NotManaged",
            message,
            "remove it with the tool that created it",
        ));
    } else if !node.is_initialized_by_karpenter() {
        let fix = "wait, or look for a start-up taint that stays or a resource that does not register";
        blockers.push(Blocker::new(
            "NotInitialized",
            format!("the node lacks the label {INITIALIZED_LABEL}=true"),
            fix,
        ));
    }
    blockers.extend(pool_rule(request, node, pods.iter().all(|pod| pod.belongs_to_node())));
    blockers.extend(pods.iter().filter_map(|pod| Some(pod_rule(request, pod)?.of(pod))));
    let fix = "make room on another node; without that, Karpenter can only swap this node for a cheaper one";
    blockers.extend(
        unplaceable
            .iter()
            .map(|(pod, failure_message)| no_place(pod, failure_message, fix)),
    );
    let lacks_pool = node.is_managed_by_karpenter() && request.cluster.node_pool_of(node).is_none();
    Verdict {
        blockers,
        caveats: Vec::new(),
        not_visible: if lacks_pool { NOT_VISIBLE } else { &NOT_VISIBLE[1..] },
    }
}

fn pool_rule(request: &Request<'_>, node: &Node, is_empty: bool) -> Option<Blocker> {
    let (name, pool) = request
        .cluster
        .node_pool_of(node)
        .filter(|(_, pool)| !pool.never_consolidates)?;
    if pool.only_when_empty && !is_empty {
        let message = format!("NodePool {name} has consolidationPolicy: WhenEmpty");
        let fix = "empty the node with the consolidate strategy, or set WhenEmptyOrUnderutilized";
        return Some(Blocker::new("NotEmpty", message, fix));
    }
    let reason = if is_empty {
        DisruptionReason::Empty
    } else {
        DisruptionReason::Underutilized
    };
    let nodes: Vec<&Node> = request.cluster.nodes_of_pool(name).collect();
    let disrupted = nodes.iter().filter(|other| !other.ready || other.is_draining()).count();
    let limit = pool
        .limit(reason, nodes.len(), request.now)
        .filter(|limit| *limit <= disrupted)?;
    let message = format!(
        "a budget of NodePool {name} now allows {} to be disrupted as {reason}, and {disrupted} are not Ready or being removed",
        count(limit, "node")
    );
    Some(Blocker::new(
        "NodePoolBudget",
        message,
        "wait for the budget to open, or raise it",
    ))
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
        .filter(|_| !pod.belongs_to_node())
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
