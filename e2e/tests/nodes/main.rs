//! The chart on real kubelets, with real requests through moves. `make test-nodes` runs these tests.
//!
//! The script `sandbox` makes the namespaces, links and cgroups, runs a node's programs, and cleans up. The server and
//! the client in the pods are `src/bin/traffic.rs`.

mod cluster;
mod images;
mod scenario;

use reseat_e2e::*;

use crate::cluster::SYSCTL;
use crate::scenario::Scenario;

const VALUES: &str = "{surge: true, nomination: true, interception: true}";
const PRE_STOP: &str = "lifecycle: {preStop: {sleep: {seconds: 3}}}";
const MOVES: usize = 3;

/// Moves the one server back and forth, starting from node `first`, and gives the connections that each move failed.
fn failures_by_move(scenario: &Scenario, first: usize, make_move: impl Fn()) -> Vec<u64> {
    let mut failed = scenario.connections().failed;
    let mut failures = Vec::new();
    for source in (first..first + MOVES).map(|turn| turn % 2) {
        scenario.retire(source);
        make_move();
        scenario.wait_for_servers(1, 1 - source);
        let before = std::mem::replace(&mut failed, scenario.connections().failed);
        failures.push(failed - before);
    }
    failures
}

/// The limits are the defaults, but for the cooldown, which would allow only the first move.
fn surge(scenario: &Scenario) {
    let run = scenario.run("workloadCooldown: 0s");
    let row = &run.assert_evicted(1).evictions()[0];
    assert_eq!(
        (row["method"].text(), row["outcome"].text()),
        ("Surge", "Moved"),
        "{run}"
    );
}

fn median(mut counts: Vec<u64>) -> u64 {
    counts.sort_unstable();
    counts[counts.len() / 2]
}

fn rollback_messages(run: &Run) -> Vec<&str> {
    let rows = run.evictions().iter().filter(|row| row["outcome"] == "RolledBack");
    rows.map(|row| row["rollback"]["message"].text()).collect()
}

fn is_released(pod: &Value) -> bool {
    pod["metadata"]["ownerReferences"][0]["kind"] != "ReplicaSet"
}

#[test]
#[ignore = "needs real nodes: make test-nodes"]
fn a_server_with_a_pre_stop_sleep_loses_no_connection() {
    let scenario = Scenario::start(VALUES);
    scenario.serve(&[scenario.server("web").container(PRE_STOP)]);

    let failures = failures_by_move(&scenario, 0, || surge(&scenario));

    let all = scenario.connections();
    println!(
        "{} connections answered; failed in each surge: {failures:?}",
        all.answered
    );
    assert_eq!(all.failed, 0);
}

#[test]
#[ignore = "needs real nodes: make test-nodes"]
fn kubectl_drain_costs_a_single_replica_no_connection() {
    let scenario = Scenario::start(VALUES);
    scenario.serve(&[scenario.server("web").container(PRE_STOP)]);
    scenario.retire(0);
    scenario.intercept_evictions();

    let drain = format!("drain {} --pod-selector app=web --timeout 3m", scenario.node(0));
    let drained = scenario.kubectl(&drain).output();
    scenario.kubectl("uncordon").arg(scenario.node(0)).succeeds();

    assert!(drained.succeeded(), "{drained}");
    scenario.wait_for_servers(1, 1);
    let all = scenario.connections();
    println!("{} connections answered during the drain", all.answered);
    assert_eq!(all.failed, 0);
}

