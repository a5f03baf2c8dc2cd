//! Limits on how many of some pods a zone, a node or the spot nodes may hold.
//!
//! Each limit is a fixed range around the counts at the run's start. So it means the same in whatever order the moves
//! are made, and in every later check of the run.

use std::{rc::Rc, sync::Arc};

use hashbrown::{HashMap, HashSet};

use super::Safeguard;
use crate::{
    api::Protect,
    cluster::{NodeId, Operator, Pod, SpreadConstraint, Sym, Workload, ZONE_LABEL, is_spot_label},
    plan::simulation::Simulation,
    scheduler::{Domains, IncomingPod, MatchedPod, MatchedTerm, TermKind, Topology},
};

/// How nodes are grouped into domains.
#[derive(Clone)]
pub enum Partition {
    Nodes,
    /// The spot nodes are the only domain.
    Spot,
    Label(Sym, Rc<Topology>),
    /// Only the nodes that a spread constraint counts.
    Spread(Sym, Rc<Domains>),
}

impl Partition {
    pub fn domain_of(&self, sim: &Simulation<'_>, node: NodeId) -> Option<usize> {
        match self {
            Self::Nodes => Some(node),
            Self::Spot => sim.spot_nodes().contains(node).then_some(0),
            Self::Label(_, topology) => topology.domain_of(node),
            Self::Spread(_, domains) => domains.of(node),
        }
    }
}

/// Which pods are counted.
pub enum Counted<'c> {
    Replicas(Workload),
    Matching(Rc<Vec<MatchedPod<'c>>>),
}

impl<'c> Counted<'c> {
    pub fn pods(&self, sim: &Simulation<'c>) -> Vec<&'c Arc<Pod>> {
        match self {
            Self::Replicas(workload) => (sim.projected.cluster.pods_of(workload))
                .filter(|pod| pod.is_active())
                .collect(),
            Self::Matching(pods) => (pods.iter().filter(|member| !member.terminating))
                .map(|member| member.pod)
                .collect(),
        }
    }
}

/// A pod may leave a domain only if `least` stay there, and enter one only if that then holds at most `most`.
pub struct CountLimit<'c> {
    /// None for a hard spread constraint, which only the pod's own spec can relax.
    pub safeguard: Option<Safeguard>,
    pub counted: Counted<'c>,
    pub partition: Partition,
    pub least: i32,
    pub most: i32,
    /// Whether the moving pod is one of those that are counted.
    is_member: bool,
    /// By domain, without the empty ones.
    counts: HashMap<usize, i32>,
    harm: &'static str,
}

/// The limits on the moves of a running pod. They do not depend on its node, so its replicas have the same.
pub fn count_limits<'c>(
    sim: &Simulation<'c>,
    protect: &Protect,
    incoming: &IncomingPod<'_>,
    terms: &[MatchedTerm<'c>],
) -> Vec<CountLimit<'c>> {
    let (pod, mut limits) = (incoming.pod, Vec::new());
    if let Some(workload) = sim.projected.cluster.workload_of(pod) {
        let replicas = |safeguard, partition, harm| {
            CountLimit::unbounded(
                sim,
                Some(safeguard),
                Counted::Replicas(workload.clone()),
                partition,
                harm,
            )
        };
        if Safeguard::ReplicaSpread.is_on(protect) && sim.projected.cluster.pods_of(&workload).nth(1).is_some() {
            let zones = Partition::Label(ZONE_LABEL.into(), sim.scheduler.topology(&ZONE_LABEL.into()));
            let on_node = replicas(
                Safeguard::ReplicaSpread,
                Partition::Nodes,
                "its replicas would gather on one node",
            );
            let in_zone = replicas(Safeguard::ReplicaSpread, zones, "its replicas would gather in one zone");
            limits.extend(
                [on_node, in_zone]
                    .into_iter()
                    .filter_map(|limit| limit.capped(sim, |all| (all + 1) / 2)),
            );
        }
        if Safeguard::OnDemandReplica.is_on(protect) && !sim.spot_nodes().is_clear() && !prefers_spot(pod) {
            let harm = "its workload would run on spot nodes only";
            limits.extend(replicas(Safeguard::OnDemandReplica, Partition::Spot, harm).capped(sim, |all| all - 1));
        }
    }
    let keeps_preferences = Safeguard::SchedulingPreferences.is_on(protect);
    let constraints = (incoming.spec.spread.iter()).filter(|constraint| constraint.hard || keeps_preferences);
    limits.extend(constraints.filter_map(|constraint| of_spread(sim, incoming, constraint)));
    let repelling = |term: &&MatchedTerm<'c>| matches!(term.kind, TermKind::Preferred(weight) if weight < 0);
    for term in terms.iter().filter(repelling).filter(|_| keeps_preferences) {
        let (counted, is_member) = (term.others.clone(), term.others.iter().any(|other| other.id == pod.id));
        limits.push(CountLimit {
            is_member,
            most: i32::from(is_member),
            ..CountLimit::unbounded(
                sim,
                Some(Safeguard::SchedulingPreferences),
                Counted::Matching(counted),
                Partition::Label(term.key.clone(), term.topology.clone()),
                "it would break a preferred pod anti-affinity",
            )
        });
    }
    limits
}

