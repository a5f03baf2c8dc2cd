//! The switch, and what confines its rights.

use reseat_e2e::*;

use super::{INTERCEPT, WEBHOOK_CONFIGURATION};
use crate::scenes::assert_holds;

#[test]
fn a_policy_is_ready_only_with_the_switch_whose_rights_reach_no_other_request() {
    let cluster = Cluster::builder().api_server_only().start();
    let (operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    scope.apply_policy(
        "drains",
        &format!("{{scope: {{namespaces: {{exclude: [kube-system]}}}}, {INTERCEPT}}}"),
    );
    let policy = scope.reconciled_policy("drains");
    let ready = policy.condition("Ready");
    assert_eq!(
        (&ready["status"], &ready["reason"]),
        (&json!("False"), &json!("InterceptionNotEnabled"))
    );
    assert_holds(
        ready["message"].text(),
        &["`interception: true`", "config/components/interception"],
    );

    cluster.install_interception();
    scope.wait_until_ready("drains");
    let stored = cluster.api().get(WEBHOOK_CONFIGURATION);
    let selector = &stored["webhooks"][0]["namespaceSelector"]["matchExpressions"][0];
    assert_eq!(
        (&selector["operator"], &selector["values"]),
        (&json!("NotIn"), &json!(["kube-system"]))
    );

    let apply = |name: &str, change: Value| {
        let mut webhook = stored["webhooks"][0].clone();
        merge(&mut webhook, change);
        let configuration = json!({"apiVersion": stored["apiVersion"], "kind": stored["kind"], "metadata": {"name": name}, "webhooks": [webhook]});
        let line = format!(
            "apply --server-side --force-conflicts --field-manager reseat --dry-run=server --as {OPERATOR_USER} -f -"
        );
        cluster.kubectl(&line).stdin(&configuration.to_string())
    };
    apply("reseat", json!({})).succeeds();
    assert!(apply("another", json!({})).fails().contains("forbidden"));
    let rule = |resource: &str| json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}]);
    for change in [
        json!({"clientConfig": {"url": null, "service": {"namespace": "shop", "name": "reseat-webhook"}}}),
        json!({"clientConfig": {"url": "https://webhook.example/evictions"}}),
        json!({"failurePolicy": "Fail"}),
        json!({"timeoutSeconds": 30}),
        json!({"rules": rule("pods")}),
        json!({"rules": rule("secrets")}),
        json!({"rules": rule("configmaps")}),
    ] {
        assert!(
            apply("reseat", change.clone())
                .fails()
                .contains("denied request: reseat's webhook"),
            "{change}"
        );
    }

    cluster.api().delete(WEBHOOK_CONFIGURATION);
    wait_until("the webhook to be restored", || {
        cluster.api().find(WEBHOOK_CONFIGURATION).is_some()
    });
    operator.signals().kill();
    assert_holds(
        &cluster.reseat("undo").succeeds(),
        &["ValidatingWebhookConfiguration reseat: done: delete it"],
    );
    assert_eq!(cluster.api().find(WEBHOOK_CONFIGURATION), None);
}
