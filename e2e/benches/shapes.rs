//! A whole plan for each hard shape, against the typical cluster, on models in memory. `NODES` sets their size.
//!
//! The shapes take turns, and each ratio comes from within one round, so that a machine whose speed drifts affects both
//! sides alike.

mod fleet;

use std::{env, time::Instant};

use fleet::{Fleet, POLICY, Shape, in_memory::model};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: usize = 7;
const SHAPES: [Shape; 5] = [
    Shape::Typical,
    Shape::AntiAffinityEverywhere,
    Shape::OneHugeWorkload,
    Shape::NothingFits,
    Shape::EverySpecDifferent,
];

fn main() {
    let nodes = env::var("NODES").map_or(1000, |nodes| nodes.parse().expect("NODES is a number"));
    let models = SHAPES.map(|shape| model(Fleet { nodes, shape }));
    let planners = (models.each_ref()).map(|model| model.planner(POLICY).expect("a policy"));
    // This round also warms up.
    let counts = planners.each_ref().map(|plan| plan());
    let round = |_| {
        planners.each_ref().map(|plan| {
            let start = Instant::now();
            plan();
            start.elapsed().as_secs_f64()
        })
    };
    let rounds: [_; ROUNDS] = std::array::from_fn(round);

    println!("{nodes} nodes, the median of {ROUNDS} rounds");
    for (index, (shape, counts)) in SHAPES.iter().zip(counts).enumerate() {
        let [mut seconds, mut ratios] = [
            rounds.map(|round| round[index]),
            rounds.map(|round| round[index] / round[0]),
        ];
        seconds.sort_by(f64::total_cmp);
        ratios.sort_by(f64::total_cmp);
        println!(
            "  {:<24} {:>5} moves, {:>6} skips, {:.2} s; {:.1} times the typical, from {:.1} to {:.1}",
            format!("{shape:?}"),
            counts.moves,
            counts.skips,
            seconds[ROUNDS / 2],
            ratios[ROUNDS / 2],
            ratios[0],
            ratios[ROUNDS - 1],
        );
    }
}
