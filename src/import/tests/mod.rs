//! Files in, policies or faults out.

mod conversion;
mod differences;
mod locating;
mod native;
mod operators;
mod releases;
mod workloads;

use serde_json::{Value, json};

use super::*;

/// Converts a file, and checks that the printed result loads as the same policy.
fn convert(text: &str, defaults: Defaults) -> LoadedPolicy {
    let policy = import(
        text,
        &ImportOptions {
            defaults,
            ..ImportOptions::default()
        },
    )
    .unwrap_or_else(|no| panic!("{}", lines(no)));
    let manifest =
        <crate::api::ClusterDeschedulingPolicy as crate::api::NamedResource>::named(&policy.name, policy.spec.clone());
    assert_eq!(
        load(&serde_saphyr::to_string(&manifest).unwrap()).unwrap().spec,
        policy.spec
    );
    policy
}

fn spec(text: &str) -> Value {
    json!(convert(text, Defaults::Reseat).spec)
}

fn warnings(text: &str) -> String {
    convert(text, Defaults::Reseat)
        .warnings
        .iter()
        .map(|warning| format!("{warning}\n"))
        .collect()
}

fn strategies(text: &str) -> Vec<&'static str> {
    convert(text, Defaults::Reseat)
        .spec
        .policy
        .strategies
        .iter()
        .map(|entry| entry.strategy.name())
        .collect()
}

fn lines(invalid: InvalidFile) -> String {
    invalid
        .faults
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join("\n")
}

#[track_caller]
fn assert_refused(text: &str, expected: &str) {
    let message = lines(load(text).expect_err(expected));
    assert!(message.contains(expected), "{message}\nlacks: {expected}");
}

/// A v1alpha2 policy whose one profile enables one plugin. The evictor stands on line 6, and the plugin on line 7.
fn one_plugin(evictor: &str, point: &str, plugin: &str, args: &str) -> String {
    format!(
        "apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- name: only
  pluginConfig:
  - {{name: DefaultEvictor, args: {evictor}}}
  - {{name: {plugin}, args: {args}}}
  plugins: {{{point}: {{enabled: [{plugin}]}}}}
"
    )
}

fn duplicates() -> String {
    one_plugin("{}", "balance", "RemoveDuplicates", "{}")
}

fn indent(text: &str, spaces: usize) -> String {
    text.lines().map(|line| format!("{:spaces$}{line}\n", "")).collect()
}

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

/// Values as a block under a key.
fn under(key: &str, values: &str) -> String {
    format!("{key}\n{}", indent(values, 2))
}

/// Checks the fields at these JSON pointers. A null stands for a field that is absent.
#[track_caller]
fn assert_imports(text: &str, expected: Value) {
    let spec = spec(text);
    for (pointer, value) in expected.as_object().unwrap() {
        assert_eq!(
            spec.pointer(pointer).unwrap_or(&Value::Null),
            value,
            "{pointer} of {spec}\nfrom {text}"
        );
    }
}
