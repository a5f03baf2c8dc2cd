//! The rules of cluster-autoscaler 1.36, under its own names for them.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;

use super::{Blocker, Verdict, budget, no_place};
use crate::{
    cluster::{Cluster, LocalKind, NodeState, Pod, Resource},
    diagnose::Share,
    plan::Request,
};

/// The default of `--scale-down-utilization-threshold`, as a percentage.
pub const DEFAULT_THRESHOLD: f64 = 50.0;
const PREFIX: &str = "cluster-autoscaler.kubernetes.io";
const GPUS: [&str; 2] = ["nvidia.com/gpu", "amd.com/gpu"];
/// Pods below this priority are disregarded.
const EXPENDABLE_BELOW: i32 = -10;
/// A pod that outlives its deletion time by this much is disregarded: the usual grace period, and 30 seconds.
const OVERDUE_AFTER: TimeDelta = TimeDelta::seconds(60);
/// Since 1.33, a kube-system pod without a budget blocks only up to this age.
const SYSTEM_POD_BLOCKS_FOR: TimeDelta = TimeDelta::hours(1);

const NOT_VISIBLE: &[&str] = &[
    "whether the node is in a managed group, and whether that group is at its minimum size",
    "the timers: a node must stay unneeded for 10 minutes, and none goes for 10 minutes after a scale-up",
    "flags that differ from the defaults; the ConfigMap cluster-autoscaler-status gives its own view",
];

/// The share of its fullest resource that a node's pods request. A GPU node is judged on its GPUs alone.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Utilization {
    pub resource: String,
    pub percent: u32,
    pub threshold: f64,
    pub above_threshold: bool,
}

impl Utilization {
    pub fn of(state: &NodeState, now: DateTime<Utc>, threshold: f64) -> Self {
        let allocatable = &state.node.allocatable;
        let counts = |pod: &&Arc<Pod>| !is_expendable(pod) && pod.deleted.is_none_or(|at| now - at <= OVERDUE_AFTER);
        let measure = |resource: Resource| {
            let requests = state
                .pods
                .iter()
                .filter(counts)
                .map(|pod| pod.allocated.requests.get(&resource));
            let (amount, size) = (requests.fold(0, i64::saturating_add), allocatable.get(&resource));
            Self {
                resource: resource.to_string(),
                percent: Share::of(amount, size).percent,
                threshold,
                above_threshold: amount as f64 * 100.0 > threshold * size as f64,
            }
        };
        if let Some(gpu) = GPUS
            .map(Resource::from)
            .into_iter()
            .find(|gpu| allocatable.get(gpu) > 0)
        {
            return measure(gpu);
        }
        let [cpu, memory] = [Resource::Cpu, Resource::Memory].map(measure);
        if (memory.above_threshold, memory.percent) > (cpu.above_threshold, cpu.percent) {
            memory
        } else {
            cpu
        }
    }
}

fn is_expendable(pod: &Pod) -> bool {
    pod.spec.priority < EXPENDABLE_BELOW
}

pub fn evaluate(
    request: &Request<'_>,
    utilization: &Utilization,
    pods: &[&Arc<Pod>],
    unplaceable: &[(&Arc<Pod>, String)],
) -> Verdict {
    let (mut blockers, mut caveats) = (Vec::new(), Vec::new());
    if let Utilization {
        resource,
        percent,
        threshold,
        above_threshold: true,
    } = utilization
    {
        // The percentage is rounded down.
        let message = match f64::from(*percent) > *threshold {
            true => {
                format!("its pods request {percent}% of its {resource}, which is above the threshold of {threshold}%")
            }
            false => format!("its pods request slightly more of its {resource} than the threshold of {threshold}%"),
        };
        blockers.push(Blocker::new(
            "NotUnderutilized",
            message,
            "empty the node with the consolidate strategy, lower the requests, or raise --scale-down-utilization-threshold",
        ));
    }
    for pod in pods.iter().filter(|pod| !is_expendable(pod)) {
        match first_rule(request.cluster, pod, request.now) {
            Some(Rule::Blocks(blocker)) => blockers.push(blocker.of(pod)),
            Some(Rule::BlocksOlderReleases(blocker)) => caveats.push(blocker.of(pod)),
            None => {}
        }
    }
    let fix = "make room on another node, or relax the rule that ties the pod to this one";
    blockers.extend(
        unplaceable
            .iter()
            .filter(|(pod, _)| !is_expendable(pod))
            .map(|(pod, failure_message)| no_place(pod, failure_message, fix)),
    );
    Verdict {
        blockers,
        caveats,
        not_visible: NOT_VISIBLE,
    }
}

