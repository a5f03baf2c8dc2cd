//! The webhook: which pods it gates, who answers, and what it makes of anything else.

use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering};

use reseat_e2e::*;

use super::{DIRECTED, WEBHOOK_CONFIGURATION, assert_nothing_left, retire, retiring, web};

#[test]
fn a_scale_up_during_a_directed_move_gets_no_second_gate() {
    let cluster = retiring(Cluster::builder());
    cluster.add(vec![web("first").on(["n1", "n2"]), web("surge").on(["n1", "n2"])]);
    let proxy = Proxy::start(&cluster);
    let _operator = cluster.operator().webhook().through(&proxy).start();

    for (namespace, placement, outcome) in [
        ("first", "steering: Nominate", "Moved"),
        ("surge", DIRECTED, "RolledBack"),
    ] {
        // The scale-up comes with the move's first request, while the webhook waits for the replacement.
        let (api, has_scaled) = (cluster.api().clone(), AtomicBool::new(false));
        proxy.on_request(move |request| {
            let starts_move = request.method != "GET" && request.path.contains("/pods/");
            if starts_move && !has_scaled.swap(true, Ordering::Relaxed) {
                let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments/web/scale");
                api.patch(&path, json!({"spec": {"replicas": 5}}));
                let pods = format!("/api/v1/namespaces/{namespace}/pods");
                wait_until("the new pods", || api.list(&pods).len() == 5);
            }
            Action::Forward
        });
        cluster.reset_witness();

        let run = cluster.namespace_scope(namespace).run(&retire(placement, ""));

        assert_eq!(
            (run.phase(), run.evictions()[0]["outcome"].text()),
            ("Succeeded", outcome),
            "{run}"
        );
        let workload = format!("{namespace}/web");
        wait_until("five Ready pods", || {
            let pods = cluster.pods(&workload);
            pods.len() == 5 && pods.iter().all(Json::is_ready)
        });
        let witness = cluster.witness();
        assert_eq!(witness.gated.len(), 1, "{:?}", witness.gated);
        assert!(witness.fewest_ready(&workload) >= 2 - run.total("evicted") as usize);
        assert_nothing_left(&cluster);
    }
}

#[test]
fn a_standby_passes_the_services_calls_on_and_serves_them_itself_once_it_leads() {
    let cluster = retiring(Cluster::builder());
    cluster.add(vec![web("shop"), web("blog")]);
    // Only the second replica has that address.
    let port = cluster.route_webhook_service_to_loopback();
    let replica = |ip| cluster.operator().replica_at(ip, &port).start();
    let first = replica("127.0.0.2");
    wait_until("the first to lead", || first.reports("reseat_leader 1"));
    let second = replica("127.0.0.1");
    let held = "reseat_nominations_total{result=\"Held\"}";

    cluster
        .namespace_scope("shop")
        .run(&retire(DIRECTED, ""))
        .assert_evicted(1);
    assert_eq!((first.metric(held), cluster.witness().gated.len()), (1.0, 1));

    first.terminate();
    cluster
        .namespace_scope("blog")
        .run(&retire(DIRECTED, ""))
        .assert_evicted(1);
    assert_eq!((second.metric(held), cluster.witness().gated.len()), (1.0, 2));
    assert_nothing_left(&cluster);
}

#[test]
fn only_the_replacement_is_changed_and_its_gate_goes_even_if_the_cache_never_shows_it() {
    let cluster = retiring(Cluster::builder());
    cluster.add(web("shop").on(["n1", "n2"]));
    let proxy = Proxy::start(&cluster);
    let checkpoint = proxy.checkpoint();
    let _operator = cluster.operator().webhook().through(&proxy).start();
    let scope = cluster.namespace_scope("shop");
    let run = scope.start_run(&retire("steering: Nominate", ""));
    let eviction = checkpoint.next();

    let webhook = &cluster.api().get(WEBHOOK_CONFIGURATION)["webhooks"][0];
    assert_eq!(webhook["failurePolicy"], "Ignore");
    assert_eq!(
        webhook["namespaceSelector"]["matchExpressions"][0]["values"],
        json!(["shop"])
    );
    let authority = pem_of(&webhook["clientConfig"]["caBundle"]);
    let review = |resource: &str, object: Value| {
        let resource = json!({"group": "", "version": "v1", "resource": resource});
        let request = json!({
            "uid": "7", "operation": "CREATE", "resource": resource, "namespace": "shop", "object": object,
            "kind": {"group": "", "version": "v1", "kind": "Pod"}, "userInfo": {},
        });
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        review.to_string().into_bytes()
    };
    // More idle connections than the webhook keeps open.
    let address = webhook["clientConfig"]["url"]
        .text()
        .split('/')
        .nth(2)
        .expect("an address");
    let _idle: Vec<_> = (0..300)
        .map(|_| TcpStream::connect(address).expect("a connection"))
        .collect();
    let owned = json!({"metadata": cluster.pods("shop/web")[0]["metadata"]});
    let stranger = json!({"metadata": {"ownerReferences": [{"uid": "another", "controller": true}]}});
    for (body, uid) in [
        (b"not JSON".to_vec(), ""),
        ([review("pods", owned.clone()), vec![b' '; 5 << 20]].concat(), ""),
        (review("pods", json!(42)), "7"),
        (review("pods", stranger), "7"),
        (review("secrets", owned), "7"),
    ] {
        let answer = https_post(webhook["clientConfig"]["url"].text(), &authority, body);
        assert_eq!(answer["response"], json!({"uid": uid, "allowed": true, "status": {}}));
    }

    proxy.stall_watches("pods");
    // It stands for another move's replacement, which has just got its gate and is yet to be nominated.
    let gated = deployment("shop/younger")
        .replicas(1)
        .pod_spec("schedulingGates: [{name: reseat.dev/nomination}]");
    cluster.add(gated.object());
    wait_until("the other gated pod", || cluster.pods("shop/younger").len() == 1);
    drop((eviction, checkpoint));
    wait_until("the replacement to be Ready", || {
        cluster.spread("shop/web")[0] == 0 && cluster.pods("shop/web").iter().filter(|pod| pod.is_ready()).count() == 2
    });
    assert_eq!(cluster.witness().gated.len(), 2);
    let younger = &cluster.pods("shop/younger")[0];
    assert!(
        !younger["spec"]["schedulingGates"].is_null(),
        "only the overdue gate is lifted"
    );
    proxy.resume_watches("pods");
    scope.finished(&run).assert_evicted(1);
    assert_nothing_left(&cluster);
}
