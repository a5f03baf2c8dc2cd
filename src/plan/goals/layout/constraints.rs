//! States the scheduler's filters and the safeguards for the optimiser: the nodes that a pod may use, and the groups of pods that it must
//! avoid or spread with.

use std::{collections::BTreeSet, hash::Hash, rc::Rc, sync::Arc};

use hashbrown::HashMap;
use indexmap::IndexSet;
use smallvec::SmallVec;

use crate::{
    api::Protect,
    cluster::{
        HOSTNAME_LABEL, HostPort, Labels, NodeId, OwnerRef, Pod, PodId, Selector, Shared, Spec, SpreadConstraint, Sym,
        Workload,
    },
    optimizer::{Constraints, Group, LayoutProblem, Rule},
    plan::{
        safeguards::{CountLimit, Counted, Partition, Preferences, Safeguard, attracting_terms, count_limits},
        search::{Planner, StrategyId},
        simulation::Simulation,
    },
    scheduler::{IncomingPod, MatchedPod, MatchedTerm, NodeSet, OldPodState, TermKind},
};

/// The topology in which each node is a domain of its own.
const BY_NODE: usize = 0;
/// The one in which the spot nodes are the only domain.
const SPOT: usize = 1;

/// All that the filters read of a pod, apart from its volumes.
type PodClass = (Shared<Spec>, Sym, Shared<Labels>, Shared<Vec<OwnerRef>>, OldPodState);

#[derive(PartialEq, Eq, Hash)]
enum GroupKey {
    /// The address of a term's pods, and its topology.
    AntiAffinity(usize, usize),
    HostPort(HostPort),
    /// A namespace, a selector, a topology and a node set.
    Spread(Sym, Shared<Selector>, usize, usize),
    /// With a topology.
    Replicas(Workload, usize),
    /// The address of the pods that a safeguard counts, a topology, and the node set of a spread constraint.
    Counted(usize, usize, Option<usize>),
}

/// What keeps a running pod off some of its class's nodes because of where it runs now.
#[derive(PartialEq, Eq, Hash)]
struct Ties {
    class_nodes: usize,
    /// By topology, the domain in which other pods require its company.
    anchored_in: SmallVec<[(usize, u32); 1]>,
    preferences: Option<Preferences>,
    unproven_platforms: Option<NodeSet>,
}

pub struct ConstraintTable<'a, 'c> {
    sim: &'a Simulation<'c>,
    protect: &'a Protect,
    /// The safeguards that restrict some pod.
    pub binding: BTreeSet<Safeguard>,
    destinations: NodeSet,
    keeps_replicas_apart: bool,
    /// Without their groups, which are known only once every pod has been added.
    classes: HashMap<PodClass, Rc<Class<'c>>>,
    nodes_by_ties: HashMap<Ties, usize>,
    /// In the order of `add`.
    added: Vec<Constraints>,
    node_sets: IndexSet<NodeSet>,
    topologies: Vec<Vec<Option<u32>>>,
    topology_by_key: HashMap<Sym, usize>,
    groups: Vec<Group>,
    group_by_key: HashMap<GroupKey, usize>,
    groups_by_pod: HashMap<PodId, SmallVec<[usize; 2]>>,
    /// Keeps the addresses in `group_by_key` from being used again.
    term_pods: Vec<Rc<Vec<MatchedPod<'c>>>>,
}

struct Class<'c> {
    constraints: Constraints,
    /// The topologies in which other pods require an affinity to this one.
    anchors_in: Vec<usize>,
    attracting: Vec<MatchedTerm<'c>>,
}

impl<'a, 'c> ConstraintTable<'a, 'c> {
    pub fn new(planner: &'a Planner<'c>, id: StrategyId, protect: &'a Protect, destinations: NodeSet) -> Self {
        let sim = &planner.sim;
        let domains = |partition: Partition| {
            let nodes = 0..sim.scheduler.nodes.len();
            nodes.map(|node| Some(partition.domain_of(sim, node)? as u32)).collect()
        };
        let mut others = planner.judge(id).strategies_to_respect();
        Self {
            sim,
            protect,
            binding: BTreeSet::new(),
            destinations,
            keeps_replicas_apart: others.any(|other| {
                other
                    .strategy
                    .pods()
                    .is_some_and(|strategy| strategy.keeps_replicas_apart())
            }),
            classes: HashMap::new(),
            nodes_by_ties: HashMap::new(),
            added: Vec::new(),
            node_sets: IndexSet::new(),
            topologies: vec![domains(Partition::Nodes), domains(Partition::Spot)],
            topology_by_key: HashMap::new(),
            groups: Vec::new(),
            group_by_key: HashMap::new(),
            groups_by_pod: HashMap::new(),
            term_pods: Vec::new(),
        }
    }

