use chrono::TimeDelta;
use serde_json::{Value, json};

use super::{admission::pacing, *};
use crate::{
    api::{CountOrPercent, Limits, Method, MoveResult, Outcome},
    cluster::Kind,
    executor::Memory,
    testing::{self, NAMESPACE, merged},
};

const TIMEOUT: TimeDelta = TimeDelta::minutes(5);

/// Three replicas on `n1`, of which `web-0` is being moved.
struct Scene {
    cluster: Cluster,
    table: MoveTable,
    now: DateTime<Utc>,
    stable_for: TimeDelta,
}

fn web(replicas: usize, patch: Value) -> Vec<Value> {
    testing::replica_set("web", &vec!["n1"; replicas], 100, patch)
}

fn spec(cluster: &Cluster, name: &str) -> MoveSpec {
    let pod = cluster.pod(&NAMESPACE.into(), name).unwrap();
    let old = OldPod::of(pod, cluster.workload_of(pod));
    MoveSpec {
        assumed: Some("n2".into()),
        ..MoveSpec::new(old, Method::EvictFirst, "test", String::new())
    }
}

impl Scene {
    fn of(objects: Vec<Value>) -> Self {
        Self {
            cluster: testing::cluster(objects),
            table: MoveTable::default(),
            now: testing::now(),
            stable_for: TimeDelta::zero(),
        }
    }

    fn accepted() -> Self {
        let mut scene = Self::of(web(3, json!({})));
        scene.accept("web-0", |_| {});
        scene
    }

    fn evicted() -> Self {
        let mut scene = Self::accepted();
        scene.remove("web-0");
        scene
    }

    /// The replacement `new` has just turned Ready, and has to stay so for 15 seconds.
    fn stabilising() -> Self {
        let mut scene = Self::of(web(3, json!({})));
        scene.stable_for = TimeDelta::seconds(15);
        scene.accept("web-0", |_| {});
        scene.remove("web-0");
        scene.report(true, 0, json!({}));
        scene
    }

    /// What the kubelet says of `new`.
    fn report(&mut self, ready: bool, restarts: u32, state: Value) -> Option<Outcome> {
        let status = json!({
            "conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}],
            "containerStatuses": [{"restartCount": restarts, "state": state}],
        });
        self.create_with_status("new", Some("n2"), status)
    }

    fn failure(&self) -> String {
        let refusal = workload_refusal(self.first(), &Limits::default());
        refusal.map(|refusal| refusal.message.to_string()).unwrap_or_default()
    }

    fn accept(&mut self, name: &str, edit: impl FnOnce(&mut Record)) {
        let (spec, number) = (spec(&self.cluster, name), self.table.next_number());
        let mut record = Record {
            phase: RecordedPhase::Intended,
            start_order: number,
            started_at: self.now,
            intent: replacement::intent(&self.cluster, &spec, spec.old.pod.as_ref().unwrap()),
            ..Record::default()
        };
        edit(&mut record);
        let mut moved = Move::queued(MoveId(number), "run".into(), spec);
        let nominates = record.intent.nominates;
        let limits = Limits {
            stable_for: Some(self.stable_for.into()),
            ..Limits::default()
        };
        moved.begin(record, &limits, &Memory::default());
        if nominates {
            moved.tracking.nomination.expect_replacement();
        }
        moved.enter(MovePhase::Accepted, self.now);
        self.table.add_restored(moved, self.now);
    }

    fn remove(&mut self, name: &str) {
        self.cluster.remove(Kind::Pod, &NAMESPACE.into(), name);
        self.after(TimeDelta::zero());
    }

