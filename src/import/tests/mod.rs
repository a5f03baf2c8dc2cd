//! Files in, policies or faults out.

mod conversion;
mod locating;
mod native;

use serde_json::{Value, json};

use super::*;

/// Converts a file, and checks that the printed result loads as the same policy.
fn convert(text: &str, defaults: Defaults) -> Loaded {
    let policy = import(
        text,
        &Options {
            defaults,
            ..Options::default()
        },
    )
    .unwrap_or_else(|no| panic!("{}", lines(no)));
    let manifest =
        <crate::api::ClusterDeschedulingPolicy as crate::api::Kind>::named(&policy.name, policy.spec.clone());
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

fn lines(rejection: Rejection) -> String {
    rejection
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
