//! Policies and runs of either scope, so that one scenario can be played in both.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::Run;
use crate::Cluster;
use crate::plane::{collection_of, path_of};
use crate::support::{Json, wait_for, yaml};

/// Writes with kubectl, as a user does. Specs are YAML, without the `spec:` line.
///
/// A simulated pod crashes only if its test says so. A policy therefore gets `limits.stableFor: 0s` unless it sets that
/// field. With `stableFor: null` it has the default.
pub struct Scope<'a> {
    cluster: &'a Cluster,
    namespace: Option<String>,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(cluster: &'a Cluster, namespace: Option<&str>) -> Self {
        Self {
            cluster,
            namespace: namespace.map(str::to_owned),
        }
    }

    /// The kind that `Policy` or `Run` is in this scope.
    pub fn kind(&self, noun: &str) -> String {
        format!(
            "{}Descheduling{noun}",
            if self.namespace.is_some() { "" } else { "Cluster" }
        )
    }

    /// The manifest of a `Policy` or a `Run`.
    pub fn manifest(&self, noun: &str, name: &str, spec: Value) -> Value {
        let mut object = json!({"apiVersion": "reseat.dev/v1alpha1", "kind": self.kind(noun), "metadata": {"name": name}, "spec": spec});
        if let Some(namespace) = &self.namespace {
            object["metadata"]["namespace"] = json!(namespace);
        }
        object
    }

    /// The API path of a `Policy` or a `Run`.
    pub fn path(&self, noun: &str, name: &str) -> String {
        path_of(&self.manifest(noun, name, Value::Null))
    }

    fn collection(&self, noun: &str) -> String {
        collection_of(&self.manifest(noun, "", Value::Null))
    }

    #[track_caller]
    pub fn apply_policy(&self, name: &str, spec: &str) {
        self.cluster
            .apply(&self.manifest("Policy", name, without_waiting(yaml(spec))).to_string());
    }

    #[track_caller]
    pub fn policy(&self, name: &str) -> Value {
        self.cluster.api().get(&self.path("Policy", name))
    }

    /// Waits until the operator has seen the policy's latest spec, and gives the policy.
    #[track_caller]
    pub fn reconciled_policy(&self, name: &str) -> Value {
        wait_for(&format!("the status of policy {name}"), || {
            Some(self.policy(name))
                .filter(|policy| policy["status"]["observedGeneration"] == policy["metadata"]["generation"])
        })
    }

    /// Waits until the policy's latest spec is Ready, and gives the policy.
    #[track_caller]
    pub fn wait_until_ready(&self, name: &str) -> Value {
        wait_for(&format!("policy {name} to be Ready"), || {
            Some(self.reconciled_policy(name)).filter(|policy| policy.condition("Ready")["status"] == "True")
        })
    }

    /// Creates a run, and does not wait.
    #[track_caller]
    pub fn create_run(&self, name: &str, spec: &str) {
        self.create(name, yaml(spec));
    }

    /// Creates a run that carries this policy spec, and gives its name without waiting.
    #[track_caller]
    pub fn start_run(&self, policy: &str) -> String {
        self.create(&fresh_name(), json!({"policy": yaml(policy)}))
    }

    /// Runs a policy spec once, to its end.
    #[track_caller]
    pub fn run(&self, policy: &str) -> Run {
        self.finished(&self.start_run(policy))
    }

    /// Runs an applied policy once, to its end.
    #[track_caller]
    pub fn run_policy(&self, policy: &str) -> Run {
        self.finished(&self.create(&fresh_name(), json!({"policyRef": {"name": policy}})))
    }

    #[track_caller]
    fn create(&self, name: &str, mut spec: Value) -> String {
        if let Some(policy) = spec.get_mut("policy") {
            *policy = without_waiting(policy.take());
        }
        self.cluster.apply(&self.manifest("Run", name, spec).to_string());
        name.to_owned()
    }

    #[track_caller]
    pub fn get_run(&self, name: &str) -> Run {
        Run(self.cluster.api().get(&self.path("Run", name)))
    }

    /// All runs, oldest first.
    pub fn runs(&self) -> Vec<Run> {
        let mut runs = self.cluster.api().list(&self.collection("Run"));
        runs.sort_by_key(|run| run["metadata"]["creationTimestamp"].text().to_owned());
        runs.into_iter().map(Run).collect()
    }

    /// Waits until the run exists and `holds` is true of it.
    #[track_caller]
    pub fn wait_for_run(&self, name: &str, what: &str, holds: impl Fn(&Run) -> bool) -> Run {
        let path = self.path("Run", name);
        wait_for(&format!("run {name}: {what}"), || {
            self.cluster.api().find(&path).map(Run).filter(&holds)
        })
    }

    /// Waits until the run has ended, in whichever way.
    #[track_caller]
    pub fn finished(&self, name: &str) -> Run {
        self.wait_for_run(name, "its end", Run::is_finished)
    }
}

fn without_waiting(mut policy: Value) -> Value {
    if policy["limits"].get("stableFor").is_none() {
        policy["limits"]["stableFor"] = json!("0s");
    }
    policy
}

fn fresh_name() -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(1);
    format!("run-{}", COUNT.fetch_add(1, Ordering::Relaxed))
}
