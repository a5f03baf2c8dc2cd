//! The switch, and what confines its rights.

use reseat_e2e::*;

use super::{replacing, two_old_nodes, unschedulable_placeholder};
use crate::{layouts::cluster_for_directed_moves, scenes::assert_holds};

#[test]
fn a_policy_needs_the_switch_whose_rights_reach_no_other_pod() {
    let cluster = cluster_for_directed_moves();
    two_old_nodes(&cluster);
    let (_operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    let refused = scope.run(&replacing("", ""));
    assert_eq!(refused.condition("Complete")["reason"], "ReplaceNodesNotEnabled");
    assert_holds(
        refused.message("Complete"),
        &["`replaceNodes: true`", "config/components/replace-nodes"],
    );

    cluster.install_replace_nodes();
    scope.apply_policy("replace", &replacing("", ""));
    scope.wait_until_ready("replace");
    scope.start_run(&replacing("", ""));
    let real = unschedulable_placeholder(&cluster);
    assert_eq!(real["spec"]["preemptionPolicy"], "Never");

    // Pod Security would refuse some of these too, and a chart's namespace may not have it.
    cluster
        .kubectl("label namespace reseat-system pod-security.kubernetes.io/enforce-")
        .succeeds();
    let create = |of_pod: Value, of_container: Value| {
        let metadata =
            json!({"name": "reseat-placeholder-x", "namespace": "reseat-system", "labels": real["metadata"]["labels"]});
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": real["spec"]});
        merge(&mut pod["spec"]["containers"][0], of_container);
        merge(&mut pod, of_pod);
        let line = format!("create --dry-run=server --validate=false --as {OPERATOR_USER} -f -");
        cluster.kubectl(&line).stdin(&pod.to_string())
    };
    create(json!({}), json!({})).succeeds();
    assert_holds(
        &create(json!({"metadata": {"namespace": "shop"}}), json!({})).fails(),
        &["cannot create resource"],
    );
    let sidecar = json!([{"name": "side", "image": real["spec"]["containers"][0]["image"]}]);
    let repelling = json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": {}}]);
    let of_pods = [
        json!({"metadata": {"name": "other"}}),
        json!({"metadata": {"labels": {"app.kubernetes.io/name": "reseat"}}}),
        json!({"metadata": {"annotations": {"k8s.v1.cni.cncf.io/networks": "host"}}}),
        json!({"spec": {"automountServiceAccountToken": true}}),
        json!({"spec": {"serviceAccountName": "reseat", "serviceAccount": "reseat"}}),
        json!({"spec": {"volumes": [{"name": "root", "hostPath": {"path": "/"}}]}}),
        json!({"spec": {"volumes": [{"name": "keys", "secret": {"secretName": "keys"}}]}}),
        json!({"spec": {"hostNetwork": true}}),
        json!({"spec": {"hostPID": true}}),
        json!({"spec": {"initContainers": sidecar}}),
        json!({"spec": {"securityContext": {"runAsNonRoot": false}}}),
        json!({"spec": {"activeDeadlineSeconds": null}}),
        json!({"spec": {"priorityClassName": "system-node-critical", "priority": null, "preemptionPolicy": null}}),
        json!({"spec": {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": repelling}}}}),
    ];
    let of_containers = [
        json!({"image": "busybox"}),
        json!({"command": ["sh"]}),
        json!({"envFrom": [{"secretRef": {"name": "keys"}}]}),
        json!({"ports": [{"containerPort": 80, "hostPort": 80}]}),
        json!({"livenessProbe": {"httpGet": {"port": 80}}}),
        json!({"securityContext": {"allowPrivilegeEscalation": true}}),
        json!({"securityContext": {"capabilities": {"add": ["NET_ADMIN"]}}}),
    ];
    let changes = of_pods.map(|change| (change, json!({}))).into_iter();
    for (of_pod, of_container) in changes.chain(of_containers.map(|change| (json!({}), change))) {
        let answer = create(of_pod.clone(), of_container.clone()).fails();
        assert!(
            answer.contains("ValidatingAdmissionPolicy 'reseat-placeholders'"),
            "{of_pod} {of_container}: {answer}"
        );
    }

    for pod in ["reseat-system/probe", &cluster.pods("shop/web")[0].name()] {
        let (namespace, name) = pod.split_once('/').expect("a namespace");
        if namespace == "reseat-system" {
            cluster
                .kubectl("run probe --namespace reseat-system --image probe")
                .succeeds();
        }
        let line = format!("delete pod {name} --namespace {namespace} --dry-run=server --as {OPERATOR_USER}");
        assert_holds(&cluster.kubectl(&line).fails(), &["ValidatingAdmissionPolicy"]);
    }
}
