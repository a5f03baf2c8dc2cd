//! A goal that takes several moves gets out of reach half way.

use super::*;

#[test]
fn packing_stops_once_the_rest_of_the_node_no_longer_fits() {
    let cluster = Cluster::start();
    cluster.add_nodes(2);
    cluster.add(pod("base/anchor").cpu("2").memory("8Gi").on(["n2"]));
    let scheduler = format!("schedulerName: {PACKING_SCHEDULER}");
    let small = |app| {
        deployment(&format!("shop/{app}"))
            .cpu("200m")
            .pod_spec(&scheduler)
            .on(["n1"])
    };
    cluster.add(["a", "b", "c", "d"].map(small).to_vec());
    let proxy = Proxy::start(&cluster);
    let _operator = cluster.operator().through(&proxy).start();
    let scope = cluster.cluster_scope();
    let evictions = proxy.checkpoint();

    let name = scope
        .start_run("{protect: {lastReadyReplica: false}, strategies: [highNodeUtilization: {thresholds: {cpu: 25}}]}");
    let first = evictions.next();
    // This leaves room for three of the four pods.
    cluster.add(pod("base/newcomer").cpu("1400m").on(["n2"]));
    drop((first, evictions));

    let run = scope.finished(&name);
    assert!(run.assert_evicted(1).skipped("NodeNotEmptied") > 0, "{run}");
    assert_promises_kept(&cluster, &[run], |_| 1);
}
