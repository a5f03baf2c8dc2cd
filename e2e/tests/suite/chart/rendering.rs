//! What `helm template` makes of the values, which is also what Argo CD applies.

use reseat_e2e::*;

use super::{CHART, RENAMED};
use crate::packaging::{arguments, documents, kustomize, one};

fn template(values: &str) -> Invocation {
    Invocation::new(program("helm"))
        .words("template reseat --values -")
        .arg(repository(CHART))
        .stdin(values)
}

/// Without the CRDs, which take most of the time.
fn render(values: &str) -> Vec<Value> {
    documents(&template(values).words("--set crds.install=false -n ops").succeeds())
}

#[track_caller]
fn assert_same_objects(rendered: &[Value], mut expected: Vec<Value>) {
    expected.retain(|object| object["kind"] != "Namespace");
    assert_eq!(rendered.len(), expected.len());
    for wanted in &expected {
        let twin = rendered
            .iter()
            .find(|object| object["kind"] == wanted["kind"] && object.name() == wanted.name());
        let mut twin = twin
            .unwrap_or_else(|| panic!("the chart lacks {} {}", wanted["kind"], wanted.name()))
            .clone();
        twin["metadata"] = wanted["metadata"].clone();
        assert!(
            twin == *wanted,
            "the chart's {} {} differs:\n{:.3000}",
            wanted["kind"],
            wanted.name(),
            twin.to_string()
        );
    }
}

#[test]
fn it_renders_what_kustomize_does() {
    let render = |values: &str, flags: &str| {
        let output = template(values)
            .words("--namespace reseat-system")
            .words(flags)
            .output();
        assert_eq!(output.stderr, "");
        documents(&output.stdout)
    };
    let crds = documents(&reseat("crds --field-selectors").succeeds());
    assert_same_objects(&render("{}", ""), [kustomize("config"), crds].concat());
    assert!(
        !json!(render("{}", "--kube-version 1.30.0"))
            .to_string()
            .contains("selectableFields")
    );

    // Each component has its own copy of the admission policy, and the chart only one.
    let with_one_policy = |path: &str| {
        let overlay = json!(kustomize(path)).to_string();
        let overlay = overlay
            .replace("reseat-pods-surge", "reseat-pods")
            .replace("webhook-nomination", "webhook");
        let mut overlay: Vec<Value> = serde_json::from_str(&overlay).expect("JSON");
        overlay.retain(|object| object.name() != "reseat-pods-nomination");
        overlay
    };
    let values = "{surge: true, nomination: true, steering: true, replaceNodes: true, crds: {install: false}}";
    assert_same_objects(&render(values, ""), with_one_policy("config/replace-nodes"));
    // Without the values that 0.2.0 lacked, as after `helm upgrade --reuse-values`.
    let values = "{surge: true, nomination: true, crds: {install: false}, image: {digest: null}, nameOverride: null, \
                  fullnameOverride: null, commonLabels: null, clusterPolicies: null, namespacedPolicies: null, \
                  extraArgs: null, serviceAccount: null, podSecurityContext: null, securityContext: null, \
                  podDisruptionBudget: null, extraObjects: null, hostNetwork: null, dnsPolicy: null, \
                  ports: null, uninstallHook: null, interception: null, replaceNodes: null, maxTenantDelay: null}";
    assert_same_objects(&render(values, ""), with_one_policy("config/surge-and-nomination"));

    let overlay = json!(kustomize("config/interception")).to_string();
    let overlay = overlay
        .replace("pods-surge-interception", "pods")
        .replace("surge-interception", "surge");
    assert_same_objects(
        &render("{interception: true, replicas: 2, crds: {install: false}}", ""),
        serde_json::from_str(&overlay).expect("JSON"),
    );
}

