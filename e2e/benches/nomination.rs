//! What nomination costs: the delay that the webhook adds to creating a pod, and how long a replacement is gated.

use std::time::Instant;

use reseat_e2e::*;

const PODS: usize = 300;
const MOVES: usize = 60;

fn main() {
    let cluster = Cluster::start();
    cluster.install_surge_and_nomination();
    cluster.add(vec![
        node("n1").taint("retiring", "", "NoSchedule"),
        node("n2"),
        node("n3"),
    ]);
    let single = |number| deployment(&format!("moved/app{number}")).cpu("10m").on(["n1"]);
    cluster.add((0..MOVES).map(single).collect::<Vec<_>>());
    cluster.add(deployment("called/web").on(["n1", "n2"]));
    cluster.ensure_namespace("not-called");
    let policy = |surge| {
        format!(
            "{{placement: {{steering: Nominate, surge: {surge}}}, strategies: [removePodsViolatingNodeTaints: {{}}]}}"
        )
    };

    let operator = cluster.operator().webhook().start();
    cluster
        .namespace_scope("moved")
        .run(&policy("Always"))
        .assert_evicted(MOVES as u64);
    report_gates(&operator);
    operator.terminate();

    // A run whose eviction is held keeps the webhook in force in its namespace.
    let proxy = Proxy::start(&cluster);
    let checkpoint = proxy.checkpoint();
    let _operator = cluster.operator().webhook().through(&proxy).start();
    cluster.namespace_scope("called").start_run(&policy("Never"));
    let _eviction = checkpoint.next();
    report_delay(&cluster);
}

fn report_gates(operator: &Operator) {
    let series = |name: &str| operator.metric(&format!("reseat_gate_duration_seconds_{name}"));
    let mut bounds = (0..12).map(|doublings| 0.005 * f64::from(1 << doublings));
    let longest = bounds.find(|bound| series(&format!("bucket{{le=\"{bound}\"}}")) == series("count"));
    println!(
        "{} gates stayed for {:.0} ms on average, and none for over {:.0} ms; {} of {MOVES} nominations held",
        series("count"),
        1000.0 * series("sum") / series("count"),
        1000.0 * longest.unwrap_or(f64::INFINITY),
        operator.metric("reseat_nominations_total{result=\"Held\"}"),
    );
}

/// The two namespaces take turns, so that both meet the same machine.
fn report_delay(cluster: &Cluster) {
    let pods = ["not-called", "called"].map(|namespace| {
        let owner =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": "owner"}});
        let uid = cluster.api().create(&owner)["metadata"]["uid"].take();
        let reference =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid, "controller": true});
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"namespace": namespace, "generateName": "bystander-", "ownerReferences": [reference]},
            "spec": {"schedulerName": "none", "containers": [{"name": "main", "image": "registry.example/app:1"}]},
        })
    });
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..PODS {
        for (pod, times) in pods.iter().zip(&mut times) {
            let start = Instant::now();
            cluster.api().create(pod);
            times.push(1000.0 * start.elapsed().as_secs_f64());
        }
    }
    let configuration = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/reseat";
    assert!(
        cluster.api().find(configuration).is_some(),
        "the webhook was removed too early"
    );
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    for (name, place) in [("median", PODS / 2), ("95th percentile", PODS * 95 / 100)] {
        let [without, with] = [times[0][place], times[1][place]];
        println!(
            "creating a pod, {name}: {without:.2} ms without the webhook, {with:.2} ms with it, {:.2} times as long",
            with / without
        );
    }
}
