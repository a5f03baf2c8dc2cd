//! `plan`, `snapshot` and `run` on a live cluster that has no CRDs, and what they say of a file or a cluster that they
//! cannot read.

use std::os::unix::fs::symlink;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use reseat_e2e::*;

const POLICY: &str = "
apiVersion: reseat.dev/v1alpha1
kind: ClusterDeschedulingPolicy
metadata: {name: tidy}
spec:
  strategies:
  - removePodsViolatingNodeTaints: {}
  - removePodsViolatingTopologySpreadConstraint: {}
  - removeDuplicates: {}
  - lowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}
";

/// A cluster whose plan depends on most of what a snapshot must carry.
fn varied_cluster() -> Cluster {
    let cluster = Cluster::builder().without_reseat().start();
    cluster.add(vec![
        node("n1").zone("a"),
        node("n2").zone("a"),
        node("n3").zone("b"),
        node("n4").zone("b").cpu("8"),
        node("n5").zone("c").taint("retiring", "true", "NoSchedule"),
    ]);
    cluster.add(vec![
        volume("shop/data", Some(("topology.kubernetes.io/zone", "c"))),
        claim("shop/data"),
    ]);
    let zones =
        "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, nodeTaintsPolicy: Honor,
                 whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: api}}}]";
    let secretive = "{env: [{name: PASSWORD, value: secret-env}], command: [secret-command], args: [secret-argument],
                      livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: Authorization, value: secret-header}]}}}";
    cluster.add(vec![
        deployment("shop/web")
            .cpu("500m")
            .container(secretive)
            .annotation("note", "secret-note")
            .spread([5, 1, 0, 0, 1]),
        deployment("shop/api")
            .cpu("250m")
            .pod_spec(&format!("{{{zones}}}"))
            .spread([2, 2]),
        deployment("shop/frozen").spread([0, 3]),
        deployment("shop/vetoed")
            .annotation("karpenter.sh/do-not-disrupt", "true")
            .spread([0, 0, 1, 0, 1]),
        stateful_set("shop/db").claims("data").on(["n5", "n5"]),
    ]);
    cluster.add(budget("shop/frozen", "maxUnavailable: 0"));
    cluster
        .kubectl("create service clusterip web --namespace shop --clusterip None")
        .succeeds();
    cluster.kubectl("annotate node n1 note=secret-node-note").succeeds();
    cluster
        .kubectl("annotate deployment web --namespace shop note=secret-owner-note")
        .succeeds();
    cluster.write("policy.yaml", POLICY);
    cluster
}

#[test]
fn a_snapshot_holds_no_secret_and_gives_the_live_plan_in_any_order() {
    let cluster = varied_cluster();
    let time = now(60);
    let plan = |source: &str| {
        Run(cluster
            .reseat(&format!("plan --policy policy.yaml --now {time} -o json {source}"))
            .json())
    };

    let live = plan("");
    assert!(live.total("planned") >= 4, "{live}");
    for reason in ["DisruptionBudget", "OptedOut", "NoNodeFits"] {
        assert!(live.skipped(reason) > 0, "{reason} in {live}");
    }
    let plans_alike = |text: &str, what: &str| {
        cluster.write("snapshot", text);
        let offline = plan("--snapshot snapshot");
        assert!(
            offline["status"] == live["status"],
            "{what} gives {offline}\nbut the cluster gives {live}"
        );
    };

    let snapshot = cluster.reseat("snapshot").succeeds();
    assert!(!snapshot.contains("secret-"), "{snapshot}");
    plans_alike(&snapshot, "the snapshot");

    let mut list: Value = serde_json::from_str(&snapshot).expect("a snapshot is JSON");
    for seed in 0..3 {
        list["items"]
            .as_array_mut()
            .expect("a list")
            .shuffle(&mut StdRng::seed_from_u64(seed));
        plans_alike(&list.to_string(), "the shuffled snapshot");
    }

    let kinds = "nodes,namespaces,pods,deployments,replicasets,statefulsets,services,pdb,pv,pvc";
    for format in ["json", "yaml"] {
        plans_alike(
            &cluster.kubectl(&format!("get {kinds} -A -o {format}")).succeeds(),
            "kubectl's output",
        );
    }

    let table = cluster.reseat("plan --policy policy.yaml -o wide").succeeds();
    assert!(live.evicted().iter().all(|pod| table.contains(pod)), "{table}");
    assert!(cluster.witness().evictions.is_empty());
}

