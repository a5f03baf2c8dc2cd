//! `explain node`, `nodes`, its suggested policy, and `spec.reports`, on a live cluster.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use reseat_e2e::*;

#[test]
fn nodes_are_explained_by_the_commands_and_by_a_runs_reports() {
    let cluster = Cluster::start();
    cluster.add_nodes(3);
    let limits = "resources: {limits: {cpu: 2600m, memory: 10650Mi}}";
    cluster.add(vec![
        deployment("shop/web")
            .cpu("1840m")
            .memory("7537Mi")
            .container(limits)
            .on(["n1", "n1"]),
        deployment("kube-system/dns").on(["n3"]),
        deployment("shop/huge").cpu("5").pending(),
        deployment("rival/hidden").cpu("6").pending(),
    ]);
    let metrics = MetricsApi::start(&cluster);
    metrics.set_usage("shop/web", 200, 7000);

    the_figures_are_kubectls(&cluster);
    reports_reach_the_status_and_tenants_see_only_their_own(&cluster);
    the_printed_budget_lifts_the_blocker(&cluster);
}

fn the_figures_are_kubectls(cluster: &Cluster) {
    let described = cluster.kubectl("describe node n1").succeeds();
    let (_, allocated) = described.split_once("Allocated resources:").expect("kubectl's table");
    let table = cluster.reseat("nodes").succeeds();
    let (_, table) = table.split_once("\nn1:").expect("the node's rows");
    let figures = |text: &str, resource: &str| -> Vec<String> {
        let row = text
            .lines()
            .find(|line| line.trim_start().starts_with(resource))
            .expect("a row");
        let words = row
            .split([' ', '(', ')'])
            .filter(|word| word.starts_with(|first: char| first.is_ascii_digit()));
        words.map(str::to_owned).collect()
    };
    for resource in ["cpu", "memory"] {
        let (theirs, ours) = (figures(allocated, resource), figures(table, resource));
        assert_eq!([&theirs[1], &theirs[3]], ["92%", "130%"], "{described}");
        assert_eq!(
            [1, 0, 3, 2].map(|place| &ours[place]),
            [0, 1, 2, 3].map(|place| &theirs[place]),
            "{table}"
        );
    }

    let n1 = &cluster.reseat("nodes -o json").json()["nodes"][0];
    assert_eq!(
        n1["resources"]["cpu"]["usage"],
        json!({"amount": 400, "percent": 10}),
        "{n1}"
    );
    let reasons = |key: &str| Vec::from_iter(n1[key].items().iter().map(|flag| flag["reason"].text()));
    assert_eq!(reasons("flags"), ["LimitsAboveAllocatable"]);
    assert_eq!(reasons("notes"), ["LimitsAboveAllocatable", "UsageBelowRequests"]);
}

fn reports_reach_the_status_and_tenants_see_only_their_own(cluster: &Cluster) {
    let _operator = cluster.operator().start();
    let policy =
        |reports: &str| format!("{{mode: DryRun, reports: [{reports}], strategies: [removeFailedPods: {{}}]}}");
    let subjects = |run: &Run| -> Vec<String> {
        let describe = |finding: &Value| format!("{} {}", finding["reason"].text(), finding["subject"].text());
        run["status"]["findings"].items().iter().map(describe).collect()
    };
    let [huge, hidden] = ["shop/huge", "rival/hidden"].map(|workload| cluster.pods(workload)[0].name());

    let everything = policy("PendingPods, ScaleDownBlockers, Overcommit");
    let run = cluster.cluster_scope().run(&everything);
    let expected = [
        &format!("Insufficient {hidden}"),
        &format!("Insufficient {huge}"),
        "UnmovableKubeSystemPod n3",
        "LimitsAboveAllocatable n1",
        "LimitsAboveAllocatable n1",
        "UsageBelowRequests n1",
    ];
    assert_eq!(subjects(&run), expected, "{run}");
    let manifest = cluster
        .cluster_scope()
        .manifest("Policy", "reports", yaml(&everything))
        .to_string();
    let planned = cluster.reseat("plan --policy - -o json").stdin(&manifest).json();
    assert_eq!(planned["status"]["findings"], run["status"]["findings"]);

    let own = cluster.namespace_scope("shop").run(&policy("PendingPods"));
    assert_eq!(subjects(&own), [format!("Insufficient {huge}")], "{own}");
    let status = own["status"].to_string();
    assert!(
        !["rival", "hidden", "kube-system"]
            .iter()
            .any(|other| status.contains(other)),
        "{own}"
    );
}

