//! reseat's own objects, and what holds for any file.

use super::*;
use crate::api::Mode;

/// The spec starts on line 5.
fn manifest(kind: &str, spec: &str) -> String {
    format!(
        "apiVersion: reseat.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: even, namespace: shop}}\nspec:\n{}",
        indent(spec, 2)
    )
}

fn policy(spec: &str) -> String {
    manifest("ClusterDeschedulingPolicy", spec)
}

const STRATEGIES: &str = "strategies: [{removeDuplicates: {}}]";

#[test]
fn a_policy_of_either_scope_loads() {
    assert_eq!(load(&policy(STRATEGIES)).unwrap().scope, PolicyScope::Cluster);
    let own = load(&manifest("DeschedulingPolicy", &format!("limits:\n{STRATEGIES}"))).unwrap();
    assert_eq!(
        (own.name.as_str(), own.scope),
        ("even", PolicyScope::Namespace(Some("shop".into())))
    );
}

#[test]
fn a_run_gives_its_inline_policy_and_the_stricter_mode() {
    let run = manifest("DeschedulingRun", &format!("dryRun: true\npolicy: {{{STRATEGIES}}}"));
    assert_eq!(load(&run).unwrap().spec.policy.mode, Mode::DryRun);
    assert_refused(
        &manifest("DeschedulingRun", "policyRef: {name: even}"),
        "only refers to its policy",
    );
}

#[test]
fn faults_name_the_line_the_field_and_the_cause() {
    for (spec, expected) in [
        (
            "limits: {totl: 3}",
            "5: spec.limits.totl: unknown key; did you mean total?",
        ),
        ("Mode: DryRun", "5: spec.Mode: unknown key; did you mean mode?"),
        ("schedule: '@daily'", "schedule belongs under spec.triggers"),
        (
            "mode: Dryrun",
            "5: spec.mode: \"Dryrun\" is not known here; did you mean DryRun?",
        ),
        (
            "limits: {total: '3'}",
            "5: spec.limits.total: \"3\" is not of type \"integer\"",
        ),
        ("limits: {total: -1}", "5: spec.limits.total: -1 is less than"),
        ("limits: {unavailablePerWorkload: 0}", "0 is less than the minimum of 1"),
        (
            "triggers: {interval: 5s}",
            "5: spec.triggers.interval: must be at least 1m",
        ),
        ("triggers: {interval: 1d}", "the largest unit is h"),
        (
            "triggers: {schedule: '61 * * * *'}",
            "5: spec.triggers.schedule: \"61 * * * *\" is not a five-field cron line",
        ),
        (
            "windows: [{schedule: never, duration: 1h}]",
            "5: spec.windows[0].schedule:",
        ),
        (
            "timeZone: Mars/Olympus",
            "5: spec.timeZone: \"Mars/Olympus\" is not an IANA time zone",
        ),
        (
            "scope: {namespaces: {include: [a], exclude: [b]}}",
            "5: spec.scope.namespaces: set include or exclude",
        ),
        (
            "scope: {podSelector: {matchLabels: {canary: true}}}",
            "put it in quotes",
        ),
    ] {
        assert_refused(&policy(&format!("{spec}\n{STRATEGIES}")), expected);
    }
    for (entry, expected) in [
        (
            "removeDuplicates:",
            "6: spec.strategies[0]: each entry of strategies needs exactly one strategy key",
        ),
        (
            "{removeDuplicates: {}, removeFailedPods: {}}",
            "exactly one strategy key",
        ),
        (
            "lowNodeUtilization: {thresholds: {cpu: 50.5}, targetThresholds: {cpu: 50}}",
            "no threshold may be above",
        ),
        (
            "highNodeUtilization: {thresholds: {example.com/gpu: 101}}",
            "thresholds.example.com/gpu: 101 is greater",
        ),
        ("removePodsHavingTooManyRestarts: {}", "needs podRestartThreshold"),
    ] {
        assert_refused(&policy(&format!("strategies:\n- {entry}")), expected);
    }
}

#[test]
fn a_namespaced_policy_is_told_what_only_a_cluster_one_has() {
    let text = manifest(
        "DeschedulingPolicy",
        &format!("scope: {{namespaces: {{include: [a]}}}}\n{STRATEGIES}"),
    );
    assert_refused(
        &text,
        "5: spec.scope.namespaces: unknown key; only ClusterDeschedulingPolicy",
    );
}

