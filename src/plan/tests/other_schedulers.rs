//! No pod is nominated unless its scheduler is built in or listed.

use serde_json::{Value, json};

use super::{Plan, first_skip, nodes, obstacle, plan, planned_goals, routes, tainted};
use crate::testing::{deployment, merged, pod, unschedulable};

const LISTED: &str = "schedulers: [{name: custom, scoring: LeastAllocated}]";

fn custom() -> Value {
    json!({"spec": {"schedulerName": "custom"}})
}

fn nominating(objects: &[Vec<Value>], strategy: &str, placement: &str) -> Plan {
    let policy = format!("{{placement: {{surge: Always, steering: Nominate, {placement}}}, strategies: [{strategy}]}}");
    plan(objects.to_vec(), &policy)
}

#[test]
fn a_strategy_and_a_clean_up_say_what_to_list_under_every_check() {
    let restarted = json!({"status": {"containerStatuses": [{"name": "app", "restartCount": 9}]}});
    let web = deployment("web", &["n1"], 100, merged(custom(), restarted));
    let objects = [tainted("n1", "retiring"), nodes(&["n2"]), web];
    for strategy in [
        "removePodsViolatingNodeTaints: {}",
        "removePodsHavingTooManyRestarts: {podRestartThreshold: 5, requireOtherNode: true}",
    ] {
        for check in ["check: Predict", "check: Fit", "check: None"] {
            let refused = nominating(&objects, strategy, check);
            let skip = first_skip(&refused);
            assert!(routes(&refused).is_empty(), "{strategy}, {check}");
            assert!(skip.starts_with("UnknownScheduler: "), "{strategy}, {check}: {skip}");
            assert!(skip.ends_with("list it in placement.schedulers"), "{skip}");
        }
        assert_eq!(routes(&nominating(&objects, strategy, LISTED)), ["n1>n2"], "{strategy}");
    }
}

#[test]
fn consolidate_empties_no_node_that_holds_a_pod_of_an_unlisted_scheduler() {
    let strategy = "consolidate: {maxUtilization: {cpu: 100}}";
    let objects = [
        nodes(&["n1", "n2"]),
        deployment("web", &["n1"], 100, custom()),
        vec![pod("bare", "bare", "n2", 100)],
    ];
    let refused = nominating(&objects, strategy, "");
    let why = obstacle(&refused, "n1");
    assert!(
        routes(&refused).is_empty() && why.contains("placement.schedulers"),
        "{why}"
    );
    assert_eq!(routes(&nominating(&objects, strategy, LISTED)), ["n1>n2"]);
}

#[test]
fn no_room_is_made_for_a_pending_pod_of_an_unlisted_scheduler() {
    let objects = [
        nodes(&["n1", "n2"]),
        super::two_singles(1500, json!({})),
        vec![merged(unschedulable("db", 3000), custom())],
    ];
    let refused = nominating(&objects, "makeRoom: {}", "");
    let why = obstacle(&refused, "shop/db");
    assert!(
        routes(&refused).is_empty() && why.starts_with("UnknownScheduler: "),
        "{why}"
    );
    assert_eq!(
        planned_goals(&nominating(&objects, "makeRoom: {}", LISTED)),
        ["shop/db"]
    );
}
