//! What one workload's owner does, or one tenant's run, must not keep the others' pods from moving.

use reseat_e2e::*;

use super::{DIRECTED, assert_nothing_left, is_released, retire, retiring, web};
use crate::scenes::ending;

#[test]
fn surges_that_an_autoscaler_overtakes_count_toward_neither_the_breaker_nor_a_back_off() {
    let builder = Cluster::builder().features(Features::POD_AUTOSCALERS);
    let cluster = retiring(builder.controller("horizontalpodautoscaling"));
    let names = ["shop/a", "shop/b", "shop/c"];
    cluster.add(names.map(|name| deployment(name).on(["n1"])).to_vec());
    (names.iter()).for_each(|name| cluster.kubelets().start_as(name, Behaviour::NeverReady));
    let (_operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    scope.apply_policy("retire", &retire(DIRECTED, ""));
    scope.create_run("overtaken", "policyRef: {name: retire}");

    for name in names {
        wait_until("the surge", || cluster.pods(name).iter().any(is_released));
        let app = name.trim_start_matches("shop/");
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": app});
        cluster.api().create(&json!({
            "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
            "metadata": {"namespace": "shop", "name": app},
            "spec": {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 2},
        }));
    }

    let run = scope.finished("overtaken");
    assert_eq!(
        (ending(&run), run.total("rolledBack")),
        (("Succeeded", "Succeeded"), 3),
        "{run}"
    );
    for name in names {
        cluster.kubelets().start_as(name, Behaviour::Healthy);
        wait_until("both replicas to be Ready", || {
            let pods = cluster.pods(name);
            let has_started = |pod: &&Value| pod["status"]["phase"] == "Running" && !pod.is_ready();
            (pods.iter().filter(has_started)).for_each(|pod| cluster.kubelets().turn(&pod.name(), Behaviour::Healthy));
            pods.len() == 2 && pods.iter().all(Json::is_ready)
        });
        let line = format!(
            "rollout status --namespace shop deployment/{}",
            name.trim_start_matches("shop/")
        );
        cluster.kubectl(&line).succeeds();
    }
    scope.run_policy("retire").assert_evicted(3);
}

#[test]
fn workloads_that_failed_go_last_and_do_not_stop_the_policy_again() {
    let cluster = retiring(Cluster::builder());
    let broken = ["broken/a", "broken/b", "broken/c"];
    cluster.add(broken.map(|name| deployment(name).on(["n1"])).to_vec());
    let refused = Behaviour::Refused { reason: "OutOfcpu" };
    (broken.iter()).for_each(|name| cluster.kubelets().start_as(name, refused));
    let (operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    scope.apply_policy("retire", &retire(DIRECTED, "total: 3"));
    assert_eq!(ending(&scope.run_policy("retire")), ("Failed", "RepeatedRollbacks"));

    // The back-offs end.
    assert!(operator.terminate().success());
    let path = "/api/v1/namespaces/reseat-system/configmaps/reseat-memory";
    let stored = cluster.api().get(path)["data"].take();
    let (key, text) = stored
        .as_object()
        .and_then(|data| data.iter().next())
        .expect("the memory");
    let mut memory: Value = serde_json::from_str(text.text()).expect("JSON");
    for entry in memory["workloads"].as_object_mut().expect("workloads").values_mut() {
        entry["missed"]["until"] = json!(now(-60));
    }
    cluster.api().patch(path, json!({"data": {key: memory.to_string()}}));
    cluster.add(web("sound"));
    operator.restart();

    let run = scope.run_policy("retire");
    let rows = run.assert_evicted(1).evictions();
    assert!(
        rows[0]["pod"].text().starts_with("sound/") && rows[0]["outcome"] == "Moved",
        "{run}"
    );
    assert_eq!(run.total("rolledBack"), 3, "{run}");
    assert_nothing_left(&cluster);
}

#[test]
fn a_policy_skips_workloads_that_would_keep_it_waiting_and_goes_on() {
    let cluster = retiring(Cluster::builder());
    let slow = |name| {
        deployment(name)
            .on(["n1"])
            .with("spec: {minReadySeconds: 3600, progressDeadlineSeconds: 7200}")
    };
    cluster.add(vec![slow("a-slow/a"), slow("a-slow/b"), web("z-sound")]);
    cluster.add(vec![
        web("busy").on(["n1", "n1", "n1"]),
        deployment("busy/other").on(["n1"]),
    ]);
    cluster.kubelets().start_as("busy/web", Behaviour::NeverReady);
    cluster.kubelets().start_as("busy/other", Behaviour::NeverReady);
    let _operator = cluster.operator().webhook().start();
    let (tenant, limits) = (
        cluster.namespace_scope("busy"),
        "readyTimeout: 24h, runTimeout: 48h, inFlight: 1",
    );
    let of_tenant = tenant.start_run(&retire(DIRECTED, limits));
    wait_until("the tenant's surge", || {
        cluster
            .api()
            .list("/api/v1/namespaces/busy/pods")
            .iter()
            .any(is_released)
    });

    let run = cluster.cluster_scope().run(&retire(DIRECTED, ""));

    run.assert_evicted(1).assert_skipped("MinReadySecondsTooLong", 2);
    assert_eq!(cluster.spread("z-sound/web")[0], 0, "{run}");
    assert!(run.skipped("OtherRunInProgress") >= 2, "{run}");
    assert_eq!(tenant.get_run(&of_tenant).phase(), "Running");
}
