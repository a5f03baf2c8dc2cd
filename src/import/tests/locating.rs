//! The shapes in which people keep an upstream policy.

use super::*;

const VALUES: &str = "\
deschedulerPolicy:
  profiles:
  - pluginConfig: [{name: RemoveDuplicates}]
    plugins: {balance: {enabled: [RemoveDuplicates]}}
";

/// The policy starts on line 7.
fn config_map(key: &str, text: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: held}}\ndata:\n  {key}: |\n\n{}",
        indent(text, 4)
    )
}

fn flux(version: &str, rest: &str) -> String {
    let chart = format!("chart: {{spec: {{chart: descheduler, version: '{version}'}}}}");
    format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nspec:\n  {chart}\n{}",
        indent(rest, 2)
    )
}

fn argo(helm: &str) -> String {
    let sources = "  sources:\n  - {ref: values}\n  - chart: descheduler\n    helm:";
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec:\n{sources}\n{}",
        indent(helm, 6)
    )
}

#[test]
fn every_wrapping_gives_the_same_strategies() {
    let nested = |key: &str| format!("{key}\n{}", indent(VALUES, 2));
    let exported = json!({"kind": "List", "items": [{
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"annotations": {"last-applied": json!({"data": duplicates()}).to_string()}},
        "data": {"policy.yaml": duplicates()},
    }]});
    for text in [
        config_map("policy.yaml", &duplicates()),
        exported.to_string(),
        format!("kind: Namespace\n---\n{}", duplicates()),
        VALUES.to_owned(),
        format!("schedule: x\n{}", nested("rebalancer:")),
        config_map("values.yaml", VALUES),
        flux("0.35.x", &nested("values:")),
        flux("*", "valuesFrom: [{kind: ConfigMap, name: held}]") + "---\n" + &config_map("values.yaml", VALUES),
        argo(&nested("values: |")),
        argo(&nested("valuesObject:")),
        format!(
            "kind: Kustomization\nhelmCharts:\n- name: descheduler\n{}",
            indent(&nested("valuesInline:"), 2)
        ),
    ] {
        assert_eq!(strategies(&text), ["RemoveDuplicates"], "{text}");
    }
}

#[test]
fn a_fault_inside_a_string_has_the_files_line() {
    assert_refused(
        &config_map("policy.yaml", &(duplicates() + "profils: []")),
        "15: profils: unknown key",
    );
    assert_refused(
        &config_map("policy.yaml", &(duplicates() + "kind: again")),
        "15: not valid YAML",
    );
    let quoted = format!(
        "kind: ConfigMap\ndata:\n  policy.yaml: {}",
        json!(duplicates() + "profils: []")
    );
    assert_refused(&quoted, "3: profils: unknown key");
}

#[test]
fn values_without_profiles_inherit_the_charts() {
    for text in [
        "kind: CronJob",
        "descheduler: {enabled: true}",
        "descheduler: {deschedulerPolicy: {maxNoOfPodsToEvictTotal: 5}}",
        &flux("0.34.0", ""),
    ] {
        let spec = spec(text);
        assert_eq!(spec["strategies"].as_array().unwrap().len(), 7, "{text}");
        assert_eq!(spec["protect"], json!({"localStorage": "None", "pvcs": true}));
        assert_eq!(spec["triggers"], json!({"schedule": "*/2 * * * *"}));
    }
}

#[test]
fn an_old_charts_strategies_stay_on_unless_turned_off() {
    let values = "
values:
  deschedulerPolicy:
    strategies:
      RemoveDuplicates: {enabled: false}
      RemovePodsViolatingNodeTaints: null
      LowNodeUtilization: {params: {nodeResourceUtilizationThresholds: {thresholds: {cpu: 5, pods: null}, targetThresholds: {pods: null}}}}";
    let spec = spec(&flux("0.29.0", values));
    assert_eq!(spec["strategies"].as_array().unwrap().len(), 5);
    assert_eq!(
        spec["strategies"][3]["lowNodeUtilization"]["thresholds"],
        json!({"cpu": 5, "memory": 20})
    );
    assert!(warnings(&flux("0.29.0", values)).contains("also enable RemovePodsHavingTooManyRestarts"));
    let enabled = values.replace("enabled: false", "enabled: true");
    assert_refused(
        &flux("0.33.0", &enabled),
        "set deschedulerPolicyAPIVersion: descheduler/v1alpha1",
    );
}

