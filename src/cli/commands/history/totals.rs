//! The daily totals that policies keep in their status.

use chrono::{DateTime, TimeDelta, Utc};
use kube::api::DynamicObject;
use serde::{Deserialize, Serialize};

use crate::{
    api::{Bill, DayTotals, PolicySpec},
    cli::{
        arguments::{ObjectName, title},
        connection::Lookup,
        error::Error,
        output::{self, render::PolicyTotals},
    },
    operator::{ObjectKey, ResourceType, decode_spec},
    report,
    timing::Timing,
};

#[derive(Serialize)]
pub struct DailyTotals {
    pub policies: Vec<PolicyTotals>,
}

pub async fn read(
    lookup: &Lookup,
    name: Option<&ObjectName>,
    days: u16,
    now: DateTime<Utc>,
) -> Result<DailyTotals, Error> {
    let objects = match name {
        Some(name) => vec![lookup.get(ResourceType::Policy, name).await?],
        None => lookup.list_allowed(ResourceType::Policy, &lookup.scopes()).await?,
    };
    let since = now - TimeDelta::days(i64::from(days) - 1);
    let policies = objects.iter().map(|object| totals_of(object, since)).collect();
    Ok(DailyTotals { policies })
}

fn totals_of(policy: &DynamicObject, since: DateTime<Utc>) -> PolicyTotals {
    let timing = decode_spec::<PolicySpec>(policy)
        .ok()
        .and_then(|spec| Timing::of(&spec).ok());
    let first_day = timing.map_or_else(|| since.date_naive().to_string(), |timing| timing.date_of(since));
    let title = title(ResourceType::Policy, &ObjectKey::of(policy));
    let stored = policy.data.pointer("/status/history/days");
    let mut days = stored
        .map_or(Ok(Vec::new()), Vec::<DayTotals>::deserialize)
        .unwrap_or_else(|error| {
            let cause = report::clip(&error.to_string(), 300);
            output::report("warning", &format!("cannot decode the history of {title}: {cause}"));
            Vec::new()
        });
    days.retain(|day| day.date >= first_day);
    PolicyTotals {
        bill: (policy.data.pointer("/status/history/bill")).and_then(|bill| Bill::deserialize(bill).ok()),
        policy: title,
        total: report::sum_of_days(&days),
        days,
    }
}
