//! What a team does about a cluster policy, with only the role `edit` in its own namespace.

use reseat_e2e::*;

use super::{installed, run_now};
use crate::scenes::{add_tenant, assert_holds};

const POLICY: &str = "{placement: {surge: WhenNeeded}, protect: {maxFreeze: 48h}, strategies: [removeDuplicates: {}]}";

#[test]
fn a_tenant_says_when_and_how_its_pods_move_and_asks_why() {
    let cluster = installed();
    cluster.add_nodes(2);
    let workloads = [
        "shop/frozen",
        "shop/nightly",
        "shop/careful",
        "shop/typo",
        "secret-bank/secret-ledger",
    ];
    cluster.add(workloads.map(|name| deployment(name).spread([2])).to_vec());
    add_tenant(&cluster, "shop");
    let _operator = cluster.operator().start();
    let scope = cluster.cluster_scope();
    scope.apply_policy("even", POLICY);
    scope.apply_policy(
        "secret-policy",
        "{scope: {namespaces: {include: [secret-bank]}}, strategies: [removeFailedPods: {}]}",
    );
    let as_tenant = |line: &str| cluster.reseat(&format!("{line} --as tenant -n shop"));
    let annotate = |workload: &str, annotation: &str| {
        let command = cluster.kubectl(&format!(
            "annotate --as tenant -n shop --overwrite deployment {workload}"
        ));
        command.arg(format!("reseat.dev/{annotation}")).succeeds();
    };

    assert_holds(
        &as_tenant("pause").fails(),
        &["nothing was paused", "reseat.dev/freeze-until"],
    );
    assert!(
        cluster
            .api()
            .find("/api/v1/namespaces/shop/configmaps/reseat-pause")
            .is_none()
    );

    let pods = || workloads.map(|name| cluster.pods(name)[0].name());
    let before = pods();
    let in_twelve_hours = &now(12 * 3600)[11..13];
    annotate("frozen", "freeze-until=2099-01-01");
    annotate("nightly", &format!("window=0 {in_twelve_hours} * * * for 2h"));
    annotate("careful", "surge-only=true");
    annotate("typo", "freeze-until=<b>monday</b>\x1b[2J");
    let warning = wait_for("the warning", || {
        let events = cluster
            .kubectl("get events --as tenant -n shop --field-selector type=Warning -o json")
            .json();
        events["items"]
            .items()
            .iter()
            .find(|event| event["reason"] == "UnreadableAnnotation")
            .cloned()
    });
    assert_eq!(warning["involvedObject"]["name"], "typo");
    assert_holds(
        warning["message"].text(),
        &["reseat.dev/freeze-until as in \"2027-01-05T06:00:00Z\""],
    );
    assert_eq!(pods(), before, "an annotation starts no rollout");

    let explanation = as_tenant(&format!("explain pod {}", before[0])).succeeds();
    assert_holds(
        &explanation,
        &["ClusterDeschedulingPolicy even", "Frozen", "protect.maxFreeze is 48h"],
    );
    let in_full = as_tenant(&format!("explain pod {} -o json", before[0])).succeeds();
    assert!(!in_full.contains("secret"), "{in_full}");
    assert_holds(
        &as_tenant("explain pod nobody").fails(),
        &["there is no pod shop/nobody"],
    );
    let foreign = cluster
        .reseat(&format!("explain pod {} --as tenant", before[4]))
        .fails();
    assert_holds(&foreign, &["cannot ask the operator"]);
    let own = cluster.namespace_scope("shop");
    own.create_run("spy", &format!("query: {{explainPod: {}}}", before[4]));
    assert_eq!(own.finished("spy").condition("Complete")["reason"], "InvalidSpec");

    cluster.reset_witness();
    let run = run_now(&cluster, "even");
    run.assert_evicted(2);
    assert!(
        ["Frozen", "OutsideWindow", "UnreadableAnnotation"]
            .iter()
            .all(|reason| run.skipped(reason) > 0),
        "{run}"
    );
    let row = run
        .evictions()
        .iter()
        .find(|row| row["workload"] == "Deployment/careful")
        .unwrap();
    assert_eq!(
        (row["method"].text(), cluster.witness().fewest_ready("shop/careful")),
        ("Surge", 2)
    );
    assert_holds(
        &cluster
            .events("Deployment", "careful")
            .iter()
            .map(Value::to_string)
            .collect::<String>(),
        &["reseat.dev/window"],
    );

    // Long after, when the Events have gone.
    cluster.kubectl("delete events --all -n shop").succeeds();
    let moves = as_tenant("history --workload careful -o json").json();
    assert_eq!(
        (&moves["moves"][0]["time"], &moves["moves"][0]["eviction"]),
        (&row["time"], row)
    );
    assert_eq!(moves["moves"][0]["policy"], "ClusterDeschedulingPolicy even");
    assert_holds(
        &as_tenant("history --workload secret-ledger").succeeds(),
        &["Found no move"],
    );
    assert_eq!(cluster.kubectl("get dsr -n shop -o name").succeeds().lines().count(), 1);

    // The Deployment's controller leaves its copy of the annotation on the ReplicaSet.
    annotate("frozen", "freeze-until-");
    annotate("nightly", "window=* * * * * for 1h");
    wait_until("the operator to see that", || {
        cluster.reseat("plan --policy even --server-side -o json").json()["status"]["totals"]["planned"] == 2
    });
    cluster
        .kubectl("annotate namespace shop reseat.dev/freeze-until=2099-01-01")
        .succeeds();
    let snapshot = cluster.write("cluster.json", &cluster.reseat("snapshot").succeeds());
    let policy = cluster.write("policy.yaml", &cluster.kubectl("get cdsp even -o yaml").succeeds());
    let planned_at = |seconds| {
        let plan = reseat(&format!("plan -o json --now {} --snapshot", now(seconds))).arg(&snapshot);
        plan.arg("--policy").arg(&policy).json()["status"]["totals"]["planned"].count()
    };
    assert_eq!([planned_at(47 * 3600), planned_at(49 * 3600)], [0, 3]);
}