enum Rule {
    Blocks(Blocker),
    BlocksOlderReleases(Blocker),
}

/// The rules are in the autoscaler's order, and the first that applies decides.
fn first_rule(cluster: &Cluster, pod: &Pod, now: DateTime<Utc>) -> Option<Rule> {
    let blocks = |reason, message: &str, fix: &str| Some(Rule::Blocks(Blocker::new(reason, message, fix)));
    let safe_to_evict = pod.annotations.safe_to_evict.as_ref().map(|value| value.as_str());
    let allow = format!("if it can be evicted safely, annotate it with {PREFIX}/safe-to-evict=true");
    if pod.belongs_to_node() {
        return None;
    }
    // A dump may lack a whole kind of owner, which says nothing about this one.
    if let Some(owner) = pod.controller()
        && cluster.owner(&pod.namespace, &owner.kind, &owner.name).is_none()
        && owner.owner_kind().keeps_replicas()
        && cluster.has_owners_of_kind(&owner.kind)
    {
        return blocks(
            "ControllerNotFound",
            &format!("its {} {} is gone", owner.kind, owner.name),
            "delete the pod",
        );
    }
    if safe_to_evict == Some("true") {
        return None;
    }
    if pod.must_run_to_completion() {
        let message =
            format!("has the annotation {PREFIX}/safe-to-evict=on-completion, which counts from release 1.36");
        return blocks("BlockedByOnCompletionPod", &message, "wait until the pod has ended");
    }
    match pod.controller().map(|owner| (owner.owner_kind(), &owner.kind)) {
        Some((kind, _)) if kind.keeps_replicas() || kind.may_finish() => {}
        Some((_, kind)) => {
            return blocks(
                "NotReplicated",
                &format!("its controller, a {kind}, is not a built-in one"),
                &allow,
            );
        }
        None => {
            return blocks(
                "NotReplicated",
                "has no controller",
                &format!("run it from a Deployment or, {allow}"),
            );
        }
    }
    if pod.namespace == "kube-system" && cluster.budgets_of(pod).next().is_none() {
        let is_old = pod.created.is_some_and(|created| now - created > SYSTEM_POD_BLOCKS_FOR);
        let until = if is_old {
            "that blocks scale-down only with a cluster autoscaler older than 1.33"
        } else {
            "it blocks until it is an hour old (before release 1.33, at any age)"
        };
        let message = format!("runs in kube-system without a PodDisruptionBudget; {until}");
        let manifest = budget::manifest_for(cluster, pod);
        let fix = if manifest.is_some() {
            "give it a PodDisruptionBudget with maxUnavailable: 1"
        } else {
            &allow
        };
        let blocker = Blocker {
            manifest,
            ..Blocker::new("UnmovableKubeSystemPod", message, fix)
        };
        return Some(if is_old {
            Rule::BlocksOlderReleases(blocker)
        } else {
            Rule::Blocks(blocker)
        });
    }
    if safe_to_evict == Some("false") {
        let message = format!("has the annotation {PREFIX}/safe-to-evict=false");
        return blocks(
            "NotSafeToEvictAnnotation",
            &message,
            "remove the annotation from the pod's template",
        );
    }
    let named: Vec<&str> = pod
        .annotations
        .safe_local_volumes
        .iter()
        .flat_map(|names| names.split(','))
        .collect();
    let on_disk = pod
        .volumes
        .local
        .iter()
        .filter(|(_, kind)| *kind != LocalKind::MemoryEmptyDir);
    let unnamed: Vec<&str> = on_disk
        .map(|(name, _)| name.as_str())
        .filter(|name| !named.contains(name))
        .collect();
    if !unnamed.is_empty() {
        let all = [named, unnamed.clone()].concat().join(",");
        let fix =
            format!("if that data can be lost, annotate its template with {PREFIX}/safe-to-evict-local-volumes={all}");
        return blocks(
            "LocalStorageRequested",
            &format!("keeps data on the node, in {}", unnamed.join(", ")),
            &fix,
        );
    }
    let exhausted = cluster.budgets_of(pod).find(|budget| budget.disruptions_allowed < 1)?;
    Some(Rule::Blocks(budget::exhausted(exhausted, pod)))
}
