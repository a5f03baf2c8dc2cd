//! What the differential test cannot set up: the old pod's part in its replacement's placement, and sampling.

mod versions;

use serde_json::{Value, json};

use super::*;
use crate::{
    api::Scoring,
    testing::{NAMESPACE, cluster, merged, node, replica_set},
};

fn replacement<T>(objects: Vec<Value>, ask: impl FnOnce(&Scheduler<'_>, &IncomingPod<'_>) -> T) -> T {
    let cluster = cluster(objects);
    let pod = cluster.pod(&NAMESPACE.into(), "web-0").unwrap();
    ask(&Scheduler::new(&cluster), &IncomingPod::replacing(&cluster, pod))
}

fn predicted(objects: Vec<Value>) -> Vec<String> {
    replacement(objects, |scheduler, incoming| {
        let nodes = scheduler.rank(incoming, Scoring::LeastAllocated).predicted();
        nodes
            .into_iter()
            .map(|id| scheduler.nodes[id].name.to_string())
            .collect()
    })
}

fn three_nodes() -> Vec<Value> {
    ["a1", "a2", "a3"].map(|name| node(name, 4000)).into()
}

#[test]
fn default_spreading_pulls_a_replacement_back_to_the_node_that_it_left() {
    let busy = replica_set("base", &["a1"], 1000, json!({}));
    let web = replica_set("web", &["a1", "a2", "a3"], 100, json!({}));
    assert_eq!(predicted([three_nodes(), busy, web].concat()), ["a1"]);
}

#[test]
fn equal_nodes_tie() {
    assert_eq!(
        predicted([three_nodes(), replica_set("web", &["a1"; 3], 100, json!({}))].concat()),
        ["a2", "a3"]
    );
}

#[test]
fn a_replica_sets_old_pod_holds_its_room_but_a_stateful_sets_is_gone() {
    let only_node = vec![node("a1", 1000)];
    let of_replica_set = [only_node.clone(), replica_set("web", &["a1"], 600, json!({}))].concat();
    assert_eq!(
        replacement(of_replica_set, |scheduler, incoming| scheduler
            .failure_message(incoming)),
        "0/1 nodes are available: 1 Insufficient cpu."
    );
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web", "controller": true});
    let stateful = replica_set("web", &["a1"], 600, json!({"metadata": {"ownerReferences": [owner]}}));
    assert_eq!(predicted([only_node, stateful].concat()), ["a1"]);
}

#[test]
fn a_template_that_names_its_node_or_asks_for_more_is_believed() {
    let with_template = |spec: Value| {
        let mut web = replica_set("web", &["a1"], 100, json!({}));
        web[1] = merged(web[1].take(), json!({"spec": {"template": {"spec": spec}}}));
        [three_nodes(), web].concat()
    };
    assert_eq!(predicted(with_template(json!({"nodeName": "a1"}))), ["a1"]);
    assert!(
        predicted(with_template(
            json!({"containers": [{"resources": {"requests": {"cpu": 5}}}]})
        ))
        .is_empty()
    );
}

#[test]
fn a_what_if_move_takes_room_and_gives_it_back() {
    let cluster = cluster(
        [
            vec![node("a1", 2000), node("a2", 1000)],
            replica_set("web", &["a1"; 2], 1000, json!({})),
        ]
        .concat(),
    );
    let [first, second] = ["web-0", "web-1"].map(|name| cluster.pod(&NAMESPACE.into(), name).unwrap());
    let mut scheduler = Scheduler::new(&cluster);
    let feasible = |scheduler: &Scheduler<'_>| {
        scheduler
            .feasible(&IncomingPod::replacing(&cluster, second))
            .ones()
            .collect::<Vec<_>>()
    };
    assert_eq!(feasible(&scheduler), [1]);
    scheduler.relocate(first, Some(1));
    assert_eq!(feasible(&scheduler), [0]);
    scheduler.relocate(first, Some(0));
    assert_eq!(feasible(&scheduler), [1]);
    assert_eq!(scheduler.pods_on(0).count(), 2);
}

#[test]
fn where_only_a_sample_is_scored_the_best_few_nodes_are_predicted() {
    let best_of = |count: i64| {
        // Each node is smaller than the one before, and the first ten differ enough not to tie.
        let nodes = (0..count)
            .map(|i| node(&format!("a{i:03}"), (2000 - 100 * i).max(1000)))
            .collect();
        predicted([nodes, replica_set("web", &["a050"], 1000, json!({}))].concat())
    };
    assert_eq!(best_of(99), ["a000"]);
    assert_eq!(best_of(200), ["a000", "a001", "a002", "a003", "a004", "a005"]);
}
