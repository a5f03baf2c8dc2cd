use reseat_e2e::devices::{class, slice, template};
use reseat_e2e::*;

use super::{directed, goals};

fn using(workload: Workload, template: &str) -> Workload {
    workload.pod_spec(&format!(
        "resourceClaims: [{{name: gpu, resourceClaimTemplateName: {template}}}]"
    ))
}

#[test]
fn gpus_are_gathered_for_a_pending_pod_and_then_onto_fewer_nodes() {
    if kubernetes_minor() < 34 {
        let snapshot = Cluster::builder().api_server_only().start().reseat("snapshot").json();
        return assert_eq!(snapshot["unlisted"]["ResourceSlice"], "NotServed");
    }
    let cluster = Cluster::builder().controller("resourceclaim-controller").start();
    cluster.install_surge_and_nomination();
    cluster.add_nodes(4);
    let is_large = "device.attributes['gpu.example.com'].model == 'large'";
    cluster.add(vec![
        class(),
        template("ml/one", 1, is_large),
        template("ml/two", 2, is_large),
    ]);
    cluster.add(["n1", "n2", "n3"].map(|node| slice(node, &["large"; 2])).to_vec());
    cluster.add(slice("n4", &["small"; 4]));
    cluster.add(vec![
        using(deployment("ml/serve"), "one").replicas(3),
        deployment("ml/web").on(["n4"]).requires("kubernetes.io/hostname", "n4"),
    ]);
    assert_eq!(cluster.spread("ml/serve"), [1, 1, 1, 0]);
    cluster.add(using(pod("ml/train"), "two").pending());
    wait_until("the scheduler's refusal", || {
        cluster.pods("ml/train")[0].condition("PodScheduled")["message"]
            .text_or_empty()
            .contains("cannot allocate")
    });
    let explanation = cluster.reseat("explain pod ml/train -o json").json();
    assert_eq!(
        explanation["unschedulable"]["moreNodes"]["like"],
        json!(["n1"]),
        "{explanation}"
    );
    let (_operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    cluster.reset_witness();

    let run = scope.run(&directed("makeRoom: {minPendingAge: 0s}", ""));
    assert_eq!(goals(run.assert_evicted(1), "Reached").len(), 1, "{run}");
    assert_ne!(cluster.pods("ml/train")[0].node(), "");

    // Two nodes' worth of large GPUs are in use, on three nodes.
    cluster.kubectl("delete pod train --namespace ml").succeeds();
    let empty = cluster
        .spread("ml/serve")
        .iter()
        .position(|pods| *pods == 0)
        .expect("an empty node");
    cluster.add(using(deployment("ml/tune"), "one").requires("kubernetes.io/hostname", &format!("n{}", empty + 1)));
    let run = scope.run(&directed("consolidate: {}", "limits: {workloadCooldown: 0s}"));
    assert_eq!(goals(run.assert_evicted(1), "Reached").len(), 1, "{run}");
    assert_eq!(cluster.witness().fewest_ready("ml/serve"), 3);
}
