//! Policies that cannot work.

use serde_json::json;

use super::{Fixture, nodes};
use crate::testing::replica_set;

fn fixture(policy: &str) -> Fixture {
    Fixture::new(
        [nodes(&["n1", "n2"]), replica_set("web", &["n1", "n2"], 100, json!({}))],
        policy,
    )
}

#[test]
fn each_cause_has_its_reason_and_takes_the_place_of_the_word_that_all_is_well() {
    let duplicates = |settings: &str| format!("{{removeDuplicates: {{}}, {settings}}}");
    let low = |resource: &str, more: &str| {
        format!("lowNodeUtilization: {{thresholds: {{{resource}: 20}}, targetThresholds: {{{resource}: 70}}, {more}}}")
    };
    for (entry, reason) in [
        (
            duplicates("scope: {podSelector: {matchLabels: {app: wbe}}}"),
            "NoPodInScope",
        ),
        (
            duplicates("scope: {nodeSelector: {matchLabels: {pool: old}}}"),
            "NoNodeInScope",
        ),
        (
            duplicates("scope: {namespaces: {include: [shpo]}}"),
            "NoNamespaceInScope",
        ),
        (duplicates("protect: {movableOwners: [Deployment]}"), "UnknownOwnerKind"),
        (
            duplicates("protect: {priorityThreshold: {className: none}}"),
            "PriorityClassNotFound",
        ),
        ("removeDuplicates: {topologyKey: zone}".to_owned(), "NoTopologyLabel"),
        (low("cpus", ""), "UnknownResource"),
        (low("example.com/gpu", ""), "ResourceNotOffered"),
        (
            low("cpu", "metricsUtilization: {source: KubernetesMetrics}"),
            "UsageUnavailable",
        ),
    ] {
        let mut fixture = fixture(&format!("strategies: [{entry}]"));
        fixture.usage.failure = Some("not served".into());
        let plan = fixture.plan();
        assert_eq!(
            Vec::from_iter(plan.problems.iter().map(|problem| &*problem.reason)),
            [reason]
        );
        assert_eq!(plan.strategies[0].message, plan.problems[0].message);
        assert_eq!(plan.problems, crate::plan::problems(&fixture.request()));
    }
}

#[test]
fn a_problem_of_the_whole_policy_is_listed_once_and_an_empty_cluster_is_none() {
    let policy =
        "{scope: {podSelector: {matchLabels: {app: wbe}}}, strategies: [removeDuplicates: {}, removeFailedPods: {}]}";
    let problems = fixture(policy).plan().problems;
    assert_eq!(problems.len(), 1);
    assert_eq!(problems[0].strategies, ["RemoveDuplicates", "RemoveFailedPods"]);
    assert_eq!(Fixture::new([], policy).plan().problems, []);
}

#[test]
fn an_exclusion_may_end_in_a_star() {
    let is_in_scope = |excluded: &str| {
        let fixture = fixture(&format!(
            "{{scope: {{namespaces: {{exclude: [{excluded}]}}}}, strategies: [removeDuplicates: {{}}]}}"
        ));
        fixture.plan().strategies[0].message != "no namespace is in scope"
    };
    assert_eq!(
        ["sh*", "shop*", "sh", "shop-*"].map(is_in_scope),
        [false, false, true, true]
    );
}
