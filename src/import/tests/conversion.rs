//! What upstream's settings become.

use super::*;

const TWO_PROFILES: &str = "
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
nodeSelector: pool=web, zone notin (a, b),!spot
maxNoOfPodsToEvictTotal: '30'
gracePeriodSeconds: 10
profiles:
- name: first
  pluginConfig:
  - name: DefaultEvictor
    args: {ignorePvcPods: true, minPodAge: 300s, nodeFit: true, labelSelector: {matchLabels: {tier: a}}}
  - {name: RemoveDuplicates, args: {namespaces: {exclude: [db]}}}
  - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60, labelSelector: {matchLabels: {tier: b}}}}
  plugins:
    balance: {enabled: [RemoveDuplicates]}
    deschedule: {enabled: [PodLifeTime]}
- name: the second
  pluginConfig:
  - {name: DefaultEvictor, args: {podProtections: {extraEnabled: [PodsWithPVC], defaultDisabled: [PodsWithLocalStorage]}}}
  - {name: PodLifeTime, args: {states: [Pending], namespaces: null}}
  plugins:
    deschedule: {enabled: [PodLifeTime]}
";

fn old(strategies: &str) -> String {
    format!(
        "apiVersion: descheduler/v1alpha1\nkind: DeschedulerPolicy\nstrategies:\n{}",
        indent(strategies, 2)
    )
}

fn low(args: &str) -> String {
    one_plugin("{}", "balance", "LowNodeUtilization", args)
}

#[test]
fn what_all_entries_share_goes_to_the_policy_and_balance_comes_last() {
    let tier = json!({"tier": "a"});
    let expected = json!({
        "scope": {"nodeSelector": {"matchLabels": {"pool": "web"}, "matchExpressions": [
            {"key": "zone", "operator": "NotIn", "values": ["a", "b"]},
            {"key": "spot", "operator": "DoesNotExist"},
        ]}},
        "protect": {"pvcs": true},
        "limits": {"total": 30, "gracePeriodSeconds": 10},
        "strategies": [
            {
                "name": "PodLifeTime-first",
                "podLifeTime": {"maxPodLifeTimeSeconds": 60},
                "scope": {"podSelector": {"matchLabels": tier, "matchExpressions": [{"key": "tier", "operator": "In", "values": ["b"]}]}},
                "protect": {"minPodAge": "5m"},
            },
            {"name": "PodLifeTime-the-second", "podLifeTime": {"states": ["Pending"]}, "protect": {"localStorage": "None"}},
            {
                "removeDuplicates": {},
                "scope": {"podSelector": {"matchLabels": tier}, "namespaces": {"exclude": ["db"]}},
                "protect": {"minPodAge": "5m"},
            },
        ],
    });
    assert_eq!(spec(TWO_PROFILES), expected);
}

#[test]
fn a_literal_import_turns_off_what_upstream_lacks() {
    let policy = convert(&duplicates(), Defaults::Literal);
    let expected = json!({
        "protect": {
            "localStorage": "All", "preferNoEviction": false, "doNotDisrupt": false, "lastReadyReplica": false,
            "lastJobAttempt": false, "unsettledWorkloads": false, "movableOwners": ["*"], "resizedPods": false,
        },
        "limits": {"unavailablePerWorkload": "100%", "workloadCooldown": "0s"},
        "placement": {"check": "None"},
        "strategies": [{"removeDuplicates": {}}],
    });
    assert_eq!((json!(policy.spec), policy.differences.len()), (expected, 0));
    assert!(
        convert(&duplicates(), Defaults::Reseat)
            .differences
            .iter()
            .any(|line| line.contains("lastReadyReplica"))
    );
}

