//! Pods that stay although a strategy selects them for eviction.

use reseat_e2e::*;

const SCRATCH: &str = "volumes: [{name: scratch, emptyDir: {}}]";

/// Three nodes, of which `n1` gets a taint once the workloads run on it.
fn retiring_node_with(workloads: Vec<Workload>) -> (Cluster, Operator) {
    let cluster = Cluster::start();
    cluster.add_nodes(3);
    cluster.add(workloads);
    cluster.kubectl("taint node n1 retiring=true:NoSchedule").succeeds();
    let operator = cluster.operator().start();
    (cluster, operator)
}

#[test]
fn the_last_ready_replica_stays_until_the_policy_allows_it() {
    let (cluster, _operator) = retiring_node_with(vec![deployment("shop/solo").on(["n1"])]);
    let scope = cluster.namespace_scope("shop");

    scope.apply_policy("retire", "strategies: [removePodsViolatingNodeTaints: {}]");
    scope
        .run_policy("retire")
        .assert_evicted(0)
        .assert_skipped("LastReadyReplica", 1);
    assert!(cluster.witness().evictions.is_empty());

    scope.apply_policy(
        "retire",
        "{protect: {lastReadyReplica: false}, strategies: [removePodsViolatingNodeTaints: {}]}",
    );
    scope.reconciled_policy("retire");
    scope.run_policy("retire").assert_evicted(1);
    assert_eq!(cluster.spread("shop/solo")[0], 0);
}

#[test]
fn an_entry_that_overrides_one_protection_keeps_the_others() {
    let (cluster, _operator) = retiring_node_with(vec![
        deployment("shop/cache").pod_spec(SCRATCH).spread([1, 1, 1]),
        deployment("shop/pair").spread([1, 1, 0]),
        deployment("shop/db").claims("data").spread([1, 1, 1]),
    ]);
    cluster.add(vec![volume("shop/data", None), claim("shop/data")]);

    let run = cluster.cluster_scope().run(
        "
        protect: {minReplicas: 3, pvcs: true}
        strategies:
        - removePodsViolatingNodeTaints: {}
          protect: {localStorage: None}",
    );

    run.assert_evicted(1)
        .assert_skipped("TooFewReplicas", 1)
        .assert_skipped("PersistentVolumeClaim", 1);
    let witness = cluster.witness();
    assert_eq!((witness.evictions_of("shop/cache"), witness.evictions.len()), (1, 1));
}

#[test]
fn every_pod_that_stays_has_its_reason() {
    let pair = |name: &str| deployment(name).spread([1, 1, 0]);
    let evict = "descheduler.alpha.kubernetes.io/evict";
    let stays = [
        ("DaemonSet", daemon_set("shop/agent").replicas(3)),
        ("NoController", pod("shop/bare").on(["n1"])),
        ("UnmovableOwner", job("shop/batch").spread([1, 1, 0])),
        ("LocalStorage", pair("shop/cache").pod_spec(SCRATCH)),
        (
            "Priority",
            pair("kube-system/dns").pod_spec("priorityClassName: system-cluster-critical"),
        ),
        ("OptedOut", pair("shop/vetoed").annotation(evict, "false")),
        (
            "UnknownScheduler",
            pair("shop/exotic").pod_spec("schedulerName: exotic"),
        ),
        ("MultiplePdbs", pair("shop/twice")),
        (
            "NoNodeFits",
            deployment("shop/pinned").claims("local").spread([2, 0, 0]).replicas(2),
        ),
    ];
    let mut workloads: Vec<Workload> = stays.iter().map(|(_, workload)| workload.clone()).collect();
    workloads.push(pair("shop/willing").pod_spec(SCRATCH).annotation(evict, "true"));
    let (cluster, _operator) = retiring_node_with(workloads);
    let mut second_budget = budget("shop/twice", "minAvailable: 1");
    second_budget["metadata"]["name"] = json!("again");
    cluster.add(vec![budget("shop/twice", "maxUnavailable: 1"), second_budget]);
    cluster.add(vec![
        volume("shop/local", Some(("kubernetes.io/hostname", "n1"))),
        claim("shop/local"),
    ]);

    let run = cluster
        .cluster_scope()
        .run("strategies: [removePodsViolatingNodeTaints: {}]");

    run.assert_evicted(1);
    assert_eq!(cluster.witness().evictions_of("shop/willing"), 1);
    for (reason, workload) in &stays {
        let pods = run.skipped_pods(reason);
        let theirs = |pod: &Value| pod["pod"].text().starts_with(&workload.object().name()) && pod["message"] != "";
        assert!(!pods.is_empty() && pods.iter().all(theirs), "{reason} in {run}");
    }
    assert_eq!(run.total("skipped"), 10, "{run}");
}
