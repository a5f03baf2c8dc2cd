//! Puts the strategies' wishes to the draft, one pod at a time, and sums up what came of them.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use hashbrown::{HashMap, HashSet};

use super::{
    Baseline, Move, Plan, Refusal, Skip, count,
    destination::Destination,
    entry::Entry,
    projected::ProjectedCluster,
    protect,
    result::percentages,
    simulation::{Route, Simulation},
    strategies,
    strategy::{Candidate, CandidateGroup, Purpose, Strategy},
};
use crate::{
    api::{NodeChange, SkipReason, StrategyReport},
    cluster::{NodeId, Pod, PodId},
};

/// How many of a move's predicted nodes are named.
const NAMED_NODES: usize = 3;

pub struct Planner<'c> {
    pub sim: Simulation<'c>,
    /// In the policy's order.
    pub strategies: Vec<ActiveStrategy<'c>>,
    baseline: Baseline,
}

/// A concern, with the entry that it works for and what it has found so far.
pub struct ActiveStrategy<'c> {
    pub entry: &'c Entry<'c>,
    pub strategy: Box<dyn Strategy<'c> + 'c>,
    /// The pods that it wanted when it last looked.
    pub candidates: HashSet<PodId>,
    pub refusals: HashMap<PodId, (&'c Arc<Pod>, Refusal)>,
}

impl<'c> ActiveStrategy<'c> {
    /// How much the concern wants the pod, if that is in scope and may still be evicted in this run.
    pub fn candidate(&self, sim: &Simulation<'c>, pod: &Pod) -> Option<Candidate> {
        let on_node_in_scope = match self.strategy.purpose() {
            Purpose::Remove { .. } => self
                .entry
                .covers_node(pod.node.as_ref().and_then(|name| sim.projected.cluster.node(name))),
            _ => sim
                .scheduler
                .node_of(pod)
                .is_some_and(|node| self.entry.nodes.contains(node)),
        };
        (on_node_in_scope && self.entry.covers(pod) && sim.can_still_evict(pod))
            .then(|| self.strategy.candidate(sim, pod))?
    }

    /// The pods that it wants now.
    pub fn find_candidates(&self, sim: &Simulation<'c>) -> Vec<CandidateGroup<'c>> {
        let mut groups = self.strategy.find_candidates(sim);
        groups
            .iter_mut()
            .for_each(|group| group.retain(|pod| self.candidate(sim, pod).is_some()));
        groups.retain(|group| !group.is_empty());
        groups
    }
}

impl<'c> Planner<'c> {
    pub fn new(projected: &'c ProjectedCluster<'c>) -> Self {
        let sim = Simulation::new(projected);
        let mut baseline = projected.request.history.baseline.clone().unwrap_or_default();
        let mut strategies = Vec::new();
        for entry in &projected.entries {
            let active = |strategy| ActiveStrategy {
                entry,
                strategy,
                candidates: HashSet::new(),
                refusals: HashMap::new(),
            };
            strategies.extend(
                strategies::for_entry(&sim, entry, &mut baseline)
                    .into_iter()
                    .map(active),
            );
        }
        Self {
            sim,
            strategies,
            baseline,
        }
    }

    pub fn baseline(&self) -> &Baseline {
        &self.baseline
    }

    /// Refuses a pod that must stay wherever its replacement would go, and however few others are evicted.
    pub fn check_evictable(&self, entry: &Entry<'c>, pod: &Pod) -> Result<(), Refusal> {
        let (sim, projected) = (&self.sim, self.sim.projected);
        let (history, workload) = (projected.request.history, || projected.cluster.workload_of(pod));
        // A failed replacement also makes its workload look unsettled, which would hide the cause.
        if !history.blocked.is_empty()
            && let Some(refusal) = workload().and_then(|workload| history.blocked.get(&workload))
        {
            return Err(refusal.clone());
        }
        protect::check(sim, entry, pod)?;
        if let Some(node) = sim
            .scheduler
            .node_of(pod)
            .filter(|node| sim.scheduler.nodes[*node].is_draining())
        {
            let message = format!("an autoscaler is draining {}", sim.name_of(node));
            return Err(Refusal::new(SkipReason::NodeDraining, message));
        }
        let resting = || {
            history
                .cooling_down
                .get(&workload()?)
                .filter(|_| !entry.strategy.is_clean_up())
        };
        match history.refused.get(&pod.uid).or_else(resting) {
            Some(refusal) => Err(refusal.clone()),
            None => sim.workloads.check_disruption_allowed(projected, pod),
        }
    }

    /// Everything that a wanted pod's eviction must pass.
    pub fn check_move(&self, active: &ActiveStrategy<'c>, pod: &'c Arc<Pod>) -> Result<Destination, Refusal> {
        self.check_evictable(active.entry, pod)?;
        self.sim.eviction_counts.check(active.entry, pod)?;
        self.destination(active, pod)
    }