#[test]
fn run_makes_one_pass_without_crds_from_an_upstream_policy() {
    let cluster = Cluster::builder().without_reseat().start();
    cluster.install_permissions();
    cluster.add_nodes(3);
    cluster.add(deployment("shop/web").spread([0, 3, 3]));
    cluster.write(
        "upstream.yaml",
        "
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- name: default
  pluginConfig: [name: RemoveDuplicates]
  plugins: {balance: {enabled: [RemoveDuplicates]}}",
    );
    let job = cluster.kubeconfig_of("reseat-system/reseat", cluster.api().url());

    let report = cluster
        .reseat("run --policy upstream.yaml -o wide")
        .env("KUBECONFIG", job)
        .succeeds();

    assert_eq!(cluster.spread("shop/web"), [2, 2, 2]);
    let witness = cluster.witness();
    assert_eq!((witness.evictions.len(), witness.most_down("shop/web")), (2, 1));
    assert!(witness.evicted().iter().all(|pod| report.contains(pod)), "{report}");
    assert!(
        cluster.pods("shop/web").iter().all(Json::is_ready),
        "the pass ends when its replacements are Ready"
    );
}

#[track_caller]
fn assert_one_line(invocation: Invocation, parts: &[&str]) {
    let output = invocation.output();
    assert!(
        output.code == Some(1) && output.stdout.is_empty() && output.stderr.lines().count() == 1,
        "{output}"
    );
    assert!(
        parts.iter().all(|part| output.stderr.contains(part)),
        "expected {parts:?} from {output}"
    );
}

#[test]
fn a_file_as_windows_saves_it_is_read_and_a_faulty_one_is_named_with_its_line() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).expect("room for a file");
    let objects = [node("n1").object(), pod("shop/web").on(["n1"]).object()];
    let snapshot = format!("# by hand\n---\n{}\n---\n{}\n", objects[0], objects[1]);
    for (name, text) in [("policy", POLICY), ("snapshot", &snapshot)] {
        write(name, text);
        write(
            &format!("windows-{name}"),
            &format!("\u{feff}{}", text.replace('\n', "\r\n")),
        );
    }
    write("faulty-policy", &POLICY.replace("removeDuplicates", "removeDuplicats"));
    write("faulty-snapshot", &snapshot.replace("100m", "\\u001b[2Jlots"));

    for command in [
        "plan",
        "nodes",
        "nodes --suggest",
        "explain pod shop/web",
        "explain node n1",
    ] {
        let with = |policy: &str, snapshot: &str| {
            reseat(&format!("{command} --policy {policy} --snapshot {snapshot}")).directory(folder.path())
        };
        assert_eq!(
            with("windows-policy", "windows-snapshot").succeeds(),
            with("policy", "snapshot").succeeds()
        );
        assert_one_line(
            with("faulty-policy", "snapshot"),
            &["faulty-policy:9:", "did you mean removeDuplicates"],
        );
        assert_one_line(
            with("policy", "faulty-snapshot"),
            &["faulty-snapshot:5:", "Pod shop/web", r"\u{1b}[2Jlots"],
        );
        assert_one_line(with("policy", "absent"), &["cannot read absent"]);
    }
}

#[test]
fn yaml_whose_aliases_expand_to_gigabytes_is_refused_as_a_snapshot_and_as_a_policy() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let text = format!("a: &a {}\nb: [{}]\n", "x".repeat(4_000_000), "*a, ".repeat(20_000));
    std::fs::write(folder.path().join("anchors.yaml"), &text).expect("room for a file");

    for command in [
        "validate anchors.yaml",
        "nodes --snapshot anchors.yaml",
        "nodes --snapshot -",
    ] {
        let invocation = reseat(command).directory(folder.path()).stdin(&text);
        assert_one_line(invocation, &["too large or too deep"]);
    }
}

#[test]
fn each_way_of_not_reaching_the_cluster_gets_one_clear_line() {
    let cluster = Cluster::builder().without_reseat().api_server_only().start();
    cluster.add_nodes(1);
    cluster.write("policy.yaml", POLICY);
    cluster.kubectl("create serviceaccount nobody").succeeds();
    let nobody = cluster.kubeconfig_of("default/nobody", cluster.api().url());
    let commands = ["plan --policy policy.yaml", "run --policy policy.yaml", "snapshot"];

    // As a kubectl plugin, with kubectl's flags, it does reach the cluster.
    let plugin = cluster.kubeconfig().with_file_name("kubectl-reseat");
    symlink(reseat_binary(), &plugin).expect("a link");
    let as_plugin = cluster
        .kubectl("reseat snapshot --context e2e --kubeconfig")
        .arg(cluster.kubeconfig());
    assert!(
        as_plugin
            .env("PATH", plugin.with_file_name(""))
            .env("KUBECONFIG", &nobody)
            .succeeds()
            .contains("n1")
    );

    for command in commands {
        assert_one_line(cluster.reseat(command).env("KUBECONFIG", "absent"), &["kubeconfig"]);
        assert_one_line(
            cluster.reseat(command).words("--context staging"),
            &["context", "staging"],
        );
        assert_one_line(cluster.reseat(command).env("KUBECONFIG", &nobody), &["list"]);
    }
    cluster.stop_api_server();
    for command in commands {
        assert_one_line(
            cluster.reseat(command),
            &[cluster.api().url().trim_start_matches("https://")],
        );
    }
}
