//! consolidate with `replace`: which nodes a plan launches, and which it must not.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Fixture, directed, planned_goals, routes};
use crate::{
    api::{INSTANCE_TYPE_LABEL, LaunchOutcome, NewNode},
    cluster::{Kind, NodeGroup, Offer, Offering, PriceList, ZONE_LABEL},
    plan::{Plan, Refusal, launch_key},
    testing::{decode, deployment, merged, node, pod, unschedulable},
};

const REPLACE: &str = "consolidate: {maxUtilization: {cpu: 100}, replace: {}}";
const KARPENTER: &str = "karpenter.sh/nodepool";
const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";

/// A node of 4 cores, of the type `old`, which costs 1 an hour.
fn old(name: &str, labels: Value) -> Value {
    let labels = merged(json!({INSTANCE_TYPE_LABEL: "old"}), labels);
    merged(node(name, 4000), json!({"metadata": {"labels": labels}}))
}

/// Two such nodes, each too full to take the other's pod.
fn two_full(labels: Value) -> Vec<Value> {
    let on = |app, node| deployment(app, &[node], 3000, json!({}));
    [
        vec![old("a1", labels.clone()), old("a2", labels)],
        on("web", "a1"),
        on("api", "a2"),
    ]
    .concat()
}

/// Each type is a name, its cores and its price.
fn policy(strategy: &str, types: &[(&str, u32, f64)]) -> String {
    let cost = |name: &str, price: f64| json!({"matchLabels": {INSTANCE_TYPE_LABEL: name}, "perHour": price});
    let costs = types
        .iter()
        .map(|(name, _, price)| cost(name, *price))
        .chain([cost("old", 1.0)]);
    let sizes = (types.iter())
        .map(|(name, cores, _)| json!({"labels": {INSTANCE_TYPE_LABEL: name}, "allocatable": {"cpu": cores, "memory": "16Gi"}}));
    directed(
        strategy,
        &format!(
            "nodeCosts: {}, nodeTypes: {}",
            Value::from_iter(costs),
            Value::from_iter(sizes)
        ),
    )
}

fn launched(plan: &Plan) -> Vec<&str> {
    plan.new_nodes.iter().map(|new| &*new.node_type).collect()
}

fn node_pool(spec: Value, provisioned: Value) -> Vec<Value> {
    vec![json!({"kind": "NodePool", "metadata": {"name": "main"}, "spec": spec, "status": {"resources": provisioned}})]
}

fn requiring(key: &str, operator: &str, value: &str) -> Vec<Value> {
    let requirements = json!([{"key": key, "operator": operator, "values": [value]}]);
    node_pool(json!({"template": {"spec": {"requirements": requirements}}}), json!({}))
}

#[track_caller]
fn assert_launches_nothing(fixture: &Fixture, cause: &str) {
    let plan = fixture.plan();
    assert_eq!((launched(&plan), plan.moves.len()), (vec![], 0));
    assert!(
        plan.strategies[0].message.contains(cause),
        "{}",
        plan.strategies[0].message
    );
}

#[test]
fn two_nodes_are_replaced_by_the_cheapest_that_holds_both_and_the_saving_is_the_difference() {
    let types = [
        ("small", 2, 0.1),
        ("medium", 4, 0.9),
        ("large", 8, 1.2),
        ("huge", 16, 1.5),
    ];
    let plan = Fixture::new([two_full(json!({"team": "shop"}))], &policy(REPLACE, &types)).plan();

    assert_eq!(
        (launched(&plan), routes(&plan)),
        (vec!["large"], vec!["a1>new-1".into(), "a2>new-1".into()])
    );
    let (new, saving) = (&plan.new_nodes[0], plan.saving.unwrap());
    assert_eq!([&new.labels[ZONE_LABEL], &new.labels["team"]], ["a", "shop"]);
    assert_eq!(
        json!(new.placeholder),
        json!({"nodeSelector": {INSTANCE_TYPE_LABEL: "large"}, "millicores": 4801})
    );
    assert_eq!(
        json!(saving.planned),
        json!({"nodes": 2, "newNodes": 1, "perHour": 0.8, "perMonth": 584})
    );
    let fleet = saving
        .fleet
        .iter()
        .map(|row| (&*row.node_type, row.before.nodes, row.after.nodes));
    assert_eq!(Vec::from_iter(fleet), [("large", 0, 1), ("old", 2, 0)]);
}

