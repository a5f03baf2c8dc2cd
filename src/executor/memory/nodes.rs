//! The nodes that runs have emptied, so that no policy fills one again at once, or keeps emptying one in vain.

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::{Memory, RETENTION, Section, back_off_length};
use crate::{
    api::SkipReason,
    cluster::Sym,
    plan::{History, Refusal},
    timing::format_time,
};

/// How long balancing strategies leave an emptied node empty. By then it is plain that no autoscaler removes it.
const LEFT_EMPTY_FOR: TimeDelta = TimeDelta::hours(24);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct EmptiedNode {
    at: DateTime<Utc>,
    times: u32,
    /// The run that emptied it last.
    run: String,
    /// When its keep-empty taint expires.
    tainted_until: DateTime<Utc>,
}

impl EmptiedNode {
    pub fn expires(&self) -> DateTime<Utc> {
        self.after(RETENTION).max(self.tainted_until)
    }

    fn after(&self, span: TimeDelta) -> DateTime<Utc> {
        self.at.checked_add_signed(span).unwrap_or(self.at)
    }
}

fn key(node: &str) -> String {
    format!("/{node}")
}

impl Memory {
    /// A run that is resumed may note the same node again, which changes nothing.
    pub fn record_emptied(&mut self, node: &str, run: &str, tainted_for: TimeDelta, now: DateTime<Utc>) {
        let (key, at) = (key(node), now.trunc_subsecs(0));
        let earlier = self.nodes.get(&key);
        if earlier.is_some_and(|earlier| earlier.run == run) {
            return;
        }
        let emptied = EmptiedNode {
            at,
            times: earlier.map_or(1, |earlier| earlier.times.saturating_add(1)),
            run: run.to_owned(),
            tainted_until: at + tainted_for,
        };
        self.mark_unsaved(Section::Nodes, &key);
        self.nodes.insert(key, emptied);
    }

    pub fn tainted_until(&self, node: &Sym) -> Option<DateTime<Utc>> {
        Some(self.nodes.get(&key(node))?.tainted_until)
    }

    pub fn add_emptied_nodes(&self, history: &mut History, now: DateTime<Utc>) {
        for (key, emptied) in &self.nodes {
            let node = || Sym::from(key.trim_start_matches('/'));
            let left_empty_until = emptied.after(LEFT_EMPTY_FOR).max(emptied.tainted_until);
            if left_empty_until > now {
                history.kept_empty.insert(node(), left_empty_until);
            }
            let until = emptied.after(back_off_length(emptied.times));
            if until > now {
                let (at, end) = (format_time(emptied.at), format_time(until));
                let message = format!("it was emptied at {at} and has been refilled, so it is left alone until {end}");
                history
                    .nodes_backing_off
                    .insert(node(), Refusal::new(SkipReason::BackingOff, message).until(until));
            }
        }
    }
}
