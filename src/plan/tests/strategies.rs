//! What each strategy moves, and what it says when it does not.

use serde_json::{Value, json};

use super::{Fixture, evicted, nodes, plan, reasons, routes, tainted};
use crate::{
    api::SkipReason::*,
    cluster::Sample,
    testing::{NAMESPACE, merged, node, now, pod, replica_set},
};

const DUPLICATES: &str = "strategies: [removeDuplicates: {}]";
const TAINTS: &str = "strategies: [removePodsViolatingNodeTaints: {}]";
const SPREAD: &str = "strategies: [removePodsViolatingTopologySpreadConstraint: {}]";
const LOAD: &str = "protect: {lastReadyReplica: false}
strategies: [lowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}]";
const PACK: &str = "protect: {lastReadyReplica: false}\nstrategies: [highNodeUtilization: {thresholds: {cpu: 20}}]";
const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";

fn plain(app: &str, nodes: &[&str], millicores: i64) -> Vec<Value> {
    replica_set(app, nodes, millicores, json!({}))
}

fn spread(keys: &[&str], extra: Value) -> Value {
    let constraint = |key: &&str| {
        let selector = json!({"matchLabels": {"app": "web"}});
        merged(
            json!({"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}),
            extra.clone(),
        )
    };
    json!({"spec": {"topologySpreadConstraints": keys.iter().map(constraint).collect::<Vec<_>>()}})
}

fn prefers_zone(zone: &str) -> Value {
    let term =
        json!({"weight": 100, "preference": {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}});
    json!({"spec": {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}}})
}

#[test]
fn duplicates_end_at_an_even_share() {
    let plan = plan(
        [
            nodes(&["a1", "a2", "a3"]),
            plain("web", &["a2", "a2", "a2", "a3", "a3", "a3"], 100),
        ],
        DUPLICATES,
    );
    assert_eq!(routes(&plan), ["a2>a1", "a3>a1"]);
    assert_eq!(plan.moves[0].why, "3 of 6 replicas run on a2; an even share is 2");
    assert!(plan.skips.is_empty());
}

#[test]
fn room_is_not_promised_twice() {
    let plan = plan(
        [
            tainted("a1", "old"),
            vec![node("a2", 2500)],
            plain("db", &["a1"; 4], 1000),
        ],
        TAINTS,
    );
    assert_eq!(routes(&plan), ["a1>a2", "a1>a2"]);
    assert_eq!((plan.skips.len(), reasons(&plan)), (2, vec![NoNodeFits]));
    assert!(
        plan.skips[0]
            .refusal
            .message
            .starts_with("0/2 nodes are available: 1 Insufficient cpu")
    );
}

#[test]
fn without_a_check_a_broken_rule_needs_no_node() {
    let plan = plan(
        [tainted("a1", "old"), plain("db", &["a1"; 2], 100)],
        &format!("placement: {{check: None}}\n{TAINTS}"),
    );
    assert_eq!(routes(&plan), ["a1>-", "a1>-"]);
}

#[test]
fn a_cordon_is_no_drain_unless_its_taint_is_named() {
    let objects = || {
        [
            tainted("a1", "node.kubernetes.io/unschedulable"),
            nodes(&["a2"]),
            plain("web", &["a1", "a2"], 100),
        ]
    };
    assert!(plan(objects(), TAINTS).moves.is_empty());
    let named = "strategies: [removePodsViolatingNodeTaints: {includedTaints: [node.kubernetes.io/unschedulable]}]";
    assert_eq!(routes(&plan(objects(), named)), ["a1>a2"]);
}

#[test]
fn a_draining_node_is_left_to_its_autoscaler() {
    let plan = plan(
        [
            tainted("a1", "karpenter.sh/disrupted"),
            nodes(&["a2"]),
            plain("web", &["a1", "a2"], 100),
        ],
        TAINTS,
    );
    assert_eq!((plan.moves.len(), reasons(&plan)), (0, vec![NodeDraining]));
}

#[test]
fn a_pod_that_would_return_names_the_score_and_steering_outweighs_it() {
    let objects = || {
        [
            nodes(&["a1", "b1"]),
            replica_set("cache", &["a1"; 5], 450, prefers_zone("a")),
        ]
    };
    let unsteered = plan(objects(), LOAD);
    assert_eq!((unsteered.moves.len(), reasons(&unsteered)), (0, vec![WouldComeBack]));
    assert!(
        unsteered.skips[0]
            .refusal
            .message
            .starts_with("NodeAffinity gives a1 200 points more than b1")
    );

    let steered = plan(objects(), &format!("placement: {{steering: Taint}}\n{LOAD}"));
    assert_eq!(routes(&steered), ["a1>b1"]);
    assert_eq!(steered.steer, ["a1"]);
}

#[test]
fn the_smallest_pod_that_is_enough_relieves_a_node() {
    let idle = json!({"spec": {"containers": [{"name": "app"}]}});
    let workloads = [
        plain("large", &["a1"], 1500),
        plain("middle", &["a1"], 600),
        plain("small", &["a1"], 300),
    ];
    let objects = workloads
        .into_iter()
        .chain([nodes(&["a1", "a2"]), replica_set("idle", &["a1"; 2], 0, idle)]);
    assert_eq!(evicted(&plan(objects, LOAD)), ["middle-0"]);
}

#[test]
fn small_pods_go_only_if_together_they_are_enough() {
    let beside = |millicores| {
        let small = ["one", "two", "three", "four"].map(|name| plain(name, &["a1"], 50));
        let others = [nodes(&["a1", "a2"]), vec![pod("agent", "agent", "a1", millicores)]];
        plan(small.into_iter().chain(others), LOAD)
    };
    assert_eq!(routes(&beside(1950)), ["a1>a2"; 3]);

    let in_vain = beside(2900);
    assert!(in_vain.moves.is_empty());
    assert_eq!(
        in_vain
            .skips
            .iter()
            .filter(|skip| skip.refusal.reason == WouldNotHelp)
            .count(),
        4
    );
}

#[test]
fn load_is_not_moved_to_where_it_would_be_too_much() {
    let plan = plan([nodes(&["a1", "a2"]), plain("bulk", &["a1"], 3000)], LOAD);
    assert_eq!(reasons(&plan), [WouldNotHelp]);
    assert!(plan.skips[0].refusal.message.contains("cpu 75%, target 50%"));
}

#[test]
fn with_no_node_under_the_thresholds_the_nearest_is_named() {
    let plan = plan(
        [
            nodes(&["a1", "a2"]),
            plain("one", &["a1"], 3000),
            plain("two", &["a2"], 1560),
        ],
        LOAD,
    );
    assert_eq!(
        plan.strategies[0].message,
        "no node is under every threshold; nearest is a2 (cpu 39%, threshold 20%)"
    );
}

#[test]
fn real_usage_leaves_out_a_node_with_stale_figures() {
    let policy = LOAD.replace(
        "{cpu: 50}",
        "{cpu: 50}, metricsUtilization: {source: KubernetesMetrics}",
    );
    let busy = vec![pod("agent", "agent", "a3", 2000)];
    let mut fixture = Fixture::new(
        [nodes(&["a1", "a2", "a3"]), plain("web", &["a1"; 3], 10), busy],
        &policy,
    );
    let sample = |cpu, minutes| Sample {
        cpu,
        memory: 0,
        taken: Some(now() - chrono::TimeDelta::minutes(minutes)),
    };
    fixture.usage.nodes.extend([
        ("a1".into(), sample(2700, 0)),
        ("a2".into(), sample(0, 0)),
        ("a3".into(), sample(0, 60)),
    ]);
    let pods = [("web-0", 100), ("web-1", 1000), ("web-2", 1600)].map(|(name, cpu)| (name.into(), sample(cpu, 0)));
    fixture.usage.pods.insert(NAMESPACE.into(), pods.into());
    let plan = fixture.plan();
    assert_eq!(evicted(&plan), ["web-1"]);
    assert!(
        plan.strategies[0]
            .message
            .ends_with("1 node left out for missing or stale figures: a3")
    );
}

#[test]
fn a_pod_may_leave_a_tainted_node_for_a_busy_one_but_load_may_not_add_a_duplicate() {
    let load = "lowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}";
    let policy = format!("strategies: [removePodsViolatingNodeTaints: {{}}, removeDuplicates: {{}}, {load}]");
    let busy = vec![pod("agent", "agent", "a2", 1900)];
    assert_eq!(
        routes(&plan(
            [
                tainted("a1", "old"),
                nodes(&["a2"]),
                busy,
                plain("web", &["a1", "a2"], 500)
            ],
            &policy
        )),
        ["a1>a2"]
    );

    let busy = vec![pod("agent", "agent", "a1", 1900)];
    let refused = plan([nodes(&["a1", "a2"]), busy, plain("web", &["a1", "a2"], 500)], &policy);
    assert!(refused.moves.is_empty());
}

#[test]
fn one_move_fixes_two_violations() {
    let policy = "protect: {lastReadyReplica: false}
strategies: [lowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}, removeDuplicates: {}]";
    let plan = plan(
        [
            nodes(&["a1", "a2"]),
            plain("api", &["a1"], 700),
            plain("web", &["a1"; 2], 800),
        ],
        policy,
    );
    assert_eq!(evicted(&plan), ["web-0"]);
}

