//! `lowNodeUtilization` by real usage. Requests are too small here to explain any move.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;
use std::thread;

use reseat_e2e::*;

#[test]
fn usage_comes_from_the_metrics_api() {
    let cluster = Cluster::start();
    cluster.add_nodes(3);
    cluster.add(vec![node("silent").cordoned(), node("stale").cordoned()]);
    cluster.add(vec![
        deployment("shop/web").spread([4]),
        deployment("shop/hog").on(["silent", "silent", "stale", "stale"]),
    ]);
    let metrics = MetricsApi::start(&cluster);
    metrics.set_usage("shop/web", 800, 256);
    metrics.set_usage("shop/hog", 1800, 256);
    metrics.omit_node("silent");
    metrics.age_node("stale", 3600);
    let _operator = cluster.operator().start();
    let policy = |source: &str| {
        format!(
            "strategies: [lowNodeUtilization: {{thresholds: {{cpu: 20}}, targetThresholds: {{cpu: 50}}, {source}}}]"
        )
    };

    cluster.cluster_scope().run(&policy("")).assert_evicted(0);
    let run = cluster
        .cluster_scope()
        .run(&policy("metricsUtilization: {source: KubernetesMetrics}"));

    run.assert_evicted(2);
    assert_eq!(cluster.spread("shop/web"), [2, 1, 1, 0, 0]);
    assert_eq!(cluster.witness().evictions_of("shop/hog"), 0);
    assert!(
        run.strategy_message(0).contains("silent") && run.strategy_message(0).contains("stale"),
        "{run}"
    );
    let audit = cluster.audit();
    let singly: Vec<_> = audit
        .iter()
        .filter(|entry| entry.verb == "get" && entry.resource == "nodes")
        .collect();
    assert!(singly.is_empty(), "figures are listed in bulk: {singly:?}");
}

fn by_prometheus(url: &str, more: &str) -> String {
    format!(
        "
        strategies:
        - lowNodeUtilization:
            thresholds: {{MetricResource: 30}}
            targetThresholds: {{MetricResource: 70}}
            metricsUtilization:
              source: Prometheus
              prometheus: {{url: '{url}', {more}}}"
    )
}

#[test]
fn usage_comes_from_prometheus() {
    let cluster = Cluster::start();
    let prometheus = Prometheus::start(&cluster);
    cluster.add(vec![node("n1"), node("n2"), node("unmeasured").cordoned()]);
    cluster.add(deployment("shop/web").spread([4]));
    let _operator = cluster.operator().start();
    prometheus.set_loads(&[("n1", 0.9), ("n2", 0.1)]);
    let scope = cluster.cluster_scope();

    let broken = scope.run(&by_prometheus(&prometheus.url(), "query: 'node_load{'"));
    assert_eq!(broken.total("evicted"), 0, "{broken}");
    assert!(broken["status"].to_string().contains("parse error"), "{broken}");

    // What one pod uses is unknown, so a node loses one pod a run.
    let run = scope.run(&by_prometheus(
        &prometheus.url(),
        r#"query: 'node_load{instance=~"n.+"} + 0'"#,
    ));
    run.assert_evicted(1);
    assert_eq!(cluster.spread("shop/web"), [3, 1, 0]);
    assert!(run.strategy_message(0).contains("unmeasured"), "{run}");
}

#[test]
fn prometheus_gets_no_credential_but_the_one_that_the_policy_names() {
    let cluster = Cluster::builder().api_server_only().start();
    cluster.add_nodes(2);
    for line in [
        "create secret generic prometheus --from-literal prometheusAuthToken=sesame",
        "create role token --verb get --resource secrets --resource-name prometheus",
        "create rolebinding token --role token --serviceaccount reseat-system:reseat",
    ] {
        cluster.kubectl(line).succeeds();
    }
    let _operator = cluster.operator().start();

    // Prometheus does not show the headers that it gets, so a bare socket takes its place.
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let url = format!("http://{}", listener.local_addr().expect("a bound socket"));
    let (sender, heads) = mpsc::channel();
    thread::spawn(move || {
        for mut socket in listener.incoming().map_while(Result::ok) {
            let lines = BufReader::new(&socket)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty());
            sender.send(lines.collect::<Vec<_>>().join("\n").to_lowercase()).ok();
            socket
                .write_all(b"HTTP/1.1 401 Unauthorized\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")
                .ok();
        }
    });
    let sent_with = |more: &str| {
        let run = cluster.cluster_scope().run(&by_prometheus(&url, more));
        assert!(!run.0.to_string().contains("sesame"), "{run}");
        heads.try_iter().collect::<String>()
    };

    let anonymous = sent_with("query: node_load");
    assert!(
        anonymous.contains("/api/v1/query") && !anonymous.contains("authorization"),
        "{anonymous}"
    );
    let named = sent_with("query: node_load, authToken: {secretReference: {namespace: default, name: prometheus}}");
    assert!(named.contains("authorization: bearer sesame"), "{named}");
}
