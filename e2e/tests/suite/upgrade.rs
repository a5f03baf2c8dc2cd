//! What an earlier release stored opens whole: a policy, its runs, the memory ConfigMap and a snapshot.

use std::fs;

use reseat_e2e::*;

const FIXTURES: &str = "e2e/tests/fixtures/release-0.1.0";
/// The spans are a century, so that the fixture does not age.
const POLICY: &str = "
    scope: {namespaces: {include: [NAMESPACE]}}
    limits: {workloadCooldown: 876000h, runTimeout: 876000h, rate: {evictions: 4, per: 876000h}}
    strategies: [removeDuplicates: {}]";

#[test]
fn a_policy_a_half_done_run_and_the_memory_of_the_first_release_are_taken_over() {
    let text = fs::read_to_string(repository(FIXTURES).join("stored.json")).expect("the fixture");
    let objects: Vec<Value> = serde_json::from_str(&text).expect("JSON");
    let stored = |name: &str| {
        objects
            .iter()
            .find(|object| object["metadata"]["name"] == name)
            .expect(name)
            .clone()
    };
    let half_done = Run(stored("half-done"));
    assert_eq!((half_done.phase(), half_done.total("evicted")), ("Running", 1));
    let cluster = Cluster::builder().stored(objects.clone().into_iter()).start();
    let _operator = cluster.operator().start();
    let scope = cluster.cluster_scope();

    // One eviction was recorded, and another was made just before the crash. With the one of the earlier run, which
    // only the memory knows of, the rate allows one more of the two that are needed.
    let run = scope.finished("half-done");
    run.assert_evicted(3);
    assert_eq!(run.total("moved"), 3, "{run}");
    assert!(run.skipped("LimitReached") > 0, "{run}");
    assert_eq!(run["status"]["startTime"], half_done["status"]["startTime"]);
    for (row, stored_row) in run.evictions().iter().zip(half_done.evictions()).take(2) {
        assert_eq!((&row["uid"], &row["why"]), (&stored_row["uid"], &stored_row["why"]));
    }
    let mut spread = cluster.spread("shop/web");
    spread.sort_unstable();
    assert_eq!(spread, [1, 2, 3]);
    assert_eq!(
        cluster
            .audit()
            .iter()
            .filter(|request| request.resource == "pods/eviction")
            .count(),
        1
    );

    assert_eq!(scope.get_run("earlier")["status"], stored("earlier")["status"]);
    let policy = scope.reconciled_policy("even");
    assert_eq!(policy["spec"], stored("even")["spec"]);
    assert_eq!(policy.condition("Ready")["status"], "True");
    let cooling_down = scope.run(&POLICY.replace("NAMESPACE", "bank"));
    assert!(cooling_down.assert_evicted(0).skipped("Cooldown") > 0, "{cooling_down}");
}

/// The moves with their nodes, and the skipped pods with their reasons. Messages may be reworded, so they are left out.
fn decisions(plan: &Value) -> Value {
    let of_move = |row: &Value| json!([row["pod"], row["strategy"], row["from"], row["predicted"]]);
    let of_skips = |group: &Value| {
        let pods: Value = group["pods"].items().iter().map(|row| row["pod"].clone()).collect();
        json!([group["reason"], pods])
    };
    json!({
        "moves": plan["status"]["evictions"].items().iter().map(of_move).collect::<Value>(),
        "skips": plan["status"]["skipped"].items().iter().map(of_skips).collect::<Value>(),
    })
}

#[test]
fn a_snapshot_of_the_first_release_gives_the_same_plan_without_warnings() {
    let folder = repository(FIXTURES);
    let released = fs::read_to_string(folder.join("snapshot-plan.json")).expect("the release's plan");
    let released = Run(yaml(&released));
    assert!(
        released.total("planned") > 0 && released.skipped("DisruptionBudget") > 0,
        "{released}"
    );

    let output = reseat("plan --policy snapshot-policy.yaml --snapshot snapshot.json -o json")
        .directory(&folder)
        .output();

    assert!(output.succeeded() && output.stderr.is_empty(), "{output}");
    assert_eq!(decisions(&yaml(&output.stdout)), decisions(&released));
}

