//! OpenShift's KubeDescheduler and Deckhouse's Descheduler.

use super::*;

fn openshift(profiles: &str, rest: &str) -> String {
    format!(
        "apiVersion: operator.openshift.io/v1\nkind: KubeDescheduler\nspec:\n  profiles: [{profiles}]\n{}",
        indent(rest, 2)
    )
}

fn deckhouse(version: &str, name: &str, spec: &str) -> String {
    format!(
        "apiVersion: deckhouse.io/{version}\nkind: Descheduler\nmetadata: {{name: {name}}}\n{}---\n",
        under("spec:", spec)
    )
}

fn each(percent: u32) -> Value {
    json!({"cpu": percent, "memory": percent, "pods": percent})
}

#[test]
fn openshift_only_predicts_and_spares_claims_unless_told_otherwise() {
    assert_imports(
        &openshift(
            "TopologyAndDuplicates",
            "deschedulingIntervalSeconds: 1800\nlogLevel: Debug",
        ),
        json!({"/mode": "DryRun", "/triggers/interval": "30m", "/protect/pvcs": true, "/protect/localStorage": null}),
    );
    assert_imports(
        &openshift(
            "EvictPodsWithPVC, TopologyAndDuplicates, EvictPodsWithLocalStorage",
            "mode: Automatic\nevictionLimits: {total: 7, node: 2}",
        ),
        json!({"/mode": null, "/limits": {"total": 7, "perNode": 2}, "/protect/pvcs": null, "/protect/localStorage": "None"}),
    );
    assert_imports(
        &openshift("AffinityAndTaints", "managementState: Removed"),
        json!({"/suspend": true}),
    );
}

#[test]
fn openshifts_profiles_take_their_customizations() {
    let custom = "profileCustomizations: {podLifetime: 2h, thresholdPriority: 100, devLowNodeUtilizationThresholds: High, devHighNodeUtilizationThresholds: Minimal}";
    let restarts =
        json!({"removePodsHavingTooManyRestarts": {"podRestartThreshold": 100, "includingInitContainers": true}});
    let low = |low, target| json!({"lowNodeUtilization": {"thresholds": each(low), "targetThresholds": each(target)}});
    let spread =
        json!({"removePodsViolatingTopologySpreadConstraint": {"constraints": ["DoNotSchedule", "ScheduleAnyway"]}});
    for (profile, rest, expected) in [
        (
            "LifecycleAndUtilization",
            custom,
            json!([{"podLifeTime": {"maxPodLifeTimeSeconds": 7200}}, restarts, low(40, 70)]),
        ),
        ("LongLifecycle", "", json!([restarts, low(20, 50)])),
        (
            "CompactAndScale",
            custom,
            json!([{"highNodeUtilization": {"thresholds": each(10)}}]),
        ),
        (
            "SoftTopologyAndDuplicates",
            "",
            json!([spread, {"removeDuplicates": {}}]),
        ),
    ] {
        assert_imports(&openshift(profile, rest), json!({"/strategies": expected}));
    }
    assert_imports(
        &openshift("AffinityAndTaints", custom),
        json!({"/protect/priorityThreshold/value": 100}),
    );
}

#[test]
fn openshifts_own_namespaces_are_spared() {
    let resource = openshift("LongLifecycle", "profileCustomizations: {namespaces: {excluded: [db]}}");
    let exclude = ["db", "hypershift", "kube-system", "openshift", "openshift-*"];
    assert_imports(&resource, json!({"/scope": {"namespaces": {"exclude": exclude}}}));
    assert_imports(
        &resource.replace("excluded", "included"),
        json!({"/scope": {"namespaces": {"include": ["db"]}}}),
    );
}

