//! Checks one move, and adds it to the simulation or takes it back.

use std::sync::Arc;

use crate::{
    cluster::{NodeId, Pod},
    plan::{
        Baseline, PlannedMove, Refusal,
        checks::{MethodChoice, jobs, protect},
        destination::{Destination, MoveJudge},
        simulation::{ProjectedCluster, Route, Simulation},
        strategies::{ActiveStrategy, Purpose, for_entry},
    },
};

/// How many of a move's predicted nodes are named.
const NAMED_NODES: usize = 3;

/// An index into `Planner::strategies`.
pub type StrategyId = usize;

pub struct Planner<'c> {
    pub sim: Simulation<'c>,
    /// In the policy's order.
    pub strategies: Vec<ActiveStrategy<'c>>,
    pub baseline: Baseline,
}

impl<'c> Planner<'c> {
    pub fn new(projected: &'c ProjectedCluster<'c>) -> Self {
        let sim = Simulation::new(projected);
        let mut baseline = projected.request.history.baseline.clone().unwrap_or_default();
        let mut strategies = Vec::new();
        for entry in &projected.entries {
            for strategy in for_entry(&sim, entry, &mut baseline) {
                strategies.push(ActiveStrategy::new(entry, strategy));
            }
        }
        Self {
            sim,
            strategies,
            baseline,
        }
    }

    pub fn strategies_selecting(&self, entry: usize, pod: &Pod) -> Vec<StrategyId> {
        let selects = |id: &StrategyId| {
            let active = &self.strategies[*id];
            active.entry.index == entry && active.is_candidate(&self.sim, pod)
        };
        (0..self.strategies.len()).filter(selects).collect()
    }

    pub fn judge(&self, id: StrategyId) -> MoveJudge<'_, 'c> {
        MoveJudge {
            sim: &self.sim,
            active: &self.strategies[id],
            all: &self.strategies,
        }
    }

    pub fn describe_move(&self, id: StrategyId, pod: &Arc<Pod>, chosen: &MethodChoice<Destination>) -> PlannedMove {
        let active = &self.strategies[id];
        let likeliest = chosen.checked.nodes.iter().take(NAMED_NODES);
        let predicted: Vec<_> = likeliest.map(|node| self.sim.name_of(*node).clone()).collect();
        let warning = jobs::failure_by_eviction(&self.sim, pod).map(|failure| format!("; {failure}"));
        let (cluster, now) = (&self.sim.projected.cluster, self.sim.projected.request.now);
        let workload = cluster.workload_of(pod);
        let causes_downtime = protect::causes_downtime(&self.sim, pod, chosen.method);
        let downtime = workload.as_ref().filter(|_| causes_downtime).map(|workload| {
            format!("; it is the only Ready pod of {workload}, which is down until the replacement is Ready")
        });
        PlannedMove {
            pod: pod.clone(),
            workload,
            entry: active.entry.index,
            why: active.strategy.explain(&self.sim, pod) + &warning.or(downtime).unwrap_or_default(),
            goal: None,
            method: chosen.method,
            why_not_surge: chosen.why_not_surge.clone(),
            causes_downtime,
            lacks_pre_stop: cluster.serves_without_pre_stop(pod),
            is_nominated: chosen.checked.is_nominated,
            assumed: predicted.first().cloned(),
            predicted,
            must_leave: active.strategy.purpose() != Purpose::Remove { to_other_node: false },
            deadline: (cluster.latest_eviction(pod, now)).filter(|_| cluster.is_on_ending_node(pod, now)),
        }
    }

    pub fn add_move(&mut self, id: StrategyId, pod: &'c Arc<Pod>, chosen: &MethodChoice<Destination>) {
        let planned = self.describe_move(id, pod, chosen);
        // No destination is predicted when a broken pod is cleaned up. Its replacement may need the same room.
        let keeps_room = !planned.must_leave && !pod.is_ready() && pod.controller().is_some();
        self.sim.push(planned);
        if !keeps_room {
            self.relocate(pod, chosen.checked.nodes.first().copied());
        }
    }

    pub fn refuse(&mut self, id: StrategyId, pod: &'c Arc<Pod>, refusal: Refusal) {
        self.strategies[id].refusals.insert(pod.id, (pod, refusal));
    }

    /// Takes back every move after the first `kept`.
    pub fn roll_back(&mut self, kept: usize) {
        while self.sim.moves().len() > kept {
            let Some(pod) = self.sim.pop() else { continue };
            self.relocate(pod, self.sim.original_node_of(pod));
        }
    }

    pub fn relocate(&mut self, pod: &'c Arc<Pod>, to: Option<NodeId>) {
        let from = self.sim.scheduler.node_of(pod);
        self.sim.scheduler.relocate(pod, to);
        self.sim.usage.pod_moved(Route { from, to });
        for active in &mut self.strategies {
            active.strategy.pod_moved(pod, Route { from, to });
        }
    }
}
