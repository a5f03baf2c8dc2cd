//! Policies that cannot work, as a tenant meets them.

use reseat_e2e::*;

use super::sample;
use crate::scenes::{add_tenant, assert_holds, unbalanced};

#[test]
fn a_tenant_sees_why_a_policy_cannot_work_and_what_it_may_do_about_that() {
    let cluster = unbalanced(&["shop"]);
    cluster.add(deployment("shop/gpu").pod_spec("nodeSelector: {gpu: 'yes'}").pending());
    add_tenant(&cluster, "shop");
    let _operator = cluster.operator().start();
    let kubectl = |line: &str| cluster.kubectl(line).words("--as tenant -n shop");
    let reseat = |line: &str| cluster.reseat(line).words("--as tenant -n shop");
    let shipped = yaml(&std::fs::read_to_string(sample("tenant")).expect("a sample"));
    // Applies the sample with a change, and gives the manifest and what `kubectl get` then shows.
    let apply = |change: &str| {
        let mut policy = shipped.clone();
        merge(&mut policy["spec"], yaml("triggers: {schedule: '0 0 29 2 *'}"));
        merge(&mut policy["spec"], yaml(change));
        let applied = kubectl("apply -o json -f -").stdin(&policy.to_string()).json();
        let seen = format!(
            "jsonpath={{.status.observedGeneration}}={}",
            applied["metadata"]["generation"]
        );
        kubectl(&format!("wait dsp/tidy --timeout 3m --for {seen}")).succeeds();
        (policy.to_string(), kubectl("get dsp -o wide").succeeds())
    };
    let low = |arguments: &str| format!("strategies: [lowNodeUtilization: {{{arguments}}}]");

    assert_holds(&apply("mode: Enforce").1, &["True Scheduled"]);
    let by_metrics =
        "thresholds: {cpu: 20}, targetThresholds: {cpu: 70}, metricsUtilization: {source: KubernetesMetrics}";
    for (change, reason, cause, needs_cluster) in [
        (
            "scope: {podSelector: {matchLabels: {app: wbe}}}",
            "NoPodInScope",
            "matches no pod",
            true,
        ),
        (
            &low("thresholds: {cpus: 20}, targetThresholds: {cpus: 70}"),
            "UnknownResource",
            "did you mean cpu?",
            false,
        ),
        (&low(by_metrics), "UsageUnavailable", "metrics.k8s.io", true),
        (
            "protect: {movableOwners: [Deployment]}",
            "UnknownOwnerKind",
            "list ReplicaSet",
            false,
        ),
        (
            "placement: {steering: Nominate}",
            "NominationNotEnabled",
            "or ask the cluster's administrator",
            true,
        ),
    ] {
        let (manifest, table) = apply(change);
        assert_holds(&table, &[&format!("False {reason}"), cause]);
        let validated = reseat_e2e::reseat("validate -").stdin(&manifest).output();
        assert_eq!(validated.succeeded(), needs_cluster, "{validated}");
        // A dry run finds the same, and its last line does not read as a success.
        let trial = Run(reseat("plan --policy tidy --server-side -o json").json());
        assert_eq!(trial.condition("Degraded")["reason"], reason, "{trial}");
        assert_holds(trial.message("Complete"), &[cause]);
    }

    // A dry run works without the switch, and a strategy with nothing to do leaves the others working.
    assert_holds(
        &apply("{mode: DryRun, placement: {surge: Always}}").1,
        &["True SurgeNotEnabled", "outside a dry run"],
    );
    let idle = "strategies: [removeDuplicates: {}, removeDuplicates: {topologyKey: rack}]";
    assert_holds(&apply(idle).1, &["True NoTopologyLabel"]);

    apply("mode: Approve");
    let mut run = yaml(&std::fs::read_to_string(sample("report")).expect("a sample"));
    let report = kubectl("create -o name -f -").stdin(&run.to_string()).succeeds();
    kubectl("wait --for condition=Complete --timeout 3m")
        .arg(report.trim())
        .succeeds();
    // Labelling a node would be as small a change, but not the tenant's to make.
    assert_holds(
        &reseat("show").arg(report.trim()).succeeds(),
        &["Fix: drop `gpu` from the pod's nodeSelector"],
    );

    run["spec"] = json!({"policyRef": {"name": "tidy"}});
    kubectl("create -f -").stdin(&run.to_string()).succeeds();
    wait_until("the policy to show the wait", || {
        kubectl("get dsp").succeeds().contains("AwaitingApproval")
    });
}

#[test]
fn a_missing_permission_shows_before_any_run_needs_it() {
    let cluster = Cluster::builder().api_server_only().start();
    let _operator = cluster.operator().start();
    let scope = cluster.cluster_scope();
    scope.apply_policy(
        "steer",
        "{placement: {steering: Taint}, strategies: [removeDuplicates: {}]}",
    );
    let wait_for_state = |state: &str, ready: &str| {
        wait_until(state, || scope.policy("steer")["status"]["state"] == state);
        assert_eq!(scope.policy("steer").condition("Ready")["status"], ready);
    };
    wait_for_state("SteeringFailed", "False");
    assert_holds(
        scope.run_policy("steer").message("Complete"),
        &["evicted no pod", "set `steering: true`"],
    );

    cluster.kubectl("delete clusterrolebinding reseat-evict").succeeds();
    cluster.install_steering();
    wait_for_state("EvictionForbidden", "False");
    let binding = "create clusterrolebinding evict --clusterrole reseat-evict --serviceaccount reseat-system:reseat";
    cluster.kubectl(binding).succeeds();
    wait_for_state("NoTriggers", "True");
}
