//! A node is empty, and room is free, only when the old pod has gone.

use std::time::Duration;

use reseat_e2e::*;

use crate::{
    layouts::{add_unschedulable, cluster_for_directed_moves, directed, goals},
    surge::{retire, retiring, side_by_side},
};

fn pods_on(cluster: &Cluster, node: &str) -> usize {
    let path = format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}");
    cluster.api().list(&path).len()
}

#[test]
fn a_node_counts_as_drained_or_emptied_only_once_its_pods_have_stopped() {
    let cluster = retiring(Cluster::builder());
    let dedicated = |name| node(name).label("pool", "m").taint("pool", "", "NoSchedule");
    cluster.add(vec![dedicated("m1"), dedicated("m2")]);
    let packed = deployment("packed/web").pod_spec("{nodeSelector: {pool: m}, tolerations: [key: pool]}");
    cluster.add(vec![
        deployment("retired/web").on(["n1", "n2"]),
        packed.on(["m1", "m2", "m2"]),
    ]);
    cluster.kubelets().set_stop_delay(Duration::from_secs(20));
    let (_operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());

    side_by_side(&[
        &|| {
            let run = scope.run(&retire("", ""));
            assert_eq!(
                run.assert_evicted(1).condition("NodesDrained")["status"],
                "True",
                "{run}"
            );
            assert_eq!(pods_on(&cluster, "n1"), 0, "{run}");
        },
        &|| {
            let run = scope.run(&directed(
                "consolidate: {}",
                "scope: {nodeSelector: {matchLabels: {pool: m}}}, protect: {replicaSpread: false}",
            ));
            let emptied = goals(&run, "Reached")[0]["subject"].text();
            assert_eq!(pods_on(&cluster, emptied), 0, "{run}");
        },
    ]);
}

#[test]
#[ignore = "takes three minutes; make test-slow runs it"]
fn room_is_kept_for_the_pending_pod_however_long_the_old_pod_takes_to_stop() {
    let cluster = cluster_for_directed_moves();
    cluster.install_steering();
    cluster.add(vec![node("n1").label("disk", "fast"), node("n2")]);
    let slow = deployment("shop/slow").pod_spec("terminationGracePeriodSeconds: 200");
    cluster.add(slow.cpu("3500m").on(["n1"]));
    let on_fast_disk = |cpu: &'static str| move |pod: Workload| pod.cpu(cpu).pod_spec("nodeSelector: {disk: fast}");
    add_unschedulable(&cluster, "bank/rival", on_fast_disk("1"));
    add_unschedulable(&cluster, "shop/db", on_fast_disk("3500m"));
    cluster.kubelets().set_stop_delay(Duration::from_secs(170));
    let (_operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());

    let name = scope.start_run(&directed(
        "makeRoom: {minPendingAge: 0s}",
        "scope: {namespaces: {include: [shop]}}",
    ));
    let run = wait_within(2 * PATIENCE, "the run's end", || {
        Some(scope.get_run(&name)).filter(Run::is_finished)
    });

    assert_eq!(goals(run.assert_evicted(1), "Reached").len(), 1, "{run}");
    let nodes = ["shop/db", "bank/rival"].map(|name| cluster.pods(name)[0].node().to_owned());
    assert_eq!(nodes, ["n1", ""]);
}
