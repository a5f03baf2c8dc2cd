//! Namespaced policies: their reach, their cap, a dry run, and the pause.

use reseat_e2e::*;

use super::{INTERCEPT, WEBHOOK_CONFIGURATION, finished_runs, intercepting, requests};
use crate::{scenes::assert_holds, surge::assert_nothing_left};

#[test]
fn a_tenant_holds_only_its_own_pods_and_only_up_to_the_cap_and_a_dry_run_or_a_pause_holds_none() {
    let cluster = intercepting();
    let single = |namespace: &str| deployment(&format!("{namespace}/web")).on(["n1"]);
    cluster.add(["stuck", "trying", "other"].map(single).to_vec());
    cluster.kubelets().start_as("stuck/web", Behaviour::NeverReady);
    let _operator = cluster.operator().webhook().args("--max-tenant-delay 3s").start();
    let [stuck, trying] = ["stuck", "trying"].map(|namespace| cluster.namespace_scope(namespace));
    stuck.apply_policy("own", "strategies: [interceptEvictions: {maxDelay: 24h}]");
    trying.apply_policy("own", &format!("{{mode: DryRun, {INTERCEPT}}}"));
    [&stuck, &trying]
        .iter()
        .for_each(|scope| drop(scope.wait_until_ready("own")));
    let selector = &cluster.api().get(WEBHOOK_CONFIGURATION)["webhooks"][0]["namespaceSelector"]["matchExpressions"][0];
    assert_eq!(
        (&selector["operator"], &selector["values"]),
        (&json!("In"), &json!(["stuck", "trying"]))
    );
    let [held, tried, other] = ["stuck/web", "trying/web", "other/web"].map(|name| cluster.pods(name)[0].name());
    cluster.kubectl("cordon n1").succeeds();

    [&other, &tried]
        .iter()
        .for_each(|pod| cluster.evict(pod).expect("an admitted eviction"));
    let ApiError { code, message, .. } = cluster.evict(&held).expect_err("a refusal");
    assert!(code == 429 && message.contains("admitted in 3s"), "{message}");
    wait_until("the cap", || cluster.evict(&held).is_ok());

    for (scope, reason, words) in [
        (&stuck, "DeadlineReached", "the time was up"),
        (&trying, "DryRun", "would have waited"),
    ] {
        let run = &finished_runs(scope)[0];
        let [request] = requests(run) else { panic!("{run}") };
        assert_eq!(
            (&request["reason"], &request["downtime"]),
            (&json!(reason), &json!(true)),
            "{run}"
        );
        assert_holds(request["message"].text(), &[words]);
    }
    assert_nothing_left(&cluster);

    cluster.reseat("pause --operator-namespace reseat-system").succeeds();
    wait_until("the webhook to go", || {
        cluster.api().find(WEBHOOK_CONFIGURATION).is_none()
    });
    wait_until("the policy to say so", || {
        stuck.policy("own").condition("Ready")["reason"] == "Paused"
    });
    cluster.reseat("resume --operator-namespace reseat-system").succeeds();
    stuck.wait_until_ready("own");
}
