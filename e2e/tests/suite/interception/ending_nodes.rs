//! Nodes that end whatever becomes of their pods, as a spot instance does.

use std::time::Duration;

use reseat_e2e::*;

use super::{INTERCEPT, finished_runs, intercepting, requests};
use crate::surge::is_released;

const NOTICE: &str = "aws-node-termination-handler/spot-itn";

#[test]
fn an_interruption_notice_starts_all_surges_together_while_other_nodes_keep_changing() {
    let cluster = intercepting();
    let with_scratch =
        |number| (deployment(&format!("shop/app{number}")).on(["n1"])).pod_spec("volumes: [{name: tmp, emptyDir: {}}]");
    cluster.add((0..6).map(with_scratch).collect::<Vec<_>>());
    cluster.add(deployment("shop/late").on(["n2"]));
    cluster.kubelets().set_start_delay(Duration::from_secs(6));
    let (_operator, scope) = (cluster.operator().start(), cluster.cluster_scope());
    let strategy = format!("removePodsViolatingNodeTaints: {{includedTaints: [{NOTICE}]}}");
    scope.apply_policy(
        "spot",
        &format!("{{triggers: {{nodeChanges: true}}, placement: {{surge: Always}}, strategies: [{strategy}]}}"),
    );
    scope.reconciled_policy("spot");
    cluster.kubectl("cordon n2").succeeds();
    cluster.reset_witness();

    let released = || {
        cluster
            .api()
            .list("/api/v1/pods")
            .iter()
            .filter(|pod| is_released(pod))
            .count()
    };
    let mut changes = 0;
    for (node, pods) in [("n1", 6), ("n2", 7)] {
        cluster
            .kubectl(&format!("taint node {node} {NOTICE}:NoSchedule"))
            .succeeds();
        // The slow start would allow two, and the second node's pod would wait for the first node's.
        wait_until("every pod to be released at once", || {
            changes += 1;
            cluster.api().patch(
                "/api/v1/nodes/n3",
                json!({"metadata": {"labels": {"changes": changes.to_string()}}}),
            );
            released() == pods
        });
    }

    wait_until("the evictions", || cluster.witness().evictions.len() == 7);
    assert_eq!(
        scope.finished(&scope.runs()[0].name()).assert_evicted(7)["status"]["trigger"],
        "NodeChange"
    );
    assert!((0..6).all(|number| cluster.witness().fewest_ready(&format!("shop/app{number}")) == 1));
}

#[test]
fn an_eviction_is_admitted_in_time_for_the_pod_to_stop_before_its_node_ends() {
    let cluster = intercepting();
    cluster.add(
        deployment("shop/web")
            .on(["n1"])
            .pod_spec("terminationGracePeriodSeconds: 300"),
    );
    cluster.kubelets().start_as("shop/web", Behaviour::NeverReady);
    let (_operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    scope.apply_policy("drains", INTERCEPT);
    scope.wait_until_ready("drains");
    let old = cluster.pods("shop/web")[0].name();
    cluster.kubectl("cordon n1").succeeds();
    assert_eq!(cluster.evict(&old).expect_err("a refusal").code, 429);
    wait_until("the surge", || cluster.pods("shop/web").len() == 2);

    // That leaves the pod its grace period, and no more.
    cluster
        .kubectl(&format!("annotate node n1 reseat.dev/deadline={}", now(300)))
        .succeeds();

    wait_until("the eviction", || cluster.evict(&old).is_ok());
    let run = &finished_runs(&scope)[0];
    assert_eq!(requests(run)[0]["reason"], "DeadlineReached", "{run}");
    assert_eq!(
        cluster.pods("shop/web").len(),
        1,
        "the replacement keeps its head start"
    );
}
