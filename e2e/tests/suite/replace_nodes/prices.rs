//! Prices from a real Prometheus, which scrapes series as OpenCost and Karpenter publish them, and the cluster
//! autoscaler's status.

use reseat_e2e::*;

use super::{TYPE, replacing, two_old_nodes};
use crate::{layouts::directed, scenes::assert_holds};

const KARPENTER: &str = "karpenter_cloudprovider_instance_type";

fn plan(cluster: &Cluster, spec: &str) -> Run {
    let policy = cluster.cluster_scope().manifest("Policy", "replace", yaml(spec));
    let output = cluster
        .reseat("plan --policy - --output json")
        .stdin(&policy.to_string())
        .succeeds();
    Run(yaml(&output))
}

#[test]
fn prices_types_and_maxima_are_read_where_others_publish_them() {
    let cluster = Cluster::start();
    two_old_nodes(&cluster);
    let prometheus = Prometheus::start(&cluster);
    let offering = |series: &str, name: &str, capacity: &str, value: f64| {
        format!(
            "{KARPENTER}_offering_{series}{{instance_type=\"{name}\",capacity_type=\"{capacity}\",zone=\"a\"}} {value}\n"
        )
    };
    let of_type = |name: &str, price: f64, is_available: bool| {
        [
            offering("price_estimate", name, "on-demand", price),
            offering("price_estimate", name, "spot", 0.1),
            offering("price_estimate", name, "reserved", 0.001),
            offering("available", name, "on-demand", is_available.into()),
            format!("{KARPENTER}_cpu_cores{{instance_type=\"{name}\"}} 8\n"),
            format!("{KARPENTER}_memory_bytes{{instance_type=\"{name}\"}} 1.7179869184e+10\n"),
        ]
        .concat()
    };
    let of_node =
        |name: &str, price: f64| format!("node_total_hourly_cost{{node=\"{name}\",cluster=\"prod\"}} {price}\n");
    let types = [
        ("old", 1.0, true),
        ("free", 0.0, true),
        ("sold-out", 0.5, false),
        ("large", 1.2, true),
    ];
    let types = types.map(|(name, price, is_available)| of_type(name, price, is_available));
    prometheus.set_series(&[types.concat(), of_node("n1", 0.7), of_node("n2", 0.9)].concat());
    let from = |fields: &str| {
        let source = format!("pricesFrom: {{url: '{}', {fields}}}", prometheus.url());
        plan(&cluster, &directed("consolidate: {replace: {}}", &source))
    };

    let by_node = from("source: OpenCost, matchers: 'cluster=\"prod\"'");
    assert_eq!(
        by_node["status"]["saving"]["fleet"][0]["before"]["perHour"], 1.6,
        "{by_node}"
    );
    let of_other_cluster = from("source: OpenCost, matchers: 'cluster=\"test\"'");
    assert_holds(
        of_other_cluster["status"]["problems"][0]["message"].text(),
        &["no series node_total_hourly_cost"],
    );

    let status = "nodeGroups:\n- name: prod-size=large\n  health: {cloudProviderTarget: 3, minSize: 0, maxSize: 3}\n";
    let metadata = json!({"namespace": "kube-system", "name": "cluster-autoscaler-status"});
    assert_eq!(
        plan(&cluster, &replacing("", ""))["status"]["newNodes"][0]["nodeType"],
        "size=large"
    );
    cluster.add(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"status": status}}));
    assert_holds(
        plan(&cluster, &replacing("", "")).strategy_message(0),
        &["may add 0 to the node group"],
    );

    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}});
    let names = json!({"kind": "NodePool", "plural": "nodepools"});
    let spec = json!({"group": "karpenter.sh", "scope": "Cluster", "names": names, "versions": [version]});
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "nodepools.karpenter.sh"}, "spec": spec});
    cluster.apply(&crd.to_string());
    cluster
        .kubectl("wait --for condition=Established crd/nodepools.karpenter.sh")
        .succeeds();
    cluster.apply("{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: main}, spec: {limits: {cpu: 100}}}");
    cluster
        .kubectl("label nodes --all karpenter.sh/nodepool=main")
        .succeeds();
    let by_type = from("source: Karpenter");
    let new = &by_type["status"]["newNodes"][0];
    assert_eq!(
        (&new["labels"][TYPE], &new["perHour"]),
        (&json!("large"), &json!(1.2)),
        "{by_type}"
    );
}