#[test]
fn nothing_is_launched_without_replace_or_for_a_saving_within_the_margin() {
    let plan = |strategy, price| Fixture::new([two_full(json!({}))], &policy(strategy, &[("twin", 4, price)])).plan();
    assert_eq!(launched(&plan("consolidate: {}", 0.5)), [""; 0]);
    assert_eq!(launched(&plan(REPLACE, 0.96)), [""; 0]);
    assert_eq!(launched(&plan(REPLACE, 0.9)), ["twin", "twin"]);
    assert_eq!(
        launched(&plan("consolidate: {replace: {maxNewNodes: 1}}", 0.9)),
        ["twin"]
    );
}

#[test]
fn without_node_types_those_of_the_cluster_are_launched_and_like_never_replaces_like() {
    let cheap = old("a3", json!({INSTANCE_TYPE_LABEL: "cheap"}));
    let objects = [
        two_full(json!({})),
        vec![cheap],
        deployment("db", &["a3"], 3000, json!({})),
    ];
    let mut fixture = Fixture::new(objects, &policy(REPLACE, &[("cheap", 4, 0.5)]));
    fixture.policy.node_types.clear();
    let plan = fixture.plan();
    assert_eq!(
        (launched(&plan), planned_goals(&plan)),
        (vec!["cheap", "cheap"], vec!["a1", "a2"])
    );
}

#[test]
fn a_new_node_has_the_daemon_sets_the_slots_and_the_taints_of_its_pool() {
    let owner =
        json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "agent", "controller": true}]);
    let agent = |node| {
        merged(
            pod(&format!("agent-{node}"), "agent", node, 500),
            json!({"metadata": {"ownerReferences": owner}}),
        )
    };
    let types = [("six", 6, 1.0), ("seven", 7, 1.1)];
    let with_agents = Fixture::new(
        [two_full(json!({})), vec![agent("a1"), agent("a2")]],
        &policy(REPLACE, &types),
    );
    assert_eq!(launched(&with_agents.plan()), ["seven"]);

    let mut few_slots = Fixture::new([two_full(json!({}))], &policy(REPLACE, &types));
    assert_eq!(launched(&few_slots.plan()), ["six"]);
    few_slots.policy.node_types[0]
        .allocatable
        .insert("pods".into(), serde_json::from_value(json!(2)).unwrap());
    assert_eq!(launched(&few_slots.plan()), ["seven"]);

    let taint = json!({"spec": {"taints": [{"key": "batch", "effect": "NoSchedule"}]}});
    let tainted = |tolerations: Value| {
        let job = deployment("job", &["a1"], 3000, json!({"spec": {"tolerations": tolerations}}));
        Fixture::new(
            [vec![merged(old("a1", json!({})), taint.clone())], job],
            &policy(REPLACE, &[("cheap", 4, 0.5)]),
        )
        .plan()
    };
    assert_eq!(
        tainted(json!([{"key": "batch", "operator": "Exists"}])).new_nodes[0]
            .placeholder
            .tolerates,
        ["batch"]
    );
    assert_eq!(launched(&tainted(json!([]))), [""; 0]);
}

#[test]
fn a_new_node_lacks_the_taints_that_tell_of_one_nodes_state() {
    let key = "node.cloudprovider.kubernetes.io/shutdown";
    let taint = json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}});
    let objects = [
        vec![merged(old("a1", json!({})), taint)],
        deployment("web", &["a1"], 3000, json!({})),
    ];
    let plan = Fixture::new(objects, &policy(REPLACE, &[("cheap", 4, 0.5)])).plan();
    assert_eq!(launched(&plan), ["cheap"]);
    assert!(plan.new_nodes[0].placeholder.tolerates.is_empty());
}

