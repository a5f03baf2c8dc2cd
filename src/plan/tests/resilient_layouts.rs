//! No plan of consolidate or makeRoom leaves a workload worse off, on seeded random clusters.
//!
//! The rules are checked on the clusters' own descriptions, with none of the planner's code.

use std::collections::{BTreeMap, BTreeSet};

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{Fixture, directed};
use crate::{
    cluster::Sample,
    testing::{NAMESPACE, deployment, merged, node, now, unschedulable},
};

const SEEDS: u64 = 150;
const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const NODE_MILLICORES: i64 = 4000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum NodeKind {
    Plain,
    Spot,
    Arm,
    SoftlyTainted,
    Cordoned,
    Virtual,
    DeletionCandidate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Wish {
    Nothing,
    PrefersZoneA,
    Spread {
        key: &'static str,
        is_hard: bool,
        max_skew: usize,
    },
    Apart {
        key: &'static str,
    },
    /// In the zone of the first workload.
    Near,
}

#[derive(Clone, Debug)]
struct Workload {
    wish: Wish,
    requests: i64,
    uses: i64,
    /// By replica.
    nodes: Vec<usize>,
}

fn name(node: usize) -> String {
    format!("{}{node}", ["a", "b", "c"][node % 3])
}

fn domain(key: &str, node: usize) -> usize {
    if key == ZONE { node % 3 } else { node }
}

fn draw(rng: &mut StdRng) -> (Vec<NodeKind>, Vec<Workload>) {
    use NodeKind::*;
    let kinds = [
        Plain,
        Plain,
        Plain,
        Plain,
        Plain,
        Spot,
        Spot,
        Arm,
        SoftlyTainted,
        Cordoned,
        Virtual,
        DeletionCandidate,
    ];
    let nodes = Vec::from_iter((0..rng.random_range(4..10)).map(|_| *kinds.choose(rng).unwrap()));
    let mut free = vec![NODE_MILLICORES; nodes.len()];
    let workloads = (0..nodes.len()).map(|_| {
        let (key, requests) = (
            *[ZONE, HOST].choose(rng).unwrap(),
            *[100, 400, 900].choose(rng).unwrap(),
        );
        let (is_hard, max_skew) = (rng.random(), rng.random_range(1..3));
        let wishes = [
            Wish::Nothing,
            Wish::Nothing,
            Wish::Nothing,
            Wish::PrefersZoneA,
            Wish::Spread { key, is_hard, max_skew },
            Wish::Apart { key },
            Wish::Near,
        ];
        let mut hosts = Vec::from_iter((0..rng.random_range(1..5)).map(|_| rng.random_range(0..nodes.len())));
        hosts.retain(|node| {
            let fits = free[*node] >= requests;
            free[*node] -= if fits { requests } else { 0 };
            fits
        });
        Workload {
            wish: *wishes.choose(rng).unwrap(),
            requests,
            uses: requests * rng.random_range(1..8) / 4,
            nodes: hosts,
        }
    });
    let workloads = workloads.collect();
    (nodes, workloads)
}

fn node_object(index: usize, kind: NodeKind) -> Value {
    let soft = |key: &str| json!({"spec": {"taints": [{"key": key, "effect": "PreferNoSchedule"}]}});
    let labels = |labels: Value| json!({"metadata": {"labels": labels}});
    let patch = match kind {
        NodeKind::Plain => json!({}),
        NodeKind::Spot => labels(json!({"karpenter.sh/capacity-type": "spot"})),
        NodeKind::Arm => labels(json!({"kubernetes.io/arch": "arm64"})),
        NodeKind::SoftlyTainted => soft("batch"),
        NodeKind::Cordoned => json!({"spec": {"unschedulable": true}}),
        NodeKind::Virtual => labels(json!({"type": "virtual-kubelet"})),
        NodeKind::DeletionCandidate => soft("DeletionCandidateOfClusterAutoscaler"),
    };
    let base = merged(
        node(&name(index), NODE_MILLICORES),
        labels(json!({"kubernetes.io/arch": "amd64"})),
    );
    merged(base, patch)
}

fn workload_objects(index: usize, workload: &Workload) -> Vec<Value> {
    let app = format!("app{index}");
    let term = |key: &str, app: &str| json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}});
    let of_pods =
        |kind: &str, term| json!({"affinity": {kind: {PREFERRED: [{"weight": 50, "podAffinityTerm": term}]}}});
    let wish = match workload.wish {
        Wish::Nothing => json!({}),
        Wish::PrefersZoneA => {
            let in_a = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["a"]}]});
            json!({"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 50, "preference": in_a}]}}})
        }
        Wish::Spread { key, is_hard, max_skew } => {
            let when = if is_hard { "DoNotSchedule" } else { "ScheduleAnyway" };
            json!({"topologySpreadConstraints": [merged(term(key, &app), json!({"maxSkew": max_skew, "whenUnsatisfiable": when}))]})
        }
        Wish::Apart { key } => of_pods("podAntiAffinity", term(key, &app)),
        Wish::Near => of_pods("podAffinity", term(ZONE, "app0")),
    };
    let spec = merged(
        wish,
        json!({"tolerations": [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]}),
    );
    let hosts = Vec::from_iter(workload.nodes.iter().map(|node| name(*node)));
    deployment(
        &app,
        &Vec::from_iter(hosts.iter().map(String::as_str)),
        workload.requests,
        json!({"spec": spec}),
    )
}

fn usage_on(workloads: &[Workload], node: usize) -> i64 {
    let of = |own: &Workload| own.uses * own.nodes.iter().filter(|host| **host == node).count() as i64;
    workloads.iter().map(of).sum()
}

