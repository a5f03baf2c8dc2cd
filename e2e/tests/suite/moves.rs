//! The whole path: a policy is applied, pods move, and kubectl tells what happened.

use std::time::Duration;

use reseat_e2e::*;

/// The notes of the Events that reseat wrote on an object, once there is one.
fn notes(cluster: &Cluster, kind: &str, name: &str) -> String {
    wait_for(&format!("an Event on {kind} {name}"), || {
        let events = cluster.events(kind, name);
        let ours = events
            .iter()
            .filter(|event| event["reportingController"] == "reseat.dev/operator");
        Some(ours.map(|event| event["note"].text()).collect::<Vec<_>>().join("\n")).filter(|notes| !notes.is_empty())
    })
}

/// Takes a workload from 0/3/3 to 2/2/2, checks all that a user would look at, and gives the run.
fn fix_duplicates(cluster: &Cluster, scope: &Scope, workload: &str) -> Run {
    cluster.reset_witness();
    scope.apply_policy(
        "even",
        "{limits: {workloadCooldown: 0s}, strategies: [removeDuplicates: {}]}",
    );
    let run = scope.run_policy("even");

    run.assert_evicted(2);
    assert_eq!(cluster.spread(workload), [2, 2, 2], "{run}");
    assert_eq!(
        (run.total("moved"), run.total("cameBack"), run.total("stranded")),
        (2, 0, 0),
        "{run}"
    );
    let witness = cluster.witness();
    assert_eq!(run.evicted(), witness.evicted());
    assert_eq!(witness.most_down(workload), 1);
    assert_eq!(run.condition("Complete")["status"], "True", "{run}");

    let name = workload.rsplit('/').next().unwrap_or_default();
    let standing = cluster.pods(workload);
    for eviction in run.evictions() {
        let pod = eviction["pod"].text();
        assert!(run.message("PodsEvicted").contains(pod), "{run}");
        assert_eq!(
            (&eviction["outcome"], &eviction["to"]),
            (&json!("Moved"), &json!("n1")),
            "{run}"
        );
        assert_eq!(
            (&eviction["predicted"], &eviction["strategy"]),
            (&json!(["n1"]), &json!("RemoveDuplicates"))
        );
        assert_eq!(eviction["workload"], format!("Deployment/{name}"));
        let replacement = standing
            .iter()
            .find(|pod| pod["metadata"]["name"] == eviction["replacement"]);
        assert_eq!(replacement.map(Json::node), Some("n1"), "{run}");
        notes(cluster, "Pod", pod.rsplit('/').next().unwrap_or_default());
    }
    assert!(notes(cluster, "Deployment", name).contains("RemoveDuplicates"));
    notes(cluster, &scope.kind("Run"), run["metadata"]["name"].text());
    notes(cluster, &scope.kind("Policy"), "even");

    scope.run_policy("even").assert_evicted(0);
    assert_eq!(cluster.witness().evictions.len(), 2);
    run
}

#[test]
fn duplicates_are_spread_in_each_scope_and_a_namespaced_policy_stays_at_home() {
    let cluster = Cluster::start();
    cluster.add_nodes(3);
    cluster.add(vec![
        deployment("shop/web").spread([0, 3, 3]),
        deployment("bank/ledger").spread([0, 3, 3]),
    ]);
    let _operator = cluster.operator().start();

    fix_duplicates(&cluster, &cluster.namespace_scope("shop"), "shop/web");
    assert_eq!(cluster.spread("bank/ledger"), [0, 3, 3]);
    let visible = cluster
        .kubectl("get descheduling,events --namespace shop -o yaml")
        .succeeds();
    assert!(!visible.contains("bank") && !visible.contains("ledger"), "{visible}");

    let run = fix_duplicates(&cluster, &cluster.cluster_scope(), "bank/ledger");
    let table = cluster.kubectl(&format!("get cdsr {}", run.name())).succeeds();
    let mut lines = table.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let (heads, row) = (lines.next().unwrap(), lines.next().unwrap());
    for cell in [
        ("POLICY", "even"),
        ("PHASE", "Succeeded"),
        ("EVICTED", "2"),
        ("SKIPPED", "0"),
    ] {
        assert!(
            heads
                .iter()
                .copied()
                .zip(row.iter().copied())
                .any(|found| found == cell),
            "{cell:?} in\n{table}"
        );
    }
    let refused: Vec<_> = cluster.audit().into_iter().filter(|entry| entry.code == 403).collect();
    assert!(refused.is_empty(), "the shipped permissions fall short: {refused:?}");
}

#[test]
fn two_strategies_that_select_the_same_moves_make_them_once() {
    let cluster = Cluster::start();
    cluster.add_nodes(3);
    cluster.add(deployment("shop/web").cpu("700m").spread([4, 2, 0]));
    let _operator = cluster.operator().start();
    let policy = "
        limits: {workloadCooldown: 0s}
        strategies:
        - removeDuplicates: {}
        - lowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}";

    let run = cluster.cluster_scope().run(policy);

    run.assert_evicted(2);
    assert_eq!(cluster.spread("shop/web"), [2, 2, 2]);
    let n1 = run["status"]["nodes"].items().iter().find(|node| node["name"] == "n1");
    assert_eq!(
        n1.map(|node| (node["before"]["cpu"].count(), node["after"]["cpu"].count())),
        Some((70, 35)),
        "{run}"
    );

    let again = cluster.cluster_scope().run(policy);
    again.assert_evicted(0);
    assert_eq!(cluster.witness().evictions.len(), 2);
}

