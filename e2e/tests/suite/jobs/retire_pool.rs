//! A pool is retired: some nodes by a taint, and later another by a cordon.

use reseat_e2e::*;

use super::{finished_run, installed, patch, run_now, sample};
use crate::scenes::assert_holds;

#[test]
fn a_run_says_which_nodes_are_empty_and_what_holds_the_others_and_comes_again_after_a_cooldown() {
    let cluster = installed();
    cluster.add(
        ["o1", "o2", "o3", "o4"]
            .map(|name| node(name).label("pool", "old"))
            .to_vec(),
    );
    cluster.add(node("n1"));
    cluster.add(vec![
        deployment("shop/web").on(["o1", "o4"]),
        deployment("shop/single").on(["o1"]),
        stateful_set("shop/db").on(["o2"]),
        deployment("shop/agent")
            .pod_spec("tolerations: [operator: Exists]")
            .on(["o3"]),
    ]);
    // Otherwise a replacement might go to the one old node that is still open.
    cluster.kubectl("taint node o4 full:PreferNoSchedule").succeeds();
    cluster
        .kubectl("taint node o1 o2 o3 retiring=true:NoSchedule")
        .succeeds();
    let _operator = cluster.operator().start();

    cluster.kubectl("apply -f").arg(sample("retire-pool")).succeeds();
    let first = finished_run(&cluster, 1);
    first.assert_evicted(2);
    assert_holds(
        first.message("Complete"),
        &["2 nodes are still held by pods;", "1 of 3 nodes to drain is empty"],
    );
    assert_holds(&cluster.kubectl("get cdsr").succeeds(), &["Succeeded NodesHeld"]);
    wait_until("the policy to say so", || {
        cluster.kubectl("get cdsp").succeeds().contains("NodesHeld")
    });
    assert_eq!(first.skipped_pods("LastReadyReplica")[0]["node"], "o2");
    assert_eq!(first.condition("NodesDrained")["reason"], "PodsRemain");
    assert_holds(
        &cluster.reseat("show --policy retire-pool").succeeds(),
        &[
            "Empty: o1",
            "o2 is blocked by - shop/db-0, LastReadyReplica",
            "o3 is blocked by",
            "ToleratesTaint",
        ],
    );

    // No trigger is left that would fire in time.
    let triggers = json!({"interval": "1h", "nodeChanges": false});
    patch(
        &cluster,
        "retire-pool",
        json!({"triggers": triggers, "limits": {"workloadCooldown": "30s"}}),
    );
    cluster
        .kubectl("delete statefulset/db deployment/agent -n shop")
        .succeeds();
    cluster.kubectl("cordon o4").succeeds();
    wait_until("the operator to see the cordon, and the pods to go", || {
        let plan = cluster.reseat("plan --policy retire-pool --server-side -o json").json();
        plan["status"]["drain"]["nodes"] == 4 && plan["status"]["drain"]["empty"].count() >= 3
    });
    let held = run_now(&cluster, "retire-pool");
    held.assert_evicted(0).assert_skipped("Cooldown", 1);

    let retry = finished_run(&cluster, 3);
    assert_eq!(retry.assert_evicted(1)["status"]["trigger"], "Retry");
    assert_eq!(retry["status"]["drain"]["emptyNodes"], json!(["o1", "o2", "o3", "o4"]));
    assert_eq!(retry.condition("NodesDrained")["status"], "True");
    assert_eq!(cluster.spread("shop/web"), [2, 0, 0, 0, 0]);
    wait_until("the emptied nodes to be counted", || {
        cluster.reseat("history -o json").json()["policies"][0]["total"]["nodesEmptied"] == 2
    });
}
