//! What the API server itself refuses, and that `reseat validate` judges alike without it.

use reseat_e2e::*;

const ANY: &str = "strategies: [removeDuplicates: {}]";

const NOMINATE: &str = "placement: {steering: Nominate}";

fn low(arguments: &str) -> String {
    format!("strategies: [lowNodeUtilization: {{{arguments}}}]")
}

/// The fields of a policy's spec, and the field that a refusal must name.
fn bad_policies() -> Vec<(String, &'static str)> {
    let with = |fields: &str| format!("{fields}, {ANY}");
    let entries = |list: &str| format!("strategies: [{list}]");
    let intercept = |fields: &str| format!("{fields}, strategies: [interceptEvictions: {{}}]");
    let consolidate = |arguments: &str| format!("{NOMINATE}, strategies: [consolidate: {{{arguments}}}]");
    vec![
        (entries("consolidate: {}"), "steering: Nominate"),
        (entries("makeRoom: {}"), "steering: Nominate"),
        (
            format!("{NOMINATE}, strategies: [{{makeRoom: {{}}, placement: {{steering: None}}}}]"),
            "steering: Nominate",
        ),
        (consolidate("maxUtilization: {cpu: 0}"), "maxUtilization"),
        (consolidate("maxUtilization: {memory: 101}"), "maxUtilization.memory"),
        (consolidate("maxNodes: 0"), "maxNodes"),
        (consolidate("keepEmptyFor: -1m"), "keepEmptyFor"),
        (with("nodeCosts: [perHour: -0.4]"), "nodeCosts[0].perHour"),
        (with("nodeCosts: [perHour: cheap]"), "nodeCosts[0].perHour"),
        (with("triggers: {pendingPods: true}"), "makeRoom"),
        ("mode: Enforce".to_owned(), "strategies"),
        (entries(""), "strategies"),
        (entries("{removeDuplicates: {}, removeFailedPods: {}}"), "strategies[0]"),
        (entries("{name: nothing}"), "strategies[0]"),
        (entries("removeFailedPods: {}, removeDuplicates: null"), "strategies[1]"),
        (entries("removeDuplicate: {}"), "removeDuplicate"),
        (entries(&["removeDuplicates: {}"; 65].join(", ")), "strategies"),
        (entries("podLifeTime: {}"), "podLifeTime"),
        (
            entries("removePodsHavingTooManyRestarts: {podRestartThreshold: 0}"),
            "podRestartThreshold",
        ),
        (
            entries("removePodsViolatingNodeTaints: {includedTaints: [a], excludedTaints: [b]}"),
            "includedTaints",
        ),
        (
            low("thresholds: {cpu: -1}, targetThresholds: {cpu: 50}"),
            "thresholds.cpu",
        ),
        (
            low("thresholds: {cpu: 20}, targetThresholds: {cpu: 101}"),
            "targetThresholds.cpu",
        ),
        (low("thresholds: {cpu: 60}, targetThresholds: {cpu: 50}"), "thresholds"),
        (
            low("thresholds: {cpu: 50.5}, targetThresholds: {cpu: 50}"),
            "thresholds",
        ),
        (
            low("thresholds: {cpu: 20}, targetThresholds: {memory: 50}"),
            "targetThresholds",
        ),
        (with("scope: {namespaces: {include: [a], exclude: [b]}}"), "namespaces"),
        (
            with("scope: {podSelector: {matchExpressions: [{key: a, operator: In}]}}"),
            "values",
        ),
        (entries("interceptEvictions: {}, removeDuplicates: {}"), "only entry"),
        (entries("interceptEvictions: {maxDelay: 0s}"), "maxDelay"),
        (intercept("mode: Approve"), "would hold up the drain"),
        (intercept("triggers: {nodeChanges: true}"), "takes no triggers"),
        (
            intercept("windows: [{schedule: '0 22 * * *', duration: 6h}]"),
            "takes no windows",
        ),
        (with("mode: enforce"), "mode"),
        (with("historyLimit: -1"), "historyLimit"),
        (with("triggers: {interval: 30s}"), "interval"),
        (with("triggers: {interval: 5m, schedule: '* * * * *'}"), "triggers"),
        (with("limits: {unavailablePerWorkload: 0}"), "unavailablePerWorkload"),
        (with("limits: {readyTimeout: soon}"), "readyTimeout"),
        (
            with("protect: {priorityThreshold: {value: 1, className: high}}"),
            "priorityThreshold",
        ),
    ]
}

/// The verdicts of the API server and of `reseat validate` on a manifest.
fn verdicts(cluster: &Cluster, manifest: &Value) -> [Output; 2] {
    cluster.write("manifest.yaml", &serde_saphyr::to_string(manifest).expect("YAML"));
    let file = cluster.kubeconfig().with_file_name("manifest.yaml");
    [
        cluster.kubectl("create --dry-run=server -f manifest.yaml").output(),
        reseat("validate").arg(file).output(),
    ]
}

#[track_caller]
fn assert_refused(cluster: &Cluster, manifest: &Value, field: &str) {
    for verdict in verdicts(cluster, manifest) {
        let said = format!("{}{}", verdict.stdout, verdict.stderr);
        assert!(
            verdict.code == Some(1) && said.contains(field),
            "expected a refusal of {field} in {manifest}: {verdict}"
        );
    }
}

