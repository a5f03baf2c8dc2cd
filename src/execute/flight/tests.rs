use serde_json::{Value, json};

use super::*;
use crate::{
    api::{CountOrPercent, Limits},
    cluster::Kind,
    execute::{ledger::LedgerSnapshot, pacing},
    testing::{self, NAMESPACE, merged},
};

const TIMEOUT: TimeDelta = TimeDelta::minutes(5);

/// Three replicas on `n1`, of which `web-0` is being moved.
struct Scene {
    cluster: Cluster,
    flight: Flight,
    now: DateTime<Utc>,
}

fn web(replicas: usize, patch: Value) -> Vec<Value> {
    testing::replica_set("web", &vec!["n1"; replicas], 100, patch)
}

fn step(cluster: &Cluster, name: &str) -> Move {
    let pod = cluster.pod(&NAMESPACE.into(), name).unwrap().clone();
    let (workload, assumed) = (cluster.workload_of(&pod), Some("n2".into()));
    Move {
        pod,
        workload,
        entry: 0,
        why: String::new(),
        predicted: Vec::new(),
        assumed,
        must_leave: true,
    }
}

impl Scene {
    fn sent() -> Self {
        let (cluster, now) = (testing::cluster(web(3, json!({}))), testing::now());
        let step = step(&cluster, "web-0");
        let flight = Flight::new(
            "run".into(),
            Departure::of(&step),
            intent(&cluster, &step, false),
            TIMEOUT,
            now,
        );
        Self { cluster, flight, now }
    }

    fn evicted() -> Self {
        let mut scene = Self::sent();
        scene.cluster.remove(Kind::Pod, &NAMESPACE.into(), "web-0");
        scene.after(TimeDelta::zero());
        scene
    }

    /// A new pod, created in the same second as the old ones.
    fn arrive(&mut self, name: &str, node: Option<&str>, ready: bool) -> Option<Outcome> {
        let condition = match node {
            Some(_) => json!({"type": "Ready", "status": if ready { "True" } else { "False" }}),
            None => json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}),
        };
        let metadata = json!({"name": name, "uid": name});
        let patch = json!({"metadata": metadata, "spec": {"nodeName": node}, "status": {"conditions": [condition]}});
        self.put(web(1, patch).remove(0))
    }

    fn set_owner(&mut self, spec: Value) -> Option<Outcome> {
        self.put(merged(web(3, json!({})).remove(3), json!({"spec": spec})))
    }

    fn put(&mut self, object: Value) -> Option<Outcome> {
        self.cluster.insert(testing::decode(object));
        self.after(TimeDelta::zero())
    }

    fn after(&mut self, time: TimeDelta) -> Option<Outcome> {
        self.now += time;
        self.flight.advance(&self.cluster, self.now);
        self.flight.outcome
    }

    fn view(&self) -> LedgerSnapshot {
        LedgerSnapshot {
            cluster: self.cluster.clone(),
            flights: vec![Arc::new(self.flight.clone())],
            now: self.now,
        }
    }

    fn next_must_wait(&self, unavailable: u32) -> bool {
        let limits = Limits {
            unavailable_per_workload: Some(CountOrPercent::Count(unavailable)),
            ..Limits::default()
        };
        pacing::must_wait(&self.view(), &step(&self.cluster, "web-1"), &limits)
    }
}

#[test]
fn a_replacement_is_told_from_siblings_of_the_same_second_and_followed_until_ready() {
    let mut scene = Scene::evicted();
    assert!(scene.flight.replacement.is_none() && scene.flight.awaits_scheduler());
    assert_eq!(scene.arrive("new", Some("n2"), false), None);
    assert_eq!(scene.arrive("new", Some("n2"), true), Some(Outcome::Moved));
    assert_eq!(scene.flight.landed(), Some(&"n2".into()));
}

#[test]
fn min_ready_seconds_are_waited_out_even_past_the_timeout() {
    let mut scene = Scene::evicted();
    scene.set_owner(json!({"minReadySeconds": 600}));
    assert_eq!(scene.arrive("new", Some("n2"), true), None);
    assert_eq!(scene.after(TimeDelta::seconds(599)), None);
    assert!(scene.next_must_wait(1));
    assert_eq!(scene.after(TimeDelta::seconds(1)), Some(Outcome::Moved));
}

#[test]
fn each_way_of_failing_has_its_outcome_and_only_the_schedulers_are_misses() {
    for (arrival, outcome, missed) in [
        (Some((Some("n1"), true)), Outcome::CameBack, true),
        (Some((None, false)), Outcome::Stranded, true),
        (Some((Some("n2"), false)), Outcome::NotReady, false),
        (None, Outcome::NotReplaced, false),
    ] {
        let mut scene = Scene::evicted();
        let early = arrival.and_then(|(node, ready)| scene.arrive("new", node, ready));
        assert_eq!(early.is_some(), outcome == Outcome::CameBack);
        assert_eq!((scene.after(TIMEOUT), scene.flight.missed()), (Some(outcome), missed));
    }
}

#[test]
fn scaling_during_a_move_is_no_miss() {
    let mut down = Scene::evicted();
    assert_eq!(down.set_owner(json!({"replicas": 2})), Some(Outcome::NotReplaced));

    let mut up = Scene::evicted();
    up.set_owner(json!({"replicas": 4}));
    up.arrive("extra", Some("n1"), false);
    assert_eq!(up.arrive("new", Some("n2"), true), Some(Outcome::Moved));
}

#[test]
fn the_timeout_starts_when_the_old_pod_should_have_gone() {
    let mut scene = Scene::sent();
    let deadline = scene.now + TimeDelta::hours(1);
    scene.put(web(1, json!({"metadata": {"deletionTimestamp": deadline}})).remove(0));
    assert_eq!(scene.after(TimeDelta::minutes(59)), None);
    assert_eq!(scene.after(TimeDelta::minutes(1)), None);
    assert_eq!(scene.after(TIMEOUT), Some(Outcome::NotReplaced));
}

#[test]
fn an_eviction_that_the_cache_does_not_show_yet_counts_against_the_workload() {
    let scene = Scene::sent();
    assert!(pacing::cache_lags(&scene.view()) && !pacing::cache_lags(&Scene::evicted().view()));
    assert!(scene.next_must_wait(1) && !scene.next_must_wait(2));
}

#[test]
fn a_replacement_without_a_node_holds_its_workload_whatever_the_limit() {
    let mut scene = Scene::evicted();
    assert!(!scene.next_must_wait(3));
    scene.arrive("new", None, false);
    assert!(scene.next_must_wait(3));
}
