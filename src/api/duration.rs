//! Lengths of time, written as Kubernetes writes them.

use std::{borrow::Cow, fmt, str::FromStr};

use chrono::TimeDelta;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A century. Longer durations are clamped to it, so that adding one to an instant cannot overflow.
const LONGEST: TimeDelta = TimeDelta::days(36_500);

/// A length of time that is not negative, such as `90s` or `1h30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct GoDuration(TimeDelta);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a duration such as 90s, 10m or 1h30m")]
pub struct InvalidDuration(String);

impl GoDuration {
    pub fn get(self) -> TimeDelta {
        self.0
    }
}

impl From<TimeDelta> for GoDuration {
    fn from(span: TimeDelta) -> Self {
        Self(span.clamp(TimeDelta::zero(), LONGEST))
    }
}

impl FromStr for GoDuration {
    type Err = InvalidDuration;

    fn from_str(text: &str) -> Result<Self, InvalidDuration> {
        match text.parse::<kube::core::Duration>() {
            Ok(span) if !text.is_empty() && !span.is_negative() => {
                Ok(TimeDelta::from_std(span.into()).unwrap_or(LONGEST).into())
            }
            _ => Err(InvalidDuration(text.to_owned())),
        }
    }
}

impl TryFrom<String> for GoDuration {
    type Error = InvalidDuration;

    fn try_from(text: String) -> Result<Self, InvalidDuration> {
        text.parse()
    }
}

impl From<GoDuration> for String {
    fn from(span: GoDuration) -> Self {
        span.to_string()
    }
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.num_seconds();
        let millis = i64::from(self.0.subsec_millis());
        if seconds == 0 && millis == 0 {
            return f.write_str("0s");
        }
        let parts = [
            (seconds / 3600, "h"),
            (seconds / 60 % 60, "m"),
            (seconds % 60, "s"),
            (millis, "ms"),
        ];
        parts
            .iter()
            .filter(|(amount, _)| *amount > 0)
            .try_for_each(|(amount, unit)| write!(f, "{amount}{unit}"))
    }
}

impl JsonSchema for GoDuration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": 32,
            "x-kubernetes-validations": [super::rule(
                "self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')",
                "must be a duration such as 90s, 10m or 1h30m; the largest unit is h",
            )],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_as_people_write_it() {
        for (written, printed) in [("3600s", "1h"), ("90m", "1h30m"), ("0s", "0s"), ("1.5s", "1s500ms")] {
            assert_eq!(written.parse::<GoDuration>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn rejects_invalid_durations() {
        for text in ["", "-5m", "1d", "10"] {
            assert!(text.parse::<GoDuration>().is_err(), "{text}");
        }
    }

    #[test]
    fn clamps_a_duration_that_would_overflow() {
        assert_eq!("999999999h".parse::<GoDuration>().unwrap().get(), LONGEST);
    }
}