    pub fn describe(&self, active: &ActiveStrategy<'c>, pod: &Arc<Pod>, destination: &Destination) -> Move {
        let names = destination
            .nodes
            .iter()
            .take(NAMED_NODES)
            .map(|node| self.sim.name_of(*node).clone());
        let predicted: Vec<_> = names.collect();
        Move {
            pod: pod.clone(),
            workload: self.sim.projected.cluster.workload_of(pod),
            entry: active.entry.index,
            why: active.strategy.explain(&self.sim, pod),
            assumed: predicted.first().cloned(),
            predicted,
            must_leave: active.strategy.purpose() != Purpose::Remove { to_other_node: false },
        }
    }

    pub fn commit(&mut self, active: usize, pod: &'c Arc<Pod>, destination: &Destination) {
        let step = self.describe(&self.strategies[active], pod, destination);
        // Where a broken pod's replacement goes is not asked, so its room is not promised to another.
        let keeps_room = !step.must_leave && !pod.is_ready() && pod.controller().is_some();
        self.sim.push(step);
        if !keeps_room {
            self.relocate(pod, destination.nodes.first().copied());
        }
    }

    /// Takes back every move after the first `kept`.
    pub fn roll_back(&mut self, kept: usize) {
        while self.sim.moves().len() > kept {
            let Some(pod) = self.sim.pop() else { continue };
            self.relocate(pod, self.sim.route(&pod.node, &None).from);
        }
    }

    fn relocate(&mut self, pod: &'c Arc<Pod>, to: Option<NodeId>) {
        let route = Route {
            from: self.sim.scheduler.node_of(pod),
            to,
        };
        self.sim.scheduler.relocate(pod, to);
        self.strategies
            .iter_mut()
            .for_each(|active| active.strategy.pod_moved(pod, route));
    }

    pub fn finish(mut self) -> Plan {
        // A refusal no longer matters once other moves have mended the trouble.
        for place in 0..self.strategies.len() {
            let mut refusals = std::mem::take(&mut self.strategies[place].refusals);
            refusals.retain(|_, (pod, _)| self.strategies[place].candidate(&self.sim, pod).is_some());
            self.strategies[place].refusals = refusals;
        }
        let mut seen = HashSet::new();
        let mut skips = Vec::new();
        for active in &self.strategies {
            for (pod, refusal) in active.refusals.values().filter(|(pod, _)| seen.insert(pod.id)) {
                skips.push(Skip {
                    pod: Arc::clone(pod),
                    entry: active.entry.index,
                    refusal: refusal.clone(),
                });
            }
        }
        skips.sort_unstable_by(|a, b| a.pod.order().cmp(&b.pod.order()));
        let projected = self.sim.projected;
        let nodes = projected
            .cluster
            .nodes()
            .iter()
            .enumerate()
            .map(|(id, state)| NodeChange {
                name: state.node.name.to_string(),
                before: percentages(state, &state.load),
                after: percentages(state, self.sim.scheduler.load(id)),
            });
        Plan {
            skips,
            strategies: projected.entries.iter().map(|entry| self.report(entry)).collect(),
            steer: Vec::new(),
            nodes: nodes.collect(),
            commands: self.sim.into_commands(),
            baseline: self.baseline,
        }
    }

    fn report(&self, entry: &Entry<'c>) -> StrategyReport {
        let (sim, projected) = (&self.sim, self.sim.projected);
        let strategies = || {
            self.strategies
                .iter()
                .filter(|active| active.entry.index == entry.index)
        };
        let stayed: HashMap<_, _> = strategies()
            .rev()
            .flat_map(|active| &active.refusals)
            .map(|(id, (_, refusal))| (id, refusal.reason))
            .collect();
        let mut by_reason = BTreeMap::<SkipReason, usize>::new();
        stayed
            .values()
            .for_each(|reason| *by_reason.entry(*reason).or_default() += 1);
        let mut by_reason = Vec::from_iter(by_reason);
        by_reason.sort_by_key(|(_, pods)| Reverse(*pods));
        let mut sentences: Vec<String> = match () {
            () if entry.nodes.is_clear() && !entry.strategy.is_clean_up() => vec!["no Ready node is in scope".into()],
            () if entry.namespaces.is_empty() => vec!["no namespace is in scope".into()],
            () if stayed.is_empty() => strategies()
                .map(|active| active.strategy.explain_no_candidates(sim))
                .collect(),
            () => {
                let reasons: Vec<_> = by_reason
                    .iter()
                    .map(|(reason, pods)| format!("{reason} {pods}"))
                    .collect();
                vec![format!(
                    "{} that it wanted must stay: {}",
                    count(stayed.len(), "pod"),
                    reasons.join(", ")
                )]
            }
        };
        // Entries of one label cannot be told apart in the history, so the first of them has all of it.
        let is_first = projected.entries.iter().position(|other| other.label == entry.label) == Some(entry.index);
        let made = projected
            .request
            .history
            .evictions
            .iter()
            .filter(|made| is_first && made.strategy == entry.label)
            .count();
        let planned = made + sim.moves().iter().filter(|step| step.entry == entry.index).count();
        if stayed.is_empty() && planned > 0 {
            sentences[0] = format!("after {}, {}", count(planned, "move"), sentences[0]);
        }
        sentences.extend(strategies().filter_map(|active| active.strategy.caveat(sim)));
        StrategyReport {
            name: entry.label.to_owned(),
            planned: planned as u32,
            message: sentences.join("; "),
        }
    }
}
