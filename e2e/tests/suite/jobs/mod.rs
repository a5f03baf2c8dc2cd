//! The guides of the manual, followed with nothing but the shipped samples, kubectl and the command line.

mod bill;
mod broken_policy;
mod history;
mod hot_node;
mod retire_pool;
mod tenant;
mod zone;

use reseat_e2e::*;

/// The path of a file in `config/samples`.
fn sample(name: &str) -> std::path::PathBuf {
    repository(&format!("config/samples/{name}.yaml"))
}

/// A cluster that is installed as the README says.
fn installed() -> Cluster {
    let cluster = Cluster::start();
    cluster.install_surge_and_nomination();
    cluster
}

/// Waits until so many of the cluster's runs have ended, and gives the last of those.
#[track_caller]
fn finished_run(cluster: &Cluster, number: usize) -> Run {
    wait_for(&format!("run number {number} to end"), || {
        let listed = cluster
            .kubectl("get cdsr --sort-by .metadata.creationTimestamp -o json")
            .json();
        Some(Run(listed["items"].get(number - 1)?.clone())).filter(Run::is_finished)
    })
}

fn patch(cluster: &Cluster, policy: &str, spec: Value) {
    let command = cluster.kubectl(&format!("patch cdsp {policy} --type merge --patch"));
    command.arg(json!({"spec": spec}).to_string()).succeeds();
}

/// Creates a run of an installed policy, as `config/samples/run.yaml` shows, and waits for its end.
#[track_caller]
fn run_now(cluster: &Cluster, policy: &str) -> Run {
    let mut run = yaml(&std::fs::read_to_string(sample("run")).expect("a sample"));
    run["spec"] = json!({"policyRef": {"name": policy}});
    let name = cluster
        .kubectl("create -o name -f -")
        .stdin(&run.to_string())
        .succeeds();
    cluster
        .kubectl("wait --for condition=Complete --timeout 3m")
        .arg(name.trim())
        .succeeds();
    Run(cluster.reseat("show -o json").arg(name.trim()).json())
}
