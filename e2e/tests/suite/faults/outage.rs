//! No new pod can start, as when a registry is down.

use super::*;
use crate::scenes::ending;

const APPS: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];

/// Seven Deployments, each with two pods on a node that is being retired. Their new pods behave as `new_pods` says.
fn retiring(nodes: usize, new_pods: Behaviour) -> (Cluster, [String; 7]) {
    let cluster = Cluster::start();
    cluster.add_nodes(nodes);
    let workloads = APPS.map(|app| format!("shop/{app}"));
    cluster.add(
        workloads
            .each_ref()
            .map(|name| deployment(name).cpu("10m").spread([2]))
            .to_vec(),
    );
    cluster.kubectl("taint node n1 retiring=true:NoSchedule").succeeds();
    start_as(&cluster, &workloads, new_pods);
    (cluster, workloads)
}

fn start_as(cluster: &Cluster, workloads: &[String], behaviour: Behaviour) {
    workloads
        .iter()
        .for_each(|workload| cluster.kubelets().start_as(workload, behaviour));
}

/// Ends the back-off's wait, as the passing of ten minutes would.
fn let_back_off_pass(cluster: &Cluster) {
    let path = "/api/v1/namespaces/reseat-system/configmaps/reseat-memory";
    let mut memory: Value = serde_json::from_str(cluster.api().get(path)["data"]["memory.json"].text()).expect("JSON");
    memory["policies"]["/retire"]["until"] = json!(now(-1));
    cluster
        .api()
        .patch(path, json!({"data": {"memory.json": memory.to_string()}}));
}

#[test]
fn an_outage_costs_three_pods_and_then_the_policy_backs_off_and_tries_one() {
    let (cluster, workloads) = retiring(3, Behaviour::NeverStarts);
    let operator = cluster.operator().start();
    let scope = cluster.cluster_scope();
    let spec = |ready_timeout: &str| {
        format!(
            "{{triggers: {{interval: 1m}}, limits: {{readyTimeout: {ready_timeout}, workloadCooldown: 0s}},
               strategies: [removePodsViolatingNodeTaints: {{}}]}}"
        )
    };
    scope.apply_policy("retire", &spec("4s"));

    let first = wait_for("the first run to end", || {
        scope.runs().into_iter().find(Run::is_finished)
    });
    assert_eq!(ending(&first), ("Failed", "ReplacementsFailed"), "{first}");
    assert_eq!(
        (first.total("evicted"), cluster.witness().evictions.len()),
        (3, 3),
        "{first}"
    );
    assert!(
        first
            .message("Complete")
            .contains("3 of 3 replacements did not turn Ready"),
        "{first}"
    );

    // The back-off outlasts the operator, and binds `reseat run` as well.
    operator.restart();
    let policy = wait_for("the back-off", || {
        Some(scope.policy("retire")).filter(|policy| policy.condition("Ready")["reason"] == "BackingOff")
    });
    assert_eq!(policy.condition("Ready")["status"], "False");
    assert!(
        policy.condition("Ready")["message"].text().contains("single move"),
        "{policy}"
    );
    assert!(*policy["status"]["nextRunTime"].text() > *now(300), "{policy}");
    cluster.write(
        "policy.json",
        &scope.manifest("Policy", "retire", yaml(&spec("4s"))).to_string(),
    );
    let job = cluster.kubeconfig_of("reseat-system/reseat", cluster.api().url());
    let pass = Run(cluster
        .reseat("run --policy policy.json -o json")
        .env("KUBECONFIG", job)
        .json());
    assert_eq!(
        (ending(&pass), pass.total("evicted")),
        (("Succeeded", "BackingOff"), 0),
        "{pass}"
    );

    let retry = scope.run_policy("retire");
    assert_eq!(
        (ending(&retry), retry.total("evicted")),
        (("Failed", "ReplacementsFailed"), 1),
        "{retry}"
    );
    assert_eq!(scope.runs().len(), 2);

    // The registry is back.
    start_as(&cluster, &workloads, Behaviour::Healthy);
    for pod in workloads
        .iter()
        .flat_map(|workload| cluster.pods(workload))
        .filter(|pod| !pod.is_ready())
    {
        cluster.kubelets().turn(&pod.name(), Behaviour::Healthy);
    }
    scope.apply_policy("retire", &spec("5m"));
    let_back_off_pass(&cluster);
    operator.restart();
    let recovered = wait_for("a triggered run to succeed", || {
        scope
            .runs()
            .into_iter()
            .find(|run| run.is_finished() && run.phase() != "Failed")
    });
    assert_all_moved(&recovered, 10);
    wait_until("the back-off to end", || {
        !scope.policy("retire").condition("Ready")["message"]
            .text()
            .contains("failed")
    });
    assert_promises_kept(&cluster, &scope.runs(), |_| 1);
}

#[test]
fn a_run_starts_with_two_moves_and_grows_to_in_flight_but_pods_that_are_down_go_at_once() {
    let (cluster, _) = retiring(3, Behaviour::NeverReady);
    let _operator = cluster.operator().start();
    let scope = cluster.cluster_scope();
    let name = scope.start_run("{limits: {inFlight: 4}, strategies: [removePodsViolatingNodeTaints: {}]}");

    let unready = || -> Vec<Value> {
        let pods = cluster.api().list("/api/v1/namespaces/shop/pods").into_iter();
        pods.filter(|pod| pod.condition("Ready")["status"] == "False" && !pod.is_terminating())
            .collect()
    };
    // Each move that works makes room for two more, until four are in flight.
    for (worked, in_flight) in [2, 3, 4, 4].into_iter().enumerate() {
        let evictions = || cluster.witness().evictions.len();
        wait_until("the moves to start", || {
            unready().len() >= in_flight && evictions() >= worked + in_flight
        });
        holds_for(A_WHILE, "no more moves", || evictions() == worked + in_flight);
        cluster.kubelets().turn(&unready()[0].name(), Behaviour::Healthy);
    }
    cluster
        .api()
        .patch(&scope.path("Run", &name), json!({"spec": {"cancel": true}}));
    scope.wait_for_run(&name, "the stop", |run| run.message("Complete").contains("spec.cancel"));

    // Their replacements never turn Ready either, and the default readyTimeout outlasts the test.
    cluster
        .kubelets()
        .start_as("broken/web", Behaviour::Crashing { restarts: 20 });
    cluster.add(deployment("broken/web").cpu("10m").spread([0, 4, 4]));
    let policy = "strategies: [removePodsHavingTooManyRestarts: {podRestartThreshold: 5}]";
    cluster.namespace_scope("broken").run(policy).assert_evicted(8);
}

#[test]
fn runs_of_one_move_each_back_off_too() {
    let (cluster, _) = retiring(2, Behaviour::NeverStarts);
    let spec = "{limits: {total: 1, readyTimeout: 2s}, strategies: [removePodsViolatingNodeTaints: {}]}";
    cluster.write(
        "policy.json",
        &cluster
            .cluster_scope()
            .manifest("Policy", "retire", yaml(spec))
            .to_string(),
    );

    for expected in [
        ("Succeeded", "Succeeded"),
        ("Failed", "ReplacementsFailed"),
        ("Succeeded", "BackingOff"),
    ] {
        let run = Run(yaml(
            &cluster.reseat("run --policy policy.json -o json").output().stdout,
        ));
        assert_eq!(ending(&run), expected, "{run}");
    }
    assert_eq!(cluster.witness().evictions.len(), 2);
}