#[test]
fn replicas_keep_their_zones_and_each_zone_its_floor() {
    let zones = |plan: &Plan| {
        let mut zones = Vec::from_iter(
            plan.new_nodes
                .iter()
                .map(|new| new.placeholder.node_selector.get(ZONE_LABEL).cloned()),
        );
        zones.sort();
        zones
    };
    let (nodes, types) = (
        vec![old("a1", json!({})), old("b1", json!({}))],
        [("medium", 4, 0.7), ("large", 8, 0.8)],
    );
    let replicas = deployment("web", &["a1", "b1"], 3000, json!({}));
    let plan = Fixture::new([nodes.clone(), replicas], &policy(REPLACE, &types)).plan();
    assert_eq!(zones(&plan), [Some("a".into()), Some("b".into())]);

    let singles = [
        nodes,
        deployment("web", &["a1"], 3000, json!({})),
        deployment("api", &["b1"], 3000, json!({})),
    ];
    assert_eq!(
        zones(&Fixture::new(singles.clone(), &policy(REPLACE, &types)).plan()),
        [None]
    );
    let plan = Fixture::new(
        singles,
        &policy("consolidate: {minNodesPerZone: 1, replace: {}}", &types),
    )
    .plan();
    assert_eq!(zones(&plan), [Some("a".into()), Some("b".into())]);
}

#[test]
fn only_what_the_node_pool_allows_is_launched() {
    let generation = "karpenter.k8s.aws/instance-generation";
    let types = [("c5.2xlarge", 8, 1.0), ("c7i.2xlarge", 8, 1.2), ("c7g.2xlarge", 8, 0.5)];
    let nodes = two_full(json!({KARPENTER: "main", generation: "6", "kubernetes.io/arch": "amd64"}));
    let under = |pool| Fixture::new([nodes.clone(), pool], &policy(REPLACE, &types));

    assert_eq!(
        launched(&under(node_pool(json!({}), json!({}))).plan()),
        ["c5.2xlarge"],
        "nothing shows that it runs on Arm"
    );
    assert_eq!(
        launched(&under(requiring(generation, "Gte", "7")).plan()),
        ["c7i.2xlarge"]
    );
    assert_launches_nothing(
        &under(requiring(INSTANCE_TYPE_LABEL, "In", "old")),
        "the NodePool main requires",
    );
    assert_launches_nothing(
        &under(requiring("karpenter.k8s.aws/instance-cpu", "Gt", "1")),
        "that label is unknown",
    );
    assert_launches_nothing(
        &under(node_pool(json!({"limits": {"cpu": 15}}), json!({"cpu": "8"}))),
        "limits cpu to 15000m",
    );
    assert_eq!(
        launched(&under(node_pool(json!({"limits": {"cpu": 16}}), json!({}))).plan()),
        ["c5.2xlarge"]
    );

    let mut contradicted = under(requiring(generation, "Gte", "7"));
    contradicted.policy.node_types[0]
        .labels
        .insert(KARPENTER.into(), "main".into());
    let problem = &contradicted.plan().problems[0];
    assert!(
        problem.reason == "InvalidNodeType" && problem.message.contains("c5.2xlarge contradicts its pool"),
        "{problem:?}"
    );
}

#[test]
fn a_node_group_gets_no_more_than_its_maximum() {
    let mut fixture = Fixture::new([two_full(json!({}))], &policy(REPLACE, &[("cheap", 4, 0.5)]));
    let group = |room| NodeGroup {
        name: "prod-cheap-asg".into(),
        room,
    };
    fixture.usage.node_groups = vec![group(1)];
    assert_eq!(launched(&fixture.plan()), ["cheap"]);
    fixture.usage.node_groups = vec![group(0)];
    assert_launches_nothing(&fixture, "may add 0 to the node group");
}

#[test]
fn on_demand_becomes_spot_only_if_that_is_allowed() {
    let spot = old("a3", json!({CAPACITY_TYPE: "spot"}));
    let objects = [
        two_full(json!({CAPACITY_TYPE: "on-demand"})),
        vec![spot, pod("bare", "bare", "a3", 3000)],
    ];
    let plan = |replace: &str| {
        let strategy = format!("consolidate: {{replace: {replace}}}, protect: {{onDemandReplica: false}}");
        let mut fixture = Fixture::new(
            objects.clone(),
            &policy(&format!("{{{strategy}}}"), &[("cheap", 8, 0.5)]),
        );
        fixture.policy.node_costs[0]
            .match_labels
            .insert(CAPACITY_TYPE.into(), "spot".into());
        fixture.plan()
    };
    assert_eq!(launched(&plan("{}")), [""; 0]);
    assert_eq!(
        plan("{allowSpot: true}").new_nodes[0].placeholder.node_selector[CAPACITY_TYPE],
        "spot"
    );
}