    /// A new pod, created in the same second as the old ones.
    fn create(&mut self, name: &str, node: Option<&str>, ready: bool) -> Option<Outcome> {
        let condition = match node {
            Some(_) => json!({"type": "Ready", "status": if ready { "True" } else { "False" }}),
            None => json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}),
        };
        self.create_with_status(name, node, json!({"conditions": [condition]}))
    }

    fn create_with_status(&mut self, name: &str, node: Option<&str>, status: Value) -> Option<Outcome> {
        let patch = json!({"metadata": {"name": name, "uid": name}, "spec": {"nodeName": node}, "status": status});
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
        self.table.observe(&self.cluster, self.now);
        self.first().record().outcome
    }

    fn first(&self) -> &Move {
        self.table.all().next().unwrap()
    }

    fn replacements(&self) -> Vec<Option<&str>> {
        self.table
            .all()
            .map(|moved| moved.record().replacement.as_deref())
            .collect()
    }

    fn next_must_wait(&self, unavailable: u32) -> bool {
        let limits = Limits {
            unavailable_per_workload: Some(CountOrPercent::Count(unavailable)),
            ..Limits::default()
        };
        let (unsettled, next) = (Vec::from_iter(self.table.unsettled()), spec(&self.cluster, "web-1"));
        pacing::must_wait(
            &unsettled,
            &self.cluster,
            &next,
            next.old.pod.as_ref().unwrap(),
            &limits,
        )
    }
}

#[test]
fn a_replacement_is_told_from_siblings_of_the_same_second_and_followed_until_ready() {
    let mut scene = Scene::evicted();
    assert!(*scene.first().phase() == MovePhase::AwaitingReplacement);
    assert_eq!(scene.create("new", Some("n2"), false), None);
    assert_eq!(scene.create("new", Some("n2"), true), Some(Outcome::Moved));
    assert_eq!(scene.replacements(), [Some("new")]);
}

#[test]
fn min_ready_seconds_are_waited_out_even_past_the_timeout() {
    let mut scene = Scene::evicted();
    scene.set_owner(json!({"minReadySeconds": 200}));
    assert_eq!(scene.after(TimeDelta::seconds(250)), None);
    assert_eq!(scene.create("new", Some("n2"), true), None);
    assert_eq!(scene.after(TimeDelta::seconds(199)), None);
    assert!(scene.next_must_wait(1));
    assert_eq!(scene.after(TimeDelta::seconds(1)), Some(Outcome::Moved));
}

#[test]
fn min_ready_seconds_that_are_raised_during_a_move_cannot_stall_it() {
    let mut scene = Scene::evicted();
    scene.set_owner(json!({"minReadySeconds": 3600}));
    assert_eq!(scene.create("new", Some("n2"), true), None);
    assert_eq!(scene.after(TIMEOUT), Some(Outcome::Moved));
}

#[test]
fn each_way_of_failing_has_its_outcome_and_counts_toward_the_breaker() {
    for (replacement, outcome, result) in [
        (Some((Some("n1"), true)), Outcome::CameBack, MoveResult::Missed),
        (Some((None, false)), Outcome::Stranded, MoveResult::Missed),
        (Some((Some("n2"), false)), Outcome::NotReady, MoveResult::Failed),
        (None, Outcome::NotReplaced, MoveResult::Failed),
    ] {
        let mut scene = Scene::evicted();
        let early = replacement.and_then(|(node, ready)| scene.create("new", node, ready));
        assert_eq!(early.is_some(), outcome == Outcome::CameBack);
        assert_eq!(
            (scene.after(TIMEOUT), scene.first().record().result),
            (Some(outcome), Some(result))
        );
    }
}

#[test]
fn the_successor_of_a_failed_replacement_is_followed() {
    let mut scene = Scene::evicted();
    scene.create("new-1", Some("n2"), false);
    assert_eq!(
        scene.create_with_status("new-1", Some("n2"), json!({"phase": "Failed"})),
        None
    );
    assert_eq!(scene.create("new-2", Some("n3"), true), Some(Outcome::Moved));
    assert_eq!(scene.replacements(), [Some("new-2")]);
}

#[test]
fn two_moves_never_share_a_replacement() {
    let mut scene = Scene::evicted();
    scene.accept("web-1", |_| {});
    scene.remove("web-1");
    scene.create("new-1", Some("n2"), true);
    assert_eq!(scene.replacements(), [Some("new-1"), None]);

    scene.after(TimeDelta::zero());
    assert_eq!(scene.replacements(), [Some("new-1"), None]);
    scene.create("new-2", Some("n2"), true);
    assert_eq!(scene.replacements(), [Some("new-1"), Some("new-2")]);
    assert!(
        scene
            .table
            .all()
            .all(|moved| moved.record().outcome == Some(Outcome::Moved))
    );
}

