//! The annotations by which a workload or a namespace says when and how its pods move. It is now Sunday, 1 February 2026,
//! at midnight in UTC.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::{Fixture, first_skip, nodes, tainted};
use crate::{
    api::Method,
    plan::Plan,
    testing::{NAMESPACE, deployment, merged, now},
    timing::format_time,
};

/// As the API server has an object whose annotations were written so many hours ago.
fn annotated(annotations: &[(&str, &str)], hours_ago: i64) -> Value {
    let values = annotations
        .iter()
        .map(|(key, value)| (format!("reseat.dev/{key}"), json!(value)));
    let owned = annotations
        .iter()
        .map(|(key, _)| (format!("f:reseat.dev/{key}"), json!({})));
    let fields = json!({"f:metadata": {"f:annotations": Value::from_iter(owned)}});
    let entries = json!([
        {"time": now() - TimeDelta::hours(hours_ago), "fieldsV1": fields},
        {"time": now(), "fieldsV1": {"f:spec": {}}},
    ]);
    json!({"metadata": {"annotations": Value::from_iter(values), "managedFields": entries}})
}

/// One of `web`'s two pods must leave n1. `fields` are further ones of the policy.
fn plan_with(workload: Value, namespace: Value, fields: &str) -> Plan {
    let mut web = deployment("web", &["n1", "n2"], 100, json!({}));
    let owner = merged(web.pop().unwrap(), workload);
    let namespace = merged(json!({"kind": "Namespace", "metadata": {"name": NAMESPACE}}), namespace);
    let objects = [
        tainted("n1", "retiring"),
        nodes(&["n2", "n3"]),
        web,
        vec![owner, namespace],
    ];
    Fixture::new(
        objects,
        &format!("{{strategies: [removePodsViolatingNodeTaints: {{}}], {fields}}}"),
    )
    .plan()
}

/// `moves`, or the reason why the pod stays and when a run is due again.
fn verdict(plan: &Plan) -> String {
    match plan.skips.first() {
        Some(skip) => format!(
            "{} {}",
            skip.refusal.reason,
            plan.retry_after.map(format_time).unwrap_or_default()
        ),
        None => "moves".repeat(plan.moves.len()),
    }
}

#[test]
fn a_freeze_or_a_window_keeps_the_pods_for_no_longer_than_the_policy_allows() {
    let (week, none) = (
        "protect: {maxFreeze: 168h, maxWindowWait: 168h}",
        "protect: {maxFreeze: 0s, maxWindowWait: 0s}",
    );
    for (key, value, hours_ago, fields, expected) in [
        (
            "freeze-until",
            "2026-02-03T07:00:00+01:00",
            1,
            "",
            "Frozen 2026-02-03T06:00:01Z",
        ),
        ("freeze-until", " 2026-02-01 ", 1, "", "Frozen 2026-02-02T00:00:01Z"),
        ("freeze-until", "2026-01-31T23:59:59Z", 1, "", "moves"),
        ("freeze-until", "2099-01-01", 0, "", "Frozen 2026-03-04T00:00:01Z"),
        ("freeze-until", "2099-01-01", 24, week, "Frozen 2026-02-07T00:00:01Z"),
        ("freeze-until", "2099-01-01", 169, week, "moves"),
        ("freeze-until", "2099-01-01", 0, none, "moves"),
        ("freeze-until", "", 0, "", "moves"),
        ("window", "0 22 * * * for 6h", 999, "", "moves"),
        (
            "window",
            "0 2 * * 1-5 for 4h in Europe/Berlin",
            999,
            week,
            "OutsideWindow 2026-02-02T01:00:01Z",
        ),
        ("window", "0 2 * * 1 for 1h; @daily for 30m", 999, "", "moves"),
        (
            "window",
            "0 2 1 7 * for 4h",
            24,
            week,
            "OutsideWindow 2026-02-07T00:00:01Z",
        ),
        ("window", "0 2 1 7 * for 4h", 169, week, "moves"),
        ("window", "0 2 * * * for 4h", 0, none, "moves"),
    ] {
        let annotation = annotated(&[(key, value)], hours_ago);
        for (workload, namespace) in [(annotation.clone(), json!({})), (json!({}), annotation)] {
            assert_eq!(
                verdict(&plan_with(workload, namespace, fields)),
                expected,
                "{key}: {value}, {fields}"
            );
        }
    }
}

