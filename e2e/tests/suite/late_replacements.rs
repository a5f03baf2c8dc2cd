//! Evictions whose replacement would come late or never, under the real StatefulSet, Job and quota controllers.

use std::time::Duration;

use reseat_e2e::*;

const RENEW: &str = "podLifeTime: {maxPodLifeTimeSeconds: 0}";
const EVICT_ONLY: &str = "descheduler.alpha.kubernetes.io/request-evict-only";
const IN_PROGRESS: &str = "descheduler.alpha.kubernetes.io/eviction-in-progress";

/// Gives the namespace a ResourceQuota that allows no more pods than it has.
pub fn fill_pod_quota(cluster: &Cluster, namespace: &str) {
    let path = format!("/api/v1/namespaces/{namespace}");
    let pods = cluster.api().list(&format!("{path}/pods")).len().to_string();
    cluster
        .kubectl(&format!("create quota pods --hard pods={pods} --namespace {namespace}"))
        .succeeds();
    wait_until("the quota to count the pods", || {
        cluster.api().get(&format!("{path}/resourcequotas/pods"))["status"]["used"]["pods"] == pods
    });
}

#[track_caller]
fn assert_says(run: &Run, reason: &str, words: &str) {
    let mut skipped = run.skipped_pods(reason).iter();
    assert!(skipped.any(|pod| pod["message"].text().contains(words)), "{run}");
}

#[test]
fn a_stateful_sets_pod_stays_while_a_lower_ordinal_is_not_ready() {
    let cluster = Cluster::start();
    cluster.add_nodes(2);
    cluster.add(stateful_set("shop/db").replicas(3));
    cluster
        .kubelets()
        .turn("shop/db-0", Behaviour::Crashing { restarts: 3 });
    let (operator, scope) = (cluster.operator().start(), cluster.namespace_scope("shop"));
    let only = |pods: &str| {
        let selector = format!(
            "{{matchExpressions: [{{key: statefulset.kubernetes.io/pod-name, operator: In, values: [{pods}]}}]}}"
        );
        format!("{{scope: {{podSelector: {selector}}}, limits: {{unavailablePerWorkload: 3}}, strategies: [{RENEW}]}}")
    };

    let run = scope.run(&only("db-2"));
    assert_says(run.assert_evicted(0), "OrderedStatefulSet", "while db-0 is not Ready");

    cluster.kubelets().turn("shop/db-0", Behaviour::Healthy);
    operator.restart();
    cluster.reset_witness();
    scope.run(&only("db-0, db-1, db-2")).assert_evicted(3);
    assert_eq!(cluster.witness().most_down("shop/db"), 1);
}

#[test]
fn no_eviction_fails_a_job_unless_the_entry_allows_it() {
    let cluster = Cluster::start();
    cluster.add_nodes(1);
    let ignoring =
        "podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: 'True'}]}]}";
    cluster.add(vec![
        job("once/report").with("spec: {backoffLimit: 0}"),
        job("twice/report").replicas(3).with("spec: {backoffLimit: 1}"),
        job("ignores/report").with(&format!("spec: {{backoffLimit: 0, {ignoring}}}")),
    ]);
    let _operator = cluster.operator().start();
    let policy =
        |protect: &str| format!("{{limits: {{readyTimeout: 15s}}, strategies: [{{{RENEW}, protect: {{{protect}}}}}]}}");
    let status = |namespace: &str| {
        cluster
            .api()
            .get(&format!("/apis/batch/v1/namespaces/{namespace}/jobs/report"))
    };
    let has_failed = |namespace: &str| status(namespace).condition("Failed")["status"] == "True";
    let [once, twice, ignores] = ["once", "twice", "ignores"].map(|namespace| cluster.namespace_scope(namespace));

    let started = [&twice, &ignores].map(|scope| scope.start_run(&policy("")));
    assert_says(
        once.run(&policy("")).assert_evicted(0),
        "WouldFailJob",
        "Job/report, whose backoffLimit is 0",
    );
    assert!(!has_failed("once"));
    let allowed = once.start_run(&policy("lastJobAttempt: false"));
    wait_until("the Job to fail", || has_failed("once"));

    twice
        .finished(&started[0])
        .assert_evicted(1)
        .assert_skipped("WouldFailJob", 2);
    ignores.finished(&started[1]).assert_evicted(1);
    assert_eq!(status("twice")["status"]["failed"], 1);
    assert!(!has_failed("twice") && !has_failed("ignores"));
    let run = once.finished(&allowed);
    assert!(
        run.evictions()[0]["why"].text().contains("would fail Job/report"),
        "{run}"
    );
}

