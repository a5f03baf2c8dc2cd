//! What one run leaves to the next, across restarts: back-offs, cooldowns and rates.

use reseat_e2e::*;

use crate::scenes::{ending, unbalanced};

#[test]
fn repeated_misses_stop_a_run_and_their_workloads_back_off() {
    let cluster = Cluster::start();
    cluster.add_nodes(3);
    // `Fit` does not ask where the scheduler would put a pod, and these are drawn back to n1.
    let homesick = "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100,
        preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n1]}]}}]}}";
    let workloads = ["shop/a", "shop/b", "shop/c", "shop/d", "shop/e"];
    cluster.add(
        workloads
            .map(|name| deployment(name).pod_spec(&format!("{{{homesick}}}")).spread([2]))
            .to_vec(),
    );
    let operator = cluster.operator().start();
    let scope = cluster.namespace_scope("shop");
    let policy = "{limits: {workloadCooldown: 0s}, placement: {check: Fit}, strategies: [removeDuplicates: {}]}";

    let first = scope.run(policy);
    assert_eq!(ending(&first), ("Failed", "RepeatedMisses"), "{first}");
    assert_eq!((first.total("evicted"), first.total("cameBack")), (3, 3), "{first}");
    let witness = cluster.witness();
    for spared in workloads.iter().filter(|workload| witness.evictions_of(workload) == 0) {
        assert!(
            first
                .skipped_pods("RunStopped")
                .iter()
                .any(|skip| skip["pod"].text().starts_with(spared)),
            "{first}"
        );
    }
    wait_until("a warning on the run", || {
        let events = cluster.events("DeschedulingRun", first["metadata"]["name"].text());
        events
            .iter()
            .any(|event| event["reason"] == "CameBack" && event["note"].text().contains("left alone for 10m"))
    });

    operator.restart();
    let second = scope.run(policy);
    assert!(second.assert_evicted(2).skipped("BackingOff") >= 3, "{second}");
    scope.run(policy).assert_evicted(0);
    let witness = cluster.witness();
    assert!(
        workloads.iter().all(|workload| witness.evictions_of(workload) == 1),
        "{witness:?}"
    );

    cluster
        .kubectl("delete configmap reseat-memory --namespace reseat-system")
        .succeeds();
    scope.create_run("afresh", &format!("{{dryRun: true, policy: {policy}}}"));
    assert_eq!(scope.finished("afresh").total("planned"), 5);
}

#[test]
fn a_cooldown_binds_every_policy_and_a_rate_binds_its_own() {
    let cluster = unbalanced(&["cooling"]);
    cluster.add(deployment("rated/web").spread([6, 0, 0]));
    let operator = cluster.operator().start();
    let [cooling, rated] = ["cooling", "rated"].map(|name| cluster.namespace_scope(name));
    let policy = |limits: &str| format!("{{limits: {{{limits}}}, strategies: [removeDuplicates: {{}}]}}");
    let hourly = policy("workloadCooldown: 0s, rate: {evictions: 3, per: 1h}");
    rated.apply_policy("hourly", &hourly);
    rated.apply_policy("other", &hourly);

    cooling.run(&policy("total: 1")).assert_evicted(1);
    let limited = rated.run_policy("hourly");
    assert!(
        limited.assert_evicted(3).skipped_pods("LimitReached")[0]["message"]
            .text()
            .contains("3 evictions per 1h")
    );
    operator.restart();

    assert!(rated.run_policy("hourly").assert_evicted(0).skipped("LimitReached") > 0);
    assert!(
        cluster
            .cluster_scope()
            .run(&policy(""))
            .assert_evicted(0)
            .skipped("Cooldown")
            >= 2
    );
    assert_eq!(cluster.witness().evictions.len(), 4);

    rated.run_policy("other").assert_evicted(1);
    cooling.run(&policy("workloadCooldown: 0s")).assert_evicted(1);
}
