//! A nomination must cost no other pod its place, and must not keep an autoscaler from adding a node.

use std::sync::atomic::{AtomicBool, Ordering};

use reseat_e2e::*;

use super::{DIRECTED, assert_nothing_left, retire, retiring, web};
use crate::scenes::assert_holds;

fn add_priority_class(cluster: &Cluster, name: &str, preemption: &str) {
    cluster.add(json!({
        "apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name},
        "value": 1000, "preemptionPolicy": preemption,
    }));
}

#[test]
fn a_replacement_that_admission_has_made_larger_is_scheduled_only_if_it_fits_without_preempting() {
    let cluster = retiring(Cluster::builder());
    add_priority_class(&cluster, "high", "PreemptLowerPriority");
    let important = |namespace| web(namespace).pod_spec("priorityClassName: high");
    cluster.add(vec![
        important("large"),
        important("small"),
        deployment("bank/a").cpu("3").on(["n2"]),
        deployment("bank/b").cpu("3").on(["n3"]),
    ]);
    let _injector = SidecarInjector::start(&cluster, &[("large", "2"), ("small", "100m")]);
    cluster.reset_witness();
    let _operator = cluster.operator().webhook().start();

    let run = cluster.cluster_scope().run(&retire(DIRECTED, ""));

    let row_of = |namespace: &str| {
        let mut rows = run.assert_evicted(1).evictions().iter();
        rows.find(|row| row["pod"].text().starts_with(namespace))
            .expect("a row")
    };
    assert_eq!(row_of("small/")["outcome"], "Moved", "{run}");
    let rollback = &row_of("large/")["rollback"];
    assert_eq!(rollback["reason"], "Unschedulable", "{run}");
    assert_holds(rollback["message"].text(), &["without preempting", "Insufficient cpu"]);
    assert_nothing_left(&cluster);
    let fewest = ["bank/a", "bank/b", "large/web"].map(|name| cluster.witness().fewest_ready(name));
    assert_eq!(fewest, [1, 1, 1]);
}

#[test]
fn the_nomination_of_a_pod_that_may_not_preempt_is_withdrawn_when_its_node_is_full() {
    let cluster = retiring(Cluster::builder());
    add_priority_class(&cluster, "polite", "Never");
    let namespaces = ["placed", "live", "left"];
    cluster.add(
        namespaces
            .map(|name| web(name).pod_spec("priorityClassName: polite"))
            .to_vec(),
    );
    let proxy = Proxy::start(&cluster);
    let operator = cluster.operator().webhook().through(&proxy).start();
    cluster
        .namespace_scope("placed")
        .run(&retire(DIRECTED, ""))
        .assert_evicted(1);
    assert_nothing_left(&cluster);

    // The other nodes are filled between the last check and the nomination.
    let move_into_full_nodes = |namespace: &'static str, policy: &str, operator_dies: bool| {
        let (api, signals, is_filled) = (cluster.api().clone(), operator.signals(), AtomicBool::new(false));
        proxy.on_request(move |request| {
            if !request.path.contains(&format!("/{namespace}/pods/")) || request.method != "PATCH" {
                return Action::Forward;
            }
            if request.path.ends_with("/status") && !is_filled.swap(true, Ordering::Relaxed) {
                let filler = |node| pod(&format!("{namespace}/filler-{node}")).cpu("4").on([node]).object();
                api.create_all(&["n2", "n3"].map(filler));
            } else if operator_dies && is_filled.load(Ordering::Relaxed) {
                let signals = signals.clone();
                return Action::forward_then(move |_| {
                    signals.kill();
                    Reply::Deliver
                });
            }
            Action::Forward
        });
        cluster
            .namespace_scope(namespace)
            .create_run("move", &format!("policy: {policy}"));
        let is_refused = |pod: &Value| pod.condition("PodScheduled")["reason"] == "Unschedulable";
        let workload = format!("{namespace}/web");
        wait_for("the replacement to find no node", || {
            cluster.pods(&workload).into_iter().find(is_refused)
        })
        .name()
    };
    let is_nominated = |pod: &str| cluster.api().get(&pod_path(pod))["status"]["nominatedNodeName"].is_string();

    let replacement = move_into_full_nodes("live", &retire(DIRECTED, ""), false);
    wait_until("the nomination to be withdrawn", || !is_nominated(&replacement));
    cluster
        .kubectl("delete pods filler-n2 filler-n3 --namespace live")
        .succeeds();
    cluster.namespace_scope("live").finished("move").assert_evicted(1);

    // Undoing a surge would delete the replacement anyway.
    let evicting_first = "{placement: {steering: Nominate}, protect: {lastReadyReplica: false}, \
                          strategies: [removePodsViolatingNodeTaints: {}]}";
    let replacement = move_into_full_nodes("left", evicting_first, true);
    operator.wait_for_exit();
    assert!(is_nominated(&replacement));
    let done = cluster.reseat("undo").succeeds();
    assert_holds(&done, &[&format!("{replacement}: done: withdraw its nomination")]);
    assert_nothing_left(&cluster);
}
