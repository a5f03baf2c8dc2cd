//! `limits.rate` counts each eviction once.

use std::sync::{Mutex, mpsc::channel};

use super::*;

const CRASHES: usize = 3;

fn within_rate(namespace: &str, evictions: usize) -> String {
    even_out_within(
        namespace,
        &format!("unavailablePerWorkload: 2, rate: {{evictions: {evictions}, per: 1h}}"),
    )
}

#[test]
fn evictions_events_and_replacements_are_counted_once_across_crashes() {
    let cluster = lopsided(&["shop"], 15);
    let proxy = Proxy::start(&cluster);
    let operator = cluster.operator().through(&proxy).start();
    let scope = cluster.cluster_scope();
    scope.apply_policy("even", &within_rate("shop", 15));

    // Three times, the operator dies after it has saved its memory, before the status that goes with it is stored.
    let (signals, state) = (operator.signals(), Mutex::new((0, false, CRASHES)));
    let (killed, deaths) = channel();
    proxy.on_request(move |request| {
        let (evictions, is_saved, crashes_left) = &mut *state.lock().expect("no hook has panicked");
        if *crashes_left == 0 {
            return Action::Forward;
        }
        // The status is stored only now and then, so the run could otherwise finish between two crashes.
        if *evictions == 2 && request.evicts().is_some() {
            return Action::refuse(429, "TooManyRequests", "not now");
        }
        *evictions += usize::from(request.evicts().is_some());
        *is_saved |= request.method != "GET" && request.path.contains("/configmaps");
        let stores_run = request.method == "PATCH" && request.path.contains("/clusterdeschedulingruns/");
        if stores_run && std::mem::take(is_saved) && *evictions == 2 && killed.send(()).is_ok() {
            (*evictions, *crashes_left) = (0, *crashes_left - 1);
            signals.kill();
            return Action::DropRequest;
        }
        Action::Forward
    });
    scope.create_run("run", "policyRef: {name: even}");
    for _ in 0..CRASHES {
        deaths.recv_timeout(PATIENCE).expect("a crash");
        wait_until("the operator to die", || operator.exit_status().is_some());
        operator.respawn();
    }

    let run = scope.finished("run");
    assert_all_moved(&run, 10);
    let replacements: BTreeSet<&str> = run.evictions().iter().map(|row| row["replacement"].text()).collect();
    assert_eq!(replacements.len(), 10, "{run}");
    let events = || -> Vec<String> {
        let all = cluster.api().list("/apis/events.k8s.io/v1/events").into_iter();
        let own = all.filter(|event| event["reason"] == "Descheduled" || event["reason"] == "Started");
        own.map(|event| event["regarding"]["kind"].text().to_owned()).collect()
    };
    wait_until("the Events", || events().len() >= 21);
    let on = |kind: &str| events().iter().filter(|regarding| *regarding == kind).count();
    assert_eq!([on("Pod"), on("Deployment"), on("ClusterDeschedulingRun")], [10, 10, 1]);

    // Exactly five evictions are left.
    cluster.add(deployment("shop/api").cpu("10m").spread([12]));
    let next = scope.run_policy("even");
    next.assert_evicted(5);
    assert!(next.skipped("LimitReached") > 0, "{next}");
    assert_promises_kept(&cluster, &[run, next], |_| 2);
}

#[test]
fn a_rate_that_is_added_during_a_run_counts_its_earlier_evictions() {
    let cluster = lopsided(&["shop"], 9);
    let proxy = Proxy::start(&cluster);
    let _operator = cluster.operator().through(&proxy).start();
    let scope = cluster.cluster_scope();
    scope.apply_policy("even", &even_out("shop"));
    let evictions = proxy.checkpoint();
    scope.create_run("run", "policyRef: {name: even}");

    drop(evictions.next());
    drop(evictions.next());
    let third = evictions.next();
    scope.apply_policy("even", &within_rate("shop", 4));
    scope.reconciled_policy("even");
    drop((third, evictions));

    let run = scope.finished("run");
    run.assert_evicted(4);
    assert!(run.skipped("LimitReached") > 0, "{run}");
    assert_promises_kept(&cluster, &[run], |_| 2);
}
