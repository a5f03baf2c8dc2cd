//! Drains a node of a local control plane, has a second policy rebalance the others, and shows what reseat does.

use std::env;
use std::io::{IsTerminal, stdout};

use reseat_e2e::demo::{APPS, App, unbalance};
use reseat_e2e::*;
use tokio::signal::unix::{SignalKind, signal};

const DRAINS: &str = "\
apiVersion: reseat.dev/v1alpha1
kind: ClusterDeschedulingPolicy
metadata:
  name: drains
spec:
  strategies:
  - interceptEvictions: {}
";

const REBALANCE: &str = "\
apiVersion: reseat.dev/v1alpha1
kind: ClusterDeschedulingPolicy
metadata:
  name: rebalance
spec:
  triggers:
    interval: 10m
  placement:
    surge: Always       # the replacement starts first
    steering: Nominate  # on the node that the plan chose
  strategies:
  - removeDuplicates: {}
  - lowNodeUtilization:
      thresholds: {cpu: 20}
      targetThresholds: {cpu: 60}
";

const SINGLE_REPLICA: &str = "shop/cart";
const NODE_MILLICORES: usize = 4000;
const BAR_WIDTH: usize = 40;

fn main() {
    heading("A real control plane on this machine");
    println!("Starting etcd, kube-apiserver, kube-controller-manager and kube-scheduler.");
    println!("Only the kubelets are simulated.");
    let cluster = Cluster::builder().controller("endpointslice").start();
    cluster.install_interception();
    cluster.install_component("nomination");
    unbalance(&cluster);
    let needs_all = json!({"spec": {"maxUnavailable": null, "minAvailable": 3}});
    cluster
        .api()
        .patch("/apis/policy/v1/namespaces/shop/poddisruptionbudgets/mail", needs_all);
    let endpoints = Endpoints::of_new_service(&cluster, SINGLE_REPLICA);
    cluster.reset_witness();

    heading("Before");
    draw_nodes(&cluster);
    println!("\nn4 is due for an upgrade. It runs the only replica of cart, and one of mail, whose");
    println!("PodDisruptionBudget needs all three. A plain drain would take cart down, and then hang.");

    heading("A drain that nobody notices");
    let _operator = cluster.operator().webhook().start();
    apply(&cluster, "drains.yaml", DRAINS);
    cluster.cluster_scope().wait_until_ready("drains");
    drain(&cluster);

    heading("What a client of cart's Service saw");
    show_endpoints(&endpoints);

    heading("Rebalancing the other nodes");
    draw_nodes(&cluster);
    println!();
    apply(&cluster, "rebalance.yaml", REBALANCE);
    let run = follow(&cluster);

    heading("After");
    draw_nodes(&cluster);

    heading("What kubectl shows");
    show(&cluster, "get clusterdeschedulingruns");
    println!();
    show(
        &cluster,
        "get events -n shop --field-selector reportingComponent=reseat.dev/operator,involvedObject.kind=Deployment",
    );

    heading("What an independent watch on the pods saw");
    let witness = cluster.witness();
    let lost = |app: &App| cluster.pods(&app.workload()).len() - witness.fewest_ready(&app.workload());
    let most_lost = APPS.iter().map(lost).max().unwrap_or_default();
    println!(
        "Evictions: {}. Pods that could not be scheduled: {}.",
        witness.evictions.len(),
        witness.unschedulable.len()
    );
    println!("Most Ready pods that any workload lacked at any moment: {most_lost}.");
    let runs = cluster.cluster_scope().runs();
    let mut recorded: Vec<&str> = runs.iter().flat_map(Run::evicted).collect();
    recorded.sort_unstable();
    assert!(
        run.phase() == "Succeeded" && most_lost == 0 && recorded == witness.evicted(),
        "{run}"
    );

    if env::args().any(|argument| argument == "--stay") {
        stay(&cluster, &run);
    }
}

fn apply(cluster: &Cluster, file: &str, policy: &str) {
    println!("{}\n{policy}", paint("1", &format!("$ cat {file}")));
    cluster.write(file, policy);
    show(cluster, &format!("apply -f {file}"));
}

/// kubectl repeats itself every five seconds, so only what it is told about cart is shown, and its result.
fn drain(cluster: &Cluster) {
    println!("{}  (shortened)", paint("1", "$ kubectl drain n4"));
    let output = cluster
        .kubectl("drain n4 --as upgrader --as-group system:masters")
        .output();
    assert!(output.succeeded(), "{output}");
    let mut refusals: Vec<&str> = output.stderr.lines().filter(|line| line.contains("cart")).collect();
    refusals.dedup();
    refusals.iter().for_each(|line| println!("{}", paint("2", line)));
    output
        .stdout
        .lines()
        .filter(|line| line.ends_with(" evicted") || line.ends_with(" drained"))
        .for_each(|line| println!("{line}"));
}

