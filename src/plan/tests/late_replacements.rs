//! StatefulSets, Jobs, quotas and evacuations: the cases that the end-to-end tests do not set up.

use serde_json::{Value, json};

use super::{Fixture, evicted, first_skip, nodes, plan, reasons, routes};
use crate::{api::SkipReason, cluster::Version, testing::*};

const RENEW: &str = "{limits: {unavailablePerWorkload: 100%}, strategies: [podLifeTime: {maxPodLifeTimeSeconds: 1}]}";

/// Like `replica_set`, with `patch` laid over the owner.
fn owned_by(api_version: &str, kind: &str, pods: usize, patch: Value) -> Vec<Value> {
    let owner = json!({"apiVersion": api_version, "kind": kind, "name": "db", "uid": "db", "controller": true});
    let mut objects = replica_set(
        "db",
        &vec!["a1"; pods],
        100,
        json!({"metadata": {"ownerReferences": [owner]}}),
    );
    objects[pods] = merged(merged(objects[pods].take(), json!({"kind": kind})), patch);
    objects
}

#[test]
fn a_lower_ordinal_holds_back_only_the_higher_ones_and_only_under_ordered_ready() {
    let ready_just_now =
        json!({"status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now()}]}});
    for (spec, second, expected, state) in [
        (json!({}), json!({"metadata": {"name": "db-7"}}), 1, "db-1 is missing"),
        (
            json!({}),
            json!({"metadata": {"deletionTimestamp": now()}}),
            1,
            "db-1 is terminating",
        ),
        (
            json!({"minReadySeconds": 30}),
            ready_just_now.clone(),
            2,
            "db-1 is within minReadySeconds",
        ),
        (json!({}), ready_just_now, 3, ""),
        (
            json!({"podManagementPolicy": "Parallel"}),
            json!({"status": {"conditions": []}}),
            3,
            "",
        ),
        (
            json!({"ordinals": {"start": 2}}),
            json!({"status": {"conditions": []}}),
            3,
            "",
        ),
    ] {
        let mut set = owned_by("apps/v1", "StatefulSet", 3, json!({"spec": spec}));
        set[1] = merged(set[1].take(), second);
        let plan = plan([nodes(&["a1"]), set], RENEW);
        assert!(
            evicted(&plan).len() == expected && first_skip(&plan).ends_with(state),
            "{spec}: {:?}",
            plan.skips
        );
    }
}

#[test]
fn a_job_loses_no_more_pods_than_it_has_attempts_left() {
    let rule = |rule: Value| json!({"spec": {"podFailurePolicy": {"rules": [rule]}}});
    for (job, expected) in [
        (json!({}), 3),
        (json!({"status": {"failed": 4}}), 2),
        (
            json!({"status": {"failed": 5, "uncountedTerminatedPods": {"failed": ["uid"]}}}),
            0,
        ),
        (json!({"spec": {"backoffLimitPerIndex": 0}}), 0),
        (
            rule(json!({"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [1]}})),
            0,
        ),
        (
            rule(json!({"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}})),
            3,
        ),
    ] {
        let plan = plan([nodes(&["a1"]), owned_by("batch/v1", "Job", 3, job.clone())], RENEW);
        assert_eq!(evicted(&plan).len(), expected, "{job}");
        assert!(reasons(&plan).iter().all(|reason| *reason == SkipReason::WouldFailJob));
    }
}

fn quota(hard: Value, scopes: Value) -> Vec<Value> {
    let metadata = json!({"name": "team", "namespace": NAMESPACE});
    vec![
        json!({"kind": "ResourceQuota", "metadata": metadata, "spec": merged(json!({"hard": hard}), scopes), "status": {"hard": hard}}),
    ]
}

#[test]
fn under_a_full_quota_the_replacement_finds_the_old_pod_gone_and_comes_back() {
    // While the old pod stops, a1 has no room. Without it, a1 is the only node without a soft taint.
    let spot = merged(
        node("a2", 4000),
        json!({"spec": {"taints": [{"key": "spot", "effect": "PreferNoSchedule"}]}}),
    );
    let with = |quota| {
        let web = replica_set("web", &["a1", "a1"], 1500, json!({}));
        plan(
            [vec![node("a1", 4000), spot.clone()], web, quota],
            "strategies: [removeDuplicates: {}]",
        )
    };
    let of_class =
        json!({"scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "Exists"}]}});
    assert_eq!(routes(&with(quota(json!({"cpu": "4500m"}), json!({})))), ["a1>a2"]);
    assert_eq!(routes(&with(quota(json!({"cpu": "3"}), of_class))), ["a1>a2"]);
    let skip = first_skip(&with(quota(
        json!({"requests.cpu": "4"}),
        json!({"scopes": ["NotTerminating"]}),
    )));
    assert!(
        skip.starts_with("WouldComeBack: ResourceQuota team has 3000m of 4000m requests.cpu in use"),
        "{skip}"
    );
}

#[test]
fn a_pod_stays_if_its_quota_might_never_admit_the_replacement() {
    let mut starved = replica_set("other", &[], 100, json!({}));
    let refused = json!({"conditions": [{"type": "ReplicaFailure", "reason": "FailedCreate"}]});
    starved[0] = merged(starved[0].take(), json!({"spec": {"replicas": 1}, "status": refused}));
    for (hard, others, words) in [
        (json!({"limits.memory": "9Gi"}), vec![], "does not state limits.memory"),
        (json!({"memory": "200Mi"}), vec![], "even without this pod"),
        (
            json!({"count/pods": "2"}),
            starved,
            "ReplicaSet/other may take the share",
        ),
    ] {
        let web = replica_set("web", &["a1", "a1"], 100, json!({}));
        let skip = first_skip(&plan([nodes(&["a1"]), web, quota(hard, json!({})), others], RENEW));
        assert!(skip.starts_with("ResourceQuota") && skip.contains(words), "{skip}");
    }
}

#[test]
fn an_evacuation_in_progress_is_left_alone_and_counts_against_the_limits() {
    let key = |name| format!("descheduler.alpha.kubernetes.io/{name}");
    let mut machines = replica_set(
        "vm",
        &["a1"; 3],
        100,
        json!({"metadata": {"annotations": {key("request-evict-only"): ""}}}),
    );
    machines[0]["metadata"]["annotations"][key("eviction-in-progress")] = json!("");
    let plan = plan(
        [nodes(&["a1"]), machines],
        &RENEW.replace("limits: {", "limits: {perNode: 2, "),
    );
    assert_eq!(
        (evicted(&plan), reasons(&plan)),
        (
            vec!["vm-1"],
            vec![SkipReason::EvictionInProgress, SkipReason::LimitReached]
        )
    );
}

#[test]
fn a_server_that_is_newer_than_the_model_gets_a_note() {
    let mut fixture = Fixture::new([nodes(&["a1"])], RENEW);
    let noted = [37, 38].map(|minor| {
        fixture.cluster.set_version(Version(minor));
        fixture.plan().strategies[0]
            .message
            .ends_with("newer than reseat knows, so it uses the rules of 1.37")
    });
    assert_eq!(noted, [false, true]);
}
