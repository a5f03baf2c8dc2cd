//! The replacement does not do what was predicted.

use super::*;

#[test]
fn a_failed_replacement_is_followed_to_its_successor_and_one_without_a_node_is_stranded() {
    let cluster = lopsided(&["failing", "stranded"], 2);
    let proxy = Proxy::start(&cluster);
    let operator = cluster.operator().through(&proxy).start();
    let scope = cluster.cluster_scope();

    // With this timeout, a run that waited for the failed pod would outlast the test.
    cluster.kubelets().start_as("failing/web", Behaviour::NeverReady);
    let name = scope.start_run(&even_out_within("failing", "readyTimeout: 1h, gracePeriodSeconds: 7"));
    let starting = scope.wait_for_run(&name, "the replacement", |run| {
        run.evictions().iter().any(|row| row["to"].is_string())
    });
    let failed = format!("failing/{}", starting.evictions()[0]["replacement"].text());
    wait_until("it to start", || {
        cluster.api().get(&pod_path(&failed))["status"]["phase"] == "Running"
    });
    cluster.kubelets().start_as("failing/web", Behaviour::Healthy);
    cluster.kubelets().turn(
        &failed,
        Behaviour::Failed {
            reason: "Error",
            exit_code: 1,
        },
    );
    let run = scope.finished(&name);
    assert_all_moved(&run, 1);
    let successor = format!("failing/{}", run.evictions()[0]["replacement"].text());
    assert!(
        successor != failed && cluster.api().get(&pod_path(&successor)).is_ready(),
        "{run}"
    );
    assert_eq!(cluster.witness().evictions[0].grace_seconds, Some(7));

    // Every node is cordoned just after the last check.
    let evictions = proxy.checkpoint();
    let name = scope.start_run(&even_out_within("stranded", "readyTimeout: 5s"));
    let eviction = evictions.next();
    cluster.kubectl("cordon n1 n2 n3").succeeds();
    drop((eviction, evictions));
    let run = scope.finished(&name);
    assert_eq!(
        (run.total("stranded"), &run.evictions()[0]["outcome"]),
        (1, &json!("Stranded")),
        "{run}"
    );
    assert_eq!(
        operator.metric("reseat_prediction_misses_total{outcome=\"Stranded\"}"),
        1.0
    );
    assert_eq!(cluster.witness().evictions[1].grace_seconds, Some(30));
    let warning = wait_for("the warning", || {
        cluster
            .events("Deployment", "web")
            .into_iter()
            .find(|event| event["reason"] == "Stranded")
    });
    assert!(warning["note"].text().contains("left alone for 10m"), "{warning}");
    assert_promises_kept(&cluster, &scope.runs(), |_| 1);
}
