//! The annotations by which a workload or a namespace says when and how its pods may be moved.

use std::sync::Arc;

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};

use super::{Annotations, Cluster, Pod, Sym};
use crate::{api::GoDuration, timing::Timing};

const MAX_WINDOWS: usize = 4;
const MAX_BYTES: usize = 512;
/// A surge that outlasts its window is undone, so no pod could move in a shorter one.
const SHORTEST_WINDOW: TimeDelta = TimeDelta::minutes(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
pub enum TenantKey {
    #[strum(serialize = "reseat.dev/window")]
    Window,
    #[strum(serialize = "reseat.dev/freeze-until")]
    FreezeUntil,
    #[strum(serialize = "reseat.dev/surge-only")]
    SurgeOnly,
}

#[derive(Debug)]
pub enum TenantValue {
    Windows(Vec<Timing>),
    FreezeUntil(DateTime<Utc>),
    SurgeOnly(bool),
    /// With the cause.
    Unreadable(String),
}

/// One annotation.
#[derive(Debug)]
pub struct TenantSetting {
    pub key: TenantKey,
    pub text: Sym,
    /// When its field manager last wrote the object. kubectl leaves that out of what it prints.
    pub written: Option<DateTime<Utc>>,
    pub value: TenantValue,
}

/// Those of one object, which has at least one.
#[derive(Debug, PartialEq)]
pub struct TenantSettings {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub name: Sym,
    pub uid: Sym,
    pub settings: Vec<TenantSetting>,
}

impl PartialEq for TenantSetting {
    fn eq(&self, other: &Self) -> bool {
        (self.key, &self.text, self.written) == (other.key, &other.text, other.written)
    }
}

impl TenantKey {
    pub const ALL: [Self; 3] = [Self::Window, Self::FreezeUntil, Self::SurgeOnly];

    pub fn example(self) -> &'static str {
        match self {
            Self::Window => "0 22 * * 1-5 for 6h in Europe/Berlin",
            Self::FreezeUntil => "2027-01-05T06:00:00Z",
            Self::SurgeOnly => "true",
        }
    }

    fn parse(self, text: &str) -> Result<TenantValue, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("it is longer than {MAX_BYTES} bytes"));
        }
        match self {
            Self::Window => windows(text).map(TenantValue::Windows),
            Self::FreezeUntil => (end_of_freeze(text).map(TenantValue::FreezeUntil))
                .ok_or_else(|| "it is neither a date nor a time with a zone".to_owned()),
            Self::SurgeOnly => (text.to_lowercase().parse().map(TenantValue::SurgeOnly))
                .map_err(|_| "it is neither true nor false".to_owned()),
        }
    }
}

/// A date alone includes that whole day, in UTC.
fn end_of_freeze(text: &str) -> Option<DateTime<Utc>> {
    let end_of_day = || {
        Some(
            text.parse::<NaiveDate>()
                .ok()?
                .succ_opt()?
                .and_hms_opt(0, 0, 0)?
                .and_utc(),
        )
    };
    text.parse().ok().or_else(end_of_day)
}

fn windows(text: &str) -> Result<Vec<Timing>, String> {
    let parts = Vec::from_iter(text.split([';', '\n']).filter(|part| !part.trim().is_empty()));
    if !(1..=MAX_WINDOWS).contains(&parts.len()) {
        return Err(format!("it must have from 1 to {MAX_WINDOWS} windows"));
    }
    parts.into_iter().map(window).collect()
}

fn window(text: &str) -> Result<Timing, String> {
    let words = Vec::from_iter(text.split_whitespace());
    let (schedule, duration, zone) = match &words[..] {
        [schedule @ .., "for", duration] => (schedule, duration, None),
        [schedule @ .., "for", duration, "in", zone] => (schedule, duration, Some(*zone)),
        _ => {
            return Err(
                "a window is a cron line, then `for` and a duration, and optionally `in` and a time zone".into(),
            );
        }
    };
    let duration = duration.parse::<GoDuration>().map_err(|error| error.to_string())?;
    if duration.get() < SHORTEST_WINDOW {
        return Err(format!(
            "a window must last at least {}",
            GoDuration::from(SHORTEST_WINDOW)
        ));
    }
    Timing::of_window(&schedule.join(" "), duration.get(), zone).map_err(|error| error.to_string())
}

impl TenantSetting {
    /// An empty value counts as none, since templates leave such values.
    pub(super) fn all_in(annotations: &Annotations, written: [Option<DateTime<Utc>>; 3]) -> Vec<Self> {
        let texts = [&annotations.window, &annotations.freeze_until, &annotations.surge_only];
        let stated = TenantKey::ALL.into_iter().zip(texts).zip(written);
        let settings = stated.filter_map(|((key, text), written)| {
            let text = text.clone().filter(|text| !text.trim().is_empty())?;
            let value = key.parse(text.trim()).unwrap_or_else(TenantValue::Unreadable);
            Some(Self {
                key,
                text,
                written,
                value,
            })
        });
        settings.collect()
    }
}

impl Cluster {
    /// Those of the pod's workload, and then those of its namespace. A Deployment copies its annotations to its
    /// ReplicaSets and never takes them off again, so a ReplicaSet's do not count.
    pub fn tenant_settings_for(&self, pod: &Pod) -> impl Iterator<Item = &TenantSettings> + Clone {
        let workload = self.workload_of(pod);
        let owner = workload.and_then(|own| self.owner(&own.namespace, &own.kind, &own.name));
        let of_workload = owner.and_then(|owner| owner.tenant_settings.as_deref());
        of_workload.into_iter().chain(self.namespace_settings(&pod.namespace))
    }

    /// Those of the namespace, and of all its workloads.
    pub fn tenant_settings_in(&self, namespace: &Sym) -> impl Iterator<Item = &TenantSettings> {
        let of_workloads = self
            .owners_in(namespace)
            .filter_map(|owner| owner.tenant_settings.as_ref());
        self.namespace_settings(namespace)
            .into_iter()
            .chain(of_workloads.map(Arc::as_ref))
    }
}
