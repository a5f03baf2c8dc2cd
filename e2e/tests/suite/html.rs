//! The page of `plan -o html`, as headless Firefox reads it.

use std::fs;

use reseat_e2e::*;

const POLICY: &str = "
apiVersion: reseat.dev/v1alpha1
kind: ClusterDeschedulingPolicy
metadata: {name: rebalance}
spec:
  strategies:
  - lowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 60}}
";
const MARKUP: &str = r#""'></td></table><img src=x><script>document.title=1</script>"#;

/// A cluster in which every tenth node is over-used and every tenth is empty. The first node's name ends in markup.
fn snapshot(nodes: usize) -> Value {
    let mut items = Vec::new();
    for number in 0..nodes {
        let name = format!("node-{number}{}", if number == 0 { MARKUP } else { "" });
        items.push(node(&name).object());
        let owner = json!({"kind": "ReplicaSet", "name": format!("app-{number}"), "controller": true});
        for replica in 0..[4, 0, 1, 1, 1, 1, 1, 2, 2, 2][number % 10] {
            let mut pod = pod(&format!("shop/app-{number}-{replica}")).cpu("900m").on([&name]);
            if replica > 0 {
                pod = pod.annotation("karpenter.sh/do-not-disrupt", "true");
            }
            let mut pod = pod.object();
            pod["metadata"]["ownerReferences"] = json!([owner]);
            pod["status"] = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
            items.push(pod);
        }
    }
    json!({"kind": "List", "items": items})
}

#[test]
fn the_page_holds_a_large_plan_stays_short_and_keeps_text_as_text() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).expect("room for a file");
    write("policy.yaml", POLICY);
    write("cluster.json", &snapshot(1000).to_string());
    let plan = |format| {
        reseat(&format!(
            "plan --policy policy.yaml --snapshot cluster.json -o {format}"
        ))
        .directory(folder.path())
    };
    let run = Run(plan("json").json());
    assert!(run.total("planned") >= 50 && run.total("skipped") >= 50, "{run}");
    write("plan.html", &plan("html").succeeds());

    // What the browser made of it: there, text has its brackets escaped, and an element has not.
    let browser = Browser::open(&folder.path().join("plan.html"));
    let document = browser.document();
    assert_eq!(document.matches(r#"<tr class="node">"#).count(), 1000);
    assert_eq!(
        document.matches(r#"<tr class="move">"#).count() as u64,
        run.total("planned")
    );
    let skipped = run["status"]["skipped"]
        .items()
        .iter()
        .flat_map(|group| group["pods"].items());
    assert!(
        skipped
            .chain(run.evictions())
            .all(|row| document.contains(row["pod"].text()))
    );
    assert!(
        document.contains(&MARKUP.replace('<', "&lt;").replace('>', "&gt;")),
        "{document:.9000}"
    );
    for outside in ["<img", "<script", "<link", "url(", "@import"] {
        assert!(!document.contains(outside), "{outside}");
    }

    // As it first appears, with the long lists folded, it fits on three sheets of Letter paper.
    let (sheet_width, sheet_height) = (816, 1056);
    let height = browser.page_height(sheet_width);
    assert!(
        (sheet_height / 2..=3 * sheet_height).contains(&height),
        "{height} pixels"
    );
}