#[test]
fn the_api_server_and_validate_refuse_the_same_specs_and_name_the_field() {
    let cluster = Cluster::builder().api_server_only().start();
    let (whole, tenant) = (cluster.cluster_scope(), cluster.namespace_scope("shop"));
    let spec = |fields: &str| yaml(&format!("{{{fields}}}"));

    for (fields, field) in bad_policies() {
        assert_refused(&cluster, &whole.manifest("Policy", "bad", spec(&fields)), field);
    }
    for (fields, field) in [
        (
            format!("scope: {{namespaces: {{include: [bank]}}}}, {ANY}"),
            "namespaces",
        ),
        (format!("placement: {{steering: Taint}}, {ANY}"), "steering"),
        (format!("{NOMINATE}, strategies: [consolidate: {{}}]"), "consolidate"),
        (format!("nodeCosts: [perHour: 1], {ANY}"), "nodeCosts"),
        (
            "strategies: [highNodeUtilization: {thresholds: {cpu: 20}}]".to_owned(),
            "highNodeUtilization",
        ),
    ] {
        assert_refused(&cluster, &tenant.manifest("Policy", "bad", spec(&fields)), field);
    }
    for fields in [
        "dryRun: true".to_owned(),
        format!("policyRef: {{name: a}}, policy: {{{ANY}}}"),
    ] {
        assert_refused(&cluster, &tenant.manifest("Run", "bad", spec(&fields)), "policyRef");
    }

    for fields in [
        ANY.to_owned(),
        format!("triggers: {{pendingPods: true}}, strategies: [{{makeRoom: {{}}, {NOMINATE}}}]"),
        format!("limits: {{unavailablePerWorkload: 10%, readyTimeout: 1h30m}}, protect: null, {ANY}"),
        low("thresholds: {cpu: 0, memory: 12.5}, targetThresholds: {cpu: 100, memory: 13}"),
        low("useDeviationThresholds: true, thresholds: {cpu: 20}, targetThresholds: {cpu: 5}"),
    ] {
        for verdict in [&whole, &tenant]
            .iter()
            .flat_map(|scope| verdicts(&cluster, &scope.manifest("Policy", "good", spec(&fields))))
        {
            assert!(verdict.succeeded(), "{fields}: {verdict}");
        }
    }

    // The likeliest slip, as it is typed and applied.
    let slip = "apiVersion: reseat.dev/v1alpha1\nkind: ClusterDeschedulingPolicy\nmetadata: {name: slip}\n\
                spec:\n  strategies:\n  - removeDuplicates:\n";
    let refusal = cluster.kubectl("apply -f -").stdin(slip).fails();
    assert!(refusal.contains("removeDuplicates: {}"), "{refusal}");
}

#[test]
fn only_the_approval_and_the_cancellation_of_a_run_can_be_edited() {
    let cluster = Cluster::builder().api_server_only().start();
    let scope = cluster.namespace_scope("shop");
    scope.create_run("by-name", "policyRef: {name: even}");
    scope.create_run("inline", &format!("policy: {{{ANY}}}"));
    let edit = |run: &str, spec: &str| {
        let patch = json!({"spec": yaml(spec)}).to_string();
        cluster
            .kubectl(&format!("patch dsr {run} --namespace shop --type merge --patch"))
            .arg(patch)
    };

    for (run, spec, field) in [
        ("by-name", "policyRef: {name: other}", "spec.policyRef"),
        ("by-name", "dryRun: true", "spec.dryRun"),
        (
            "by-name",
            "{policyRef: null, policy: {strategies: [removeFailedPods: {}]}}",
            "spec.policy",
        ),
        ("inline", "policy: {limits: {total: 1}}", "spec.policy"),
    ] {
        let refusal = edit(run, spec).fails();
        assert!(
            refusal.contains(field) && refusal.contains("immutable"),
            "{spec}: {refusal}"
        );
    }
    for run in ["by-name", "inline"] {
        edit(run, "{approvedPlan: 3f9a1c, cancel: true}").succeeds();
    }
}

/// OpenShift's admission runs before the policy does, so its changes arrive as a part of the operator's patch.
#[test]
fn openshifts_annotations_may_change_only_where_its_admission_rewrites_them() {
    const SCC: &str = "openshift.io/scc";
    const SUBJECT: &str = "security.openshift.io/validated-scc-subject-type";
    let cluster = Cluster::builder().api_server_only().start();
    cluster.install_surge_and_nomination();
    cluster.ensure_namespace("shop");
    for (name, annotations) in [("admitted", json!({SCC: "restricted-v2"})), ("plain", json!({}))] {
        cluster.api().create(&json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"namespace": "shop", "name": name, "annotations": annotations},
            "spec": {"containers": [{"name": "web", "image": "web"}]},
        }));
    }
    let operator = cluster.api_as("reseat-system/reseat");
    let patch = |target: &str, metadata: &Value| {
        let path = format!("{}?dryRun=All", pod_path(&format!("shop/{target}")));
        let answer = operator.call("PATCH", &path, Some(&json!({"metadata": metadata})));
        answer.map(drop).map_err(|error| error.message)
    };
    let rewritten = json!({"annotations": {SCC: "nonroot-v2", SUBJECT: "serviceaccount"}});

    assert_eq!(patch("admitted", &rewritten), Ok(()));
    for (target, metadata) in [
        ("plain", rewritten.clone()),
        ("plain", json!({"annotations": {SUBJECT: "user"}})),
        ("admitted/status", rewritten.clone()),
        ("admitted", json!({"annotations": {SCC: null}})),
        (
            "admitted",
            json!({"annotations": {"openshift.io/required-scc": "privileged"}}),
        ),
        ("admitted", json!({"labels": {SCC: "privileged"}})),
    ] {
        let refusal = patch(target, &metadata).expect_err("a refusal");
        assert!(
            refusal.contains("only its own labels"),
            "{target} {metadata}: {refusal}"
        );
    }
}
