//! A surge meets a rollout, a change of the old pod or its eviction at the worst moment.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
    mpsc,
};

use reseat_e2e::*;

use super::{DIRECTED, assert_nothing_left, is_released, retire, retiring, web};
use crate::scenes::assert_holds;

#[test]
fn a_released_pod_makes_way_for_a_rollout_that_needs_its_room_as_max_unavailable_allows() {
    let cluster = Cluster::start();
    cluster.install_surge_and_nomination();
    cluster.add(vec![node("n1").label("old", "true"), node("n2")]);
    let in_place = "spec: {strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}}";
    cluster.add(web("shop").cpu("3").with(in_place));
    cluster.kubectl("taint node n1 retiring:NoSchedule").succeeds();
    cluster.kubelets().start_as("shop/web", Behaviour::NeverReady);
    let (_operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    let name = scope.start_run(&retire(DIRECTED, ""));
    wait_until("the surge", || cluster.spread("shop/web") == [1, 1]);

    // Only n1 suits the new revision, and the released pod fills it.
    cluster.kubelets().start_as("shop/web", Behaviour::Healthy);
    let spec = json!({"nodeSelector": {"old": "true"}, "tolerations": [{"operator": "Exists"}]});
    let path = "/apis/apps/v1/namespaces/shop/deployments/web";
    cluster.api().patch(path, json!({"spec": {"template": {"spec": spec}}}));

    cluster
        .kubectl("rollout status deployment/web --namespace shop --timeout 3m")
        .succeeds();
    wait_until(
        "the new revision to be Ready in the old pod's place",
        || matches!(&cluster.pods("shop/web")[..], [pod] if pod.is_ready() && pod["spec"]["nodeSelector"]["old"] == "true"),
    );
    let run = scope.finished(&name);
    assert_eq!(run.evictions()[0]["rollback"]["reason"], "WorkloadChanged", "{run}");
    assert_nothing_left(&cluster);
}

#[test]
fn while_its_eviction_is_on_its_way_a_released_pod_may_change_but_is_not_given_back() {
    let cluster = retiring(Cluster::builder());
    cluster.add(web("shop"));
    cluster.add(budget("shop/web", "minAvailable: 1"));
    cluster.reset_witness();
    let (old, delay) = (
        cluster.pods("shop/web")[0].name(),
        EvictionDelay::start(&cluster, "shop"),
    );
    let (_operator, scope) = (cluster.operator().webhook().start(), cluster.cluster_scope());
    let name = scope.start_run(&retire(DIRECTED, ""));
    wait_until("the eviction", || delay.calls() == 1);

    // A request that named the pod's version would now fail, and would have spent the budget.
    let annotated = json!({"metadata": {"annotations": {"example.com/changed": "true"}}});
    cluster.api().patch(&pod_path(&old), annotated);
    let refusal = cluster.reseat("undo --namespace shop --timeout 1s").output();
    assert_holds(&refusal.stdout, &["its eviction was sent, and may still take effect"]);
    assert!(is_released(&cluster.api().get(&pod_path(&old))));
    delay.release();

    assert_eq!(scope.finished(&name).assert_evicted(1).total("rolledBack"), 0);
    assert_eq!((delay.calls(), cluster.witness().fewest_ready("shop/web")), (1, 1));
}

#[test]
fn an_undo_and_another_tools_eviction_of_the_old_pod_never_take_both_pods() {
    let cluster = retiring(Cluster::builder());
    let proxy = Proxy::start(&cluster);
    let _operator = cluster.operator().through(&proxy).start();
    // The undo marks the replacement, evicts it, and gives the old pod back. The other eviction follows each in turn.
    for writes in 1..=3 {
        let namespace = format!("after-{writes}");
        let (scope, workload) = (cluster.namespace_scope(&namespace), format!("{namespace}/web"));
        cluster.add(web(&namespace));
        cluster.add(budget(&workload, "minAvailable: 1"));
        cluster.reset_witness();
        let old = cluster.pods(&workload)[0].name();
        let name = scope.start_run(&retire("surge: Always", "stableFor: 10m"));
        let budget = format!("/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets/web");
        wait_until("the budget to count both pods", || {
            cluster.api().get(&budget)["status"]["disruptionsAllowed"] == 1
        });
        let (seen, (reached, has_reached), (go_on, may_go_on)) =
            (AtomicUsize::new(0), mpsc::channel(), mpsc::channel());
        let may_go_on = Arc::new(Mutex::new(may_go_on));
        proxy.on_request(move |request| {
            let is_write = request.method != "GET" && request.path.contains("/pods/");
            if !is_write || seen.fetch_add(1, Ordering::Relaxed) + 1 != writes {
                return Action::Forward;
            }
            let (reached, may_go_on) = (reached.clone(), may_go_on.clone());
            Action::forward_then(move |_| {
                reached.send(()).expect("the test");
                lock(&may_go_on).recv().map_or(Reply::Drop, |()| Reply::Deliver)
            })
        });

        cluster
            .api()
            .patch(&scope.path("Run", &name), json!({"spec": {"cancel": true}}));
        has_reached.recv_timeout(PATIENCE).expect("the undo");
        let is_evicted = cluster.evict(&old).is_ok();
        go_on.send(()).expect("the proxy");

        scope.finished(&name);
        wait_until("one pod to be left", || cluster.pods(&workload).len() == 1);
        assert_eq!(
            (is_evicted, cluster.witness().fewest_ready(&workload)),
            (writes == 1, 1),
            "{namespace}"
        );
    }
    assert_nothing_left(&cluster);
}
