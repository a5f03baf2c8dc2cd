use serde_json::{Value, json};

use super::{ask, policy};
use crate::{
    cluster::Usage,
    diagnose::{Unschedulable, explain_pod, findings},
    testing::*,
};

fn pending(name: &str, millicores: i64, spec: Value) -> Value {
    let status = json!({"phase": "Pending", "conditions": []});
    merged(
        merged(pod(name, "new", "", millicores), json!({"status": status})),
        json!({"spec": spec}),
    )
}

fn analyze(objects: impl IntoIterator<Item = Value>, pod: Value) -> Unschedulable {
    let cluster = cluster(objects.into_iter().chain([pod]));
    let pod = cluster.unbound_pods().next().unwrap();
    ask(&cluster, |request| explain_pod(request, pod).unschedulable.unwrap())
}

fn remedies(found: &Unschedulable) -> Vec<&str> {
    found.remedies.iter().map(|remedy| remedy.summary.as_str()).collect()
}

fn labelled(name: &str, labels: Value) -> Value {
    merged(node(name, 2000), json!({"metadata": {"labels": labels}}))
}

#[test]
fn a_label_that_no_node_has_is_named_with_the_one_that_they_have() {
    let nodes = ["n1", "n2", "n3"].map(|name| labelled(name, json!({"disk": "hdd"})));
    let found = analyze(nodes, pending("p", 100, json!({"nodeSelector": {"disk": "ssd"}})));
    assert_eq!(
        found.obstacles[0].message,
        "requires `disk=ssd`; all 3 nodes have `disk=hdd`"
    );
    assert_eq!(
        remedies(&found),
        [
            "drop `disk` from the pod's nodeSelector",
            "label n1 with `disk=ssd` in place of `hdd`"
        ]
    );
    assert!(!found.more_nodes.helps);
}

#[test]
fn a_pod_larger_than_any_node_is_not_helped_by_more_of_them() {
    let found = analyze([node("n1", 1000), node("n2", 2000)], pending("p", 2200, json!({})));
    assert_eq!(
        found.obstacles[0].message,
        "requests 2200m CPU; the largest node has 2000m"
    );
    assert_eq!(remedies(&found), ["lower the pod's cpu request from 2200m to 2000m"]);
    assert!(!found.more_nodes.helps);
}

#[test]
fn a_new_node_is_not_kept_empty_because_an_existing_one_is() {
    let taint = json!({"key": "reseat.dev/keep-empty", "effect": "NoSchedule"});
    let kept_empty = merged(node("n1", 2000), json!({"spec": {"taints": [taint]}}));
    assert!(analyze([kept_empty], pending("p", 500, json!({}))).more_nodes.helps);
}

#[test]
fn a_new_node_starts_with_its_daemons() {
    let owner = json!({"kind": "DaemonSet", "name": "agent", "controller": true});
    let daemon = merged(
        pod("agent", "agent", "n1", 500),
        json!({"metadata": {"ownerReferences": [owner]}}),
    );
    let scene = [node("n1", 2000), daemon, pod("other", "other", "n1", 1000)];
    let helps = |millicores| {
        analyze(scene.clone(), pending("p", millicores, json!({})))
            .more_nodes
            .helps
    };
    assert_eq!([1500, 1501].map(helps), [true, false]);
}

#[test]
fn a_remedy_answers_the_refusals_that_the_first_one_hides() {
    let tainted = merged(
        node("n1", 2000),
        json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}),
    );
    let found = analyze([tainted], pending("p", 2200, json!({})));
    let both = "give the pod a toleration for `gpu:NoSchedule`, and lower the pod's cpu request from 2200m to 2000m";
    assert_eq!((found.obstacles.len(), remedies(&found)[0]), (1, both));
}

#[test]
fn scattered_room_is_gathered_only_by_pods_that_may_move() {
    let first_remedy = |patch: Value| {
        let scene = [
            deployment("web", &["n1"], 800, patch.clone()),
            deployment("web2", &["n2"], 800, patch),
        ]
        .concat();
        let scene = scene.into_iter().chain([node("n1", 2000), node("n2", 2000)]);
        remedies(&analyze(scene, pending("p", 1500, json!({}))))[0].to_owned()
    };
    assert_eq!(
        first_remedy(json!({})),
        "let makeRoom move 1 pod, which makes room on n1: shop/web-0 to n2"
    );
    let vetoed = json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}});
    assert_eq!(first_remedy(vetoed), "lower the pod's cpu request from 1500m to 1200m");
}

#[test]
fn the_skew_is_raised_no_further_than_needed() {
    let rule = json!({
        "maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "new"}},
    });
    let scene = replica_set("new", &["n1"; 5], 100, json!({}))
        .into_iter()
        .chain([node("n1", 2000), node("n2", 0)]);
    let found = analyze(scene, pending("p", 100, json!({"topologySpreadConstraints": [rule]})));
    assert_eq!(
        remedies(&found)[0],
        "raise the pod's maxSkew on `kubernetes.io/hostname` to 6"
    );
}

#[test]
fn a_tenants_report_names_nothing_of_other_namespaces() {
    let term = json!({
        "topologyKey": "kubernetes.io/hostname", "namespaceSelector": {}, "labelSelector": {"matchLabels": {"app": "new"}},
    });
    let aloof = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    let foreign = |object| merged(object, json!({"metadata": {"namespace": "secret"}}));
    let others = replica_set("secret", &["n1"], 100, json!({"spec": aloof})).into_iter();
    let others = others.chain([pending("secret", 9000, json!({}))]).map(foreign);
    let cluster = cluster(others.chain([node("n1", 2000), pending("p", 100, json!({}))]));
    let report = |namespaces| {
        let found = findings(
            &cluster,
            &policy(json!({"reports": ["PendingPods"]})),
            namespaces,
            now(),
            &Usage::default(),
        );
        (found.len(), json!(found).to_string().contains("secret"))
    };
    let own = [NAMESPACE.to_owned()];
    assert_eq!([report(None), report(Some(&own))], [(2, true), (1, false)]);
}

#[test]
fn replicas_share_a_finding_and_a_long_report_states_its_cut() {
    let replicas = (0..40).map(|i| pending(&format!("a-{i}"), 3000, json!({})));
    let distinct = (0..30).map(|i| pending(&format!("b-{i}"), 4000 + i, json!({})));
    let cluster = cluster(replicas.chain(distinct).chain([node("n1", 2000)]));
    let found = findings(
        &cluster,
        &policy(json!({"reports": ["PendingPods"]})),
        None,
        now(),
        &Usage::default(),
    );
    assert!(
        found[0].message.ends_with("The same applies to 39 other pods."),
        "{}",
        found[0].message
    );
    assert_eq!(
        (found.len(), found[25].message.as_str()),
        (26, "left out: 6 more Pending pods")
    );
}

#[test]
fn a_node_that_make_room_holds_refuses_the_pod_until_the_run_lifts_its_taint() {
    let taints = json!({"spec": {"taints": [{"key": "reseat.dev/steering", "effect": "NoSchedule"}]}});
    let found = analyze([merged(node("n1", 2000), taints)], pending("p", 100, json!({})));
    assert_eq!(found.obstacles[0].reason, "Taint");
    assert!(
        remedies(&found)[0].contains("until makeRoom has made room on n1"),
        "{:?}",
        remedies(&found)
    );
}
