//! What interception costs: the delay that the webhook adds to an eviction, and the time that a drain takes.

mod fleet;

use std::{
    collections::HashSet,
    thread,
    time::{Duration, Instant},
};

use fleet::{Fleet, Shape};
use reseat_e2e::*;

const NODES: usize = 1000;
const EVICTIONS: usize = 1000;
/// More than can be computed meanwhile.
const PLANS: usize = 100;
const SINGLES: usize = 50;
const START: Duration = Duration::from_secs(5);
/// The default of `limits.stableFor`.
const STABLE_FOR: Duration = Duration::from_secs(15);
/// A `preStop` sleep, and then a shutdown.
const STOP: Duration = Duration::from_secs(5);
const KUBECTL_RETRY: Duration = Duration::from_secs(5);

fn main() {
    report_delay();
    report_drain();
}

/// Pods of covered and of other namespaces take turns, so that both meet the same machine.
fn report_delay() {
    let fleet = Fleet {
        nodes: NODES,
        shape: Shape::Typical,
    };
    let cluster = Cluster::builder().api_server_only().stored(fleet.objects()).start();
    cluster.install_interception();
    let (operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    let is_covered = |pod: &Value| pod["metadata"]["namespace"].text().ends_with(['0', '2', '4', '6', '8']);
    // Each workload can spare one pod, so the API server carries all these evictions out.
    let mut workloads = HashSet::new();
    let is_first = |pod: &Value| workloads.insert(pod["metadata"]["ownerReferences"][0]["uid"].clone());
    let (covered, others): (Vec<_>, Vec<_>) = fleet.pods(0).filter(is_first).partition(is_covered);
    let namespaces: HashSet<&str> = covered.iter().map(|pod| pod["metadata"]["namespace"].text()).collect();
    let policy = json!({"scope": {"namespaces": {"include": namespaces}}, "strategies": [{"interceptEvictions": {}}]});
    scope.apply_policy("drains", &policy.to_string());
    scope.wait_until_ready("drains");

    // A policy's runs execute one after the other, with a pause that a long plan makes up for.
    scope.apply_policy(
        "pack",
        "{mode: DryRun, placement: {steering: Nominate}, strategies: [consolidate: {}]}",
    );
    let run = |number| scope.manifest("Run", &format!("pack-{number}"), json!({"policyRef": {"name": "pack"}}));
    let started = Instant::now();
    cluster.api().create_all(&Vec::from_iter((0..PLANS).map(run)));
    let mut times = [Vec::new(), Vec::new()];
    for pair in others.iter().zip(&covered).take(EVICTIONS) {
        for (pod, times) in [pair.0, pair.1].into_iter().zip(&mut times) {
            let start = Instant::now();
            cluster.evict(&pod.name()).expect("an admitted eviction");
            times.push(1000.0 * start.elapsed().as_secs_f64());
            // The API server's other work, such as its watches, would otherwise queue up behind the evictions.
            thread::sleep(Duration::from_millis(10));
        }
    }

    let planning = operator.metric("reseat_plan_duration_seconds_sum") / started.elapsed().as_secs_f64();
    println!(
        "{NODES} nodes, with a plan being computed for {:.0}% of the time",
        100.0 * planning
    );
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    for (name, percent) in [("median", 50), ("99th percentile", 99)] {
        let [without, with] = times.each_ref().map(|times| times[times.len() * percent / 100]);
        println!(
            "an eviction, {name}: {without:.2} ms without the webhook, {with:.2} ms with it, {:.2} ms more, {:.2} times as long",
            with - without,
            with / without
        );
    }
    let metrics = cluster.kubectl("get --raw /metrics").succeeds();
    let calls_within = |seconds: &str| -> f64 {
        let of_webhook = metrics.lines().filter(|line| {
            line.starts_with(
                "apiserver_admission_webhook_admission_duration_seconds_bucket{name=\"evictions.reseat.dev\"",
            ) && line.contains(&format!("le=\"{seconds}\""))
        });
        of_webhook
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
            .sum()
    };
    let (quick, all) = (calls_within("0.005"), calls_within("+Inf"));
    println!(
        "by the API server's own clock, {:.1}% of its {all} calls took at most 5 ms",
        100.0 * quick / all
    );
}

fn report_drain() {
    let cluster = Cluster::start();
    cluster.install_interception();
    cluster.add_nodes(3);
    let single = |number| deployment(&format!("shop/app{number}")).cpu("10m").on(["n1"]);
    cluster.add((0..SINGLES).map(single).collect::<Vec<_>>());
    cluster.kubelets().set_start_delay(START);
    cluster.kubelets().set_stop_delay(STOP);
    let (_operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    scope.apply_policy(
        "drains",
        "{limits: {stableFor: null}, strategies: [interceptEvictions: {}]}",
    );
    scope.wait_until_ready("drains");
    cluster.reset_witness();

    let start = Instant::now();
    cluster.kubectl("drain n1").succeeds();

    let (took, one_pod) = (start.elapsed(), START + STABLE_FOR + STOP);
    let witness = cluster.witness();
    let was_down = |number: &usize| witness.fewest_ready(&format!("shop/app{number}")) == 0;
    println!(
        "draining {SINGLES} single replicas: {:.1} s, or kubectl's 5 s and {:.2} times one pod's {} s; {} workloads were down",
        took.as_secs_f64(),
        took.saturating_sub(KUBECTL_RETRY).div_duration_f64(one_pod),
        one_pod.as_secs(),
        (0..SINGLES).filter(was_down).count()
    );
}
