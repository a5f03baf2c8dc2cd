//! The server's version, and the kinds that a server may lack or an earlier release's role may not list.

use reseat_e2e::*;

#[test]
fn an_older_role_stops_only_the_pods_that_depend_on_what_it_may_not_list() {
    let cluster = Cluster::start();
    cluster.add_nodes(2);
    cluster.add(vec![job("shop/report"), deployment("shop/web").replicas(2)]);
    let path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/reseat";
    let rules = cluster.api().get(path)["rules"].clone();
    let is_newer = |rule: &&Value| {
        ["jobs", "resourcequotas", "csidrivers", "deviceclasses", "nodepools"].contains(&rule["resources"][0].text())
    };
    cluster.api().patch(
        path,
        json!({"rules": rules.items().iter().filter(|rule| !is_newer(rule)).collect::<Vec<_>>()}),
    );
    wait_until("the older role", || {
        !crate::packaging::may(&cluster, OPERATOR_USER, "list jobs")
    });
    let policy = "strategies: [podLifeTime: {maxPodLifeTimeSeconds: 0}]";

    let as_operator = cluster.kubeconfig_of("reseat-system/reseat", cluster.api().url());
    let snapshot = cluster.reseat("snapshot").env("KUBECONFIG", &as_operator).succeeds();
    let recorded: Value = serde_json::from_str(&snapshot).expect("JSON");
    let version = recorded["serverVersion"]["gitVersion"].text();
    assert!(version.starts_with(&format!("v1.{}.", kubernetes_minor())), "{version}");
    cluster.write("cluster.json", &snapshot);
    let manifest = cluster.cluster_scope().manifest("Policy", "renew", yaml(policy));
    let planned = Run(cluster
        .reseat("plan --snapshot cluster.json --policy - -o json")
        .stdin(&manifest.to_string())
        .json());
    planned.assert_skipped("MissingPermission", 1);

    let operator = cluster.operator().start();
    let run = cluster.namespace_scope("shop").run(policy);
    let message = run.assert_evicted(2).skipped_pods("MissingPermission")[0]["message"].text();
    assert_eq!(message, "reseat lacks the permission to list and watch jobs.batch");
    assert!(
        run.strategy_message(0)
            .contains("resourcequotas, so those are not checked"),
        "{run}"
    );
    operator.wait_for_log("resourceslices.resource.k8s.io");
}

#[test]
fn device_taint_rules_are_listed_and_watched_in_the_version_that_the_server_has() {
    let (version, gates, apis) = match kubernetes_minor() {
        // reseat reads no devices there.
        ..34 => return,
        34 => ("v1alpha3", "DRADeviceTaints=true", "resource.k8s.io/v1alpha3=true"),
        35 => (
            "v1alpha3",
            "DRADeviceTaints=true,DRADeviceTaintRules=true",
            "resource.k8s.io/v1alpha3=true",
        ),
        36 => ("v1beta2", "DRADeviceTaintRules=true", "resource.k8s.io/v1beta2=true"),
        _ => ("v1", "", ""),
    };
    let cluster = (Cluster::builder().api_server_only().features(Features { gates, apis })).start();
    cluster.api().create(&json!({
        "apiVersion": format!("resource.k8s.io/{version}"),
        "kind": "DeviceTaintRule",
        "metadata": {"name": "worn"},
        "spec": {"deviceSelector": {"pool": "n1"}, "taint": {"key": "example.com/worn", "effect": "NoSchedule"}},
    }));

    let snapshot = cluster.reseat("snapshot").json();
    let rule = (snapshot["items"].items().iter()).find(|item| item["kind"] == "DeviceTaintRule");
    assert_eq!(rule.expect("the rule")["spec"]["deviceSelector"]["pool"], "n1");

    let proxy = Proxy::start(&cluster);
    let _operator = cluster.operator().through(&proxy).start();
    let path = format!("/apis/resource.k8s.io/{version}/devicetaintrules");
    wait_until("the rules to be watched", || {
        (proxy.requests().iter()).any(|request| request.path == path && request.query.contains("watch="))
    });
}
