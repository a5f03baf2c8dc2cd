//! `reseat run` obeys a policy as the operator does.

use std::path::Path;
use std::process::Stdio;

use reseat_e2e::*;

use crate::scenes::{ending, hold_first_move, unbalanced};

/// One pass over a namespace, with the shipped permissions.
fn pass(cluster: &Cluster, namespace: &str, fields: &str) -> Invocation {
    let spec = yaml(&format!("{{strategies: [removeDuplicates: {{}}], {fields}}}"));
    cluster.write(
        "policy.json",
        &cluster
            .namespace_scope(namespace)
            .manifest("Policy", "even", spec)
            .to_string(),
    );
    let job = cluster.kubeconfig_of("reseat-system/reseat", cluster.api().url());
    cluster
        .reseat("run --policy policy.json -o json")
        .env("KUBECONFIG", job)
}

fn printed(stdout: &[u8]) -> Run {
    Run(serde_json::from_slice(stdout).expect("a run as JSON"))
}

#[test]
fn a_pass_obeys_its_policy_remembers_the_last_one_and_can_be_interrupted() {
    let cluster = unbalanced(&["approved", "cooling", "interrupted"]);
    let half_a_day_away = format!(
        "windows: [{{schedule: '0 {} * * *', duration: 1h}}]",
        &now(12 * 3600)[11..13]
    );
    for (fields, planned) in [("mode: DryRun", 2), ("suspend: true", 0), (&half_a_day_away, 0)] {
        let run = Run(pass(&cluster, "approved", fields).json());
        assert_eq!(run.assert_evicted(0).total("planned"), planned, "{fields}: {run}");
    }
    assert!(
        pass(&cluster, "approved", "mode: Approve")
            .fails()
            .contains("--approved-plan")
    );
    let plan = Run(cluster.reseat("plan --policy policy.json -o json").json());
    let approve = |id: &str| {
        pass(&cluster, "approved", "mode: Approve")
            .arg("--approved-plan")
            .arg(id)
    };
    assert!(approve("another").fails().contains(plan["status"]["planId"].text()));
    assert!(cluster.witness().evictions.is_empty());
    Run(approve(plan["status"]["planId"].text()).json()).assert_evicted(2);
    assert_eq!(cluster.witness().evicted(), plan.evicted());

    Run(pass(&cluster, "cooling", "limits: {total: 1}").json()).assert_evicted(1);
    assert!(
        Run(pass(&cluster, "cooling", "").json())
            .assert_evicted(0)
            .skipped("Cooldown")
            > 0
    );

    let mut child = None;
    let _held = hold_first_move(&cluster, "interrupted/web", || {
        child = pass(&cluster, "interrupted", "")
            .into_command()
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .ok();
    });
    let child = child.expect("a process");
    cluster
        .command(Path::new("sh"))
        .arg("-c")
        .arg(format!("kill -TERM {}", child.id()))
        .succeeds();
    let output = child.wait_with_output().expect("its output");
    let run = printed(&output.stdout);
    assert_eq!(
        (output.status.code(), ending(&run)),
        (Some(1), ("Cancelled", "Cancelled")),
        "{run}"
    );
    assert_eq!(
        (run.total("evicted"), &run.evictions()[0]["outcome"]),
        (1, &json!("Evicting")),
        "{run}"
    );
    assert_eq!(cluster.witness().evictions_of("interrupted/web"), 1);
}
