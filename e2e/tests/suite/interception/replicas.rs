//! The leader goes in the middle of a drain.

use std::{thread, time::Duration};

use reseat_e2e::*;

use super::{INTERCEPT, WEBHOOK_CONFIGURATION, drain, finished_runs, intercepting, requests};
use crate::surge::{assert_nothing_left, is_released};

/// Drains `n1`, and has `lose_leader` called once a surge has begun. `n2` is drained from then on.
fn drain_without_a_dip(cluster: &Cluster, lose_leader: impl FnOnce()) {
    let workloads = [
        ("shop/web", vec!["n1"]),
        ("shop/api", vec!["n1", "n1"]),
        ("shop/cart", vec!["n2"]),
    ];
    cluster.add(Vec::from_iter(
        workloads.iter().map(|(name, nodes)| deployment(name).on(nodes)),
    ));
    cluster.kubectl("cordon n2").succeeds();
    cluster.kubelets().set_start_delay(Duration::from_secs(2));
    let (scope, cart) = (cluster.cluster_scope(), cluster.pods("shop/cart")[0].name());
    scope.apply_policy("drains", INTERCEPT);
    scope.wait_until_ready("drains");
    cluster.reset_witness();

    thread::scope(|threads| {
        let draining = threads.spawn(|| drain(cluster, "n1").succeeds());
        wait_until("a surge", || cluster.pods("shop/web").iter().any(is_released));
        lose_leader();
        // Without a pause, so that it would find any moment at which nobody answers.
        while cluster.evict(&cart).is_err_and(|error| error.code == 429) {}
        draining.join().expect("the drain");
    });

    let (runs, witness) = (finished_runs(&scope), cluster.witness());
    let outcomes: Vec<&str> = runs
        .iter()
        .flat_map(requests)
        .map(|request| request["outcome"].text())
        .collect();
    assert_eq!(
        outcomes,
        ["Surged"; 4],
        "{}",
        json!(Vec::from_iter(runs.iter().map(|run| &run["status"])))
    );
    for (name, nodes) in workloads {
        assert_eq!(
            (witness.fewest_ready(name), cluster.spread(name)),
            (nodes.len(), vec![0, 0, nodes.len()]),
            "{name}"
        );
    }
    assert_nothing_left(cluster);
}

#[test]
fn a_standby_holds_the_evictions_when_the_leader_is_killed_and_finishes_the_drain() {
    let cluster = intercepting();
    let replica = || cluster.operator().webhook().args("--leader-elect").start();
    let (leader, standby) = (replica(), replica());

    drain_without_a_dip(&cluster, || leader.signals().kill());

    assert!(standby.reports("reseat_leader 1"));
}

#[test]
fn a_leader_that_is_evicted_hands_its_surges_over_and_the_last_replica_removes_the_webhook() {
    let cluster = intercepting();
    let port = cluster.route_webhook_service_to_loopback();
    let replica = |ip| cluster.operator().replica_at(ip, &port).start();
    // The Service leads only to the standby, which passes the reviews on.
    let (leader, standby) = (replica("127.0.0.2"), replica("127.0.0.1"));

    drain_without_a_dip(&cluster, || {
        assert!(leader.metric("reseat_eviction_reviews_total{answer=\"Held\"}") > 0.0);
        leader.signals().send("TERM");
    });

    assert!(leader.wait_for_exit().success());
    assert!(
        finished_runs(&cluster.cluster_scope())
            .iter()
            .all(|run| run.total("rolledBack") == 0)
    );
    standby.terminate();
    assert_eq!(cluster.api().find(WEBHOOK_CONFIGURATION), None);
}
