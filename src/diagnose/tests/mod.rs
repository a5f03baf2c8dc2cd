//! The rules in small. The end-to-end tests hold the same answers against a real scheduler.

mod drain;
mod pending;
mod scale_down;
mod suggest;
mod usage;

use serde_json::{Value, json};

use crate::{
    api::Policy,
    cluster::{Cluster, Usage},
    plan::{Allowance, History, Request},
    testing::now,
};

/// Asks about a cluster by a policy with the default settings.
fn ask<T>(cluster: &Cluster, question: impl FnOnce(&Request<'_>) -> T) -> T {
    let (policy, usage, history) = (&policy(json!({})), &Usage::default(), &History::default());
    question(&Request {
        cluster,
        policy,
        namespaces: None,
        now: now(),
        usage,
        history,
        allowance: Allowance::UNLIMITED,
    })
}

fn policy(mut spec: Value) -> Policy {
    spec["strategies"] = json!([{"removeDuplicates": {}}]);
    serde_json::from_value(spec).unwrap()
}