/// The workloads once the plan has been carried out.
fn planned(nodes: &[NodeKind], workloads: &[Workload], strategies: &str) -> Vec<Workload> {
    let node_objects = nodes.iter().enumerate().map(|(index, kind)| node_object(index, *kind));
    let pods = (workloads.iter().enumerate()).flat_map(|(index, own)| workload_objects(index, own));
    let objects = node_objects.chain(pods).chain([unschedulable("big", 3800)]).collect();
    let mut fixture = Fixture::new([objects], &directed(strategies, ""));
    let sample = |cpu| Sample {
        cpu,
        memory: 1,
        taken: Some(now()),
    };
    let of_nodes = (0..nodes.len()).map(|node| (name(node).as_str().into(), sample(usage_on(workloads, node))));
    fixture.usage.nodes.extend(of_nodes);
    let mut replicas = BTreeMap::new();
    for (index, workload) in workloads.iter().enumerate() {
        for replica in 0..workload.nodes.len() {
            let pod = format!("app{index}-{replica}");
            let figures = fixture.usage.pods.entry(NAMESPACE.into()).or_default();
            figures.insert(pod.as_str().into(), sample(workload.uses));
            replicas.insert(pod, (index, replica));
        }
    }
    let mut after = workloads.to_vec();
    for step in fixture.plan().moves {
        let (index, replica) = replicas[&*step.pod.name];
        after[index].nodes[replica] = step.assumed.unwrap()[1..].parse().unwrap();
    }
    after
}

/// The first rule that the moves of one workload break. `all_before` and `all_after` have every workload.
fn harm(nodes: &[NodeKind], index: usize, all_before: &[Workload], all_after: &[Workload]) -> Option<&'static str> {
    use NodeKind::*;
    let (before, after) = (&all_before[index], &all_after[index]);
    let counts = |own: &Workload, key| {
        let domains = BTreeSet::from_iter((0..nodes.len()).map(|node| domain(key, node)));
        let count = |wanted| own.nodes.iter().filter(|node| domain(key, **node) == wanted).count();
        Vec::from_iter(domains.into_iter().map(count))
    };
    let occupied = |own, key| counts(own, key).iter().filter(|count| **count > 0).count();
    let skew = |own, key| counts(own, key).iter().max().unwrap() - counts(own, key).iter().min().unwrap();
    let pairs = |own, key| counts(own, key).iter().map(|count| count * count).sum::<usize>();
    let is_all_spot = |own: &Workload| own.nodes.iter().all(|node| nodes[*node] == Spot);
    let has_company = |all: &[Workload], replica: usize| {
        let mut others = all[0]
            .nodes
            .iter()
            .enumerate()
            .filter(|(other, _)| (0, *other) != (index, replica));
        others.any(|(_, node)| node % 3 == all[index].nodes[replica] % 3)
    };
    let moves = Vec::from_iter(
        (before.nodes.iter().zip(&after.nodes))
            .filter(|(from, to)| from != to)
            .map(|(from, to)| (*from, *to)),
    );
    let any_move = |holds: &dyn Fn(usize, usize) -> bool| moves.iter().any(|(from, to)| holds(*from, *to));
    let has_run_on = |is_arm| before.nodes.iter().any(|node| (nodes[*node] == Arm) == is_arm);
    let wish_is_worse = match before.wish {
        Wish::Nothing => false,
        Wish::PrefersZoneA => any_move(&|from, to| from % 3 == 0 && to % 3 != 0),
        Wish::Spread { key, max_skew, .. } => skew(after, key) > skew(before, key).max(max_skew),
        Wish::Apart { key } => pairs(after, key) > pairs(before, key),
        Wish::Near => (0..before.nodes.len()).any(|own| has_company(all_before, own) && !has_company(all_after, own)),
    };
    let harms = [
        (
            "gathered",
            [ZONE, HOST]
                .iter()
                .any(|key| occupied(after, key) == 1 && occupied(before, key) > 1),
        ),
        ("wholly on spot", is_all_spot(after) && !is_all_spot(before)),
        ("its own rule is worse", wish_is_worse),
        (
            "a closed node",
            any_move(&|_, to| matches!(nodes[to], Cordoned | Virtual | DeletionCandidate)),
        ),
        ("another architecture", any_move(&|_, to| !has_run_on(nodes[to] == Arm))),
        (
            "a soft taint",
            any_move(&|from, to| nodes[to] == SoftlyTainted && nodes[from] != SoftlyTainted),
        ),
        (
            "a hot node",
            any_move(&|_, to| usage_on(all_after, to) > NODE_MILLICORES * 80 / 100),
        ),
    ];
    harms.into_iter().find_map(|(name, is_done)| is_done.then_some(name))
}

#[test]
fn no_plan_leaves_a_workload_worse_off() {
    let mut moved = 0;
    for seed in 0..SEEDS {
        let (nodes, before) = draw(&mut StdRng::seed_from_u64(seed));
        let strategies = ["consolidate: {}", "makeRoom: {}", "makeRoom: {}, consolidate: {}"][seed as usize % 3];
        let after = planned(&nodes, &before, strategies);
        for index in 0..before.len() {
            let (was, is) = (&before[index], &after[index]);
            assert_eq!(
                harm(&nodes, index, &before, &after),
                None,
                "seed {seed}: {was:?} to {:?} on {nodes:?}",
                is.nodes
            );
            moved += u64::from(was.nodes != is.nodes);
        }
    }
    assert!(moved > SEEDS, "{moved} moved workloads are too few to prove anything");
}