#[test]
fn the_charts_timing_and_dry_run_are_kept() {
    for (values, expected) in [
        (
            "schedule: 0 3 * * *\ntimeZone: Asia/Tokyo\nsuspend: true",
            json!({"triggers": {"schedule": "0 3 * * *"}, "timeZone": "Asia/Tokyo", "suspend": true}),
        ),
        (
            "schedule: CRON_TZ=Asia/Tokyo @hourly",
            json!({"triggers": {"schedule": "@hourly"}, "timeZone": "Asia/Tokyo"}),
        ),
        (
            "schedule: '@every 2h'\ncmdOptions: {dry-run: false}",
            json!({"triggers": {"interval": "2h"}}),
        ),
        (
            "kind: Deployment\ncmdOptions: {dry-run: null}",
            json!({"triggers": {"interval": "5m"}, "mode": "DryRun"}),
        ),
        (
            "kind: Deployment\ncmdOptions: {descheduling-interval: 10s}",
            json!({"triggers": {"interval": "1m"}}),
        ),
    ] {
        let mut spec = spec(&format!("{VALUES}{values}"));
        spec.as_object_mut().unwrap().remove("strategies");
        assert_eq!(spec, expected, "{values}");
    }
}

#[test]
fn a_workload_beside_the_config_map_gives_the_timing() {
    let container =
        json!({"command": ["/bin/descheduler"], "args": ["--policy-config-file", "/p", "--dry-run", "--v", "3"]});
    let job = json!({"spec": {"template": {"spec": {"containers": [container]}}}});
    let cron_job =
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "spec": {"schedule": "5 * * * *", "jobTemplate": job}});
    let spec = spec(&format!(
        "{cron_job}\n---\n{}",
        config_map("policy.yaml", &duplicates())
    ));
    assert_eq!(
        (&spec["triggers"]["schedule"], &spec["mode"]),
        (&json!("5 * * * *"), &json!("DryRun"))
    );
}

#[test]
fn argo_parameters_override_the_values() {
    let spec = spec(&argo(&format!(
        "valuesObject:\n{}parameters:
- {{name: cmdOptions.dry-run, value: 'true'}}
- {{name: 'deschedulerPolicy.profiles[0].pluginConfig[0].args.excludeOwnerKinds', value: '{{Job,Rollout}}'}}",
        indent(VALUES, 2)
    )));
    assert_eq!(spec["mode"], "DryRun");
    assert_eq!(
        spec["strategies"],
        json!([{"removeDuplicates": {"excludeOwnerKinds": ["Job", "Rollout"]}}])
    );
}

#[test]
fn values_that_could_be_misread_are_refused() {
    for (text, expected) in [
        (
            format!("{VALUES}shedule: '@daily'"),
            "5: shedule: unknown key; did you mean schedule?",
        ),
        (format!("{VALUES}dryRun: true"), "dry-run belongs under cmdOptions"),
        (format!("{VALUES}cmdOptions: {{dryrun: true}}"), "did you mean dry-run?"),
        (
            format!("{VALUES}maxNoOfPodsToEvictTotal: 1"),
            "belongs under deschedulerPolicy",
        ),
        (
            VALUES.replace("deschedulerPolicy", "deschedularPolicy"),
            "did you mean deschedulerPolicy?",
        ),
        (
            flux("*", "valuesFrom: [{kind: ConfigMap, name: absent}]"),
            "kept outside this file",
        ),
        (argo("valueFiles: [$values/descheduler.yaml]"), "kept outside this file"),
        (format!("{0}---\n{0}", duplicates()), "a second policy"),
        (
            "apiVersion: apps/v1\nkind: Deployment".to_owned(),
            "found no policy; the file holds only Deployment",
        ),
    ] {
        assert_refused(&text, expected);
    }
}
