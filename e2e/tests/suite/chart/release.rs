//! The life of a release on a real API server.

use reseat_e2e::*;

use super::{CHART, RENAMED};
use crate::packaging::{arguments, documents, may, may_evict};

const ROBOT: &str = "system:serviceaccount:reseat-system:robot";
const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/reseat-system/deployments";
const POLICIES: &str = "
clusterPolicies:
  kept: {spec: {strategies: [removeDuplicates: {}]}}
  changed: {spec: {strategies: [removeDuplicates: {}]}}
  dropped: {spec: {strategies: [removeDuplicates: {}]}}
namespacedPolicies:
  shop:
    tidy: {spec: {strategies: [podLifeTime: {maxPodLifeTimeSeconds: 2592000}]}}
";

pub(super) fn helm(cluster: &Cluster, line: &str) -> Invocation {
    let home = cluster.kubeconfig().with_file_name("helm-home");
    cluster
        .command(&program("helm"))
        .env("HOME", home)
        .words(line)
        .words("--namespace reseat-system")
}

/// The cluster's policies and then the namespaces', each as `name mode`.
fn policies(cluster: &Cluster) -> Vec<String> {
    ["clusterdeschedulingpolicies", "deschedulingpolicies"]
        .iter()
        .flat_map(|kind| cluster.api().list(&format!("/apis/reseat.dev/v1alpha1/{kind}")))
        .map(|policy| format!("{} {}", policy.name(), policy["spec"]["mode"].text()))
        .collect()
}

#[test]
fn a_release_is_installed_with_its_policies_then_changed_renamed_and_removed() {
    let cluster = Cluster::builder().without_reseat().api_server_only().start();
    cluster.ensure_namespace("shop");
    cluster.write("policies.yaml", POLICIES);
    cluster.write("renamed.yaml", RENAMED);
    helm(&cluster, "lint --strict -f policies.yaml -f renamed.yaml")
        .arg(repository(CHART))
        .succeeds();
    helm(&cluster, "package").arg(repository(CHART)).succeeds();
    let version = reseat("--version").succeeds();
    let release = format!("reseat {}.tgz -f policies.yaml", version.trim().replace(' ', "-"));
    let install = || {
        helm(&cluster, &format!("install {release} --create-namespace")).succeeds();
        assert_eq!(
            policies(&cluster),
            [
                "changed Enforce",
                "dropped Enforce",
                "kept Enforce",
                "shop/tidy Enforce"
            ]
        );
    };

    // Hooks made these, and Helm by itself would leave them.
    install();
    helm(&cluster, "uninstall reseat").succeeds();
    assert_eq!(policies(&cluster), [""; 0]);

    cluster.kubectl("delete customresourcedefinitions --all").succeeds();
    install();
    wait_until("the right to evict", || may_evict(&cluster, "default"));
    assert!(!may(&cluster, OPERATOR_USER, "patch nodes"));
    let scope = cluster.cluster_scope();
    scope.apply_policy("by-hand", "strategies: [removeDuplicates: {}]");
    let kept = scope.policy("kept");

    let changed = format!("{release} --set clusterPolicies.changed.spec.mode=DryRun,clusterPolicies.dropped=null");
    helm(&cluster, &format!("upgrade {changed}")).succeeds();
    assert_eq!(
        policies(&cluster),
        ["by-hand Enforce", "changed DryRun", "kept Enforce", "shop/tidy Enforce"]
    );
    assert_eq!(scope.policy("kept")["metadata"]["uid"], kept["metadata"]["uid"]);

    helm(
        &cluster,
        &format!("upgrade {changed} -f renamed.yaml --set namespacedPolicies.shop.tidy=null"),
    )
    .succeeds();
    assert_eq!(
        policies(&cluster),
        ["by-hand Enforce", "changed DryRun", "kept Enforce"]
    );
    assert_rights_follow_the_account(&cluster);
    let deployments = cluster.api().list(DEPLOYMENTS);
    assert_eq!(
        Vec::from_iter(deployments.iter().map(Json::name)),
        ["reseat-system/acme"]
    );
    assert_admission_follows_the_names(&cluster, &deployments[0]["spec"]["template"]);
    assert_operator_works(&cluster, &deployments[0]["spec"]["template"]);

    // Nothing here runs the hook's pod, just as when its image cannot be pulled.
    helm(&cluster, "uninstall reseat --no-hooks").succeeds();
    assert!(cluster.api().list(DEPLOYMENTS).is_empty());
    assert_eq!(policies(&cluster), ["by-hand Enforce"]);

    // With the CRDs in the form that every supported Kubernetes takes.
    let rendered = helm(&cluster, &format!("template {release} --kube-version 1.29.0")).succeeds();
    assert!(!json!(documents(&rendered)).to_string().contains("helm.sh/hook"));
    cluster
        .kubectl("apply --server-side --force-conflicts -f -")
        .stdin(&rendered)
        .succeeds();
    assert_eq!(policies(&cluster).len(), 5);
}

