//! For free capacity that is spread over several nodes: the moves that would free enough of one node for a pod.

use std::sync::Arc;

use serde::Serialize;

use crate::{
    api::{Policy, Strategy},
    cluster::{Budget, Cluster, NodeId, Pod, Resource, Sym},
    diagnose::words::may_name,
    plan::{self, Request},
    scheduler::{IncomingPod, Scheduler},
};

const MAX_MOVES: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Relocation {
    pub pod: String,
    pub to: Sym,
}

/// The pods to move off `node`, each with its destination. Only pods that the policy would let go are moved.
pub fn make(request: &Request<'_>, cluster: &Cluster, pod: &Pod, node: NodeId) -> Option<Vec<(Arc<Pod>, Sym)>> {
    let state = cluster.nodes().get(node)?;
    let (wanted, allocatable) = (&pod.spec.demand.requests, &state.node.allocatable);
    if wanted
        .iter()
        .any(|(resource, amount)| amount > allocatable.get(resource))
    {
        return None;
    }
    let residents = state
        .pods
        .iter()
        .filter(|other| other.is_active() && may_name(request.namespaces, other));
    let mut movable = unprotected(request, residents.collect());
    let mut scheduler = Scheduler::new(cluster);
    let mut moves: Vec<(Arc<Pod>, Sym)> = Vec::new();
    loop {
        let held = &scheduler.load(node).requests;
        let lack = |(resource, amount): (&Resource, i64)| {
            let free = allocatable.get(resource).saturating_sub(held.get(resource));
            (amount > 0 && amount > free).then(|| (resource.clone(), amount.saturating_sub(free) as f64))
        };
        let lacking: Vec<(Resource, f64)> = wanted.iter().filter_map(lack).collect();
        if lacking.is_empty() {
            return Some(moves);
        }
        // The pod that covers most of what is lacking; among those that cover it all, the smallest.
        let shares = |other: &Pod, most: f64| {
            lacking
                .iter()
                .map(|(resource, lack)| (other.holds.requests.get(resource) as f64 / lack).min(most))
                .sum::<f64>()
        };
        movable.retain(|other| shares(other, 1.0) > 0.0);
        movable.sort_by(|a, b| {
            let (covered, size) = (
                shares(a, 1.0).total_cmp(&shares(b, 1.0)),
                shares(b, f64::MAX).total_cmp(&shares(a, f64::MAX)),
            );
            covered.then(size).then_with(|| b.order().cmp(&a.order()))
        });
        let next = movable.pop().filter(|_| moves.len() < MAX_MOVES)?;
        let scoring = request.policy.placement.scoring_of(&next.spec.scheduler);
        let ranking = scoring.map(|scoring| scheduler.rank(&IncomingPod::replacing(cluster, next), scoring));
        let spent = |budget: &Budget| {
            let taken = moves
                .iter()
                .filter(|(moved, _)| moved.namespace == next.namespace && budget.selects(moved));
            taken.count() as i32 >= budget.disruptions_allowed
        };
        if let Some(to) = ranking.and_then(|ranking| ranking.best_where(|other| other != node))
            && !cluster.budgets_of(next).any(spent)
        {
            scheduler.relocate(next, Some(to));
            moves.push((next.clone(), scheduler.nodes[to].name.clone()));
        }
    }
}

/// Those of the pods that the policy's protections would let a placement strategy move.
fn unprotected<'p>(request: &Request<'_>, pods: Vec<&'p Arc<Pod>>) -> Vec<&'p Arc<Pod>> {
    let strategies = vec![Strategy::RemoveDuplicates(Default::default()).into()];
    let policy = Policy {
        strategies,
        ..request.policy.clone()
    };
    let holds = plan::protection(
        &Request {
            policy: &policy,
            ..*request
        },
        pods.iter().map(|pod| &***pod),
    );
    pods.into_iter()
        .zip(holds)
        .filter(|(_, hold)| hold.is_none())
        .map(|(pod, _)| pod)
        .collect()
}
