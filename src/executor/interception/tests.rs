//! The webhook's answers. The simulation has the runs.

use std::sync::Arc;

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::{
    EvictionRequests, Review, ReviewAnswer, ReviewContext,
    requests::{MAX_REQUESTS, MAX_REQUESTS_PER_NAMESPACE},
};
use crate::{
    cluster::{Cluster, Object, Pod},
    plan::{InterceptionLimits, Interceptor},
    testing::*,
};

struct Webhook {
    cluster: Cluster,
    interceptors: Vec<Arc<Interceptor>>,
    requests: EvictionRequests,
}

impl Webhook {
    /// `n1` is cordoned. Each policy comes with its namespace, if it has one.
    fn new(objects: Vec<Value>, policies: &[(Option<&str>, &str)]) -> Self {
        let drained = merged(node("n1", 4000), json!({"spec": {"unschedulable": true}}));
        let interceptor = |(number, (namespace, spec)): (usize, &(Option<&str>, &str))| {
            let (name, policy) = (
                (namespace.map(str::to_owned), format!("p{number}")),
                serde_saphyr::from_str(spec).unwrap(),
            );
            Arc::new(Interceptor::new(name, &Arc::new(policy)).unwrap())
        };
        Self {
            cluster: cluster([drained, node("n2", 4000)].into_iter().chain(objects)),
            interceptors: policies.iter().enumerate().map(interceptor).collect(),
            requests: EvictionRequests::default(),
        }
    }

    fn with_defaults(objects: Vec<Value>) -> Self {
        Self::new(objects, &[(None, "strategies: [interceptEvictions: {}]")])
    }

    fn ask_in(&mut self, namespace: &str, name: &str, seconds: i64) -> ReviewAnswer {
        let review = Review {
            namespace,
            name,
            uid: None,
            user: "upgrader",
            grace_seconds: None,
        };
        let context = ReviewContext {
            cluster: &self.cluster,
            interceptors: &self.interceptors,
            limits: InterceptionLimits::DEFAULT,
            is_paused: false,
            now: now() + TimeDelta::seconds(seconds),
        };
        self.requests.review(&review, &context)
    }

    /// The message of a held eviction, or else the answer's name.
    fn ask(&mut self, name: &str, seconds: i64) -> String {
        match self.ask_in(NAMESPACE, name, seconds) {
            ReviewAnswer::Held(message) => message,
            other => <&str>::from(other).to_owned(),
        }
    }
}

fn budget(spec: Value, allowed: u32) -> Value {
    let spec = merged(json!({"selector": {"matchLabels": {"app": "web"}}}), spec);
    let status = json!({"disruptionsAllowed": allowed, "currentHealthy": 1, "desiredHealthy": 1});
    json!({"kind": "PodDisruptionBudget", "metadata": {"name": "web", "namespace": NAMESPACE}, "spec": spec, "status": status})
}

#[test]
fn an_eviction_is_held_only_if_waiting_gains_something() {
    let web = |patch| deployment("web", &["n1"], 100, patch);
    let with = |extra: Value| [web(json!({})), vec![extra]].concat();
    let mut recreated = web(json!({}));
    recreated[2]["spec"]["strategy"] = json!({"type": "Recreate"});
    let daemon = json!({"metadata": {"ownerReferences": [{"kind": "DaemonSet", "name": "web", "controller": true}]}});
    let opted_out = json!({"metadata": {"annotations": {"descheduler.alpha.kubernetes.io/evict": "false"}}});
    for (case, objects, expected) in [
        ("a single replica", web(json!({})), "its replacement to start"),
        ("an opt-out", web(opted_out), "its replacement to start"),
        (
            "a budget that needs a surge",
            with(budget(json!({"minAvailable": 1}), 0)),
            "its replacement to start",
        ),
        (
            "a budget that never allows",
            with(budget(json!({"maxUnavailable": 0}), 0)),
            "Admitted",
        ),
        (
            "not Ready",
            web(json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}})),
            "Admitted",
        ),
        ("Recreate", recreated, "Admitted"),
        ("no controller", vec![pod("web-0", "web", "n1", 100)], "Admitted"),
        ("a DaemonSet's", web(daemon), "Ignored"),
        ("an unknown pod", Vec::new(), "Ignored"),
    ] {
        let answer = Webhook::with_defaults(objects).ask("web-0", 0);
        assert!(answer.contains(expected), "{case}: {answer}");
    }
}

