//! reseat's model of the scheduler against the real one, on seeded random clusters.
//!
//! Each pod is created behind a scheduling gate. `reseat explain pod` predicts its node, the gate is lifted, and the
//! real kube-scheduler answers. Some pods are replacements, predicted from the old pod before that is deleted. A seed
//! fixes the cluster and the pods; the scheduler still breaks its ties at random.
//!
//! Between placements, pods end, linger or are resized. From 1.34 the clusters have devices, whose claims the real
//! controller creates and frees. Where a pod fits nowhere, the number of nodes for each reason must match the
//! scheduler's message too; 1.29 and 1.31 leave some nodes out of theirs. The two readings of a `namespaceSelector` are
//! scored apart, and the one that fits the whole run better counts.

mod apps;
mod devices;
mod dice;
mod scene;
mod score;

use std::ops::RangeInclusive;

use devices::{Devices, needs_devices, shares_claim, wait_for_claims};
use dice::Dice;
use reseat_e2e::*;
use scene::Scene;
use score::{Answer, Case, Readings, Score};

/// Draws a cluster of about this size, and places `count` pods on it one after the other.
fn play(seed: u64, nodes: RangeInclusive<usize>, count: usize, readings: &mut Readings) {
    let mut dice = Dice::new(seed);
    let (devices, features) = match (kubernetes_minor(), seed % 3) {
        (..34, _) => (Devices::None, Features::default()),
        (_, 2) => (Devices::Newer, Features::NEWER_DEVICES),
        _ => (Devices::Stable, Features::default()),
    };
    let mut cluster = Cluster::builder()
        .without_reseat()
        .api_server_only()
        .features(features)
        .start();
    let size = dice.between(nodes);
    let mut scene = Scene::draw(&mut dice, size, devices, cluster.api());
    if devices != Devices::None {
        cluster.start_controller("resourceclaim-controller");
    }
    // Started last, it knows the whole scene. From here on only pods and their claims change.
    cluster.start_scheduler();

    let api = cluster.api();
    let predict = |pod: &Value| cluster.reseat(&format!("explain pod {} -o json", pod.name())).json();
    let create_gated = |pod: &Value| {
        let mut gated = pod.clone();
        gated["spec"]["schedulingGates"] = json!([{"name": "e2e.reseat.dev/hold"}]);
        wait_for_claims(&api.create(&gated), api);
    };
    for _ in 0..count {
        let old = dice.maybe(30, |dice| scene.take_resident(dice)).flatten();
        let (pod, explanation) = match &old {
            Some(old) => {
                let explanation = predict(old);
                let pod = scene.evict(old, api);
                if needs_devices(old) {
                    devices.wait_for_deallocation(api);
                }
                create_gated(&pod);
                let explanation = if shares_claim(old) { predict(&pod) } else { explanation };
                (pod, explanation)
            }
            None => {
                let pod = scene.next_pod(&mut dice);
                create_gated(&pod);
                let explanation = predict(&pod);
                (pod, explanation)
            }
        };
        let path = path_of(&pod);
        api.patch(&path, json!({"spec": {"schedulingGates": null}}));
        let answer = wait_for("the scheduler's answer", || Answer::of(&api.get(&path)));

        let case = Case {
            is_replacement: old.is_some(),
            has_devices: needs_devices(&pod),
        };
        if !readings.record(&explanation, &answer, case) {
            let old = old.as_ref().map(Json::name);
            println!(
                "seed {seed}: {answer:?}, but predicted {}\n  replacing {old:?}: {pod}",
                explanation["placement"]
            );
        }
        match answer {
            Answer::Node(_) => scene.residents.push(pod),
            Answer::Nowhere(_) => api.delete(&path),
        }
        if scene.stir(&mut dice, api).is_some_and(|pod| needs_devices(&pod)) {
            devices.wait_for_deallocation(api);
        }
    }
    println!("after seed {seed}, with {size} nodes: {}", readings.score().all);
}

fn assert_exact(score: &Score) {
    println!("{score}");
    assert!(score.all.hit_rate() == 1.0 && score.nowhere_agrees(), "{score}");
    // A wide set proves nothing, and neither does a cluster that is always full or never.
    assert!(
        score.all.mean_set_size() < 2.5 && score.replacements.placed > 0,
        "{score}"
    );
    assert_eq!(score.with_devices.placed > 0, kubernetes_minor() >= 34, "{score}");
    assert!(score.nowhere > 0 && score.all.placed > score.nowhere, "{score}");
}

#[test]
fn the_prediction_holds_the_schedulers_choice() {
    let mut readings = Readings::default();
    play(1, 6..=10, 70, &mut readings);
    play(2, 16..=24, 70, &mut readings);
    assert_exact(readings.score());
}

#[test]
#[ignore = "takes minutes; `make differential` runs it"]
fn under_100_nodes_at_length() {
    let mut readings = Readings::default();
    for seed in 100.. {
        play(
            seed,
            [3..=8, 8..=24, 8..=24, 25..=99][seed as usize % 4].clone(),
            100,
            &mut readings,
        );
        if readings.score().all.placed >= 2000 {
            break;
        }
    }
    assert_exact(readings.score());
}

/// The scheduler scores a sample that cannot be known from outside, so a prediction here can only be likely.
#[test]
#[ignore = "takes minutes; `make differential` runs it"]
fn with_sampling_from_150_to_500_nodes() {
    let mut readings = Readings::default();
    for (seed, nodes) in (200..).zip([150, 200, 300, 400, 500]) {
        play(seed, nodes..=nodes, 80, &mut readings);
    }
    let score = readings.score();
    println!("{score}");
    assert!(score.sampled.hit_rate() >= 0.9 && score.nowhere_agrees(), "{score}");
}
