//! Which nodes consolidate empties, and what it says of the others.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::{Fixture, directed, labelled, nodes, obstacle, pinned, plan, planned_goals, reasons, routes};
use crate::{
    api::{GoalOutcome, Money, SkipReason},
    plan::{Plan, Refusal, RunGoal},
    testing::{decode, deployment, merged, node, now, pod},
};

const FULLY: &str = "consolidate: {maxUtilization: {cpu: 100}}";

/// A single replica for each entry, named `app0` and so on.
fn singles(pods: &[(&str, i64)]) -> Vec<Value> {
    let single =
        |(number, (on, size)): (usize, &(&str, i64))| deployment(&format!("app{number}"), &[on], *size, json!({}));
    pods.iter().enumerate().flat_map(single).collect()
}

fn consolidate(objects: impl IntoIterator<Item = Vec<Value>>) -> Plan {
    plan(objects, &directed(FULLY, ""))
}

#[test]
fn the_node_that_takes_fewest_moves_is_emptied() {
    let plan = consolidate([nodes(&["n1", "n2"]), singles(&[("n1", 100), ("n1", 100), ("n2", 3000)])]);
    assert_eq!(
        (planned_goals(&plan), routes(&plan)),
        (vec!["n2"], vec!["n2>n1".to_owned()])
    );
    assert_eq!(obstacle(&plan, "n1"), "NodeNotEmptied: it takes 1 pod from other nodes");
}

#[test]
fn the_dearer_node_is_emptied_and_the_first_matching_cost_counts() {
    let costs = "nodeCosts: [{matchLabels: {kubernetes.io/hostname: n1}, perHour: 2}, {perHour: 0.5}]";
    let pods = singles(&[("n1", 100), ("n1", 100), ("n2", 3000)]);
    let plan = plan([nodes(&["n1", "n2"]), pods], &directed(FULLY, costs));
    assert_eq!(planned_goals(&plan), ["n1"]);
    let saving = plan.saving.unwrap();
    assert_eq!(
        (saving.planned.per_hour, saving.planned.per_month, saving.estimated),
        (Money(2.0), Money(1460.0), false)
    );
}

#[test]
fn a_node_that_is_not_worth_its_moves_is_skipped_with_the_figures() {
    let costs = "nodeCosts: [{matchLabels: {kubernetes.io/hostname: n1}, perHour: 0.01}, {perHour: 1}]";
    let objects = [
        nodes(&["n1", "n2"]),
        singles(&[("n1", 100), ("n1", 100)]),
        pinned("n2", 100),
    ];
    assert_eq!(
        obstacle(&plan(objects, &directed(FULLY, costs)), "n1"),
        "NotWorthMoves: its moves cost as much as 2.0 ordinary ones, and it is worth 1.0"
    );
}

