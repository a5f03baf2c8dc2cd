use std::{collections::BTreeSet, time::Duration};

use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use reseat_e2e::*;

use super::{cluster_for_directed_moves, directed, goals, has_event};

const COSTS: &str = "nodeCosts: [perHour: 0.5]";

/// 40 nodes in three zones, about a third full. Gives each workload's name and replicas.
fn generate(cluster: &Cluster) -> Vec<(String, usize)> {
    let names: Vec<String> = (0..40).map(|number| format!("n{number}")).collect();
    let in_zone = |(number, name): (usize, &String)| node(name).zone(["a", "b", "c"][number % 3]);
    cluster.add(names.iter().enumerate().map(in_zone).collect::<Vec<_>>());

    let (mut dice, mut hosts) = (StdRng::seed_from_u64(1), Vec::new());
    let (mut workloads, mut sizes) = (Vec::new(), Vec::new());
    for number in 0..36 {
        let (app, replicas) = (format!("app{number}"), [1, 1, 2, 3, 4][number % 5]);
        if hosts.len() < replicas {
            hosts = names.clone();
            hosts.shuffle(&mut dice);
        }
        let term = format!("topologyKey: kubernetes.io/hostname, labelSelector: {{matchLabels: {{app: {app}}}}}");
        let rule = match number % 4 {
            0 => format!(
                "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{{term}}}]}}}}"
            ),
            _ => "{}".to_owned(),
        };
        let workload = deployment(&format!("shop/{app}")).cpu(&format!("{}m", 100 * dice.random_range(2..12)));
        workloads.push(workload.pod_spec(&rule).on(hosts.split_off(hosts.len() - replicas)));
        sizes.push((format!("shop/{app}"), replicas));
    }
    cluster.add(workloads);
    cluster.add(daemon_set("shop/agent").cpu("50m"));
    sizes
}

#[test]
fn forty_nodes_are_consolidated_with_no_dip_and_a_second_run_does_nothing() {
    let cluster = cluster_for_directed_moves();
    let workloads = generate(&cluster);
    let (operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    let consolidate = "consolidate: {minNodesPerZone: 3}";
    let dry = scope.run(&directed(consolidate, &format!("{COSTS}, mode: DryRun")));
    let subjects = |goals: Vec<&Value>| BTreeSet::from_iter(goals.iter().map(|goal| goal["subject"].text().to_owned()));
    let planned = subjects(goals(&dry, "Planned"));
    assert!(planned.len() >= 20, "{dry}");
    cluster.reset_witness();

    let name = scope.start_run(&directed(consolidate, COSTS));
    let run = wait_within(Duration::from_secs(300), "the run's end", || {
        Some(scope.get_run(&name)).filter(Run::is_finished)
    });

    run.assert_evicted(dry.total("planned"));
    assert_eq!(subjects(goals(&run, "Reached")), planned, "{run}");
    let (saving, nodes) = (&run["status"]["saving"], planned.len() as f64);
    assert_eq!(saving["achieved"], saving["planned"]);
    assert_eq!(saving["achieved"]["perMonth"].as_f64(), Some(nodes * 365.0));
    assert!(operator.reports(&format!(
        r#"reseat_goals_total{{kind="EmptyNode",outcome="Reached"}} {nodes}"#
    )));
    let witness = cluster.witness();
    for (workload, replicas) in &workloads {
        assert_eq!(witness.fewest_ready(workload), *replicas, "{workload}");
        assert!(
            cluster.pods(workload).iter().all(|pod| !planned.contains(pod.node())),
            "{workload}"
        );
    }

    let second = scope.run(&directed(consolidate, COSTS));
    assert!(
        second
            .assert_evicted(0)
            .strategy_message(0)
            .contains("no node can be emptied"),
        "{second}"
    );
}

#[test]
fn an_emptied_node_stays_empty_whatever_else_wants_to_fill_it() {
    let cluster = cluster_for_directed_moves();
    cluster.add_nodes(2);
    cluster.add(deployment("shop/web").cpu("800m").spread([3, 1]));
    let (operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    let keep_empty = directed("consolidate: {keepEmptyFor: 1h}", "protect: {replicaSpread: false}");
    let refused = scope.run(&keep_empty);
    assert!(refused.message("Complete").contains("config/steering"), "{refused}");
    cluster.install_steering();
    // It remembers a refused permission for some seconds.
    operator.restart();

    scope.run(&keep_empty).assert_evicted(1);
    assert_eq!(cluster.spread("shop/web"), [4, 0]);
    assert!(has_event(&cluster, "Node", "n2", "GoalReached"));
    let taints = cluster.taints();
    assert!(
        taints.len() == 1 && taints[0].contains("reseat.dev/keep-empty"),
        "{taints:?}"
    );

    // Neither the scheduler nor, after a restart, a policy that balances.
    cluster.add(deployment("shop/new").cpu("100m").replicas(2));
    assert_eq!(cluster.spread("shop/new"), [2, 0]);
    operator.restart();
    let balance = directed(
        "lowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 60}}",
        "",
    );
    scope.run(&balance).assert_evicted(0);
    assert_eq!(cluster.taints(), taints);

    // A node that is refilled all the same is not emptied again at once.
    cluster.add(deployment("shop/late").cpu("0").on(["n2"]));
    let again = scope.run(&keep_empty);
    let skipped = goals(again.assert_evicted(0), "Skipped");
    assert!(
        skipped
            .iter()
            .any(|goal| goal["subject"] == "n2" && goal["reason"] == "BackingOff"),
        "{again}"
    );

    cluster.reseat("undo").succeeds();
    assert_eq!(cluster.taints(), [""; 0]);
}

#[test]
fn a_goal_that_fails_halfway_is_given_up_with_what_it_cost() {
    let cluster = cluster_for_directed_moves();
    cluster.add_nodes(2);
    cluster.add(
        ["a", "b", "c"]
            .map(|app| deployment(&format!("shop/{app}")).on(["n1"]))
            .to_vec(),
    );
    cluster.add(pod("shop/bare").on(["n2"]));
    cluster.kubelets().start_as("shop/b", Behaviour::NeverReady);
    cluster.reset_witness();
    let (_operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());

    let run = scope.run(&directed(
        "consolidate: {}",
        &format!("{COSTS}, limits: {{inFlight: 1, readyTimeout: 5s}}"),
    ));

    let goal = goals(run.assert_evicted(1), "Abandoned")[0];
    assert_eq!((goal["subject"].text(), goal["moves"].count()), ("n1", 1), "{run}");
    assert!(goal["message"].text().contains("shop/b-"), "{run}");
    let saving = &run["status"]["saving"];
    assert_eq!(
        (saving["planned"]["nodes"].count(), saving["achieved"]["nodes"].count()),
        (1, 0)
    );
    assert_eq!(cluster.spread("shop/c"), [1, 0]);
    assert_eq!(cluster.witness().fewest_ready("shop/b"), 1);
    assert!(has_event(&cluster, "Node", "n1", "GoalAbandoned"));
}