#[test]
fn spread_constraints_are_fixed_together() {
    let placements = ["a1", "a1", "a1", "a1", "a2", "a2", "a2", "a2"];
    let plan = plan(
        [
            nodes(&["a1", "a2", "b1", "b2"]),
            replica_set("web", &placements, 100, spread(&[ZONE, HOST], json!({}))),
        ],
        SPREAD,
    );
    assert_eq!(routes(&plan), ["a1>b1", "a1>b1", "a2>b2", "a2>b2"]);
}

#[test]
fn with_too_few_domains_no_pod_is_stranded() {
    let web = replica_set(
        "web",
        &["a1", "a1", "b1", "b1"],
        100,
        spread(&[ZONE], json!({"minDomains": 3})),
    );
    let plan = plan([nodes(&["a1", "b1"]), web], SPREAD);
    assert_eq!((plan.moves.len(), reasons(&plan)), (0, vec![NoNodeFits]));
}

#[test]
fn soft_anti_affinity_is_fixed_only_when_asked() {
    let term = json!({"weight": 100, "podAffinityTerm": {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "web"}}}});
    let apart =
        json!({"spec": {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}}});
    let objects = || {
        [
            nodes(&["a1", "a2", "a3"]),
            replica_set("web", &["a1"; 3], 100, apart.clone()),
        ]
    };
    assert!(
        plan(objects(), "strategies: [removePodsViolatingInterPodAntiAffinity: {}]")
            .moves
            .is_empty()
    );
    let asked = plan(
        objects(),
        "strategies: [removePodsViolatingInterPodAntiAffinity: {includePreferred: true}]",
    );
    assert_eq!(routes(&asked), ["a1>a2", "a1>a3"]);
}

