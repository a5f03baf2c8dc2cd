//! Surges that a HorizontalPodAutoscaler would answer with another replica.

use serde_json::{Value, json};

use super::{Fixture, first_skip, nodes, tainted};
use crate::{
    api::Method,
    cluster::{Kind, Unlisted},
    plan::surge_obstacle,
    testing::{NAMESPACE, decode, deployment, merged},
};

/// An autoscaler of `web` with one metric. `source` is the metric's field, such as `resource`.
fn autoscaler(source: &str, name: &str, target: Value, current: Value) -> Value {
    let named = if source.ends_with("esource") {
        json!({"name": name})
    } else {
        json!({"metric": {"name": name}})
    };
    let metric = |values: Value| json!([{source: merged(named.clone(), values)}]);
    let (wanted, measured) = (metric(json!({"target": target})), metric(json!({"current": current})));
    json!({
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "web", "namespace": NAMESPACE},
        "spec": {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 10, "metrics": wanted},
        "status": {"currentMetrics": measured},
    })
}

/// With a target of 80%.
fn utilization(source: &str, resource: &str, percent: u32) -> Value {
    let target = json!({"type": "Utilization", "averageUtilization": 80});
    autoscaler(source, resource, target, json!({"averageUtilization": percent}))
}

fn memory(percent: u32) -> Value {
    utilization("resource", "memory", percent)
}

/// One of the replicas has to move.
fn fixture(replicas: usize, autoscaler: Value) -> Fixture {
    let mut on = vec!["n2"; replicas];
    on[0] = "n1";
    let web = deployment("web", &on, 100, json!({}));
    Fixture::new(
        [tainted("n1", "retiring"), nodes(&["n2"]), web, vec![autoscaler]],
        "{placement: {surge: Always}, strategies: [removePodsViolatingNodeTaints: {}]}",
    )
}

fn surges(replicas: usize, autoscaler: Value) -> bool {
    let plan = fixture(replicas, autoscaler).plan();
    plan.moves.iter().any(|planned| planned.method == Method::Surge)
}

#[test]
fn memory_rules_a_surge_out_between_the_share_of_the_replicas_and_the_tolerance() {
    for (replicas, percent, expected) in [
        (1, 40, true),
        (1, 41, false),
        (1, 71, false),
        (1, 73, true),
        (1, 87, true),
        (1, 90, false),
        (3, 60, true),
        (3, 68, false),
        (9, 71, true),
    ] {
        assert_eq!(surges(replicas, memory(percent)), expected, "{replicas} at {percent}%");
    }
}

#[test]
fn the_autoscaler_is_named_as_the_obstacle_but_does_not_undo_a_surge_in_flight() {
    let obstacle =
        "HorizontalPodAutoscaler/web would count both pods and add a replica, with memory at 85% of its target";
    let single = fixture(1, memory(68));
    let skip = first_skip(&single.plan());
    assert!(
        skip.starts_with("LastReadyReplica") && skip.contains(obstacle),
        "{skip}"
    );
    let plan = fixture(3, memory(68)).plan();
    assert_eq!(plan.moves.first().unwrap().why_not_surge.as_deref(), Some(obstacle));

    let pod = single.cluster.pod_by_key("shop/web-0").unwrap();
    assert!(surge_obstacle(&single.cluster, pod).is_none());
}

#[test]
fn an_autoscaler_that_would_not_scale_this_workload_up_is_no_obstacle() {
    for patch in [
        json!({"spec": {"maxReplicas": 1}}),
        json!({"spec": {"behavior": {"scaleUp": {"selectPolicy": "Disabled"}}}}),
        json!({"spec": {"behavior": {"scaleDown": {"tolerance": "200m"}}}}),
        json!({"spec": {"scaleTargetRef": {"name": "other"}}}),
        json!({"status": {"currentMetrics": [{"type": ""}]}}),
    ] {
        assert!(surges(1, merged(memory(68), patch.clone())), "{patch}");
    }
}

#[test]
fn each_type_of_metric_answers_a_second_pod_in_its_own_way() {
    let average = |source: &str, name: &str| {
        let target = json!({"type": "AverageValue", "averageValue": "1"});
        autoscaler(source, name, target, json!({"averageValue": "850m"}))
    };
    let total = |source: &str| {
        let target = json!({"type": "Value", "value": "1k"});
        autoscaler(source, "queue", target, json!({"value": "850"}))
    };
    for (autoscaler, expected) in [
        (utilization("containerResource", "memory", 68), false),
        (average("resource", "memory"), false),
        (total("external"), false),
        (total("object"), false),
        (average("external", "queue"), true),
        (average("pods", "requests"), true),
        (utilization("resource", "cpu", 68), true),
        // Only the tolerance has kept it at one replica, and half of this load is outside the tolerance.
        (utilization("resource", "cpu", 84), false),
    ] {
        assert_eq!(surges(1, autoscaler.clone()), expected, "{autoscaler}");
    }
}

#[test]
fn the_plan_says_when_the_autoscalers_are_not_known() {
    let mut unreadable = fixture(1, memory(10));
    let broken = merged(memory(10), json!({"spec": {"maxReplicas": "many"}}));
    unreadable.cluster.insert(decode(broken));
    let skip = first_skip(&unreadable.plan());
    assert!(skip.contains("HorizontalPodAutoscaler/web cannot be read"), "{skip}");

    let mut forbidden = fixture(1, memory(10));
    (forbidden.cluster).set_unlisted(Kind::HorizontalPodAutoscaler, Some(Unlisted::Forbidden));
    let plan = forbidden.plan();
    let (message, caveat) = (
        &plan.strategies[0].message,
        "horizontalpodautoscalers.autoscaling, so those are not checked",
    );
    assert!(plan.moves.len() == 1 && message.contains(caveat), "{message}");
}
