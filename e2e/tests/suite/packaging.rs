//! What config/ ships, applied to a real API server: the overlays and the samples. `chart` has the chart.

use std::fs;

use reseat_e2e::*;

pub fn documents(text: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(text).expect("YAML")
}

pub fn kustomize(path: &str) -> Vec<Value> {
    documents(
        &Invocation::new(program("kubectl"))
            .arg("kustomize")
            .arg(repository(path))
            .succeeds(),
    )
}

#[track_caller]
pub fn one<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects
        .iter()
        .find(|object| object["kind"] == kind)
        .unwrap_or_else(|| panic!("no {kind}"))
}

/// The arguments of a pod's container.
pub fn arguments(template: &Value) -> Vec<&str> {
    template["spec"]["containers"][0]["args"]
        .items()
        .iter()
        .map(Json::text)
        .collect()
}

pub fn may(cluster: &Cluster, user: &str, action: &str) -> bool {
    cluster
        .kubectl(&format!("auth can-i {action} --as {user}"))
        .output()
        .stdout
        .trim()
        == "yes"
}

pub fn may_evict(cluster: &Cluster, namespace: &str) -> bool {
    may(
        cluster,
        OPERATOR_USER,
        &format!("create pods --subresource eviction --namespace {namespace}"),
    )
}

#[test]
fn the_api_server_takes_every_overlay_and_sample() {
    let cluster = Cluster::builder().api_server_only().start();
    ["shop", "batch"]
        .iter()
        .for_each(|namespace| cluster.ensure_namespace(namespace));
    cluster
        .kubectl("label namespace reseat-system pod-security.kubernetes.io/warn=restricted")
        .succeeds();
    let version = reseat("--version").succeeds().trim().replace(' ', ":");

    for overlay in [
        "",
        "confined",
        "job",
        "cronjob",
        "steering",
        "surge-and-nomination",
        "interception",
        "replace-nodes",
        "prometheus-token",
        "gitops/platform/policies",
        "gitops/tenants/shop",
    ] {
        let path = format!("config/{overlay}");
        let apply = "apply --server-side --force-conflicts --dry-run=server --warnings-as-errors -f -";
        cluster
            .kubectl(apply)
            .stdin(&cluster.kustomize(&repository(&path)))
            .succeeds();
        let text = json!(kustomize(&path)).to_string();
        assert_eq!(
            text.matches("\"image\":").count(),
            text.matches(&format!("\"image\":\"{version}\"")).count(),
            "{path}"
        );
    }
    for sample in fs::read_dir(repository("config/samples")).expect("the samples") {
        let sample = sample.expect("a sample").path();
        cluster.kubectl("create --dry-run=server -f").arg(&sample).succeeds();
        reseat("validate").arg(&sample).succeeds();
    }
}

#[test]
fn the_cron_jobs_command_makes_a_pass_with_the_rights_and_the_policy_that_it_ships_with() {
    let cluster = Cluster::builder().without_reseat().start();
    cluster.add_nodes(2);
    cluster.add(deployment("shop/web").spread([2, 0]));
    let objects = kustomize("config/cronjob");
    objects
        .iter()
        .filter(|object| object["kind"] != "CronJob")
        .for_each(|object| drop(cluster.api().create(object)));
    wait_until("the right to evict", || may_evict(&cluster, "shop"));

    let job = &one(&objects, "CronJob")["spec"]["jobTemplate"]["spec"];
    assert_eq!(job, &one(&kustomize("config/job"), "Job")["spec"]);
    let policy = one(&objects, "ConfigMap");
    assert_eq!(
        job["template"]["spec"]["volumes"][0]["configMap"]["name"],
        policy["metadata"]["name"]
    );
    cluster.write(
        "policy.yaml",
        &policy["data"]["policy.yaml"].text().replace("mode: DryRun", ""),
    );
    let mount = job["template"]["spec"]["containers"][0]["volumeMounts"][0]["mountPath"].text();
    let command = arguments(&job["template"]).join(" ").replace(mount, ".");

    cluster
        .reseat(&command)
        .env(
            "KUBECONFIG",
            cluster.kubeconfig_of("reseat-system/reseat", cluster.api().url()),
        )
        .succeeds();

    assert_eq!(cluster.spread("shop/web"), [1, 1]);
}

