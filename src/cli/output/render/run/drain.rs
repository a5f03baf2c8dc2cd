//! The nodes that are being retired, for the table and the HTML page.

use super::{super::page::Page, Detail};
use crate::{
    api::{HeldNode, RunStatus},
    report::{count, summarize_drain},
};

/// Such as `2 of 5 nodes to drain are empty`.
pub fn heading(status: &RunStatus) -> Option<String> {
    let condition = status.condition("NodesDrained");
    let is_plan = condition.is_some_and(|condition| condition.reason == "Planned");
    Some(summarize_drain(status.drain.as_ref()?, is_plan))
}

/// A line for each pod that keeps the node from being empty.
pub fn blocking_pods(node: &HeldNode, most: usize) -> Vec<String> {
    let listed = (node.held_by.iter().take(most)).map(|holder| {
        format!(
            "{}, {}: {}",
            holder.pod.as_deref().unwrap_or("a pod"),
            holder.reason,
            holder.message
        )
    });
    let unlisted = (node.pods as usize).saturating_sub(listed.len());
    listed
        .chain((unlisted > 0).then(|| format!("and {}", count(unlisted, "more pod"))))
        .collect()
}

pub fn write(page: &mut Page, status: &RunStatus, detail: Detail) {
    let Some((nodes, heading)) = status.drain.as_ref().zip(heading(status)) else {
        return;
    };
    page.heading(&heading);
    if !nodes.empty_nodes.is_empty() {
        let (mut shown, rest) = detail.first(nodes.empty_nodes.clone(), 10, "node");
        shown.extend(rest);
        page.labelled(2, "Empty: ", &shown.join(", "));
    }
    let (shown, rest) = detail.first(Vec::from_iter(&nodes.held_nodes), 5, "node");
    for node in shown {
        page.paragraph(2, &format!("{} is blocked by", node.name));
        let most = if detail == Detail::Full { usize::MAX } else { 3 };
        blocking_pods(node, most)
            .iter()
            .for_each(|line| page.labelled(4, "- ", line));
    }
    rest.iter().for_each(|rest| page.paragraph(2, rest));
}
