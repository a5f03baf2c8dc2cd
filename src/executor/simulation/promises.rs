//! What must hold whatever goes wrong. Each check panics with the promise that was broken.
//!
//! - At every moment: no surge and no undo lowers a workload's Ready pods, a workload has at most one released pod, and
//!   a move gates at most one pod, of its own owner.
//! - At each eviction or release: the stored journal lists the pod, the policy does not exclude it, its requester may
//!   act, and the limits are kept. If no new pod can start and stay Ready, a run evicts at most three.
//! - At the end: every run, move and goal has ended, and nothing is left on pods or nodes but what a stuck rollout
//!   needs. The status, the Events and the memory count each eviction once. A run that nothing hinders has moved every
//!   pod that it should.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::{
    World,
    cluster::{RETIRING_TAINT, replica_set_name},
    process::EvictionRequest,
    scenario::{Budget, Incident, LARGE_RATE, NODES, NewPods, OUTAGES, Scenario, WorkloadSetup},
};
use crate::{
    api::{Eviction, GoalKind, GoalOutcome, Method, MoveRecord, Outcome, Phase, RecordedPhase},
    cluster::{KEEP_EMPTY_TAINT, STEERING_TAINT, Sym},
    executor::Memory,
};

/// The most Ready pods that a run may take down when no new pod can start.
const OUTAGE_COST: usize = 3;

/// It covers the longest outage of the cache, a few crashes and a few failed calls.
const LONGEST_GATE: TimeDelta = TimeDelta::seconds(30);

/// No eviction or release without a record.
pub fn check_recorded<'w>(world: &'w World, run: usize, uid: &str) -> &'w MoveRecord {
    let mut records = world.runs[run].status.journal.iter().flat_map(|journal| &journal.moves);
    let is_open =
        |record: &MoveRecord| record.phase != RecordedPhase::Approved && record.outcome != Some(Outcome::RolledBack);
    let name = &world.cluster.pod(uid).name;
    (records.find(|record| record.uid == uid && is_open(record)))
        .unwrap_or_else(|| panic!("run {run} moves {name}, which its stored journal does not list"))
}

/// What holds at every moment.
pub fn check_pods(world: &World) {
    let cluster = &world.cluster;
    for (index, workload) in cluster.workloads.iter().enumerate() {
        let (ready, floor) = (cluster.ready(index), workload.floor);
        assert!(
            ready >= floor,
            "a surge or its undo leaves app{index} {ready} Ready pods of {floor}"
        );
        let released = cluster
            .pods_of(index)
            .filter(|pod| pod.is_active() && pod.marks.is_released);
        assert!(released.count() <= 1, "app{index} has two released pods");
    }
    for pod in cluster.pods.iter().filter(|pod| pod.is_active()) {
        let is_oversized = cluster.workloads[pod.workload].setup.new_pods == NewPods::AreOversized;
        let is_stuck = pod.gated_since.is_some_and(|since| world.now - since > LONGEST_GATE);
        assert!(!is_stuck || is_oversized, "the gate of {} is not lifted", pod.name);
        // A gate that the cache does not show in time is lifted unseen.
        let Scenario { faults, incidents, .. } = &world.scenario;
        let is_seen = world.crashes == 0 && incidents.is_empty() && faults.cache_lag < TimeDelta::seconds(1);
        // In a drain, a replacement that fits nowhere is a request to the autoscaler.
        if is_oversized && world.scenario.drain.is_none() && is_seen && pod.was_gated && pod.gated_since.is_none() {
            let mut siblings = cluster.pods_of(pod.workload);
            assert!(
                !siblings.any(|old| old.is_active() && old.marks.is_released),
                "the scheduler sees {}, which fits nowhere, during a surge",
                pod.name
            );
        }
    }
}

/// Call it when the webhook has gated a new pod of `owner` for the move of the pod `old`.
pub fn check_gate(world: &mut World, old: &str, owner: &str) {
    let pod = world.cluster.pod(old);
    let (name, own) = (&pod.name, replica_set_name(pod.workload, pod.revision));
    assert_eq!(owner, own, "the move of {name} gates a pod of another owner");
    let has_gated = world.nominated_moves.insert(old.to_owned(), true);
    assert!(
        has_gated.is_some(),
        "{name} has no nominated move, but a pod is gated for it"
    );
    assert_eq!(has_gated, Some(false), "the move of {name} gates two pods");
}