#[test]
fn names_and_labels_reach_every_object() {
    let objects = render(&RENAMED.replace("dashboard: true", "dashboard: true, serviceMonitor: true, alerts: true"));

    let mut fixed = Vec::new();
    for object in &objects {
        let labels = &object["metadata"]["labels"];
        assert_eq!(
            [&labels["team"], &labels["app.kubernetes.io/name"]],
            ["platform", "mover"],
            "{object}"
        );
        assert!(!object.to_string().contains("reseat-system"), "{object}");
        if !object["metadata"]["name"].text().starts_with("acme") {
            fixed.push(format!("{} {}", object["kind"].text(), object.name()));
        }
    }
    assert_eq!(
        fixed,
        [
            "ServiceAccount ops/robot",
            "ClusterRole reseat",
            "ClusterRoleBinding reseat"
        ]
    );

    let selects = |selector: &Value, object: &Value| {
        let selector = selector.as_object().expect("a selector");
        selector
            .iter()
            .all(|(key, value)| object["metadata"]["labels"][key] == *value)
    };
    let pod = &one(&objects, "Deployment")["spec"]["template"];
    assert_eq!(pod["metadata"]["labels"]["team"], "platform");
    assert!(selects(
        &one(&objects, "PodDisruptionBudget")["spec"]["selector"]["matchLabels"],
        pod
    ));
    for service in objects.iter().filter(|object| object["kind"] == "Service") {
        assert!(selects(&service["spec"]["selector"], pod));
        assert!(selects(
            &one(&objects, "ServiceMonitor")["spec"]["selector"]["matchLabels"],
            service
        ));
    }
}

