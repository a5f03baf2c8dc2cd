//! The CronJob or Deployment beside a policy: its flags, its variables, and the ConfigMap that it mounts.

use super::*;

fn cron_job(schedule: &str, config_map: &str, mut container: Value) -> String {
    container["volumeMounts"] = json!([{"name": "policy", "mountPath": "/etc/policy/"}]);
    let pod = json!({"containers": [container], "volumes": [{"name": "policy", "configMap": {"name": config_map}}]});
    let spec = json!({"schedule": schedule, "jobTemplate": {"spec": {"template": {"spec": pod}}}});
    format!(
        "{}\n---\n",
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "spec": spec})
    )
}

fn with_args(args: &[&str]) -> Value {
    let args = [&["--policy-config-file=/etc/policy/policy.yaml"], args].concat();
    json!({"args": args})
}

fn running(container: Value, policy: &str) -> String {
    cron_job("@daily", "held", container) + &config_map("policy.yaml", policy)
}

#[test]
fn the_flags_of_early_releases_fill_in_what_the_policy_leaves_unsaid() {
    let policy = "apiVersion: descheduler/v1alpha1\nstrategies: {RemoveDuplicates: {enabled: true}}\n";
    let flags = with_args(&[
        "--node-selector",
        "pool in (a, b)",
        "--max-pods-to-evict-per-node=3",
        "--evict-local-storage-pods",
    ]);
    assert_imports(
        &running(flags.clone(), policy),
        json!({"/scope/nodeSelector/matchExpressions/0/values": ["a", "b"], "/limits/perNode": 3, "/protect/localStorage": "None"}),
    );
    assert_imports(
        &running(
            flags,
            &format!("{policy}maxNoOfPodsToEvictPerNode: 1\nevictLocalStoragePods: false"),
        ),
        json!({"/limits/perNode": 1, "/protect/localStorage": null}),
    );
    assert_imports(
        &running(with_args(&["--max-pods-to-evict-per-node=0"]), policy),
        json!({"/limits": null}),
    );
}

#[test]
fn a_dry_run_is_found_however_it_is_passed() {
    let env = json!([{"name": "DRY_RUN", "value": "true"}, {"name": "MORE", "value": "--v 2 --dry-run"}]);
    let shell = |script: &str| json!({"command": ["/bin/sh", "-ec"], "args": [script], "env": [env[1]]});
    for container in [
        with_args(&["--dry-run", "false"]),
        with_args(&["--v 3 --dry-run"]),
        json!({"args": ["--policy-config-file=/p", "--dry-run=$(DRY_RUN)", "--leader-elect-resource-name=$(POD)"], "env": env}),
        shell("set -u\nexec descheduler \\\n  --policy-config-file '/p' \\\n  --dry-run=\"true\" | tee -a /log"),
        shell("descheduler --policy-config-file=/p $MORE"),
    ] {
        assert_imports(&running(container, &duplicates()), json!({"/mode": "DryRun"}));
    }
}

#[test]
fn a_command_line_that_cannot_be_read_is_refused() {
    let mut unused = with_args(&[]);
    unused["env"] = json!([{"name": "DRY_RUN", "value": "true"}]);
    for (container, expected) in [
        (
            with_args(&["--dry-run=$(FROM_A_SECRET)"]),
            "$(FROM_A_SECRET) awaits substitution",
        ),
        (with_args(&["$(EXTRA)"]), "$(EXTRA) awaits substitution"),
        (
            with_args(&["--max-pods-to-evict-total=3"]),
            "\"--max-pods-to-evict-total\" is not known",
        ),
        (with_args(&["--node-selector"]), "needs a value for --node-selector"),
        (unused, "upstream does not read DRY_RUN"),
    ] {
        assert_refused(&running(container, &duplicates()), expected);
    }
}

#[test]
fn a_workload_goes_with_the_policy_that_it_mounts() {
    let policy = config_map("policy.yaml", &duplicates());
    let (own, foreign) = (
        cron_job("@daily", "held", with_args(&["--dry-run"])),
        cron_job("@hourly", "other", with_args(&[])),
    );
    assert_imports(
        &format!("{foreign}{own}{policy}"),
        json!({"/mode": "DryRun", "/triggers/schedule": "@daily"}),
    );
    assert_refused(&format!("{foreign}{policy}"), "mounts its policy from other");
    assert_refused(&format!("{own}{own}{policy}"), "a second workload");

    let unused = config_map("old.yaml", &one_plugin("{}", "deschedule", "RemoveFailedPods", "{}"));
    assert_eq!(strategies(&format!("{own}{unused}---\n{policy}")), ["RemoveDuplicates"]);
}
