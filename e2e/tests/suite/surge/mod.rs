//! Surges and nominations, under the shipped permissions and admission policy.

mod moves;
mod neighbours;
mod nominations;
mod parallel;
mod permissions;
mod pod_autoscaler;
mod races;
mod undo;
mod webhook;

use std::thread;

use reseat_e2e::*;

use crate::late_replacements::fill_pod_quota;

const WEBHOOK_CONFIGURATION: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/reseat";
pub const DIRECTED: &str = "surge: Always, steering: Nominate";

/// Three nodes, of which `n1` is being retired.
pub fn retiring(builder: ClusterBuilder) -> Cluster {
    let cluster = builder.start();
    cluster.install_surge_and_nomination();
    cluster.add(vec![
        node("n1").taint("retiring", "", "NoSchedule"),
        node("n2"),
        node("n3"),
    ]);
    cluster
}

/// A single replica on `n1`.
pub fn web(namespace: &str) -> Workload {
    deployment(&format!("{namespace}/web")).on(["n1"])
}

/// A policy that empties `n1`.
pub fn retire(placement: &str, limits: &str) -> String {
    format!("{{placement: {{{placement}}}, limits: {{{limits}}}, strategies: [removePodsViolatingNodeTaints: {{}}]}}")
}

pub fn is_released(pod: &Value) -> bool {
    pod["metadata"]["ownerReferences"][0]["kind"] == "Deployment"
}

/// Runs each story on a thread of its own. They share a control plane, and must keep to their own namespaces.
pub fn side_by_side(stories: &[&(dyn Fn() + Sync)]) {
    thread::scope(|scope| stories.iter().for_each(|story| drop(scope.spawn(story))));
}

/// Every pod is as its controller made it, and the API server no longer calls the webhook.
#[track_caller]
pub fn assert_nothing_left(cluster: &Cluster) {
    let is_clean = |pod: &Value| {
        let (metadata, owner) = (&pod["metadata"], &pod["metadata"]["ownerReferences"][0]);
        let marks = format!("{} {}", metadata["labels"], metadata["annotations"]);
        let is_bare = metadata["generateName"].is_null() && owner.is_null();
        !marks.contains("reseat.dev/")
            && !marks.contains("pod-deletion-cost")
            && !is_released(pod)
            && (is_bare || owner["blockOwnerDeletion"] == true)
            && pod["spec"]["schedulingGates"].is_null()
    };
    wait_until("every pod to be as its controller made it", || {
        cluster.api().list("/api/v1/pods").iter().all(is_clean)
    });
    wait_until("the webhook to go", || {
        cluster.api().find(WEBHOOK_CONFIGURATION).is_none()
    });
}
