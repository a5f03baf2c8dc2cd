//! What a policy saves, as the bill shows it.

use reseat_e2e::*;

use super::{finished_run, installed};
use crate::scenes::assert_holds;

const POLICY: &str = "
    triggers: {interval: 1h}
    currency: EUR
    nodeCosts: [{matchLabels: {size: large}, perHour: 2}, perHour: 0.5]
    placement: {surge: Always, steering: Nominate}
    strategies: [consolidate: {}]";

#[test]
fn the_saving_is_the_fall_in_the_bill_as_nodes_go_and_come_back() {
    let cluster = installed();
    let large = |name: &str| node(name).label("size", "large");
    cluster.add(vec![node("n1"), node("n2"), large("n3"), large("n4")]);
    cluster.add(pod("shop/bare").on(["n1"]));
    cluster.add(Vec::from_iter(
        ["n2", "n3", "n4"].map(|name| deployment(&format!("shop/on-{name}")).on([name])),
    ));
    let operator = cluster.operator().webhook().start();
    cluster.cluster_scope().apply_policy("pack", POLICY);
    assert_holds(
        finished_run(&cluster, 1).message("Complete"),
        &["emptied 3 nodes, which cost 4.50 EUR an hour"],
    );

    let history = || cluster.reseat("history -o json").json()["policies"][0].clone();
    // From the nodes themselves, and not from anything that reseat says.
    let bill = || -> f64 {
        let nodes = cluster.api().list("/api/v1/nodes");
        nodes
            .iter()
            .map(|node| {
                if node["metadata"]["labels"]["size"] == "large" {
                    2.0
                } else {
                    0.5
                }
            })
            .sum()
    };
    let at_start = bill();
    let assert_counts = |emptied_and_removed: [u64; 2]| {
        let policy = wait_for("the bill to follow the nodes", || {
            let is_current = |own: &Value| own["bill"]["current"]["perHour"].as_f64() == Some(bill());
            Some(history()).filter(|own| is_current(own) && own["total"]["runs"] == 1)
        });
        assert_eq!(
            policy["total"]["savingPerHour"].as_f64(),
            Some(at_start - bill()),
            "{policy}"
        );
        let nodes = ["nodesEmptied", "nodesRemoved"].map(|name| policy["total"][name].as_u64().unwrap_or(0));
        assert_eq!(nodes, emptied_and_removed);
    };

    assert_counts([3, 0]);
    assert_holds(
        &cluster.reseat("history").succeeds(),
        &["It saves 0.00 EUR an hour now", "saving nothing yet: 3 nodes"],
    );

    cluster.kubectl("delete node n2 n3 n4").succeeds();
    assert_counts([3, 3]);

    operator.signals().kill();
    cluster.add(vec![large("n3"), node("n5")]);
    operator.respawn();
    assert_counts([3, 3]);
    assert_holds(
        &cluster.reseat("history").succeeds(),
        &[
            "It saves 2.00 EUR an hour now, which is 1460.00 a month",
            "3 3.00 -40.0% 2.00",
        ],
    );
    wait_until("the metrics", || {
        operator.reports(r#"reseat_saving_per_hour{policy="pack",currency="EUR"} 2.0"#)
            && operator.reports(r#"reseat_removed_nodes{policy="pack"} 3"#)
    });
}
