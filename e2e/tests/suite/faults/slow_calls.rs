//! One namespace's evictions are slow.

use super::*;

#[test]
fn a_run_goes_on_while_the_eviction_of_another_tenant_hangs() {
    let cluster = lopsided(&["slow", "quick"], 9);
    let webhook = EvictionDelay::start(&cluster, "slow");
    let _operator = cluster.operator().start();
    let policy = "{limits: {unavailablePerWorkload: 3}, strategies: [removeDuplicates: {}]}";
    let (slow, quick) = (cluster.namespace_scope("slow"), cluster.namespace_scope("quick"));
    let name = slow.start_run(policy);
    wait_until("the first eviction to hang", || webhook.calls() > 0);

    assert_all_moved(&quick.run(policy), 6);
    // A run that waited would get one move in for each of those requests that timed out.
    assert!(webhook.calls() < 6, "{} evictions were sent", webhook.calls());
    assert_eq!(cluster.witness().evictions_of("slow/web"), 0);

    webhook.release();
    assert_all_moved(&slow.finished(&name), 6);
    assert_promises_kept(&cluster, &[slow.runs(), quick.runs()].concat(), |_| 3);
}
