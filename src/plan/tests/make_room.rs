//! Which Pending pods makeRoom helps, and what it says of the others.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::{
    Fixture, directed, evicted, nodes, obstacle, pinned, plan, planned_goals, reasons, routes, tainted, two_singles,
};
use crate::{
    api::{Method, SkipReason},
    cluster::STEERING_TAINT,
    plan::{Plan, Request, recheck},
    testing::{NAMESPACE, decode, deployment, merged, node, now, pod, unschedulable},
};

const MAKE_ROOM: &str = "makeRoom: {}";

/// Two nodes with 2,500 millicores free on each.
fn scattered() -> Vec<Value> {
    [nodes(&["n1", "n2"]), two_singles(1500, json!({}))].concat()
}

fn big(name: &str, patch: Value) -> Vec<Value> {
    vec![merged(unschedulable(name, 3000), patch)]
}

fn make_room(objects: impl IntoIterator<Item = Vec<Value>>) -> Plan {
    plan(objects, &directed(MAKE_ROOM, ""))
}

#[test]
fn scattered_room_is_gathered_with_one_move() {
    let plan = make_room([scattered(), big("db", json!({}))]);
    let (goal, planned) = (&plan.goals[0], plan.moves.first().unwrap());
    assert_eq!((&*goal.subject, goal.moves, goal.holds_node), ("shop/db", 1, false));
    assert_eq!(
        goal.node.as_deref(),
        planned.pod.node.as_ref().map(|node| node.as_str())
    );
}

#[test]
fn a_chain_is_listed_in_the_order_in_which_it_can_be_made() {
    let objects = [
        nodes(&["n1", "n2", "n3"]),
        deployment("large", &["n1"], 2000, json!({})),
        deployment("small", &["n2"], 1000, json!({})),
        vec![pod("bare-2", "bare", "n2", 2000), pod("bare-3", "bare", "n3", 3000)],
        vec![unschedulable("db", 3500)],
    ];
    let plan = make_room(objects);
    assert_eq!(evicted(&plan), ["small-0", "large-0"]);
    assert_eq!(routes(&plan), ["n1>n2", "n2>n3"]);
}

#[test]
fn a_host_port_and_anti_affinity_are_cleared() {
    let listening = json!({"containers": [{"name": "app", "ports": [{"containerPort": 80, "hostPort": 8080}]}]});
    let avoiding = |app: &str| {
        let terms = json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}}]);
        json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}})
    };
    for (running, pending) in [
        (listening.clone(), listening),
        (json!({}), avoiding("web")),
        (avoiding("db"), json!({})),
    ] {
        let pending = merged(pending, json!({"nodeSelector": {"kubernetes.io/hostname": "n1"}}));
        let objects = [
            nodes(&["n1", "n2"]),
            deployment("web", &["n1"], 100, json!({"spec": running})),
            deployment("bystander", &["n1"], 100, json!({})),
            vec![merged(unschedulable("db", 100), json!({"spec": pending}))],
        ];
        let plan = make_room(objects);
        assert_eq!((planned_goals(&plan), evicted(&plan)), (vec!["shop/db"], vec!["web-0"]));
    }
}

#[test]
fn the_highest_priority_and_then_the_oldest_gets_the_room() {
    let older = json!({"metadata": {"creationTimestamp": "2025-01-01T00:00:00Z"}});
    let winner = |other: Value| {
        let plan = make_room([
            scattered(),
            big("a", json!({})),
            big("old", older.clone()),
            big("z", other),
        ]);
        planned_goals(&plan).concat()
    };
    assert_eq!(winner(json!({})), "shop/old");
    assert_eq!(winner(json!({"spec": {"priority": 1}})), "shop/z");
}

#[test]
fn a_young_pod_is_left_to_the_autoscaler() {
    let verdict =
        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": now()});
    let objects = || [scattered(), big("db", json!({"status": {"conditions": [verdict]}}))];
    let waiting = make_room(objects());
    assert_eq!(waiting.moves.len(), 0);
    assert!(
        waiting.strategies[0]
            .message
            .contains("1 pod unschedulable for a shorter time")
    );
    assert_eq!(
        plan(objects(), &directed("makeRoom: {minPendingAge: 0s}", ""))
            .moves
            .len(),
        1
    );
}

#[test]
fn a_pod_that_gets_no_room_is_told_the_obstacle() {
    let obstacle_for = |objects: Vec<Value>, pending: Value| {
        let plan = make_room([objects, vec![pending]]);
        assert_eq!(plan.moves.len(), 0);
        obstacle(&plan, "shop/db")
    };
    let web = |millicores, patch| [nodes(&["n1", "n2"]), two_singles(millicores, patch)].concat();
    let vetoed = json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}});
    let preempting = merged(
        unschedulable("db", 3000),
        json!({"status": {"nominatedNodeName": "n1"}}),
    );
    for (obstacle, words) in [
        (
            obstacle_for(scattered(), unschedulable("db", 5000)),
            "NoNodeFits: no node would fit it even without",
        ),
        (
            obstacle_for(web(2500, json!({})), unschedulable("db", 3000)),
            "is in its way, and fits on no other node",
        ),
        (
            obstacle_for(web(1500, vetoed), unschedulable("db", 3000)),
            "only by moving pods that must stay",
        ),
        (obstacle_for(scattered(), preempting), "it is nominated to n1"),
    ] {
        assert!(obstacle.contains(words), "{obstacle}");
    }
}

