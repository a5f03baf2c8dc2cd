//! Which way a pod is moved, and where a nominated replacement goes.

use serde_json::{Value, json};

use super::{Fixture, nodes, plan, reasons, routes, tainted};
use crate::{
    api::{Method, SkipReason},
    cluster::{Object, Pod, marks},
    plan::{Plan, check_landing, recheck},
    testing::{NAMESPACE, merged, node, pod, replica_set},
};

const RETIRE: &str = "removePodsViolatingNodeTaints: {}";
const RENEW: &str = "podLifeTime: {maxPodLifeTimeSeconds: 60}";

fn policy(placement: &str, strategy: &str) -> String {
    format!("{{placement: {{{placement}}}, strategies: [{strategy}]}}")
}

fn controller(name: &str) -> Value {
    json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "uid": "deployment", "controller": true}])
}

/// `web`, with pods of one core. `pods` is laid over each pod, and `spec` over the Deployment's.
fn web(on: &[&str], pods: Value, spec: Value) -> Vec<Value> {
    let mut objects = replica_set("web", on, 1000, pods);
    objects[on.len()]["metadata"]["ownerReferences"] = controller("web");
    let metadata = json!({"name": "web", "namespace": NAMESPACE, "uid": "deployment"});
    let spec = merged(json!({"replicas": on.len()}), spec);
    objects.push(json!({"kind": "Deployment", "metadata": metadata, "spec": spec}));
    objects
}

fn plain_web(on: &[&str]) -> Vec<Value> {
    web(on, json!({}), json!({}))
}

fn retire(workload: Vec<Value>, placement: &str) -> Plan {
    let objects = [tainted("n1", "retiring"), nodes(&["n2", "n3"]), workload];
    plan(objects, &policy(placement, RETIRE))
}

fn methods(plan: &Plan) -> Vec<Method> {
    plan.moves.iter().map(|planned| planned.method).collect()
}

#[track_caller]
fn assert_skipped(plan: &Plan, reason: SkipReason, words: &str) {
    assert_eq!((reasons(plan), plan.moves.len()), (vec![reason], 0));
    let message = &plan.skips[0].refusal.message;
    assert!(message.contains(words), "{message}");
}

fn spread_over_zones() -> Value {
    let constraint = json!({
        "maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "web"}},
    });
    json!({"spec": {"topologySpreadConstraints": [constraint]}})
}

#[test]
fn each_setting_surges_where_it_says() {
    use Method::*;
    for (surge, single, pair) in [
        ("Never", vec![], [EvictFirst]),
        ("WhenNeeded", vec![Surge], [EvictFirst]),
        ("Always", vec![Surge], [Surge]),
    ] {
        let placement = format!("surge: {surge}");
        assert_eq!(methods(&retire(plain_web(&["n1"]), &placement)), single, "{surge}");
        assert_eq!(methods(&retire(plain_web(&["n1", "n2"]), &placement)), pair, "{surge}");
    }
    let without = retire(plain_web(&["n1"]), "");
    assert_skipped(&without, SkipReason::LastReadyReplica, "placement.surge: WhenNeeded");
}

#[test]
fn an_owner_that_forbids_two_pods_gets_no_surge_and_the_plan_says_why() {
    let claim = |name: &str, mode: &str| {
        let metadata = json!({"name": name, "namespace": NAMESPACE});
        let claim = json!({"accessModes": [mode], "volumeName": name});
        [
            json!({"kind": "PersistentVolumeClaim", "metadata": metadata, "spec": claim}),
            json!({"kind": "PersistentVolume", "metadata": {"name": name}}),
        ]
    };
    let mounts = |name: &str| json!({"spec": {"volumes": [{"persistentVolumeClaim": {"claimName": name}}]}});
    let max_surge = |amount: Value| json!({"strategy": {"rollingUpdate": {"maxSurge": amount}}});
    let claims = [claim("once", "ReadWriteOnce"), claim("many", "ReadWriteMany")].concat();
    for (pods, spec, obstacle) in [
        (json!({}), json!({"strategy": {"type": "Recreate"}}), Some("Recreate")),
        (json!({}), max_surge(json!(0)), Some("maxSurge: 0")),
        (json!({}), max_surge(json!("0%")), Some("maxSurge: 0")),
        (json!({}), json!({"paused": true}), Some("is paused")),
        (mounts("once"), json!({}), Some("once is ReadWriteOnce")),
        (mounts("many"), json!({}), None),
        (json!({}), max_surge(json!("1%")), None),
    ] {
        let with = |on: &[&str]| [web(on, pods.clone(), spec.clone()), claims.clone()].concat();
        let [single, pair] = [with(&["n1"]), with(&["n1", "n2"])].map(|objects| retire(objects, "surge: Always"));
        let Some(obstacle) = obstacle else {
            assert_eq!(methods(&single), [Method::Surge], "{pods} {spec}");
            continue;
        };
        assert_skipped(&single, SkipReason::LastReadyReplica, obstacle);
        if obstacle.contains("ReadWriteOnce") {
            // Its replacement can start only beside the other replica.
            assert_skipped(&pair, SkipReason::VolumeAttached, "web-1 keeps it attached to n2");
            continue;
        }
        let planned = pair.moves.first().unwrap();
        assert_eq!(planned.method, Method::EvictFirst);
        assert!(planned.why_not_surge.as_ref().unwrap().contains(obstacle));
    }

    let mut rollout = plain_web(&["n1"]);
    rollout[1]["metadata"]["ownerReferences"][0]["apiVersion"] = json!("argoproj.io/v1alpha1");
    rollout[1]["metadata"]["ownerReferences"][0]["kind"] = json!("Rollout");
    let skipped = retire(rollout, "surge: Always");
    assert_skipped(&skipped, SkipReason::LastReadyReplica, "Rollout/web was not found");
}

