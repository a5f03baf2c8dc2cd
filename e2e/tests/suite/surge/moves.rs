//! Moves that work.

use std::time::Duration;

use reseat_e2e::*;

use super::{DIRECTED, WEBHOOK_CONFIGURATION, assert_nothing_left, fill_pod_quota, retire, retiring, web};

#[test]
fn a_single_replica_changes_nodes_and_its_service_never_loses_its_endpoint() {
    let cluster = retiring(Cluster::builder().controller("endpointslice"));
    cluster.add(web("shop").with("spec: {minReadySeconds: 2}"));
    cluster.add(budget("shop/web", "minAvailable: 1"));
    let endpoints = Endpoints::of_new_service(&cluster, "shop/web");
    let before = cluster.api().get("/apis/apps/v1/namespaces/shop/deployments/web");
    let (operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    let writes = || {
        let is_write = |request: &AuditEntry| !matches!(&*request.verb, "get" | "list" | "watch");
        let is_watched =
            |request: &AuditEntry| request.resource.starts_with("pods") || request.resource.contains("webhook");
        let requests = cluster
            .audit()
            .into_iter()
            .filter(|request| is_write(request) && is_watched(request));
        requests
            .map(|request| format!("{} {}", request.verb, request.resource))
            .collect::<Vec<_>>()
    };
    let assert_idle = |expected: &[&str]| {
        holds_for(
            Duration::from_secs(4),
            "no pod is patched and no webhook is in force",
            || writes() == expected && cluster.api().find(WEBHOOK_CONFIGURATION).is_none(),
        );
    };

    let without = scope.run(&retire("", ""));
    let message = without.assert_evicted(0).skipped_pods("LastReadyReplica")[0]["message"].text();
    assert!(
        message.ends_with("placement.surge: WhenNeeded would start its replacement first"),
        "{message}"
    );
    let dry = scope.run(&retire(DIRECTED, "").replacen('{', "{mode: DryRun, ", 1));
    let planned = &dry.evictions()[0];
    assert_eq!(
        (planned["method"].text(), &planned["nominated"]),
        ("Surge", &json!(true)),
        "{dry}"
    );
    assert_idle(&[]);

    let run = scope.run(&retire("surge: WhenNeeded, steering: Nominate", ""));

    let row = &run.assert_evicted(1).evictions()[0];
    let node = row["to"].text();
    assert_eq!(
        (row["method"].text(), row["outcome"].text()),
        ("Surge", "Moved"),
        "{run}"
    );
    assert_eq!(
        (&row["predicted"], &planned["predicted"]),
        (&json!([node]), &json!([node])),
        "{run}"
    );
    wait_until("the old endpoint to go", || {
        endpoints.history().last().is_some_and(|last| *last == [node])
    });
    assert_eq!(endpoints.history(), [vec!["n1"], vec!["n1", node], vec![node]]);
    assert_eq!(cluster.witness().evicted(), run.evicted());
    assert_nothing_left(&cluster);
    let after = cluster.api().get("/apis/apps/v1/namespaces/shop/deployments/web");
    assert_eq!(after["metadata"]["generation"], before["metadata"]["generation"]);

    // The webhook is in force from just before the release until the replacement exists.
    let all = writes();
    let all: Vec<&str> = all.iter().map(String::as_str).collect();
    let place = |write| all.iter().position(|own| *own == write);
    assert_eq!(all[..2], ["patch mutatingwebhookconfigurations", "patch pods"]);
    let removal = place("delete mutatingwebhookconfigurations").expect("the webhook's removal");
    assert!(Some(removal) < place("create pods/eviction"), "{all:?}");
    scope.run(&retire(DIRECTED, "")).assert_evicted(0);
    assert_idle(&all);

    let series = [
        "surges_total",
        "nominations_total{result=\"Held\"}",
        "gate_duration_seconds_count",
    ];
    assert_eq!(
        series.map(|series| operator.metric(&format!("reseat_{series}"))),
        [1.0; 3]
    );
    let reasons = cluster
        .events("Deployment", "web")
        .into_iter()
        .map(|event| event["reason"].text().to_owned());
    let reasons: Vec<String> = reasons.collect();
    assert!(
        ["Surging", "Descheduled"]
            .iter()
            .all(|reason| reasons.iter().any(|own| own == reason)),
        "{reasons:?}"
    );
}

#[test]
fn each_pod_is_moved_in_the_way_that_its_owner_allows() {
    let cluster = retiring(Cluster::builder());
    let recreate = "spec: {strategy: {type: Recreate}}";
    cluster.add(vec![volume("shop/data", None), claim("shop/data")]);
    cluster.add(vec![
        deployment("shop/web").on(["n1", "n1"]),
        deployment("shop/queue").on(["n1", "n2"]).with(recreate),
        deployment("shop/wiki").on(["n1"]).claims("data"),
        deployment("shop/vault").on(["n1"]),
        stateful_set("shop/db").on(["n1", "n2"]),
        web("blog").on(["n2"]),
    ]);
    cluster.add(budget("shop/vault", "maxUnavailable: 0"));
    cluster.reset_witness();

    // Without an operator, and with the same permissions.
    let policy = |namespace, spec: &str| {
        cluster
            .namespace_scope(namespace)
            .manifest("Policy", "moves", yaml(spec))
            .to_string()
    };
    cluster.write(
        "renew.yaml",
        &policy(
            "blog",
            "{placement: {surge: WhenNeeded}, strategies: [podLifeTime: {maxPodLifeTimeSeconds: 0}]}",
        ),
    );
    let as_operator = cluster.kubeconfig_of("reseat-system/reseat", cluster.api().url());
    let renewed = Run(cluster
        .reseat("run --policy renew.yaml -o json")
        .env("KUBECONFIG", as_operator)
        .json());
    let row = &renewed.assert_evicted(1).evictions()[0];
    assert_eq!(
        (row["method"].text(), row["outcome"].text()),
        ("Surge", "Removed"),
        "{renewed}"
    );

    cluster.write("retire.yaml", &policy("shop", &retire(DIRECTED, "")));
    assert!(
        cluster
            .reseat("run --policy retire.yaml")
            .fails()
            .contains("needs the operator's webhook")
    );
    let words = |line: &str| {
        cluster
            .reseat(line)
            .succeeds()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    let plan = words("plan --policy retire.yaml -o wide");
    for expected in [
        "Surge: the replacement starts first, nominated to n",
        "No surge: Deployment/queue has the strategy Recreate",
        "a surge is impossible, since its claim data is ReadWriteOnce",
        "PodDisruptionBudget vault has maxUnavailable: 0",
    ] {
        assert!(plan.contains(expected), "{expected}: {plan}");
    }
    let explanation = words("explain pod shop/db-0 --policy retire.yaml");
    assert!(
        explanation.contains("No surge: StatefulSet/db is not a Deployment"),
        "{explanation}"
    );

    let _operator = cluster.operator().webhook().start();
    let run = cluster.namespace_scope("shop").run(&retire(DIRECTED, ""));

    run.assert_evicted(4)
        .assert_skipped("LastReadyReplica", 1)
        .assert_skipped("DisruptionBudget", 1);
    for row in run.evictions() {
        assert_eq!(row["method"] == "Surge", row["workload"] == "Deployment/web", "{run}");
        assert_eq!(
            (&row["nominated"], &row["predicted"]),
            (&json!(true), &json!([row["to"]])),
            "{run}"
        );
    }
    let witness = cluster.witness();
    let fewest = ["blog/web", "shop/web", "shop/wiki", "shop/vault"].map(|workload| witness.fewest_ready(workload));
    assert_eq!((fewest, witness.gated.len()), ([1, 2, 1, 1], 4));
    assert_nothing_left(&cluster);
}

#[test]
fn a_nomination_takes_a_pod_where_the_scheduler_would_not_even_if_a_quota_refuses_it_at_first() {
    let cluster = Cluster::builder().controller("resourcequota").start();
    cluster.install_component("nomination");
    cluster.add_nodes(2);
    // This scheduler favours the fuller node, and the policy does not say so.
    let packed = deployment("shop/web")
        .cpu("1")
        .memory("4Gi")
        .pod_spec(&format!("schedulerName: {PACKING_SCHEDULER}"));
    let spread =
        "topologySpreadConstraints: [{maxSkew: 9, topologyKey: kubernetes.io/os, whenUnsatisfiable: DoNotSchedule}]";
    cluster.add(packed.pod_spec(spread).spread([2, 0]));
    let (_operator, scope) = (cluster.operator().webhook().start(), cluster.namespace_scope("shop"));

    let without = scope.run("strategies: [removeDuplicates: {}]");
    let message = without.assert_evicted(0).skipped_pods("WouldComeBack")[0]["message"].text();
    assert!(
        message.ends_with("placement.steering: Nominate would send it to n2"),
        "{message}"
    );

    // The replacement is refused until the old pod has stopped.
    fill_pod_quota(&cluster, "shop");
    cluster.kubelets().set_stop_delay(Duration::from_secs(6));
    let wrong = format!("schedulers: [{{name: {PACKING_SCHEDULER}, scoring: LeastAllocated}}]");
    let run = scope.run(&format!(
        "{{placement: {{steering: Nominate, {wrong}}}, strategies: [removeDuplicates: {{}}]}}"
    ));
    assert_eq!(run.assert_evicted(1).evictions()[0]["method"], "EvictFirst");
    assert_eq!(cluster.spread("shop/web"), [1, 1]);
    assert_nothing_left(&cluster);
}
