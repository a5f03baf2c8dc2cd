//! Many runs that wait cost the API server few writes, and a namespace cannot pile them up without limit.

use std::collections::BTreeMap;

use reseat_e2e::*;

use crate::scenes::ending;

#[test]
fn of_300_runs_for_one_policy_100_wait_and_each_is_written_a_few_times() {
    let cluster = Cluster::builder().api_server_only().start();
    let (crowded, quiet) = (cluster.namespace_scope("crowded"), cluster.namespace_scope("quiet"));
    crowded.apply_policy("even", "strategies: [removeDuplicates: {}]");
    quiet.apply_policy("even", "{suspend: true, strategies: [removeDuplicates: {}]}");
    // The pause keeps the first run from ending while the others are created.
    cluster.reseat("pause").succeeds();
    let operator = cluster.operator().start();
    let run = |number| {
        crowded.manifest(
            "Run",
            &format!("run-{number:03}"),
            json!({"policyRef": {"name": "even"}}),
        )
    };
    cluster.api().create_all(&(0..300).map(run).collect::<Vec<_>>());

    let count = |expected: (&str, &str)| {
        let runs = crowded.runs();
        let written = runs.iter().filter(|run| !run.message("Complete").is_empty());
        written.filter(|run| ending(run) == expected).count()
    };
    // The first run waits only for the pause, so it does not count.
    wait_until("the runs past the cap to fail", || {
        (count(("Pending", "Paused")), count(("Failed", "TooManyRuns"))) == (101, 199)
    });
    let refused = crowded.get_run("run-299");
    assert!(
        refused.message("Complete").contains("at most 100 waiting runs"),
        "{refused}"
    );
    quiet.create_run("other", "policyRef: {name: even}");
    let other = quiet.wait_for_run("other", "a status", |run| !run.message("Complete").is_empty());
    assert_eq!(ending(&other), ("Pending", "Suspended"));

    operator.restart();
    cluster.reseat("resume").succeeds();
    wait_until("the last waiting run to end", || {
        operator.reports("reseat_runs_total{phase=\"Succeeded\"} 101")
    });
    assert_eq!(count(("Succeeded", "Succeeded")), 101);

    let mut patches = BTreeMap::<String, usize>::new();
    for request in cluster
        .audit()
        .into_iter()
        .filter(|request| request.resource == "deschedulingruns/status")
    {
        *patches.entry(request.object).or_default() += 1;
    }
    assert_eq!(patches.len(), 301);
    // Paused, WaitingForTurn, Running twice at most, and the end.
    assert!(patches.values().all(|count| *count <= 5), "{patches:?}");
}
