use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    diagnose::{DrainEffect, explain_drain},
    plan::Interceptor,
    testing::*,
};

/// Each pod's effect and fix when `n1` is drained beside a node of one core.
fn forecast(objects: Vec<Value>, is_intercepted: bool) -> Vec<(DrainEffect, String)> {
    let policy = Arc::new(serde_saphyr::from_str("strategies: [interceptEvictions: {}]").unwrap());
    let interceptors = Vec::from_iter(Interceptor::new((None, "drains".into()), &policy).filter(|_| is_intercepted));
    let cluster = cluster([node("n1", 4000), node("n2", 1000)].into_iter().chain(objects));
    let pods = explain_drain(&cluster, &["n1".into()], &interceptors, now()).pods;
    pods.into_iter()
        .map(|pod| (pod.effect, pod.fix.unwrap_or_default()))
        .collect()
}

#[test]
fn room_on_another_node_is_promised_to_one_replacement_only() {
    let singles = ["api", "web"]
        .map(|app| deployment(app, &["n1"], 600, json!({})))
        .concat();
    let [(waits, fix), (surged, _)] = &forecast(singles, true)[..] else {
        panic!("two pods")
    };
    assert_eq!([*waits, *surged], [DrainEffect::Waits, DrainEffect::Surged]);
    assert!(fix.starts_with("add a node first"), "{fix}");
}

#[test]
fn a_policy_is_advised_only_where_it_would_help() {
    for (objects, effect, advice) in [
        (
            deployment("web", &["n1"], 100, json!({})),
            DrainEffect::GoesDown,
            "interceptEvictions",
        ),
        (
            deployment("web", &["n1", "n2"], 100, json!({})),
            DrainEffect::Dips,
            "interceptEvictions",
        ),
        (
            replica_set("web", &["n1", "n1"], 100, json!({})),
            DrainEffect::GoesDown,
            "interceptEvictions",
        ),
        (
            replica_set("web", &["n1"], 100, json!({})),
            DrainEffect::GoesDown,
            "a second replica",
        ),
    ] {
        let (found, fix) = forecast(objects, false).remove(0);
        assert!(found == effect && fix.contains(advice), "{found:?}: {fix}");
    }
}