#[test]
fn scaling_during_a_move_is_no_miss_and_no_failure() {
    let mut down = Scene::evicted();
    assert_eq!(down.set_owner(json!({"replicas": 2})), Some(Outcome::NotReplaced));
    assert_eq!(down.first().record().result, None);

    let mut up = Scene::evicted();
    up.set_owner(json!({"replicas": 4}));
    up.create("extra", Some("n1"), false);
    assert_eq!(up.create("new", Some("n2"), true), Some(Outcome::Moved));
}

#[test]
fn the_timeout_starts_when_the_old_pod_should_have_gone() {
    let mut scene = Scene::accepted();
    let deadline = scene.now + TimeDelta::hours(1);
    scene.put(web(1, json!({"metadata": {"deletionTimestamp": deadline}})).remove(0));
    assert_eq!(scene.after(TimeDelta::minutes(59)), None);
    assert_eq!(scene.after(TimeDelta::minutes(1)), None);
    assert_eq!(scene.after(TIMEOUT), Some(Outcome::NotReplaced));
}

#[test]
fn an_eviction_that_the_cache_does_not_show_yet_counts_against_the_workload() {
    let scene = Scene::accepted();
    assert!(scene.table.cache_lags(scene.now) && !Scene::evicted().table.cache_lags(scene.now));
    assert!(scene.next_must_wait(1) && !scene.next_must_wait(2));
}

#[test]
fn a_replacement_without_a_node_makes_its_workload_wait_whatever_the_limit() {
    let mut scene = Scene::evicted();
    assert!(!scene.next_must_wait(3));
    scene.create("new", None, false);
    assert!(scene.next_must_wait(3));
}

#[test]
fn a_missing_replacement_of_an_unwatched_owner_times_out_and_counts_only_if_one_is_certainly_owed() {
    for (kind, clean_up, result) in [
        ("CloneSet", false, Some(MoveResult::Failed)),
        ("CloneSet", true, None),
        ("Job", false, None),
    ] {
        let mut scene = Scene::of(web(3, json!({})));
        scene.accept("web-0", |record| {
            let owner = record.intent.owner.as_mut().unwrap();
            (owner.kind, owner.replicas, record.intent.clean_up) = (kind.into(), None, clean_up);
        });
        scene.remove("web-0");
        scene.after(TIMEOUT);
        assert_eq!(
            (scene.first().record().has_failed, scene.first().record().result),
            (true, result),
            "{kind}"
        );
    }
}

#[test]
fn an_overdue_gate_names_only_its_own_pod() {
    let mail = testing::replica_set("mail", &["n1"; 2], 100, json!({}));
    let mut scene = Scene::of([web(3, json!({})), mail].concat());
    let owner_of = |scene: &Scene, name: &str| {
        scene
            .cluster
            .pod(&NAMESPACE.into(), name)
            .unwrap()
            .controller()
            .unwrap()
            .uid
            .to_string()
    };
    let (web, mail) = (owner_of(&scene, "web-0"), owner_of(&scene, "mail-0"));
    let new_pod = |controller_uid| NewPod {
        namespace: NAMESPACE,
        name: "",
        controller_uid,
    };
    let mut gate = |name, owner, after| {
        scene.accept(name, |record| record.intent.nominates = true);
        let now = scene.now + TimeDelta::seconds(after);
        assert!(scene.table.gate(&new_pod(owner), now).is_some());
        scene.table.gates_given_before(testing::now() + TimeDelta::seconds(1))
    };
    gate("web-0", &web, 0);
    let overdue = gate("mail-0", &mail, 4);
    let lifts = |owner| overdue.iter().any(|gate| gate.may_be_on(&new_pod(owner)));
    assert_eq!([lifts(&web), lifts(&mail)], [true, false]);
    // The two pods of one owner cannot be told apart, and the newer has yet to be nominated.
    assert_eq!(gate("web-1", &web, 4), []);
}

#[test]
fn a_ready_replacement_holds_the_next_move_back_until_it_is_stable() {
    let mut scene = Scene::stabilising();
    assert_eq!(scene.after(TimeDelta::seconds(14)), None);
    assert!(scene.next_must_wait(1));
    assert_eq!(scene.after(TimeDelta::seconds(1)), Some(Outcome::Moved));
    assert!(!scene.next_must_wait(1));
}

