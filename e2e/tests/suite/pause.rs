//! The ConfigMap `reseat-pause` stops every run from starting a move.

use std::process::Stdio;
use std::time::Duration;

use reseat_e2e::*;

use crate::packaging::may;
use crate::scenes::{ending, hold_first_move, unbalanced};

const EVEN: &str = "strategies: [removeDuplicates: {}]";
/// Several times what the next eviction takes to follow when nothing stops it.
const A_WHILE: Duration = Duration::from_secs(2);

fn even_out(namespace: &str) -> String {
    format!("{{scope: {{namespaces: {{include: [{namespace}]}}}}, {EVEN}}}")
}

fn is_paused(run: &Run) -> bool {
    run.message("Complete")
        .contains("reseat-system/reseat-pause stops all moves")
}

#[test]
fn a_pause_holds_runs_of_both_scopes_until_the_resume() {
    let cluster = unbalanced(&["running", "tenant", "approved", "unread"]);
    let proxy = Proxy::start(&cluster);
    let operator = cluster.operator().through(&proxy).start();
    let (scope, tenant) = (cluster.cluster_scope(), cluster.namespace_scope("tenant"));
    scope.apply_policy("even", &even_out("running"));
    tenant.apply_policy("even", EVEN);
    let release = hold_first_move(&cluster, "running/web", || {
        scope.create_run("running", "policyRef: {name: even}")
    });

    // The administrator's context names no namespace, so this finds the installation.
    let paused = cluster.reseat("pause").succeeds();
    assert_eq!(
        paused,
        "paused: created ConfigMap reseat-pause in namespace reseat-system\n"
    );
    let reason = format!("outage\x1b[2J\n{}", "x".repeat(5000));
    assert!(
        cluster
            .reseat("pause --reason")
            .arg(reason)
            .succeeds()
            .starts_with("already paused")
    );
    assert!(
        cluster
            .reseat("pause -n reseat-system")
            .succeeds()
            .starts_with("already paused")
    );
    let shown = r#"(reason: "outage\u{1b}[2J\nxxx"#;
    let running = scope.wait_for_run("running", "the reason", |run| run.message("Complete").contains(shown));
    assert!(
        running.phase() == "Running" && running.message("Complete").len() < 500,
        "{running}"
    );
    release();

    tenant.create_run("new", "policyRef: {name: even}");
    assert_eq!(
        ending(&tenant.wait_for_run("new", "the pause", is_paused)),
        ("Pending", "Paused")
    );
    for scope in [&scope, &tenant] {
        wait_until("the policy to show the pause", || {
            scope.policy("even").condition("Paused")["message"]
                .text_or_empty()
                .contains(shown)
        });
    }
    assert!(operator.reports("reseat_paused 1"));
    assert!(operator.log().contains(shown) && !operator.log().contains('\x1b'));

    // Plans are still made, even for a policy whose run is paused, but an approval starts no move.
    tenant.create_run("dry", "{policyRef: {name: even}, dryRun: true}");
    assert_eq!(tenant.finished("dry").total("planned"), 2);
    let approving = cluster.namespace_scope("approved");
    let name = approving.start_run(&format!("{{mode: Approve, {EVEN}}}"));
    let plan = approving.wait_for_run(&name, "a plan", |run| run.phase() == "AwaitingApproval");
    let approval = json!({"spec": {"approvedPlan": plan["status"]["planId"]}});
    cluster.api().patch(&approving.path("Run", &name), approval);
    approving.wait_for_run(&name, "the pause", is_paused);

    operator.restart();
    holds_for(A_WHILE, "one eviction", || cluster.witness().evictions.len() == 1);
    assert!(cluster.reseat("resume").succeeds().starts_with("resumed"));
    assert!(cluster.reseat("resume").succeeds().starts_with("not paused"));
    for run in [
        scope.finished("running"),
        tenant.finished("new"),
        approving.finished(&name),
    ] {
        run.assert_evicted(2);
    }
    wait_until("the condition to go", || {
        tenant.policy("even").condition("Paused").is_null()
    });
    assert!(operator.reports("reseat_paused 0"));
    assert!(cluster.audit().iter().all(|request| request.code != 403));
    let started = |kind: &str, name: &str, reason: &str| {
        let events = cluster.events(kind, name);
        events.iter().filter(|event| event["reason"] == reason).count()
    };
    assert_eq!(
        started("ClusterDeschedulingRun", "running", "Started"),
        1,
        "after a restart"
    );
    assert_eq!(
        started("ClusterDeschedulingPolicy", "even", "RunStarted"),
        1,
        "after a restart"
    );

    // A switch that cannot be read might be on.
    proxy.on_request(|request| {
        if request.query.contains("reseat-pause") {
            Action::refuse(503, "ServiceUnavailable", "not now")
        } else {
            Action::Forward
        }
    });
    proxy.expire_watches("configmaps");
    wait_until("the operator to be unready", || {
        operator.get("/readyz").is_some_and(|(code, _)| code == 503)
    });
    let name = scope.start_run(&even_out("unread"));
    let waiting = scope.wait_for_run(&name, "the cause", |run| {
        run.message("Complete").contains("cannot tell whether")
    });
    assert_eq!(ending(&waiting), ("Pending", "WaitingForCluster"));
    proxy.on_request(|_| Action::Forward);
    scope.finished(&name).assert_evicted(2);
}