#[test]
fn the_spare_pod_meets_a_budget_unless_that_forbids_every_disruption() {
    for (spec, desired, surges) in [
        (json!({"minAvailable": 1}), 1, true),
        (json!({"minAvailable": "50%"}), 1, true),
        (json!({"minAvailable": 2}), 2, false),
        (json!({"minAvailable": "100%"}), 1, false),
        (json!({"maxUnavailable": 0}), 1, false),
        (json!({"maxUnavailable": "0%"}), 1, false),
    ] {
        let budget = json!({
            "kind": "PodDisruptionBudget", "metadata": {"name": "web", "namespace": NAMESPACE},
            "spec": merged(json!({"selector": {"matchLabels": {"app": "web"}}}), spec.clone()),
            "status": {"currentHealthy": 1, "desiredHealthy": desired},
        });
        let plan = retire([plain_web(&["n1"]), vec![budget]].concat(), "surge: WhenNeeded");
        let expected = Vec::from_iter((!surges).then_some(SkipReason::DisruptionBudget));
        assert_eq!(
            (reasons(&plan), methods(&plan).len()),
            (expected, surges.into()),
            "{spec}"
        );
    }
}

#[test]
fn an_unprotected_clean_up_takes_the_only_pod_down_only_if_its_owner_rules_a_surge_out() {
    let unprotected = format!("{{{RENEW}, protect: {{lastReadyReplicaInCleanUp: false}}}}");
    let renew = |cores: i64, on: &[&str], surge: &str| {
        let objects = [vec![node("n1", cores * 1000)], plain_web(on)];
        plan(objects, &policy(&format!("surge: {surge}"), &unprotected))
    };
    assert_eq!(methods(&renew(2, &["n1"], "WhenNeeded")), [Method::Surge]);
    assert_eq!(methods(&renew(1, &["n1"], "Never")), [Method::EvictFirst]);
    assert_skipped(&renew(1, &["n1"], "Always"), SkipReason::NoNodeFits, "Insufficient cpu");

    let stopped = |spec| {
        plan(
            [nodes(&["n1"]), web(&["n1"], json!({}), spec)],
            &policy("surge: Always", &unprotected),
        )
    };
    assert_skipped(
        &stopped(json!({"paused": true})),
        SkipReason::LastReadyReplica,
        "is paused",
    );
    assert_eq!(
        methods(&stopped(json!({"strategy": {"type": "Recreate"}}))),
        [Method::EvictFirst]
    );

    let recreated = web(&["n1"], json!({}), json!({"strategy": {"type": "Recreate"}}));
    let by_default = plan([nodes(&["n1"]), recreated], &policy("surge: Always", RENEW));
    assert_skipped(
        &by_default,
        SkipReason::LastReadyReplica,
        "protect.lastReadyReplicaInCleanUp: false",
    );

    let pair = renew(2, &["n1", "n1"], "Always");
    assert_eq!(methods(&pair), [Method::EvictFirst; 2]);
    let cause = pair.moves.first().unwrap().why_not_surge.clone().unwrap();
    assert!(cause.starts_with("while the old pod runs, 0/1 nodes"), "{cause}");
}

#[test]
fn no_surge_starts_during_a_rollout_or_beside_a_pod_that_is_still_released() {
    let mut rolling = plain_web(&["n1"]);
    rolling[2]["status"] = json!({"replicas": 2, "updatedReplicas": 1});
    let renewal = plan([nodes(&["n1"]), rolling], &policy("surge: Always", RENEW));
    assert_skipped(&renewal, SkipReason::UnsettledWorkload, "rolling out");

    let mut released = plain_web(&["n1", "n2"]);
    release(&mut released[0]);
    let renewal = plan([nodes(&["n1", "n2"]), released], &policy("", RENEW));
    assert_skipped(
        &renewal,
        SkipReason::UnsettledWorkload,
        "web-0 of Deployment/web is released",
    );
}

