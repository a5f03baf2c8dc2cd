//! `states: [CrashLoopBackOff]` selects a looping pod however the kubelet reports it, and no other pod.

use serde_json::{Value, json};

use super::{nodes, plan};
use crate::testing::{merged, replica_set};

const STRATEGIES: [&str; 2] = [
    "podLifeTime: {states: [CrashLoopBackOff], includingInitContainers: true}",
    "removePodsHavingTooManyRestarts: {podRestartThreshold: 1, states: [CrashLoopBackOff], includingInitContainers: true}",
];

/// The status of a container that has ended after running for five seconds.
fn ended(reason: &str, exit_code: i32) -> Value {
    let terminated = json!({
        "reason": reason, "exitCode": exit_code,
        "startedAt": "2026-01-31T23:59:00Z", "finishedAt": "2026-01-31T23:59:05Z",
    });
    json!({"name": "app", "restartCount": 4, "state": {"terminated": terminated}})
}

fn started_at(status: Value, time: &str) -> Value {
    merged(status, json!({"state": {"terminated": {"startedAt": time}}}))
}

fn app(status: Value) -> Value {
    json!({"status": {"containerStatuses": [status]}})
}

fn init(status: Value) -> Value {
    json!({"status": {"phase": "Pending", "initContainerStatuses": [status]}})
}

/// For each strategy, whether it selects the pod, be it then moved or skipped.
fn selected(patch: &Value) -> [bool; 2] {
    let not_ready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    STRATEGIES.map(|strategy| {
        let web = replica_set("web", &["n1"], 100, merged(not_ready.clone(), patch.clone()));
        let planned = plan([nodes(&["n1", "n2"]), web], &format!("strategies: [{strategy}]"));
        !planned.moves.is_empty() || !planned.skips.is_empty()
    })
}

#[test]
fn a_looping_pod_is_selected_in_each_state_between_restarts() {
    for patch in [
        app(json!({"name": "app", "restartCount": 4, "state": {"waiting": {"reason": "CrashLoopBackOff"}}})),
        app(ended("Error", 1)),
        app(ended("OOMKilled", 137)),
        app(ended("Completed", 0)),
        app(started_at(ended("StartError", 128), "1970-01-01T00:00:00Z")),
        init(ended("Error", 1)),
    ] {
        assert_eq!(selected(&patch), [true; 2], "{patch}");
    }
}

#[test]
fn a_pod_that_is_not_looping_is_not_selected() {
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "job", "uid": "job", "controller": true});
    for patch in [
        app(json!({"name": "app", "restartCount": 4, "state": {"running": {}}})),
        app(merged(ended("Error", 1), json!({"restartCount": 0}))),
        app(started_at(ended("Error", 1), "2026-01-31T23:00:00Z")),
        app(ended("ContainerStatusUnknown", 137)),
        init(ended("Completed", 0)),
        merged(app(ended("Error", 1)), json!({"status": {"phase": "Failed"}})),
        merged(
            app(ended("Completed", 0)),
            json!({"metadata": {"ownerReferences": [job]}}),
        ),
    ] {
        assert_eq!(selected(&patch), [false; 2], "{patch}");
    }
}
