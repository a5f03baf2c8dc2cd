//! The strategies that `moves` does not cover, each against the real scheduler.

use reseat_e2e::*;

/// Runs these settings twice without a cooldown: the first run evicts `count` pods and misses none, the second nothing.
#[track_caller]
fn settles_after(count: u64, cluster: &Cluster, scope: &Scope, settings: &str) -> Run {
    cluster.reset_witness();
    let policy = format!("{{limits: {{workloadCooldown: 0s}}, {settings}}}");
    let run = scope.run(&policy);
    run.assert_evicted(count);
    assert_eq!(run.total("moved"), count, "{run}");
    scope.run(&policy).assert_evicted(0);
    let witness = cluster.witness();
    assert_eq!(run.evicted(), witness.evicted());
    assert!(witness.unschedulable.is_empty(), "{witness:?}");
    run
}

#[test]
fn low_node_utilization_relieves_a_busy_node_by_fixed_or_by_deviation_thresholds() {
    let cluster = Cluster::start();
    let pools = ["fixed", "fixed", "fixed", "mean", "mean", "mean"];
    cluster.add(
        pools
            .iter()
            .zip(1..)
            .map(|(pool, n)| node(&format!("n{n}")).label("pool", pool))
            .collect::<Vec<_>>(),
    );
    let web = |pool: &str| deployment(&format!("{pool}/web")).cpu("600m").requires("pool", pool);
    cluster.add(vec![
        web("fixed").spread([6, 2, 0]),
        web("mean").spread([0, 0, 0, 5, 1, 0]),
    ]);
    let _operator = cluster.operator().start();
    let balance = |pool: &str, count: u64, thresholds: &str| {
        let settings = format!(
            "scope: {{nodeSelector: {{matchLabels: {{pool: {pool}}}}}}}, strategies: [lowNodeUtilization: {thresholds}]"
        );
        settles_after(count, &cluster, &cluster.cluster_scope(), &settings);
        cluster.spread(&format!("{pool}/web"))
    };

    let fixed = balance("fixed", 3, "{thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}");
    assert_eq!(fixed.iter().max(), Some(&3), "{fixed:?}");
    let mean = balance(
        "mean",
        3,
        "{useDeviationThresholds: true, thresholds: {cpu: 10}, targetThresholds: {cpu: 10}}",
    );
    assert_eq!(mean, [0, 0, 0, 2, 2, 2]);
}

#[test]
fn high_node_utilization_empties_nodes_only_under_a_scheduler_that_packs() {
    let cluster = Cluster::start();
    cluster.add_nodes(3);
    let _operator = cluster.operator().start();
    cluster.add(pod("base/anchor").cpu("2").memory("8Gi").on(["n2"]));
    let small = |namespace: &str, scheduler: &str| {
        let placed = [("a", "n1"), ("b", "n1"), ("c", "n3")].map(|(name, node)| {
            let workload = deployment(&format!("{namespace}/{name}")).cpu("400m").memory("1600Mi");
            workload.pod_spec(&format!("schedulerName: {scheduler}")).on([node])
        });
        cluster.add(placed.to_vec());
    };
    let pack = "protect: {lastReadyReplica: false}, strategies: [highNodeUtilization: {thresholds: {cpu: 25}}]";

    // The default scheduler would send each pod to a node that is being emptied.
    small("spread", "default-scheduler");
    let futile = settles_after(0, &cluster, &cluster.cluster_scope(), pack);
    assert!(futile.total("skipped") > 0, "{futile}");
    cluster
        .kubectl("delete deployments --all --namespace spread")
        .succeeds();
    wait_until("the pods to go", || {
        cluster.api().list("/api/v1/namespaces/spread/pods").is_empty()
    });

    small("packed", PACKING_SCHEDULER);
    settles_after(3, &cluster, &cluster.cluster_scope(), pack);
    for workload in ["packed/a", "packed/b", "packed/c"] {
        assert_eq!(cluster.spread(workload), [0, 1, 0], "{workload}");
    }
}

#[test]
fn anti_affinity_and_preferred_node_affinity_are_fixed() {
    let cluster = Cluster::start();
    cluster.add(vec![node("n1"), node("n2"), node("n3").label("disk", "ssd")]);
    let term = "{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}";
    let hard = format!("affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}");
    let soft = format!(
        "affinity: {{podAntiAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: [{{weight: 50, podAffinityTerm: {term}}}]}}}}"
    );
    let fond = "
        affinity:
          nodeAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 50, preference: {matchExpressions: [{key: disk, operator: In, values: [ssd]}]}}";
    cluster.add(vec![
        deployment("hard/web").pod_spec(&hard).spread([2, 1, 0]),
        deployment("soft/web").pod_spec(&soft).spread([2, 1, 0]),
        deployment("fond/web").pod_spec(fond).spread([1, 1, 0]),
    ]);
    let _operator = cluster.operator().start();
    let scope = cluster.cluster_scope();

    settles_after(
        1,
        &cluster,
        &scope,
        "strategies: [removePodsViolatingInterPodAntiAffinity: {}]",
    );
    assert_eq!(
        (cluster.spread("hard/web"), cluster.spread("soft/web")),
        (vec![1, 1, 1], vec![2, 1, 0])
    );

    settles_after(
        1,
        &cluster,
        &scope,
        "strategies: [removePodsViolatingInterPodAntiAffinity: {includePreferred: true}]",
    );
    assert_eq!(cluster.spread("soft/web"), [1, 1, 1]);

    let preferred = "{nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]}";
    settles_after(
        2,
        &cluster,
        &scope,
        &format!("strategies: [removePodsViolatingNodeAffinity: {preferred}]"),
    );
    assert_eq!(cluster.spread("fond/web"), [0, 0, 2]);
}