fn show_endpoints(endpoints: &Endpoints) {
    let has_moved = |history: &Vec<Vec<String>>| {
        history
            .last()
            .is_some_and(|nodes| nodes.iter().all(|node| node != "n4"))
    };
    for nodes in wait_for("the old endpoint to go", || Some(endpoints.history()).filter(has_moved)) {
        assert!(!nodes.is_empty(), "the Service had no ready endpoint");
        println!("ready endpoints: {}  ({})", nodes.len(), nodes.join(", "));
    }
}

/// One bar of requested CPU for each node, with a block for each pod.
fn draw_nodes(cluster: &Cluster) {
    let spreads = APPS.each_ref().map(|app| cluster.spread(&app.workload()));
    for node in 0..4 {
        let pods = || {
            APPS.iter()
                .zip(&spreads)
                .flat_map(|(app, spread)| vec![app; spread[node]])
        };
        let width = |app: &App| app.millicores * BAR_WIDTH / NODE_MILLICORES;
        let block = |app: &App| paint(app.colour, &format!("[{:<1$.1$}]", app.name, 2 * width(app) - 2));
        let free = BAR_WIDTH.saturating_sub(pods().map(width).sum());
        let percent = 100 * pods().map(|app| app.millicores).sum::<usize>() / NODE_MILLICORES;
        println!(
            "n{} {percent:>3}% cpu {}{}",
            node + 1,
            pods().map(block).collect::<String>(),
            paint("2", &"··".repeat(free))
        );
    }
}

/// Prints each move as it ends, and then the pods that were skipped.
fn follow(cluster: &Cluster) -> Run {
    let mut shown = Vec::new();
    let run = wait_for("the run to end", || {
        let run = cluster
            .cluster_scope()
            .runs()
            .into_iter()
            .find(|run| run.name().starts_with("rebalance"))?;
        for eviction in run.evictions() {
            let [pod, outcome, from, why] = ["pod", "outcome", "from", "why"].map(|field| eviction[field].text());
            let to = eviction["to"].text_or_empty();
            if !matches!(outcome, "Planned" | "Surging" | "Evicting") && !shown.contains(&eviction["pod"]) {
                shown.push(eviction["pod"].clone());
                println!(
                    "{} {pod}, {from} to {to}\n{:9}{}",
                    paint("32", &format!("{outcome:8}")),
                    "",
                    paint("2", why)
                );
            }
        }
        run.is_finished().then_some(run)
    });
    for group in run["status"]["skipped"].items_or_empty() {
        for pod in group["pods"].items() {
            let (name, reason, message) = (pod["pod"].text(), group["reason"].text(), pod["message"].text());
            println!(
                "{} {name}, {reason}\n{:9}{}",
                paint("33", "Skipped "),
                "",
                paint("2", message)
            );
        }
    }
    run
}

fn stay(cluster: &Cluster, run: &Run) {
    heading("The cluster stays up until Ctrl-C. In another terminal:");
    let folders = [reseat_binary(), program("kubectl")].map(|binary| binary.with_file_name("").display().to_string());
    println!("export KUBECONFIG={}", cluster.kubeconfig().display());
    println!("export PATH={}:$PATH", folders.join(":"));
    println!("kubectl get clusterdeschedulingrun {} -o yaml", run.name());
    println!("reseat nodes");
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .expect("a tokio runtime");
    runtime.block_on(async {
        let [mut interrupt, mut terminate] =
            [SignalKind::interrupt(), SignalKind::terminate()].map(|kind| signal(kind).expect("a signal handler"));
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    });
}

fn show(cluster: &Cluster, line: &str) {
    print!(
        "{}\n{}",
        paint("1", &format!("$ kubectl {line}")),
        cluster.kubectl(line).succeeds()
    );
}

fn heading(text: &str) {
    println!(
        "\n{}\n",
        paint(
            "1;34",
            &format!("── {text} {}", "─".repeat(75_usize.saturating_sub(text.len())))
        )
    );
}

fn paint(style: &str, text: &str) -> String {
    let coloured = stdout().is_terminal() && env::var_os("NO_COLOR").is_none();
    if coloured {
        format!("\x1b[{style}m{text}\x1b[0m")
    } else {
        text.to_owned()
    }
}