/// Call it in the step that asks for the pod's eviction or release.
pub fn check_not_excluded(world: &World, run: usize, uid: &str) {
    let pod = world.cluster.pod(uid);
    assert!(
        !world.scenario.excludes(run, pod.workload),
        "run {run} evicts or releases {}, which its policy excludes",
        pod.name
    );
}

/// Call it in the step that starts a move, with the nodes that its prediction takes to have the steering taint.
pub fn check_tainted(world: &World, run: usize, nodes: &BTreeSet<Sym>) {
    // `reseat undo` removes taints too recently for the cache to show it.
    for node in nodes.iter().filter(|_| !world.scenario.has_outside_changes()) {
        assert!(
            world.cluster.has_taint_on(node, STEERING_TAINT),
            "run {run} starts a move before {node} is tainted"
        );
    }
}

/// Call it when a run has stored its final status. Unless a call failed, no sweep should be needed after it.
pub fn check_cleaned_up(world: &World, run: usize, is_webhook_in_force: bool) {
    if world.runs.len() == 1 && world.crashes == 0 && world.scenario.faults.failed_call == 0.0 {
        assert!(
            !world.cluster.has_taint(STEERING_TAINT),
            "run {run} ends before its taints have gone"
        );
        assert!(
            world.cluster.autoscaler.placeholders.is_empty(),
            "run {run} ends before its placeholders have gone"
        );
        // A drain's run does not wait for that, since the next drain's requests would have to wait too.
        assert!(
            !is_webhook_in_force || world.scenario.runs[run].intercepts(),
            "run {run} ends before the webhook has gone"
        );
    }
}

/// An approved run evicts only the pods of its plan, and those of a surge only after one.
pub fn check_approved(world: &World, run: usize, uid: &str) {
    if world.scenario.runs[run].is_approved {
        let (row, pod) = (
            world.runs[run].approved.iter().find(|row| row.uid == uid),
            world.cluster.pod(uid),
        );
        let is_as_approved = row.is_some_and(|row| row.method == Method::EvictFirst || pod.marks.is_released);
        assert!(
            is_as_approved,
            "run {run} evicts {} against its approved plan",
            pod.name
        );
    }
}

pub fn check_not_evicted_yet(world: &World, run: usize, uid: &str) {
    let pod = world.cluster.pod(uid);
    assert_eq!(pod.evicted_by, None, "run {run} evicts {} a second time", pod.name);
}

pub fn check_limits(world: &World, run: usize) {
    let (limits, evicted) = (
        &world.scenario.runs[run].policy.limits,
        world.cluster.evicted_by(run).count(),
    );
    let rate = limits.rate.map(|rate| rate.evictions);
    for (name, limit) in [("total", limits.total), ("rate", rate)] {
        assert!(
            limit.is_none_or(|limit| evicted <= limit as usize),
            "run {run} exceeds limits.{name}"
        );
    }
    if is_outage(world) {
        assert!(
            evicted <= OUTAGE_COST,
            "run {run} evicts {evicted} pods although no new pod can start"
        );
    }
}

/// Call it after a Ready pod was evicted.
pub fn check_availability(world: &World, run: usize, request: &EvictionRequest) {
    let (scenario, cluster) = (&world.scenario, &world.cluster);
    let (limits, workload) = (&scenario.runs[run].policy.limits, cluster.pod(&request.uid).workload);
    // reseat cannot allow for what others did too recently for its cache to show, or after it sent the request.
    let known_up_to = request.sent - scenario.faults.cache_lag - TimeDelta::seconds(3);
    if cluster.workloads[workload]
        .disturbed_at
        .is_none_or(|at| at < known_up_to)
    {
        let replicas = cluster.workloads[workload].setup.replicas;
        let allowed = limits
            .unavailable_per_workload()
            .of(replicas)
            .min(replicas.saturating_sub(1));
        let down = cluster.unavailable(workload);
        assert!(
            down <= allowed,
            "run {run} leaves {down} of the {replicas} pods of app{workload} down"
        );
    }
    // Here, a pod is down exactly while its move is in flight.
    if is_healthy(world) {
        let down: usize = (0..cluster.workloads.len())
            .map(|workload| cluster.unavailable(workload))
            .sum();
        let allowed: usize = scenario.runs.iter().map(|run| run.policy.limits.in_flight()).sum();
        assert!(
            down <= allowed,
            "{down} moves are in flight, but limits.inFlight allows {allowed}"
        );
    }
}