/// Set `RESEAT_BIN` to the release's binary.
#[test]
#[ignore = "writes the fixture of a release"]
fn write_objects_fixture() {
    let cluster = Cluster::start();
    cluster.add_nodes(3);
    cluster.add(vec![
        deployment("shop/web").spread([6]),
        deployment("bank/ledger").spread([3]),
    ]);
    let proxy = Proxy::start(&cluster);
    let operator = cluster.operator().through(&proxy).start();
    let scope = cluster.cluster_scope();
    let apply = |policy: String| {
        scope.apply_policy("even", &policy);
        scope.reconciled_policy("even");
    };
    apply(
        POLICY
            .replace("NAMESPACE", "bank")
            .replace("limits: {", "limits: {total: 1, "),
    );
    scope.create_run("earlier", "policyRef: {name: even}");
    scope.finished("earlier").assert_evicted(1);

    apply(POLICY.replace("NAMESPACE", "shop"));
    cluster.kubelets().set_start_delay(std::time::Duration::from_secs(3));
    let evictions = proxy.checkpoint();
    scope.create_run("half-done", "policyRef: {name: even}");
    drop(evictions.next());
    evictions.next().carry_out(|| operator.signals().kill());
    wait_until("the replacement", || {
        cluster.pods("shop/web").iter().filter(|pod| pod.is_ready()).count() == 6
    });

    let kinds = "nodes,deployments,replicasets,pods,cdsp,cdsr";
    let mut objects = cluster.kubectl(&format!("get {kinds} --all-namespaces -o json")).json()["items"]
        .items()
        .to_vec();
    objects.extend(
        cluster.kubectl("get namespaces shop bank -o json").json()["items"]
            .items()
            .to_vec(),
    );
    objects.push(
        cluster
            .api()
            .get("/api/v1/namespaces/reseat-system/configmaps/reseat-memory"),
    );
    for object in &mut objects {
        merge(
            object,
            json!({"metadata": {"resourceVersion": null, "managedFields": null}}),
        );
    }
    let lines: Vec<String> = objects.iter().map(Value::to_string).collect();
    fs::write(
        repository(FIXTURES).join("stored.json"),
        format!("[\n{}\n]\n", lines.join(",\n")),
    )
    .expect("a writable checkout");
}

/// Set `RESEAT_BIN` to the release's binary.
#[test]
#[ignore = "writes the fixture of a release"]
fn write_snapshot_fixture() {
    let cluster = Cluster::builder().without_reseat().start();
    cluster.add(vec![
        node("n1").zone("a"),
        node("n2").zone("a"),
        node("n3").zone("b").taint("retiring", "true", "NoSchedule"),
    ]);
    cluster.add(vec![
        volume("shop/data", Some(("topology.kubernetes.io/zone", "b"))),
        claim("shop/data"),
    ]);
    cluster.add(vec![
        deployment("shop/web").cpu("500m").spread([3, 0, 1]),
        deployment("shop/frozen").spread([0, 1, 1]),
        stateful_set("shop/db").claims("data").on(["n3", "n3"]),
    ]);
    cluster.add(budget("shop/frozen", "maxUnavailable: 0"));
    wait_until("the budget's status", || {
        cluster
            .api()
            .get("/apis/policy/v1/namespaces/shop/poddisruptionbudgets/frozen")["status"]["currentHealthy"]
            == 2
    });
    let folder = repository(FIXTURES);
    fs::write(folder.join("snapshot.json"), cluster.reseat("snapshot").succeeds()).expect("a writable checkout");
    let plan = cluster
        .reseat("plan --policy snapshot-policy.yaml --snapshot snapshot.json -o json")
        .directory(&folder)
        .succeeds();
    fs::write(folder.join("snapshot-plan.json"), plan).expect("a writable checkout");
}
