//! What consolidate and makeRoom gain and cost as the cluster grows, on a model in memory. It needs Linux.
//!
//! `NODES` lists the sizes of the clusters, the smallest first.

mod fleet;
mod procfs;

use std::{collections::BTreeMap, env, process};

use fleet::{
    Fleet, Shape,
    in_memory::{model, policy},
};
use procfs::{cpu_of, memory_of};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let (pid, mut first_cpu) = (process::id(), BTreeMap::new());
    for nodes in env::var("NODES").unwrap_or("500 5000".to_owned()).split_whitespace() {
        let model = model(Fleet {
            nodes: nodes.parse().expect("NODES holds numbers"),
            shape: Shape::ScatteredRoom,
        });
        println!("{nodes} nodes");
        for name in ["consolidate", "makeRoom"] {
            let policy = policy(&format!(
                "placement: {{steering: Nominate}}, strategies: [{name}: {{}}]"
            ));
            let (planner, start) = (model.planner(&policy).expect("a policy"), cpu_of(pid));
            let plan = planner();
            let cpu = cpu_of(pid) - start;
            let growth = cpu / *first_cpu.entry(name).or_insert(cpu);
            println!(
                "  {name:<19} {} goals in {} moves; {cpu:.2} s of CPU, {growth:.1} times the smallest cluster's",
                plan.goals, plan.moves
            );
        }
        println!(
            "  peak memory so far  {:.0} MiB, with the cluster's model",
            memory_of(pid, "VmHWM")
        );
    }
}
