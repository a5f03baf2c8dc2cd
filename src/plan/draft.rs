//! The one what-if seating on which all strategies work, and the moves that led to it.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use super::{Move, availability::Workloads, limits::Spending, view::ProjectedCluster};
use crate::{
    cluster::{NodeId, Pod, PodId, Sym, Workload},
    scheduler::Scheduler,
};

pub struct Draft<'c> {
    pub view: &'c ProjectedCluster<'c>,
    pub scheduler: Scheduler<'c>,
    pub workloads: Workloads,
    pub spending: Spending<'c>,
    moves: Vec<Move>,
    moved: HashSet<PodId>,
    /// The hops of this run, made and planned.
    trails: HashMap<Workload, Vec<Hop>>,
}

/// The nodes that one move leaves and reaches.
#[derive(Clone, Copy)]
pub struct Hop {
    pub from: Option<NodeId>,
    pub to: Option<NodeId>,
}

impl<'c> Draft<'c> {
    pub fn new(view: &'c ProjectedCluster<'c>) -> Self {
        let mut draft = Self {
            view,
            scheduler: Scheduler::new(&view.cluster),
            workloads: Workloads::default(),
            spending: Spending::new(&view.request),
            moves: Vec::new(),
            moved: HashSet::new(),
            trails: HashMap::new(),
        };
        for made in &view.request.history.evictions {
            let hop = draft.hop(&made.from, &made.to);
            made.workload
                .iter()
                .for_each(|workload| draft.trails.entry(workload.clone()).or_default().push(hop));
        }
        draft
    }

    pub fn hop(&self, from: &Option<Sym>, to: &Option<Sym>) -> Hop {
        let id = |name: &Option<Sym>| self.view.cluster.node_id(name.as_ref()?);
        Hop {
            from: id(from),
            to: id(to),
        }
    }

    pub fn name_of(&self, node: NodeId) -> &'c Sym {
        &self.scheduler.nodes[node].name
    }

    pub fn moves(&self) -> &[Move] {
        &self.moves
    }

    pub fn into_moves(self) -> Vec<Move> {
        self.moves
    }

    /// Whether this run could still evict the pod: it is not going already, and is no replacement.
    pub fn is_open(&self, pod: &Pod) -> bool {
        !pod.is_terminating() && !self.moved.contains(&pod.id) && !self.view.is_newcomer(pod)
    }

    /// The hops that the pod's workload has made in this run, leaving out those that ended where they began.
    pub fn trail_of(&self, pod: &Pod) -> SmallVec<[Hop; 4]> {
        let hops = self
            .view
            .cluster
            .workload_of(pod)
            .and_then(|workload| self.trails.get(&workload));
        hops.into_iter()
            .flatten()
            .filter(|hop| hop.from != hop.to)
            .copied()
            .collect()
    }

    /// Books a move. The caller reseats the pod.
    pub fn push(&mut self, step: Move) {
        let hop = self.hop(&step.pod.node, &step.assumed);
        step.workload
            .iter()
            .for_each(|workload| self.trails.entry(workload.clone()).or_default().push(hop));
        self.spending.book(&step.pod, self.view.entries[step.entry].label, 1);
        self.moved.insert(step.pod.id);
        self.moves.push(step);
    }

    /// Takes the last move back, and gives its pod. The caller reseats it.
    pub fn pop(&mut self) -> Option<&'c Arc<Pod>> {
        let step = self.moves.pop()?;
        step.workload.and_then(|workload| self.trails.get_mut(&workload)?.pop());
        self.spending.book(&step.pod, self.view.entries[step.entry].label, -1);
        self.moved.remove(&step.pod.id);
        self.view.find(&step.pod)
    }
}
