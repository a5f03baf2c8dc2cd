//! When a policy acts. The API server cannot check cron lines and time zones, so the operator and `validate` do, here.

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use jiff::{Timestamp, Zoned, tz::TimeZone};

use crate::api::{GoDuration, PolicySpec};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum TimingError {
    #[error("{line:?} is not a five-field cron line: {cause}")]
    Cron { line: String, cause: String },
    #[error("the cron line {0:?} matches no real date")]
    Never(String),
    #[error("{0:?} is not an IANA time zone such as Europe/Berlin")]
    Zone(String),
}

/// Five fields, or a nickname such as `@hourly`, as a CronJob takes them.
pub fn cron(line: &str) -> Result<Cron, TimingError> {
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .sloppy_ranges(true)
        .build();
    let cron = parser.parse(line).map_err(|error| TimingError::Cron {
        line: line.to_owned(),
        cause: error.to_string(),
    })?;
    match cron.find_next_occurrence(&Timestamp::UNIX_EPOCH.to_zoned(TimeZone::UTC), true) {
        Ok(_) => Ok(cron),
        Err(_) => Err(TimingError::Never(line.to_owned())),
    }
}

/// Whether a cron line, in UTC, has fired within this time before now.
pub fn fired_within(line: &str, span: TimeDelta, now: DateTime<Utc>) -> Result<bool, TimingError> {
    Ok(Timing::of_window(line, span, None)?.opening(now) == Some(now))
}

/// The named zone, or UTC.
pub fn zone(name: Option<&str>) -> Result<TimeZone, TimingError> {
    name.map_or(Ok(TimeZone::UTC), |name| {
        TimeZone::get(name).map_err(|_| TimingError::Zone(name.to_owned()))
    })
}

/// A time as messages print it, such as `2026-03-01T12:00:00Z`.
pub fn format_time(instant: DateTime<Utc>) -> String {
    instant.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// A policy's schedule and windows, parsed.
#[derive(Clone, Debug)]
pub struct Timing {
    zone: TimeZone,
    schedule: Option<Cron>,
    interval: Option<TimeDelta>,
    windows: Vec<(Cron, TimeDelta)>,
}

impl Timing {
    pub fn of(spec: &PolicySpec) -> Result<Self, TimingError> {
        let windows = spec
            .windows
            .iter()
            .map(|window| Ok((cron(&window.schedule)?, window.duration.get())));
        Ok(Self {
            zone: zone(spec.time_zone.as_deref())?,
            schedule: spec.triggers.schedule.as_deref().map(cron).transpose()?,
            interval: spec.triggers.interval.map(GoDuration::get),
            windows: windows.collect::<Result<_, _>>()?,
        })
    }

    pub fn of_window(line: &str, duration: TimeDelta, zone_name: Option<&str>) -> Result<Self, TimingError> {
        Ok(Self {
            zone: zone(zone_name)?,
            schedule: None,
            interval: None,
            windows: vec![(cron(line)?, duration)],
        })
    }

    /// When a run is first due after the last one that was triggered. Several missed times still give one
    /// answer, and so one run. An interval's first run is due at once.
    pub fn due(&self, created: DateTime<Utc>, last: Option<DateTime<Utc>>) -> Option<DateTime<Utc>> {
        match (&self.schedule, self.interval) {
            (Some(schedule), _) => self.next(schedule, last.unwrap_or(created)),
            (None, Some(interval)) => last.map_or(Some(created), |last| last.checked_add_signed(interval)),
            (None, None) => None,
        }
    }

    /// The first moment from `now` on at which pods may be evicted. A window opens by the zone's clock, and then stays
    /// open for its duration in real time, even across a daylight saving change.
    pub fn opening(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        if self.windows.is_empty() {
            return Some(now);
        }
        let openings = self
            .windows
            .iter()
            .filter_map(|(opens, length)| self.next(opens, now - *length));
        openings.min().map(|opening| opening.max(now))
    }

    /// The day in the policy's time zone, such as `2026-03-01`.
    pub fn date_of(&self, instant: DateTime<Utc>) -> String {
        let instant = Timestamp::from_second(instant.timestamp()).unwrap_or_default();
        instant.to_zoned(self.zone.clone()).date().to_string()
    }

    /// Why nothing may be evicted now, if so.
    pub fn closed_reason(&self, now: DateTime<Utc>) -> Option<String> {
        match self.opening(now) {
            Some(opening) if opening <= now => None,
            Some(opening) => Some(format!(
                "no window of the policy is open; the next opens at {}",
                format_time(opening)
            )),
            None => Some("no window of the policy will open again".to_owned()),
        }
    }

    /// The first occurrence later than `after`.
    fn next(&self, cron: &Cron, after: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let after: Zoned = Timestamp::from_second(after.timestamp())
            .ok()?
            .to_zoned(self.zone.clone());
        DateTime::from_timestamp(
            cron.find_next_occurrence(&after, false).ok()?.timestamp().as_second(),
            0,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timing(fields: &str) -> Timing {
        Timing::of(&serde_saphyr::from_str(&format!("{{strategies: [], {fields}}}")).unwrap()).unwrap()
    }

    fn at(text: &str) -> DateTime<Utc> {
        format!("{text}:00Z").parse().unwrap()
    }

    #[test]
    fn a_window_opens_by_the_local_clock_and_lasts_in_real_time() {
        let nightly = timing("timeZone: Europe/Berlin, windows: [{schedule: '0 22 * * *', duration: 6h}]");
        // Berlin's clocks go forward in the night to 29 March 2026.
        for (now, opening) in [
            ("2026-03-28T20:59", "2026-03-28T21:00"),
            ("2026-03-28T21:00", "2026-03-28T21:00"),
            ("2026-03-29T02:59", "2026-03-29T02:59"),
            ("2026-03-29T03:00", "2026-03-29T20:00"),
        ] {
            assert_eq!(nightly.opening(at(now)), Some(at(opening)), "{now}");
        }
    }

    #[test]
    fn a_time_that_the_clock_skips_or_repeats_comes_once() {
        let daily = timing("timeZone: Europe/Berlin, triggers: {schedule: '30 2 * * *'}");
        let after = |last| daily.due(DateTime::UNIX_EPOCH, Some(at(last)));
        assert_eq!(after("2026-03-28T01:30"), Some(at("2026-03-29T01:00")));
        assert_eq!(after("2026-03-29T01:00"), Some(at("2026-03-30T00:30")));
        assert_eq!(after("2026-10-24T00:30"), Some(at("2026-10-25T00:30")));
        assert_eq!(after("2026-10-25T00:30"), Some(at("2026-10-26T01:30")));
    }

    #[test]
    fn an_interval_starts_at_once_and_then_counts_from_the_last_run() {
        let (every, created) = (timing("triggers: {interval: 10m}"), at("2026-01-01T00:00"));
        assert_eq!(every.due(created, None), Some(created));
        assert_eq!(
            every.due(created, Some(at("2026-01-05T12:03"))),
            Some(at("2026-01-05T12:13"))
        );
    }

    #[test]
    fn a_date_that_never_comes_is_refused() {
        assert_eq!(cron("0 0 31 2 *").err(), Some(TimingError::Never("0 0 31 2 *".into())));
        assert!(cron("0 0 29 2 *").is_ok());
    }
}