#[test]
fn priority_and_deletion_cost_make_a_move_dearer() {
    let costly = json!({"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "1000"}}});
    for dear in [json!({"spec": {"priority": 1000}}), costly] {
        for (stays, goes) in [("n1", "n2"), ("n2", "n1")] {
            let dear = deployment("dear", &[stays], 1000, dear.clone());
            let plan = consolidate([nodes(&["n1", "n2"]), dear, singles(&[(goes, 1000)])]);
            assert_eq!(planned_goals(&plan), [goes]);
        }
    }
}

#[test]
fn no_move_fills_a_node_beyond_max_utilization() {
    let objects = || [nodes(&["n1", "n2"]), singles(&[("n1", 1800), ("n2", 1800)])];
    let by_default = plan(objects(), &directed("consolidate: {}", ""));
    assert_eq!(
        obstacle(&by_default, "n1"),
        "NoNodeFits: no other node that stays in use can take shop/app0-0"
    );
    assert!(by_default.strategies[0].message.contains("no node can be emptied"));
    let at_90 = plan(objects(), &directed("consolidate: {maxUtilization: {cpu: 90}}", ""));
    assert_eq!(at_90.moves.len(), 1);
}

#[test]
fn a_chain_makes_way_for_a_pod_that_fits_nowhere() {
    let objects = [
        nodes(&["n1", "n2", "n3"]),
        singles(&[("n1", 2000), ("n2", 1000)]),
        pinned("n2", 2000),
        pinned("n3", 3000),
    ];
    let plan = consolidate(objects);
    let moves: Vec<_> = plan
        .moves
        .iter()
        .map(|planned| (&*planned.pod.name, &*planned.why))
        .collect();
    assert_eq!(
        moves,
        [
            ("app1-0", "it makes room on n2, so that n1 can be emptied"),
            ("app0-0", "n1 is to be emptied")
        ]
    );
}

#[test]
fn a_gpu_pod_moves_only_to_a_free_gpu() {
    let with_gpus = |name, gpus: &str| {
        merged(
            node(name, 4000),
            json!({"status": {"allocatable": {"nvidia.com/gpu": gpus}}}),
        )
    };
    let container = json!({"name": "app", "resources": {"requests": {"nvidia.com/gpu": "1"}}});
    let train = super::two_singles(0, json!({"spec": {"containers": [container]}}));
    let objects = [
        vec![with_gpus("n1", "1"), with_gpus("n2", "2"), node("n3", 4000)],
        train,
        pinned("n3", 100),
    ];
    assert_eq!(routes(&consolidate(objects)), ["n1>n2"]);
}

#[test]
fn an_autoscalers_marks_are_respected() {
    let marked = |patch: Value| {
        let nodes = vec![merged(node("n1", 4000), patch), node("n2", 4000)];
        consolidate([nodes, singles(&[("n1", 100), ("n2", 100), ("n2", 100)])])
    };
    for annotation in [
        "cluster-autoscaler.kubernetes.io/scale-down-disabled",
        "karpenter.sh/do-not-disrupt",
    ] {
        let plan = marked(json!({"metadata": {"annotations": {annotation: "true"}}}));
        assert_eq!(planned_goals(&plan), ["n2"]);
        assert_eq!(
            obstacle(&plan, "n1"),
            format!("NodeNotRemovable: it is annotated {annotation}")
        );
    }

    let candidate = json!({"key": "DeletionCandidateOfClusterAutoscaler", "effect": "PreferNoSchedule"});
    let tolerant = deployment(
        "web",
        &["n2"],
        100,
        json!({"spec": {"tolerations": [{"operator": "Exists"}]}}),
    );
    let nodes = vec![
        merged(node("n1", 4000), json!({"spec": {"taints": [candidate]}})),
        node("n2", 4000),
    ];
    assert_eq!(consolidate([nodes, tolerant, pinned("n1", 100)]).moves.len(), 0);
}

#[test]
fn each_zone_keeps_its_floor_and_a_run_its_cap() {
    let names = ["a1", "a2", "a3", "b1", "b2", "c1"];
    let with = |arguments: &str| {
        let policy = directed(&format!("consolidate: {{{arguments}}}"), "");
        plan([nodes(&names), singles(&names.map(|name| (name, 100)))], &policy)
    };
    assert_eq!(planned_goals(&with("")).len(), 5);
    assert_eq!(planned_goals(&with("maxNodes: 2")).len(), 2);
    let floored = with("minNodesPerZone: 1");
    let mut zones: Vec<&str> = planned_goals(&floored).iter().map(|name| &name[..1]).collect();
    zones.sort_unstable();
    assert_eq!(zones, ["a", "a", "b"]);
    assert_eq!(with("minNodesPerZone: 3").moves.len(), 0);
    assert_eq!(
        obstacle(&with("minNodesPerZone: 3"), "c1"),
        "LimitReached: minNodesPerZone is 3"
    );
}

#[test]
fn a_goal_is_whole_or_not_planned() {
    let objects = || [nodes(&["n1", "n2"]), singles(&[("n1", 100); 3]), pinned("n2", 100)];
    let limited = plan(objects(), &directed(FULLY, "limits: {total: 2}"));
    assert_eq!(limited.moves.len(), 0);
    assert!(obstacle(&limited, "n1").starts_with("LimitReached: limits.total"));
    assert_eq!(plan(objects(), &directed(FULLY, "limits: {total: 3}")).moves.len(), 3);
}

#[test]
fn the_protection_that_costs_most_is_named() {
    let scratch = json!({"spec": {"volumes": [{"name": "data", "hostPath": {}}]}});
    let objects = [
        nodes(&["n1", "n2", "n3"]),
        deployment("cache", &["n1"], 100, scratch.clone()),
        deployment("index", &["n2"], 100, scratch),
        pinned("n3", 100),
    ];
    let plan = plan(objects, &directed(FULLY, "nodeCosts: [perHour: 1]"));
    assert!(obstacle(&plan, "n1").starts_with("LocalStorage: shop/cache-0 must stay"));
    let costliest = &plan.saving.as_ref().unwrap().protections[0];
    assert_eq!(
        (&*costliest.reason, costliest.pods, costliest.saving.per_hour),
        ("LocalStorage", 2, Money(2.0))
    );
}

#[test]
fn no_move_adds_a_violation_that_another_strategy_would_fix() {
    let objects = || [nodes(&["n1", "n2"]), deployment("web", &["n1", "n2"], 100, json!({}))];
    let gathering = "protect: {replicaSpread: false}";
    assert_eq!(plan(objects(), &directed(FULLY, gathering)).moves.len(), 1);
    let with_duplicates = directed("consolidate: {}, removeDuplicates: {}", gathering);
    assert_eq!(plan(objects(), &with_duplicates).moves.len(), 0);
}

#[test]
fn balancing_leaves_an_emptied_node_empty() {
    let balance = "lowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 60}}";
    let mut fixture = Fixture::new(
        [nodes(&["n1", "n2"]), singles(&[("n1", 1000); 3])],
        &directed(balance, ""),
    );
    assert_eq!(routes(&fixture.plan()), ["n1>n2"]);
    fixture
        .history
        .kept_empty
        .insert("n2".into(), now() + TimeDelta::hours(1));
    let plan = fixture.plan();
    assert_eq!((plan.moves.len(), reasons(&plan)), (0, vec![SkipReason::WouldNotHelp]));
    assert!(
        plan.skips[0].refusal.message.contains("left empty until"),
        "{:?}",
        plan.skips[0].refusal
    );
}

#[test]
fn a_node_that_was_refilled_backs_off() {
    let objects = [nodes(&["n1", "n2"]), singles(&[("n1", 100)]), pinned("n2", 100)];
    let mut fixture = Fixture::new(objects, &directed(FULLY, ""));
    let refusal = Refusal::new(SkipReason::BackingOff, "it was refilled");
    fixture.history.nodes_backing_off.insert("n1".into(), refusal);
    assert_eq!(obstacle(&fixture.plan(), "n1"), "BackingOff: it was refilled");
}

#[test]
fn a_goal_whose_destination_fails_gets_another_or_is_given_up() {
    let objects = [
        nodes(&["n1", "n2", "n3"]),
        singles(&[("n1", 1000)]),
        pinned("n2", 3000),
        pinned("n3", 100),
    ];
    let mut fixture = Fixture::new(objects, &directed(FULLY, ""));
    let first = fixture.plan();
    assert_eq!(routes(&first), ["n1>n2"]);
    fixture.history.goals = vec![RunGoal {
        status: first.goals[0].clone(),
        moves: first
            .moves
            .iter()
            .map(|planned| (planned.pod.clone(), planned.assumed.clone()))
            .collect(),
    }];

    fixture.cluster.insert(decode(pod("late", "late", "n2", 500)));
    assert_eq!(routes(&fixture.plan()), ["n1>n3"]);
    fixture.cluster.insert(decode(pod("later", "late", "n3", 3500)));
    assert!(
        fixture
            .plan()
            .goals
            .iter()
            .all(|goal| goal.outcome == GoalOutcome::Skipped)
    );
}

#[test]
fn protections_that_hold_a_node_together_are_all_listed_with_their_workloads() {
    let with_data = json!({"spec": {"volumes": [{"name": "data", "emptyDir": {}}]}});
    let critical = json!({"spec": {"priority": 2_000_000_000}});
    let objects = [
        nodes(&["n1", "n2", "n3"]),
        deployment("cache", &["n1"], 100, with_data.clone()),
        deployment("index", &["n2"], 100, with_data),
        deployment("dns", &["n2"], 100, critical),
        deployment(
            "base",
            &["n3"],
            100,
            json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "n3"}}}),
        ),
    ];
    let costs = "nodeCosts: [{matchLabels: {kubernetes.io/hostname: n2}, perHour: 3}, {perHour: 1}]";
    let saving = plan(objects, &directed(FULLY, costs)).saving.unwrap();
    let outline = saving.protections.iter().map(|cost| {
        let workloads = Vec::from_iter(cost.workloads.iter().map(|own| &*own.workload));
        (&*cost.reason, cost.saving.per_hour.0, workloads)
    });
    assert_eq!(
        Vec::from_iter(outline),
        [
            ("LocalStorage", 1.0, vec!["shop/Deployment/cache"]),
            ("Priority", 3.0, vec!["shop/Deployment/dns"])
        ]
    );
    assert!(saving.protections[0].lifted_by.starts_with("protect.scratchVolumes"));
}