pub fn check_end(world: &World) {
    let (mut pods, mut replacements) = (BTreeSet::new(), BTreeSet::new());
    for run in 0..world.runs.len() {
        for row in evicted_rows(world, run) {
            assert!(pods.insert(&row.uid), "{} is recorded as evicted twice", row.pod);
        }
        // Only a running run's moves are restored, so one that ended before a crash may share a replacement with a later one.
        if world.crashes > 0 {
            replacements.clear();
        }
        for replacement in evicted_rows(world, run).filter_map(|row| row.replacement.as_ref()) {
            assert!(
                replacements.insert(replacement),
                "two moves have the replacement {replacement}"
            );
        }
        check_records(world, run);
        check_outcomes(world, run);
        check_goals(world, run);
        super::launches::check_end(world, run);
    }
    check_work_is_done(world);
}

/// reseat has removed its own taints, and no other.
pub fn check_no_taint_is_left(world: &World) {
    for key in [STEERING_TAINT, KEEP_EMPTY_TAINT] {
        assert!(!world.cluster.has_taint(key), "a taint {key} is left");
    }
    let is_retiring = world.cluster.has_taint(RETIRING_TAINT);
    assert_eq!(
        is_retiring, world.scenario.is_node_retiring,
        "a taint that is not reseat's has gone"
    );
}

/// The status, the Events and the memory count each eviction once.
fn check_records(world: &World, run: usize) {
    let setup = &world.scenario.runs[run];
    let recorded: BTreeSet<&str> = evicted_rows(world, run).map(|row| &*row.uid).collect();
    let evicted: BTreeSet<&str> = world.cluster.evicted_by(run).map(|pod| &*pod.uid).collect();
    assert!(
        recorded.is_superset(&evicted),
        "run {run} records {recorded:?}, but evicted {evicted:?}"
    );
    // A pod that someone else deleted while its eviction was in doubt cannot be told from an evicted one.
    if !world.scenario.has_outside_changes() {
        assert_eq!(recorded, evicted, "run {run} records an eviction that it did not make");
    }
    for uid in &recorded {
        let key = format!("{}/{uid}/Pod/Descheduled", setup.identity.id);
        assert!(world.events.contains(&key), "there is no Event {key}");
    }
    if let Some(rate) = setup.policy.limits.rate.filter(|rate| rate.evictions == LARGE_RATE) {
        let memory: Memory = serde_json::from_str(world.memory.as_deref().unwrap_or("{}")).expect("a memory");
        let counted = LARGE_RATE as usize - memory.rate_left(&setup.identity.policy_key(), rate, world.now);
        assert_eq!(
            counted,
            recorded.len(),
            "the memory miscounts the evictions of run {run}"
        );
    }
}

fn check_outcomes(world: &World, run: usize) {
    let stored = &world.runs[run];
    for row in &stored.status.evictions {
        assert_ne!(
            row.outcome,
            Outcome::Surging,
            "the surge of {} is left unfinished",
            row.pod
        );
        assert_eq!(
            row.outcome == Outcome::RolledBack,
            row.rollback.is_some(),
            "the cause in the row of {}",
            row.pod
        );
    }
    // A replacement that fails later may have a successor on the old node.
    if !world.scenario.has_outside_changes() {
        let wasted = (stored.status.evictions.iter())
            .find(|row| (row.method, row.outcome) == (Method::Surge, Outcome::CameBack));
        assert_eq!(wasted, None, "a surge evicts a pod whose replacement came back");
    }
    if stored.is_cancelled {
        return;
    }
    let never_fails =
        !world.scenario.has_outside_changes() && world.scenario.all_new_pods(&[NewPods::TurnReady, NewPods::FailOnce]);
    for row in evicted_rows(world, run) {
        assert_ne!(
            row.outcome,
            Outcome::Evicting,
            "the move of {} is left unfinished",
            row.pod
        );
        let is_replaced = matches!(row.outcome, Outcome::Moved | Outcome::CameBack);
        assert!(
            is_replaced || !never_fails,
            "{} was replaced, but its outcome is {}",
            row.pod,
            row.outcome
        );
    }
    if is_outage(world) && evicted_rows(world, run).count() > 1 {
        assert_eq!(stored.status.phase, Phase::Failed, "run {run} took pods down for good");
    }
}