#[test]
fn a_type_without_a_price_of_its_own_never_looks_free() {
    for entry in [
        json!({"perHour": 1}),
        json!({"matchLabels": {INSTANCE_TYPE_LABEL: "huge"}, "perHour": 0}),
    ] {
        let mut fixture = Fixture::new([two_full(json!({}))], &policy(REPLACE, &[("huge", 64, 0.0)]));
        fixture.policy.node_costs[0] = serde_json::from_value(entry).unwrap();
        assert_launches_nothing(
            &fixture,
            "huge has no price above 0; add an entry with its labels to nodeCosts",
        );
    }
}

#[test]
fn karpenters_series_give_prices_and_types_to_its_pools() {
    let objects = [two_full(json!({KARPENTER: "main"})), node_pool(json!({}), json!({}))];
    let mut fixture = Fixture::new(
        objects,
        &directed(REPLACE, "pricesFrom: {source: Karpenter, url: 'http://p'}"),
    );
    let mut list = PriceList::default();
    for (name, price, is_available) in [("old", 1.0, true), ("gone", 0.5, false), ("large", 1.2, true)] {
        let offering = Offering {
            instance_type: name.into(),
            zone: "a".into(),
            is_spot: false,
        };
        list.offerings.insert(offering, Offer { price, is_available });
        list.sizes.insert(name.into(), (8.0, 16e9));
    }
    fixture.usage.prices = Some(Ok(Arc::new(list)));
    let plan = fixture.plan();
    assert_eq!(
        (launched(&plan), plan.saving.as_ref().unwrap().planned.per_hour.0),
        (vec!["large"], 0.8)
    );
}

#[test]
fn a_type_and_zone_that_backs_off_is_not_asked_for_and_a_pending_pod_comes_first() {
    let types = [("large", 8, 1.2)];
    let mut fixture = Fixture::new([two_full(json!({}))], &policy(REPLACE, &types));
    let refusal = Refusal::new(crate::api::SkipReason::BackingOff, "it backs off");
    fixture
        .history
        .launch_back_offs
        .insert(launch_key("large", Some("a")), refusal);
    assert_launches_nothing(&fixture, "large is not launched, since it backs off");

    let small = |app, node| deployment(app, &[node], 500, json!({}));
    let objects = [
        two_full(json!({})),
        small("x", "a1"),
        small("y", "a2"),
        vec![unschedulable("late", 1000)],
    ];
    let plan = Fixture::new(objects, &policy(&format!("makeRoom: {{}}, {REPLACE}"), &types)).plan();
    assert_eq!((launched(&plan), planned_goals(&plan)), (vec![], vec!["shop/late"]));
}

#[test]
fn a_later_plan_fills_the_nodes_that_came_but_not_one_that_was_abandoned_and_then_rests() {
    let mut fixture = Fixture::new([two_full(json!({}))], &policy(REPLACE, &[("large", 8, 1.2)]));
    let came = merged(
        node("a9", 8000),
        json!({"metadata": {"labels": {INSTANCE_TYPE_LABEL: "large"}}}),
    );
    let marks = json!({"metadata": {"labels": {"reseat.dev/placeholder": "true"}}});
    let placeholder = merged(pod("reseat-placeholder-1", "pause", "a9", 5000), marks);
    [came, placeholder]
        .into_iter()
        .for_each(|object| fixture.cluster.insert(decode(object)));
    let asked_for = |outcome| NewNode {
        node: Some("a9".into()),
        outcome,
        ..NewNode::default()
    };

    fixture.history.new_nodes = vec![asked_for(LaunchOutcome::Abandoned)];
    assert_eq!(routes(&fixture.plan()), [""; 0]);
    fixture.history.new_nodes = vec![asked_for(LaunchOutcome::Launched)];
    let plan = fixture.plan();
    assert_eq!(
        (routes(&plan), launched(&plan)),
        (vec!["a1>a9".into(), "a2>a9".into()], vec![])
    );

    fixture.apply(&plan.moves);
    fixture
        .cluster
        .remove(Kind::Pod, &"shop".into(), "reseat-placeholder-1");
    fixture.history.new_nodes.clear();
    let second = fixture.plan();
    assert_eq!((second.moves.len(), launched(&second)), (0, vec![]));
}
