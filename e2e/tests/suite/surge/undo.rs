//! Every cause for undoing a surge. None may cost a Ready pod, or leave anything behind.

use std::sync::atomic::{AtomicBool, Ordering};

use reseat_e2e::*;

use super::{DIRECTED, WEBHOOK_CONFIGURATION, assert_nothing_left, is_released, retire, retiring, side_by_side, web};

/// A tenant's run that has released the only pod of `web`, and waits for a replacement that is not Ready.
struct Surge<'a> {
    cluster: &'a Cluster,
    namespace: &'a str,
    scope: Scope<'a>,
    old: String,
    replacement: String,
}

impl<'a> Surge<'a> {
    fn start(cluster: &'a Cluster, namespace: &'a str, limits: &str) -> Self {
        let (scope, workload) = (cluster.namespace_scope(namespace), format!("{namespace}/web"));
        let old = cluster.pods(&workload)[0].name();
        cluster.kubelets().start_as(&workload, Behaviour::NeverReady);
        scope.apply_policy("retire", &retire(DIRECTED, limits));
        scope.create_run("move", "policyRef: {name: retire}");
        let has_started = |pod: &Value| pod.name() != old && pod["status"]["phase"] == "Running";
        let replacement = wait_for("the replacement", || {
            cluster.pods(&workload).into_iter().find(has_started)
        })
        .name();
        Self {
            cluster,
            namespace,
            scope,
            old,
            replacement,
        }
    }

    fn workload(&self) -> String {
        format!("{}/web", self.namespace)
    }

    fn kubectl(&self, line: &str) {
        self.cluster
            .kubectl(&format!("{line} --namespace {}", self.namespace))
            .succeeds();
    }

    fn let_new_pods_start(&self) {
        self.cluster.kubelets().start_as(&self.workload(), Behaviour::Healthy);
    }

    #[track_caller]
    fn assert_rolled_back(&self, phase: &str, reason: &str) -> &Self {
        assert_rolled_back(&self.scope.finished("move"), phase, reason);
        self
    }

    #[track_caller]
    fn assert_only_the_old_pod_is_left(&self) {
        wait_until(
            "only the old pod to be left",
            || matches!(&self.cluster.pods(&self.workload())[..], [pod] if pod.name() == self.old && !is_released(pod)),
        );
    }

    /// For a surge that its run tries again.
    #[track_caller]
    fn assert_moved_after(&self, reason: &str) {
        let run = self.scope.finished("move");
        let rows = run.assert_evicted(1).evictions();
        let story: Vec<_> = rows
            .iter()
            .map(|row| (row["outcome"].text(), row["rollback"]["reason"].text_or_empty()))
            .collect();
        assert_eq!(story, [("RolledBack", reason), ("Moved", "")], "{run}");
    }
}

#[track_caller]
fn assert_rolled_back(run: &Run, phase: &str, reason: &str) {
    let row = &run.evictions()[0];
    let found = (
        run.phase(),
        row["outcome"].text(),
        row["rollback"]["reason"].text_or_empty(),
    );
    assert_eq!(found, (phase, "RolledBack", reason), "{run}");
    assert_eq!((run.total("rolledBack"), run.total("evicted")), (1, 0), "{run}");
}

#[track_caller]
fn assert_never_down(cluster: &Cluster, namespaces: &[&str]) {
    let witness = cluster.witness();
    for namespace in namespaces {
        assert!(
            witness.fewest_ready(&format!("{namespace}/web")) >= 1,
            "{namespace} had no Ready pod"
        );
    }
}

fn with_single_replicas(builder: ClusterBuilder, namespaces: &[&str]) -> Cluster {
    let cluster = retiring(builder);
    cluster.add(namespaces.iter().map(|namespace| web(namespace)).collect::<Vec<_>>());
    cluster.reset_witness();
    cluster
}

