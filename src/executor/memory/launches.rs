//! The types and zones in which a node did not come as planned, so that no run keeps asking for it.

use chrono::{DateTime, SubsecRound, Utc};
use serde::{Deserialize, Serialize};

use super::{Memory, RETENTION, Section, back_off_length};
use crate::{
    api::{NewNode, SkipReason},
    plan::{History, Refusal, launch_key},
    timing::format_time,
};

/// Asking costs money, so the first back-off is as long as a workload's fourth: 80 minutes.
const HEAD_START: u32 = 3;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct FailedLaunch {
    until: DateTime<Utc>,
    times: u32,
    run: String,
    reason: String,
}

impl FailedLaunch {
    pub fn expires(&self) -> DateTime<Utc> {
        self.until.checked_add_signed(RETENTION).unwrap_or(self.until)
    }
}

fn key(new: &NewNode) -> String {
    format!("/{}", launch_key(&new.node_type, new.zone()))
}

impl Memory {
    /// Several failures in one run count as one.
    pub fn back_off_launch(&mut self, new: &NewNode, run: &str, now: DateTime<Utc>) {
        let key = key(new);
        let earlier = self.launches.get(&key);
        if earlier.is_some_and(|earlier| earlier.run == run) {
            return;
        }
        let times = earlier.map_or(1, |earlier| earlier.times.saturating_add(1));
        let failed = FailedLaunch {
            until: now.trunc_subsecs(0) + back_off_length(times.saturating_add(HEAD_START)),
            times,
            run: run.to_owned(),
            reason: new.reason.clone().unwrap_or_default(),
        };
        self.mark_unsaved(Section::Launches, &key);
        self.launches.insert(key, failed);
    }

    /// Unless another such node has just failed to come.
    pub fn end_launch_back_off(&mut self, new: &NewNode, now: DateTime<Utc>) {
        let key = key(new);
        if self.launches.get(&key).is_some_and(|failed| failed.until <= now) {
            self.launches.remove(&key);
            self.mark_unsaved(Section::Launches, &key);
        }
    }

    pub fn add_launch_back_offs(&self, history: &mut History, now: DateTime<Utc>) {
        for (key, failed) in self.launches.iter().filter(|(_, failed)| failed.until > now) {
            let (reason, until) = (&failed.reason, format_time(failed.until));
            let message = format!("the last such node was abandoned ({reason}), and it backs off until {until}");
            let key = key.strip_prefix('/').unwrap_or(key).to_owned();
            history
                .launch_back_offs
                .insert(key, Refusal::new(SkipReason::BackingOff, message));
        }
    }
}
