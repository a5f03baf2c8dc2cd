//! Each command's text, for one small cluster. `INSTA_UPDATE=always` rewrites the files in `snapshots/`.

use std::fs;

use clap::Parser;
use serde_json::{Value, json};

use super::{nodes, plan};
use crate::{
    api::{Policy, RunStatus},
    cli::{
        arguments::FileArgument,
        input::{ClusterSource, LoadedCluster, UsageToRead},
        output::{self, render},
    },
    diagnose,
    plan::{Request, covers},
    testing::*,
};

const WIDTH: usize = 80;
const POLICY: &str = "
apiVersion: reseat.dev/v1alpha1
kind: ClusterDeschedulingPolicy
metadata: {name: rebalance}
spec:
  reports: [PendingPods, ScaleDownBlockers, Overcommit]
  strategies:
  - removePodsViolatingNodeTaints: {}
  - removeDuplicates: {}
  - lowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 60}}
";

/// n1 is crowded, n3 has just joined, and n4 is to be retired. `prefix` is put before each of those names.
fn objects_of_cluster(prefix: &str) -> Vec<Value> {
    let names = ["n1", "n2", "n3", "n4"].map(|name| format!("{prefix}{name}"));
    let [n1, n2, n3, n4] = names.each_ref().map(String::as_str);
    let resources = json!({"requests": {"cpu": "600m", "memory": "2Gi"}, "limits": {"cpu": "1", "memory": "4Gi"}});
    let limited = json!({"spec": {"containers": [{"name": "app", "resources": resources}]}});
    let scratch = json!({"spec": {"volumes": [{"name": "cache", "emptyDir": {}}]}});
    let system = json!({"metadata": {"namespace": "kube-system", "creationTimestamp": "2026-01-31T23:50:00Z"}});
    let retiring = json!({"spec": {"taints": [{"key": "retiring", "value": "true", "effect": "NoSchedule"}]}});
    let waiting = json!({"spec": {"nodeSelector": {"disk": "ssd"}}, "status": {"phase": "Pending", "conditions": []}});
    let usage = |(name, cpu): (&str, &str)| {
        let usage = json!({"cpu": cpu, "memory": "3Gi"});
        json!({"kind": "NodeMetrics", "metadata": {"name": name}, "timestamp": now(), "usage": usage})
    };
    let mut objects = vec![
        node(n1, 4000),
        node(n2, 4000),
        node(n3, 4000),
        merged(node(n4, 4000), retiring),
    ];
    objects.extend(replica_set("web", &[n1, n1, n1, n1, n1, n2], 600, limited));
    objects.extend(replica_set("api", &[n1, n2], 680, json!({})));
    objects.extend(replica_set("queue", &[n2, n4], 200, scratch));
    objects.extend(
        replica_set("dns", &[n4], 100, json!({}))
            .into_iter()
            .map(|object| merged(object, system.clone())),
    );
    objects.push(merged(pod("search", "search", "", 500), waiting));
    objects.extend([(n1, "3300m"), (n2, "200m"), (n4, "250m")].map(usage));
    objects
}

fn loaded(objects: Vec<Value>) -> LoadedCluster {
    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        source: ClusterSource,
    }

    let folder = tempfile::tempdir().unwrap();
    let [policy, snapshot] = ["policy", "snapshot"].map(|name| folder.path().join(name));
    fs::write(&policy, POLICY).unwrap();
    fs::write(
        &snapshot,
        json!({"kind": "List", "items": objects, "takenAt": now()}).to_string(),
    )
    .unwrap();
    let line = Line::parse_from(["reseat", "--snapshot", snapshot.to_str().unwrap()]);
    LoadedCluster::load(&line.source, Some(&FileArgument::File(policy)), UsageToRead::All).unwrap()
}

