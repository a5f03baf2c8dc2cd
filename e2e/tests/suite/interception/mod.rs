//! Other tools' evictions, under the shipped permissions and admission policies.

mod drains;
mod ending_nodes;
mod permissions;
mod replicas;
mod rollouts;
mod tenants;

use reseat_e2e::*;

const WEBHOOK_CONFIGURATION: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/reseat";
const INTERCEPT: &str = "strategies: [interceptEvictions: {}]";

/// Three nodes, and the component `interception`.
fn intercepting() -> Cluster {
    let cluster = Cluster::start();
    cluster.install_interception();
    cluster.add_nodes(3);
    cluster
}

/// `kubectl drain`, by a user of its own.
fn drain(cluster: &Cluster, node: &str) -> Invocation {
    cluster.kubectl(&format!(
        "drain {node} --as upgrader --as-group system:masters --timeout 3m"
    ))
}

fn requests(run: &Run) -> &[Value] {
    run["status"]["interception"]["requests"].items_or_empty()
}

/// Waits until the scope has runs, and all have ended.
fn finished_runs(scope: &Scope<'_>) -> Vec<Run> {
    wait_for("the runs to end", || {
        Some(scope.runs())
            .filter(|runs| !runs.is_empty() && runs.iter().all(|run| !run["status"].is_null() && run.is_finished()))
    })
}
