use std::{
    collections::BTreeSet,
    env,
    panic::{AssertUnwindSafe, catch_unwind},
    thread,
};

use chrono::TimeDelta;
use rand::{SeedableRng, rngs::StdRng};
use serde_json::json;
use strum::{IntoEnumIterator, VariantArray, VariantNames};

use super::{
    World,
    scenario::{DISTURBANCES, Incident, Launch, NewPods, Outstanding, PolicyEdit, Scenario},
};
use crate::{api::RollbackReason, executor::mover::SurgeStep};

const DEFAULT_SEEDS: u64 = 2400;

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().expect("a number"))
}

/// Returns the outcomes of the seed's moves, the causes of its rollbacks, how its requests, goals and runs ended, and when edits came.
fn play(seed: u64, is_traced: bool) -> Vec<String> {
    let mut world = World::random(seed, is_traced);
    let played = catch_unwind(AssertUnwindSafe(|| world.play()));
    assert!(played.is_ok(), "seed {seed} failed: replay it with RESEAT_SEED={seed}");
    let rows = || world.runs.iter().flat_map(|run| &run.status.evictions);
    let causes = rows().filter_map(|row| Some(format!("rolled back for {}", row.rollback.as_ref()?.reason)));
    let requests = (world.runs.iter().flat_map(|run| &run.status.interception)).flat_map(|all| &all.requests);
    let phases = world.runs.iter().map(|run| run.status.phase.to_string());
    let goals = world.runs.iter().flat_map(|run| &run.status.goals);
    rows()
        .map(|row| row.outcome.to_string())
        .chain(causes)
        .chain(requests.filter_map(|request| Some(format!("{} {:?}", request.outcome?, request.reason))))
        .chain(phases)
        .chain(goals.map(|goal| format!("{} {}", goal.kind, goal.outcome)))
        .chain(
            world
                .waits_at_edit
                .iter()
                .map(|awaited| format!("edited during {awaited:?}")),
        )
        .collect()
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
    let goals = [
        "EmptyNode Reached",
        "EmptyNode Abandoned",
        "MakeRoom Reached",
        "MakeRoom Abandoned",
    ];
    for expected in outcomes
        .into_iter()
        .chain(goals)
        .chain(["Succeeded", "Failed", "Cancelled"])
        .chain([
            "Surged None",
            "Paced None",
            "Withdrawn None",
            "Admitted Some(DeadlineReached)",
            "Admitted Some(Paused)",
        ])
    {
        assert!(seen.contains(expected), "no seed ends with {expected}");
    }
    for awaited in Outstanding::VARIANTS {
        assert!(
            seen.contains(&format!("edited during {awaited:?}")),
            "no edit excludes a released pod during a {awaited:?}"
        );
    }
    for reason in RollbackReason::iter() {
        assert!(
            seen.contains(&format!("rolled back for {reason}")),
            "no surge is rolled back for {reason}"
        );
    }
}

/// Every way in which a surge can go, early and late.
fn surge_stories() -> Vec<(NewPods, Vec<(TimeDelta, Incident)>)> {
    use NewPods::*;
    let disturbances = DISTURBANCES.map(|disturbance| Incident::Disturb {
        workload: 0,
        disturbance,
    });
    let others = [
        Incident::Cancel { run: 0 },
        Incident::Pause(TimeDelta::seconds(3)),
        Incident::Shutdown,
    ];
    let incidents = disturbances.into_iter().chain(others);
    let timed =
        incidents.flat_map(|incident| [2500, 4500].map(|millis| vec![(TimeDelta::milliseconds(millis), incident)]));
    // A surge cannot be undone before its release is answered, so a crash meanwhile must not lose the edit.
    let edit = Incident::EditPolicies {
        edit: PolicyEdit::NarrowScope { workload: 0 },
        during: Some(Outstanding::Release),
    };
    let edits = vec![vec![(TimeDelta::zero(), edit)]; 4];
    let fates = [
        TurnReady,
        FailOnce,
        AlwaysFail,
        NeverTurnReady,
        CrashSoon,
        AreOversized,
        NeverAppear,
        FindNoNode,
    ];
    // Each story has a seed of its own, so these land on different nodes.
    let fates = fates.into_iter().chain([LandAnywhere; 4]);
    (fates.map(|fate| (fate, Vec::new())))
        .chain(timed.chain(edits).map(|incidents| (TurnReady, incidents)))
        .collect()
}