#[test]
fn a_replacement_that_fails_in_any_way_is_rolled_back_and_its_workload_backs_off() {
    let cluster = with_single_replicas(Cluster::builder(), &["refused", "unready", "vetoed"]);
    let prefers_n2 = "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: \
                      {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n2]}]}}]}}";
    cluster.add(vec![
        web("no-node").requires("kubernetes.io/hostname", "n1"),
        web("no-help").on(["n2", "n2"]).pod_spec(prefers_n2),
    ]);
    let three = ["a", "b", "c"].map(|name| format!("outage/{name}"));
    cluster.add(three.iter().map(|name| deployment(name).on(["n1"])).collect::<Vec<_>>());
    for workload in three.iter().map(String::as_str).chain(["unready/web"]) {
        cluster.kubelets().start_as(workload, Behaviour::NeverStarts);
    }
    cluster
        .kubectl("label namespace refused pod-security.kubernetes.io/enforce=restricted")
        .succeeds();
    let _veto = EvictionVeto::start(&cluster, "vetoed", "not now");
    cluster.reset_witness();
    let operator = cluster.operator().webhook().start();

    let fails = |namespace: &str, policy: &str, reason: &str, words: &str| {
        let (scope, workload) = (cluster.namespace_scope(namespace), format!("{namespace}/web"));
        let names = || cluster.pods(&workload).iter().map(Json::name).collect::<Vec<_>>();
        let before = names();
        let run = scope.run(policy);
        assert_rolled_back(&run, "Succeeded", reason);
        assert!(
            run.evictions()[0]["rollback"]["message"].text().contains(words),
            "{run}"
        );
        assert_eq!(names(), before, "{run}");
        assert!(scope.run(policy).assert_evicted(0).skipped("BackingOff") > 0);
        assert_eq!(
            operator
                .metric(&format!("reseat_rollbacks_total{{reason=\"{reason}\"}}"))
                .min(1.0),
            1.0
        );
    };
    let brief = |placement| retire(placement, "readyTimeout: 10s");
    let unchecked = "{placement: {surge: Always, check: Fit}, strategies: [removeDuplicates: {}]}";
    side_by_side(&[
        &|| fails("refused", &brief(DIRECTED), "NotCreated", "admission"),
        &|| {
            fails(
                "no-node",
                &brief("surge: Always, check: None"),
                "Unschedulable",
                "found no node",
            )
        },
        &|| {
            fails(
                "no-help",
                unchecked,
                "WouldNotHelp",
                "the scheduler chose n2, where it runs now",
            )
        },
        &|| fails("unready", &brief(DIRECTED), "NotReady", "did not turn Ready"),
        &|| fails("vetoed", &retire(DIRECTED, ""), "EvictionRefused", "not now"),
        &|| {
            let run = cluster.namespace_scope("outage").run(&brief(DIRECTED));
            let end = (
                run.phase(),
                run.condition("Complete")["reason"].text(),
                run.total("rolledBack"),
            );
            assert_eq!(end, ("Failed", "RepeatedRollbacks", 3), "{run}");
        },
    ]);

    assert_never_down(&cluster, &["refused", "no-node", "no-help", "unready", "vetoed"]);
    assert!(cluster.witness().evictions.is_empty());
    assert_nothing_left(&cluster);
}

#[test]
fn a_surge_is_undone_when_its_run_is_stopped_paused_or_changed() {
    let namespaces = [
        "cancelled",
        "deleted",
        "late",
        "opted-out",
        "edited",
        "paused",
        "shut-down",
    ];
    let cluster = with_single_replicas(Cluster::builder(), &namespaces);
    let operator = cluster.operator().webhook().start();

    let undone = |namespace, limits, line: &str, phase, reason| {
        let surge = Surge::start(&cluster, namespace, limits);
        surge.kubectl(line);
        surge
            .assert_rolled_back(phase, reason)
            .assert_only_the_old_pod_is_left();
    };
    let cancel = r#"patch dsr move --type merge --patch {"spec":{"cancel":true}}"#;
    side_by_side(&[
        &|| undone("cancelled", "", cancel, "Cancelled", "RunStopped"),
        &|| undone("late", "runTimeout: 20s", "get dsr move", "Succeeded", "RunStopped"),
        &|| {
            undone(
                "opted-out",
                "",
                "annotate pods --all karpenter.sh/do-not-disrupt=true",
                "Succeeded",
                "OptedOut",
            )
        },
        &|| {
            let surge = Surge::start(&cluster, "deleted", "");
            surge.kubectl("delete dsr move");
            surge.assert_only_the_old_pod_is_left();
        },
        &|| {
            let surge = Surge::start(&cluster, "edited", "");
            surge.let_new_pods_start();
            surge.scope.apply_policy("retire", &retire("surge: Always", ""));
            surge.assert_moved_after("PolicyChanged");
        },
    ]);

    // On one of Karpenter's nodes, the released pod is kept from it until the undo.
    cluster
        .kubectl("label node n1 karpenter.sh/nodepool=general")
        .succeeds();
    let paused = Surge::start(&cluster, "paused", "");
    let is_kept = |pod: &Value| pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] == "true";
    assert!(cluster.pods("paused/web").iter().any(is_kept));
    cluster.reseat("pause").succeeds();
    paused.assert_only_the_old_pod_is_left();
    assert!(!cluster.pods("paused/web").iter().any(is_kept));
    assert_nothing_left(&cluster);
    paused.let_new_pods_start();
    cluster.reseat("resume").succeeds();
    paused.assert_moved_after("Paused");

    let shut_down = Surge::start(&cluster, "shut-down", "");
    assert!(operator.terminate().success());
    shut_down.assert_only_the_old_pod_is_left();
    assert_nothing_left(&cluster);
    shut_down.let_new_pods_start();
    operator.restart();
    shut_down.assert_moved_after("OperatorStopped");

    assert_never_down(&cluster, &namespaces);
    assert_nothing_left(&cluster);
}

