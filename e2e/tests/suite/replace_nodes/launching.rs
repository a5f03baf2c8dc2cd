//! Nodes that come in time, late, wrong or never, and runs that are approved, interrupted or paused meanwhile.

use std::time::Duration;

use reseat_e2e::*;

use super::{cluster_that_may_replace, fate, launch, placeholders, replacing, unschedulable_placeholder};
use crate::scenes::assert_holds;

#[test]
fn an_approved_plan_waits_for_its_node_through_a_crash_and_keeps_it_until_it_has_pods() {
    let cluster = cluster_that_may_replace();
    let (operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    let name = scope.start_run(&replacing("", "mode: Approve"));
    let planned = scope.wait_for_run(&name, "its plan", |run| run.phase() == "AwaitingApproval");
    assert_eq!((fate(&planned), placeholders(&cluster).len()), (("Planned", ""), 0));
    assert_eq!(planned.evictions()[0]["predicted"], json!(["new-1"]));

    let approval = json!({"spec": {"approvedPlan": planned["status"]["planId"]}});
    cluster.api().patch(&scope.path("Run", &name), approval);
    let asked = unschedulable_placeholder(&cluster);
    operator.signals().kill();
    operator.restart();
    scope.wait_for_run(&name, "its wait", |run| {
        run.message("Complete").contains("waiting for 1 of 1 new node")
    });
    assert_eq!(placeholders(&cluster)[0]["metadata"]["uid"], asked["metadata"]["uid"]);
    assert_eq!(cluster.spread("shop/web"), [1, 0]);

    cluster.kubelets().set_start_delay(Duration::from_secs(2));
    launch(&cluster, "n3", "new");
    wait_until(
        "only a placeholder without requests to keep the node",
        || matches!(&placeholders(&cluster)[..], [only] if only.node() == "n3" && only["status"]["qosClass"] == "BestEffort"),
    );
    let run = scope.finished(&name);

    assert_eq!(
        (fate(run.assert_evicted(2)), placeholders(&cluster).len()),
        (("Launched", ""), 0)
    );
    assert_eq!(["shop/web", "shop/api"].map(|app| cluster.spread(app)), [[0, 0, 1]; 2]);
    assert_eq!(run["status"]["saving"]["achieved"]["perHour"], 0.8);
    assert!(run.evictions().iter().all(|row| row["method"] == "Surge"), "{run}");
    let second = scope.run(&replacing("", ""));
    assert_eq!(second.assert_evicted(0)["status"]["newNodes"], Value::Null);
}

#[test]
fn a_node_that_is_dearer_or_never_comes_is_abandoned_and_its_type_backs_off() {
    let cluster = cluster_that_may_replace();
    let (_operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());

    let name = scope.start_run(&replacing("", ""));
    launch(&cluster, "n3", "dear");
    let dearer = scope.finished(&name);
    assert_eq!(
        (fate(dearer.assert_evicted(0)), placeholders(&cluster).len()),
        (("Abandoned", "Dearer"), 0)
    );
    assert_holds(
        dearer.message("Complete"),
        &["n3 came, a dear that costs 3.00 an hour and not 1.20"],
    );
    cluster.kubectl("delete node n3").succeeds();
    let next = scope.run(&replacing("", ""));
    assert_holds(
        next.strategy_message(0),
        &["size=large is not launched", "backs off until"],
    );

    let never = scope.run(&replacing("launchTimeout: 2s", "").replace("large", "huge"));
    assert_eq!(
        (fate(never.assert_evicted(0)), placeholders(&cluster).len()),
        (("Abandoned", "TimedOut"), 0)
    );
    assert_eq!(cluster.spread("shop/web"), [1, 0]);
}

#[test]
fn no_placeholder_outlives_a_pause_an_undo_or_a_run_that_is_deleted_while_the_operator_is_down() {
    let cluster = cluster_that_may_replace();
    let (operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    let ask = || {
        let name = scope.start_run(&replacing("", ""));
        unschedulable_placeholder(&cluster);
        name
    };
    let all_have_gone = || wait_until("the placeholders to go", || placeholders(&cluster).is_empty());

    let paused = ask();
    cluster.reseat("pause --namespace reseat-system").succeeds();
    all_have_gone();
    cluster.reseat("resume --namespace reseat-system").succeeds();
    assert_eq!(
        fate(scope.finished(&paused).assert_evicted(0)),
        ("Abandoned", "RunStopped")
    );

    let deleted = ask();
    operator.signals().kill();
    cluster.api().delete(&scope.path("Run", &deleted));
    operator.restart();
    all_have_gone();

    ask();
    operator.signals().kill();
    assert_holds(&cluster.reseat("undo").succeeds(), &["done: delete this placeholder"]);
    assert_eq!(placeholders(&cluster).len(), 0);
}
