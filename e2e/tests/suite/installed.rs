//! The commands that read a cluster's policies and runs: `plan` and `explain` by name, `show` and `approve`. Also `show`
//! and `validate` on files.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;
use std::process::Stdio;

use reseat_e2e::*;

use crate::scenes::{add_tenant, assert_holds};

const APPROVE: &str = "{mode: Approve, strategies: [removeDuplicates: {}]}";

/// Starts a run of an installed policy, and waits until its plan is published.
fn waiting_run(scope: &Scope<'_>, name: &str, policy: &str) -> Run {
    scope.create_run(name, &format!("policyRef: {{name: {policy}}}"));
    scope.wait_for_run(name, "its plan", |run| run["status"]["phase"] == "AwaitingApproval")
}

/// Runs `reseat approve` on a terminal, which util-linux's `script` provides. Gives whether it succeeded, and its text.
fn approve_on_terminal(cluster: &Cluster, run: &str, answer: impl FnOnce() -> &'static str) -> (bool, String) {
    let script = (cluster.command(Path::new("script")).env("RESEAT", reseat_binary()))
        .words("--quiet --return /dev/null --command")
        .arg(format!("\"$RESEAT\" approve {run}"));
    let mut command = script.into_command();
    let mut child = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()).expect("script is installed");
    let (mut keys, mut screen) = (
        child.stdin.take().expect("a pipe"),
        child.stdout.take().expect("a pipe"),
    );
    let (mut text, mut byte) = (Vec::new(), [0]);
    while !text.ends_with(b"[y/N] ") && screen.read_exact(&mut byte).is_ok() {
        text.extend(byte);
    }
    writeln!(keys, "{}", answer()).expect("it waits for an answer");
    screen.read_to_end(&mut text).expect("the rest of its text");
    let succeeded = child.wait().expect("its exit code").success();
    (succeeded, String::from_utf8_lossy(&text).into_owned())
}

#[test]
fn installed_policies_are_planned_explained_approved_and_shown_by_an_administrator_and_by_a_tenant() {
    let cluster = Cluster::start();
    cluster.add_nodes(2);
    cluster.add(
        ["shop/web", "bank/web", "idle/web"]
            .map(|name| deployment(name).spread([2, 0]))
            .to_vec(),
    );
    add_tenant(&cluster, "shop");
    let explain = |workload: &str, flags: &str| {
        cluster.reseat(&format!("explain pod {} {flags}", cluster.pods(workload)[0].name()))
    };
    let unmanaged = explain("shop/web", "").output();
    assert_holds(&unmanaged.stderr, &["no policy is installed", "default policy"]);

    let (whole, shop) = (cluster.cluster_scope(), cluster.namespace_scope("shop"));
    let scope = "scope: {namespaces: {include: [shop, bank]}}";
    whole.apply_policy("even", &APPROVE.replacen("mode", &format!("{scope}, mode"), 1));
    shop.apply_policy("even", APPROVE);
    let _operator = cluster.operator().start();

    // A plan by name is the operator's plan, in either scope.
    let plan = |policy: &str| Run(cluster.reseat(&format!("plan -o json --policy {policy}")).json());
    let (all, own) = (waiting_run(&whole, "all", "even"), waiting_run(&shop, "own", "even"));
    assert_eq!([all.total("planned"), own.total("planned")], [2, 1]);
    for (policy, run) in [("even", &all), ("cdsp/even -n shop", &all), ("shop/even", &own)] {
        let planned = plan(policy);
        assert_eq!(planned["status"]["planId"], run["status"]["planId"], "{policy}");
        assert_eq!(planned["kind"], run["kind"]);
    }
    let fails = |line: &str| cluster.reseat(line).fails();
    assert_holds(&fails("plan --policy even -n shop"), &["cdsp/even or shop/even"]);
    assert_holds(
        &fails("nodes --policy odd"),
        &["not a file", "no ClusterDeschedulingPolicy odd"],
    );

    let answer = explain("shop/web", "-o json").json();
    let verdicts = answer["strategies"].items().iter();
    let verdicts: Vec<_> = verdicts
        .map(|result| json!([result["policy"], result["wouldEvict"]]))
        .collect();
    assert_eq!(verdicts, [json!(["even", true]), json!(["shop/even", true])]);
    let titles = [
        "ClusterDeschedulingPolicy even ! its mode is Approve",
        "DeschedulingPolicy shop/even",
    ];
    assert_holds(&explain("shop/web", "").succeeds(), &titles);
    assert_holds(&explain("idle/web", "").succeeds(), &["outside the scope of each"]);
    assert_holds(
        &explain("shop/web", "--policy dsp/even").succeeds(),
        &["would evict it"],
    );

    // Nothing is approved by default, nor in place of the run that was shown.
    let several = cluster.reseat("approve --yes").output();
    assert_holds(&several.to_string(), &["cdsr/all", "shop/own", "2 runs await approval"]);
    assert_holds(&fails("approve all"), &["pass --yes"]);
    let (approved, screen) = approve_on_terminal(&cluster, "all", || "");
    assert!(!approved && screen.contains(all.evicted()[0]), "{screen}");
    let (approved, screen) = approve_on_terminal(&cluster, "all", || {
        cluster.kubectl("delete cdsr all").succeeds();
        waiting_run(&whole, "all", "even");
        "y"
    });
    assert!(!approved && screen.contains("deleted or replaced"), "{screen}");
    assert!(whole.get_run("all")["spec"]["approvedPlan"].is_null());

    // A tenant cannot list nodes, so the operator plans for it.
    let tenant = |line: &str| cluster.reseat(line).words("--as tenant -n shop");
    assert_holds(&tenant("plan --policy even").fails(), &["forbidden", "--server-side"]);
    let planned = tenant("plan --policy even --server-side -o json").json();
    assert_eq!(planned["status"]["planId"], own["status"]["planId"]);
    assert_eq!(shop.runs().len(), 1);
    assert_holds(&tenant("approve cdsr/all --yes").fails(), &["forbidden"]);
    assert_holds(
        &tenant("approve --yes").succeeds(),
        &[own.evicted()[0], "Approved plan"],
    );
    shop.finished("own").assert_evicted(1);
    assert_holds(
        &tenant("approve own --yes").fails(),
        &["does not await approval", "Succeeded"],
    );

    let table = tenant("show --policy even -o wide").succeeds();
    assert_holds(&table, &[own.evicted()[0], "n1 -> n2 (Moved)"]);
    let stored = cluster.kubectl("get dsr,cdsr -A -o yaml").succeeds();
    assert_eq!(reseat("show -f - own -o wide").stdin(&stored).succeeds(), table);
    assert_eq!(
        tenant("show own -o json").json()["status"],
        shop.get_run("own")["status"]
    );

    // An edit that leaves the plan as it is does not void the answer.
    let (approved, screen) = approve_on_terminal(&cluster, "", || {
        cluster.kubectl("label cdsr all reviewed=yes").succeeds();
        "y"
    });
    assert!(approved, "{screen}");
    whole.finished("all").assert_evicted(1);
    assert_eq!(cluster.spread("bank/web"), [1, 1]);

    // The moves have left cooldowns, which an installed policy's plan obeys and a file's does not.
    cluster.kubectl("taint node n1 retiring=true:NoSchedule").succeeds();
    whole.apply_policy(
        "retire",
        &format!("{{{scope}, strategies: [removePodsViolatingNodeTaints: {{}}]}}"),
    );
    plan("retire").assert_skipped("Cooldown", 2);
    cluster.write("retire", &whole.policy("retire").to_string());
    assert_eq!(plan("retire").total("planned"), 2);
}

