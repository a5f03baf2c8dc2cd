//! An object that cannot be decoded keeps in place the pods that it might affect, and no others.

use super::*;
use crate::{
    cluster::Kind,
    testing::{NAMESPACE, decode, pod, replica_set},
};

const TAINTS: &str = "strategies: [removePodsViolatingNodeTaints: {}]";

/// `web-0` and `api-0` must leave the tainted node a1. `web` is a Deployment and has a claim.
fn fixture(policy: &str) -> Fixture {
    let claims = json!({"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}});
    let mut web = replica_set("web", &["a1", "a2"], 100, claims);
    web[2]["metadata"]["ownerReferences"] = controller("Deployment", "front");
    let storage = vec![
        merged(
            object("PersistentVolumeClaim", NAMESPACE, "data"),
            json!({"spec": {"volumeName": "disk", "storageClassName": "fast"}}),
        ),
        object("PersistentVolume", "", "disk"),
    ];
    let api = replica_set("api", &["a1", "a3"], 100, json!({}));
    Fixture::new(
        [tainted("a1", "retiring"), nodes(&["a2", "a3"]), web, api, storage],
        policy,
    )
}

fn controller(kind: &str, name: &str) -> Value {
    json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": true}])
}

fn object(kind: &str, namespace: &str, name: &str) -> Value {
    json!({"kind": kind, "metadata": {"namespace": namespace, "name": name}})
}

fn broken(object: Value) -> Value {
    merged(object, json!({"metadata": {"generation": "first"}}))
}

fn broken_pod(namespace: &str, node: &str) -> Value {
    broken(merged(
        pod("odd", "odd", node, 1),
        json!({"metadata": {"namespace": namespace}}),
    ))
}

fn plan_with(policy: &str, object: Value) -> Plan {
    let mut fixture = fixture(policy);
    fixture.cluster.insert(decode(object));
    fixture.plan()
}

fn left_alone(plan: &Plan) -> Vec<&str> {
    let skips = plan
        .skips
        .iter()
        .filter(|skip| skip.refusal.reason == SkipReason::UnreadableObject);
    skips.map(|skip| &*skip.pod.name).collect()
}

#[test]
fn each_kind_affects_only_the_pods_that_depend_on_it() {
    let owned_by =
        |object, kind, name| merged(object, json!({"metadata": {"ownerReferences": controller(kind, name)}}));
    let (both, web, none) = (&["api-0", "web-0"][..], &["web-0"][..], &[][..]);
    for (object, expected) in [
        (object("PodDisruptionBudget", NAMESPACE, "any"), both),
        (object("PodDisruptionBudget", "bank", "any"), none),
        (object("Service", NAMESPACE, "any"), both),
        (object("Namespace", "", NAMESPACE), both),
        (object("Namespace", "", "bank"), none),
        (object("ReplicaSet", NAMESPACE, "web"), web),
        (object("ReplicaSet", "bank", "web"), none),
        (
            owned_by(object("ReplicaSet", NAMESPACE, "next"), "Deployment", "front"),
            web,
        ),
        (object("Deployment", NAMESPACE, "front"), web),
        (object("StatefulSet", NAMESPACE, "web"), none),
        (owned_by(object("Pod", NAMESPACE, "web-2"), "ReplicaSet", "web"), web),
        (object("Pod", NAMESPACE, "other"), none),
        (
            merged(object("Pod", NAMESPACE, "other"), json!({"metadata": {"labels": 7}})),
            both,
        ),
        (object("PersistentVolumeClaim", NAMESPACE, "data"), web),
        (object("PersistentVolumeClaim", NAMESPACE, "other"), none),
        (object("PersistentVolume", "", "disk"), web),
        (object("StorageClass", "", "fast"), web),
        (object("CSINode", "", "a3"), web),
        (
            merged(
                object("VolumeAttachment", "", "any"),
                json!({"spec": {"nodeName": "a3"}}),
            ),
            web,
        ),
        (object("Node", "", "a2"), web),
        (object("PriorityClass", "", "any"), none),
    ] {
        let plan = plan_with(TAINTS, broken(object.clone()));
        assert_eq!(left_alone(&plan), expected, "{object}");
        assert_eq!(evicted(&plan).len(), 2 - expected.len(), "{object}");
    }
}

#[test]
fn a_threshold_whose_class_is_unreadable_keeps_every_pod() {
    let policy = format!("{{{TAINTS}, protect: {{priorityThreshold: {{className: high}}}}}}");
    let plan = plan_with(&policy, broken(object("PriorityClass", "", "high")));
    assert_eq!(left_alone(&plan), ["api-0", "web-0"]);
}

#[test]
fn a_node_with_an_unreadable_pod_is_no_destination_but_may_be_left() {
    // The scheduler would put web-0's replacement on a3, away from web-1.
    assert_eq!(left_alone(&plan_with(TAINTS, broken_pod("bank", "a3"))), ["web-0"]);
    let any_that_fits = format!("{{{TAINTS}, placement: {{check: Fit}}}}");
    assert_eq!(
        routes(&plan_with(&any_that_fits, broken_pod("bank", "a3"))),
        ["a1>a2", "a1>a2"]
    );

    let finished = merged(broken_pod("bank", "a3"), json!({"status": {"phase": "Failed"}}));
    for harmless in [finished, broken_pod("bank", "a1")] {
        assert_eq!(evicted(&plan_with(TAINTS, harmless)).len(), 2);
    }
}

#[test]
fn no_pod_leaves_a_node_for_its_load_while_that_is_unknown() {
    let web = replica_set("web", &["a1"; 4], 900, json!({}));
    let policy = "strategies: [lowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}]";
    let mut fixture = Fixture::new([nodes(&["a1", "a2"]), web], policy);
    assert_eq!(evicted(&fixture.plan()).len(), 2);
    fixture.cluster.insert(decode(broken_pod("bank", "a1")));
    let plan = fixture.plan();
    assert_eq!(
        (evicted(&plan).len(), reasons(&plan)),
        (0, vec![SkipReason::UnreadableObject])
    );
}

#[test]
fn a_clean_up_needs_one_node_whose_room_is_known() {
    let mut fixture = fixture("strategies: [podLifeTime: {maxPodLifeTimeSeconds: 60}]");
    fixture.cluster.insert(decode(broken_pod("bank", "a2")));
    assert!(left_alone(&fixture.plan()).is_empty());
    fixture.cluster.insert(decode(broken_pod("batch", "a3")));
    // The other pods fit on their own nodes again.
    assert_eq!(left_alone(&fixture.plan()), ["api-0", "web-0"]);
}

#[test]
fn a_tenant_is_not_told_the_name_of_another_namespaces_object() {
    let mut fixture = fixture(TAINTS);
    fixture.cluster.insert(decode(broken_pod("bank", "a3")));
    let message = |namespaces| {
        let request = Request {
            namespaces,
            ..fixture.request()
        };
        crate::plan::plan(&request).skips[0].refusal.message.to_string()
    };
    assert!(message(None).starts_with("Pod bank/odd cannot be read: metadata.generation: invalid type"));
    let own = [NAMESPACE.to_owned()];
    assert_eq!(
        message(Some(&own)),
        "a Pod of another namespace cannot be read (on node a3)"
    );
}

#[test]
fn an_object_replaces_its_earlier_copy_and_counts_again_once_it_is_fixed_or_deleted() {
    let (mut fixture, namespace) = (fixture(TAINTS), NAMESPACE.into());
    let intact = pod("odd", "odd", "a3", 1);
    fixture.cluster.insert(decode(intact.clone()));
    let endings: [&dyn Fn(&mut Cluster); 3] = [
        &|cluster| cluster.insert(decode(intact.clone())),
        &|cluster| cluster.remove(Kind::Pod, &namespace, "odd"),
        &|cluster| cluster.retain(Kind::Pod, |_, name| name != "odd"),
    ];
    for end in endings {
        fixture.cluster.insert(decode(broken(intact.clone())));
        assert!(fixture.cluster.pod(&namespace, "odd").is_none());
        assert_eq!(left_alone(&fixture.plan()), ["web-0"]);
        end(&mut fixture.cluster);
        assert!(fixture.cluster.unreadable().is_empty());
        assert_eq!(evicted(&fixture.plan()).len(), 2);
    }
}

#[test]
fn an_unreadable_controller_is_not_taken_for_a_deleted_one() {
    let mut cluster = fixture(TAINTS).cluster;
    cluster.insert(decode(broken(object("ReplicaSet", NAMESPACE, "api"))));
    let pod = cluster.pod(&NAMESPACE.into(), "api-0").unwrap();
    assert_eq!(cluster.deleted_controller(pod), None);
}
