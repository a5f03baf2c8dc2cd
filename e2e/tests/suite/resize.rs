//! Pods whose size differs from their template's.

use reseat_e2e::*;

#[test]
fn a_pod_that_was_resized_in_place_stays_and_one_that_admission_sized_moves() {
    // Older servers resize no pod by default.
    if kubernetes_minor() < 33 {
        return;
    }
    let cluster = Cluster::start();
    cluster.add_nodes(2);
    cluster.ensure_namespace("bank");
    cluster.api().create(&json!({
        "apiVersion": "v1",
        "kind": "LimitRange",
        "metadata": {"namespace": "bank", "name": "defaults"},
        "spec": {"limits": [{"type": "Container", "default": {"memory": "1Gi"}}]},
    }));
    let pair = |name: &str| deployment(name).memory("256Mi").spread([1, 1]);
    cluster.add(vec![pair("shop/web"), pair("bank/web")]);
    let on_n1 = |workload: &str| {
        let mut pods = cluster.pods(workload).into_iter();
        pods.find(|pod| pod.node() == "n1").expect("a pod on n1")
    };

    // A later change to another part of the spec is no resize.
    let defaulted = on_n1("bank/web");
    assert_eq!(
        defaulted["spec"]["containers"][0]["resources"]["limits"]["memory"],
        "1Gi"
    );
    (cluster.api()).patch(
        &pod_path(&defaulted.name()),
        json!({"spec": {"activeDeadlineSeconds": 86400}}),
    );

    // The API server resizes only a pod whose kubelet reports the resources of its containers.
    let resized = on_n1("shop/web");
    let (path, mut statuses) = (
        pod_path(&resized.name()),
        resized["status"]["containerStatuses"].clone(),
    );
    let mut containers = resized["spec"]["containers"].clone();
    statuses[0]["resources"] = containers[0]["resources"].clone();
    (cluster.api()).patch(
        &format!("{path}/status"),
        json!({"status": {"containerStatuses": statuses}}),
    );
    containers[0]["resources"]["requests"]["memory"] = json!("4Gi");
    (cluster.api()).patch(&format!("{path}/resize"), json!({"spec": {"containers": containers}}));

    cluster.kubectl("taint node n1 retiring=true:NoSchedule").succeeds();
    let (_operator, scope) = (cluster.operator().start(), cluster.cluster_scope());
    let strategies = "strategies: [removePodsViolatingNodeTaints: {}]";

    let run = scope.run(strategies);

    assert_eq!(run.evicted(), [defaulted.name()], "{run}");
    let message = run.skipped_pods("ResizedInPlace")[0]["message"].text();
    assert!(
        message.starts_with("it was resized in place, and its memory request is 4Gi where its template has 256Mi"),
        "{message}"
    );
    let allowed = scope.run(&format!("{{protect: {{resizedPods: false}}, {strategies}}}"));
    assert_eq!(allowed.evicted(), [resized.name()], "{allowed}");
}
