//! The pods that were skipped, grouped by reason.

use std::collections::BTreeMap;

use super::{Caps, label, size};
use crate::{
    api::{Policy, RunStatus, SkipGroup, SkipReason, SkippedPod},
    plan::{Refusal, Skip},
};

/// A pod that a strategy selected and that was not evicted.
#[derive(Clone, Copy)]
pub struct SkipEntry<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub node: Option<&'a str>,
    pub strategy: &'a str,
    pub refusal: &'a Refusal,
}

impl<'a> SkipEntry<'a> {
    pub fn of(policy: &'a Policy, skip: &'a Skip) -> Self {
        Self {
            namespace: skip.pod.namespace.as_str(),
            name: &skip.pod.name,
            node: skip.pod.node.as_ref().map(|node| node.as_str()),
            strategy: label(policy, skip.entry),
            refusal: &skip.refusal,
        }
    }
}

/// Sets the groups, largest first, and their total.
pub fn set_skips<'a>(status: &mut RunStatus, skips: impl IntoIterator<Item = SkipEntry<'a>>, caps: Caps) {
    let mut groups: BTreeMap<SkipReason, SkipGroup> = BTreeMap::new();
    for skip in skips {
        let reason = skip.refusal.reason;
        let group = groups.entry(reason).or_insert_with(|| SkipGroup {
            reason: reason.to_string(),
            count: 0,
            pods: Vec::new(),
        });
        group.count = group.count.saturating_add(1);
        if group.pods.len() < caps.skips_per_reason {
            group.pods.push(SkippedPod {
                pod: format!("{}/{}", skip.namespace, skip.name),
                node: skip.node.map(str::to_owned),
                strategy: skip.strategy.to_owned(),
                message: size::clip(&skip.refusal.message, caps.message_bytes),
            });
        }
    }
    status.skipped = groups.into_values().collect();
    status.skipped.sort_by_key(|group| std::cmp::Reverse(group.count));
    status.totals.skipped = status
        .skipped
        .iter()
        .fold(0, |sum: u32, group| sum.saturating_add(group.count));
    state_cut(status);
}

pub(super) fn state_cut(status: &mut RunStatus) {
    let listed: usize = status.skipped.iter().map(|group| group.pods.len()).sum();
    let all = status.totals.skipped as usize;
    size::state_cut(
        status,
        "skipped",
        (listed < all).then(|| format!("{listed} of {all} pods are listed")),
    );
}
