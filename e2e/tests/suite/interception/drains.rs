//! What `kubectl drain` meets, and what people see of it before and afterwards.

use std::fs;

use reseat_e2e::*;

use super::{WEBHOOK_CONFIGURATION, drain, finished_runs, intercepting, requests};
use crate::{scenes::assert_holds, surge::assert_nothing_left};

/// Each workload's effect, as `reseat explain drain` forecasts it.
fn forecast(cluster: &Cluster, arguments: &str) -> Value {
    let answer = cluster.reseat(&format!("explain drain {arguments} -o json")).json();
    let effects = answer["pods"].items().iter().map(|pod| {
        let name = pod["workload"].as_str().unwrap_or(pod["pod"].text());
        (name.to_owned(), pod["effect"].clone())
    });
    Value::Object(effects.collect())
}

#[test]
fn a_drain_surges_paces_or_admits_each_pod_as_forecast_and_its_run_says_which() {
    let cluster = intercepting();
    cluster.add(vec![
        // Protections do not apply, since the eviction is someone else's decision.
        (deployment("shop/web").on(["n1"])).pod_spec("volumes: [{name: tmp, emptyDir: {}}]"),
        deployment("shop/guarded").on(["n1"]),
        deployment("shop/legacy")
            .on(["n1"])
            .with("spec: {strategy: {type: Recreate}}"),
        stateful_set("shop/db").on(["n1", "n1"]),
        deployment("ops/reseat")
            .on(["n1"])
            .annotation("reseat.dev/operator", "true"),
        pod("shop/bare").on(["n1"]),
    ]);
    cluster.add(budget("shop/guarded", "minAvailable: 1"));
    cluster.reset_witness();
    let unguarded = json!({
        "Deployment/web": "GoesDown", "Deployment/legacy": "GoesDown", "Deployment/reseat": "GoesDown",
        "StatefulSet/db": "GoesDown", "Deployment/guarded": "Blocks", "shop/bare": "Interrupted",
    });
    assert_eq!(forecast(&cluster, "n1"), unguarded);

    let (operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    assert_eq!(cluster.api().find(WEBHOOK_CONFIGURATION), None);
    let sample = yaml(&fs::read_to_string(repository("config/samples/drains.yaml")).expect("the sample"));
    scope.apply_policy("drains", &sample["spec"].to_string());
    scope.wait_until_ready("drains");
    let guarded = json!({
        "Deployment/web": "Surged", "Deployment/legacy": "GoesDown", "Deployment/reseat": "Surged",
        "StatefulSet/db": "Dips", "Deployment/guarded": "Surged", "shop/bare": "Interrupted",
    });
    assert_eq!(forecast(&cluster, "-l kubernetes.io/hostname=n1"), guarded);
    let advice = [
        "take down 1 workload",
        "needs --delete-emptydir-data --force",
        "Fix: use the strategy RollingUpdate",
    ];
    assert_holds(&cluster.reseat("explain drain n1").succeeds(), &advice);

    drain(&cluster, "n1")
        .words("--force --delete-emptydir-data --dry-run=server --pod-selector app=web")
        .succeeds();
    let drained = drain(&cluster, "n1")
        .words("--force --delete-emptydir-data --grace-period 7")
        .output();

    assert!(drained.succeeded(), "{drained}");
    assert_holds(
        &drained.stderr,
        &[
            "reseat's policy drains holds this eviction, waiting for",
            "is admitted in 5m at the latest",
        ],
    );
    let witness = cluster.witness();
    let kept = ["shop/web", "shop/guarded", "shop/db", "ops/reseat"].map(|workload| witness.fewest_ready(workload));
    assert_eq!(kept, [1; 4]);
    assert_eq!(
        witness.evictions.len(),
        7,
        "kubectl's retry evicts no replacement of the same name"
    );
    assert!(
        witness
            .evictions
            .iter()
            .all(|eviction| eviction.grace_seconds == Some(7))
    );
    assert_eq!(witness.evictions.last().expect("an eviction").workload, "ops/reseat");

    let [run] = &finished_runs(&scope)[..] else {
        panic!("one drain has one run")
    };
    let fate = |name: &str| {
        let request = requests(run)
            .iter()
            .find(|request| request["pod"].text().contains(name))
            .expect(name);
        request["reason"].as_str().unwrap_or(request["outcome"].text())
    };
    let fates = ["web", "guarded", "reseat", "legacy", "bare"].map(fate);
    assert_eq!(
        fates,
        ["Surged", "Surged", "Surged", "CannotSurge", "NotReplicated"],
        "{run}"
    );
    assert!([fate("db-0"), fate("db-1")].contains(&"Paced"), "{run}");
    assert_eq!(
        (run.phase(), run.total("outages"), run.total("outagesPrevented")),
        ("Succeeded", 1, 3),
        "{run}"
    );
    assert_holds(
        &cluster.kubectl("get clusterdeschedulingruns").succeeds(),
        &["drains-n1-", "upgrader"],
    );
    let shown = cluster.reseat("show").arg(run.name()).succeeds();
    assert_holds(
        &shown,
        &["Admitted (CannotSurge)", "upgrader asked to evict 7 pods from n1"],
    );
    assert_eq!(operator.metric("reseat_drain_outages_total"), 1.0);
    assert_eq!(
        operator.metric("reseat_api_errors_total{operation=\"sweep_webhook\"}"),
        0.0
    );
    assert_eq!(
        operator.metric("reseat_intercepted_evictions_total{outcome=\"Surged\",reason=\"\"}"),
        3.0
    );

    cluster.api().delete(&scope.path("Policy", "drains"));
    wait_until("the webhook to go", || {
        cluster.api().find(WEBHOOK_CONFIGURATION).is_none()
    });
    cluster.kubectl("delete deployment reseat --namespace ops").succeeds();
    assert_nothing_left(&cluster);
}

#[test]
fn a_pod_that_is_asked_for_again_and_again_is_nominated_once_to_the_newest_kubelet() {
    let cluster = intercepting();
    cluster.install_component("nomination");
    // The scheduler alone would choose the empty node.
    cluster.add(vec![
        deployment("shop/web").on(["n1"]),
        deployment("shop/large").cpu("3").on(["n3"]),
    ]);
    for (node, version) in [("n2", "v1.33.4"), ("n3", "v1.34.1")] {
        let status = json!({"status": {"nodeInfo": {"kubeletVersion": version}}});
        cluster.api().patch(&format!("/api/v1/nodes/{node}/status"), status);
    }
    let (operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    scope.apply_policy(
        "drains",
        "{placement: {steering: Nominate}, strategies: [interceptEvictions: {}]}",
    );
    scope.wait_until_ready("drains");
    cluster.reset_witness();
    let old = cluster.pods("shop/web")[0].name();

    let webhook = &cluster.api().get(WEBHOOK_CONFIGURATION)["webhooks"][0]["clientConfig"];
    let review = |padding: usize| {
        let request = json!({
            "uid": "7", "operation": "CREATE", "namespace": "shop", "name": split_name(&old).1, "userInfo": {},
            "kind": {"group": "policy", "version": "v1", "kind": "Eviction"}, "object": {"metadata": {}},
            "resource": {"group": "", "version": "v1", "resource": "pods"}, "subResource": "eviction",
        });
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        (review.to_string() + &" ".repeat(padding)).into_bytes()
    };
    let (url, authority) = (webhook["url"].text(), pem_of(&webhook["caBundle"]));
    let without_token = url.rsplit_once('/').expect("a path").0.to_owned() + "/guess";
    for (url, body) in [
        (&*without_token, review(0)),
        (url, review(5 << 20)),
        (url, b"not JSON".to_vec()),
    ] {
        assert_eq!(https_post(url, &authority, body)["response"]["allowed"], true);
    }
    assert_eq!(operator.metric("reseat_held_evictions"), 0.0);

    cluster.kubectl("cordon n1").succeeds();
    let mut refusals = 0;
    while cluster.evict(&old).is_err_and(|error| error.code == 429) {
        refusals += 1;
    }

    let [run] = &finished_runs(&scope)[..] else {
        panic!("one drain has one run")
    };
    assert!(
        refusals > 1 && requests(run.assert_evicted(1)).len() == 1,
        "{refusals} refusals, {run}"
    );
    assert_eq!(
        (cluster.spread("shop/web"), cluster.witness().fewest_ready("shop/web")),
        (vec![0, 0, 1], 1)
    );
    assert_nothing_left(&cluster);
}