fn assert_rights_follow_the_account(cluster: &Cluster) {
    let granted = [
        "create pods --subresource eviction --namespace shop",
        "patch pods --namespace shop",
        "patch nodes",
        "get secret/token --namespace shop",
        "patch mutatingwebhookconfigurations/reseat",
    ];
    for action in granted {
        wait_until(action, || may(cluster, ROBOT, action));
    }
    for action in [
        "create pods --subresource eviction --namespace default",
        "patch pods --namespace default",
        "patch mutatingwebhookconfigurations/other",
        "get secret/other --namespace shop",
    ] {
        assert!(!may(cluster, ROBOT, action), "{action}");
    }
    assert!(!may(cluster, OPERATOR_USER, "list pods"));
    let account = cluster
        .api()
        .get("/api/v1/namespaces/reseat-system/serviceaccounts/robot");
    assert_eq!(account["metadata"]["annotations"]["example.com/role"], "descheduler");
}

/// An admission policy that named the wrong account would let everything through, without a word.
fn assert_admission_follows_the_names(cluster: &Cluster, pod: &Value) {
    let as_robot = |line: &str| cluster.kubectl(&format!("{line} --dry-run=server --as {ROBOT}"));
    let point_at = |service: &str| {
        let configuration = format!(
            "apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{name: reseat}}
webhooks:
  - {{name: nominate.reseat.dev, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Ignore,
     timeoutSeconds: 3, clientConfig: {{service: {{namespace: reseat-system, name: {service}}}}}}}"
        );
        as_robot("apply --server-side -f -").stdin(&configuration).output()
    };
    wait_until("the webhook's admission policy", || {
        point_at("reseat-webhook").stderr.contains("the operator's own Service")
    });
    let service = arguments(pod)
        .into_iter()
        .find_map(|flag| flag.strip_prefix("--webhook-service="));
    let service = service.expect("the webhook's Service");
    assert!(point_at(service).succeeded());
    cluster
        .api()
        .get(&format!("/api/v1/namespaces/reseat-system/services/{service}"));

    cluster
        .kubectl("create serviceaccount default --namespace shop")
        .succeeds();
    cluster.kubectl("run web --image web --namespace shop").succeeds();
    wait_until("the pods' admission policy", || {
        as_robot("label pod web a=b --namespace shop")
            .output()
            .stderr
            .contains("only its own labels")
    });
}

/// Runs the pod's command on the pod's account.
fn assert_operator_works(cluster: &Cluster, pod: &Value) {
    let flags = arguments(pod).join(" ");
    assert!(flags.contains("--only-namespaces=shop") && flags.ends_with("--request-timeout=50s"));
    let (http, webhook) = (Port::reserve(), Port::reserve());
    let flags = flags
        .replace("0.0.0.0:8080", &http.address())
        .replace("0.0.0.0:9443", &webhook.address())
        .replace("$(POD_IP)", "127.0.0.1");
    let account = format!("reseat-system/{}", pod["spec"]["serviceAccountName"].text());
    let command = cluster
        .reseat(&flags)
        .env("KUBECONFIG", cluster.kubeconfig_of(&account, cluster.api().url()));
    let _operator = Process::spawn(&mut command.into_command(), &cluster.write("renamed.log", ""));

    assert_eq!(cluster.cluster_scope().run_policy("kept").phase(), "Succeeded");
    // The command line is not told the namespace.
    cluster.reseat("pause").succeeds();
    cluster
        .api()
        .get("/api/v1/namespaces/reseat-system/configmaps/reseat-pause");
}