#[test]
fn a_literal_import_checks_fit_where_upstream_did() {
    const SPREAD: &str = "RemovePodsViolatingTopologySpreadConstraint";
    for (evictor, point, plugin, args, check) in [
        ("{nodeFit: true}", "balance", "RemoveDuplicates", "{}", "Fit"),
        ("{}", "deschedule", "RemovePodsViolatingNodeAffinity", "{}", "Fit"),
        ("{}", "balance", SPREAD, "{}", "Fit"),
        ("{}", "balance", SPREAD, "{topologyBalanceNodeFit: false}", "None"),
        (
            "{nodeFit: true}",
            "balance",
            SPREAD,
            "{topologyBalanceNodeFit: false}",
            "Fit",
        ),
    ] {
        let text = one_plugin(evictor, point, plugin, args);
        assert_eq!(
            json!(convert(&text, Defaults::Literal).spec)["placement"]["check"],
            check,
            "{text}"
        );
    }
}

#[test]
fn every_protection_is_carried_over() {
    let evictor = "{podProtections: {defaultDisabled: [DaemonSetPods, SystemCriticalPods, FailedBarePods], \
        extraEnabled: [PodsWithPVC, PodsWithoutPDB, PodsWithResourceClaims], \
        config: {PodsWithPVC: {protectedStorageClasses: [{name: local}]}}}, priorityThreshold: {name: high}, \
        minReplicas: 3, noEvictionPolicy: Preferred, namespaceLabelSelector: {matchLabels: {team: a}}}";
    let spec = spec(&one_plugin(evictor, "balance", "RemoveDuplicates", "null"));
    let expected = json!({
        "daemonSetPods": false, "systemCriticalPods": false, "failedBarePods": false, "pvcs": true,
        "pvcStorageClasses": ["local"], "podsWithoutPdb": true, "resourceClaims": true,
        "priorityThreshold": {"className": "high"}, "minReplicas": 3, "preferNoEviction": false,
    });
    assert_eq!(spec["protect"], expected);
    assert_eq!(
        spec["scope"],
        json!({"namespaceSelector": {"matchLabels": {"team": "a"}}})
    );
}

#[test]
fn quoted_numbers_and_another_letter_case_are_read() {
    let plain = low("{thresholds: {cpu: 20}, targetThresholds: {cpu: 50.5}, useDeviationThresholds: true}");
    let loose = low("{Thresholds: {CPU: '20'}, targetthresholds: {cpu: '50.5'}, useDeviationThresholds: 'true'}");
    assert_eq!(spec(&loose), spec(&plain));
    assert!(warnings(&loose).contains("7: profiles[0].pluginConfig[1].args.Thresholds: read as thresholds"));
}

#[test]
fn a_prometheus_query_is_joined_with_its_provider() {
    let args = "{thresholds: {MetricResource: 30}, targetThresholds: {MetricResource: 70}, \
        metricsUtilization: {source: Prometheus, prometheus: {query: load}}}";
    assert_refused(&low(args), "needs an entry of metricsProviders");
    let text = low(args) + "metricsProviders: [{source: Prometheus, prometheus: {url: 'http://prometheus:9090'}}]";
    let expected = json!({"source": "Prometheus", "prometheus": {"url": "http://prometheus:9090", "query": "load"}});
    assert_eq!(
        spec(&text)["strategies"][0]["lowNodeUtilization"]["metricsUtilization"],
        expected
    );
    assert!(warnings(&text).contains("reseat sends none"));
}

#[test]
fn a_resource_that_the_metrics_api_lacks_is_left_out_with_a_warning() {
    let both = "{pods: 5, example.com/gpu: 5}";
    let text = low(&format!(
        "{{thresholds: {both}, targetThresholds: {both}, metricsUtilization: {{metricsServer: true}}}}"
    ));
    assert_eq!(
        spec(&text)["strategies"][0]["lowNodeUtilization"]["targetThresholds"],
        json!({"pods": 5})
    );
    assert!(warnings(&text).contains("example.com/gpu: left out"));
    assert_refused(&text.replace("pods: 5, ", ""), "measures only cpu, memory and pods");
}