#[test]
#[ignore = "needs real nodes: make test-nodes"]
fn a_server_that_exits_at_once_loses_under_a_tenth_of_what_a_rolling_restart_does() {
    let scenario = Scenario::start(VALUES);
    scenario.serve(&[scenario.server("web")]);

    let surges = failures_by_move(&scenario, 0, || surge(&scenario));
    println!(
        "{} connections answered during the surges",
        scenario.connections().answered
    );
    let restarts = failures_by_move(&scenario, MOVES % 2, || {
        scenario.kubectl("rollout restart deployment/web").succeeds();
    });

    println!("failed connections in each surge: {surges:?}; in each rolling restart: {restarts:?}");
    // A rolling restart changes the endpoints twice in a row, and kube-proxy holds the second change back for a second.
    // A surge loses only what is sent while one change is on its way. Medians keep one stall from deciding the test.
    assert!(10 * median(surges) < median(restarts));
}

#[test]
#[ignore = "needs real nodes: make test-nodes"]
fn replacements_that_crash_fail_the_run_and_every_server_keeps_serving() {
    let scenario = Scenario::start(VALUES);
    let crash = json!({"env": [
        {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
        {"name": "CRASH_ON", "value": scenario.node(1)},
    ]});
    let server = |number: u8| scenario.server(&format!("web-{number}")).container(&crash.to_string());
    scenario.serve(&[1, 2, 3, 4, 5, 6].map(server));
    let originals = scenario.wait_for_servers(6, 0);
    scenario.retire(0);

    let run = scenario.run("");

    assert_eq!((run.phase(), run.total("evicted")), ("Failed", 0), "{run}");
    assert_eq!(run.condition("Complete")["reason"], "RepeatedRollbacks", "{run}");
    let quotes_kubelet = |message: &&str| message.contains("Error") || message.contains("CrashLoopBackOff");
    assert!(
        rollback_messages(&run).into_iter().filter(quotes_kubelet).count() >= 3,
        "{run}"
    );
    assert_eq!(scenario.wait_for_servers(6, 0), originals);
    // A replacement takes its share of the connections while it is Ready, and those fail when it crashes.
    let during = scenario.connections();
    println!("{} connections answered, {} failed", during.answered, during.failed);
    assert!(
        during.failed * 10 < during.answered,
        "more failed than the crashes explain"
    );
    assert_eq!(
        scenario.connections().failed,
        during.failed,
        "a Service does not answer"
    );
}

#[test]
#[ignore = "needs real nodes: make test-nodes"]
fn a_surge_is_undone_when_the_kubelet_refuses_the_replacement() {
    let scenario = Scenario::start(VALUES);
    let sysctl = format!("securityContext: {{sysctls: [{{name: {SYSCTL}, value: '1024'}}]}}");
    scenario.serve(&[scenario.server("web").pod_spec(&sysctl)]);
    let original = scenario.wait_for_servers(1, 0);
    scenario.retire(0);

    let run = scenario.run("");

    assert_eq!((run.total("evicted"), run.total("rolledBack")), (0, 1), "{run}");
    assert!(rollback_messages(&run)[0].contains("SysctlForbidden"), "{run}");
    assert_eq!(scenario.wait_for_servers(1, 0), original);
    assert_eq!(scenario.connections().failed, 0);
    let refused = scenario.pods().len() - 1;
    println!("the kubelet refused {refused} pods");
    assert!(refused <= 20);
}

#[test]
#[ignore = "needs real nodes: make test-nodes"]
fn uninstalling_in_the_middle_of_a_surge_leaves_no_released_pod() {
    let scenario = Scenario::start(VALUES);
    scenario.serve(&[scenario.server("web").container(PRE_STOP)]);
    let original = scenario.wait_for_servers(1, 0);
    scenario.retire(0);
    // Long enough that the surge cannot end by itself.
    scenario.start_run("stableFor: 5m");
    wait_until("a released pod and its Ready replacement", || {
        let pods = scenario.pods();
        pods.iter().any(is_released) && pods.iter().filter(|pod| pod.is_ready()).count() == 2
    });

    scenario.uninstall().succeeds();

    let pods = scenario.pods();
    assert!(!pods.iter().any(is_released), "{}", json!(pods));
    assert_eq!(scenario.wait_for_servers(1, 0), original);
    assert_eq!(scenario.connections().failed, 0);
}