#[test]
fn a_workload_that_cannot_surge_loses_one_pod_at_a_time_even_before_the_cache_shows_it() {
    let mut webhook = Webhook::with_defaults(replica_set("web", &["n1", "n1", "n2"], 100, json!({})));
    assert_eq!(webhook.ask("web-0", 0), "Admitted");
    assert!(
        webhook
            .ask("web-1", 0)
            .contains("the other pods of ReplicaSet/web to be Ready")
    );
    assert_eq!(webhook.ask("web-1", 300), "Admitted");
}

#[test]
fn a_retry_by_name_does_not_evict_the_replacement_of_a_pod_that_has_gone() {
    let mut webhook = Webhook::with_defaults(deployment("web", &["n1"], 100, json!({})));
    assert!(webhook.ask("web-0", 0).contains("holds"));
    let successor = deployment("web", &["n2"], 100, json!({"metadata": {"uid": "successor"}})).remove(0);
    webhook.cluster.insert(decode(successor));
    assert_eq!([webhook.ask("web-0", 5), webhook.ask("web-0", 6)], ["Replaced"; 2]);
    assert!(
        webhook.ask("web-0", 10).contains("holds"),
        "a later request is about the new pod"
    );
}

#[test]
fn the_deadline_counts_from_the_first_request_and_a_tenants_from_the_start_of_the_drain() {
    let objects = || {
        ["web", "api"]
            .map(|app| deployment(app, &["n1"], 100, json!({})))
            .concat()
    };
    let policy = "strategies: [interceptEvictions: {maxDelay: 1h}]";
    let mut of_cluster = Webhook::new(objects(), &[(None, policy)]);
    assert!(of_cluster.ask("web-0", 0).ends_with("admitted in 1h at the latest"));
    assert!(of_cluster.ask("web-0", 3599).ends_with("admitted in 1s at the latest"));
    assert_eq!(
        [of_cluster.ask("web-0", 3600), of_cluster.ask("web-0", 3605)],
        ["Admitted"; 2]
    );

    let mut of_tenant = Webhook::new(objects(), &[(Some(NAMESPACE), policy)]);
    assert!(of_tenant.ask("web-0", 0).contains("in 5m"));
    assert!(of_tenant.ask("api-0", 240).contains("in 1m"));
    assert_eq!(
        Webhook::new(objects(), &[(Some("other"), policy)]).ask("web-0", 0),
        "Ignored"
    );
}

#[test]
fn of_several_policies_one_that_enforces_wins_and_then_the_shortest() {
    let policies = [
        (None, "{mode: DryRun, strategies: [interceptEvictions: {maxDelay: 1s}]}"),
        (None, "strategies: [interceptEvictions: {}]"),
        (None, "strategies: [interceptEvictions: {maxDelay: 90s}]"),
        (
            None,
            "{scope: {nodeSelector: {matchLabels: {spot: 'true'}}}, strategies: [interceptEvictions: {maxDelay: 9s}]}",
        ),
    ];
    let answer = Webhook::new(deployment("web", &["n1"], 100, json!({})), &policies).ask("web-0", 0);
    assert!(answer.starts_with("reseat's policy p2 holds"), "{answer}");
}

#[test]
fn a_storm_is_admitted_past_the_limits_and_forgotten_afterwards() {
    let namespaces =
        Vec::from_iter((0..=MAX_REQUESTS / MAX_REQUESTS_PER_NAMESPACE).map(|number| format!("team-{number}")));
    let mut webhook = Webhook::with_defaults(Vec::new());
    let Object::Pod(template) = decode(pod("web", "web", "n1", 1)) else {
        panic!("a pod")
    };
    let mut overflows = Vec::new();
    for namespace in &namespaces {
        let answers = (0..=MAX_REQUESTS_PER_NAMESPACE).map(|number| {
            let (name, mut pod) = (format!("web-{number}"), Pod::clone(&template));
            (pod.namespace, pod.name, pod.uid) = (
                namespace.as_str().into(),
                name.as_str().into(),
                format!("{namespace}/{name}").into(),
            );
            webhook.cluster.insert(Object::Pod(pod));
            webhook.ask_in(namespace, &name, 0)
        });
        overflows.push(answers.filter(|answer| *answer == ReviewAnswer::Overflow).count());
    }
    assert_eq!(overflows, [1, 1, 1, 1, MAX_REQUESTS_PER_NAMESPACE + 1]);
    assert_eq!(webhook.requests.untaken_groups().len(), 1);

    webhook
        .requests
        .refresh(&webhook.cluster, now() + TimeDelta::minutes(2));
    assert!(webhook.requests.untaken_groups().is_empty());
}
