//! What a plan that may launch any of 200 types costs, and how near its rent is to a lower bound, as the cluster grows.
//! It works on a model in memory, and needs Linux.
//!
//! `NODES` lists the sizes of the clusters, the smallest first.

mod fleet;
mod procfs;

use std::{env, process};

use fleet::{
    Fleet, Shape,
    in_memory::{model, policy},
};
use procfs::{cpu_of, memory_of};
use reseat_e2e::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TYPE: &str = "node.kubernetes.io/instance-type";
const POD_SLOTS: f64 = 110.0;
/// The default of `maxUtilization`.
const CEILING: f64 = 0.85;
/// The fleet's nodes have 16 cores and 64 GiB. They cost twice as much as a type of that size, so that replacing each of
/// them pays for its moves.
const PRICE_OF_EXISTING: f64 = 1.536;

struct NodeType {
    name: String,
    cores: f64,
    gib: f64,
    price: f64,
}

/// Eight sizes of five families in five generations, whose prices differ by a few percent.
fn types() -> Vec<NodeType> {
    let mut types = Vec::new();
    for (size, cores) in [2.0, 4.0, 8.0, 12.0, 16.0, 24.0, 32.0, 48.0].into_iter().enumerate() {
        for (family, gib_per_core) in [1.0, 2.0, 4.0, 8.0, 16.0].into_iter().enumerate() {
            for generation in 0..5 {
                let surcharge = 1.0 + 0.02 * f64::from(generation) + 0.004 * ((size + 3 * family) % 5) as f64;
                types.push(NodeType {
                    name: format!("f{family}g{generation}s{size}"),
                    cores,
                    // So that no generation is simply worse than another.
                    gib: cores * gib_per_core * (1.0 + 0.01 * f64::from(generation)),
                    price: cores * (0.032 + 0.004 * gib_per_core) * surcharge,
                });
            }
        }
    }
    types
}

/// For pods that could be cut into pieces and have no rules. Any weighting of the three resources gives such a bound.
fn lower_bound(types: &[NodeType], demand: [f64; 3]) -> f64 {
    let offers = types.iter().map(|own| ([own.cores, own.gib], own.price));
    let offers = Vec::from_iter(offers.chain([([16.0, 64.0], PRICE_OF_EXISTING)]));
    let weightings = (0..=200).flat_map(|cpu| (0..=200 - cpu).map(move |memory| [cpu, memory, 200 - cpu - memory]));
    let bound = |weights: [u32; 3]| {
        let costs = offers.iter().map(|([cores, gib], price)| {
            let room = [cores * CEILING, gib * CEILING, POD_SLOTS];
            price
                / (0..3)
                    .map(|i| f64::from(weights[i]) / 200.0 * room[i] / demand[i])
                    .sum::<f64>()
        });
        costs.fold(f64::INFINITY, f64::min)
    };
    weightings.map(bound).fold(0.0, f64::max)
}

fn main() {
    let (pid, types) = (process::id(), types());
    let costs = types
        .iter()
        .map(|own| json!({"matchLabels": {TYPE: own.name}, "perHour": own.price}));
    let costs = Value::from_iter(costs.chain([json!({"perHour": PRICE_OF_EXISTING})]));
    let sizes = Value::from_iter(types.iter().map(|own| {
        let memory = format!("{:.0}Mi", own.gib * 1024.0);
        json!({"labels": {TYPE: own.name}, "allocatable": {"cpu": own.cores.to_string(), "memory": memory}})
    }));
    let policy = policy(&format!(
        "placement: {{steering: Nominate}}, nodeCosts: {costs}, nodeTypes: {sizes}, \
         strategies: [consolidate: {{replace: {{maxNewNodes: 10000}}}}]"
    ));
    for nodes in env::var("NODES")
        .unwrap_or("100 1000 5000".to_owned())
        .split_whitespace()
    {
        let model = model(Fleet {
            nodes: nodes.parse().expect("NODES holds numbers"),
            shape: Shape::ScatteredRoom,
        });
        let (planner, start) = (model.planner(&policy).expect("a policy"), cpu_of(pid));
        let plan = planner();
        let (cpu, bound) = (cpu_of(pid) - start, lower_bound(&types, model.requested()));
        println!(
            "{nodes} nodes: {} emptied and {} launched in {} moves; rent {:.1}, {:.3} times the bound; {cpu:.1} s of CPU, \
             {:.0} MiB at the peak so far",
            plan.goals,
            plan.new_nodes,
            plan.moves,
            plan.rent,
            plan.rent / bound,
            memory_of(pid, "VmHWM")
        );
    }
}
