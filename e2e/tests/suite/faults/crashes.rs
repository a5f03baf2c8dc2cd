//! The operator dies, freezes or is cut off in the middle of a run.

use super::*;

#[test]
fn a_run_survives_sigkill_before_and_after_each_eviction() {
    let cluster = lopsided(&["shop"], 6);
    cluster.add(stateful_set("shop/db").cpu("10m").spread([3]));
    let proxy = Proxy::start(&cluster);
    let evictions = proxy.checkpoint();
    let operator = cluster.operator().through(&proxy).start();
    let scope = cluster.cluster_scope();
    let name = scope.start_run(&even_out("shop"));

    for _ in 0..6 {
        let before = evictions.next();
        operator.signals().kill();
        before.answer(Action::DropRequest);
        assert!(is_steering(&cluster));
        operator.respawn();
        evictions.next().carry_out(|| operator.signals().kill());
        operator.respawn();
    }
    drop(evictions);

    let run = scope.finished(&name);
    assert_all_moved(&run, 6);
    assert_eq!(
        [cluster.spread("shop/web"), cluster.spread("shop/db")],
        [[2, 2, 2], [1, 1, 1]]
    );
    let replacements: BTreeSet<&str> = run.evictions().iter().map(|row| row["replacement"].text()).collect();
    assert_eq!(replacements.len(), 6, "{run}");
    assert_promises_kept(&cluster, &[run], |_| 1);
}

#[test]
fn a_standby_takes_over_and_the_old_leader_evicts_nothing_when_it_returns() {
    let cluster = lopsided(&["shop"], 6);
    let replica = || {
        let proxy = Proxy::start(&cluster);
        let (evictions, operator) = (
            proxy.checkpoint(),
            cluster.operator().args("--leader-elect").through(&proxy),
        );
        (operator.start(), evictions, proxy)
    };
    let leads = |operator: &Operator| operator.metric("reseat_leader") == 1.0;
    let (first, first_evictions, first_proxy) = replica();
    wait_until("a leader", || leads(&first));
    let (second, second_evictions, second_proxy) = replica();
    let scope = cluster.cluster_scope();
    let name = scope.start_run(&even_out("shop"));

    // Each old leader returns while its successor's eviction is held, which is just when one is due.
    first_evictions.next().carry_out(|| first.signals().freeze());
    let due = second_evictions.next();
    first.signals().thaw();
    wait_until("the thawed leader to stand by", || !leads(&first));
    assert_eq!(attempts(&first_proxy, "shop"), 1);

    due.carry_out(|| second_proxy.set_link(Link::Silent));
    let due = first_evictions.next();
    assert!(
        !leads(&second),
        "a leader that is cut off stands by before its lease has expired"
    );
    second_proxy.set_link(Link::Up);
    drop((due, first_evictions, second_evictions));

    let run = scope.finished(&name);
    assert_all_moved(&run, 4);
    assert_eq!(
        (attempts(&first_proxy, "shop"), attempts(&second_proxy, "shop")),
        (3, 1)
    );
    assert_eq!(cluster.spread("shop/web"), [2, 2, 2]);
    assert_promises_kept(&cluster, &[run], |_| 1);
}