fn outputs(loaded: &LoadedCluster) -> [(&'static str, String); 8] {
    let request = loaded.request();
    let pod = |name| {
        render::pod(
            &diagnose::explain_pod(&request, loaded.cluster.pod(&NAMESPACE.into(), name).unwrap()),
            WIDTH,
        )
    };
    let node = diagnose::explain_node(&request, &loaded.cluster.nodes()[3], diagnose::DEFAULT_THRESHOLD);
    [
        ("plan", render::run(&plan::status(loaded), render::Detail::Brief, WIDTH)),
        (
            "plan_wide",
            render::run(&plan::status(loaded), render::Detail::Full, WIDTH),
        ),
        ("nodes", render::loads(&nodes::loads(loaded), WIDTH)),
        (
            "nodes_suggest",
            render::suggestion(&nodes::suggested(loaded).unwrap(), WIDTH).unwrap(),
        ),
        ("explain_pending_pod", pod("search")),
        ("explain_moving_pod", pod("web-0")),
        ("explain_protected_pod", pod("queue-1")),
        ("explain_node", render::node(&node, WIDTH).unwrap()),
    ]
}

fn assert_recorded(name: &str, text: &str) {
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, text);
    });
}

#[test]
fn each_command_reads_as_recorded() {
    outputs(&loaded(objects_of_cluster("")))
        .iter()
        .for_each(|(name, text)| assert_recorded(name, text));
}

/// Scripts rely on these names. The YAML has the JSON's fields, in fewer lines.
#[test]
fn each_answers_fields_are_as_recorded() {
    let loaded = loaded(objects_of_cluster(""));
    let request = loaded.request();
    let pod = |name| diagnose::explain_pod(&request, loaded.cluster.pod(&NAMESPACE.into(), name).unwrap());
    let node = diagnose::explain_node(&request, &loaded.cluster.nodes()[3], diagnose::DEFAULT_THRESHOLD);
    let answers = json!({
        "explain pod, Pending": pod("search"),
        "explain pod, Running": pod("queue-1"),
        "explain node": node,
        "nodes, the first": nodes::loads(&loaded).nodes[0],
        "nodes --suggest, the spread": nodes::suggested(&loaded).unwrap().spread,
    });
    assert_recorded("fields", &output::yaml(&answers).unwrap());
}

#[test]
fn each_installed_policy_gives_its_own_verdict_and_the_one_that_evicts_places_the_replacement() {
    let loaded = loaded(objects_of_cluster(""));
    let pod = loaded.cluster.pod(&NAMESPACE.into(), "queue-1").unwrap();
    let written = [
        (
            "careful",
            "{mode: DryRun, strategies: [removePodsViolatingNodeTaints: {}]}",
        ),
        (
            "other-pool",
            "{scope: {nodeSelector: {matchLabels: {pool: gpu}}}, strategies: [removeDuplicates: {}]}",
        ),
        (
            "packing",
            "{protect: {localStorage: None, hotNodes: false}, strategies: [removePodsViolatingNodeTaints: {}],
              placement: {schedulers: [{name: default-scheduler, scoring: MostAllocated}]}}",
        ),
    ];
    let policies = written.map(|(name, spec)| (name, serde_saphyr::from_str::<Policy>(spec).unwrap()));
    let asked = policies.iter().map(|(name, policy)| {
        let request = Request {
            policy,
            ..loaded.request()
        };
        let summary = diagnose::PolicySummary {
            kind: "ClusterDeschedulingPolicy".into(),
            name: name.to_string(),
            mode: policy.mode,
            covers: covers(&request, pod),
            obstacles: Vec::new(),
        };
        let request = summary.covers.then_some(request);
        (summary, request)
    });
    let answer = diagnose::explain_pod_by_policies(&loaded.request(), asked.collect(), pod);
    assert_recorded("explain_pod_by_policies", &render::pod(&answer, WIDTH));
}

#[test]
fn the_page_is_as_recorded() {
    let page = render::html("rebalance", &plan::status(&loaded(objects_of_cluster("")))).unwrap();
    assert_recorded("plan_html", page.split_once("</head>").unwrap().1);
}

#[test]
fn lines_fit_also_with_the_names_that_clouds_give_nodes() {
    for (name, text) in ["", "ip-10-120-143-201.eu-central-1.compute."]
        .map(objects_of_cluster)
        .map(loaded)
        .iter()
        .flat_map(outputs)
    {
        // A command is never broken, so that it can be copied.
        let mut lines = text.lines().filter(|line| !line.trim_start().starts_with("kubectl "));
        assert!(
            lines.all(|line| line.is_ascii() && line.len() <= WIDTH),
            "{name}:\n{text}"
        );
    }
}