#[test]
fn the_longer_of_stable_for_and_min_ready_seconds_counts() {
    for (min_ready, wait) in [(10, 15), (20, 20), (3600, 300)] {
        let mut scene = Scene::stabilising();
        scene.set_owner(json!({"minReadySeconds": min_ready}));
        assert_eq!(scene.after(TimeDelta::seconds(wait - 1)), None, "{min_ready}");
        assert_eq!(scene.after(TimeDelta::seconds(1)), Some(Outcome::Moved), "{min_ready}");
    }
}

#[test]
fn a_move_that_waits_only_for_min_ready_seconds_frees_its_slot_at_the_timeout() {
    let mut scene = Scene::stabilising();
    scene.set_owner(json!({"minReadySeconds": 280}));
    scene.report(false, 0, json!({}));
    scene.after(TimeDelta::minutes(4));
    scene.report(true, 0, json!({}));
    assert_eq!(scene.after(TimeDelta::seconds(59)), None);
    assert!(scene.first().uses_a_slot(scene.now));
    assert_eq!(scene.after(TimeDelta::seconds(1)), None);
    assert!(!scene.first().uses_a_slot(scene.now));
}

#[test]
fn one_restart_starts_the_wait_again_even_if_the_pod_was_never_seen_down() {
    let mut scene = Scene::stabilising();
    scene.after(TimeDelta::seconds(10));
    scene.report(true, 1, json!({}));
    assert_eq!(scene.after(TimeDelta::seconds(14)), None);
    assert_eq!(scene.after(TimeDelta::seconds(1)), Some(Outcome::Moved));
    assert_eq!(scene.after(TimeDelta::minutes(1)), Some(Outcome::Moved));
}

#[test]
fn a_crash_loop_fails_the_move_before_the_timeout_with_the_kubelets_reason() {
    for (restarts, state, quote) in [
        (
            1,
            json!({"waiting": {"reason": "CrashLoopBackOff"}}),
            "CrashLoopBackOff",
        ),
        (
            2,
            json!({"terminated": {"reason": "OOMKilled", "exitCode": 137}}),
            "OOMKilled, with exit code 137",
        ),
        (2, json!({}), "2 restarts"),
    ] {
        let mut scene = Scene::stabilising();
        assert_eq!(scene.report(false, restarts, state), Some(Outcome::NotReady));
        assert_eq!(scene.first().record().result, Some(MoveResult::Failed));
        let words = format!("kept crashing after it turned Ready (the kubelet reports {quote})");
        assert!(scene.failure().contains(&words), "{}", scene.failure());
    }
}

#[test]
fn restarts_before_the_first_ready_are_no_crash_loop() {
    let mut scene = Scene::evicted();
    assert_eq!(
        scene.report(false, 3, json!({"waiting": {"reason": "CrashLoopBackOff"}})),
        None
    );
    assert_eq!(scene.report(true, 4, json!({})), Some(Outcome::Moved));
}

#[test]
fn a_replacement_that_crashes_or_stays_down_after_its_move_has_worked_fails_that_move() {
    let worked = || {
        let mut scene = Scene::stabilising();
        assert_eq!(scene.after(TimeDelta::seconds(15)), Some(Outcome::Moved));
        scene
    };
    let mut scene = worked();
    assert_eq!(scene.report(true, 1, json!({})), Some(Outcome::NotReady));
    assert_eq!(scene.first().record().result, Some(MoveResult::Failed));
    assert!(scene.failure().contains("crashed after its move had ended"));

    let mut scene = worked();
    assert_eq!(scene.report(false, 0, json!({})), Some(Outcome::Moved));
    assert_eq!(scene.after(TimeDelta::seconds(15)), Some(Outcome::NotReady));

    let mut scene = worked();
    scene.remove("new");
    assert_eq!(scene.after(TimeDelta::minutes(1)), Some(Outcome::Moved));
}

#[test]
fn the_third_pod_that_a_kubelet_refuses_ends_the_move() {
    let mut scene = Scene::evicted();
    let refused = json!({"phase": "Failed", "reason": "SysctlForbidden", "message": "Pod was rejected"});
    let outcomes = ["a", "b", "c"].map(|name| scene.create_with_status(name, Some("n2"), refused.clone()));
    assert_eq!(outcomes, [None, None, Some(Outcome::NotReady)]);
    assert!(scene.failure().contains("SysctlForbidden: Pod was rejected"));
}
