//! The whole program against a real API server: processor time, wall time and peak memory. It needs Linux and GNU time.
//!
//! `NODES` lists the sizes of the clusters. `UPSTREAM` names a kubernetes-sigs/descheduler binary to measure beside it.
//! `CHURN` says how often every pod is replaced under the operator.

mod fleet;
mod procfs;

use std::{
    env, fs,
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use reseat_e2e::{Cluster, Write, path_of, program, reseat, reseat_binary, wait_until, yaml};

use fleet::{Fleet, POLICY, Shape};
use procfs::{cpu_of, memory_of};

/// The operator frees what no object holds once a minute.
const SWEEP: Duration = Duration::from_secs(65);

#[derive(Clone, Copy)]
struct Cost {
    cpu: f64,
    wall: f64,
    mebibytes: f64,
}

fn main() {
    let setting = |name: &str, default: &str| env::var(name).unwrap_or(default.to_owned());
    for nodes in setting("NODES", "1000").split_whitespace() {
        let fleet = Fleet {
            nodes: nodes.parse().expect("NODES holds numbers"),
            shape: Shape::Typical,
        };
        println!("{nodes} nodes");
        let cluster = Cluster::builder().api_server_only().stored(fleet.objects()).start();
        cluster.write("policy.yaml", POLICY);
        let plan = cold_pass(&cluster);
        operate(
            &cluster,
            fleet,
            setting("CHURN", "0").parse().expect("CHURN is a number"),
        );
        if let Ok(upstream) = env::var("UPSTREAM") {
            compare(&cluster, Path::new(&upstream), plan);
        }
    }
}

/// Listings and plans take turns, so that both meet the same machine. Each figure is the median of three.
fn cold_pass(cluster: &Cluster) -> Cost {
    let pass = || {
        (
            list_only(cluster),
            measure(cluster, &reseat_binary(), "plan --policy policy.yaml -o json"),
        )
    };
    // The first also fills the API server's cache.
    let passes = &[pass(), pass(), pass(), pass()][1..];
    let median = |figure: fn(&((f64, usize), Cost)) -> f64| {
        let mut figures: Vec<f64> = passes.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    };
    let (listing, megabytes) = (median(|((wall, _), _)| *wall), passes[0].0.1 / 1_000_000);
    let plan = Cost {
        cpu: median(|(_, cost)| cost.cpu),
        wall: median(|(_, cost)| cost.wall),
        mebibytes: median(|(_, cost)| cost.mebibytes),
    };
    println!("  listing alone      {listing:.2} s of wall time, {megabytes} MB");
    println!(
        "  reseat plan        {plan}; {:.2} times the listing's wall time",
        plan.wall / listing
    );
    plan
}

/// Fetches every page and decodes none. Gives the seconds and the bytes.
fn list_only(cluster: &Cluster) -> (f64, usize) {
    let (start, mut bytes) = (Instant::now(), 0);
    for collection in [
        "/api/v1/namespaces",
        "/api/v1/nodes",
        "/apis/apps/v1/replicasets",
        "/api/v1/pods",
    ] {
        let mut token = Some(String::new());
        while let Some(next) = token {
            let page = cluster.api().bytes(&format!("{collection}?limit=500&continue={next}"));
            let head = String::from_utf8_lossy(&page[..page.len().min(1000)]);
            token = head
                .split_once(r#""continue":""#)
                .and_then(|(_, rest)| rest.split('"').next())
                .map(str::to_owned);
            bytes += page.len();
        }
    }
    (start.elapsed().as_secs_f64(), bytes)
}

fn measure(cluster: &Cluster, binary: &Path, arguments: &str) -> Cost {
    let report = cluster.write("cost", "");
    let time = cluster
        .command(&program("time"))
        .words("--format %U,%S,%e,%M --output")
        .arg(&report);
    time.arg(binary).words(arguments).succeeds();
    let report = fs::read_to_string(report).expect("time's report");
    let figures: Vec<f64> = report
        .trim()
        .split(',')
        .map(|figure| figure.parse().expect("a number"))
        .collect();
    Cost {
        cpu: figures[0] + figures[1],
        wall: figures[2],
        mebibytes: figures[3] / 1024.0,
    }
}

/// The real pass comes last, since it evicts.
fn compare(cluster: &Cluster, upstream: &Path, plan: Cost) {
    let flags = "--policy-config-file=policy.yaml --kubeconfig=admin.kubeconfig --cert-dir=. --secure-port=0 \
                 --bind-address=127.0.0.1 --disable-metrics --client-connection-qps=1000 --client-connection-burst=1000";
    for (name, mode) in [("upstream, dry", "--dry-run"), ("upstream, real", "")] {
        let cost = measure(cluster, upstream, &format!("{flags} {mode}"));
        let (cpu, memory) = (cost.cpu / plan.cpu, cost.mebibytes / plan.mebibytes);
        println!("  {name:<18} {cost}; {cpu:.0} times reseat's CPU and {memory:.0} times its memory");
    }
}

fn operate(cluster: &Cluster, fleet: Fleet, churn: usize) {
    let imported = reseat("import --name benchmark -").stdin(POLICY).succeeds();
    let mut policy = yaml(&imported);
    policy["spec"]["mode"] = "DryRun".into();
    cluster.apply(&policy.to_string());

    let operator = cluster.operator().start();
    let (loading, loaded) = (cpu_of(operator.pid()), memory_of(operator.pid(), "VmRSS"));
    println!("  operator, loading  {loading:.2} s of CPU, {loaded:.0} MiB");
    let run = cluster.cluster_scope().run_policy("benchmark");
    let (planning, peak) = (cpu_of(operator.pid()) - loading, memory_of(operator.pid(), "VmHWM"));
    let (moves, share) = (run.total("planned"), planning / loading);
    println!(
        "  operator, dry run  {planning:.2} s of CPU for {moves} moves, {share:.2} of loading; peak {peak:.0} MiB"
    );

    if churn > 0 {
        sleep(SWEEP);
        let before = memory_of(operator.pid(), "VmRSS");
        (1..=churn).for_each(|revision| replace_pods(cluster, fleet, revision));
        sleep(SWEEP);
        let (after, peak) = (memory_of(operator.pid(), "VmRSS"), memory_of(operator.pid(), "VmHWM"));
        println!(
            "  operator, churn    {before:.0} MiB, and {after:.0} MiB after {churn} replacements; peak {peak:.0} MiB"
        );
    }
}

fn replace_pods(cluster: &Cluster, fleet: Fleet, revision: usize) {
    let mut last = String::new();
    let pairs = fleet.pods(revision - 1).zip(fleet.pods(revision));
    cluster.store(pairs.flat_map(|(old, new)| {
        last = path_of(&new);
        [Write::Put(new), Write::Delete(old)]
    }));
    let cached = format!("{last}?resourceVersion=0");
    wait_until("the API server to catch up", || cluster.api().find(&cached).is_some());
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{:.2} s of CPU, {:.2} s of wall time, {:.0} MiB",
            self.cpu, self.wall, self.mebibytes
        )
    }
}