#[test]
fn a_clusters_control_characters_reach_no_output() {
    let loaded = loaded(objects_of_cluster("\x1b[2J\u{9b}\r\u{202e}"));
    let page = ("html", render::html("\x1b", &plan::status(&loaded)).unwrap());
    for (name, text) in outputs(&loaded).into_iter().chain([page]) {
        assert!(!text.contains(['\x1b', '\u{9b}', '\r', '\u{202e}']), "{name}: {text:?}");
    }
}

/// Nearly empty nodes of three types in three zones, each with one workload.
fn plan_of_a_fleet(nodes: usize) -> RunStatus {
    let objects = (0..nodes).flat_map(|number| {
        let name = format!("ip-10-20-112-{number}.eu-west-1.compute.internal");
        let (kind, zone) = (
            ["c7i.xlarge", "m7i.xlarge", "r7i.xlarge"][number % 3],
            ["a", "b", "c"][number / 3 % 3],
        );
        let labels = json!({"node.kubernetes.io/instance-type": kind, "topology.kubernetes.io/zone": zone});
        let mut objects = deployment(&format!("app-{number}"), &[&name], 100, json!({}));
        objects.push(merged(node(&name, 4000), json!({"metadata": {"labels": labels}})));
        objects
    });
    let spec = "{currency: EUR, nodeCosts: [perHour: 0.2], placement: {surge: Always, steering: Nominate}, strategies: [consolidate: {}]}";
    let mut loaded = loaded(objects.collect());
    loaded.spec.policy = serde_saphyr::from_str(spec).unwrap();
    plan::status(&loaded)
}

#[test]
fn a_consolidation_starts_with_the_bill_and_fits_a_screen_whatever_its_size() {
    let status = plan_of_a_fleet(27);
    assert_recorded("plan_of_a_fleet", &render::run(&status, render::Detail::Brief, WIDTH));
    let page = render::html("pack", &status).unwrap();
    let squares = ["stays", "leaves", "arrives"].map(|class| page.matches(&format!("<i class=\"{class}\">")).count());
    assert_eq!(squares, [1, 26, 0]);
    assert_eq!(page.matches(".compute.internal").count(), 1);
}

#[test]
fn a_fix_has_the_nodes_whole_name() {
    let (mut status, node) = (plan_of_a_fleet(3), "ip-10-20-112-0.eu-west-1.compute.internal");
    let finding = json!({"report": "PendingPods", "subject": "shop/web", "reason": "Unschedulable", "message": "",
        "fix": format!("kubectl uncordon {node}")});
    status.findings.push(serde_json::from_value(finding).unwrap());
    assert!(render::run(&status, render::Detail::Brief, WIDTH).contains(node));
    assert_eq!(render::html("pack", &status).unwrap().matches(node).count(), 1);
}

#[test]
fn waste_names_the_pods_that_its_figures_leave_out() {
    let text_with_usage_of = |pods: &[&str]| {
        let mut objects = vec![node("n1", 4000)];
        objects.extend(replica_set("web", &["n1"; 3], 1000, json!({})));
        objects.extend(pods.iter().map(|name| {
            json!({"kind": "PodMetrics", "metadata": {"namespace": NAMESPACE, "name": name}, "timestamp": now(),
                "containers": [{"name": "app", "usage": {"cpu": "100m", "memory": "1Gi"}}]})
        }));
        render::waste(&nodes::waste_in_full(&loaded(objects)).unwrap(), 200)
    };
    let partial = text_with_usage_of(&["web-1"]);
    assert!(partial.starts_with("Pods request 1.0 cores"), "{partial}");
    assert!(
        partial.contains("without recent usage figures: shop/web-0 and shop/web-2."),
        "{partial}"
    );
    let whole = text_with_usage_of(&["web-0", "web-1", "web-2"]);
    assert!(
        whole.starts_with("Pods request 3.0 cores") && !whole.contains("leaves out"),
        "{whole}"
    );
}
