//! The deployment tools: what each lays over the chart's values is carried over, or refused by name.

use super::*;

fn helmfile(rest: &str) -> String {
    let values = indent(&under("-", VALUES), 2);
    format!(
        "releases:\n- {{name: web, chart: own/web, values: [web.yaml]}}\n- name: even\n  chart: sigs/descheduler\n  values:\n{values}{}",
        indent(rest, 2)
    )
}

fn kustomization(chart: &str, rest: &str) -> String {
    let entry = format!(
        "repo: https://charts.example\nreleaseName: descheduler\n{}{chart}",
        under("valuesInline:", VALUES)
    );
    format!(
        "kind: Kustomization\nhelmCharts:\n- name: descheduler\n{}{rest}",
        indent(&entry, 2)
    )
}

fn k3s(kind: &str, spec: &str) -> String {
    format!(
        "apiVersion: helm.cattle.io/v1\nkind: {kind}\nmetadata: {{name: descheduler}}\n{}",
        under("spec:", spec)
    )
}

fn flux_with(rest: &str) -> String {
    flux("0.35.0", &(under("values:", VALUES) + rest))
}

#[test]
fn flux_takes_values_from_objects_in_the_file() {
    // The Secret holds "suspend: true\nschedule: '@daily'\n".
    let secret =
        "kind: Secret\nmetadata: {name: more}\ndata: {values.yaml: c3VzcGVuZDogdHJ1ZQpzY2hlZHVsZTogJ0BkYWlseScK}";
    let release = flux_with(
        "  schedule: '@weekly'
  cmdOptions: {dry-run: false}
valuesFrom:
- {kind: ConfigMap, name: held, valuesKey: dry, targetPath: cmdOptions.dry-run}
- {kind: Secret, name: more}
- {kind: Secret, name: absent, targetPath: image.tag}
postRenderers: [{kustomize: {patches: [{target: {kind: CronJob}, patch: '[{op: add, path: /metadata/labels/a, value: b}]'}]}}]",
    );
    assert_imports(
        &format!("{release}---\n{secret}\n---\n{}", config_map("dry", "true")),
        json!({"/mode": "DryRun", "/suspend": true, "/triggers/schedule": "@weekly"}),
    );
}

#[test]
fn helmfile_merges_its_values_in_order_and_then_sets() {
    let text = helmfile(
        "- {suspend: false, deschedulerPolicy: {maxNoOfPodsToEvictTotal: 9, maxNoOfPodsToEvictPerNode: 2}}
set:
- {name: deschedulerPolicy.maxNoOfPodsToEvictTotal, value: 4}
- {name: 'deschedulerPolicy.profiles[0].pluginConfig[0].args.namespaces.exclude', values: [db]}
installed: false",
    );
    assert_imports(
        &text,
        json!({"/limits": {"total": 4, "perNode": 2}, "/scope/namespaces/exclude": ["db"], "/suspend": true}),
    );
}

#[test]
fn k3s_lays_its_config_over_the_chart_and_set_over_both() {
    let chart = k3s(
        "HelmChart",
        &format!(
            "chart: descheduler\nset: {{schedule: '@daily'}}\n{}",
            under("valuesContent: |", VALUES)
        ),
    );
    let config = k3s(
        "HelmChartConfig",
        "valuesContent: '{schedule: \"@hourly\", cmdOptions: {dry-run: true}}'",
    );
    assert_imports(
        &format!("{config}---\n{chart}"),
        json!({"/mode": "DryRun", "/triggers/schedule": "@daily"}),
    );
    assert_imports(
        &k3s(
            "HelmChart",
            "chart: descheduler\nset: {deschedulerPolicy.nodeSelector: 'a=b\\,c=d'}",
        ),
        json!({"/scope/nodeSelector/matchLabels": {"a": "b", "c": "d"}}),
    );
}

#[test]
fn patches_that_cannot_change_evictions_are_passed_over() {
    let patches = "patches:
- {target: {kind: Service}, path: service.yaml}
- {target: {kind: Deployment, name: web}, patch: '[{op: replace, path: /spec/replicas, value: 0}]'}
- patch: '{kind: CronJob, metadata: {name: descheduler}, spec: {jobTemplate: {spec: {template: {spec: {nodeSelector: {a: b}}}}}}}'";
    assert_imports(
        &kustomization("", patches),
        json!({"/mode": null, "/strategies": [{"removeDuplicates": {}}]}),
    );
}

#[test]
fn a_generator_may_spell_the_policy_out() {
    let literal = indent(&format!("policy.yaml={}maxNoOfPodsToEvictTotal: 2", duplicates()), 4);
    let text = format!("kind: Kustomization\nconfigMapGenerator:\n- name: own\n  literals:\n  - |\n{literal}");
    assert_imports(&text, json!({"/limits/total": 2, "/mode": null}));
    assert_refused(&text.replace("Total", "Totl"), "14: maxNoOfPodsToEvictTotl");
    assert_imports(&(text + "resources: [cronjob.yaml]"), json!({"/mode": "DryRun"}));
}

#[test]
fn values_over_a_base_that_is_not_shown_are_a_dry_run_unless_they_say_otherwise() {
    let parent = |values: &str| {
        flux("2.0.0", &under("values:", &under("rebalancer:", values))).replace("chart: descheduler", "chart: platform")
    };
    for text in [
        parent(VALUES),
        k3s("HelmChartConfig", &under("valuesContent: |", VALUES)),
        argo(&under("values: |", VALUES)).replace("chart: descheduler", "path: charts/descheduler"),
        format!(
            "kind: Kustomization\npatches:\n{}",
            under("- patch: |", &indent(&config_map("policy.yaml", &duplicates()), 2))
        ),
    ] {
        assert_imports(
            &text,
            json!({"/mode": "DryRun", "/strategies": [{"removeDuplicates": {}}]}),
        );
    }
    assert_imports(
        &parent(&format!("{VALUES}cmdOptions: {{dry-run: false}}")),
        json!({"/mode": null}),
    );
}

