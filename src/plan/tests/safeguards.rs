//! What consolidate never makes worse, and the way out of each rule. A node's zone is the first letter of its name.

use serde_json::{Value, json};

use super::{Fixture, directed, labelled, nodes, obstacle, pinned, plan, planned_goals, routes};
use crate::{
    api::Money,
    cluster::{Object, Pod},
    plan::{PastEviction, Plan},
    testing::{NAMESPACE, deployment, merged, node, now, unschedulable},
};

const ZONE: &str = "topology.kubernetes.io/zone";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

fn consolidate(objects: &[Vec<Value>], protect: &str) -> Plan {
    let rest = format!("nodeCosts: [perHour: 1], protect: {{{protect}}}");
    plan(objects.to_vec(), &directed("consolidate: {}", &rest))
}

/// The node can be emptied only without the rule, and the plan says so and what that costs.
#[track_caller]
fn assert_costs_one_node(objects: &[Vec<Value>], node: &str, field: &str, others_off: &str) {
    let kept = consolidate(objects, others_off);
    let message = obstacle(&kept, node);
    let way_out = format!("protect.{field}: false allows it");
    assert!(
        message.starts_with("WouldReduceResilience") && message.ends_with(&way_out),
        "{message}"
    );
    let costs = kept.saving.unwrap().safeguards;
    let costs = Vec::from_iter(costs.into_iter().map(|cost| (cost.field, cost.saving.per_hour)));
    assert_eq!(costs, [(format!("protect.{field}"), Money(1.0))]);
    let lifted = consolidate(objects, &format!("{field}: false, {others_off}"));
    assert_eq!(planned_goals(&lifted), [node]);
}

fn web(on: &[&str], spec: Value) -> Vec<Value> {
    deployment("web", on, 100, json!({"spec": spec}))
}

fn spread(when: &str, max_skew: i32) -> Value {
    let selector = json!({"matchLabels": {"app": "web"}});
    let constraint =
        json!({"topologyKey": ZONE, "maxSkew": max_skew, "whenUnsatisfiable": when, "labelSelector": selector});
    json!({"topologySpreadConstraints": [constraint]})
}

fn preferring(key: &str, value: &str) -> Value {
    let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
    json!({"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 10, "preference": term}]}}})
}

fn pod_term(kind: &str, app: &str, key: &str) -> Value {
    let term = json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}});
    json!({"affinity": {kind: {PREFERRED: [{"weight": 10, "podAffinityTerm": term}]}}})
}

#[test]
fn replicas_are_gathered_neither_onto_one_node_nor_into_one_zone() {
    let on_node = [nodes(&["a1", "a2"]), web(&["a1", "a2"], json!({})), pinned("a2", 100)];
    assert_costs_one_node(&on_node, "a1", "replicaSpread", "");
    let in_zone = [
        nodes(&["a1", "a2", "b1"]),
        web(&["a1", "b1"], json!({})),
        pinned("a1", 3300),
        pinned("a2", 100),
    ];
    assert_costs_one_node(&in_zone, "b1", "replicaSpread", "");
}

#[test]
fn three_replicas_may_share_two_nodes_but_not_one() {
    let plan = consolidate(&[nodes(&["a1", "b1", "c1"]), web(&["a1", "b1", "c1"], json!({}))], "");
    assert_eq!(plan.moves.len(), 1);
}

#[test]
fn replicas_that_share_a_node_already_may_move_together_even_across_plans() {
    let objects = [nodes(&["a1", "a2"]), web(&["a1"; 3], json!({})), pinned("a2", 100)];
    let mut fixture = Fixture::new(objects, &directed("consolidate: {}", ""));
    let first = fixture.plan();
    assert_eq!(routes(&first), ["a1>a2"; 3]);
    for planned in &first.moves[..2] {
        fixture.cluster.insert(Object::Pod(Pod {
            node: planned.assumed.clone(),
            ..Pod::clone(&planned.pod)
        }));
        fixture.history.evictions.push(PastEviction {
            namespace: NAMESPACE.into(),
            pod: "gone".into(),
            workload: planned.workload.clone(),
            strategy: "Consolidate".into(),
            from: planned.pod.node.clone(),
            to: planned.assumed.clone(),
            replacement: Some(planned.pod.name.clone()),
            evicted_at: now(),
            finished_at: Some(now()),
            measured: None,
            demand: None,
        });
    }
    assert_eq!(routes(&fixture.plan()), ["a1>a2"]);
}

