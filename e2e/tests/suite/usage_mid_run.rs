//! A run that balances on real usage follows the figures as they change.

use std::time::Duration;

use reseat_e2e::*;

use crate::scenes::hold_first_move;

/// Seven of the twelve pods must leave `n1` for it to get under 40%.
const POLICY: &str = "
    strategies:
    - lowNodeUtilization:
        thresholds: {cpu: 20}
        targetThresholds: {cpu: 40}
        metricsUtilization: {source: KubernetesMetrics}";

/// Three nodes of four cores. On `n1`, twelve pods each request and use 300m.
fn overloaded() -> (Cluster, MetricsApi) {
    let cluster = Cluster::start();
    cluster.add_nodes(3);
    cluster.add(deployment("shop/web").cpu("300m").spread([12]));
    let metrics = MetricsApi::start(&cluster);
    metrics.set_usage("shop/web", 300, 64);
    (cluster, metrics)
}

#[test]
fn a_run_outlasts_the_figures_that_it_started_with_and_a_short_outage_of_their_source() {
    let (cluster, metrics) = overloaded();
    // Figures are stale after five minutes, so these are good for ten seconds.
    ["n1", "n2", "n3"].iter().for_each(|node| metrics.age_node(node, 290));
    let _operator = cluster.operator().start();
    let scope = cluster.cluster_scope();

    let release = hold_first_move(&cluster, "shop/web", || {
        scope.create_run("run", &policy_of_run("inFlight: 1"))
    });
    holds_for(Duration::from_secs(11), "one eviction", || {
        cluster.witness().evictions.len() == 1
    });
    metrics.set_down(true);
    release();
    scope.wait_for_run("run", "the outage", |run| {
        run.message("Complete").contains("usage cannot be read")
    });
    metrics.set_down(false);

    scope.finished("run").assert_evicted(7);
    assert_eq!(cluster.spread("shop/web")[0], 5);
}

#[test]
fn a_run_stops_when_its_destinations_turn_busy() {
    let (cluster, metrics) = overloaded();
    let _operator = cluster.operator().start();
    let scope = cluster.cluster_scope();

    let release = hold_first_move(&cluster, "shop/web", || {
        scope.create_run("run", &policy_of_run("inFlight: 1"))
    });
    metrics.set_system_load("n2", 3580);
    metrics.set_system_load("n3", 3580);
    // Longer than the operator relies on figures that it has just read.
    holds_for(Duration::from_secs(5), "one eviction", || {
        cluster.witness().evictions.len() == 1
    });
    release();

    let run = scope.finished("run");
    assert!(run.assert_evicted(1).skipped("WouldNotHelp") > 0, "{run}");
}

#[test]
fn requests_stand_in_when_only_the_nodes_have_figures() {
    let (cluster, metrics) = overloaded();
    metrics.omit_pods();
    let _operator = cluster.operator().start();

    let run = cluster.cluster_scope().run(POLICY);

    run.assert_evicted(7);
    assert_eq!(cluster.spread("shop/web")[0], 5);
    assert!(run.strategy_message(0).contains("their requests are used"), "{run}");
}

fn policy_of_run(limits: &str) -> String {
    let mut policy = yaml(POLICY);
    policy["limits"] = yaml(limits);
    json!({"policy": policy}).to_string()
}