#[test]
fn what_is_not_applied_is_refused_with_the_command_that_renders_it() {
    let (helm, argo_cd, kustomize) = ("helm get manifest", "argocd app manifests", "kustomize build");
    let dry_run = "'[{op: add, path: /spec/template/spec/containers/0/args/-, value: --dry-run}]'";
    let argo_with = |rest: &str| argo(&(under("valuesObject:", VALUES) + rest));
    let fleet = |rest: &str| under("helm:", &under("values:", VALUES)) + rest;
    for (text, name, command) in [
        (
            flux_with("valuesFrom: [{kind: Secret, name: more, optional: true}]"),
            "valuesFrom[0]: the values in more",
            helm,
        ),
        (
            flux_with("valuesFrom: [{kind: Secret, name: s, targetPath: suspend}]"),
            "the value of suspend",
            helm,
        ),
        (
            flux_with(&format!(
                "postRenderers: [{{kustomize: {{patches: [{{patch: {dry_run}}}]}}}}]"
            )),
            "postRenderers[0]",
            helm,
        ),
        (
            flux_with("").replace("version:", "valuesFiles: [quiet.yaml], version:"),
            "valuesFiles[0]",
            helm,
        ),
        (
            argo_with("valueFiles: [$values/production.yaml]"),
            "valueFiles[0]",
            argo_cd,
        ),
        (
            argo_with("fileParameters: [{name: schedule, path: when.txt}]"),
            "fileParameters[0]",
            argo_cd,
        ),
        (argo_with("") + "  templatePatch: 'spec: {}'", "templatePatch", argo_cd),
        (
            argo("releaseName: own").replace("chart: descheduler", "path: descheduler"),
            "path",
            argo_cd,
        ),
        (
            k3s("HelmChart", "chart: descheduler\nvaluesSecrets: [{name: more}]"),
            "valuesSecrets",
            helm,
        ),
        (
            helmfile("- production.yaml.gotmpl"),
            "values[1]: the values in production.yaml.gotmpl",
            "helmfile template",
        ),
        (helmfile("secrets: [secrets.yaml]"), "secrets", "helmfile template"),
        (helmfile("condition: even.enabled"), "condition", "helmfile template"),
        (kustomization("valuesFile: base.yaml", ""), "valuesFile", kustomize),
        (kustomization("valuesMerge: merge", ""), "valuesMerge", kustomize),
        (
            kustomization(
                "",
                &format!("patchesJson6902: [{{target: {{kind: Deployment}}, patch: {dry_run}}}]"),
            ),
            "patchesJson6902[0]",
            kustomize,
        ),
        (
            kustomization("", "patchesStrategicMerge: [quiet.yaml]"),
            "patchesStrategicMerge[0]",
            kustomize,
        ),
        (
            kustomization("", "patches: [{patch: '{kind: CronJob, spec: {suspend: true}}'}]"),
            "patches[0]",
            kustomize,
        ),
        (kustomization("", "components: [../dry-run]"), "components", kustomize),
        (
            kustomization("", "replicas: [{name: descheduler, count: 0}]"),
            "replicas[0]",
            kustomize,
        ),
        (
            "configMapGenerator: [{name: own, files: [policy.yaml]}]".to_owned(),
            "files",
            kustomize,
        ),
        (fleet("  valuesFiles: [more.yaml]"), "helm.valuesFiles", helm),
        (
            fleet("targetCustomizations: [{name: edge}]"),
            "targetCustomizations",
            helm,
        ),
        (
            "# Ours.\nresource \"helm_release\" \"even\" {\n}".to_owned(),
            "2: Terraform",
            helm,
        ),
    ] {
        assert_refused(&text, name);
        assert_refused(&text, command);
    }
    assert_eq!(strategies(&fleet("")), ["RemoveDuplicates"]);
}

#[test]
fn values_under_a_misspelt_or_misplaced_key_are_refused() {
    let dry = "{cmdOptions: {dry-run: true}}";
    for (text, expected) in [
        (flux("0.35.0", &format!("value: {dry}")), "did you mean values?"),
        (flux_with("cmdOptions: {dry-run: true}"), "spec.cmdOptions: unknown key"),
        (
            flux("0.35.0", "").replace("version:", &format!("values: {dry}, version:")),
            "chart.spec.values: unknown key",
        ),
        (argo("valuesFiles: [quiet.yaml]"), "did you mean valueFiles?"),
        (
            k3s("HelmChart", &format!("chart: descheduler\nvalueContent: '{dry}'")),
            "did you mean valuesContent?",
        ),
        (helmfile("sets: [{name: suspend, value: true}]"), "did you mean set?"),
        (
            kustomization(&format!("values: {dry}"), ""),
            "helmCharts[0].values: unknown key",
        ),
        (
            config_map("values.yaml", VALUES) + "  more.yaml: 'cmdOptions: {dry-run: true}'",
            "a second policy",
        ),
    ] {
        assert_refused(&text, expected);
    }
    let other_tool = format!(
        "spec:\n  helmCharts:\n  - chartName: descheduler\n{}",
        indent(&under("values: |", VALUES), 4)
    );
    assert_eq!(
        strategies(&format!("apiVersion: example.com/v1\n{other_tool}")),
        ["RemoveDuplicates"]
    );
}
