//! What a policy has achieved, and who moved a pod.

use reseat_e2e::*;

use super::{finished_run, installed, patch, run_now, sample};
use crate::scenes::{add_tenant, assert_holds};

#[test]
fn idle_runs_push_out_neither_the_totals_nor_the_record_of_a_move() {
    let cluster = installed();
    cluster.add(vec![node("n1").zone("a"), node("n2").zone("a")]);
    cluster.add(deployment("shop/web").on(["n1", "n1"]));
    add_tenant(&cluster, "shop");
    cluster.kubectl("apply -f").arg(sample("rebalance")).succeeds();
    patch(&cluster, "rebalance", json!({"mode": "Enforce", "historyLimit": 1}));
    let operator = cluster.operator().webhook().start();
    let moving = finished_run(&cluster, 1);
    let (row, total) = (&moving.assert_evicted(1).evictions()[0], || {
        let total = &cluster.reseat("history -o json").json()["policies"][0]["total"];
        ["runs", "moves", "violationsLeft"].map(|name| total[name].count())
    });

    for runs in [2, 3] {
        cluster
            .kubectl(&format!("label node n1 --overwrite change={runs}"))
            .succeeds();
        wait_until("an idle run to be counted", || total() == [runs, 1, 0]);
    }
    let names = || cluster.kubectl("get cdsr -o name").succeeds();
    wait_until("the first idle run to be pruned", || names().lines().count() == 2);
    assert_holds(&names(), &[&moving.name()]);

    // The pod has gone, and is found by its own name, its replacement's and its workload's.
    let (pod, replacement) = (row["pod"].text(), row["replacement"].text());
    for subject in [
        format!("--pod {pod}"),
        format!("--pod {replacement}"),
        "--workload deploy/web -n shop".into(),
    ] {
        let answer = cluster.reseat(&format!("history {subject}")).succeeds();
        assert_holds(
            &answer,
            &[
                pod,
                "n1 -> n2",
                "ClusterDeschedulingPolicy rebalance",
                "2 of 2 replicas run on n1",
            ],
        );
        assert!(!answer.contains("Event"), "{answer}");
    }
    assert_holds(
        &cluster.reseat("history --workload shop/cart").succeeds(),
        &["Found no move"],
    );
    // A user who may only read cannot ask the operator, and learns the same from the Events.
    cluster
        .kubectl("create rolebinding viewer --clusterrole view --user viewer -n shop")
        .succeeds();
    wait_until("the viewer's role", || {
        crate::packaging::may(&cluster, "viewer", "list deschedulingruns -n shop")
    });
    assert_holds(
        &cluster.reseat("history --workload web --as viewer -n shop").succeeds(),
        &[
            "of policy rebalance evicted web-",
            "2 of 2 replicas",
            "annotate the workload with reseat.dev/window",
        ],
    );

    // Neither a restart nor the deletion of its runs changes what was counted.
    operator.restart();
    run_now(&cluster, "rebalance");
    wait_until("the run to be counted", || total()[0] >= 4);
    cluster.kubectl("delete cdsr --all").succeeds();
    assert_eq!(total(), [4, 1, 0]);
    assert_holds(
        &cluster.reseat("history --policy rebalance").succeeds(),
        &["Total 4 0 1 0"],
    );
}
