//! consolidate and makeRoom under the real scheduler, with the shipped permissions and admission policy.

mod consolidate;
mod devices;
mod make_room;

use reseat_e2e::*;

fn cluster_for_directed_moves() -> Cluster {
    let cluster = Cluster::start();
    cluster.install_surge_and_nomination();
    cluster
}

/// A policy whose moves are directed surges. `rest` holds further fields.
fn directed(strategy: &str, rest: &str) -> String {
    format!("{{placement: {{surge: Always, steering: Nominate}}, strategies: [{strategy}], {rest}}}")
}

fn goals<'r>(run: &'r Run, outcome: &str) -> Vec<&'r Value> {
    let all = run["status"]["goals"].items_or_empty().iter();
    all.filter(|goal| goal["outcome"] == outcome).collect()
}

fn has_event(cluster: &Cluster, kind: &str, name: &str, reason: &str) -> bool {
    cluster.events(kind, name).iter().any(|event| event["reason"] == reason)
}
