//! consolidate by the figures of a metrics API, and by the peaks that a real Prometheus gives.

use reseat_e2e::*;

use super::{cluster_for_directed_moves, directed, goals};

/// `web` on n1 could join a pod on n2 that cannot move. Both request little.
fn two_nodes() -> Cluster {
    let cluster = cluster_for_directed_moves();
    cluster.add_nodes(2);
    cluster.add(vec![
        deployment("shop/web").cpu("100m").on(["n1"]),
        pod("shop/bare").cpu("100m").on(["n2"]),
    ]);
    cluster
}

fn obstacle(run: &Run) -> &str {
    let skipped = goals(run.assert_evicted(0), "Skipped");
    skipped.iter().find(|goal| goal["subject"] == "n1").unwrap()["message"].text()
}

#[test]
fn no_pod_is_packed_onto_a_hot_node() {
    let cluster = two_nodes();
    let metrics = MetricsApi::start(&cluster);
    metrics.set_usage("shop/web", 1000, 100);
    metrics.set_usage("shop/bare", 10, 100);
    metrics.set_system_load("n2", 2500);
    let (_operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());

    let refused = scope.run(&directed("consolidate: {}", ""));
    assert!(obstacle(&refused).contains("real usage"), "{refused}");
    scope
        .run(&directed("consolidate: {maxUsage: {cpu: 95}}", ""))
        .assert_evicted(1);
}

#[test]
fn each_workloads_peak_counts_and_a_query_without_workloads_empties_nothing() {
    let cluster = two_nodes();
    let prometheus = Prometheus::start(&cluster);
    prometheus.set_loads(&[("web", 2.0), ("bare", 1.0)]);
    let (_operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    let with_query = |query: &str| {
        let peaks = format!("peakUsage: {{cpu: {{url: '{}', query: '{query}'}}}}", prometheus.url());
        scope.run(&directed(&format!("consolidate: {{{peaks}}}"), ""))
    };
    let by_workload = r#"label_replace(max_over_time(node_load[7d]), "workload", "$1", "instance", "(.*)")"#;
    let peaks = format!(r#"label_replace({by_workload}, "namespace", "shop", "", "")"#);

    let unlabelled = with_query("node_load");
    let problem = unlabelled.assert_evicted(0)["status"]["problems"][0]["message"].text();
    assert!(problem.contains("the labels namespace and workload"), "{unlabelled}");
    let refused = with_query(&format!("{peaks} * 1.1"));
    assert!(obstacle(&refused).contains("real usage"), "{refused}");
    with_query(&peaks).assert_evicted(1);
}