/// Stands in for the image: the Deployment's command, as a user without a name or a home, in a read-only root that
/// holds only the binary, the C library and a pod's service account.
#[cfg(target_os = "linux")]
#[test]
fn the_operator_runs_in_a_bare_read_only_root_on_its_service_account() {
    let cluster = Cluster::builder().api_server_only().start();
    let root = tempfile::tempdir().expect("a temporary folder");
    let put = |path: &str, bytes: &[u8]| {
        let path = root.path().join(path.trim_start_matches('/'));
        fs::create_dir_all(path.parent().expect("a folder"))
            .and_then(|()| fs::write(&path, bytes))
            .expect("a file");
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o555)).expect("a mode");
    };
    put("reseat", &fs::read(reseat_binary()).expect("the binary"));
    for library in Invocation::new("ldd")
        .arg(reseat_binary())
        .succeeds()
        .split_whitespace()
        .filter(|word| word.starts_with('/'))
    {
        put(library, &fs::read(library).expect("a library"));
    }
    let account = "var/run/secrets/kubernetes.io/serviceaccount";
    put(&format!("{account}/namespace"), b"reseat-system");
    put(
        &format!("{account}/token"),
        cluster
            .kubectl("create token reseat --namespace reseat-system")
            .succeeds()
            .trim()
            .as_bytes(),
    );
    put(
        &format!("{account}/ca.crt"),
        &fs::read(cluster.kubeconfig().with_file_name("ca.crt")).expect("the authority"),
    );

    let port = Port::reserve();
    let base = kustomize("config/base");
    let pod = &one(&base, "Deployment")["spec"]["template"];
    let (host, api_port) = cluster
        .api()
        .url()
        .trim_start_matches("https://")
        .split_once(':')
        .expect("a port");
    let enter = format!(
        "mount --bind \"$0\" \"$0\" && mount -o remount,bind,ro \"$0\" && \
         exec env -i KUBERNETES_SERVICE_HOST={host} KUBERNETES_SERVICE_PORT={api_port} \
         unshare --map-user=65532 --map-group=65532 --root=\"$0\" /reseat {}",
        arguments(pod).join(" ").replace("0.0.0.0:8080", &port.address())
    );
    let command = Invocation::new(program("unshare"))
        .words("--map-root-user --mount sh -c")
        .arg(enter)
        .arg(root.path());
    let mut operator = Process::spawn(&mut command.into_command(), &cluster.write("bare-root.log", ""));

    for probe in ["livenessProbe", "readinessProbe"] {
        let url = format!(
            "http://{}{}",
            port.address(),
            pod["spec"]["containers"][0][probe]["httpGet"]["path"].text()
        );
        wait_until(probe, || {
            operator.assert_running();
            http_get(&url).is_some_and(|(code, _)| code == 200)
        });
    }
    // There is no zone database in this root.
    let scope = cluster.cluster_scope();
    scope.apply_policy(
        "night",
        "{timeZone: Asia/Tokyo, triggers: {schedule: '0 9 1 1 *'}, strategies: [removeDuplicates: {}]}",
    );
    assert!(
        scope.reconciled_policy("night")["status"]["nextRunTime"]
            .text()
            .ends_with("-01-01T00:00:00Z")
    );
    assert_eq!(scope.run_policy("night").phase(), "Succeeded");
    assert!(
        cluster
            .api()
            .find("/apis/coordination.k8s.io/v1/namespaces/reseat-system/leases/reseat")
            .is_some()
    );
}
