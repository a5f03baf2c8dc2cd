//! consolidate and makeRoom under the real scheduler, with the shipped permissions and admission policy.

mod consolidate;
mod devices;
mod make_room;
mod real_usage;
mod turnover;

use reseat_e2e::*;

pub fn cluster_for_directed_moves() -> Cluster {
    let cluster = Cluster::start();
    cluster.install_surge_and_nomination();
    cluster
}

/// A policy whose moves are directed surges. `rest` holds further fields.
pub fn directed(strategy: &str, rest: &str) -> String {
    format!("{{placement: {{surge: Always, steering: Nominate}}, strategies: [{strategy}], {rest}}}")
}

pub fn goals<'r>(run: &'r Run, outcome: &str) -> Vec<&'r Value> {
    let all = run["status"]["goals"].items_or_empty().iter();
    all.filter(|goal| goal["outcome"] == outcome).collect()
}

pub fn has_event(cluster: &Cluster, kind: &str, name: &str, reason: &str) -> bool {
    cluster.events(kind, name).iter().any(|event| event["reason"] == reason)
}

/// Waits for the scheduler's verdict too.
pub fn add_unschedulable(cluster: &Cluster, name: &str, edit: impl FnOnce(Workload) -> Workload) {
    cluster.add(edit(pod(name)).pending());
    wait_until("the scheduler's refusal", || {
        cluster.pods(name)[0].condition("PodScheduled")["reason"] == "Unschedulable"
    });
}