#[test]
fn a_preferred_node_that_is_full_causes_no_eviction() {
    let policy = "strategies: [removePodsViolatingNodeAffinity: {nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]}]";
    let objects = |taken| {
        [
            nodes(&["a1", "b1"]),
            vec![pod("agent", "agent", "b1", taken)],
            replica_set("web", &["a1"; 2], 1000, prefers_zone("b")),
        ]
    };
    assert_eq!(routes(&plan(objects(2500), policy)), ["a1>b1"]);
    assert!(plan(objects(3500), policy).moves.is_empty());
}

#[test]
fn packing_works_when_every_node_is_idle() {
    let objects = || {
        [
            nodes(&["a1", "a2", "a3", "a4"]),
            plain("one", &["a1"], 400),
            plain("two", &["a2"], 400),
            plain("three", &["a3"], 500),
        ]
    };
    let steered = plan(objects(), &format!("placement: {{steering: Taint}}\n{PACK}"));
    assert_eq!(routes(&steered), ["a1>a3", "a2>a3"]);
    assert_eq!(steered.steer, ["a1", "a2", "a4"]);
    assert!(plan(objects(), PACK).moves.is_empty());
}

#[test]
fn packing_empties_a_node_wholly_or_not_at_all() {
    let objects = [
        nodes(&["a1", "a2"]),
        plain("base", &["a1"], 3500),
        plain("web", &["a2"; 2], 300),
    ];
    let plan = plan(objects, &format!("placement: {{check: Fit, steering: Taint}}\n{PACK}"));
    assert_eq!(
        (plan.moves.len(), reasons(&plan)),
        (0, vec![NoNodeFits, NodeNotEmptied])
    );
    assert!(plan.steer.is_empty());
    assert_eq!(plan.nodes[0].before, plan.nodes[0].after);
}