#[test]
fn a_surge_is_undone_when_its_workload_changes_and_never_at_the_cost_of_a_ready_pod() {
    let namespaces = [
        "scaled-up",
        "paused",
        "rolled",
        "to-zero",
        "deleted",
        "orphaned",
        "frozen",
        "died",
    ];
    let cluster = with_single_replicas(Cluster::builder(), &namespaces);
    // This rollout takes the old ReplicaSet to zero at once, so giving the pod back would delete it.
    let hasty = "spec: {strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}}";
    cluster.add(vec![web("stuck").with(hasty), web("forced").with(hasty)]);
    cluster.reset_witness();
    let operator = cluster.operator().webhook().start();

    let changed = |namespace, line: &str| {
        let surge = Surge::start(&cluster, namespace, "");
        surge.let_new_pods_start();
        surge.kubectl(line);
        surge.assert_rolled_back("Succeeded", "WorkloadChanged");
        surge
    };
    let wait_for_pods =
        |surge: Surge<'_>, count| wait_until("the pods", || cluster.pods(&surge.workload()).len() == count);
    let roll = "set image deployment/web main=registry.example/app:2";
    side_by_side(&[
        &|| wait_for_pods(changed("scaled-up", "scale deployment/web --replicas 2"), 2),
        &|| wait_for_pods(changed("to-zero", "scale deployment/web --replicas 0"), 0),
        &|| wait_for_pods(changed("deleted", "delete deployment/web"), 0),
        &|| wait_for_pods(changed("rolled", roll), 1),
        &|| changed("paused", "rollout pause deployment/web").assert_only_the_old_pod_is_left(),
        &|| changed("orphaned", "delete deployment/web --cascade=orphan").assert_only_the_old_pod_is_left(),
        &|| {
            let surge = Surge::start(&cluster, "frozen", "");
            cluster.add(budget("frozen/web", "maxUnavailable: 0"));
            surge
                .assert_rolled_back("Succeeded", "EvictionRefused")
                .assert_only_the_old_pod_is_left();
        },
        &|| {
            let surge = Surge::start(&cluster, "died", "");
            cluster.api().delete(&pod_path(&surge.old));
            surge.assert_rolled_back("Succeeded", "OldPodGone");
            assert_eq!(cluster.pods("died/web")[0].name(), surge.replacement);
        },
        &|| {
            let surge = Surge::start(&cluster, "stuck", "readyTimeout: 15s");
            surge.kubectl(roll);
            let run = surge
                .assert_rolled_back("Succeeded", "WorkloadChanged")
                .scope
                .get_run("move");
            assert!(
                run.evictions()[0]["rollback"]["message"]
                    .text()
                    .contains("stays released"),
                "{run}"
            );
            let refusal = cluster.reseat("undo --namespace stuck --timeout 1s").output();
            assert!(
                !refusal.succeeded() && refusal.stdout.contains("unless you pass --force"),
                "{}",
                refusal.stdout
            );
            wait_until("the metric", || {
                operator.metric("reseat_unclaimed_released_pods") == 1.0
            });

            let new = cluster
                .pods("stuck/web")
                .into_iter()
                .find(|pod| pod.name() != surge.old);
            cluster
                .kubelets()
                .turn(&new.expect("the rollout's pod").name(), Behaviour::Healthy);
            wait_for_pods(surge, 1);
        },
    ]);

    assert_never_down(&cluster, &["scaled-up", "paused", "rolled", "orphaned", "stuck"]);
    assert!(cluster.witness().evictions.is_empty());
    assert_nothing_left(&cluster);

    // Only the user can decide that such a rollout does without the pod.
    let surge = Surge::start(&cluster, "forced", "readyTimeout: 5s");
    surge.kubectl(roll);
    surge.assert_rolled_back("Succeeded", "WorkloadChanged");
    let done = cluster.reseat("undo --namespace forced --force").succeeds();
    assert!(done.contains(&format!("{}: done: give it back", surge.old)), "{done}");
    wait_until("the old pod to go", || {
        cluster.api().find(&pod_path(&surge.old)).is_none()
    });
    assert_nothing_left(&cluster);
}

