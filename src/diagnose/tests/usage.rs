//! The answers that go by real usage.

use serde_json::{Value, json};

use super::ask;
use crate::{
    cluster::{Cluster, Sample, Usage},
    diagnose::{effect_of_smaller_requests, node_loads, suggest, waste},
    plan::Request,
    testing::*,
};

/// Each pod uses the millicores of its app and 100 MiB, and each node what its pods use.
fn with_usage<T>(cluster: &Cluster, millicores: fn(&str) -> i64, question: impl FnOnce(&Request<'_>) -> T) -> T {
    let mut usage = Usage::default();
    let sample = |cpu, pods: usize| Sample {
        cpu,
        memory: (100 << 20) * pods.max(1) as i64,
        taken: Some(now()),
    };
    for state in cluster.nodes() {
        let cpu = state.pods.iter().map(|pod| millicores(&pod.name)).sum();
        usage
            .nodes
            .insert(state.node.name.clone(), sample(cpu, state.pods.len()));
    }
    let pods = cluster
        .pods()
        .map(|pod| (pod.name.clone(), sample(millicores(&pod.name), 1)));
    usage.pods.insert(NAMESPACE.into(), pods.collect());
    ask(cluster, |request| {
        question(&Request {
            usage: &usage,
            ..*request
        })
    })
}

fn three_nodes(workloads: impl IntoIterator<Item = Vec<Value>>) -> Cluster {
    cluster(
        workloads
            .into_iter()
            .flatten()
            .chain(["n1", "n2", "n3"].map(|name| node(name, 4000))),
    )
}

#[test]
fn only_a_hot_node_is_flagged_and_the_suggestion_cools_it() {
    let resources = json!({"requests": {"cpu": "900m", "memory": "1Gi"}, "limits": {"cpu": "4", "memory": "16Gi"}});
    let limited = json!({"spec": {"containers": [{"name": "app", "resources": resources}]}});
    let cluster = three_nodes([
        deployment("busy", &["n1"; 3], 900, limited.clone()),
        deployment("idle", &["n2", "n2", "n2", "n3", "n3", "n3"], 900, limited),
    ]);
    let millicores = |pod: &str| if pod.starts_with("busy") { 1270 } else { 50 };

    let loads = with_usage(&cluster, millicores, node_loads);
    let flags = loads
        .iter()
        .map(|node| Vec::from_iter(node.flags.iter().map(|flag| flag.reason)));
    assert_eq!(
        Vec::from_iter(flags),
        [vec!["Hot", "UsageAboveRequests"], vec![], vec![]]
    );
    assert!(
        loads[1]
            .notes
            .iter()
            .any(|note| note.reason == "LimitsAboveAllocatable")
    );

    let suggestion = with_usage(&cluster, millicores, suggest);
    let spread = &suggestion.spread["cpu"];
    assert!(
        suggestion.is_by_usage && spread.before[1] == 95 && spread.after[1] < 70,
        "{spread:?}"
    );
}

#[test]
fn smaller_requests_are_suggested_by_the_busiest_pod_and_free_nodes() {
    let cluster =
        three_nodes(["n1", "n2", "n3"].map(|name| deployment(&format!("on-{name}"), &[name; 2], 1500, json!({}))));
    let millicores = |pod: &str| match pod {
        "on-n1-0" => 210,
        "on-n3-1" => 600,
        _ => 10,
    };
    let (found, effect) = with_usage(&cluster, millicores, |request| {
        let found = waste(request).unwrap();
        let effect = effect_of_smaller_requests(request, &found.workloads);
        (found, effect)
    });
    assert_eq!((found.requested["cpu"], found.used["cpu"]), (9000, 850));
    let suggested = found
        .workloads
        .iter()
        .map(|own| (&*own.workload, own.resources["cpu"].suggested));
    assert_eq!(
        Vec::from_iter(suggested),
        [("shop/Deployment/on-n2", 50), ("shop/Deployment/on-n1", 450)]
    );
    assert_eq!(
        (effect.with_present_requests.nodes, effect.with_suggested_requests.nodes),
        (0, 1)
    );
    assert!(ask(&cluster, waste).is_none());
}
