use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::json;

use super::ask;
use crate::{
    cluster::{Cluster, Object},
    diagnose::suggest,
    plan::{self, Request},
    testing::*,
};

/// Nodes of two sizes, of which about a third have just joined.
fn lopsided(seed: u64) -> Cluster {
    let mut dice = StdRng::seed_from_u64(seed);
    let sizes: Vec<i64> = (0..dice.random_range(3..16))
        .map(|_| 4000 << dice.random_range(0..2))
        .collect();
    let names: Vec<String> = (0..sizes.len()).map(|i| format!("n{i}")).collect();
    let old = sizes.len() * 2 / 3;
    let mut room: Vec<i64> = sizes[..old]
        .iter()
        .map(|size| size * dice.random_range(65..95) / 100)
        .collect();
    let mut objects: Vec<_> = names.iter().zip(&sizes).map(|(name, size)| node(name, *size)).collect();
    for app in 0..10 * old {
        let millicores = 50 * dice.random_range(2..12);
        let mut homes: Vec<&str> = Vec::new();
        for _ in 0..dice.random_range(2..5) {
            let home = dice.random_range(0..old);
            if room[home] >= millicores {
                room[home] -= millicores;
                homes.push(&names[home]);
            }
        }
        objects.extend(replica_set(&format!("app{app}"), &homes, millicores, json!({})));
    }
    cluster(objects)
}

#[test]
fn on_generated_clusters_the_suggestion_narrows_the_spread_and_settles() {
    for seed in 0..20 {
        let mut cluster = lopsided(seed);
        let suggestion = ask(&cluster, suggest);
        let width = |[low, high]: [u32; 2]| high - low;
        let spread = &suggestion.spread["cpu"];
        assert!(width(spread.after) < width(spread.before), "seed {seed}: {spread:?}");

        let written = &json!(suggestion.policy)["strategies"][0]["lowNodeUtilization"];
        for resource in ["cpu", "memory"] {
            let [low, high] =
                ["thresholds", "targetThresholds"].map(|field| written[field][resource].as_f64().unwrap());
            assert!(low + 10.0 <= high, "seed {seed}: {written}");
        }

        for step in &suggestion.plan.moves {
            cluster.insert(Object::Pod(step.pod.running_on(step.assumed.clone())));
        }
        let next = ask(&cluster, |request| {
            plan::plan(&Request {
                policy: &suggestion.policy,
                ..*request
            })
        });
        assert_eq!(next.moves.len(), 0, "seed {seed}");
    }
}

#[test]
fn an_even_cluster_gets_thresholds_that_move_nothing() {
    let pods = replica_set("web", &["n1", "n1", "n2", "n2"], 500, json!({}));
    let cluster = cluster(pods.into_iter().chain([node("n1", 2000), node("n2", 2200)]));
    let suggestion = ask(&cluster, suggest);
    assert!(suggestion.plan.moves.is_empty() && suggestion.plan.skips.is_empty());
}
