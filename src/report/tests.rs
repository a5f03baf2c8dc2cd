use strum::IntoEnumIterator;

use super::*;
use crate::{
    api::{Phase, SkipReason},
    plan::Refusal,
    testing::now,
};

fn row(pod: &str, outcome: Outcome) -> Eviction {
    Eviction {
        pod: pod.to_owned(),
        strategy: "RemoveDuplicates".into(),
        from: Some("n2".into()),
        to: Some("n1".into()),
        outcome,
        ..Eviction::default()
    }
}

fn condition<'a>(status: &'a RunStatus, kind: &str) -> Option<(&'a str, &'a str)> {
    let found = status.conditions.iter().find(|condition| condition.type_ == kind);
    found.map(|condition| (&*condition.status, &*condition.message))
}

#[test]
fn conditions_name_the_pods_and_follow_the_phase() {
    let evictions = vec![
        row("shop/a", Outcome::Moved),
        row("shop/b", Outcome::NotReady),
        row("shop/c", Outcome::Planned),
    ];
    let mut status = RunStatus {
        start_time: Some(time(DateTime::UNIX_EPOCH)),
        ..RunStatus::default()
    };
    set_evictions(&mut status, evictions);
    let refusal = Refusal::new(SkipReason::NoNodeFits, "full");
    let skipped = ["db-0", "db-1"].map(|name| SkipEntry {
        node: Some("n1"),
        namespace: "shop",
        name,
        strategy: "S",
        refusal: &refusal,
    });
    set_skips(&mut status, skipped, Caps::STORED);

    set_state(
        &mut status,
        &RunState::new(Reason::Running, "busy"),
        DateTime::UNIX_EPOCH,
    );
    let evicted = "2 pods: shop/a (RemoveDuplicates, n2 to n1), shop/b (RemoveDuplicates, n2 to n1, NotReady)";
    assert_eq!(condition(&status, "PodsEvicted"), Some(("True", evicted)));
    assert_eq!(
        condition(&status, "PodsSkipped"),
        Some(("True", "2 pods: NoNodeFits 2 (shop/db-0, shop/db-1)"))
    );
    assert_eq!(condition(&status, "Reconciling"), Some(("True", "busy")));
    assert_eq!(
        (status.totals.planned, status.totals.evicted, status.totals.moved),
        (3, 2, 1)
    );

    set_state(
        &mut status,
        &RunState::new(Reason::RepeatedMisses, "stopped"),
        DateTime::UNIX_EPOCH,
    );
    assert_eq!(status.phase, Phase::Failed);
    assert_eq!(condition(&status, "Reconciling"), None);
    assert_eq!(condition(&status, "Stalled"), Some(("True", "stopped")));
}

#[test]
fn a_plan_id_depends_on_the_pods_and_not_on_their_order() {
    let [a, b] = ["shop/a", "shop/b"].map(|pod| row(pod, Outcome::Planned));
    let successor = Eviction {
        uid: "new".into(),
        ..b.clone()
    };
    let (with_new_node, plan_id) = (
        plan_id(std::slice::from_ref(&a), &[Default::default()]),
        |rows: &[_]| plan_id(rows, &[]),
    );
    assert_ne!(plan_id(std::slice::from_ref(&a)), with_new_node);
    assert_eq!(plan_id(&[a.clone(), b.clone()]), plan_id(&[b.clone(), a.clone()]));
    assert_ne!(plan_id(&[a.clone(), b]), plan_id(&[a, successor]));
}

#[test]
fn the_largest_run_stays_under_a_mebibyte_with_exact_totals() {
    for length in [60, 253] {
        let name = "x".repeat(length);
        let long = Eviction {
            stateful: true,
            time: Some(time(now())),
            downtime: true,
            no_pre_stop: true,
            pod: format!("{name:.63}/{name}"),
            uid: "u".repeat(36),
            workload: Some(format!("Deployment/{name}")),
            strategy: format!("{name:.63}"),
            why: "é".repeat(500),
            goal: Some(name.clone()),
            from: Some(name.clone()),
            method: crate::api::Method::EvictFirst,
            why_not_surge: Some("é".repeat(500)),
            nominated: true,
            predicted: vec![name.clone(); 3],
            rollback: None,
            outcome: Outcome::Moved,
            to: Some(name.clone()),
            replacement: Some(name.clone()),
        };
        let mut status = RunStatus::default();
        set_evictions(&mut status, vec![long; 1000]);
        let refusals: Vec<_> = SkipReason::iter()
            .map(|reason| Refusal::new(reason, "m".repeat(2000)))
            .collect();
        let skipped = refusals.iter().cycle().take(50_000);
        let skipped = skipped.map(|refusal| SkipEntry {
            node: Some("n1"),
            namespace: &name[..60],
            name: &name,
            strategy: "S",
            refusal,
        });
        set_skips(&mut status, skipped, Caps::STORED);
        let figures = BTreeMap::from([("cpu".to_owned(), 50)]);
        let node = NodeChange {
            usage: None,
            name: name.clone(),
            before: figures.clone(),
            after: figures,
        };
        set_nodes(&mut status, vec![node; 5000], Caps::STORED);
        set_state(
            &mut status,
            &RunState::new(Reason::Succeeded, "done"),
            DateTime::UNIX_EPOCH,
        );
        fit(&mut status, Caps::STORED);

        assert!(
            serde_json::to_vec(&status).unwrap().len() <= Caps::STORED.bytes,
            "{length}"
        );
        assert_eq!(
            (status.evictions.len(), status.totals.moved, status.totals.skipped),
            (1000, 1000, 50_000)
        );
        assert_eq!(status.evictions[0].replacement.is_some(), length == 60);
        for cut in ["nodes: 50 of 5000", "of 50000 pods", "evictions[].why"] {
            assert!(
                status.cuts.iter().any(|stated| stated.contains(cut)),
                "{cut} in {:?}",
                status.cuts
            );
        }
    }
}

#[test]
fn a_run_that_leaves_a_node_held_or_a_move_failed_is_not_plainly_done() {
    let ending = |status: serde_json::Value| {
        let mut status: RunStatus = serde_json::from_value(status).unwrap();
        set_state(&mut status, &RunState::new(Reason::Succeeded, "evicted 1 pod"), now());
        let end = status.condition("Complete").unwrap();
        assert_eq!(end.reason, "Succeeded");
        format!("{}: {}", status.state.as_deref().unwrap(), end.message)
    };
    let abandoned = |kind| serde_json::json!({"goals": [{"kind": kind, "outcome": "Abandoned"}]});
    let stranded = serde_json::json!({"evictions": [{"pod": "a/b", "strategy": "x", "outcome": "Stranded"}]});
    assert_eq!(ending(serde_json::json!({})), "Done: evicted 1 pod");
    assert_eq!(
        ending(abandoned("EmptyNode")),
        "NodesHeld: 1 node is still held by pods; evicted 1 pod"
    );
    assert_eq!(ending(abandoned("MakeRoom")), "GoalsAbandoned: evicted 1 pod");
    assert_eq!(ending(stranded), "MovesFailed: evicted 1 pod");
}
