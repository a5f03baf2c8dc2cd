//! A node is hot although all nodes' requests are alike.

use reseat_e2e::*;

use super::{finished_run, installed, patch, run_now, sample};
use crate::scenes::assert_holds;

#[test]
fn the_sample_relieves_a_hot_node() {
    let cluster = installed();
    cluster.add_nodes(3);
    cluster.add(vec![
        deployment("shop/busy").cpu("500m").spread([4]),
        deployment("shop/idle").cpu("500m").spread([0, 4, 4]),
    ]);
    let metrics = MetricsApi::start(&cluster);
    metrics.set_usage("shop/busy", 950, 100);
    metrics.set_usage("shop/idle", 20, 100);
    assert_holds(
        &cluster.reseat("nodes").succeeds(),
        &[
            "it is hot: cpu usage is 95%",
            "hot-nodes.yaml",
            "3 nodes, 1 flagged: n1.",
            "idle, 8 pods cpu: each requests 500m, the busiest uses 20m; try 50m",
        ],
    );

    let _operator = cluster.operator().webhook().start();
    cluster.kubectl("apply -f").arg(sample("hot-nodes")).succeeds();
    finished_run(&cluster, 1).assert_evicted(0);
    assert_holds(
        &cluster.reseat("show").succeeds(),
        &["Real usage before and after", "95% -> 71%"],
    );

    cluster.reset_witness();
    patch(&cluster, "hot-nodes", json!({"mode": "Enforce"}));
    run_now(&cluster, "hot-nodes").assert_evicted(1);
    assert_eq!(
        (
            cluster.spread("shop/busy")[0],
            cluster.witness().fewest_ready("shop/busy")
        ),
        (3, 4)
    );
    wait_until("the node's figure to fall", || {
        cluster.reseat("nodes").succeeds().contains("3 nodes, 0 flagged.")
    });
}
