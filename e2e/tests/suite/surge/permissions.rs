//! What the operator may do to a pod, what it says when it may not, and what a tenant can make it do.

use std::time::Duration;

use reseat_e2e::*;

use super::{DIRECTED, retire, retiring, web};

#[test]
fn a_policy_that_needs_a_switch_names_it_and_evicts_nothing() {
    let cluster = Cluster::start();
    cluster.add(vec![node("n1").taint("retiring", "", "NoSchedule"), node("n2")]);
    cluster.add(web("shop").on(["n1", "n2"]));
    let (operator, scope) = (cluster.operator().start(), cluster.namespace_scope("shop"));
    let wait_for_ready = |status: &str, words: &str| {
        wait_until(words, || {
            let policy = scope.reconciled_policy("retire");
            policy.condition("Ready")["status"] == status && policy.condition("Ready")["message"].text().contains(words)
        });
    };
    let wait_for_advice = |lack: &str, switch: &str| {
        wait_for_ready("False", &format!("{lack}: remove placement."));
        wait_for_ready(
            "False",
            &format!("ask the cluster's administrator to set `{switch}: true` in the chart"),
        );
    };
    let spec = retire(DIRECTED, "");

    scope.apply_policy("retire", &spec.replacen('{', "{triggers: {interval: 1m}, ", 1));
    wait_for_advice("patch pods in namespace shop", "surge");
    assert!(scope.runs().is_empty());
    let run = scope.run_policy("retire");
    assert_eq!(
        (run.phase(), run.condition("Complete")["reason"].text()),
        ("Failed", "SurgeNotEnabled"),
        "{run}"
    );
    cluster.write(
        "surge.yaml",
        &scope
            .manifest("Policy", "surge", yaml(&retire("surge: Always", "")))
            .to_string(),
    );
    let as_operator = cluster.kubeconfig_of("reseat-system/reseat", cluster.api().url());
    let refusal = cluster
        .reseat("run --policy surge.yaml")
        .env("KUBECONFIG", as_operator)
        .fails();
    assert!(refusal.contains("config/components/surge"), "{refusal}");

    cluster.install_component("surge");
    wait_for_advice("--webhook-listen` serves", "nomination");
    operator.terminate();

    // Nothing listens at this URL.
    let (port, nowhere) = (Port::reserve(), Port::reserve());
    let flags = format!(
        "--webhook-listen {} --webhook-url https://{}",
        port.address(),
        nowhere.address()
    );
    let _operator = cluster.operator().args(&flags).start();
    wait_for_advice("patch pods/status in namespace shop", "nomination");
    cluster.install_component("nomination");
    wait_for_ready("True", "every 1m");
    let is_triggered = |run: &Run| run["status"]["trigger"] == "Schedule" && run.is_finished();
    let run = wait_for("the first triggered run", || {
        scope.runs().into_iter().find(is_triggered)
    });
    assert_eq!(run.condition("Complete")["reason"], "SteeringFailed", "{run}");
    assert!(run.message("Complete").contains("did not call the webhook"), "{run}");
    assert_eq!(cluster.spread("shop/web"), [1, 1]);
    assert!(cluster.witness().evictions.is_empty());
}

#[test]
fn the_operators_account_can_change_nothing_that_a_move_does_not_need() {
    let cluster = retiring(Cluster::builder());
    cluster.add(web("shop"));
    cluster.add(
        pod("shop/queued")
            .pod_spec("schedulingGates: [name: example.com/queue]")
            .pending(),
    );
    let running = cluster.pods("shop/web").remove(0);
    let name = running["metadata"]["name"].text();
    let operator = cluster.api_as("reseat-system/reseat");
    let refusal = |method, target: &str, body: Option<&Value>| {
        let answer = operator.call(method, &pod_path(&format!("shop/{target}")), body);
        answer.expect_err("a refusal").message
    };
    let mut containers = running["spec"]["containers"].clone();
    containers[0]["image"] = json!("other");
    let owner =
        |kind: &str| json!([{"apiVersion": "apps/v1", "kind": kind, "name": "other", "uid": "1", "controller": true}]);

    for (target, patch) in [
        (name, json!({"spec": {"containers": containers}})),
        (name, json!({"spec": {"activeDeadlineSeconds": 1}})),
        (name, json!({"metadata": {"labels": {"tier": "chosen"}}})),
        (name, json!({"metadata": {"labels": {"app": "other"}}})),
        (name, json!({"metadata": {"labels": {"app": null}}})),
        (name, json!({"metadata": {"labels": {"reseat.dev/released": "chosen"}}})),
        (
            name,
            json!({"metadata": {"annotations": {"example.com/note": "chosen"}}}),
        ),
        (
            name,
            json!({"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "5"}}}),
        ),
        (name, json!({"metadata": {"finalizers": ["example.com/hold"]}})),
        (name, json!({"metadata": {"ownerReferences": null}})),
        ("queued", json!({"metadata": {"ownerReferences": owner("Deployment")}})),
        ("queued", json!({"spec": {"schedulingGates": null}})),
        ("queued", json!({"spec": {"nodeSelector": {"disk": "fast"}}})),
        ("queued/status", json!({"status": {"nominatedNodeName": "n2"}})),
        ("queued/status", json!({"status": {"phase": "Failed"}})),
        ("queued/status", json!({"metadata": {"labels": {"tier": "chosen"}}})),
    ] {
        let refusal = refusal("PATCH", target, Some(&patch));
        assert!(
            refusal.contains("denied request: reseat ") || refusal.contains("must be the pod's UID"),
            "{patch}: {refusal}"
        );
    }
    assert!(refusal("DELETE", name, None).contains("only through the Eviction API"));
    assert_eq!(cluster.pods("shop/web")[0]["metadata"], running["metadata"]);

    let rule = |resource: &str| json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}]);
    let webhook = json!({
        "name": "nominate.reseat.dev", "admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": rule("pods"),
        "clientConfig": {"service": {"namespace": "reseat-system", "name": "reseat-webhook"}},
        "failurePolicy": "Ignore", "timeoutSeconds": 3,
    });
    let apply = |name: &str, change: Value| {
        let mut webhook = webhook.clone();
        merge(&mut webhook, change);
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": name}, "webhooks": [webhook],
        });
        let line = format!("apply --server-side --dry-run=server --as {OPERATOR_USER} -f -");
        cluster.kubectl(&line).stdin(&configuration.to_string())
    };
    apply("reseat", json!({})).succeeds();
    assert!(apply("another", json!({})).fails().contains("forbidden"));
    for change in [
        json!({"clientConfig": {"service": {"namespace": "shop"}}}),
        json!({"clientConfig": {"service": null, "url": "https://webhook.example/pods"}}),
        json!({"failurePolicy": "Fail"}),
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
}