#[test]
fn a_full_quota_rules_out_a_surge_and_a_move_that_needs_the_old_pod_to_linger() {
    let cluster = Cluster::builder().controller("resourcequota").start();
    cluster.install_component("surge");
    cluster.add(vec![
        node("n1").cpu("8"),
        node("n2").cpu("4").taint("spot", "yes", "PreferNoSchedule"),
    ]);
    // Only the old pod's host port keeps a replacement off n1.
    let listening = |name: &str, port: u32| {
        deployment(name)
            .on(["n1"])
            .container(&format!("ports: [{{containerPort: {port}, hostPort: {port}}}]"))
    };
    cluster.add(vec![
        listening("full/web", 80),
        listening("scoped/web", 81),
        deployment("over/web").spread([2]),
    ]);
    fill_pod_quota(&cluster, "full");
    for quota in [
        "--hard pods=1 --namespace over",
        "--hard pods=0 --scopes BestEffort --namespace scoped",
    ] {
        cluster.kubectl(&format!("create quota pods {quota}")).succeeds();
    }
    for namespace in ["over", "scoped"] {
        let path = format!("/api/v1/namespaces/{namespace}/resourcequotas/pods");
        wait_until("the quota's status", || {
            !cluster.api().get(&path)["status"]["used"].is_null()
        });
    }
    let _operator = cluster.operator().start();
    let run = |namespace: &str, rest: &str| {
        cluster
            .namespace_scope(namespace)
            .run(&format!("{{strategies: [{RENEW}], {rest}}}"))
    };

    assert_says(
        run("over", "").assert_evicted(0),
        "ResourceQuota",
        "has 2 of 1 pods in use",
    );
    assert_says(
        run("full", "placement: {surge: Always}").assert_evicted(0),
        "LastReadyReplica",
        "no room for a second pod",
    );
    assert_eq!(
        run("scoped", "placement: {surge: Always}")
            .assert_evicted(1)
            .evictions()[0]["method"],
        "Surge"
    );

    let late = run("full", "protect: {lastReadyReplicaInCleanUp: false}");
    let row = &late.assert_evicted(1).evictions()[0];
    assert_eq!(
        (&row["predicted"], &row["to"]),
        (&json!(["n1"]), &json!("n1")),
        "{late}"
    );
}

/// Pods of a controller that Kubernetes does not know, each with a budget that allows no disruption.
fn virtual_machine(number: usize, name: &str, node: &str) -> Workload {
    let owner = format!(
        "{{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, name: vm{number}, uid: vm{number}, controller: true}}"
    );
    let pod = pod(&format!("vms/{name}")).on([node]).label("machine", "virtual");
    pod.annotation(EVICT_ONLY, "")
        .with(&format!("metadata: {{ownerReferences: [{owner}]}}"))
}

#[test]
fn an_eviction_that_starts_a_migration_is_counted_and_followed_as_a_move() {
    let cluster = Cluster::start();
    cluster.add_nodes(2);
    cluster.add(
        (0..6)
            .map(|number| virtual_machine(number, &format!("vm{number}"), "n1"))
            .collect::<Vec<_>>(),
    );
    cluster.add(budget("vms/vm0", "minAvailable: 1"));
    cluster.kubectl("taint node n1 retired=yes:NoSchedule").succeeds();
    let (evacuator, operator, scope) = (
        Evacuator::start(&cluster),
        cluster.operator().start(),
        cluster.namespace_scope("vms"),
    );
    let policy = |limits: &str| {
        let protect = "{movableOwners: [VirtualMachineInstance], lastReadyReplica: false}";
        format!("{{protect: {protect}, limits: {{{limits}}}, strategies: [removePodsViolatingNodeTaints: {{}}]}}")
    };
    let announce = |pod: &str| {
        cluster
            .api()
            .patch(&pod_path(pod), json!({"metadata": {"annotations": {IN_PROGRESS: ""}}}))
    };

    let name = scope.start_run(&policy("total: 1"));
    scope.wait_for_run(&name, "the evacuation", |run| {
        run.evictions().iter().any(|row| row["outcome"] == "Evicting")
    });
    announce("vms/vm0");
    operator.restart();
    cluster.add(virtual_machine(0, "vm0-target", "n2"));
    holds_for(Duration::from_secs(1), "the run to wait for the old pod", || {
        !scope.get_run(&name).is_finished()
    });
    cluster.api().patch(
        &(pod_path("vms/vm0") + "/status"),
        json!({"status": {"phase": "Succeeded"}}),
    );
    let run = scope.finished(&name);
    let row = &run.assert_evicted(1).assert_skipped("LimitReached", 5).evictions()[0];
    assert_eq!(
        [&row["outcome"], &row["replacement"], &row["to"]],
        ["Moved", "vm0-target", "n2"],
        "{run}"
    );
    assert_eq!(evacuator.migrations(), ["vms/vm0"]);

    // This migration outlasts its run, and uses up the limit of the next.
    let name = scope.start_run(&policy("total: 1, readyTimeout: 10s"));
    wait_until("a second migration", || evacuator.migrations().len() == 2);
    announce("vms/vm1");
    assert_eq!(scope.finished(&name).evictions()[0]["outcome"], "NotReplaced");
    let next = scope.run(&policy("total: 1"));
    assert_says(next.assert_evicted(0), "LimitReached", "evacuations in progress");
    assert_eq!(evacuator.migrations().len(), 2);
}