#[test]
fn an_empty_node_takes_the_pods_of_a_dearer_one_and_the_saving_is_the_difference() {
    let with_costs = |of_empty: f64| {
        let costs = format!(
            "nodeCosts: [{{matchLabels: {{kubernetes.io/hostname: n2}}, perHour: {of_empty}}}, {{perHour: 1}}]"
        );
        Fixture::new(
            [nodes(&["n1", "n2"]), singles(&[("n1", 1000); 3])],
            &directed(FULLY, &costs),
        )
    };
    let plan = with_costs(0.25).plan();
    assert_eq!(routes(&plan), ["n1>n2"; 3]);
    assert_eq!(plan.saving.unwrap().planned.per_hour, Money(0.75));
    assert!(with_costs(1.0).plan().moves.is_empty());

    let mut just_emptied = with_costs(0.25);
    (just_emptied.history.kept_empty).insert("n2".into(), now() + TimeDelta::hours(1));
    assert!(just_emptied.plan().moves.is_empty());
}

#[test]
fn one_empty_node_replaces_several_that_are_dearer_only_together() {
    let large = vec![node("large", 12_000)];
    let objects = [
        nodes(&["n1", "n2", "n3"]),
        large,
        singles(&[("n1", 3000), ("n2", 3000), ("n3", 3000)]),
    ];
    let costs = "nodeCosts: [{matchLabels: {kubernetes.io/hostname: large}, perHour: 2.5}, {perHour: 1}]";
    let saving = plan(objects, &directed(FULLY, costs)).saving.unwrap().planned;
    assert_eq!((saving.nodes, saving.per_hour), (3, Money(0.5)));
}