#[test]
fn no_move_starts_for_a_pod_whose_patches_are_denied() {
    let cluster = retiring(Cluster::builder());
    cluster.add(web("shop").on(["n1", "n2"]));
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]});
    let policy = |kind: &str, spec: Value| json!({"apiVersion": admission_policy_version(), "kind": kind, "metadata": {"name": "frozen"}, "spec": spec});
    cluster.add(vec![
        policy(
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]}),
        ),
        policy(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": "frozen", "validationActions": ["Deny"]}),
        ),
    ]);
    let probe = "label pods --all a=b --namespace shop --dry-run=server";
    wait_until("the policy", || !cluster.kubectl(probe).output().succeeded());
    let _operator = cluster.operator().webhook().start();

    // Evicting first would leave a replacement whose gate cannot be lifted.
    for placement in ["steering: Nominate", "surge: Always"] {
        let run = cluster.namespace_scope("shop").run(&retire(placement, ""));
        run.assert_evicted(0).assert_skipped("WebhookRefused", 1);
    }
    assert_eq!(cluster.spread("shop/web"), [1, 1, 0]);
}

#[test]
fn forged_marks_make_the_operator_do_nothing_to_anything_else() {
    let cluster = retiring(Cluster::builder());
    cluster.add(vec![
        deployment("shop/other").on(["n2"]),
        deployment("blog/other").on(["n2"]),
    ]);
    let set = cluster.pods("shop/other")[0]["metadata"]["ownerReferences"][0]["name"]
        .text()
        .to_owned();
    // Removing a label that is part of a selector would make the ReplicaSet create pods for ever.
    let template = deployment("shop/copied")
        .on(["n2"])
        .with("spec: {selector: {matchLabels: {reseat.dev/released: 'true'}}}");
    let template = template
        .label("reseat.dev/released", "true")
        .label("reseat.dev/surplus", "true");
    cluster.add(
        template
            .annotation("reseat.dev/former-owner", &set)
            .annotation("reseat.dev/former-deletion-cost", "9"),
    );
    cluster.add(web("shop").on(["n2"]));
    cluster.reset_witness();
    let _operator = cluster.operator().webhook().start();
    let changed = || {
        let writes = cluster
            .audit()
            .into_iter()
            .filter(|request| request.resource.starts_with("pods"));
        let writes = writes.filter(|request| matches!(&*request.verb, "patch" | "create" | "delete"));
        writes.map(|request| request.object).collect::<Vec<_>>()
    };
    holds_for(Duration::from_secs(4), "no pod is changed", || changed().is_empty());

    // A tenant releases its own pod, and names another workload's ReplicaSet as the one to give it to.
    let pod = cluster.pods("shop/web").remove(0);
    let deployment = cluster.api().get("/apis/apps/v1/namespaces/shop/deployments/web");
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": deployment["metadata"]["uid"], "controller": true});
    let metadata = json!({
        "ownerReferences": [owner],
        "labels": {"reseat.dev/released": pod["metadata"]["uid"]},
        "annotations": {"reseat.dev/former-owner": set, "reseat.dev/claimed-until": "9999-01-01T00:00:00Z"},
    });
    cluster
        .api()
        .patch(&pod_path(&pod.name()), json!({"metadata": metadata}));

    wait_until("the forged pod to go", || {
        cluster.api().find(&pod_path(&pod.name())).is_none()
    });
    // It is marked, and then evicted.
    assert_eq!(changed(), [pod.name(), pod.name()]);
    let witness = cluster.witness();
    assert_eq!(witness.evicted(), [pod.name()]);
    assert_eq!(
        ["shop/web", "shop/other", "shop/copied"].map(|workload| witness.fewest_ready(workload)),
        [1; 3]
    );
}