/// Five replicas require a label, which then moves from their node to one with this much CPU.
fn follow_a_label(new_node_cpu: &str) -> (Cluster, Run) {
    let cluster = Cluster::start();
    cluster.add(vec![
        node("n1").cpu("8").label("tier", "front"),
        node("n2").cpu(new_node_cpu),
        node("n3"),
    ]);
    cluster.add(deployment("shop/web").cpu("1").requires("tier", "front").replicas(5));
    assert_eq!(cluster.spread("shop/web"), [5, 0, 0]);
    cluster.kubectl("label node n1 tier-").succeeds();
    cluster.kubectl("label node n2 tier=front").succeeds();
    let _operator = cluster.operator().start();
    let run = cluster
        .cluster_scope()
        .run("strategies: [removePodsViolatingNodeAffinity: {}]");

    let witness = cluster.witness();
    assert_eq!(run.evicted(), witness.evicted());
    assert_eq!(witness.most_down("shop/web"), 1);
    assert!(
        witness.unschedulable.is_empty() && witness.pending.is_empty(),
        "{witness:?}"
    );
    (cluster, run)
}

#[test]
fn replicas_follow_their_label_one_at_a_time() {
    let (cluster, run) = follow_a_label("8");
    run.assert_evicted(5);
    assert_eq!(cluster.spread("shop/web"), [0, 5, 0]);
}

#[test]
fn only_as_many_replicas_follow_as_have_room() {
    let (cluster, run) = follow_a_label("2500m");
    run.assert_evicted(2).assert_skipped("NoNodeFits", 3);
    assert_eq!(cluster.spread("shop/web"), [3, 2, 0]);

    // The wording is the real scheduler's for one more such pod.
    cluster.add(pod("shop/probe").cpu("1").requires("tier", "front").pending());
    let verdict = wait_for("the scheduler's verdict", || {
        cluster.pods("shop/probe")[0].condition("PodScheduled")["message"]
            .as_str()
            .map(str::to_owned)
    });
    let tally = verdict.split_once(". ").map_or(&*verdict, |(tally, _)| tally);
    assert!(tally.contains("1 Insufficient cpu"), "{verdict}");
    for skipped in run.skipped_pods("NoNodeFits") {
        assert!(skipped["message"].text().contains(tally), "expected {tally:?} in {run}");
        assert!(run.message("PodsSkipped").contains(skipped["pod"].text()), "{run}");
    }
}

#[test]
fn each_pod_of_a_stateful_set_moves_once() {
    let cluster = Cluster::start();
    cluster.add_nodes(3);
    cluster.add(stateful_set("shop/db").spread([3, 0, 0]));
    let originals: Vec<Value> = cluster
        .pods("shop/db")
        .iter()
        .map(|pod| pod["metadata"]["uid"].clone())
        .collect();
    cluster.kubectl("taint node n1 retiring=true:NoSchedule").succeeds();
    let proxy = Proxy::start(&cluster);
    let _operator = cluster.operator().through(&proxy).start();
    let policy = "{limits: {workloadCooldown: 0s}, strategies: [removePodsViolatingNodeTaints: {}]}";

    let run = cluster.cluster_scope().run(policy);

    run.assert_evicted(3);
    assert_eq!(run.total("moved"), 3, "{run}");
    assert_eq!(cluster.spread("shop/db")[0], 0);
    cluster.cluster_scope().run(policy).assert_evicted(0);
    let witness = cluster.witness();
    assert_eq!(witness.evicted(), ["shop/db-0", "shop/db-1", "shop/db-2"]);
    assert_eq!(witness.most_down("shop/db"), 1);

    // Only a precondition keeps a late or repeated request off the successor.
    let evictions: Vec<Request> = proxy
        .requests()
        .into_iter()
        .filter(|request| request.evicts().is_some())
        .collect();
    assert_eq!(evictions.len(), 3);
    assert!(
        evictions
            .iter()
            .all(|request| originals.contains(&request.body["deleteOptions"]["preconditions"]["uid"]))
    );
}

#[test]
fn a_budget_stops_or_paces_the_moves() {
    let cluster = Cluster::start();
    cluster.add_nodes(3);
    cluster.add(vec![
        deployment("frozen/web").spread([0, 3, 3]),
        deployment("paced/web").spread([6, 0, 0]),
    ]);
    cluster.add(vec![
        budget("frozen/web", "maxUnavailable: 0"),
        budget("paced/web", "maxUnavailable: 2"),
    ]);
    let _operator = cluster.operator().start();
    // With these timeouts, a run that waited for the frozen budget would outlast the test's patience.
    let policy = "{limits: {unavailablePerWorkload: 4, readyTimeout: 1h}, strategies: [removeDuplicates: {}]}";

    let frozen = cluster.namespace_scope("frozen").run(policy);
    frozen.assert_evicted(0);
    assert!(frozen.skipped("DisruptionBudget") >= 2, "{frozen}");
    assert!(frozen.message("PodsSkipped").contains("DisruptionBudget"), "{frozen}");
    assert!(cluster.witness().evictions.is_empty());

    cluster.kubelets().set_start_delay(Duration::from_secs(2));
    cluster
        .namespace_scope("paced")
        .run(policy)
        .assert_evicted(4)
        .assert_skipped("DisruptionBudget", 0);
    assert_eq!(cluster.spread("paced/web"), [2, 2, 2]);
    assert!(cluster.witness().most_down("paced/web") <= 2);
}

#[test]
fn a_run_with_nothing_to_do_names_the_nearest_node() {
    let cluster = Cluster::start();
    cluster.add_nodes(3);
    cluster.add(deployment("shop/web").cpu("520m").spread([7, 4, 3]));
    let _operator = cluster.operator().start();

    let policy = "strategies: [lowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}]";
    let run = cluster.cluster_scope().run(policy);

    run.assert_evicted(0);
    for part in ["n3", "39%", "20%"] {
        assert!(run.strategy_message(0).contains(part), "{part} in {run}");
    }
}
