//! What a workload's or a namespace's annotations ask for, within the policy's caps.

use chrono::{DateTime, TimeDelta, Utc};

use crate::{
    api::{GoDuration, Method, Protect, SkipReason},
    cluster::{Cluster, Pod, TenantKey, TenantSetting, TenantSettings, TenantValue},
    plan::Refusal,
    timing::{Timing, format_time},
};

/// Long enough for someone to see the warning Event, and short enough that a typo does not keep a node for ever.
const PROTECTS_WHILE_UNREADABLE: TimeDelta = TimeDelta::hours(24);

/// The settings that apply to the pod, each with its object. A workload's setting takes the place of its namespace's,
/// but no workload ends its namespace's freeze.
fn settings_for<'c>(cluster: &'c Cluster, pod: &Pod) -> Vec<(&'c TenantSettings, &'c TenantSetting)> {
    let mut found: Vec<(_, &TenantSetting)> = Vec::new();
    for object in cluster.tenant_settings_for(pod) {
        for setting in &object.settings {
            let overrides = |(_, earlier): &(_, &TenantSetting)| {
                earlier.key == setting.key && !matches!(earlier.value, TenantValue::Unreadable(_))
            };
            if setting.key == TenantKey::FreezeUntil || !found.iter().any(overrides) {
                found.push((object, setting));
            }
        }
    }
    found
}

/// Whether the pod may be moved at this time.
pub fn check_time(cluster: &Cluster, protect: &Protect, pod: &Pod, now: DateTime<Utc>) -> Result<(), Refusal> {
    // A pod on a node that is about to end goes whether or not it is moved.
    if !pod.is_active() || cluster.is_on_ending_node(pod, now) {
        return Ok(());
    }
    let refusals = settings_for(cluster, pod).into_iter().filter_map(|(object, setting)| {
        let (reason, end, cause) = match &setting.value {
            TenantValue::FreezeUntil(end) => freeze(setting, *end, protect.max_freeze(), now),
            TenantValue::Windows(windows) => wait_for_window(setting, windows, protect.max_window_wait(), now)?,
            TenantValue::Unreadable(cause) => {
                let end = setting.written.unwrap_or(now) + PROTECTS_WHILE_UNREADABLE.min(protect.max_freeze());
                let cause = format!("cannot be read, since {cause}, and keeps it until {}", format_time(end));
                (SkipReason::UnreadableAnnotation, end, cause)
            }
            TenantValue::SurgeOnly(_) => return None,
        };
        let message = format!(
            "the annotation {} of {}/{} {cause}",
            setting.key, object.kind, object.name
        );
        (end > now).then(|| Refusal::new(reason, message).until(end))
    });
    refusals.max_by_key(|refusal| refusal.until).map_or(Ok(()), Err)
}

/// The reason, when it ends, and the rest of the message.
type Delay = (SkipReason, DateTime<Utc>, String);

fn freeze(setting: &TenantSetting, asked: DateTime<Utc>, longest: TimeDelta, now: DateTime<Utc>) -> Delay {
    let end = asked.min(setting.written.unwrap_or(now) + longest);
    let cap = (end < asked).then(|| format!(", since protect.maxFreeze is {}", GoDuration::from(longest)));
    let cause = format!("keeps it until {}{}", format_time(end), cap.unwrap_or_default());
    (SkipReason::Frozen, end, cause)
}

fn wait_for_window(
    setting: &TenantSetting,
    windows: &[Timing],
    longest: TimeDelta,
    now: DateTime<Utc>,
) -> Option<Delay> {
    let opening = |from| windows.iter().filter_map(|window| window.opening(from)).min();
    let next = opening(now)?;
    let was_open = opening(now - longest).is_some_and(|time| time <= now);
    let end = if was_open {
        next
    } else {
        next.min(setting.written? + longest)
    };
    let cause = format!("has no window open; the next opens at {}", format_time(next));
    Some((SkipReason::OutsideWindow, end, cause))
}

/// A pod that is not Ready serves nobody, so it needs no surge.
pub fn check_method(cluster: &Cluster, protect: &Protect, pod: &Pod, method: Method) -> Result<(), Refusal> {
    if method == Method::Surge || !pod.is_ready() || protect.surge_only == Some(false) {
        return Ok(());
    }
    let mut settings = settings_for(cluster, pod).into_iter();
    let asking = settings.find(|(_, setting)| matches!(setting.value, TenantValue::SurgeOnly(true)));
    asking.map_or(Ok(()), |(object, setting)| {
        let message = format!("{}/{} is annotated {}", object.kind, object.name, setting.key);
        Err(Refusal::new(SkipReason::SurgeOnly, message))
    })
}

/// What the owner of an annotation is told, if it cannot be read.
pub fn describe_unreadable_setting(setting: &TenantSetting) -> Option<String> {
    let TenantValue::Unreadable(cause) = &setting.value else {
        return None;
    };
    let protection = match setting.written {
        Some(written) => format!("until {} at most", format_time(written + PROTECTS_WHILE_UNREADABLE)),
        None => "meanwhile".to_owned(),
    };
    let (key, example) = (setting.key, setting.key.example());
    Some(format!(
        "Write the annotation {key} as in \"{example}\". reseat moves none of its pods {protection}. It cannot be read, since {cause}"
    ))
}