#[test]
fn a_workload_keeps_a_replica_off_spot_nodes_unless_it_prefers_them() {
    let key = "karpenter.sh/capacity-type";
    let with = |spec| {
        [
            nodes(&["a1"]),
            labelled("a2", json!({key: "spot"})),
            web(&["a1"], spec),
            pinned("a2", 100),
        ]
    };
    assert_costs_one_node(&with(json!({})), "a1", "onDemandReplica", "");
    assert_eq!(routes(&consolidate(&with(preferring(key, "spot")), "")), ["a1>a2"]);
}

#[test]
fn no_preference_is_made_worse() {
    let two_zones = |pods: Vec<Value>| [nodes(&["a1", "a2", "b1"]), pods, pinned("a1", 100), pinned("a2", 100)];
    let cache = || deployment("cache", &["a1"], 100, json!({}));
    for pods in [
        web(&["b1"], preferring(ZONE, "b")),
        web(&["a1", "b1"], spread("ScheduleAnyway", 1)),
        web(&["a1", "b1"], pod_term("podAntiAffinity", "web", ZONE)),
        [web(&["b1"], pod_term("podAntiAffinity", "cache", ZONE)), cache()].concat(),
        // The other pod is the one that asks.
        [
            web(&["a1"], pod_term("podAntiAffinity", "cache", ZONE)),
            deployment("cache", &["b1"], 100, json!({})),
        ]
        .concat(),
    ] {
        assert_costs_one_node(&two_zones(pods), "b1", "schedulingPreferences", "replicaSpread: false");
    }
    let near = web(&["b1"], pod_term("podAffinity", "bare", ZONE));
    let full_neighbour = [
        nodes(&["a1", "b1", "b2"]),
        near,
        pinned("b2", 3400),
        vec![crate::testing::pod("other", "other", "a1", 100)],
    ];
    assert_costs_one_node(&full_neighbour, "b1", "schedulingPreferences", "");
}

#[test]
fn a_soft_taint_counts_only_if_the_pods_own_node_lacks_it() {
    let soft = |name| {
        vec![merged(
            node(name, 4000),
            json!({"spec": {"taints": [{"key": "batch", "effect": "PreferNoSchedule"}]}}),
        )]
    };
    let from = |source| [source, soft("a2"), web(&["a1"], json!({})), pinned("a2", 100)];
    assert_costs_one_node(&from(nodes(&["a1"])), "a1", "schedulingPreferences", "");
    assert_eq!(routes(&consolidate(&from(soft("a1")), "")), ["a1>a2"]);
}

#[test]
fn a_hard_skew_does_not_grow_in_the_zone_that_a_pod_leaves() {
    let pods = web(&["a1", "a1", "a1", "b1", "c1"], spread("DoNotSchedule", 2));
    let objects = [nodes(&["a1", "b1", "c1"]), pods, pinned("a1", 100), pinned("b1", 100)];
    let plan = consolidate(&objects, "replicaSpread: false, schedulingPreferences: false");
    assert!(
        obstacle(&plan, "c1").ends_with("would grow beyond maxSkew"),
        "{:?}",
        plan.goals
    );
}

#[test]
fn make_room_names_the_rule_that_stands_in_its_way() {
    let pods = deployment("web", &["a1", "a2"], 1500, json!({}));
    let objects = || [nodes(&["a1", "a2"]), pods.clone(), vec![unschedulable("big", 3000)]];
    let kept = plan(objects(), &directed("makeRoom: {}", ""));
    assert!(obstacle(&kept, "shop/big").ends_with("protect.replicaSpread: false allows it"));
    let lifted = plan(objects(), &directed("makeRoom: {}", "protect: {replicaSpread: false}"));
    assert_eq!(planned_goals(&lifted), ["shop/big"]);
}
