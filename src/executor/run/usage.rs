//! Keeps real usage current for the plans and checks of a run.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

use crate::{
    api::{Policy, UsageNeed},
    cluster::Usage,
};

/// Figures are read again after a second. Where reading them is slow, as on a large cluster, they serve for
/// `AGE_PER_READ` times as long as it took, up to about the interval at which metrics-server refreshes them.
const MIN_AGE: TimeDelta = TimeDelta::seconds(1);
const MAX_AGE: TimeDelta = TimeDelta::seconds(15);
const AGE_PER_READ: i32 = 4;
/// When figures that could be read before no longer can, the run waits this long for them. Then it plans without.
const OUTAGE_TIMEOUT: TimeDelta = TimeDelta::minutes(2);
const RETRY_DELAY: TimeDelta = TimeDelta::seconds(2);

#[derive(Default)]
pub struct CachedUsage {
    pub figures: Arc<Usage>,
    read_at: DateTime<Utc>,
    /// For a policy that balances on them.
    expires: DateTime<Utc>,
    /// Whether `figures` were read without a failure.
    has_been_read: bool,
    outage: Option<Outage>,
}

struct Outage {
    cause: String,
    since: DateTime<Utc>,
    retry_at: DateTime<Utc>,
}

impl CachedUsage {
    /// Whether the figures are recent enough, or the policy needs none.
    pub fn is_current(&self, policy: &Policy, now: DateTime<Utc>) -> bool {
        match policy.usage_need() {
            UsageNeed::None => true,
            UsageNeed::Optional => now < self.read_at + MAX_AGE,
            UsageNeed::Required => now < self.expires,
        }
    }

    pub fn may_be_read(&self, now: DateTime<Utc>) -> bool {
        self.outage.as_ref().is_none_or(|outage| now >= outage.retry_at)
    }

    /// Returns whether an outage has begun or ended.
    pub fn update(&mut self, figures: Arc<Usage>, requested: DateTime<Utc>, now: DateTime<Utc>) -> bool {
        let had_outage = self.outage.is_some();
        let failed_query = figures
            .queries
            .values()
            .filter_map(|answer| answer.as_ref().err())
            .min();
        let since = self.outage.take().map_or(now, |outage| outage.since);
        match figures.failure.as_ref().or(failed_query) {
            None => self.has_been_read = true,
            // Planning without figures would find nothing to move, and end the run as if its work were done.
            Some(cause) if self.has_been_read && now - since < OUTAGE_TIMEOUT => {
                self.outage = Some(Outage {
                    cause: cause.clone(),
                    since,
                    retry_at: now + RETRY_DELAY,
                });
                return !had_outage;
            }
            Some(_) => self.has_been_read = false,
        }
        (self.figures, self.read_at) = (figures, now);
        self.expires = now + ((now - requested) * AGE_PER_READ).clamp(MIN_AGE, MAX_AGE);
        had_outage
    }

    /// Why the run is waiting for figures, if it is.
    pub fn outage(&self) -> Option<&str> {
        self.outage.as_ref().map(|outage| outage.cause.as_str())
    }
}
