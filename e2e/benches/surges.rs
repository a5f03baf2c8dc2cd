//! The wall time of many directed surges, against what the pods' starts and the slow start alone require.

mod procfs;

use std::time::{Duration, Instant};

use reseat_e2e::*;

const SURGES: usize = 300;
const IN_FLIGHT: usize = 50;
const START: Duration = Duration::from_secs(5);
const PODS_PER_NODE: usize = 30;

/// If nothing but a start took time, two moves would be in flight at first, and one more for each that has worked.
fn least_time() -> Duration {
    let (mut moved, mut rounds) = (0, 0);
    while moved < SURGES {
        moved += IN_FLIGHT.min(2 + moved);
        rounds += 1;
    }
    START * rounds
}

fn main() {
    let cluster = Cluster::start();
    cluster.install_surge_and_nomination();
    for number in 0..SURGES / PODS_PER_NODE {
        let old = node(&format!("old{number}")).taint("retiring", "", "NoSchedule");
        cluster.add(vec![old, node(&format!("new{number}"))]);
    }
    let single = |number: usize| {
        let home = format!("old{}", number / PODS_PER_NODE);
        (deployment(&format!("moved/app{number}")).cpu("10m").memory("10Mi")).on([home.as_str()])
    };
    cluster.add((0..SURGES).map(single).collect::<Vec<_>>());
    cluster.reset_witness();
    cluster.kubelets().set_start_delay(START);
    let operator = cluster.operator().webhook().start();
    let scope = cluster.namespace_scope("moved");

    let (start, idle) = (Instant::now(), procfs::cpu_of(operator.pid()));
    let name = scope.start_run(&format!(
        "{{placement: {{steering: Nominate, surge: Always}}, limits: {{inFlight: {IN_FLIGHT}}}, \
         strategies: [removePodsViolatingNodeTaints: {{}}]}}"
    ));
    // Reading the whole run more often would take the API server's time from the moves.
    while !scope.get_run(&name).is_finished() {
        std::thread::sleep(Duration::from_millis(500));
    }
    let (took, least) = (start.elapsed().as_secs_f64(), least_time().as_secs_f64());

    scope.get_run(&name).assert_evicted(SURGES as u64);
    let witness = cluster.witness();
    let was_down = |number: &usize| witness.fewest_ready(&format!("moved/app{number}")) == 0;
    println!(
        "{SURGES} directed surges: {took:.1} s, {:.2} times the {least:.0} s that the starts and the slow start require",
        took / least
    );
    println!(
        "{} nominations held, and {} workloads were down; the operator took {:.1} s of CPU and {:.0} MiB",
        operator.metric("reseat_nominations_total{result=\"Held\"}"),
        (0..SURGES).filter(was_down).count(),
        procfs::cpu_of(operator.pid()) - idle,
        procfs::memory_of(operator.pid(), "VmHWM"),
    );
}
