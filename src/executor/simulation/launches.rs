//! What must hold of the nodes that a run launches. Each check panics with the promise that was broken.

use super::{
    World,
    promises::{is_healthy, is_unhindered},
    scenario::NODES,
};
use crate::{
    api::LaunchOutcome,
    executor::{Memory, desired::placeholders::PlaceholderWrite},
    plan::History,
};

/// No money is spent without a record.
pub fn check_recorded(world: &World, write: &PlaceholderWrite) {
    let mut listed = world.runs.iter().flat_map(|run| &run.status.new_nodes);
    let name = write.name.trim_end_matches("-keep");
    assert!(
        write.create.is_none() || listed.any(|new| name.ends_with(&new.name)),
        "{name} is created, but no stored status lists its node"
    );
}

/// Call it in the step that starts a move.
pub fn check_nothing_is_awaited(world: &World) {
    let is_awaited = (world.cluster.autoscaler.placeholders.values()).any(|own| own.is_large && own.node.is_some());
    let has_come =
        |run: &super::FakeRunObject| (run.status.new_nodes.iter()).any(|new| new.outcome == LaunchOutcome::Launched);
    assert!(
        !is_awaited
            || !world.runs.iter().all(has_come)
            || world.crashes > 0
            || !is_unhindered(world)
            || !world.scenario.incidents.is_empty(),
        "a move starts while a placeholder takes the room of its new node"
    );
}

pub fn check_end(world: &World, run: usize) {
    let Some(launch) = world.scenario.launch else { return };
    let (new_nodes, mut history) = (&world.runs[run].status.new_nodes, History::default());
    let memory: Memory = serde_json::from_str(world.memory.as_deref().unwrap_or("{}")).expect("a memory");
    memory.add_launch_back_offs(&mut history, world.now);
    assert!(new_nodes.len() <= 2, "run {run} exceeds maxNewNodes");
    for new in new_nodes {
        match (new.outcome, new.reason.as_deref()) {
            (LaunchOutcome::Launched, None) => assert!(launch.is_as_planned(), "{new:?} counts as launched"),
            (LaunchOutcome::Abandoned, Some("RunStopped" | "PlaceholderDeleted")) => {}
            (LaunchOutcome::Abandoned, Some(_)) => {
                assert!(!history.launch_back_offs.is_empty(), "{new:?} does not back off")
            }
            _ => panic!("{new:?} is left open"),
        }
    }
    let mut moves = world.runs[run].status.evictions.iter().flat_map(|row| &row.predicted);
    let abandoned = new_nodes.iter().filter(|new| new.reason.as_deref() == Some("Dearer"));
    let dearer = Vec::from_iter(abandoned.filter_map(|new| new.node.as_ref()));
    assert!(
        !moves.any(|node| dearer.contains(&node)),
        "run {run} moves a pod to a dearer node"
    );

    let is_smooth = is_healthy(world) && is_unhindered(world) && world.scenario.incidents.is_empty();
    // A crash may cost a replacement its nomination.
    let totals = &world.runs[run].status.totals;
    let has_gone_astray = world.crashes > 0 && totals.rolled_back + totals.came_back > 0;
    if is_smooth && !has_gone_astray && launch.is_as_planned() && world.crashes <= 1 && !new_nodes.is_empty() {
        let autoscaler = &world.cluster.autoscaler;
        assert_eq!(
            autoscaler.orders.len(),
            new_nodes.len(),
            "more nodes come than were planned"
        );
        assert_eq!(
            autoscaler.removed, [""; 0],
            "a new node is removed before it gets its pods"
        );
        assert!(
            NODES.iter().any(|node| !world.cluster.is_in_use(node)),
            "no old node is emptied"
        );
    }
}