#[test]
fn what_cannot_be_read_protects_for_a_day_and_names_the_cause() {
    let long = "x".repeat(600);
    for (key, value, cause) in [
        ("freeze-until", "next monday", "neither a date nor a time with a zone"),
        (
            "freeze-until",
            "2026-02-03T07:00:00",
            "neither a date nor a time with a zone",
        ),
        ("freeze-until", &long, "longer than 512 bytes"),
        ("window", "22:00-04:00", "a cron line, then `for`"),
        ("window", "0 22 * * * for 1d", "is not a duration"),
        ("window", "0 22 * * * for 1s", "at least 10m"),
        ("window", "0 22 * * * for 6h in Berlin", "is not an IANA time zone"),
        ("window", "0 0 31 2 * for 6h", "matches no real date"),
        ("surge-only", "yes", "neither true nor false"),
    ] {
        let after = |hours| plan_with(annotated(&[(key, value)], hours), json!({}), "");
        assert_eq!(
            verdict(&after(23)),
            "UnreadableAnnotation 2026-02-01T01:00:01Z",
            "{value}"
        );
        assert!(first_skip(&after(23)).contains(cause), "{}", first_skip(&after(23)));
        assert_eq!(verdict(&after(24)), "moves", "{value}");
    }
}

#[test]
fn surge_only_makes_a_move_a_surge_or_else_prevents_it() {
    let methods = |fields| {
        let plan = plan_with(annotated(&[("surge-only", "True")], 1), json!({}), fields);
        (
            Vec::from_iter(plan.moves.iter().map(|step| step.method)),
            first_skip(&plan),
        )
    };
    assert_eq!(methods("placement: {surge: WhenNeeded}").0, [Method::Surge]);
    assert_eq!(methods("protect: {surgeOnly: false}").0, [Method::EvictFirst]);
    let refusal = "SurgeOnly: Deployment/web is annotated reseat.dev/surge-only; \
                   placement.surge: WhenNeeded would start its replacement first";
    assert_eq!(methods(""), (vec![], refusal.to_owned()));
    let recreated = merged(
        annotated(&[("surge-only", "true")], 1),
        json!({"spec": {"strategy": {"type": "Recreate"}}}),
    );
    let plan = plan_with(recreated, json!({}), "placement: {surge: Always}");
    assert!(first_skip(&plan).ends_with("a surge is impossible, since Deployment/web has the strategy Recreate"));
}

#[test]
fn a_workload_overrides_its_namespace_except_for_a_freeze() {
    let workload = [
        ("window", "0 0 * * * for 1h"),
        ("surge-only", "false"),
        ("freeze-until", "2020-01-01"),
    ];
    let under = |namespace| verdict(&plan_with(annotated(&workload, 1), annotated(namespace, 1), ""));
    assert_eq!(
        under(&[("window", "0 9 * * * for 1h"), ("surge-only", "true")]),
        "moves"
    );
    assert_eq!(under(&[("freeze-until", "2026-02-01")]), "Frozen 2026-02-02T00:00:01Z");
}

#[test]
fn a_copy_that_stays_on_the_replica_set_does_not_count() {
    let mut web = deployment("web", &["n1", "n2"], 100, json!({}));
    web[2] = merged(web[2].take(), annotated(&[("freeze-until", "2099-01-01")], 1));
    let objects = [tainted("n1", "retiring"), nodes(&["n2", "n3"]), web];
    assert_eq!(
        verdict(&Fixture::new(objects, "strategies: [removePodsViolatingNodeTaints: {}]").plan()),
        "moves"
    );
}
