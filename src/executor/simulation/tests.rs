use std::{
    collections::BTreeSet,
    env,
    panic::{AssertUnwindSafe, catch_unwind},
    thread,
};

use super::{World, promises::evicted_rows};

const DEFAULT_SEEDS: u64 = 2000;

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().expect("a number"))
}

/// Returns the outcomes of the seed's moves, and the phases in which its runs ended.
fn play(seed: u64, is_traced: bool) -> Vec<String> {
    let mut world = World::new(seed, is_traced);
    let played = catch_unwind(AssertUnwindSafe(|| world.play()));
    assert!(played.is_ok(), "seed {seed} failed: replay it with RESEAT_SEED={seed}");
    let rows = (0..world.runs.len()).flat_map(|run| evicted_rows(&world, run));
    let phases = world.runs.iter().map(|run| run.status.phase.to_string());
    rows.map(|row| row.outcome.to_string()).chain(phases).collect()
}

#[test]
fn every_promise_holds_under_every_seed() {
    if let Some(seed) = setting("RESEAT_SEED") {
        play(seed, true);
        return;
    }
    let seeds = setting("RESEAT_SEEDS").unwrap_or(DEFAULT_SEEDS);
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let play_share = |first| {
        (first as u64..seeds)
            .step_by(threads)
            .flat_map(|seed| play(seed, false))
            .collect()
    };
    let seen: BTreeSet<String> = thread::scope(|scope| {
        let shares: Vec<_> = (0..threads)
            .map(|first| scope.spawn(move || play_share(first)))
            .collect();
        let joined = shares.into_iter().map(|share| share.join().expect("no seed fails"));
        joined.flat_map(|share: BTreeSet<String>| share).collect()
    });

    // Otherwise the scenarios have stopped reaching some path.
    let outcomes = ["Moved", "CameBack", "Stranded", "NotReady", "NotReplaced"];
    for expected in outcomes.into_iter().chain(["Succeeded", "Failed", "Cancelled"]) {
        assert!(seen.contains(expected), "no seed ends with {expected}");
    }
}

#[test]
fn a_seed_plays_the_same_way_every_time() {
    let history = |seed| {
        let mut world = World::new(seed, false);
        world.play();
        (
            world.now,
            world.runs.into_iter().map(|run| run.status).collect::<Vec<_>>(),
        )
    };
    for seed in 0..30 {
        assert!(history(seed) == history(seed), "seed {seed}");
    }
}
