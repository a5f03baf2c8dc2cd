//! The other tests trust the JSON readers, the witness and the proxy, so these check them without reseat.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::panic::catch_unwind;

use reseat_e2e::*;

fn evict(cluster: &Cluster, pod: &Value) -> Result<Value, ApiError> {
    let name = &pod["metadata"]["name"];
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
    let path = pod_path(&pod.name()) + "/eviction";
    cluster.api().call("POST", &path, Some(&eviction))
}

#[test]
fn a_field_that_is_missing_or_of_another_type_fails_the_test() {
    let run = Run(json!({"status": {"phase": "Running", "totals": {"evicted": 0}}}));
    let (missing, word) = (&run["status"]["absent"], &run["status"]["phase"]);
    assert_eq!((run.total("evicted"), missing.count_or_zero()), (0, 0));
    assert!(missing.text_or_empty().is_empty() && missing.items_or_empty().is_empty());

    assert!(catch_unwind(|| run.total("evictd")).is_err());
    assert!(catch_unwind(|| missing.count()).is_err());
    assert!(catch_unwind(|| missing.text()).is_err());
    assert!(catch_unwind(|| missing.items()).is_err());
    assert!(catch_unwind(|| word.count_or_zero()).is_err());
}

#[test]
fn the_witness_sees_evictions_outages_and_pending_pods() {
    let cluster = Cluster::builder().without_reseat().start();
    cluster.add_nodes(3);
    cluster.add(vec![
        deployment("shop/web").spread([0, 3, 1]),
        stateful_set("shop/db").on(["n3", "n1"]),
    ]);
    cluster.add(pod("shop/huge").cpu("64").pending());
    cluster.add(budget("shop/db", "maxUnavailable: 0"));
    assert_eq!(cluster.spread("shop/web"), [0, 3, 1]);
    let db = cluster.pods("shop/db");
    assert_eq!(db.iter().map(Json::node).collect::<Vec<_>>(), ["n3", "n1"]);
    assert_eq!(evict(&cluster, &db[0]).map_err(|error| error.code), Err(429));

    cluster.kubelets().start_as("shop/web", Behaviour::NeverReady);
    let web = cluster.pods("shop/web");
    evict(&cluster, &web[0]).expect("no budget covers it");
    evict(&cluster, &web[1]).expect("no budget covers it");
    wait_until("the replacements", || {
        cluster.spread("shop/web").iter().sum::<usize>() == 4
    });
    wait_until("the scheduler's verdict", || {
        cluster.witness().unschedulable.contains("shop/huge")
    });
    cluster.restart_api_server();

    let witness = cluster.witness();
    assert_eq!(witness.evicted(), [web[0].name(), web[1].name()]);
    assert_eq!((witness.most_down("shop/web"), witness.most_down("shop/db")), (2, 0));
    assert_eq!(Vec::from_iter(witness.pending), ["shop/huge"]);
}

/// Sends a GET without credentials, and gives the lines of the answer.
fn get(proxy: &Proxy, target: &str) -> impl Iterator<Item = String> + use<> {
    let mut socket = TcpStream::connect(proxy.url().trim_start_matches("http://")).expect("the proxy listens");
    socket.set_read_timeout(Some(PATIENCE)).expect("a timeout");
    write!(
        socket,
        "GET {target} HTTP/1.1\r\nhost: proxy\r\nconnection: close\r\n\r\n"
    )
    .expect("an open socket");
    BufReader::new(socket).lines().map_while(Result::ok)
}

#[test]
fn the_proxy_streams_watches_and_injects_faults() {
    let cluster = Cluster::builder().without_reseat().api_server_only().start();
    cluster
        .kubectl("create clusterrole nodes --verb=list,watch --resource=nodes")
        .succeeds();
    cluster
        .kubectl("create clusterrolebinding nodes --clusterrole=nodes --user=system:anonymous")
        .succeeds();
    let proxy = Proxy::start(&cluster);
    let status = |target: &str| get(&proxy, target).next().unwrap_or_default();
    wait_until("the permission", || status("/api/v1/nodes").contains("200"));

    let mut watch = get(&proxy, "/api/v1/nodes?watch=true&resourceVersion=0");
    cluster.add(node("first"));
    assert!(watch.any(|line| line.contains("first")));
    proxy.stall_watches("nodes");
    cluster.add(node("second"));
    proxy.expire_watches("nodes");
    let rest: String = watch.collect();
    assert!(rest.contains(r#""code":410"#) && !rest.contains("second"), "{rest}");

    proxy.on_request(|_| Action::throttle());
    assert!(status("/api/v1/nodes").contains("429"));
    proxy.on_request(|_| Action::drop_reply());
    assert_eq!(status("/api/v1/nodes"), "");
    proxy.on_request(|_| Action::Forward);
    proxy.set_link(Link::Down);
    assert_eq!(status("/api/v1/nodes"), "");
    proxy.set_link(Link::Up);
    wait_until("the link to be back", || status("/api/v1/nodes").contains("200"));
}

#[test]
fn usage_reaches_kubectl_top_and_prometheus() {
    let cluster = Cluster::builder().without_reseat().start();
    let prometheus = Prometheus::start(&cluster);
    cluster.add_nodes(2);
    cluster.add(deployment("shop/web").spread([2, 0]));
    let metrics = MetricsApi::start(&cluster);
    metrics.set_usage("shop/web", 1000, 512);
    let top = cluster.kubectl("top nodes").succeeds();
    assert!(top.contains("2000m") && top.contains("1024Mi"), "{top}");
    prometheus.set_loads(&[("n1", 0.9), ("n2", 0.1)]);
}
