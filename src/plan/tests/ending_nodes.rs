//! Nodes that go whatever reseat does, and the node that runs reseat.

use serde_json::{Value, json};

use super::{evicted, first_skip, nodes, plan, tainted};
use crate::{api::Method, testing::deployment};

const NOTICE: &str = "aws-node-termination-handler/spot-itn";

fn retire(taint: &str, surge: &str, workloads: Vec<Value>) -> crate::plan::Plan {
    let policy = format!("{{placement: {{surge: {surge}}}, strategies: [removePodsViolatingNodeTaints: {{}}]}}");
    plan([tainted("n1", taint), nodes(&["n2", "n3"]), workloads], &policy)
}

#[test]
fn on_a_node_that_is_about_to_end_last_replicas_go_first_and_scratch_space_holds_no_pod() {
    let scratch = json!({"spec": {"volumes": [{"name": "tmp", "emptyDir": {}}]}});
    let workloads = || {
        [
            deployment("api", &["n1", "n2"], 100, json!({})),
            deployment("web", &["n1"], 100, scratch.clone()),
        ]
        .concat()
    };
    assert!(first_skip(&retire("retiring", "Always", workloads())).starts_with("LocalStorage"));

    let planned = retire(NOTICE, "Always", workloads());
    assert_eq!(evicted(&planned), ["web-0", "api-0"]);
    assert!(planned.moves.iter().all(|planned| planned.deadline.is_some()));
}

#[test]
fn an_autoscalers_drain_forbids_only_evicting_first() {
    let drained = |surge| {
        retire(
            "karpenter.sh/disrupted",
            surge,
            deployment("web", &["n1", "n2"], 100, json!({})),
        )
    };
    assert!(first_skip(&drained("Never")).starts_with("NodeDraining"));
    assert_eq!(drained("WhenNeeded").moves[0].method, Method::Surge);
}

#[test]
fn the_operator_moves_last_and_only_to_vacate_its_node() {
    let own = json!({
        "metadata": {"annotations": {"reseat.dev/operator": "true"}},
        "spec": {"priorityClassName": "system-cluster-critical", "priority": 2_000_000_000},
    });
    let workloads = |on: &[&str]| {
        [
            deployment("a-reseat", on, 100, own.clone()),
            deployment("web", &["n1", "n2"], 100, json!({})),
        ]
        .concat()
    };
    for surge in ["Never", "Always"] {
        assert_eq!(
            evicted(&retire("retiring", surge, workloads(&["n1"]))),
            ["web-0", "a-reseat-0"],
            "{surge}"
        );
    }
    let duplicates = plan(
        [nodes(&["n1", "n2"]), workloads(&["n1", "n1"])],
        "strategies: [removeDuplicates: {}]",
    );
    assert!(first_skip(&duplicates).starts_with("OptedOut: it runs reseat"));
}