#[test]
fn values_shape_the_pod_and_add_objects() {
    let digest = format!("sha256:{}", "a".repeat(64));
    let objects = render(&format!(
        "
image: {{digest: '{digest}'}}
serviceAccount: {{create: false, name: mine}}
podSecurityContext: {{runAsUser: 1000, seccompProfile: null}}
securityContext: {{readOnlyRootFilesystem: false}}
podDisruptionBudget: {{enabled: true, minAvailable: 0}}
clusterPolicies: {{even: {{annotations: {{owner: me}}, spec: {{strategies: [removeDuplicates: {{}}]}}}}}}
extraObjects:
  - |
    {{{{- range list 1 2 }}}}
    ---
    {{apiVersion: v1, kind: Secret, metadata: {{name: '{{{{ $.Release.Namespace }}}}-{{{{ . }}}}'}}}}
    {{{{- end }}}}"
    ));
    let names = |kind: &str| Vec::from_iter(objects.iter().filter(|object| object["kind"] == kind).map(Json::name));

    let pod = &one(&objects, "Deployment")["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["image"], format!("reseat@{digest}"));
    assert_eq!(pod["securityContext"], yaml("{runAsNonRoot: true, runAsUser: 1000}"));
    assert_eq!(
        pod["containers"][0]["securityContext"],
        yaml("{allowPrivilegeEscalation: false, readOnlyRootFilesystem: false, capabilities: {drop: [ALL]}}")
    );
    assert_eq!(pod["serviceAccountName"], "mine");
    assert!(names("ServiceAccount").is_empty());
    let budget = &one(&objects, "PodDisruptionBudget")["spec"];
    assert!(budget["minAvailable"] == 0 && budget["maxUnavailable"].is_null());
    assert_eq!(names("Secret"), ["ops-1", "ops-2"]);
    assert_eq!(
        one(&objects, "ClusterDeschedulingPolicy")["metadata"]["annotations"],
        yaml("owner: me")
    );

    let tagged = render(&format!("image: {{tag: next, digest: '{digest}'}}"));
    assert!(
        one(&tagged, "Deployment")
            .to_string()
            .contains(&format!("reseat:next@{digest}"))
    );
}

#[test]
fn on_the_hosts_network_the_ports_agree_everywhere_and_a_rollout_needs_no_spare_node() {
    for (ports, http, webhook) in [("{}", 28080, 29443), ("{http: 10270, webhook: 10271}", 10270, 10271)] {
        let objects = render(&format!("{{nomination: true, hostNetwork: true, ports: {ports}}}"));

        let deployment = &one(&objects, "Deployment")["spec"];
        assert_eq!(
            deployment["strategy"]["rollingUpdate"],
            json!({"maxSurge": 0, "maxUnavailable": 1})
        );
        let pod = &deployment["template"];
        assert_eq!(pod["spec"]["hostNetwork"], true);
        assert_eq!(pod["spec"]["dnsPolicy"], "ClusterFirstWithHostNet");
        // The scheduler keeps replicas apart by the ports that they declare.
        assert_eq!(
            pod["spec"]["containers"][0]["ports"],
            json!([{"name": "http", "containerPort": http}, {"name": "webhook", "containerPort": webhook}])
        );
        let flags = arguments(pod).join(" ");
        for flag in [
            format!("--listen 0.0.0.0:{http}"),
            format!("--webhook-listen=0.0.0.0:{webhook}"),
            "--webhook-peer-ip=$(POD_IP)".to_owned(),
        ] {
            assert!(flags.contains(&flag), "{flags}");
        }
        // The operator tells the API server to call the Service at the port that it listens on.
        for (name, port) in [("ops/reseat-metrics", http), ("ops/reseat-webhook", webhook)] {
            let service = objects
                .iter()
                .find(|object| object["kind"] == "Service" && object.name() == name);
            assert_eq!(service.expect(name)["spec"]["ports"][0]["port"], port);
        }
    }
}

#[test]
fn the_uninstall_hook_is_rendered_only_on_request_and_runs_as_the_operator_does() {
    for values in ["surge: true", "uninstallHook: Always"] {
        assert!(render(values).iter().all(|object| object["kind"] != "Job"), "{values}");
    }

    let objects = render(&format!(
        "{RENAMED}uninstallHook: Always\nimagePullSecrets: [name: registry]"
    ));

    let [hook, operator] = ["Job", "Deployment"].map(|kind| &one(&objects, kind)["spec"]["template"]);
    assert_eq!(
        arguments(hook).join(" "),
        "undo --before-removing=acme --operator-namespace=ops --timeout=2m --only-namespaces=shop"
    );
    for field in [
        "/spec/serviceAccountName",
        "/spec/imagePullSecrets",
        "/spec/tolerations",
        "/spec/securityContext",
        "/spec/containers/0/image",
        "/spec/containers/0/securityContext",
    ] {
        assert_eq!(hook.pointer(field).expect(field), operator.pointer(field).expect(field));
    }
    assert_eq!(hook["metadata"]["labels"]["app.kubernetes.io/component"], "uninstall");
}

#[test]
fn a_wrong_value_is_refused_by_name() {
    for (values, words) in [
        ("onlyNamespace: shop", "onlyNamespace"),
        ("image: {digest: latest}", "digest"),
        ("ports: {http: 80}", "http"),
        ("{nomination: true, ports: {http: 9443}}", "must differ"),
        ("fullnameOverride: 1st", "fullnameOverride"),
        ("commonLabels: {tier: 1}", "tier"),
        (
            "serviceAccount: {create: false, annotations: {a: b}}",
            "needs serviceAccount.create",
        ),
        (
            "podDisruptionBudget: {enabled: true, minAvailable: 1, maxUnavailable: 50%}",
            "not both",
        ),
        ("extraObjects: [{metadata: {name: a}}]", "extraObjects[0]"),
        ("clusterPolicies: {a: {mode: DryRun}}", "spec"),
        (
            "clusterPolicies: {a: {spec: {mod: DryRun}}}",
            "clusterPolicies.a.spec.mod: unknown key",
        ),
        (
            "namespacedPolicies: {shop: {a: {spec: {strategies: [podLifeTime: {state: []}]}}}}",
            "namespacedPolicies.shop.a.spec.strategies[0].podLifeTime.state: unknown key",
        ),
    ] {
        let message = template(values).words("--set crds.install=false").fails();
        assert!(message.contains(words), "{values}: {message}");
    }
}
