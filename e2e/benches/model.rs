//! Decoding, one prediction and each strategy, on a model in memory. `NODES` sets the cluster's size.

mod fleet;

use std::{cell::LazyCell, env, time::Duration};

use criterion::{Criterion, SamplingMode, Throughput};
use reseat::bench::Model;

use fleet::{
    Fleet, Shape,
    in_memory::{PAGE_SIZE, model, pages, policy},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const STRATEGIES: [&str; 10] = [
    "removeDuplicates: {}",
    "lowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 55}}",
    "highNodeUtilization: {thresholds: {cpu: 30}}",
    "removePodsViolatingNodeAffinity: {}",
    "removePodsViolatingNodeTaints: {}",
    "removePodsViolatingInterPodAntiAffinity: {includePreferred: true}",
    "removePodsViolatingTopologySpreadConstraint: {}",
    "podLifeTime: {maxPodLifeTimeSeconds: 600, states: [Pending]}",
    "removePodsHavingTooManyRestarts: {podRestartThreshold: 5}",
    "removeFailedPods: {}",
];

fn decoding(criterion: &mut Criterion, fleet: Fleet) {
    let (kind, page) = pages(Fleet { nodes: 100, ..fleet })
        .find(|(kind, _)| kind == "Pod")
        .expect("pods");
    let mut group = criterion.benchmark_group("decode");
    group.throughput(Throughput::ElementsAndBytes {
        elements: PAGE_SIZE as u64,
        bytes: page.len() as u64,
    });
    group.bench_function("pods", |bencher| {
        bencher.iter(|| Model::default().read(&kind, &page).expect("a page"))
    });
}

/// A model is built only if a benchmark that needs it was asked for.
fn planning(criterion: &mut Criterion, name: &str, model: &LazyCell<Model, impl FnOnce() -> Model>, policy: &str) {
    let mut outcome = None;
    criterion
        .benchmark_group("plan")
        .sampling_mode(SamplingMode::Flat)
        .bench_function(name, |bencher| {
            let plan = model.planner(policy).expect("a policy");
            bencher.iter(|| outcome = Some(plan()));
        });
    outcome.inspect(|plan| println!("plan/{name}: {} moves, {} skips\n", plan.moves, plan.skips));
}

fn main() {
    let brief = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500));
    let criterion = &mut brief.measurement_time(Duration::from_secs(2)).configure_from_args();
    let nodes = env::var("NODES").map_or(1000, |nodes| nodes.parse().expect("NODES is a number"));
    let fleet = Fleet {
        nodes,
        shape: Shape::Typical,
    };

    decoding(criterion, fleet);
    let typical = LazyCell::new(|| model(fleet));
    criterion.bench_function("predict", |bencher| bencher.iter(typical.predictor()));
    for strategy in STRATEGIES {
        planning(
            criterion,
            &format!("strategy/{}", strategy.split(':').next().unwrap_or_default()),
            &typical,
            &policy(&format!("strategies: [{strategy}]")),
        );
    }
    criterion.final_summary();
}
