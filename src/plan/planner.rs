//! Puts the strategies' wishes to the draft, one pod at a time, and sums up what came of them.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use hashbrown::{HashMap, HashSet};

use super::{
    Baseline, Move, Plan, Refusal, Skip,
    concern::{Concern, Goal, Spot, Want},
    count,
    destination::Destination,
    draft::{Draft, Hop},
    entry::Entry,
    protect,
    result::percentages,
    strategies,
    view::ProjectedCluster,
};
use crate::{
    api::{NodeChange, SkipReason, StrategyReport},
    cluster::{NodeId, Pod, PodId},
};

/// How many of a move's predicted nodes are named.
const NAMED_NODES: usize = 3;

pub struct Planner<'c> {
    pub draft: Draft<'c>,
    /// In the policy's order.
    pub seekers: Vec<Seeker<'c>>,
    baseline: Baseline,
}

/// A concern, with the entry that it works for and what it has found so far.
pub struct Seeker<'c> {
    pub entry: &'c Entry<'c>,
    pub concern: Box<dyn Concern<'c> + 'c>,
    /// The pods that it wanted when it last looked.
    pub suspects: HashSet<PodId>,
    pub refusals: HashMap<PodId, (&'c Arc<Pod>, Refusal)>,
}

impl<'c> Seeker<'c> {
    /// How much the concern wants the pod, if that is in scope and may still be evicted in this run.
    pub fn want(&self, draft: &Draft<'c>, pod: &Pod) -> Option<Want> {
        let on_node_in_scope = match self.concern.goal() {
            Goal::Remove { .. } => self
                .entry
                .covers_node(pod.node.as_ref().and_then(|name| draft.view.cluster.node(name))),
            _ => draft
                .scheduler
                .node_of(pod)
                .is_some_and(|node| self.entry.nodes.contains(node)),
        };
        (on_node_in_scope && self.entry.covers(pod) && draft.is_open(pod)).then(|| self.concern.want(draft, pod))?
    }

    /// The pods that it wants now.
    pub fn survey(&self, draft: &Draft<'c>) -> Vec<Spot<'c>> {
        let mut spots = self.concern.survey(draft);
        spots
            .iter_mut()
            .for_each(|spot| spot.retain(|pod| self.want(draft, pod).is_some()));
        spots.retain(|spot| !spot.is_empty());
        spots
    }
}

impl<'c> Planner<'c> {
    pub fn new(view: &'c ProjectedCluster<'c>) -> Self {
        let draft = Draft::new(view);
        let mut baseline = view.request.history.baseline.clone().unwrap_or_default();
        let mut seekers = Vec::new();
        for entry in &view.entries {
            let seeker = |concern| Seeker {
                entry,
                concern,
                suspects: HashSet::new(),
                refusals: HashMap::new(),
            };
            seekers.extend(
                strategies::concerns(&draft, entry, &mut baseline)
                    .into_iter()
                    .map(seeker),
            );
        }
        Self {
            draft,
            seekers,
            baseline,
        }
    }

    pub fn baseline(&self) -> &Baseline {
        &self.baseline
    }

    /// Refuses a pod that must stay wherever its replacement would go, and however few others are evicted.
    pub fn check_free(&self, entry: &Entry<'c>, pod: &Pod) -> Result<(), Refusal> {
        let (draft, view) = (&self.draft, self.draft.view);
        let (history, workload) = (view.request.history, || view.cluster.workload_of(pod));
        // A failed replacement also makes its workload look unsettled, which would hide the cause.
        if !history.blocked.is_empty()
            && let Some(refusal) = workload().and_then(|workload| history.blocked.get(&workload))
        {
            return Err(refusal.clone());
        }
        protect::check(draft, entry, pod)?;
        if let Some(node) = draft
            .scheduler
            .node_of(pod)
            .filter(|node| draft.scheduler.nodes[*node].is_draining())
        {
            let message = format!("an autoscaler is draining {}", draft.name_of(node));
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
            None => draft.workloads.check_spare(view, pod),
        }
    }

    /// Everything that a wanted pod's eviction must pass.
    pub fn judge(&self, seeker: &Seeker<'c>, pod: &'c Arc<Pod>) -> Result<Destination, Refusal> {
        self.check_free(seeker.entry, pod)?;
        self.draft.spending.check(seeker.entry, pod)?;
        self.destination(seeker, pod)
    }