#[test]
fn the_first_spellings_of_v1alpha2_are_read() {
    let text = one_plugin(
        "{}",
        "balance",
        "RemovePodsViolatingTopologySpreadConstraint",
        "{includeSoftConstraints: true}",
    );
    let spec = spec(&text.replace("plugins: {", "plugins: {evict: {enabled: [DefaultEvictor]}, "));
    let expected = json!({"constraints": ["DoNotSchedule", "ScheduleAnyway"]});
    assert_eq!(
        spec["strategies"][0]["removePodsViolatingTopologySpreadConstraint"],
        expected
    );
}

#[test]
fn slips_are_refused_with_the_likely_intent() {
    for (text, expected) in [
        (
            duplicates() + "maxNoOfPodsToEvictTotl: 1",
            "9: maxNoOfPodsToEvictTotl: unknown key; did you mean maxNoOfPodsToEvictTotal?",
        ),
        (
            duplicates() + "nodeFit: true",
            "9: nodeFit: unknown key; nodeFit belongs under DefaultEvictor.args",
        ),
        (
            duplicates() + "nodeSelector: cores>4",
            "9: nodeSelector: cannot read the requirement \"cores>4\"",
        ),
        (
            duplicates() + "strategies: {PodLifeTime: {enabled: true}}",
            "set apiVersion: descheduler/v1alpha1",
        ),
        (
            duplicates() + "nodeSelector: a\nNodeSelector: b",
            "10: NodeSelector: is given twice",
        ),
        (
            duplicates().replace("balance", "deschedule"),
            "it belongs under plugins.balance",
        ),
        (
            duplicates().replace("[RemoveDuplicates]", "[RemoveDuplicate]"),
            "did you mean RemoveDuplicates?",
        ),
        (duplicates().replace("[RemoveDuplicates]", "[]"), "enables no strategy"),
        (duplicates().replace("v1alpha2", "v1beta1"), "1: apiVersion:"),
        (
            one_plugin("{}", "balance", "RemoveDuplicates", "{namespaces: {include: [null]}}"),
            "include[0]: null is not",
        ),
        (
            one_plugin("{minPodAge: 1d}", "balance", "RemoveDuplicates", "{}"),
            "6: profiles[0].pluginConfig[0].args.minPodAge:",
        ),
        (
            one_plugin("{}", "deschedule", "PodLifeTime", "{}"),
            "7: profiles[0].pluginConfig[1].args: set at least one of",
        ),
        (
            low("{thresholds: {cpu: 1}, targetThresholds: {cpu: 2}, namespaces: {}}"),
            "did you mean evictableNamespaces?",
        ),
        (
            low("{thresholds: {memroy: 1}, targetThresholds: {memroy: 2}}"),
            "did you mean memory?",
        ),
        (
            low("{thresholds: {cpu: 3}, targetThresholds: {cpu: 2}}"),
            "7: profiles[0].pluginConfig[1].args.thresholds: no threshold",
        ),
        (
            old("PodLifeTime: {enabled: true, params: {states: [Pending]}}"),
            "states belongs under PodLifeTime.params.podLifeTime",
        ),
        (
            old("RemoveDuplicates: {enable: true}"),
            "4: strategies.RemoveDuplicates.enable: unknown key; did you mean enabled?",
        ),
    ] {
        assert_refused(&text, expected);
    }
}

#[test]
fn what_has_no_equivalent_is_reported() {
    let text = one_plugin(
        "{nodeSelector: a=b}",
        "deschedule",
        "RemovePodsViolatingNodeTaints",
        "{}",
    )
    .replace(
        "  plugins: {",
        "  - name: RemoveDuplicates\n  plugins: {balance: {disabled: ['*']}, ",
    ) + "tracing: {}\nevictionFailureEventNotification: true\nmetricsCollector: {enabled: true}";
    let warnings = warnings(&text);
    for word in [
        "args.nodeSelector",
        "not enabled",
        "disabled",
        "tracing",
        "Notification",
        "metricsCollector",
    ] {
        assert!(warnings.contains(word), "{warnings}lacks {word}");
    }
}

