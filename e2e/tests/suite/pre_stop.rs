//! The note on a pod that may stop while a Service still sends it connections.

use reseat_e2e::*;

#[test]
fn a_pod_that_serves_without_a_pre_stop_hook_is_noted_wherever_its_move_is_shown() {
    let cluster = Cluster::start();
    cluster.add_nodes(2);
    let pair = |name: &str| deployment(name).spread([1, 1]);
    let graceful = pair("shop/graceful").container("lifecycle: {preStop: {exec: {command: [sleep, '5']}}}");
    cluster.add(vec![pair("shop/abrupt"), graceful, pair("shop/worker")]);
    for (name, selector) in [
        ("abrupt", json!({"app": "abrupt"})),
        ("graceful", json!({"app": "graceful"})),
        ("manual", json!({})),
    ] {
        cluster.api().create(&json!({
            "apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "shop", "name": name},
            "spec": {"selector": selector, "ports": [{"port": 80}]},
        }));
    }
    cluster.kubectl("taint node n1 retiring=true:NoSchedule").succeeds();
    let policy = yaml("strategies: [removePodsViolatingNodeTaints: {}]");
    let manifest = cluster.cluster_scope().manifest("Policy", "retire", policy);
    cluster.write("policy.json", &manifest.to_string());
    let notes = |line: &str| cluster.reseat(line).succeeds().matches("It serves a Service").count();

    let brief = cluster.reseat("plan --policy policy.json").succeeds();
    assert!(brief.contains("1 workload has no preStop hook"), "{brief}");
    assert_eq!(notes("plan --policy policy.json -o wide"), 1);
    assert_eq!(notes("plan --policy policy.json -o html"), 1);
    for (workload, expected) in [("shop/abrupt", 1), ("shop/graceful", 0), ("shop/worker", 0)] {
        let pod = cluster.pods(workload).remove(0);
        let line = format!("explain pod -n shop {}", pod["metadata"]["name"].text());
        assert_eq!(notes(&line), expected, "{workload}");
    }
    for command in ["plan", "run"] {
        let run = Run(cluster
            .reseat(&format!("{command} --policy policy.json -o json"))
            .json());
        let noted = run.evictions().iter().filter(|row| row["noPreStop"] == true);
        let noted: Vec<&str> = noted.map(|row| row["workload"].text()).collect();
        assert_eq!((run.evictions().len(), noted), (3, vec!["Deployment/abrupt"]), "{run}");
    }
}
