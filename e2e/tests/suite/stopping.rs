//! What keeps a run from starting, and what stops it halfway: windows, approval, time limits and cancellation.

use reseat_e2e::*;

use crate::scenes::{ending, hold_first_move, unbalanced};

const EVEN: &str = "strategies: [removeDuplicates: {}]";

/// A daily window by Tokyo's clock that opened two minutes ago, and closes in so many seconds or, if negative, has closed.
fn window(closes_in: i64) -> String {
    let opened = now(9 * 3600 - 120);
    let [hour, minute, second] = [11, 14, 17].map(|at| opened[at..at + 2].parse::<i64>().expect("a time"));
    let seconds = second + 120 + closes_in;
    format!("{{{EVEN}, timeZone: Asia/Tokyo, windows: [{{schedule: '{minute} {hour} * * *', duration: {seconds}s}}]}}")
}

/// Waits until the run says that it is stopping, lets its first move finish, and checks that no second one was made.
fn stops_after_one_move(scope: &Scope, words: &str, release: impl FnOnce()) -> Run {
    scope.wait_for_run("run", "word of the stop", |run| run.message("Complete").contains(words));
    release();
    let run = scope.finished("run");
    assert_eq!((run.total("evicted"), run.skipped("RunStopped")), (1, 1), "{run}");
    run
}

#[test]
fn a_run_waits_for_its_window_and_stops_when_it_closes() {
    let cluster = unbalanced(&["shop"]);
    let _operator = cluster.operator().start();
    let scope = cluster.cluster_scope();
    scope.apply_policy("even", &window(-60));
    scope.create_run("run", "policyRef: {name: even}");
    let waiting = scope.wait_for_run("run", "the wait", |run| ending(run) == ("Pending", "WaitingForWindow"));
    assert!(waiting.message("Complete").contains("the next opens at"), "{waiting}");
    assert!(cluster.witness().evictions.is_empty());

    let release = hold_first_move(&cluster, "shop/web", || scope.apply_policy("even", &window(3600)));
    scope.apply_policy("even", &window(3));

    let run = stops_after_one_move(&scope, "window closed", release);
    assert_eq!(
        (ending(&run), run.total("moved")),
        (("Succeeded", "WindowClosed"), 1),
        "{run}"
    );
    assert_eq!(run.evicted(), cluster.witness().evicted());
}

#[test]
fn a_timeout_a_cancellation_an_expiry_and_a_suspension_each_stop_a_run_halfway() {
    let cases = [
        (
            "slow",
            "Policy",
            "limits: {runTimeout: 1s}",
            "runTimeout",
            ("Succeeded", "TimedOut"),
        ),
        (
            "cancelled",
            "Run",
            "cancel: true",
            "spec.cancel",
            ("Cancelled", "Cancelled"),
        ),
        (
            "expired",
            "Run",
            "notAfter: '2020-01-01T00:00:00Z'",
            "spec.notAfter",
            ("Cancelled", "Expired"),
        ),
        (
            "suspended",
            "Policy",
            "suspend: true",
            "suspended",
            ("Cancelled", "PolicySuspended"),
        ),
    ];
    let cluster = unbalanced(&cases.map(|case| case.0));
    let _operator = cluster.operator().start();

    for (namespace, noun, edit, words, expected) in cases {
        let (scope, workload) = (cluster.namespace_scope(namespace), format!("{namespace}/web"));
        scope.apply_policy("run", EVEN);
        let release = hold_first_move(&cluster, &workload, || {
            scope.create_run("run", "policyRef: {name: run}")
        });
        cluster
            .api()
            .patch(&scope.path(noun, "run"), json!({"spec": yaml(edit)}));

        let run = stops_after_one_move(&scope, words, release);
        assert_eq!(ending(&run), expected, "{run}");
        assert_eq!(cluster.witness().evictions_of(&workload), 1);
    }

    let scope = cluster.cluster_scope();
    scope.create_run("old", &format!("{{notAfter: '{}', policy: {{{EVEN}}}}}", now(-5)));
    assert_eq!(ending(&scope.finished("old")), ("Cancelled", "Expired"));
    assert_eq!(cluster.witness().evictions.len(), cases.len());
}

#[test]
fn an_approval_covers_the_listed_pods_and_no_others() {
    let cluster = unbalanced(&["shop", "frozen", "gone"]);
    cluster.add(budget("frozen/web", "maxUnavailable: 0"));
    let operator = cluster.operator().start();
    let scope = cluster.cluster_scope();
    scope.apply_policy("even", &format!("{{mode: Approve, {EVEN}}}"));
    scope.create_run("run", "policyRef: {name: even}");
    let plan = scope.wait_for_run("run", "its plan", |run| run.phase() == "AwaitingApproval");
    assert_eq!((plan.total("planned"), plan.total("evicted")), (4, 0), "{plan}");
    let approve = |id: &Value| {
        cluster
            .api()
            .patch(&scope.path("Run", "run"), json!({"spec": {"approvedPlan": id}}))
    };

    approve(&json!("another"));
    let refused = scope.wait_for_run("run", "word of the mismatch", |run| {
        run.message("Complete").contains("another")
    });
    assert_eq!(refused.phase(), "AwaitingApproval");
    assert!(cluster.witness().evictions.is_empty());

    // A fresh plan would now be another, and the process that made the first is gone.
    cluster.kubectl("delete pdb web --namespace frozen").succeeds();
    cluster.kubectl("delete deployment web --namespace gone").succeeds();
    wait_until("the pods to go", || cluster.pods("gone/web").is_empty());
    operator.restart();
    approve(&plan["status"]["planId"]);

    let run = scope.finished("run");
    run.assert_evicted(2)
        .assert_skipped("NotApproved", 2)
        .assert_skipped("Changed", 2);
    let listed: Vec<&str> = plan
        .evicted()
        .into_iter()
        .filter(|pod| pod.starts_with("shop/"))
        .collect();
    assert_eq!(cluster.witness().evicted(), listed);
    assert_eq!(cluster.spread("shop/web"), [2, 2, 2]);

    // A plan that nobody approves gives way to the next run.
    scope.apply_policy(
        "even",
        &format!("{{mode: Approve, limits: {{runTimeout: 2s}}, {EVEN}}}"),
    );
    scope.reconciled_policy("even");
    let names = ["first", "second"];
    names
        .iter()
        .for_each(|name| scope.create_run(name, "policyRef: {name: even}"));
    for run in names.map(|name| scope.finished(name)) {
        assert_eq!(
            (ending(&run), run.total("planned")),
            (("Cancelled", "NotApproved"), 2),
            "{run}"
        );
    }
    assert_eq!(cluster.witness().evictions.len(), 2);
}
