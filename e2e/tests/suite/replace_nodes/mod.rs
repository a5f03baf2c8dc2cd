//! `consolidate.replace` under the real scheduler, with the shipped permissions. Each test plays the autoscaler itself.

mod launching;
mod permissions;
mod prices;

use reseat_e2e::*;

use crate::layouts::{cluster_for_directed_moves, directed};

const TYPE: &str = "node.kubernetes.io/instance-type";
const PLACEHOLDERS: &str = "/api/v1/namespaces/reseat-system/pods?labelSelector=reseat.dev%2Fplaceholder";

/// Two nodes that cost 1 an hour, each too full to take the other's pod.
fn two_old_nodes(cluster: &Cluster) {
    cluster.add(Vec::from_iter(
        ["n1", "n2"].map(|name| node(name).label(TYPE, "old").zone("a")),
    ));
    cluster.add(vec![
        deployment("shop/web").cpu("3").on(["n1"]),
        deployment("shop/api").cpu("3").on(["n2"]),
    ]);
}

fn cluster_that_may_replace() -> Cluster {
    let cluster = cluster_for_directed_moves();
    cluster.install_replace_nodes();
    two_old_nodes(&cluster);
    cluster
}

/// It offers a type of 8 cores, told by the label `size`, so that the autoscaler has a choice.
fn replacing(replace: &str, rest: &str) -> String {
    let costs = format!(
        "nodeCosts: [{{matchLabels: {{{TYPE}: old}}, perHour: 1}}, {{matchLabels: {{{TYPE}: dear}}, perHour: 3}}, \
         {{matchLabels: {{size: large}}, perHour: 1.2}}]"
    );
    let types = "nodeTypes: [{labels: {size: large}, allocatable: {cpu: 8, memory: 16Gi}}]";
    directed(
        &format!("consolidate: {{replace: {{{replace}}}}}"),
        &format!("{costs}, {types}, {rest}"),
    )
}

fn placeholders(cluster: &Cluster) -> Vec<Value> {
    cluster.api().list(PLACEHOLDERS)
}

/// The pod for which an autoscaler would launch a node.
fn unschedulable_placeholder(cluster: &Cluster) -> Value {
    wait_for("a placeholder that fits nowhere", || {
        (placeholders(cluster).into_iter()).find(|pod| pod.condition("PodScheduled")["reason"] == "Unschedulable")
    })
}

fn launch(cluster: &Cluster, name: &str, instance_type: &str) {
    assert_eq!(
        unschedulable_placeholder(cluster)["spec"]["nodeSelector"]["size"],
        "large"
    );
    cluster.add(
        node(name)
            .cpu("8")
            .label("size", "large")
            .label(TYPE, instance_type)
            .zone("a"),
    );
}

/// Its outcome, and the reason if it has one.
fn fate(run: &Run) -> (&str, &str) {
    let new = &run["status"]["newNodes"][0];
    (new["outcome"].text(), new["reason"].text_or_empty())
}