#[test]
fn a_misspelt_kind_or_group_is_not_passed_over() {
    assert_refused(
        &manifest("DeschedulingPolcy", STRATEGIES),
        "did you mean DeschedulingPolicy?",
    );
    assert_refused(&policy(STRATEGIES).replace("reseat.dev", "reseat.io"), "1: apiVersion:");
    assert_refused(&policy(STRATEGIES).replace("even", "Even"), "3: metadata.name:");
}

#[test]
fn validate_checks_every_object_and_passes_over_other_kinds() {
    let good = format!(
        "kind: Namespace\n---\n{}---\n---\n{}",
        policy(STRATEGIES),
        manifest("DeschedulingRun", "policyRef: {name: a}")
    );
    assert_eq!(
        validate(&good).unwrap().objects,
        ["ClusterDeschedulingPolicy/even", "DeschedulingRun/even"]
    );
    assert!(
        validate("kind: Deployment\nstrategies: of another chart")
            .unwrap()
            .objects
            .is_empty()
    );
    let bad = format!(
        "{}---\n{}",
        policy("strategies: []"),
        manifest("DeschedulingRun", "dryRun: true")
    );
    let lines: Vec<usize> = validate(&bad)
        .unwrap_err()
        .faults
        .iter()
        .map(|fault| fault.location.line())
        .collect();
    assert_eq!(lines, [5, 10]);
}

#[test]
fn only_one_policy_is_loaded() {
    assert_refused(
        &format!("{0}---\n{0}", policy(STRATEGIES)),
        "7: a second policy, after the one at line 1",
    );
    assert_refused("# nothing yet\n", "the file contains nothing");
}

#[test]
fn line_ends_comments_and_anchors_change_nothing() {
    let plain = policy(
        "strategies:\n- {removeDuplicates: {}, protect: {pvcs: true}}\n- {removeFailedPods: {}, protect: {pvcs: true}}",
    );
    let saved = policy(
        "strategies: # both\n- {removeDuplicates: {}, protect: &p {pvcs: yes}}\n- {removeFailedPods: {}, protect: {<<: *p}}",
    );
    assert_eq!(
        load(&saved.replace('\n', "\r\n")).unwrap().spec,
        load(&plain).unwrap().spec
    );
}

#[test]
fn broken_yaml_is_refused_with_its_line() {
    assert_refused("a: 1\nb: [\n  c: d: e\n", "not valid YAML");
    assert_refused(
        "a: 1\nb:\u{a0}2\nc: 3\n",
        "2: not valid YAML: the line has a no-break space",
    );
    assert_refused("a: 1\nb: 2\na: 3\n", "3: not valid YAML: duplicate");
}

#[test]
fn a_file_past_the_limits_is_refused() {
    let doubling: String = (1..40)
        .map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1))
        .collect();
    let check = move || {
        assert_refused(&format!("{}{}", "[".repeat(100), "]".repeat(100)), "64 levels");
        assert_refused(&format!("a0: &a0 x\n{doubling}"), "too large or too deep");
    };
    // Unoptimised, the parser needs the stack of a main thread to reach the limit.
    std::thread::Builder::new()
        .stack_size(8 << 20)
        .spawn(check)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn validate_refuses_what_cannot_work_and_the_other_commands_warn_of_it() {
    let misspelt = policy("strategies:\n- highNodeUtilization:\n    thresholds: {cpus: 20}");
    let expected = "7: spec.strategies[0].highNodeUtilization.thresholds.cpus: \
                    thresholds names \"cpus\", which is not a resource; did you mean cpu?";
    assert_eq!(validate(&misspelt).unwrap_err().faults[0].to_string(), expected);
    assert_eq!(load(&misspelt).unwrap().warnings[0].to_string(), expected);

    let harmful = "protect: {lastReadyReplicaInCleanUp: false}\nstrategies: [podLifeTime: {states: [Running]}]";
    assert_eq!(validate(&policy(harmful)).unwrap().warnings.len(), 2);
}

#[test]
fn reports_need_no_strategy() {
    assert!(validate(&manifest("DeschedulingRun", "policy: {reports: [PendingPods]}")).is_ok());
    assert_refused(
        &policy("mode: DryRun"),
        "at least one entry in `strategies`, or in `reports`",
    );
}