#[test]
fn a_planned_or_intercepted_surge_survives_a_crash_after_each_effect_with_or_without_a_successor() {
    let mut phases = BTreeSet::new();
    let stories = surge_stories()
        .into_iter()
        .flat_map(|story| [(story.clone(), true), (story, false)]);
    for (seed, ((new_pods, incidents), has_plan)) in stories.enumerate() {
        let mut play = |crash_after| {
            let mut scenario = Scenario::of_surges(new_pods, incidents.clone());
            scenario.faults.crash_after = crash_after;
            if !has_plan {
                // Where the new pod can start, there is time for any surge. Where it cannot, the deadline comes soon.
                let max_delay = if new_pods == NewPods::TurnReady { "3m" } else { "12s" };
                let policy = json!({"strategies": [{"interceptEvictions": {"maxDelay": max_delay}}], "limits": {"stableFor": "1s"}});
                scenario.drain_with(policy, true);
                scenario.runs.clear();
                scenario.workloads[0].replicas = 1;
                scenario.workloads[0].budget.take_if(|_| seed % 4 == 1);
            }
            let story = format!(
                "{new_pods:?}, {incidents:?}, with a plan: {has_plan}, {:?}",
                scenario.faults
            );
            let mut world = World::new(scenario, StdRng::seed_from_u64(seed as u64), false);
            let with_and_without_a_successor = || {
                if world.operate().is_err() {
                    world.clone().undo_without_operator();
                }
                world.play();
            };
            assert!(
                catch_unwind(AssertUnwindSafe(with_and_without_a_successor)).is_ok(),
                "{story}"
            );
            phases.append(&mut world.phases_at_crash);
            world.crash_points
        };
        for point in 1..=play(None) {
            play(Some(point));
        }
    }
    for phase in SurgeStep::VARIANTS
        .iter()
        .chain(&["Releasing", "ReleaseUnseen", "Undoing", "Requested", "Accepted"])
    {
        assert!(phases.contains(phase), "no crash finds a surge in {phase}");
    }
}

#[test]
fn replacing_nodes_survives_a_crash_after_each_effect_however_the_nodes_come() {
    let soon = |incident| (Launch::ComesLate, vec![(TimeDelta::seconds(4), incident)]);
    let edit = Incident::EditPolicies {
        edit: PolicyEdit::Harmless,
        during: None,
    };
    let incidents = [
        Incident::Pause(TimeDelta::seconds(3)),
        Incident::Cancel { run: 0 },
        Incident::Shutdown,
        Incident::UndoCommand,
        edit,
    ];
    let stories = (Launch::VARIANTS.iter().map(|launch| (*launch, Vec::new()))).chain(incidents.map(soon));
    let approved = [Launch::ComesSoon, Launch::NeverComes].map(|launch| ((launch, Vec::new()), true));
    let mut fates = Vec::new();
    for (seed, ((launch, incidents), is_approved)) in stories.map(|story| (story, false)).chain(approved).enumerate() {
        let play = |crash_after| {
            let (mut scenario, mut rng) = (
                Scenario::of_surges(NewPods::TurnReady, incidents.clone()),
                StdRng::seed_from_u64(seed as u64),
            );
            scenario.replace_nodes(launch, &mut rng);
            (scenario.faults.crash_after, scenario.runs[0].is_approved) = (crash_after, is_approved);
            scenario.grace_period = TimeDelta::seconds(2);
            let mut world = World::new(scenario, rng, false);
            let with_and_without_a_successor = || {
                if world.operate().is_err() {
                    world.clone().undo_without_operator();
                }
                world.play();
            };
            let played = catch_unwind(AssertUnwindSafe(with_and_without_a_successor));
            assert!(
                played.is_ok(),
                "{launch:?}, {incidents:?}, approved: {is_approved}, crash: {crash_after:?}"
            );
            world
        };
        let undisturbed = play(None);
        let new = &undisturbed.runs[0].status.new_nodes[0];
        fates.push(new.reason.clone().unwrap_or_else(|| new.outcome.to_string()));
        (1..=undisturbed.crash_points).for_each(|point| drop(play(Some(point))));
    }
    let by_launch = [
        "Launched",
        "Launched",
        "TimedOut",
        "TimedOut",
        "Dearer",
        "PlaceholderRefused",
    ];
    let by_incident = [
        "RunStopped",
        "RunStopped",
        "Launched",
        "PlaceholderDeleted",
        "RunStopped",
    ];
    assert_eq!(
        fates,
        [&by_launch[..], &by_incident, &["Launched", "TimedOut"]].concat()
    );
}

#[test]
fn a_seed_plays_the_same_way_every_time() {
    let history = |seed| {
        let mut world = World::random(seed, false);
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
