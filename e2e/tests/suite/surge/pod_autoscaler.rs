//! Surges under the real HorizontalPodAutoscaler controller.

use reseat_e2e::*;

use super::{retire, retiring, web};

fn on_memory(namespace: &str) -> Value {
    let target = json!({"type": "Utilization", "averageUtilization": 80});
    json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"namespace": namespace, "name": "web"},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
            "maxReplicas": 5,
            "metrics": [{"type": "Resource", "resource": {"name": "memory", "target": target}}],
        },
    })
}

#[test]
fn only_a_workload_that_its_autoscaler_would_leave_alone_is_surged() {
    let builder = Cluster::builder().features(Features::POD_AUTOSCALERS);
    let cluster = retiring(builder.controller("horizontalpodautoscaling"));
    let metrics = MetricsApi::start(&cluster);
    // The metrics API ignores label selectors, so each workload has a namespace of its own.
    for (namespace, percent) in [("tight", 68_u64), ("roomy", 30)] {
        metrics.set_usage(&format!("{namespace}/web"), 0, percent);
        cluster.add(web(namespace).memory("100Mi"));
        let autoscaler = on_memory(namespace);
        cluster.api().create(&autoscaler);
        wait_until("the autoscaler to report the usage", || {
            let stored = cluster.api().get(&path_of(&autoscaler));
            stored["status"]["currentMetrics"][0]["resource"]["current"]["averageUtilization"] == percent
        });
    }
    let stored = |namespace: &str| cluster.api().get(&path_of(&web(namespace).object()));
    let generations = || ["tight", "roomy"].map(|namespace| stored(namespace)["metadata"]["generation"].clone());
    let before = generations();
    let _operator = cluster.operator().start();

    // The autoscaler looks every second, so it sees both pods several times.
    let run = cluster
        .cluster_scope()
        .run(&retire("surge: WhenNeeded", "stableFor: 4s"));

    let row = &run.assert_evicted(1).evictions()[0];
    assert!(row["pod"].text().starts_with("roomy/"), "{run}");
    assert_eq!(
        (row["method"].text(), row["outcome"].text()),
        ("Surge", "Moved"),
        "{run}"
    );
    let message = run.skipped_pods("LastReadyReplica")[0]["message"].text();
    assert!(
        message.contains("HorizontalPodAutoscaler/web would count both pods and add a replica, with memory at 85%"),
        "{message}"
    );
    assert_eq!(generations(), before, "neither Deployment was scaled");

    // The forecast was right: one more pod that the Deployment's selector matches raises its replicas.
    let extra = pod("tight/extra").label("app", "web").memory("100Mi").on(["n2"]);
    cluster.api().create(&extra.object());
    wait_until("the autoscaler to add a replica", || {
        stored("tight")["spec"]["replicas"].as_u64() > Some(1)
    });
}
