//! What a namespace's users may do and learn, and an install that is confined to some namespaces.

use reseat_e2e::*;

use crate::packaging::{arguments, kustomize, may, may_evict, one};
use crate::scenes::ending;

#[test]
fn tenants_get_their_own_kinds_and_a_confined_operator_evicts_only_where_it_is_told() {
    let cluster = Cluster::builder().without_reseat().start();
    cluster.install_crds();
    cluster.add_nodes(2);
    cluster.add(vec![
        deployment("shop/web").spread([2, 0]),
        deployment("bank/web").spread([2, 0]),
    ]);
    cluster.ensure_namespace("batch");
    let confined = kustomize("config/confined");
    confined
        .iter()
        .filter(|object| object["kind"] != "Deployment")
        .for_each(|object| drop(cluster.api().create(object)));

    for role in ["view", "edit", "admin"] {
        cluster
            .kubectl(&format!(
                "create rolebinding {role} --clusterrole {role} --user {role} --namespace shop"
            ))
            .succeeds();
        wait_until("the aggregated role", || {
            may(&cluster, role, "list deschedulingruns --namespace shop")
        });
        wait_until("the right to write", || {
            may(&cluster, role, "create deschedulingpolicies --namespace shop") == (role != "view")
        });
    }
    for action in [
        "create deschedulingpolicies --namespace bank",
        "create clusterdeschedulingruns",
        "patch deschedulingruns --subresource status --namespace shop",
    ] {
        assert!(!may(&cluster, "admin", action), "{action}");
    }

    assert!(may_evict(&cluster, "shop") && !may_evict(&cluster, "bank"));
    let flag = arguments(&one(&confined, "Deployment")["spec"]["template"])
        .pop()
        .expect("the overlay's flag");
    let _operator = cluster.operator().args(flag).start();
    cluster
        .cluster_scope()
        .run("strategies: [removeDuplicates: {}]")
        .assert_evicted(1);
    assert_eq!(
        [cluster.spread("shop/web"), cluster.spread("bank/web")],
        [[1, 1], [2, 0]]
    );
    let outside = cluster
        .namespace_scope("bank")
        .run("strategies: [removeDuplicates: {}]");
    assert_eq!(ending(&outside), ("Failed", "NamespaceNotServed"));
    assert!(cluster.audit().iter().all(|request| request.code != 403));
}

#[test]
fn a_tenant_learns_nothing_of_another_namespace_even_where_its_pods_are_the_cause() {
    let cluster = Cluster::start();
    cluster.add_nodes(2);
    let apart = "
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, namespaceSelector: {}, labelSelector: {matchLabels: {tier: front}}}";
    cluster.add(vec![
        // Each side has a rule against the other, and a busy node and a Pending pod to report on.
        deployment("shop/web").pod_spec(apart).spread([2]),
        deployment("shop/cart").label("tier", "front").cpu("500m").spread([2]),
        deployment("shop/huge").cpu("64").pending(),
        deployment("secret-bank/secret-ledger")
            .label("tier", "front")
            .cpu("500m")
            .spread([3]),
        deployment("secret-bank/secret-vault").pod_spec(apart).spread([2]),
        deployment("secret-bank/secret-giant").cpu("64").pending(),
    ]);
    let operator = cluster.operator().start();
    let policy = "
        reports: [PendingPods]
        limits: {workloadCooldown: 0s}
        strategies:
        - removePodsViolatingInterPodAntiAffinity: {}
        - removeDuplicates: {}
        - lowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 30}}";

    let own = cluster.namespace_scope("shop").run(policy);
    assert!(
        own.total("evicted") > 0 && own["status"]["findings"].to_string().contains("shop/huge"),
        "{own}"
    );
    assert!(cluster.witness().evicted().iter().all(|pod| pod.starts_with("shop/")));
    assert!(
        cluster
            .audit()
            .iter()
            .all(|request| request.resource != "nodes" || request.verb != "patch")
    );

    // Events about the cluster kinds land in the namespace `default`, which has users too.
    cluster.kubectl("taint node n1 retiring=true:NoSchedule").succeeds();
    let _veto = EvictionVeto::start(&cluster, "secret-bank", "secret-refusal");
    let wide = cluster.cluster_scope().run(
        "{placement: {check: None}, strategies: [removePodsViolatingNodeTaints: {}],
        scope: {podSelector: {matchLabels: {app: secret-ledger}}}}",
    );
    assert!(wide.skipped("WebhookRefused") > 0, "{wide}");
    wait_until("the last Event", || {
        cluster
            .events("ClusterDeschedulingRun", &wide.name())
            .iter()
            .any(|event| event["reason"] == wide.phase())
    });

    for namespace in ["shop", "default"] {
        let visible = cluster
            .kubectl("get descheduling,events -o json --namespace")
            .arg(namespace)
            .json();
        for object in visible["items"]
            .items()
            .iter()
            .filter(|object| object["metadata"]["namespace"] == namespace)
        {
            assert!(!object.to_string().contains("secret-"), "{object}");
        }
    }
    let (_, metrics) = operator.get("/metrics").expect("metrics");
    assert!(!metrics.contains("secret-") && !metrics.contains("shop"), "{metrics}");
}
