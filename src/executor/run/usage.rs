//! Keeps real usage current for the plans and checks of a policy that balances on it.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

use super::{Activity, Run, Step};
use crate::{api::Strategy, cluster::Usage, executor::Effect};

/// Figures are read again after a second. Where reading them is slow, as on a large cluster, they serve for
/// `AGE_PER_READ` times as long as it took, up to about the interval at which metrics-server refreshes them.
const MIN_AGE: TimeDelta = TimeDelta::seconds(1);
const MAX_AGE: TimeDelta = TimeDelta::seconds(15);
const AGE_PER_READ: i32 = 4;

#[derive(Default)]
pub struct CachedUsage {
    pub figures: Arc<Usage>,
    expires: DateTime<Utc>,
}

impl CachedUsage {
    pub fn new(figures: Arc<Usage>, requested: DateTime<Utc>, now: DateTime<Utc>) -> Self {
        let max_age = ((now - requested) * AGE_PER_READ).clamp(MIN_AGE, MAX_AGE);
        Self {
            figures,
            expires: now + max_age,
        }
    }
}

impl Run {
    /// Whether the figures are current, or not needed. If neither, it asks for them.
    pub(super) fn ensure_usage(&mut self, step: &mut Step<'_>) -> bool {
        let policy = self.settings.policy.clone();
        let is_needed = policy.strategies.iter().any(|entry| match &entry.strategy {
            Strategy::LowNodeUtilization(arguments) => arguments.metrics_utilization.is_some(),
            _ => false,
        });
        if !is_needed || step.now < self.usage.expires {
            return true;
        }
        self.start_activity(
            step,
            Activity::ReadingUsage { since: step.now },
            Effect::ReadUsage(policy),
        );
        false
    }
}
