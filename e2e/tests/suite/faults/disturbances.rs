//! The workload, or the run itself, changes under a run's hands.

use super::*;
use crate::scenes::ending;

#[test]
fn a_workload_whose_replacement_never_turns_ready_loses_no_further_pod() {
    let cluster = lopsided(&["shop"], 6);
    cluster.add(deployment("shop/healthy").cpu("10m").spread([3]));
    cluster.kubelets().start_as("shop/web", Behaviour::NeverReady);
    let _operator = cluster.operator().start();
    let scope = cluster.cluster_scope();
    let policy = even_out_within("shop", "readyTimeout: 12s");

    let run = scope.run(&policy);

    run.assert_evicted(3);
    let row = run
        .evictions()
        .iter()
        .find(|row| row["workload"] == "Deployment/web")
        .expect("its move");
    assert_eq!(row["outcome"], "NotReady", "{run}");
    let why = run
        .skipped_pods("BackingOff")
        .first()
        .map_or("", |skip| skip["message"].text());
    assert!(
        why.contains(row["replacement"].text()) && why.contains("readyTimeout"),
        "{run}"
    );
    assert_eq!(cluster.spread("shop/healthy"), [1, 1, 1]);

    let next = scope.run(&policy);
    assert!(next.assert_evicted(0).total("skipped") > 0, "{next}");
    assert_eq!(cluster.witness().evictions_of("shop/web"), 1);
    assert_promises_kept(&cluster, &[run, next], |_| 1);
}

/// What is done to each namespace's workload as its first pod is evicted, and how far that alone takes it below its peak.
const CHANGES: [(&str, &str, usize); 4] = [
    ("shrunk", "scale deployment web --replicas 4", 2),
    ("grown", "scale deployment web --replicas 9", 0),
    ("rolled", "set image deployment/web main=registry.example/app:2", 3),
    ("deleted", "delete deployment web", 6),
];

#[test]
fn a_workload_that_is_scaled_rolled_or_deleted_meanwhile_causes_no_miss() {
    let cluster = lopsided(&CHANGES.map(|case| case.0), 6);
    let proxy = Proxy::start(&cluster);
    let operator = cluster.operator().through(&proxy).start();
    let scope = cluster.cluster_scope();

    for (namespace, change, _) in CHANGES {
        let evictions = proxy.checkpoint();
        let name = scope.start_run(&even_out(namespace));
        evictions
            .next()
            .carry_out(|| drop(cluster.kubectl(change).words("--namespace").arg(namespace).succeeds()));
        drop(evictions);

        let run = scope.finished(&name);
        let misses = run.total("cameBack") + run.total("stranded") + run.skipped("BackingOff");
        assert_eq!((run.phase(), misses), ("Succeeded", 0), "{namespace}: {run}");
        assert!(
            run.evictions()
                .iter()
                .all(|row| matches!(row["outcome"].text(), "Moved" | "NotReplaced")),
            "{run}"
        );
    }

    assert_eq!(operator.metric("reseat_moves_in_flight"), 0.0);
    let own_doing = |workload: &str| {
        CHANGES
            .iter()
            .find(|case| workload.starts_with(case.0))
            .map_or(0, |case| case.2)
    };
    assert_promises_kept(&cluster, &scope.runs(), |workload| own_doing(workload) + 1);
}

#[test]
fn a_run_ends_cleanly_when_it_or_its_policy_or_its_namespace_is_deleted() {
    let namespaces = ["policy", "run", "namespace"];
    let cluster = lopsided(&namespaces, 6);
    let operator = cluster.operator().start();
    let (scope, tenant) = (cluster.cluster_scope(), cluster.namespace_scope("namespace"));
    // Each run then waits at its first move.
    namespaces.iter().for_each(|name| {
        cluster
            .kubelets()
            .start_as(&format!("{name}/web"), Behaviour::NeverReady)
    });
    scope.apply_policy("even", &even_out("policy"));
    scope.create_run("policy", "policyRef: {name: even}");
    scope.create_run("run", &format!("policy: {}", even_out("run")));
    tenant.create_run("namespace", "policy: {strategies: [removeDuplicates: {}]}");
    let waiting = |run: &Run| run.evictions().first().is_some_and(|row| row["to"].is_string());
    let [_, run, in_namespace] = [(&scope, "policy"), (&scope, "run"), (&tenant, "namespace")]
        .map(|(scope, name)| scope.wait_for_run(name, "its first move", waiting));
    assert!(is_steering(&cluster));

    cluster
        .kubectl("delete cdsp/even cdsr/run namespace/namespace --wait=false")
        .succeeds();
    wait_until("the deletions to be noticed", || {
        ["policy even was deleted", "the run was deleted"]
            .iter()
            .all(|cause| operator.log().contains(cause))
    });
    for name in ["policy/web", "run/web"] {
        cluster.kubelets().start_as(name, Behaviour::Healthy);
        wait_until("the replacement to start", || {
            cluster.pods(name).iter().all(|pod| pod["status"]["phase"] == "Running")
        });
        cluster
            .pods(name)
            .iter()
            .for_each(|pod| cluster.kubelets().turn(&pod.name(), Behaviour::Healthy));
    }

    let orphan = scope.finished("policy");
    assert_eq!(ending(&orphan), ("Cancelled", "PolicyDeleted"));
    wait_until("the namespace to go", || {
        cluster.api().find("/api/v1/namespaces/namespace").is_none()
    });
    wait_until("the moves to be settled", || {
        operator.metric("reseat_moves_in_flight") == 0.0
    });
    for outcome in ["CameBack", "Stranded"] {
        assert_eq!(
            operator.metric(&format!("reseat_prediction_misses_total{{outcome=\"{outcome}\"}}")),
            0.0
        );
    }
    // The deleted run holds on to no pod: another finishes its work.
    let successor = scope.run(&even_out("run"));
    assert_all_moved(&successor, 3);
    let budget = |workload: &str| if workload == "namespace/web" { 6 } else { 1 };
    assert_promises_kept(&cluster, &[orphan, run, in_namespace, successor], budget);
}
