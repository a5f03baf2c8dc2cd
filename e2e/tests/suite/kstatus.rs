//! What Flux makes of policies and runs.

use reseat_e2e::*;

use crate::scenes::{hold_first_move, unbalanced};

/// The rules by which kstatus judges a kind that it does not know.
fn kstatus(object: &Value) -> &'static str {
    let holds = |kind| object.condition(kind)["status"] == "True";
    if object["status"]["observedGeneration"] != object["metadata"]["generation"] || holds("Reconciling") {
        "InProgress"
    } else if holds("Stalled") {
        "Failed"
    } else if object.condition("Ready")["status"] == "False" {
        "InProgress"
    } else {
        "Current"
    }
}

#[test]
fn health_follows_the_work_and_each_edit() {
    let cluster = unbalanced(&["shop"]);
    let _operator = cluster.operator().start();
    let shop = cluster.namespace_scope("shop");
    shop.apply_policy("even", "strategies: [removeDuplicates: {}]");

    let release = hold_first_move(&cluster, "shop/web", || {
        shop.create_run("once", "policyRef: {name: even}")
    });
    assert_eq!(kstatus(&shop.get_run("once")), "InProgress");
    release();
    let done = shop.finished("once");
    assert_eq!(kstatus(done.assert_evicted(2)), "Current", "{done}");

    cluster
        .api()
        .patch(&shop.path("Run", "once"), json!({"spec": {"cancel": true}}));
    let edited = shop.wait_for_run("once", "the edit to be seen", |run| kstatus(run) == "Current");
    assert_eq!((edited.phase(), edited.evictions()), ("Succeeded", done.evictions()));

    let schedule = |line: &str| {
        cluster.api().patch(
            &shop.path("Policy", "even"),
            json!({"spec": {"triggers": {"schedule": line}}}),
        );
        kstatus(&shop.reconciled_policy("even"))
    };
    assert_eq!(schedule("61 * * * *"), "Failed");
    assert_eq!(kstatus(&shop.run_policy("even")), "Failed");
    assert_eq!(schedule("1 1 1 1 *"), "Current");

    for object in [shop.policy("even"), edited.0] {
        let ours = object["metadata"]["managedFields"]
            .items()
            .iter()
            .filter(|entry| entry["manager"] == "reseat");
        assert_eq!(
            ours.map(|entry| entry["subresource"].text()).collect::<Vec<_>>(),
            ["status"],
            "{object}"
        );
    }
}