#[test]
fn no_room_is_made_that_a_more_important_pod_would_take() {
    let rival = big(
        "rival",
        json!({"metadata": {"namespace": "bank"}, "spec": {"priority": 10}}),
    );
    let policy = directed(MAKE_ROOM, "scope: {namespaces: {include: [shop]}}");
    let plan = plan([scattered(), big("db", json!({})), rival], &policy);
    assert_eq!(plan.moves.len(), 0);
    assert!(obstacle(&plan, "shop/db").starts_with("NoRoomMade"));
}

#[test]
fn a_tenant_moves_only_its_own_pods_for_its_own_pods() {
    let in_bank = |objects: Vec<Value>| {
        let moved = |object: Value| match object["kind"].as_str() {
            Some("Node") => object,
            _ => merged(object, json!({"metadata": {"namespace": "bank"}})),
        };
        objects.into_iter().map(moved).collect()
    };
    let as_tenant = |objects: [Vec<Value>; 2]| {
        let fixture = Fixture::new(objects, &directed(MAKE_ROOM, ""));
        let plan = crate::plan::plan(&Request {
            namespaces: Some(&[NAMESPACE.to_owned()]),
            ..fixture.request()
        });
        assert!(!format!("{:?} {:?}", plan.goals, plan.strategies).contains("bank"));
        plan.moves.len()
    };
    assert_eq!(as_tenant([scattered(), big("db", json!({}))]), 1);
    assert_eq!(as_tenant([in_bank(scattered()), big("db", json!({}))]), 0);
    assert_eq!(as_tenant([scattered(), in_bank(big("db", json!({})))]), 0);
}

#[test]
fn no_pod_is_predicted_onto_a_held_node() {
    for strategy in ["removePodsViolatingNodeTaints: {}", "podLifeTime: {states: [Running]}"] {
        let objects = [
            tainted("n1", STEERING_TAINT),
            tainted("n2", "retiring"),
            deployment("web", &["n2"; 2], 100, json!({})),
        ];
        let plan = plan(objects, &format!("strategies: [{strategy}]"));
        assert_eq!((routes(&plan), reasons(&plan)), (vec![], vec![SkipReason::NoNodeFits]));
    }
}

#[test]
fn the_pods_on_a_held_node_do_not_violate_its_taint() {
    let objects = [
        tainted("n1", STEERING_TAINT),
        nodes(&["n2"]),
        deployment("web", &["n1"; 2], 100, json!({})),
    ];
    let plan = plan(objects, "strategies: [removePodsViolatingNodeTaints: {}]");
    assert!(plan.moves.is_empty() && plan.skips.is_empty() && plan.drained.is_empty());
}

#[test]
fn only_the_run_that_holds_a_node_makes_room_on_it() {
    let objects = [
        nodes(&["n1", "n2"]),
        deployment("web", &["n1"; 2], 1000, json!({})),
        vec![pod("bare", "bare", "n2", 2000), unschedulable("db", 3500)],
        vec![merged(
            unschedulable("rival", 2500),
            json!({"metadata": {"namespace": "bank"}}),
        )],
    ];
    let mut fixture = Fixture::new(objects, &directed(MAKE_ROOM, "scope: {namespaces: {include: [shop]}}"));
    let first = fixture.plan();
    assert!(first.goals[0].holds_node);
    let taints = json!({"spec": {"taints": [{"key": STEERING_TAINT, "effect": "NoSchedule"}]}});
    fixture.cluster.insert(decode(merged(node("n1", 4000), taints)));
    assert!(planned_goals(&fixture.plan()).is_empty());

    fixture.adopt(&first);

    assert_eq!(routes(&fixture.plan()), ["n1>n2", "n1>n2"]);
    assert!(recheck(&fixture.request(), &first.moves[0].pod, 0, Method::Surge).is_ok());
}

#[test]
fn no_room_is_made_for_a_placeholder() {
    let plan = make_room([scattered(), big("big", json!({"spec": {"priority": -1}}))]);
    assert!(plan.moves.is_empty() && obstacle(&plan, "shop/big").contains("placeholder"));
}

#[test]
fn a_node_that_is_starting_is_waited_for_by_as_many_pods_as_it_has_room_for() {
    let with_node_of_age = |minutes: i64, pending: &[&str]| {
        let created = now() - TimeDelta::minutes(minutes);
        let taint = json!({"key": "example.com/agent-not-ready", "effect": "NoExecute"});
        let patch = json!({"metadata": {"creationTimestamp": created}, "spec": {"taints": [taint]}});
        let pending = pending.iter().flat_map(|name| big(name, json!({}))).collect();
        make_room([scattered(), vec![merged(node("new", 4000), patch)], pending])
    };
    let waiting = with_node_of_age(1, &["big"]);
    assert_eq!(
        obstacle(&waiting, "shop/big"),
        "NoRoomMade: it will fit on new, which is starting"
    );
    assert_eq!(planned_goals(&with_node_of_age(1, &["big", "other"])), ["shop/other"]);
    assert_eq!(planned_goals(&with_node_of_age(11, &["big"])), ["shop/big"]);
}

#[test]
fn room_is_made_beside_a_pod_that_can_go_nowhere() {
    let tied = json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "n2"}}});
    // The one pod on n2 is held there by its selector, or by its size.
    for patch in [tied, json!({})] {
        let objects = [
            nodes(&["n1", "n2"]),
            pinned("n1", 600),
            deployment("one", &["n1"], 900, json!({})),
            deployment("two", &["n1"], 900, json!({})),
            deployment("stuck", &["n2"], 1700, patch),
            vec![unschedulable("big", 3300)],
        ];
        assert_eq!(routes(&make_room(objects)), ["n1>n2"; 2]);
    }
}
