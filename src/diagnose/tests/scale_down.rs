use serde_json::{Value, json};

use super::ask;
use crate::{
    diagnose::{Blocker, DEFAULT_THRESHOLD, NodeExplanation, explain_node},
    testing::*,
};

/// Explains n1, which is Karpenter's, beside an empty n2.
fn explain(objects: impl IntoIterator<Item = Value>) -> NodeExplanation {
    let labels = json!({"karpenter.sh/nodepool": "default", "karpenter.sh/initialized": "true"});
    let nodes = [
        merged(node("n1", 2000), json!({"metadata": {"labels": labels}})),
        node("n2", 2000),
    ];
    let cluster = cluster(nodes.into_iter().chain(objects));
    ask(&cluster, |request| {
        explain_node(request, &cluster.nodes()[0], DEFAULT_THRESHOLD)
    })
}

fn reasons(blockers: &[Blocker]) -> String {
    blockers
        .iter()
        .map(|blocker| blocker.reason)
        .collect::<Vec<_>>()
        .join(" ")
}

fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

#[test]
fn each_autoscaler_judges_a_pod_by_its_own_rules() {
    let safe = |value| annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", value);
    let owned_by =
        |kind: &str| json!({"metadata": {"ownerReferences": [{"kind": kind, "name": "x", "controller": true}]}});
    let scratch = |medium: &str| json!({"spec": {"volumes": [{"name": "tmp", "emptyDir": {"medium": medium}}]}});
    let named = annotated("cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes", "a,tmp");
    let tied = json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "n1"}}});
    for (patch, expected) in [
        (json!({}), ["", ""]),
        (json!({"metadata": {"ownerReferences": []}}), ["NotReplicated", ""]),
        (owned_by("Workflow"), ["NotReplicated", ""]),
        (owned_by("ReplicaSet"), ["ControllerNotFound", ""]),
        (merged(owned_by("DaemonSet"), tied.clone()), ["", ""]),
        (safe("false"), ["NotSafeToEvictAnnotation", ""]),
        (safe("on-completion"), ["BlockedByOnCompletionPod", ""]),
        (scratch(""), ["LocalStorageRequested", ""]),
        (scratch("Memory"), ["", ""]),
        (merged(scratch(""), named), ["", ""]),
        (merged(scratch(""), safe("true")), ["", ""]),
        (annotated("karpenter.sh/do-not-disrupt", "true"), ["", "DoNotDisrupt"]),
        (annotated("karpenter.sh/do-not-disrupt", "1h"), ["", ""]),
        (tied.clone(), ["NoPlaceToMovePods", "NoPlaceToMovePods"]),
        (
            merged(tied, json!({"spec": {"priority": -11}})),
            ["", "NoPlaceToMovePods"],
        ),
    ] {
        let found = explain(replica_set("web", &["n1"], 100, patch.clone()));
        assert_eq!(
            [
                reasons(&found.cluster_autoscaler.blockers),
                reasons(&found.karpenter.blockers)
            ],
            expected,
            "{patch}"
        );
    }
}

#[test]
fn exactly_the_threshold_is_still_idle() {
    let held = |millicores| {
        reasons(
            &explain(replica_set("web", &["n1"], millicores, json!({})))
                .cluster_autoscaler
                .blockers,
        )
    };
    assert_eq!([1000, 1001].map(held), ["", "NotUnderutilized"]);
}

#[test]
fn room_elsewhere_is_promised_to_one_pod_only() {
    let found = explain(replica_set("web", &["n1", "n1", "n2", "n2", "n2"], 500, json!({})));
    assert_eq!(reasons(&found.cluster_autoscaler.blockers), "NoPlaceToMovePods");
}

#[test]
fn a_spent_budget_blocks_both_and_two_budgets_block_karpenter() {
    let budget = |name: &str, allowed: i32| {
        json!({
            "kind": "PodDisruptionBudget", "metadata": {"name": name, "namespace": NAMESPACE},
            "spec": {"selector": {"matchLabels": {"app": "web"}}}, "status": {"disruptionsAllowed": allowed},
        })
    };
    for (budgets, expected) in [
        (vec![budget("a", 1)], ["", ""]),
        (vec![budget("a", 0)], ["NotEnoughPdb", "NotEnoughPdb"]),
        (vec![budget("a", 1), budget("b", 1)], ["", "MultiplePdbs"]),
    ] {
        let found = explain(replica_set("web", &["n1"], 100, json!({})).into_iter().chain(budgets));
        assert_eq!(
            [
                reasons(&found.cluster_autoscaler.blockers),
                reasons(&found.karpenter.blockers)
            ],
            expected
        );
    }
}

