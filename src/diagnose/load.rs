//! What each node's pods request and what they really use, and where the two are far apart.

use std::{collections::BTreeMap, sync::Arc};

use hashbrown::HashMap;
use serde::Serialize;

use super::words::count;
use crate::{
    api::MaxUsage,
    cluster::{NodeState, Resource, Resources, Sample, Sym},
    plan::{self, NodeClass, Request},
};

/// It is worth a note if a node's usage and requests differ by this many percentage points of allocatable.
const USAGE_GAP_POINTS: u32 = 25;
/// Memory limits above the allocatable are usual. They need action on a node whose memory is this many percent in use.
const MEMORY_AT_RISK: u32 = 75;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeLoad {
    pub name: Sym,
    pub ready: bool,
    pub cordoned: bool,
    /// By resource. CPU is in millicores, and memory in bytes. The requests of `pods` are their number.
    pub resources: BTreeMap<String, ResourceLoad>,
    /// The node's class under the policy's first utilisation strategy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<NodeClass>,
    /// What needs action.
    pub flags: Vec<Flag>,
    /// What is worth knowing, and does no harm now.
    pub notes: Vec<Flag>,
}

#[derive(Debug, Serialize)]
pub struct ResourceLoad {
    pub allocatable: i64,
    pub requests: Share,
    pub limits: Share,
    /// Missing without fresh figures from `metrics.k8s.io`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Share>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Share {
    pub amount: i64,
    pub percent: u32,
}

#[derive(Debug, Serialize)]
pub struct Flag {
    pub reason: &'static str,
    pub message: String,
    pub fix: &'static str,
}

impl Share {
    /// Computed and rounded down as `kubectl describe node` does it, so that the two agree to the point.
    pub fn of(amount: i64, allocatable: i64) -> Self {
        Self {
            amount,
            percent: if allocatable > 0 {
                (amount as f64 / allocatable as f64 * 100.0) as u32
            } else {
                0
            },
        }
    }
}

/// Every node, by name.
pub fn node_loads(request: &Request<'_>) -> Vec<NodeLoad> {
    let mut classes: HashMap<Sym, _> = plan::classes(request).into_iter().collect();
    let load = |state: &Arc<NodeState>| {
        let name = &state.node.name;
        let mut load = load_of(state, request.usage.of_node(name, request.now));
        load.class = classes.remove(name);
        load.flags
            .extend(request.cluster.unreadable().pod_on_node(name).map(|pod| Flag {
                reason: "UnreadableObject",
                message: format!(
                    "its requests and limits are incomplete: {}",
                    plan::describe_unreadable(request, pod)
                ),
                fix: "correct or delete the pod that cannot be read",
            }));
        load
    };
    request.cluster.nodes().iter().map(load).collect()
}

fn load_of(state: &NodeState, sample: Option<&Sample>) -> NodeLoad {
    let (node, requests) = (&state.node, &state.load.requests);
    let mut limits = Resources::default();
    state.pods.iter().for_each(|pod| limits.add(&pod.allocated.limits));
    let measure = |resource: &Resource| {
        let allocatable = node.allocatable.get(resource);
        let share = |amount| Share::of(amount, allocatable);
        let usage = sample.and_then(|sample| sample.get(resource)).map(share);
        ResourceLoad {
            allocatable,
            requests: share(requests.get(resource)),
            limits: share(limits.get(resource)),
            usage,
        }
    };
    let offered = node
        .allocatable
        .iter()
        .filter(|(_, amount)| *amount > 0)
        .map(|(resource, _)| resource);
    let resources = [Resource::Cpu, Resource::Memory].into_iter().chain(offered.cloned());
    let (mut flags, mut notes, mut has_hot_resource) = (Vec::new(), Vec::new(), false);
    for (resource, ceiling) in [Resource::Cpu, Resource::Memory]
        .iter()
        .zip(MaxUsage::default().percents())
    {
        let load = measure(resource);
        let is_hot = load.usage.is_some_and(|usage| f64::from(usage.percent) > ceiling);
        has_hot_resource |= is_hot;
        for (needs_action, flag) in observations(resource, &load, is_hot) {
            if needs_action { &mut flags } else { &mut notes }.push(flag);
        }
    }
    if has_hot_resource { &mut flags } else { &mut notes }.extend(without_requests(state));
    NodeLoad {
        name: node.name.clone(),
        ready: node.ready,
        cordoned: node.cordoned,
        resources: resources
            .map(|resource| (resource.to_string(), measure(&resource)))
            .collect(),
        class: None,
        flags,
        notes,
    }
}

/// Each with whether it needs action.
fn observations(resource: &Resource, load: &ResourceLoad, is_hot: bool) -> Vec<(bool, Flag)> {
    let mut flags = Vec::new();
    let (requested, size) = (load.requests.percent, resource.show(load.allocatable));
    let used = load.usage.map_or(0, |usage| usage.percent);
    let mut flag = |needs_action, reason, message, fix| flags.push((needs_action, Flag { reason, message, fix }));
    if is_hot {
        let fix = "move pods off by their real usage, as config/samples/hot-nodes.yaml does";
        flag(true, "Hot", format!("it is hot: {resource} usage is {used}%"), fix);
    }
    if load.requests.amount > load.allocatable {
        let message = format!("{resource} requests are {requested}% of the allocatable {size}");
        flag(
            true,
            "RequestsAboveAllocatable",
            message,
            "move pods off, until the requests fit the node",
        );
    }
    if load.limits.amount > load.allocatable {
        let (risk, fix) = match resource {
            Resource::Cpu => (
                "pods slow each other when busy together",
                "raise the CPU requests of pods that must stay fast",
            ),
            _ => (
                "pods are OOM-killed if they approach their limits together",
                "bring memory limits closer to requests",
            ),
        };
        let message = format!(
            "{resource} limits are {}% of the allocatable {size}; {risk}",
            load.limits.percent
        );
        flag(
            *resource == Resource::Memory && used >= MEMORY_AT_RISK,
            "LimitsAboveAllocatable",
            message,
            fix,
        );
    }
    if load.usage.is_some() && used.abs_diff(requested) >= USAGE_GAP_POINTS {
        let message = format!("{resource} usage is {used}% and requests are {requested}%");
        if used > requested {
            flag(
                is_hot,
                "UsageAboveRequests",
                message,
                "raise requests toward usage, so that the scheduler sees the load",
            );
        } else {
            flag(
                false,
                "UsageBelowRequests",
                message,
                "lower requests toward usage, to free the unused capacity",
            );
        }
    }
    flags
}

fn without_requests(state: &NodeState) -> Option<Flag> {
    let lacking = |resource: Resource| {
        let pods = state
            .pods
            .iter()
            .filter(|pod| pod.is_active() && pod.allocated.requests.get(&resource) == 0)
            .count();
        (pods > 0).then(|| format!("{} without a {resource} request", count(pods, "pod")))
    };
    let parts: Vec<String> = [Resource::Cpu, Resource::Memory]
        .into_iter()
        .filter_map(lacking)
        .collect();
    (!parts.is_empty()).then(|| Flag {
        reason: "PodsWithoutRequests",
        message: parts.join(", "),
        fix: "set requests, or default them with a LimitRange",
    })
}
