//! The API server refuses an eviction, or its answer is lost.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::*;

/// Each namespace meets one fault: its run's phase, the reason for its skips, and the most tries for one pod.
const REFUSED: [(&str, &str, &str, usize); 5] = [
    ("throttled", "Failed", "Throttled", 4),
    ("broken", "Failed", "ApiError", 4),
    ("forbidden", "Failed", "Forbidden", 1),
    ("vetoed", "Succeeded", "WebhookRefused", 1),
    ("budgeted", "Succeeded", "DisruptionBudget", 4),
];
/// Here the move is made all the same, with so many requests.
const OVERCOME: [(&str, usize); 3] = [("flaky", 3), ("lost-request", 2), ("lost-reply", 1)];

#[test]
fn each_refusal_has_its_reason_and_a_lost_answer_is_resolved_by_looking() {
    let namespaces = [&REFUSED.map(|case| case.0)[..], &OVERCOME.map(|case| case.0)].concat();
    let cluster = lopsided(&namespaces, 2);
    let _veto = EvictionVeto::start(&cluster, "vetoed", "the machine is being migrated");
    cluster.kubectl("delete clusterrolebinding reseat-evict").succeeds();
    for namespace in namespaces.iter().filter(|namespace| **namespace != "forbidden") {
        cluster.add(yaml(&format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {{name: evict, namespace: {namespace}}},
               roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reseat-evict}},
               subjects: [{{kind: ServiceAccount, name: reseat, namespace: reseat-system}}]}}"
        )));
    }

    let proxy = Proxy::start(&cluster);
    let (api, tries) = (cluster.api().clone(), [const { AtomicUsize::new(0) }; 3]);
    proxy.on_request(move |request| {
        let pod = request.evicts().unwrap_or_default();
        let earlier = |counter: usize| tries[counter].fetch_add(1, Ordering::Relaxed);
        let failure = || Action::refuse(500, "InternalError", "etcdserver: leader changed");
        match pod.split('/').next().unwrap_or_default() {
            "throttled" => Action::throttle(),
            "broken" => failure(),
            "flaky" => [Action::throttle(), failure()]
                .into_iter()
                .nth(earlier(0))
                .unwrap_or(Action::Forward),
            "lost-request" if earlier(1) == 0 => Action::DropRequest,
            "lost-reply" => Action::drop_reply(),
            // Too late for the operator to have known.
            "budgeted" if earlier(2) == 0 => {
                api.create(&budget("budgeted/web", "maxUnavailable: 0"));
                Action::Forward
            }
            _ => Action::Forward,
        }
    });
    let operator = cluster.operator().through(&proxy).start();
    let scope = cluster.cluster_scope();
    for namespace in &namespaces {
        scope.create_run(namespace, &format!("policy: {}", even_out(namespace)));
    }

    for (namespace, phase, reason, most_tries) in REFUSED {
        let run = scope.finished(namespace);
        assert_eq!((run.phase(), run.total("evicted")), (phase, 0), "{run}");
        assert!(
            run.skipped(reason) > 0 && run.skipped(reason) == run.total("skipped"),
            "{reason} in {run}"
        );
        for pod in cluster.pods(&format!("{namespace}/web")) {
            let tries = proxy
                .requests()
                .iter()
                .filter(|request| request.evicts() == Some(pod.name()))
                .count();
            assert!(tries <= most_tries, "{tries} tries for {}", pod.name());
        }
        assert!(
            operator.metric(&format!("reseat_eviction_refusals_total{{reason=\"{reason}\"}}")) > 0.0,
            "{reason}"
        );
    }
    assert!(
        scope.get_run("vetoed").skipped_pods("WebhookRefused")[0]["message"]
            .text()
            .contains("being migrated")
    );
    for (namespace, requests) in OVERCOME {
        assert_all_moved(&scope.finished(namespace), 1);
        assert_eq!(attempts(&proxy, namespace), requests, "{namespace}");
    }
    assert_promises_kept(&cluster, &scope.runs(), |_| 1);
}

#[test]
fn a_pod_whose_fate_is_unknown_is_left_to_the_run_that_asked_for_it() {
    let cluster = lopsided(&["shop"], 2);
    let proxy = Proxy::start(&cluster);
    let first = AtomicBool::new(true);
    proxy.on_request(move |request| match request.evicts() {
        Some(_) if !first.swap(false, Ordering::Relaxed) => Action::Forward,
        _ if request.path.starts_with("/api/v1/namespaces/shop/pods/") => Action::DropRequest,
        _ => Action::Forward,
    });
    let _operator = cluster.operator().through(&proxy).start();
    let scope = cluster.cluster_scope();
    let asker = scope.start_run(&even_out("shop"));
    scope.wait_for_run(&asker, "word of the doubt", |run| {
        run.message("Complete").contains("cannot tell whether")
    });

    let other = scope.start_run(&even_out("shop"));
    scope.wait_for_run(&other, "its plan", |run| run.total("planned") == 1);
    holds_for(A_WHILE, "one request", || attempts(&proxy, "shop") == 1);
    proxy.on_request(|_| Action::Forward);

    assert_promises_kept(&cluster, &[scope.finished(&asker), scope.finished(&other)], |_| 1);
    assert_eq!(cluster.witness().evictions.len(), 1);
}
