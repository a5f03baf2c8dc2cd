//! The operator's cache of the cluster falls behind.

use super::*;

/// Waits until the workload's first replacement is Ready, and gives its node.
fn first_destination(cluster: &Cluster, workload: &str) -> String {
    wait_for("a Ready replacement", || {
        let pods = cluster.pods(workload);
        pods.iter()
            .find(|pod| pod.is_ready() && pod.node() != "n1")
            .map(|pod| pod.node().to_owned())
    })
}

/// Ends the watch of the nodes with 410, and refuses every new listing.
fn break_node_watch(proxy: &Proxy) {
    proxy.on_request(|request| match &*request.path {
        "/api/v1/nodes" => Action::refuse(503, "ServiceUnavailable", "not now"),
        _ => Action::Forward,
    });
    let seen = proxy.requests().len();
    proxy.expire_watches("nodes");
    wait_until("a new listing", || {
        proxy.requests()[seen..]
            .iter()
            .any(|request| request.path == "/api/v1/nodes")
    });
}

#[test]
fn nothing_is_evicted_on_a_stale_cache_and_the_run_goes_on_afterwards() {
    let cluster = lopsided(&["lagging", "restart", "expired"], 6);
    let proxy = Proxy::start(&cluster);
    let _operator = cluster.operator().through(&proxy).start();
    let scope = cluster.cluster_scope();
    let paused = |run: &Run| run.message("Complete").contains("not up to date");

    // The pod watch falls silent and ends in 410, so only a new listing shows the first move.
    let evictions = proxy.checkpoint();
    let name = scope.start_run(&even_out("lagging"));
    let first = evictions.next();
    proxy.stall_watches("pods");
    drop((first, evictions));
    first_destination(&cluster, "lagging/web");
    holds_for(A_WHILE, "one eviction", || attempts(&proxy, "lagging") == 1);
    proxy.expire_watches("pods");
    proxy.resume_watches("pods");
    assert_all_moved(&scope.finished(&name), 4);

    // A node is cordoned in the gap after a 410. The old plan would send it two pods.
    let evictions = proxy.checkpoint();
    let name = scope.start_run(&even_out("expired"));
    evictions.next().carry_out(|| break_node_watch(&proxy));
    scope.wait_for_run(&name, "a pause", paused);
    let unused = if first_destination(&cluster, "expired/web") == "n2" {
        "n3"
    } else {
        "n2"
    };
    cluster.kubectl(&format!("cordon {unused}")).succeeds();
    holds_for(A_WHILE, "one eviction", || attempts(&proxy, "expired") == 1);
    proxy.on_request(|_| Action::Forward);
    assert_all_moved(&scope.finished(&name), 3);
    cluster.kubectl(&format!("uncordon {unused}")).succeeds();

    // The API server dies with an eviction on its way.
    let evictions = proxy.checkpoint();
    let name = scope.start_run(&even_out("restart"));
    drop(evictions.next());
    let second = evictions.next();
    cluster.stop_api_server();
    drop((second, evictions));
    holds_for(A_WHILE, "two evictions", || attempts(&proxy, "restart") == 2);
    cluster.start_api_server();
    assert_all_moved(&scope.finished(&name), 4);
    assert_eq!(cluster.spread("restart/web"), [2, 2, 2]);

    assert_promises_kept(&cluster, &scope.runs(), |_| 1);
}

#[test]
fn a_run_that_cannot_read_the_cluster_until_its_timeout_fails_and_names_the_cause() {
    let cluster = lopsided(&["shop"], 6);
    let proxy = Proxy::start(&cluster);
    let _operator = cluster.operator().through(&proxy).start();
    let scope = cluster.namespace_scope("shop");
    let evictions = proxy.checkpoint();

    let name = scope.start_run("{limits: {runTimeout: 15s, readyTimeout: 2s}, strategies: [removeDuplicates: {}]}");
    evictions.next().carry_out(|| break_node_watch(&proxy));

    let run = scope.finished(&name);
    assert_eq!(crate::scenes::ending(&run), ("Failed", "ClusterUnreadable"), "{run}");
    assert!(run.message("Complete").contains("nodes"), "{run}");
    assert_eq!(run.total("evicted"), 1, "{run}");
    assert_promises_kept(&cluster, &[run], |_| 1);
}
