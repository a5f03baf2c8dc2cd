//! What goes wrong in production, and that the promises hold through all of it.

mod crashes;
mod disturbances;
mod goals;
mod outage;
mod rates;
mod refusals;
mod replacements;
mod scale;
mod slow_calls;
mod stale_caches;

use std::collections::BTreeSet;
use std::time::Duration;

use reseat_e2e::*;

/// Several times what the next eviction takes to follow when nothing is wrong.
const A_WHILE: Duration = Duration::from_secs(2);

/// Three nodes, and for each name a namespace with `replicas` pods of `web`, all on the first node.
fn lopsided(namespaces: &[&str], replicas: usize) -> Cluster {
    let cluster = Cluster::start();
    cluster.install_steering();
    cluster.add_nodes(3);
    let web = |namespace| {
        deployment(&format!("{namespace}/web"))
            .cpu("10m")
            .memory("16Mi")
            .spread([replicas])
    };
    cluster.add(namespaces.iter().map(web).collect::<Vec<_>>());
    cluster
}

/// A cluster policy that evens out one namespace. It steers, so that there is a taint to leave behind.
fn even_out(namespace: &str) -> String {
    even_out_within(namespace, "")
}

/// The same with more `limits`.
fn even_out_within(namespace: &str, limits: &str) -> String {
    format!(
        "{{scope: {{namespaces: {{include: [{namespace}]}}}}, placement: {{steering: Taint}}, \
           limits: {{workloadCooldown: 0s, {limits}}}, strategies: [removeDuplicates: {{}}]}}"
    )
}

fn is_steering(cluster: &Cluster) -> bool {
    cluster.taints().iter().any(|key| key == "reseat.dev/steering")
}

/// How many evictions the proxy was asked for in a namespace, whatever became of them.
fn attempts(proxy: &Proxy, namespace: &str) -> usize {
    let pods = proxy.requests().into_iter().filter_map(|request| request.evicts());
    pods.filter(|pod| pod.starts_with(&format!("{namespace}/"))).count()
}

#[track_caller]
fn assert_all_moved(run: &Run, count: u64) {
    run.assert_evicted(count);
    let totals = ["planned", "moved", "cameBack", "stranded", "skipped"].map(|total| run.total(total));
    assert_eq!(totals, [count, count, 0, 0, 0], "{run}");
}

/// What holds after any fault: no pod was evicted twice, each eviction is in the status of exactly one of `runs`,
/// no workload had more pods down than `budget` gives for it, and no steering taint is left.
#[track_caller]
fn assert_promises_kept(cluster: &Cluster, runs: &[Run], budget: impl Fn(&str) -> usize) {
    let witness = cluster.witness();
    // The API server also grants the eviction of a pod that is stopping, and a watch would not show that one.
    let mut ungranted: BTreeSet<&str> = witness.evicted().into_iter().collect();
    assert_eq!(
        ungranted.len(),
        witness.evictions.len(),
        "a name is there twice: {:?}",
        witness.evicted()
    );
    for request in cluster
        .audit()
        .iter()
        .filter(|request| request.resource == "pods/eviction" && request.code == 201)
    {
        assert!(
            ungranted.remove(&*request.object),
            "{} was evicted twice, or unseen",
            request.object
        );
    }

    let rows = || {
        runs.iter()
            .flat_map(Run::evictions)
            .filter(|row| row["outcome"] != "Planned")
    };
    let mut recorded: Vec<_> = rows().map(|row| (row["pod"].text(), row["uid"].text())).collect();
    let mut seen: Vec<_> = witness
        .evictions
        .iter()
        .map(|eviction| (&*eviction.pod, &*eviction.uid))
        .collect();
    recorded.sort_unstable();
    seen.sort_unstable();
    assert_eq!(recorded, seen, "the statuses, and what happened");
    assert_eq!(
        runs.iter().map(|run| run.total("evicted")).sum::<u64>(),
        seen.len() as u64
    );

    for workload in witness
        .evictions
        .iter()
        .map(|eviction| &*eviction.workload)
        .collect::<BTreeSet<_>>()
    {
        let down = witness.most_down(workload);
        assert!(down <= budget(workload), "{down} pods of {workload} were down at once");
    }
    wait_until("the steering taints to go", || !is_steering(cluster));
}
