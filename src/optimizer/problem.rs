//! The optimiser's input. Everything refers to everything else by index.

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use crate::scheduler::OldPodState;

pub type NodeIndex = usize;
pub type PodIndex = usize;

#[derive(Clone, Default)]
pub struct LayoutProblem {
    /// How many resources there are. `free` has that many entries for each node, and `requests` for each pod.
    pub resources: usize,
    /// What each node can still take. It is negative on a node that is above its ceiling already.
    pub free: Vec<i64>,
    pub requests: Vec<i64>,
    pub nodes: Vec<Node>,
    /// The pods that may move, and the Pending ones in the order in which they should get room.
    pub pods: Vec<Pod>,
    pub constraints: Vec<Constraints>,
    pub node_sets: Vec<FixedBitSet>,
    /// For each topology key, each node's domain.
    pub topologies: Vec<Vec<Option<u32>>>,
    /// Those of them in which each node is a domain of its own.
    pub per_node_topologies: Vec<usize>,
    pub groups: Vec<Group>,
    /// How often each limit may still be used, such as the evictions left in one namespace.
    pub limits: Vec<i64>,
    /// How many times its price a move costs if it only makes way for another.
    pub chain_factor: i64,
    /// For each site, the empty nodes that stand for the types that may be launched there, the cheapest first.
    pub templates: Vec<Vec<NodeIndex>>,
}

#[derive(Clone, Default)]
pub struct Node {
    /// What emptying it is worth. None if it must stay in use.
    pub worth: Option<i64>,
    /// It is empty at the start, so putting a pod there costs its worth.
    pub is_empty: bool,
    /// How much of each limit it uses by being emptied or, if it is empty, by getting its first pod.
    pub limits: SmallVec<[(u32, i64); 2]>,
    /// By its index in `templates`: the pool and zone in which another node could be launched in its place.
    pub site: Option<usize>,
    /// For a node that would have to be launched: the template that it is, or is a copy of.
    pub template: Option<NodeIndex>,
}

#[derive(Clone, Default)]
pub struct Pod {
    /// The node that it runs on. None for a Pending pod.
    pub source: Option<NodeIndex>,
    /// What its move costs or, for a Pending pod, what scheduling it is worth.
    pub price: i64,
    /// It stays where it is, and keeps its node in use.
    pub is_protected: bool,
    pub constraints: usize,
    /// The limits that its move uses.
    pub limits: SmallVec<[u32; 4]>,
}

/// Where a pod may go. Replicas share one.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Constraints {
    /// The node set that passes the filters that no move can change, such as taints.
    pub nodes: usize,
    pub rules: Vec<Rule>,
    /// The groups that count this pod.
    pub groups: Vec<usize>,
    pub old_pod: OldPodState,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Rule {
    /// The domain must hold no pod of the group: anti-affinity, or a host port.
    Avoid { group: usize },
    /// No other pod of the group may move to the same domain.
    ArriveAlone { group: usize },
    /// A pod may leave a domain only if `least` of the group stay there, and enter one only if that gets at most `most`.
    Within { group: usize, least: i32, most: i32 },
    Spread {
        group: usize,
        max_skew: i32,
        min_domains: usize,
    },
}

/// Pods that are counted by topology domain.
#[derive(Clone, Default)]
pub struct Group {
    pub topology: usize,
    /// For a spread constraint: the node set on which pods count, and how many domains that has.
    pub spread_over: Option<(usize, usize)>,
    /// The node of each running member, whether or not it may move.
    pub members_on: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Objective {
    EmptyNode(NodeIndex),
    Schedule(PodIndex),
}

/// A layout that a search has found.
#[derive(Clone, Default)]
pub struct Solution {
    /// The pods that move and the Pending ones that get room, each with its node.
    pub assignments: Vec<(PodIndex, NodeIndex)>,
    /// The Pending pods in their order, and then the nodes, the most rewarding first.
    pub goals: Vec<Objective>,
    /// The nodes that were empty, and get pods.
    pub opened: Vec<NodeIndex>,
}

impl LayoutProblem {
    pub fn requests_of(&self, pod: PodIndex) -> &[i64] {
        &self.requests[pod * self.resources..][..self.resources]
    }

    pub fn constraints_of(&self, pod: PodIndex) -> &Constraints {
        &self.constraints[self.pods[pod].constraints]
    }

    /// Pods of the same shape fit on the same nodes.
    pub fn shape_of(&self, pod: PodIndex) -> (usize, &[i64]) {
        (self.pods[pod].constraints, self.requests_of(pod))
    }

    pub fn nodes_for(&self, pod: PodIndex) -> &FixedBitSet {
        &self.node_sets[self.constraints_of(pod).nodes]
    }

    /// Whether the move takes a running pod out of a domain that a `Rule::Within` limits.
    pub fn leaves_limited_domain(&self, pod: PodIndex, to: NodeIndex) -> bool {
        let leaves = |group, source| self.domain(group, source) != self.domain(group, to);
        self.constraints_of(pod)
            .rules
            .iter()
            .any(|rule| match (rule, self.pods[pod].source) {
                (Rule::Within { group, .. }, Some(source)) => leaves(*group, source),
                _ => false,
            })
    }

    /// Appends a node that differs from this template only in being another one.
    pub fn copy_node(&mut self, template: NodeIndex) {
        let copy = self.nodes.len();
        self.nodes.push(self.nodes[template].clone());
        (self.free).extend_from_within(template * self.resources..(template + 1) * self.resources);
        for nodes in &mut self.node_sets {
            nodes.grow(copy + 1);
            nodes.set(copy, nodes.contains(template));
        }
        for (index, domains) in self.topologies.iter_mut().enumerate() {
            let is_per_node = self.per_node_topologies.contains(&index);
            domains.push(domains[template].map(|shared| if is_per_node { copy as u32 } else { shared }));
        }
        for group in &mut self.groups {
            let is_per_node = self.per_node_topologies.contains(&group.topology);
            if let Some((nodes, domains)) = group.spread_over.as_mut().filter(|_| is_per_node) {
                *domains += usize::from(self.node_sets[*nodes].contains(copy));
            }
        }
    }

    /// The domain toward which a member of the group counts on this node.
    pub fn domain(&self, group: usize, node: NodeIndex) -> Option<u32> {
        let Group {
            topology, spread_over, ..
        } = self.groups[group];
        let counts = spread_over.is_none_or(|(nodes, _)| self.node_sets[nodes].contains(node));
        self.topologies[topology][node].filter(|_| counts)
    }
}

/// A resource that the pod does not request never keeps it off a node.
pub fn fits(requests: &[i64], free: &[i64]) -> bool {
    requests
        .iter()
        .zip(free)
        .all(|(amount, free)| *amount <= (*free).max(0))
}
