//! Timestamps.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize, de};

use super::protobuf::{self, Cause, Field, Value};

/// The API server accepts `9999-12-31T23:59:59-01:00` and serves it in UTC, with the year 10000, which RFC 3339 lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Time(DateTime<Utc>);

impl Time {
    pub fn get(self) -> DateTime<Utc> {
        self.0
    }
}

impl Field for Time {
    const ZERO_MEANS_UNSET: bool = true;

    fn merge(&mut self, value: Value<'_>) -> protobuf::Result<()> {
        // The nanoseconds are left out, as they are in JSON.
        let seconds = value.field(1)?.map_or(Ok(0), i64::decode)?;
        self.0 = DateTime::from_timestamp(seconds, 0).ok_or_else(|| Cause::invalid(seconds, "a time in seconds"))?;
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TimeVisitor;

        impl de::Visitor<'_> for TimeVisitor {
            type Value = Time;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a time such as 2026-03-01T12:00:00Z")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Time, E> {
                // chrono reads a year of five digits only after a sign.
                let time = text.parse().or_else(|_| format!("+{text}").parse());
                time.map(Time)
                    .map_err(|_| E::invalid_value(de::Unexpected::Str(text), &self))
            }
        }

        deserializer.deserialize_str(TimeVisitor)
    }
}

#[cfg(test)]
mod tests {
    use chrono::Datelike;
    use serde_json::json;

    use crate::{
        cluster::{Object, Qos},
        testing::{decode, merged, pod},
    };

    #[test]
    fn a_pod_with_an_extreme_year_or_an_unknown_qos_class_is_read() {
        for (time, year) in [("10000-01-01T00:59:59Z", 10_000), ("-0001-12-31T23:00:00Z", -1)] {
            let conditions = json!([{"type": "Ready", "status": "True", "lastTransitionTime": time}]);
            let status = json!({"startTime": time, "qosClass": "Platinum", "conditions": conditions});
            let Object::Pod(pod) = decode(merged(pod("web", "web", "n1", 100), json!({"status": status}))) else {
                panic!("not a pod");
            };
            assert_eq!(pod.started.map(|started| started.year()), Some(year));
            assert_eq!(pod.spec.qos, Qos::Burstable);
        }
    }
}
