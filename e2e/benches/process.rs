//! The whole program against a real API server: processor time, wall time and peak memory. It needs Linux and GNU time.
//!
//! `NODES` lists the sizes of the clusters. `UPSTREAM` names a kubernetes-sigs/descheduler binary to measure beside it.
//! `BASELINE` names an earlier reseat, to do the same. `CHURN` says how often every pod is replaced under the operator.

mod fleet;
mod procfs;

use std::{
    env, fs,
    path::{Path, PathBuf},
    thread::sleep,
    time::{Duration, Instant},
};

use buffa::{
    encoding::{Tag, skip_field},
    types::borrow_bytes,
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
        let baseline = env::var("BASELINE").ok().map(PathBuf::from);
        let plan = cold_pass(&cluster, baseline.as_deref());
        let earlier_peak = baseline.map(|binary| operate(&cluster, "baseline", &binary, fleet, 0));
        let churn = setting("CHURN", "0").parse().expect("CHURN is a number");
        let peak = operate(&cluster, "operator", &reseat_binary(), fleet, churn);
        if let Some(earlier) = earlier_peak {
            println!("  the operator's peak is {:.2} times the baseline's", peak / earlier);
        }
        if let Ok(upstream) = env::var("UPSTREAM") {
            compare(&cluster, Path::new(&upstream), plan);
        }
    }
}

/// Listings and plans take turns, so that all meet the same machine. Each figure is the median of three.
fn cold_pass(cluster: &Cluster, baseline: Option<&Path>) -> Cost {
    let plan_with = |binary: &Path| measure(cluster, binary, "plan --policy policy.yaml -o json");
    let pass = || (list_only(cluster), plan_with(&reseat_binary()), baseline.map(plan_with));
    // The first also fills the API server's cache.
    let passes = &[pass(), pass(), pass(), pass()][1..];
    let (listing, megabytes) = (
        median(passes.iter().map(|((wall, _), ..)| *wall)),
        passes[0].0.1 / 1_000_000,
    );
    let plan = Cost::median(passes.iter().map(|(_, cost, _)| *cost));
    println!("  listing alone      {listing:.2} s of wall time, {megabytes} MB");
    println!(
        "  reseat plan        {plan}; {:.2} times the listing's wall time",
        plan.wall / listing
    );
    if baseline.is_some() {
        let earlier = Cost::median(passes.iter().filter_map(|(.., cost)| *cost));
        println!(
            "  baseline's plan    {earlier}; {:.2} times reseat's CPU",
            earlier.cpu / plan.cpu
        );
    }
    plan
}

fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures: Vec<f64> = figures.collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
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
            let page = cluster
                .api()
                .protobuf(&format!("{collection}?limit=500&continue={next}"));
            // The envelope holds the list, which holds its metadata, which holds the token.
            let found = [2, 1, 3].into_iter().fold(&page[4..], field);
            token = (!found.is_empty()).then(|| String::from_utf8_lossy(found).into_owned());
            bytes += page.len();
        }
    }
    (start.elapsed().as_secs_f64(), bytes)
}

/// One length-delimited field of a protobuf message. Empty if the message lacks it.
fn field(mut message: &[u8], number: u32) -> &[u8] {
    while let Ok(tag) = Tag::decode(&mut message) {
        if tag.field_number() == number {
            return borrow_bytes(&mut message).expect("protobuf");
        }
        skip_field(tag, &mut message).expect("protobuf");
    }
    &[]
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

/// Gives the peak memory after a dry run.
fn operate(cluster: &Cluster, name: &str, binary: &Path, fleet: Fleet, churn: usize) -> f64 {
    let imported = reseat("import --name benchmark -").stdin(POLICY).succeeds();
    let mut policy = yaml(&imported);
    policy["spec"]["mode"] = "DryRun".into();
    cluster.apply(&policy.to_string());

    let operator = cluster.operator().binary(binary).start();
    let (loading, loaded) = (cpu_of(operator.pid()), memory_of(operator.pid(), "VmRSS"));
    println!("  {name}, loading  {loading:.2} s of CPU, {loaded:.0} MiB");
    let run = cluster.cluster_scope().run_policy("benchmark");
    let (planning, peak) = (cpu_of(operator.pid()) - loading, memory_of(operator.pid(), "VmHWM"));
    let (moves, share) = (run.total("planned"), planning / loading);
    println!("  {name}, dry run  {planning:.2} s of CPU for {moves} moves, {share:.2} of loading; peak {peak:.0} MiB");

    if churn > 0 {
        sleep(SWEEP);
        let (before, idle) = (memory_of(operator.pid(), "VmRSS"), cpu_of(operator.pid()));
        (1..=churn).for_each(|revision| replace_pods(cluster, fleet, revision));
        sleep(SWEEP);
        let (after, peak) = (memory_of(operator.pid(), "VmRSS"), memory_of(operator.pid(), "VmHWM"));
        println!(
            "  {name}, churn    {before:.0} MiB, and {after:.0} MiB after {churn} replacements; peak {peak:.0} MiB"
        );
        let events = 2 * churn * fleet.pods(0).count();
        let microseconds = 1e6 * (cpu_of(operator.pid()) - idle) / events as f64;
        println!("  {name}, watching {microseconds:.0} µs of CPU for each of {events} events");
    }
    // Killed, it would hold the Lease for a while.
    operator.terminate();
    peak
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

impl Cost {
    fn median(costs: impl Iterator<Item = Self> + Clone) -> Self {
        Self {
            cpu: median(costs.clone().map(|cost| cost.cpu)),
            wall: median(costs.clone().map(|cost| cost.wall)),
            mebibytes: median(costs.map(|cost| cost.mebibytes)),
        }
    }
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
