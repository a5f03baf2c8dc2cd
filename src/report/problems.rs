//! The problems of a policy, as a condition and in words.

use chrono::{DateTime, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::set_condition;
use crate::api::Problem;

/// `RemoveDuplicates, PodLifeTime: scope.podSelector matches no pod`
pub fn describe_problem(problem: &Problem) -> String {
    match &problem.strategies[..] {
        [] => problem.message.clone(),
        names => format!("{}: {}", names.join(", "), problem.message),
    }
}

pub fn describe_problems(problems: &[Problem]) -> String {
    problems.iter().map(describe_problem).collect::<Vec<_>>().join("; ")
}

/// The condition is absent while all is well. Its reason is that of the first problem.
pub fn set_degraded(conditions: &mut Vec<Condition>, problems: &[Problem], now: DateTime<Utc>) {
    match problems.first() {
        Some(first) => set_condition(
            conditions,
            "Degraded",
            true,
            &first.reason,
            &describe_problems(problems),
            now,
        ),
        None => conditions.retain(|condition| condition.type_ != "Degraded"),
    }
}