/// A pod that requires spot nodes runs on one already.
fn prefers_spot(pod: &Pod) -> bool {
    let mut requirements = (pod.spec.node_rules.preferred.iter()).flat_map(|term| &term.preference.match_expressions);
    requirements
        .any(|own| own.operator == Operator::In && own.values.iter().all(|value| is_spot_label(&own.key, value)))
}

/// The scheduler checks only the skew of the domain that a pod enters. A move also shrinks the one that it leaves.
fn of_spread<'c>(
    sim: &Simulation<'c>,
    incoming: &IncomingPod<'_>,
    constraint: &SpreadConstraint,
) -> Option<CountLimit<'c>> {
    let (scheduler, pod, spec) = (&sim.scheduler, incoming.pod, &incoming.spec);
    let selector =
        (constraint.selector.as_ref()).filter(|selector| !selector.is_empty() && selector.matches(&pod.labels))?;
    let domains = scheduler.domains(constraint, &spec.spread, &spec.node_rules);
    let limit = CountLimit::unbounded(
        sim,
        (!constraint.hard).then_some(Safeguard::SchedulingPreferences),
        Counted::Matching(scheduler.matching(&pod.namespace, selector)),
        Partition::Spread(constraint.topology_key.clone(), domains.clone()),
        "the skew of its topology spread constraint would grow beyond maxSkew",
    );
    let at_start = limit.counts_at_start(sim);
    let fills_all = at_start.len() == domains.count && domains.count >= constraint.min_domains.max(0) as usize;
    let smallest = at_start.values().copied().min().filter(|_| fills_all).unwrap_or(0);
    let skew = at_start.values().copied().max().unwrap_or(0) - smallest;
    let allowed = skew.max(constraint.max_skew);
    let least = (smallest - (allowed - skew) / 2).max(0);
    Some(CountLimit {
        least,
        most: least.saturating_add(allowed),
        ..limit
    })
}

impl<'c> CountLimit<'c> {
    fn unbounded(
        sim: &Simulation<'c>,
        safeguard: Option<Safeguard>,
        counted: Counted<'c>,
        partition: Partition,
        harm: &'static str,
    ) -> Self {
        let mut counts = HashMap::new();
        for pod in counted.pods(sim) {
            let domain = sim
                .scheduler
                .node_of(pod)
                .and_then(|node| partition.domain_of(sim, node));
            domain
                .into_iter()
                .for_each(|domain| *counts.entry(domain).or_default() += 1);
        }
        Self {
            safeguard,
            counted,
            partition,
            least: 0,
            most: i32::MAX,
            is_member: true,
            counts,
            harm,
        }
    }

    /// Allows each domain a share of the running pods, or as many as the fullest one had. None if that is all of them.
    fn capped(self, sim: &Simulation<'c>, share: impl Fn(i32) -> i32) -> Option<Self> {
        let pods = self.counted.pods(sim);
        let all = pods.iter().filter(|pod| sim.scheduler.node_of(pod).is_some()).count() as i32;
        let most = self.counts_at_start(sim).into_values().fold(share(all), i32::max);
        (most < all).then_some(Self { most, ..self })
    }

    /// The counts with the run's moves taken back.
    fn counts_at_start(&self, sim: &Simulation<'c>) -> HashMap<usize, i32> {
        let (mut counts, pods) = (self.counts.clone(), self.counted.pods(sim));
        let workloads: HashSet<Workload> = match &self.counted {
            Counted::Replicas(workload) => [workload.clone()].into(),
            Counted::Matching(_) => (pods.iter().filter_map(|pod| sim.projected.cluster.workload_of(pod))).collect(),
        };
        for route in workloads.iter().flat_map(|workload| sim.routes_of(workload)) {
            let Some((from, to)) = route.from.zip(route.to) else {
                continue;
            };
            for (node, change) in [(from, 1), (to, -1)] {
                let domain = self.partition.domain_of(sim, node);
                domain
                    .into_iter()
                    .for_each(|domain| *counts.entry(domain).or_default() += change);
            }
        }
        counts.retain(|_, count| *count > 0);
        counts
    }

    pub fn allows(&self, sim: &Simulation<'c>, from: NodeId, to: NodeId) -> bool {
        let (from, to) = (self.partition.domain_of(sim, from), self.partition.domain_of(sim, to));
        let (count, own) = (
            |domain| self.counts.get(&domain).copied().unwrap_or(0),
            i32::from(self.is_member),
        );
        from == to
            || (from.is_none_or(|from| count(from) - own >= self.least)
                && to.is_none_or(|to| count(to) + own <= self.most))
    }

    /// It completes "on n1, …".
    pub fn describe(&self) -> String {
        (self.safeguard).map_or_else(|| self.harm.to_owned(), |safeguard| safeguard.with_way_out(self.harm))
    }
}
