//! The nodes that are being retired, in a status and in words.

use super::{Caps, clip, count, size::state_cut};
use crate::{
    api::{Drain, HeldNode, RunStatus},
    plan::DrainedNodes,
};

pub fn set_drain(status: &mut RunStatus, nodes: &DrainedNodes, caps: Caps) {
    let (empty, held): (Vec<_>, Vec<_>) = nodes.iter().partition(|(_, pods)| pods.is_empty());
    let held_nodes = held.iter().take(caps.nodes).map(|(name, pods)| {
        let listed = pods.iter().take(caps.pods_per_node).map(|(_, holder)| holder.clone());
        let mut held_by: Vec<_> = listed.collect();
        (held_by.iter_mut()).for_each(|holder| holder.message = clip(&holder.message, caps.message_bytes));
        HeldNode {
            name: name.to_string(),
            pods: pods.len() as u32,
            held_by,
        }
    });
    let empty_nodes = empty.iter().take(caps.nodes.saturating_mul(10));
    let drain = Drain {
        nodes: nodes.len() as u32,
        empty: empty.len() as u32,
        empty_nodes: empty_nodes.map(|(name, _)| name.to_string()).collect(),
        held_nodes: held_nodes.collect(),
    };
    status.drain = (!nodes.is_empty()).then_some(drain);
    state_drain_cut(status);
}

pub(super) fn state_drain_cut(status: &mut RunStatus) {
    let cut = status.drain.as_ref().and_then(|drain| {
        let listed = drain.empty_nodes.len() + drain.held_nodes.len();
        (listed < drain.nodes as usize).then(|| format!("{listed} of {} nodes are listed", drain.nodes))
    });
    state_cut(status, "drain", cut);
}

/// Such as `2 of 5 nodes to drain are empty`. It names no pod, so it may go into any Event.
pub fn summarize_drain(drain: &Drain, is_plan: bool) -> String {
    let verb = match drain.empty {
        _ if is_plan => "would be",
        1 => "is",
        _ => "are",
    };
    format!(
        "{} of {} to drain {verb} empty",
        drain.empty,
        count(drain.nodes as usize, "node")
    )
}

/// `n2 (shop/db-0: LastReadyReplica, and 2 more)`
pub(super) fn describe_held(node: &HeldNode) -> String {
    let Some(first) = node.held_by.first() else {
        return node.name.clone();
    };
    let others = match node.pods.saturating_sub(1) {
        0 => String::new(),
        others => format!(", and {others} more"),
    };
    format!(
        "{} ({}: {}{others})",
        node.name,
        first.pod.as_deref().unwrap_or("a pod"),
        first.reason
    )
}
