//! Clusters on which a plain reading of the figures would evict a pod for nothing, or leave one that should go.

use serde_json::{Value, json};

use super::{evicted, nodes, plan, reasons, routes, tainted};
use crate::{
    api::SkipReason::*,
    testing::{NAMESPACE, merged, node, replica_set},
};

const GPU: &str = "example.com/gpu";
const ZONE: &str = "topology.kubernetes.io/zone";

/// Single replicas may move, and any node that fits will do.
fn policy(strategy: &str) -> String {
    format!("{{protect: {{lastReadyReplica: false}}, placement: {{check: Fit}}, strategies: [{strategy}]}}")
}

fn plain(app: &str, nodes: &[&str], millicores: i64) -> Vec<Value> {
    replica_set(app, nodes, millicores, json!({}))
}

fn gpu_node(name: &str, gpus: u32) -> Vec<Value> {
    vec![merged(
        node(name, 4000),
        json!({"status": {"allocatable": {GPU: gpus}}}),
    )]
}

fn gpu_pod(app: &str, node: &str, gpus: u32) -> Vec<Value> {
    let containers = [json!({"resources": {"requests": {"cpu": "100m", GPU: gpus}}})];
    replica_set(app, &[node], 0, json!({"spec": {"containers": containers}}))
}

fn control_plane() -> Vec<Value> {
    const ROLE: &str = "node-role.kubernetes.io/control-plane";
    let node = tainted("c1", ROLE).remove(0);
    vec![merged(node, json!({"metadata": {"labels": {ROLE: ""}}}))]
}

fn spread_over(key: &str, when: &str, app: &str) -> Value {
    let constraint = json!({"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": when, "labelSelector": {"matchLabels": {"app": app}}});
    json!({"spec": {"topologySpreadConstraints": [constraint]}})
}