    pub fn add(&mut self, incoming: &IncomingPod<'c>) {
        let (pod, scheduler) = (incoming.pod, &self.sim.scheduler);
        let Some(source) = scheduler.node_of(pod) else {
            let allows = scheduler.volume_filter(incoming.clone());
            let class = self.class_of(incoming, |nodes| retain(nodes, &allows));
            return self.added.push(class.constraints);
        };
        let key = (
            incoming.spec.clone(),
            pod.namespace.clone(),
            pod.labels.clone(),
            pod.owners.clone(),
            incoming.old_pod,
        );
        let known = self.classes.get(&key).cloned();
        let class = known.unwrap_or_else(|| {
            // A nomination bypasses the scores, which would have kept the pod off the nodes that pods are leaving.
            let class = Rc::new(self.class_of(incoming, |nodes| nodes.difference_with(scheduler.steered())));
            self.classes.insert(key, class.clone());
            class
        });
        let nodes = self.nodes_for(pod, source, &class);
        self.added.push(Constraints {
            nodes,
            ..class.constraints.clone()
        });
    }

    /// The class's nodes, without those on which this pod would lose something that it has.
    fn nodes_for(&mut self, pod: &Pod, source: NodeId, class: &Class<'c>) -> usize {
        let (sim, is_on) = (self.sim, |safeguard: Safeguard| safeguard.is_on(self.protect));
        let anchors = class.anchors_in.iter();
        let ties = Ties {
            class_nodes: class.constraints.nodes,
            anchored_in: (anchors.filter_map(|topology| Some((*topology, self.topologies[*topology][source]?))))
                .collect(),
            preferences: is_on(Safeguard::SchedulingPreferences)
                .then(|| Preferences::of(sim, pod, source, &class.attracting)),
            unproven_platforms: is_on(Safeguard::NodePlatform)
                .then(|| sim.platforms.unproven_for(pod, source))
                .flatten(),
        };
        *self.nodes_by_ties.entry(ties).or_insert_with_key(|ties| {
            let mut nodes = self.node_sets[ties.class_nodes].clone();
            // The pods that require its company could not be replaced where they run if it left their domain.
            retain(&mut nodes, |node| {
                (ties.anchored_in.iter()).all(|(topology, domain)| self.topologies[*topology][node] == Some(*domain))
            });
            let refused = [
                (
                    Safeguard::SchedulingPreferences,
                    ties.preferences.as_ref().map(|own| own.lost_on(sim)),
                ),
                (Safeguard::NodePlatform, ties.unproven_platforms.clone()),
            ];
            for (safeguard, refused) in refused {
                let Some(refused) = refused.filter(|refused| !refused.is_disjoint(&nodes)) else {
                    continue;
                };
                self.binding.insert(safeguard);
                nodes.difference_with(&refused);
            }
            self.node_sets.insert_full(nodes).0
        })
    }