#[test]
fn after_a_kill_a_surge_is_resumed_or_swept_and_without_an_operator_one_command_undoes_it() {
    let namespaces = ["resumed", "excluded", "unclaimed", "cron", "ready", "gated"];
    let cluster = with_single_replicas(Cluster::builder(), &namespaces);
    let proxy = Proxy::start(&cluster);
    let operator = cluster.operator().webhook().through(&proxy).start();

    let [resumed, excluded, unclaimed] =
        ["resumed", "excluded", "unclaimed"].map(|namespace| Surge::start(&cluster, namespace, ""));
    operator.signals().kill();
    cluster.kubelets().turn(&resumed.replacement, Behaviour::Healthy);
    cluster.kubelets().turn(&excluded.replacement, Behaviour::Healthy);
    excluded.kubectl(r#"patch dsp retire --type merge --patch {"spec":{"protect":{"minReplicas":5}}}"#);
    unclaimed.kubectl("delete dsr move");
    operator.restart();
    let run = resumed.scope.finished("move");
    assert_eq!(
        run.assert_evicted(1).evictions()[0]["replacement"].text(),
        resumed.replacement.trim_start_matches("resumed/")
    );
    excluded
        .assert_rolled_back("Succeeded", "PolicyChanged")
        .assert_only_the_old_pod_is_left();
    unclaimed.assert_only_the_old_pod_is_left();

    // The operator dies for good as it is about to nominate one replacement, and another then turns Ready.
    let [cron, ready] = ["cron", "ready"].map(|namespace| Surge::start(&cluster, namespace, ""));
    let (signals, has_died) = (operator.signals(), AtomicBool::new(false));
    proxy.on_request(move |request| {
        if request.path.contains("/gated/pods/")
            && request.path.ends_with("/status")
            && !has_died.swap(true, Ordering::Relaxed)
        {
            signals.kill();
            return Action::DropRequest;
        }
        Action::Forward
    });
    cluster.namespace_scope("gated").start_run(&retire(DIRECTED, ""));
    operator.wait_for_exit();
    cluster.kubelets().turn(&ready.replacement, Behaviour::Healthy);

    // Even a `reseat run` that may not evict gives back its namespace's pods, once their claim has expired.
    let suspended = yaml(&retire("surge: Always", "").replacen('{', "{suspend: true, ", 1));
    cluster.write(
        "cron.yaml",
        &cron.scope.manifest("Policy", "cron", suspended).to_string(),
    );
    cron.kubectl(
        "annotate pods --selector reseat.dev/released --overwrite reseat.dev/claimed-until=2020-01-01T00:00:00Z",
    );
    cluster.reseat("run --policy cron.yaml").succeeds();
    cron.assert_only_the_old_pod_is_left();

    let plan = cluster.reseat("undo --dry-run").succeeds();
    assert!(
        plan.contains(&format!("{}: would give it back to its ReplicaSet", ready.old)),
        "{plan}"
    );
    assert!(
        plan.contains("would lift its scheduling gate") && plan.lines().count() == 3,
        "{plan}"
    );
    assert!(is_released(&cluster.api().get(&pod_path(&ready.old))));
    let done = cluster.reseat("undo").succeeds();
    assert!(done.contains(&format!("{}: done: give it back", ready.old)), "{done}");

    assert!(cluster.api().find(WEBHOOK_CONFIGURATION).is_none());
    ready.assert_only_the_old_pod_is_left();
    assert_nothing_left(&cluster);
    assert_never_down(&cluster, &namespaces);
    assert_eq!(cluster.reseat("undo").succeeds(), "no pod is released or gated\n");
}
