//! What GitOps tools rely on. Argo CD's health checks are run as kustomize installs them, by a real interpreter.

use std::fs;

use reseat_e2e::*;

use crate::packaging::documents;

/// Argo CD's ConfigMap, with the component merged in.
fn argocd_settings() -> Value {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).expect("a file");
    std::os::unix::fs::symlink(repository("config/argocd"), folder.path().join("health")).expect("a link");
    write(
        "argocd.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm}, data: {kept: 'yes'}}",
    );
    write("kustomization.yaml", "{resources: [argocd.yaml], components: [health]}");
    let settings = yaml(
        &Invocation::new(program("kubectl"))
            .arg("kustomize")
            .arg(folder.path())
            .succeeds(),
    );
    assert_eq!(
        (settings.name().as_str(), &settings["data"]["kept"]),
        ("argocd-cm", &json!("yes"))
    );
    settings
}

fn to_lua(value: &Value) -> String {
    let table = |fields: Vec<String>| format!("{{{}}}", fields.join(", "));
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => format!("[==[{text}]==]"),
        Value::Array(items) => table(items.iter().map(to_lua).collect()),
        Value::Object(fields) => table(
            fields
                .iter()
                .map(|(key, value)| format!("[{key:?}] = {}", to_lua(value)))
                .collect(),
        ),
        plain => plain.to_string(),
    }
}

/// `status: message`. The script sees as little as Argo CD gives it by default.
fn health(settings: &Value, object: &Value) -> String {
    let script = &settings["data"][format!("resource.customizations.health.reseat.dev_{}", object["kind"].text())];
    let driver = format!(
        "local globals, write = _G, io.write
         for name in pairs(globals) do if name ~= 'ipairs' then globals[name] = nil end end
         obj = {}
         local health = (function() {} end)()
         write(health.status, ': ', health.message)",
        to_lua(object),
        script.text()
    );
    Invocation::new(program("lua")).arg("-").stdin(&driver).succeeds()
}

#[test]
fn every_phase_of_a_run_has_a_health() {
    let settings = argocd_settings();
    for kind in ["DeschedulingRun", "ClusterDeschedulingRun"] {
        for (status, expected) in [
            ("null", "Progressing: Waiting"),
            ("{observedGeneration: 1, phase: Succeeded}", "Progressing: Waiting"),
            ("{observedGeneration: 2, phase: Pending}", "Progressing"),
            ("{observedGeneration: 2, phase: Running}", "Progressing"),
            (
                "{observedGeneration: 2, phase: AwaitingApproval, planId: f9a1c}",
                "Suspended: Set spec.approvedPlan to f9a1c",
            ),
            ("{observedGeneration: 2, phase: Succeeded}", "Healthy"),
            ("{observedGeneration: 2, phase: Cancelled}", "Healthy"),
            (
                "{observedGeneration: 2, phase: Failed, conditions: [{type: Complete, message: why}]}",
                "Degraded: why",
            ),
        ] {
            let run = json!({"kind": kind, "metadata": {"generation": 2}, "spec": {}, "status": yaml(status)});
            let health = health(&settings, &run);
            assert!(health.starts_with(expected), "{kind} with {status} is {health}");
        }
    }
}

#[test]
fn the_operators_own_statuses_get_the_right_health() {
    const ANY: &str = "strategies: [removeDuplicates: {}]";
    let settings = argocd_settings();
    let cluster = Cluster::builder().api_server_only().start();
    let scopes = [cluster.cluster_scope(), cluster.namespace_scope("shop")];
    let cases = [
        ("scheduled", "triggers: {schedule: '0 0 1 1 *'}", "Healthy"),
        ("by-hand", "mode: DryRun", "Healthy"),
        ("paused", "suspend: true", "Suspended"),
        ("broken", "triggers: {schedule: often}", "Degraded"),
    ];
    for scope in &scopes {
        cases
            .iter()
            .for_each(|(name, spec, _)| scope.apply_policy(name, &format!("{{{spec}, {ANY}}}")));
        assert!(health(&settings, &scope.policy("scheduled")).starts_with("Progressing"));
    }

    let _operator = cluster.operator().start();

    for scope in &scopes {
        for (name, _, expected) in cases {
            let health = health(&settings, &scope.reconciled_policy(name));
            assert!(health.starts_with(expected), "{name} is {health}");
        }
        assert!(health(&settings, &scope.run_policy("by-hand")).starts_with("Healthy"));
    }
}

#[test]
fn what_comes_from_git_is_not_rewritten_pruned_or_replayed() {
    let cluster = Cluster::builder().api_server_only().start();
    let scope = cluster.namespace_scope("shop");
    let tracked = |noun: &str, spec: &str| {
        let mut object = scope.manifest(noun, "even", yaml(spec));
        object["metadata"]["labels"] = json!({"app.kubernetes.io/instance": "from-git"});
        object["metadata"]["annotations"] = json!({"argocd.argoproj.io/tracking-id": "from-git"});
        object
    };
    let policy = tracked(
        "Policy",
        "{triggers: {interval: 1h}, strategies: [removeDuplicates: {}]}",
    );
    let run = tracked("Run", "policyRef: {name: even}");
    let operator = cluster.operator().start();

    // In the wrong order.
    cluster.apply(&run.to_string());
    scope.wait_for_run("even", "a word on its policy", |run| {
        run.condition("Complete")["reason"] == "WaitingForPolicy"
    });
    cluster.apply(&policy.to_string());
    let finished = scope.finished("even");
    let scheduled = wait_for("a scheduled run", || {
        scope
            .runs()
            .into_iter()
            .find(|run| run["status"]["trigger"] == "Schedule" && run.is_finished())
    });
    assert!(
        !scheduled["metadata"].to_string().contains("from-git"),
        "{}",
        scheduled["metadata"]
    );
    cluster.kubectl("diff -f -").stdin(&format!("{policy}{run}")).succeeds();
    assert_eq!(scope.policy("even")["metadata"]["generation"], 1);

    operator.restart();
    cluster
        .api()
        .patch(&scope.path("Policy", "even"), json!({"spec": {"historyLimit": 0}}));
    wait_until("the scheduled run to be pruned", || scope.runs().len() == 1);
    assert_eq!(scope.get_run("even").0, finished.0);
}

/// Flux's `--no-cross-namespace-refs` refuses a source in another namespace.
#[test]
fn the_flux_example_refers_to_nothing_in_another_namespace() {
    let text = fs::read_to_string(repository("config/gitops/clusters/production/flux.yaml")).expect("the example");
    let objects = documents(&text);
    let mut defined = Vec::from_iter(
        objects
            .iter()
            .map(|object| format!("{} {}", object["kind"].text(), object.name())),
    );
    // `flux bootstrap` makes this one.
    defined.push("GitRepository flux-system/flux-system".to_owned());
    assert!(defined.contains(&"Kustomization shop/descheduling".to_owned()));

    for object in objects.iter().filter(|object| object["kind"] == "Kustomization") {
        let (namespace, spec) = (object["metadata"]["namespace"].text(), &object["spec"]);
        for reference in spec["dependsOn"].items_or_empty().iter().chain([&spec["sourceRef"]]) {
            let kind = reference["kind"].as_str().unwrap_or("Kustomization");
            let target = format!("{kind} {namespace}/{}", reference["name"].text());
            assert!(
                reference["namespace"].is_null() && defined.contains(&target),
                "{}: {reference}",
                object.name()
            );
        }
    }
}
