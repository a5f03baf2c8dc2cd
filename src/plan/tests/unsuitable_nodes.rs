//! The nodes that no strategy sends a pod to, although the scheduler would.

use serde_json::{Value, json};

use super::{Fixture, directed, first_skip, labelled, pinned, routes};
use crate::{
    cluster::Sample,
    testing::{deployment, merged, node, now, pod},
};

const OS: &str = "kubernetes.io/os";
const ARCH: &str = "kubernetes.io/arch";
/// Each wants a pod of `web` off n1.
const STRATEGIES: [&str; 5] = [
    "consolidate: {}",
    "removeDuplicates: {}",
    "lowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 40}}",
    "removePodsViolatingNodeAffinity: {nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]}",
    "podLifeTime: {maxPodLifeTimeSeconds: 60}",
];

/// Two pods that tolerate every taint run on n1. `patch` is laid over n2, which they prefer.
fn fixture(strategy: &str, patch: Value, spec: Value, protect: &str) -> Fixture {
    let platform = json!({OS: "linux", ARCH: "amd64"});
    let other = merged(
        merged(node("n2", 4000), json!({"metadata": {"labels": platform}})),
        patch,
    );
    let term = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["n2"]}]});
    let affinity = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]});
    let spec = merged(
        json!({"tolerations": [{"operator": "Exists"}], "affinity": {"nodeAffinity": affinity}}),
        spec,
    );
    let web = deployment("web", &["n1", "n1"], 1000, json!({"spec": spec}));
    let objects = [labelled("n1", platform), vec![other], web, pinned("n2", 100)];
    Fixture::new(objects, &directed(strategy, &format!("protect: {{{protect}}}")))
}

fn reaches_n2(fixture: &Fixture) -> bool {
    routes(&fixture.plan()).iter().any(|route| route == "n1>n2")
}

fn with_labels(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

fn with_taint(key: &str, effect: &str) -> Value {
    json!({"spec": {"taints": [{"key": key, "effect": effect}]}})
}

#[test]
fn no_strategy_sends_a_pod_to_a_node_that_is_closed_or_of_another_platform() {
    let candidate = with_taint("DeletionCandidateOfClusterAutoscaler", "PreferNoSchedule");
    for strategy in STRATEGIES {
        assert!(reaches_n2(&fixture(strategy, json!({}), json!({}), "")), "{strategy}");
        for (patch, way_out) in [
            (json!({"spec": {"unschedulable": true}}), None),
            (with_taint("karpenter.sh/disrupted", "NoSchedule"), None),
            (with_labels(json!({"type": "virtual-kubelet"})), None),
            (candidate.clone(), Some("deletionCandidates: false")),
            (with_labels(json!({OS: "windows"})), Some("nodePlatform: false")),
            (with_labels(json!({ARCH: "arm64"})), Some("nodePlatform: false")),
        ] {
            assert!(
                !reaches_n2(&fixture(strategy, patch.clone(), json!({}), "")),
                "{strategy} {patch}"
            );
            let is_lifted = |protect| reaches_n2(&fixture(strategy, patch.clone(), json!({}), protect));
            assert!(way_out.is_none_or(is_lifted), "{strategy} {patch}");
        }
    }
}

#[test]
fn another_architecture_is_used_if_the_pod_names_it_or_its_image_runs_there() {
    let arm = || with_labels(json!({ARCH: "arm64"}));
    let mut unproven = fixture("removeDuplicates: {}", arm(), json!({}), "");
    assert!(first_skip(&unproven.plan()).contains("which is linux/arm64, where nothing shows that the pod runs"));
    unproven
        .cluster
        .insert(crate::testing::decode(pod("canary", "web", "n2", 10)));
    assert!(reaches_n2(&unproven));

    let both = json!({"matchExpressions": [{"key": ARCH, "operator": "In", "values": ["amd64", "arm64"]}]});
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [both]}});
    assert!(reaches_n2(&fixture(
        "consolidate: {}",
        arm(),
        json!({"affinity": {"nodeAffinity": required}}),
        ""
    )));
}

#[test]
fn no_strategy_sends_a_pod_to_a_hot_node() {
    for strategy in STRATEGIES {
        let with_usage = |protect| {
            let mut fixture = fixture(strategy, json!({}), json!({}), protect);
            for (node, cpu) in [("n1", 400), ("n2", 3600)] {
                let (memory, taken) = (1 << 30, Some(now()));
                fixture.usage.nodes.insert(node.into(), Sample { cpu, memory, taken });
            }
            fixture
        };
        assert!(!reaches_n2(&with_usage("")), "{strategy}");
        assert!(reaches_n2(&with_usage("hotNodes: false")), "{strategy}");
    }
}