#[test]
fn a_disk_that_another_pod_keeps_attached_holds_a_pod_to_its_node() {
    let planned = |modes: &[&str], other_phase: &str, strategy: &str| {
        let mount = json!({"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}});
        let other = merged(mount.clone(), json!({"status": {"phase": other_phase}}));
        let storage = vec![
            json!({"kind": "PersistentVolume", "metadata": {"name": "disk"}}),
            json!({
                "kind": "PersistentVolumeClaim", "metadata": {"name": "data", "namespace": NAMESPACE},
                "spec": {"accessModes": modes, "volumeName": "disk"},
            }),
        ];
        let (web, backup) = (
            replica_set("web", &["a1"], 100, mount),
            replica_set("backup", &["a1"], 100, other),
        );
        let entry = format!("{{{strategy}, scope: {{podSelector: {{matchLabels: {{app: web}}}}}}}}");
        let plan = plan(
            [tainted("a1", "old"), nodes(&["a2"]), web, backup, storage],
            &policy(&entry),
        );
        (plan.moves.len(), reasons(&plan))
    };
    let (once, taints) = (&["ReadWriteOnce"][..], "removePodsViolatingNodeTaints: {}");
    assert_eq!(planned(once, "Running", taints), (0, vec![VolumeAttached]));
    assert_eq!(
        planned(once, "Running", "podLifeTime: {maxPodLifeTimeSeconds: 60}"),
        (0, vec![VolumeAttached])
    );
    assert_eq!(planned(once, "Succeeded", taints), (1, vec![]));
    assert_eq!(
        planned(&["ReadWriteOnce", "ReadWriteMany"], "Running", taints),
        (1, vec![])
    );
}

#[test]
fn an_init_container_that_succeeded_is_not_the_pods_state() {
    let with_init = |app, reason, code| {
        let state = json!({"terminated": {"reason": reason, "exitCode": code}});
        replica_set(
            app,
            &["a1"],
            100,
            json!({"status": {"initContainerStatuses": [{"state": state}]}}),
        )
    };
    for criteria in ["states: [Completed, Error]", "exitCodes: [0, 1]"] {
        let objects = [
            nodes(&["a1"]),
            with_init("web", "Completed", 0),
            with_init("broken", "Error", 1),
        ];
        let strategy = format!("podLifeTime: {{{criteria}, includingInitContainers: true}}");
        assert_eq!(evicted(&plan(objects, &policy(&strategy))), ["broken-0"]);
    }
}

#[test]
fn a_resource_that_a_node_lacks_does_not_make_it_idle() {
    let pack = |thresholds: &str| policy(&format!("highNodeUtilization: {{thresholds: {{{thresholds}}}}}"));
    let with = |first: Vec<Value>, pod: Vec<Value>, thresholds: &str| {
        plan(
            [first, gpu_node("a2", 4), pod, gpu_pod("train", "a2", 3)],
            &pack(thresholds),
        )
    };
    let web = || plain("web", &["a1"], 100);
    assert!(routes(&with(nodes(&["a1"]), web(), "example.com/gpu: 40")).is_empty());
    assert!(routes(&with(gpu_node("a1", 0), web(), "example.com/gpu: 40")).is_empty());
    assert_eq!(
        routes(&with(nodes(&["a1"]), web(), "cpu: 20, example.com/gpu: 40")),
        ["a1>a2"]
    );
    // The device plugin is down, and the pod still has its GPU.
    assert!(
        routes(&with(
            gpu_node("a1", 0),
            gpu_pod("serve", "a1", 1),
            "cpu: 20, example.com/gpu: 40"
        ))
        .is_empty()
    );
    let misspelt = with(nodes(&["a1"]), web(), "example.com/gpus: 40");
    assert_eq!(
        misspelt.strategies[0].message,
        "no node offers example.com/gpus, which thresholds names"
    );
}

#[test]
fn only_an_under_used_node_that_has_the_resource_starts_its_relief() {
    let relieve = |third: Vec<Value>| {
        let pods = [
            gpu_pod("one", "a1", 1),
            gpu_pod("two", "a1", 1),
            gpu_pod("tune", "a2", 4),
        ];
        let strategy = "lowNodeUtilization: {thresholds: {cpu: 20, example.com/gpu: 20}, \
                        targetThresholds: {cpu: 70, example.com/gpu: 70}}";
        let policy = policy(strategy).replace("Fit", "Predict");
        plan([gpu_node("a1", 2), gpu_node("a2", 8), third, pods.concat()], &policy)
    };
    assert_eq!(relieve(gpu_node("a3", 8)).moves.len(), 1);
    let without = relieve(nodes(&["a3"]));
    assert_eq!(without.moves.len() + without.skips.len(), 0);
    assert!(
        without.strategies[0]
            .message
            .ends_with("no under-used node has that resource")
    );
}

#[test]
fn a_node_that_no_autoscaler_removes_is_not_emptied_but_takes_pods() {
    for metadata in [
        json!({"annotations": {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}}),
        json!({"annotations": {"karpenter.sh/do-not-disrupt": "true"}}),
        json!({"labels": {"node-role.kubernetes.io/control-plane": ""}}),
    ] {
        let kept = vec![merged(node("a1", 4000), json!({"metadata": metadata}))];
        let pods = [plain("small", &["a1"], 100), plain("large", &["a2"], 500)].concat();
        let plan = plan(
            [kept, nodes(&["a2"]), pods],
            &policy("highNodeUtilization: {thresholds: {cpu: 20}}"),
        );
        assert_eq!(routes(&plan), ["a2>a1"]);
        assert!(plan.strategies[0].message.contains("no autoscaler would remove a1"));
    }
}

#[test]
fn a_node_that_takes_no_pods_does_not_lower_the_mean() {
    let candidates = |idle: Vec<Value>, on_idle: Value| {
        let pods = [
            plain("web", &["a1"; 6], 400),
            plain("base", &["a2"], 1500),
            replica_set("dns", &["c1"], 100, on_idle),
        ];
        let strategy =
            "lowNodeUtilization: {thresholds: {cpu: 15}, targetThresholds: {cpu: 15}, useDeviationThresholds: true}";
        let plan = plan([nodes(&["a1", "a2"]), idle, pods.concat()], &policy(strategy));
        plan.moves.len() + plan.skips.len()
    };
    let tolerant = || json!({"spec": {"tolerations": [{"operator": "Exists"}]}});
    let cordoned = vec![merged(node("c1", 4000), json!({"spec": {"unschedulable": true}}))];
    assert_eq!(candidates(control_plane(), tolerant()), 0);
    assert_eq!(candidates(cordoned, json!({})), 0);
    assert_eq!(candidates(tainted("c1", "retired"), json!({})), 0);
    assert!(candidates(tainted("c1", "pool"), tolerant()) > 0);
}

#[test]
fn a_workload_is_unsettled_until_its_restarted_pod_is_stable() {
    let ready_since = |time: &str, restarts: u32| {
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": time});
        let status = json!({"status": {"conditions": [ready], "containerStatuses": [{"restartCount": restarts}]}});
        let web = replica_set("web", &["a1", "a2"], 100, status);
        let objects = [tainted("a1", "old"), nodes(&["a2"]), web];
        reasons(&plan(objects, &policy("removePodsViolatingNodeTaints: {}")))
    };
    assert_eq!(ready_since("2026-01-31T23:59:50Z", 3), [UnsettledWorkload]);
    assert_eq!(ready_since("2026-01-31T23:59:40Z", 3), []);
    assert_eq!(ready_since("2026-01-31T23:59:50Z", 0), []);
}

#[test]
fn a_pod_that_has_been_pending_on_its_node_for_hours_is_no_longer_starting() {
    let pending_since = |time: &str| {
        let status = json!({"status": {"phase": "Pending", "startTime": time}});
        let objects = [
            tainted("a1", "old"),
            nodes(&["a2"]),
            replica_set("web", &["a1"], 100, status),
        ];
        reasons(&plan(objects, &policy("removePodsViolatingNodeTaints: {}")))
    };
    assert_eq!(pending_since("2026-01-31T23:30:00Z"), [UnsettledWorkload]);
    assert_eq!(pending_since("2026-01-31T22:00:00Z"), []);
}

#[test]
fn a_preferred_spread_does_not_count_a_node_that_its_pods_cannot_use() {
    let placed = [["a1"; 4].as_slice(), &["a2"; 4], &["a3"; 2]].concat();
    let web = replica_set(
        "web",
        &placed,
        100,
        spread_over("kubernetes.io/hostname", "ScheduleAnyway", "web"),
    );
    let strategy = "removePodsViolatingTopologySpreadConstraint: {constraints: [ScheduleAnyway]}";
    let plan = plan([nodes(&["a1", "a2", "a3"]), control_plane(), web], &policy(strategy));
    assert_eq!((routes(&plan), reasons(&plan)), (vec!["a1>a3".to_owned()], vec![]));
}

#[test]
fn a_pod_is_not_evicted_for_a_constraint_that_it_does_not_declare() {
    let picky = replica_set("picky", &["b1"], 100, spread_over(ZONE, "DoNotSchedule", "web"));
    let objects = [nodes(&["a1", "b1"]), plain("web", &["a1"; 4], 100), picky];
    let plan = plan(objects, &policy("removePodsViolatingTopologySpreadConstraint: {}"));
    assert_eq!(plan.moves.len() + plan.skips.len(), 0);
}

#[test]
fn balancing_leaves_a_zone_its_only_replica_of_a_workload_that_prefers_to_be_spread() {
    let term = json!({"weight": 1, "podAffinityTerm": {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "web"}}}});
    let apart =
        json!({"spec": {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}}});
    let relieve = |wish: &Value, idle: &str| {
        let mut base = plain("base", &["a1"], 1800);
        base[0]["metadata"]["ownerReferences"] = json!([]);
        let web = replica_set("web", &["a1", "b1"], 1000, wish.clone());
        let strategy = "lowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}";
        routes(&plan([nodes(&["a1", "b1", idle]), base, web], &policy(strategy)))
    };
    assert_eq!(relieve(&json!({}), "b2"), ["a1>b2"]);
    for wish in [spread_over(ZONE, "ScheduleAnyway", "web"), apart] {
        assert!(relieve(&wish, "b2").is_empty());
        assert_eq!(relieve(&wish, "a2"), ["a1>a2"]);
        assert_eq!(relieve(&wish, "c1"), ["a1>c1"]);
    }
}