fn the_printed_budget_lifts_the_blocker(cluster: &Cluster) {
    let blockers = || cluster.reseat("explain node n3 -o json").json()["clusterAutoscaler"]["blockers"].take();
    let (held, pod) = (blockers(), cluster.pods("kube-system/dns")[0].name());
    assert_eq!(
        (held.items().len(), held[0]["pod"].text()),
        (1, pod.as_str()),
        "{held:#}"
    );

    let text = cluster.reseat("explain node n3").succeeds();
    assert!(text.contains(&format!("UnmovableKubeSystemPod: {pod}")), "{text}");
    let manifest: Vec<&str> = text.lines().skip_while(|line| !line.contains("apiVersion:")).collect();
    let manifest: Vec<&str> = manifest
        .into_iter()
        .take_while(|line| line.starts_with("      "))
        .collect();
    cluster.apply(&manifest.join("\n"));

    wait_until("the blocker to go", || blockers().items().is_empty());
}

/// Of the nodes with this prefix, the fullest one's CPU requests less the emptiest one's, in points.
fn spread_of_load(cluster: &Cluster, prefix: &str) -> u64 {
    let nodes = cluster.reseat("nodes -o json").json();
    let pool = nodes["nodes"]
        .items()
        .iter()
        .filter(|node| node["name"].text().starts_with(prefix));
    let loads: Vec<u64> = pool
        .map(|node| node["resources"]["cpu"]["requests"]["percent"].count())
        .collect();
    loads.iter().max().unwrap_or(&0) - loads.iter().min().unwrap_or(&0)
}

/// Applies what `nodes --suggest` prints, and runs it until it moves nothing. `settings` is the rest of the policy.
fn assert_suggestion_works(cluster: &Cluster, prefix: &str, settings: &str) {
    let (scope, before) = (cluster.cluster_scope(), spread_of_load(cluster, prefix));
    let base = format!("{{{settings} limits: {{workloadCooldown: 0s}}, strategies: [removeFailedPods: {{}}]}}");
    let base = scope.manifest("Policy", "base", yaml(&base)).to_string();
    let suggested = cluster.reseat("nodes --suggest --policy -").stdin(&base).succeeds();
    cluster.apply(&suggested);

    let first = scope.run_policy("balance");
    assert!(
        first.phase() == "Succeeded" && first.total("moved") > 0,
        "{suggested}\n{first}"
    );
    assert_eq!((first.total("cameBack"), first.total("stranded")), (0, 0), "{first}");
    let after = spread_of_load(cluster, prefix);
    println!(
        "{prefix}: the spread went from {before} to {after} points in {} moves",
        first.total("moved")
    );
    assert!(after < before, "from {before} to {after}: {suggested}\n{first}");
    scope.run_policy("balance").assert_evicted(0);
}

#[test]
fn the_suggested_policy_is_accepted_narrows_the_spread_and_settles() {
    let cluster = Cluster::start();
    let _operator = cluster.operator().start();
    demo::unbalance(&cluster);
    assert_suggestion_works(&cluster, "n", "");

    // Each generated cluster is a pool of nodes, whose pods keep to it. A third of its nodes are empty.
    for (seed, pool) in [(1, "a"), (2, "b")] {
        let mut dice = StdRng::seed_from_u64(seed);
        let names: Vec<String> = (1..=3 * seed).map(|number| format!("{pool}{number}")).collect();
        cluster.add(
            names
                .iter()
                .map(|name| node(name).label("pool", pool))
                .collect::<Vec<_>>(),
        );
        let mut room = vec![3600; names.len() * 2 / 3];
        let mut workloads = Vec::new();
        for app in 0..3 * room.len() {
            let (millicores, mut homes) = (100 * dice.random_range(3..8), Vec::new());
            for _ in 0..dice.random_range(2..4) {
                let home = dice.random_range(0..room.len());
                if room[home] >= millicores {
                    room[home] -= millicores;
                    homes.push(&names[home]);
                }
            }
            let workload = deployment(&format!("{pool}/app{app}")).cpu(&format!("{millicores}m"));
            workloads.push(workload.pod_spec(&format!("nodeSelector: {{pool: {pool}}}")).on(homes));
        }
        cluster.add(workloads);
        assert_suggestion_works(
            &cluster,
            pool,
            &format!("scope: {{nodeSelector: {{matchLabels: {{pool: {pool}}}}}}},"),
        );
    }
}
