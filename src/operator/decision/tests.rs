use kube::api::DynamicObject;
use serde_json::json;

use super::*;
use crate::{engine::CallError, testing::now};

/// Closed at `now`, which is midnight.
const CLOSED_WINDOW: &str = "windows: [{schedule: '0 12 * * *', duration: 1h}]";

/// A run whose spec has the fields in `run`, and its policy, if any, with the fields in `policy`.
fn context(run: &str, policy: Option<&str>) -> RunContext {
    let object = |spec: String| -> DynamicObject {
        serde_saphyr::from_str(&format!("{{metadata: {{name: p}}, spec: {spec}}}")).unwrap()
    };
    let policy = policy.map(|fields| Arc::new(object(format!("{{strategies: [], {fields}}}")).into()));
    let run = RunEntry::of(&object(format!("{{policyRef: {{name: p}}, {run}}}")));
    RunContext {
        run: Some(Arc::new(run)),
        policy,
        excluded: None,
        since: now(),
    }
}

fn next(context: &RunContext, plan: Option<&str>, minutes: i64) -> String {
    let status = serde_json::from_value(json!({"planId": plan, "startTime": plan.map(|_| now())})).unwrap();
    match context.next(&status, now() + TimeDelta::minutes(minutes)) {
        NextStep::Report(state) => state.reason.to_string(),
        NextStep::Answer(_) => "answer".into(),
        NextStep::DryRun(_) => "plan".into(),
        NextStep::PublishPlan(_) => "publish".into(),
        NextStep::Evict { approved, .. } => if approved { "evict the listed" } else { "evict" }.into(),
    }
}

#[test]
fn the_stricter_of_run_and_policy_wins() {
    for (run, policy, expected) in [
        ("", "", "evict"),
        ("dryRun: true", "", "plan"),
        ("approvedPlan: p1", "mode: DryRun", "plan"),
        ("", "mode: Approve", "publish"),
        ("approvedPlan: p1", "", "publish"),
        ("", "suspend: true", "Suspended"),
        ("", CLOSED_WINDOW, "WaitingForWindow"),
        ("dryRun: true", CLOSED_WINDOW, "plan"),
        ("cancel: true", "", "Cancelled"),
        ("notAfter: '2026-01-31T23:59:59Z'", "", "Expired"),
        ("", "timeZone: Mars/Olympus", "InvalidSpec"),
    ] {
        assert_eq!(
            next(&context(run, Some(policy)), None, 0),
            expected,
            "{run} under {policy}"
        );
    }
}

#[test]
fn only_the_published_plan_can_be_approved_and_not_for_ever() {
    for (run, minutes, expected) in [
        ("", 59, "AwaitingApproval"),
        ("approvedPlan: p2", 0, "AwaitingApproval"),
        ("approvedPlan: p1", 0, "evict the listed"),
        ("", 60, "NotApproved"),
    ] {
        assert_eq!(
            next(&context(run, Some("mode: Approve")), Some("p1"), minutes),
            expected,
            "{run}"
        );
    }
}

#[test]
fn a_missing_policy_is_waited_for_only_before_the_start() {
    let orphan = context("", None);
    let found = [
        next(&orphan, None, 0),
        next(&orphan, None, 1),
        next(&orphan, Some("p1"), 0),
    ];
    assert_eq!(found, ["WaitingForPolicy", "PolicyNotFound", "PolicyDeleted"]);
}

#[test]
fn an_edit_that_makes_the_rules_stricter_stops_a_run() {
    for (run, policy, plan, expected) in [
        ("", "", None, None),
        ("approvedPlan: p1", "mode: Approve", Some("p1"), None),
        ("", "mode: Approve", Some("p1"), Some(Reason::NotApproved)),
        ("", "mode: Approve", None, Some(Reason::PolicyChanged)),
        ("", "mode: DryRun", None, Some(Reason::PolicyChanged)),
        ("", "suspend: true", None, Some(Reason::PolicySuspended)),
        ("", CLOSED_WINDOW, None, Some(Reason::WindowClosed)),
    ] {
        let stop = match context(run, Some(policy)).directive(plan, now()) {
            Directive::Stop(state) => Some(state.reason),
            _ => None,
        };
        assert_eq!(stop, expected, "{run} under {policy}");
    }
}

#[tokio::test]
async fn a_planner_that_panics_fails_a_run_that_is_not_evicting_and_an_outage_does_not() {
    let planner = tokio::task::spawn_blocking(|| panic!("index out of bounds"));
    let panicked = Interrupted::from(planner.await.unwrap_err());
    let outage = Interrupted::Memory(CallError::Unanswered("connection refused".into()));

    let failed = state_after(&panicked, Phase::Pending);
    assert_eq!(failed.reason, Reason::InternalError);
    assert!(failed.message.contains("index out of bounds"), "{}", failed.message);
    assert_eq!(state_after(&outage, Phase::Pending).reason, Reason::WaitingForCluster);
    assert_eq!(state_after(&panicked, Phase::Running).reason, Reason::Running);
}
