//! Replacements that turn Ready and do not stay so, or that their kubelet refuses.

use std::time::Duration;

use reseat_e2e::*;

use crate::{
    scenes::{assert_holds, ending},
    surge::{DIRECTED, assert_nothing_left, retire, retiring, side_by_side, web},
};

const DEFAULTS: &str = "stableFor: null";

/// Deployments `a`, `b` and so on, whose new pods crash this long after they turn Ready.
fn add_crashing(cluster: &Cluster, namespace: &str, count: usize, replicas: usize, after: Duration) -> Vec<String> {
    let names: Vec<String> = ('a'..).take(count).map(|app| format!("{namespace}/{app}")).collect();
    let workload = |name: &String| deployment(name).cpu("10m").spread([replicas]);
    cluster.add(names.iter().map(workload).collect::<Vec<_>>());
    (names.iter()).for_each(|name| cluster.kubelets().start_as(name, Behaviour::CrashesAfter(after)));
    names
}

#[test]
fn under_default_limits_replacements_that_crash_after_turning_ready_take_no_workload_down() {
    let cluster = retiring(Cluster::builder());
    let evicted_first = add_crashing(&cluster, "first", 5, 3, Duration::from_secs(10));
    let budgets = evicted_first.iter().map(|name| budget(name, "maxUnavailable: 1"));
    cluster.add(budgets.collect::<Vec<_>>());
    let surged = add_crashing(&cluster, "surged", 6, 1, Duration::from_secs(2));
    cluster.add(web("sound"));
    cluster.reset_witness();
    let _operator = cluster.operator().webhook().start();

    side_by_side(&[
        &|| {
            let run = cluster.namespace_scope("first").run(&retire("", DEFAULTS));
            assert_eq!(ending(&run), ("Failed", "ReplacementsFailed"), "{run}");
            assert_eq!((run.total("evicted"), run.total("moved")), (3, 0), "{run}");
        },
        &|| {
            let run = cluster.namespace_scope("surged").run(&retire(DIRECTED, DEFAULTS));
            assert_eq!(
                (ending(&run), run.total("evicted")),
                (("Failed", "RepeatedRollbacks"), 0),
                "{run}"
            );
            let message = run.evictions()[0]["rollback"]["message"].text();
            assert_holds(message, &["after it turned Ready", "CrashLoopBackOff"]);
        },
        &|| {
            let run = cluster.namespace_scope("sound").run(&retire(DIRECTED, DEFAULTS));
            assert_eq!(run.assert_evicted(1).total("moved"), 1, "{run}");
        },
    ]);

    let witness = cluster.witness();
    for (names, fewest) in [(evicted_first, 2), (surged, 1)] {
        assert!(
            names.iter().all(|name| witness.fewest_ready(name) >= fewest),
            "{witness:?}"
        );
    }
    assert_nothing_left(&cluster);
}

#[test]
fn replacements_that_crash_after_their_moves_have_worked_stop_the_run() {
    let cluster = retiring(Cluster::builder());
    let names: Vec<String> = ('a'..='f').map(|app| format!("shop/{app}")).collect();
    cluster.add(
        names
            .iter()
            .map(|name| deployment(name).on(["n1", "n2"]))
            .collect::<Vec<_>>(),
    );
    // The fourth move keeps the run going.
    cluster.kubelets().start_as(&names[3], Behaviour::NeverReady);
    let (_operator, scope) = (cluster.operator().start(), cluster.namespace_scope("shop"));
    let name = scope.start_run(&retire("", "stableFor: 1s, inFlight: 1"));
    let run = scope.wait_for_run(&name, "the fourth eviction", |run| {
        run.evictions().get(3).is_some_and(|row| row["to"].is_string())
    });
    assert_eq!(run.total("moved"), 3, "{run}");

    let replacement = |row: usize| format!("shop/{}", run.evictions()[row]["replacement"].text());
    (0..3).for_each(|row| {
        cluster
            .kubelets()
            .turn(&replacement(row), Behaviour::Crashing { restarts: 1 })
    });
    scope.wait_for_run(&name, "the breaker", |run| run.message("Complete").contains("crashed"));
    wait_until("the fourth replacement to start", || {
        cluster.api().get(&pod_path(&replacement(3)))["status"]["phase"] == "Running"
    });
    cluster.kubelets().turn(&replacement(3), Behaviour::Healthy);

    let run = scope.finished(&name);
    assert_eq!(ending(&run), ("Failed", "ReplacementsFailed"), "{run}");
    let outcomes: Vec<&str> = run.evictions().iter().map(|row| row["outcome"].text()).collect();
    assert_eq!(outcomes, ["NotReady", "NotReady", "NotReady", "Moved"], "{run}");
    wait_until("a warning on the workload", || {
        let events = cluster.events("Deployment", "a");
        (events.iter()).any(|event| event["note"].text().contains("crashed after its move had ended"))
    });
}

#[test]
fn a_surge_whose_pods_the_kubelet_refuses_is_undone_after_a_few_and_rollbacks_quote_the_kubelet() {
    let cluster = retiring(Cluster::builder());
    cluster.add(vec![web("refused"), web("unpulled")]);
    let refused = Behaviour::Refused {
        reason: "SysctlForbidden",
    };
    cluster.kubelets().start_as("refused/web", refused);
    cluster.kubelets().start_as("unpulled/web", Behaviour::NeverStarts);
    cluster.reset_witness();
    let _operator = cluster.operator().webhook().start();

    let quotes = |namespace: &str, limits, words| {
        let run = cluster.namespace_scope(namespace).run(&retire(DIRECTED, limits));
        assert_holds(run.evictions()[0]["rollback"]["message"].text(), &[words]);
        assert_eq!(cluster.witness().fewest_ready(&format!("{namespace}/web")), 1);
    };
    side_by_side(&[
        &|| quotes("refused", "", "the kubelet reports SysctlForbidden: Pod was rejected"),
        &|| quotes("unpulled", "readyTimeout: 8s", "the kubelet reports ImagePullBackOff"),
    ]);

    assert_nothing_left(&cluster);
    let pods = cluster.pods("refused/web");
    let failed = pods.iter().filter(|pod| pod["status"]["phase"] == "Failed").count();
    assert!((3..=15).contains(&failed), "{failed} pods have failed");
}
