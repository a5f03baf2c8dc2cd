use super::*;

/// Each lint as `path: reason`, with `warning` for one that is no problem.
fn lints(policy: &str) -> Vec<String> {
    let describe = |lint: Lint| {
        let kind = lint.problem.map_or("warning".to_owned(), |reason| reason.to_string());
        format!("{}: {kind}", lint.path.join("."))
    };
    let policy = serde_saphyr::from_str(policy).unwrap();
    of_policy(&policy).into_iter().map(describe).collect()
}

fn lints_of(strategy: &str) -> Vec<String> {
    lints(&format!("strategies: [{strategy}]"))
}

#[test]
fn only_a_name_that_no_resource_can_have_is_a_problem() {
    assert_eq!(
        lints_of("highNodeUtilization: {thresholds: {cpus: 20, memory: 20, nvidia.com/gpu: 5, hugepages-2Mi: 5}}"),
        ["strategies.0.highNodeUtilization.thresholds.cpus: UnknownResource"]
    );
}

#[test]
fn an_owner_that_owns_no_pod_is_a_problem_unless_the_real_one_is_listed_too() {
    let movable = |kinds: &str| {
        let strategies = "[removeDuplicates: {}, removePodsViolatingNodeTaints: {}]";
        lints(&format!(
            "{{protect: {{movableOwners: [{kinds}]}}, strategies: {strategies}}}"
        ))
    };
    for wrong in ["Deployment", "StatefulSet, Deployment", "replicasets"] {
        assert_eq!(movable(wrong), ["protect.movableOwners: UnknownOwnerKind"], "{wrong}");
    }
    for right in ["Deployment, ReplicaSet", "Deployment, '*'", "CloneSet"] {
        assert!(movable(right).is_empty(), "{right}");
    }
    assert_eq!(
        lints_of("removeFailedPods: {excludeOwnerKinds: [CronJob]}"),
        ["strategies.0.removeFailedPods.excludeOwnerKinds: warning"]
    );
}

#[test]
fn a_scope_or_a_taint_that_can_match_nothing_is_a_problem() {
    let scoped = |outer: &str, inner: &str| {
        lints(&format!(
            "{{scope: {{{outer}}}, strategies: [{{removeDuplicates: {{}}, scope: {{{inner}}}}}]}}"
        ))
    };
    let disjoint = scoped("namespaces: {exclude: [shop]}", "namespaces: {include: [shop]}");
    assert_eq!(disjoint, ["strategies.0.scope.namespaces: InvalidScope"]);
    assert!(scoped("namespaces: {include: [shop, bank]}", "namespaces: {include: [shop]}").is_empty());
    let contradictory = scoped(
        "podSelector: {matchLabels: {a: b}}",
        "podSelector: {matchLabels: {a: c}}",
    );
    assert_eq!(contradictory, ["strategies.0.scope.podSelector: InvalidScope"]);
    assert_eq!(
        scoped("namespaces: {exclude: [kube-*, '*-system']}", ""),
        ["scope.namespaces.exclude: warning"]
    );
    assert_eq!(
        lints_of("removePodsViolatingNodeTaints: {includedTaints: ['old=true:NoSchedule']}"),
        ["strategies.0.removePodsViolatingNodeTaints.includedTaints: InvalidTaint"]
    );
}

#[test]
fn a_clean_up_gets_a_warning_only_if_it_can_take_a_workload_down() {
    let renew = "podLifeTime: {maxPodLifeTimeSeconds: 60}";
    let unprotected = |strategy: &str| {
        lints_of(&format!(
            "{{{strategy}, protect: {{lastReadyReplicaInCleanUp: false}}}}"
        ))
    };
    assert!(lints_of(renew).is_empty());
    assert_eq!(unprotected(renew), ["strategies.0.podLifeTime: warning"]);
    assert_eq!(
        unprotected("removePodsHavingTooManyRestarts: {podRestartThreshold: 5}").len(),
        1
    );
    assert_eq!(
        lints_of(&format!("{{{renew}, protect: {{lastReadyReplica: false}}}}")).len(),
        1
    );
    for harmless in [
        "podLifeTime: {maxPodLifeTimeSeconds: 60, states: [Pending]}",
        "podLifeTime: {maxPodLifeTimeSeconds: 60, ownerKinds: {include: [Job]}}",
        "podLifeTime: {conditions: [{type: Ready, status: 'False'}]}",
        "removeFailedPods: {}",
    ] {
        assert!(unprotected(harmless).is_empty(), "{harmless}");
    }
    assert_eq!(
        lints_of("podLifeTime: {states: [Running]}"),
        ["strategies.0.podLifeTime.states: warning"]
    );
}

#[test]
fn settings_that_interception_ignores_get_a_warning() {
    let policy =
        "{limits: {total: 3, stableFor: 5s}, strategies: [{interceptEvictions: {}, protect: {minReplicas: 2}}]}";
    assert_eq!(
        lints(policy),
        ["limits.total: warning", "strategies.0.protect: warning"]
    );
}
