//! Argo Rollouts. Their controller is not run: the test writes the Rollout's status and its ReplicaSet, as that does.

use std::time::Duration;

use reseat_e2e::*;

use super::{INTERCEPT, finished_runs};

#[test]
fn a_rollouts_pod_is_surged_only_once_the_rollout_is_fully_promoted() {
    let cluster = Cluster::start();
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    cluster.api().create(&json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "rollouts.argoproj.io"},
        "spec": {
            "group": "argoproj.io", "scope": "Namespaced", "names": {"kind": "Rollout", "plural": "rollouts"},
            "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
        },
    }));
    cluster.install_interception();
    cluster.add_nodes(2);
    cluster.ensure_namespace("shop");
    let rollout = cluster.api().create(&json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "metadata": {"namespace": "shop", "name": "web"},
        "spec": {"replicas": 1, "selector": {"matchLabels": {"app": "web"}}, "strategy": {"canary": {}}},
    }));
    let set_stable = |hash: &str| {
        let status = json!({"observedGeneration": "1", "phase": "Healthy", "currentPodHash": "new", "stableRS": hash});
        cluster
            .api()
            .patch(&format!("{}/status", path_of(&rollout)), json!({"status": status}));
    };
    set_stable("old");
    let owner = json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "web", "uid": rollout["metadata"]["uid"], "controller": true,
    });
    cluster.add(
        replica_set("shop/web")
            .on(["n1"])
            .with(&json!({"metadata": {"ownerReferences": [owner]}}).to_string()),
    );
    let (_operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    scope.apply_policy("drains", INTERCEPT);
    scope.wait_until_ready("drains");
    cluster.kubectl("cordon n1").succeeds();
    cluster.reset_witness();

    let ApiError { message, .. } = cluster
        .evict(&cluster.pods("shop/web")[0].name())
        .expect_err("a refusal");
    assert!(message.contains("Rollout/web is rolling out"), "{message}");
    holds_for(Duration::from_secs(1), "no surge", || {
        cluster.spread("shop/web") == [1, 0]
    });
    // The caller does not ask again.
    set_stable("new");

    assert_eq!(
        finished_runs(&scope)[0].assert_evicted(1).evictions()[0]["method"],
        "Surge"
    );
    assert_eq!(
        (cluster.spread("shop/web"), cluster.witness().fewest_ready("shop/web")),
        (vec![0, 1], 1)
    );
}