    /// Fills in the problem's constraints, and returns the index of each pod's.
    pub fn finish(self, pods: &[&'c Arc<Pod>], problem: &mut LayoutProblem) -> Vec<usize> {
        let mut distinct = IndexSet::new();
        let indexes = pods.iter().zip(self.added).map(|(pod, constraints)| {
            let groups = self.groups_by_pod.get(&pod.id).map(|groups| groups.to_vec());
            let groups = groups.unwrap_or_default();
            distinct.insert_full(Constraints { groups, ..constraints }).0
        });
        let indexes = indexes.collect();
        problem.constraints = distinct.into_iter().collect();
        problem.node_sets = self.node_sets.into_iter().collect();
        problem.topologies = self.topologies;
        let by_host = self.topology_by_key.get(&Sym::from(HOSTNAME_LABEL)).copied();
        problem.per_node_topologies = by_host.into_iter().chain([BY_NODE]).collect();
        problem.groups = self.groups;
        indexes
    }

    fn class_of(&mut self, incoming: &IncomingPod<'c>, narrow: impl Fn(&mut NodeSet)) -> Class<'c> {
        let scheduler = &self.sim.scheduler;
        let terms = scheduler.incoming_terms(incoming);
        let mut nodes = scheduler.eligible(incoming, &terms);
        nodes.intersect_with(&self.destinations);
        narrow(&mut nodes);

        let mut rules = Vec::new();
        for term in terms.iter().filter(|term| term.kind == TermKind::RequiredAntiAffinity) {
            rules.push(self.avoid_term(term));
        }
        for port in self.sim.scheduler.host_ports(&incoming.spec) {
            rules.push(self.avoid_port(port));
        }
        for constraint in incoming.spec.spread.iter().filter(|constraint| constraint.hard) {
            rules.extend(self.spread(incoming, constraint));
        }
        if scheduler.node_of(incoming.pod).is_some() {
            if self.keeps_replicas_apart {
                rules.extend(self.arrive_alone(incoming.pod));
            }
            for limit in count_limits(self.sim, self.protect, incoming, &terms) {
                rules.push(self.within(&limit));
            }
        }
        rules.sort_unstable();
        rules.dedup();
        let attracting = terms
            .iter()
            .filter(|term| term.kind == TermKind::RequiredAffinity && !term.own);
        let of_others = attracting.filter(|term| term.others.iter().any(|other| other.id != incoming.pod.id));
        Class {
            anchors_in: of_others.map(|term| self.topology(&term.key)).collect(),
            attracting: attracting_terms(&terms).cloned().collect(),
            constraints: Constraints {
                nodes: self.node_sets.insert_full(nodes).0,
                rules,
                groups: Vec::new(),
                old_pod: incoming.old_pod,
            },
        }
    }

    fn avoid_term(&mut self, term: &MatchedTerm<'c>) -> Rule {
        let topology = self.topology(&term.key);
        self.term_pods.push(term.others.clone());
        let key = GroupKey::AntiAffinity(Rc::as_ptr(&term.others) as usize, topology);
        let group = self.group(key, topology, None, term.others.iter().map(|member| member.pod));
        Rule::Avoid { group }
    }

    fn avoid_port(&mut self, port: &HostPort) -> Rule {
        let scheduler = &self.sim.scheduler;
        let listeners = scheduler.pods_with_host_ports().iter().copied();
        let clashing =
            listeners.filter(|other| scheduler.host_ports(&other.spec).any(|taken| port.clashes_with(taken)));
        let group = self.group(GroupKey::HostPort(port.clone()), BY_NODE, None, clashing);
        Rule::Avoid { group }
    }

    fn spread(&mut self, incoming: &IncomingPod<'c>, constraint: &SpreadConstraint) -> Option<Rule> {
        let (scheduler, namespace) = (&self.sim.scheduler, &incoming.pod.namespace);
        let selector = constraint.selector.as_ref().filter(|selector| !selector.is_empty())?;
        let domains = scheduler.domains(constraint, &incoming.spec.spread, &incoming.spec.node_rules);
        let (topology, nodes) = (
            self.topology(&constraint.topology_key),
            self.node_sets.insert_full(domains.nodes.clone()).0,
        );
        let members = scheduler.matching(namespace, selector);
        let members = members
            .iter()
            .filter(|member| !member.terminating)
            .map(|member| member.pod);
        let key = GroupKey::Spread(namespace.clone(), selector.clone(), topology, nodes);
        Some(Rule::Spread {
            group: self.group(key, topology, Some((nodes, domains.count)), members),
            max_skew: constraint.max_skew,
            min_domains: constraint.min_domains.max(0) as usize,
        })
    }

    fn within(&mut self, limit: &CountLimit<'c>) -> Rule {
        self.binding.extend(limit.safeguard);
        let (topology, spread_over) = match &limit.partition {
            Partition::Nodes => (BY_NODE, None),
            Partition::Spot => (SPOT, None),
            Partition::Label(key, _) => (self.topology(key), None),
            Partition::Spread(key, domains) => {
                let nodes = self.node_sets.insert_full(domains.nodes.clone()).0;
                (self.topology(key), Some((nodes, domains.count)))
            }
        };
        let key = match &limit.counted {
            Counted::Replicas(workload) => GroupKey::Replicas(workload.clone(), topology),
            Counted::Matching(pods) => {
                self.term_pods.push(pods.clone());
                GroupKey::Counted(Rc::as_ptr(pods) as usize, topology, spread_over.map(|(nodes, _)| nodes))
            }
        };
        Rule::Within {
            group: self.group(key, topology, spread_over, limit.counted.pods(self.sim).into_iter()),
            least: limit.least,
            most: limit.most,
        }
    }

    fn arrive_alone(&mut self, pod: &Pod) -> Option<Rule> {
        let cluster = &self.sim.projected.cluster;
        let workload = cluster.workload_of(pod)?;
        cluster.pods_of(&workload).nth(1)?;
        let replicas = Counted::Replicas(workload.clone()).pods(self.sim);
        let group = self.group(
            GroupKey::Replicas(workload, BY_NODE),
            BY_NODE,
            None,
            replicas.into_iter(),
        );
        Some(Rule::ArriveAlone { group })
    }

    /// `members` is read only if the group is new.
    fn group(
        &mut self,
        key: GroupKey,
        topology: usize,
        spread_over: Option<(usize, usize)>,
        members: impl Iterator<Item = &'c Arc<Pod>>,
    ) -> usize {
        *self.group_by_key.entry(key).or_insert_with(|| {
            let (index, mut members_on) = (self.groups.len(), Vec::new());
            for pod in members {
                self.groups_by_pod.entry(pod.id).or_default().push(index);
                members_on.extend(self.sim.scheduler.node_of(pod).map(|node| node as u32));
            }
            self.groups.push(Group {
                topology,
                spread_over,
                members_on,
            });
            index
        })
    }

    fn topology(&mut self, key: &Sym) -> usize {
        let scheduler = &self.sim.scheduler;
        *self.topology_by_key.entry(key.clone()).or_insert_with(|| {
            let topology = scheduler.topology(key);
            let domains = (0..scheduler.nodes.len()).map(|node| topology.domain_of(node).map(|domain| domain as u32));
            self.topologies.push(domains.collect());
            self.topologies.len() - 1
        })
    }
}

fn retain(nodes: &mut NodeSet, keep: impl Fn(NodeId) -> bool) {
    let refused: Vec<NodeId> = nodes.ones().filter(|node| !keep(*node)).collect();
    refused.into_iter().for_each(|node| nodes.remove(node));
}