/// Every goal has ended, and the status counts only what was gained.
fn check_goals(world: &World, run: usize) {
    let status = &world.runs[run].status;
    for goal in &status.goals {
        let subject = &goal.subject;
        assert_ne!(goal.outcome, GoalOutcome::Planned, "the goal {subject} is left open");
        if goal.outcome == GoalOutcome::Reached {
            let is_gained = match (goal.kind, &world.cluster.loner) {
                (GoalKind::MakeRoom, loner) => loner.as_ref().is_some_and(|loner| loner.node.is_some()),
                // Otherwise a new pod may have started there since.
                _ if !is_healthy(world) || !is_unhindered(world) || world.crashes > 0 => true,
                _ => !world.cluster.is_in_use(subject),
            };
            assert!(is_gained, "run {run} reports the goal {subject} as reached");
        } else {
            assert!(
                goal.reason.is_some() && !goal.message.is_empty(),
                "the goal {subject} ends in silence"
            );
            // Behind a slow cache, a gate may be lifted before its pod is nominated.
            let is_cache_quick =
                world.scenario.faults.cache_lag < TimeDelta::seconds(1) && world.scenario.incidents.is_empty();
            let had_to_be_reached = is_healthy(world) && is_unhindered(world) && world.crashes == 0 && is_cache_quick;
            assert!(
                goal.outcome == GoalOutcome::Skipped || !had_to_be_reached,
                "the goal {subject} is abandoned for nothing: {}",
                goal.message
            );
        }
    }
    let emptied =
        (status.goals.iter()).filter(|goal| (goal.kind, goal.outcome) == (GoalKind::EmptyNode, GoalOutcome::Reached));
    let achieved = status.saving.as_ref().and_then(|saving| saving.achieved);
    assert_eq!(
        achieved.unwrap_or_default().nodes as usize,
        emptied.count(),
        "the saving of run {run}"
    );
}

/// An executor that never evicts would keep all the other promises.
fn check_work_is_done(world: &World) {
    let scenario = &world.scenario;
    if is_healthy(world) && scenario.is_node_retiring && is_unhindered(world) {
        let may_move = |setup: &WorkloadSetup| {
            setup.is_deployment || (setup.replicas > 1 && setup.budget != Some(Budget::AllReplicas))
        };
        let mut movable = (world.cluster.pods.iter())
            .filter(|pod| may_move(&scenario.workloads[pod.workload]) && !scenario.excludes(0, pod.workload));
        let left = movable.find(|pod| pod.is_active() && pod.node == Some(NODES[0]));
        assert_eq!(left.map(|pod| &pod.name), None, "a pod is left on the retiring node");
    }
}

pub fn evicted_rows(world: &World, run: usize) -> impl Iterator<Item = &Eviction> {
    let rows = world.runs[run].status.evictions.iter();
    rows.filter(|row| row.outcome.is_evicted())
}

pub fn is_healthy(world: &World) -> bool {
    !world.scenario.has_outside_changes() && world.scenario.all_new_pods(&[NewPods::TurnReady])
}

/// Whether there is one run, which no limit, incident or failing call keeps from its work.
pub fn is_unhindered(world: &World) -> bool {
    let scenario = &world.scenario;
    let is_unlimited = scenario.runs.iter().all(|run| {
        let limits = &run.policy.limits;
        !run.is_approved && limits.total.is_none() && limits.rate.is_some_and(|rate| rate.evictions == LARGE_RATE)
    });
    let is_cut_short = scenario
        .incidents
        .iter()
        .any(|(_, incident)| matches!(incident, Incident::Cancel { .. } | Incident::PlannerBreaks));
    scenario.runs.len() == 1 && is_unlimited && !is_cut_short && scenario.faults.failed_call == 0.0
}

fn is_outage(world: &World) -> bool {
    !world.scenario.has_outside_changes() && world.scenario.all_new_pods(&OUTAGES)
}