#[test]
fn a_system_pod_blocks_current_releases_only_for_an_hour() {
    let verdict = |created: &str| {
        let place = json!({"metadata": {"namespace": "kube-system", "creationTimestamp": created}});
        let objects = replica_set("dns", &["n1"], 100, json!({})).into_iter();
        explain(objects.map(|object| merged(object, place.clone()))).cluster_autoscaler
    };
    let (young, old) = (verdict("2026-01-31T23:30:00Z"), verdict("2026-01-31T22:30:00Z"));
    assert_eq!(
        [reasons(&young.blockers), reasons(&young.caveats)],
        ["UnmovableKubeSystemPod", ""]
    );
    assert_eq!(
        [reasons(&old.blockers), reasons(&old.caveats)],
        ["", "UnmovableKubeSystemPod"]
    );
    let spec = &old.caveats[0].manifest.as_ref().unwrap()["spec"];
    assert_eq!(
        *spec,
        json!({"maxUnavailable": 1, "selector": {"matchLabels": {"app": "dns"}}})
    );
}

#[test]
fn karpenter_keeps_to_its_node_pools_policy_and_budgets() {
    // The fixtures' time is midnight.
    let closed = |more: Value| json!({"budgets": [{"nodes": "10%"}, merged(json!({"nodes": "0"}), more)]});
    for (disruption, expected) in [
        (json!({"budgets": [{"nodes": "10%"}]}), ""),
        (closed(json!({})), "NodePoolBudget"),
        (closed(json!({"reasons": ["Empty", "Drifted"]})), ""),
        (
            closed(json!({"schedule": "0 22 * * *", "duration": "3h"})),
            "NodePoolBudget",
        ),
        (closed(json!({"schedule": "0 22 * * *", "duration": "90m"})), ""),
        (
            closed(json!({"nodes": "5", "schedule": "never", "duration": "1h"})),
            "NodePoolBudget",
        ),
        (json!({"consolidationPolicy": "WhenEmpty"}), "NotEmpty"),
        (json!({"consolidateAfter": "Never"}), "ConsolidationDisabled"),
    ] {
        let pool = json!({"kind": "NodePool", "metadata": {"name": "default"}, "spec": {"disruption": disruption}});
        // Karpenter does not read a pod's nomination.
        let nominee = merged(
            unschedulable("new", 100),
            json!({"status": {"nominatedNodeName": "n1"}}),
        );
        let explanation = explain([pool, nominee, pod("web", "web", "n1", 100)]);
        assert_eq!(reasons(&explanation.karpenter.blockers), expected, "{disruption}");
    }
}

#[test]
fn a_node_that_no_goal_would_empty_is_one_that_no_autoscaler_would_remove() {
    let fixed = json!({"kind": "NodePool", "metadata": {"name": "default"}, "spec": {"replicas": 1}});
    assert_eq!(reasons(&explain([fixed]).karpenter.blockers), "StaticNodePool");
    let burst = merged(
        node("n1", 2000),
        json!({"metadata": {"labels": {"type": "virtual-kubelet"}}}),
    );
    assert_eq!(reasons(&explain([burst]).cluster_autoscaler.blockers), "VirtualNode");
}

#[test]
fn the_rules_are_those_of_the_autoscaler_that_the_cluster_has() {
    let karpenters = merged(
        node("n2", 2000),
        json!({"metadata": {"labels": {"karpenter.sh/nodepool": "default"}}}),
    );
    let autoscaler = pod("aws-cluster-autoscaler-0", "autoscaler", "n1", 10);
    let of_first_node = |others: &[&Value]| {
        let cluster = cluster(others.iter().copied().cloned().chain([node("n1", 2000)]));
        let found = ask(&cluster, |request| {
            explain_node(request, &cluster.nodes()[0], DEFAULT_THRESHOLD)
        });
        format!("{} {}", found.autoscaler, found.autoscaler_found)
    };
    assert_eq!(of_first_node(&[]), "cluster-autoscaler false");
    assert_eq!(of_first_node(&[&karpenters]), "Karpenter true");
    assert_eq!(of_first_node(&[&karpenters, &autoscaler]), "cluster-autoscaler true");
}

#[test]
fn half_a_node_is_never_said_to_be_above_half() {
    let blocker = &explain(replica_set("web", &["n1"], 1010, json!({})))
        .cluster_autoscaler
        .blockers[0];
    assert_eq!(
        blocker.message,
        "its pods request slightly more of its cpu than the threshold of 50%"
    );
    assert!(blocker.fix.contains("consolidate"));
}
