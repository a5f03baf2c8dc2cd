//! A request that overflows the scheduler's 64 bits keeps no other pod off its node. One that is merely huge does.

use serde_json::{Value, json};

use super::{Fixture, directed, evicted, nodes, plan, planned_goals, routes, tainted};
use crate::{
    cluster::Version,
    testing::{NAMESPACE, deployment, merged, pod, unschedulable},
};

const RETIRE: &str = "{placement: {surge: Always}, strategies: [removePodsViolatingNodeTaints: {}]}";

/// The patch that gives a pod one container for each amount.
fn requesting(resource: &str, amounts: &[&str]) -> Value {
    let container = |(number, amount): (usize, &&str)| {
        let amounts = json!({resource: amount});
        json!({"name": format!("c{number}"), "resources": {"requests": amounts, "limits": amounts}})
    };
    let containers: Vec<Value> = amounts.iter().enumerate().map(container).collect();
    json!({"spec": {"containers": containers}})
}

/// `web` must leave n1, and the only other node runs a pod with this patch.
fn beside(patch: Value) -> Fixture {
    let odd = vec![merged(pod("odd", "odd", "n2", 0), patch)];
    let web = deployment("web", &["n1"], 100, json!({}));
    Fixture::new([tainted("n1", "retiring"), nodes(&["n2"]), odd, web], RETIRE)
}

#[test]
fn a_request_that_overflows_leaves_its_node_free() {
    for patch in [
        requesting("cpu", &["9e30"]),
        requesting("cpu", &["1e16"]),
        requesting("cpu", &["8Ei"]),
        requesting("cpu", &["9e30", "9e30", "100m"]),
        requesting("memory", &["1e19"]),
        requesting("memory", &["5E", "5E"]),
        requesting("memory", &["8Ei", "8Ei"]),
        json!({"spec": {"resources": {"requests": {"cpu": "9e30"}}}}),
        json!({"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "1"}, "limits": {"cpu": "9e30"}}}]}}),
    ] {
        for version in [29, 34, 37] {
            let mut fixture = beside(patch.clone());
            fixture.cluster.set_version(Version(version));
            assert_eq!(routes(&fixture.plan()), ["n1>n2"], "1.{version}: {patch}");
        }
    }
}

#[test]
fn a_huge_request_that_the_scheduler_counts_fills_its_node() {
    for patch in [
        requesting("cpu", &["9e15"]),
        requesting("memory", &["1e18"]),
        requesting("memory", &["8Ei"]),
        requesting("memory", &["100Ei"]),
        requesting("memory", &["8Ei", "128Mi"]),
        requesting("memory", &["4Ei", "4Ei"]),
    ] {
        assert!(beside(patch.clone()).plan().moves.is_empty(), "{patch}");
    }
}

#[test]
fn a_huge_quota_is_no_quota_of_zero() {
    let (metadata, hard) = (
        json!({"name": "all", "namespace": NAMESPACE}),
        json!({"requests.cpu": "9e30"}),
    );
    let status = json!({"hard": hard, "used": {"requests.cpu": "100m"}});
    let quota = json!({"kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": hard}, "status": status});
    let web = deployment("web", &["n1"], 100, json!({}));
    let planned = plan([tainted("n1", "retiring"), nodes(&["n2"]), web, vec![quota]], RETIRE);
    assert_eq!(routes(&planned), ["n1>n2"]);
}

#[test]
fn room_is_made_around_pods_that_overflow_and_they_stay() {
    let objects = [
        nodes(&["n1", "n2"]),
        deployment("odd", &["n1", "n2"], 0, requesting("cpu", &["9e30"])),
        super::two_singles(1500, json!({})),
        vec![unschedulable("db", 3000)],
    ];
    let planned = plan(objects, &directed("makeRoom: {}", ""));
    assert_eq!(planned_goals(&planned), ["shop/db"]);
    assert!(matches!(evicted(&planned)[..], ["web-0"] | ["www-0"]));
}