#[test]
fn topology_spread_is_restored_for_hard_and_then_for_soft_constraints() {
    let cluster = Cluster::start();
    cluster.add(vec![node("n1").zone("a"), node("n2").zone("b"), node("n3").zone("c")]);
    let web = |namespace: &str, when: &str| {
        deployment(&format!("{namespace}/web"))
            .spread([4, 2, 0])
            .pod_spec(&format!(
                "
            topologySpreadConstraints:
            - maxSkew: 1
              topologyKey: topology.kubernetes.io/zone
              whenUnsatisfiable: {when}
              labelSelector: {{matchLabels: {{app: web}}}}
              matchLabelKeys: [pod-template-hash]"
            ))
    };
    cluster.add(vec![web("hard", "DoNotSchedule"), web("soft", "ScheduleAnyway")]);
    let _operator = cluster.operator().start();
    let scope = cluster.cluster_scope();

    settles_after(
        2,
        &cluster,
        &scope,
        "strategies: [removePodsViolatingTopologySpreadConstraint: {}]",
    );
    assert_eq!(
        (cluster.spread("hard/web"), cluster.spread("soft/web")),
        (vec![2, 2, 2], vec![4, 2, 0])
    );

    let soft = "strategies: [removePodsViolatingTopologySpreadConstraint: {constraints: [ScheduleAnyway]}]";
    settles_after(2, &cluster, &scope, soft);
    assert_eq!(cluster.spread("soft/web"), [2, 2, 2]);
}

#[test]
fn pod_life_time_reaches_stuck_pods_anywhere_and_paces_healthy_ones() {
    let cluster = Cluster::start();
    cluster.add(vec![node("n1"), node("n2").not_ready()]);
    cluster.kubelets().start_as("stuck/pulling", Behaviour::NeverStarts);
    cluster.add(vec![
        deployment("stuck/pulling").on(["n2"]),
        deployment("stuck/huge").cpu("64").pending(),
        deployment("stuck/healthy").on(["n1"]),
        deployment("old/web").spread([3]),
    ]);
    let _operator = cluster.operator().start();

    // The replacements are Pending too, and the run must not go on to them.
    let stuck = cluster
        .namespace_scope("stuck")
        .run("strategies: [podLifeTime: {states: [Pending]}]");
    stuck.assert_evicted(2);
    let witness = cluster.witness();
    assert_eq!(
        (
            witness.evictions_of("stuck/pulling"),
            witness.evictions_of("stuck/huge")
        ),
        (1, 1)
    );

    let old = cluster.namespace_scope("old");
    old.run("strategies: [podLifeTime: {maxPodLifeTimeSeconds: 3600}]")
        .assert_evicted(0);
    let originals = cluster.pods("old/web");
    wait_until("the pods to age", || {
        originals
            .iter()
            .all(|pod| *pod["metadata"]["creationTimestamp"].text() < *now(-2))
    });
    let run = old.run("strategies: [podLifeTime: {maxPodLifeTimeSeconds: 1}]");
    run.assert_evicted(3);
    assert_eq!(run.evicted(), originals.iter().map(Json::name).collect::<Vec<_>>());
    assert_eq!(run.total("cameBack"), 0, "returning to the only node is no miss: {run}");
    assert_eq!(cluster.witness().most_down("old/web"), 1);
}

#[test]
fn crashing_and_failed_pods_are_cleaned_up_on_a_single_node() {
    let cluster = Cluster::start();
    cluster.add_nodes(1);
    cluster.add(vec![
        deployment("shop/web").replicas(3),
        deployment("shop/worker").replicas(2),
        pod("shop/bare"),
    ]);
    let names = |workload: &str| cluster.pods(workload).iter().map(Json::name).collect::<Vec<_>>();
    let (web, workers) = (names("shop/web"), names("shop/worker"));
    let out_of_memory = Behaviour::Failed {
        reason: "OOMKilled",
        exit_code: 137,
    };
    cluster.kubelets().turn(&web[0], Behaviour::Crashing { restarts: 7 });
    cluster.kubelets().turn(&web[1], Behaviour::Crashing { restarts: 4 });
    cluster.kubelets().turn(&workers[0], out_of_memory);
    cluster.kubelets().turn(
        &workers[1],
        Behaviour::Failed {
            reason: "Error",
            exit_code: 1,
        },
    );
    cluster.kubelets().turn("shop/bare", out_of_memory);
    let _operator = cluster.operator().start();
    let scope = cluster.namespace_scope("shop");

    scope
        .run("strategies: [removePodsHavingTooManyRestarts: {podRestartThreshold: 5, requireOtherNode: true}]")
        .assert_evicted(0);
    let restarts = scope.run("strategies: [removePodsHavingTooManyRestarts: {podRestartThreshold: 5}]");
    assert_eq!(restarts.assert_evicted(1).evicted(), [&web[0]]);

    let failed = "strategies: [removeFailedPods: {minPodLifetimeSeconds: 0, reasons: [OOMKilled]}]";
    let run = scope.run(&format!("{{{failed}}}"));
    assert_eq!(
        run.assert_evicted(1).assert_skipped("NoController", 1).evicted(),
        [&workers[0]]
    );
    assert_eq!(run.evictions()[0]["outcome"], "Removed");
    scope
        .run(&format!("{{protect: {{failedBarePods: false}}, {failed}}}"))
        .assert_evicted(1);

    assert_eq!(cluster.witness().evicted(), ["shop/bare", &web[0], &workers[0]]);
}