#[test]
fn without_the_right_to_read_the_switch_nothing_is_evicted_until_it_is_granted() {
    const RIGHT: &str = "reseat-pause exists: that needs the permission to list and watch it";
    let cluster = unbalanced(&["shop", "job"]);
    let role = "/apis/rbac.authorization.k8s.io/v1/namespaces/reseat-system/roles/reseat";
    let grant = |verbs: &[&str]| {
        let mut rules = cluster.api().get(role)["rules"].items().to_vec();
        let of_switch = rules
            .iter_mut()
            .find(|rule| rule["resourceNames"] == json!(["reseat-pause"]));
        of_switch.expect("a rule for the switch")["verbs"] = json!(verbs);
        cluster.api().patch(role, json!({"rules": rules}));
        wait_until("the role to be in force", || {
            ["list", "watch"].iter().all(|verb| {
                let action = format!("{verb} configmap/reseat-pause --namespace reseat-system");
                may(&cluster, OPERATOR_USER, &action) == verbs.contains(verb)
            })
        });
    };
    grant(&["get"]);
    let operator = cluster.operator().spawn();
    let scope = cluster.namespace_scope("shop");
    scope.apply_policy("even", EVEN);
    scope.create_run("waiting", "policyRef: {name: even}");

    let waiting = scope.wait_for_run("waiting", "the missing right, or its end", |run| {
        run.is_finished() || run.message("Complete").contains(RIGHT)
    });
    assert_eq!(ending(&waiting), ("Pending", "WaitingForCluster"));
    let ready = wait_for("the policy to name the right", || {
        let ready = scope.policy("even").condition("Ready").clone();
        ready["message"].text_or_empty().contains(RIGHT).then_some(ready)
    });
    assert_eq!(
        (ready["status"].text(), ready["reason"].text()),
        ("False", "PauseSwitchForbidden")
    );
    assert_eq!(operator.get("/readyz").map(|(code, _)| code), Some(503));
    scope.create_run("dry", "{policyRef: {name: even}, dryRun: true}");
    assert_eq!(scope.finished("dry").total("planned"), 2);

    // A listing alone would miss a later pause.
    grant(&["get", "list"]);
    let job = cluster.kubeconfig_of("reseat-system/reseat", cluster.api().url());
    let refusal = standalone(&cluster, "job").env("KUBECONFIG", job).fails();
    assert!(refusal.contains(RIGHT), "{refusal}");
    holds_for(A_WHILE, "no eviction", || cluster.witness().evictions.is_empty());

    grant(&["get", "list", "watch"]);
    scope.finished("waiting").assert_evicted(2);
    wait_until("the policy to be Ready", || {
        scope.policy("even").condition("Ready")["status"] == "True"
    });
    operator.wait_until_ready();
}

/// `reseat run` on one namespace, as the administrator, whose context is in `default`.
fn standalone(cluster: &Cluster, namespace: &str) -> Invocation {
    let policy = cluster
        .namespace_scope(namespace)
        .manifest("Policy", "even", yaml(EVEN));
    cluster.write("policy.json", &policy.to_string());
    cluster.reseat("run --policy policy.json -o json")
}

#[test]
fn reseat_run_obeys_a_pause_in_the_operators_namespace_and_in_its_own() {
    let cluster = unbalanced(&["shop", "forbidden"]);
    // No run has left a trace in `default` yet.
    let refusal = cluster.reseat("pause -n default").fails();
    assert!(refusal.contains("nothing was paused"), "{refusal}");
    for (namespace, flag) in [("reseat-system", ""), ("default", "--force")] {
        cluster
            .reseat(&format!("pause --reason outage --namespace {namespace} {flag}"))
            .succeeds();
        let run = Run(standalone(&cluster, "shop").json());
        assert_eq!(ending(run.assert_evicted(0)), ("Succeeded", "StoppedByPause"));
        let expected = format!("ConfigMap {namespace}/reseat-pause stops all moves (reason: \"outage\")");
        assert_eq!(run.message("Complete"), expected);
        cluster.reseat(&format!("resume --namespace {namespace}")).succeeds();
    }

    let (printed, log) = (cluster.write("run.json", ""), cluster.write("run.log", ""));
    let file = |path| Stdio::from(std::fs::File::create(path).expect("a file"));
    let mut command = standalone(&cluster, "shop").into_command();
    command.stdout(file(&printed)).stderr(file(&log));
    let mut child = None;
    let release = hold_first_move(&cluster, "shop/web", || child = command.spawn().ok());
    cluster.reseat("pause").succeeds();
    let read = |path| std::fs::read_to_string(path).expect("its output");
    wait_until("the pause to be noticed", || read(&log).contains("paused: "));
    release();
    assert_eq!(child.expect("a process").wait().expect("its end").code(), Some(0));
    let run = Run(yaml(&read(&printed)));
    assert_eq!(ending(run.assert_evicted(1)), ("Succeeded", "StoppedByPause"));
    assert_eq!(cluster.witness().evictions.len(), 1);
    assert!(
        cluster
            .api()
            .find("/api/v1/namespaces/default/configmaps/reseat-memory")
            .is_some()
    );
    cluster.reseat("resume").succeeds();

    let job = cluster.kubeconfig_of("reseat-system/reseat", cluster.api().url());
    let elsewhere = standalone(&cluster, "forbidden").words("--operator-namespace kube-system");
    let output = elsewhere.env("KUBECONFIG", job).output();
    assert!(output.succeeded(), "{output}");
    assert!(
        output
            .stderr
            .contains("a pause in namespace kube-system will not stop this run"),
        "{output}"
    );
    assert_eq!(cluster.witness().evictions_of("forbidden/web"), 2);
}