#[test]
fn v1alpha1_params_go_where_v1alpha2_has_them() {
    let text = old("
LowNodeUtilization:
  enabled: true
  params:
    namespaces: {exclude: [db]}
    nodeResourceUtilizationThresholds: {thresholds: {cpu: 60}, targetThresholds: {cpu: 40}}
RemovePodsViolatingTopologySpreadConstraint: {enabled: true, params: {includeSoftConstraints: true, thresholdPriority: 5}}
PodLifeTime:
  enabled: true
  params: {maxPodLifeTimeSeconds: 9, podLifeTime: {podStatusPhases: [Pending], states: [Pending, ErrImagePull]}}
RemoveFailedPods: {enabled: false, params: {anything: 1}}")
        + "evictLocalStoragePods: true\nmaxNoOfPodsToEvictPerNode: 2";
    let expected = json!({
        "protect": {"localStorage": "None"},
        "limits": {"perNode": 2},
        "strategies": [
            {"podLifeTime": {"maxPodLifeTimeSeconds": 9, "states": ["Pending", "ErrImagePull"]}},
            {
                "lowNodeUtilization": {"thresholds": {"cpu": 40}, "targetThresholds": {"cpu": 40}},
                "scope": {"namespaces": {"exclude": ["db"]}},
            },
            {
                "removePodsViolatingTopologySpreadConstraint": {"constraints": ["DoNotSchedule", "ScheduleAnyway"]},
                "protect": {"priorityThreshold": {"value": 5}},
            },
        ],
    });
    assert_eq!(spec(&text), expected);
    assert!(warnings(&text).contains("thresholds.cpu: lowered from 60 to its target, 40"));
}

#[test]
fn a_switch_left_over_from_v1alpha1_must_agree_with_the_evictor() {
    let policy = |evictor: &str, stale: &str| one_plugin(evictor, "balance", "RemoveDuplicates", "{}") + stale;
    let agreeing = policy(
        "{podProtections: {extraEnabled: [PodsWithPVC]}}",
        "ignorePvcPods: true\nevictDaemonSetPods: false",
    );
    assert_imports(
        &agreeing,
        json!({"/protect/pvcs": true, "/protect/daemonSetPods": null}),
    );
    assert_refused(
        &policy("{}", "ignorePvcPods: true"),
        "ignorePvcPods belongs under DefaultEvictor.args",
    );
    assert_refused(
        &policy("{evictLocalStoragePods: true}", "evictLocalStoragePods: false"),
        "9: evictLocalStoragePods",
    );
}

#[test]
fn an_empty_list_of_taints_does_not_become_every_taint() {
    let alone = one_plugin(
        "{}",
        "deschedule",
        "RemovePodsViolatingNodeTaints",
        "{includedTaints: []}",
    );
    assert_refused(&alone, "empty includedTaints");
    let second = "- {pluginConfig: [{name: RemoveDuplicates}], plugins: {balance: {enabled: [RemoveDuplicates]}}}";
    assert_eq!(strategies(&(alone + second)), ["RemoveDuplicates"]);
}

#[test]
fn a_policy_that_may_evict_more_than_upstream_is_a_dry_run_unless_a_mode_is_given() {
    for text in [
        duplicates().replace("  - {name: RemoveDuplicates, args: {}}\n", ""),
        one_plugin(
            "{nodeFit: true, nodeSelector: pool=web}",
            "balance",
            "RemoveDuplicates",
            "{}",
        ),
        low("{thresholds: {cpu: 1}, targetThresholds: {cpu: 2}, metricsUtilization: {source: KubernetesMetrics}}"),
    ] {
        assert_imports(&text, json!({"/mode": "DryRun"}));
        assert!(warnings(&text).contains("--mode Enforce"), "{text}");
        let options = ImportOptions {
            mode: Some(crate::api::Mode::Approve),
            ..ImportOptions::default()
        };
        assert_eq!(json!(import(&text, &options).unwrap().spec)["mode"], "Approve");
    }
}