#[test]
fn what_openshift_would_not_run_or_reseat_cannot_is_refused() {
    let custom = |text: &str| openshift("LongLifecycle", &format!("profileCustomizations: {{{text}}}"));
    for (text, expected) in [
        (
            openshift("KubeVirtRelieveAndMigrate", ""),
            "KubeVirtRelieveAndMigrate reads the cluster's Prometheus",
        ),
        (
            openshift("LongLifecycle, CompactAndScale", ""),
            "refuses CompactAndScale together with LongLifecycle",
        ),
        (openshift("AffinityAndTaint", ""), "AffinityAndTaints"),
        (openshift("EvictPodsWithPVC", ""), "enables no strategy"),
        (
            openshift("LongLifecycle", "evictionLimit: {total: 1}"),
            "did you mean evictionLimits?",
        ),
        (
            openshift("LongLifecycle", "podLifetime: 1h"),
            "podLifetime belongs under spec.profileCustomizations",
        ),
        (
            openshift("", "strategies: [{name: RemoveDuplicates}]"),
            "spec.strategies: only the operator",
        ),
        (
            custom("devActualUtilizationProfile: PrometheusCPUUsage"),
            "devActualUtilizationProfile",
        ),
        (
            custom("namespaces: {included: [a], excluded: [b]}"),
            "included or excluded",
        ),
        (
            custom("namespaces: {included: [openshift-dns]}"),
            "never evicts in openshift-dns",
        ),
        (
            custom("thresholdPriority: 1, thresholdPriorityClassName: low"),
            "not both",
        ),
    ] {
        assert_refused(&text, expected);
    }
}

#[test]
fn deckhouses_resources_become_one_policy() {
    let web = "nodeLabelSelector: {matchLabels: {pool: web}}
podLabelSelector: {matchLabels: {tier: front}}
priorityClassThreshold: {name: high}
protectedStorageClasses: [local]
strategies: {removeDuplicates: {enabled: true}, highNodeUtilization: {enabled: false}}";
    let crashes = "evictLocalStoragePods: true\nstrategies: {removePodsHavingTooManyRestarts: {enabled: true}}";
    let resources = deckhouse("v1alpha2", "web", web) + &deckhouse("v1alpha2", "crashes", crashes);
    assert_imports(
        &resources,
        json!({
            "/triggers/interval": "15m",
            "/scope": {"namespaces": {"exclude": ["kube-system", "d8-*"]}},
            "/strategies/0/scope": {"nodeSelector": {"matchLabels": {"pool": "web"}}, "podSelector": {"matchLabels": {"tier": "front"}}},
            "/strategies/0/protect": {"pvcs": true, "pvcStorageClasses": ["local"], "priorityThreshold": {"className": "high"}},
            "/strategies/1/removePodsHavingTooManyRestarts/podRestartThreshold": 100,
            "/strategies/1/protect": {"localStorage": "None"},
        }),
    );
    let config = "apiVersion: deckhouse.io/v1alpha1\nkind: ModuleConfig\nmetadata: {name: descheduler}\nspec: {enabled: false, settings: {deschedulingInterval: Rare}}";
    assert_imports(
        &(resources + config),
        json!({"/triggers/interval": "30m", "/suspend": true}),
    );
    assert_refused(
        &deckhouse("v1alpha2", "web", &web.replace("podLabel", "podLable")),
        "did you mean podLabelSelector?",
    );
}

#[test]
fn deckhouses_first_version_has_fixed_thresholds_and_filters() {
    let spec = "deploymentTemplate: {nodeSelector: {role: system}}
deschedulerPolicy:
  globalParameters: {nodeSelector: pool=web, maxNoOfPodsToEvictPerNode: 3, ignorePvcPods: true}
  strategies:
    highNodeUtilization:
      enabled: true
      namespaceFilter: {namespaces: {exclude: [db]}}
      priorityFilter: {thresholdPriority: 10}";
    assert_imports(
        &deckhouse("v1alpha1", "old", spec),
        json!({
            "/scope/nodeSelector": {"matchLabels": {"pool": "web"}},
            "/scope/namespaces/exclude": ["db", "kube-system", "d8-*"],
            "/limits/perNode": 3,
            "/protect/pvcs": true,
            "/protect/priorityThreshold/value": 10,
            "/strategies": [{"highNodeUtilization": {"thresholds": {"cpu": 50, "memory": 50}}}],
        }),
    );
}