    pub fn describe(&self, seeker: &Seeker<'c>, pod: &Arc<Pod>, destination: &Destination) -> Move {
        let names = destination
            .nodes
            .iter()
            .take(NAMED_NODES)
            .map(|node| self.draft.name_of(*node).clone());
        let predicted: Vec<_> = names.collect();
        Move {
            pod: pod.clone(),
            workload: self.draft.view.cluster.workload_of(pod),
            entry: seeker.entry.index,
            why: seeker.concern.why(&self.draft, pod),
            assumed: predicted.first().cloned(),
            predicted,
            must_leave: seeker.concern.goal() != Goal::Remove { to_other_node: false },
        }
    }

    pub fn commit(&mut self, seeker: usize, pod: &'c Arc<Pod>, destination: &Destination) {
        let step = self.describe(&self.seekers[seeker], pod, destination);
        // Where a broken pod's replacement goes is not asked, so its room is not promised to another.
        let keeps_room = !step.must_leave && !pod.is_ready() && pod.controller().is_some();
        self.draft.push(step);
        if !keeps_room {
            self.reseat(pod, destination.nodes.first().copied());
        }
    }

    /// Takes back every move after the first `kept`.
    pub fn roll_back(&mut self, kept: usize) {
        while self.draft.moves().len() > kept {
            let Some(pod) = self.draft.pop() else { continue };
            self.reseat(pod, self.draft.hop(&pod.node, &None).from);
        }
    }

    fn reseat(&mut self, pod: &'c Arc<Pod>, to: Option<NodeId>) {
        let hop = Hop {
            from: self.draft.scheduler.node_of(pod),
            to,
        };
        self.draft.scheduler.relocate(pod, to);
        self.seekers
            .iter_mut()
            .for_each(|seeker| seeker.concern.reseated(pod, hop));
    }

    pub fn finish(mut self) -> Plan {
        // A refusal no longer matters once other moves have mended the trouble.
        for place in 0..self.seekers.len() {
            let mut refusals = std::mem::take(&mut self.seekers[place].refusals);
            refusals.retain(|_, (pod, _)| self.seekers[place].want(&self.draft, pod).is_some());
            self.seekers[place].refusals = refusals;
        }
        let mut seen = HashSet::new();
        let mut skips = Vec::new();
        for seeker in &self.seekers {
            for (pod, refusal) in seeker.refusals.values().filter(|(pod, _)| seen.insert(pod.id)) {
                skips.push(Skip {
                    pod: Arc::clone(pod),
                    entry: seeker.entry.index,
                    refusal: refusal.clone(),
                });
            }
        }
        skips.sort_unstable_by(|a, b| a.pod.order().cmp(&b.pod.order()));
        let view = self.draft.view;
        let nodes = view.cluster.nodes().iter().enumerate().map(|(id, state)| NodeChange {
            name: state.node.name.to_string(),
            before: percentages(state, &state.load),
            after: percentages(state, self.draft.scheduler.load(id)),
        });
        Plan {
            skips,
            strategies: view.entries.iter().map(|entry| self.report(entry)).collect(),
            steer: Vec::new(),
            nodes: nodes.collect(),
            moves: self.draft.into_moves(),
            baseline: self.baseline,
        }
    }

    fn report(&self, entry: &Entry<'c>) -> StrategyReport {
        let (draft, view) = (&self.draft, self.draft.view);
        let seekers = || self.seekers.iter().filter(|seeker| seeker.entry.index == entry.index);
        let stayed: HashMap<_, _> = seekers()
            .rev()
            .flat_map(|seeker| &seeker.refusals)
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
            () if stayed.is_empty() => seekers().map(|seeker| seeker.concern.at_rest(draft)).collect(),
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
        let is_first = view.entries.iter().position(|other| other.label == entry.label) == Some(entry.index);
        let made = view
            .request
            .history
            .evictions
            .iter()
            .filter(|made| is_first && made.strategy == entry.label)
            .count();
        let planned = made + draft.moves().iter().filter(|step| step.entry == entry.index).count();
        if stayed.is_empty() && planned > 0 {
            sentences[0] = format!("after {}, {}", count(planned, "move"), sentences[0]);
        }
        sentences.extend(seekers().filter_map(|seeker| seeker.concern.caveat(draft)));
        StrategyReport {
            name: entry.label.to_owned(),
            planned: planned as u32,
            message: sentences.join("; "),
        }
    }
}