#[test]
fn balancing_moves_serve_no_goal() {
    for policy in [DUPLICATES, LOAD] {
        let plan = plan([nodes(&["a1", "a2"]), plain("web", &["a1"; 4], 700)], policy);
        let goals: Vec<_> = plan.moves.into_iter().map(|planned| planned.goal).collect();
        assert_eq!((goals, plan.goals), (vec![None; 2], vec![]));
    }
}

#[test]
fn clean_up_needs_room_only_for_a_ready_pod() {
    let policy =
        "{protect: {lastReadyReplicaInCleanUp: false}, strategies: [podLifeTime: {maxPodLifeTimeSeconds: 60}]}";
    assert_eq!(
        routes(&plan([nodes(&["a1"]), plain("web", &["a1"], 3000)], policy)),
        ["a1>a1"]
    );
    assert_eq!(
        reasons(&plan([tainted("a1", "old"), plain("web", &["a1"], 100)], policy)),
        [NoNodeFits]
    );
    let unbound = json!({"spec": {"nodeName": null}, "status": {"phase": "Pending", "conditions": []}});
    assert_eq!(
        routes(&plan(
            [tainted("a1", "old"), replica_set("web", &["a1"], 100, unbound)],
            policy
        )),
        ["->-"]
    );
}

#[test]
fn restarts_can_ask_for_another_node() {
    let crashing = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}], "containerStatuses": [{"restartCount": 9}]}});
    let objects = |names| [nodes(names), replica_set("web", &["a1"], 100, crashing.clone())];
    let policy = |other| {
        format!("strategies: [removePodsHavingTooManyRestarts: {{podRestartThreshold: 9, requireOtherNode: {other}}}]")
    };
    assert_eq!(plan(objects(&["a1"]), &policy(false)).moves.len(), 1);
    assert_eq!(reasons(&plan(objects(&["a1"]), &policy(true))), [WouldComeBack]);
    assert_eq!(routes(&plan(objects(&["a1", "a2"]), &policy(true))), ["a1>a2"]);
}

#[test]
fn a_move_must_help_however_the_scheduler_reads_a_namespace_selector() {
    // The term leaves out the namespace of its only match, so as written it ties the pod to nothing.
    let elsewhere = json!({"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["sales"]}]});
    let term =
        json!({"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "db"}}, "namespaceSelector": elsewhere});
    let moves = |team: &str, kind: &str| {
        let rule = json!({"spec": {"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}});
        let namespace = json!({"kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": {"team": team}}});
        let others = vec![namespace, node("a2", 4000), pod("db", "db", "a2", 100)];
        plan(
            [tainted("a1", "old"), others, replica_set("web", &["a1"; 2], 100, rule)],
            TAINTS,
        )
        .moves
        .len()
    };
    assert_eq!(moves("support", "podAffinity"), 2);
    assert_eq!(
        (moves("sales", "podAffinity"), moves("sales", "podAntiAffinity")),
        (0, 0)
    );
}