#[test]
fn the_runs_of_the_first_release_are_shown_and_their_text_stays_text() {
    let show = |line: &str| reseat(line).directory(&repository("e2e/tests/fixtures/release-0.1.0"));
    assert_holds(
        &show("show -f stored.json earlier -o wide").succeeds(),
        &["n1 -> n2 (Moved)", "Succeeded: evicted 1 pod"],
    );
    assert_holds(
        &show("show stored.json --policy even").succeeds(),
        &["Running: 1 evicted"],
    );
    assert_holds(
        &show("show snapshot-plan.json -o html").succeeds(),
        &["<h1>reseat: tidy</h1>"],
    );
    assert_holds(&show("show snapshot.json").fails(), &["found no DeschedulingRun"]);
    let deep = reseat("show -").stdin(&"- ".repeat(1000));
    assert_holds(&deep.fails(), &["deeper than the limit"]);
    for format in ["table", "wide", "html"] {
        let plan = |format| {
            show(&format!(
                "plan --policy snapshot-policy.yaml --snapshot snapshot.json -o {format}"
            ))
        };
        let shown = reseat(&format!("show - -o {format}")).stdin(&plan("yaml").succeeds());
        assert_eq!(shown.succeeds(), plan(format).succeeds());
    }

    fn add_markup(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(add_markup),
            Value::Object(fields) => {
                let is_text = |key: &str| !["kind", "phase", "outcome", "trigger", "type"].contains(&key);
                let texts = fields
                    .iter_mut()
                    .filter(|(key, _)| is_text(key) && !key.contains("Time"));
                texts.for_each(|(_, field)| add_markup(field));
            }
            Value::String(text) => text.push_str("\"><script>\x1b[2J\u{9b}\u{202e}"),
            _ => {}
        }
    }
    let mut run = show("show -f stored.json earlier -o json").json();
    add_markup(&mut run);
    for format in ["table", "wide", "html", "json", "yaml"] {
        let output = reseat(&format!("show - -o {format}")).stdin(&run.to_string()).output();
        let text = output.to_string();
        assert!(
            output.succeeded() && !text.contains(['\x1b', '\u{9b}', '\u{202e}']),
            "{text:?}"
        );
        assert_eq!(output.stdout.contains("<script>"), format != "html", "{text}");
    }
}

#[test]
fn a_folder_is_valid_despite_what_else_it_holds_until_a_policy_in_it_is_not() {
    let shipped = reseat("validate config").directory(&repository("")).succeeds();
    assert_holds(
        &shipped,
        &["config/gitops/tenants/shop/policy.yaml", "config/samples/run.yaml"],
    );

    let folder = tempfile::tempdir().expect("a temporary folder");
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).expect("room for a file");
    let validate = || reseat("validate .").directory(folder.path());
    let policy = fs::read_to_string(repository("config/samples/tenant.yaml")).expect("a sample");
    write(
        "template.yaml",
        &format!("{{{{- if .enabled }}}}\n{policy}{{{{- end }}}}\n"),
    );
    write("notes.yaml", "reseat: [");
    assert_holds(
        &validate().fails(),
        &["template.yaml is not checked", "found no policy"],
    );
    write("policy.yaml", &policy);
    assert_holds(&validate().succeeds(), &["policy.yaml: DeschedulingPolicy"]);
    write("typo.yaml", &policy.replace("strategies:", "stratgies:"));
    assert_holds(&validate().fails(), &["typo.yaml:", "did you mean strategies"]);
}