fn release(pod: &mut Value) {
    pod["metadata"]["ownerReferences"] = controller("web");
    pod["metadata"]["labels"][marks::RELEASED_LABEL] = pod["metadata"]["uid"].clone();
    pod["metadata"]["annotations"] = json!({marks::FORMER_OWNER: "web"});
}

#[test]
fn the_old_pod_counts_for_spreading_during_a_surge_and_not_after_it() {
    // With both pods counted, any zone will do. Only the old pod's own zone keeps the constraint afterwards.
    let objects = || {
        let busy = vec![pod("busy", "busy", "a2", 2500)];
        let workload = web(&["a1", "b1", "c1"], spread_over_zones(), json!({}));
        [tainted("a1", "retiring"), nodes(&["a2", "b1", "c1"]), busy, workload]
    };
    let nominated = plan(objects(), &policy("surge: Always, steering: Nominate", RETIRE));
    assert_eq!(
        (routes(&nominated), methods(&nominated)),
        (vec!["a1>a2".to_owned()], vec![Method::Surge])
    );

    let predicted = plan(objects(), &policy("surge: Always", RETIRE));
    let planned = predicted.moves.first().unwrap();
    assert_eq!(
        (routes(&predicted), planned.method),
        (vec!["a1>a2".to_owned()], Method::EvictFirst)
    );
    assert!(
        planned
            .why_not_surge
            .as_ref()
            .unwrap()
            .contains("once the old pod has gone")
    );
}

#[test]
fn a_nomination_needs_a_listed_scheduler_and_keeps_to_the_pods_preferences() {
    let avoided = json!({"spec": {"taints": [{"key": "spot", "effect": "PreferNoSchedule"}]}});
    let objects = || {
        let workload = web(&["n1", "n3"], json!({"spec": {"schedulerName": "custom"}}), json!({}));
        [
            tainted("n1", "retiring"),
            vec![merged(node("n2", 4000), avoided.clone())],
            nodes(&["n3"]),
            workload,
        ]
    };
    assert_eq!(
        reasons(&plan(objects(), &policy("", RETIRE))),
        [SkipReason::UnknownScheduler]
    );

    let listed = "steering: Nominate, schedulers: [{name: custom, scoring: LeastAllocated}]";
    let nominated = plan(objects(), &policy(listed, RETIRE));
    let planned = nominated.moves.first().unwrap();
    assert_eq!(
        (planned.is_nominated, &planned.predicted[..]),
        (true, &["n3".into()][..])
    );
}

#[test]
fn without_a_check_a_surge_that_fits_nowhere_is_not_nominated() {
    let objects = [tainted("n1", "retiring"), plain_web(&["n1"])];
    let plan = plan(
        objects,
        &policy("surge: Always, steering: Nominate, check: None", RETIRE),
    );
    let planned = plan.moves.first().unwrap();
    assert_eq!(
        (planned.method, planned.is_nominated, &planned.assumed),
        (Method::Surge, false, &None)
    );
}

#[test]
fn a_landing_is_judged_as_if_the_surge_had_not_begun() {
    let mut workload = plain_web(&["n1", "n1", "n2"]);
    let replacement = merged(workload[0].clone(), json!({"metadata": {"name": "new", "uid": "new"}}));
    release(&mut workload[0]);
    let policy = policy("surge: Always", "removeDuplicates: {}");
    let mut fixture = Fixture::new([nodes(&["n1", "n2", "n3"]), workload, vec![replacement]], &policy);
    let find = |fixture: &Fixture, name| fixture.cluster.pod(&NAMESPACE.into(), name).unwrap().clone();

    let helps = ["n1", "n2", "n3"].map(|node| {
        let landed = Pod {
            node: Some(node.into()),
            ..Pod::clone(&find(&fixture, "new"))
        };
        fixture.cluster.insert(Object::Pod(landed));
        let (old, new) = (find(&fixture, "web-0"), find(&fixture, "new"));
        check_landing(&fixture.request(), &old, &new, "RemoveDuplicates").is_ok()
    });
    assert_eq!(helps, [false, false, true]);
}

#[test]
fn a_surge_that_was_needed_stays_one_when_it_is_checked_again() {
    let objects = [tainted("n1", "retiring"), nodes(&["n2"]), plain_web(&["n1", "n2"])];
    let fixture = Fixture::new(objects, &policy("surge: WhenNeeded", RETIRE));
    let pod = fixture.cluster.pod(&NAMESPACE.into(), "web-0").unwrap();
    for planned in [Method::Surge, Method::EvictFirst] {
        assert_eq!(recheck(&fixture.request(), pod, 0, planned).unwrap().method, planned);
    }
}