#[test]
fn a_full_node_is_not_emptied_onto_one_that_only_has_to_wait() {
    let pods = [
        singles(&[("n1", 100), ("n2", 100), ("n2", 100), ("n2", 100)]),
        nodes(&["n1", "n2"]),
    ];
    let mut fixture = Fixture::new(pods, &directed(FULLY, ""));
    assert_eq!(routes(&fixture.plan()), ["n1>n2"]);
    let refusal = Refusal::new(SkipReason::BackingOff, "it was refilled");
    fixture.history.nodes_backing_off.insert("n1".into(), refusal);
    assert!(fixture.plan().moves.is_empty());
}

#[test]
fn a_node_is_emptied_only_if_an_autoscaler_would_then_remove_it() {
    let pool = |name: &str, spec: Value| vec![json!({"kind": "NodePool", "metadata": {"name": name}, "spec": spec})];
    let daemon = |annotations: Value| {
        let owner =
            json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "agent", "controller": true});
        let metadata = json!({"metadata": {"ownerReferences": [owner], "annotations": annotations}});
        vec![merged(pod("agent", "agent", "n1", 10), metadata)]
    };
    let with = |labels: Value, more: Vec<Value>| {
        consolidate([
            labelled("n1", labels),
            more,
            nodes(&["n2"]),
            singles(&[("n1", 100)]),
            pinned("n2", 100),
        ])
    };
    let in_pool = || json!({"karpenter.sh/nodepool": "general"});
    let forbidding = || daemon(json!({"karpenter.sh/do-not-disrupt": "true"}));
    for (plan, cause) in [
        (
            with(in_pool(), pool("general", json!({"replicas": 1}))),
            "a fixed number of replicas",
        ),
        (with(in_pool(), forbidding()), "DaemonSet or static pods is annotated"),
        (with(json!({"type": "virtual-kubelet"}), Vec::new()), "a virtual node"),
    ] {
        let obstacle = obstacle(&plan, "n1");
        assert!(
            obstacle.starts_with("NodeNotRemovable") && obstacle.contains(cause),
            "{obstacle}"
        );
    }
    // Only Karpenter heeds that annotation, and only cluster-autoscaler this one.
    assert_eq!(planned_goals(&with(json!({}), forbidding())), ["n1"]);
    let marked = json!({"metadata": {"annotations": {"cluster-autoscaler.kubernetes.io/daemonset-pod": "true"}}});
    let own_daemon = vec![merged(pod("agent", "agent", "n1", 10), marked)];
    assert_eq!(routes(&with(json!({}), own_daemon)), ["n1>n2"]);
}

#[test]
fn a_zones_floor_is_kept_by_nodes_that_take_ordinary_pods() {
    let dedicated = json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]});
    for (spec, is_emptied) in [
        (json!({}), true),
        (json!({"unschedulable": true}), false),
        (dedicated, false),
    ] {
        let other = vec![merged(node("b2", 4000), json!({"spec": spec}))];
        let objects = [
            nodes(&["a1", "b1"]),
            other,
            singles(&[("b1", 100)]),
            pinned("a1", 100),
            pinned("b2", 100),
        ];
        let plan = plan(objects, &directed("consolidate: {minNodesPerZone: 1}", ""));
        assert_eq!(planned_goals(&plan) == ["b1"], is_emptied, "{spec}");
    }
}
